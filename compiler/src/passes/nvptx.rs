//! The `gpu-to-nvptx` conversion.

use super::ordering::fenced_swap;
use super::rewrite::{one, rewrite};
use crate::ir::diagnostic::Refusal;
use crate::ir::program::{LOCAL_ATOMIC, MMA_SHAPE, WIDE_BARRIER};
use crate::ir::view::{Barrier, CrossLaneOp, GlobalIdx, NumberOp, SyncOp, View};
use crate::ir::{Builder, Function, Op, OpKind, Payload, Scalar, Scope, ValueList, Values};

/// Converts any verified function, which may hold unknown ops or be a declaration.
pub(crate) fn gpu_to_nvptx(function: &mut Function) -> Result<(), Vec<Refusal>> {
    rewrite(function, expand);
    let mut refusals = Vec::new();
    if let Some(body) = &mut function.body {
        body.walk_mut(&mut |op| refusals.extend(convert(op, &function.values).err()));
    }
    if refusals.is_empty() { Ok(()) } else { Err(refusals) }
}

/// The ops that do not become exactly one op.
fn expand(builder: &mut Builder, op: &Op) -> Option<ValueList> {
    if let Some(GlobalIdx { dim, .. }) = GlobalIdx::of(op) {
        let [block, size, thread] = [OpKind::NvBlockIdx, OpKind::NvBlockDim, OpKind::NvThreadIdx]
            .map(|kind| builder.value(kind, &[], &[dim.slot()], Scalar::Index));
        let start = builder.compute(NumberOp::Mul(block, size));
        return one(builder.compute(NumberOp::Add(start, thread)));
    }
    let nothing = Barrier::of(op).filter(|barrier| barrier.scope == Scope::Thread).map(|_| ValueList::new());
    nothing.or_else(|| fenced_swap(builder, op))
}

fn convert(op: &mut Op, values: &Values) -> Result<(), Refusal> {
    if op.kind.is_nvptx() {
        return Ok(());
    }
    let twin = match op.view() {
        View::Sync(SyncOp::Barrier(barrier)) => match barrier.scope {
            Scope::Thread | Scope::Warp => Some(OpKind::NvBarWarpSyncAll),
            Scope::Block => Some(OpKind::NvBarrier0),
            Scope::Cluster | Scope::Device | Scope::System => return Err(Refusal::of(op, WIDE_BARRIER)),
        },
        View::Sync(SyncOp::Fence(fence)) => {
            let scope = Some(fence.scope).filter(|&scope| scope != Scope::Device);
            op.rewrite(OpKind::NvMembarGl, scope.map(Scope::slot).as_slice());
            return Ok(());
        }
        View::Memory(memory) => {
            let memref = memory.address().and_then(|address| values.ty(address.memref).as_memref());
            let Some(memref) = memref else { return Ok(()) };
            Some(op.kind.nvptx(Some(memref.space)).ok_or_else(|| Refusal::of(op, LOCAL_ATOMIC))?)
        }
        // Its slot does not hold any other shape, so that would be lost.
        View::Warp(CrossLaneOp::MmaSync(mma)) if !mma.is_16x8x8 => return Err(Refusal::of(op, MMA_SHAPE)),
        View::AsyncCopy(_) | View::Index(_) | View::Sync(_) | View::Vote(_) | View::Warp(_) => op.kind.nvptx(None),
        View::Arith(_) | View::Overflow(_) | View::Scalar(_) | View::Vector(_) | View::Control(_) => None,
        View::Stage(_) | View::Resource(_) | View::Derivative(_) | View::Opaque => None,
    };
    if let Some(twin) = twin {
        become_twin(op, twin);
    }
    Ok(())
}

fn become_twin(op: &mut Op, twin: OpKind) {
    let kept = if op.is_system_wide() { op.slots.len() } else { op.slots.len().min(twin.def().attrs.len()) };
    let slots = std::mem::take(&mut op.slots);
    op.rewrite(twin, &slots[..kept]);
}
