//! Gets from a mistake to the next op, block or region.

use super::cursor::Parser;
use super::scan;
use crate::SyntaxKind::{self, Error, Junk, Symbol, Type, Value};

impl Parser<'_> {
    /// Puts the rest of a header in an `Error` node, keeping its names as tokens so that editors can still use them.
    /// Open brackets carry it on to later lines, up to one that looks like an op, or has an op's indentation.
    pub(super) fn skip_header(&mut self, op_indent: usize) {
        let mark = self.tree.mark();
        let mut angles_close = true;
        loop {
            self.blanks();
            if self.ends_line(self.at) {
                if self.open_brackets == 0 || !self.brackets_continue() || self.next_line_is_apart(op_indent) {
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

    fn next_line_is_apart(&self, op_indent: usize) -> bool {
        let next = scan::ahead(self.bytes, self.at);
        match self.bytes[next.at] {
            // One that ends a wrapped dictionary is indented as far as its op, and has more after it.
            b'}' => next.indent < Some(op_indent) || self.ends_line(scan::blanks_end(self.bytes, next.at + 1)),
            b')' | b']' => false,
            _ => next.indent == Some(op_indent),
        }
    }

    /// Marks the current op or block as broken.
    pub(super) fn mark_broken(&mut self) {
        let mark = self.tree.mark();
        self.tree.wrap(mark, Error);
    }
}
