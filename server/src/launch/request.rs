//! Joins the flags of a run to the function's comment and to its parameters.

use std::path::{Path, PathBuf};

use choir_compiler::diagnostic::codes::TARGET_LIMIT;
use choir_compiler::diagnostic::{closest, counted, excerpt};
use choir_compiler::{Analysis, Program};
use choir_runtime::kernel::{self, Error, Options, Parameter};

use super::{Device, Flags, Held, VulkanFlags, comment, is_allowed};

/// The text of an argument or an expectation.
#[derive(Clone)]
pub(super) struct Given {
    pub(super) text: String,
    /// Where a file that it names is looked for.
    pub(super) folder: PathBuf,
}

/// All that is said of a launch. Nothing has been read or run yet.
#[derive(Clone)]
pub(crate) struct Request {
    pub(crate) program: Program,
    pub(crate) flags: Flags,
    pub(super) parameters: Vec<Parameter>,
    /// For each parameter. What is missing is made up.
    pub(super) arguments: Vec<Option<Given>>,
    /// Each with the position of its parameter.
    pub(super) expected: Vec<(usize, Given)>,
    pub(super) buffers: Vec<(String, Given)>,
    /// What earlier launches of a test have left in those.
    pub(crate) held: Held,
    pub(super) allows_any_size: bool,
}

impl Request {
    /// Without `--grid`, the flags override those of the function's comment, whose files lie in `beside_source`. The
    /// flags' own lie in `here`.
    pub(crate) fn new(
        analysis: &Analysis,
        program: &Program,
        flags: &Flags,
        beside_source: &Path,
        here: &Path,
    ) -> Result<Request, Error> {
        let comment =
            if flags.launch.grid.is_none() { comment::run_flags(analysis, program.entry()) } else { Ok(None) };
        Request::over(analysis, program, flags, comment.map_err(Error::Launch)?, [beside_source, here])
    }

    /// What one of the function's comments says, on a device.
    pub(crate) fn of_words(
        analysis: &Analysis,
        program: &Program,
        words: &str,
        device: Device,
        vulkan: &VulkanFlags,
        folder: &Path,
    ) -> Result<Request, Error> {
        let flags = Flags { device, vulkan: vulkan.clone(), ..comment::flags(words).map_err(Error::Launch)? };
        Request::over(analysis, program, &flags, None, [folder; 2])
    }

    fn over(
        analysis: &Analysis,
        program: &Program,
        flags: &Flags,
        comment: Option<(Flags, u32)>,
        [beside_source, here]: [&Path; 2],
    ) -> Result<Request, Error> {
        let entry = program.entry();
        let mut request = Request {
            program: program.clone(),
            flags: flags.clone(),
            parameters: kernel::counted_parameters(program, entry.params.len())?,
            arguments: vec![None; entry.params.len()],
            expected: Vec::new(),
            buffers: Vec::new(),
            held: Held::default(),
            allows_any_size: is_allowed(analysis, &TARGET_LIMIT.at(entry.span, "")),
        };
        if let Some((commented, line)) = comment {
            request.take(&commented, beside_source).map_err(|why| Error::Launch(comment::in_comment(line, &why)))?;
            request.flags = flags.clone().over(&commented);
        }
        request.take(flags, here).map_err(Error::Launch)?;
        if request.flags.launch.grid.is_some() {
            kernel::counted_parameters(program, request.arguments.iter().flatten().count())?;
        }
        if request.forms().any(|given| given.text.starts_with('@')) {
            let declared = comment::buffers(analysis).map_err(Error::Launch)?.into_iter();
            request.buffers =
                declared.map(|(name, text)| (name, Given { text, folder: beside_source.into() })).collect();
        }
        if flags.device != Device::Cpu {
            let on_cpu = [("`--trace`", flags.trace.is_some()), ("`--schedules`", flags.schedules.is_some())];
            if let Some((flag, _)) =
                on_cpu.into_iter().chain([("a plain function", !entry.kind.is_entry())]).find(|it| it.1)
            {
                return Err(Error::Launch(format!("{flag} needs `--device cpu`")));
            }
        }
        Ok(request)
    }

    /// What the function's comment says, and no more.
    pub(crate) fn of_comment(analysis: &Analysis, program: &Program, beside_source: &Path) -> Result<Request, Error> {
        Request::new(analysis, program, &Flags::default(), beside_source, beside_source)
    }

    /// This launch of another version of the function, if that has the same parameters.
    pub(crate) fn of_version(&self, program: Program) -> Option<Request> {
        let mut request = (program.entry().params == self.program.entry().params).then(|| self.clone())?;
        (request.flags.launch.block, request.program) = (self.block(), program);
        Some(request)
    }

