//! `choir run`

mod trace;

use std::path::{Path, PathBuf};

use choir_compiler::diagnostic::Diagnostic;
use choir_runtime::kernel::{self, npy};
use choir_runtime::memory;

use super::inspect::{Inspected, Questions};
use super::launch::{self, Launched};
use super::progress::Progress;
use super::{Failure, Outcome, Status, terminal};
use crate::launch::question::Reader;
use crate::launch::{Device, Flags, Job, Lines, Watcher, gpu, presented};
use crate::report::Format;

#[derive(clap::Args)]
pub(super) struct Args {
    /// A source file, or `-` for standard input
    file: PathBuf,
    #[command(flatten)]
    flags: Flags,
    /// Show how an element of a buffer got its value, such as '%out[5]'
    #[arg(long, value_name = "ELEMENT")]
    why: Option<String>,
    #[command(flatten)]
    questions: Questions,
}

pub(super) fn run(args @ Args { file, flags, .. }: &Args) -> Outcome {
    let format = flags.format;
    if flags.device != Device::Cpu && (args.why.is_some() || args.questions.prints()) {
        return Err("`--why` and `--print` need `--device cpu`".to_owned().into());
    }
    if flags.device == Device::Cpu && flags.compare {
        return Err("`--compare` needs `--device cuda` or `--device vulkan`".to_owned().into());
    }
    flags.vulkan.check(flags.device)?;
    let launched = Launched::open(file, flags, flags.device.target())?;
    let Launched { input, job, .. } = &launched;
    if let Some(folder) = &flags.out {
        prepare_folder(job, folder)?;
    }
    let element =
        args.why.as_deref().map(|text| job.scalars_of(text).map_err(|why| format!("`--why`: {why}"))).transpose()?;
    let lines = (element.is_some() || args.questions.prints()).then(|| Lines::new(&input.source, &job.request.program));
    let printed =
        lines.as_ref().map(|lines| args.questions.read(Reader { program: &job.request.program, lines })).transpose()?;

    let mut outcome = match flags.device {
        Device::Cpu => on_cpu(&launched, element.as_ref().map(|(parameter, scalars)| (*parameter, scalars.start)))?,
        Device::Cuda | Device::Vulkan => on_gpu(&launched)?,
    };
    let findings = presented(&input.source, std::mem::take(&mut outcome.findings));
    input.report(format, &findings)?;
    if job.made_up.is_some() && findings.iter().any(Diagnostic::is_error) {
        terminal::note("the launch was made up, so it may be at fault; give the real one in a `// choir: run` comment");
    }
    match &flags.out {
        _ if !outcome.finished => {}
        Some(folder) => {
            save(job, &outcome, folder)?;
            if !outcome.returned.is_empty() {
                say(format, &(job.summary(&outcome) + "\n"))?;
            }
        }
        None => say(format, &(job.summary(&outcome) + "\n"))?,
    }
    if let (Some(lines), Some(printed)) = (&lines, &printed) {
        let options = job.options(Watcher::default());
        let inspected = Inspected { kernel: &job.kernel, run: &outcome, options, lines, format, pixel: None };
        if args.questions.prints() {
            inspected.print(printed)?.map_err(|error| launched.failure(error))?;
        }
        if let Some(element) = element {
            let steps = job
                .kernel
                .why(&outcome, element, args.questions.depth, &options)
                .map_err(|error| launched.failure(error))?;
            inspected.print_steps(&steps)?;
            if steps.is_empty() {
                terminal::note("no thread wrote that element; it is as the launch gave it");
            }
        }
    }
    Ok(if findings.iter().any(Diagnostic::is_error) { Status::Findings } else { Status::Fine })
}

/// Prints results for people, where they do not mix with JSON.
fn say(format: Format, text: &str) -> Result<(), Failure> {
    if format == Format::Json {
        terminal::show(text);
        return Ok(());
    }
    terminal::print(text)
}

fn on_cpu(launched: &Launched, watched: Option<(usize, usize)>) -> Result<kernel::Outcome, Failure> {
    let display = Progress::new("blocks");
    let outcome = launched
        .job
        .run_watching(Watcher { progress: Some(&|done, all| display.show(done, all)), cancel: None }, watched);
    display.clear();
    let outcome = outcome.map_err(|error| launched.failure(error))?;
    if let Some(thread) = launched.job.request.flags.trace {
        trace::print(launched, &outcome, thread)?;
    }
    Ok(outcome)
}

fn on_gpu(launched @ Launched { input, job, entry, format, .. }: &Launched) -> Result<kernel::Outcome, Failure> {
    let (flags, display) = (&job.request.flags, Progress::new("blocks"));
    let watcher = Watcher { progress: Some(&|done, all| display.show(done, all)), cancel: None };
    let ran = job.run_on_gpu(&input.source, *entry, watcher);
    display.clear();
    let (timing, outcome) = ran.map_err(|error| launched.failure(error))?;
    if flags.device == Device::Vulkan
        && let Ok(gpu) = gpu::vulkan_device(flags.vulkan.gpu.as_deref())
    {
        launch::mention_others(&gpu, flags.vulkan.gpu.as_deref());
    }
    say(*format, &format!("kernel time: {:.3} ms on {}\n", timing.kernel.as_secs_f64() * 1e3, timing.device))?;
    if flags.compare && !outcome.findings.iter().any(|finding| finding.diagnostic.is_error()) {
        say(*format, "the buffers agree with the CPU's\n")?;
    }
    Ok(outcome)
}

fn saved_path(folder: &Path, position: usize) -> PathBuf {
    folder.join(format!("arg{position}.npy"))
}

/// A buffer may be saved over the file that it was read from, but over no other input.
fn prepare_folder(job: &Job, folder: &Path) -> Result<(), Failure> {
    for position in (0..job.kernel.setup().arguments.len()).filter(|&at| job.kernel.buffer(at, None).is_some()) {
        let output = saved_path(folder, position);
        if output.exists() {
            job.request.files_besides(position).try_for_each(|input| terminal::keep_apart(&input, &output))?;
        }
    }
    std::fs::create_dir_all(folder)
        .map_err(|error| format!("cannot make the folder {}: {error}", folder.display()).into())
}

fn save(job: &Job, outcome: &kernel::Outcome, folder: &Path) -> Result<(), Failure> {
    for (position, shape) in job.kernel.setup().shapes.iter().enumerate() {
        if let Some(buffer) = job.kernel.buffer(position, Some(outcome)) {
            let path = saved_path(folder, position);
            memory::require(buffer.bytes().len() as u64, &format!("writing {}", path.display()))?;
            terminal::write(&path, npy::write(buffer, shape))?;
        }
    }
    Ok(())
}
