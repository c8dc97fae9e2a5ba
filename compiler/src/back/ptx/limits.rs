//! What PTX cannot express, and the architecture that an entry needs. Both follow from the source ops alone, so the
//! optimizer changes neither.

use std::cell::LazyCell;

use super::signature::param_bytes;
use crate::analysis::arrays::{Arrays, Place};
use crate::analysis::uses::use_counts;
use crate::back::refusals::{atomic_bits, common_refusals};
use crate::back::{Arch, EmitOptions};
use crate::ir::diagnostic::{Refusal, excerpt};
use crate::ir::view::{Arith, AtomicCas, AtomicRmw, CrossLaneOp, FloatOp, Load, MemoryOp, View};
use crate::ir::{AtomicKind, Cache, Function, Op, OpKind, Scalar};

pub(super) const LOWEST: Arch = Arch::sm(52);
pub(crate) const STATIC_SHARED_BYTES: u64 = 48 << 10;
pub(crate) const LOCAL_BYTES: u64 = 512 << 10;
pub(crate) const BLOCK_THREADS: u64 = 1024;
/// More needs sm_70 and PTX 8.1. ptxas takes 4,352, but the CUDA driver does not launch that.
pub(super) const PLAIN_PARAM_BYTES: u64 = 4096;
pub(crate) const PARAM_BYTES: u64 = 32764;

/// The architecture to emit an inlined entry for.
pub(super) fn check(function: &Function, options: EmitOptions) -> Result<Arch, Vec<Refusal>> {
    let arrays = Arrays::of(function);
    let mut refusals = common_refusals(function, &arrays);
    // Before sm_70, a lane that waits keeps the other lanes of its warp from running. Waiting for another warp is
    // fine there, so an architecture that was asked for stands.
    let mut arch = options.arch.unwrap_or_else(|| if may_wait(function) { Arch::sm(70) } else { LOWEST });
    let is_free = options.arch.is_none();
    let mut need = |sm: u32| match options.arch {
        Some(asked) if asked.sm < sm => {
            Some(format!("it needs sm_{sm}, and the architecture is {asked}; raise `--arch`, or `arch` in choir.toml"))
        }
        _ => {
            arch = arch.max(Arch::sm(sm));
            None
        }
    };
    let many_params = param_bytes(&function.params) > PLAIN_PARAM_BYTES;
    let too_old = many_params.then(|| need(70)).flatten();
    let too_old = too_old.map(|why| format!("with over {PLAIN_PARAM_BYTES} bytes of parameters {why}"));
    refusals.extend(signature(function, options).or(too_old).map(|why| Refusal::of_function(function, why)));
    function.walk(&mut |op| {
        let reason = match requirement(function, op) {
            // Only the machine view brings stages here, and it has their ops.
            _ if matches!(op.view(), View::Stage(_) | View::Resource(_) | View::Derivative(_)) => None,
            // An earlier one that was asked for gets a loop of shuffles.
            Ok(_) if is_free && op.kind == OpKind::MatchAny => need(70),
            Ok(sm) => need(sm),
            Err(reason) => Some(reason.to_owned()),
        };
        refusals.extend(reason.map(|reason| Refusal::of(op, reason)));
    });
    refusals.extend(arrays.beyond(Place::Shared, STATIC_SHARED_BYTES, "static shared memory"));
    refusals.extend(arrays.beyond(Place::Local, LOCAL_BYTES, "local memory"));
    if refusals.is_empty() { Ok(arch) } else { Err(refusals) }
}

/// Whether a loop with no fixed count reads what other threads may be changing.
fn may_wait(function: &Function) -> bool {
    let uses = LazyCell::new(|| use_counts(function));
    let polls = |op: &Op| {
        let is_volatile = Load::of(op).is_some_and(|load| load.cache == Some(Cache::Volatile));
        (is_volatile || AtomicRmw::of(op).is_some() || AtomicCas::of(op).is_some()) && uses[op.result().index()] > 0
    };
    function.region().any(&|op| op.kind == OpKind::While && op.regions.iter().any(|region| region.any(&polls)))
}

fn signature(function: &Function, options: EmitOptions) -> Option<String> {
    let block = function.block_size(None).filter(|_| options.launch_bounds).unwrap_or([1; 3]);
    let threads = block.iter().fold(1u64, |product, &extent| product.saturating_mul(extent.into()));
    let bytes = param_bytes(&function.params);
    if !function.kind.is_stage() && !is_entry_name(&function.name) {
        Some(format!("an entry cannot be called `{}`; rename it", excerpt(&function.name)))
    } else if bytes > PARAM_BYTES {
        Some(format!("its parameters take {bytes} bytes, and the limit is {PARAM_BYTES}; pass them in a buffer"))
    } else {
        (threads > BLOCK_THREADS).then(|| {
            format!("its block has {threads} threads, and the limit is {BLOCK_THREADS}; use more and smaller blocks")
        })
    }
}

fn is_entry_name(name: &str) -> bool {
    const RESERVED: [&str; 5] = ["_", "A7", "WARP_SZ", "function_name", "inlined_at"];
    // ptxas crashes on an entry that is called like a parameter.
    let is_parameter = name.strip_prefix("param").is_some_and(|number| number.parse::<u32>().is_ok());
    name.starts_with(|first: char| first.is_ascii_alphabetic() || first == '_')
        && name.bytes().all(|byte| byte.is_ascii_alphanumeric() || byte == b'_' || byte == b'$')
        && !RESERVED.contains(&name)
        && !["__choir_", "__cuda_"].iter().any(|prefix| name.starts_with(prefix))
        && !is_parameter
}

/// The least architecture that has an op, or why none does.
fn requirement(function: &Function, op: &Op) -> Result<u32, &'static str> {
    const ANY: u32 = 0;
    let scalar = || function.values.scalar(op.result());
    match op.view() {
        View::Memory(access) if atomic_bits(function, access).is_some_and(|bits| bits < 32) => {
            Err("atomics need elements of 32 or 64 bits; widen the elements")
        }
        View::Memory(_) if op.is_system_wide() => Ok(60),
        View::Memory(MemoryOp::AtomicRmw(update)) if update.kind == AtomicKind::Add && scalar() == Scalar::F64 => {
            Ok(60)
        }
        View::Arith(Arith::Float(FloatOp::Tf32Round(_))) | View::Warp(CrossLaneOp::MmaSync(_)) | View::AsyncCopy(_) => {
            Ok(80)
        }
        View::Arith(_) | View::Overflow(_) | View::Scalar(_) | View::Vector(_) | View::Control(_) => Ok(ANY),
        View::Memory(_) | View::Index(_) | View::Sync(_) | View::Vote(_) | View::Warp(_) => Ok(ANY),
        View::Stage(_) | View::Resource(_) | View::Derivative(_) | View::Opaque => Err("it has no instruction"),
    }
}
