//! The values of each type at which implementations go wrong.

use choir_compiler::ir::{Scalar, eval};
use fastrand::Rng;

/// As bits, without repeats.
pub fn edges(ty: Scalar) -> Vec<u64> {
    let top = 1u64 << (ty.bits() - 1);
    let mut values: Vec<u64> = if ty.is_float() {
        let [half, one, infinity] = [0.5, 1.0, f64::INFINITY].map(|value| eval::from_f64(ty, value));
        let least_normal = one - half;
        let last_half = one + least_normal * u64::from(least_normal.trailing_zeros()) - 1;
        let plain = [0.1, 1.5, 2.5, 3.0, 255.5, 1e4].map(|value| eval::from_f64(ty, value));
        let signed = [0, 1, half - 1, half, one, plain[2], last_half + 2, infinity - 1, infinity];
        let others = [least_normal - 1, least_normal, one + 1, last_half, eval::from_f64(ty, f64::NAN)];
        signed.into_iter().flat_map(|bits| [bits, bits | top]).chain(plain).chain(others).collect()
    } else {
        let (width, half) = (u64::from(ty.bits()), 1u64 << (ty.bits() / 2));
        let small = [0, 1, 2, 3, 7, width - 1, u64::MAX, u64::MAX - 1, 7u64.wrapping_neg()];
        let large = [half - 1, half, top - 1, top, top + 1, 0x5a5a_5a5a_5a5a_5a5a, 0xdead_beef_cafe_f0ad];
        small.into_iter().chain(large).map(|bits| bits & ty.mask()).collect()
    };
    values.sort_unstable();
    values.dedup();
    values
}

/// A mix of edges, small numbers and arbitrary bits. Floats are mostly tame, or every result would soon be NaN.
pub fn random(ty: Scalar, rng: &mut Rng) -> u64 {
    match rng.u32(..8) {
        0 => rng.choice(edges(ty)).expect("every type has edges"),
        1 | 2 if ty.is_float() => eval::from_f64(ty, rng.i32(-4..5).into()),
        _ if ty.is_float() => eval::from_f64(ty, (rng.f64() - 0.5) * 2f64.powi(rng.i32(-2..8))),
        1..4 => rng.i64(-3..18) as u64 & ty.mask(),
        4 => 1 << rng.u32(..ty.bits()),
        _ => rng.u64(..) & ty.mask(),
    }
}

/// What stands in a constant's `properties( )`.
pub fn literal(ty: Scalar, bits: u64) -> String {
    match ty {
        Scalar::Bool => eval::display(ty, bits),
        _ if ty.is_float() => format!("{:?}:f64", eval::to_f64(ty, bits)).to_lowercase(),
        _ => format!("{}:i64", eval::to_int(ty, bits)),
    }
}
