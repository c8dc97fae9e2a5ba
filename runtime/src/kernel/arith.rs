//! Arithmetic on a warp at a time.
//!
//! Common operations have a typed loop that the Rust compiler vectorizes. The rest, and any loop that meets a fault, go
//! thread by thread through the compiler's reference semantics.

use std::array;

use choir_compiler::ir::eval::{self, Fault};
use choir_compiler::ir::{OpKind, Predicate, Scalar};
use half::{bf16, f16};

use super::lanes::{Mask, Register, Registers, WARP, lanes_where, vectorized};

#[derive(Clone, Copy, Debug)]
pub(super) enum Operation {
    /// Operands and result have one type.
    Arith(OpKind, Scalar),
    Compare(Predicate, Scalar),
    Cast(Scalar, Scalar),
    /// The flag of `arith.addo`, `subo` or `mulo`.
    Overflows(OpKind),
}

/// Takes the result and the operands. Gives false if a thread may have met a fault.
pub(super) type Routine = Box<dyn Fn(&mut Registers, &Mask, Register, &[Register]) -> bool + Sync>;

impl Operation {
    pub(super) fn evaluate(self, operands: &[u64]) -> Result<u64, Fault> {
        match self {
            Operation::Arith(kind, scalar) => eval::arith(kind, scalar, operands).expect("a verified op"),
            Operation::Compare(predicate, scalar) => {
                Ok(eval::compare(predicate, scalar, operands[0], operands[1]).into())
            }
            Operation::Cast(from, to) => eval::cast(from, to, operands[0]),
            Operation::Overflows(kind) => Ok(eval::overflowing(kind, operands[0], operands[1]).1.into()),
        }
    }

    /// Reads after "thread 3 ".
    pub(super) fn describe(self, fault: Fault, operands: &[u64]) -> String {
        let (from, to) = match self {
            Operation::Cast(from, to) => (from, to),
            Operation::Arith(_, scalar) | Operation::Compare(_, scalar) => (scalar, scalar),
            Operation::Overflows(_) => (Scalar::I64, Scalar::I64),
        };
        let shown = |position: usize| eval::display(from, operands[position]);
        match fault {
            Fault::DivisionByZero => format!("divides {} by zero", shown(0)),
            Fault::DivisionOverflow => format!("divides {} by -1, which overflows {to}", shown(0)),
            Fault::ShiftTooWide => format!("shifts by {}, but {to} has {} bits", shown(1), to.bits()),
            Fault::CastOutOfRange => format!("casts {} to {to}, which cannot hold it", shown(0)),
        }
    }

    pub(super) fn routine(self) -> Option<Routine> {
        match self {
            Operation::Arith(kind, Scalar::F16) => half_arith::<f16>(kind),
            Operation::Arith(kind, Scalar::Bf16) => half_arith::<bf16>(kind),
            Operation::Arith(kind, Scalar::F32) => f32_arith(kind),
            Operation::Arith(kind, Scalar::F64) => f64_arith(kind),
            Operation::Arith(kind, scalar) if scalar.bits() == 64 => wide_arith(kind, scalar),
            Operation::Arith(kind, scalar) => narrow_arith(kind, scalar),
            Operation::Compare(predicate, scalar) => compare(predicate, scalar),
            Operation::Cast(from, to) => cast(from, to),
            Operation::Overflows(_) => None,
        }
    }
}

/// How the bits of a register are read as a number, and written back.
trait Lane: 'static {
    type Value: Copy;
    const WIDE: bool;

    fn decode(bits: u64) -> Self::Value;
    fn encode(value: Self::Value) -> u64;
}

macro_rules! lanes {
    ($($lane:ident as $value:ident: |$bits:ident| $decode:expr, |$number:ident| $encode:expr;)*) => {$(
        impl Lane for $lane {
            type Value = $value;
            const WIDE: bool = size_of::<$lane>() == 8;

            #[inline(always)]
            fn decode($bits: u64) -> $value {
                $decode
            }

            #[inline(always)]
            fn encode($number: $value) -> u64 {
                $encode
            }
        }
    )*};
}

