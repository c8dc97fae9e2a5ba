//! Random accesses that one thread can make without asking the others.

use choir_compiler::ir::{AtomicKind, Scalar};

use super::writer::{Memory, Ty, Value, Writer, attribute};

/// Keeps a kernel within the 32 KB of shared memory that Metal has.
const MOST_SHARED_ARRAYS: usize = 8;

impl Writer<'_> {
    fn memory_where(&mut self, test: impl Fn(&Memory) -> bool) -> Option<Memory> {
        self.rng.choice(self.frame.memories.iter().filter(|memory| test(memory)).collect::<Vec<_>>()).cloned()
    }

    pub(super) fn any_memory(&mut self) -> Memory {
        self.memory_where(|_| true).expect("every function is given an array")
    }

    pub(super) fn memory_like(&mut self, like: &Memory) -> Option<Memory> {
        self.memory_where(|memory| {
            (&memory.ty, memory.length, memory.writable) == (&like.ty, like.length, like.writable)
        })
    }

    /// A read-only buffer that `cp_async_shared` can copy from.
    pub(super) fn input(&mut self) -> Option<Memory> {
        self.memory_where(|memory| !memory.writable && memory.space == "device")
    }

    /// An index in the window from which `lanes` elements can be accessed together.
    pub(super) fn index_in(&mut self, memory: &Memory, lanes: u64) -> Value {
        let ty = if memory.start.is_none() && self.one_in(4) {
            self.type_where(|ty| ty.lanes == 1 && ty.scalar.is_int())
        } else {
            Scalar::Index.into()
        };
        let offset = self.masked(ty, memory.length - lanes);
        memory.start.as_ref().map_or(offset.clone(), |start| self.binary("add", start, &offset))
    }

    pub(super) fn load(&mut self, memory: &Memory, index: &Value, ty: Ty) -> Value {
        self.varying("memref.load", &[&memory.name, &index.name], "", ty)
    }

    pub(super) fn store(&mut self, value: &Value, memory: &Memory, index: &Value) {
        self.effect("memref.store", &[&value.name, &memory.name, &index.name], "");
    }

    pub(super) fn load_of(&mut self, ty: Ty) -> Option<Value> {
        let memory = self.memory_where(|memory| memory.element == ty.scalar && memory.length >= ty.lanes.into())?;
        // Choosing an index may need a load of its own, so that must stay rare.
        let index = if ty.scalar.is_int() && !self.one_in(3) {
            let lane = self.launch_index("thread_idx", "x");
            let offset = self.with_number("and", &lane, memory.length - u64::from(ty.lanes));
            memory.start.as_ref().map_or(offset.clone(), |start| self.binary("add", start, &offset))
        } else {
            self.index_in(&memory, ty.lanes.into())
        };
        Some(self.load(&memory, &index, ty))
    }

    pub(super) fn memory_access(&mut self) {
        match self.rng.u32(..10) {
            0 if self.features.local_memory => return self.local_array(),
            1 if self.features.shared_memory && self.frame.depth == 0 => return self.own_shared_window(),
            2 => return self.update_bins(self.frame.bins.clone()),
            3 => return self.choose_between_arrays(),
            _ => {}
        }
        let memory = self.any_memory();
        let fitting = self.type_where(|ty| ty.scalar == memory.element && u64::from(ty.lanes) <= memory.length);
        let ty = if fitting.scalar == memory.element { fitting } else { memory.element.into() };
        let index = self.index_in(&memory, ty.lanes.into());
        if !memory.writable || self.one_in(3) {
            self.load(&memory, &index, ty);
        } else if ty.lanes == 1 && memory.space != "local" && self.has_atomics(ty.scalar) && self.rng.bool() {
            self.own_atomic(&memory, &index);
        } else {
            let value = self.operand(ty);
            self.store(&value, &memory, &index);
        }
    }

    /// Fills the window, and lets later statements use it.
    fn adopt(&mut self, memory: Memory) {
        for element in 0..memory.length {
            let (offset, value) = (self.constant(Scalar::Index.into(), element), self.operand(memory.element.into()));
            let index = memory.start.as_ref().map_or(offset.clone(), |start| self.binary("add", start, &offset));
            self.store(&value, &memory, &index);
        }
        self.frame.memories.push(memory);
    }

    fn local_array(&mut self) {
        let (element, length) = (self.scalar_type(), self.choose(&[1, 2, 4, 4]));
        let memory = Memory::new(self.fresh_name(), element, Some(length), "local");
        self.line(format_args!("{} = memref.alloca() : {}", memory.name, memory.ty));
        self.adopt(memory);
    }

    /// An array with `each` elements for every thread of the block, and the window of this thread.
    pub(super) fn shared_array(&mut self, element: Scalar, each: u64) -> Option<Memory> {
        let thread = self.frame.thread.clone().filter(|_| self.shared_arrays < MOST_SHARED_ARRAYS)?;
        self.shared_arrays += 1;
        let size = self.block_threads * each;
        let mut memory = Memory::new(self.fresh_name(), element, Some(size), "shared");
        if each > 1 {
            memory.ty = memory.ty.replace('>', ";alignment=32>");
        }
        let (mut count, mut placement) = (String::new(), String::new());
        if self.features.dynamic_shared_memory && self.one_in(4) {
            count = self.constant(Scalar::Index.into(), size).name;
            placement = format!(" {{gpu.dynamic_shared_byte_offset = {}:i64}}", self.dynamic_shared_bytes);
            self.dynamic_shared_bytes += size as u32 * element.bytes();
        }
        self.line(format_args!("{} = memref.alloc({count}){placement} : {}", memory.name, memory.ty));
        let start = self.with_number("mul", &thread, each);
        Some(memory.window(Some(start), each))
    }

    fn own_shared_window(&mut self) {
        let element = self.scalar_type();
        if let Some(memory) = self.shared_array(element, 4) {
            self.adopt(memory);
        }
    }

    /// A memref as the result of a branch, which makes an alias of one of two arrays.
    fn choose_between_arrays(&mut self) {
        let first = self.any_memory();
        let start = |memory: &Memory| memory.start.as_ref().map(|start| start.name.clone());
        let second = self.memory_like(&first).filter(|second| start(second) == start(&first)).unwrap_or(first.clone());
        let (condition, name) = (self.condition(), self.fresh_name());
        self.line(format_args!("{name} = scf.if({}) : {} {{", condition.name, first.ty));
        for (memory, end) in [(&first, "} {"), (&second, "}")] {
            for line in ["  ^bb0:", &format!("    scf.yield({})", memory.name), end] {
                self.line(line);
            }
        }
        self.frame.memories.push(Memory { name, ..first });
    }

    fn has_atomics(&self, ty: Scalar) -> bool {
        self.features.atomics && ty.is_int() && (ty.bits() == 32 || ty.bits() == 64 && self.features.wide_atomics)
    }

    fn atomic(&mut self, kind: &str, value: &Value, memory: &Memory, index: &Value) -> Value {
        let kind = attribute("kind", "memref.atomic_kind", kind);
        self.varying("memref.atomic_rmw", &[&value.name, &memory.name, &index.name], &kind, value.ty)
    }

    /// No other thread touches the element, so the old value is certain.
    fn own_atomic(&mut self, memory: &Memory, index: &Value) {
        let ty = memory.element.into();
        let value = self.operand(ty);
        if self.one_in(3) {
            let expected = if self.rng.bool() { self.load(memory, index, ty) } else { self.operand(ty) };
            self.varying("memref.atomic_cas", &[&expected.name, &value.name, &memory.name, &index.name], "", ty);
        } else {
            let kind = self.choose(AtomicKind::WORDS);
            self.atomic(kind, &value, memory, index);
        }
    }

    /// A type and a kind of atomic whose updates give the same end in any order.
    pub(super) fn commutative_atomic(&mut self) -> (Scalar, &'static str) {
        let usable = |ty: &Scalar| match ty {
            Scalar::F32 => true,
            Scalar::F64 => self.features.wide_atomics,
            _ => self.has_atomics(*ty),
        };
        let types: Vec<_> = self.features.scalars.iter().copied().filter(usable).collect();
        let ty = self.rng.choice(types).unwrap_or(Scalar::U32);
        (ty, if ty.is_float() { "add" } else { self.choose(&["add", "min", "max", "bit_and", "bit_or", "bit_xor"]) })
    }

    pub(super) fn update_bins(&mut self, bins: Option<(Memory, &str)>) {
        let Some((memory, kind)) = bins else { return };
        let ty = memory.element;
        let value = if ty.is_float() { self.small_whole(ty) } else { self.operand(ty.into()) };
        let index = self.index_in(&memory, 1);
        let old = self.atomic(kind, &value, &memory, &index);
        self.hide(&old);
    }
}
