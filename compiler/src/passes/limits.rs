//! What no GPU target can express.

use rustc_hash::FxHashSet;

use super::Arrays;
use crate::diagnostic::Refusal;
use crate::ir::{Function, OpKind, Scalar, Type};

const LARGEST_ALIGNMENT: u64 = 4096;

/// Of an inlined entry, since only inlining shows whether a helper's parameter is a constant.
pub(crate) fn common_refusals(function: &Function, arrays: &Arrays) -> Vec<Refusal> {
    let passes = |ty: &&Type| ty.lanes().is_some() || ty.as_memref().is_some_and(|memref| memref.space.is_global());
    let unpassable = function.params.iter().find(|ty| !passes(ty));
    let mut refusals = Vec::new();
    refusals.extend(unpassable.map(|ty| Refusal::of_function(function, format!("a launch cannot pass `{ty}`"))));
    let mut full_masks = FxHashSet::default();
    function.walk(&mut |op| match op.kind.portable() {
        OpKind::Constant if op.bits() == Scalar::I32.mask() => drop(full_masks.insert(op.result())),
        OpKind::WarpReduce | OpKind::WarpScan if !full_masks.contains(&op.operands[0]) => {
            refusals.push(Refusal::of(op, "its mask must be the constant -1"));
        }
        _ => {}
    });
    for array in &arrays.list {
        if !array.alignment.is_power_of_two() || array.alignment > LARGEST_ALIGNMENT {
            refusals.push(array.refusal(format!("an alignment must be a power of two up to {LARGEST_ALIGNMENT}")));
        }
    }
    refusals
}
