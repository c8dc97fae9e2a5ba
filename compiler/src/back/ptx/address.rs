//! Addresses. A constant that is added to an index becomes an offset, where the index cannot have wrapped.

use rustc_hash::FxHashMap;

use super::instruction::{Alu, Class, Opcode, Operand, Register, Ty};
use super::select::Selector;
use crate::ir::view::{
    Address, Arith, BlockIdx, Constant, For, GridDim, IndexOp, IntegerOp, NumberOp, ScalarOp, ShiftOp, View,
};
use crate::ir::{Op, Value, eval};

/// Half of what the hardware's 24 bits hold, so that the later parts of a wide access fit too.
const OFFSETS: std::ops::Range<i64> = -(1 << 22)..1 << 22;

/// What is known of a 32-bit integer, read as unsigned.
#[derive(Clone, Copy)]
struct Bounds {
    most: u32,
    trailing_zeros: u32,
}

impl Bounds {
    const ANY: Bounds = Bounds { most: u32::MAX, trailing_zeros: 0 };

    fn new(most: Option<u32>, trailing_zeros: u32) -> Bounds {
        let trailing_zeros = trailing_zeros.min(31);
        Bounds { most: most.unwrap_or(u32::MAX) >> trailing_zeros << trailing_zeros, trailing_zeros }
    }

    fn up_to(most: u32) -> Bounds {
        Bounds::new(Some(most), 0)
    }

    fn of_index(op: IndexOp) -> Bounds {
        Bounds::up_to(match op {
            IndexOp::ThreadIdx(_) => 1023,
            IndexOp::BlockDim(_) => 1024,
            IndexOp::BlockIdx(BlockIdx { dim, .. }) | IndexOp::GridDim(GridDim { dim, .. }) => {
                dim.of([i32::MAX as u32, 65535, 65535])
            }
            IndexOp::LaneId(_) | IndexOp::WarpId(_) => 31,
            IndexOp::GlobalIdx(_) => u32::MAX,
        })
    }
}

pub(super) struct Addresses {
    bounds: Vec<Bounds>,
    /// By memref and index, for the regions that are open.
    computed: FxHashMap<(Value, Value), Register>,
    order: Vec<(Value, Value)>,
}

impl Addresses {
    pub(super) fn new(values: usize) -> Addresses {
        Addresses { bounds: vec![Bounds::ANY; values], computed: FxHashMap::default(), order: Vec::new() }
    }

    pub(super) fn mark(&self) -> usize {
        self.order.len()
    }

    pub(super) fn forget_since(&mut self, mark: usize) {
        for key in self.order.drain(mark..) {
            self.computed.remove(&key);
        }
    }
}

