//! Arrays, loads, stores and atomics.

use std::collections::BTreeMap;

use super::expression::{Expression, literal};
use super::names::{component, scalar_type, vector_type};
use super::writer::Writer;
use crate::analysis::arrays::Place;
use crate::ir::view::{Address, AtomicCas, AtomicRmw, MemoryOp};
use crate::ir::{AtomicKind, Cache, Global, Listing, Name, Scalar, Space, Value, eval};

pub(super) const DYNAMIC_SHARED: &str = "dynamic_shared";
const RELAXED: &str = "metal::memory_order_relaxed";

/// The type that a global is declared with. An infinity and a NaN have no literal, so one that holds any is its bits.
pub(super) fn global_cell(global: &Global) -> Scalar {
    let scalar = global.ty.element.lanes().map_or(Scalar::U8, |(lane, _)| lane);
    let is_spelled = !scalar.is_float() || global.cells(scalar).all(|bits| eval::to_f64(scalar, bits).is_finite());
    if is_spelled { scalar } else { Scalar::int(scalar.bits(), false) }
}

impl Writer<'_> {
    /// Metal has threadgroup variables only at the top of a kernel, and a memref may outlive its region.
    pub(super) fn declare_arrays(&mut self) {
        for array in self.arrays.list.clone() {
            self.span = array.span;
            let (ty, size) = (scalar_type(array.scalar), u64::from(array.scalar.bytes()));
            let space = match array.place {
                Place::Shared => "threadgroup ",
                Place::Local => "",
                Place::Global(position) => {
                    self.bind(array.value, Expression::atom(self.global_name(position as usize)));
                    continue;
                }
                Place::Dynamic(offset) => {
                    self.declare(array.value, format_args!("(threadgroup {ty}*)({DYNAMIC_SHARED} + {offset}u)"));
                    continue;
                }
            };
            let aligned = if array.alignment > size { format!("alignas({}) ", array.alignment) } else { String::new() };
            let name = self.name(array.value);
            self.line(format_args!("{aligned}{space}{ty} {name}[{}];", array.bytes / size));
        }
    }

    fn global_name(&self, position: usize) -> String {
        format!("global{position}_{}", self.function.name)
    }

    /// Those that the code names, as constants before the function.
    pub(super) fn declare_globals(&self, listing: &mut Listing) {
        let named = self.arrays.list.iter().filter_map(|array| Some((self.arrays.global(array.value)?, array)));
        for (position, array) in BTreeMap::from_iter(named) {
            let (global, cell, origin) =
                (&self.function.globals[position], self.global_cells[position], Some(array.span));
            let (ty, name, length) =
                (scalar_type(cell), self.global_name(position), array.bytes / u64::from(cell.bytes()));
            let alignment = global.alignment();
            listing.line(origin, format_args!("alignas({alignment}) constant {ty} {name}[{length}] = {{"));
            listing.list(origin, global.cells(cell).map(|bits| literal(cell, bits).bare().to_owned()), 8);
            listing.line(origin, "};");
        }
    }

    pub(super) fn memory(&mut self, op: MemoryOp) {
        match op {
            // They are declared at the top.
            MemoryOp::Alloc(_) | MemoryOp::Alloca(_) | MemoryOp::GetGlobal(_) => {}
            MemoryOp::Load(load) if op.is_atomic() && self.arrays.global(load.memref).is_none() => {
                let (result, pointer) = (load.op.result(), self.atomic_pointer(load.address(), Scalar::U32));
                let bits = Expression::atom(format!("metal::atomic_load_explicit({pointer}, {RELAXED})"));
                self.declare(result, bits.reinterpreted(Scalar::U32, self.scalar(result)).bare());
            }
            MemoryOp::Store(store) if op.is_atomic() => {
                let (value, pointer) = (store.value[0], self.atomic_pointer(store.address(), Scalar::U32));
                let bits = self.get(value).reinterpreted(self.scalar(value), Scalar::U32);
                self.line(format_args!("metal::atomic_store_explicit({pointer}, {}, {RELAXED});", bits.bare()));
            }
            MemoryOp::Load(load) => {
                for (place, lanes) in self.accesses(load.address(), load.cache, &load.op.results) {
                    self.spread(place, lanes);
                }
            }
            MemoryOp::Store(store) => {
                for (place, lanes) in self.accesses(store.address(), store.cache, store.value) {
                    self.line(format!("{place} = {};", self.gathered(lanes)));
                }
            }
            MemoryOp::AtomicRmw(update) => self.atomic_update(update),
            MemoryOp::AtomicCas(swap) => self.compare_and_swap(swap),
        }
    }

    fn space(&self, at: Address) -> Space {
        self.function.values.memref(at.memref).space
    }

    /// The first lane of an element.
    fn element(&self, Address { memref, index, .. }: Address) -> String {
        match self.function.values.memref(memref).element.lanes() {
            Some((_, lanes @ 2..)) => {
                format!("{}[{lanes} * {}]", self.get(memref), self.as_integer(index, Scalar::U64))
            }
            _ => format!("{}[{}]", self.get(memref), self.get(index).bare()),
        }
    }

    /// A pointer to that lane, as a pointer to `pointee`.
    fn pointer(&self, at: Address, qualifier: &str, pointee: &str) -> String {
        let space =
            if self.arrays.global(at.memref).is_some() { "constant" } else { self.address_space(self.space(at)) };
        format!("({qualifier}{space} {pointee}*)&{}", self.element(at))
    }

    /// The places that a load or store accesses, each with the lanes that it holds.
    fn accesses<'v>(&self, at: Address, cache: Option<Cache>, lanes: &'v [Value]) -> Vec<(String, &'v [Value])> {
        let scalar = self.scalar(lanes[0]);
        let is_viewed = self.function.values.reinterpreted(at.memref, lanes[0]).is_some();
        let is_in_bits = self.arrays.global(at.memref).is_some_and(|position| self.global_cells[position] != scalar);
        let is_volatile = cache == Some(Cache::Volatile)
            || self.volatile_shared && self.space(at) == Space::Shared
            || is_viewed && self.volatile_views
            || is_in_bits && !is_viewed;
        if lanes.len() == 1 && !is_volatile && !is_viewed {
            return vec![(self.element(at), lanes)];
        }
        let widest =
            (self.arrays.widest_access(at.memref, self.space(at)) as usize / scalar.bytes() as usize).clamp(1, 4);
        let (qualifier, width) = if is_volatile { ("volatile ", 1) } else { ("", lanes.len().min(widest)) };
        let pointer = self.pointer(at, qualifier, &vector_type(scalar, width));
        lanes.chunks(width).enumerate().map(|(position, lanes)| (format!("({pointer})[{position}]"), lanes)).collect()
    }

    /// Evaluates a scalar or vector once, and gives its lanes to `lanes`.
    pub(super) fn spread(&mut self, source: String, lanes: &[Value]) {
        if let [lane] = *lanes {
            return self.declare(lane, source);
        }
        let whole = self.namer.fresh(&Name::None);
        self.line(format_args!("const {} {whole} = {source};", vector_type(self.scalar(lanes[0]), lanes.len())));
        for (position, &lane) in lanes.iter().enumerate() {
            self.alias(lane, Expression::atom(format!("{whole}{}", component(position, lanes.len()))));
        }
    }

    /// The scalar or vector that holds `lanes`.
    pub(super) fn gathered(&self, lanes: &[Value]) -> String {
        let list = lanes.iter().map(|&lane| self.get(lane).bare()).collect::<Vec<_>>().join(", ");
        if lanes.len() == 1 { list } else { format!("{}({list})", vector_type(self.scalar(lanes[0]), lanes.len())) }
    }

    fn atomic_pointer(&self, at: Address, ty: Scalar) -> String {
        self.pointer(at, "", &format!("metal::atomic_{}", scalar_type(ty)))
    }

    fn atomic_update(&mut self, update: AtomicRmw) {
        let (AtomicRmw { op, kind, .. }, ty) = (update, self.scalar(update.value));
        let is_exchange = kind == AtomicKind::Exchange;
        let function = if is_exchange { "exchange".to_owned() } else { format!("fetch_{}", kind.stem()) };
        // Threadgroup memory has no `atomic_float`, and an exchange needs only the bits.
        let as_ty = if is_exchange && ty.is_float() { Scalar::U32 } else { ty };
        let pointer = self.atomic_pointer(update.address(), as_ty);
        let value = self.get(update.value).reinterpreted(ty, as_ty);
        let call =
            Expression::atom(format!("metal::atomic_{function}_explicit({pointer}, {}, {RELAXED})", value.bare()));
        if self.is_used(op.result()) {
            self.declare(op.result(), call.reinterpreted(as_ty, ty));
        } else {
            self.line(format_args!("{call};"));
        }
    }

    /// Metal's compare-exchange can fail for no reason, which shows as a failure that saw the expected value.
    fn compare_and_swap(&mut self, swap: AtomicCas) {
        let (ty, seen) = (self.scalar(swap.expected), self.name(swap.op.result()));
        let pointer = self.atomic_pointer(swap.address(), ty);
        let (expected, desired) = (self.get(swap.expected), self.get(swap.desired));
        let lines = [
            format!("{} {seen} = {};", scalar_type(ty), expected.bare()),
            format!("while (!metal::atomic_compare_exchange_weak_explicit({pointer}, &{seen}, {},", desired.bare()),
            format!("        {RELAXED}, {RELAXED}) && {seen} == {expected}) {{}}"),
        ];
        lines.into_iter().for_each(|line| self.line(line));
    }
}
