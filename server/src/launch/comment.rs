//! Finds the `// choir: run` comment of a function, and the buffers that `// choir: buffer` comments declare.

use choir_compiler::diagnostic::excerpt;
use choir_compiler::ir::Function;
use choir_compiler::{Analysis, ItemInfo, Span, comments};

use super::Flags;

/// The flags of the first of its comments, and the number of that line.
pub(super) fn run_flags(analysis: &Analysis, function: &Function) -> Result<Option<(Flags, u32)>, String> {
    let item = analysis.item(function.span.item);
    let name = usize::from(function.span.range.start());
    let start = name - analysis.line_and_prefix(item.offset + name).1.trim_start().len();
    let Some(comment) = comments::above(item.text, start, "run").last() else { return Ok(None) };
    let line = analysis.line_number(function.span.with(comment.range));
    Ok(Some((flags(comment.arguments).map_err(|why| in_comment(line, &why))?, line)))
}

/// From what follows `run`.
pub(crate) fn flags(text: &str) -> Result<Flags, String> {
    Flags::parse(&split(without_remark(text))?)
}

/// The words as a shell reads them.
pub(crate) fn split(text: &str) -> Result<Vec<String>, &'static str> {
    shlex::split(text).ok_or("it has an unclosed quote")
}

/// The words as they are written, quotes and backslashes included.
pub(crate) fn words(text: &str) -> impl Iterator<Item = &str> {
    let (mut quote, mut is_escaped) = (None, false);
    let parts = text.split(move |c: char| {
        if std::mem::take(&mut is_escaped) {
            return false;
        }
        is_escaped = c == '\\' && quote != Some('\'');
        quote = if quote == Some(c) { None } else { quote.or((c == '"' || c == '\'').then_some(c)) };
        quote.is_none() && c.is_whitespace()
    });
    parts.filter(|word| !word.is_empty())
}

/// Each flag with the word that is its value.
pub(crate) fn values(text: &str) -> impl Iterator<Item = (&str, &str)> {
    let following = words(text).skip(1).chain([""]);
    let flags = words(text).zip(following).filter(|(word, _)| word.starts_with("--"));
    flags.map(|(word, next)| word.split_once('=').unwrap_or((word, next)))
}

/// Of a slice of the item's text.
pub(crate) fn span_of(item: ItemInfo<'_>, part: &str) -> Span {
    let start = part.as_ptr() as usize - item.text.as_ptr() as usize;
    Span { item: item.id, range: choir_syntax::range(start, start + part.len()) }
}

/// A word that starts with `//` begins another comment.
pub(crate) fn without_remark(text: &str) -> &str {
    let remark = words(text).find(|word| word.starts_with("//"));
    remark.map_or(text, |remark| text[..remark.as_ptr() as usize - text.as_ptr() as usize].trim_end())
}

pub(super) fn in_comment(line: u32, problem: &str) -> String {
    format!("the `// choir: run` comment on line {line}: {problem}")
}

/// Each name with its form.
pub(super) fn buffers(analysis: &Analysis) -> Result<Vec<(String, String)>, String> {
    let mut declared: Vec<(String, String)> = Vec::new();
    let items = analysis.items_in(0..analysis.text_len());
    for (item, comment) in items.flat_map(|item| comments::anywhere(item.text, "buffer").map(move |it| (item, it))) {
        let line = analysis.line_number(Span { item: item.id, range: comment.range });
        let wrong = |why: String| format!("the `// choir: buffer` comment on line {line}: {why}");
        let (name, form) = without_remark(comment.arguments)
            .split_once('=')
            .ok_or_else(|| wrong("expected `NAME = FORM`".to_owned()))?;
        let name = name.trim().trim_start_matches('@');
        if declared.iter().any(|(known, _)| known == name) {
            return Err(wrong(format!("`{}` is already declared", excerpt(name))));
        }
        declared.push((name.to_owned(), form.trim().to_owned()));
    }
    Ok(declared)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_remark_starts_at_any_blank_outside_quotes() {
        assert_eq!(without_remark("--grid 4 // it's ragged"), "--grid 4");
        assert_eq!(without_remark("--grid 4\t// ragged"), "--grid 4");
        assert_eq!(without_remark("--arg 'a //b.npy' --arg c//d.npy"), "--arg 'a //b.npy' --arg c//d.npy");
    }
}
