//! Arrays, loads, stores and atomics.

use smallvec::{SmallVec, smallvec};

use super::instruction::{Alu, Class, Hint, Opcode, Operand, Register, Ty};
use super::select::Selector;
use crate::analysis::arrays::Place;
use crate::ir::view::{AtomicCas, AtomicRmw, Load, MemoryOp, Store};
use crate::ir::{AtomicKind, Cache, Eviction, Op, Scalar, Scope, Space, Value};

/// The most lanes of one access.
const LANES: usize = 4;

/// The type that loads and stores a scalar.
fn stored(scalar: Scalar) -> Ty {
    if Class::of(scalar) == Class::Half { Ty::Bits(16) } else { Ty::of(scalar) }
}

fn scope(atomic: &Op) -> Scope {
    if atomic.is_system_wide() { Scope::System } else { Scope::Device }
}

/// How the lanes of a load or store are grouped into instructions.
struct Grouping {
    /// Many narrow lanes move packed into words.
    lanes_per_part: usize,
    parts_per_access: usize,
    lane_bytes: usize,
    ty: Ty,
    class: Class,
}

impl Grouping {
    fn new(scalar: Scalar, lanes: usize, most_bytes: usize) -> Grouping {
        let lane_bytes = scalar.bytes() as usize;
        let (lanes_per_part, ty, class) = match lanes > LANES && lane_bytes < 4 && most_bytes >= 4 {
            true => (4 / lane_bytes, Ty::Bits(32), Class::Word),
            false => (1, stored(scalar), if scalar == Scalar::Bool { Class::Word } else { Class::of(scalar) }),
        };
        let parts_per_access = (most_bytes / (lanes_per_part * lane_bytes)).clamp(1, LANES);
        Grouping { lanes_per_part, parts_per_access, lane_bytes, ty, class }
    }

    /// The lanes of each access, with its offset in bytes.
    fn accesses<'a>(&self, lanes: &'a [Value]) -> impl Iterator<Item = (&'a [Value], i32)> + use<'a> {
        let count = self.lanes_per_part * self.parts_per_access;
        lanes.chunks(count).zip((0..).step_by(count * self.lane_bytes))
    }
}

