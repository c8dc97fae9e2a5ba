//! A launch of a kernel, as flags or a comment describe it. The commands and the protocols share it.
//!
//! [`Flags`] and the source make a [`Request`], which is cheap and needs the database no more. A [`Job`] reads its
//! files, makes up what it lacks, and runs.

pub(crate) mod answer;
pub(crate) mod comment;
pub(crate) mod debug;
mod editor;
pub(crate) mod equivalence;
mod fitted;
mod flags;
pub(crate) mod function;
#[cfg(test)]
mod fuzz;
pub(crate) mod gpu;
mod inputs;
mod job;
mod lines;
mod outputs;
pub(crate) mod profile;
pub(crate) mod question;
mod request;
pub(crate) mod results;
mod series;

use choir_compiler::Analysis;
use choir_compiler::diagnostic::Diagnostic;
use choir_compiler::diagnostic::codes::{BUFFER_RACE, PENDING_COPY, SHARED_RACE};
use choir_runtime::kernel::{self, Finding};

pub(crate) use editor::run_comment;
pub(crate) use flags::{Device, Flags, LaunchFlags, Tolerances, VulkanFlags};
pub(crate) use job::{Job, Watcher};
pub(crate) use lines::Lines;
pub(crate) use request::Request;
pub(crate) use series::Held;
pub use series::Stated;

/// A run's findings without those that are allowed, each cause once.
pub(crate) fn presented(analysis: &Analysis, mut findings: Vec<Finding>) -> Vec<Diagnostic> {
    findings.retain(|finding| !is_allowed(analysis, &finding.diagnostic));
    let mut found = kernel::folded(findings);
    // A format of one line shows nothing but the message.
    for between_two in found.iter_mut().filter(|found| [SHARED_RACE, BUFFER_RACE, PENDING_COPY].contains(&found.code)) {
        if let Some(&(other, _)) = between_two.related.first().filter(|&&(other, _)| other != between_two.span) {
            between_two.message += &format!("; see line {}", analysis.line_number(other));
        }
    }
    analysis.presented(found)
}

fn is_allowed(analysis: &Analysis, diagnostic: &Diagnostic) -> bool {
    analysis.presented(vec![diagnostic.clone()]).is_empty()
}
