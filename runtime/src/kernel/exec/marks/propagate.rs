//! What each instruction does with the marks of its operands.

use std::array;

use choir_compiler::ir::Scalar;
use choir_compiler::ir::eval::{self, Computation};
use choir_compiler::ir::view::{Arith, IntegerOp, NumberOp};

use super::{Flaw, MarkRows, Marks, Origin, has, is_nan, only};
use crate::kernel::arith::{self, Operation};
use crate::kernel::arrays::{Array, Home};
use crate::kernel::code::{Action, Instruction, WarpAction};
use crate::kernel::exec::Block;
use crate::kernel::findings::Findings;
use crate::kernel::lanes::{Mask, Register, Registers, WARP, lanes_where, mapped, ones};
use crate::kernel::simd::{Simd, vectorized};

/// Whether its result is still wrong if an operand is a product that wrapped. A hash ends in one of the others.
pub(in crate::kernel) fn keeps_wrap(operation: Operation) -> bool {
    match operation {
        Computation::Arith(Arith::Number(op), scalar) => scalar.is_int() && !matches!(op, NumberOp::Div(..)),
        Computation::Arith(op, _) => {
            matches!(op, Arith::Integer(IntegerOp::Or(..) | IntegerOp::Xor(..) | IntegerOp::Not(_)))
        }
        Computation::Cast { from, to, .. } => from.is_int() && to.is_int() && to.bits() >= from.bits(),
        Computation::Select { .. } | Computation::Bitcast(_) => true,
        Computation::Compare { .. } | Computation::Overflows(_) => false,
    }
}

/// An unsigned type also holds negative numbers, as in `(i - 1) * width`, so a product must fit neither reading.
fn wraps(scalar: Scalar, a: u64, b: u64) -> bool {
    let signed = i128::from(eval::sign_extend(scalar, a)) * i128::from(eval::sign_extend(scalar, b));
    let fits_unsigned = !scalar.is_signed() && u128::from(a) * u128::from(b) <= scalar.mask().into();
    !fits_unsigned && signed != eval::sign_extend(scalar, signed as u64).into()
}

/// The operand that decides the result alone, as in `false and x`.
fn absorbing(operation: Operation) -> Option<u64> {
    let Computation::Arith(op, scalar) = operation else { return None };
    let by_zero = matches!(op, Arith::Integer(IntegerOp::And(..)) | Arith::Number(NumberOp::Mul(..)));
    let by_ones = matches!(op, Arith::Integer(IntegerOp::Or(..)));
    (!scalar.is_float() && (by_zero || by_ones)).then(|| if by_zero { 0 } else { scalar.mask() })
}

impl<'a> Block<'a> {
    /// Makes [`Self::propagate`] look closely at the instruction at hand.
    #[cold]
    pub(in super::super) fn suspect_flaw(&mut self) {
        if self.sanitizer.is_some() && !self.marks.is_active {
            let planes = self.run.code.planes;
            let registers = MarkRows { rows: Registers::new(planes, self.run.positions.len()), warps: vec![0; planes] };
            (self.marks, self.is_instrumented) = (Marks { is_active: true, registers, ..Marks::default() }, true);
        }
        self.marks.is_suspect = self.marks.is_active;
    }

    /// After the instruction has run.
    pub(in super::super) fn propagate(&mut self, mask: &Mask, position: usize, findings: &mut Findings) {
        let Instruction { action, results, operands, .. } = &self.run.code.instructions[position];
        let is_suspect = std::mem::take(&mut self.marks.is_suspect);
        if matches!(action, Action::Warp(_)) {
            return;
        }
        let reaches_cells = action.access().is_some() && self.marks.cells.iter().any(|cells| !cells.is_empty());
        let marked = if is_suspect || reaches_cells { u32::MAX } else { self.marks.registers.warps(operands) };
        if marked | self.marks.registers.warps(results) == 0 {
            return;
        }
        vectorized(
            #[inline(always)]
            |simd| {
                for (warp, lanes) in mask.warps() {
                    if marked >> warp & 1 != 0 {
                        self.propagate_in_warp(simd, position, (warp, lanes), is_suspect || reaches_cells, findings);
                    } else {
                        results.iter().for_each(|&result| self.marks.registers.clear(result, warp, lanes));
                    }
                }
            },
        );
    }

