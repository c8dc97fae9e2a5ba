//! Random arith ops, with the guards that keep them from faulting or from depending on the target.

use choir_compiler::ir::{Predicate, Scalar};

use super::writer::{Ty, Value, Writer, attribute};
use crate::samples;

impl Writer<'_> {
    /// A value of the type: usually one in scope, else a new one.
    pub(super) fn operand(&mut self, ty: Ty) -> Value {
        let known = self.value_where(|value| value.ty == ty && !value.uniform).filter(|_| !self.one_in(4));
        if let Some(value) = known.or_else(|| self.value_where(|value| value.ty == ty).filter(|_| self.one_in(3))) {
            return value;
        }
        if self.rng.bool() {
            let bits = samples::random(ty.scalar, &mut self.rng);
            return self.constant(ty, bits);
        }
        self.load_of(ty).unwrap_or_else(|| {
            let scalar = self.converted(ty.scalar);
            if ty.lanes == 1 { scalar } else { self.arith("splat", &[&scalar], "", ty) }
        })
    }

    pub(super) fn operands(&mut self, types: &[Ty]) -> Vec<Value> {
        types.iter().map(|&ty| self.operand(ty)).collect()
    }

    /// An integer of the type from 0 to `mask`.
    pub(super) fn masked(&mut self, ty: Ty, mask: u64) -> Value {
        if self.one_in(4) {
            let bits = self.rng.u64(..) & mask;
            return self.constant(ty, bits);
        }
        let any = self.operand(ty);
        self.with_number("and", &any, mask)
    }

    /// A float whose sums are exact in any order.
    pub(super) fn small_whole(&mut self, ty: Scalar) -> Value {
        let small = self.masked(Scalar::Index.into(), 3);
        self.arith("cast", &[&small], "", ty.into())
    }

    /// A cast of some scalar in scope.
    fn converted(&mut self, to: Scalar) -> Value {
        let from = self.value_where(|value| value.ty.lanes == 1 && !value.uniform);
        let from = from.unwrap_or_else(|| self.launch_index("thread_idx", "x"));
        self.cast(from, to)
    }

    fn cast(&mut self, mut value: Value, to: Scalar) -> Value {
        if value.ty.scalar.is_float() && to.is_int() {
            // The bounds are powers of two, which every float type holds exactly or as an infinity.
            let limit = 2f64.powi(to.bits() as i32 - i32::from(to.is_signed()));
            let low = self.float_constant(value.ty, if to.is_signed() { -limit } else { -1.0 });
            let high = self.float_constant(value.ty, limit);
            let (above, below) = (self.compare("gt", &value, &low), self.compare("lt", &value, &high));
            let (fits, other) = (self.binary("and", &above, &below), self.float_constant(value.ty, 5.5));
            value = self.select(&fits, &value, &other);
        }
        self.arith("cast", &[&value], "", to.into())
    }

    pub(super) fn without_nan(&mut self, value: Value) -> Value {
        if !value.ty.scalar.is_float() {
            return value;
        }
        let (is_number, other) = (self.compare("eq", &value, &value), self.float_constant(value.ty, 7.0));
        self.select(&is_number, &value, &other)
    }

    /// `min` and `max` may give either zero, and adding +0 makes it +0.
    pub(super) fn without_negative_zero(&mut self, value: Value) -> Value {
        if !value.ty.scalar.is_float() {
            return value;
        }
        self.hide(&value);
        self.with_number("add", &value, 0)
    }

    fn predicate(&mut self, ty: Scalar) -> &'static str {
        let count = match ty {
            Scalar::Bool => 2,
            _ if ty.is_float() => 6,
            _ => Predicate::WORDS.len(),
        };
        self.choose(&Predicate::WORDS[..count])
    }

    pub(super) fn condition(&mut self) -> Value {
        let ty = self.scalar_type();
        let (a, b, predicate) = (self.operand(ty.into()), self.operand(ty.into()), self.predicate(ty));
        self.compare(predicate, &a, &b)
    }

    pub(super) fn arithmetic(&mut self) {
        let ty = self.any_type();
        let a = self.operand(ty);
        match self.rng.u32(..12) {
            0 => {
                let (condition, b) = (self.condition(), self.operand(ty));
                self.select(&condition, &a, &b)
            }
            1..6 if ty.lanes > 1 => self.vector_op(&a),
            1 | 2 => {
                let to = self.scalar_type();
                self.cast(a, to)
            }
            3 if ty.scalar != Scalar::Bool => {
                let same_width = self.features.scalars.iter().filter(|other| other.bits() == ty.scalar.bits());
                let to = self.rng.choice(same_width.copied().collect::<Vec<_>>()).unwrap_or(ty.scalar);
                let number = self.without_nan(a);
                self.arith("bitcast", &[&number], "", to.into())
            }
            4 if ty.scalar == Scalar::I64 => {
                let (name, b) = (self.choose(&["arith.addo", "arith.subo", "arith.mulo"]), self.operand(ty));
                let results = [self.define(ty, false), self.define(Scalar::Bool.into(), false)];
                self.header(name, &[&a.name, &b.name], "", &results, "");
                results[0].clone()
            }
            _ if ty.scalar.is_float() => self.float_op(a),
            _ => self.integer_op(&a),
        };
    }

    fn float_op(&mut self, a: Value) -> Value {
        let ty = a.ty;
        let names = [
            "add",
            "add",
            "sub",
            "mul",
            "mul",
            "div",
            "neg",
            "abs",
            "min",
            "max",
            "sqrt",
            "fma",
            "floor",
            "trunc",
            "round",
            "tf32_round",
        ];
        let has_tf32 = ty.scalar == Scalar::F32 && self.features.tensor_cores;
        match self.choose(&names[..if ty.lanes > 1 { 7 } else { 15 + usize::from(has_tf32) }]) {
            name @ ("add" | "sub" | "mul" | "div" | "min" | "max") => {
                let b = self.operand(ty);
                let result = self.binary(name, &a, &b);
                if matches!(name, "min" | "max") { self.without_negative_zero(result) } else { result }
            }
            "fma" => {
                let (b, c) = (self.operand(ty), self.operand(ty));
                self.arith("fma", &[&a, &b, &c], "", ty)
            }
            "tf32_round" => {
                let number = self.without_nan(a);
                self.arith("tf32_round", &[&number], "", ty)
            }
            name => self.arith(name, &[&a], "", ty),
        }
    }

    fn integer_op(&mut self, a: &Value) -> Value {
        let ty = a.ty;
        let names = [
            "and", "or", "xor", "not", "add", "add", "sub", "mul", "mul", "div", "neg", "min", "max", "umulhi",
            "popcount", "shl", "shr", "ushr", "rem", "abs",
        ];
        let count = if ty.scalar == Scalar::Bool { 4 } else { names.len() - 2 * usize::from(ty.lanes > 1) };
        let name = self.choose(&names[..count]);
        let b = match name {
            "not" | "neg" | "abs" | "popcount" => return self.arith(name, &[a], "", ty),
            "shl" | "shr" | "ushr" => self.masked(ty, u64::from(ty.scalar.bits()) - 1),
            "div" | "rem" => self.divisor(ty),
            _ => self.operand(ty),
        };
        self.binary(name, a, &b)
    }

    /// Neither 0 nor -1.
    fn divisor(&mut self, ty: Ty) -> Value {
        if self.rng.bool() {
            let bits = samples::random(ty.scalar, &mut self.rng);
            return self.constant(ty, if bits == 0 || bits == ty.scalar.mask() { 4 } else { bits });
        }
        let any = self.operand(ty);
        let not_zero = self.with_number("or", &any, 2);
        self.with_number("and", &not_zero, !4)
    }

    fn lane_attribute(&mut self, ty: Ty) -> String {
        format!(" {{index = {}:i64}}", self.rng.u8(..ty.lanes))
    }

    fn extract(&mut self, vector: &Value) -> Value {
        let lane = self.lane_attribute(vector.ty);
        self.arith("extract", &[vector], &lane, vector.ty.scalar.into())
    }

    fn vector_op(&mut self, a: &Value) -> Value {
        let ty = a.ty;
        match self.rng.u32(..4) {
            0 => self.extract(a),
            1 => {
                let (scalar, lane) = (self.operand(ty.scalar.into()), self.lane_attribute(ty));
                self.arith("insert", &[a, &scalar], &lane, ty)
            }
            2 => {
                let (b, predicate) = (self.operand(ty), self.predicate(ty.scalar));
                let scalar = if self.rng.bool() { ty.scalar } else { Scalar::int(ty.scalar.bits(), self.rng.bool()) };
                let predicate = attribute("predicate", "arith.predicate", predicate);
                self.arith("vec_cmp", &[a, &b], &predicate, Ty { scalar, ..ty })
            }
            _ => {
                let lanes = self.choose(&[ty.lanes, ty.lanes, 2, 4]);
                let indices: Vec<_> = (0..lanes).map(|_| self.rng.u8(..ty.lanes).to_string()).collect();
                self.arith(
                    "vec_shuffle",
                    &[a],
                    &format!(" {{indices = \"{}\"}}", indices.join(",")),
                    Ty { lanes, ..ty },
                )
            }
        }
    }

    /// Hashes most unused values after the first `skipped` into the thread's output. The rest stay as dead code.
    pub(super) fn observe_unused(&mut self, skipped: usize) {
        let Some((memory, index)) = self.frame.hash.clone() else { return };
        let unused: Vec<_> = self.frame.values[skipped..].iter().filter(|known| !known.1).cloned().collect();
        if unused.is_empty() {
            return;
        }
        let mut hash = self.load(&memory, &index, Scalar::U32.into());
        for (value, _) in unused {
            if !self.one_in(8) {
                let (word, mixed) = (self.word_of(value), self.with_number("mul", &hash, 0x0100_0193));
                hash = self.binary("add", &mixed, &word);
            }
        }
        self.store(&hash, &memory, &index);
    }

    fn word_of(&mut self, mut value: Value) -> Value {
        if value.ty.lanes > 1 {
            value = self.extract(&value);
        }
        let scalar = value.ty.scalar;
        if scalar.is_float() {
            let number = self.without_nan(value);
            value = self.arith("bitcast", &[&number], "", Scalar::int(scalar.bits(), false).into());
        }
        if scalar.bits() == 64 {
            let high = self.with_number("ushr", &value, 32);
            value = self.binary("add", &value, &high);
        }
        self.arith("cast", &[&value], "", Scalar::U32.into())
    }
}
