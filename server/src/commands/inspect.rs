//! `--why` and `--print`, for `run` and for `render`.

use std::ops::ControlFlow;

use choir_compiler::Span;
use choir_runtime::kernel::inspect::{Condition, Pick, Sample, Sampled, Step};
use choir_runtime::kernel::{Error, Kernel, Options, Outcome, Thread, Traced};
use serde_json::{Value, json};

use super::Failure;
use super::terminal::{self, Batched};
use crate::launch::Lines;
use crate::launch::answer::{explanation, trips};
use crate::launch::question::Reader;
use crate::report::Format;

/// For people. JSON has all of them.
const MOST_TABLES: usize = 100;
const COLUMNS: usize = 8;

#[derive(clap::Args)]
pub(super) struct Questions {
    /// Follow --why this many levels back, with addresses and earlier trips of loops
    #[arg(long, value_name = "N", requires = "why")]
    pub(super) depth: Option<usize>,
    /// Show these values by lane each time they are computed, or these arrays whole; %p@94 is the %p of line 94
    #[arg(long, value_name = "%A,%B", value_delimiter = ',')]
    print: Vec<String>,
    /// Print only where all these tests hold, as in `block=24,warp=0,%start=96` or `%p=nan`
    #[arg(long = "where", value_name = "COND", requires = "print")]
    condition: Option<String>,
}

impl Questions {
    pub(super) fn prints(&self) -> bool {
        !self.print.is_empty()
    }

    pub(super) fn read(&self, reader: Reader) -> Result<(Vec<Pick>, Condition), String> {
        let picks = self.print.iter().map(|text| reader.pick(text)).collect::<Result<_, _>>();
        let condition = self.condition.as_deref().map(|text| reader.condition(text)).transpose();
        Ok((
            picks.map_err(|why| format!("`--print`: {why}"))?,
            condition.map_err(|why| format!("`--where`: {why}"))?.unwrap_or_default(),
        ))
    }
}

/// A run that is asked about.
pub(super) struct Inspected<'a> {
    pub(super) kernel: &'a Kernel<'a>,
    pub(super) run: &'a Outcome,
    pub(super) options: Options<'a>,
    pub(super) lines: &'a Lines,
    pub(super) format: Format,
    /// For a fragment stage, whose threads are the pixels of the quad around this one.
    pub(super) pixel: Option<[u32; 2]>,
}

impl Inspected<'_> {
    /// For a pixel, its block is the first and its thread is its position in the image.
    fn positions(&self, thread: Thread) -> [[u32; 3]; 2] {
        let launch = self.kernel.launch();
        match self.pixel {
            Some([x, y]) if launch.threads() == 1 => [[0; 3], [x, y, 0]],
            Some([x, y]) => [[0; 3], [x & !1 | thread.number & 1, y & !1 | thread.number >> 1, 0]],
            None => launch.positions(thread),
        }
    }

    fn describe(&self, thread: Thread) -> String {
        let [x, y, _] = self.positions(thread)[1];
        self.pixel.map_or_else(|| self.kernel.launch().describe(thread), |_| format!("pixel ({x}, {y})"))
    }

    fn object(
        &self,
        kind: &str,
        (span, thread, counters): (Span, Thread, &[Traced]),
        name: &str,
        value: &str,
    ) -> Value {
        let [block, thread] = self.positions(thread);
        let trips: Value = counters.iter().map(|counter| (counter.name.to_string(), counter.to_string())).collect();
        let line = self.lines.number(span);
        json!({"kind": kind, "line": line, "name": name, "block": block, "thread": thread, "value": value, "trips": trips})
    }

    pub(super) fn print_steps(&self, steps: &[Step]) -> Result<(), Failure> {
        let object = |step: &Step| {
            let mut object = self.object("step", (step.span, step.thread, &step.trips), &step.name, &step.value);
            (object["depth"], object["function"]) = (step.depth.into(), step.function.as_str().into());
            (object["how"], object["note"]) = (step.how.as_str().into(), step.note.as_deref().into());
            format!("{object}\n")
        };
        match self.format {
            Format::Json => terminal::print(steps.iter().map(object).collect::<String>()),
            _ => terminal::print(explanation(steps, self.lines, |thread| self.describe(thread))),
        }
    }

    pub(super) fn print(&self, (picks, condition): &(Vec<Pick>, Condition)) -> Result<Result<(), Error>, Failure> {
        let (mut out, mut count) = (Batched::new(|text| terminal::print(text)), 0);
        let mut visit = |sample: Sample| {
            count += 1;
            if self.format != Format::Json && count > MOST_TABLES {
                return ControlFlow::Break(());
            }
            out.add(&if self.format == Format::Json { self.objects(&sample) } else { self.table(&sample) });
            ControlFlow::Continue(())
        };
        let printed = self.kernel.print(self.run, (picks, condition), &self.options, &mut visit);
        out.finish()?;
        if printed.is_ok() && count == 0 {
            terminal::note("`--print` shows nothing: no thread computes that where the condition holds");
        } else if self.format != Format::Json && count > MOST_TABLES {
            terminal::note(format_args!(
                "only the first {MOST_TABLES} tables are shown; choose with `--where`, or use `--format json`"
            ));
        }
        Ok(printed)
    }

    fn objects(&self, Sample { name, span, thread, trips, sampled, .. }: &Sample) -> String {
        let object = |thread, value: String| {
            format!("{}\n", self.object("value", (*span, thread, trips), &name.to_string(), &value))
        };
        match sampled {
            Sampled::Lanes(lanes) => lanes.iter().map(|(thread, value)| object(*thread, value.to_string())).collect(),
            Sampled::Elements(all) => {
                object(*thread, format!("[{}]", all.iter().map(Traced::to_string).collect::<Vec<_>>().join(", ")))
            }
        }
    }

    fn table(&self, Sample { name, span, thread, trips: counters, sampled, .. }: &Sample) -> String {
        let (line, launch) = (self.lines.number(*span), self.kernel.launch());
        let when = if counters.is_empty() { String::new() } else { format!("; {}", trips(counters)) };
        let (place, cells, label): (_, Vec<(usize, String)>, _) = match sampled {
            Sampled::Lanes(lanes) if lanes.len() == 1 || self.pixel.is_some() => {
                let own = |(thread, value): &(Thread, Traced)| {
                    format!("{line:>5} | {name} = {value}  ({}{when})\n", self.describe(*thread))
                };
                return lanes.iter().map(own).collect();
            }
            Sampled::Lanes(lanes) => {
                let cells = lanes.iter().map(|(thread, value)| (thread.number as usize % 32, value.to_string()));
                (format!("warp {}{}", thread.number / 32, launch.of_block(thread.block)), cells.collect(), "lane ")
            }
            Sampled::Elements(all) => (
                format!("as {} sees it", self.describe(*thread)),
                all.iter().map(Traced::to_string).enumerate().collect(),
                "",
            ),
        };
        let width = cells.iter().map(|(_, cell)| cell.len()).max().unwrap_or(0);
        let mut text = format!("{line:>5} | {name}  ({place}{when})\n");
        for row in cells.chunk_by(|a, b| a.0 / COLUMNS == b.0 / COLUMNS) {
            let (first, last) = (row[0].0 / COLUMNS * COLUMNS, row[row.len() - 1].0);
            let cell = |at| format!(" {:>width$}", row.iter().find(|cell| cell.0 == at).map_or("-", |cell| &cell.1));
            text +=
                &format!("      | {:>7}:{}\n", format!("{label}{first}"), (first..=last).map(cell).collect::<String>());
        }
        text
    }
}
