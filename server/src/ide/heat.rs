//! A profile as the editor shows it: how much each line does, and what it wastes, in words.

use choir_compiler::Span;
use serde::Serialize;
use serde_json::Value;

use crate::launch::profile::{Counts, FIELDS, LineCounts, Profile, waste};

const WARP: u64 = 32;

#[derive(Serialize)]
pub(crate) struct Heat {
    #[serde(skip)]
    pub(crate) span: Span,
    /// From 1.
    line: u32,
    /// Wavefronts and sectors if it touches memory, else the times that a warp ran it.
    work: u64,
    waste: u64,
    /// Empty for a line that has nothing to say besides its work.
    pub(crate) note: String,
    counts: Value,
}

/// The worst first.
pub(crate) fn lines(profile: &Profile) -> Vec<Heat> {
    let heat = |&LineCounts { line, span, counts: own }: &LineCounts| Heat {
        span,
        line,
        work: own.executions.max(own.wavefronts + own.sectors),
        waste: waste(&own),
        note: note(&own),
        counts: counts(&own),
    };
    profile.lines.iter().map(heat).collect()
}

/// With the names of `choir profile --format json`.
pub(crate) fn counts(counts: &Counts) -> Value {
    FIELDS.iter().map(|&(name, field)| (name, field(counts))).collect()
}

fn note(counts: &Counts) -> String {
    let banks =
        (counts.wavefronts > 0).then(|| match counts.wavefronts as f64 / counts.ideal_wavefronts.max(1) as f64 {
            times if times > 1.0 => format!("bank conflicts: {times:.1}x the ideal wavefronts"),
            _ => "no bank conflict".to_owned(),
        });
    // Lanes that read one address ask for more bytes than move.
    let used = (100 * counts.bytes).checked_div(Counts::SECTOR_BYTES * counts.sectors).map(|used| used.min(100));
    let sectors = used.map(|used| format!("{} sectors, {used}% used", counts.sectors));
    let lanes = counts.lanes as f64 / counts.executions.max(1) as f64;
    let idle = (2 * counts.lanes <= WARP * counts.executions).then(|| format!("{lanes:.1} of {WARP} lanes"));
    [banks, sectors, idle].into_iter().flatten().collect::<Vec<_>>().join("; ")
}

pub(crate) fn summary(Profile { lines, total, .. }: &Profile) -> String {
    let moved = Counts::SECTOR_BYTES * total.sectors;
    let intensity =
        if moved > 0 { format!(", {:.2} flops per byte", total.flops as f64 / moved as f64) } else { String::new() };
    let worst = lines.first().filter(|line| waste(&line.counts) > 0);
    let worst = worst.map_or("No line wastes a wavefront or a sector.".to_owned(), |worst| {
        format!("The worst is line {}, with {}.", worst.line, note(&worst.counts))
    });
    let Counts { flops, wavefronts, ideal_wavefronts, sectors, .. } = total;
    format!(
        "{flops} flops, {wavefronts} wavefronts against an ideal {ideal_wavefronts}, {sectors} sectors{intensity}. {worst}"
    )
}
