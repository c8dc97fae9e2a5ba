//! `choir emit`

use std::io::IsTerminal;
use std::path::{Path, PathBuf};

use choir_compiler::ir::FunctionKind;
use choir_compiler::{Arch, Backend, FunctionId, Listing, Output};
use choir_runtime::shader::{self, Object};

use super::input::Input;
use super::render::STAGE;
use super::report::ENTRY;
use super::{Failure, Outcome, Status, report, terminal};
use crate::ide::machine;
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
    /// In PTX, the machine view and SASS, spill what does not fit into this many registers, from 24 to 255
    #[arg(long, value_name = "N", value_parser = report::register_limit())]
    max_registers: Option<u32>,
    /// In SPIR-V and WGSL, use the device's subgroups as warps; they must then have 32 lanes
    #[arg(long)]
    subgroups: bool,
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
    /// The kernels and stages as a SPIR-V module, for Vulkan
    Spirv,
    /// That module as assembly
    SpirvAsm,
    /// The kernels and stages in the WebGPU Shading Language
    Wgsl,
    /// Upstream Choir's canonical text
    Choir,
    /// Canonical text after the gpu-to-nvptx conversion
    Nvptx,
    /// Canonical text of the stages lowered to host functions
    Host,
    /// The kernels and stages as host functions in an object file, with a C header beside it
    Object,
    /// That C header alone
    Header,
    /// The kernels and stages as estimated machine code, with registers allocated
    Machine,
    /// The kernels as real machine code, if ptxas and nvdisasm are on PATH
    Sass,
}

pub(super) fn run(args: &Args) -> Outcome {
    let output = args.output.as_deref().unwrap_or(Path::new("-"));
    terminal::keep_apart(&args.file, output)?;
    let input = Input::open(&args.file, |settings| {
        let is_for_gpus = matches!(args.target, Kind::Ptx | Kind::Msl | Kind::Spirv | Kind::SpirvAsm | Kind::Wgsl);
        settings.keeps_ir = args.entry.is_none() && is_for_gpus;
        settings.subgroups |= args.subgroups;
        settings.max_registers = args.max_registers.or(settings.max_registers);
        let emit = &mut settings.emit;
        (emit.arch, emit.fast_math) = (args.arch.or(emit.arch), args.fast_math || emit.fast_math);
        (emit.launch_bounds, emit.unoptimized) = (args.launch_bounds, args.no_opt);
    })?;
    input.require_no_errors(Format::Human)?;
    let entry = args.entry.as_deref();
    match args.target {
        Kind::Ptx => code(&input, args, Backend::Ptx, "kernel", output),
        Kind::Msl => code(&input, args, Backend::Msl, ENTRY, output),
        Kind::Spirv | Kind::SpirvAsm => code(&input, args, Backend::Spirv, ENTRY, output),
        Kind::Wgsl => code(&input, args, Backend::Wgsl, ENTRY, output),
        Kind::Host => code(&input, args, Backend::Host, STAGE, output),
        Kind::Choir | Kind::Nvptx => {
            terminal::write(output, choir_syntax::raw::to_bytes(whole_file(&input, args)?.text()))
        }
        Kind::Machine => terminal::write(output, report::listing(&input, entry)?.text()),
        Kind::Sass => terminal::write(output, sass(&input, entry)?),
        Kind::Object => object(&input, entry, output),
        Kind::Header => terminal::write(output, host_functions(&input, entry)?.header),
    }?;
    input.leave_to_exit();
    Ok(Status::Fine)
}

fn object(input: &Input, entry: Option<&str>, output: &Path) -> Result<(), Failure> {
    keep_off_terminal("an object file", output)?;
    let object = host_functions(input, entry)?;
    terminal::write(output, object.bytes)?;
    if !output.extension().is_some_and(|extension| extension == "o" || extension == "obj") {
        return Ok(());
    }
    let header = output.with_extension("h");
    if std::fs::read(&header).is_ok_and(|old| !Object::is_our_header(&String::from_utf8_lossy(&old))) {
        terminal::warning(format_args!(
            "{} is not one of ours, so it was kept; `--target header` prints the header",
            header.display()
        ));
        return Ok(());
    }
    terminal::write(&header, object.header)
}

