//! Native code for stages, through Cranelift. One translator writes two forms:
//!
//! - the *host function* of the object file runs one invocation, from the lowered IR, without guards;
//! - the *four-lane form* that the rasterizer calls runs four invocations in the lanes of 128-bit vectors, from the
//!   stage itself, and reports faults. A value that all four share stays scalar, so it can leave the pixel loop.

mod arith;
mod cast;
mod code;
mod control;
mod emit;
mod guard;
mod jit;
mod lanes;
mod math;
mod memory;
pub(super) mod object;
pub(super) mod pixels;
mod quad;
mod sampler;
mod series;
mod uniformity;

use choir_compiler::diagnostic::Refusal;
use choir_compiler::host::Stage;
use choir_compiler::ir::OpKind;
use cranelift_codegen::isa::OwnedTargetIsa;
use cranelift_codegen::settings::{self, Configurable};

pub(super) use jit::{BlockCode, Caller, PixelCode};
pub use jit::{Context, Lanes};

/// For all the local arrays of one invocation.
const MOST_ARRAY_BYTES: u64 = 1 << 20;
const MOST_OPS: usize = 100_000;

#[derive(Clone, Copy, PartialEq, Eq)]
enum Machine {
    /// With all the instructions that it has.
    This,
    /// Position-independent, and with only the instructions that the whole architecture has.
    AnyOfItsKind,
}

fn isa(machine: Machine) -> Result<OwnedTargetIsa, String> {
    let switch = |on: bool| if on { "true" } else { "false" };
    let mut flags = settings::builder();
    for (name, value) in [
        ("opt_level", "speed"),
        ("is_pic", switch(machine == Machine::AnyOfItsKind)),
        ("enable_verifier", switch(cfg!(debug_assertions))),
        ("enable_probestack", "true"),
        ("probestack_strategy", "inline"),
    ] {
        flags.set(name, value).map_err(|error| error.to_string())?;
    }
    let builder = cranelift_native::builder_with_options(machine == Machine::This)?;
    builder.finish(settings::Flags::new(flags)).map_err(|error| error.to_string())
}

fn refuse(stage: &Stage, reason: &str) -> Refusal {
    Refusal::of_function(&stage.function, format!("Cranelift failed: {reason}"))
}

/// The ops of a stage with its calls inlined. A vector op counts once a component, and a sample as its code does.
pub(super) fn op_count(stage: &Stage) -> usize {
    const OPS_IN_A_SAMPLE: usize = 100;
    let mut count = 0;
    stage.function.walk(&mut |op| {
        let widths = op.results.iter().chain(&op.operands).filter_map(|&value| stage.function.values.ty(value).lanes());
        count += widths.map(|(_, width)| usize::from(width)).max().unwrap_or(1);
        count += if matches!(op.kind, OpKind::Sample | OpKind::SampleLod) { OPS_IN_A_SAMPLE } else { 0 };
    });
    count
}

fn check_size(stage: &Stage) -> Result<(), Refusal> {
    let count = op_count(stage);
    if count > MOST_OPS {
        let reason = format!("with its calls inlined it has {count} ops, and a stage may have {MOST_OPS}");
        return Err(Refusal::of_function(&stage.function, reason));
    }
    let (mut bytes, mut verdict) = (0, Ok(()));
    stage.function.walk(&mut |op| {
        if op.kind == OpKind::Alloca && verdict.is_ok() {
            bytes += stage.function.values.memref(op.result()).bytes().unwrap_or(0);
            if bytes > MOST_ARRAY_BYTES {
                let reason =
                    format!("it brings the stage's arrays to {bytes} bytes, and they may take {MOST_ARRAY_BYTES}");
                verdict = Err(Refusal::of(op, reason));
            }
        }
    });
    verdict
}
