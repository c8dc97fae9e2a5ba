//! Checks changed documents and publishes what is found.

use std::panic::{AssertUnwindSafe, catch_unwind};

use choir_compiler::diagnostic::{Diagnostic, Severity, counted};
use choir_compiler::{Cancelled, MAX_FILE_BYTES, Span};
use tower_lsp::lsp_types::{self as lsp, DiagnosticSeverity};

use super::document::Key;
use super::owner::OnEdit;
use super::state::State;
use super::view::View;
use crate::ide::faded::{self, Faded};

/// For one file. Errors are kept first, then warnings, then hints.
const MOST_DIAGNOSTICS: usize = 1_000;
/// A first check of more text than this shows progress.
const LONG_CHECK_BYTES: usize = 16 << 20;

impl State {
    pub(super) fn check_changed(&mut self) {
        for key in std::mem::take(&mut self.changed) {
            let Some(document) = self.documents.get_mut(&key) else { continue };
            self.checks_started += 1;
            document.check = self.checks_started;
            let view = document.view(self.client, self.options, OnEdit::Cancels);
            let (check, is_cold, last_edit) = (document.check, document.is_cold, document.last_edit);
            if document.is_too_large {
                let limit = format!("this file is larger than the limit of {} MiB", MAX_FILE_BYTES >> 20);
                self.checked(key, check, Ok(about_file(limit)));
                continue;
            }
            let is_long = is_cold && self.client.shows_progress && view.analysis.text_len() > LONG_CHECK_BYTES;
            let progress = is_long.then(|| self.outbox.progress(format!("Checking {}", view.analysis.name())));
            let owner = self.owner.clone();
            self.spawn(move || {
                let found = unless_failed(|| {
                    view.analysis.unless_cancelled(|analysis| {
                        if is_cold {
                            analysis.verify_in_parallel();
                        }
                        let mut found = published(&view, findings(&view));
                        let room = MOST_DIAGNOSTICS - found.len();
                        found
                            .extend(faded::faded(analysis, last_edit).into_iter().take(room).map(|it| hint(&view, it)));
                        found
                    })
                });
                drop((view, progress));
                owner.post(move |state| state.checked(key, check, found.unwrap_or_else(Ok)));
            });
        }
    }

    fn checked(&mut self, key: Key, check: u64, found: Result<Vec<lsp::Diagnostic>, Cancelled>) {
        let is_outdated = self.changed.contains(&key);
        let Some(document) = self.documents.get_mut(&key).filter(|it| it.check == check && !is_outdated) else {
            return;
        };
        match found {
            Ok(found) => {
                document.is_cold = false;
                let (uri, version) = (document.uri.clone(), document.version);
                self.publish(uri, found, Some(version));
            }
            // No edit cancelled it, so a panic in a query that it was waiting for did.
            Err(Cancelled) => _ = self.changed.insert(key),
        }
    }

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
    let mut found = view.analysis.diagnostics();
    found.extend_from_slice(&view.run.findings);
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

fn hint(view: &View, faded: Faded) -> lsp::Diagnostic {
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
