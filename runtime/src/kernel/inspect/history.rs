//! Any instruction of a run, with its operands and where each came from.
//!
//! A replay stamps each register and cell with the time of its last write, and records a window of one block's
//! instructions. A few windows are kept; for any other time the run is replayed again.

use std::collections::VecDeque;
use std::ops::{ControlFlow, RangeInclusive};

use rustc_hash::{FxHashMap, FxHashSet};

use super::accesses::Touched;
use crate::kernel::arrays::Home;
use crate::kernel::code::{Action, Code, Instruction};
use crate::kernel::exec::{Block, Event, Observer};
use crate::kernel::lanes::{Mask, Register, Registers, Row, WARP, ones};
use crate::kernel::prepared::Replay;
use crate::kernel::{Error, Kernel, Options};
use crate::memory;

/// The rows that a window is meant to have, of 128 bytes each. It may have twice as many.
const WINDOW_ROWS: usize = 1 << 17;
const USUAL_ROWS_OF_AN_INSTRUCTION: usize = 8;
const KEPT_WINDOWS: usize = 4;
/// The instructions that replays after the first may run, besides as many as that one did.
const SPARE_INSTRUCTIONS: u64 = 2_000_000;

/// The time of an instruction: a block, and how many instructions it has run, this one included. Tick 0 is never.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(super) struct Stamp {
    pub(super) block: u32,
    pub(super) tick: u32,
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) enum Place {
    Register(Register, usize),
    /// A cell, as written by a thread below this one.
    Cell(Home, usize, usize),
}

/// Counts the instructions of each block. Markers take no time, so code with and without them agrees.
#[derive(Default)]
pub(super) struct Clock {
    now: Stamp,
    others: FxHashMap<u32, u32>,
}

impl Clock {
    /// With `interleaves`, a block may be left and come back.
    #[inline(always)]
    pub(super) fn advance(&mut self, block: u32, action: &Action, interleaves: bool) -> Stamp {
        if block != self.now.block {
            self.others.extend(interleaves.then_some((self.now.block, self.now.tick)));
            self.now = Stamp { block, tick: self.others.remove(&block).unwrap_or(0) };
        }
        self.now.tick = self.now.tick.saturating_add((!action.is_marker()).into());
        self.now
    }
}

/// When each register and cell was last written.
pub(super) struct Stamps {
    block: u32,
    registers: Registers,
    shared: Vec<u32>,
    local: Vec<u32>,
    /// For each argument; empty unless it is tracked.
    buffers: Vec<Vec<u64>>,
}

impl Stamps {
    pub(super) fn of_register(&self, register: Register, thread: usize) -> Stamp {
        Stamp { block: self.block, tick: self.registers.row(register, thread / WARP)[thread % WARP] }
    }

    pub(super) fn of_cell(&self, home: Home, cell: usize) -> Stamp {
        match home {
            Home::Shared => Stamp { block: self.block, tick: self.shared[cell] },
            Home::Local => Stamp { block: self.block, tick: self.local[cell] },
            Home::Buffer(argument) => {
                let packed = self.buffers[argument].get(cell).copied().unwrap_or(0);
                Stamp { block: (packed >> 32) as u32, tick: packed as u32 }
            }
        }
    }

    fn note(&mut self, block: &Block, instruction: &Instruction, mask: &Mask, now: Stamp) {
        if now.block == self.block {
            for &result in &instruction.results {
                let plane = self.registers.planes().of(result);
                mask.warps().for_each(|(warp, lanes)| plane.set(warp, lanes, &[now.tick; WARP]));
            }
        }
        let Some(side) = instruction.written_side() else { return };
        for thread in mask.threads() {
            let touched = side.touched(block.run.code, &block.registers, thread);
            match touched.array.home {
                _ if !touched.is_inside() => {}
                Home::Buffer(argument) => {
                    let Some(cells) = self.buffers[argument].get_mut(touched.cells(thread)) else { continue };
                    cells.fill(u64::from(now.block) << 32 | u64::from(now.tick));
                }
                Home::Shared | Home::Local if now.block != self.block => return,
                Home::Shared => self.shared[touched.cells(thread)].fill(now.tick),
                Home::Local => self.local[touched.cells(thread)].fill(now.tick),
            }
        }
    }
}

