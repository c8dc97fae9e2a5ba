//! Finds races, reads of unwritten memory, and reads before a copy's wait.

mod knowledge;
mod order;
mod report;
mod shadow;

use std::collections::VecDeque;
use std::ops::Range;
use std::sync::{Mutex, MutexGuard, PoisonError};

use rustc_hash::FxHashMap;

use self::knowledge::Knowledge;
use self::order::{Access, Order};
pub(super) use self::report::Reporter;
use self::shadow::Shadow;
use super::arrays::{Array, Home};
use super::code::{Action, Code, Reach, WarpAction};
use super::lanes::{Mask, Row, WARP, ones};

/// The cells of a buffer that share a lock.
const PAGE: usize = 1024;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Touch {
    Read,
    Write,
    Atomic,
}

/// What some lanes of a warp touch in one array, all within its bounds.
#[derive(Clone, Copy)]
pub(super) struct Footprint<'a> {
    pub(super) array: &'a Array,
    pub(super) warp: usize,
    pub(super) lanes: u32,
    pub(super) indices: &'a Row,
    /// How many scalars each lane touches.
    pub(super) scalars: usize,
    /// Of the instruction in the code.
    pub(super) position: usize,
}

impl Footprint<'_> {
    #[inline(always)]
    fn cells(&self, lane: usize) -> Range<usize> {
        let first = self.array.cell(self.warp * WARP + lane, self.indices[lane] as usize * self.array.lanes);
        first..first + self.scalars * self.array.cells_per_scalar
    }
}

struct Page {
    shadow: Shadow,
    /// What atomics have left at each cell.
    handed: FxHashMap<usize, Knowledge>,
}

type PageLock = Mutex<Option<Box<Page>>>;

/// What all blocks share.
pub(super) struct GridSanitizer {
    /// For each argument. A buffer that is only read has no race, and no pages.
    buffers: Vec<Vec<PageLock>>,
    threads: usize,
    has_chains: bool,
    has_block_fences: bool,
    keeps_all: bool,
}

impl GridSanitizer {
    pub(super) fn new(code: &Code, arguments: usize, threads: usize) -> GridSanitizer {
        let mut buffers: Vec<Vec<PageLock>> = (0..arguments).map(|_| Vec::new()).collect();
        for array in code.arrays.all.iter().filter(|array| array.written) {
            if let Home::Buffer(position) = array.home {
                buffers[position].resize_with(array.length.div_ceil(PAGE), Mutex::default);
            }
        }
        let has_chains = code.has(|action| matches!(action, Action::Fence(_)))
            && code.has(|action| matches!(action, Action::Atomic(..)));
        let has_block_fences = code.has(|action| matches!(action, Action::Fence(Reach::Block)));
        let splits_warps = code.has(|action| matches!(action, Action::Warp(WarpAction::Sync { whole_warp: false })));
        GridSanitizer { buffers, threads, has_chains, has_block_fences, keeps_all: has_chains || splits_warps }
    }

    /// About the most that the sanitizer of one block takes.
    pub(super) fn bytes_per_block(&self, code: &Code) -> usize {
        code.arrays.shared.cells * Shadow::BYTES_PER_CELL + code.arrays.local.cells + self.threads * 256
    }

    fn order(&self, block: u32) -> Order {
        Order::new(block, if self.has_chains { self.threads } else { 0 }, self.has_block_fences)
    }
}

/// Keeps a page locked for as long as consecutive cells fall in it.
struct Pages<'a> {
    all: &'a [PageLock],
    keeps_all: bool,
    held: Option<(usize, MutexGuard<'a, Option<Box<Page>>>)>,
}

