//! The ops that can be replaced where they stand: copies, ordered atomics, fences and `gpu.match_all`.

use std::sync::Arc;

use smallvec::smallvec;

use crate::ir::diagnostic::Refusal;
use crate::ir::dialect::Derived;
use crate::ir::program::LARGEST_ARRAY;
use crate::ir::view::{ATOMIC_SLOTS, Fence};
use crate::ir::{
    AtomicKind, Builder, Function, FunctionKind, Key, Op, OpKind, Ordering, Payload, Predicate, Scalar, Scope, Space,
    Value, ValueList, Written,
};
use crate::passes::ordering::Sides;
use crate::passes::rewrite::rewrite;

/// A longer copy is a loop.
const MOST_UNROLLED: u64 = 16;
/// Those of `memref.fence`, in the order of its words.
const FENCE_SCOPES: [Scope; 3] = [Scope::System, Scope::Device, Scope::Block];

pub(super) fn expand(function: &mut Function, entry: FunctionKind) -> Result<(), Refusal> {
    let mut refusal = None;
    rewrite(function, |builder, op| {
        let results = match (op.kind.derived()?, &op.operands[..]) {
            (Derived::View | Derived::Subview | Derived::Transpose, _) => return None,
            (Derived::Dealloc | Derived::Global, _) => ValueList::new(),
            (Derived::MemFence, _) if entry.is_stage() => ValueList::new(),
            (Derived::MemFence, _) => {
                let slots = [op.payload::<Ordering>().slot(), FENCE_SCOPES[op.number(Key::Scope) as usize].slot()];
                builder.op(OpKind::Fence, &[], &slots, &[])
            }
            (Derived::Copy, &[source, destination]) => {
                if let Err(reason) = copy(builder, source, destination, op.optional(Key::Len)) {
                    refusal.get_or_insert_with(|| Refusal::of(op, reason));
                }
                ValueList::new()
            }
            (Derived::MatchAll, &[value]) => match_all(builder, value),
            (Derived::AtomicLoad | Derived::GpuAtomicLoad, &[memref, _]) => {
                atomic(builder, op, memref, OpKind::Load, &op.operands, &ATOMIC_SLOTS)
            }
            (Derived::AtomicStore | Derived::GpuAtomicStore, &[_, memref, _]) => {
                atomic(builder, op, memref, OpKind::Store, &op.operands, &ATOMIC_SLOTS)
            }
            (Derived::GpuAtomicAdd, &[memref, index, value]) => {
                atomic(builder, op, memref, OpKind::AtomicRmw, &[value, memref, index], &[AtomicKind::Add.slot()])
            }
            (Derived::GpuAtomicMax, &[memref, index, value]) => {
                atomic(builder, op, memref, OpKind::AtomicRmw, &[value, memref, index], &[AtomicKind::Max.slot()])
            }
            (Derived::GpuAtomicCas, &[memref, index, expected, desired]) => {
                atomic(builder, op, memref, OpKind::AtomicCas, &[expected, desired, memref, index], &[])
            }
            _ => unreachable!("`{}` has the operands that the verifier asked for", op.name()),
        };
        // A refusal names the op that the user wrote.
        let written = Arc::new(Written { name: Some(op.name().to_owned()), ..Written::default() });
        builder.ops.iter_mut().for_each(|made| made.written = Some(written.clone()));
        Some(results)
    });
    refusal.map_or(Ok(()), Err)
}

fn copy(builder: &mut Builder, source: Value, destination: Value, len: Option<u64>) -> Result<(), &'static str> {
    let [from, to] = [source, destination].map(|memref| builder.values.memref(memref));
    let count = len.or(from.size).or(to.size).ok_or("neither memref has a static size; give it a `len`")?;
    if count > LARGEST_ARRAY {
        return Err("no memref has that many elements; copy fewer");
    }
    let element = from.element.clone();
    let one = |builder: &mut Builder, index| {
        let value = builder.value(OpKind::Load, &[source, index], &[], element.clone());
        builder.op(OpKind::Store, &[value, destination, index], &[], &[])
    };
    if count <= MOST_UNROLLED {
        for index in 0..count {
            let index = builder.constant(Scalar::Index, index);
            one(builder, index);
        }
    } else {
        let bounds = [0, count, 1].map(|bound| builder.constant(Scalar::Index, bound));
        let body = builder.region(&[Scalar::Index.into()], OpKind::Yield, |builder, args| one(builder, args[0]));
        builder.with_regions(OpKind::For, &bounds, &[], &[], vec![body]);
    }
    Ok(())
}

fn match_all(builder: &mut Builder, value: Value) -> ValueList {
    let active = builder.value(OpKind::ActiveMask, &[], &[], Scalar::I32);
    let alike = builder.value(OpKind::MatchAny, &[value], &[], Scalar::I32);
    let (all_equal, none) = (builder.cmp(Predicate::Eq, alike, active), builder.constant(Scalar::I32, 0));
    smallvec![builder.select(all_equal, active, none), all_equal]
}

/// An access that orders nothing, between the fences that the ordering of `op` asks for.
fn atomic(builder: &mut Builder, op: &Op, memref: Value, kind: OpKind, operands: &[Value], slots: &[u64]) -> ValueList {
    let (space, types) = (builder.values.memref(memref).space, builder.types(&op.results));
    // No other thread sees local memory.
    if space == Space::Local && matches!(kind, OpKind::Load | OpKind::Store) {
        return builder.op(kind, operands, &[], &types);
    }
    let widest = if space.is_global() { Scope::System } else { Scope::Block };
    let scope = op.optional_payload().unwrap_or(Scope::Device).min(widest);
    let ordering = op.optional_payload().filter(|_| scope > Scope::Thread).unwrap_or(Ordering::Relaxed);
    let (Sides { releases, acquires }, is_total) = (Sides::of(ordering), ordering == Ordering::SeqCst);
    if releases && (is_total || kind != OpKind::Load) {
        builder.op(OpKind::Fence, &[], &Fence::implied(scope), &[]);
    }
    let system_wide = Op::system_wide(slots.first().copied());
    let is_update = matches!(kind, OpKind::AtomicRmw | OpKind::AtomicCas);
    let results =
        builder.op(kind, operands, if is_update && scope == Scope::System { &system_wide } else { slots }, &types);
    if acquires && (is_total || kind != OpKind::Store) {
        builder.op(OpKind::Fence, &[], &Fence::implied(scope), &[]);
    }
    results
}
