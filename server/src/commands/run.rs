//! `choir run`

use super::Outcome;

#[derive(clap::Args)]
pub(super) struct Args {}

pub(super) fn run(_args: &Args) -> Outcome {
    Err("this command is not available".to_owned().into())
}
