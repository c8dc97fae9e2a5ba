//! Which SSA values are live where.

use std::ops::Range;

use rustc_hash::FxHashSet;

use super::code::{Block, File, Function, Op, Reg};

/// The most values that may be live into blocks, summed over the blocks.
pub(super) const MOST_ENTRIES: usize = 4_000_000;

/// Positions count the instructions of all blocks in order.
pub(super) struct Liveness {
    /// For each block, sorted, without its phis.
    live_in: Vec<Vec<Reg>>,
    /// The position of each block's first instruction, and then of the end.
    starts: Vec<usize>,
    /// Sorted by value and position.
    uses: Vec<(Reg, u32)>,
    extents: Vec<Range<usize>>,
}

impl Liveness {
    /// `None` if too many values cross too many blocks.
    pub(super) fn of(function: &Function) -> Option<Liveness> {
        let (blocks, count) = (&function.blocks, function.values.count);
        let (mut starts, mut uses, mut block_at) = (Vec::new(), Vec::new(), Vec::new());
        let (mut homes, mut extents) = (vec![0; count], vec![0..0; count]);
        for (number, block) in blocks.iter().enumerate() {
            starts.push(block_at.len());
            for instruction in &block.instructions {
                let position = block_at.len();
                uses.extend(instruction.reads().map(|value| (value, position as u32)));
                for value in instruction.writes() {
                    (homes[value.index()], extents[value.index()]) = (number, position..position);
                }
                block_at.push(number);
            }
        }
        starts.push(block_at.len());
        uses.sort_unstable();
        let (mut live_in, mut entries, mut work) = (vec![Vec::new(); blocks.len()], 0, Vec::new());
        for &(value, position) in &uses {
            let extent = &mut extents[value.index()];
            extent.end = extent.end.max(position as usize);
            work.push(block_at[position as usize]);
            while let Some(block) = work.pop() {
                if block != homes[value.index()] && live_in[block].last() != Some(&value) {
                    live_in[block].push(value);
                    entries += 1;
                    for &from in &blocks[block].predecessors {
                        extent.end = extent.end.max(starts[from + 1]);
                        work.push(from);
                    }
                }
            }
            if entries > MOST_ENTRIES {
                return None;
            }
        }
        Some(Liveness { live_in, starts, uses, extents })
    }

    pub(super) fn start(&self, block: usize) -> usize {
        self.starts[block]
    }

    /// From a value's definition to the last position at which it is live.
    pub(super) fn extent(&self, value: Reg) -> Range<usize> {
        self.extents[value.index()].clone()
    }

    pub(super) fn is_live_in(&self, block: usize, value: Reg) -> bool {
        self.live_in[block].binary_search(&value).is_ok()
    }

    pub(super) fn is_live_out(&self, block: &Block, value: Reg) -> bool {
        block.successors.iter().any(|&successor| self.is_live_in(successor, value))
    }

    /// The first position after this one that reads the value.
    pub(super) fn next_use(&self, value: Reg, position: usize) -> Option<usize> {
        let next = self.uses.get(self.uses.partition_point(|&entry| entry <= (value, position as u32)))?;
        (next.0 == value).then_some(next.1 as usize)
    }

    /// How many of the `counted` values each instruction of a block needs in registers, its own results included.
    pub(super) fn pressure(&self, block: &Block, counted: &impl Fn(Reg) -> bool) -> Vec<u32> {
        let mut live = self.live_out(block, counted);
        let mut pressure = vec![0; block.instructions.len()];
        for (instruction, pressure) in block.instructions.iter().zip(&mut pressure).rev() {
            let after = live.len();
            let unread = instruction.writes().filter(|&value| counted(value) && !live.remove(&value)).count();
            live.extend(instruction.reads().filter(|&value| counted(value)));
            let before = if instruction.op == Op::PhiDsts { 0 } else { live.len() };
            *pressure = before.max(after + unread) as u32;
        }
        pressure
    }

    /// The values that [`Self::pressure`] counts at one instruction.
    pub(super) fn live_at(&self, block: &Block, at: usize, counted: &impl Fn(Reg) -> bool) -> FxHashSet<Reg> {
        let (mut live, mut after) = (self.live_out(block, counted), FxHashSet::default());
        for (position, instruction) in block.instructions.iter().enumerate().skip(at).rev() {
            if position == at {
                after = live.iter().copied().chain(instruction.writes().filter(|&value| counted(value))).collect();
            }
            instruction.writes().for_each(|value| _ = live.remove(&value));
            live.extend(instruction.reads().filter(|&value| counted(value)));
        }
        if live.len() > after.len() { live } else { after }
    }

    pub(super) fn live_out(&self, block: &Block, counted: &impl Fn(Reg) -> bool) -> FxHashSet<Reg> {
        let leaving = block.successors.iter().flat_map(|&successor| &self.live_in[successor]);
        leaving.copied().filter(|&value| counted(value)).collect()
    }

    pub(super) fn peak(&self, function: &Function, counted: impl Fn(Reg) -> bool) -> u32 {
        function.blocks.iter().flat_map(|block| self.pressure(block, &counted)).max().unwrap_or(0)
    }
}

pub(super) fn is_gpr(value: Reg) -> bool {
    value.file() == File::Gpr
}
