//! The flags in `// choir: run` comments, judged by the definition that `choir run` itself reads them with.

use std::sync::LazyLock;

use choir_compiler::diagnostic::{Diagnostic, closest, codes, excerpt};
use choir_compiler::{Analysis, ItemInfo, comments};
use clap::{Arg, Args, Command};

use crate::launch::Flags;
use crate::launch::comment::{self, span_of, without_remark, words};

static COMMAND: LazyLock<Command> = LazyLock::new(|| {
    let mut command = Flags::augment_args(Command::new("run").no_binary_name(true).disable_help_flag(true));
    command.build();
    command
});

pub(super) fn flags() -> impl Iterator<Item = &'static Arg> {
    COMMAND.get_arguments().filter(|flag| flag.get_long().is_some())
}

/// The flag that a word such as `--grid` or `--grid=4` names.
pub(super) fn flag(word: &str) -> Option<&'static Arg> {
    let name = word.strip_prefix("--")?.split('=').next()?;
    flags().find(|flag| flag.get_long() == Some(name))
}

/// All that `choir check` finds.
pub(crate) fn checked(analysis: &Analysis) -> Vec<Diagnostic> {
    with_mistakes(analysis, analysis.diagnostics())
}

/// Sorted diagnostics, with a warning among them for each comment that could not be run.
pub(crate) fn with_mistakes(analysis: &Analysis, mut found: Vec<Diagnostic>) -> Vec<Diagnostic> {
    let mut mistakes = Vec::new();
    for item in analysis.items_in(0..analysis.text_len()) {
        comments::anywhere(item.text, "run").for_each(|comment| check(item, comment.arguments, &mut mistakes));
    }
    if !mistakes.is_empty() {
        found.extend(analysis.presented(mistakes));
        found.sort_by_cached_key(|found| analysis.range(found.span).start());
    }
    found
}

fn check(item: ItemInfo<'_>, arguments: &str, out: &mut Vec<Diagnostic>) {
    let span = |part| span_of(item, part);
    let (arguments, before) = (without_remark(arguments), out.len());
    for word in words(arguments).filter(|word| word.starts_with("--") && flag(word).is_none()) {
        let name = word.split('=').next().unwrap_or(word);
        let names = || flags().filter_map(Arg::get_long);
        let meant = closest(&name[2..], names())
            .or_else(|| names().find(|known| name.len() > 4 && known.starts_with(&name[2..])));
        let warning = codes::INVALID_DIRECTIVE.at(span(name), format!("`choir run` has no flag `{}`", excerpt(name)));
        out.push(warning.suggest(span(name), meant.map(|meant| format!("--{meant}"))));
    }
    if let Some(why) = comment::flags(arguments).err().filter(|_| out.len() == before) {
        let why: String = why.chars().filter(|c| !c.is_control()).take(200).collect();
        out.push(codes::INVALID_DIRECTIVE.at(span(arguments), format!("this launch cannot be read: {why}")));
    }
}
