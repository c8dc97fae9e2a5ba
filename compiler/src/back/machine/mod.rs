//! The machine view: a back end for an instruction set shaped like NVIDIA's, which estimates what an entry costs.
//!
//! PTX has unlimited registers of any width, and leaves loops and the order of instructions to the assembler. Here
//! loops are unrolled, PTX becomes SSA ops on words, and those are optimized, scheduled, given registers and given
//! their dependency words. [`compile`] lists the passes. The result is never encoded as a binary.

mod allocate;
mod bits;
pub mod code;
mod combine;
mod dead;
mod dependencies;
mod if_conversion;
mod legalize;
mod liveness;
mod lower;
mod maxwell;
mod occupancy;
mod offsets;
mod op;
mod pressure;
mod print;
mod promote;
mod propagate;
mod schedule;
pub mod stage;
mod uniform;
mod unroll;
mod value_numbering;
mod vectorize;

use crate::analysis::arrays::Place;
use crate::back::{Arch, EmitOptions, ptx};
use crate::ir::diagnostic::Refusal;
use crate::ir::{FunctionKind, Program, Scalar, Span};
use allocate::Budget;
use code::{Block, File, Function, Instruction, Op, Slot};
use liveness::{Liveness, is_gpr};
pub use occupancy::{Limit, Occupancy, Processor, Step};
pub use pressure::Held;
use pressure::{Origins, Pressure};
pub use print::{Bytes, listing};
use stage::Exchanges;
use uniform::Uniformity;

/// The name of this back end in messages.
pub const TITLE: &str = "the machine view";
/// The bounds of [`Options::register_limit`].
pub const REGISTER_LIMITS: std::ops::RangeInclusive<u32> = 24..=255;
/// The block size of a kernel that states none.
const USUAL_THREADS: u32 = 256;
/// The register that ptxas keeps for a kernel's stack.
const STACK_POINTER: usize = 1;
/// Registers beyond the live ones, which let groups find an aligned place without moves.
const ALIGNMENT_SLACK: u32 = 2;
/// The most registers beyond the live ones that allocation takes to keep values apart.
const MOST_IDLE: u32 = 12;
const MOST_PTX_INSTRUCTIONS: usize = 200_000;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Options {
    pub arch: Arch,
    /// The block size of a kernel without a `// choir: block` comment.
    pub block: Option<[u32; 3]>,
    pub fast_math: bool,
    /// Like ptxas's `--maxrregcount`. It is held within [`REGISTER_LIMITS`].
    pub register_limit: Option<u32>,
}

impl Default for Options {
    fn default() -> Options {
        Options { arch: Arch::sm(80), block: None, fast_math: false, register_limit: None }
    }
}

impl Options {
    /// The options of the PTX that the estimate is for.
    pub fn emit(self) -> EmitOptions {
        EmitOptions { arch: Some(self.arch), fast_math: self.fast_math, ..EmitOptions::default() }
    }

    fn limit(self) -> u32 {
        let (least, most) = REGISTER_LIMITS.into_inner();
        self.register_limit.map_or(most, |limit| limit.clamp(least, most))
    }
}

/// It prints as one short line.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Summary {
    pub kind: FunctionKind,
    pub arch: Arch,
    /// Of one thread, counted as ptxas does.
    pub registers: u32,
    /// For reconvergence.
    pub barriers: u32,
    /// The size of a thread's spill slots.
    pub spill_bytes: u32,
    /// The size of a thread's arrays.
    pub local_bytes: u64,
    /// Static and dynamic.
    pub shared_bytes: u64,
    pub instructions: u32,
    reads_global: bool,
    writes_global: bool,
    uses_f64: bool,
    /// The block size that the occupancy is for. A stage's is one warp.
    pub threads: u32,
    pub processor: Processor,
    pub occupancy: Occupancy,
}

impl Summary {
    /// What the occupancy would be with another number of registers.
    pub fn occupancy_with(&self, registers: u32) -> Occupancy {
        if self.kind.is_stage() {
            self.processor.stage_occupancy(registers)
        } else {
            self.processor.occupancy(self.threads, registers, self.shared_bytes)
        }
    }

