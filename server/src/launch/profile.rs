//! What each line of a kernel does in a run, as counts.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use choir_compiler::Span;
pub(crate) use choir_runtime::kernel::inspect::Counts;
use choir_runtime::kernel::{Error, Finding, Options};

use super::{Job, Lines, Watcher};

pub(crate) struct Profile {
    /// Each line that ran, the worst first.
    pub(crate) lines: Vec<LineCounts>,
    pub(crate) total: Counts,
    /// The faults that a run without the sanitizer meets. Pass them through [`super::presented`].
    pub(crate) findings: Vec<Finding>,
}

pub(crate) struct LineCounts {
    /// From 1.
    pub(crate) line: u32,
    /// Its first op.
    pub(crate) span: Span,
    pub(crate) counts: Counts,
}

type Field = (&'static str, fn(&Counts) -> u64);

/// By their names in JSON.
pub(crate) const FIELDS: [Field; 7] = [
    ("executions", |counts| counts.executions),
    ("lanes", |counts| counts.lanes),
    ("wavefronts", |counts| counts.wavefronts),
    ("ideal_wavefronts", |counts| counts.ideal_wavefronts),
    ("sectors", |counts| counts.sectors),
    ("bytes", |counts| counts.bytes),
    ("flops", |counts| counts.flops),
];

/// The wavefronts that bank conflicts add, and the sectors beyond those that the bytes would fill.
pub(crate) fn waste(counts: &Counts) -> u64 {
    counts.wavefronts - counts.ideal_wavefronts
        + counts.sectors.saturating_sub(counts.bytes.div_ceil(Counts::SECTOR_BYTES))
}

impl Job {
    pub(crate) fn profile(&self, lines: &Lines, watcher: Watcher) -> Result<Profile, Error> {
        let (by_op, outcome) = self.kernel.profile(&Options { sanitize: false, ..self.options(watcher) })?;
        let mut by_op: Vec<(Span, Counts)> = by_op.into_iter().collect();
        by_op.sort_unstable_by_key(|(span, _)| span.range.start());
        let mut by_line = BTreeMap::<u32, LineCounts>::new();
        for (span, mut counts) in by_op {
            let line = lines.number(span);
            let known = &mut by_line.entry(line).or_insert(LineCounts { line, span, counts: Counts::default() }).counts;
            if known.executions > 0 {
                (counts.executions, counts.lanes) = (0, 0);
            }
            *known += counts;
        }
        let (mut lines, mut total): (Vec<LineCounts>, _) = (by_line.into_values().collect(), Counts::default());
        lines.iter().for_each(|line| total += line.counts);
        lines.sort_by_key(|LineCounts { counts, .. }| {
            Reverse((waste(counts), counts.wavefronts + counts.sectors, counts.executions))
        });
        Ok(Profile { lines, total, findings: outcome.findings })
    }
}
