//! Runs one block: each instruction for all the threads that stand at it.

mod groups;
mod marks;
mod memory;
mod observer;
mod run;
mod values;
mod warp;

use std::collections::VecDeque;
use std::sync::atomic::{Ordering, fence};

use choir_compiler::diagnostic::Diagnostic;
use choir_compiler::diagnostic::codes::{DIVERGENT_BARRIER, STEP_LIMIT};

use self::groups::{Groups, State};
use self::marks::Marks;
pub(super) use self::marks::keeps_wrap;
pub(super) use self::observer::{Event, Observer};
pub(super) use self::run::{Location, Run};
use super::arith::Routine;
use super::causes::Cause;
use super::code::{Action, Cost, Instruction, Spin};
use super::findings::Findings;
use super::lanes::{Mask, Registers, WARP};
use super::launch::Thread;
use super::sanitizer::{Reporter, Sanitizer};
use super::simd::{Simd, vectorized};

/// The trips after which a loop that may be waiting lets other threads run.
const PATIENCE: u32 = 1024;
/// The rounds in which every thread of a block fails to get on, after which other blocks run.
const IDLE_ROUNDS: u32 = 4;

/// Why a block stopped running.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Pause {
    Finished,
    /// Its observer has seen enough.
    Dismissed,
    /// It has used up the steps that it was given.
    Busy,
    /// All its threads wait for another block. `moved` says whether an atomic of theirs changed memory before that.
    Waiting {
        moved: bool,
    },
}

pub(super) struct Block<'a> {
    pub(super) run: &'a Run<'a>,
    pub(super) number: u32,
    pub(super) registers: Registers,
    pub(super) shared: Vec<u64>,
    pub(super) local: Vec<u64>,
    sanitizer: Option<Sanitizer<'a>>,
    marks: Marks,
    observed: bool,
    /// Whether it is observed or has marks, so that there is more to do after each instruction.
    is_instrumented: bool,
    parked: Groups,
    /// In a seeded schedule, the warps whose turn has not come, and where they stand. The last is next.
    held: Vec<(usize, usize)>,
    random: fastrand::Rng,
    /// Whether some threads may have run ahead of others, so that those missing at a barrier may yet come.
    overtaken: bool,
    /// How many atomics have changed memory, and how many have not.
    changes: u64,
    polls: u64,
    /// The last loop to go round, and one thread in it.
    looping: (usize, usize),
    /// The last place in a buffer that an atomic left unchanged, with what it held.
    pub(super) polled: Option<(Location, u64)>,
    /// The latest places in buffers that atomics changed, which other blocks may be waiting for.
    pub(super) signalled: VecDeque<Location>,
    pub(super) steps: u64,
}

/// What has happened in the loops that may be waiting.
#[derive(Default)]
struct Spinning {
    trips: u32,
    changes: u64,
    polls: u64,
    /// Whether a loop gave way without a sign that it waits.
    worked: bool,
}