    /// The most registers, below `registers`, at which the occupancy is higher. `None` if fewer would not help.
    #[doc(hidden)]
    pub fn next_step(&self, registers: u32) -> Option<Step> {
        let warps = self.occupancy_with(registers).warps;
        let mut steps =
            (1..registers).rev().map(|registers| Step { registers, occupancy: self.occupancy_with(registers) });
        steps.find(|step| step.occupancy.warps > warps)
    }
}

/// The machine code of a kernel or a stage, and what it costs.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Estimate {
    pub name: String,
    span: Span,
    pub summary: Summary,
    pub exchanges: Exchanges,
    /// With registers allocated.
    pub blocks: Vec<Block>,
    /// For each source op that has code, the most general registers that are live there, before any spilling.
    pub live: Vec<(Span, u32)>,
    /// The first of those with the most.
    pub peak: Option<(Span, u32)>,
    /// What is live there.
    pub at_peak: Vec<Held>,
    pub spilled: Vec<Held>,
}

pub fn compile(program: &Program, options: Options) -> Result<Estimate, Vec<Refusal>> {
    let entry = program.entry();
    let refuse = |reason: String| vec![Refusal::of_function(entry, reason)];
    let processor = Processor::of(options.arch).ok_or_else(|| refuse(format!("it does not know {}", options.arch)))?;
    let limit = options.limit();
    let mut exchanges = Exchanges::of(program)?;
    if exchanges.colour_words() + processor.hidden_registers() >= limit {
        return Err(refuse(format!("its colours do not fit into {limit} registers; allow more")));
    }
    let ptx = ptx::Kernel::transformed(program, options.emit(), |function| {
        stage::defer_colours(function, &exchanges.colours);
        unroll::unroll(function, options.fast_math);
    })?;
    if ptx.code.len() > MOST_PTX_INSTRUCTIONS {
        return Err(refuse(format!(
            "it has {} PTX instructions, and the limit is {MOST_PTX_INSTRUCTIONS}",
            ptx.code.len()
        )));
    }
    let (mut function, shared_bytes) =
        lower::lower(&ptx, &exchanges, limit - processor.hidden_registers() - 1 - ALIGNMENT_SLACK);
    optimize(&mut function, options);
    let Assigned { pressure, spilled, barriers } = assign_registers(&mut function, entry.kind, options, processor)
        .ok_or_else(|| {
            refuse(format!("summed over its basic blocks, more than {} values are live", liveness::MOST_ENTRIES))
        })?;
    shorten_jumps(&mut function);
    dependencies::assign(&mut function, options.arch);
    exchanges.note_attributes(&function.blocks);

    let used = |file: File| {
        let written = function.instructions().flat_map(Instruction::writes);
        written.filter(|reg| reg.file() == file).map(|reg| reg.index() as u32 + 1).max().unwrap_or(0)
    };
    let any = |test: fn(Op) -> bool| function.instructions().any(|instruction| test(instruction.op));
    let registers = used(File::Gpr).max(STACK_POINTER as u32 + 1) + processor.hidden_registers();
    let threads = match entry.block_size(options.block) {
        _ if entry.kind.is_stage() => occupancy::WARP,
        Some(block) => block.into_iter().fold(1, u32::saturating_mul),
        None => USUAL_THREADS,
    };
    let mut summary = Summary {
        kind: entry.kind,
        arch: options.arch,
        registers,
        barriers,
        spill_bytes: 4 * used(File::Mem),
        local_bytes: ptx.arrays.bytes(Place::Local),
        shared_bytes,
        instructions: function.instructions().count() as u32,
        reads_global: any(|op| matches!(op, Op::LdGsts(..)) || is_global(op) && !matches!(op, Op::St(_))),
        writes_global: any(|op| is_global(op) && !matches!(op, Op::Ld(_))),
        uses_f64: any(|op| {
            op.slot(0) == Slot::F64 || matches!(op, Op::Convert { to: Scalar::F64, .. } | Op::Atom(.., Scalar::F64))
        }),
        threads,
        processor,
        occupancy: processor.stage_occupancy(registers),
    };
    summary.occupancy = summary.occupancy_with(registers);
    let (Pressure { live, peak, at_peak }, name, span) = (pressure, entry.name.clone(), entry.span);
    Ok(Estimate { name, span, summary, exchanges, blocks: function.blocks, live, peak, at_peak, spilled })
}

