//! `choir reduce`

use std::path::PathBuf;
use std::time::{Duration, Instant};

use choir_compiler::diagnostic::{closest, codes, counted, excerpt};
use choir_syntax::raw;

use super::input::Input;
use super::{Failure, Outcome, Status, terminal};
use crate::launch::{Flags, LaunchFlags, Tolerances};
use crate::project::words;
use crate::reduce::{Goal, Property, reduce};

const BETWEEN_REPORTS: Duration = Duration::from_secs(1);

#[derive(clap::Args)]
#[command(group = clap::ArgGroup::new("goal").required(true))]
pub(super) struct Args {
    /// A source file, or a pass transcript, of which the first section with the property is taken
    file: PathBuf,
    /// Keep a diagnostic with this code, from `check` or else from the launch
    #[arg(long, value_name = "CODE", group = "goal")]
    keep: Option<String>,
    /// Keep `COMMAND FILE` exiting with 0
    #[arg(long, value_name = "COMMAND", group = "goal")]
    test: Option<String>,
    /// How long one run of the command may take
    #[arg(long, value_name = "SECONDS", default_value_t = 60, value_parser = clap::value_parser!(u64).range(1..=1_000_000))]
    timeout: u64,
    /// Where to write, after every improvement [default: NAME.reduced.choir beside the input]
    #[arg(short, long, value_name = "OUT")]
    output: Option<PathBuf>,
    #[command(flatten)]
    launch: LaunchFlags,
}

fn goal(args: &Args) -> Result<Goal, String> {
    if let Some(command) = &args.test {
        let words = words::split(command)
            .filter(|words| !words.is_empty())
            .ok_or("`--test` is empty, or has an unclosed quote")?;
        return Ok(Goal::Command(words, Duration::from_secs(args.timeout)));
    }
    let name = args.keep.as_deref().unwrap_or_default();
    let code = codes::find(name).ok_or_else(|| {
        let near = closest(name, codes::all().map(|code| code.name));
        let hint = near.map_or("`choir explain` lists the codes".to_owned(), |near| format!("did you mean `{near}`?"));
        format!("there is no code `{}`; {hint}", excerpt(name))
    })?;
    Ok(Goal::Keep(code, Flags::of(args.launch.clone(), Tolerances::default()).into()))
}

pub(super) fn run(args: &Args) -> Outcome {
    let beside =
        || if args.file.as_os_str() == "-" { args.file.clone() } else { args.file.with_extension("reduced.choir") };
    let (goal, output) = (goal(args)?, args.output.clone().unwrap_or_else(beside));
    terminal::keep_apart(&args.file, &output)?;
    let input = Input::open(&args.file, |_| {})?;
    let Some((text, property)) = Property::find(&input.source, &input.path, &input.config, &goal, None)? else {
        match &args.keep {
            Some(code) => {
                terminal::error(format_args!("neither `check` nor a launch of {} reports `{code}`", input.shown()))
            }
            None => terminal::error(format_args!("the command fails on {} itself", input.shown())),
        }
        return Ok(Status::Findings);
    };
    let annotated = |text: &str| property.annotated(text, output.parent().unwrap_or(&output));
    let write = |text: &str| terminal::write(&output, raw::to_bytes(&annotated(text)));
    let (start, lines) = (Instant::now(), |text: &str| counted(text.lines().count(), "line"));
    let (mut tries, mut reported) = (0, start);
    let holds = |text: &str| {
        tries += 1;
        if reported.elapsed() > BETWEEN_REPORTS {
            reported = Instant::now();
            terminal::note(format_args!("reducing: trying {} after {} s", lines(text), start.elapsed().as_secs()));
        }
        property.holds(text).map_err(Failure::from)
    };
    // So the best so far is there whenever the command is stopped.
    let is_file = output.metadata().map_or(output.as_os_str() != "-", |it| it.is_file()) && !output.starts_with("/dev");
    let best = reduce(&text, holds, |text| if is_file { write(text) } else { Ok(()) })?;
    write(&best)?;
    let (from, to, seconds) = (lines(&text), lines(&annotated(&best)), start.elapsed().as_secs_f64());
    terminal::note(format_args!("reduced {from} to {to} in {seconds:.1} s and {tries} tries: {}", output.display()));
    Ok(Status::Fine)
}
