//! The steps that explain a value, as lines of text.

use choir_runtime::kernel::inspect::Step;
use choir_runtime::kernel::{Thread, Traced};

use super::Lines;

/// Such as "%start = 96, %j = 1".
pub(crate) fn trips(counters: &[Traced]) -> String {
    counters.iter().map(|counter| format!("{} = {counter}", counter.name)).collect::<Vec<_>>().join(", ")
}

/// A step in words.
#[derive(Debug, serde::Serialize)]
pub(crate) struct StepText {
    /// Of the source, from 1.
    pub(crate) line: u32,
    pub(crate) depth: usize,
    /// Such as "%sum = 3".
    pub(crate) value: String,
    /// Such as "add(%a = 1, %b = 2)  (thread 3)".
    pub(crate) how: String,
}

impl std::fmt::Display for StepText {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        writeln!(f, "{:>5} | {}{} <- {}", self.line, "  ".repeat(self.depth.min(40)), self.value, self.how)
    }
}

pub(crate) fn explanation(steps: &[Step], lines: &Lines, describe: impl Fn(Thread) -> String) -> String {
    step_texts(steps, lines, describe).iter().map(StepText::to_string).collect()
}

/// A step's thread, function and trips are given where they differ from those of the step it explains.
pub(crate) fn step_texts(steps: &[Step], lines: &Lines, describe: impl Fn(Thread) -> String) -> Vec<StepText> {
    let line = |(position, step): (usize, &Step)| {
        let above = steps[..position].iter().rfind(|above| above.depth < step.depth.max(1));
        let is_new = |fact: &dyn Fn(&Step) -> String| {
            Some(fact(step)).filter(|own| above.is_none_or(|above| fact(above) != *own))
        };
        let function = is_new(&|step| format!("in @{}", step.function)).filter(|_| above.is_some());
        let facts =
            [is_new(&|step| describe(step.thread)), function, is_new(&|step| trips(&step.trips)), step.note.clone()];
        let facts: Vec<String> = facts.into_iter().flatten().filter(|fact| !fact.is_empty()).collect();
        let remarks = if facts.is_empty() { String::new() } else { format!("  ({})", facts.join("; ")) };
        let (value, how) = (format!("{} = {}", step.name, step.value), format!("{}{remarks}", step.how));
        StepText { line: lines.number(step.span), depth: step.depth, value, how }
    };
    steps.iter().enumerate().map(line).collect()
}
