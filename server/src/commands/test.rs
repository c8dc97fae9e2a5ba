//! `choir test`

use std::fmt::Write;
use std::path::PathBuf;
use std::sync::{Mutex, PoisonError};

use choir_compiler::diagnostic::counted;
use serde::Serialize;
use serde_json::json;

use super::batch::{self, Done};
use super::input::Input;
use super::{Outcome, Status, terminal};
use crate::launch::{Device, VulkanFlags};
use crate::report;
use crate::testing::{self, Case, Setup, Verdict};

#[derive(clap::Args)]
pub(super) struct Args {
    /// Files, folders, or `-` for standard input [default: the current folder]
    #[arg(value_name = "PATH")]
    paths: Vec<PathBuf>,
    /// Where launches run
    #[arg(long, value_enum, default_value_t)]
    device: Device,
    #[command(flatten)]
    vulkan: VulkanFlags,
    /// Rewrite inline `--expect` values to what the launches give
    #[arg(long)]
    bless: bool,
    /// Name the tests, and run none
    #[arg(long, conflicts_with = "bless")]
    list: bool,
    #[arg(long, value_enum, default_value_t)]
    format: Format,
}

#[derive(Clone, Copy, Default, PartialEq, clap::ValueEnum)]
enum Format {
    /// A line for each file, and each failure with its source lines
    #[default]
    Human,
    /// One object for each test
    Json,
    /// JUnit XML
    Junit,
}

#[derive(Serialize)]
struct Record {
    kind: &'static str,
    file: String,
    name: String,
    line: u32,
    passed: bool,
    seconds: f64,
    failures: Vec<Reason>,
}

#[derive(Serialize)]
struct Reason {
    code: &'static str,
    message: String,
    line: u32,
}

pub(super) fn run(args: &Args) -> Outcome {
    if args.list {
        return list(args);
    }
    args.vulkan.check(args.device)?;
    // A missing driver is no failure of each test.
    args.device.require(&args.vulkan).map_err(|error| error.to_string())?;
    let records = Mutex::new(Vec::new());
    let totals = batch::each_file(
        &args.paths,
        |_| {},
        |input| {
            let setup =
                Setup { folder: input.folder(), device: args.device, vulkan: &args.vulkan, blesses: args.bless };
            let verdicts = testing::run(&input.source, setup);
            records.lock().unwrap_or_else(PoisonError::into_inner).extend(verdicts.iter().map(|it| record(input, it)));
            let mut done = report_file(input, &verdicts, args.format);
            if args.bless {
                bless(input, verdicts, &mut done);
            }
            done
        },
    )?;
    let mut records = records.into_inner().unwrap_or_else(PoisonError::into_inner);
    records.sort_by(|a, b| a.file.cmp(&b.file));
    match args.format {
        Format::Human => {}
        Format::Json => terminal::print(String::from_iter(
            records.iter().map(|it| serde_json::to_string(it).unwrap_or_default() + "\n"),
        ))?,
        Format::Junit => terminal::print(junit(&records))?,
    }
    if records.is_empty() {
        terminal::error("found no test; a `// choir: run`, `expect` or `ptx has` comment makes one");
        return Ok(totals.status.max(Status::Findings));
    }
    let failed = records.iter().filter(|record| !record.passed).count();
    terminal::note(format_args!(
        "{}: {} passed, {failed} failed",
        counted(records.len(), "test"),
        records.len() - failed
    ));
    Ok(totals.status)
}

fn list(args: &Args) -> Outcome {
    if args.format == Format::Junit {
        return Err("JUnit XML holds results; with `--list`, use `human` or `json`".to_owned().into());
    }
    let of_file = |input: &Input| {
        let (mut done, file) = (Done::default(), input.shown());
        for Case { name, span, .. } in testing::cases(&input.source) {
            let line = input.source.line_number(span);
            done.text.output(&match args.format {
                Format::Json => format!("{}\n", json!({"kind": "test", "file": file, "name": name, "line": line})),
                Format::Human | Format::Junit => format!("{file}:{line}: {name}\n"),
            });
        }
        done
    };
    Ok(batch::each_file(&args.paths, |_| {}, of_file)?.status)
}

