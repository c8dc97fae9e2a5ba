//! Runs and profiles of a kernel, and questions about the last run. What they leave is shown until the next edit.

use std::path::Path;
use std::sync::Arc;
use std::sync::atomic::AtomicBool;

use choir_compiler::diagnostic::{Diagnostic, counted, excerpt};
use choir_compiler::ir::{FunctionKind, OpKind};
use choir_compiler::{Analysis, Span};
use choir_runtime::kernel;
use serde_json::{Value, json};
use tower_lsp::jsonrpc::Result;
use tower_lsp::lsp_types::{self as lsp, Url};

use super::diagnostics::convert;
use super::document::Key;
use super::extensions::{BufferParams, WhyParams};
use super::interrupt::Interrupt;
use super::outbox::Outbox;
use super::owner::{Owner, refusal};
use super::progress::Progress;
use super::state::State;
use super::view::View;
use crate::ide::{actions, heat, lenses, output, span_range};
use crate::launch::results::Results;
use crate::launch::{Job, Lines, Request, Watcher, presented, run_comment};

/// How many findings the answer to a run lists. All are published.
const MOST_LISTED: usize = 20;

/// What a run or a profile of a kernel left to show.
#[derive(Default)]
pub(super) struct Run {
    pub(super) findings: Vec<Diagnostic>,
    /// A note for the end of the line of each of these ops.
    pub(super) values: Vec<(Span, String)>,
    results: Option<Arc<Results>>,
}

impl Run {
    /// Adds its findings to those of a check. What the check foresaw is then said once, as the run met it.
    pub(super) fn join(&self, analysis: &Analysis, found: &mut Vec<Diagnostic>) {
        let places = |one: &Diagnostic| {
            let spans = [one.span].into_iter().chain(one.related.iter().map(|(span, _)| *span));
            Vec::from_iter(spans.map(|span| analysis.range(span).start()))
        };
        for met in &self.findings {
            let own = places(met);
            found.retain(|foreseen| foreseen.code != met.code || !places(foreseen).iter().any(|at| own.contains(at)));
        }
        found.extend_from_slice(&self.findings);
    }
}

