//! `choir render`

mod vulkan;

use std::path::{Path, PathBuf};
use std::sync::atomic::AtomicBool;
use std::time::{Duration, Instant};

use choir_compiler::Program;
use choir_compiler::diagnostic::Severity;
use choir_compiler::diagnostic::codes::SCENE;
use choir_compiler::ir::FunctionKind;
use choir_runtime::kernel::Options;
use choir_runtime::shader::{self, Error, Renderer, Scene, SceneProblem};

use super::input::Input;
use super::inspect::{Inspected, Questions};
use super::launch::{self, CPU};
use super::progress::Progress;
use super::{Failure, Outcome, Status, terminal};
use crate::launch::Lines;
use crate::launch::question::Reader;
use crate::project::files;
use crate::report::Format;

pub(super) const STAGE: &str = "vertex or fragment stage";
const SIZE_WITHOUT_SCENE: [u32; 2] = [512, 512];

#[derive(clap::Args)]
pub(super) struct Args {
    /// A source file, or `-` for standard input
    file: PathBuf,
    /// What to draw [default: a fragment stage over the whole image]
    #[arg(long, value_name = "SCENE.toml")]
    scene: Option<PathBuf>,
    /// The image to write, or `-` for standard output
    #[arg(short, long, value_name = "OUT.png")]
    output: PathBuf,
    /// The fragment stage to draw without a scene, if the file has several
    #[arg(long, value_name = "NAME", conflicts_with = "scene")]
    entry: Option<String>,
    /// The size in pixels [default: the scene's, else 512x512]
    #[arg(long, value_name = "WxH", value_parser = size)]
    size: Option<[u32; 2]>,
    /// Draw this many more frames, and print their median time
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u32).range(1..))]
    frames: Option<u32>,
    /// Show how the pixel in this column and row got its colour
    #[arg(long, value_name = "X,Y", value_parser = pixel)]
    why: Option<[u32; 2]>,
    /// The pixel that --print looks at [default: that of --why, else the middle one]
    #[arg(long, value_name = "X,Y", value_parser = pixel, requires = "print", conflicts_with = "why")]
    pixel: Option<[u32; 2]>,
    #[command(flatten)]
    questions: Questions,
    #[arg(long, value_enum, default_value_t)]
    device: Device,
    /// The Vulkan device, by its number or a part of its name [default: the most capable]
    #[arg(long, value_name = "DEVICE")]
    gpu: Option<String>,
    /// Also draw on the CPU, and fail if the pictures differ
    #[arg(long)]
    compare: bool,
    #[arg(long, value_enum, default_value_t)]
    format: Format,
}

#[derive(Clone, Copy, Default, PartialEq, Eq, clap::ValueEnum)]
enum Device {
    /// This machine's cores
    #[default]
    Cpu,
    /// A GPU, through its Vulkan driver
    Vulkan,
}

/// What is drawn.
enum Subject {
    /// With the stages that it may name.
    Scene(Scene, Vec<Program>),
    /// Over a whole image of this size.
    Fragment(Program, [u32; 2]),
}

impl Subject {
    fn renderer(&self) -> Result<Renderer, Error> {
        match self {
            Subject::Scene(scene, stages) => Renderer::new(scene, stages),
            Subject::Fragment(fragment, size) => Renderer::without_scene(fragment, *size),
        }
    }
}

fn pixel(text: &str) -> Result<[u32; 2], &'static str> {
    let parsed = text.split_once(',').and_then(|(x, y)| Some([x.trim().parse().ok()?, y.trim().parse().ok()?]));
    parsed.ok_or("expected a column and a row, as in 16,16")
}

fn size(text: &str) -> Result<[u32; 2], String> {
    let (width, height) = text.split_once(['x', ',']).unwrap_or((text, text));
    let (Ok(width), Ok(height)) = (width.parse(), height.parse()) else {
        return Err("expected a width and a height, as in 640x480".to_owned());
    };
    shader::check_size([width, height]).map(|()| [width, height])
}

