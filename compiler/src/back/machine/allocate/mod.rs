//! Register allocation. Blocks are visited in order, with a table of what each register holds.
//!
//! Before an instruction, a parallel copy gathers its groups and clears room for its results. When the registers run
//! out, the value that is needed last gives way: it is stored once, where it was defined, and loaded on demand.
//! A block starts as its first predecessor ends, and other edges get a parallel copy into that arrangement.

mod copies;
mod hints;
mod predicates;
mod registers;

use std::cmp::Reverse;
use std::collections::BinaryHeap;
use std::mem::take;

use rustc_hash::{FxHashMap, FxHashSet};

use super::code::{Block, File, Function, Instruction, Op, Reg, Src};
use super::liveness::Liveness;
use crate::back::Arch;
use crate::ir::Span;
use hints::Hints;
pub(super) use predicates::spill_predicates;
use registers::Registers;

/// The general registers that allocation may use.
#[derive(Clone, Copy)]
pub(super) struct Budget {
    /// It takes more than these only where it must.
    pub(super) wanted: u32,
    pub(super) limit: u32,
    /// It holds no value, and carries words from one spill slot to another.
    pub(super) scratch: usize,
    /// Whether a stored word should lie in another bank than its address, as from sm_70.
    pub(super) parts_banks: bool,
}

/// A spill slot that is still named after its value.
fn slot_of(value: Reg) -> Reg {
    Reg::new(File::Mem, value.index())
}

/// Where an SSA value is written.
struct Definition {
    block: usize,
    /// The position, in allocated code, of the first instruction that can read it.
    after: usize,
    value: Reg,
    place: Reg,
    span: Span,
}

/// Rewrites SSA values to registers, removes the virtual ops, and gives the values that were spilled. Only the general
/// file may overflow.
pub(super) fn allocate(function: &mut Function, liveness: &Liveness, budget: Budget, arch: Arch) -> FxHashSet<Reg> {
    let mut registers = Registers::new(function.values.count, budget, liveness, Hints::of(function));
    // The values in registers at each block's start and end.
    let (mut entries, mut exits) = (Vec::new(), Vec::<Vec<(Reg, Reg)>>::new());
    let mut definitions = Vec::new();
    let mut phi_sources = vec![None; function.blocks.len()];
    let mut phis = vec![Vec::new(); function.blocks.len()];
    for (number, block) in function.blocks.iter_mut().enumerate() {
        let first = block.predecessors.first().copied();
        let inherited = first.map_or(&[][..], |first| &exits[first]);
        registers.enter(inherited.iter().copied().filter(|&(value, _)| liveness.is_live_in(number, value)));
        let (mut out, code) = (Vec::new(), take(&mut block.instructions));
        if let Some(opening) = code.first().filter(|first| first.op == Op::PhiDsts) {
            phis[number] = opening.writes().collect();
            let sources: Option<&Instruction> = first.and_then(|first| phi_sources[first].as_ref());
            let earlier: FxHashMap<Reg, Reg> = inherited.iter().copied().collect();
            let wish = |position: usize| earlier.get(&sources?.srcs[position].as_reg()?).copied();
            registers.place_phis(&phis[number], wish);
        }
        entries.push(registers.contents());
        for (mut instruction, position) in code.into_iter().zip(liveness.start(number)..) {
            let span = instruction.span;
            let defined = |after, (value, place)| Definition { block: number, after, value, place, span };
            if instruction.op == Op::PhiSrcs {
                phi_sources[number] = Some(instruction);
            } else if instruction.op == Op::PhiDsts {
                let places = phis[number].iter().filter_map(|&phi| Some((phi, registers.place_of(phi)?)));
                definitions.extend(places.map(|placed| defined(0, placed)));
            } else if instruction.op == Op::FsOut {
                instruction.rename_reads(|value| registers.place_of(value).unwrap_or(slot_of(value)));
                let colours: Vec<Reg> = (0..instruction.srcs.len()).map(|at| Reg::new(File::Gpr, at)).collect();
                out.push(Instruction::new(Op::ParallelCopy, &colours, instruction.srcs, span));
                out.push(Instruction::new(Op::Exit, &[], colours.into_iter().map(Src::from), span));
                break;
            } else {
                let end = liveness.start(number + 1);
                let survives = |value| {
                    liveness.next_use(value, position).is_some_and(|next| next < end)
                        || liveness.is_live_out(block, value)
                };
                let results: Vec<Reg> = instruction.writes().collect();
                out.extend(registers.assign(&mut instruction, position, &survives));
                let places = results.into_iter().zip(instruction.writes());
                definitions.extend(places.map(|placed| defined(out.len() + 1, placed)));
                out.push(instruction);
            }
        }
        block.instructions = out;
        exits.push(registers.contents());
    }
    let spilled = registers.into_spilled();
    definitions.retain(|definition| spilled.contains(&definition.value));
    store_after(&mut function.blocks, definitions);
    for from in 0..function.blocks.len() {
        if let [to] = function.blocks[from].successors[..] {
            let copy = edge_copy(&exits[from], &entries[to], &phis[to], phi_sources[from].as_ref());
            let near =
                phi_sources[from].iter().chain(function.blocks[from..].iter().flat_map(|block| &block.instructions));
            let span = near.map(|instruction| instruction.span).next().unwrap_or_default();
            let (dsts, srcs): (Vec<Reg>, Vec<Src>) = copy.into_iter().unzip();
            let end = function.blocks[from].end();
            function.blocks[from].instructions.insert(end, Instruction::new(Op::ParallelCopy, &dsts, srcs, span));
        }
    }
    let slots = share_slots(function, liveness, &spilled, &phis);
    copies::sequence(function, Reg::new(File::Mem, slots), Reg::new(File::Gpr, budget.scratch), arch);
    spilled
}

