//! Warnings about what a kernel will do when it runs.

mod variance;

pub use variance::{Spread, Variance};

use crate::Settings;
use crate::diagnostic::{Diagnostic, codes};
use crate::ir::{Function, OpKind};

/// Judges a function that has no errors and no calls.
pub(crate) fn check(function: &Function, _settings: &Settings, out: &mut Vec<Diagnostic>) {
    function.walk(&mut |op| {
        if op.kind == OpKind::Shr && function.values.ty(op.result()).lanes().is_some_and(|(ty, _)| !ty.is_signed()) {
            let message = "`arith.shr` fills an unsigned type with zeros here, but upstream's targets disagree on that";
            out.push(
                codes::UNSIGNED_SHR
                    .at(op.span, message)
                    .fix("Change to `arith.ushr`", vec![(op.span, "arith.ushr".into())]),
            );
        }
    });
}
