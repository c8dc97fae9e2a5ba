//! Runs a file's tests, in order.

use std::path::Path;
use std::time::{Duration, Instant};

use choir_compiler::diagnostic::codes::TEST_FAILED;
use choir_compiler::diagnostic::{Diagnostic, Severity, excerpt};
use choir_compiler::{Analysis, FunctionId, Span};
use choir_runtime::kernel::Error;
use choir_syntax::TextRange;

use super::cases::{Case, Expected, Kind, cases};
use crate::ide::output::{self, Output};
use crate::ide::run_flags;
use crate::launch::{Device, Held, Job, Request, Stated, VulkanFlags, Watcher, comment, function, presented};
use crate::report;

#[derive(Clone, Copy)]
pub(crate) struct Setup<'a> {
    /// Where the files that comments name lie.
    pub(crate) folder: &'a Path,
    pub(crate) device: Device,
    pub(crate) vulkan: &'a VulkanFlags,
    /// Whether inline values that differ are to be rewritten, and not to fail.
    pub(crate) blesses: bool,
}

pub(crate) struct Verdict {
    pub(crate) name: String,
    pub(crate) span: Span,
    /// None if it passed. Each is an error.
    pub(crate) failures: Vec<Diagnostic>,
    /// The new values, as replacements in the file.
    pub(crate) edits: Vec<(TextRange, String)>,
    pub(crate) time: Duration,
}

struct Runner<'a> {
    analysis: &'a Analysis,
    setup: Setup<'a>,
    /// Each with whether it has been met.
    expected: Vec<(&'a Expected<'a>, bool)>,
    held: Held,
}

pub(crate) fn run(analysis: &Analysis, setup: Setup) -> Vec<Verdict> {
    let cases = cases(analysis);
    let expected =
        cases.iter().flat_map(|case| if let Kind::Diagnostics(expected) = &case.kind { &expected[..] } else { &[] });
    let mut runner =
        Runner { analysis, setup, expected: expected.map(|it| (it, false)).collect(), held: Held::default() };
    let mut verdicts: Vec<_> = cases.iter().map(|case| runner.case(case)).collect();
    for (Expected { code, line, comment }, _) in runner.expected.iter().filter(|(_, is_met)| !is_met) {
        verdicts[0]
            .failures
            .push(TEST_FAILED.at(*comment, format!("nothing reports `{}` on line {line}", excerpt(code))));
    }
    verdicts
}

/// Each launch of a file, with its values read. For the project's tests, which run them on stand-ins for GPUs.
#[doc(hidden)]
pub fn stated_launches(analysis: &Analysis) -> Result<Vec<Stated>, String> {
    let setup = Setup { folder: Path::new(""), device: Device::Cpu, vulkan: &VulkanFlags::default(), blesses: false };
    let launches = cases(analysis).into_iter().filter_map(|case| match case.kind {
        Kind::Launch(function, words) => {
            Some(request(analysis, function, words, setup).and_then(|it| Job::new(it, None)))
        }
        Kind::Diagnostics(_) | Kind::Output(_) => None,
    });
    launches.map(|job| job.map_err(|error| error.to_string())?.stated()).collect()
}

fn request(analysis: &Analysis, function: Option<FunctionId>, words: &str, setup: Setup) -> Result<Request, Error> {
    let function = function.ok_or(Error::Launch("a launch belongs directly above its function".to_owned()))?;
    if !analysis.summary(function).kind.is_entry() && analysis.require_no_errors().is_err() {
        return Err(Error::Launch("a plain function runs only in a file without errors".to_owned()));
    }
    let program = function::program(analysis, function);
    let program = program.map_err(|why| output::why_missing(analysis, function, &why, setup.device.target()));
    Request::of_words(analysis, &program.map_err(Error::Launch)?, words, setup.device, setup.vulkan, setup.folder)
}

/// The word after each `--expect` that lists values, as it is written, and the parameter that it names.
fn inline_expectations(flags: &str) -> Vec<(&str, String)> {
    let words = comment::values(comment::without_remark(flags)).filter(|&(flag, _)| flag == "--expect");
    let listing = |(_, word)| {
        let unquoted = comment::split(word).ok()?.pop()?;
        unquoted.split_once('=').filter(|(_, values)| values.starts_with('[')).map(|(key, _)| (word, key.to_owned()))
    };
    words.filter_map(listing).collect()
}

