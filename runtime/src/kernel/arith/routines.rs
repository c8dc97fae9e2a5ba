//! What the typed loop of each operation computes in a lane.

use choir_compiler::ir::eval::Computation;
use choir_compiler::ir::view::{Arith, FloatOp, IntegerOp, MathOp, NumberOp, ShiftOp};
use choir_compiler::ir::{Predicate, Relation, Scalar};
use half::{bf16, f16};

use super::loops::{Lane, partial, total, undefined_somewhere};
use super::{Operation, Routine};

/// The typed loop of an operation, if it has one.
pub(in crate::kernel) fn routine(operation: Operation) -> Option<Routine> {
    match operation {
        Computation::Arith(Arith::Hardware(op), scalar) => routine(Computation::Arith(op.exact(), scalar)),
        Computation::Arith(op, Scalar::F16) => half_arith::<f16>(op),
        Computation::Arith(op, Scalar::Bf16) => half_arith::<bf16>(op),
        Computation::Arith(op, Scalar::F32) => f32_arith(op),
        Computation::Arith(op, Scalar::F64) => f64_arith(op),
        Computation::Arith(op, scalar) if scalar.bits() == 64 => wide_arith(op, scalar),
        Computation::Arith(op, scalar) => narrow_arith(op, scalar),
        Computation::Compare { predicate, ty, .. } => compare(predicate, ty),
        Computation::Cast { from, to, .. } => cast(from, to),
        Computation::Select { .. } | Computation::Bitcast(_) | Computation::Overflows(_) => None,
    }
}

/// A multiplication of integers that is unsure of each product that may not fit its type. `factor` is its second
/// operand, if that is known.
pub(in crate::kernel) fn watched_product(scalar: Scalar, factor: Option<u64>) -> Option<Routine> {
    if let Some(factor) = factor.filter(|_| scalar.bits() == 32) {
        let most = i32::MAX as u32 / (factor as i32).unsigned_abs().max(1);
        return partial::<u32, u32, 1>(move |[a]| (a.wrapping_mul(factor as u32), (a as i32).unsigned_abs() <= most));
    }
    if scalar.bits() == 64 {
        return partial::<u64, u64, 2>(|[a, b]| (a.wrapping_mul(b), (a as i64).checked_mul(b as i64).is_some()));
    }
    // Floats tell that sooner than a wide product does.
    let (keep, spare, limit) = (scalar.mask() as u32, 32 - scalar.bits(), (scalar.mask() / 2) as f32 * 0.999);
    let signed = move |a: u32| ((a << spare) as i32 >> spare) as f32;
    partial::<u32, u32, 2>(move |[a, b]| (a.wrapping_mul(b) & keep, (signed(a) * signed(b)).abs() < limit))
}

/// A quicker loop for an operation whose second operand is known, if there is one.
pub(in crate::kernel) fn by_constant(operation: Operation, divisor: u64) -> Option<Routine> {
    let Computation::Arith(op, scalar) = operation else { return None };
    let divides = matches!(op, Arith::Number(NumberOp::Div(..)));
    let is_unsigned = scalar.is_int() && !scalar.is_signed() && scalar.bits() <= 32;
    if !is_unsigned || divisor == 0 || !divides && !matches!(op, Arith::Integer(IntegerOp::Rem(..))) {
        return None;
    }
    let (divisor, shift) = (divisor as u32, divisor.next_power_of_two().ilog2());
    // Granlund and Montgomery's division by an invariant integer.
    let factor = ((((1 << shift) - u64::from(divisor)) << 32) / u64::from(divisor) + 1) as u32;
    let quotient = move |a: u32| {
        let high = ((u64::from(a) * u64::from(factor)) >> 32) as u32;
        (high + ((a - high) >> 1)) >> (shift - 1)
    };
    match (divides, divisor.is_power_of_two()) {
        (true, true) => total::<u32, u32, 1>(move |[a]| a >> shift),
        (false, true) => total::<u32, u32, 1>(move |[a]| a & (divisor - 1)),
        (true, false) => total::<u32, u32, 1>(move |[a]| quotient(a)),
        (false, false) => total::<u32, u32, 1>(move |[a]| a - quotient(a) * divisor),
    }
}

