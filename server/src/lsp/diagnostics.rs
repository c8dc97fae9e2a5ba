//! Findings as the protocol has them.

use std::panic::{AssertUnwindSafe, catch_unwind};

use choir_compiler::Span;
use choir_compiler::diagnostic::{Diagnostic, Severity, counted};
use tower_lsp::lsp_types::{self as lsp, DiagnosticSeverity};

use super::state::State;
use super::view::View;
use crate::ide::faded::Faded;
use crate::ide::run_flags;

/// For one file. Errors are kept first, then warnings, then hints.
pub(super) const MOST_DIAGNOSTICS: usize = 1_000;

impl State {
    pub(super) fn publish(&self, uri: lsp::Url, diagnostics: Vec<lsp::Diagnostic>, version: Option<i32>) {
        let params = lsp::PublishDiagnosticsParams { uri, diagnostics, version };
        self.outbox.notify::<lsp::notification::PublishDiagnostics>(params);
    }
}

/// A check that panics gives one error, so that old diagnostics do not pass for current ones.
pub(super) fn unless_failed<T>(check: impl FnOnce() -> T) -> Result<T, Vec<lsp::Diagnostic>> {
    let failure = || about_file("choir-lsp failed while checking this file; its log has the cause".to_owned());
    catch_unwind(AssertUnwindSafe(check)).map_err(|_| failure())
}

/// What `choir check` finds, and what the last run did.
pub(super) fn findings(view: &View) -> Vec<Diagnostic> {
    let mut found = run_flags::checked(&view.analysis);
    view.run.join(&view.analysis, &mut found);
    found
}

pub(super) fn published(view: &View, mut found: Vec<Diagnostic>) -> Vec<lsp::Diagnostic> {
    let mut rest = Vec::new();
    if found.len() > MOST_DIAGNOSTICS {
        found.sort_by_key(|found| found.severity);
        rest = found.split_off(MOST_DIAGNOSTICS - 1);
    }
    let note = rest.first().map(|first| {
        let message = format!("{} are not shown; `choir check` finds them all", counted(rest.len(), "more problem"));
        plain(view.span(first.span), DiagnosticSeverity::INFORMATION, message)
    });
    found.iter().map(|found| convert(view, found)).chain(note).collect()
}

pub(super) fn convert(view: &View, found: &Diagnostic) -> lsp::Diagnostic {
    let severity = match found.severity {
        Severity::Error => DiagnosticSeverity::ERROR,
        Severity::Warning => DiagnosticSeverity::WARNING,
        Severity::Info => DiagnosticSeverity::INFORMATION,
    };
    let help = found.help.as_ref().map(|help| format!("\nhelp: {help}")).unwrap_or_default();
    let related = |(span, message): &(Span, String)| lsp::DiagnosticRelatedInformation {
        location: lsp::Location::new(view.uri.clone(), view.span(*span)),
        message: message.clone(),
    };
    lsp::Diagnostic {
        code: Some(lsp::NumberOrString::String(found.code.name.to_owned())),
        related_information: (!found.related.is_empty()).then(|| found.related.iter().map(related).collect()),
        ..plain(view.span(found.span), severity, format!("{}{help}", found.message))
    }
}

pub(super) fn hint(view: &View, faded: Faded) -> lsp::Diagnostic {
    lsp::Diagnostic {
        code: Some(lsp::NumberOrString::String(faded.code.to_owned())),
        tags: Some(vec![lsp::DiagnosticTag::UNNECESSARY]),
        ..plain(view.range(faded.range), DiagnosticSeverity::HINT, faded.message)
    }
}

pub(super) fn plain(range: lsp::Range, severity: DiagnosticSeverity, message: String) -> lsp::Diagnostic {
    lsp::Diagnostic { range, severity: Some(severity), source: Some("choir".to_owned()), message, ..Default::default() }
}

pub(super) fn about_file(message: String) -> Vec<lsp::Diagnostic> {
    vec![plain(lsp::Range::default(), DiagnosticSeverity::ERROR, message)]
}
