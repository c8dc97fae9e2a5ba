//! What a reduced file must keep, and that it may gain no error.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::sync::atomic::AtomicBool;
use std::time::{Duration, Instant};

use choir_compiler::diagnostic::{Code, Diagnostic, Severity, codes};
use choir_compiler::{Analysis, FunctionId, Source, comments};
use choir_syntax::{TextRange, TextSize, raw};
use tempfile::TempDir;

use crate::ide::run_flags::checked;
use crate::launch::{Flags, Job, Request, Watcher, function, presented};
use crate::project::config::Config;

/// A try may take this many times as long as the first, and a second more. A smaller file may loop for ever.
const TIMEOUT_FACTOR: u32 = 10;

pub(crate) enum Goal {
    /// From `check`, or else from a launch with these flags.
    Keep(&'static Code, Box<Flags>),
    /// A program and its arguments, and how long its first run may take.
    Command(Vec<String>, Duration),
}

enum Test {
    Check(&'static Code),
    Launch { code: &'static Code, request: Box<Request> },
    Command { words: Vec<String>, limit: Duration, folder: TempDir },
}

pub(crate) struct Property<'a> {
    config: &'a Config,
    name: String,
    /// Where the files of a launch lie.
    folder: PathBuf,
    cancel: Option<&'a AtomicBool>,
    test: Test,
    /// How many errors of each code the input has.
    errors: BTreeMap<&'static str, usize>,
    /// Those of the input's findings. One at other ops has a cause that reducing made.
    sites: BTreeSet<Site>,
    /// The codes of the errors among those findings.
    faults: BTreeSet<&'static str>,
    /// For the launch of a try, if it is to end sooner than the input's may.
    max_steps: Option<u64>,
}

fn faults(findings: &[Diagnostic]) -> BTreeSet<&'static str> {
    findings.iter().filter(|found| found.is_error()).map(|found| found.code.name).collect()
}

/// The names of the ops that a finding points to.
type Site = BTreeSet<String>;

fn sites(source: &Source, findings: &[Diagnostic], code: &Code) -> BTreeSet<Site> {
    let op_name = |span| {
        let (_, line) = source.line(source.line_number(span) - 1)?;
        Some(line.split('(').next()?.rsplit([' ', '\t', '=']).next()?.to_owned()).filter(|name| name.contains('.'))
    };
    let site = |found: &Diagnostic| {
        // The other access is a part of a race. What else a finding mentions may go.
        let partners = found.related.iter().map(|related| related.0).filter(|_| code.name.ends_with("race"));
        partners.take(1).chain([found.span]).filter_map(op_name).collect()
    };
    findings.iter().filter(|found| found.code == code).map(site).collect()
}

fn launched_function(source: &Source, request: &Request) -> Option<FunctionId> {
    function::candidates(source, Some(&request.program.entry().name)).pop()
}

fn errors_by_code(analysis: &Analysis) -> BTreeMap<&'static str, usize> {
    let mut counts = BTreeMap::new();
    analysis
        .early_diagnostics()
        .iter()
        .filter(|found| found.is_error())
        .for_each(|found| *counts.entry(found.code.name).or_default() += 1);
    counts
}

impl<'a> Property<'a> {
    /// The text of the input that has the property: all of it, or the first such section of a log. `None` if none has.
    pub(crate) fn find(
        input: &Analysis,
        path: &Path,
        config: &'a Config,
        goal: &Goal,
        cancel: Option<&'a AtomicBool>,
    ) -> Result<Option<(String, Property<'a>)>, String> {
        let parts = if input.is_log() {
            input.sections().into_iter().map(|it| it.range).collect()
        } else {
            Vec::from_iter(Some(0..input.text_len()))
        };
        for text in parts.into_iter().map(|range| input.slice(range)) {
            let name = Path::new(input.name()).with_extension("choir").display().to_string();
            let folder = path.parent().unwrap_or(path).to_owned();
            let mut property = Property {
                config,
                name,
                folder,
                cancel,
                test: Test::Check(codes::SYNTAX),
                errors: BTreeMap::new(),
                sites: BTreeSet::new(),
                faults: BTreeSet::new(),
                max_steps: None,
            };
            let source = property.source(&text);
            property.errors = errors_by_code(&source);
            if [codes::SYNTAX, codes::TOO_DEEP].iter().any(|code| property.errors.contains_key(code.name)) {
                return Err("a file is reduced op by op, so it must have no syntax error".to_owned());
            }
            if let Some(test) = property.first_test(&source, goal)? {
                property.test = test;
                if let Test::Check(code) | Test::Launch { code, .. } = property.test {
                    let found = property.judged(&source);
                    if matches!(property.test, Test::Launch { .. }) && !faults(&found).contains(codes::STEP_LIMIT.name)
                    {
                        property.limit_steps(&source);
                    }
                    (property.sites, property.faults) = (sites(&source, &found, code), faults(&found));
                }
                return Ok(Some((text, property)));
            }
        }
        Ok(None)
    }

    fn source(&self, text: &str) -> Source {
        self.config.source(&self.name, text.to_owned())
    }