macro_rules! integer_arith {
    ($name:ident, $unsigned:ident, $signed:ident, $double:ident) => {
        fn $name(op: Arith<()>, scalar: Scalar) -> Option<Routine> {
            use {IntegerOp::*, NumberOp::*, ShiftOp::*};
            type U = $unsigned;
            let (width, keep, is_signed) = (scalar.bits(), scalar.mask() as U, scalar.is_signed());
            let spare = U::BITS - width;
            let extend = move |a: U| (a << spare) as $signed >> spare;
            let sign: U = if is_signed { 1 << (width - 1) } else { 0 };
            let divisible = move |a: U, b: U| b != 0 && !(is_signed && a == sign && b == keep);
            let fits = move |count: U| count < U::from(width);
            match op {
                Arith::Number(Add(..)) => total::<U, U, 2>(move |[a, b]| a.wrapping_add(b) & keep),
                Arith::Number(Sub(..)) => total::<U, U, 2>(move |[a, b]| a.wrapping_sub(b) & keep),
                Arith::Number(Mul(..)) => total::<U, U, 2>(move |[a, b]| a.wrapping_mul(b) & keep),
                Arith::Number(Neg(..)) => total::<U, U, 1>(move |[a]| a.wrapping_neg() & keep),
                Arith::Number(Abs(..)) if is_signed => total::<U, U, 1>(move |[a]| extend(a).unsigned_abs() & keep),
                Arith::Number(Min(..)) => total::<U, U, 2>(move |[a, b]| (a ^ sign).min(b ^ sign) ^ sign),
                Arith::Number(Max(..)) => total::<U, U, 2>(move |[a, b]| (a ^ sign).max(b ^ sign) ^ sign),
                Arith::Integer(And(..)) => total::<U, U, 2>(|[a, b]| a & b),
                Arith::Integer(Or(..)) => total::<U, U, 2>(|[a, b]| a | b),
                Arith::Integer(Xor(..)) => total::<U, U, 2>(|[a, b]| a ^ b),
                Arith::Integer(Not(..)) => total::<U, U, 1>(move |[a]| a ^ keep),
                Arith::Integer(Popcount(..)) => total::<U, U, 1>(|[a]| U::from(a.count_ones())),
                Arith::Integer(Umulhi(..)) => {
                    total::<U, U, 2>(move |[a, b]| (($double::from(a) * $double::from(b)) >> width) as U)
                }
                Arith::Shift(Shl(..)) => partial::<U, U, 2>(move |[a, n]| (a.wrapping_shl(n as u32) & keep, fits(n))),
                Arith::Shift(Shr(..)) if is_signed => {
                    partial::<U, U, 2>(move |[a, n]| (extend(a).wrapping_shr(n as u32) as U & keep, fits(n)))
                }
                Arith::Shift(Shr(..)) | Arith::Shift(Ushr(..)) => {
                    partial::<U, U, 2>(move |[a, n]| (a.wrapping_shr(n as u32), fits(n)))
                }
                Arith::Number(Div(..)) if is_signed => partial::<U, U, 2>(move |[a, b]| {
                    (extend(a).checked_div(extend(b)).unwrap_or(0) as U & keep, divisible(a, b))
                }),
                Arith::Integer(Rem(..)) if is_signed => partial::<U, U, 2>(move |[a, b]| {
                    (extend(a).checked_rem(extend(b)).unwrap_or(0) as U & keep, divisible(a, b))
                }),
                Arith::Number(Div(..)) => partial::<U, U, 2>(|[a, b]| (a / b.max(1), b != 0)),
                Arith::Integer(Rem(..)) => partial::<U, U, 2>(|[a, b]| (a % b.max(1), b != 0)),
                Arith::Number(Abs(_)) => total::<U, U, 1>(|[a]| a),
                Arith::Float(_) | Arith::Math(_) | Arith::Hardware(_) => None,
            }
        }
    };
}
integer_arith!(narrow_arith, u32, i32, u64);
integer_arith!(wide_arith, u64, i64, u128);