fn record(input: &Input, verdict: &Verdict) -> Record {
    let line = |span| input.source.line_number(span);
    let reasons = verdict.failures.iter().map(|it| Reason {
        code: it.code.name,
        message: it.message.clone(),
        line: line(it.span),
    });
    Record {
        kind: "test",
        file: input.shown(),
        name: verdict.name.clone(),
        line: line(verdict.span),
        passed: verdict.failures.is_empty(),
        seconds: verdict.time.as_secs_f64(),
        failures: reasons.collect(),
    }
}

fn report_file(input: &Input, verdicts: &[Verdict], format: Format) -> Done {
    let mut failures: Vec<_> = verdicts.iter().flat_map(|verdict| verdict.failures.clone()).collect();
    // `check` and a launch may both find one fault.
    failures.sort_by_key(|found| (input.source.range(found.span).start(), found.code.name));
    failures.dedup_by_key(|found| (found.span, found.code.name));
    let shown = if format == Format::Human { &failures[..] } else { &[] };
    let mut done =
        Done::with(input.render(report::Format::Human, shown, report::Format::Human.default_limit()), &failures);
    if format == Format::Human && !verdicts.is_empty() {
        let failed: Vec<_> = verdicts.iter().filter(|it| !it.failures.is_empty()).map(|it| it.name.as_str()).collect();
        match failed.is_empty() {
            true => done.text.note(format_args!(
                "\x1b[32mok\x1b[0m      {} ({})",
                input.shown(),
                counted(verdicts.len(), "test")
            )),
            false => done.text.note(format_args!("\x1b[31mFAILED\x1b[0m  {}: {}", input.shown(), failed.join(", "))),
        }
    }
    done
}

fn bless(input: &Input, verdicts: Vec<Verdict>, done: &mut Done) {
    let edits: Vec<_> = verdicts.into_iter().flat_map(|verdict| verdict.edits).collect();
    let count = edits.len();
    let text = choir_syntax::edited(&input.source.text(), edits);
    if input.is_stdin() {
        done.text.output(&text);
    } else if count > 0 {
        match input.rewrite(&text) {
            Ok(()) => done.text.note(format_args!("blessed {} in {}", counted(count, "expectation"), input.shown())),
            Err(error) => done.trouble(error),
        }
    }
}

fn escaped(text: &str) -> String {
    let escape = |c: char| match c {
        '&' | '<' | '>' | '"' => format!("&#{};", u32::from(c)),
        _ if c.is_control() || matches!(c, '\u{fffe}' | '\u{ffff}') => " ".to_owned(),
        _ => c.to_string(),
    };
    text.chars().map(escape).collect()
}

fn junit(records: &[Record]) -> String {
    let counts = |records: &[Record]| {
        format!(r#"tests="{}" failures="{}""#, records.len(), records.iter().filter(|it| !it.passed).count())
    };
    let mut xml = format!("<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n<testsuites {}>\n", counts(records));
    for suite in records.chunk_by(|a, b| a.file == b.file) {
        let file = escaped(&suite[0].file);
        _ = writeln!(xml, r#"  <testsuite name="{file}" {}>"#, counts(suite));
        for Record { name, line, seconds, failures, .. } in suite {
            let place = format!(r#"classname="{file}" file="{file}" line="{line}""#);
            _ = writeln!(xml, r#"    <testcase name="{} (line {line})" {place} time="{seconds:.3}">"#, escaped(name));
            if let Some(first) = failures.first() {
                let lines: Vec<_> =
                    failures.iter().map(|it| format!("{file}:{}: {}", it.line, escaped(&it.message))).collect();
                _ = writeln!(
                    xml,
                    r#"      <failure type="{}" message="{}">{}</failure>"#,
                    first.code,
                    escaped(&first.message),
                    lines.join("\n")
                );
            }
            xml += "    </testcase>\n";
        }
        xml += "  </testsuite>\n";
    }
    xml + "</testsuites>\n"
}
