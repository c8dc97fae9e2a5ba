//! Loads neighbouring words of shared memory together where their address is known to be aligned, as ptxas does.

use rustc_hash::FxHashMap;

use super::code::{Access, Function, Group, Instruction, Op, Reg, Src};
use super::offsets::Alignment;
use crate::ir::Space;

/// The offset and the position of loads of one word, by their base. `None` is the base zero.
type Loads = FxHashMap<Option<Reg>, Vec<(i32, usize)>>;

pub(super) fn shared_loads(function: &mut Function, alignments: &FxHashMap<Reg, Alignment>) {
    for block in &mut function.blocks {
        let (code, mut loads) = (&mut block.instructions, Loads::default());
        for at in 0..code.len() {
            let (op, base) = (code[at].op, code[at].srcs.first());
            if let Op::Ld(Access { space: Space::Shared, bytes: 4, volatile: false, offset, .. }) = op
                && let Some(base) = base.filter(|base| base.as_reg().is_some() || **base == Src::ZERO)
            {
                loads.entry(base.as_reg()).or_default().push((offset, at));
            } else if may_change_shared(op) {
                merge(code, &mut loads, alignments);
            }
        }
        merge(code, &mut loads, alignments);
        code.retain(|instruction| !(instruction.op.is_plain_load() && instruction.dsts.is_empty()));
    }
}

fn may_change_shared(op: Op) -> bool {
    let is_elsewhere = matches!(op, Op::St(access) if access.space != Space::Shared && !access.volatile);
    !(op.is_pure() || op.is_plain_load() || op == Op::Mma || is_elsewhere)
}

/// The first load of each aligned run takes the results of the others.
fn merge(code: &mut [Instruction], loads: &mut Loads, alignments: &FxHashMap<Reg, Alignment>) {
    for (base, mut words) in std::mem::take(loads) {
        let known = base.map_or(Some(&Alignment { step: 16, rest: 0 }), |base| alignments.get(&base));
        let Some(&Alignment { step, rest }) = known else { continue };
        words.sort_unstable();
        words.dedup_by_key(|word| word.0);
        let mut words = &words[..];
        while let Some(&(offset, _)) = words.first() {
            let fits = |&count: &usize| {
                let bytes = 4 * count as u32;
                let is_whole = (0..count).all(|n| words.get(n).is_some_and(|word| word.0 == offset + 4 * n as i32));
                is_whole && step >= bytes && rest.wrapping_add_signed(offset).is_multiple_of(bytes)
            };
            let run;
            (run, words) = words.split_at([4, 2].into_iter().find(fits).unwrap_or(1));
            let results: Group = run.iter().flat_map(|&(_, at)| code[at].dsts.remove(0)).collect();
            let first = &mut code[run.iter().map(|word| word.1).min().unwrap_or(run[0].1)];
            first.dsts.push(results);
            first
                .op
                .access_mut()
                .into_iter()
                .for_each(|access| (access.bytes, access.offset) = (4 * run.len() as u8, offset));
        }
    }
}
