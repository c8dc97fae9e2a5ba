//! Copy propagation, which folds modifiers and constants into the slots that take them, and its counterpart, which
//! gives registers to the sources that an instruction cannot encode.

use smallvec::SmallVec;

use super::code::{File, Function, Group, Instruction, Modifier, Op, Operand, Reg, Slot, Src};
use super::op::{A, B};

/// What each value is a copy of.
struct Copies(Vec<Option<Src>>);

impl Copies {
    /// Follows copies for as long as the modifiers compose to one that `takes` accepts.
    fn resolve(&self, mut src: Src, takes: impl Fn(Modifier) -> bool) -> Src {
        while let [value] = src.regs()
            && let Some(inner) = &self.0[value.index()]
            && let Some(modifier) = inner.modifier.then(src.modifier).filter(|&modifier| takes(modifier))
            && (inner.modifier == Modifier::None || takes(inner.modifier))
        {
            src = inner.clone().with(modifier);
        }
        match (&src.operand, src.modifier) {
            (&Operand::Bool(value), Modifier::Not) => (!value).into(),
            (&Operand::Immediate(bits), Modifier::Not) => (!bits).into(),
            (&Operand::Immediate(bits), Modifier::IntNeg) => bits.wrapping_neg().into(),
            _ => src,
        }
    }

    fn plain(&self, value: Reg) -> Src {
        self.resolve(value.into(), |modifier| modifier == Modifier::None)
    }

    /// A pair can be one constant, and an f64 takes the modifier of its high word.
    fn group(&self, src: &Src, slot: Slot) -> Src {
        let keeping = |value: Reg, resolved: &Src| resolved.as_reg().unwrap_or(value);
        let mut values: Group = src.regs().iter().map(|&value| keeping(value, &self.plain(value))).collect();
        let [low, high] = values[..] else { return Src::from(values).with(src.modifier) };
        let top = self.resolve(Src::from(high).with(src.modifier), |modifier| slot.takes(modifier));
        let operand = match (self.plain(low).operand, top.operand, slot) {
            (Operand::Zero, Operand::Zero, _) => Operand::Zero,
            (Operand::Zero, Operand::Immediate(bits), Slot::F64) => Operand::Immediate(bits),
            (Operand::Constant(at), Operand::Constant(next), Slot::F64 | Slot::Alu)
                if at % 8 == 0 && next == at + 4 =>
            {
                Operand::Constant(at)
            }
            (_, Operand::Regs(high), _) => {
                values[1] = high[0];
                Operand::Regs(values)
            }
            _ => return Src::from(values).with(src.modifier),
        };
        if operand == Operand::Zero && slot == Slot::Ssa {
            return src.clone();
        }
        Src { operand, modifier: top.modifier }
    }

    /// A phi whose sources are one value, or itself, is a copy of that value.
    fn note_phis(&mut self, function: &Function, block: usize) -> bool {
        let mut found = false;
        for (position, phi) in function.blocks[block].phi_destinations().iter().flat_map(|op| op.writes()).enumerate() {
            let resolved = |src: &Src| src.as_reg().map_or_else(|| src.clone(), |value| self.plain(value));
            let mut others = function.incoming(block, position).map(resolved).filter(|src| src.as_reg() != Some(phi));
            let only = others.next().filter(|first| others.all(|other| other == *first));
            drop(others);
            if self.0[phi.index()].is_none() && only.is_some() {
                (self.0[phi.index()], found) = (only, true);
            }
        }
        found
    }
}

