//! Computes once what lowering wrote several times, such as addresses.

use std::mem::discriminant;

use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use super::code::{File, Function, Instruction, Op, Operand, Reg, Src};

/// An immediate is cheaper to set again than to hold, and the carry flag lasts for one instruction.
fn is_shareable(instruction: &Instruction) -> bool {
    let is_set =
        matches!(instruction.op, Op::Copy | Op::Mov) && !matches!(instruction.srcs[0].operand, Operand::Constant(_));
    let has_carry = instruction.reads().chain(instruction.writes()).any(|value| value.file() == File::Carry);
    instruction.op.is_pure() && instruction.guard.is_none() && !is_set && !has_carry
}

/// Drops each instruction that another one on every path to it has computed.
pub(super) fn merge_repeats(function: &mut Function) {
    let dominated = function.dominated_ends();
    let (mut earlier, mut renamed) = (FxHashMap::default(), vec![None; function.values.count]);
    for (number, block) in function.blocks.iter_mut().enumerate() {
        block.instructions.retain_mut(|instruction| {
            instruction.rename_reads(|value| renamed[value.index()].unwrap_or(value));
            if !is_shareable(instruction) {
                return true;
            }
            let results: SmallVec<[Reg; 2]> = instruction.writes().collect();
            // A product is also the low word of a wide one.
            let is_product = instruction.op == Op::IMad && instruction.srcs[2] == Src::ZERO;
            let family = discriminant(if is_product { &Op::IMad64 } else { &instruction.op });
            let similar: &mut Vec<(Op, usize, SmallVec<[Reg; 2]>)> =
                earlier.entry((family, instruction.srcs.clone())).or_default();
            // A parameter is read again in each block.
            let is_local = matches!(instruction.op, Op::Copy | Op::Mov);
            similar.retain(|&(_, home, _)| if is_local { home == number } else { number < dominated[home] });
            let same =
                similar.iter().find(|(op, _, own)| is_product || *op == instruction.op && own.len() == results.len());
            let Some((.., own)) = same else {
                similar.push((instruction.op, number, results));
                return true;
            };
            results.iter().zip(own).for_each(|(result, &own)| renamed[result.index()] = Some(own));
            false
        });
    }
}