fn is_global(op: Op) -> bool {
    op.access().is_some_and(|access| access.space.is_global())
}

fn optimize(function: &mut Function, options: Options) {
    propagate::propagate_copies(function);
    dead::remove(function);
    let alignments = offsets::fold(function);
    vectorize::shared_loads(function, &alignments);
    dead::remove(function);
    value_numbering::merge_repeats(function);
    combine::combine(function, options);
    dead::remove(function);
    if_conversion::convert(function);
}

struct Assigned {
    pressure: Pressure,
    spilled: Vec<Held>,
    /// For reconvergence.
    barriers: u32,
}

/// `None` if liveness gives up.
fn assign_registers(
    function: &mut Function,
    kind: FunctionKind,
    options: Options,
    processor: Processor,
) -> Option<Assigned> {
    let (arch, limit) = (options.arch, options.limit());
    let hidden = processor.hidden_registers();
    let reserved = hidden + 1;
    let uniformity = Uniformity::of(function);
    if arch.sm >= 75 {
        uniformity.place(function, &Liveness::of(function)?);
    }
    legalize::real_copies(function);
    if arch.sm < 70 {
        maxwell::rewrite(function);
        value_numbering::merge_repeats(function);
    }
    legalize::legalize(function);

    // Reordering within blocks changes nothing about what is live between them.
    let liveness = Liveness::of(function)?;
    schedule::sink(function, &liveness);
    let needed = liveness.peak(function, is_gpr).max(schedule::wanted_for_loads(function, &liveness)) + reserved;
    // ptxas uses the registers that cost no occupancy, or all that it is told it may.
    let budget = if options.register_limit.is_some() { limit } else { processor.free_registers(needed).min(limit) };
    schedule::hoist(function, &liveness, budget - reserved - ALIGNMENT_SLACK);
    let mut liveness = Liveness::of(function)?;
    if liveness.peak(function, |value| value.file() == File::Pred) > File::Pred.size() {
        allocate::spill_predicates(function, &liveness);
        liveness = Liveness::of(function)?;
    }

    let origins = Origins::of(function);
    let pressure = Pressure::of(function, &liveness, &origins);
    let needed = pressure.peak.map_or(0, |(_, count)| count) + reserved;
    let wanted = budget.clamp(needed, needed + MOST_IDLE);
    // A stage has no stack, and leaves its colours in the first registers.
    let scratch = if kind.is_stage() { (limit - reserved) as usize } else { STACK_POINTER };
    let budget = Budget { wanted: wanted - hidden, limit: limit - hidden, scratch, parts_banks: arch.sm >= 70 };
    let spilled = allocate::allocate(function, &liveness, budget, arch);
    schedule::interleave(function);
    let barriers = if arch.sm >= 70 { uniformity.reconverge(function) } else { 0 };
    Some(Assigned { pressure, spilled: origins.held(function, spilled), barriers })
}

/// Removes the blocks that were made for copies on an edge and got none.
fn shorten_jumps(function: &mut Function) {
    for number in 1..function.blocks.len() {
        let (before, after) = function.blocks.split_at_mut(number);
        let (fork, edge) = (&mut before[number - 1], &mut after[0]);
        if let (Some(((condition, wanted), target)), [jump]) = (fork.fork(), &edge.instructions[..])
            && target == number + 1
            && matches!(jump.op, Op::Bra(_) | Op::Exit)
            && jump.guard.is_none()
        {
            fork.instructions.pop();
            fork.instructions
                .extend(edge.instructions.pop().map(|jump| Instruction { guard: Some((condition, !wanted)), ..jump }));
        }
    }
    function.remove_empty_blocks(|_| true);
}
