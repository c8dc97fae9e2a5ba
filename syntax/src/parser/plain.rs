//! Recognizes the spelling that compilers print, which a coarse tree holds in few tokens. Whatever is spelt otherwise,
//! and every mistake, is left to the rules of the grammar.

use super::cursor::Parser;
use super::scan;
use crate::SyntaxKind::{self, LBrace, Phrase, PlainOps};

impl Parser<'_> {
    /// Takes the next lines of a block while each starts with a plain head. Those that hold no more than that and their
    /// types, and that no region could follow, make one token.
    pub(super) fn plain_ops(&mut self) {
        if !self.coarse || self.by_indentation {
            return;
        }
        let (bytes, mut run_end) = (self.bytes, self.at);
        let mut line = next_line(bytes, self.at);
        loop {
            let ends = line.and_then(|line| head_end(bytes, line.end)).map(|head| (head, types_end(bytes, head)));
            if let Some((head, types)) = ends
                && let Some(next) = next_line(bytes, types.unwrap_or(head))
                && matches!(bytes.get(next.end), Some(b'%' | b'}' | b'a'..=b'z'))
            {
                (line, run_end) = (Some(next), next.end);
                continue;
            }
            if let Some(line) = line.filter(|_| run_end > self.at) {
                self.unique_token(PlainOps, run_end);
                self.enter_line(line);
            }
            let Some((head, types)) = ends else { return };
            self.trivia();
            self.op(|parser| {
                let end = types.unwrap_or(head);
                let goes_on = after(bytes, end, b" {").or_else(|| after(bytes, end, b" properties")).is_some();
                parser.unique_token(Phrase, end + usize::from(goes_on));
                if types.is_some() { parser.op_end() } else { parser.after_operands() }
            });
            (line, run_end) = (next_line(bytes, self.at), self.at);
        }
    }

    pub(super) fn plain_types(&mut self) -> bool {
        let end = if self.coarse { types_end(self.bytes, self.at) } else { None };
        end.map(|end| self.token(Phrase, end)).is_some()
    }

    pub(super) fn plain_label(&mut self) -> bool {
        match if self.coarse { label_end(self.bytes, self.at) } else { None } {
            // One with arguments names values, so it is not worth caching.
            Some(end) if self.bytes[end - 2] == b')' => self.unique_token(Phrase, end),
            Some(end) => self.token(Phrase, end),
            None => return false,
        }
        true
    }

    /// A region's `{`, with the line end after it.
    pub(super) fn plain_opening(&mut self) -> bool {
        let brace = after(self.bytes, self.at, b"{").filter(|_| self.coarse);
        let Some(line) = brace.and_then(|end| next_line(self.bytes, end)) else { return false };
        self.token(LBrace, line.end);
        self.enter_line(line);
        true
    }

    fn enter_line(&mut self, line: Indentation) {
        (self.indent, self.line_content) = (line.end - line.start, line.end);
    }

    fn unique_token(&mut self, kind: SyntaxKind, end: usize) {
        self.tree.unique_token(kind, &self.text[self.at..end]);
        self.at = end;
    }
}

#[derive(Clone, Copy)]
struct Indentation {
    start: usize,
    end: usize,
}

/// `%a, %b = name(%c, %d)`
#[inline(always)]
fn head_end(bytes: &[u8], mut at: usize) -> Option<usize> {
    if bytes.get(at) == Some(&b'%') {
        at = after(bytes, list_end(bytes, at, Item::Value)?, b" = ")?;
    }
    at = after(bytes, word_end(bytes, at)?, b"(")?;
    after(bytes, at, b")").or_else(|| after(bytes, list_end(bytes, at, Item::Value)?, b")"))
}

/// ` : !a, !b`, before the end of the line or a region.
#[inline(always)]
fn types_end(bytes: &[u8], at: usize) -> Option<usize> {
    let end = list_end(bytes, after(bytes, at, b" : ")?, Item::Type)?;
    matches!(bytes[end..], [b'\n' | b'\r', ..] | [b' ', b'{', ..]).then_some(end)
}

/// `^bb0:` or `^bb0(%a: !b, %c: !d):`
fn label_end(bytes: &[u8], at: usize) -> Option<usize> {
    let mut at = number_end(bytes, after(bytes, at, b"^bb")?)?;
    if let Some(first) = after(bytes, at, b"(") {
        at = after(bytes, list_end(bytes, first, Item::Argument)?, b")")?;
    }
    after(bytes, at, b":")
}

/// That of the next line, if the line ends at `at`.
#[inline(always)]
fn next_line(bytes: &[u8], at: usize) -> Option<Indentation> {
    let start = after(bytes, at, b"\n").or_else(|| after(bytes, at, b"\r\n"))?;
    Some(Indentation { start, end: scan::indentation_end(bytes, start) })
}

#[inline(always)]
fn after<const N: usize>(bytes: &[u8], at: usize, sign: &[u8; N]) -> Option<usize> {
    (bytes.get(at..at + N)? == sign).then_some(at + N)
}

#[derive(Clone, Copy)]
enum Item {
    Value,
    Type,
    Argument,
}

#[inline(always)]
fn list_end(bytes: &[u8], mut at: usize, item: Item) -> Option<usize> {
    loop {
        let end = match item {
            Item::Value => value_end(bytes, at)?,
            Item::Type => type_end(bytes, at)?,
            Item::Argument => type_end(bytes, after(bytes, value_end(bytes, at)?, b": ")?)?,
        };
        let Some(next) = after(bytes, end, b", ") else { return Some(end) };
        at = next;
    }
}

#[inline(always)]
fn value_end(bytes: &[u8], at: usize) -> Option<usize> {
    let name = after(bytes, at, b"%")?;
    number_end(bytes, name).or_else(|| word_end(bytes, name))
}

/// Short enough to fit in 64 bits.
#[inline(always)]
fn number_end(bytes: &[u8], at: usize) -> Option<usize> {
    Some(scan::digits_end(bytes, at)).filter(|end| (1..20).contains(&(end - at)))
}

#[inline(always)]
fn word_end(bytes: &[u8], at: usize) -> Option<usize> {
    bytes.get(at).filter(|&&first| first.is_ascii_alphabetic() || first == b'_').map(|_| scan::name_end(bytes, at + 1))
}

#[inline(always)]
fn type_end(bytes: &[u8], at: usize) -> Option<usize> {
    let end = word_end(bytes, after(bytes, at, b"!")?)?;
    if bytes.get(end) == Some(&b'<') { scan::angle_end(bytes, end) } else { Some(end) }
}