impl Owner {
    /// Does long work on the launch of a kernel, under a progress bar.
    async fn with_launch<T: Send + 'static>(
        &self,
        uri: &Url,
        (verb, entry): (&str, String),
        work: impl FnOnce(Request, &Lines, &AtomicBool, &(dyn Fn(u64, u64) + Sync)) -> std::result::Result<T, kernel::Error>
        + Send
        + 'static,
    ) -> Result<(T, Interrupt)> {
        let title = format!("{verb} @{}", excerpt(&entry));
        let prepare = move |view: &View, outbox: &Outbox| {
            let (_, program) = output::program(&view.analysis, &entry, FunctionKind::Kernel).map_err(refusal)?;
            let folder = view.path.as_deref().and_then(Path::parent).unwrap_or(Path::new("."));
            let request =
                Request::of_comment(&view.analysis, &program, folder).map_err(|it| refusal(it.to_string()))?;
            Ok((
                request,
                Lines::new(&view.analysis, &program),
                view.client.shows_progress.then(|| outbox.progress(title)),
            ))
        };
        let run = |(request, lines, progress): (Request, Lines, Option<Progress>), cancel: &AtomicBool| {
            let report = |done, all| progress.iter().for_each(|progress| progress.report(done, all));
            work(request, &lines, cancel, &report).map_err(|error| refusal(error.to_string()))
        };
        self.interruptible(uri.clone(), prepare, run).await
    }

    pub(super) async fn run(&self, uri: Url, entry: String) -> Result<Value> {
        let name = excerpt(&entry);
        let run = self.with_launch(&uri, ("Running", entry), |request, _, cancel, progress| {
            let kernel = request.program.entry().span;
            let done = run_comment(request, cancel, progress)?;
            Ok((kernel, done.results.as_ref().map(|(_, results)| results.overviews()), done))
        });
        let ((kernel, buffers, mut done), interrupt) = run.await?;
        self.conclude(uri, &interrupt, move |state, view| {
            let (analysis, findings) = (&view.analysis, presented(&view.analysis, done.findings));
            let (thread, results) = done.results.unzip();
            let answer = json!({
                "summary": done.summary,
                "findings": findings.len(),
                "diagnostics": Vec::from_iter(findings.iter().take(MOST_LISTED).map(|found| convert(&view, found))),
                "madeUp": results.as_ref().and_then(|results| results.job.made_up.as_ref()),
                "buffers": buffers.unwrap_or_default(),
            });
            if !view.client.has_commands {
                state.show_summary(&format!("@{name}: {}\n{}", counted(findings.len(), "finding"), done.summary));
            }
            // A constant's line has its value already.
            done.values.retain(|&(op, _)| analysis.slice(span_range(analysis, op)) != OpKind::Constant.name());
            done.values.extend(thread.map(|thread| (kernel, format!("values of {thread}"))));
            state.show_run(&view.uri, Run { findings, values: done.values, results: results.map(Arc::new) });
            answer
        })
        .await
    }

    pub(super) async fn profile(&self, uri: Url, entry: String) -> Result<Value> {
        let name = excerpt(&entry);
        let profile = self.with_launch(&uri, ("Profiling", entry), |request, lines, cancel, progress| {
            let job = Job::new(request, Some(cancel))?;
            if let Some(refused) = job.refusal() {
                return Err(kernel::Error::Launch(refused.message));
            }
            Ok((job.profile(lines, Watcher { cancel: Some(cancel), progress: Some(progress) })?, job.made_up))
        });
        let ((mut profile, made_up), interrupt) = profile.await?;
        self.conclude(uri, &interrupt, move |state, view| {
            let findings = presented(&view.analysis, std::mem::take(&mut profile.findings));
            let (lines, summary) = (heat::lines(&profile), heat::summary(&profile));
            if !view.client.has_workbench {
                state.show_summary(&format!("@{name}: {summary}"));
            }
            let values =
                lines.iter().filter(|line| !line.note.is_empty()).map(|it| (it.span, it.note.clone())).collect();
            let total = heat::counts(&profile.total);
            let answer = json!({
                "summary": summary,
                "findings": findings.len(),
                "madeUp": made_up,
                "lines": lines,
                "total": total,
            });
            state.show_run(&view.uri, Run { findings, values, results: None });
            answer
        })
        .await
    }

    pub(super) async fn add_launch(&self, uri: Url, entry: String) -> Result<()> {
        let task = ("Finding a launch for", entry.clone());
        let (flags, interrupt) = self.with_launch(&uri, task, |it, _, cancel, _| it.fitted_flags(Some(cancel))).await?;
        self.conclude(uri, &interrupt, move |state, view| {
            if actions::has_lost_bytes(&view.analysis) {
                return Err(refusal(actions::LOST_BYTES));
            }
            let comment =
                view.analysis.entry_named(&entry).map(|it| lenses::launch_comment(&view.analysis, it, &flags));
            let edit = view.workspace_edit(Vec::from_iter(comment));
            state
                .outbox
                .request::<lsp::request::ApplyWorkspaceEdit>(lsp::ApplyWorkspaceEditParams { label: None, edit });
            Ok(())
        })
        .await?
    }

    pub(super) async fn buffer(
        &self,
        BufferParams { text_document, parameter, width, at }: BufferParams,
    ) -> Result<Value> {
        let read = move |results: Arc<Results>, _: &AtomicBool| {
            let table = results.table(parameter, width).ok_or_else(|| refusal("the last run has no such buffer"))?;
            Ok(at.map_or_else(|| json!(table.map()), |at| json!(table.page(at))))
        };
        Ok(self.interruptible(text_document.uri, |view, _| last_results(view), read).await?.0)
    }

    pub(super) async fn why(&self, WhyParams { text_document, expression, depth }: WhyParams) -> Result<Value> {
        let prepare = |view: &View, _: &Outbox| {
            last_results(view).map(|results| (Lines::new(&view.analysis, &results.job.request.program), results))
        };
        let ask = move |(lines, results): (Lines, Arc<Results>), cancel: &AtomicBool| {
            Ok(json!({"steps": results.why(&expression, depth, &lines, cancel).map_err(refusal)?}))
        };
        Ok(self.interruptible(text_document.uri, prepare, ask).await?.0)
    }
}

fn last_results(view: &View) -> Result<Arc<Results>> {
    view.run.results.clone().ok_or_else(|| refusal("these results are out of date; run the kernel again"))
}

impl State {
    pub(super) fn show_run(&mut self, uri: &Url, run: Run) {
        let key = Key::of(uri);
        if let Some(document) = self.documents.get_mut(&key) {
            document.run = Arc::new(run);
            self.changed.insert(key);
            self.refresh_hints();
        }
    }

    /// For a client that shows no results by itself.
    fn show_summary(&self, message: &str) {
        self.outbox.show(lsp::MessageType::INFO, message.trim_end().to_owned());
    }
}
