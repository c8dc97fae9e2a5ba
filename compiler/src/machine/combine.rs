//! Merges an instruction into its only reader, where one instruction does the work of both.

use super::code::{Function, Instruction, Modifier, Op, Src};
use crate::ir::Scalar;

/// Addresses take offsets of 24 bits.
const OFFSETS: std::ops::Range<i32> = -(1 << 23)..1 << 23;

/// `fuse` allows a float product and sum to be rounded once.
pub(super) fn combine(function: &mut Function, fuse: bool) {
    let mut reads = vec![0u32; function.values.count];
    function.instructions().flat_map(Instruction::reads).for_each(|value| reads[value.index()] += 1);
    let mut definitions = vec![(usize::MAX, 0); function.values.count];
    for number in 0..function.blocks.len() {
        for position in 0..function.blocks[number].instructions.len() {
            let definition = |src: &Src, alone: bool| {
                let value = src.regs().first()?;
                let (block, at) = definitions[value.index()];
                let is_alone = block == number && reads[value.index()] as usize == 1;
                let found = &function.blocks.get(block).filter(|_| is_alone || !alone)?.instructions[at];
                (found.dsts[0][..] == *src.regs()).then_some(found)
            };
            let mut instruction = function.blocks[number].instructions[position].clone();
            fold_offset(&mut instruction, |src| definition(src, false));
            if let Some((op, srcs)) = merged(&instruction, fuse, |src| definition(src, true)) {
                (instruction.op, instruction.srcs) = (op, srcs.into());
            }
            instruction.writes().for_each(|value| definitions[value.index()] = (number, position));
            function.blocks[number].instructions[position] = instruction;
        }
    }
}

/// An address of one word wraps as the sum does, so a constant addend can move into the offset.
fn fold_offset<'a>(instruction: &mut Instruction, definition: impl Fn(&Src) -> Option<&'a Instruction>) {
    let Some(access) = instruction.op.access_mut().filter(|access| !access.space.is_global()) else { return };
    let address = &mut instruction.srcs[0];
    let (rest, addend) = match definition(address).map(|sum| (sum.op, &sum.srcs[..])) {
        Some((Op::IAdd3, [rest, addend, Src::ZERO])) if rest.as_reg().is_some() => {
            (rest.clone(), addend.as_immediate())
        }
        _ => (Src::ZERO, address.as_immediate()),
    };
    if let Some(offset) =
        addend.and_then(|addend| access.offset.checked_add(addend as i32)).filter(|sum| OFFSETS.contains(sum))
    {
        (access.offset, *address) = (offset, rest);
    }
}

fn merged<'a>(
    sum: &Instruction,
    fuse: bool,
    definition: impl Fn(&Src) -> Option<&'a Instruction>,
) -> Option<(Op, [Src; 3])> {
    let ((Op::IAdd3, [a, b, Src::ZERO]) | (Op::FAdd(_), [a, b])) = (sum.op, &sum.srcs[..]) else { return None };
    [(a, b), (b, a)].into_iter().find_map(|(inner, other)| {
        let (part, other) = (definition(inner)?, other.clone());
        match (sum.op, inner.modifier, part.op, &part.srcs[..]) {
            (Op::FAdd(ty), Modifier::None | Modifier::Neg, Op::FMul(own), [x, y])
                if fuse && ty == own && ty != Scalar::F16 =>
            {
                Some((Op::FFma(ty), [x.clone().with(x.modifier.then(inner.modifier)?), y.clone(), other]))
            }
            (Op::IAdd3, Modifier::None, Op::IAdd3 | Op::IMad, [x, y, Src::ZERO]) => {
                Some((part.op, [x.clone(), y.clone(), other]))
            }
            (Op::IAdd3, Modifier::None, Op::Shf { left: true, high: false, .. }, [x, count, _]) => {
                Some((Op::IMad, [x.clone(), 1u32.checked_shl(count.as_immediate()?)?.into(), other]))
            }
            _ => None,
        }
    })
}