/// What an instruction did in one warp.
pub(super) struct Seen<'a> {
    pub(super) position: usize,
    pub(super) instruction: &'a Instruction,
    pub(super) lanes: u32,
    values: FxHashMap<Register, [u64; WARP]>,
    /// For each operand, the tick at which it was given.
    pub(super) ticks: Vec<Row>,
    /// For each scalar that it reads from memory, when that was written.
    pub(super) sources: Vec<[Stamp; WARP]>,
}

impl Seen<'_> {
    /// An operand, a result, or the counter of a loop around it.
    pub(super) fn get(&self, register: Register, thread: usize) -> u64 {
        self.values.get(&register).map_or(0, |values| values[thread % WARP])
    }
}

fn recorded<'a>(code: &'a Code, instruction: &'a Instruction) -> impl Iterator<Item = Register> {
    let counters = code.symbols.counters(instruction.site).map(|counter| counter.registers[0]);
    instruction.operands.iter().chain(&instruction.results).copied().chain(counters)
}

/// How many scalars an instruction reads from memory, as far as they are told apart.
fn scalars_read(instruction: &Instruction) -> usize {
    match instruction.sides().count() {
        0 => 0,
        1 => instruction.results.len(),
        _ => 4,
    }
}

#[derive(Default)]
struct Window {
    /// Of its first instruction.
    start: Stamp,
    /// The position of each, its threads, and its first row.
    instructions: Vec<(usize, Mask, usize)>,
    rows: Vec<Row>,
}

impl Window {
    fn find(&self, at: Stamp) -> Option<usize> {
        let offset = at.tick.checked_sub(self.start.tick)? as usize;
        (at.block == self.start.block && offset < self.instructions.len()).then_some(offset)
    }

    fn record(&mut self, Event { block, position, instruction, mask, .. }: &Event, stamps: &Stamps) {
        let code = block.run.code;
        self.instructions.push((*position, Mask::clone(mask), self.rows.len()));
        for (warp, lanes) in mask.warps() {
            for register in recorded(code, instruction) {
                self.rows.extend((0..=register.wide.into()).map(|half| block.registers.row(register.half(half), warp)));
            }
            self.rows.extend(instruction.operands.iter().map(|&operand| stamps.registers.row(operand, warp)));
            let Some(side) = instruction.sides().last() else { continue };
            for part in 0..scalars_read(instruction) {
                let mut sources = [Stamp::default(); WARP];
                for (lane, thread) in ones(lanes).map(|lane| (lane, warp * WARP + lane)) {
                    let touched = Some(side.touched(code, &block.registers, thread)).filter(Touched::is_inside);
                    let source = |touched: Touched| {
                        let cell = touched
                            .cells(thread)
                            .step_by(touched.array.cells_per_scalar)
                            .nth(part * instruction.scalars_per_value())?;
                        Some(stamps.of_cell(touched.array.home, cell))
                    };
                    sources[lane] = touched.and_then(source).unwrap_or_default();
                }
                self.rows.extend([sources.map(|stamp| stamp.block), sources.map(|stamp| stamp.tick)]);
            }
        }
    }

    fn read<'a>(&self, code: &'a Code, offset: usize, warp: usize) -> Option<Seen<'a>> {
        let (position, ref mask, first) = self.instructions[offset];
        let end = self.instructions.get(offset + 1).map_or(self.rows.len(), |next| next.2);
        let rank = mask.warps().position(|(other, _)| other == warp)?;
        let mut rows = self.rows[first + rank * (end - first) / mask.warp_count() as usize..].iter().copied();
        let (instruction, mut next) = (&code.instructions[position], || rows.next().unwrap_or_default());
        let values = recorded(code, instruction).map(|register| {
            let (low, high) = (next(), if register.wide { next() } else { [0; WARP] });
            (register, std::array::from_fn(|lane| u64::from(high[lane]) << 32 | u64::from(low[lane])))
        });
        let (values, ticks) = (values.collect(), instruction.operands.iter().map(|_| next()).collect());
        let sources = (0..scalars_read(instruction)).map(|_| {
            let (blocks, ticks) = (next(), next());
            std::array::from_fn(|lane| Stamp { block: blocks[lane], tick: ticks[lane] })
        });
        Some(Seen { position, instruction, lanes: mask.lanes(warp), values, ticks, sources: sources.collect() })
    }
}