lanes! {
    bool as bool: |bits| bits != 0, |value| value.into();
    u32 as u32: |bits| bits as u32, |value| value.into();
    u64 as u64: |bits| bits, |value| value;
    f16 as f32: |bits| f16::from_bits(bits as u16).to_f32(), |value| f16::from_f32(value).to_bits().into();
    bf16 as f32: |bits| bf16::from_bits(bits as u16).to_f32(), |value| bf16::from_f32(value).to_bits().into();
    f32 as f32: |bits| f32::from_bits(bits as u32), |value| value.to_bits().into();
    f64 as f64: |bits| f64::from_bits(bits), |value| value.to_bits();
}

/// `compute` also says whether its operands were free of faults. It runs on idle lanes too, so it must not panic.
fn partial<A: Lane, R: Lane, const N: usize>(
    compute: impl Fn([A::Value; N]) -> (R::Value, bool) + Copy + Sync + 'static,
) -> Option<Routine> {
    Some(Box::new(move |registers, mask, result, operands| {
        let operands: [Register; N] = array::from_fn(|n| operands[n]);
        vectorized(
            #[inline(always)]
            || {
                let mut faulty = 0;
                for (warp, lanes) in mask.warps() {
                    let low = operands.map(|operand| registers.row(operand, warp));
                    let high = if A::WIDE { operands.map(|operand| registers.row(operand.half(1), warp)) } else { low };
                    let [mut lows, mut highs, mut faults] = [[0; WARP]; 3];
                    for lane in 0..WARP {
                        let upper = |n: usize| if A::WIDE { u64::from(high[n][lane]) << 32 } else { 0 };
                        let (value, fine) = compute(array::from_fn(|n| A::decode(u64::from(low[n][lane]) | upper(n))));
                        let bits = R::encode(value);
                        (lows[lane], highs[lane], faults[lane]) = (bits as u32, (bits >> 32) as u32, u32::from(!fine));
                    }
                    faulty |= lanes & lanes_where(&faults, |fault| fault != 0);
                    registers.set_row(result, warp, lanes, &lows);
                    if R::WIDE {
                        registers.set_row(result.half(1), warp, lanes, &highs);
                    }
                }
                faulty == 0
            },
        )
    }))
}

fn total<A: Lane, R: Lane, const N: usize>(
    compute: impl Fn([A::Value; N]) -> R::Value + Copy + Sync + 'static,
) -> Option<Routine> {
    partial::<A, R, N>(move |operands| (compute(operands), true))
}

macro_rules! integer_arith {
    ($name:ident, $unsigned:ident, $signed:ident, $double:ident) => {
        fn $name(kind: OpKind, scalar: Scalar) -> Option<Routine> {
            type U = $unsigned;
            let (width, keep, is_signed) = (scalar.bits(), scalar.mask() as U, scalar.is_signed());
            let spare = U::BITS - width;
            let extend = move |a: U| (a << spare) as $signed >> spare;
            let sign: U = if is_signed { 1 << (width - 1) } else { 0 };
            let divisible = move |a: U, b: U| b != 0 && !(is_signed && a == sign && b == keep);
            let fits = move |count: U| count < U::from(width);
            match kind {
                OpKind::Add => total::<U, U, 2>(move |[a, b]| a.wrapping_add(b) & keep),
                OpKind::Sub => total::<U, U, 2>(move |[a, b]| a.wrapping_sub(b) & keep),
                OpKind::Mul => total::<U, U, 2>(move |[a, b]| a.wrapping_mul(b) & keep),
                OpKind::Neg => total::<U, U, 1>(move |[a]| a.wrapping_neg() & keep),
                OpKind::Abs if is_signed => total::<U, U, 1>(move |[a]| extend(a).unsigned_abs() & keep),
                OpKind::Min => total::<U, U, 2>(move |[a, b]| (a ^ sign).min(b ^ sign) ^ sign),
                OpKind::Max => total::<U, U, 2>(move |[a, b]| (a ^ sign).max(b ^ sign) ^ sign),
                OpKind::And => total::<U, U, 2>(|[a, b]| a & b),
                OpKind::Or => total::<U, U, 2>(|[a, b]| a | b),
                OpKind::Xor => total::<U, U, 2>(|[a, b]| a ^ b),
                OpKind::Not => total::<U, U, 1>(move |[a]| a ^ keep),
                OpKind::Popcount => total::<U, U, 1>(|[a]| U::from(a.count_ones())),
                OpKind::Umulhi => total::<U, U, 2>(move |[a, b]| (($double::from(a) * $double::from(b)) >> width) as U),
                OpKind::Shl => partial::<U, U, 2>(move |[a, n]| (a.wrapping_shl(n as u32) & keep, fits(n))),
                OpKind::Shr if is_signed => {
                    partial::<U, U, 2>(move |[a, n]| (extend(a).wrapping_shr(n as u32) as U & keep, fits(n)))
                }
                OpKind::Shr | OpKind::Ushr => partial::<U, U, 2>(move |[a, n]| (a.wrapping_shr(n as u32), fits(n))),
                OpKind::Div if is_signed => partial::<U, U, 2>(move |[a, b]| {
                    (extend(a).checked_div(extend(b)).unwrap_or(0) as U & keep, divisible(a, b))
                }),
                OpKind::Rem if is_signed => partial::<U, U, 2>(move |[a, b]| {
                    (extend(a).checked_rem(extend(b)).unwrap_or(0) as U & keep, divisible(a, b))
                }),
                OpKind::Div => partial::<U, U, 2>(|[a, b]| (a / b.max(1), b != 0)),
                OpKind::Rem => partial::<U, U, 2>(|[a, b]| (a % b.max(1), b != 0)),
                _ => None,
            }
        }
    };
}
integer_arith!(narrow_arith, u32, i32, u64);
integer_arith!(wide_arith, u64, i64, u128);

