//! What an entry costs, in words, and its real machine code.

use choir_compiler::diagnostic::{counted, excerpt};
use choir_compiler::machine_view::{Held, Occupancy, Summary};
use choir_compiler::{Analysis, Backend, EmitOptions, FunctionId, Output, Unavailable};

use super::markdown::message;
use super::output::Shown;
use crate::project::toolkit;

/// How many ops a list of values names.
const LISTED: usize = 6;

/// An entry's registers, shared memory and occupancy in a few words, or why they are not known.
pub(crate) fn cost(analysis: &Analysis, entry: &str) -> String {
    match analysis.entry_named(entry).map(|entry| analysis.estimate(entry)) {
        Some(Ok(estimate)) => estimate.summary.to_string(),
        Some(Err(Unavailable::Refused(refusals))) if !refusals.is_empty() => {
            format!("No estimate: {}", excerpt(&refusals[0].reason))
        }
        _ => "No estimate while there are errors".to_owned(),
    }
}

/// The paragraphs of an entry's hover on its cost.
pub(super) fn advice(analysis: &Analysis, entry: FunctionId) -> Vec<String> {
    let Ok(estimate) = analysis.estimate(entry) else { return Vec::new() };
    let summary = &estimate.summary;
    let step = next_step(summary, summary.registers).map(|step| format!("; {step}")).unwrap_or_default();
    let exchanges = estimate.exchanges.lines().into_iter().map(|(title, list)| format!("\n- {title}: `{list}`"));
    let mut paragraphs = vec![format!("**On {}**: {summary}{step}.{}", summary.arch, String::from_iter(exchanges))];
    let list = |all: &[Held]| -> String {
        let items = largest(analysis, all).into_iter();
        items.map(|(registers, what)| format!("\n- {registers} for {}", message(&what))).collect()
    };
    if let Some((span, count @ 1..)) = estimate.peak {
        let (line, count) = (analysis.line_number(span), counted(count as usize, "register"));
        paragraphs.push(format!("The peak is on line {line}, with {count} live:{}", list(&estimate.at_peak)));
    }
    paragraphs.extend((!estimate.spilled.is_empty()).then(|| format!("Spilled:{}", list(&estimate.spilled))));
    paragraphs
}

pub(crate) fn percent(occupancy: Occupancy) -> String {
    format!("{:.0}%", 100.0 * occupancy.fraction())
}

/// How many of `registers` must go for a higher occupancy, if that would help.
pub(crate) fn next_step(summary: &Summary, registers: u32) -> Option<String> {
    let step = summary.next_step(registers)?;
    let fewer = counted((registers - step.registers) as usize, "register");
    Some(format!("with {fewer} fewer, at {}, the occupancy would be {}", step.registers, percent(step.occupancy)))
}

/// The first few, each as its registers and what they hold, and then the rest in one.
pub(crate) fn largest(analysis: &Analysis, all: &[Held]) -> Vec<(u32, String)> {
    let (listed, rest) = all.split_at(if all.len() > LISTED + 1 { LISTED } else { all.len() });
    let described = |held: &Held| (held.registers, format!("{held}, from line {}", analysis.line_number(held.span)));
    let others = (rest.iter().map(|held| held.registers).sum(), format!("the values of {} other ops", rest.len()));
    listed.iter().map(described).chain((!rest.is_empty()).then_some(others)).collect()
}

/// The PTX for the architecture that the estimates are for.
pub(crate) fn ptx(analysis: &Analysis, kernels: &[FunctionId]) -> Output {
    let arch = Some(analysis.setup().machine().arch);
    analysis.output(Backend::Ptx, kernels, EmitOptions { arch, ..analysis.settings().emit })
}

/// What ptxas makes of the [`ptx`] of these kernels. An edit stops it.
pub(crate) fn sass(analysis: &Analysis, kernels: &[FunctionId], ptx: &Output) -> Result<Shown, String> {
    let Some(listing) = &ptx.listing else { return Ok(Shown::default()) };
    let emitted = kernels.iter().filter(|&&kernel| ptx.missing.iter().all(|missing| missing.0 != kernel));
    let summaries = emitted.map(|&kernel| analysis.summary(kernel));
    let named: Vec<_> = summaries.map(|summary| (&*summary.name, analysis.line_number(summary.name_span))).collect();
    let lines =
        toolkit::sass(listing.text(), analysis.setup().machine().arch, &named, &|| analysis.unwind_if_cancelled());
    let lines = lines.map_err(|problem| problem.to_string())?;
    Ok(Shown {
        text: lines.iter().flat_map(|(_, text)| [text, "\n"]).collect(),
        line_map: lines.iter().map(|(line, _)| line.and_then(|line| line.checked_sub(1))).collect(),
        problem: None,
    })
}
