//! Arithmetic. A 64-bit integer becomes ops on its two words.

use smallvec::smallvec;

use super::{Lowering, Words, low_words, named, only, scalar, word_count};
use crate::back::machine::code::{File, Instruction, Modifier, Op, Src, Unit};
use crate::back::machine::op::{A, B};
use crate::back::ptx::instruction::{self as ptx, Alu, Class, Rounding, Ty};
use crate::ir::{OpKind, Predicate, Scalar, eval};
use crate::passes::Intrinsic;

const ZERO: &Src = &Src::ZERO;

/// The registers that ptxas's routine for a division, remainder or root uses besides its result.
fn scratch(kind: OpKind, ty: Scalar, by_constant: bool, is_maxwell: bool) -> usize {
    match (ty, by_constant) {
        (Scalar::F64, _) if kind == OpKind::Sqrt => 11,
        (Scalar::F64, _) => 17,
        (Scalar::F32, _) if kind == OpKind::Sqrt => 5,
        // From sm_70, a call keeps its return address in registers.
        (Scalar::F32, _) if is_maxwell => 9,
        (Scalar::F32, _) => 11,
        (Scalar::I64 | Scalar::U64, false) => 13,
        (Scalar::I64 | Scalar::U64, true) => 4,
        (_, false) => 8,
        (_, true) => 0,
    }
}

