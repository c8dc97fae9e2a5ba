//! A debugging session in terms of lines and text, for a protocol to serve.
//!
//! A session follows one chosen thread of a launch. In the order of the Debug Adapter Protocol:
//!
//! | request | call |
//! |---|---|
//! | `launch` | [`Session::open`]; show [`Session::made_up`] |
//! | `setBreakpoints` | [`Session::set_breakpoints`], whenever no motion is under way |
//! | `configurationDone` | [`Session::restart`] to stop on entry, else [`Session::go`] with `Continue` |
//! | `continue`, `next`, `stepIn`, `stepOut`, `stepBack`, `reverseContinue` | [`Session::go`] |
//! | `pause`, and before `disconnect` | set [`Session::pause_flag`] |
//! | `threads` | one thread, named by [`Session::thread_name`]; [`Session::choose`] follows another |
//! | `stackTrace`, `scopes`, `variables` | [`Session::frames`], [`Session::scopes`], [`Session::children`] |
//! | `evaluate` | [`Session::evaluate`] for a hover or a watch, [`Session::why`] for "why" |
//!
//! A motion blocks until it ends in an [`Event`], which for an endless kernel is never. So keep the session, which is
//! `Send`, on a thread of its own, and the pause flag with the thread that reads requests. Frames are counted from the
//! innermost, and they and each [`Node`] hold only until the next motion. Every error is a sentence for the user.

#[cfg(test)]
mod tests;
mod variables;

use std::path::Path;
use std::sync::Arc;
use std::sync::atomic::AtomicBool;

use choir_compiler::diagnostic::{Diagnostic, excerpt};
use choir_compiler::{Analysis, Program, Source};
pub(crate) use choir_runtime::kernel::inspect::Motion;
use choir_runtime::kernel::inspect::{Breakpoint, Debugger, Halt, Stop};
use choir_runtime::kernel::{Error, Options, Thread};
pub(crate) use variables::{Node, Variable};

use super::question::Reader;
use super::{Device, Flags, Job, Lines, Request, Watcher, flags, function, is_allowed, presented};
use crate::report::located;

/// What to debug, besides the source.
#[derive(Default)]
pub(crate) struct Target<'a> {
    /// A kernel or a plain function. Needed only if the file has several kernels, and the flags name none.
    pub(crate) entry: Option<&'a str>,
    /// The flags of `choir run`, one word each. Without `--grid` they override the comment, or the launch is made up.
    pub(crate) flags: &'a [String],
    /// As `--trace` names it. The default is that flag, else thread 0.
    pub(crate) thread: Option<&'a str>,
}

/// How a motion ended.
#[derive(Debug)]
pub(crate) enum Event {
    /// Before an op: the first one, or that which a step or a choice of thread led to.
    Stepped,
    /// Its position among those that were last set.
    Breakpoint(usize),
    /// Just after the op, in the thread that met it. Each cause stops once, and what is allowed never.
    Fault(Diagnostic),
    Paused,
    /// There are no frames now, but the session can still step back or restart.
    Ended {
        /// Those of `choir run`, unmet expectations included.
        findings: Vec<Diagnostic>,
        /// A line for each changed buffer.
        summary: String,
    },
}

#[derive(Debug, PartialEq, Eq)]
pub(crate) struct Frame {
    pub(crate) function: String,
    /// Both from 1.
    pub(crate) line: u32,
    pub(crate) column: u32,
}

pub(crate) struct Session {
    source: Source,
    lines: Lines,
    job: Job,
    debugger: Debugger,
}

impl Session {
    /// Files are looked for in `folder`, that of the source. Nothing runs yet, but for the tries of a made-up launch.
    pub(crate) fn open(source: Source, folder: &Path, target: &Target) -> Result<Session, String> {
        let located = |errors: &[Diagnostic]| errors.first().map_or(String::new(), |first| located(&source, first));
        source.require_no_errors().map_err(|errors| located(&errors))?;
        let flags = Flags::parse(target.flags)?;
        if flags.device != Device::Cpu {
            return Err("the debugger runs kernels on the CPU; leave out `--device`".to_owned());
        }
        let program = program(&source, target.entry.or(flags.launch.entry.as_deref()))?;
        let job = Request::new(&source, &program, &flags, folder, folder).and_then(|request| Job::new(request, None));
        let job = job.map_err(|error| error.to_string())?;
        if let Some(refusal) = job.refusal() {
            return Err(located(&[refusal]));
        }
        let position = target.thread.map(flags::thread).transpose()?.or(job.request.flags.trace).unwrap_or([0; 3]);
        // An endless kernel is there to be paused, so only a flag sets a limit.
        let options =
            Options { max_steps: job.request.flags.launch.max_steps.unwrap_or(u64::MAX), ..job.request.options() };
        let debugger =
            job.kernel.launch().locate(position).and_then(|it| Debugger::new(job.kernel.clone(), &options, it));
        let (debugger, lines) = (debugger.map_err(|error| error.to_string())?, Lines::new(&source, &program));
        Ok(Session { source, lines, job, debugger })
    }

    /// For placing the diagnostics of an [`Event`].
    pub(crate) fn analysis(&self) -> &Analysis {
        &self.source
    }

