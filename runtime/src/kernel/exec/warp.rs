//! The ops that the lanes of a warp run together.

use choir_compiler::diagnostic::Diagnostic;
use choir_compiler::diagnostic::codes::DIVERGENT_BARRIER;
use choir_compiler::ir::eval::warp;
use choir_compiler::ir::{Scalar, ShuffleMode, WarpOp, eval};

use super::Block;
use super::marks::is_nan;
use crate::kernel::causes::Cause;
use crate::kernel::code::{Instruction, WarpAction};
use crate::kernel::findings::Findings;
use crate::kernel::lanes::{Mask, Register, WARP, mapped, ones};
use crate::kernel::simd::{Simd, vectorized};

/// In the order of [`warp::reduce`].
#[inline(always)]
fn fold(mut values: [f32; WARP], combine: impl Fn(f32, f32) -> f32) -> f32 {
    for distance in [16, 8, 4, 2, 1] {
        for lane in 0..distance {
            values[lane] = combine(values[lane], values[lane + distance]);
        }
    }
    values[0]
}

impl Block<'_> {
    /// Gives the threads that must wait for other lanes first.
    #[inline(never)]
    pub(super) fn warp_op(
        &mut self,
        mask: &Mask,
        position: usize,
        action: WarpAction,
        findings: &mut Findings,
    ) -> Mask {
        vectorized(
            #[inline(always)]
            |simd| self.in_each_warp(simd, mask, position, action, findings),
        )
    }

    #[inline(always)]
    fn in_each_warp(
        &mut self,
        simd: Simd,
        mask: &Mask,
        position: usize,
        action: WarpAction,
        findings: &mut Findings,
    ) -> Mask {
        let instruction = &self.run.code.instructions[position];
        let (mut blocked, (named_lanes, _)) = (Mask::default(), instruction.split_operands());
        for (warp, present) in mask.warps() {
            let masks = *self.registers.row(named_lanes, warp);
            let existing = self.run.everyone.lanes(warp);
            let needs_32 = matches!(action, WarpAction::Reduce(..) | WarpAction::Scan { .. } | WarpAction::Mma);
            let mut left = present;
            // Lanes with different masks are separate groups.
            while let Some(first) = ones(left).next() {
                let lanes = left & simd.lanes_where(&masks, |named| named == masks[first]);
                let named = if needs_32 { u32::MAX } else { masks[first] & existing };
                left &= !lanes;
                if named & !present & existing != 0 && self.overtaken {
                    blocked.set(warp, blocked.lanes(warp) | lanes);
                    continue;
                }
                if named & !present != 0 {
                    self.report_absent(instruction, warp * WARP + first, named, present, findings);
                }
                if !self.exchange(simd, instruction, action, warp, lanes, named & present) {
                    self.suspect_flaw();
                }
                if self.marks.is_active() {
                    self.propagate_across(position, action, warp, lanes, named);
                }
            }
        }
        blocked
    }

    /// `lanes` get results, and `members` give values. Gives false if one may have got a NaN, or an absent lane's value.
    #[inline(always)]
    fn exchange(
        &mut self,
        simd: Simd,
        instruction: &Instruction,
        action: WarpAction,
        warp: usize,
        lanes: u32,
        members: u32,
    ) -> bool {
        let mut is_sure = true;
        let (results, (_, operands)) = (&instruction.results[..], instruction.split_operands());
        match action {
            WarpAction::Sync { .. } => {
                let whole = members == self.run.everyone.lanes(warp);
                self.sanitize(|sanitizer| sanitizer.warp_barrier(warp, members, whole));
            }
            WarpAction::Vote(vote) => {
                let &[predicate] = operands else { unreachable!("a vote has one predicate") };
                let holding = simd.lanes_where(self.registers.row(predicate, warp), |holds| holds != 0);
                self.registers.set_row(instruction.result(), warp, lanes, &[warp::vote(vote, members, holding); WARP]);
            }
            WarpAction::Shuffle(mode) => {
                let (&selector, moved) = operands.split_first().expect("a lane or a distance");
                let selectors = self.registers.row(selector, warp);
                let source =
                    |mode| mapped(selectors, |lane, selector| eval::source_lane(mode, lane as u32, selector, members));
                // A loop for each mode.
                let sources = match mode {
                    ShuffleMode::Sync => source(ShuffleMode::Sync),
                    ShuffleMode::Xor => source(ShuffleMode::Xor),
                    ShuffleMode::Down => source(ShuffleMode::Down),
                    ShuffleMode::Up => source(ShuffleMode::Up),
                };
                let is_absent =
                    |lane: usize| eval::source_lane(mode, lane as u32, selectors[lane], u32::MAX) != sources[lane];
                is_sure = members == u32::MAX || !ones(lanes).any(is_absent);
                for (result, operand) in results.iter().zip(moved) {
                    for half in 0..=u32::from(result.wide) {
                        let moved = simd.gather(self.registers.row(operand.half(half), warp), &sources);
                        self.registers.set_row(result.half(half), warp, lanes, &moved);
                    }
                }
            }
            WarpAction::Reduce(op @ (WarpOp::Add | WarpOp::Max), Scalar::F32) if members == u32::MAX => {
                for (&result, &operand) in results.iter().zip(operands) {
                    let values = bytemuck::cast(*self.registers.row(operand, warp));
                    let folded = if op == WarpOp::Add { fold(values, |a, b| a + b) } else { fold(values, f32::max) };
                    is_sure &= !folded.is_nan();
                    self.registers.set_row(result, warp, lanes, &[folded.to_bits(); WARP]);
                }
            }
            WarpAction::Reduce(op, scalar) | WarpAction::Scan { op, scalar, .. } => {
                for (&result, &operand) in results.iter().zip(operands) {
                    let mut values = self.registers.get_warp(operand, warp);
                    if let WarpAction::Scan { inclusive, .. } = action {
                        warp::scan(op, scalar, inclusive, members, &mut values);
                    } else {
                        warp::reduce(op, scalar, members, &mut values);
                    }
                    is_sure &= !(scalar.is_float() && values.iter().any(|&bits| is_nan(scalar, bits)));
                    self.registers.set_warp(result, warp, lanes, &values);
                }
            }
            WarpAction::Match => {
                let values = self.registers.get_warp(operands[0], warp);
                let alike = |own: u64| ones(members).filter(|&lane| values[lane] == own).map(|lane| 1 << lane).sum();
                self.registers.set_row(instruction.result(), warp, lanes, &values.map(alike));
            }
            WarpAction::Mma => is_sure = self.multiply(simd, results, operands, warp, lanes),
        }
        is_sure
    }

    #[inline(always)]
    fn multiply(&mut self, simd: Simd, results: &[Register], operands: &[Register], warp: usize, lanes: u32) -> bool {
        // Four lanes hold a row of the result, each two columns of it; and each holds one k of a factor.
        let mut factors = [[0.0f32; WARP]; 6];
        for (factor, &operand) in factors.iter_mut().zip(operands) {
            *factor = bytemuck::cast(mapped(self.registers.row(operand, warp), |_, bits| warp::tf32_input(bits)));
        }
        let mut columns = [[[0.0; 4]; 8]; 2];
        for n in 0..64 {
            let (odd, k, pair) = (n / 32, n / 4 % 8, n % 4);
            columns[odd][k][pair] = factors[4 + k / 4][(pair * 2 + odd) * 4 + k % 4];
        }
        let mut has_nan = false;
        for (n, &result) in results[..4].iter().enumerate() {
            let mut sums: [[f32; 4]; 8] = bytemuck::cast(*self.registers.row(operands[6 + n], warp));
            for (k, column) in columns[n % 2].iter().enumerate() {
                let rows = &factors[n / 2 + k / 4 * 2];
                for (row, sums) in sums.iter_mut().enumerate() {
                    for (sum, column) in sums.iter_mut().zip(column) {
                        *sum = rows[row * 4 + k % 4].mul_add(*column, *sum);
                    }
                }
            }
            let sums = bytemuck::cast(sums);
            has_nan |= !simd.all_of(lanes, &sums, |bits| !f32::from_bits(bits).is_nan());
            self.registers.set_row(result, warp, lanes, &sums);
        }
        !has_nan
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
            let found = Diagnostic { message, ..found }.label(format!("{} waits here", launch.describe(thread)));
            (found.help(help), Cause::of(launch.describe(self.thread(absent))))
        });
    }
}
