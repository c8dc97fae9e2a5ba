//! The checks that turn a fault or an endless loop of four-lane code into a located error.

use std::mem::offset_of;

use choir_compiler::Span;
use choir_compiler::diagnostic::{Diagnostic, codes, counted};
use choir_compiler::ir::Scalar;
use choir_compiler::ir::eval::Fault;
use cranelift_codegen::ir::condcodes::IntCC;
use cranelift_codegen::ir::types::{I8, I32, I32X4};
use cranelift_codegen::ir::{InstBuilder, MemFlagsData, Value};

use super::code::POINTER;
use super::emit::Emitter;
use super::jit::Job;

/// How many ops one run of a loop may take.
const LOOP_BUDGET: u64 = 1 << 28;
/// A cold block moves to the function's end, and the allocator of long stages tracks its values all the way there.
const MOST_COLD_SITES: usize = 100;

#[derive(Clone, Copy, Debug)]
pub(super) enum Trouble {
    Arith(Fault, Scalar),
    OutOfBounds {
        size: u64,
        elements: u64,
    },
    Misaligned {
        elements: u64,
    },
    /// A loop used up its budget, or the job was stopped.
    Runaway,
}

/// A check, which the code names by its position when it fails.
#[derive(Clone, Copy, Debug)]
pub(super) struct Site {
    span: Span,
    trouble: Trouble,
}

impl Site {
    /// `invocation` reads as in "pixel (3, 4)", and `index` is that of a failed access.
    pub(super) fn diagnostic(self, invocation: &str, index: i64) -> Diagnostic {
        let what = match self.trouble {
            Trouble::Arith(Fault::DivisionByZero, _) => "division by zero".to_owned(),
            Trouble::Arith(Fault::DivisionOverflow, ty) => format!("the least {ty} divided by -1 overflows"),
            Trouble::Arith(Fault::ShiftTooWide, ty) => format!("a shift of {ty} by {} or more", ty.bits()),
            Trouble::Arith(Fault::CastOutOfRange, ty) => format!("a float that does not fit is cast to {ty}"),
            Trouble::OutOfBounds { size, elements } => {
                let access =
                    if elements == 1 { "index".to_owned() } else { format!("a vector of {elements} at index") };
                format!("{access} {index} is out of bounds for an array of {}", counted(size as usize, "element"))
            }
            Trouble::Misaligned { elements } => {
                format!("a vector of {elements} needs an index that is a multiple of {elements}, not {index}")
            }
            Trouble::Runaway => {
                let message = format!("this loop has not ended after {LOOP_BUDGET} ops, at {invocation}");
                return codes::RUNAWAY_STAGE.at(self.span, message);
            }
        };
        codes::STAGE_FAULT.at(self.span, format!("{what}, at {invocation}"))
    }
}

impl Emitter<'_, '_> {
    /// Fails where `bad` holds for a running lane that is drawn. Other lanes go on, so the op must be harmless for them.
    pub(super) fn guard(&mut self, bad: Value, trouble: Trouble, index: Option<Value>) {
        let (c, Some(quad)) = (self.c, &self.quad) else { return };
        let mut lanes = if c.ty(bad).is_vector() { bad } else { c.spread(bad) };
        if let Some(lane) = self.place.1 {
            lanes = c.band(lanes, c.vector(I32X4, [0, 1, 2, 3].map(|n| if n == lane { u32::MAX } else { 0 })));
        }
        let lanes = c.band(lanes, c.band(quad.running(c), quad.drawn));
        self.fail_if(lanes, lanes, trouble, index);
    }

    fn fail_if(&mut self, condition: Value, lanes: Value, trouble: Trouble, index: Option<Value>) {
        let (c, span) = (self.c, self.place.0);
        let quad = self.quad();
        let (fine, _) = c.block(&[]);
        c.proceed_if(condition, fine, &[]);
        if quad.sites.len() < MOST_COLD_SITES {
            let failing = c.builder().current_block().expect("the block just entered");
            c.builder().set_cold_block(failing);
        }
        quad.sites.push(Site { span, trouble });
        c.store(c.vhigh_bits(I32, lanes), quad.job, offset_of!(Job, failed_lanes));
        if let Some(index) = index {
            c.store(index, quad.job, offset_of!(Job, failed_index));
        }
        (quad.on_failure)();
        c.finish(&[c.constant(I32, quad.sites.len() as u64)]);
        c.enter(fine);
    }

    /// The count of ops at which a loop that starts now has run away. As each loop has its own, the blame goes to the
    /// innermost one that does not end.
    pub(super) fn allowance(&self) -> Option<Value> {
        let spent = self.c.builder().use_var(self.quad.as_ref()?.spent);
        Some(self.c.plus(spent, LOOP_BUDGET))
    }

    /// Counts one trip of a loop.
    pub(super) fn charge(&mut self, ops: u64, allowance: Option<Value>) {
        let (c, Some(quad), Some(allowance)) = (self.c, &self.quad, allowance) else { return };
        let before = c.builder().use_var(quad.spent);
        let spent = c.plus(before, ops);
        c.builder().def_var(quad.spent, spent);
        let flag = c.fixed(POINTER, quad.job, offset_of!(Job, stop));
        let stopped = c.builder().ins().atomic_load(I8, MemFlagsData::trusted(), flag);
        let exhausted = c.icmp(IntCC::UnsignedGreaterThan, spent, allowance);
        self.fail_if(c.bor(exhausted, stopped), quad.running(c), Trouble::Runaway, None);
    }
}
