//! How a kernel's parameters pass.

use std::ops::Range;

use super::instruction::{Class, Opcode, Operand, Ty};
use super::select::Selector;
use crate::ir::{Scalar, Type, Value};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Param {
    Word(Ty),
    /// A vector, laid out as in memory.
    Bytes { size: u32, alignment: u32 },
}

impl Param {
    pub(super) fn of(ty: &Type) -> Param {
        match *ty {
            Type::Scalar(scalar @ (Scalar::F32 | Scalar::F64)) => Param::Word(Ty::of(scalar)),
            Type::Scalar(scalar) => Param::Word(Ty::Unsigned(scalar.bits().max(32))),
            Type::Vector(scalar, lanes) => {
                let size = scalar.bytes() * u32::from(lanes);
                Param::Bytes { size, alignment: size.min(16) }
            }
            _ => Param::Word(Ty::Unsigned(64)),
        }
    }

    /// The size and the alignment in bytes.
    fn layout(self) -> (u32, u32) {
        match self {
            Param::Word(Ty::Unsigned(64) | Ty::Float(64)) => (8, 8),
            Param::Word(_) => (4, 4),
            Param::Bytes { size, alignment } => (size, alignment),
        }
    }
}

/// The bytes of each parameter in the block that a launch passes.
pub(crate) fn param_layout(params: &[Type]) -> impl Iterator<Item = Range<u64>> {
    params.iter().map(|ty| Param::of(ty).layout()).scan(0u64, |end, (size, alignment)| {
        let start = end.next_multiple_of(alignment.into());
        *end = start + u64::from(size);
        Some(start..*end)
    })
}

pub(super) fn param_bytes(params: &[Type]) -> u64 {
    param_layout(params).last().map_or(0, |last| last.end)
}

impl Selector<'_> {
    pub(super) fn parameters(&mut self) {
        let mut args = self.function.region().args.iter();
        for (position, ty) in self.function.params.iter().enumerate() {
            let (scalar, lanes) = ty.lanes().unwrap_or((Scalar::U64, 1));
            for (lane, &arg) in (0..lanes.into()).zip(args.by_ref()) {
                if self.is_used(arg) {
                    let source = Operand::Param(position as u32, lane * scalar.bytes());
                    self.parameter(arg, scalar, Param::of(ty), source);
                }
            }
        }
    }

    fn parameter(&mut self, arg: Value, scalar: Scalar, param: Param, source: Operand) {
        let mut register = match param {
            Param::Bytes { .. } => self.compute(Opcode::LoadParam, super::memory::stored(scalar), Class::of(scalar), &[source]),
            Param::Word(ty) => {
                let class = if scalar.bits() < 32 { Class::Word } else { Class::of(scalar) };
                let word = self.compute(Opcode::LoadParam, ty, class, &[source]);
                self.unpacked(word, scalar)
            }
        };
        if self.function.values.ty(arg).as_memref().is_some() {
            register = self.compute(Opcode::ToGlobal, Ty::Unsigned(64), Class::Long, &[register.into()]);
        }
        self.bind(arg, register);
    }
}