    /// Lanes whose operands have no mark are looked at only with `closely`.
    #[inline(always)]
    fn propagate_in_warp(
        &mut self,
        simd: Simd,
        position: usize,
        (warp, lanes): (usize, u32),
        closely: bool,
        findings: &mut Findings,
    ) {
        let instruction @ Instruction { action, results, operands, .. } = &self.run.code.instructions[position];
        if matches!(action, Action::Copy) {
            for (&result, &operand) in results.iter().zip(operands) {
                self.marks.registers.set_row(result, warp, lanes, &self.marks.worst(&[operand], warp));
            }
            return;
        } else if matches!(action, Action::Select) {
            return self.propagate_choice(instruction, warp, lanes);
        }
        let mut marks = self.marks.worst(operands, warp);
        let mut open = if closely { lanes } else { lanes & simd.lanes_where(&marks, |mark| mark != 0) };
        let Action::Compute(operation, _) = *action else {
            results.iter().for_each(|&result| self.marks.registers.clear(result, warp, lanes));
            return ones(open)
                .filter(|_| action.access().is_some())
                .for_each(|lane| self.propagate_access(instruction, warp * WARP + lane, findings));
        };
        // A NaN that is only handed on keeps its mark, and once there is one there tend to be very many.
        if matches!(operation, Computation::Arith(_, Scalar::F32)) {
            let (result, is_nan) =
                (self.registers.row(instruction.result(), warp), |bits| f32::from_bits(bits).is_nan());
            let mut given = 0;
            for &operand in operands {
                given |= simd.lanes_where(self.registers.row(operand, warp), is_nan);
            }
            open &= simd.lanes_where(result, is_nan) & !given;
            marks = mapped(&marks, |lane, mark| if is_nan(result[lane]) || has(mark, Flaw::Absent) { mark } else { 0 });
        }
        for lane in ones(open) {
            marks[lane] = self.mark_of_result(position, operation, warp * WARP + lane, marks[lane]);
        }
        self.marks.registers.set_row(instruction.result(), warp, lanes, &marks);
    }

    fn propagate_choice(&mut self, instruction: &Instruction, warp: usize, lanes: u32) {
        let (results, (condition, choices)) = (&instruction.results, instruction.split_operands());
        let holds = self.registers.row(condition, warp);
        for (part, &result) in results.iter().enumerate() {
            let [if_true, if_false] =
                [part, results.len() + part].map(|choice| self.marks.worst(&[condition, choices[choice]], warp));
            let marks = array::from_fn(|lane| if holds[lane] != 0 { if_true[lane] } else { if_false[lane] });
            self.marks.registers.set_row(result, warp, lanes, &marks);
        }
    }

    /// `worst` is the greatest mark of its operands.
    fn mark_of_result(&mut self, position: usize, operation: Operation, thread: usize, worst: u32) -> u32 {
        let instruction = &self.run.code.instructions[position];
        let (operands, scalar) = (&instruction.operands[..], arith::result_type(operation));
        let read = |register| self.registers.get(register, thread);
        let origin =
            || Origin { position, thread, inputs: array::from_fn(|n| operands.get(n).copied().map_or(0, read)) };
        let decides =
            |bits| operands.iter().any(|&operand| read(operand) == bits && self.marks.get(operand, thread) == 0);
        if absorbing(operation).is_some_and(decides) {
            0
        } else if has(worst, Flaw::Absent) || has(worst, Flaw::Wrapped) && keeps_wrap(operation) {
            worst
        } else if is_nan(scalar, read(instruction.result())) {
            let is_cast = matches!(operation, Computation::Cast { .. });
            let was_nan = is_cast || operands.iter().any(|&operand| is_nan(scalar, read(operand)));
            if was_nan { only(worst, Flaw::Nan) } else { self.marks.make(Flaw::Nan, origin()) }
        } else if matches!(operation, Computation::Arith(Arith::Number(NumberOp::Mul(..)), _))
            && scalar.is_int()
            && wraps(scalar, read(operands[0]), read(operands[1]))
        {
            self.marks.make(Flaw::Wrapped, origin())
        } else {
            0
        }
    }

