//! Draws a fragment stage for the editor.

use std::path::{Path, PathBuf};
use std::sync::atomic::AtomicBool;
use std::time::Duration;

use base64::Engine;
use choir_compiler::diagnostic::Diagnostic;
use choir_compiler::ir::FunctionKind;
use choir_compiler::{Program, Target};
use choir_runtime::shader::{self, Preview, Scene, SceneProblem};
use tower_lsp::jsonrpc::Result;

use super::extensions::{PreviewParams, PreviewResult, PreviewSize};
use super::outbox::Outbox;
use super::owner::Owner;
use super::view::View;
use crate::ide::output;
use crate::project::{files, scenes};
use crate::report::located;

const PREVIEW_SIZE: [u32; 2] = [512, 512];
const PREVIEW_TIME: Duration = Duration::from_secs(3);

impl Owner {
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
                Err(NoPicture::Source(found)) => (None, found.first().map(|it| located(&view.analysis, it))),
            };
            PreviewResult { version: view.version, png, problem }
        })
        .await
    }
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
        let path = view.path.as_deref().and_then(scenes::beside);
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
            Err(shader::Error::Cancelled | shader::Error::TimedOut) => Err(NoPicture::Problem(format!(
                "drawing took more than {} seconds; make the scene smaller, or use `choir render`",
                PREVIEW_TIME.as_secs()
            ))),
        }
    }
}
