//! The instructions that only give registers their values.

use std::array;

use choir_compiler::diagnostic::Diagnostic;
use choir_compiler::diagnostic::codes::ARITHMETIC_FAULT;
use smallvec::SmallVec;

use super::{Block, marks};
use crate::kernel::Launch;
use crate::kernel::arith::{self, Operation};
use crate::kernel::causes::Cause;
use crate::kernel::code::{Instruction, Position, Supplier};
use crate::kernel::findings::Findings;
use crate::kernel::lanes::{Mask, Register, WARP, mapped};
use crate::kernel::launch::position;

impl Block<'_> {
    #[inline(always)]
    pub(super) fn fill(&mut self, mask: &Mask, results: &[Register], bits: u64) {
        for result in results {
            for half in 0..1 + u32::from(result.wide) {
                let (plane, values) =
                    (self.registers.planes().of(result.half(half)), [(bits >> (32 * half)) as u32; WARP]);
                for (warp, lanes) in mask.warps() {
                    plane.set(warp, lanes, &values);
                }
            }
        }
    }

    #[inline(always)]
    pub(super) fn copy(&mut self, mask: &Mask, results: &[Register], operands: &[Register]) {
        let planes = self.registers.planes();
        for (result, operand) in results.iter().zip(operands) {
            for half in 0..1 + u32::from(result.wide) {
                let (to, from) = (planes.of(result.half(half)), planes.of(operand.half(half)));
                for (warp, lanes) in mask.warps() {
                    to.set(warp, lanes, &from.get(warp));
                }
            }
        }
    }

    #[inline(always)]
    pub(super) fn select(&mut self, mask: &Mask, instruction: &Instruction) {
        let (results, (condition, choices)) = (&instruction.results, instruction.split_operands());
        let planes = self.registers.planes();
        for (part, result) in results.iter().enumerate() {
            for half in 0..1 + u32::from(result.wide) {
                let plane = |register: Register| planes.of(register.half(half));
                let (holds, if_true, if_false) =
                    (planes.of(condition), plane(choices[part]), plane(choices[results.len() + part]));
                for (warp, lanes) in mask.warps() {
                    let (if_true, if_false) = (if_true.get(warp), if_false.get(warp));
                    let chosen =
                        mapped(&holds.get(warp), |lane, holds| if holds != 0 { if_true[lane] } else { if_false[lane] });
                    plane(*result).set(warp, lanes, &chosen);
                }
            }
        }
    }

    #[inline(always)]
    pub(super) fn locate(&mut self, mask: &Mask, result: Register, which: Position) {
        let Launch { grid, block } = self.run.launch;
        let of_block = position(self.number, grid);
        for (warp, lanes) in mask.warps() {
            let in_block = &self.run.positions[warp];
            let values = match which {
                Position::InBlock(dim) => *dim.of(in_block.each_ref()),
                Position::InGrid(dim) => {
                    let first = dim.of(of_block).wrapping_mul(dim.of(block));
                    mapped(dim.of(in_block.each_ref()), |_, at| first.wrapping_add(at))
                }
                Position::OfBlock(dim) => [dim.of(of_block); WARP],
                Position::Lane => array::from_fn(|lane| lane as u32),
                Position::Warp => [warp as u32; WARP],
            };
            self.registers.set_row(result, warp, lanes, &values);
        }
    }

    #[inline(never)]
    pub(super) fn supply(&mut self, mask: &Mask, instruction: &Instruction, supplier: &Supplier) {
        for thread in mask.threads() {
            let operands: SmallVec<[u64; 3]> =
                instruction.operands.iter().map(|&operand| self.registers.get(operand, thread)).collect();
            for (&result, word) in instruction.results.iter().zip(supplier(thread, &operands)) {
                self.registers.set(result, thread, word.into());
            }
        }
    }

    /// For an operation that has no routine, or whose routine is not sure of its result.
    #[inline(never)]
    pub(super) fn evaluate(
        &mut self,
        mask: &Mask,
        instruction: &Instruction,
        operation: Operation,
        has_routine: bool,
        findings: &mut Findings,
    ) {
        if has_routine && arith::is_always_right(operation) {
            return self.suspect_flaw();
        }
        let mut has_nan = false;
        for number in mask.threads() {
            let operands = instruction.operands.iter().map(|&operand| self.registers.get(operand, number));
            let computation = arith::with_operands(operation, operands);
            let result = computation.evaluate().unwrap_or_else(|fault| {
                let thread = self.thread(number);
                findings.report(ARITHMETIC_FAULT, [instruction.span; 2], thread, |found| {
                    let deed = arith::describe(computation, fault);
                    let message = format!("{} {deed}", self.run.launch.describe(thread));
                    let cause = Cause::of((thread, fault, computation.faulting_operand()));
                    (Diagnostic { message, ..found }.label(deed), cause)
                });
                0
            });
            has_nan |= marks::is_nan(arith::result_type(operation), result);
            self.registers.set(instruction.result(), number, result);
        }
        if has_nan {
            self.suspect_flaw();
        }
    }
}
