//! The ops in which the lanes of a warp meet.

use std::array;

use choir_compiler::diagnostic::Diagnostic;
use choir_compiler::diagnostic::codes::DIVERGENT_BARRIER;
use choir_compiler::ir::{Scalar, WarpOp, eval};

use super::Block;
use crate::kernel::arith::Operation;
use crate::kernel::code::{Instruction, WarpAction};
use crate::kernel::findings::Findings;
use crate::kernel::lanes::{Mask, Register, Row, WARP, lanes_where, ones, vectorized};

impl Block<'_> {
    /// Gives the threads that must wait for other lanes first.
    #[inline(never)]
    pub(super) fn warp_op(
        &mut self,
        mask: &Mask,
        instruction: &Instruction,
        action: WarpAction,
        findings: &mut Findings,
    ) -> Mask {
        let mut blocked = Mask::default();
        for (warp, present) in mask.warps() {
            let masks = *self.registers.row(instruction.operands[0], warp);
            let existing = self.run.everyone.lanes(warp);
            let needs_32 = matches!(action, WarpAction::Reduce(..) | WarpAction::Scan { .. } | WarpAction::Mma);
            let mut left = present;
            // Lanes with different masks are separate meetings.
            while let Some(first) = ones(left).next() {
                let lanes = left & lanes_where(&masks, |named| named == masks[first]);
                let named = if needs_32 { u32::MAX } else { masks[first] & existing };
                left &= !lanes;
                if named & !present & existing != 0 && self.overtaken {
                    blocked.set(warp, blocked.lanes(warp) | lanes);
                    continue;
                }
                if named & !present != 0 {
                    self.report_absent(instruction, warp * WARP + first, named, present, findings);
                }
                vectorized(
                    #[inline(always)]
                    || self.meet(instruction, action, warp, lanes, named & present),
                );
            }
        }
        blocked
    }

    /// `lanes` get results, and `members` give values.
    #[inline(always)]
    fn meet(&mut self, instruction: &Instruction, action: WarpAction, warp: usize, lanes: u32, members: u32) {
        let (results, operands) = (&instruction.results[..], &instruction.operands[1..]);
        match action {
            WarpAction::Sync { .. } => {
                let whole = members == self.run.everyone.lanes(warp);
                self.sanitize(|sanitizer| sanitizer.warp_barrier(warp, members, whole));
            }
            WarpAction::All | WarpAction::Any | WarpAction::Ballot => {
                let votes = members & lanes_where(self.registers.row(operands[0], warp), |vote| vote != 0);
                let outcome = match action {
                    WarpAction::All => (votes == members && members != 0).into(),
                    WarpAction::Any => (votes != 0).into(),
                    _ => votes,
                };
                self.registers.set_row(results[0], warp, lanes, &[outcome; WARP]);
            }
            WarpAction::Shuffle(mode) => {
                let selectors = self.registers.row(operands[0], warp);
                let sources: Row =
                    array::from_fn(|lane| eval::source_lane(mode, lane as u32, selectors[lane], members));
                for (result, operand) in results.iter().zip(&operands[1..]) {
                    for half in 0..=u32::from(result.wide) {
                        let values = self.registers.row(operand.half(half), warp);
                        let moved = sources.map(|source| values[source as usize % WARP]);
                        self.registers.set_row(result.half(half), warp, lanes, &moved);
                    }
                }
            }
            WarpAction::Reduce(op, scalar) | WarpAction::Scan { op, scalar, .. } => {
                for (&result, &operand) in results.iter().zip(operands) {
                    let mut values = self.registers.get_warp(operand, warp);
                    ones(!members).for_each(|lane| values[lane] = eval::identity(op, scalar));
                    match action {
                        WarpAction::Scan { inclusive, .. } => scan(op, scalar, inclusive, &mut values),
                        _ => reduce(op, scalar, &mut values),
                    }
                    self.registers.set_warp(result, warp, lanes, &values);
                }
            }
            WarpAction::Mma => self.multiply(results, operands, warp, lanes),
        }
    }

    #[inline(always)]
    fn multiply(&mut self, results: &[Register], operands: &[Register], warp: usize, lanes: u32) {
        let parts: [[f32; WARP]; 10] = array::from_fn(|n| self.registers.row(operands[n], warp).map(f32::from_bits));
        for (n, &result) in results.iter().enumerate() {
            let mut sums = parts[6 + n];
            for k in 0..8 {
                let (a, b) = (&parts[n / 2 + k / 4 * 2], &parts[4 + k / 4]);
                for (lane, sum) in sums.iter_mut().enumerate() {
                    let (row, column) = (lane / 4, lane % 4 * 2 + n % 2);
                    *sum = a[row * 4 + k % 4].mul_add(b[column * 4 + k % 4], *sum);
                }
            }
            self.registers.set_row(result, warp, lanes, &sums.map(f32::to_bits));
        }
    }

    #[cold]
    fn report_absent(
        &self,
        instruction: &Instruction,
        first: usize,
        named: u32,
        present: u32,
        findings: &mut Findings,
    ) {
        let (launch, thread, warp) = (self.run.launch, self.thread(first), first / WARP);
        findings.report(DIVERGENT_BARRIER, [instruction.span; 2], thread, |found| {
            let (count, all) = ((named & present).count_ones(), named.count_ones());
            let absent = warp * WARP + (named & !present).trailing_zeros() as usize;
            let (cause, help) = if absent < launch.threads() {
                let cause = format!("{} does not", launch.describe(self.thread(absent)));
                (cause, "move the op out of the branch or loop, or let its mask name only the lanes that reach it")
            } else {
                (format!("the block has {} threads", launch.threads()), "use a block size that is a multiple of 32")
            };
            let message =
                format!("only {count} of the {all} lanes that this op needs reach it in warp {warp}: {cause}");
            Diagnostic { message, ..found }.label(format!("{} waits here", launch.describe(thread))).help(help)
        });
    }
}

fn combine(op: WarpOp, scalar: Scalar, a: u64, b: u64) -> u64 {
    Operation::Arith(op.combiner(), scalar).evaluate(&[a, b]).expect("a fold's op has no faults")
}

/// Pairs lanes at distances 16 down to 1, as the PTX does, so that float sums agree to the bit.
fn reduce(op: WarpOp, scalar: Scalar, values: &mut [u64; WARP]) {
    for distance in [16, 8, 4, 2, 1] {
        (0..distance).for_each(|lane| values[lane] = combine(op, scalar, values[lane], values[lane + distance]));
    }
    *values = [values[0]; WARP];
}

/// At distances 1 up to 16, likewise.
fn scan(op: WarpOp, scalar: Scalar, inclusive: bool, values: &mut [u64; WARP]) {
    for distance in [1, 2, 4, 8, 16] {
        (distance..WARP)
            .rev()
            .for_each(|lane| values[lane] = combine(op, scalar, values[lane - distance], values[lane]));
    }
    if !inclusive {
        values.rotate_right(1);
        values[0] = eval::identity(op, scalar);
    }
}
