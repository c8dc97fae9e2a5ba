//! Follows the values that are wrong only if they are used: one from an absent lane, a product that wrapped, a new NaN.
//!
//! A block has no marks until an op may have made such a flaw. From then on each register has a mark beside its value,
//! which says where a flaw came from, and each instruction hands it on, drops it or reports it.

mod propagate;
mod report;

use choir_compiler::ir::{Scalar, eval};
use rustc_hash::FxHashMap;

pub(in crate::kernel) use self::propagate::keeps_wrap;
use crate::kernel::lanes::{Register, Registers, Row, WARP, mapped};

/// A mark is 0, or a flaw above the complement of the number of its origin. So of two marks, the greater has the worse
/// flaw, or else the earlier origin.
const FLAW_SHIFT: u32 = 30;
/// With this many origins, a block keeps only one more for each instruction.
const MOST_ORIGINS: usize = 1 << 16;

#[derive(Clone, Copy, PartialEq, Eq)]
enum Flaw {
    Nan = 1,
    Wrapped = 2,
    Absent = 3,
}

#[derive(Clone, Copy)]
struct Origin {
    position: usize,
    thread: usize,
    /// Its operands; for a shuffle, the lane that it chose.
    inputs: [u64; 3],
}

/// The marks of registers, most of which have none.
#[derive(Default)]
struct MarkRows {
    rows: Registers,
    /// For each plane, the warps whose rows count. The others have no mark.
    warps: Vec<u32>,
}

impl MarkRows {
    #[inline(always)]
    fn row(&self, register: Register, warp: usize) -> &Row {
        if self.warps[register.plane as usize] >> warp & 1 != 0 { self.rows.row(register, warp) } else { &[0; WARP] }
    }

    /// The warps in which any of these may have a mark.
    #[inline(always)]
    fn warps(&self, registers: &[Register]) -> u32 {
        registers.iter().fold(0, |warps, register| warps | self.warps[register.plane as usize])
    }

    #[inline(always)]
    fn set_row(&mut self, register: Register, warp: usize, lanes: u32, marks: &Row) {
        let old = self.row(register, warp);
        let new = if lanes == u32::MAX {
            *marks
        } else {
            mapped(old, |lane, old| if lanes >> lane & 1 != 0 { marks[lane] } else { old })
        };
        let warps = &mut self.warps[register.plane as usize];
        *warps = *warps & !(1 << warp) | u32::from(new != [0; WARP]) << warp;
        self.rows.set_row(register, warp, u32::MAX, &new);
    }

    #[inline(always)]
    fn clear(&mut self, register: Register, warp: usize, lanes: u32) {
        if lanes == u32::MAX {
            self.warps[register.plane as usize] &= !(1 << warp);
        } else if self.warps(&[register]) >> warp & 1 != 0 {
            self.set_row(register, warp, lanes, &[0; WARP]);
        }
    }
}

#[derive(Default)]
pub(super) struct Marks {
    is_active: bool,
    /// Whether the instruction at hand may have made a flaw.
    is_suspect: bool,
    registers: MarkRows,
    /// For each cell of shared memory, and of local memory. Only a NaN is followed there.
    cells: [Vec<u32>; 2],
    origins: Vec<Origin>,
    late_origins: FxHashMap<usize, usize>,
}

#[inline(always)]
fn has(mark: u32, flaw: Flaw) -> bool {
    mark >> FLAW_SHIFT == flaw as u32
}

fn only(mark: u32, flaw: Flaw) -> u32 {
    if has(mark, flaw) { mark } else { 0 }
}

#[inline(always)]
pub(super) fn is_nan(scalar: Scalar, bits: u64) -> bool {
    scalar.is_float() && eval::to_f64(scalar, bits).is_nan()
}

impl Marks {
    #[inline(always)]
    pub(super) fn is_active(&self) -> bool {
        self.is_active
    }

    pub(super) fn clear(&mut self) {
        if self.is_active {
            *self = Marks::default();
        }
    }

    fn make(&mut self, flaw: Flaw, origin: Origin) -> u32 {
        let next = self.origins.len();
        let number = if next < MOST_ORIGINS { next } else { *self.late_origins.entry(origin.position).or_insert(next) };
        if number == next {
            self.origins.push(origin);
        }
        (flaw as u32) << FLAW_SHIFT | !(number as u32) & ((1 << FLAW_SHIFT) - 1)
    }

    fn origin(&self, mark: u32) -> Origin {
        self.origins[(!mark & ((1 << FLAW_SHIFT) - 1)) as usize]
    }

    fn get(&self, register: Register, thread: usize) -> u32 {
        self.registers.row(register, thread / WARP)[thread % WARP]
    }

    /// For each lane, the greatest mark of some registers.
    #[inline(always)]
    fn worst(&self, registers: &[Register], warp: usize) -> Row {
        let mut worst = [0; WARP];
        for &register in registers {
            worst = mapped(self.registers.row(register, warp), |lane, mark| mark.max(worst[lane]));
        }
        worst
    }
}
