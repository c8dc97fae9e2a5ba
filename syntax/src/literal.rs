//! What number and string tokens mean.

use std::borrow::Cow;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Number {
    /// From -2^63 to 2^64-1.
    Int {
        value: i128,
        width: u8,
    },
    Float {
        value: f64,
        width: u8,
    },
}

/// Reads a `Number` token, or says what is wrong with it.
pub fn number(text: &str) -> Result<Number, &'static str> {
    let (digits, suffix) = text.split_once(':').ok_or("a number needs a suffix such as `:i64` or `:f64`")?;
    let width = |letter| suffix.strip_prefix(letter).and_then(|width: &str| width.parse::<u8>().ok());
    let magnitude = digits.strip_prefix('-').unwrap_or(digits);
    let negative = magnitude.len() < digits.len();
    if magnitude.starts_with(['+', '-']) {
        return Err("a number may start with one `-`, and with no `+`");
    }
    if let Some(width) = width('i') {
        let (magnitude, radix) = magnitude.strip_prefix("0x").map_or((magnitude, 10), |hex| (hex, 16));
        if magnitude.is_empty() || !magnitude.chars().all(|digit| digit.is_digit(radix)) {
            return Err("expected an integer before an `:i` suffix");
        }
        let value = u64::from_str_radix(magnitude, radix).ok().filter(|&value| !negative || value <= 1 << 63);
        let value = i128::from(value.ok_or("this integer does not fit in 64 bits")?);
        return Ok(Number::Int { value: if negative { -value } else { value }, width });
    }
    let width = width('f').ok_or("a number's suffix is `i` or `f` and a width, whatever the result type is")?;
    let spelled_out = magnitude.starts_with(char::is_alphabetic) && !matches!(magnitude, "inf" | "nan");
    let value =
        magnitude.parse::<f64>().ok().filter(|_| !spelled_out).ok_or("expected a float before an `:f` suffix")?;
    Ok(Number::Float { value: value.copysign(if negative { -1.0 } else { 1.0 }), width })
}

pub(crate) const ESCAPES: [(char, char); 5] = [('"', '"'), ('\\', '\\'), ('n', '\n'), ('r', '\r'), ('t', '\t')];

/// The contents of a `String` token.
pub fn unquote(token: &str) -> Cow<'_, str> {
    let inner = token.strip_prefix('"').unwrap_or(token);
    let inner = inner.strip_suffix('"').unwrap_or(inner);
    if !inner.contains('\\') {
        return inner.into();
    }
    let mut chars = inner.chars();
    let unescape = |letter| ESCAPES.iter().find(|escape| escape.0 == letter).map_or(letter, |escape| escape.1);
    std::iter::from_fn(|| chars.next().and_then(|c| if c == '\\' { chars.next().map(unescape) } else { Some(c) }))
        .collect()
}

/// A `String` token with these contents.
pub fn quote(contents: &str) -> String {
    let mut token = String::from('"');
    for c in contents.chars() {
        match ESCAPES.iter().find(|escape| escape.1 == c) {
            Some(escape) => token.extend(['\\', escape.0]),
            None => token.push(c),
        }
    }
    token + "\""
}

/// Whether `%` and this make a value name.
pub fn is_value_name(name: &str) -> bool {
    let word = name.starts_with(|c: char| c.is_ascii_alphabetic() || c == '_');
    match word {
        true => name.bytes().all(|b| b.is_ascii_alphanumeric() || b == b'_' || b == b'.'),
        false => !name.starts_with('+') && name.parse::<u64>().is_ok(),
    }
}