struct Recorder {
    clock: Clock,
    interleaves: bool,
    /// The ticks to record, and the one among them that must be.
    ticks: RangeInclusive<u32>,
    wanted: u32,
    stamps: Stamps,
    window: Window,
    observed: u64,
}

impl Observer for Recorder {
    fn wants(&self, block: u32) -> bool {
        block == self.stamps.block || self.stamps.buffers.iter().any(|cells| !cells.is_empty())
    }

    fn wants_markers(&self) -> bool {
        false
    }

    fn observe(&mut self, event: Event) -> ControlFlow<()> {
        let now = self.clock.advance(event.block.number, &event.instruction.action, self.interleaves);
        let (is_own, is_full) = (now.block == self.stamps.block, self.window.rows.len() > 2 * WINDOW_ROWS);
        if is_own && self.ticks.contains(&now.tick) {
            if is_full && now.tick > self.wanted {
                return ControlFlow::Break(());
            }
            if is_full || self.window.instructions.is_empty() {
                self.window = Window { start: now, ..Window::default() };
            }
            self.window.record(&event, &self.stamps);
        }
        self.stamps.note(event.block, event.instruction, event.mask, now);
        self.observed += 1;
        if is_own && now.tick >= *self.ticks.end() { ControlFlow::Break(()) } else { ControlFlow::Continue(()) }
    }
}

/// Finds since when an instruction has given one thread the same kind of value that is not finite.
struct Streak<F> {
    clock: Clock,
    interleaves: bool,
    end: Stamp,
    position: usize,
    place: (Register, usize),
    is_odd: F,
    /// The time and the bits of the first.
    found: Option<(Stamp, u64)>,
}

impl<F: Fn(u64) -> bool + Send> Observer for Streak<F> {
    fn wants(&self, block: u32) -> bool {
        block == self.end.block
    }

    fn wants_markers(&self) -> bool {
        false
    }

    fn observe(&mut self, Event { block, position, instruction, mask, .. }: Event) -> ControlFlow<()> {
        let (now, (register, thread)) =
            (self.clock.advance(block.number, &instruction.action, self.interleaves), self.place);
        if now.tick >= self.end.tick {
            return ControlFlow::Break(());
        }
        if position == self.position && mask.contains(thread) {
            let bits = block.registers.get(register, thread);
            self.found = self.found.or(Some((now, bits))).filter(|_| (self.is_odd)(bits));
        }
        ControlFlow::Continue(())
    }
}

pub(super) struct History<'a> {
    kernel: &'a Kernel<'a>,
    pub(super) code: &'a Code,
    replay: Replay,
    options: Options<'a>,
    /// The last used comes first.
    windows: VecDeque<Window>,
    /// The instructions that further replays may run. Unknown until the first.
    allowance: Option<u64>,
    /// What has been explained, and need not be again.
    pub(super) explained: FxHashSet<(Stamp, Place)>,
}