pub(super) fn run(args: &Args) -> Outcome {
    args.scene.iter().chain([&args.file]).try_for_each(|input| terminal::keep_apart(input, &args.output))?;
    if args.output.extension().is_some_and(|extension| !extension.eq_ignore_ascii_case("png")) {
        terminal::warning(format_args!("{} will hold a PNG image, whatever its name says", args.output.display()));
    }
    if args.output == Path::new("-") && (args.why.is_some() || args.questions.prints()) {
        return Err("`--why` and `--print` need standard output; give `-o` a file".to_owned().into());
    }
    if args.device == Device::Cpu && (args.gpu.is_some() || args.compare) {
        return Err("`--gpu` and `--compare` need `--device vulkan`".to_owned().into());
    }
    if args.device != Device::Cpu && (args.why.is_some() || args.questions.prints()) {
        return Err("`--why` and `--print` need `--device cpu`".to_owned().into());
    }
    let input = Input::open(&args.file, |_| ())?;
    input.require_no_errors(args.format)?;
    let subject = match &args.scene {
        Some(path) => with_scene(args, &input, path)?,
        None => {
            let entry = input.entry(args.entry.as_deref(), "fragment stage", |kind| kind == FunctionKind::Fragment)?;
            let fragment = input.program(entry, shader::TITLE, args.format)?;
            let size = args.size.unwrap_or(SIZE_WITHOUT_SCENE);
            shader::check_memory(size)?;
            Subject::Fragment(fragment.clone(), size)
        }
    };
    if args.device == Device::Vulkan {
        return vulkan::draw(args, &input, &subject);
    }
    let mut renderer = subject.renderer().map_err(|error| fail(args, &input, error))?;
    renderer.warnings.iter().try_for_each(|warning| report(args, Severity::Warning, warning))?;
    let [width, height] = renderer.size();
    let asked @ [x, y] = args.why.or(args.pixel).unwrap_or([width / 2, height / 2]);
    if x >= width || y >= height {
        return Err(format!("there is no pixel ({x}, {y}): the image is {width}x{height}").into());
    }
    let display = Progress::new("rows");
    let mut frame = || {
        let start = Instant::now();
        renderer.draw_watched(&AtomicBool::new(false), &|done, all| display.show(done, all)).map(|()| start.elapsed())
    };
    let times = frame().and_then(|_| (0..args.frames.unwrap_or(0)).map(|_| frame()).collect::<Result<Vec<_>, _>>());
    display.clear();
    let times = times.map_err(|error| fail(args, &input, error))?;
    terminal::write(&args.output, renderer.image().to_png())?;
    if let Some(time) = median_milliseconds(times) {
        terminal::note(format_args!("{time:.3} ms a frame"));
    }
    let findings = input.source.presented(renderer.nans().map_err(|error| fail(args, &input, error))?);
    input.report(if args.output == Path::new("-") { Format::Human } else { args.format }, &findings)?;
    if args.why.is_some() || args.questions.prints() {
        inspect(args, &input, &renderer, asked)?;
    }
    Ok(if findings.iter().any(|finding| finding.is_error()) { Status::Findings } else { Status::Fine })
}

fn median_milliseconds(mut times: Vec<Duration>) -> Option<f64> {
    times.sort();
    times.get(times.len() / 2).map(|median| 1000.0 * median.as_secs_f64())
}

fn inspect(args: &Args, input: &Input, renderer: &Renderer, pixel @ [x, y]: [u32; 2]) -> Result<(), Failure> {
    let Some((kernel, run)) = renderer.fragment(pixel).map_err(|error| fail(args, input, error))? else {
        terminal::note(format_args!("no triangle is drawn at pixel ({x}, {y}); it has the clear colour"));
        return Ok(());
    };
    let (lines, format) = (&Lines::new(&input.source, kernel.program()), args.format);
    let options = Options::default();
    let inspected = Inspected { kernel: &kernel, run: &run, options, lines, format, pixel: Some(pixel) };
    let failure = |error| launch::failure(input, format, CPU, error);
    if args.questions.prints() {
        inspected.print(&args.questions.read(Reader { program: kernel.program(), lines })?)?.map_err(failure)?;
    }
    if args.why.is_some() {
        inspected.print_steps(&kernel.why(&run, (0, 0..4), args.questions.depth, &options).map_err(failure)?)?;
    }
    Ok(())
}

fn with_scene(args: &Args, input: &Input, path: &Path) -> Result<Subject, Failure> {
    let contents = files::read_source(path).map_err(|error| format!("cannot read {}: {error}", path.display()))?;
    let folder = path.parent().unwrap_or(Path::new(""));
    let mut scene = Scene::parse(&contents, folder).map_err(|problem| fail(args, input, problem.into()))?;
    scene.texture_files.iter().try_for_each(|texture| terminal::keep_apart(texture, &args.output))?;
    scene.size = args.size.unwrap_or(scene.size);
    shader::check_memory(scene.size)?;
    let mut stages = Vec::new();
    for entry in input.entries(None, STAGE, FunctionKind::is_stage)? {
        match input.source.program_of(entry) {
            Ok(program) => stages.push(program.clone()),
            Err(why) if scene.stage_names().any(|name| name == input.source.summary(entry).name) => {
                return Err(input.fail(args.format, &why.diagnostics(shader::TITLE)));
            }
            Err(_) => {}
        }
    }
    Ok(Subject::Scene(scene, stages))
}

fn fail(args: &Args, input: &Input, error: Error) -> Failure {
    match error {
        Error::Source(diagnostics) => input.fail(args.format, &diagnostics),
        Error::Scene(problem) if problem.unreadable => located(args, &problem).into(),
        Error::Scene(problem) => report(args, Severity::Error, &problem).err().unwrap_or(Failure::Findings),
        Error::Cancelled | Error::TimedOut => unreachable!("only a preview is stopped"),
    }
}

fn scene_name(args: &Args) -> String {
    args.scene.as_deref().unwrap_or(Path::new("")).display().to_string()
}

fn located(args: &Args, problem: &SceneProblem) -> String {
    format!("{}:{}:{}: {problem}", scene_name(args), problem.place.line, problem.place.column)
}

fn report(args: &Args, severity: Severity, problem: &SceneProblem) -> Result<(), Failure> {
    match (args.format, severity) {
        (Format::Json, _) => {
            let (line, column) = (problem.place.line, problem.place.column);
            let record = serde_json::json!({
                "file": scene_name(args), "severity": severity.word(), "code": SCENE.name, "message": problem.to_string(),
                "line": line, "column": column, "end_line": line, "end_column": column,
            });
            return terminal::print(format!("{record}\n"));
        }
        (_, Severity::Error) => terminal::error(located(args, problem)),
        _ => terminal::warning(located(args, problem)),
    }
    Ok(())
}