/// The object file and C header of all entries, or of the one called `name`. Refusals are printed.
fn host_functions(input: &Input, name: Option<&str>) -> Result<Object, Failure> {
    let (source, mut entries) = (&input.source, input.entries(name, ENTRY, FunctionKind::is_entry)?);
    let is_stage = |entry| source.summary(entry).kind.is_stage();
    // The build of a program that wants only the stages must not fail on a kernel.
    let stages: Vec<_> = entries.iter().copied().filter(|&entry| is_stage(entry)).collect();
    let mut names = stages.iter().map(|&stage| source.summary(stage).name.as_str());
    if let Some(name) = names.find(|name| Object::KERNEL_IMPORTS.contains(name) && stages.len() < entries.len()) {
        terminal::warning(format_args!("the kernels are left out: they call `{name}`, and a stage has that name"));
        entries = stages;
    } else if !stages.is_empty() {
        entries.retain(|&entry| is_stage(entry) || admits_kernel(input, entry));
    }
    let programs = entries.into_iter().map(|entry| input.program(entry, shader::TITLE, Format::Human).cloned());
    let programs = programs.collect::<Result<Vec<_>, _>>()?;
    Object::new(&programs).map_err(|refusals| input.fail(Format::Human, &source.presented(refusals)))
}

/// Warns if not.
fn admits_kernel(input: &Input, kernel: FunctionId) -> bool {
    let source = &input.source;
    let program = source.program_of(kernel).map_err(|why| why.diagnostics(shader::TITLE));
    let Err(refusals) = program.and_then(Object::admit) else { return true };
    for refusal in refusals {
        let (line, name) = (source.line_number(refusal.span), &source.summary(kernel).name);
        terminal::warning(format_args!("{}:{line}: `@{name}` is left out: {}", input.shown(), refusal.message));
    }
    false
}

fn keep_off_terminal(what: &str, output: &Path) -> Result<(), Failure> {
    let is_shown = output == "-" && std::io::stdout().is_terminal();
    if is_shown { Err(format!("{what} is binary; name a file for it with -o").into()) } else { Ok(()) }
}

/// Writes the chosen entries, unless one is refused. `noun` says what the target takes.
fn code(input: &Input, args: &Args, target: Backend, noun: &str, path: &Path) -> Result<(), Failure> {
    let entries = input.entries(args.entry.as_deref(), noun, |kind| target.applies_to(kind))?;
    let (source, options) = (&input.source, input.source.settings().emit);
    let output = if args.target == Kind::Spirv {
        keep_off_terminal("SPIR-V", path)?;
        source.artifact(target, &entries, options)
    } else {
        source.output(target, &entries, options)
    };
    let bytes = output.bytes().filter(|_| output.missing.is_empty());
    let bytes = bytes.ok_or_else(|| refused(input, target, &output))?;
    for warning in source.presented(source.portable_warnings(target, &output)) {
        terminal::warning(format_args!("{}:{}: {}", input.shown(), source.line_number(warning.span), warning.message));
    }
    terminal::write(path, bytes)
}

/// Prints why entries are missing from an output.
fn refused(input: &Input, target: Backend, output: &Output) -> Failure {
    let refusals = output.missing.iter().flat_map(|(_, why)| why.diagnostics(target.title())).collect();
    input.fail(Format::Human, &input.source.presented(refusals))
}

fn sass(input: &Input, entry: Option<&str>) -> Result<String, Failure> {
    let kernels = input.entries(entry, "kernel", |kind| Backend::Ptx.applies_to(kind))?;
    let ptx = machine::ptx(&input.source, &kernels);
    if !ptx.missing.is_empty() {
        return Err(refused(input, Backend::Ptx, &ptx));
    }
    Ok(machine::sass(&input.source, &kernels, &ptx)?.text)
}

fn whole_file(input: &Input, args: &Args) -> Result<Listing, Failure> {
    if args.entry.is_some() {
        return Err("--entry does not apply to this target, which prints the whole file".to_owned().into());
    }
    let listing = if args.target == Kind::Choir { input.source.canonical() } else { input.source.nvptx() };
    listing.map_err(|errors| input.fail(Format::Human, &errors))
}
