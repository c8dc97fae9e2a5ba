//! Floating-point instructions and conversions.

use std::cmp::Ordering;

use choir_compiler::ir::Scalar;
use choir_compiler::ir::eval::{from_f64, to_f64};

use super::GARBAGE;
use super::alu::{Function, function, value};

pub(super) fn decode(words: &[&str], types: &[Scalar]) -> Option<Function> {
    let ty = *types.first()?;
    let sign = 1 << (ty.bits() - 1);
    if let Some(at) = words.iter().position(|&word| word == "ftz") {
        let plain = decode(&[&words[..at], &words[at + 1..]].concat(), types).filter(|_| types == [Scalar::F32])?;
        return function(move |inputs| flushed(plain(inputs.map(flushed))));
    }
    // An f64 holds more than twice the digits of the narrower types, so rounding twice does no harm here.
    let rounded = |op: fn(f64, f64) -> f64| function(move |[a, b, ..]| from_f64(ty, op(to_f64(ty, a), to_f64(ty, b))));
    let approximate = |op: fn(f64, f64) -> f64, relative: f64, absolute: f64| {
        function(move |[a, b, ..]| {
            let exact = op(to_f64(ty, a), to_f64(ty, b));
            let direction = if (a ^ b).count_ones() % 2 == 0 { 1.0 } else { -1.0 };
            let is_special = !exact.is_finite() || exact == 0.0 || exact.abs() == 1.0;
            from_f64(ty, if is_special { exact } else { exact + direction * (relative * exact + absolute) })
        })
    };
    // The least that one ulp can be, relative to the value.
    let ulp = 2f64.powi(-24);
    match *words {
        ["add"] | ["add", "rn"] => rounded(|a, b| a + b),
        ["sub"] | ["sub", "rn"] => rounded(|a, b| a - b),
        ["mul"] | ["mul", "rn"] => rounded(|a, b| a * b),
        ["div", "rn"] => rounded(|a, b| a / b),
        ["rcp", "rn"] => rounded(|a, _| 1.0 / a),
        ["sqrt", "rn"] => rounded(|a, _| a.sqrt()),
        ["min"] => rounded(|a, b| if b.is_nan() || !a.is_nan() && a.total_cmp(&b).is_le() { a } else { b }),
        ["max"] => rounded(|a, b| if b.is_nan() || !a.is_nan() && a.total_cmp(&b).is_ge() { a } else { b }),
        ["fma", "rn"] if ty == Scalar::F64 => {
            function(move |[a, b, c, _]| to_f64(ty, a).mul_add(to_f64(ty, b), to_f64(ty, c)).to_bits())
        }
        ["fma", "rn"] if ty == Scalar::F32 => {
            function(|[a, b, c, _]| single(a).mul_add(single(b), single(c)).to_bits().into())
        }
        ["neg"] => function(move |[a, ..]| a ^ sign),
        ["abs"] => function(move |[a, ..]| a & !sign),
        ["copysign"] => function(move |[a, b, ..]| a & sign | b & !sign),
        ["div", "approx" | "full"] => approximate(|a, b| a / b, 2.0 * ulp, 0.0),
        ["rcp", "approx"] => approximate(|a, _| 1.0 / a, ulp, 0.0),
        ["sqrt", "approx"] => approximate(|a, _| a.sqrt(), ulp, 0.0),
        ["rsqrt", "approx"] => approximate(|a, _| 1.0 / a.sqrt(), 2.0 * ulp, 0.0),
        ["ex2", "approx"] => approximate(|a, _| a.exp2(), 2.0 * ulp, 0.0),
        ["lg2", "approx"] => approximate(|a, _| a.log2(), 0.0, 2f64.powi(-22)),
        ["sin", "approx"] => approximate(|a, _| a.sin(), 0.0, 2f64.powi(-21)),
        ["cos", "approx"] => approximate(|a, _| a.cos(), 0.0, 2f64.powi(-21)),
        ["tanh", "approx"] => approximate(|a, _| a.tanh(), 2f64.powi(-11), 0.0),
        ["setp", relation] => compare(relation, ty),
        ["cvt", "rna", "tf32"] => {
            function(|[a, ..]| if single(a).is_nan() { 0x7fff_e000 } else { (a + 0x1000) & 0xffff_e000 })
        }
        ["cvt"] => convert("rn", ty, *types.get(1)?),
        ["cvt", rounding] => convert(rounding, ty, *types.get(1)?),
        _ => None,
    }
}

pub(super) fn single(bits: u64) -> f32 {
    f32::from_bits(bits as u32)
}

/// An f32 with subnormals taken as zero.
pub(super) fn flushed(bits: u64) -> u64 {
    if single(bits).is_subnormal() { bits & 0x8000_0000 } else { bits }
}

fn compare(relation: &str, ty: Scalar) -> Option<Function> {
    let (ordered, unordered) = match relation {
        "num" => ("any", false),
        "nan" => ("none", true),
        _ => relation.strip_suffix('u').map_or((relation, false), |ordered| (ordered, true)),
    };
    let accepts: fn(Ordering) -> bool = match ordered {
        "eq" => Ordering::is_eq,
        "ne" => Ordering::is_ne,
        "lt" => Ordering::is_lt,
        "le" => Ordering::is_le,
        "gt" => Ordering::is_gt,
        "ge" => Ordering::is_ge,
        "any" => |_| true,
        "none" => |_| false,
        _ => return None,
    };
    function(move |[a, b, ..]| to_f64(ty, a).partial_cmp(&to_f64(ty, b)).map_or(unordered, accepts).into())
}

fn convert(rounding: &str, to: Scalar, from: Scalar) -> Option<Function> {
    let whole: fn(f64) -> f64 = match rounding {
        "rn" | "rz" if to.is_float() => return narrow(rounding == "rz", to, from),
        "rni" => f64::round_ties_even,
        "rzi" => f64::trunc,
        "rmi" => f64::floor,
        "rpi" => f64::ceil,
        _ => return None,
    };
    if to.is_float() {
        return function(move |[a, ..]| from_f64(to, whole(to_f64(from, a))));
    }
    let least = if to.is_signed() { -(1i128 << (to.bits() - 1)) } else { 0 };
    function(move |[a, ..]| match whole(to_f64(from, a)) {
        nan if nan.is_nan() => {
            if to.bits() == 64 || from == Scalar::F64 {
                GARBAGE
            } else {
                0
            }
        }
        number => (number as i128).clamp(least, least + i128::from(to.mask())) as u64,
    })
}

/// Rounds by comparing with the exact value, which an f64 cannot hold if it is a wide integer.
fn narrow(toward_zero: bool, to: Scalar, from: Scalar) -> Option<Function> {
    function(move |[a, ..]| {
        if from.is_float() {
            let (exact, nearest) = (to_f64(from, a), from_f64(to, to_f64(from, a)));
            return nearest - u64::from(toward_zero && to_f64(to, nearest).abs() > exact.abs());
        }
        let exact = value(from, a);
        let magnitude = |bits| to_f64(to, bits).abs() as i128;
        let guess = from_f64(to, exact as f64);
        let below = guess - u64::from(magnitude(guess) > exact.abs());
        let spacing = magnitude(below) - magnitude(below.saturating_sub(1));
        let gap = if to_f64(to, below + 1).is_infinite() { spacing } else { magnitude(below + 1) - magnitude(below) };
        let excess = 2 * (exact.abs() - magnitude(below));
        let rounds_up = excess > gap || excess == gap && excess > 0 && below % 2 == 1;
        below + u64::from(rounds_up && !toward_zero)
    })
}
