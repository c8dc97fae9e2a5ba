//! How many blocks of a kernel one multiprocessor holds at once.

use crate::back::{Arch, ptx};

pub(super) const WARP: u32 = 32;
const REGISTERS: u32 = 64 << 10;
/// Registers are granted to a warp in these units, out of one of the partitions of the register file.
const REGISTER_UNIT: u32 = 256;
const PARTITIONS: u32 = 4;
const BLOCK_THREADS: u32 = ptx::limits::BLOCK_THREADS as u32;
/// Before sm_70, no launch can ask for more.
const OLD_BLOCK_SHARED_BYTES: u64 = 48 << 10;

/// What one multiprocessor offers.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Processor {
    arch: Arch,
    warps: u32,
    blocks: u32,
    shared_bytes: u64,
}

/// What keeps one more block from fitting.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Limit {
    Warps,
    Registers,
    SharedMemory,
    Blocks,
}

impl Limit {
    pub fn word(self) -> &'static str {
        match self {
            Limit::Warps => "warps",
            Limit::Registers => "registers",
            Limit::SharedMemory => "shared",
            Limit::Blocks => "blocks",
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Occupancy {
    /// Zero if the kernel cannot be launched.
    pub blocks: u32,
    pub warps: u32,
    pub most_warps: u32,
    pub limited_by: Limit,
}

impl Occupancy {
    pub fn fraction(self) -> f64 {
        f64::from(self.warps) / f64::from(self.most_warps)
    }
}

/// The fewer registers at which more warps fit.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Step {
    pub registers: u32,
    pub occupancy: Occupancy,
}

impl Processor {
    /// `None` for a number that names no architecture.
    pub fn of(arch: Arch) -> Option<Processor> {
        let (warps, blocks, shared_kib) = match arch.sm {
            50 | 53 | 60 | 62 => (64, 32, 64),
            52 | 61 | 70 | 72 => (64, 32, 96),
            75 => (32, 16, 64),
            80 => (64, 32, 164),
            86 | 88 => (48, 16, 100),
            87 => (48, 16, 164),
            89 | 120 | 121 => (48, 24, 100),
            90 | 100 | 103 => (64, 32, 228),
            101 | 110 => (48, 24, 228),
            _ => return None,
        };
        Some(Processor { arch, warps, blocks, shared_bytes: shared_kib << 10 })
    }

    /// For blocks of `threads` threads with `registers` each, launched with leave to use all the shared memory that a
    /// block can have.
    pub fn occupancy(self, threads: u32, registers: u32, shared_bytes: u64) -> Occupancy {
        let warps = threads.div_ceil(WARP).max(1);
        let (reserved, unit) = if self.arch.sm >= 80 { (1024, 128) } else { (0, 256) };
        let per_block = (shared_bytes + reserved).next_multiple_of(unit);
        let has_shared = self.arch.sm >= 70 || per_block <= OLD_BLOCK_SHARED_BYTES;
        // Even sm_60, with its two partitions, refuses a block that would not fit into four.
        let block_registers = if matches!(self.arch.sm, 53 | 62) { REGISTERS / 2 } else { REGISTERS };
        let has_registers = warps.next_multiple_of(PARTITIONS) <= block_registers / per_warp(registers);
        let by_shared = self.shared_bytes.checked_div(per_block).map_or(u32::MAX, |blocks| blocks as u32);
        let limits = [
            (if threads > BLOCK_THREADS { 0 } else { self.warps / warps }, Limit::Warps),
            (if has_registers { self.warps_with(registers) / warps } else { 0 }, Limit::Registers),
            (if has_shared { by_shared } else { 0 }, Limit::SharedMemory),
            (self.blocks, Limit::Blocks),
        ];
        let (blocks, limited_by) =
            limits.into_iter().fold(limits[0], |least, next| if next.0 < least.0 { next } else { least });
        Occupancy { blocks, warps: blocks * warps, most_warps: self.warps, limited_by }
    }

    /// A stage has no blocks, so each warp counts as one.
    pub(super) fn stage_occupancy(self, registers: u32) -> Occupancy {
        let warps = self.warps_with(registers).min(self.warps);
        let limited_by = if warps < self.warps { Limit::Registers } else { Limit::Warps };
        Occupancy { blocks: warps, warps, most_warps: self.warps, limited_by }
    }

    /// How many warps the register file holds.
    fn warps_with(self, registers: u32) -> u32 {
        let partitions = if self.arch.sm == 60 { 2 } else { PARTITIONS };
        REGISTERS / partitions / per_warp(registers) * partitions
    }

    /// From sm_70, the hardware takes two registers of each thread, and they count as the kernel's.
    pub(super) fn hidden_registers(self) -> u32 {
        if self.arch.sm >= 70 { 2 } else { 0 }
    }

    /// The most registers that leave room for as many warps as `registers` do.
    pub(super) fn free_registers(self, registers: u32) -> u32 {
        let warps = (REGISTERS / PARTITIONS / per_warp(registers)).clamp(1, self.warps / PARTITIONS);
        REGISTERS / PARTITIONS / warps / REGISTER_UNIT * REGISTER_UNIT / WARP
    }
}

fn per_warp(registers: u32) -> u32 {
    (registers.clamp(1, REGISTERS) * WARP).next_multiple_of(REGISTER_UNIT)
}