impl<'a> Block<'a> {
    pub(super) fn new(run: &'a Run<'a>) -> Block<'a> {
        let arrays = &run.code.arrays;
        Block {
            run,
            number: 0,
            registers: Registers::new(run.code.planes, run.positions.len()),
            shared: vec![0; arrays.shared.bytes.div_ceil(8)],
            local: vec![0; arrays.local.bytes.div_ceil(8)],
            sanitizer: run.sanitizer.as_ref().map(|grid| Sanitizer::new(grid, run.code)),
            marks: Marks::default(),
            observed: false,
            is_instrumented: false,
            parked: Groups::default(),
            held: Vec::new(),
            random: fastrand::Rng::with_seed(0),
            overtaken: false,
            changes: 0,
            polls: 0,
            looping: (0, 0),
            polled: None,
            signalled: VecDeque::new(),
            steps: 0,
        }
    }

    /// Makes a new or finished block the one with this number.
    pub(super) fn start(&mut self, number: u32, observed: bool) {
        (self.number, self.steps, self.overtaken) = (number, 0, false);
        (self.observed, self.is_instrumented) = (observed, observed);
        self.marks.clear();
        self.random.seed(self.run.schedule.seed << 32 ^ u64::from(number));
        // Otherwise a read of unwritten memory would depend on which block ran here before.
        self.shared.fill(0);
        self.local.fill(0);
        if let Some(sanitizer) = &mut self.sanitizer {
            sanitizer.start(number);
        }
        self.release(0);
    }

    /// Lets all threads go on from one position: together, or in a seeded schedule one warp after another.
    fn release(&mut self, position: usize) {
        if self.run.schedule.seed == 0 {
            return self.parked.park(position, &self.run.everyone, State::Ready);
        }
        self.held.extend(self.run.everyone.warps().map(|(warp, _)| (position, warp)));
        self.random.shuffle(&mut self.held);
        self.overtaken = true;
    }

    /// Runs until the block ends or waits, or until a loop goes round with `self.steps` above `last_step`.
    pub(super) fn resume(&mut self, last_step: u64, findings: &mut Findings, observer: &mut dyn Observer) -> Pause {
        let mut spinning = Spinning { changes: self.changes, polls: self.polls, ..Spinning::default() };
        let (at_first, mut at_last_round, mut idle_rounds) = (self.changes, self.changes, 0);
        loop {
            while let Some(group) = self.parked.next() {
                let pause = vectorized(
                    #[inline(always)]
                    |simd| self.advance(simd, group, last_step, &mut spinning, findings, observer),
                );
                if let Some(pause) = pause {
                    return pause;
                }
            }
            if let Some((position, warp)) = self.held.pop() {
                self.parked.park(position, &Mask::of_warp(warp, self.run.everyone.lanes(warp)), State::Ready);
                continue;
            }
            if self.parked.wake(State::Spinning) {
                let idle = std::mem::replace(&mut at_last_round, self.changes) == self.changes;
                idle_rounds = if idle & !std::mem::take(&mut spinning.worked) { idle_rounds + 1 } else { 0 };
                if idle_rounds == IDLE_ROUNDS {
                    return Pause::Waiting { moved: self.changes != at_first };
                }
            } else if self.parked.wake(State::Blocked) {
                // Nobody else is coming.
                self.overtaken = false;
            } else {
                return Pause::Finished;
            }
        }
    }

    /// Runs one group until it ends, meets another or has to wait, or until the whole block must pause.
    #[inline(always)]
    fn advance(
        &mut self,
        simd: Simd,
        (mut position, mut mask): (usize, Mask),
        last_step: u64,
        spinning: &mut Spinning,
        findings: &mut Findings,
        observer: &mut dyn Observer,
    ) -> Option<Pause> {
        let Run { code, launch, .. } = *self.run;
        let reporter = &mut Reporter { code, launch, findings };
        let shows_markers = self.observed && observer.wants_markers();
        let (mut horizon, mut size) = (self.parked.horizon(position), mask.size());
        while position < horizon && !mask.is_empty() {
            let instruction = &code.instructions[position];
            let (results, operands) = (&instruction.results[..], &instruction.operands[..]);
            let mut next = position + 1;
            self.steps += u64::from(match instruction.cost {
                Cost::Nothing => 0,
                Cost::EachWarp => size.0,
                Cost::EachThread => size.1,
            });
            match &instruction.action {
                Action::Fill(bits) => self.fill(&mask, results, *bits),
                Action::Copy => self.copy(&mask, results, operands),
                Action::Select => self.select(&mask, instruction),
                Action::Position(which) => self.locate(&mask, instruction.result(), *which),
                Action::Compute(operation, routine) => {
                    let run = |routine: &Routine| routine(&mut self.registers, &mask, instruction.result(), operands);
                    if !routine.as_ref().is_some_and(run) {
                        self.evaluate(&mask, instruction, *operation, routine.is_some(), reporter.findings);
                    }
                }
                Action::Supply(supplier) => self.supply(&mask, instruction, supplier),
                Action::Load(index) | Action::Store(index) => self.access(&mask, position, *index, reporter),
                Action::Atomic(index, kind) => self.atomic(&mask, position, *index, *kind, reporter),
                Action::Confine(bounds) => self.confine(&mask, instruction, bounds, reporter),
                Action::StartCopy { indices, bytes } => self.start_copy(&mask, position, *indices, *bytes, reporter),
                Action::CommitCopies => self.sanitize(|sanitizer| sanitizer.commit_copies(&mask, position)),
                Action::AwaitCopies { pending_groups } => {
                    self.sanitize(|sanitizer| sanitizer.await_copies(&mask, position, *pending_groups, reporter));
                }
                Action::Forget { array } => {
                    self.sanitize(|sanitizer| sanitizer.forget(&code.arrays.all[*array], &mask))
                }
                Action::Fence(reach) => {
                    fence(Ordering::SeqCst);
                    self.sanitize(|sanitizer| sanitizer.fence(&mask, *reach));
                }
                Action::Barrier => {
                    if mask != self.run.everyone {
                        if self.overtaken {
                            self.parked.park(position, &mask, State::Blocked);
                            return None;
                        }
                        self.report_barrier(&mask, instruction, reporter.findings);
                    }
                    self.overtaken = false;
                    self.sanitize(Sanitizer::block_barrier);
                    if self.run.schedule.seed != 0 && mask == self.run.everyone {
                        self.release(next);
                        return None;
                    }
                }
                Action::ActiveMask => {
                    for (warp, lanes) in mask.warps() {
                        self.registers.set_row(instruction.result(), warp, lanes, &[lanes; WARP]);
                    }
                }
                Action::Warp(action) => {
                    let blocked = self.warp_op(&mask, position, *action, reporter.findings);
                    if !blocked.is_empty() {
                        mask.remove(&blocked);
                        size = mask.size();
                        self.parked.park(position, &blocked, State::Blocked);
                    }
                }
                Action::JumpUnless(target) => {
                    let (condition, _) = instruction.split_operands();
                    if self.marks.is_active() {
                        self.check_branch(&mask, position, reporter.findings);
                    }
                    let (holds, mut all_stay) = (self.registers.planes().of(condition), true);
                    for (warp, lanes) in mask.warps() {
                        all_stay &= simd.all_of(lanes, &holds.get(warp), |holds| holds != 0);
                    }
                    if !all_stay {
                        let mut leaving = Mask::default();
                        for (warp, lanes) in mask.warps() {
                            leaving.set(warp, lanes & simd.lanes_where(&holds.get(warp), |holds| holds == 0));
                        }
                        if leaving == mask {
                            next = *target;
                        } else {
                            mask.remove(&leaving);
                            self.parked.park(*target, &leaving, State::Ready);
                            (horizon, size) = (horizon.min(*target), mask.size());
                        }
                    }
                }
                Action::Jump(target) => next = *target,
                Action::Repeat { head, spin } => {
                    let gives_way = *spin != Spin::Never && self.gives_way(*spin, spinning);
                    if gives_way || self.steps > last_step {
                        self.overtaken |= gives_way && !self.parked.is_empty();
                        self.looping = (position, mask.threads().next().unwrap_or(0));
                        self.parked.park(*head, &mask, if gives_way { State::Spinning } else { State::Ready });
                        return (self.steps > last_step).then_some(Pause::Busy);
                    }
                    next = *head;
                    horizon = self.parked.horizon(next);
                }
                Action::Exit => return self.instrument(&mask, position, reporter.findings, observer),
                Action::Arrive | Action::Define if shows_markers => {}
                Action::Arrive | Action::Define => {
                    position = next;
                    continue;
                }
            }
            if self.is_instrumented && self.instrument(&mask, position, reporter.findings, observer).is_some() {
                return Some(Pause::Dismissed);
            }
            position = next;
        }
        self.parked.park(position, &mask, State::Ready);
        None
    }

    #[inline(never)]
    fn instrument(
        &mut self,
        mask: &Mask,
        position: usize,
        findings: &mut Findings,
        observer: &mut dyn Observer,
    ) -> Option<Pause> {
        if self.marks.is_active() {
            self.propagate(mask, position, findings);
        }
        let instruction = &self.run.code.instructions[position];
        let jumps = matches!(instruction.action, Action::JumpUnless(_) | Action::Jump(_) | Action::Repeat { .. });
        let event = Event { block: self, position, instruction, mask, findings };
        (self.observed && !jumps && !mask.is_empty() && observer.observe(event).is_break()).then_some(Pause::Dismissed)
    }

    fn gives_way(&self, spin: Spin, spinning: &mut Spinning) -> bool {
        let failed = spin == Spin::Likely && self.changes == spinning.changes && self.polls != spinning.polls;
        (spinning.changes, spinning.polls) = (self.changes, self.polls);
        spinning.trips = (spinning.trips + 1) % PATIENCE;
        spinning.worked |= !failed && spinning.trips == 0;
        failed || spinning.trips == 0
    }

    #[inline(always)]
    fn sanitize(&mut self, note: impl FnOnce(&mut Sanitizer<'a>)) {
        if let Some(sanitizer) = &mut self.sanitizer {
            note(sanitizer);
        }
    }

    pub(super) fn thread(&self, number: usize) -> Thread {
        Thread { block: self.number, number: number as u32 }
    }

    #[cold]
    fn report_barrier(&self, mask: &Mask, instruction: &Instruction, findings: &mut Findings) {
        let (launch, present) = (self.run.launch, self.thread(mask.threads().next().unwrap_or(0)));
        findings.report(DIVERGENT_BARRIER, [instruction.span; 2], present, |found| {
            let absent = self.thread(self.run.everyone.threads().find(|&thread| !mask.contains(thread)).unwrap_or(0));
            let (count, all, absent) = (mask.thread_count(), launch.threads(), launch.describe(absent));
            let message = format!("only {count} of {all} threads reach this barrier: {absent} does not");
            let help =
                "every thread of a block must reach it, in the same trip of each loop, and none may return first";
            let found = Diagnostic { message, ..found }.label(format!("{} waits here", launch.describe(present)));
            (found.help(help), Cause::of(absent))
        });
    }

    pub(super) fn report_step_limit(&self, findings: &mut Findings) {
        let (span, thread) = (self.run.code.instructions[self.looping.0].span, self.thread(self.looping.1));
        findings.report(STEP_LIMIT, [span; 2], thread, |found| {
            let (thread, limit) = (self.run.launch.describe(thread), self.run.options.max_steps);
            let message = format!("{thread} is still in this loop after its block has taken {limit} steps");
            let help = "if the kernel does end, raise `--max-steps`";
            (Diagnostic { message, ..found }.label("this loop").help(help), Cause::Own)
        });
    }
}
