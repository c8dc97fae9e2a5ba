//! One entry's report for people.

use std::fmt::Write;

use choir_compiler::diagnostic::counted;
use choir_compiler::machine_view::{Bytes, Estimate, Held, Limit, Occupancy};

use crate::commands::input::Input;
use crate::ide::machine;
use crate::project::toolkit::Figures;

pub(super) fn table(input: &Input, estimate: &Estimate, real: Option<&Figures>) -> String {
    let (summary, is_stage) = (&estimate.summary, estimate.summary.kind.is_stage());
    let shape = if is_stage {
        format!("a {}", summary.kind)
    } else {
        format!("{} a block", counted(summary.threads as usize, "thread"))
    };
    let mut text = format!("{} on {}, {shape}\n", estimate.name, summary.arch);
    let mut row = |name: &str, estimate: String, real: Option<String>| {
        let _ = writeln!(text, "{}", format!("  {name:14}{estimate:>14}{:>15}", real.unwrap_or_default()).trim_end());
    };
    let bytes = |count: u64| Bytes(count).to_string();
    let limit = |occupancy: Occupancy| match occupancy.limited_by {
        Limit::SharedMemory => "shared memory".to_owned(),
        limit => limit.word().to_owned(),
    };
    // The shared memory that ptxas states lacks the dynamic part, so the occupancy takes ours.
    let occupancy = real.map(|real| summary.occupancy_with(real.registers));
    row("", "estimate".to_owned(), real.map(|_| "ptxas".to_owned()));
    row("registers", format!("~{}", summary.registers), real.map(|real| real.registers.to_string()));
    row("spilled", bytes(summary.spill_bytes.into()), real.map(|real| bytes(real.spill_bytes)));
    row(
        "local memory",
        bytes(summary.local_bytes + u64::from(summary.spill_bytes)),
        real.map(|real| bytes(real.stack_bytes)),
    );
    if !is_stage {
        row("shared memory", bytes(summary.shared_bytes), real.map(|real| bytes(real.shared_bytes)));
    }
    row("instructions", format!("~{}", summary.instructions), None);
    row("occupancy", machine::percent(summary.occupancy), occupancy.map(machine::percent));
    row("limited by", limit(summary.occupancy), occupancy.map(limit));
    for (title, list) in estimate.exchanges.lines() {
        let _ = writeln!(text, "  {title}: {list}");
    }
    let mut values = |title: String, all: &[Held]| {
        let _ = writeln!(text, "  {title}");
        for (registers, what) in machine::largest(&input.source, all) {
            let _ = writeln!(text, "  {registers:5}  {what}");
        }
    };
    if let Some((span, count)) = estimate.peak {
        let line = input.source.line_number(span);
        values(format!("most live registers: {count}, at {}:{line}", input.shown()), &estimate.at_peak);
    }
    if !estimate.spilled.is_empty() {
        values("spilled:".to_owned(), &estimate.spilled);
    }
    if occupancy.unwrap_or(summary.occupancy).blocks == 0 {
        text += "  not even one block fits, so a launch would fail\n";
    }
    if let Some(advice) = machine::next_step(summary, real.map_or(summary.registers, |real| real.registers)) {
        let _ = writeln!(text, "  {advice}");
    }
    text
}
