//! Gets from a mistake to the next op, block or region.

use super::cursor::Parser;
use super::scan;
use crate::SyntaxKind::{self, Error, Junk, Symbol, Type, Value};

impl Parser<'_> {
    /// Puts the rest of a header in an `Error` node, keeping its names as tokens so that editors can still use them.
    pub(super) fn skip_header(&mut self) {
        let mark = self.tree.mark();
        let mut angles_close = true;
        loop {
            self.blanks();
            if self.ends_line(self.at) {
                if self.open_brackets == 0 || !self.brackets_continue() || self.next_line_closes_region() {
                    break;
                }
                self.trivia();
                angles_close = true;
                continue;
            }
            let (kind, end) = match self.bytes[self.at] {
                b'{' if scan::opens_region(self.bytes, self.at) => break,
                b'%' => (Value, self.junk_end(self.at)),
                b'@' => (Symbol, scan::run_end(self.bytes, self.at, &scan::SYMBOL)),
                b'"' => (SyntaxKind::String, scan::string_end(self.bytes, self.at).0),
                b'!' => {
                    let name_end = self.type_name_end();
                    let has_parameters = angles_close && self.bytes.get(name_end) == Some(&b'<');
                    let end = has_parameters.then(|| scan::angle_end(self.bytes, name_end));
                    angles_close &= end != Some(None);
                    (Type, end.flatten().unwrap_or(name_end))
                }
                byte => {
                    let closed = self.open_brackets.saturating_sub(b")]}".contains(&byte).into());
                    self.open_brackets = closed + usize::from(b"([{".contains(&byte));
                    (Junk, self.junk_end(self.at))
                }
            };
            self.token(kind, end);
        }
        self.open_brackets = 0;
        self.tree.wrap(mark, Error);
    }

    /// A `}` that ends a wrapped dictionary is indented at least as far as its op, or has more after it.
    fn next_line_closes_region(&self) -> bool {
        let next = scan::ahead(self.bytes, self.at);
        let alone = || self.ends_line(scan::blanks_end(self.bytes, next.at + 1));
        self.brace_is_next() && (alone() || next.indent.is_some_and(|indent| indent + 4 <= self.indent))
    }

    /// Marks the current op or block as broken.
    pub(super) fn mark_broken(&mut self) {
        self.tree.wrap(self.tree.mark(), Error);
    }
}
