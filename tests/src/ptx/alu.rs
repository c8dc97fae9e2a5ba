//! The instructions that compute one register from others.

use choir_compiler::ir::Scalar;
use choir_compiler::ir::eval::to_int;

use super::{GARBAGE, float};

/// Operands may have bits above their type's width, and so may the result above its register's.
pub(super) type Function = Box<dyn Fn([u64; 4]) -> u64>;

pub(super) fn function(body: impl Fn([u64; 4]) -> u64 + 'static) -> Option<Function> {
    Some(Box::new(body))
}

pub(super) fn value(ty: Scalar, bits: u64) -> i128 {
    to_int(ty, bits & ty.mask())
}

pub(super) fn decode(words: &[&str], types: &[Scalar], operands: usize) -> Option<Function> {
    let (ty, mask) = (*types.first()?, types[0].mask());
    match *words {
        ["mov"] if operands > 1 => {
            let width = ty.bits() as usize / operands;
            function(move |parts| {
                (0..operands).map(|n| (parts[n] & (mask >> (width * (operands - 1)))) << (n * width)).sum()
            })
        }
        // Buffers have the same generic and global address, and nothing else has a generic one.
        ["mov"] | ["cvta", "to", "global"] => function(|[a, ..]| a),
        ["selp"] => function(|[a, b, pick, _]| if pick != 0 { a } else { b }),
        ["setp", relation, combiner @ ("and" | "or" | "xor")] => {
            let (test, combine) = (decode(&["setp", relation], types, 2)?, decode(&[combiner], &[Scalar::Bool], 2)?);
            function(move |inputs| combine([test(inputs), inputs[2], 0, 0]))
        }
        _ if types.iter().any(|ty| ty.is_float()) || words.contains(&"tf32") => float::decode(words, types),
        ["cvt"] => {
            let from = types[1];
            function(move |[a, ..]| value(ty, value(from, a) as u64) as u64)
        }
        ["setp", relation] => {
            let accepted = match relation {
                "eq" => [false, true, false],
                "ne" => [true, false, true],
                "lt" | "lo" => [true, false, false],
                "le" | "ls" => [true, true, false],
                "gt" | "hi" => [false, false, true],
                "ge" | "hs" => [false, true, true],
                _ => return None,
            };
            function(move |[a, b, ..]| accepted[(value(ty, a).cmp(&value(ty, b)) as i8 + 1) as usize].into())
        }
        _ => integer(words, ty),
    }
}

fn integer(words: &[&str], ty: Scalar) -> Option<Function> {
    let (bits, mask) = (ty.bits(), ty.mask());
    let int = move |bits| value(ty, bits);
    // Counts are 32 bits wide, and clamp at the width.
    let count = move |n: u64| (n as u32).min(bits);
    match *words {
        ["add"] => function(|[a, b, ..]| a.wrapping_add(b)),
        ["sub"] => function(|[a, b, ..]| a.wrapping_sub(b)),
        ["mul", "lo"] => function(|[a, b, ..]| a.wrapping_mul(b)),
        ["mul", "hi"] => function(move |[a, b, ..]| (int(a).wrapping_mul(int(b)) >> bits) as u64),
        ["mul", "wide"] => function(move |[a, b, ..]| (int(a) * int(b)) as u64),
        ["mad", half] => {
            let product = integer(&["mul", half], ty)?;
            function(move |inputs| product(inputs).wrapping_add(inputs[2]))
        }
        ["div"] => function(move |[a, b, ..]| int(a).checked_div(int(b)).map_or(GARBAGE, |n| n as u64)),
        ["rem"] => function(move |[a, b, ..]| int(a).checked_rem(int(b)).map_or(GARBAGE, |n| n as u64)),
        ["neg"] => function(|[a, ..]| a.wrapping_neg()),
        ["abs"] => function(move |[a, ..]| int(a).unsigned_abs() as u64),
        ["min"] => function(move |[a, b, ..]| int(a).min(int(b)) as u64),
        ["max"] => function(move |[a, b, ..]| int(a).max(int(b)) as u64),
        ["and"] => function(|[a, b, ..]| a & b),
        ["or"] => function(|[a, b, ..]| a | b),
        ["xor"] => function(|[a, b, ..]| a ^ b),
        ["not"] => function(|[a, ..]| !a),
        ["popc"] => function(move |[a, ..]| (a & mask).count_ones().into()),
        ["shl"] => function(move |[a, n, ..]| (u128::from(a) << count(n)) as u64),
        ["shr"] => function(move |[a, n, ..]| (int(a) >> count(n)) as u64),
        ["bfe"] => function(move |[a, start, length, _]| {
            let spare = 128 - length;
            let field = int(a) >> start << spare;
            if ty.is_signed() { (field >> spare) as u64 } else { (field as u128 >> spare) as u64 }
        }),
        ["bfi"] => function(|[field, base, start, length]| {
            let place = ((1 << length) - 1) << start;
            base & !place | field << start & place
        }),
        _ => None,
    }
}
