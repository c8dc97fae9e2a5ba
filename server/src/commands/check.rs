//! `choir check`

use std::path::PathBuf;

use choir_compiler::{Backend, Setup, comments};

use super::batch::{self, Done};
use super::{Outcome, Status, terminal};
use crate::ide::run_flags;
use crate::report::Format;

#[derive(clap::Args)]
pub(super) struct Args {
    /// Files, folders, or `-` for standard input [default: the current folder]
    #[arg(value_name = "PATH")]
    paths: Vec<PathBuf>,
    /// Also report what these targets cannot express: ptx, msl, spirv, wgsl, host
    #[arg(long = "target", value_delimiter = ',', value_name = "TARGETS")]
    targets: Vec<Backend>,
    /// Report everything that upstream Choir would not read
    #[arg(long)]
    strict: bool,
    /// Exit with 1 if there is a warning
    #[arg(long)]
    deny_warnings: bool,
    /// The block size of kernels without a `// choir: block` comment
    #[arg(long, value_name = "X[,Y[,Z]]", value_parser = comments::block_size)]
    block: Option<[u32; 3]>,
    #[arg(long, value_enum, default_value_t)]
    format: Format,
    /// How many diagnostics to show for each file, 0 for all [default: 100 in the human format, else 1000]
    #[arg(long, value_name = "N")]
    max_diagnostics: Option<usize>,
}

pub(super) fn run(args: &Args) -> Outcome {
    let limit =
        args.max_diagnostics.map_or(args.format.default_limit(), |limit| if limit == 0 { usize::MAX } else { limit });
    let adjust = |settings: &mut Setup| {
        (settings.strict, settings.block) = (args.strict, args.block);
        if !args.targets.is_empty() {
            settings.ask_for(&args.targets);
        }
    };
    let totals = batch::each_file(&args.paths, adjust, |input| {
        input.source.check_in_parallel();
        let diagnostics = run_flags::checked(&input.source);
        Done::with(input.render(args.format, &diagnostics, limit), &diagnostics)
    })?;
    if args.format == Format::Human && totals.files > 0 {
        terminal::note(format_args!("Checked {totals}"));
    }
    Ok(if args.deny_warnings && totals.warnings > 0 { totals.status.max(Status::Findings) } else { totals.status })
}
