//! A block as a debugger finds it: the calls, values and memory of one thread.

use std::ops::Range;
use std::sync::Arc;

use choir_compiler::Span;
use choir_compiler::ir::{Name, Scalar, Space};

use super::condition::Pick;
use super::history::{History, Place, Stamp};
use super::steps::{Lead, Role, Step};
use crate::kernel::arrays::{Array, Home};
use crate::kernel::buffer::read_word;
use crate::kernel::code::Code;
use crate::kernel::lanes::{Mask, Registers, WARP};
use crate::kernel::prepared::Replay;
use crate::kernel::symbols::Binding;
use crate::kernel::{Buffer, Error, Kernel, Options, Thread, Traced};

/// Nothing in it changes until the debugger moves on.
pub struct Stop {
    pub(super) kernel: Arc<Kernel<'static>>,
    pub(super) replay: Replay,
    /// How many instructions of any block have run, markers included.
    pub(super) moment: u64,
    pub(super) stamp: Stamp,
    pub(super) site: u32,
    pub(super) thread: Thread,
    /// The threads of the block that stand there.
    pub(super) mask: Mask,
    pub(super) registers: Registers,
    pub(super) shared: Vec<u64>,
    pub(super) local: Vec<u64>,
    pub(super) written: Arc<[Option<Buffer>]>,
}

#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Frame {
    pub function: String,
    /// The op that is about to run or has faulted; in an outer frame, the call.
    pub span: Span,
}

#[derive(Clone, Debug)]
pub enum Variable {
    Value(Traced),
    /// A memref under this name, and the number of its array.
    Array(Name, usize),
}

#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct ArrayView {
    pub name: Name,
    /// `Device` for any buffer.
    pub space: Space,
    pub scalar: Scalar,
    pub lanes: usize,
    /// In elements. It has at least one extent.
    pub shape: Vec<u64>,
}

/// Of a shared array, or of one thread's local one.
pub(super) fn element(array: &Array, memory: &[u64], thread: usize, index: usize) -> Traced {
    let scalar = |lane| read_word(memory, array.scalar, array.position(thread, index * array.lanes + lane));
    Traced { name: array.name.clone(), scalar: array.scalar, lanes: (0..array.lanes).map(scalar).collect() }
}

impl Stop {
    fn code(&self) -> &Code {
        self.kernel.inspected().expect("the code that has run")
    }

    pub fn thread(&self) -> Thread {
        self.thread
    }

    /// The innermost first. Other methods name a frame by its position here.
    pub fn frames(&self) -> Vec<Frame> {
        let symbols = &self.code().symbols;
        let frame = |site| Frame { function: symbols.call(site).function.clone(), span: symbols.site(site).span };
        symbols.stack(self.site).map(frame).collect()
    }

    pub(super) fn depth(&self) -> u32 {
        self.code().symbols.call(self.site).depth
    }

    fn site_of(&self, frame: usize) -> u32 {
        self.code().symbols.stack(self.site).take(frame + 1).last().unwrap_or(self.site)
    }

    fn read(&self, binding: &Binding, thread: usize) -> Variable {
        let array = || Variable::Array(binding.name.clone(), self.registers.get(binding.registers[0], thread) as usize);
        binding.read(&self.registers, thread).map_or_else(array, Variable::Value)
    }

    /// The values in scope, the latest first.
    pub fn variables(&self, frame: usize) -> Vec<Variable> {
        let visible = self.code().symbols.visible(self.site_of(frame));
        visible.map(|binding| self.read(binding, self.thread.number as usize)).collect()
    }

    fn find(&self, frame: usize, pick: &Pick) -> Result<&Binding, String> {
        let symbols = &self.code().symbols;
        pick.find(symbols, self.site_of(frame)).ok_or_else(|| pick.missing(symbols, "here, or is not computed yet"))
    }

    /// A value of a frame, or of one around it.
    pub fn variable(&self, frame: usize, pick: &Pick) -> Result<Variable, String> {
        Ok(self.read(self.find(frame, pick)?, self.thread.number as usize))
    }

