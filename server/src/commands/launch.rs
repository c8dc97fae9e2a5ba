//! A launch that the command line names.

use std::path::Path;

use choir_compiler::FunctionId;
use choir_compiler::ir::FunctionKind;
use choir_runtime::kernel::Error;
use choir_runtime::vulkan::Gpu;

use super::input::Input;
use super::{Failure, terminal};
pub(super) use crate::launch::gpu::CPU;
use crate::launch::{Flags, Job, Request, function};
use crate::report::Format;

pub(super) struct Launched {
    pub(super) input: Input,
    pub(super) entry: FunctionId,
    pub(super) job: Job,
    pub(super) format: Format,
    target: &'static str,
}

impl Launched {
    /// Ends the command unless the launch can run. `target` names what it runs on.
    pub(super) fn open(file: &Path, flags: &Flags, target: &'static str) -> Result<Launched, Failure> {
        Launched::open_like(file, flags, target, None)
    }

    /// The same, where a file that has no launch of its own takes that of `other`.
    pub(super) fn open_like(
        file: &Path,
        flags: &Flags,
        target: &'static str,
        other: Option<&Job>,
    ) -> Result<Launched, Failure> {
        let (input, format) = (Input::open(file, |_| {})?, flags.format);
        input.require_no_errors(format)?;
        let name = flags.launch.entry.as_deref();
        let entry = match function::candidates(&input.source, name)[..] {
            [named] if input.source.summary(named).kind != FunctionKind::Kernel => named,
            _ => input.entry(name, "kernel", |kind| kind == FunctionKind::Kernel)?,
        };
        let program = function::program(&input.source, entry);
        let program = program.map_err(|why| input.fail(format, &why.diagnostics(target)))?;
        let request = Request::new(&input.source, &program, flags, file.parent().unwrap_or(file), Path::new(""));
        let request = request.map(|own| other.iter().fold(own, |own, other| own.or_like(&other.request)));
        let job =
            request.and_then(|request| Job::new(request, None)).map_err(|it| failure(&input, format, target, it))?;
        if let Some(refusal) = job.refusal() {
            return Err(input.fail(format, &[refusal]));
        }
        if let Some(flags) = &job.made_up {
            terminal::note(format_args!("made-up launch: {flags}"));
        } else if job.request.lacks_block_size() {
            terminal::warning("the kernel names no block size, so each block has one thread; choose with `--block`");
        }
        Ok(Launched { input, entry, job, format, target })
    }

    pub(super) fn failure(&self, error: Error) -> Failure {
        failure(&self.input, self.format, self.target, error)
    }
}

pub(super) fn failure(input: &Input, format: Format, target: &str, error: Error) -> Failure {
    match error {
        Error::Refused(refusal) => input.fail(format, &[refusal.diagnostic(target)]),
        Error::Fault(message) => {
            terminal::error(message);
            Failure::Findings
        }
        error => Failure::Trouble(error.to_string()),
    }
}

/// Tells a user who did not choose a device that there was a choice.
pub(super) fn mention_others(gpu: &Gpu, wish: Option<&str>) {
    if wish.is_none() && !gpu.others.is_empty() {
        terminal::note(format_args!("using {}; `--gpu` chooses among the others, {}", gpu.name, gpu.others.join(", ")));
    }
}