/// f32 has over twice the digits of f16 and bf16, so computing in it and rounding again is exact.
macro_rules! float_arith {
    ($kind:ident, $lane:ident) => {
        match $kind {
            OpKind::Add => total::<$lane, $lane, 2>(|[a, b]| a + b),
            OpKind::Sub => total::<$lane, $lane, 2>(|[a, b]| a - b),
            OpKind::Mul => total::<$lane, $lane, 2>(|[a, b]| a * b),
            OpKind::Div => total::<$lane, $lane, 2>(|[a, b]| a / b),
            OpKind::Min => total::<$lane, $lane, 2>(|[a, b]| a.min(b)),
            OpKind::Max => total::<$lane, $lane, 2>(|[a, b]| a.max(b)),
            OpKind::Fma => total::<$lane, $lane, 3>(|[a, b, c]| a.mul_add(b, c)),
            OpKind::Sqrt => total::<$lane, $lane, 1>(|[a]| a.sqrt()),
            OpKind::Floor => total::<$lane, $lane, 1>(|[a]| a.floor()),
            OpKind::Trunc => total::<$lane, $lane, 1>(|[a]| a.trunc()),
            OpKind::Round => total::<$lane, $lane, 1>(|[a]| a.round()),
            _ => None,
        }
    };
}

fn half_arith<H: Lane<Value = f32>>(kind: OpKind) -> Option<Routine> {
    sign_arith(kind, 1 << 15).or_else(|| float_arith!(kind, H))
}

fn f32_arith(kind: OpKind) -> Option<Routine> {
    sign_arith(kind, 1 << 31).or_else(|| float_arith!(kind, f32))
}

fn f64_arith(kind: OpKind) -> Option<Routine> {
    match kind {
        OpKind::Neg => total::<f64, f64, 1>(|[a]| -a),
        OpKind::Abs => total::<f64, f64, 1>(|[a]| a.abs()),
        _ => float_arith!(kind, f64),
    }
}

/// On the bits, which keeps the payload of a NaN.
fn sign_arith(kind: OpKind, sign: u32) -> Option<Routine> {
    match kind {
        OpKind::Neg => total::<u32, u32, 1>(move |[a]| a ^ sign),
        OpKind::Abs => total::<u32, u32, 1>(move |[a]| a & !sign),
        _ => None,
    }
}

