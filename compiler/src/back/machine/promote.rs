//! Keeps a local array in registers if all its indices are constants, as ptxas does.

use std::collections::BTreeSet;
use std::mem::take;

use rustc_hash::{FxHashMap, FxHashSet};

use crate::ir::view::{Address, Constant, Load, Store};
use crate::ir::{Builder, Function, Op, OpKind, Region, Scalar, Value, Values};

/// The most elements that are kept in registers, of all arrays together.
const MOST_ELEMENTS: u64 = 512;
/// The most elements times ops with regions, which bounds what those ops come to carry.
const MOST_CARRIED: u64 = 200_000;

/// An array and an index.
type Element = (Value, u64);

struct Promoter {
    arrays: FxHashSet<Value>,
    constants: FxHashMap<Value, u64>,
    current: FxHashMap<Element, Value>,
    /// What the results of the removed loads stand for.
    loaded: FxHashMap<Value, Value>,
}

/// Tells whether there was such an array.
pub(super) fn promote_arrays(function: &mut Function) -> bool {
    let (mut arrays, mut constants) = (FxHashSet::default(), FxHashMap::default());
    let (mut sizes, mut structures) = (Vec::new(), 0);
    function.walk(&mut |op| {
        structures += u64::from(!op.regions.is_empty());
        if let Some(constant) = Constant::of(op) {
            constants.insert(op.result(), constant.bits);
        } else if op.kind == OpKind::Alloca {
            let memref = function.values.memref(op.result());
            if let Some(size) = memref.size.filter(|_| memref.element.as_scalar().is_some()) {
                arrays.insert(op.result());
                sizes.push((op.result(), size));
            }
        }
        let is_whole = |at: Address, lanes: &[Value]| function.values.reinterpreted(at.memref, lanes[0]).is_none();
        if !plain_access(op).is_some_and(|(at, lanes)| constants.contains_key(&at.index) && is_whole(at, lanes)) {
            op.operands.iter().for_each(|operand| _ = arrays.remove(operand));
        }
    });
    let mut elements = 0;
    for (array, size) in sizes {
        if arrays.contains(&array) && size <= MOST_ELEMENTS - elements {
            elements += size;
        } else {
            arrays.remove(&array);
        }
    }
    let Some(body) = function.body.as_mut().filter(|_| !arrays.is_empty() && elements * structures <= MOST_CARRIED)
    else {
        return false;
    };
    let mut promoter = Promoter { arrays, constants, current: FxHashMap::default(), loaded: FxHashMap::default() };
    promoter.region(&mut function.values, body, &[]);
    true
}

/// Where a load or a store starts, and the lanes that it gives or takes.
fn plain_access(op: &Op) -> Option<(Address, &[Value])> {
    let loaded = Load::of(op).map(|load| (load.address(), &op.results[..]));
    loaded.or_else(|| Store::of(op).map(|store| (store.address(), store.value)))
}

fn scalar(values: &Values, (array, _): Element) -> Scalar {
    values.memref(array).element.as_scalar().unwrap_or(Scalar::U32)
}

impl Promoter {
    /// The elements of a promoted array that an op loads or stores.
    fn elements(&self, op: &Op) -> Option<impl Iterator<Item = Element> + use<>> {
        let (Address { memref: array, index, .. }, lanes) = plain_access(op)?;
        let first = *self.constants.get(&index).filter(|_| self.arrays.contains(&array))?;
        Some((0..lanes.len() as u64).map(move |lane| (array, first.wrapping_add(lane))))
    }

    /// An element that was never written may hold anything.
    fn read(&self, builder: &mut Builder, element: Element) -> Value {
        self.current.get(&element).copied().unwrap_or_else(|| builder.constant(scalar(builder.values, element), 0))
    }

    /// Gives each element a new value, with its array's name.
    fn define(&mut self, values: &mut Values, elements: &[Element]) -> Vec<Value> {
        let add = |&element: &Element| values.add_named(scalar(values, element).into(), values.name(element.0).clone());
        let fresh: Vec<Value> = elements.iter().map(add).collect();
        self.current.extend(elements.iter().copied().zip(fresh.iter().copied()));
        fresh
    }

    /// The region comes to pass on the `carried` elements too.
    fn region(&mut self, values: &mut Values, region: &mut Region, carried: &[Element]) {
        for mut op in take(&mut region.ops) {
            op.operands.iter_mut().for_each(|operand| *operand = *self.loaded.get(operand).unwrap_or(operand));
            let (mut builder, accessed) = (Builder::new(values, op.span), self.elements(&op));
            let stays = accessed.is_none();
            match accessed {
                Some(elements) if op.results.is_empty() => self.current.extend(elements.zip(op.operands.clone())),
                Some(elements) => {
                    for (element, &result) in elements.zip(&op.results) {
                        self.loaded.insert(result, self.read(&mut builder, element));
                    }
                }
                None if matches!(op.kind, OpKind::Yield | OpKind::Condition) => {
                    op.operands.extend(carried.iter().map(|&element| self.read(&mut builder, element)));
                }
                None if !op.regions.is_empty() => self.structure(&mut builder, &mut op),
                None => {}
            }
            region.ops.append(&mut builder.ops);
            region.ops.extend(stays.then_some(op));
        }
    }

    /// A branch or loop comes to give the elements that are stored in it.
    fn structure(&mut self, builder: &mut Builder, op: &mut Op) {
        let mut stored = BTreeSet::new();
        for region in &op.regions {
            region.walk(&mut |inner| {
                stored.extend(self.elements(inner).filter(|_| inner.results.is_empty()).into_iter().flatten())
            });
        }
        let stored: Vec<Element> = stored.into_iter().collect();
        let before: Vec<Value> = stored.iter().map(|&element| self.read(builder, element)).collect();
        if op.kind != OpKind::If {
            op.operands.extend_from_slice(&before);
        } else if !stored.is_empty() {
            op.regions.resize_with(2, Region::default);
        }
        for region in &mut op.regions {
            if op.kind == OpKind::If {
                self.current.extend(stored.iter().copied().zip(before.iter().copied()));
            } else {
                region.args.extend(self.define(builder.values, &stored));
            }
            if !region.ops.last().is_some_and(|last| last.kind.is_terminator()) {
                region.ops.push(Op::new(OpKind::Yield, &[], &[], &[], op.span));
            }
            self.region(builder.values, region, &stored);
        }
        op.results.extend(self.define(builder.values, &stored));
    }
}