    /// The flags of the launch, if some had to be made up.
    pub(crate) fn made_up(&self) -> Option<&str> {
        self.job.made_up.as_deref()
    }

    /// Setting it, from any thread, ends the motion under way, or else the next, with [`Event::Paused`].
    pub(crate) fn pause_flag(&self) -> Arc<AtomicBool> {
        self.debugger.pause_flag()
    }

    /// Replaces all of them, each a line and perhaps a condition as `--where` takes it. Gives the line where each stands.
    ///
    /// Without a condition it stops the chosen thread. With one it stops any thread that meets it, and chooses that.
    pub(crate) fn set_breakpoints(&mut self, wanted: &[(u32, Option<&str>)]) -> Vec<Result<u32, String>> {
        let read = |&(line, condition): &(u32, Option<&str>)| {
            let (line, op) =
                self.lines.next_op(&self.job.request.program, line).ok_or("this launch has no op there")?;
            let condition = condition.filter(|text| !text.trim().is_empty()).map(|text| self.reader().condition(text));
            Ok((line, Breakpoint { ops: vec![op], condition: condition.transpose()? }))
        };
        let read: Vec<Result<_, String>> = wanted.iter().map(read).collect();
        let nowhere = || Breakpoint { ops: Vec::new(), condition: None };
        let all: Vec<Breakpoint> =
            read.iter().map(|each| each.as_ref().map_or_else(|_| nowhere(), |it| it.1.clone())).collect();
        let set = self.debugger.set_breakpoints(&all);
        read.into_iter().zip(set).map(|(read, set)| read.and_then(|(line, _)| set.map(|()| line))).collect()
    }

    pub(crate) fn go(&mut self, motion: Motion) -> Result<Event, String> {
        let halt = self.debugger.go(motion, &|fault| !is_allowed(&self.source, fault));
        self.event(halt)
    }

    /// Goes to the chosen thread's first op.
    pub(crate) fn restart(&mut self) -> Result<Event, String> {
        let halt = self.debugger.restart();
        self.event(halt)
    }

    /// Follows another thread: by its global index as in `5,2`, or by its place as in `block=24,warp=1,lane=3`, where
    /// what is left out stays as it is. It goes to that thread's first time at the present op, or else to its start.
    pub(crate) fn choose(&mut self, text: &str) -> Result<Event, String> {
        let halt = self.debugger.choose(self.thread_at(text)?);
        self.event(halt)
    }

    /// The thread that [`Self::choose`] would go to.
    pub(crate) fn thread_at(&self, text: &str) -> Result<Thread, String> {
        let launch = self.job.kernel.launch();
        match flags::thread(text) {
            Ok(position) => launch.locate(position).map_err(|error| error.to_string()),
            Err(_) => self.reader().condition(text)?.moved(launch, self.debugger.thread()),
        }
    }

    /// Such as "thread 3 of block (2, 1)". A motion may change it.
    pub(crate) fn thread_name(&self) -> String {
        self.describe(self.debugger.thread())
    }

    /// Empty unless it is stopped.
    pub(crate) fn frames(&self) -> Vec<Frame> {
        let frames = self.debugger.stop().map(Stop::frames).unwrap_or_default().into_iter();
        let place = |function, (line, column)| Frame { function, line, column };
        frames.map(|frame| place(frame.function, self.source.position(frame.span))).collect()
    }

    fn describe(&self, thread: Thread) -> String {
        self.job.kernel.launch().describe(thread)
    }

    fn reader(&self) -> Reader<'_> {
        Reader { program: &self.job.request.program, lines: &self.lines }
    }

    fn event(&self, halt: Result<Halt, Error>) -> Result<Event, String> {
        Ok(match halt.map_err(|error| error.to_string())? {
            Halt::Step => Event::Stepped,
            Halt::Breakpoint(number) => Event::Breakpoint(number),
            Halt::Fault(diagnostic) => Event::Fault(*diagnostic),
            Halt::Paused => Event::Paused,
            Halt::Ended(mut run) => {
                let unmet = self.job.unmet_expectations(&run, Some(&self.job.options(Watcher::default())));
                run.findings.extend(unmet.map_err(|error| error.to_string())?);
                let summary =
                    if run.finished { self.job.summary(&run) } else { "stopped at the step limit".to_owned() };
                Event::Ended { findings: presented(&self.source, run.findings), summary }
            }
        })
    }
}

fn program(analysis: &Analysis, name: Option<&str>) -> Result<Program, String> {
    let program = match function::candidates(analysis, name)[..] {
        [only] => function::program(analysis, only),
        _ => {
            let kernels = function::candidates(analysis, None).into_iter();
            let names: Vec<&str> = kernels.map(|kernel| analysis.summary(kernel).name.as_str()).collect();
            let choice = format!("choose a kernel with `entry`: the file has {}", excerpt(&names.join(", ")));
            return Err(if names.is_empty() {
                "the file has no kernel; name a function with `entry`".to_owned()
            } else {
                choice
            });
        }
    };
    program
        .map_err(|why| why.diagnostics("the debugger").first().map_or(String::new(), |first| located(analysis, first)))
}
