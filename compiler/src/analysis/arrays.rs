//! The shared and local arrays of an entry and its globals, which every target declares before its code.

use rustc_hash::FxHashMap;

use crate::ir::diagnostic::Refusal;
use crate::ir::view::{Alloc, Alloca, CpAsyncShared, GetGlobal, Store, View};
use crate::ir::{Function, Op, OpKind, Scalar, Space, Span, Value};

/// The widest access that any target makes.
const WIDEST_ACCESS: u64 = 16;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Place {
    Shared,
    /// At this byte of the launch's dynamic shared memory.
    Dynamic(u32),
    Local,
    /// The global at this position among the function's.
    Global(u32),
}

impl Place {
    /// Of the array that an op declares, if it declares one.
    #[inline]
    pub fn of(op: &Op) -> Option<Place> {
        let shared = |alloc: Alloc| alloc.dynamic_offset().map_or(Place::Shared, Place::Dynamic);
        Alloc::of(op)
            .map(shared)
            .or_else(|| Alloca::of(op).map(|_| Place::Local))
            .or_else(|| GetGlobal::of(op).map(|get| Place::Global(get.global)))
    }
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Array {
    /// The result of the op that declares it.
    pub(crate) value: Value,
    pub(crate) span: Span,
    pub(crate) place: Place,
    /// The element type, or its lane type.
    pub(crate) scalar: Scalar,
    pub(crate) bytes: u64,
    pub(crate) alignment: u64,
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub(crate) struct Arrays {
    pub(crate) list: Vec<Array>,
    positions: FxHashMap<Value, usize>,
    /// The bits that are set in any offset into dynamic shared memory.
    dynamic_offsets: u32,
}

impl Arrays {
    /// Of a function without calls, legalized or not.
    pub(crate) fn of(function: &Function) -> Arrays {
        let mut arrays = Arrays::default();
        let (mut widest_shared, mut widest_local) = (1, 1);
        function.walk(&mut |op| {
            if let Some(place) = Place::of(op) {
                arrays.add(function, op, place);
            }
            match access(function, op) {
                Some((Space::Shared, bytes)) => widest_shared = bytes.max(widest_shared),
                Some((Space::Local, bytes)) => widest_local = bytes.max(widest_local),
                _ => {}
            }
        });
        // A memref can pass through control flow, so a wide access may reach any array of its space.
        for array in &mut arrays.list {
            let widest = if array.place == Place::Local { widest_local } else { widest_shared };
            array.alignment = array.alignment.max(widest.min(WIDEST_ACCESS));
        }
        arrays
    }

    fn add(&mut self, function: &Function, op: &Op, place: Place) {
        let memref = function.values.memref(op.result());
        self.positions.insert(op.result(), self.list.len());
        self.dynamic_offsets |= if let Place::Dynamic(offset) = place { offset } else { 0 };
        self.list.push(Array {
            value: op.result(),
            span: op.span,
            place,
            scalar: memref.element.lanes().map_or(Scalar::U8, |lanes| lanes.0),
            bytes: memref.bytes().unwrap_or(1),
            alignment: memref.array_alignment(),
        });
    }

    /// The position in `list` of the array that `value` declares.
    pub(crate) fn position(&self, value: Value) -> usize {
        self.positions[&value]
    }

    /// The bytes that one access through a memref may take. An offset into dynamic shared memory may allow fewer than
    /// a vector has.
    pub(crate) fn widest_access(&self, memref: Value, space: Space) -> u64 {
        let place = self.positions.get(&memref).map(|&position| self.list[position].place);
        let offsets = match place {
            Some(Place::Dynamic(offset)) => offset,
            None if space == Space::Shared => self.dynamic_offsets,
            Some(Place::Shared | Place::Local | Place::Global(_)) | None => 0,
        };
        1 << (u64::from(offsets) | WIDEST_ACCESS).trailing_zeros()
    }

    /// The position among the function's globals of the one that `value` names.
    pub(crate) fn global(&self, value: Value) -> Option<usize> {
        let Place::Global(position) = self.list[*self.positions.get(&value)?].place else { return None };
        Some(position as usize)
    }

    /// Each array of one place with the byte at which it ends, when they are laid out in order.
    pub(crate) fn ends(&self, place: Place) -> impl Iterator<Item = (&Array, u64)> {
        self.list.iter().filter(move |array| array.place == place).scan(0, |end: &mut u64, array| {
            *end = end.checked_next_multiple_of(array.alignment).unwrap_or(u64::MAX).saturating_add(array.bytes);
            Some((array, *end))
        })
    }

    /// The size of all static shared or all local arrays, with their padding.
    pub(crate) fn bytes(&self, place: Place) -> u64 {
        self.ends(place).last().map_or(0, |last| last.1)
    }

    /// The arrays in dynamic shared memory, each with its offset.
    pub(crate) fn dynamic(&self) -> impl Iterator<Item = (&Array, u64)> {
        self.list.iter().filter_map(|array| match array.place {
            Place::Dynamic(offset) => Some((array, offset.into())),
            Place::Shared | Place::Local | Place::Global(_) => None,
        })
    }

    /// How far the arrays in dynamic shared memory reach.
    pub(crate) fn dynamic_bytes(&self) -> u64 {
        self.dynamic().map(|(array, offset)| offset + array.bytes).max().unwrap_or(0)
    }

    /// Whether some bytes of dynamic shared memory belong to arrays of two element types.
    pub(crate) fn reinterprets(&self) -> bool {
        let mut arrays: Vec<_> = self.dynamic().collect();
        arrays.sort_by_key(|&(_, offset)| offset);
        let mut ends = FxHashMap::default();
        arrays.into_iter().any(|(array, offset)| {
            let end = ends.entry(array.scalar).or_insert(0);
            *end = (offset + array.bytes).max(*end);
            ends.iter().any(|(&scalar, &end)| scalar != array.scalar && end > offset)
        })
    }

    /// Refuses the first array of `place` that ends beyond `limit`, which `what` describes.
    pub(crate) fn beyond(&self, place: Place, limit: u64, what: &str) -> Option<Refusal> {
        let (array, end) = self.ends(place).find(|&(_, end)| end > limit)?;
        Some(array.refusal(format!("with this array the entry has {end} bytes of {what}, and the limit is {limit}; make the arrays smaller, or use one for two purposes")))
    }
}

impl Array {
    pub(crate) fn refusal(&self, reason: String) -> Refusal {
        let kind = match self.place {
            Place::Shared | Place::Dynamic(_) => OpKind::Alloc,
            Place::Local => OpKind::Alloca,
            Place::Global(_) => OpKind::GetGlobal,
        };
        Refusal { span: self.span, op: kind.name().to_owned(), reason, related: None }
    }
}

/// The space and the number of bytes that an op accesses at once.
fn access(function: &Function, op: &Op) -> Option<(Space, u64)> {
    if let Some(copy) = CpAsyncShared::of(op) {
        return Some((Space::Shared, copy.bytes.into()));
    }
    let View::Memory(memory) = op.view() else { return None };
    let (memref, data) = (memory.address()?.memref, Store::of(op).map_or(&op.results[..], |store| store.value));
    let bytes: u32 = data.iter().filter_map(|&value| function.values.ty(value).bytes()).sum();
    Some((function.values.memref(memref).space, bytes.into()))
}

/// How far the dynamic shared arrays of a kernel without calls reach.
pub fn dynamic_shared_bytes(kernel: &Function) -> u64 {
    Arrays::of(kernel).dynamic_bytes()
}