impl Lowering<'_> {
    pub(super) fn arithmetic(
        &mut self,
        from: &ptx::Instruction,
        alu: Alu,
        rounding: Rounding,
        ty: Scalar,
        operands: &[Words],
    ) -> Words {
        let product = from.operands.last().and_then(|last| self.products.get(&last.register()?)).cloned();
        match (operands, product) {
            ([base, _], Some([x, y])) if alu == Alu::Add => {
                let base = self.group(base);
                self.wide(Op::IMad64, 2, 0, [x, y, base])
            }
            _ if ty.is_float() => self.float(alu, ty, rounding, operands),
            _ => self.integer(alu, ty, operands),
        }
    }

    pub(super) fn choose(&mut self, operands: &[Words]) -> Words {
        let [yes, no, condition] = named(operands);
        yes.iter().zip(no).map(|(yes, no)| self.word(Op::Sel, [&condition[0], yes, no])).collect()
    }

    pub(super) fn multiply_wide(&mut self, from: &ptx::Instruction, operands: &[Words]) -> Words {
        let [a, b] = low_words(operands).map(Src::clone);
        self.products.insert(from.results[0], [a.clone(), b.clone()]);
        self.wide(Op::IMad64, 2, 0, [a, b, Src::ZERO])
    }

    pub(super) fn matrix_multiply(&mut self, operands: &[Words]) -> Words {
        let words: Vec<Src> = operands.iter().flatten().cloned().collect();
        let (a, rest) = words.split_at(4);
        let (b, c) = rest.split_at(2);
        let srcs = [a, b, c].map(|matrix| self.group(matrix));
        self.wide(Op::Mma, 4, 0, srcs)
    }

    pub(super) fn intrinsic(&mut self, intrinsic: Intrinsic, a: &[Src]) -> Words {
        let unit = match intrinsic {
            Intrinsic::Exp2 => Unit::Exp2,
            Intrinsic::Log2 => Unit::Log2,
            Intrinsic::Reciprocal => Unit::Rcp,
            Intrinsic::Tanh => Unit::Tanh,
        };
        self.special(unit, a)
    }

    pub(super) fn reciprocal(&mut self, rounding: Rounding, ty: Scalar, a: &Words) -> Words {
        if rounding == Rounding::Approximate {
            return self.special(Unit::Rcp, a);
        }
        let one = self.words(ptx::Operand::F64(eval::from_f64(ty, 1.0)), ty);
        self.routine(OpKind::Div, ty, &[one, a.clone()])
    }

    pub(super) fn special(&mut self, unit: Unit, a: &[Src]) -> Words {
        smallvec![self.word(Op::Mufu(unit), [&a[0]])]
    }

    fn grouped(&mut self, op: Op, result: Scalar, scratch: usize, operands: &[Words]) -> Words {
        let srcs: Vec<Src> = operands.iter().map(|words| self.group(words)).collect();
        self.wide(op, word_count(result), scratch, srcs)
    }

    fn routine(&mut self, kind: OpKind, ty: Scalar, operands: &[Words]) -> Words {
        let by_constant = operands.last().is_some_and(|last| last.iter().all(|word| word.as_immediate().is_some()));
        // Under a low limit, the routine must make do with what its operands and its result leave.
        let left = self.registers.saturating_sub((operands.len() + 1) * word_count(ty));
        self.grouped(Op::Macro(kind, ty), ty, scratch(kind, ty, by_constant, self.is_maxwell).min(left), operands)
    }

    fn float(&mut self, alu: Alu, ty: Scalar, rounding: Rounding, operands: &[Words]) -> Words {
        let is_approximate = rounding == Rounding::Approximate;
        let op = match alu {
            Alu::Neg => return self.with_sign(Modifier::Neg, only(operands)),
            Alu::Abs => return self.with_sign(Modifier::Abs, only(operands)),
            Alu::Sub => {
                let [a, b] = named(operands);
                let srcs = [self.group(a), self.group(b).with(Modifier::Neg)];
                return self.wide(Op::FAdd(ty), a.len(), 0, srcs);
            }
            Alu::Div if is_approximate => {
                let [a, b] = named(operands);
                let reciprocal = self.special(Unit::Rcp, b);
                return self.grouped(Op::FMul(ty), ty, 0, &[a.clone(), reciprocal]);
            }
            Alu::Div => return self.routine(OpKind::Div, ty, operands),
            Alu::Sqrt if is_approximate => Op::Mufu(Unit::Sqrt),
            Alu::Sqrt => return self.routine(OpKind::Sqrt, ty, operands),
            Alu::Sin => Op::Mufu(Unit::Sin),
            Alu::Cos => Op::Mufu(Unit::Cos),
            Alu::Add => Op::FAdd(ty),
            Alu::Mul => Op::FMul(ty),
            Alu::Fma => Op::FFma(ty),
            Alu::Min | Alu::Max => Op::FMnMx { ty, min: alu == Alu::Min },
            Alu::MulHi | Alu::Rem | Alu::And | Alu::Or | Alu::Xor | Alu::Not | Alu::Popc | Alu::Shl | Alu::Shr => {
                unreachable!("{alu:?} takes no floats")
            }
        };
        self.grouped(op, ty, 0, operands)
    }

    /// The sign lies in the last word.
    fn with_sign(&mut self, modifier: Modifier, a: &Words) -> Words {
        let mut words = a.clone();
        words[a.len() - 1] = self.word(Op::Copy, [&a[a.len() - 1].clone().with(modifier)]);
        words
    }

    fn integer(&mut self, alu: Alu, ty: Scalar, operands: &[Words]) -> Words {
        let zero: Words = smallvec![Src::ZERO; word_count(ty)];
        let [a, b] = if let [a] = operands { [a, &zero] } else { named(operands) };
        let (signed, is_word) = (ty.is_signed(), a.len() == 1);
        match alu {
            Alu::And => self.logic(A & B, ty, a, b),
            Alu::Or => self.logic(A | B, ty, a, b),
            Alu::Xor => self.logic(A ^ B, ty, a, b),
            Alu::Not => {
                let file = if ty == Scalar::Bool { File::Pred } else { File::Gpr };
                a.iter().map(|word| self.value(file, Op::Copy, [word.clone().with(Modifier::Not)]).into()).collect()
            }
            Alu::Add | Alu::Sub => self.add(a, b, alu == Alu::Sub),
            Alu::Neg if is_word => smallvec![self.word(Op::Copy, [&a[0].clone().with(Modifier::IntNeg)])],
            Alu::Neg => self.add(&zero, a, true),
            Alu::Mul => self.multiply_add(a, b, &zero),
            Alu::MulHi if is_word => {
                smallvec![self.wide(Op::IMad64, 2, 0, [a[0].clone(), b[0].clone(), Src::ZERO]).remove(1)]
            }
            Alu::MulHi => self.high_product(a, b),
            Alu::Min | Alu::Max if is_word => {
                smallvec![self.word(Op::IMnMx { signed, min: alu == Alu::Min }, [&a[0], &b[0]])]
            }
            Alu::Min | Alu::Max => {
                let first = self.compare(if alu == Alu::Min { Predicate::Lt } else { Predicate::Gt }, ty, a, b);
                (0..2).map(|at| self.word(Op::Sel, [&first, &a[at], &b[at]])).collect()
            }
            Alu::Abs if is_word => smallvec![self.word(Op::IAbs, [&a[0]])],
            Alu::Abs => {
                let negative = self.predicate(Op::ISetP { relation: Predicate::Lt, signed: true }, [&a[1], ZERO]);
                let negated = self.add(&zero, a, true);
                (0..2).map(|at| self.word(Op::Sel, [&negative, &negated[at], &a[at]])).collect()
            }
            Alu::Popc if is_word => smallvec![self.word(Op::Popc, [&a[0]])],
            Alu::Popc => {
                let [low, high] = [0, 1].map(|at| self.word(Op::Popc, [&a[at]]));
                smallvec![self.word(Op::IAdd3, [&low, &high, ZERO])]
            }
            Alu::Shl | Alu::Shr => self.shift(alu == Alu::Shl, signed, a, &b[0]),
            Alu::Div => self.routine(OpKind::Div, ty, operands),
            Alu::Rem => self.routine(OpKind::Rem, ty, operands),
            Alu::Sqrt | Alu::Fma | Alu::Sin | Alu::Cos => unreachable!("{alu:?} takes only floats"),
        }
    }

    fn logic(&mut self, table: u8, ty: Scalar, a: &[Src], b: &[Src]) -> Words {
        if ty == Scalar::Bool {
            return smallvec![self.predicate(Op::PLop3(table), [&a[0], &b[0], &true.into()])];
        }
        // The halves of a 64-bit operand are often zero.
        let word = |(a, b): (&Src, &Src)| match (a, b) {
            (ZERO, _) | (_, ZERO) if table == A & B => Src::ZERO,
            (ZERO, other) | (other, ZERO) => other.clone(),
            _ => self.word(Op::Lop3(table), [a, b, ZERO]),
        };
        a.iter().zip(b).map(word).collect()
    }

    fn shift(&mut self, left: bool, signed: bool, a: &[Src], count: &Src) -> Words {
        if let ([low, high], Some(beyond @ 32..)) = (a, count.as_immediate()) {
            let moved = std::slice::from_ref(if left { low } else { high });
            let word = if beyond == 32 {
                moved[0].clone()
            } else {
                self.shift(left, signed, moved, &(beyond - 32).into()).remove(0)
            };
            let fill = if signed && !left { self.shift(left, signed, moved, &31.into()).remove(0) } else { Src::ZERO };
            return if left { smallvec![fill, word] } else { smallvec![word, fill] };
        }
        // The word that the other one cannot reach is also the whole result of a 32-bit shift.
        let alone = if left { [&a[0], count, ZERO] } else { [ZERO, count, &a[a.len() - 1]] };
        let mut shifted: Words = smallvec![self.word(Op::Shf { left, signed, high: !left }, alone)];
        if let [low, high] = a {
            let funnelled = self.word(Op::Shf { left, signed, high: left }, [low, count, high]);
            shifted.insert(usize::from(left), funnelled);
        }
        shifted
    }

    fn add(&mut self, a: &[Src], b: &[Src], subtract: bool) -> Words {
        let second = |at: usize, modifier| if subtract { b[at].clone().with(modifier) } else { b[at].clone() };
        if a.len() == 1 {
            return smallvec![self.word(Op::IAdd3, [&a[0], &second(0, Modifier::IntNeg), ZERO])];
        }
        let [low, carry] = [File::Gpr, File::Pred].map(|file| self.function.values.add(file));
        let srcs = [a[0].clone(), second(0, Modifier::Not), u32::from(subtract).into()];
        self.push(Instruction::new(Op::IAdd3Carry, &[low, carry], srcs, self.span));
        smallvec![low.into(), self.word(Op::IAdd3X, [&a[1], &second(1, Modifier::Not), &carry.into()])]
    }

    pub(super) fn multiply_add(&mut self, a: &[Src], b: &[Src], c: &[Src]) -> Words {
        if a.len() == 1 {
            return smallvec![self.word(Op::IMad, [&a[0], &b[0], &c[0]])];
        }
        let mut words = self.word_product(&a[0], &b[0], c);
        for (x, y) in [(&a[0], &b[1]), (&a[1], &b[0])].into_iter().filter(|(x, y)| *x != ZERO && *y != ZERO) {
            words[1] = self.word(Op::IMad, [x, y, &words[1]]);
        }
        words
    }

    fn word_product(&mut self, a: &Src, b: &Src, addend: &[Src]) -> Words {
        let addend = self.group(addend);
        self.wide(Op::IMad64, 2, 0, [a.clone(), b.clone(), addend])
    }

    /// Long multiplication, in which no partial sum overflows.
    fn high_product(&mut self, a: &[Src], b: &[Src]) -> Words {
        let part = |words: &Words, at: usize| [words[at].clone(), Src::ZERO];
        let low = self.word_product(&a[0], &b[0], &[Src::ZERO]);
        let first = self.word_product(&a[1], &b[0], &part(&low, 1));
        let second = self.word_product(&a[0], &b[1], &part(&first, 0));
        let high = self.word_product(&a[1], &b[1], &part(&first, 1));
        self.add(&high, &part(&second, 1), false)
    }

    pub(super) fn compare(&mut self, relation: Predicate, ty: Scalar, a: &[Src], b: &[Src]) -> Src {
        if ty.is_float() {
            let (a, b) = (self.group(a), self.group(b));
            return self.predicate(Op::FSetP(ty, relation), [&a, &b]);
        }
        let low = self.predicate(Op::ISetP { relation, signed: ty.is_signed() && a.len() == 1 }, [&a[0], &b[0]]);
        match (a, b) {
            ([_, a], [_, b]) => self.predicate(Op::ISetPEx { relation, signed: ty.is_signed() }, [a, b, &low]),
            _ => low,
        }
    }

    pub(super) fn convert(
        &mut self,
        instruction: &ptx::Instruction,
        from: Scalar,
        rounding: Rounding,
        a: &Words,
    ) -> Words {
        let to = scalar(instruction.ty);
        if instruction.ty == Ty::Tf32 {
            let magnitude = a[0].clone().with(Modifier::Abs);
            let finite = self.predicate(Op::FSetP(from, Predicate::Lt), [&magnitude, &f32::INFINITY.to_bits().into()]);
            let nudged = self.word(Op::IAdd3, [&a[0], &0x1000.into(), ZERO]);
            let rounded = self.word(Op::Lop3(A & B), [&nudged, &0xffff_e000.into(), ZERO]);
            return smallvec![self.word(Op::Sel, [&finite, &rounded, &a[0]])];
        }
        if from.is_float() || to.is_float() {
            let floor = rounding == Rounding::IntegerDown;
            let op = if from == to { Op::FRnd { ty: to, floor } } else { Op::Convert { from, to } };
            return self.grouped(op, to, 0, std::slice::from_ref(a));
        }
        let narrow = if instruction.results[0].class == Class::Half { Scalar::U16 } else { from };
        let low = if narrow.bits() < 32 { self.field(&a[0], 0, narrow) } else { a[0].clone() };
        match (to.bits(), from.is_signed()) {
            (64, true) => {
                let sign = self.word(Op::Shf { left: false, signed: true, high: true }, [ZERO, &31.into(), &low]);
                smallvec![low, sign]
            }
            (64, false) => smallvec![low, Src::ZERO],
            _ => smallvec![low],
        }
    }
}
