//! Work beyond a query: opening an output, running a kernel and drawing a stage. The last two hold no snapshot.

use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use base64::Engine;
use choir_compiler::diagnostic::{Diagnostic, counted, excerpt};
use choir_compiler::ir::FunctionKind;
use choir_compiler::{Program, Span, Target};
use choir_runtime::shader::{self, Preview, Scene, SceneProblem};
use serde_json::{Value, json};
use tempfile::TempDir;
use tower_lsp::jsonrpc::{Error, Result};
use tower_lsp::lsp_types::{self as lsp, Url};

use super::document::Key;
use super::extensions::{PreviewParams, PreviewResult, PreviewSize, RUN_COMMAND, SHOW_OUTPUT_COMMAND};
use super::owner::{OnEdit, Owner, not_open, refusal};
use super::requests::output_named;
use super::state::State;
use super::transport::{Outbox, Progress};
use super::view::View;
use crate::commands::run::{presented, run_comment};
use crate::ide::lenses;
use crate::ide::output::{self, Output};
use crate::project::files;

const PREVIEW_SIZE: [u32; 2] = [512, 512];
const PREVIEW_TIME: Duration = Duration::from_secs(3);

/// What a run of a kernel left to show.
#[derive(Default)]
pub(super) struct Run {
    pub(super) findings: Vec<Diagnostic>,
    /// What one thread computed, by the name of each op.
    pub(super) values: Vec<(Span, String)>,
}

/// A flag that an edit sets, as does dropping this when the client cancels the request.
#[derive(Default)]
struct Interrupt(Arc<AtomicBool>);

impl Drop for Interrupt {
    fn drop(&mut self) {
        self.0.store(true, Ordering::Relaxed);
    }
}

impl Owner {
    pub(super) async fn execute(&self, params: lsp::ExecuteCommandParams) -> Result<Option<Value>> {
        let argument = |position: usize| params.arguments.get(position).and_then(Value::as_str);
        let required = |position| argument(position).ok_or_else(|| Error::invalid_params("an argument is missing"));
        let uri = Url::parse(required(0)?).map_err(|error| Error::invalid_params(error.to_string()))?;
        match params.command.as_str() {
            SHOW_OUTPUT_COMMAND => {
                let (output, entry) = (output_named(required(1)?)?, argument(2).map(str::to_owned));
                self.show_output(uri, output, entry).await.map(|()| None)
            }
            RUN_COMMAND => self.run(uri, required(1)?.to_owned()).await.map(Some),
            other => Err(Error::invalid_params(format!("there is no command `{other}`"))),
        }
    }

