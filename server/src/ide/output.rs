//! A whole output with its line map, for a view beside the source.

use choir_compiler::diagnostic::excerpt;
use choir_compiler::ir::FunctionKind;
use choir_compiler::{Analysis, Backend, FunctionId, Listing, Program, Unavailable, machine_view};

use super::{machine, span_range};
use crate::report::located;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Output {
    Target(Backend),
    Machine,
    Sass,
}

impl Output {
    const OF_THE_MACHINE: [Output; 2] = [Output::Machine, Output::Sass];

    pub(crate) fn named(word: &str) -> Option<Output> {
        let view = Output::OF_THE_MACHINE.into_iter().find(|view| view.word() == word);
        view.or_else(|| word.parse().ok().map(Output::Target))
    }

    /// Those that an entry offers: the default targets, any other that the project asks for, and the machine's.
    pub(crate) fn offered(analysis: &Analysis, kind: FunctionKind) -> impl Iterator<Item = Output> {
        let asked_for = analysis.setup().asked_for();
        let targets = Backend::ALL.iter().copied().filter(move |it| it.target().is_some() || asked_for.contains(it));
        targets.map(Output::Target).chain(Output::OF_THE_MACHINE).filter(move |output| output.applies_to(kind))
    }

    fn applies_to(self, kind: FunctionKind) -> bool {
        match self {
            Output::Target(target) => target.applies_to(kind),
            Output::Machine => kind.is_entry(),
            Output::Sass => kind == FunctionKind::Kernel,
        }
    }

    pub(crate) fn word(self) -> &'static str {
        match self {
            Output::Target(target) => target.word(),
            Output::Machine => "machine",
            Output::Sass => "sass",
        }
    }

    pub(crate) fn title(self) -> &'static str {
        match self {
            Output::Target(Backend::Host) => "Host code",
            Output::Target(target) => target.title(),
            Output::Machine => "Machine code",
            Output::Sass => "SASS",
        }
    }

    pub(crate) fn extension(self) -> &'static str {
        match self {
            Output::Target(Backend::Spirv) => "spvasm",
            Output::Target(target) => target.extension(),
            Output::Machine => "machine.txt",
            Output::Sass => "sass.txt",
        }
    }

    /// As editors and Markdown fences name it.
    pub(crate) fn language(self) -> &'static str {
        match self {
            Output::Target(Backend::Msl) => "metal",
            Output::Target(Backend::Host) => "choir",
            Output::Target(target) => target.word(),
            Output::Machine | Output::Sass => "plaintext",
        }
    }
}

#[derive(Debug, Default)]
pub(crate) struct Shown {
    pub(crate) text: String,
    /// For each line of the text, its line of the source.
    pub(crate) line_map: Vec<Option<u32>>,
    /// Why an entry, or everything, is missing.
    pub(crate) problem: Option<String>,
}

impl Shown {
    fn of(analysis: &Analysis, listing: &Listing) -> Shown {
        let source_line = |span| analysis.line_and_prefix(span_range(analysis, span).start).0;
        let line_map = listing.lines().map(|(origin, _)| origin.map(source_line)).collect();
        Shown { text: listing.text().to_owned(), line_map, problem: None }
    }
}

/// One entry, or all that the output applies to. Entries without errors are shown even if others have some.
pub(crate) fn output(analysis: &Analysis, output: Output, entry: Option<&str>) -> Shown {
    let is_chosen = |&id: &FunctionId| {
        let summary = analysis.summary(id);
        output.applies_to(summary.kind) && entry.is_none_or(|name| name == summary.name)
    };
    let entries: Vec<_> = analysis.entries().filter(is_chosen).collect();
    if entries.is_empty() {
        let named = entry.map(|name| format!(" `@{}`", excerpt(name))).unwrap_or_default();
        let wanted = match (output.applies_to(FunctionKind::Kernel), output.applies_to(FunctionKind::Vertex)) {
            (true, true) => "a kernel or a stage",
            (true, false) => "a kernel",
            (false, _) => "a vertex or fragment stage",
        };
        let problem = format!("there is no entry{named} for {}; choose or write {wanted}", output.title());
        return Shown { problem: Some(problem), ..Shown::default() };
    }
    let (shown, missing) = match output {
        Output::Target(target) => {
            let emitted = analysis.output(target, &entries, analysis.settings().emit);
            (Shown::of(analysis, &emitted.listing.unwrap_or_default()), emitted.missing)
        }
        Output::Machine => machine_listing(analysis, &entries),
        Output::Sass => {
            let ptx = machine::ptx(analysis, &entries);
            let failed = |problem| Shown { problem: Some(problem), ..Shown::default() };
            (machine::sass(analysis, &entries, &ptx).unwrap_or_else(failed), ptx.missing)
        }
    };
    let problem = missing.first().map(|(entry, why)| {
        let others =
            if missing.len() > 1 { format!(" ({} entries are missing)", missing.len()) } else { String::new() };
        why_missing(analysis, *entry, why, output.title()) + &others
    });
    Shown { problem: shown.problem.or(problem), ..shown }
}

/// The text for all entries, or every reason why one is missing.
pub(crate) fn whole(analysis: &Analysis, wanted: Output) -> Result<String, String> {
    let shown = output(analysis, wanted, None);
    let Some(first) = shown.problem else { return Ok(shown.text) };
    let names = analysis.entries().map(|entry| analysis.summary(entry)).filter(|entry| wanted.applies_to(entry.kind));
    let problems: Vec<_> = names.filter_map(|entry| output(analysis, wanted, Some(&entry.name)).problem).collect();
    Err(if problems.is_empty() { first } else { problems.join("; ") })
}

fn machine_listing(analysis: &Analysis, entries: &[FunctionId]) -> (Shown, Vec<(FunctionId, Unavailable)>) {
    let (mut estimates, mut missing) = (Vec::new(), Vec::new());
    for &entry in entries {
        match analysis.estimate(entry) {
            Ok(estimate) => estimates.push(estimate),
            Err(why) => missing.push((entry, why.clone())),
        }
    }
    (Shown::of(analysis, &machine_view::listing(estimates, &|span| analysis.line_number(span))), missing)
}

/// The program of an entry of one kind, or why there is none.
pub(crate) fn program(analysis: &Analysis, name: &str, kind: FunctionKind) -> Result<(FunctionId, Program), String> {
    let entry = analysis.entry_named(name).filter(|&entry| analysis.summary(entry).kind == kind);
    let entry = entry.ok_or_else(|| {
        format!("there is no {kind} `@{}`; if it was renamed, start again from its lens", excerpt(name))
    })?;
    Ok((entry, program_of(analysis, entry)?))
}

pub(crate) fn program_of(analysis: &Analysis, entry: FunctionId) -> Result<Program, String> {
    analysis.program_of(entry).cloned().map_err(|why| why_missing(analysis, entry, why, "a GPU program"))
}

pub(crate) fn why_missing(analysis: &Analysis, entry: FunctionId, why: &Unavailable, target: &str) -> String {
    match why.diagnostics(target).first() {
        Some(refusal) => located(analysis, refusal),
        None => format!(
            "`@{}`, or a function that it calls, has errors; mend those first",
            excerpt(&analysis.summary(entry).name)
        ),
    }
}
