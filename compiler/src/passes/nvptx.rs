//! The `gpu-to-nvptx` conversion.

use super::rewrite::{one, rewrite};
use crate::diagnostic::Refusal;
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
    match op.kind {
        OpKind::GlobalIdx => {
            let [block, size, thread] = [OpKind::NvBlockIdx, OpKind::NvBlockDim, OpKind::NvThreadIdx]
                .map(|kind| builder.value(kind, &[], &op.slots, Scalar::Index));
            let start = builder.arith(OpKind::Mul, &[block, size]);
            one(builder.arith(OpKind::Add, &[start, thread]))
        }
        OpKind::Barrier if op.payload::<Scope>() == Scope::Thread => Some(ValueList::new()),
        _ => None,
    }
}

fn convert(op: &mut Op, values: &Values) -> Result<(), Refusal> {
    match op.kind {
        OpKind::Barrier => match op.payload::<Scope>() {
            Scope::Warp => op.rewrite(OpKind::NvBarWarpSyncAll, &[]),
            Scope::Block => op.rewrite(OpKind::NvBarrier0, &[]),
            _ => return Err(Refusal::of(op, "no target has a barrier wider than a block")),
        },
        OpKind::Fence => {
            let scope = Some(op.payload::<Scope>()).filter(|&scope| scope != Scope::Device);
            op.rewrite(OpKind::NvMembarGl, scope.map(Scope::slot).as_slice());
        }
        OpKind::Load | OpKind::Store | OpKind::AtomicRmw | OpKind::AtomicCas => {
            let Some(memref) = values.ty(op.operands[op.operands.len() - 2]).as_memref() else { return Ok(()) };
            let twin = op.kind.nvptx(Some(memref.space));
            become_twin(op, twin.ok_or_else(|| Refusal::of(op, "no target has atomics on local memory"))?);
        }
        // An mma's slot does not hold any other shape, so it would be lost.
        OpKind::MmaSync if op.slots[0] == 0 => return Err(Refusal::of(op, "the only shape that runs is 16x8x8")),
        kind if (OpKind::ThreadIdx..=OpKind::CpAsyncWait).contains(&kind) => {
            kind.nvptx(None).into_iter().for_each(|twin| become_twin(op, twin));
        }
        _ => {}
    }
    Ok(())
}

fn become_twin(op: &mut Op, twin: OpKind) {
    let slots = std::mem::take(&mut op.slots);
    op.rewrite(twin, &slots[..slots.len().min(twin.def().attrs.len())]);
}
