//! Ops within blocks within regions.

use super::cursor::{Parser, Step};
use super::{Parse, Part, scan};
use crate::SyntaxKind::{Block, Bom, Junk, LBrace, Op, RBrace, Region, Root};
use crate::{TextRange, lines, range};

/// How a region's lines are indented.
#[derive(Clone, Copy)]
struct Layout {
    op: usize,
    label: Option<usize>,
}

impl Parser<'_> {
    pub(super) fn root(mut self) -> Parse {
        if self.text.starts_with('\u{feff}') && self.depth == 0 {
            self.token(Bom, '\u{feff}'.len_utf8());
        }
        self.line_content = scan::blanks_end(self.bytes, self.at);
        self.indent = self.line_content - self.at;
        let (mut strays, mut closed) = (0, false);
        loop {
            self.trivia();
            match self.peek() {
                None => break,
                Some(b'}')
                    if self.part == Part::Last && scan::ahead(self.bytes, self.at + 1).at == self.bytes.len() =>
                {
                    closed = self.eat(b'}', RBrace);
                }
                Some(b'}') => {
                    strays += 1;
                    self.structure_guessed = true;
                    self.stray_brace();
                }
                Some(b'^') => self.orphan_region(self.indent.saturating_sub(2)),
                Some(_) => self.op(Self::op_header),
            }
        }
        let left_open = i32::from(self.part == Part::Last && !closed);
        if left_open == 1 && self.unclosed == 0 && !self.too_deep {
            let end = self.text.trim_end().len();
            let brace = format!("{}}}", lines::ending(self.text));
            self.error(range(end, end), "expected `}` to close the module").fix = Some((range(end, end), brace));
        }
        let unclosed = self.unclosed + left_open - i32::from(self.part == Part::First);
        Parse {
            green: self.tree.finish(0, Root),
            errors: self.errors,
            brace_balance: strays - unclosed,
            braces_fit: strays == 0 && unclosed == 0,
            structure_guessed: self.structure_guessed,
            too_deep: self.too_deep,
            has_successors: self.has_successors,
        }
    }

    pub(super) fn op(&mut self, header: impl FnOnce(&mut Self) -> Step) {
        let (mark, indent) = (self.tree.mark(), self.indent);
        let broken = header(self).is_err();
        if broken {
            self.skip_header(indent);
        }
        self.regions(indent, broken);
        self.tree.wrap(mark, Op);
    }

    fn regions(&mut self, indent: usize, mut broken: bool) {
        loop {
            let next = scan::ahead(self.bytes, self.at);
            match (self.bytes.get(next.at), next.indent) {
                (Some(b'{'), None) if scan::opens_region(self.bytes, next.at) => self.blanks(),
                (Some(b'{'), Some(outer)) if self.by_indentation && outer < indent => return,
                (Some(b'{'), Some(_)) if scan::opens_region(self.bytes, next.at) => {
                    let gap = range(self.at, next.at);
                    let message = "a region must open on the line of its op, or of the `}` before it";
                    self.error(range(next.at, next.at + 1), message).fix = Some((gap, " ".to_owned()));
                    self.trivia();
                }
                (Some(b'^'), Some(deeper)) if broken && (deeper > indent || self.swallowed_brace()) => {}
                (Some(b'^'), Some(deeper)) if deeper > indent && (self.by_indentation || self.at_root()) => {
                    let _ = self.missing("`{` to open the region", " {");
                    self.mark_broken();
                }
                _ => return,
            }
            let closed = self.region(indent);
            broken = closed && self.op_end().is_err();
            if broken {
                self.skip_header(self.indent);
            }
            if !closed && self.peek() != Some(b'{') {
                return;
            }
        }
    }

    /// Whether no region of this text is open, so that a label here can belong to no block list.
    fn at_root(&self) -> bool {
        self.depth == self.part.depth()
    }

    /// Whether the line ends in a `{` that an unclosed string took.
    fn swallowed_brace(&self) -> bool {
        self.text[..self.at].trim_end().ends_with('{')
    }

    /// Returns whether a `}` closed it.
    fn region(&mut self, op_indent: usize) -> bool {
        let mark = self.tree.mark();
        if self.nest().is_err() {
            return false;
        }
        let open = range(self.at, self.at + usize::from(self.peek() == Some(b'{')));
        if !self.plain_opening() {
            self.eat(b'{', LBrace);
        }
        let mut layout = Layout { op: op_indent, label: None };
        self.trivia();
        while !self.region_ends(layout) {
            if self.peek() == Some(b'^') || scan::is_bare_label(self.bytes, self.at) {
                layout.label.get_or_insert(self.indent);
            }
            self.block(layout, open);
        }
        let closed = self.peek() == Some(b'}') && !self.outdented(layout);
        if closed {
            self.token(RBrace, self.at + 1);
        } else {
            self.unclosed_region(open, op_indent);
        }
        self.depth -= 1;
        self.tree.wrap(mark, Region);
        closed
    }

    fn unclosed_region(&mut self, open: TextRange, op_indent: usize) {
        let at_end = self.peek().is_none();
        // Only the innermost region is reported: the others may well have lost their brace to it.
        let quiet = self.too_deep || at_end && (self.unclosed > 0 || self.part == Part::First && self.depth == 1);
        self.unclosed += i32::from(at_end);
        if quiet || open.is_empty() {
            return;
        }
        self.structure_guessed |= at_end;
        let end = self.text[..self.at].trim_end().len();
        let brace = format!("{}{}}}", lines::ending(self.text), " ".repeat(op_indent));
        let error = self.error(open, "this region is never closed");
        error.related = Some((range(end, end), "expected `}` after this"));
        error.fix = Some((range(end, end), brace));
    }

    fn block(&mut self, layout: Layout, open: TextRange) {
        let mark = self.tree.mark();
        if self.peek() != Some(b'^') && !scan::is_bare_label(self.bytes, self.at) {
            let label = format!("{}{}^bb0:", lines::ending(self.text), " ".repeat(layout.op + 2));
            let after = TextRange::empty(open.end());
            self.error(open, "a region starts with a block label such as `^bb0:`").fix = Some((after, label));
            self.mark_broken();
        } else if self.block_header().is_err() {
            self.skip_header(layout.op + 4);
        }
        loop {
            self.plain_ops();
            self.trivia();
            match self.peek() {
                _ if self.region_ends(layout) => break,
                Some(b'}') => self.stray_brace(),
                Some(b'^') => match layout.label {
                    Some(label) if self.trusts_indentation(layout) && self.indent > label => {
                        self.orphan_region((label + self.indent) / 2);
                    }
                    _ => break,
                },
                _ => self.op(Self::op_header),
            }
        }
        self.tree.wrap(mark, Block);
    }

    #[inline]
    fn region_ends(&self, layout: Layout) -> bool {
        match self.peek() {
            None => true,
            Some(b'}') => !self.trusts_indentation(layout) || layout.label.is_some_and(|label| self.indent < label),
            // The `{` of a `} {` that has lost its first half.
            Some(b'{') => self.trusts_indentation(layout) && self.indent <= layout.op + 1,
            _ => self.trusts_indentation(layout) && self.indent <= layout.op,
        }
    }

    #[inline]
    fn trusts_indentation(&self, layout: Layout) -> bool {
        self.by_indentation && self.at == self.line_content && layout.label.is_some_and(|label| label > layout.op)
    }

    /// Whether the `}` here belongs to an outer region.
    fn outdented(&self, layout: Layout) -> bool {
        self.trusts_indentation(layout) && self.indent < layout.op
    }

    fn stray_brace(&mut self) {
        let (mark, brace) = (self.tree.mark(), range(self.at, self.at + 1));
        self.error(brace, "this `}` closes no region").fix = Some((brace, String::new()));
        self.token(Junk, self.at + 1);
        self.skip_header(self.indent);
        self.regions(self.indent, true);
        self.tree.wrap(mark, Op);
    }

    /// Blocks whose op is missing, read as the regions of a broken op.
    fn orphan_region(&mut self, op_indent: usize) {
        let mark = self.tree.mark();
        self.error(range(self.at, self.junk_end(self.at)), "this block belongs to no op; expected an op and `{` above");
        self.mark_broken();
        if self.region(op_indent) {
            self.regions(op_indent, false);
        }
        self.tree.wrap(mark, Op);
    }
}