impl Runner<'_> {
    fn case(&mut self, case: &Case) -> Verdict {
        let (start, mut edits) = (Instant::now(), Vec::new());
        let failed = |message: String| vec![TEST_FAILED.at(case.span, message)];
        let failures = match case.kind {
            Kind::Diagnostics(_) => self.unexpected(run_flags::checked(self.analysis)),
            Kind::Launch(function, words) => match self.launch(case.span, function, words, &mut edits) {
                Ok(found) => self.unexpected(found),
                Err(Error::Refused(refusal)) => self.unexpected(vec![refusal.diagnostic(self.setup.device.target())]),
                Err(error) => failed(error.to_string()),
            },
            Kind::Output(words) => self.output(words).err().map(failed).unwrap_or_default(),
        };
        Verdict { name: case.name.clone(), span: case.span, failures, edits, time: start.elapsed() }
    }

    /// The errors and warnings that no comment expects.
    fn unexpected(&mut self, mut found: Vec<Diagnostic>) -> Vec<Diagnostic> {
        found.retain_mut(|one| {
            let (line, is_serious) = (self.analysis.line_number(one.span), one.severity != Severity::Info);
            let own = self
                .expected
                .iter_mut()
                .filter(|(expected, _)| (expected.code, expected.line) == (one.code.name, line));
            one.severity = Severity::Error;
            own.map(|(_, is_met)| *is_met = true).count() == 0 && is_serious
        });
        found
    }

    fn launch(
        &mut self,
        comment: Span,
        function: Option<FunctionId>,
        words: &str,
        edits: &mut Vec<(TextRange, String)>,
    ) -> Result<Vec<Diagnostic>, Error> {
        let analysis = self.analysis;
        let mut request = request(analysis, function, words, self.setup)?;
        request.held = self.held.clone();
        let inline = self.setup.blesses.then(|| request.take_inline_expectations());
        let job = Job::new(request, None)?;
        let (None, Some(function)) = (job.refusal(), function) else { return Ok(Vec::from_iter(job.refusal())) };
        let mut run = job.run_on_device(analysis, function, Watcher::default())?;
        self.held = job.held_after(&run);
        let found = presented(analysis, std::mem::take(&mut run.findings));
        // What a faulty run leaves is no standard.
        if let Some(inline) = inline.filter(|_| !found.iter().any(Diagnostic::is_error)) {
            let (places, values) = (inline_expectations(words), job.blessed(inline, &run));
            if places.len() != values.len() {
                return Err(Error::Launch("write each `--expect` plainly, so that it can be rewritten".to_owned()));
            }
            for ((old, key), new) in places.into_iter().zip(values) {
                let range = analysis.range(comment::span_of(analysis.item(comment.item), old));
                let quote = old.matches(['\'', '"']).next().filter(|&quote| old.starts_with(quote)).unwrap_or_default();
                edits.extend(new.map(|new| (range, format!("{quote}{key}={new}{quote}"))));
            }
        }
        Ok(found)
    }

    fn output(&self, [name, verb, wanted]: [&str; 3]) -> Result<(), String> {
        let located = |errors: Vec<Diagnostic>| {
            errors.iter().map(|it| report::located(self.analysis, it)).collect::<Vec<_>>().join("; ")
        };
        let text = match Output::named(name) {
            Some(output) => output::whole(self.analysis, output),
            None if name == "nvptx" => self.analysis.nvptx().map(|it| it.text().to_owned()).map_err(located),
            None if name == "choir" => self.analysis.canonical().map(|it| it.text().to_owned()).map_err(located),
            None => return Err(format!("there is no output `{name}`")),
        };
        let shown = excerpt(wanted);
        match (verb, text) {
            ("has" | "lacks", _) if wanted.is_empty() => Err(format!("say what the output {verb}")),
            ("has" | "lacks", Err(why)) => Err(format!("there is no {name} output: {why}")),
            ("has", Ok(text)) => {
                text.contains(wanted).then_some(()).ok_or(format!("the {name} output lacks `{shown}`"))
            }
            ("lacks", Ok(text)) => match text.lines().find(|line| line.contains(wanted)) {
                Some(line) => Err(format!("the {name} output has `{shown}`, in `{}`", excerpt(line.trim()))),
                None => Ok(()),
            },
            ("refuses", Ok(_)) => Err(format!("{name} refuses nothing here")),
            ("refuses", Err(why)) => (why.contains("cannot express") && why.contains(wanted))
                .then_some(())
                .ok_or(format!("no refusal names `{shown}`: {why}")),
            _ => Err(format!("expected `has`, `lacks` or `refuses` after `{name}`")),
        }
    }
}