    fn first_test(&self, source: &Source, goal: &Goal) -> Result<Option<Test>, String> {
        match goal {
            Goal::Keep(code, _) if checked(source).iter().any(|found| found.code == *code) => {
                Ok(Some(Test::Check(code)))
            }
            Goal::Keep(code, flags) => {
                let functions = function::candidates(source, flags.launch.entry.as_deref()).into_iter();
                for program in functions.filter_map(|function| function::program(source, function).ok()) {
                    let request = Request::new(source, &program, flags, &self.folder, Path::new(""))
                        .map_err(|it| it.to_string())?;
                    let job = Job::new(request, self.cancel).map_err(|it| it.to_string())?;
                    if self.findings(source, &job).iter().any(|found| found.code == *code) {
                        return Ok(Some(Test::Launch { code, request: job.request.into() }));
                    }
                }
                Ok(None)
            }
            Goal::Command(words, limit) => {
                let (folder, start) =
                    (TempDir::with_prefix("choir-reduce").map_err(|error| error.to_string())?, Instant::now());
                let hangs = || {
                    format!("`{}` did not end within {} s on the input; see --timeout", words[0], limit.as_secs_f64())
                };
                let passes = self.run(words, *limit, &folder, &source.text())?.ok_or_else(hangs)?;
                let limit = (start.elapsed() * TIMEOUT_FACTOR + Duration::from_secs(1)).min(*limit);
                Ok(passes.then(|| Test::Command { words: words.clone(), limit, folder }))
            }
        }
    }

    pub(crate) fn holds(&self, text: &str) -> Result<bool, String> {
        let source = self.source(text);
        if errors_by_code(&source).iter().any(|(code, count)| self.errors.get(code).is_none_or(|before| count > before))
        {
            return Ok(false);
        }
        Ok(match &self.test {
            Test::Check(code) | Test::Launch { code, .. } => {
                let found = self.judged(&source);
                faults(&found).is_subset(&self.faults) && !sites(&source, &found, code).is_disjoint(&self.sites)
            }
            Test::Command { words, limit, folder } => self.run(words, *limit, folder, text)? == Some(true),
        })
    }

    /// To between one and ten times [`TIMEOUT_FACTOR`] those of the input, whose launch ends.
    fn limit_steps(&mut self, input: &Source) {
        let mut steps = 1000;
        self.max_steps = Some(steps);
        while faults(&self.launched(input)).contains(codes::STEP_LIMIT.name) {
            steps *= 10;
            self.max_steps = Some(steps);
        }
        self.max_steps = Some(steps * u64::from(TIMEOUT_FACTOR));
    }

    /// What the launch finds if the test is one, and else what `check` does.
    fn judged(&self, source: &Source) -> Vec<Diagnostic> {
        if matches!(self.test, Test::Launch { .. }) { self.launched(source) } else { checked(source) }
    }

    fn findings(&self, source: &Source, job: &Job) -> Vec<Diagnostic> {
        let run = job.run(Watcher { cancel: self.cancel, progress: None });
        run.map(|run| presented(source, run.findings)).unwrap_or_default()
    }

    /// Nothing unless the test is a launch, and that can run.
    fn launched(&self, source: &Source) -> Vec<Diagnostic> {
        let Test::Launch { request, .. } = &self.test else { return Vec::new() };
        launched_function(source, request)
            .and_then(|function| request.of_version(function::program(source, function).ok()?))
            .and_then(|mut request| {
                let steps = &mut request.flags.launch.max_steps;
                *steps = [*steps, self.max_steps].into_iter().flatten().min();
                Job::new(request, self.cancel).ok()
            })
            .map(|job| self.findings(source, &job))
            .unwrap_or_default()
    }

    /// Whether the command succeeds, if it ends in time.
    fn run(&self, words: &[String], limit: Duration, folder: &TempDir, text: &str) -> Result<Option<bool>, String> {
        let path = folder.path().join(&self.name);
        std::fs::write(&path, raw::to_bytes(text))
            .map_err(|error| format!("cannot write {}: {error}", path.display()))?;
        let failed = |error| format!("cannot run `{}`: {error}", words[0]);
        let mut command = Command::new(&words[0]);
        command.args(&words[1..]).arg(path).stdin(Stdio::null()).stdout(Stdio::null()).stderr(Stdio::null());
        let (mut child, start) = (command.spawn().map_err(failed)?, Instant::now());
        while start.elapsed() < limit {
            if let Some(status) = child.try_wait().map_err(failed)? {
                return Ok(Some(status.success()));
            }
            std::thread::sleep((start.elapsed() / 8).max(Duration::from_micros(200)));
        }
        child.kill().and_then(|()| child.wait()).map(|_| None).map_err(failed)
    }

    /// A reduced text as a test in `folder`, with its launch, and an `expect` for each error and warning.
    pub(crate) fn annotated(&self, text: &str, folder: &Path) -> String {
        let (Test::Check(code) | Test::Launch { code, .. }) = self.test else { return text.to_owned() };
        let source = self.source(text);
        let mut by_line = BTreeMap::<u32, Vec<String>>::new();
        let found = checked(&source).into_iter().chain(self.launched(&source));
        for found in found.filter(|found| found.severity != Severity::Info || found.code == code) {
            let (comments, comment) =
                (by_line.entry(source.line_number(found.span)).or_default(), format!("expect {}", found.code.name));
            comments.extend((!comments.contains(&comment)).then_some(comment));
        }
        if let Test::Launch { request, .. } = &self.test {
            let line = launched_function(&source, request).map(|it| source.line_number(source.function(it).span));
            let mut stated = request.seen_from(folder).comments();
            // A text that could not be reduced still has its own comments.
            if comments::anywhere(text, "buffer").next().is_some() {
                stated.drain(..stated.len() - 1);
            }
            by_line.entry(line.unwrap_or(1)).or_default().splice(..0, stated);
        }
        let above = |(line, comments): (u32, Vec<String>)| {
            let (start, text) = source.line(line - 1).unwrap_or_default();
            let margin = &text[..text.len() - text.trim_start().len()];
            (
                TextRange::empty(TextSize::new(start as u32)),
                comments.iter().map(|it| format!("{margin}// choir: {it}\n")).collect(),
            )
        };
        choir_syntax::edited(text, by_line.into_iter().map(above).collect())
    }
}