    /// Takes what `prepare` needs from a snapshot, lets go of that, and then does the long `work`.
    async fn interruptible<P, T: Send + 'static>(
        &self,
        uri: Url,
        prepare: impl FnOnce(&View, &Outbox) -> Result<P> + Send + 'static,
        work: impl FnOnce(P, &AtomicBool) -> Result<T> + Send + 'static,
    ) -> Result<(T, Interrupt)> {
        let interrupt = Interrupt::default();
        let flag = interrupt.0.clone();
        let done = self.ask(move |state, reply| {
            let Some(document) = state.documents.get_mut(&Key::of(&uri)) else {
                _ = reply.send(Err(not_open(&uri)));
                return;
            };
            document.interrupt_on_edit(&flag);
            let view = document.view(state.client, state.options, OnEdit::Cancels);
            let outbox = state.outbox.clone();
            state.answer(reply, move || {
                let prepared = view.unless_edited(|view| prepare(view, &outbox))?;
                drop(view);
                let result = work(prepared, &flag);
                if flag.load(Ordering::Relaxed) { Err(Error::content_modified()) } else { result }
            });
        });
        Ok((done.await?, interrupt))
    }

    /// Finishes interruptible work on the version that it was done for.
    async fn conclude<T: Send + 'static>(
        &self,
        uri: Url,
        interrupt: &Interrupt,
        finish: impl FnOnce(&mut State, View) -> T + Send + 'static,
    ) -> Result<T> {
        let flag = interrupt.0.clone();
        self.ask(move |state, reply| {
            let view = state.view(&uri, OnEdit::Cancels).filter(|_| !flag.load(Ordering::Relaxed));
            _ = reply.send(view.map(|view| finish(state, view)).ok_or_else(Error::content_modified));
        })
        .await
    }

    /// Runs a kernel as its comment says. What the run finds is shown until the next edit.
    async fn run(&self, uri: Url, entry: String) -> Result<Value> {
        let title = format!("Running @{}", excerpt(&entry));
        let prepare = move |view: &View, outbox: &Outbox| {
            let (kernel, program) = output::program(&view.analysis, &entry, FunctionKind::Kernel).map_err(refusal)?;
            let no_comment =
                || refusal("put a comment such as `// choir: run --grid 1 --block 64 --arg iota:64` above it");
            let words = lenses::run_arguments(&view.analysis, kernel).ok_or_else(no_comment)?.to_owned();
            let folder = view.path.as_deref().and_then(Path::parent).unwrap_or(Path::new(".")).to_owned();
            Ok((program, words, folder, view.client.shows_progress.then(|| outbox.progress(title))))
        };
        let run = |(program, words, folder, progress): (Program, String, PathBuf, Option<Progress>),
                   cancel: &AtomicBool| {
            let report = |done, all| progress.iter().for_each(|progress| progress.report(done, all));
            run_comment(&program, &words, &folder, cancel, &report).map_err(refusal)
        };
        let (done, interrupt) = self.interruptible(uri.clone(), prepare, run).await?;
        self.conclude(uri, &interrupt, move |state, view| {
            let (key, findings) = (Key::of(&view.uri), presented(&view.analysis, done.findings));
            let result = json!({"summary": done.summary, "findings": findings.len()});
            if !view.client.has_commands {
                let message = format!("{}\n{}", counted(findings.len(), "finding"), done.summary);
                state.outbox.show(lsp::MessageType::INFO, message.trim_end().to_owned());
            }
            if let Some(document) = state.documents.get_mut(&key) {
                document.run = Arc::new(Run { findings, values: done.values });
            }
            state.changed.insert(key);
            state.refresh_hints();
            result
        })
        .await
    }

    pub(super) async fn preview(&self, params: PreviewParams) -> Result<PreviewResult> {
        let (uri, entry) = (params.text_document.uri, params.entry);
        let size = params.size.map_or(PREVIEW_SIZE, |size| match size {
            PreviewSize::Square(side) => [side; 2],
            PreviewSize::Sides(sides) => sides,
        });
        let prepare = move |view: &View, _: &Outbox| Ok(Drawing::new(view, &entry));
        let draw = move |drawing: std::result::Result<Drawing, String>, cancel: &AtomicBool| {
            Ok(drawing.map_err(NoPicture::Problem).and_then(|drawing| drawing.draw(size, cancel)))
        };
        let (drawn, interrupt) = self.interruptible(uri.clone(), prepare, draw).await?;
        self.conclude(uri, &interrupt, |_, view| {
            let (png, problem) = match drawn {
                Ok((png, warning)) => (Some(png), warning),
                Err(NoPicture::Problem(problem)) => (None, Some(problem)),
                Err(NoPicture::Source(found)) => (None, found.first().map(|it| output::located(&view.analysis, it))),
            };
            PreviewResult { version: view.version, png, problem }
        })
        .await
    }

    /// Writes the output to a temporary file, and asks the client to open that.
    async fn show_output(&self, uri: Url, output: Output, entry: Option<String>) -> Result<()> {
        self.ask(move |state, reply| {
            let ready = state.view(&uri, OnEdit::Cancels).ok_or_else(|| not_open(&uri));
            let (ready, outbox) = (ready.and_then(|view| Ok((view, state.scratch()?))), state.outbox.clone());
            state.answer(reply, move || {
                let (view, folder) = ready?;
                let shown = view.unless_edited(|view| Ok(output::output(&view.analysis, output, entry.as_deref())))?;
                if shown.text.is_empty() {
                    return Err(refusal(shown.problem.unwrap_or_default()));
                }
                let parts = [view.analysis.name().trim_end_matches(".choir")].into_iter().chain(entry.as_deref());
                let stem = Vec::from_iter(parts).join("-").replace(|c: char| !c.is_alphanumeric() && c != '-', "_");
                let path =
                    folder.path().join(format!("{}.{}", &stem[..stem.floor_char_boundary(100)], output.extension()));
                files::write(&path, shown.text.as_bytes()).map_err(|error| cannot_write(&path, &error))?;
                match Url::from_file_path(&path).ok().filter(|_| view.client.shows_documents) {
                    Some(uri) => outbox.request::<lsp::request::ShowDocument>(lsp::ShowDocumentParams {
                        uri,
                        external: None,
                        take_focus: Some(true),
                        selection: None,
                    }),
                    None => outbox.show(lsp::MessageType::INFO, format!("The output is in {}", path.display())),
                }
                Ok(())
            });
        })
        .await
    }
}

