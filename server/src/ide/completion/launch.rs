//! The flags of a `// choir: run` comment, and their values.

use choir_compiler::ir::Function;
use clap::Arg;

use super::{Completion, Kind, snippets};
use crate::ide::cursor::{self, Cursor};
use crate::ide::{markdown, run_flags};
use crate::launch::{Flags, comment};

const BUFFERS: [(&str, &str); 8] = [
    ("zeros:«64»", "zeros; any count may be a shape such as 8x8"),
    ("iota:«64»", "0, 1, 2 and so on"),
    ("fill:«1»:«64»", "one value"),
    ("random:«64»", "floats from 0 up to 1, or small integers"),
    ("randn:«64»", "normal floats, or small signed integers"),
    ("range:«0»:«1»:«64»", "uniform between two bounds"),
    ("bits:«64»", "every bit random"),
    ("[«1,2,3»]", "these values"),
];

/// `before` is the comment's flags up to the word that is being typed.
pub(super) fn flags(cursor: &Cursor<'_>, before: &str) -> Vec<Completion> {
    let mut earlier: Vec<_> = comment::words(before).collect();
    let begun = earlier.pop_if(|_| !before.is_empty() && !before.ends_with(char::is_whitespace));
    let open = earlier.last().filter(|word| !word.contains('=')).and_then(|word| run_flags::flag(word));
    let kernel = cursor::function_below(cursor.unit, cursor.item, cursor.offset).map(|id| cursor.analysis.function(id));
    match (open.filter(|flag| flag.get_action().takes_values()).and_then(Arg::get_long), begun) {
        (None, None) => names(&earlier),
        (Some("arg" | "expect"), Some(begun)) if begun.ends_with('=') => buffers().collect(),
        (Some("arg"), None) => parameters(kernel, &earlier).chain(buffers()).collect(),
        (Some("expect"), None) => parameters(kernel, &[]).collect(),
        _ => Vec::new(),
    }
}

fn names(earlier: &[&str]) -> Vec<Completion> {
    let is_spent = |flag: &Arg| {
        let repeats = matches!(flag.get_action(), clap::ArgAction::Append);
        !repeats && earlier.iter().any(|word| run_flags::flag(word) == Some(flag))
    };
    let item = |flag: &Arg| {
        let name = flag.get_long().filter(|name| !Flags::NOT_IN_COMMENTS.contains(name))?;
        let value = flag.get_value_names().filter(|_| flag.get_action().takes_values());
        Some(Completion {
            detail: value.map(|names| names.join(" ")),
            description: flag.get_help().map(|help| markdown::message(&help.to_string())),
            ..Completion::new(Kind::Key, format!("--{name}"))
        })
    };
    run_flags::flags().filter(|flag| !is_spent(flag)).filter_map(item).collect()
}

/// Those that `given` does not name yet.
fn parameters(kernel: Option<&Function>, given: &[&str]) -> impl Iterator<Item = Completion> {
    let all = kernel.into_iter().flat_map(cursor::parameters);
    all.filter_map(|parameter| {
        let (name, ty) = parameter.split_once(": ")?;
        let label = format!("{name}=");
        given.iter().all(|word| !word.starts_with(&label)).then(|| Completion::new(Kind::Value, label).detail(ty))
    })
}

fn buffers() -> impl Iterator<Item = Completion> {
    BUFFERS.into_iter().map(|(form, detail)| {
        let snippet = snippets::numbered(form);
        Completion::new(Kind::Template, snippets::plain(&snippet, "")).snippet(snippet).detail(detail)
    })
}
