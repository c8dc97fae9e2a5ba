//! For authors of passes: the sections of a log, and the reduction of a finding.

use std::path::PathBuf;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use choir_compiler::Source;
use choir_compiler::diagnostic::{codes, excerpt};
use tower_lsp::jsonrpc::{Error, Result};
use tower_lsp::lsp_types::Url;

use super::extensions::{ReduceParams, ReduceResult, SectionParams, SectionResult};
use super::outbox::Outbox;
use super::owner::{OnEdit, Owner, not_open, refusal};
use super::progress::Progress;
use super::view::View;
use crate::ide::actions::{LOST_BYTES, has_lost_bytes};
use crate::ide::passes;
use crate::project::config::{Config, Configs};
use crate::reduce::{Goal, Property, reduce};

/// What a reduction starts from.
struct Case {
    name: String,
    text: String,
    path: PathBuf,
    config: Arc<Config>,
    progress: Option<Progress>,
}

impl Owner {
    pub(super) async fn section(
        &self,
        SectionParams { text_document, section }: SectionParams,
    ) -> Result<SectionResult> {
        let answer = move |view: &View| {
            let (analysis, sections) = (&view.analysis, view.analysis.sections());
            let own = sections.get(section).ok_or_else(|| refusal("this file has no such section"))?;
            let [before, after] = passes::sides(analysis, &sections, section);
            Ok(Some(SectionResult { title: own.title(), text: analysis.slice(own.range.clone()), before, after }))
        };
        self.query(text_document.uri.clone(), OnEdit::Cancels, answer)
            .await?
            .ok_or_else(|| not_open(&text_document.uri))
    }

    pub(super) async fn show_changes(&self, uri: Url, section: usize) -> Result<()> {
        let changes = move |view: &View| {
            let text = passes::unified(&view.analysis, &view.analysis.sections(), section);
            if text.is_empty() { Err(refusal("this pass changed nothing but names and numbers")) } else { Ok(text) }
        };
        self.show_text(uri, Some(section.to_string()), "diff", changes).await
    }

    pub(super) async fn reduce(
        &self,
        ReduceParams { text_document, code, line }: ReduceParams,
    ) -> Result<ReduceResult> {
        let code = codes::find(&code).ok_or_else(|| refusal(format!("there is no code `{}`", excerpt(&code))))?;
        let prepare = move |view: &View, outbox: &Outbox| {
            let analysis = &view.analysis;
            if has_lost_bytes(analysis) {
                return Err(refusal(format!("{LOST_BYTES}; use `choir reduce`")));
            }
            let offset = analysis.line(line).map_or(0, |(start, _)| start);
            let section = analysis.sections().into_iter().find(|section| offset < section.range.end);
            let config = view.path.as_ref().map_or(Ok(Arc::default()), |path| Configs::default().for_file(path));
            Ok(Case {
                name: analysis.name().to_owned(),
                text: section.map_or_else(|| analysis.text(), |section| analysis.slice(section.range)),
                path: view.path.clone().unwrap_or_default(),
                config: config.map_err(|problem| refusal(problem.to_string()))?,
                progress: view.client.shows_progress.then(|| outbox.progress(format!("Reducing {}", code.name))),
            })
        };
        let work = move |case: Case, cancel: &AtomicBool| {
            let (source, goal) = (Source::new(&case.name, case.text), Goal::Keep(code, Box::default()));
            let found = Property::find(&source, &case.path, &case.config, &goal, Some(cancel)).map_err(refusal)?;
            let (text, property) =
                found.ok_or_else(|| refusal(format!("neither a check nor a launch reports `{}` here", code.name)))?;
            let holds = |text: &str| match cancel.load(Ordering::Relaxed) {
                true => Err(Error::content_modified()),
                false => property.holds(text).map_err(refusal),
            };
            let improved = |smaller: &str| {
                let removed = text.len().saturating_sub(smaller.len());
                case.progress.iter().for_each(|progress| progress.report(removed as u64, text.len() as u64));
                Ok(())
            };
            let folder = case.path.parent().unwrap_or(&case.path);
            Ok(ReduceResult { text: property.annotated(&reduce(&text, holds, improved)?, folder) })
        };
        Ok(self.interruptible(text_document.uri, prepare, work).await?.0)
    }
}