/// f32 has over twice the digits of f16 and bf16, so computing in it and rounding again is exact.
macro_rules! float_arith {
    ($op:ident, $lane:ident, $negated:expr, $magnitude:expr) => {{
        use {FloatOp::*, NumberOp::*};
        match $op {
            Arith::Number(Add(..)) => undefined_somewhere::<$lane, 2>(|[a, b]| a + b),
            Arith::Number(Sub(..)) => undefined_somewhere::<$lane, 2>(|[a, b]| a - b),
            Arith::Number(Mul(..)) => undefined_somewhere::<$lane, 2>(|[a, b]| a * b),
            Arith::Number(Div(..)) => undefined_somewhere::<$lane, 2>(|[a, b]| a / b),
            Arith::Number(Min(..)) => total::<$lane, $lane, 2>(|[a, b]| a.min(b)),
            Arith::Number(Max(..)) => total::<$lane, $lane, 2>(|[a, b]| a.max(b)),
            Arith::Float(Fma(..)) => undefined_somewhere::<$lane, 3>(|[a, b, c]| a.mul_add(b, c)),
            Arith::Float(Sqrt(..)) => undefined_somewhere::<$lane, 1>(|[a]| a.sqrt()),
            Arith::Float(Floor(..)) => total::<$lane, $lane, 1>(|[a]| a.floor()),
            Arith::Float(Trunc(..)) => total::<$lane, $lane, 1>(|[a]| a.trunc()),
            Arith::Float(Round(..)) => total::<$lane, $lane, 1>(|[a]| a.round()),
            Arith::Number(Neg(_)) => $negated,
            Arith::Number(Abs(_)) => $magnitude,
            Arith::Float(Tf32Round(_)) | Arith::Math(_) | Arith::Hardware(_) | Arith::Integer(_) | Arith::Shift(_) => {
                None
            }
        }
    }};
}

fn half_arith<H: Lane<Value = f32>>(op: Arith<()>) -> Option<Routine> {
    float_arith!(op, H, flipping(1 << 15), clearing(1 << 15))
}

fn f32_arith(op: Arith<()>) -> Option<Routine> {
    if matches!(op, Arith::Float(FloatOp::Tf32Round(_))) {
        let rounded = |bits: u32| bits.wrapping_add(0x1000) & 0xffff_e000;
        return total::<u32, u32, 1>(move |[a]| if f32::from_bits(a).is_finite() { rounded(a) } else { a });
    }
    if matches!(op, Arith::Math(MathOp::Exp(_))) {
        return partial::<f32, f32, 1>(|[a]| exp(a));
    }
    float_arith!(op, f32, flipping(1 << 31), clearing(1 << 31))
}

/// In f64, as the reference semantics do. It is sure unless its error could change how the result rounds.
#[inline(always)]
pub(super) fn exp(power: f32) -> (f32, bool) {
    const ROUNDER: f64 = (3u64 << 51) as f64;
    const ERROR: f64 = 1e-12;
    let power = f64::from(power.clamp(-110.0, 90.0));
    let shifted = power * std::f64::consts::LOG2_E + ROUNDER;
    let rest = power - (shifted - ROUNDER) * std::f64::consts::LN_2;
    let mut series = 1.0;
    for term in [11.0, 10.0, 9.0, 8.0, 7.0, 6.0, 5.0, 4.0, 3.0, 2.0, 1.0] {
        series = 1.0 + series * (rest * (1.0 / term));
    }
    let value = series * f64::from_bits(shifted.to_bits().wrapping_add(1023) << 52);
    (value as f32, (value * (1.0 - ERROR)) as f32 == (value * (1.0 + ERROR)) as f32)
}

fn f64_arith(op: Arith<()>) -> Option<Routine> {
    float_arith!(op, f64, total::<f64, f64, 1>(|[a]| -a), total::<f64, f64, 1>(|[a]| a.abs()))
}

/// On the bits, which keeps the payload of a NaN.
fn flipping(sign: u32) -> Option<Routine> {
    total::<u32, u32, 1>(move |[a]| a ^ sign)
}

fn clearing(sign: u32) -> Option<Routine> {
    total::<u32, u32, 1>(move |[a]| a & !sign)
}

