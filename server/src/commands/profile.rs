//! `choir profile`

use std::path::PathBuf;

use choir_compiler::diagnostic::Diagnostic;
use serde_json::{Value, json};

use super::launch::{CPU, Launched};
use super::progress::Progress;
use super::{Failure, Outcome, Status, terminal};
use crate::launch::profile::{Counts, FIELDS, Profile};
use crate::launch::{Flags, LaunchFlags, Lines, Watcher, presented};
use crate::report;

#[derive(clap::Args)]
pub(super) struct Args {
    /// A source file, or `-` for standard input
    file: PathBuf,
    #[command(flatten)]
    launch: LaunchFlags,
    /// Compare the totals with those of the kernel in this file
    #[arg(long, value_name = "OTHER")]
    baseline: Option<PathBuf>,
    /// How many of the worst lines to show, or 0 for all
    #[arg(long, value_name = "N", default_value_t = 12)]
    lines: usize,
    #[arg(long, value_enum, default_value_t)]
    format: Format,
}

#[derive(Clone, Copy, Default, PartialEq, Eq, clap::ValueEnum)]
enum Format {
    /// A table
    #[default]
    Human,
    /// One object for each line that ran, and one for the total
    Json,
}

pub(super) fn run(args: &Args) -> Outcome {
    let mut flags = Flags::default();
    flags.launch = args.launch.clone();
    flags.format = if args.format == Format::Json { report::Format::Json } else { report::Format::Human };
    let launched = Launched::open(&args.file, &flags, CPU)?;
    let other =
        args.baseline.as_deref().map(|file| Launched::open_like(file, &flags, CPU, Some(&launched.job))).transpose()?;
    let (profile, lines, mut status) = measure(&launched)?;
    let baseline = other.as_ref().map(measure).transpose()?.map(|(profile, _, other)| {
        status = status.max(other);
        profile.total
    });
    terminal::print(match args.format {
        Format::Json => objects(&profile, baseline),
        Format::Human => table(&profile, &lines, args.lines) + &totals(&profile.total, baseline),
    })?;
    Ok(status)
}

/// Prints the faults that the run meets.
fn measure(launched @ Launched { input, job, format, .. }: &Launched) -> Result<(Profile, Lines, Status), Failure> {
    let (lines, display) = (Lines::new(&input.source, &job.request.program), Progress::new("blocks"));
    let profile = job.profile(&lines, Watcher { progress: Some(&|done, all| display.show(done, all)), cancel: None });
    display.clear();
    let mut profile = profile.map_err(|error| launched.failure(error))?;
    let findings = presented(&input.source, std::mem::take(&mut profile.findings));
    input.report(*format, &findings)?;
    Ok((profile, lines, if findings.iter().any(Diagnostic::is_error) { Status::Findings } else { Status::Fine }))
}

fn objects(profile: &Profile, baseline: Option<Counts>) -> String {
    let object = |mut object: Value, counts: &Counts| {
        FIELDS.iter().for_each(|(name, field)| object[name] = field(counts).into());
        format!("{object}\n")
    };
    let lines = profile.lines.iter().map(|line| object(json!({"kind": "line", "line": line.line}), &line.counts));
    let totals = [("total", Some(profile.total)), ("baseline", baseline)].into_iter();
    lines.chain(totals.filter_map(|(kind, counts)| Some(object(json!({"kind": kind}), &counts?)))).collect()
}

/// `None` where there is nothing to divide by.
fn ratio(over: u64, under: u64) -> Option<f64> {
    (under > 0).then(|| over as f64 / under as f64)
}

fn table(profile: &Profile, lines: &Lines, most: usize) -> String {
    let shown = if most == 0 { profile.lines.len() } else { most.min(profile.lines.len()) };
    let heading =
        ["line", "executions", "lanes", "wavefronts", "of ideal", "sectors", "used", "flops", ""].map(str::to_owned);
    let rows = profile.lines[..shown].iter().map(|line| {
        let (counts, number) = (&line.counts, |count: u64| if count == 0 { String::new() } else { count.to_string() });
        vec![
            line.line.to_string(),
            number(counts.executions),
            ratio(counts.lanes, counts.executions).map_or(String::new(), |lanes| format!("{lanes:.1}")),
            number(counts.wavefronts),
            ratio(counts.wavefronts, counts.ideal_wavefronts).map_or(String::new(), |times| format!("{times:.1}x")),
            number(counts.sectors),
            ratio(100 * counts.bytes, Counts::SECTOR_BYTES * counts.sectors)
                .map_or(String::new(), |used| format!("{used:.0}%")),
            number(counts.flops),
            lines.text(line.span).to_owned(),
        ]
    });
    let left = profile.lines.len() - shown;
    let rest = if left == 0 { String::new() } else { format!("and {left} more; `--lines 0` shows all\n") };
    aligned([heading.to_vec()].into_iter().chain(rows).collect(), 8) + &rest + "\n"
}

fn totals(total: &Counts, baseline: Option<Counts>) -> String {
    let both = || [Some(*total), baseline].into_iter().flatten();
    let mut rows = vec![
        ["", "total", "baseline", "change"][..if baseline.is_some() { 4 } else { 2 }]
            .iter()
            .map(|&it| it.to_owned())
            .collect(),
    ];
    for (name, field) in FIELDS {
        let change = baseline
            .and_then(|other| ratio(field(total), field(&other)))
            .map(|it| format!("{:+.1}%", 100.0 * (it - 1.0)));
        rows.push(
            [name.replace('_', " ")]
                .into_iter()
                .chain(both().map(|counts| field(&counts).to_string()))
                .chain(change)
                .collect(),
        );
    }
    // Of the bytes that move, which are whole sectors.
    let intensity = |counts: Counts| {
        ratio(counts.flops, Counts::SECTOR_BYTES * counts.sectors).map_or("-".to_owned(), |it| format!("{it:.2}"))
    };
    rows.push(["flops per byte".to_owned()].into_iter().chain(both().map(intensity)).collect());
    aligned(rows, 0)
}

/// To the right, but for the one column of text.
fn aligned(rows: Vec<Vec<String>>, text: usize) -> String {
    let width = |column: usize| rows.iter().filter_map(|row| row.get(column)).map(String::len).max().unwrap_or(0);
    let widths: Vec<usize> = (0..rows[0].len()).map(width).collect();
    let line = |row: &Vec<String>| {
        let cell = |(column, (cell, &width)): (usize, (&String, &usize))| {
            if column == text { format!("{cell:width$}") } else { format!("{cell:>width$}") }
        };
        row.iter().zip(&widths).enumerate().map(cell).collect::<Vec<_>>().join("  ").trim_end().to_owned() + "\n"
    };
    rows.iter().map(line).collect()
}
