//! Arithmetic on a warp at a time.
//!
//! Common operations have a typed loop that the Rust compiler vectorizes. The rest, and any loop that meets a fault, go
//! thread by thread through the compiler's reference semantics.

mod loops;
mod routines;
#[cfg(test)]
mod tests;

use choir_compiler::ir::Scalar;
use choir_compiler::ir::eval::{self, Computation, Fault};
use choir_compiler::ir::view::{Arith, IntegerOp, NumberOp};

pub(super) use self::routines::{by_constant, routine, watched_product};
use super::lanes::{Mask, Register, Registers};

/// Its operands are those of the instruction that holds it, in order.
pub(super) type Operation = Computation<()>;

/// Takes the result and the operands. Gives false if a thread may have met a fault, a NaN or a watched product that wraps.
pub(super) type Routine = Box<dyn Fn(&mut Registers, &Mask, Register, &[Register]) -> bool + Send + Sync>;

/// `operands` yields the bits of each.
pub(super) fn with_operands(operation: Operation, operands: impl IntoIterator<Item = u64>) -> Computation<u64> {
    let mut operands = operands.into_iter();
    operation.map(|()| operands.next().expect("a register for each operand"))
}

pub(super) fn result_type(operation: Operation) -> Scalar {
    match operation {
        Computation::Arith(_, scalar) | Computation::Cast { to: scalar, .. } => scalar,
        Computation::Compare { .. } | Computation::Overflows(_) => Scalar::Bool,
        Computation::Select { .. } | Computation::Bitcast(_) => unreachable!("these have actions of their own"),
    }
}

/// Whether the results of its routine stand even when that is not sure of them.
pub(super) fn is_always_right(operation: Operation) -> bool {
    operation.faulting_operand().is_none() && !matches!(operation, Computation::Arith(Arith::Math(_), _))
}

/// Reads after "thread 3 ".
pub(super) fn describe(computation: Computation<u64>, fault: Fault) -> String {
    match computation {
        Computation::Cast { from, to, value } => {
            format!("casts {} to {to}, which cannot hold it", eval::display(from, value))
        }
        Computation::Arith(Arith::Shift(shift), ty) => {
            format!("shifts by {}, but {ty} has {} bits", eval::display(ty, shift.count()), ty.bits())
        }
        Computation::Arith(Arith::Number(NumberOp::Div(a, _)) | Arith::Integer(IntegerOp::Rem(a, _)), ty) => {
            let by =
                if fault == Fault::DivisionByZero { "zero".to_owned() } else { format!("-1, which overflows {ty}") };
            format!("divides {} by {by}", eval::display(ty, a))
        }
        Computation::Arith(..)
        | Computation::Compare { .. }
        | Computation::Select { .. }
        | Computation::Bitcast(_)
        | Computation::Overflows(_) => unreachable!("{computation:?} has no faults"),
    }
}