impl Selector<'_> {
    fn is_word(&self, value: Value) -> bool {
        self.function.values.ty(value).as_scalar().is_some_and(|ty| ty.is_int() && ty.bits() == 32)
    }

    fn bounds(&self, value: Value) -> Bounds {
        self.addresses.bounds[value.index()]
    }

    pub(super) fn note_bounds(&mut self, op: &Op, view: View) {
        let Some(&result) = op.results.first().filter(|&&result| self.is_word(result)) else { return };
        self.addresses.bounds[result.index()] = match view {
            View::Scalar(ScalarOp::Constant(Constant { bits, .. })) => {
                Bounds::new(Some(bits as u32), bits.trailing_zeros())
            }
            View::Scalar(ScalarOp::Cast(cast)) if self.is_word(cast.value) => self.bounds(cast.value),
            View::Index(index) => Bounds::of_index(index),
            View::Arith(arith) => self.arith_bounds(arith, !self.scalar(result).is_signed()).unwrap_or(Bounds::ANY),
            View::Overflow(_) | View::Scalar(_) | View::Vector(_) | View::Control(_) | View::Memory(_) => return,
            View::AsyncCopy(_) | View::Sync(_) | View::Vote(_) | View::Warp(_) => return,
            View::Stage(_) | View::Resource(_) | View::Derivative(_) | View::Opaque => return,
        };
    }

    fn arith_bounds(&self, op: Arith, unsigned: bool) -> Option<Bounds> {
        use {IntegerOp::*, NumberOp::*};
        if let Arith::Shift(shift) = op {
            let (a, count) =
                (self.bounds(shift.value()), self.constant(shift.count()).filter(|&count| count < 32)? as u32);
            return match shift {
                ShiftOp::Shl(..) => Some(Bounds::new(a.most.checked_mul(1 << count), a.trailing_zeros + count)),
                ShiftOp::Shr(..) if !unsigned => None,
                ShiftOp::Shr(..) | ShiftOp::Ushr(..) => Some(Bounds::up_to(a.most >> count)),
            };
        }
        Some(match op.map(|operand| self.bounds(operand)) {
            Arith::Number(Add(a, b)) => Bounds::new(a.most.checked_add(b.most), a.trailing_zeros.min(b.trailing_zeros)),
            Arith::Number(Mul(a, b)) => Bounds::new(a.most.checked_mul(b.most), a.trailing_zeros + b.trailing_zeros),
            Arith::Integer(And(a, b)) => Bounds::new(Some(a.most.min(b.most)), a.trailing_zeros.max(b.trailing_zeros)),
            Arith::Integer(Rem(a, b)) | Arith::Number(Min(a, b)) if unsigned => Bounds::up_to(a.most.min(b.most)),
            Arith::Number(Div(a, _)) if unsigned => Bounds::up_to(a.most),
            Arith::Number(_) | Arith::Integer(_) | Arith::Shift(_) => return None,
            Arith::Float(_) | Arith::Math(_) | Arith::Hardware(_) => return None,
        })
    }

    pub(super) fn note_counter(&mut self, counted: For) {
        let counter = counted.counter();
        if self.is_word(counter) && !self.scalar(counter).is_signed() {
            let [lower, upper, step] = counted.bounds().map(|bound| self.bounds(bound));
            let trailing_zeros = lower.trailing_zeros.min(step.trailing_zeros);
            self.addresses.bounds[counter.index()] = Bounds::new(upper.most.checked_sub(1), trailing_zeros);
        }
    }

    /// The register and the offset in bytes at which an element lies.
    pub(super) fn address(&mut self, Address { memref, index, .. }: Address) -> (Register, i32) {
        let size = i64::from(self.function.values.memref(memref).element.bytes().unwrap_or(1));
        let in_bytes = |elements: i64| elements.checked_mul(size).filter(|bytes| OFFSETS.contains(bytes));
        let base = self.register(memref);
        if let Some(bytes) = self.constant(index).and_then(|bits| in_bytes(bits as i64)) {
            return (base, bytes as i32);
        }
        let split = self.split(index, base.class).and_then(|(rest, elements)| Some((rest, in_bytes(elements)?)));
        let (index, offset) = split.unwrap_or((index, 0));
        if let Some(&known) = self.addresses.computed.get(&(memref, index)) {
            return (known, offset as i32);
        }
        let address = self.element_address(base, index, size);
        if !self.options.unoptimized {
            self.addresses.computed.insert((memref, index), address);
            self.addresses.order.push((memref, index));
        }
        (address, offset as i32)
    }

    fn element_address(&mut self, base: Register, index: Value, size: i64) -> Register {
        let scale = Operand::Int(size);
        let (ty, position) = match (base.class, self.class(index)) {
            (Class::Word, _) => (Ty::Signed(32), self.low_word(index)),
            // ptxas makes one instruction of this pair, but up to four of `mad.wide`.
            (_, Class::Word) => {
                let position = self.low_word(index);
                let bytes = self.compute(Opcode::MultiplyWide, Ty::Unsigned(32), Class::Long, &[position, scale]);
                return self.exact(Alu::Add, Ty::Signed(64), Class::Long, &[base.into(), bytes.into()]);
            }
            _ => (Ty::Signed(64), self.location(index)),
        };
        self.compute(Opcode::MultiplyAdd, ty, base.class, &[position, scale, base.into()])
    }

    /// Takes a constant addend off an index. An address no wider than the index wraps just as the index does.
    fn split(&self, index: Value, address: Class) -> Option<(Value, i64)> {
        let sum = self.definitions[index.index()].filter(|_| !self.options.unoptimized)?;
        let View::Arith(Arith::Number(NumberOp::Add(rest, addend))) = sum.view() else { return None };
        let addend = self.constant(addend)?;
        if address == Class::Word || self.class(index) == Class::Long {
            return Some((rest, eval::sign_extend(self.scalar(index), addend)));
        }
        let most = self.addresses.bounds[rest.index()].most;
        most.checked_add(addend as u32).map(|_| (rest, addend as i64))
    }
}
