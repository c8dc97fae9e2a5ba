//! The line that starts an op or a block.

use super::cursor::{Broken, Parser, Step};
use super::scan;
use crate::SyntaxKind::{
    Arrow, Colon, Comma, Equals, LParen, Label, OpName, Properties, PropertiesKeyword, RParen, Type, Value,
};
use crate::{literal, range};

impl Parser<'_> {
    /// An op up to its regions.
    pub(super) fn op_header(&mut self) -> Step {
        self.head()?;
        self.after_operands()
    }

    pub(super) fn after_operands(&mut self) -> Step {
        if self.follows("->") {
            self.has_successors = true;
            self.token(Arrow, self.at + 2);
            self.blanks();
            self.separated(Self::label)?;
        }
        if self.follows("properties") {
            self.properties()?;
        }
        let next = scan::blanks_end(self.bytes, self.at);
        if self.bytes.get(next) == Some(&b'{') && !scan::opens_region(self.bytes, next) {
            self.blanks();
            self.dictionary()?;
        }
        if !self.plain_types() && self.follows(":") {
            self.token(Colon, self.at + 1);
            self.blanks();
            self.separated(Self::ty)?;
        }
        self.op_end()
    }

    /// Results, name and operands.
    fn head(&mut self) -> Step {
        if self.peek() == Some(b'%') {
            self.separated(Self::value)?;
            self.blanks();
            if !self.eat(b'=', Equals) {
                return self.missing("`=` after the result names", " =");
            }
            self.blanks();
        }
        self.op_name()?;
        self.bracketed(LParen, (b')', RParen), Self::value)
    }

    /// What may come after a header or a region on the same line.
    pub(super) fn op_end(&mut self) -> Step {
        let next = scan::blanks_end(self.bytes, self.at);
        match self.bytes.get(next) {
            _ if self.ends_line(next) => Ok(()),
            Some(b'}' | b'^') => Ok(()),
            Some(b'{') if scan::opens_region(self.bytes, next) => Ok(()),
            Some(b'{') => self.expected("a region (attributes go before the result types)"),
            Some(b'!') => self.expected("`:` before the result types, and `,` between them"),
            _ if scan::starts_op(self.bytes, next) && !self.bytes[next..].starts_with(b"properties") => Ok(()),
            _ => self.expected("the end of the op"),
        }
    }

    fn op_name(&mut self) -> Step {
        let end = scan::run_end(self.bytes, self.at, &scan::WORD);
        if end == self.at || matches!(self.peek(), Some(b'!' | b'#' | b'@' | b'^')) {
            return self.expected("an op such as `arith.add(...)`");
        }
        if !self.bytes[self.at..end].is_ascii() {
            self.look_alike(self.at, end)?;
        }
        let name = range(self.at, end);
        self.token(OpName, end);
        if self.follows("(") {
            return Ok(());
        }
        if self.peek_past_blanks() == Some(b'=') {
            let sigil = range(name.start().into(), name.start().into());
            self.error(name, "a result name starts with `%`").fix = Some((sigil, "%".to_owned()));
            return Err(Broken);
        }
        self.expected("`(` after the op's name")
    }

    fn properties(&mut self) -> Step {
        self.recurring_node(Properties, b')', |parser| {
            parser.token(PropertiesKeyword, parser.at + "properties".len());
            if parser.follows("(") { parser.parenthesized(Self::attribute) } else { parser.expected("`(`") }
        })
    }

    /// Exactly one item between parentheses.
    pub(super) fn parenthesized(&mut self, item: fn(&mut Self) -> Step) -> Step {
        self.token(LParen, self.at + 1);
        self.open_brackets += 1;
        self.inner_trivia();
        item(self)?;
        if !self.brace_is_next() {
            self.inner_trivia();
        }
        if !self.eat(b')', RParen) {
            return self.missing("`)`", ")");
        }
        self.open_brackets -= 1;
        Ok(())
    }

    /// `^bb0(%a: !type):`
    pub(super) fn block_header(&mut self) -> Step {
        if self.plain_label() {
            return Ok(());
        }
        self.label()?;
        if self.follows("(") {
            self.bracketed(LParen, (b')', RParen), |parser| {
                parser.value()?;
                parser.inner_trivia();
                if !parser.eat(b':', Colon) {
                    return parser.expected("`:` and the argument's type");
                }
                parser.inner_trivia();
                parser.ty()
            })?;
        }
        if !self.follows(":") {
            return self.missing("`:` after the block's label", ":");
        }
        self.token(Colon, self.at + 1);
        Ok(())
    }

    /// Moves past blanks to `text`, if that comes next.
    #[inline(always)]
    pub(super) fn follows(&mut self, text: &str) -> bool {
        let found = self.bytes[scan::blanks_end(self.bytes, self.at)..].starts_with(text.as_bytes());
        if found {
            self.blanks();
        }
        found
    }

    /// Items between commas, on one line.
    #[inline(always)]
    fn separated(&mut self, item: impl Fn(&mut Self) -> Step) -> Step {
        item(self)?;
        while self.follows(",") {
            self.token(Comma, self.at + 1);
            self.blanks();
            item(self)?;
        }
        Ok(())
    }

    #[inline]
    fn value(&mut self) -> Step {
        if self.peek() != Some(b'%') {
            return self.expected("a value such as `%0`");
        }
        let (start, digits_end) = (self.at, scan::digits_end(self.bytes, self.at + 1));
        let end = scan::run_end(self.bytes, digits_end, &scan::WORD);
        self.token(Value, end);
        let short_number = end == digits_end && (2..20).contains(&(end - start));
        if !short_number && !literal::is_value_name(&self.text[start + 1..end]) {
            let rule = "a value's name is a number, or a letter or `_` followed by letters, digits, `_` and `.`";
            self.error(range(start, end), rule);
            return Err(Broken);
        }
        Ok(())
    }

    fn label(&mut self) -> Step {
        if self.peek() != Some(b'^') {
            return self.expected("a block label such as `^bb0`");
        }
        let label = range(self.at, scan::run_end(self.bytes, self.at, &scan::WORD));
        self.token(Label, label.end().into());
        let number = self.text[label].strip_prefix("^bb").filter(|digits| !digits.starts_with('+'));
        if number.is_none_or(|digits| digits.parse::<u64>().is_err()) {
            self.error(label, "a block label is `^bb` and a number").fix = Some((label, "^bb0".to_owned()));
            return Err(Broken);
        }
        Ok(())
    }

    #[inline]
    pub(super) fn ty(&mut self) -> Step {
        let name_end = self.type_name_end();
        if self.peek() != Some(b'!') || name_end == self.at + 1 {
            return self.expected("a type such as `!arith.f32`");
        }
        let end = if self.bytes.get(name_end) == Some(&b'<') { self.closing_angle(name_end)? } else { name_end };
        self.token(Type, end);
        Ok(())
    }

    /// A `{` belongs to a type's name unless it opens a region.
    #[inline]
    pub(super) fn type_name_end(&self) -> usize {
        let mut end = scan::run_end(self.bytes, self.at, &scan::TYPE);
        while self.bytes.get(end) == Some(&b'{') && !scan::opens_region(self.bytes, end) {
            end = scan::run_end(self.bytes, end + 1, &scan::TYPE);
        }
        end
    }

    pub(super) fn closing_angle(&mut self, open: usize) -> Result<usize, Broken> {
        scan::angle_end(self.bytes, open).ok_or_else(|| {
            self.error(range(open, open + 1), "this `<` is not closed on its line");
            Broken
        })
    }
}
