//! Where the registers go, in terms of the source.

use rustc_hash::{FxHashMap, FxHashSet};

use super::code::{Function, Reg};
use super::liveness::{Liveness, is_gpr};
use crate::ir::Span;

/// Values that one source op gave.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Held {
    pub span: Span,
    /// With their `%`. Addresses and the intermediate results of an op have none.
    pub names: Vec<String>,
    pub registers: u32,
}

pub(super) struct Pressure {
    /// For each source op that has code, the most general registers that are live there.
    pub(super) live: Vec<(Span, u32)>,
    /// The first of those with the most.
    pub(super) peak: Option<(Span, u32)>,
    pub(super) at_peak: Vec<Held>,
}

/// The source op of each value.
pub(super) struct Origins(Vec<Span>);

impl Origins {
    pub(super) fn of(function: &Function) -> Origins {
        let mut spans = vec![Span::default(); function.values.count];
        for instruction in function.instructions() {
            instruction.writes().for_each(|value| spans[value.index()] = instruction.span);
        }
        Origins(spans)
    }

    /// Those that take the most registers come first.
    pub(super) fn held(&self, function: &Function, values: impl IntoIterator<Item = Reg>) -> Vec<Held> {
        let mut values: Vec<Reg> = values.into_iter().collect();
        values.sort_unstable();
        let (mut all, mut positions, mut named) = (Vec::new(), FxHashMap::default(), FxHashSet::default());
        for value in values {
            let span = self.0[value.index()];
            let position = *positions.entry(span).or_insert(all.len());
            all.extend((position == all.len()).then(|| Held { span, names: Vec::new(), registers: 0 }));
            let held = &mut all[position];
            let name = function.values.names.get(&value.index()).map(ToString::to_string);
            held.names.extend(name.filter(|name| named.insert((position, name.clone()))));
            held.registers += 1;
        }
        all.sort_by_key(|held| std::cmp::Reverse(held.registers));
        all
    }
}

impl Pressure {
    pub(super) fn of(function: &Function, liveness: &Liveness, origins: &Origins) -> Pressure {
        let (mut live, mut positions, mut highest) = (Vec::new(), FxHashMap::default(), None);
        for block in &function.blocks {
            for (at, count) in liveness.pressure(block, &is_gpr).into_iter().enumerate() {
                let span = block.instructions[at].span;
                let position = *positions.entry(span).or_insert(live.len());
                live.extend((position == live.len()).then_some((span, 0)));
                live[position].1 = count.max(live[position].1);
                if highest.is_none_or(|(_, _, most)| count > most) {
                    highest = Some((block, at, count));
                }
            }
        }
        let values = highest.into_iter().flat_map(|(block, at, _)| liveness.live_at(block, at, &is_gpr));
        let peak = highest.map(|(block, at, count)| (block.instructions[at].span, count));
        Pressure { live, peak, at_peak: origins.held(function, values) }
    }
}