impl<'a> History<'a> {
    pub(super) fn new(kernel: &'a Kernel<'a>, replay: Replay, options: &Options<'a>) -> Result<History<'a>, Error> {
        let options = Options { progress: None, ..*options };
        let (windows, explained) = Default::default();
        Ok(History { kernel, code: kernel.inspected()?, replay, options, windows, allowance: None, explained })
    }

    /// The stamps just after a time. Of buffers, those that the kernel reads are tracked, and `also`.
    pub(super) fn stamps(&mut self, at: Stamp, also: Option<Home>) -> Result<Stamps, Error> {
        self.record(at, 0, also)
    }

    /// `ahead` is how many eighths of the window come after `at`.
    fn record(&mut self, at: Stamp, ahead: u32, also: Option<Home>) -> Result<Stamps, Error> {
        let (arrays, warps) = (&self.code.arrays, self.kernel.launch().threads().div_ceil(WARP));
        let tracked = (0..self.kernel.homes()).map(|argument| {
            let views =
                arrays.of_buffer(argument).filter(|array| array.written && (array.read || also == Some(array.home)));
            views.map(|array| array.length).max().unwrap_or(0)
        });
        let bytes = 8 * tracked.clone().sum::<usize>() + 4 * (arrays.local.cells + self.code.planes * warps * WARP);
        memory::require(bytes as u64, "following a value back").map_err(Error::Launch)?;
        let stamps = Stamps {
            block: at.block,
            registers: Registers::new(self.code.planes, warps),
            shared: vec![0; arrays.shared.cells],
            local: vec![0; arrays.local.cells],
            buffers: tracked.map(|cells| vec![0; cells]).collect(),
        };
        let length = (WINDOW_ROWS / USUAL_ROWS_OF_AN_INSTRUCTION / warps) as u32;
        let last = at.tick.saturating_add(length / 8 * ahead);
        let (ticks, interleaves, (clock, window)) =
            (last.saturating_sub(length)..=last, self.code.may_wait(), Default::default());
        let mut recorder = Recorder { clock, interleaves, ticks, wanted: at.tick, stamps, window, observed: 0 };
        let alone = Some(at.block).filter(|_| also.is_none_or(|home| !matches!(home, Home::Buffer(_))));
        self.kernel.replay(self.code, (self.replay, alone), &self.options, &mut recorder)?;
        let observed = recorder.observed;
        self.allowance =
            Some(self.allowance.map_or(observed + SPARE_INSTRUCTIONS, |left| left.saturating_sub(observed)));
        self.windows.truncate(KEPT_WINDOWS - 1);
        self.windows.push_front(recorder.window);
        Ok(recorder.stamps)
    }

    /// The first of the unbroken run of times before `end` at which an instruction gave a thread bits that are odd: its
    /// time, and those bits.
    pub(super) fn streak(
        &self,
        (position, end): (usize, Stamp),
        place: (Register, usize),
        is_odd: impl Fn(u64) -> bool + Send,
    ) -> Result<Option<(Stamp, u64)>, Error> {
        let (clock, interleaves) = (Clock::default(), self.code.may_wait());
        let mut streak = Streak { clock, interleaves, end, position, place, is_odd, found: None };
        self.kernel.replay(self.code, (self.replay, Some(end.block)), &self.options, &mut streak)?;
        Ok(streak.found)
    }

    /// Brings the window of a time to the front. `None` once the replays have taken too long.
    fn fetch(&mut self, at: Stamp) -> Result<Option<usize>, Error> {
        match self.windows.iter().position(|window| window.find(at).is_some()) {
            Some(position) => self.windows.make_contiguous()[..=position].rotate_right(1),
            None if self.allowance == Some(0) || at.tick == u32::MAX => return Ok(None),
            None => drop(self.record(at, 1, None)?),
        }
        Ok(self.windows[0].find(at))
    }

    pub(super) fn look(&mut self, at: Stamp, thread: usize) -> Result<Option<Seen<'a>>, Error> {
        Ok(self.fetch(at)?.and_then(|offset| self.windows[0].read(self.code, offset, thread / WARP)))
    }

    /// The last thread below `end` that wrote a cell at a time, what it saw, and which of its scalars that was.
    pub(super) fn writer(
        &mut self,
        at: Stamp,
        (home, cell): (Home, usize),
        end: usize,
    ) -> Result<Option<(usize, Seen<'a>, usize)>, Error> {
        Ok(self.fetch(at)?.and_then(|offset| self.writer_at(offset, (home, cell), end)))
    }

    /// For the time that was last looked at.
    pub(super) fn has_earlier_writer(&self, at: Stamp, cell: (Home, usize), end: usize) -> bool {
        self.windows[0].find(at).and_then(|offset| self.writer_at(offset, cell, end)).is_some()
    }

    fn writer_at(&self, offset: usize, (home, cell): (Home, usize), end: usize) -> Option<(usize, Seen<'a>, usize)> {
        let warps = (0..self.kernel.launch().threads().div_ceil(WARP)).rev();
        warps.filter_map(|warp| Some((warp, self.windows[0].read(self.code, offset, warp)?))).find_map(
            |(warp, seen)| {
                let side = seen.instruction.sides().next()?;
                let part = |thread| {
                    let touched = side.at(self.code, seen.get(side.memref, thread), seen.get(side.index, thread));
                    let cells = (touched.array.home == home && touched.is_inside()).then(|| touched.cells(thread))?;
                    cells.contains(&cell).then(|| (thread, (cell - cells.start) / touched.array.cells_per_scalar))
                };
                let threads = ones(seen.lanes).map(|lane| warp * WARP + lane).filter(|&thread| thread < end);
                let (thread, part) = threads.filter_map(part).last()?;
                Some((thread, seen, part))
            },
        )
    }
}
