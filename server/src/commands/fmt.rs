//! `choir fmt`

use std::path::PathBuf;

use super::batch::{self, Done};
use super::input::Input;
use super::{Outcome, Status};
use crate::report::Format;

#[derive(clap::Args)]
pub(super) struct Args {
    /// Files, folders, or `-` to print standard input formatted [default: the current folder]
    #[arg(value_name = "PATH")]
    paths: Vec<PathBuf>,
    /// Change nothing, and exit with 1 if a file would change
    #[arg(long)]
    check: bool,
}

pub(super) fn run(args: &Args) -> Outcome {
    Ok(batch::each_file(&args.paths, |_| {}, |input| format(input, args.check))?.status)
}

fn format(input: &Input, check: bool) -> Done {
    input.source.verify_in_parallel();
    let obstacles = input.syntax_errors();
    let mut done = Done::with(input.render(Format::Human, &obstacles, Format::Human.default_limit()), &obstacles);
    if !obstacles.is_empty() {
        done.text.note(format_args!("{} was not formatted", input.shown()));
        return done;
    }
    let text = input.source.text();
    let formatted = choir_syntax::edited(&text, input.source.format_edits());
    if check && formatted != text {
        done.text.output(&format!("{} is not formatted\n", input.shown()));
        done.status = Status::Findings;
    } else if !check && input.is_stdin() {
        done.text.output(&formatted);
    } else if formatted != text
        && let Err(error) = input.rewrite(&formatted)
    {
        done.trouble(error);
    }
    done
}
