//! Replaces short branches by guards and selects.

use std::mem::take;

use super::code::{Block, File, Function, Instruction, Op};
use super::op::{A, B, C};

/// The most instructions in an arm that runs under a guard.
const ARM: usize = 10;

fn is_short(arm: &Block) -> bool {
    let fits = |instruction: &Instruction| {
        let op = instruction.op;
        let takes_guard = matches!(op, Op::Ld(_) | Op::St(_) | Op::LdGsts(..)) && instruction.guard.is_none();
        let needs_none = op.is_pure() && !matches!(op, Op::Macro(..));
        takes_guard || needs_none || op == Op::PhiSrcs
    };
    let body = &arm.instructions[..arm.end()];
    body.len() <= ARM + usize::from(arm.phi_sources().is_some()) && body.iter().all(fits)
}

/// Every branch with arms of one block stands as four blocks in a row: the fork, both arms, and the join.
pub(super) fn convert(function: &mut Function) {
    let mut is_merged = vec![false; function.blocks.len()];
    let (mut fork, mut host) = (0, 0);
    while fork + 3 < function.blocks.len() {
        let blocks = &mut function.blocks;
        let is_diamond = blocks[fork].successors[..] == [fork + 1, fork + 2]
            && blocks[fork + 3].predecessors[..] == [fork + 1, fork + 2]
            // Lanes that have nothing left to do exit instead.
            && blocks[fork + 3].instructions.first().is_none_or(|first| first.op != Op::Exit)
            && blocks[fork + 1..fork + 3].iter().all(|arm| arm.successors.len() == 1 && is_short(arm));
        let Some(((condition, wanted), _)) = blocks[host].fork().filter(|_| is_diamond) else {
            fork += 1;
            host = fork;
            continue;
        };
        let mut code = take(&mut blocks[host].instructions);
        code.pop();
        // The sources of the phis, for false and for true.
        let mut sources = [Vec::new(), Vec::new()];
        for (arm, runs_on) in [(fork + 1, !wanted), (fork + 2, wanted)] {
            for mut instruction in take(&mut blocks[arm].instructions) {
                if instruction.op == Op::PhiSrcs {
                    sources[usize::from(runs_on)] = instruction.srcs.into_vec();
                } else if !matches!(instruction.op, Op::Bra(_)) {
                    instruction.guard = (!instruction.op.is_pure()).then_some((condition, runs_on));
                    code.push(instruction);
                }
            }
        }
        for instruction in take(&mut blocks[fork + 3].instructions) {
            if instruction.op != Op::PhiDsts {
                code.push(instruction);
                continue;
            }
            for (position, phi) in instruction.writes().enumerate() {
                let op = if phi.file() == File::Pred { Op::PLop3(A & B | !A & C) } else { Op::Sel };
                let srcs = [condition.into(), sources[1][position].clone(), sources[0][position].clone()];
                code.push(Instruction::new(op, &[phi], srcs, instruction.span));
            }
        }
        blocks[host].instructions = code;
        is_merged[fork + 1..fork + 4].fill(true);
        fork += 3;
    }
    function.remove_empty_blocks(|number| is_merged[number]);
}