impl State {
    fn scratch(&mut self) -> Result<Arc<TempDir>> {
        if !self.options.trusted {
            return Err(refusal("nothing is written in a workspace that is not trusted"));
        }
        let new =
            || TempDir::with_prefix("choir-").map(Arc::new).map_err(|it| cannot_write(&std::env::temp_dir(), &it));
        let folder = self.scratch.take().map_or_else(new, Ok)?;
        Ok(self.scratch.insert(folder).clone())
    }
}

fn cannot_write(path: &Path, error: &std::io::Error) -> Error {
    refusal(format!("cannot write {}: {error}", path.display()))
}

struct Drawing {
    fragment: Program,
    /// `NAME.toml` beside `NAME.choir`, with the stages that it may name.
    scene: Option<(PathBuf, Vec<Program>)>,
    /// Why a stage is not among those.
    missing_stage: Option<String>,
}

enum NoPicture {
    Problem(String),
    Source(Vec<Diagnostic>),
}

impl Drawing {
    fn new(view: &View, entry: &str) -> std::result::Result<Drawing, String> {
        let analysis = &view.analysis;
        let (_, fragment) = output::program(analysis, entry, FunctionKind::Fragment)?;
        let is_scene = |path: &PathBuf| path.is_file() && !path.ends_with(crate::project::config::FILE_NAME);
        let path = view.path.as_ref().map(|path| path.with_extension("toml")).filter(is_scene);
        let (mut stages, mut missing_stage) = (Vec::new(), None);
        for stage in path.iter().flat_map(|_| analysis.entries_for(Target::Host)) {
            match output::program_of(analysis, stage) {
                Ok(program) => stages.push(program),
                Err(why) => missing_stage = missing_stage.or(Some(why)),
            }
        }
        Ok(Drawing { fragment, scene: path.map(|path| (path, stages)), missing_stage })
    }

    /// The PNG in base64, and a warning about the scene.
    fn draw(self, size: [u32; 2], cancel: &AtomicBool) -> std::result::Result<(String, Option<String>), NoPicture> {
        let (path, stages) = self.scene.as_ref().map(|(path, stages)| (path.as_path(), stages.as_slice())).unzip();
        let name = path.and_then(Path::file_name).unwrap_or_default().display();
        let in_scene = |problem: &SceneProblem| format!("{name}:{}: {problem}", problem.place.line);
        let read = |path: &Path| {
            let contents = files::read_source(path).map_err(|error| format!("cannot read {name}: {error}"))?;
            Scene::parse(&contents, path.parent().unwrap_or(path)).map_err(|problem| in_scene(&problem))
        };
        let scene = path.map(read).transpose().map_err(NoPicture::Problem)?;
        let scene = scene.as_ref().zip(stages);
        match (Preview { fragment: &self.fragment, scene, size, time_limit: PREVIEW_TIME, cancel }).draw() {
            Ok(picture) => Ok((
                base64::engine::general_purpose::STANDARD.encode(picture.png),
                picture.warnings.first().map(in_scene),
            )),
            Err(shader::Error::Source(found)) => Err(NoPicture::Source(found)),
            Err(shader::Error::Scene(problem)) => {
                Err(NoPicture::Problem(self.missing_stage.clone().unwrap_or_else(|| in_scene(&problem))))
            }
            Err(shader::Error::Cancelled | shader::Error::TimedOut) => {
                Err(NoPicture::Problem(format!("drawing took more than {} seconds", PREVIEW_TIME.as_secs())))
            }
        }
    }
}
