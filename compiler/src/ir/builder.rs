//! Appends ops to a list, for passes that rewrite a function.

use super::{Op, OpKind, Payload, Predicate, Region, Scalar, Type, Value, ValueList, Values, eval};
use crate::Span;

pub struct Builder<'a> {
    pub values: &'a mut Values,
    pub ops: Vec<Op>,
    /// Given to every new op; set it to the span of the op being replaced.
    pub span: Span,
}

impl<'a> Builder<'a> {
    pub fn new(values: &'a mut Values, span: Span) -> Self {
        Builder { values, ops: Vec::new(), span }
    }

    pub fn op(&mut self, kind: OpKind, operands: &[Value], slots: &[u64], results: &[Type]) -> ValueList {
        self.with_regions(kind, operands, slots, results, Vec::new())
    }

    pub fn with_regions(
        &mut self,
        kind: OpKind,
        operands: &[Value],
        slots: &[u64],
        results: &[Type],
        regions: Vec<Region>,
    ) -> ValueList {
        let results: ValueList = results.iter().map(|ty| self.values.add(ty.clone())).collect();
        self.ops.push(Op { regions, ..Op::new(kind, operands, &results, slots, self.span) });
        results
    }

    /// An op with one result.
    pub fn value(&mut self, kind: OpKind, operands: &[Value], slots: &[u64], ty: impl Into<Type>) -> Value {
        self.op(kind, operands, slots, &[ty.into()])[0]
    }

    /// An op whose result has the type of its first operand.
    pub fn arith(&mut self, kind: OpKind, operands: &[Value]) -> Value {
        let ty = self.values.ty(operands[0]).clone();
        self.value(kind, operands, &[], ty)
    }

    /// A constant with the low bits of `bits`.
    pub fn constant(&mut self, ty: Scalar, bits: u64) -> Value {
        self.value(OpKind::Constant, &[], &[bits & ty.mask()], ty)
    }

    pub fn float(&mut self, ty: Scalar, value: f64) -> Value {
        self.constant(ty, eval::from_f64(ty, value))
    }

    pub fn cmp(&mut self, predicate: Predicate, a: Value, b: Value) -> Value {
        self.value(OpKind::Cmp, &[a, b], &[predicate.slot()], Scalar::Bool)
    }

    pub fn select(&mut self, condition: Value, a: Value, b: Value) -> Value {
        let ty = self.values.ty(a).clone();
        self.value(OpKind::Select, &[condition, a, b], &[], ty)
    }

    /// Emits nothing if `value` already has the type.
    pub fn cast(&mut self, value: Value, to: Scalar) -> Value {
        self.convert(OpKind::Cast, value, to)
    }

    /// Emits nothing if `value` already has the type.
    pub fn bitcast(&mut self, value: Value, to: Scalar) -> Value {
        self.convert(OpKind::Bitcast, value, to)
    }

    fn convert(&mut self, kind: OpKind, value: Value, to: Scalar) -> Value {
        if self.values.scalar(value) == to { value } else { self.value(kind, &[value], &[], to) }
    }

    /// A region with arguments of the given types, ending in `terminator` of what `fill` returns.
    pub fn region(
        &mut self,
        args: &[Type],
        terminator: OpKind,
        fill: impl FnOnce(&mut Self, &[Value]) -> ValueList,
    ) -> Region {
        let args: ValueList = args.iter().map(|ty| self.values.add(ty.clone())).collect();
        let outer = std::mem::take(&mut self.ops);
        let passed = fill(self, &args);
        self.op(terminator, &passed, &[], &[]);
        Region::new(&args, std::mem::replace(&mut self.ops, outer))
    }

    /// An `scf.if` whose results are what its two arms return.
    pub fn branch(
        &mut self,
        condition: Value,
        then: impl FnOnce(&mut Self) -> ValueList,
        otherwise: impl FnOnce(&mut Self) -> ValueList,
    ) -> ValueList {
        let then = self.region(&[], OpKind::Yield, |builder, _| then(builder));
        let otherwise = self.region(&[], OpKind::Yield, |builder, _| otherwise(builder));
        let types = self.types(&then.ops[then.ops.len() - 1].operands);
        self.with_regions(OpKind::If, &[condition], &[], &types, vec![then, otherwise])
    }

    pub fn types(&self, values: &[Value]) -> Vec<Type> {
        values.iter().map(|&value| self.values.ty(value).clone()).collect()
    }
}