/// The copies that are left unread are for dead code removal to drop.
pub(super) fn propagate_copies(function: &mut Function) {
    const ROUNDS: usize = 4;
    let mut copies = Copies(vec![None; function.values.count]);
    for copy in function.instructions().filter(|instruction| instruction.op == Op::Copy) {
        let modifier = copy.srcs[0].modifier;
        copies.0[copy.dsts[0][0].index()] = Some(match modifier {
            Modifier::None => copies.resolve(copy.srcs[0].clone(), |inner| inner == Modifier::None),
            _ => copy.srcs[0].clone(),
        });
    }
    for _ in 0..ROUNDS {
        if !(0..function.blocks.len()).fold(false, |found, block| copies.note_phis(function, block) | found) {
            break;
        }
    }
    function.expand(|instruction, values, before| {
        let span = instruction.span;
        let mut copy = |file: File, constant: Src| {
            let value = values.add(file);
            before.push(Instruction::new(Op::Copy, &[value], [constant], span));
            value
        };
        for (position, src) in instruction.srcs.iter_mut().enumerate() {
            let slot = instruction.op.slot(position);
            if src.regs().len() > 1 {
                *src = copies.group(src, slot);
                // A constant is set again where it is needed, rather than held in a register.
                for value in src.regs_mut().iter_mut().filter(|value| copies.plain(**value).regs().is_empty()) {
                    *value = copy(File::Gpr, copies.plain(*value));
                }
            } else if !src.regs().is_empty() {
                let own = src.modifier;
                *src = copies.resolve(src.clone(), |modifier| modifier == own || slot.takes(modifier));
            }
        }
        if let Some((value, wanted)) = instruction.guard {
            let src = copies.resolve(value.into(), |_| true);
            instruction.guard = Some(match src.regs() {
                [value] => (*value, wanted == (src.modifier == Modifier::None)),
                _ => (copy(File::Pred, src), wanted),
            });
        }
    });
}

/// Leaves each instruction at most one immediate, constant or uniform register, in a slot that takes it, and no value
/// in two places of its groups. Copies with modifiers become real instructions.
pub(super) fn legalize(function: &mut Function) {
    function.expand(|instruction, values, before| {
        let (op, span) = (instruction.op, instruction.span);
        if op == Op::PhiSrcs {
            return;
        }
        if op == Op::Copy {
            real_copy(instruction);
        }
        let mut copy = |word: Src| {
            let value = values.add(File::Gpr);
            before.push(Instruction::new(Op::Mov, &[value], [word], span));
            value
        };
        let is_uniform = instruction.writes().any(|value| matches!(value.file(), File::Ugpr | File::Upred));
        let is_free = |position| is_uniform || matches!(op, Op::Shfl(_)) && position > 0;
        let (op, mut has_room) = (instruction.op, true);
        let mut grouped = SmallVec::<[Group; 3]>::new();
        // The last source comes first, so that a base address stays a constant.
        for (position, src) in instruction.srcs.iter_mut().enumerate().rev() {
            let slot = op.slot(position);
            let is_special = match &src.operand {
                Operand::Immediate(_) | Operand::Constant(_) => true,
                Operand::Regs(group) => group[0].file() == File::Ugpr,
                Operand::Zero | Operand::Bool(_) => false,
            };
            if is_special
                && !is_free(position)
                && (matches!(slot, Slot::Ssa | Slot::Gpr) || !std::mem::take(&mut has_room))
            {
                let count = op.words(position);
                let word = |at: u32| match src.operand {
                    Operand::Constant(offset) => Src::plain(Operand::Constant(offset + 4 * at)),
                    _ if at + 1 < count => Src::ZERO,
                    _ => Src::plain(src.operand.clone()),
                };
                src.operand = Operand::Regs((0..count).map(|at| copy(word(at))).collect());
            }
            if let Operand::Regs(group) = &mut src.operand
                && group.len() > 1
                && !grouped.contains(group)
            {
                for at in 0..group.len() {
                    if group[..at].iter().chain(grouped.iter().flatten()).any(|&other| other == group[at]) {
                        group[at] = copy(group[at].into());
                    }
                }
                grouped.push(group.clone());
            }
        }
    });
}

fn real_copy(copy: &mut Instruction) {
    const SIGN: u32 = 1 << 31;
    let src = copy.srcs[0].clone();
    let logic = |table: u8| (Op::Lop3(table), vec![src.clone().with(Modifier::None), SIGN.into(), Src::ZERO]);
    let (op, srcs) = match src.modifier {
        _ if copy.dsts[0][0].file().is_predicate() => (Op::PLop3(A), vec![src.clone(), true.into(), true.into()]),
        Modifier::None => (Op::Mov, vec![src.clone()]),
        Modifier::IntNeg => (Op::IAdd3, vec![Src::ZERO, src.clone(), Src::ZERO]),
        Modifier::Not => (Op::Lop3(A), vec![src.clone(), Src::ZERO, Src::ZERO]),
        Modifier::Abs => logic(A & !B),
        Modifier::Neg => logic(A ^ B),
        Modifier::NegAbs => logic(A | B),
    };
    (copy.op, copy.srcs) = (op, srcs.into());
}
