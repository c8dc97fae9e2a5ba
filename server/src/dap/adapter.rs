//! The state of the adapter, and the way from a request to what handles it.

use std::ops::ControlFlow;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::path::PathBuf;

use choir_compiler::diagnostic::excerpt;
use crossbeam_channel::Sender;
use emmy_dap_types::requests::SetExceptionBreakpointsArguments;
use emmy_dap_types::types::{Capabilities, ExceptionBreakpointsFilter, Thread};
use serde_json::{Value, json};

use super::client::{Answer, Client, Request};
use super::inspect::Handle;
use super::launch::{Configuration, Wanted};
use super::motion::{Move, Moving};
use crate::launch::debug::{self, Motion, Session};

/// The client sees one thread: the chosen one.
pub(super) const THREAD: i64 = 1;
const FAULTS: &str = "faults";
pub(super) const INTERNAL_ERROR: &str = "the debugger failed; its standard error has the cause";

pub(super) enum Input {
    Message(serde_json::Result<Value>),
    /// `None` after a panic.
    Moved(Option<Box<(Session, Result<debug::Event, String>)>>),
    End,
}

pub(super) struct Adapter {
    pub(super) client: Client,
    pub(super) inputs: Sender<Input>,
    /// `None` before `launch`, and during a motion.
    pub(super) session: Option<Session>,
    pub(super) moving: Option<Moving>,
    pub(super) configuration: Option<Configuration>,
    pub(super) is_configured: bool,
    pub(super) breakpoints: Vec<Wanted>,
    pub(super) stops_on_faults: bool,
    pub(super) thread_name: String,
    /// The code and the text of the fault that it is stopped at.
    pub(super) fault: Option<(&'static str, String)>,
    /// What each `variablesReference` of this stop stands for, from 1.
    pub(super) handles: Vec<Handle>,
}

/// The motion that is to follow a response.
pub(super) type Then = Option<Move>;

impl Adapter {
    pub(super) fn new(inputs: Sender<Input>) -> Adapter {
        Adapter {
            client: Client::default(),
            inputs,
            session: None,
            moving: None,
            configuration: None,
            is_configured: false,
            breakpoints: Vec::new(),
            stops_on_faults: true,
            thread_name: "kernel".to_owned(),
            fault: None,
            handles: Vec::new(),
        }
    }

    pub(super) fn take(&mut self, input: Input) -> ControlFlow<()> {
        match input {
            Input::End => return ControlFlow::Break(()),
            Input::Moved(outcome) => self.moved(outcome.map(|it| *it)),
            Input::Message(Err(error)) => {
                self.client.respond(&Request::new(&Value::Null), Err(format!("this message is not JSON: {error}")));
            }
            Input::Message(Ok(message)) => {
                let request = Request::new(&message);
                if request.command == "disconnect" {
                    self.client.respond(&request, Ok(Value::Null));
                    return ControlFlow::Break(());
                }
                self.serve(request);
            }
        }
        ControlFlow::Continue(())
    }

    pub(super) fn serve(&mut self, request: Request) {
        let Some(request) = self.unless_deferred(request) else { return };
        let handled = catch_unwind(AssertUnwindSafe(|| self.handle(&request)));
        let (answer, then) = match handled.unwrap_or_else(|_| Err(INTERNAL_ERROR.to_owned())) {
            Ok((body, then)) => (Ok(body), then),
            Err(why) => (Err(why), None),
        };
        self.client.respond(&request, answer);
        then.into_iter().for_each(|motion| self.start(motion));
    }

    fn handle(&mut self, request: &Request) -> Result<(Value, Then), String> {
        // Helix cannot read the response to a step if it has a body.
        let body = |motion| json!((motion == Motion::Continue).then(|| json!({"allThreadsContinued": true})));
        let go = |motion| self.session().map(|_| (body(motion), Some(Move::Go(motion))));
        let body = match request.command.as_str() {
            "launch" => return self.launch(request.arguments()?),
            "configurationDone" => return Ok((Value::Null, self.configured())),
            "continue" => return go(Motion::Continue),
            "next" => return go(Motion::StepOver),
            "stepIn" => return go(Motion::StepIn),
            "stepOut" => return go(Motion::StepOut),
            "stepBack" => return go(Motion::StepBack),
            "reverseContinue" => return go(Motion::ReverseContinue),
            "restart" => return self.restart(),
            "evaluate" => return self.evaluate(request.arguments()?),
            "initialize" => {
                self.client.introduce(&request.arguments()?);
                json!(capabilities())
            }
            "setBreakpoints" => self.set_breakpoints(request.arguments()?)?,
            "setExceptionBreakpoints" => {
                let SetExceptionBreakpointsArguments { filters, .. } = request.arguments()?;
                self.stops_on_faults = filters.iter().any(|filter| filter == FAULTS);
                Value::Null
            }
            "pause" => {
                self.moving.iter_mut().for_each(Moving::pause);
                Value::Null
            }
            // Helix sends it without asking whether we take it.
            "terminate" => {
                self.terminate();
                Value::Null
            }
            "threads" => json!({"threads": [Thread { id: THREAD, name: self.thread_name.clone() }]}),
            "stackTrace" => self.stack_trace(request.arguments()?)?,
            "scopes" => self.scopes(request.arguments()?)?,
            "variables" => self.variables(request.arguments()?)?,
            "exceptionInfo" => self.exception_info()?,
            "choir/why" => self.why(request.arguments()?)?,
            "attach" => return Err("there is no process to attach to; use `launch` with a `program`".to_owned()),
            "" => return Err("this message has no `command`".to_owned()),
            other => return Err(format!("the debugger has no request `{}`", excerpt(other))),
        };
        Ok((body, None))
    }

    pub(super) fn session(&self) -> Result<&Session, String> {
        let why = if self.moving.is_some() { "the kernel is running; pause it first" } else { "launch a kernel first" };
        self.session.as_ref().ok_or_else(|| why.to_owned())
    }

    pub(super) fn program(&self) -> PathBuf {
        self.configuration.as_ref().map(|configuration| configuration.program.clone()).unwrap_or_default()
    }

    fn exception_info(&self) -> Answer {
        let (code, text) = self.fault.as_ref().ok_or("it is not stopped at a fault")?;
        Ok(json!({"exceptionId": code, "description": text, "breakMode": "always"}))
    }
}

fn capabilities() -> Capabilities {
    let faults = ExceptionBreakpointsFilter {
        filter: FAULTS.to_owned(),
        label: "Faults".to_owned(),
        description: Some("What `choir run` reports, such as a race or an access out of bounds".to_owned()),
        default: Some(true),
        supports_condition: None,
        condition_description: None,
    };
    Capabilities {
        supports_configuration_done_request: Some(true),
        supports_conditional_breakpoints: Some(true),
        supports_evaluate_for_hovers: Some(true),
        supports_exception_info_request: Some(true),
        supports_restart_request: Some(true),
        supports_step_back: Some(true),
        exception_breakpoint_filters: Some(vec![faults]),
        ..Capabilities::default()
    }
}
