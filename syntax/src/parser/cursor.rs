//! The parser's state, and the steps that every rule takes.

use super::scan;
use super::tree::TreeBuilder;
use super::{MAX_NESTING, Part, SyntaxError};
use crate::{SyntaxKind, TextRange, range};

/// A rule met a mistake and has reported it.
pub(super) struct Broken;
pub(super) type Step = Result<(), Broken>;

pub(super) struct Parser<'a> {
    pub(super) text: &'a str,
    pub(super) bytes: &'a [u8],
    pub(super) at: usize,
    pub(super) part: Part,
    pub(super) tree: TreeBuilder<'a>,
    pub(super) errors: Vec<SyntaxError>,
    /// Of the current line.
    pub(super) indent: usize,
    /// Where the current line's first token starts.
    pub(super) line_content: usize,
    /// Open regions and lists.
    pub(super) depth: usize,
    /// Brackets that the current header has opened and not closed.
    pub(super) open_brackets: usize,
    pub(super) coarse: bool,
    pub(super) by_indentation: bool,
    /// Regions that the end of the text left open.
    pub(super) unclosed: i32,
    pub(super) structure_guessed: bool,
    pub(super) too_deep: bool,
    pub(super) has_successors: bool,
}

impl<'a> Parser<'a> {
    pub(super) fn new(text: &'a str, part: Part, coarse: bool, by_indentation: bool, tree: TreeBuilder<'a>) -> Self {
        Parser {
            text,
            bytes: text.as_bytes(),
            at: 0,
            part,
            tree,
            errors: Vec::new(),
            indent: 0,
            line_content: 0,
            depth: part.depth(),
            open_brackets: 0,
            coarse,
            by_indentation,
            unclosed: 0,
            structure_guessed: false,
            too_deep: false,
            has_successors: false,
        }
    }

    #[inline]
    pub(super) fn peek(&self) -> Option<u8> {
        self.bytes.get(self.at).copied()
    }

    /// The next byte after blanks.
    #[inline]
    pub(super) fn peek_past_blanks(&self) -> Option<u8> {
        self.bytes.get(scan::blanks_end(self.bytes, self.at)).copied()
    }

    #[inline(always)]
    pub(super) fn token(&mut self, kind: SyntaxKind, end: usize) {
        self.tree.token(kind, &self.text[self.at..end]);
        self.at = end;
    }

    #[inline(always)]
    pub(super) fn eat(&mut self, byte: u8, kind: SyntaxKind) -> bool {
        let found = self.peek() == Some(byte);
        if found {
            self.token(kind, self.at + 1);
        }
        found
    }

    #[inline(always)]
    pub(super) fn blanks(&mut self) {
        let end = scan::blanks_end(self.bytes, self.at);
        if end > self.at {
            self.token(SyntaxKind::Blank, end);
        }
    }

    /// Blanks, comments and line ends.
    #[inline]
    pub(super) fn trivia(&mut self) {
        self.blanks();
        loop {
            let line_start = match self.bytes[self.at..] {
                [b'\r', b'\n', ..] => self.at + 2,
                [b'\n' | b'\r', ..] => self.at + 1,
                [b'/', b'/', ..] => {
                    self.token(SyntaxKind::Comment, scan::line_end(self.bytes, self.at));
                    continue;
                }
                _ => return,
            };
            self.token(SyntaxKind::Newline, scan::indentation_end(self.bytes, line_start));
            (self.indent, self.line_content) = (self.at - line_start, self.at);
        }
    }

    #[inline]
    pub(super) fn ends_line(&self, at: usize) -> bool {
        matches!(self.bytes[at..], [] | [b'\n' | b'\r', ..] | [b'/', b'/', ..])
    }

    /// Trivia within brackets, which stay on their line if the next one starts an op or a block.
    #[inline]
    pub(super) fn inner_trivia(&mut self) {
        self.blanks();
        if self.ends_line(self.at) && self.brackets_continue() {
            self.trivia();
        }
    }

    #[cold]
    pub(super) fn brackets_continue(&self) -> bool {
        let next = scan::ahead(self.bytes, self.at);
        match self.bytes.get(next.at) {
            None | Some(b'^') => false,
            _ => !scan::starts_op(self.bytes, next.at),
        }
    }

