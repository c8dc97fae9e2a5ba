//! Recognizes the spelling that compilers print, which a coarse tree holds in few tokens. Whatever is spelt otherwise,
//! and every mistake, is left to the rules of the grammar.

use super::scan;

/// `%a, %b = name(%c, %d)`
#[inline(always)]
pub(super) fn head_end(bytes: &[u8], mut at: usize) -> Option<usize> {
    if bytes.get(at) == Some(&b'%') {
        at = after(bytes, list_end(bytes, at, Item::Value)?, b" = ")?;
    }
    at = after(bytes, word_end(bytes, at)?, b"(")?;
    after(bytes, at, b")").or_else(|| after(bytes, list_end(bytes, at, Item::Value)?, b")"))
}

/// ` : !a, !b`, before the end of the line or a region.
#[inline(always)]
pub(super) fn types_end(bytes: &[u8], at: usize) -> Option<usize> {
    let end = list_end(bytes, after(bytes, at, b" : ")?, Item::Type)?;
    matches!(bytes[end..], [b'\n' | b'\r', ..] | [b' ', b'{', ..]).then_some(end)
}

/// `^bb0:` or `^bb0(%a: !b, %c: !d):`
pub(super) fn label_end(bytes: &[u8], at: usize) -> Option<usize> {
    let mut at = number_end(bytes, after(bytes, at, b"^bb")?)?;
    if let Some(first) = after(bytes, at, b"(") {
        at = after(bytes, list_end(bytes, first, Item::Argument)?, b")")?;
    }
    after(bytes, at, b":")
}

/// Where the next line's text starts, if the line ends at `at`.
#[inline(always)]
pub(super) fn next_line(bytes: &[u8], at: usize) -> Option<usize> {
    after(bytes, at, b"\n").or_else(|| after(bytes, at, b"\r\n")).map(|start| scan::indentation_end(bytes, start))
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
