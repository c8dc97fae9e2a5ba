//! `choir emit`

use std::io::IsTerminal;
use std::path::{Path, PathBuf};

use choir_compiler::ir::FunctionKind;
use choir_compiler::{Arch, Listing, Target};
use choir_runtime::shader::{self, Object};

use super::input::Input;
use super::render::STAGE;
use super::{Failure, Outcome, Status, report, terminal};
use crate::report::Format;

#[derive(clap::Args)]
pub(super) struct Args {
    /// A source file, or `-` for standard input
    file: PathBuf,
    #[arg(long, value_enum)]
    target: Kind,
    /// Emit only this entry
    #[arg(long, value_name = "NAME")]
    entry: Option<String>,
    /// The NVIDIA architecture, such as sm_80 [default: the lowest that the code needs]
    #[arg(long)]
    arch: Option<Arch>,
    /// Allow approximate instructions and fusing
    #[arg(long)]
    fast_math: bool,
    /// State each kernel's block size in the PTX
    #[arg(long)]
    launch_bounds: bool,
    /// Skip the optimizer
    #[arg(long)]
    no_opt: bool,
    /// Write to this file instead of standard output
    #[arg(short, long, value_name = "PATH")]
    output: Option<PathBuf>,
}

#[derive(Clone, Copy, PartialEq, Eq, clap::ValueEnum)]
enum Kind {
    /// The kernels, for NVIDIA GPUs
    Ptx,
    /// The kernels and stages in the Metal Shading Language
    Msl,
    /// Upstream Choir's canonical text
    Choir,
    /// Canonical text after the gpu-to-nvptx conversion
    Nvptx,
    /// Canonical text of the stages lowered to host functions
    Host,
    /// Those host functions as an object file, with a C header beside it
    Object,
    /// That C header alone
    Header,
    /// The kernels as estimated machine code, with registers allocated
    Machine,
}

pub(super) fn run(args: &Args) -> Outcome {
    let output = args.output.as_deref().unwrap_or(Path::new("-"));
    terminal::keep_apart(&args.file, output)?;
    let input = Input::open(&args.file, |settings| {
        settings.keeps_ir = args.entry.is_none() && matches!(args.target, Kind::Ptx | Kind::Msl);
        let emit = &mut settings.emit;
        (emit.arch, emit.fast_math) = (args.arch.or(emit.arch), args.fast_math || emit.fast_math);
        (emit.launch_bounds, emit.unoptimized) = (args.launch_bounds, args.no_opt);
    })?;
    input.require_no_errors(Format::Human)?;
    let entry = args.entry.as_deref();
    match args.target {
        Kind::Ptx => terminal::write(output, entries(&input, entry, Target::Ptx, "kernel")?.text()),
        Kind::Msl => terminal::write(output, entries(&input, entry, Target::Msl, "kernel or stage")?.text()),
        Kind::Host => terminal::write(output, entries(&input, entry, Target::Host, STAGE)?.text()),
        Kind::Choir | Kind::Nvptx => terminal::write(output, whole_file(&input, args)?.text()),
        Kind::Machine => terminal::write(output, report::listing(&input, entry)?.text()),
        Kind::Object => object(&input, entry, output),
        Kind::Header => terminal::write(output, compiled_stages(&input, entry)?.header),
    }?;
    input.leave_to_exit();
    Ok(Status::Fine)
}

fn object(input: &Input, entry: Option<&str>, output: &Path) -> Result<(), Failure> {
    if output == "-" && std::io::stdout().is_terminal() {
        return Err("an object file is binary; name a file for it with -o".to_owned().into());
    }
    let object = compiled_stages(input, entry)?;
    terminal::write(output, object.bytes)?;
    if !output.extension().is_some_and(|extension| extension == "o" || extension == "obj") {
        return Ok(());
    }
    let header = output.with_extension("h");
    let signature = object.header.split_inclusive('.').next().unwrap_or_default();
    if std::fs::read(&header).is_ok_and(|old| !old.starts_with(signature.as_bytes())) {
        terminal::warning(format_args!(
            "{} is not one of ours, so it was kept; `--target header` prints the header",
            header.display()
        ));
        return Ok(());
    }
    terminal::write(&header, object.header)
}

/// The object file and C header of all stages, or of the one called `name`. Refusals are printed.
fn compiled_stages(input: &Input, name: Option<&str>) -> Result<Object, Failure> {
    let entries = input.entries(name, STAGE, FunctionKind::is_stage)?;
    let stages = entries.into_iter().map(|entry| input.program(entry, shader::TITLE, Format::Human).cloned());
    let stages = stages.collect::<Result<Vec<_>, _>>()?;
    Object::new(&stages).map_err(|refusals| input.fail(Format::Human, &input.source.presented(refusals)))
}

fn entries(input: &Input, name: Option<&str>, target: Target, noun: &str) -> Result<Listing, Failure> {
    let entries = input.entries(name, noun, |kind| target.applies_to(kind))?;
    let output = input.source.output(target, &entries, input.source.settings().emit);
    let refusals = output.missing.iter().flat_map(|(_, why)| why.diagnostics(target.title())).collect();
    output
        .listing
        .filter(|_| output.missing.is_empty())
        .ok_or_else(|| input.fail(Format::Human, &input.source.presented(refusals)))
}

fn whole_file(input: &Input, args: &Args) -> Result<Listing, Failure> {
    if args.entry.is_some() {
        return Err("--entry does not apply to this target, which prints the whole file".to_owned().into());
    }
    let listing = if args.target == Kind::Choir { input.source.canonical() } else { input.source.nvptx() };
    listing.map_err(|errors| input.fail(Format::Human, &errors))
}