    /// Items between commas, from an opening bracket to its partner.
    #[inline]
    pub(super) fn bracketed(
        &mut self,
        open: SyntaxKind,
        (closer, close): (u8, SyntaxKind),
        mut item: impl FnMut(&mut Self) -> Step,
    ) -> Step {
        self.token(open, self.at + 1);
        self.open_brackets += 1;
        self.gap(closer);
        if self.peek() != Some(closer) {
            loop {
                item(self)?;
                self.gap(closer);
                if !self.eat(b',', SyntaxKind::Comma) {
                    break;
                }
                self.gap(0);
            }
        }
        if !self.eat(closer, close) {
            return self.expected(&format!("`,` or `{}`", char::from(closer)));
        }
        self.open_brackets -= 1;
        Ok(())
    }

    /// Like [`Self::inner_trivia`], but leaves a later line's `}` to its region unless it is the `closer` wanted.
    #[inline(always)]
    fn gap(&mut self, closer: u8) {
        self.blanks();
        if self.ends_line(self.at) && (closer == b'}' || !self.brace_is_next()) {
            self.inner_trivia();
        }
    }

    pub(super) fn brace_is_next(&self) -> bool {
        self.bytes.get(scan::ahead(self.bytes, self.at).at) == Some(&b'}')
    }

    /// Goes one level deeper, or gives up the rest of the text.
    pub(super) fn nest(&mut self) -> Step {
        if self.depth == MAX_NESTING {
            self.error(range(self.at, self.at), format!("this is nested more than {MAX_NESTING} levels deep"));
            self.token(SyntaxKind::Junk, self.bytes.len());
            self.too_deep = true;
            return Err(Broken);
        }
        self.depth += 1;
        Ok(())
    }

    #[cold]
    pub(super) fn error(&mut self, range: TextRange, message: impl Into<String>) -> &mut SyntaxError {
        self.errors.push_mut(SyntaxError { range, message: message.into(), related: None, fix: None })
    }

    /// Reports that `what` should stand here.
    #[cold]
    pub(super) fn expected(&mut self, what: &str) -> Step {
        let at = scan::blanks_end(self.bytes, self.at);
        if self.ends_line(at) {
            let end = self.text[..at].trim_end_matches([' ', '\t']).len();
            self.error(range(end, end), format!("expected {what}, found the end of the line"));
        } else {
            let end = self.junk_end(at);
            self.look_alike(at, end)?;
            let shown: String = self.text[at..end].chars().take(40).flat_map(shown_char).collect();
            self.error(range(at, end), format!("expected {what}, found `{shown}`"));
        }
        Err(Broken)
    }

    /// Reports the first run of characters that web pages and word processors put in place of plain ones.
    #[cold]
    pub(super) fn look_alike(&mut self, start: usize, end: usize) -> Step {
        let found = self.text[start..end].char_indices().find_map(|(at, c)| Some((start + at, c, plain_form(c)?)));
        let Some((at, first, (what, plain))) = found else { return Ok(()) };
        let count = self.text[at..end].chars().take_while(|&c| c == first).count();
        let run = range(at, at + count * first.len_utf8());
        let message =
            format!("this is {what} (U+{:04X}), which text pasted from a web page often has", u32::from(first));
        self.error(run, message).fix = Some((run, plain.repeat(count)));
        Err(Broken)
    }

    /// Reports that `what` should stand here, and offers to insert `text`.
    #[cold]
    pub(super) fn missing(&mut self, what: &str, text: &str) -> Step {
        let step = self.expected(what);
        let end = self.text[..self.at].trim_end_matches([' ', '\t']).len();
        if let Some(error) = self.errors.last_mut().filter(|error| error.fix.is_none()) {
            error.fix = Some((range(end, end), text.to_owned()));
        }
        step
    }

    /// The end of the word, or the one sign, at `at`.
    pub(super) fn junk_end(&self, at: usize) -> usize {
        scan::run_end(self.bytes, at + usize::from(self.bytes[at] == b'%'), &scan::WORD).max(at + 1)
    }
}

fn plain_form(c: char) -> Option<(&'static str, &'static str)> {
    match c {
        '\u{a0}' | '\u{202f}' => Some(("a no-break space", " ")),
        '\u{2000}'..='\u{200a}' | '\u{3000}' => Some(("a typographic space", " ")),
        '\u{200b}'..='\u{200d}' | '\u{2060}' | '\u{feff}' => Some(("an invisible character", "")),
        '\u{201c}'..='\u{201e}' => Some(("a curly quote", "\"")),
        '\u{2013}' | '\u{2212}' => Some(("a typographic minus", "-")),
        _ => None,
    }
}

/// Spells out what would be invisible.
fn shown_char(c: char) -> Vec<char> {
    if c.is_ascii_graphic() || c.is_alphanumeric() { vec![c] } else { c.escape_unicode().collect() }
}