fn compare(predicate: Predicate, scalar: Scalar) -> Option<Routine> {
    fn by<A: Lane<Value: PartialOrd>>(
        relation: Relation,
        key: impl Fn(A::Value) -> A::Value + Copy + Send + Sync + 'static,
    ) -> Option<Routine> {
        match relation {
            Relation::Eq => total::<A, bool, 2>(|[a, b]| a == b),
            Relation::Ne => total::<A, bool, 2>(|[a, b]| a != b),
            Relation::Lt => total::<A, bool, 2>(move |[a, b]| key(a) < key(b)),
            Relation::Le => total::<A, bool, 2>(move |[a, b]| key(a) <= key(b)),
            Relation::Gt => total::<A, bool, 2>(move |[a, b]| key(a) > key(b)),
            Relation::Ge => total::<A, bool, 2>(move |[a, b]| key(a) >= key(b)),
        }
    }
    let relation = predicate.relation();
    // With its sign bit flipped, a signed number orders as an unsigned one.
    let sign = u64::from(predicate.is_signed_on(scalar)) << (scalar.bits() - 1);
    match scalar {
        Scalar::F16 | Scalar::Bf16 => None,
        Scalar::F32 => by::<f32>(relation, |a| a),
        Scalar::F64 => by::<f64>(relation, |a| a),
        Scalar::I64 | Scalar::U64 => by::<u64>(relation, move |a| a ^ sign),
        Scalar::Bool
        | Scalar::I8
        | Scalar::I16
        | Scalar::I32
        | Scalar::U8
        | Scalar::U16
        | Scalar::U32
        | Scalar::Index => by::<u32>(relation, move |a| a ^ sign as u32),
    }
}

fn cast(from: Scalar, to: Scalar) -> Option<Routine> {
    let narrow = |scalar: Scalar| !scalar.is_float() && scalar.bits() <= 32;
    let spare = if from.is_signed() { 32u32.saturating_sub(from.bits()) } else { 0 };
    let extend = move |a: u32| (a << spare) as i32 >> spare;
    let keep = to.mask() as u32;
    match (from, to) {
        (_, Scalar::Bool) if narrow(from) => total::<u32, bool, 1>(|[a]| a != 0),
        (_, Scalar::Bool) => None,
        _ if narrow(from) && narrow(to) => total::<u32, u32, 1>(move |[a]| extend(a) as u32 & keep),
        (Scalar::I64 | Scalar::U64, _) if narrow(to) => total::<u64, u32, 1>(move |[a]| a as u32 & keep),
        (Scalar::I64 | Scalar::U64, Scalar::I64 | Scalar::U64) => total::<u64, u64, 1>(|[a]| a),
        (Scalar::U32 | Scalar::Index, Scalar::I64 | Scalar::U64) => total::<u32, u64, 1>(|[a]| a.into()),
        (Scalar::U32 | Scalar::Index, Scalar::F32) => total::<u32, f32, 1>(|[a]| a as f32),
        (Scalar::U32 | Scalar::Index, Scalar::F64) => total::<u32, f64, 1>(|[a]| a.into()),
        (_, Scalar::I64 | Scalar::U64) if narrow(from) => total::<u32, u64, 1>(move |[a]| extend(a) as u64),
        (_, Scalar::F32) if narrow(from) => total::<u32, f32, 1>(move |[a]| extend(a) as f32),
        (_, Scalar::F64) if narrow(from) => total::<u32, f64, 1>(move |[a]| extend(a).into()),
        (Scalar::F32, _) if narrow(to) => {
            let least = if to.is_signed() { -(1i64 << (to.bits() - 1)) } else { 0 };
            let (least, end) = (least as f32, (least + (1 << to.bits())) as f32);
            partial::<f32, u32, 1>(move |[a]| (a as i64 as u32 & keep, (least..end).contains(&a.trunc())))
        }
        (Scalar::F32, Scalar::F16) => total::<f32, f16, 1>(|[a]| a),
        (Scalar::F32, Scalar::Bf16) => total::<f32, bf16, 1>(|[a]| a),
        (Scalar::F32, Scalar::F64) => total::<f32, f64, 1>(|[a]| a.into()),
        (Scalar::F16, Scalar::F32) => total::<f16, f32, 1>(|[a]| a),
        (Scalar::Bf16, Scalar::F32) => total::<bf16, f32, 1>(|[a]| a),
        (Scalar::F64, Scalar::F32) => total::<f64, f32, 1>(|[a]| a as f32),
        _ => None,
    }
}
