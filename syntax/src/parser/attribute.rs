//! Dictionaries and attribute values.

use super::cursor::{Broken, Parser, Step};
use super::tree::LONGEST_CACHED;
use super::{MAX_NESTING, scan};
use crate::SyntaxKind::{
    self, AttrName, Bool, DialectAttr, Dict, Entry, Equals, Key, LBrace, LBracket, List, Number, RBrace, RBracket,
    Symbol,
};
use crate::{literal, range};

impl Parser<'_> {
    /// A node of what `rule` reads, even if it stops at a mistake.
    fn node(&mut self, kind: SyntaxKind, rule: impl FnOnce(&mut Self) -> Step) -> Step {
        let mark = self.tree.mark();
        let step = rule(self);
        self.tree.wrap(mark, kind);
        step
    }

    /// The same for a node that ends in `closer`. Dumps repeat a few of these, so a coarse tree reads each once.
    pub(super) fn recurring_node(
        &mut self,
        kind: SyntaxKind,
        closer: u8,
        rule: impl FnOnce(&mut Self) -> Step,
    ) -> Step {
        let near = &self.bytes[self.at..self.bytes.len().min(self.at + LONGEST_CACHED)];
        // Lists in it must stay clear of the nesting limit.
        let may_recur = self.coarse && self.depth + LONGEST_CACHED / 2 < MAX_NESTING;
        let Some(length) = memchr::memchr(closer, near).filter(|_| may_recur) else { return self.node(kind, rule) };
        let (text, end) = (&self.text[self.at..=self.at + length], self.at + length + 1);
        if self.tree.recall(kind, text) {
            self.at = end;
            return Ok(());
        }
        self.node(kind, rule)?;
        // A line end changes the parser's state.
        if self.at == end && !text.contains(['\n', '\r']) {
            self.tree.remember(kind, text);
        }
        Ok(())
    }

    pub(super) fn dictionary(&mut self) -> Step {
        self.recurring_node(Dict, b'}', |parser| parser.bracketed(LBrace, (b'}', RBrace), Self::entry))
    }

    fn entry(&mut self) -> Step {
        let end = scan::run_end(self.bytes, self.at, &scan::KEY);
        if end == self.at {
            return self.expected("an attribute's key");
        }
        self.node(Entry, |parser| {
            parser.token(Key, end);
            if !parser.brace_is_next() {
                parser.inner_trivia();
            }
            parser.blanks();
            if !parser.eat(b'=', Equals) {
                return parser.expected("`=` and a value after the key");
            }
            parser.inner_trivia();
            parser.attribute()
        })
    }

    pub(super) fn attribute(&mut self) -> Step {
        match self.peek() {
            Some(b'"') => self.string(),
            Some(b'@') => self.symbol(),
            Some(b'[') => self.list(),
            Some(b'#') if self.bytes[self.at..].starts_with(b"#attr<") => self.dialect_attribute(),
            Some(b'!') => self.expected("an attribute (a type goes in a list, as in `[!arith.f32]`)"),
            _ => self.word(),
        }
    }

    fn word(&mut self) -> Step {
        let word = range(self.at, scan::run_end(self.bytes, self.at, &scan::NUMBER));
        let text = &self.text[word];
        if matches!(text, "true" | "false") {
            self.token(Bool, word.end().into());
            return Ok(());
        }
        let digits = text.split(':').next().unwrap_or(text);
        if !text.starts_with(|c: char| c.is_ascii_digit() || "+-.".contains(c)) && !matches!(digits, "inf" | "nan") {
            return self.expected("an attribute such as `1:i64`, `\"text\"` or `#attr<name>(\"payload\")`");
        }
        if let Err(message) = literal::number(text) {
            let order = if text.contains("f") && !text.contains("0x") { ["f64", "i64"] } else { ["i64", "f64"] };
            let mut mended = order.into_iter().map(|suffix| format!("{}:{suffix}", digits.trim_start_matches('+')));
            self.error(word, message).fix = mended.find(|text| literal::number(text).is_ok()).map(|text| (word, text));
            return Err(Broken);
        }
        self.token(Number, word.end().into());
        Ok(())
    }

    fn string(&mut self) -> Step {
        if self.peek() != Some(b'"') {
            return self.expected("a string");
        }
        let (start, (end, closed)) = (self.at, scan::string_end(self.bytes, self.at));
        self.token(SyntaxKind::String, end);
        if !closed {
            self.error(range(start, end), "this string is not closed on its line");
            // The string swallowed the header's closing brackets, if it had any.
            self.open_brackets = 0;
            return Err(Broken);
        }
        if memchr::memchr(b'\\', &self.bytes[start..end]).is_none() {
            return Ok(());
        }
        let mut chars = self.text[start..end].char_indices();
        while let Some((at, _)) = chars.find(|&(_, c)| c == '\\') {
            let letter = chars.next().map_or('\\', |(_, letter)| letter);
            if !literal::ESCAPES.iter().any(|escape| escape.0 == letter) {
                let escape = range(start + at, start + at + 1 + letter.len_utf8());
                self.error(escape, r#"unknown escape; the only ones are `\"`, `\\`, `\n`, `\r` and `\t`"#);
                return Err(Broken);
            }
        }
        Ok(())
    }

    fn symbol(&mut self) -> Step {
        let mut sigil = self.at;
        loop {
            let end = scan::run_end(self.bytes, sigil + 1, &scan::SYMBOL);
            if end == sigil + 1 {
                self.error(range(sigil, end), "expected a function's name after `@`");
                self.token(Symbol, end);
                return Err(Broken);
            }
            if !self.bytes[end..].starts_with(b"::@") {
                self.token(Symbol, end);
                return Ok(());
            }
            sigil = end + 2;
        }
    }

    /// The first item decides whether the list holds types, strings or anything.
    fn list(&mut self) -> Step {
        self.nest()?;
        let item = match self.bytes.get(scan::ahead(self.bytes, self.at + 1).at) {
            Some(b'!') => Self::ty,
            Some(b'"') => Self::string,
            _ => Self::attribute,
        };
        let step = self.recurring_node(List, b']', |parser| parser.bracketed(LBracket, (b']', RBracket), item));
        self.depth -= 1;
        step
    }

    fn dialect_attribute(&mut self) -> Step {
        let end = self.closing_angle(self.at + "#attr".len())?;
        self.node(DialectAttr, |parser| {
            parser.token(AttrName, end);
            if parser.follows("(") { parser.parenthesized(Self::string) } else { Ok(()) }
        })
    }
}