impl Selector<'_> {
    pub(super) fn memory(&mut self, op: MemoryOp) {
        match op {
            MemoryOp::Alloc(alloc) => self.array(alloc.op),
            MemoryOp::Alloca(alloca) => self.array(alloca.op),
            MemoryOp::GetGlobal(get) => self.array(get.op),
            MemoryOp::Load(load) => self.load(load),
            MemoryOp::Store(store) => self.store(store),
            MemoryOp::AtomicRmw(update) => self.atomic_update(update),
            MemoryOp::AtomicCas(swap) => self.compare_and_swap(swap),
        }
    }

    fn array(&mut self, op: &Op) {
        let (position, class) = (self.arrays.position(op.result()), self.class(op.result()));
        let ty = Ty::Unsigned(if class == Class::Word { 32 } else { 64 });
        let mut address = self.compute(Opcode::Mov, ty, class, &[Operand::Array(position as u32)]);
        if let Place::Dynamic(offset @ 1..) = self.arrays.list[position].place {
            address = self.exact(Alu::Add, ty, class, &[address.into(), Operand::Int(offset.into())]);
        }
        self.bind(op.result(), address);
    }

    fn space(&self, memref: Value) -> Space {
        self.function.values.memref(memref).space
    }

    /// A hint that the instruction or the architecture lacks is left out, as it changes no result.
    fn hint(&self, cache: Option<Cache>, eviction: Option<Eviction>, space: Space, caches: &[Cache]) -> Hint {
        match (cache, eviction) {
            (Some(Cache::Volatile), _) if space != Space::Local => Hint::Cache(Cache::Volatile),
            (Some(cache), _) if space.is_global() && caches.contains(&cache) => Hint::Cache(cache),
            (_, Some(eviction)) if space.is_global() && eviction != Eviction::Normal && self.arch.sm >= 70 => {
                Hint::Eviction(eviction)
            }
            _ => Hint::None,
        }
    }

    fn load(&mut self, load: Load) {
        let (op, space) = (load.op, self.space(load.memref));
        let (base, offset) = self.address(load.address());
        let scalar = self.scalar(op.result());
        let hint = self.hint(
            load.cache,
            load.eviction,
            space,
            &[Cache::Always, Cache::Global, Cache::Streaming, Cache::LastUse],
        );
        let grouping = Grouping::new(scalar, op.results.len(), self.arrays.widest_access(load.memref, space) as usize);
        for (lanes, at) in grouping.accesses(&op.results) {
            let groups = lanes.chunks(grouping.lanes_per_part);
            let parts: SmallVec<[Register; LANES]> = groups.clone().map(|_| self.fresh(grouping.class)).collect();
            self.push(Opcode::Load(space, hint), grouping.ty, &parts, &[Operand::Memory(base, offset + at)]);
            groups.zip(parts).for_each(|(lanes, part)| self.unpack(lanes, part, scalar));
        }
    }

    fn unpack(&mut self, lanes: &[Value], part: Register, scalar: Scalar) {
        match *lanes {
            [lane] => {
                let register = if scalar == Scalar::Bool { self.unpacked(part, scalar) } else { part };
                self.bind(lane, register);
            }
            [low, high] if scalar.is_float() => {
                let halves = [self.define(low), self.define(high)];
                self.push(Opcode::Mov, Ty::Bits(32), &halves, &[part.into()]);
            }
            _ => {
                for (&lane, start) in lanes.iter().zip((0..).step_by(scalar.bits() as usize)) {
                    let operands = [part.into(), Operand::Int(start), Operand::Int(scalar.bits().into())];
                    let result = self.define(lane);
                    self.push(Opcode::ExtractField, Ty::integer(32, scalar.is_signed()), &[result], &operands);
                }
            }
        }
    }

    fn store(&mut self, store: Store) {
        let (lanes, space) = (store.value, self.space(store.memref));
        let (base, offset) = self.address(store.address());
        let scalar = self.scalar(lanes[0]);
        let hint = self.hint(
            store.cache,
            store.eviction,
            space,
            &[Cache::WriteBack, Cache::Global, Cache::Streaming, Cache::WriteThrough],
        );
        let grouping = Grouping::new(scalar, lanes.len(), self.arrays.widest_access(store.memref, space) as usize);
        for (lanes, at) in grouping.accesses(lanes) {
            let mut operands: SmallVec<[Operand; 1 + LANES]> = smallvec![Operand::Memory(base, offset + at)];
            operands.extend(lanes.chunks(grouping.lanes_per_part).map(|lanes| Operand::from(self.pack(lanes, scalar))));
            self.push(Opcode::Store(space, hint), grouping.ty, &[], &operands);
        }
    }

    fn pack(&mut self, lanes: &[Value], scalar: Scalar) -> Register {
        let first = self.register(lanes[0]);
        match *lanes {
            [_] if scalar == Scalar::Bool => self.compute(
                Opcode::Select,
                Ty::Bits(32),
                Class::Word,
                &[Operand::Int(1), Operand::Int(0), first.into()],
            ),
            [_, high] if scalar.is_float() => {
                let high = self.register(high);
                self.compute(Opcode::Mov, Ty::Bits(32), Class::Word, &[first.into(), high.into()])
            }
            _ => lanes[1..].iter().zip(1..).fold(first, |word, (&lane, position)| {
                let bits = i64::from(scalar.bits());
                let operands = [self.location(lane), word.into(), Operand::Int(position * bits), Operand::Int(bits)];
                self.compute(Opcode::InsertField, Ty::Bits(32), Class::Word, &operands)
            }),
        }
    }

    fn atomic_update(&mut self, update: AtomicRmw) {
        let AtomicRmw { op, value, memref, kind, .. } = update;
        let (base, offset) = self.address(update.address());
        let scalar = self.scalar(value);
        let ty = match kind {
            AtomicKind::Exchange | AtomicKind::And | AtomicKind::Or | AtomicKind::Xor => Ty::Bits(scalar.bits()),
            AtomicKind::Add if scalar.is_int() => Ty::Unsigned(scalar.bits()),
            AtomicKind::Add | AtomicKind::Min | AtomicKind::Max => Ty::of(scalar),
        };
        // `red` has no exchange.
        let old = (kind == AtomicKind::Exchange || self.is_used(op.result())).then(|| self.define(op.result()));
        let operands = [Operand::Memory(base, offset), self.location(value)];
        self.push(Opcode::Atomic(self.space(memref), kind, scope(op)), ty, old.as_slice(), &operands);
    }

    fn compare_and_swap(&mut self, swap: AtomicCas) {
        let AtomicCas { op, expected, desired, memref, .. } = swap;
        let (base, offset) = self.address(swap.address());
        let operands = [Operand::Memory(base, offset), self.location(expected), self.location(desired)];
        let (old, ty) = (self.define(op.result()), Ty::Bits(self.scalar(expected).bits()));
        self.push(Opcode::CompareAndSwap(self.space(memref), scope(op)), ty, &[old], &operands);
    }
}