    /// The launch of `other`, if this request has none of its own and their parameters are alike.
    pub(crate) fn or_like(self, other: &Request) -> Request {
        let is_alike = self.program.entry().params == other.program.entry().params;
        if self.flags.launch.grid.is_some() || !is_alike {
            return self;
        }
        let mut flags = other.flags.clone();
        flags.launch.block = self.block().or(other.block());
        Request { flags, arguments: other.arguments.clone(), buffers: other.buffers.clone(), ..self }
    }

    /// Replaces the arguments and expectations that the flags give. Those without a name go in order to the rest.
    fn take(&mut self, flags: &Flags, folder: &Path) -> Result<(), String> {
        let given = |text: &str| Given { text: text.to_owned(), folder: folder.to_owned() };
        let (mut named, mut unnamed) = (Vec::new(), Vec::new());
        for text in &flags.launch.arguments {
            let Some((name, value)) = text.split_once('=').filter(|_| text.starts_with('%')) else {
                unnamed.push(text.as_str());
                continue;
            };
            let position = self.position(name).map_err(|why| format!("`--arg {}`: {why}", excerpt(text)))?;
            if named.iter().any(|&(other, _)| other == position) {
                return Err(format!("`--arg` gives `{name}` twice"));
            }
            named.push((position, value));
        }
        if flags.launch.arguments.len() > self.parameters.len() {
            kernel::counted_parameters(&self.program, flags.launch.arguments.len()).map_err(|it| it.to_string())?;
        }
        let rest = (0..self.parameters.len()).filter(|&position| named.iter().all(|&(other, _)| other != position));
        for (position, text) in rest.zip(unnamed).chain(named.iter().copied()) {
            self.arguments[position] = Some(given(text));
        }
        let mut expected = Vec::new();
        for (key, values) in &flags.expect {
            let position = self.position(key).map_err(|why| format!("`--expect {key}={}`: {why}", excerpt(values)))?;
            self.expected.retain(|&(other, _)| other != position);
            expected.push((position, given(values)));
        }
        self.expected.extend(expected);
        Ok(())
    }

    /// Of the parameter with a name such as `%n`, or at a position such as `2`.
    pub(super) fn position(&self, key: &str) -> Result<usize, String> {
        if let Ok(position) = key.parse() {
            let beyond = || format!("the kernel has {}, counted from 0", counted(self.parameters.len(), "parameter"));
            return Some(position).filter(|&position| position < self.parameters.len()).ok_or_else(beyond);
        }
        let names: Vec<String> = self.parameters.iter().map(|parameter| parameter.name.to_string()).collect();
        names.iter().position(|name| name == key).ok_or_else(|| {
            let all =
                || format!("it has {}", if names.is_empty() { "none".to_owned() } else { excerpt(&names.join(", ")) });
            let hint = closest(key, &names).map_or_else(all, |near| format!("did you mean `{near}`?"));
            format!("the kernel has no parameter `{}`; {hint}", excerpt(key))
        })
    }

    pub(super) fn forms(&self) -> impl Iterator<Item = &Given> {
        self.arguments.iter().flatten().chain(self.expected.iter().map(|(_, given)| given))
    }

    /// The paths that the launch may read, other than for the parameter at one position.
    pub(crate) fn files_besides(&self, parameter: usize) -> impl Iterator<Item = PathBuf> {
        let arguments = self.arguments.iter().enumerate().filter(move |&(position, _)| position != parameter);
        let others = self.expected.iter().map(|(_, given)| given).chain(self.buffers.iter().map(|(_, given)| given));
        arguments.filter_map(|(_, given)| given.as_ref()).chain(others).map(|given| given.folder.join(&given.text))
    }

    /// Whether its blocks have one thread only because nothing says otherwise.
    pub(crate) fn lacks_block_size(&self) -> bool {
        self.block().is_none() && self.flags.launch.grid.is_some() && self.program.entry().kind.is_entry()
    }

    pub(super) fn block(&self) -> Option<[u32; 3]> {
        self.flags.launch.block.or(self.program.entry().block_size(None))
    }

    /// Relative, then absolute.
    pub(crate) fn tolerances(&self) -> [f64; 2] {
        [self.flags.tolerances.rtol.unwrap_or(1e-5), self.flags.tolerances.atol.unwrap_or(1e-8)]
    }

    pub(super) fn options(&self) -> Options<'static> {
        let (usual, flags) = (Options::default(), &self.flags.launch);
        let workers = flags.jobs.map_or(usual.workers, usize::from);
        Options {
            sanitize: !self.flags.no_sanitize,
            max_steps: flags.max_steps.unwrap_or(usual.max_steps),
            workers,
            ..usual
        }
    }
}
