//! The launches of a test: buffers that last from one to the next, and expectations that `--bless` rewrites.

use std::path::Path;
use std::sync::Arc;

use choir_compiler::ir::eval;
use choir_runtime::kernel::{Argument, Buffer, Launch, Outcome};
use rustc_hash::FxHashMap;

use super::inputs::Shaped;
use super::outputs::Expectation;
use super::request::Given;
use super::{Job, Request};
use crate::project::files::real_path;

/// The contents of `@NAME` buffers, by name.
pub(crate) type Held = FxHashMap<String, Arc<Shaped>>;

/// Expectations whose values stand in the comment, each with the position of its parameter.
pub(crate) struct Inline(Vec<(usize, Given)>);

/// A launch with its values read, for the project's tests to run elsewhere.
#[non_exhaustive]
pub struct Stated {
    pub entry: String,
    pub launch: Launch,
    pub arguments: Vec<Argument>,
    /// Each with the position of its parameter.
    pub expected: Vec<(usize, Buffer)>,
    pub rtol: f64,
}

impl Request {
    /// The same launch, with its files named as from `folder`.
    pub(crate) fn seen_from(&self, folder: &Path) -> Request {
        let mut moved = self.clone();
        let others = moved.expected.iter_mut().map(|it| &mut it.1).chain(moved.buffers.iter_mut().map(|it| &mut it.1));
        for given in moved.arguments.iter_mut().flatten().chain(others) {
            let path = given.folder.join(&given.text);
            if given.folder != folder && path.is_file() {
                let path = if folder == "" { path } else { real_path(&path) };
                given.text = path.display().to_string();
            }
            given.folder = folder.to_owned();
        }
        moved
    }

    /// What follows `// choir:` in the comments that state it: its buffers, then its `run`.
    pub(crate) fn comments(&self) -> Vec<String> {
        let is_used = |name: &str| self.forms().any(|given| given.text.strip_prefix('@') == Some(name));
        let buffers = self.buffers.iter().filter(|(name, _)| is_used(name));
        let buffers = buffers.map(|(name, given)| format!("buffer {name} = {}", given.text));
        let mut flags = self.spelled_with_seed();
        for (position, given) in &self.expected {
            let [rtol, atol] = self.tolerances();
            flags += &format!(" --expect {position}={}", shlex::try_quote(&given.text).unwrap_or_default());
            flags.extend((!flags.contains("--rtol")).then(|| format!(" --rtol {rtol:e} --atol {atol:e}")));
        }
        flags.extend(self.flags.schedules.map(|count| format!(" --schedules {count}")));
        flags.extend(self.flags.launch.max_steps.map(|count| format!(" --max-steps {count}")));
        flags.extend(self.flags.no_sanitize.then_some(" --no-sanitize"));
        buffers.chain([format!("run {flags}")]).collect()
    }

    pub(crate) fn take_inline_expectations(&mut self) -> Inline {
        Inline(self.expected.extract_if(.., |(_, given)| given.text.starts_with('[')).collect())
    }
}

impl Job {
    /// What the next launch finds.
    pub(crate) fn held_after(&self, run: &Outcome) -> Held {
        let mut held = self.request.held.clone();
        for (position, given) in self.request.arguments.iter().flatten().enumerate() {
            if let Some((name, buffer)) = given.text.strip_prefix('@').zip(self.kernel.buffer(position, Some(run))) {
                held.insert(name.to_owned(), Arc::new((buffer.clone(), self.kernel.setup().shapes[position].clone())));
            }
        }
        held
    }

    /// For each, the values of the run if it does not meet them.
    pub(crate) fn blessed(&self, Inline(inline): Inline, run: &Outcome) -> Vec<Option<String>> {
        let bless = |(position, given): (usize, Given)| {
            let expectation = Expectation::read(&self.request, &self.kernel, position, &given);
            let is_met = expectation.is_ok_and(|it| matches!(it.judge(self, run, None), Ok(None)));
            self.kernel.buffer(position, Some(run)).filter(|_| !is_met).map(|buffer| {
                let values = (0..buffer.count()).map(|at| eval::display(buffer.scalar(), buffer.get(at)));
                format!("[{}]", values.collect::<Vec<_>>().join(","))
            })
        };
        inline.into_iter().map(bless).collect()
    }

    pub(crate) fn stated(&self) -> Result<Stated, String> {
        let Job { request, kernel, .. } = self;
        let expected =
            request.expected.iter().map(|(at, given)| Ok((*at, request.buffer(&request.parameters[*at], given)?.0)));
        Ok(Stated {
            entry: request.program.entry().name.clone(),
            launch: kernel.launch(),
            arguments: kernel.setup().arguments.to_vec(),
            expected: expected.collect::<Result<_, String>>()?,
            rtol: request.tolerances()[0],
        })
    }
}