fn compare(predicate: Predicate, scalar: Scalar) -> Option<Routine> {
    fn by<A: Lane<Value: PartialOrd>>(
        relation: Predicate,
        key: impl Fn(A::Value) -> A::Value + Copy + Sync + 'static,
    ) -> Option<Routine> {
        match relation {
            Predicate::Eq => total::<A, bool, 2>(|[a, b]| a == b),
            Predicate::Ne => total::<A, bool, 2>(|[a, b]| a != b),
            Predicate::Lt => total::<A, bool, 2>(move |[a, b]| key(a) < key(b)),
            Predicate::Le => total::<A, bool, 2>(move |[a, b]| key(a) <= key(b)),
            Predicate::Gt => total::<A, bool, 2>(move |[a, b]| key(a) > key(b)),
            _ => total::<A, bool, 2>(move |[a, b]| key(a) >= key(b)),
        }
    }
    let (relation, signed) = predicate.split();
    // With its sign bit flipped, a signed number orders as an unsigned one.
    let sign = u64::from(signed.unwrap_or(scalar.is_signed())) << (scalar.bits() - 1);
    match scalar {
        Scalar::F16 | Scalar::Bf16 => None,
        Scalar::F32 => by::<f32>(relation, |a| a),
        Scalar::F64 => by::<f64>(relation, |a| a),
        Scalar::I64 | Scalar::U64 => by::<u64>(relation, move |a| a ^ sign),
        _ => by::<u32>(relation, move |a| a ^ sign as u32),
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

#[cfg(test)]
mod tests {
    use super::*;

    fn sample(random: &mut fastrand::Rng, scalar: Scalar) -> u64 {
        let top = 1u64 << (scalar.bits() - 1);
        let bits = match random.u8(..4) {
            0 => [0, 1, top, top - 1, u64::MAX, scalar.bits().into()][random.usize(..6)],
            1 if scalar.is_float() => eval::from_f64(scalar, f64::from(random.i32(-600..600)) / 2.0),
            2 if scalar.is_float() => {
                eval::from_f64(scalar, [1.0, -1.0][random.usize(..2)] * 2f64.powi(random.i32(0..34)))
            }
            1 | 2 => random.u64(..) >> random.u32(..64),
            _ => random.u64(..),
        };
        bits & scalar.mask()
    }

    fn agrees(operation: Operation, from: Scalar, to: Scalar) {
        let Some(routine) = operation.routine() else { return };
        let operands = [0, 2, 4].map(|plane| Register { plane, wide: from.bits() == 64 });
        let result = Register { plane: 6, wide: to.bits() == 64 };
        let (mut random, mut registers) = (fastrand::Rng::with_seed(1), Registers::new(8, 1));
        for _ in 0..200 {
            let values = operands.map(|_| sample(&mut random, from));
            operands.iter().zip(values).for_each(|(&register, bits)| registers.set(register, 0, bits));
            let got = routine(&mut registers, &Mask::first(1), result, &operands).then(|| registers.get(result, 0));
            let picks = matches!(operation, Operation::Arith(OpKind::Min | OpKind::Max, _));
            let same = |a: u64, b: u64| {
                let (x, y) = (eval::to_f64(to, a), eval::to_f64(to, b));
                a == b || to.is_float() && (x.is_nan() && y.is_nan() || picks && x == y)
            };
            match (got, operation.evaluate(&values)) {
                (None, Err(_)) => {}
                (Some(got), Ok(expected)) if same(got, expected) => {}
                (got, expected) => panic!("{operation:?} of {values:x?} gives {got:x?}, not {expected:x?}"),
            }
        }
    }

    #[test]
    fn typed_loops_agree_with_the_reference_semantics() {
        use OpKind::*;
        let integer = [Rem, And, Or, Xor, Not, Popcount, Umulhi, Shl, Shr, Ushr];
        for &from in Scalar::ALL {
            let own: &[OpKind] = if from.is_float() { &[Fma, Sqrt, Floor, Trunc, Round] } else { &integer };
            for &kind in [Add, Sub, Mul, Div, Neg, Abs, Min, Max].iter().chain(own) {
                agrees(Operation::Arith(kind, from), from, from);
            }
            for &predicate in &Predicate::ALL[..if from.is_float() { 6 } else { 14 }] {
                agrees(Operation::Compare(predicate, from), from, Scalar::Bool);
            }
            Scalar::ALL.iter().for_each(|&to| agrees(Operation::Cast(from, to), from, to));
        }
    }
}