impl<'a> Pages<'a> {
    fn of(grid: &'a GridSanitizer, buffer: usize) -> Pages<'a> {
        Pages { all: &grid.buffers[buffer], keeps_all: grid.keeps_all, held: None }
    }

    #[inline(always)]
    fn at(&mut self, cell: usize) -> &mut Page {
        let number = cell / PAGE;
        self.held.take_if(|(held, _)| *held != number);
        let lock = || (number, self.all[number].lock().unwrap_or_else(PoisonError::into_inner));
        let new = || Box::new(Page { shadow: Shadow::new(PAGE, self.keeps_all), handed: FxHashMap::default() });
        self.held.get_or_insert_with(lock).1.get_or_insert_with(new)
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Contents {
    Unwritten,
    Written,
    BeingCopied,
}

/// An asynchronous copy that its thread has not waited for.
struct PendingCopy {
    group: u64,
    position: usize,
    target: Range<usize>,
    source: (usize, Range<usize>),
}

#[derive(Default)]
struct Copies {
    committed_groups: u64,
    pending: VecDeque<PendingCopy>,
}

pub(super) struct Sanitizer<'a> {
    grid: &'a GridSanitizer,
    order: Order,
    shadow: Shadow,
    shared: Vec<Contents>,
    local_written: Vec<bool>,
    /// For each thread, from the block's first copy on.
    copies: Vec<Copies>,
}

impl<'a> Sanitizer<'a> {
    pub(super) fn new(grid: &'a GridSanitizer, code: &Code) -> Sanitizer<'a> {
        Sanitizer {
            grid,
            order: Order::default(),
            shadow: Shadow::new(code.arrays.shared.cells, grid.keeps_all),
            shared: vec![Contents::Unwritten; code.arrays.shared.cells],
            local_written: vec![false; code.arrays.local.cells],
            copies: Vec::new(),
        }
    }

    pub(super) fn start(&mut self, block: u32) {
        self.order = self.grid.order(block);
        self.shadow.clear();
        self.shared.fill(Contents::Unwritten);
        self.copies.clear();
    }

    pub(super) fn block_barrier(&mut self) {
        self.order.block_barrier();
    }

    pub(super) fn warp_barrier(&mut self, warp: usize, lanes: u32, whole: bool) {
        self.order.warp_barrier(warp, lanes, whole);
    }

    pub(super) fn fence(&mut self, mask: &Mask, reach: Reach) {
        self.order.fence(mask, reach);
    }

    pub(super) fn forget(&mut self, array: &Array, mask: &Mask) {
        mask.threads().for_each(|thread| self.local_written[array.cell(thread, 0)..][..array.length].fill(false));
    }

    pub(super) fn read(&mut self, footprint: Footprint, reporter: &mut Reporter) {
        self.touch(footprint, Touch::Read, true, reporter);
    }

    pub(super) fn write(&mut self, footprint: Footprint, reporter: &mut Reporter) {
        self.touch(footprint, Touch::Write, false, reporter);
    }

    /// Calls `update` for each lane to do the atomic itself. `uses_old` is false for an exchange, which can be the
    /// first write of a cell.
    pub(super) fn atomic(
        &mut self,
        footprint: Footprint,
        uses_old: bool,
        reporter: &mut Reporter,
        mut update: impl FnMut(usize),
    ) {
        self.touch(footprint, Touch::Atomic, uses_old, reporter);
        if !self.order.has_chains() {
            return ones(footprint.lanes).for_each(update);
        }
        let home = footprint.array.home;
        let mut pages = if let Home::Buffer(buffer) = home { Some(Pages::of(self.grid, buffer)) } else { None };
        for lane in ones(footprint.lanes) {
            let cell = footprint.cells(lane).start;
            // Under one lock, so that knowledge passes through the cell in the order in which values do.
            let for_grid = pages.as_mut().map(|pages| pages.at(cell).handed.entry(cell).or_default());
            self.order.atomic(footprint.warp * WARP + lane, home, cell, for_grid);
            update(lane);
        }
    }

    #[inline(always)]
    fn touch(&mut self, footprint: Footprint, touch: Touch, uses_old: bool, reporter: &mut Reporter) {
        let Footprint { array, warp, lanes, indices, position, .. } = footprint;
        let order = &self.order;
        let accesses = ones(lanes).map(|lane| (lane, order.access(warp * WARP + lane, position)));
        match array.home {
            Home::Buffer(_) if !array.written => {}
            Home::Buffer(buffer) => {
                let mut pages = Pages::of(self.grid, buffer);
                for (lane, access) in accesses {
                    let mut once = OncePerOp::default();
                    for cell in footprint.cells(lane) {
                        let race = |earlier| once.race(reporter, array, cell, [access, earlier]);
                        pages.at(cell).shadow.touch(cell % PAGE, touch, access, order, race);
                    }
                }
            }
            Home::Shared => {
                for (lane, access) in accesses {
                    let mut once = OncePerOp::default();
                    for cell in footprint.cells(lane) {
                        match self.shared[cell] {
                            Contents::Written => {}
                            Contents::BeingCopied => {
                                reporter.pending(array, cell, access, self.shadow.last_write(cell));
                                break;
                            }
                            Contents::Unwritten => {
                                if uses_old && !std::mem::replace(&mut once.unwritten, true) {
                                    reporter.unwritten(array, indices[lane], access);
                                }
                                if touch != Touch::Read {
                                    self.shared[cell] = Contents::Written;
                                }
                            }
                        }
                        let race = |earlier| once.race(reporter, array, cell, [access, earlier]);
                        self.shadow.touch(cell, touch, access, order, race);
                    }
                }
            }
            Home::Local => {
                for (lane, access) in accesses {
                    let written = &mut self.local_written[footprint.cells(lane)];
                    if touch == Touch::Write {
                        written.fill(true);
                    } else if !written.iter().all(|&written| written) {
                        reporter.unwritten(array, indices[lane], access);
                    }
                }
            }
        }
    }

    /// The two footprints have the same lanes. `source_array` is the number of the source's array.
    pub(super) fn start_copy(
        &mut self,
        target: Footprint,
        source: Footprint,
        source_array: usize,
        reporter: &mut Reporter,
    ) {
        self.copies.resize_with(self.grid.threads, Copies::default);
        self.read(source, reporter);
        for lane in ones(target.lanes) {
            self.write(Footprint { lanes: 1 << lane, ..target }, reporter);
            let cells = target.cells(lane);
            // A copy onto a pending one has been reported. Leaving it out bounds the queue.
            if !self.shared[cells.clone()].contains(&Contents::BeingCopied) {
                self.shared[cells.clone()].fill(Contents::BeingCopied);
                let copies = &mut self.copies[target.warp * WARP + lane];
                let (group, source) = (copies.committed_groups, (source_array, source.cells(lane)));
                copies.pending.push_back(PendingCopy { group, position: target.position, target: cells, source });
            }
        }
    }

    pub(super) fn commit_copies(&mut self, mask: &Mask) {
        self.copies.resize_with(self.grid.threads, Copies::default);
        mask.threads().for_each(|thread| self.copies[thread].committed_groups += 1);
    }

    /// A copy may read and write as late as its wait, so both are noted again at this time.
    pub(super) fn await_copies(&mut self, mask: &Mask, pending_groups: u32, reporter: &mut Reporter) {
        for thread in mask.threads() {
            let Some(copies) = self.copies.get_mut(thread) else { return };
            let finished = copies.committed_groups.saturating_sub(pending_groups.into());
            while let Some(copy) = copies.pending.pop_front_if(|copy| copy.group < finished) {
                let access = self.order.access(thread, copy.position);
                self.shared[copy.target.clone()].fill(Contents::Written);
                copy.target.for_each(|cell| self.shadow.touch(cell, Touch::Write, access, &self.order, |_| {}));
                let source = &reporter.code.arrays.all[copy.source.0];
                if let (Home::Buffer(buffer), true) = (source.home, source.written) {
                    let mut pages = Pages::of(self.grid, buffer);
                    for cell in copy.source.1 {
                        let race = |earlier| reporter.race(source, cell, [access, earlier]);
                        pages.at(cell).shadow.touch(cell % PAGE, Touch::Read, access, &self.order, race);
                    }
                }
            }
        }
    }
}

/// Counts an access once, however many cells it covers.
#[derive(Default)]
struct OncePerOp {
    raced_with: Option<usize>,
    unwritten: bool,
}

impl OncePerOp {
    #[inline(always)]
    fn race(&mut self, reporter: &mut Reporter, array: &Array, cell: usize, pair: [Access; 2]) {
        if self.raced_with.replace(pair[1].position()) != Some(pair[1].position()) {
            reporter.race(array, cell, pair);
        }
    }
}
