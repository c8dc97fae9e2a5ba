//! Replaces short branches by guards and selects, and keeps the live predicates within their file.

use std::mem::take;

use rustc_hash::FxHashMap;

use super::code::{Block, File, Function, Instruction, Op, Operand, Reg, Src};
use super::liveness::Liveness;
use super::op::{A, B};
use crate::ir::Predicate;

/// The most instructions in an arm that runs under a guard.
const ARM: usize = 10;

fn is_short(arm: &Block) -> bool {
    let fits = |instruction: &Instruction| match instruction.op {
        Op::Macro(..) => false,
        Op::Ld(_) | Op::St(_) | Op::LdGsts(..) => instruction.guard.is_none(),
        op => op.is_pure() || op == Op::PhiSrcs,
    };
    let body = &arm.instructions[..arm.end()];
    body.len() <= ARM + usize::from(arm.phi_sources().is_some()) && body.iter().all(fits)
}

/// Every branch with arms of one block stands as four blocks in a row: the fork, both arms, and the join.
pub(super) fn flatten_branches(function: &mut Function) {
    let mut is_merged = vec![false; function.blocks.len()];
    let (mut fork, mut host) = (0, 0);
    while fork + 3 < function.blocks.len() {
        let blocks = &mut function.blocks;
        let is_diamond = blocks[fork].successors[..] == [fork + 1, fork + 2]
            && blocks[fork + 3].predecessors[..] == [fork + 1, fork + 2]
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
                match instruction.op {
                    Op::Bra(_) => {}
                    Op::PhiSrcs => sources[usize::from(runs_on)] = instruction.srcs.into_vec(),
                    op => {
                        instruction.guard = (!op.is_pure()).then_some((condition, runs_on));
                        code.push(instruction);
                    }
                }
            }
        }
        for instruction in take(&mut blocks[fork + 3].instructions) {
            if instruction.op != Op::PhiDsts {
                code.push(instruction);
                continue;
            }
            for (position, phi) in instruction.writes().enumerate() {
                let op = if phi.file() == File::Pred { Op::PLop3(A & B | !A & 0xaa) } else { Op::Sel };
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

/// Moves predicates into words, where they are tested again before each use. Three predicates stay free for that.
pub(super) fn spill_predicates(function: &mut Function, liveness: &Liveness) {
    const KEPT: usize = 3;
    let mut words = FxHashMap::<Reg, Reg>::default();
    let (mut held, mut spilled) = (Vec::<Reg>::new(), Vec::new());
    for (position, instruction) in function.instructions().enumerate() {
        held.retain(|&value| liveness.extent(value).end > position);
        for value in instruction.writes().filter(|value| value.file() == File::Pred) {
            if instruction.op == Op::PhiDsts {
                spilled.push(value)
            } else {
                held.push(value)
            }
            held.sort_by_key(|&value| liveness.extent(value).end);
            spilled.extend(held.drain(KEPT.min(held.len())..));
        }
    }
    words.extend(spilled.into_iter().map(|value| (value, function.values.add(File::Gpr))));
    for block in &mut function.blocks {
        for mut instruction in take(&mut block.instructions) {
            let (out, span) = (&mut block.instructions, instruction.span);
            let to_word = |word: Reg, src: Src| Instruction::new(Op::Sel, &[word], [src, 1.into(), Src::ZERO], span);
            if instruction.op == Op::PhiDsts {
                instruction.rename_writes(|phi| *words.get(&phi).unwrap_or(&phi));
            } else if instruction.op == Op::PhiSrcs {
                for src in &mut instruction.srcs {
                    match (src.as_reg(), &src.operand) {
                        (Some(value), _) if words.contains_key(&value) => *src = words[&value].into(),
                        (Some(value), _) if value.file() == File::Pred => {
                            let word = function.values.add(File::Gpr);
                            out.push(to_word(word, std::mem::replace(src, word.into())));
                        }
                        (_, &Operand::Bool(value)) => *src = u32::from(value).into(),
                        _ => {}
                    }
                }
            }
            instruction.rename_reads(|value| {
                let Some(&word) = words.get(&value) else { return value };
                let (test, op) =
                    (function.values.add(File::Pred), Op::ISetP { relation: Predicate::Ne, signed: false });
                out.push(Instruction::new(op, &[test], [word.into(), Src::ZERO], span));
                test
            });
            let saves = instruction.writes().filter_map(|value| Some(to_word(*words.get(&value)?, value.into())));
            let saves: Vec<_> = saves.collect();
            out.push(instruction);
            out.extend(saves);
        }
    }
}
