//! Opens the session that a launch configuration describes, and keeps its breakpoints.

use std::path::{Path, PathBuf};

use emmy_dap_types::events::{BreakpointEventBody, Event, ThreadEventBody};
use emmy_dap_types::requests::SetBreakpointsArguments;
use emmy_dap_types::types::{Breakpoint, BreakpointEventReason, OutputEventCategory, ThreadEventReason};
use serde::Deserialize;
use serde_json::{Value, json};

use super::adapter::{Adapter, THREAD, Then};
use super::client::Answer;
use super::motion::Move;
use crate::launch::debug::{Motion, Session, Target};
use crate::project::config::Configs;
use crate::project::{files, words};

#[derive(Clone, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct Configuration {
    pub(super) program: PathBuf,
    entry: Option<String>,
    args: Option<Words>,
    thread: Option<Value>,
    #[serde(default)]
    stop_on_entry: bool,
    #[serde(default)]
    pub(super) no_debug: bool,
}

#[derive(Clone, Deserialize)]
#[serde(untagged, expecting = "`args` is a list of strings, or one string of flags")]
enum Words {
    Split(Vec<String>),
    Line(String),
}

/// A breakpoint as the client asked for it.
pub(super) struct Wanted {
    pub(super) id: i64,
    line: u32,
    condition: Option<String>,
}

impl Configuration {
    fn open(&self) -> Result<Session, String> {
        let path = &self.program;
        let name = path.file_name().unwrap_or_default().to_string_lossy();
        let bytes = files::read_source(path).map_err(|error| format!("cannot read {}: {error}", path.display()))?;
        let config = Configs::default().for_file(path).map_err(|problem| problem.to_string())?;
        let flags = match self.args.clone() {
            None => Vec::new(),
            Some(Words::Split(words)) => words,
            Some(Words::Line(line)) => words::split(&line).ok_or("`args` has an unclosed quote")?,
        };
        let thread = self.thread.as_ref().map(|it| it.as_str().map_or_else(|| it.to_string(), str::to_owned));
        // An editor that asks for these passes on an empty answer.
        let [entry, thread] = [&self.entry, &thread].map(|given| given.as_deref().filter(|text| !text.is_empty()));
        let source = config.source_of_bytes(&name, bytes);
        let session = Session::open(source, path.parent().unwrap_or(path), &Target { entry, flags: &flags, thread });
        session.map_err(|why| format!("cannot debug {name}: {why}"))
    }
}

fn is_same_file(a: &Path, b: &Path) -> bool {
    dunce::canonicalize(a).is_ok_and(|a| dunce::canonicalize(b).is_ok_and(|b| a == b))
}

impl Adapter {
    /// The client sends its breakpoints only after this, so each can be judged at once.
    pub(super) fn launch(&mut self, mut configuration: Configuration) -> Result<(Value, Then), String> {
        if self.configuration.is_some() {
            return Err("a kernel is launched already; use `restart`".to_owned());
        }
        let program = self.client.path(&configuration.program.to_string_lossy());
        configuration.program = std::path::absolute(program).map_err(|_| "`program` must name a .choir file")?;
        self.open(configuration)?;
        self.client.send_event(Event::Initialized);
        // Helix cannot go on from its first stop without this.
        self.client
            .send_event(Event::Thread(ThreadEventBody { reason: ThreadEventReason::Started, thread_id: THREAD }));
        Ok((Value::Null, if self.is_configured { self.first_move() } else { None }))
    }

    fn open(&mut self, configuration: Configuration) -> Result<(), String> {
        let session = configuration.open()?;
        if let Some(flags) = session.made_up() {
            let text =
                format!("The launch is made up. To choose one, put this above the kernel:\n// choir: run {flags}");
            self.client.print(OutputEventCategory::Console, &text, None);
        }
        (self.thread_name, self.session, self.configuration) =
            (session.thread_name(), Some(session), Some(configuration));
        Ok(())
    }

    pub(super) fn configured(&mut self) -> Then {
        if std::mem::replace(&mut self.is_configured, true) { None } else { self.first_move() }
    }

    fn first_move(&self) -> Then {
        match &self.configuration {
            None => None,
            Some(wanted) if wanted.stop_on_entry && !wanted.no_debug => Some(Move::Enter),
            Some(_) => Some(Move::Go(Motion::Continue)),
        }
    }

    /// Reads the file again.
    pub(super) fn restart(&mut self) -> Result<(Value, Then), String> {
        self.open(self.configuration.clone().ok_or("launch a kernel first")?)?;
        for breakpoint in self.place_breakpoints() {
            self.client.send_event(Event::Breakpoint(BreakpointEventBody {
                reason: BreakpointEventReason::Changed,
                breakpoint,
            }));
        }
        Ok((Value::Null, self.first_move()))
    }

    pub(super) fn set_breakpoints(&mut self, arguments: SetBreakpointsArguments) -> Answer {
        self.session()?;
        let (asked, path) = (arguments.breakpoints.unwrap_or_default(), arguments.source.path.unwrap_or_default());
        if !is_same_file(&self.client.path(&path), &self.program()) {
            let elsewhere =
                Breakpoint { message: Some("another file is being debugged".to_owned()), ..Breakpoint::default() };
            return Ok(json!({"breakpoints": vec![elsewhere; asked.len()]}));
        }
        let wanted = |(asked, id): (emmy_dap_types::types::SourceBreakpoint, i64)| Wanted {
            id,
            line: self.client.our_line(asked.line),
            condition: asked.condition,
        };
        self.breakpoints = asked.into_iter().zip(1..).map(wanted).collect();
        let placed = self.place_breakpoints();
        // Editors show the reason in a tooltip at best, and a breakpoint that never stops looks like a clean run.
        let program = self.program();
        for (placed, wanted) in placed.iter().zip(&self.breakpoints).filter(|(_, wanted)| wanted.condition.is_some()) {
            if let Some(why) = &placed.message {
                let text = format!("The breakpoint on line {} is ignored: {why}", wanted.line);
                self.client.print(OutputEventCategory::Important, &text, Some((&program, wanted.line)));
            }
        }
        Ok(json!({"breakpoints": placed}))
    }

    fn place_breakpoints(&mut self) -> Vec<Breakpoint> {
        let wanted: Vec<_> = self.breakpoints.iter().map(|each| (each.line, each.condition.as_deref())).collect();
        let lines = self.session.as_mut().map(|session| session.set_breakpoints(&wanted)).unwrap_or_default();
        let placed = |(line, wanted): (Result<u32, String>, &Wanted)| Breakpoint {
            id: Some(wanted.id),
            verified: line.is_ok(),
            line: Some(self.client.line(*line.as_ref().unwrap_or(&wanted.line))),
            message: line.err(),
            ..Breakpoint::default()
        };
        lines.into_iter().zip(&self.breakpoints).map(placed).collect()
    }
}