    /// The same in each lane of the thread's warp, or `None` for a lane that is elsewhere.
    pub fn lanes(&self, frame: usize, pick: &Pick) -> Result<Vec<Option<Variable>>, String> {
        let (binding, first) = (self.find(frame, pick)?, self.thread.number as usize / WARP * WARP);
        let threads = first..self.kernel.launch().threads().min(first + WARP);
        Ok(threads.map(|thread| self.mask.contains(thread).then(|| self.read(binding, thread))).collect())
    }

    /// Every buffer, shared array and local array, by its number.
    pub fn arrays(&self) -> Vec<ArrayView> {
        let view = |array: &Array| {
            let space = match array.home {
                Home::Buffer(_) => Space::Device,
                Home::Shared => Space::Shared,
                Home::Local => Space::Local,
            };
            let shape = if array.shape.is_empty() { vec![array.elements() as u64] } else { array.shape.clone() };
            ArrayView { name: array.name.clone(), space, scalar: array.scalar, lanes: array.lanes, shape }
        };
        self.code().arrays.all.iter().map(view).collect()
    }

    /// Those of the range that the array has.
    pub fn elements(&self, array: usize, range: Range<usize>) -> Vec<Traced> {
        let Some(array) = self.code().arrays.all.get(array) else { return Vec::new() };
        let read = |index| match array.home {
            Home::Shared => element(array, &self.shared, 0, index),
            Home::Local => element(array, &self.local, self.thread.number as usize, index),
            Home::Buffer(argument) => {
                let buffer = self.written[argument].as_ref().or(self.kernel.buffer(argument, None)).expect("a buffer");
                let lanes = (0..array.lanes).map(|lane| buffer.get(index * array.lanes + lane)).collect();
                Traced { name: array.name.clone(), scalar: array.scalar, lanes }
            }
        };
        (range.start..range.end.min(array.elements())).map(read).collect()
    }

    /// How the thread got a value. Of a vector, the first lane that is not finite is explained, or else the first.
    pub fn why(&self, frame: usize, pick: &Pick, depth: Option<usize>, options: &Options) -> Result<Vec<Step>, Error> {
        let (binding, thread) = (self.find(frame, pick).map_err(Error::Launch)?, self.thread.number as usize);
        let is_memref =
            || Error::Launch(format!("`{0}` is a memref; ask about an element, such as `{0}[0]`", pick.name));
        let value = binding.read(&self.registers, thread).ok_or_else(is_memref)?;
        let mut history = History::new(&self.kernel, self.replay, options)?;
        let stamps = history.stamps(self.stamp, None)?;
        let places =
            binding.registers.iter().map(|&lane| (stamps.of_register(lane, thread), Place::Register(lane, thread)));
        history.derivation(oddest(&value, places), depth)
    }

    /// The same for an element of an array. There is no step if nothing has written it.
    pub fn why_element(
        &self,
        array: usize,
        index: usize,
        depth: Option<usize>,
        options: &Options,
    ) -> Result<Vec<Step>, Error> {
        let Some(value) = self.elements(array, index..index.saturating_add(1)).pop() else { return Ok(Vec::new()) };
        let array = &self.code().arrays.all[array];
        let mut history = History::new(&self.kernel, self.replay, options)?;
        let stamps = history.stamps(self.stamp, Some(array.home))?;
        let cells = (0..array.lanes).map(|lane| array.cell(self.thread.number as usize, index * array.lanes + lane));
        let lead = oddest(
            &value,
            cells.map(|cell| (stamps.of_cell(array.home, cell), Place::Cell(array.home, cell, usize::MAX))),
        );
        if lead.stamp.tick == 0 { Ok(Vec::new()) } else { history.derivation(lead, depth) }
    }
}

fn oddest(value: &Traced, places: impl Iterator<Item = (Stamp, Place)>) -> Lead {
    let lead = |((stamp, place), &bits)| Lead { stamp, place, scalar: value.scalar, bits, role: Role::Data };
    places.zip(&value.lanes).map(lead).min_by_key(|lead| std::cmp::Reverse(lead.oddness())).expect("a lane")
}