    /// For some `lanes` of a warp op, whose mask names the lanes `named`.
    pub(in super::super) fn propagate_across(
        &mut self,
        position: usize,
        action: WarpAction,
        warp: usize,
        lanes: u32,
        named: u32,
    ) {
        let instruction = &self.run.code.instructions[position];
        let (results, (_, operands), first) = (&instruction.results, instruction.split_operands(), warp * WARP);
        for (part, &result) in results.iter().enumerate() {
            let (inputs, scalar) = match action {
                WarpAction::Shuffle(_) => ([operands[0], operands[1 + part]], Scalar::U32),
                WarpAction::Reduce(_, scalar) | WarpAction::Scan { scalar, .. } => ([operands[part]; 2], scalar),
                WarpAction::Sync { .. } | WarpAction::Vote(_) | WarpAction::Match => ([operands[0]; 2], Scalar::U32),
                WarpAction::Mma => ([operands[0]; 2], Scalar::F32),
            };
            if !self.marks.is_suspect && self.marks.registers.warps(operands) >> warp & 1 == 0 {
                self.marks.registers.clear(result, warp, lanes);
                continue;
            }
            let worst = self.marks.worst(if matches!(action, WarpAction::Mma) { operands } else { &inputs }, warp);
            let mut marks = [0; WARP];
            for lane in ones(lanes) {
                let origin = |source: u32| Origin { position, thread: first + lane, inputs: [source.into(), 0, 0] };
                if let WarpAction::Shuffle(mode) = action {
                    let selector = self.registers.row(inputs[0], warp)[lane];
                    let source = eval::source_lane(mode, lane as u32, selector, u32::MAX);
                    let chooser = only(self.marks.get(inputs[0], first + lane), Flaw::Absent);
                    marks[lane] = match (named | 1 << lane) >> source & 1 {
                        0 => self.marks.make(Flaw::Absent, origin(source)),
                        _ => self.marks.get(inputs[1], first + source as usize).max(chooser),
                    };
                    continue;
                }
                if matches!(action, WarpAction::Reduce(..)) && lanes & ((1 << lane) - 1) != 0 {
                    marks[lane] = marks[lanes.trailing_zeros() as usize];
                    continue;
                }
                let gives_nan = is_nan(scalar, self.registers.get(result, first + lane));
                if !gives_nan && worst == [0; WARP] {
                    continue;
                }
                let sources =
                    action.sources(part, lane, named).map(|(operand, lane)| (operands[operand], first + lane));
                let mark = sources.clone().map(|(operand, thread)| self.marks.get(operand, thread)).max().unwrap_or(0);
                let mut values = sources.map(|(operand, thread)| self.registers.get(operand, thread));
                marks[lane] = if has(mark, Flaw::Absent) || !gives_nan {
                    only(mark, Flaw::Absent)
                } else if values.any(|bits| is_nan(scalar, bits)) {
                    only(mark, Flaw::Nan)
                } else {
                    self.marks.make(Flaw::Nan, origin(0))
                };
            }
            self.marks.registers.set_row(result, warp, lanes, &marks);
        }
    }

    pub(in super::super) fn check_branch(&self, mask: &Mask, position: usize, findings: &mut Findings) {
        let instruction = &self.run.code.instructions[position];
        for (warp, lanes) in mask.warps() {
            let marks = self.marks.registers.row(instruction.operands[0], warp);
            for lane in ones(lanes & lanes_where(marks, |mark| has(mark, Flaw::Absent))) {
                self.report_absent_value(marks[lane], instruction, warp * WARP + lane, "a branch", findings);
            }
        }
    }

    /// The array and the index of an access, if that is in bounds.
    fn target(&self, address: &[Register], thread: usize) -> Option<(&'a Array, usize)> {
        let array = &self.run.code.arrays.all[self.registers.get(address[0], thread) as usize];
        let index = self.registers.get(address[1], thread);
        (index < array.elements() as u64).then_some((array, index as usize))
    }

    fn propagate_access(&mut self, instruction: &Instruction, thread: usize, findings: &mut Findings) {
        let is_copy = matches!(instruction.action, Action::StartCopy { .. });
        let (addresses, values) = instruction.operands.split_at(if is_copy { 4 } else { 2 });
        for address in addresses.chunks(2) {
            let mark = self.marks.get(address[1], thread);
            if has(mark, Flaw::Absent) {
                self.report_absent_value(mark, instruction, thread, "an address", findings);
            } else if let Some(target) = self.target(address, thread).filter(|_| has(mark, Flaw::Wrapped)) {
                self.report_wrap(mark, instruction, thread, target, findings);
            }
        }
        let worst = values.iter().map(|&value| self.marks.get(value, thread)).max().unwrap_or(0);
        if has(worst, Flaw::Absent) {
            self.report_absent_value(worst, instruction, thread, "a store", findings);
        }
        let Some((array, index)) = self.target(addresses, thread) else { return };
        let each = instruction.scalars_per_value();
        let (cells, extent) = match array.home {
            Home::Buffer(_) => {
                let is_made = |&(_, &value): &(usize, &Register)| {
                    has(self.marks.get(value, thread), Flaw::Nan)
                        && is_nan(instruction.viewed_as.unwrap_or(array.scalar), self.registers.get(value, thread))
                };
                if let Some((part, &value)) = values.iter().enumerate().find(is_made) {
                    let element = (array, index + part * each / array.lanes);
                    self.report_nan(self.marks.get(value, thread), instruction, thread, element, findings);
                }
                return;
            }
            Home::Shared => (&mut self.marks.cells[0], self.run.code.arrays.shared),
            Home::Local => (&mut self.marks.cells[1], self.run.code.arrays.local),
        };
        let (cell, (warp, lane)) =
            (|part| array.cell(thread, index * array.lanes + part * each), (thread / WARP, thread % WARP));
        for (part, &result) in instruction.results.iter().enumerate() {
            let mark = cells.get(cell(part)).copied().unwrap_or(0);
            if mark != 0 {
                self.marks.registers.set_row(result, warp, 1 << lane, &[mark; WARP]);
            }
        }
        if has(worst, Flaw::Nan) {
            cells.resize(extent.cells, 0);
        }
        for (part, &value) in values.iter().enumerate() {
            if let Some(mark) = cells.get_mut(cell(part)) {
                *mark = only(self.marks.registers.row(value, warp)[lane], Flaw::Nan);
            }
        }
    }
}
