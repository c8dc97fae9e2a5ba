//! Ways to judge what a run left in its buffers.

use choir_compiler::ir::{Scalar, eval};
use choir_tests::launch::{Arg, first_difference, same_value};

use crate::everywhere::Judge;

pub(crate) fn exactly(expected: Vec<Arg>) -> Judge {
    Box::new(move |found| first_difference(&expected, found))
}

/// Whether two floats are at most `steps` representable values apart. An expected zero, infinity or NaN must be met.
pub(crate) fn within_steps(ty: Scalar, expected: u64, found: u64, steps: u64) -> bool {
    let has_room = || eval::to_f64(ty, expected).is_normal() && !eval::to_f64(ty, found).is_nan();
    same_value(ty, expected, found) || ty.is_float() && has_room() && expected.abs_diff(found) <= steps
}

/// As [`exactly`], but a float may differ from the expected one if `near` accepts it.
pub(crate) fn nearly(expected: Vec<Arg>, near: impl Fn(Scalar, u64, u64) -> bool + Sync + Send + 'static) -> Judge {
    Box::new(move |found| {
        let forgiven = |(expected, found): (&Arg, &Arg)| {
            let ty = found.element();
            let pairs = expected.values().iter().zip(found.values());
            Arg::Buffer(ty, pairs.map(|(&a, &b)| if ty.is_float() && near(ty, a, b) { a } else { b }).collect())
        };
        first_difference(&expected, &expected.iter().zip(found).map(forgiven).collect::<Vec<_>>())
    })
}

/// The error may be this share of the expected value, or of 1 if that is larger.
pub(crate) fn within_share(expected: Vec<Arg>, share: f64) -> Judge {
    nearly(expected, move |ty, expected, found| {
        let (expected, found) = (eval::to_f64(ty, expected), eval::to_f64(ty, found));
        (expected - found).abs() <= share * expected.abs().max(1.0)
    })
}
