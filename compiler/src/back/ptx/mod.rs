//! The PTX back end.
//!
//! PTX has branches where the IR has regions, addresses where it has memrefs, and no arithmetic on narrow types or
//! vectors. An entry is inlined, checked against [`limits`], converted to the nvptx dialect, legalized and optimized by
//! the shared passes, turned into [`Instruction`]s, and printed last.

mod address;
mod arith;
mod control;
mod fences;
mod globals;
mod gpu;
pub(crate) mod instruction;
pub(crate) mod limits;
mod memory;
mod position;
mod print;
mod select;
mod signature;
mod stage;

use std::sync::Arc;

use instruction::{ByClass, Instruction, Operand};
use rustc_hash::FxHashSet;
use select::Selector;
pub(crate) use signature::param_layout;

use crate::analysis::arrays::Arrays;
use crate::back::{Arch, EmitOptions};
use crate::ir::diagnostic::Refusal;
use crate::ir::{Function, Global, Listing, Program, Span};
use crate::passes::{self, Abilities, Constants};

const DYNAMIC_SHARED: &str = "__choir_dynamic_shared";
/// Times ten. It covers the warp instructions, which every architecture has.
const LEAST_VERSION: u32 = 62;

/// One entry as instructions.
pub(crate) struct Kernel {
    /// In the form that [`passes::legalize`] leaves. Its ops are gpu ops or their nvptx twins.
    pub(crate) function: Function,
    pub(crate) arch: Arch,
    pub(crate) arrays: Arrays,
    pub(crate) code: Vec<Instruction>,
    /// How many there are.
    pub(crate) registers: ByClass<u32>,
    /// Where each value of the function lies.
    pub(crate) locations: Vec<Operand>,
    pub(crate) launch_bounds: Option<[u32; 3]>,
}

impl Kernel {
    pub(crate) fn new(program: &Program, options: EmitOptions) -> Result<Kernel, Vec<Refusal>> {
        Kernel::transformed(program, options, |_| {})
    }

    /// `transform` may change the legalized function before instructions are selected.
    pub(crate) fn transformed(
        program: &Program,
        options: EmitOptions,
        transform: impl FnOnce(&mut Function),
    ) -> Result<Kernel, Vec<Refusal>> {
        let mut function = program.inlined().map_err(|refusal| vec![refusal])?;
        let arch = limits::check(&function, options)?;
        let abilities = Abilities {
            half_arithmetic: arch.sm >= 53,
            bf16_rounding: arch.sm >= 80,
            integer_reduce: arch.sm >= 80,
            matches: arch.sm >= 70,
            approximate_tanh: arch.sm >= 75,
            shared_float_add: true,
            buffer_float_add: true,
            fast_math: options.fast_math,
            ..Abilities::default()
        };
        passes::gpu_to_nvptx(&mut function)?;
        passes::legalize(&mut function, abilities).map_err(|refusal| vec![refusal])?;
        if !options.unoptimized {
            passes::optimize(&mut function, Constants::Merge);
        }
        transform(&mut function);
        let arrays = Arrays::of(&function);
        let Selector { mut code, mut registers, refusals, locations, .. } =
            Selector::run(&function, &arrays, arch, options);
        if !refusals.is_empty() {
            return Err(refusals);
        }
        fences::read_before_fences(&mut code, &mut registers);
        let launch_bounds = function.block_size(None).filter(|_| options.launch_bounds);
        Ok(Kernel { function, arch, arrays, code, registers, locations, launch_bounds })
    }
}

/// The code of one entry, independent of the others.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Entry {
    listing: Listing,
    arch: Arch,
    /// What its instructions need, times ten.
    version: u32,
    /// Of dynamic shared memory, if it has any.
    dynamic_alignment: Option<u64>,
    globals: Vec<Arc<Global>>,
}

impl Entry {
    /// The lines that a hover takes its slice from.
    pub(crate) fn listing(&self) -> &Listing {
        &self.listing
    }
}

pub(crate) fn emit(program: &Program, options: EmitOptions, max_registers: Option<u32>) -> Result<Entry, Vec<Refusal>> {
    let kernel = Kernel::new(program, options)?;
    let many_params = signature::param_bytes(&kernel.function.params) > limits::PLAIN_PARAM_BYTES;
    Ok(Entry {
        listing: print::listing(&kernel, max_registers),
        arch: kernel.arch,
        version: kernel.code.iter().map(Instruction::version).fold(if many_params { 81 } else { 0 }, u32::max),
        dynamic_alignment: kernel.arrays.dynamic().map(|(array, _)| array.alignment).max(),
        globals: kernel.function.globals,
    })
}

/// Joins entries into one output, under a header that covers them all, and adds line information. `file_name`
/// may be any text, and `position` gives a line and a column.
pub(crate) fn link(
    entries: &[&Entry],
    options: EmitOptions,
    file_name: &str,
    mut position: impl FnMut(Span) -> (u32, u32),
) -> Listing {
    let arch = entries.iter().map(|entry| entry.arch).chain(options.arch).max().unwrap_or(limits::LOWEST);
    let version = entries.iter().map(|entry| entry.version).fold(arch.ptx_version().max(LEAST_VERSION), u32::max);
    // ptxas rejects every byte beyond ASCII, and its strings have no escapes.
    let is_plain = |c: char| (c.is_ascii_graphic() || c == ' ') && c != '"' && c != '\\';
    let file_name = file_name.replace(|c| !is_plain(c), "_");
    let mut listing = Listing::default();
    // Line information about doubles both.
    let lines: usize = entries.iter().map(|entry| entry.listing.line_count()).sum();
    listing.reserve(2 * lines, 2 * entries.iter().map(|entry| entry.listing.text().len()).sum::<usize>());
    listing.line(None, format_args!(".version {}.{}", version / 10, version % 10));
    listing.line(None, format_args!(".target {arch}"));
    listing.line(None, ".address_size 64");
    listing.line(None, "");
    listing.line(None, format_args!(".file 1 \"{file_name}\""));
    if let Some(alignment) = entries.iter().filter_map(|entry| entry.dynamic_alignment).max() {
        listing.line(None, format_args!(".extern .shared .align {alignment} .b8 {DYNAMIC_SHARED}[];"));
    }
    let mut declared = FxHashSet::default();
    for global in entries.iter().flat_map(|entry| &entry.globals).filter(|global| declared.insert(&global.name)) {
        globals::declare(global, &mut listing);
    }
    for entry in entries {
        listing.line(None, "");
        let mut located = None;
        for (origin, text) in entry.listing.lines() {
            let is_instruction = text.strip_prefix("    ").is_some_and(|rest| !rest.starts_with('.'));
            if let Some(span) = origin.filter(|_| is_instruction && origin != located) {
                let (line, column) = position(span);
                listing.write_line(origin, |text| print::location(text, line, column));
                located = origin;
            }
            listing.copy_line(origin, text);
        }
    }
    listing
}
