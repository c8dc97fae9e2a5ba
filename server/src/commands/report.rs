//! `choir report`, and the listing of `choir emit --target machine`.

mod object;
mod table;

use std::path::PathBuf;

use choir_compiler::ir::FunctionKind;
use choir_compiler::machine_view::{self, Estimate, REGISTER_LIMITS};
use choir_compiler::{Arch, FunctionId, Listing, Unavailable, comments};
use rayon::prelude::*;
use rustc_hash::FxHashMap;

use super::input::Input;
use super::{Failure, Outcome, Status, terminal};
use crate::ide::machine;
use crate::project::toolkit::{self, Figures, Problem};
use crate::report::Format;

pub(super) const ENTRY: &str = "kernel or stage";

#[derive(clap::Args)]
pub(super) struct Args {
    /// A source file, or `-` for standard input
    file: PathBuf,
    /// Report only this kernel or stage
    #[arg(long, value_name = "NAME")]
    entry: Option<String>,
    /// The NVIDIA architecture, from sm_50 to sm_121 [default: sm_80]
    #[arg(long)]
    arch: Option<Arch>,
    /// The block size of kernels without a `// choir: block` comment [default: their workgroup_size, else 256]
    #[arg(long, value_name = "X[,Y[,Z]]", value_parser = comments::block_size)]
    block: Option<[u32; 3]>,
    /// Allow approximate instructions and fusing
    #[arg(long)]
    fast_math: bool,
    /// Spill what does not fit into this many registers, from 24 to 255
    #[arg(long, value_name = "N", value_parser = register_limit())]
    max_registers: Option<u32>,
    /// Leave out the real figures, even where ptxas is on PATH
    #[arg(long)]
    no_ptxas: bool,
    #[arg(long, value_enum, default_value = "human")]
    format: Style,
}

#[derive(Clone, Copy, PartialEq, Eq, clap::ValueEnum)]
enum Style {
    /// A table for each entry
    Human,
    /// One object a line
    Json,
}

pub(super) fn register_limit() -> clap::builder::RangedI64ValueParser<u32> {
    clap::value_parser!(u32).range(i64::from(*REGISTER_LIMITS.start())..=i64::from(*REGISTER_LIMITS.end()))
}

pub(super) fn run(args: &Args) -> Outcome {
    let input = Input::open(&args.file, |settings| {
        let emit = &mut settings.emit;
        (emit.arch, emit.fast_math) = (args.arch.or(emit.arch), args.fast_math || emit.fast_math);
        settings.block = args.block;
        settings.max_registers = args.max_registers.or(settings.max_registers);
    })?;
    let format = if args.format == Style::Json { Format::Json } else { Format::Human };
    input.require_no_errors(format)?;
    let Compiled { kernels, estimates, refused } = compile(&input, args.entry.as_deref())?;
    let real = if args.no_ptxas { FxHashMap::default() } else { real_figures(&input, &kernels) };
    let describe = |estimate: &Estimate| match args.format {
        Style::Human => table::table(&input, estimate, real.get(&estimate.name)),
        Style::Json => object::object(&input, estimate, real.get(&estimate.name)),
    };
    let separator = if args.format == Style::Human { "\n" } else { "" };
    terminal::print(estimates.iter().map(describe).collect::<Vec<_>>().join(separator))?;
    require_none(&input, format, &refused).map(|()| Status::Fine)
}

/// There are none if ptxas is not on PATH.
fn real_figures(input: &Input, kernels: &[FunctionId]) -> FxHashMap<String, Figures> {
    let Some(ptx) = machine::ptx(&input.source, kernels).listing else { return FxHashMap::default() };
    let figures = toolkit::figures(ptx.text(), input.source.setup().machine().arch);
    if let Err(Problem::Failed(why)) = &figures {
        terminal::warning(format_args!("there are only estimates, as {why}"));
    }
    figures.unwrap_or_default()
}

pub(super) fn listing(input: &Input, entry: Option<&str>) -> Result<Listing, Failure> {
    let Compiled { estimates, refused, .. } = compile(input, entry)?;
    require_none(input, Format::Human, &refused)?;
    Ok(machine_view::listing(&estimates, &|span| input.source.line_number(span)))
}

#[derive(Default)]
struct Compiled {
    /// Of the chosen entries that have machine code.
    estimates: Vec<Estimate>,
    /// The kernels among them.
    kernels: Vec<FunctionId>,
    /// Why the others have none.
    refused: Vec<Unavailable>,
}

fn compile(input: &Input, name: Option<&str>) -> Result<Compiled, Failure> {
    let (entries, options) = (input.entries(name, ENTRY, FunctionKind::is_entry)?, input.source.setup().machine());
    let programs: Vec<_> = entries.iter().map(|&entry| input.source.program_of(entry)).collect();
    let results = programs
        .into_par_iter()
        .map(|program| machine_view::compile(program.map_err(Clone::clone)?, options).map_err(Unavailable::Refused));
    let mut compiled = Compiled::default();
    for (entry, result) in entries.into_iter().zip(results.collect::<Vec<_>>()) {
        match result {
            Ok(estimate) => {
                compiled.kernels.extend((estimate.summary.kind == FunctionKind::Kernel).then_some(entry));
                compiled.estimates.push(estimate);
            }
            Err(why) => compiled.refused.push(why),
        }
    }
    Ok(compiled)
}

fn require_none(input: &Input, format: Format, refused: &[Unavailable]) -> Result<(), Failure> {
    let errors = refused.iter().flat_map(|why| why.diagnostics(machine_view::TITLE)).collect();
    if refused.is_empty() { Ok(()) } else { Err(input.fail(format, &input.source.presented(errors))) }
}
