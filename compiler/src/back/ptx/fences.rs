//! What a fence asks of the code before it.

use rustc_hash::FxHashMap;

use super::instruction::{ByClass, Class, Instruction, Opcode, Register, Ty};

/// Turns each `red` that a fence can follow into an `atom`. A fence acquires only what was read, and `red` reads nothing.
pub(super) fn read_before_fences(code: &mut [Instruction], registers: &mut ByClass<u32>) {
    let Some(fence) = code.iter().rposition(|instruction| matches!(instruction.opcode, Opcode::Fence(_))) else {
        return;
    };
    // Through a branch back to an earlier label, later code comes before the fence too.
    let (mut end, mut labels) = (fence, FxHashMap::default());
    for (position, instruction) in code.iter().enumerate() {
        if let Opcode::Label(label) = instruction.opcode {
            labels.insert(label, position);
        } else if matches!(instruction.opcode, Opcode::Branch(label) if labels.get(&label).is_some_and(|&at| at < fence))
        {
            end = end.max(position);
        }
    }
    for instruction in
        code[..end].iter_mut().filter(|it| matches!(it.opcode, Opcode::Atomic(..)) && it.results.is_empty())
    {
        let mut classes = [Class::Float, Class::Double].into_iter();
        let is_long = matches!(instruction.ty, Ty::Bits(64) | Ty::Signed(64) | Ty::Unsigned(64));
        let class = classes.find(|class| class.ty() == instruction.ty).unwrap_or(if is_long {
            Class::Long
        } else {
            Class::Word
        });
        instruction.results.push(Register { class, number: registers[class] });
        registers[class] += 1;
    }
}
