//! The arith ops that work component by component.

use choir_compiler::ir::eval::{self, Fault};
use choir_compiler::ir::{Op, OpKind, Predicate, Scalar};
use cranelift_codegen::ir::Value;
use cranelift_codegen::ir::condcodes::{FloatCC, IntCC};
use cranelift_codegen::ir::types::{F32, F32X4, I32, I64};
use smallvec::SmallVec;

use super::cast::{narrow, widen};
use super::code::Code;
use super::emit::Emitter;
use super::guard::Trouble;
use super::lanes::{Held, lanes_type, machine_type};
use super::{math, series};

impl Emitter<'_, '_> {
    pub(super) fn arith(&mut self, op: &Op, component: usize) -> Held {
        let c = self.c;
        let operands: SmallVec<[_; 3]> = (op.operands.iter())
            .map(|&operand| {
                let (ty, count) = self.shape(operand);
                (self.components(operand)[component.min(count - 1)], ty)
            })
            .collect();
        let (from, ty) = (operands[0].1, self.shape(op.result()).0);
        let register = |like: Value| if c.ty(like).is_vector() { lanes_type(ty) } else { machine_type(ty) };
        let constant = |n: usize| op.operands.get(n).and_then(|operand| self.constants.get(operand)).copied();
        let known = [constant(0), constant(1)];
        match op.kind {
            OpKind::Select => self.apply(&operands, ty, true, |_, args| c.choose(args[0], args[1], args[2])),
            OpKind::Bitcast => self.apply(&operands, ty, true, |_, args| c.bitcast(register(args[0]), args[0])),
            OpKind::Cast => self.apply(&operands, ty, true, |this, args| this.cast(from, ty, args[0])),
            OpKind::Cmp => self.compare(op.payload(), from, operands[0].0, operands[1].0),
            OpKind::VecCmp => {
                let holds = self.compare(op.payload(), from, operands[0].0, operands[1].0);
                self.apply(&[(holds, Scalar::Bool)], ty, true, |_, args| {
                    let [one, zero] = [1, 0].map(|bits| c.constant(register(args[0]), bits));
                    c.choose(args[0], one, zero)
                })
            }
            OpKind::Shl | OpKind::Shr | OpKind::Ushr if operands[1].0.is_same() => {
                let count = operands[1].0.register();
                self.guard_shift(ty, count, known[1]);
                self.apply(&operands[..1], ty, true, |_, args| shift(c, op.kind, ty, args[0], count))
            }
            OpKind::Min | OpKind::Max if ty.is_float() => {
                let is_number = |n: usize| known[n].is_some_and(|bits| !eval::to_f64(ty, bits).is_nan());
                let order = if is_number(0) { [1, 0] } else { [0, 1] };
                self.apply(&order.map(|n| operands[n]), ty, true, |_, args| {
                    let (a, b) = (widen(c, ty, args[0]), widen(c, ty, args[1]));
                    let best = if op.kind == OpKind::Min { c.lesser(a, b) } else { c.greater(a, b) };
                    let unless_nan = || c.choose(c.fcmp(FloatCC::Unordered, b, b), a, best);
                    narrow(c, ty, if is_number(order[1]) { best } else { unless_nan() })
                })
            }
            OpKind::Pow
                if ty == Scalar::F32
                    && let Held::Lanes(base) = operands[0].0
                    && let Some(exponent) = known[1].map(|bits| eval::to_f64(ty, bits))
                    && exponent.fract() == 0.0
                    && (1.0..=4096.0).contains(&exponent) =>
            {
                Held::Lanes(series::whole_power(c, base, exponent as u32))
            }
            kind if ty.is_float() => self.float(kind, &operands),
            kind => {
                use OpKind::{Div, Popcount, Rem, Shl, Shr, Umulhi, Ushr};
                let vectors = !matches!(kind, Div | Rem | Umulhi | Popcount | Shl | Shr | Ushr);
                self.apply(&operands, ty, vectors, |this, args| this.integer(kind, ty, args, known[1]))
            }
        }
    }

    pub(super) fn compare(&mut self, predicate: Predicate, ty: Scalar, a: Held, b: Held) -> Held {
        let c = self.c;
        let (relation, signed) = predicate.split();
        let (float, int) = match relation {
            Predicate::Eq => (FloatCC::Equal, IntCC::Equal),
            Predicate::Ne => (FloatCC::NotEqual, IntCC::NotEqual),
            Predicate::Lt => (FloatCC::LessThan, IntCC::SignedLessThan),
            Predicate::Le => (FloatCC::LessThanOrEqual, IntCC::SignedLessThanOrEqual),
            Predicate::Gt => (FloatCC::GreaterThan, IntCC::SignedGreaterThan),
            _ => (FloatCC::GreaterThanOrEqual, IntCC::SignedGreaterThanOrEqual),
        };
        let int = if signed.unwrap_or(ty.is_signed()) { int } else { int.unsigned() };
        self.apply(&[(a, ty), (b, ty)], Scalar::Bool, true, |_, args| match ty.is_float() {
            true => c.fcmp(float, widen(c, ty, args[0]), widen(c, ty, args[1])),
            false => c.icmp(int, args[0], args[1]),
        })
    }

