//! Runs a motion on a thread of its own, and tells the client how it ended.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use choir_compiler::Analysis;
use choir_compiler::diagnostic::Diagnostic;
use emmy_dap_types::events::{ContinuedEventBody, Event, ExitedEventBody, StoppedEventBody};
use emmy_dap_types::types::{OutputEventCategory as Category, StoppedEventReason as Reason};

use super::adapter::{Adapter, INTERNAL_ERROR, Input, THREAD};
use super::client::Request;
use crate::launch::debug::{self, Motion, Session};
use crate::project::threads::spawn_thread;

#[derive(Clone, PartialEq)]
pub(super) enum Move {
    /// To the first op.
    Enter,
    Go(Motion),
    /// To another thread.
    Choose(String),
}

pub(super) struct Moving {
    motion: Move,
    pause: Arc<AtomicBool>,
    /// Whether the user asked for the pause.
    stays_paused: bool,
    /// Whether the session is dropped when it comes back.
    is_terminated: bool,
    /// The requests that wait for the session to come back.
    deferred: Vec<Request>,
}

impl Moving {
    pub(super) fn pause(&mut self) {
        self.stays_paused = true;
        self.pause.store(true, Ordering::Relaxed);
    }
}

impl Adapter {
    pub(super) fn start(&mut self, motion: Move) {
        let Some(mut session) = self.session.take() else { return };
        let (pause, inputs) = (session.pause_flag(), self.inputs.clone());
        if matches!(motion, Move::Choose(_)) {
            // No request of the client's has told it that the thread moves.
            self.client.send_event(Event::Continued(ContinuedEventBody {
                thread_id: THREAD,
                all_threads_continued: Some(true),
            }));
        }
        // A pause may have come just too late for the last motion.
        pause.store(false, Ordering::Relaxed);
        self.moving = Some(Moving {
            motion: motion.clone(),
            pause,
            stays_paused: false,
            is_terminated: false,
            deferred: Vec::new(),
        });
        spawn_thread("motion", move || {
            let event = catch_unwind(AssertUnwindSafe(|| match &motion {
                Move::Enter => session.restart(),
                Move::Go(motion) => session.go(*motion),
                Move::Choose(thread) => session.choose(thread),
            }));
            _ = inputs.send(Input::Moved(event.ok().map(|event| Box::new((session, event)))));
        });
    }

    /// Ends the session, and a motion that is under way.
    pub(super) fn terminate(&mut self) {
        if let Some(moving) = &mut self.moving {
            moving.pause();
            moving.is_terminated = true;
            for request in moving.deferred.drain(..) {
                self.client.respond(&request, Err("the session has ended".to_owned()));
            }
        }
        self.session = None;
        self.client.send_event(Event::Terminated(None));
    }

    /// Keeps a request that changes the session until a motion has ended. Only `continue` can be taken up again after
    /// a pause, so any other motion runs on.
    pub(super) fn unless_deferred(&mut self, request: Request) -> Option<Request> {
        let restarts = request.command == "restart";
        let Some(moving) = self.moving.as_mut().filter(|_| restarts || request.command == "setBreakpoints") else {
            return Some(request);
        };
        if restarts || moving.motion == Move::Go(Motion::Continue) {
            moving.pause.store(true, Ordering::Relaxed);
        }
        moving.deferred.push(request);
        None
    }

    pub(super) fn moved(&mut self, outcome: Option<(Session, Result<debug::Event, String>)>) {
        let Some(Moving { motion, stays_paused, is_terminated, deferred, .. }) = self.moving.take() else { return };
        if is_terminated {
            return deferred.into_iter().for_each(|request| self.serve(request));
        }
        let (session, event) = outcome.unzip();
        let event = event.unwrap_or_else(|| Err(INTERNAL_ERROR.to_owned()));
        self.thread_name = session.as_ref().map(Session::thread_name).unwrap_or_default();
        (self.session, self.fault) = (session, None);
        self.handles.clear();
        let hit =
            if let Ok(debug::Event::Breakpoint(at)) = event { self.breakpoints.get(at).map(|it| it.id) } else { None };
        deferred.into_iter().for_each(|request| self.serve(request));
        if self.moving.is_some() {
            return;
        }
        let never_stops = self.configuration.as_ref().is_some_and(|configuration| configuration.no_debug);
        let goes_on = match event {
            Ok(debug::Event::Paused) => true,
            Ok(debug::Event::Fault(_)) => never_stops || !self.stops_on_faults,
            Ok(debug::Event::Breakpoint(_)) => never_stops,
            Ok(debug::Event::Stepped | debug::Event::Ended { .. }) | Err(_) => false,
        };
        if goes_on && !stays_paused && motion == Move::Go(Motion::Continue) {
            return self.start(motion);
        }
        match event {
            Ok(debug::Event::Stepped) if motion == Move::Enter => self.stopped(Reason::Entry, None),
            Ok(debug::Event::Stepped) => self.stopped(Reason::Step, None),
            Ok(debug::Event::Paused) => self.stopped(Reason::Pause, None),
            Ok(debug::Event::Breakpoint(_)) => self.stopped(Reason::Breakpoint, hit),
            Ok(debug::Event::Fault(fault)) => {
                self.fault =
                    self.session.as_ref().map(|session| (fault.code.name, explained(session.analysis(), &fault)));
                self.report(&fault);
                self.stopped(Reason::Exception, None);
            }
            Ok(debug::Event::Ended { findings, summary }) => {
                findings.iter().for_each(|finding| self.report(finding));
                self.client.print(Category::Stdout, &summary, None);
                self.ended(findings.iter().any(Diagnostic::is_error).into());
            }
            Err(why) => {
                self.client.print(Category::Important, &why, None);
                let is_where_it_was = self.session.as_ref().is_some_and(|session| !session.frames().is_empty());
                if is_where_it_was { self.stopped(Reason::Step, None) } else { self.ended(2) }
            }
        }
    }

    fn stopped(&mut self, reason: Reason, breakpoint: Option<i64>) {
        self.client.send_event(Event::Stopped(StoppedEventBody {
            reason,
            description: None,
            thread_id: Some(THREAD),
            preserve_focus_hint: None,
            text: self.fault.as_ref().map(|(code, _)| (*code).to_owned()),
            all_threads_stopped: Some(true),
            hit_breakpoint_ids: breakpoint.map(|id| vec![id]),
        }));
    }

    /// With the exit status of `choir run`.
    fn ended(&mut self, exit_code: i64) {
        self.client.send_event(Event::Exited(ExitedEventBody { exit_code }));
        self.client.send_event(Event::Terminated(None));
    }

    fn report(&mut self, found: &Diagnostic) {
        let Some(analysis) = self.session.as_ref().map(Session::analysis) else { return };
        let text = format!("{}[{}]: {}", found.severity.word(), found.code.name, explained(analysis, found));
        let (program, line) = (self.program(), analysis.line_number(found.span));
        self.client.print(Category::Stderr, &text, Some((&program, line)));
    }
}

fn explained(analysis: &Analysis, found: &Diagnostic) -> String {
    let related = found.related.iter().map(|(span, note)| format!("line {}: {note}", analysis.line_number(*span)));
    let help = found.help.iter().map(|help| format!("help: {help}"));
    [found.message.clone()].into_iter().chain(related).chain(help).collect::<Vec<_>>().join("\n")
}
