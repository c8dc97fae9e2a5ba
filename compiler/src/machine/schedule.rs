//! Orders the instructions of each block: first for few registers, then with loads early for as long as registers last.
//!
//! ptxas does the same, and takes as its budget the most registers that cost no occupancy.

use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use super::code::{Block, File, Function, Instruction, Op, Reg};
use super::liveness::{Liveness, is_gpr};

/// How many instructions ahead of its place a load may start.
const GLOBAL_REACH: usize = 200;
const NEAR_REACH: usize = 40;
/// The most instructions that move along with a load to compute its address.
const ADDRESS: usize = 8;

fn is_movable(instruction: &Instruction) -> bool {
    instruction.op.is_pure() || instruction.op.is_plain_load()
}

/// Whether a load must stay on its side of `other`.
fn is_ordered(load: &Instruction, other: &Instruction) -> bool {
    let space = |instruction: &Instruction| instruction.op.access().map(|access| access.space);
    match other.op {
        Op::St(access) if !access.volatile => space(load) == space(other),
        Op::Shfl(_) | Op::Vote(_) | Op::Redux(..) | Op::Mma => false,
        _ => !is_movable(other),
    }
}

/// Moves each instruction down to where it is first needed, in the blocks where that lowers the peak.
pub(super) fn sink(function: &mut Function, liveness: &Liveness) {
    for block in &mut function.blocks {
        let peak = |block: &Block| liveness.pressure(block, &is_gpr).into_iter().max();
        let instructions = sunk_order(block).into_iter().map(|at| block.instructions[at].clone()).collect();
        let sunk =
            Block { instructions, predecessors: block.predecessors.clone(), successors: block.successors.clone() };
        if peak(&sunk) < peak(block) {
            *block = sunk;
        }
    }
}

/// Leaves in place what frees as many registers as it takes, and lets the rest wait until that reads it.
fn sunk_order(block: &Block) -> Vec<usize> {
    let code = &block.instructions;
    let (mut definitions, mut last_reads) = (FxHashMap::default(), FxHashMap::default());
    for (at, instruction) in code.iter().enumerate() {
        definitions.extend(instruction.writes().map(|value| (value, at)));
        last_reads.extend(instruction.reads().map(|value| (value, at)));
    }
    let (mut order, mut is_placed) = (Vec::new(), vec![false; code.len()]);
    let mut waiting_loads: [Vec<usize>; 3] = Default::default();
    let place = |root: usize, order: &mut Vec<usize>, is_placed: &mut [bool]| {
        let mut stack = vec![(root, false)];
        while let Some((at, is_ready)) = stack.pop() {
            if is_ready {
                order.push(at);
            } else if !std::mem::replace(&mut is_placed[at], true) {
                stack.push((at, true));
                let mut inputs: SmallVec<[usize; 4]> =
                    code[at].reads().filter_map(|value| definitions.get(&value).copied()).collect();
                inputs.sort_unstable();
                stack.extend(inputs.into_iter().rev().map(|input| (input, false)));
            }
        }
    };
    let tail = block.end() - usize::from(block.phi_sources().is_some());
    for (at, instruction) in code[..tail].iter().enumerate() {
        let is_freed = |value: &Reg| {
            is_gpr(*value) && last_reads[value] == at && definitions.get(value).is_none_or(|&from| is_placed[from])
        };
        let frees = instruction.reads().filter(is_freed).count();
        let is_needed_here = instruction.writes().any(|value| value.file() != File::Gpr);
        if !is_movable(instruction) {
            for loads in waiting_loads.iter_mut() {
                if loads.first().is_some_and(|&load| is_ordered(&code[load], instruction)) {
                    loads.drain(..).for_each(|load| place(load, &mut order, &mut is_placed));
                }
            }
        } else if let Some(access) = instruction.op.access() {
            waiting_loads
                [usize::from(access.space.is_global()) + 2 * usize::from(access.space == crate::ir::Space::Local)]
            .push(at);
            continue;
        } else if frees < instruction.writes().count()
            && !is_needed_here
            && !instruction.reads().any(|value| value.file() == File::Pred)
        {
            continue;
        }
        place(at, &mut order, &mut is_placed);
    }
    (0..code.len()).for_each(|at| place(at, &mut order, &mut is_placed));
    order
}

/// Starts each load as early as `budget` live registers allow.
pub(super) fn hoist_loads(function: &mut Function, liveness: &Liveness, budget: u32) {
    for block in &mut function.blocks {
        let mut pressure = liveness.pressure(block, &is_gpr);
        let mut reads = FxHashMap::<Reg, u32>::default();
        block.instructions.iter().flat_map(Instruction::reads).for_each(|value| *reads.entry(value).or_default() += 1);
        for at in 0..block.instructions.len() {
            if block.instructions[at].op.is_plain_load() {
                hoist(&mut block.instructions[..=at], &mut pressure[..=at], &reads, budget);
            }
        }
    }
}

/// Moves the last instruction up, one step at a time, and takes along those that compute its address.
fn hoist(code: &mut [Instruction], pressure: &mut [u32], reads: &FxHashMap<Reg, u32>, budget: u32) {
    let load = code[code.len() - 1].clone();
    let words = |instruction: &Instruction| instruction.writes().filter(|&value| is_gpr(value)).count() as u32;
    let space = load.op.access().map(|access| access.space);
    let reach = if space.is_some_and(|space| space.is_global()) { GLOBAL_REACH } else { NEAR_REACH };
    // The moving instructions, and the registers that they leave live behind them.
    let (mut moving, mut held) = (code.len() - 1..code.len(), words(&load));
    while moving.start > code.len().saturating_sub(reach) {
        let above = &code[moving.start - 1];
        let inner_reads = |value: Reg| {
            code[moving.clone()].iter().flat_map(Instruction::reads).filter(|&read| read == value).count() as u32
        };
        if above.writes().any(|value| inner_reads(value) > 0) {
            if !above.op.is_pure() || above.op.has_variable_latency() || moving.len() > ADDRESS {
                return;
            }
            held +=
                above.writes().filter(|&value| is_gpr(value) && reads.get(&value) != Some(&inner_reads(value))).count()
                    as u32;
            moving.start -= 1;
            continue;
        }
        let needed = pressure[moving.start - 1] + held;
        if is_ordered(&load, above) || above.op.access().map(|access| access.space) == space || needed > budget {
            return;
        }
        code[moving.start - 1..moving.end].rotate_left(1);
        moving = moving.start - 1..moving.end - 1;
        pressure[moving.start..=moving.end].fill(needed);
    }
}