    pub(super) fn float(&mut self, kind: OpKind, operands: &[(Held, Scalar)]) -> Held {
        let (c, ty) = (self.c, operands[0].1);
        let series = series::function(kind).filter(|_| self.quad.is_some() && ty != Scalar::F64);
        self.apply(operands, ty, true, |_, args| {
            let wide = args.iter().map(|&arg| widen(c, ty, arg));
            match (kind, series) {
                (OpKind::Neg, _) if ty.bits() == 16 => c.bxor(args[0], c.int(args[0], 0x8000)),
                (OpKind::Abs, _) if ty.bits() == 16 => c.masked(args[0], 0x7fff),
                (_, Some(series)) if c.ty(args[0]).is_vector() => series(c, args),
                (_, Some(series)) => {
                    let lanes = series(c, &wide.map(|arg| c.splat(F32X4, arg)).collect::<Vec<_>>());
                    narrow(c, ty, c.extractlane(lanes, 0))
                }
                (_, None) => narrow(c, ty, float(c, kind, &wide.collect::<Vec<_>>())),
            }
        })
    }

    /// `second` is the second operand, if it is a constant.
    fn integer(&mut self, kind: OpKind, ty: Scalar, args: &[Value], second: Option<u64>) -> Value {
        let c = self.c;
        let (a, b) = (args[0], args[args.len() - 1]);
        match (kind, ty.is_signed()) {
            (OpKind::Add, _) => c.iadd(a, b),
            (OpKind::Sub, _) => c.isub(a, b),
            (OpKind::Mul, _) => c.imul(a, b),
            (OpKind::Neg, _) => c.ineg(a),
            (OpKind::Abs, true) => c.iabs(a),
            (OpKind::Abs, false) => a,
            (OpKind::Min, true) => c.smin(a, b),
            (OpKind::Min, false) => c.umin(a, b),
            (OpKind::Max, true) => c.smax(a, b),
            (OpKind::Max, false) => c.umax(a, b),
            (OpKind::Div, true) => c.sdiv(a, self.divisor(ty, a, b, second)),
            (OpKind::Div, false) => c.udiv(a, self.divisor(ty, a, b, second)),
            (OpKind::Rem, true) => c.srem(a, self.divisor(ty, a, b, second)),
            (OpKind::Rem, false) => c.urem(a, self.divisor(ty, a, b, second)),
            (OpKind::And, _) => c.band(a, b),
            (OpKind::Or, _) => c.bor(a, b),
            (OpKind::Xor, _) => c.bxor(a, b),
            (OpKind::Not, _) if ty == Scalar::Bool => c.not(a),
            (OpKind::Not, _) => c.bnot(a),
            (OpKind::Popcount, _) => c.popcnt(a),
            (OpKind::Umulhi, _) if ty.bits() == 64 => c.umulhi(a, b),
            (OpKind::Umulhi, _) => {
                let product = c.imul(c.resize(I64, a, false), c.resize(I64, b, false));
                c.resize(c.ty(a), c.right(product, ty.bits()), false)
            }
            _ => {
                self.guard_shift(ty, b, second);
                shift(c, kind, ty, a, b)
            }
        }
    }

    /// In guarded code, a lane that is switched off divides by 1 in place of trapping.
    fn divisor(&mut self, ty: Scalar, a: Value, b: Value, known: Option<u64>) -> Value {
        let c = self.c;
        if self.quad.is_none() || known.is_some_and(|bits| bits != 0 && bits != ty.mask()) {
            return b;
        }
        let mut bad = c.is(b, IntCC::Equal, 0);
        self.guard(bad, Trouble::Arith(Fault::DivisionByZero, ty), None);
        if ty.is_signed() {
            let overflows = c.band(c.is(a, IntCC::Equal, 1 << (ty.bits() - 1)), c.is(b, IntCC::Equal, ty.mask()));
            self.guard(overflows, Trouble::Arith(Fault::DivisionOverflow, ty), None);
            bad = c.bor(bad, overflows);
        }
        c.choose(bad, c.int(b, 1), b)
    }

    fn guard_shift(&mut self, ty: Scalar, count: Value, known: Option<u64>) {
        if known.is_none_or(|bits| bits >= ty.bits().into()) {
            let too_wide = self.c.is(count, IntCC::UnsignedGreaterThanOrEqual, ty.bits().into());
            self.guard(too_wide, Trouble::Arith(Fault::ShiftTooWide, ty), None);
        }
    }
}

fn shift(c: &Code, kind: OpKind, ty: Scalar, value: Value, count: Value) -> Value {
    let count = c.resize(I32, count, false);
    match kind {
        OpKind::Shl => c.ishl(value, count),
        OpKind::Shr if ty.is_signed() => c.sshr(value, count),
        _ => c.ushr(value, count),
    }
}

/// An op on f32, f64 or four f32.
fn float(c: &Code, kind: OpKind, args: &[Value]) -> Value {
    let (a, b) = (args[0], args[args.len().min(2) - 1]);
    match kind {
        OpKind::Add => c.fadd(a, b),
        OpKind::Sub => c.fsub(a, b),
        OpKind::Mul => c.fmul(a, b),
        OpKind::Div => c.fdiv(a, b),
        OpKind::Neg => c.fneg(a),
        OpKind::Abs => c.fabs(a),
        OpKind::Sqrt => c.sqrt(a),
        OpKind::Fma => c.fma(a, b, args[2]),
        OpKind::Floor => c.floor(a),
        OpKind::Trunc => c.trunc(a),
        OpKind::Round => {
            // Adding the float just below a half carries exactly the values that are a half or more past an integer.
            let nudge = if c.ty(a).lane_type() == F32 { 0.5f32.next_down().into() } else { 0.5f64.next_down() };
            c.trunc(c.fadd(a, c.bor(c.band(a, c.float(a, -0.0)), c.float(a, nudge))))
        }
        OpKind::Tf32Round => {
            let rounded = c.bitcast(c.ty(a), c.masked(c.plus(c.bits(a), 0x1000), 0xffff_e000));
            c.choose(c.fcmp(FloatCC::Ordered, a, a), rounded, a)
        }
        _ => math::call(c, kind, args),
    }
}