/// Stores each value into its spill slot. The definitions are in order.
fn store_after(blocks: &mut [Block], definitions: Vec<Definition>) {
    let mut definitions = definitions.into_iter().peekable();
    for (number, block) in blocks.iter_mut().enumerate() {
        let mut code = take(&mut block.instructions).into_iter();
        for position in 0..=code.len() {
            while let Some(Definition { value, place, span, .. }) =
                definitions.next_if(|next| next.block == number && next.after == position)
            {
                block.instructions.push(Instruction::new(Op::Spill, &[slot_of(value)], [place.into()], span));
            }
            block.instructions.extend(code.next());
        }
    }
}

/// What turns the arrangement at a block's end into that at its successor's start.
fn edge_copy(
    exit: &[(Reg, Reg)],
    entry: &[(Reg, Reg)],
    phis: &[Reg],
    sources: Option<&Instruction>,
) -> Vec<(Reg, Src)> {
    let [before, mut after]: [FxHashMap<Reg, Reg>; 2] = [exit, entry].map(|places| places.iter().copied().collect());
    let source = |value: Reg| Src::from(before.get(&value).copied().unwrap_or(slot_of(value)));
    let mut copy = Vec::new();
    for (&phi, src) in phis.iter().zip(sources.iter().flat_map(|sources| &sources.srcs)) {
        copy.push((after.remove(&phi).unwrap_or(slot_of(phi)), src.as_reg().map_or_else(|| src.clone(), source)));
    }
    copy.extend(
        entry.iter().filter(|(value, _)| after.contains_key(value)).map(|&(value, place)| (place, source(value))),
    );
    copy.retain(|(to, from)| from.as_reg() != Some(*to));
    copy
}

/// Numbers the spill slots, so that values that are never live together share one. Gives their count.
fn share_slots(function: &mut Function, liveness: &Liveness, spilled: &FxHashSet<Reg>, phis: &[Vec<Reg>]) -> usize {
    let mut extents: FxHashMap<Reg, _> = spilled.iter().map(|&value| (value, liveness.extent(value))).collect();
    for (block, phis) in function.blocks.iter().zip(phis) {
        // A phi's slot is written at the end of each predecessor.
        for (phi, &from) in phis.iter().flat_map(|phi| block.predecessors.iter().map(move |from| (phi, from))) {
            if let Some(extent) = extents.get_mut(phi) {
                let end = liveness.start(from + 1);
                *extent = extent.start.min(end.saturating_sub(2))..extent.end.max(end);
            }
        }
    }
    let mut extents: Vec<_> = extents.into_iter().collect();
    extents.sort_by_key(|(value, extent)| (extent.start, *value));
    let (mut slots, mut busy_until) = (FxHashMap::default(), BinaryHeap::<Reverse<(usize, usize)>>::new());
    for (value, extent) in extents {
        let is_free = busy_until.peek().is_some_and(|earliest| earliest.0.0 < extent.start);
        let fresh = busy_until.len();
        let slot = is_free.then(|| busy_until.pop()).flatten().map_or(fresh, |free| free.0.1);
        busy_until.push(Reverse((extent.end, slot)));
        slots.insert(slot_of(value), Reg::new(File::Mem, slot));
    }
    let numbered = |reg: Reg| if reg.file() == File::Mem { slots[&reg] } else { reg };
    for instruction in function.instructions_mut() {
        instruction.rename_reads(numbered);
        instruction.rename_writes(numbered);
    }
    busy_until.len()
}
