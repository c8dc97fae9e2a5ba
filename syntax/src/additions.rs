//! Finds the text that these tools read and upstream Choir does not.

use crate::literal::{self, Number};
use crate::view::{Element, Node, Token};
use crate::{Part, SyntaxKind as K, TextRange};

/// Each use of an addition to upstream's grammar, with a phrase that names it. Rules about names are the verifier's.
pub fn additions(root: Node<'_>, part: Part) -> Vec<(TextRange, &'static str)> {
    let mut tokens = Vec::new();
    root.walk_tokens(&mut |parent, token| tokens.push((parent.kind(), token)));
    let solid = |(_, token): &(K, Token<'_>)| !token.kind.is_trivia();
    // Upstream allows empty lines after the top-level op.
    let tail = match part {
        Part::Whole | Part::Last => tokens.iter().rposition(solid).map_or(0, |last| last + 1),
        Part::First | Part::Middle => tokens.len(),
    };
    let mut found = Vec::new();
    let mut line_is_empty = true;
    let mut needs_line_end = false;
    for (n, &(parent, token)) in tokens.iter().enumerate() {
        let next = tokens.get(n + 1).copied();
        let addition = match token.kind {
            K::Comment => Some("a comment"),
            K::Bom => Some("a byte order mark"),
            K::Newline if token.text.starts_with('\r') && (needs_line_end || !token.text.contains('\n')) => {
                Some("a line end other than LF")
            }
            K::Newline if line_is_empty && n < tail => Some("an empty line"),
            K::Newline if breaks_a_header(parent, &tokens[..n]) => Some("a line break inside brackets"),
            K::Newline => None,
            K::Blank if next.is_some_and(|(_, next)| next.kind == K::Comment) => None,
            K::Blank if needs_line_end => Some("a blank after a region's `{` or a label's `:`"),
            K::Blank => next.filter(|&next| must_touch(parent, next)).map(|_| "a blank here"),
            _ if needs_line_end => Some("more on the line of a region's `{` or a label's `:`"),
            K::Value if !token.text[1..].starts_with(|c: char| c.is_ascii_digit()) => Some("a named value"),
            K::Arrow => Some("a successor"),
            K::Number => number_addition(token.text),
            _ => None,
        };
        let range = if token.kind == K::Newline { TextRange::empty(token.range.start()) } else { token.range };
        found.extend(addition.map(|what| (range, what)));
        line_is_empty = token.kind == K::Newline || line_is_empty && matches!(token.kind, K::Blank | K::Bom);
        needs_line_end = (parent, token.kind) == (K::Region, K::LBrace) || ends_label(parent, token, &tokens[..n]);
    }
    if part == Part::Whole {
        let later = root.nodes(K::Op).skip(1).flat_map(|op| op.elements().next().map(Element::range));
        found.extend(later.map(|range| (range, "a second top-level op")));
    }
    found
}

fn previous_solid<'a>(before: &[(K, Token<'a>)]) -> Option<(K, Token<'a>)> {
    before.iter().rev().copied().find(|(_, token)| !token.kind.is_trivia())
}

fn ends_label(parent: K, token: Token<'_>, before: &[(K, Token<'_>)]) -> bool {
    (parent, token.kind) == (K::Block, K::Colon) && previous_solid(before).is_some_and(|(_, t)| t.kind != K::Value)
}

fn breaks_a_header(parent: K, before: &[(K, Token<'_>)]) -> bool {
    match parent {
        K::Root | K::Region | K::Error => false,
        K::Block => {
            let solid = before.iter().rposition(|(_, token)| !token.kind.is_trivia());
            solid.is_some_and(|n| before[n].0 == K::Block && !ends_label(K::Block, before[n].1, &before[..n]))
        }
        _ => true,
    }
}

/// Whether upstream allows no blank, in a node of kind `parent`, before this token.
fn must_touch(parent: K, (next_parent, next): (K, Token<'_>)) -> bool {
    match parent {
        K::DialectAttr => true,
        K::Properties => next.kind == K::LParen,
        K::Block => next_parent == K::Block && matches!(next.kind, K::LParen | K::Colon),
        _ => false,
    }
}

fn number_addition(text: &str) -> Option<&'static str> {
    let digits = text.split(':').next()?;
    match literal::number(text).ok()? {
        Number::Int { .. } if digits.contains('x') => Some("a hexadecimal integer"),
        Number::Int { value, .. } => (value > i64::MAX.into()).then_some("an integer above 2^63-1"),
        Number::Float { .. } if digits.contains('n') => Some("an infinite or NaN literal"),
        Number::Float { .. } => digits.contains(['e', 'E']).then_some("an exponent"),
    }
}
