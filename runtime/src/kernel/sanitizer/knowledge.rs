//! A persistent vector clock.
//!
//! Where blocks hand over in a chain, the last one knows of all the others. A trie whose versions share their nodes
//! keeps each hand-over at a cost logarithmic in the number of blocks, where copying would make the chain quadratic.

use std::sync::Arc;

/// Maps keys to times. A key that it lacks has time 0.
#[derive(Clone, Default)]
pub(super) struct Knowledge(Option<Arc<Node>>);

struct Node {
    /// Any key at or below this node.
    key: u64,
    /// The keys below agree in all but this many low bits. 0 for a leaf.
    level: u32,
    time: u32,
    children: Option<[Arc<Node>; 2]>,
}

impl Node {
    fn side(&self, key: u64) -> usize {
        (key >> (self.level - 1) & 1) as usize
    }
}

impl Knowledge {
    pub(super) fn is_empty(&self) -> bool {
        self.0.is_none()
    }

    pub(super) fn time(&self, key: u64) -> u32 {
        let Some(mut node) = self.0.as_ref() else { return 0 };
        while let Some(children) = &node.children {
            node = &children[node.side(key)];
        }
        if node.key == key { node.time } else { 0 }
    }

    /// `key` must be below 2^63.
    pub(super) fn raise(&mut self, key: u64, time: u32) {
        if self.time(key) < time {
            self.learn(&Knowledge(Some(Arc::new(Node { key, level: 0, time, children: None }))));
        }
    }

    /// Takes the later time for each key.
    pub(super) fn learn(&mut self, other: &Knowledge) {
        match (&self.0, &other.0) {
            (Some(own), Some(new)) if Arc::ptr_eq(own, new) => {}
            (Some(own), Some(new)) => self.0 = Some(join(own, new)),
            (None, new) => self.0.clone_from(new),
            (_, None) => {}
        }
    }
}

/// Gives `b`, or else `a`, wherever it already is the answer, so that later joins find equal pointers and stop.
fn join(a: &Arc<Node>, b: &Arc<Node>) -> Arc<Node> {
    if Arc::ptr_eq(a, b) {
        return b.clone();
    }
    let (upper, lower) = if a.level > b.level { (a, b) } else { (b, a) };
    let level = u64::BITS - (a.key ^ b.key).leading_zeros();
    let children = match (&upper.children, &lower.children) {
        _ if level > upper.level => (if a.key < b.key { [a, b] } else { [b, a] }).map(Arc::clone),
        (None, _) => return Arc::clone(if a.time > b.time { a } else { b }),
        (Some(of_b), Some(of_a)) if a.level == b.level => [0, 1].map(|side| join(&of_a[side], &of_b[side])),
        (Some(children), _) => {
            let (mut children, side) = (children.clone(), upper.side(lower.key));
            children[side] = join(lower, &children[side]);
            children
        }
    };
    let unchanged = |node: &&Arc<Node>| {
        node.children.as_ref().is_some_and(|old| old.iter().zip(&children).all(|(old, new)| Arc::ptr_eq(old, new)))
    };
    match [b, a].into_iter().find(unchanged) {
        Some(node) => node.clone(),
        None => Arc::new(Node { key: a.key, level: level.max(upper.level), time: 0, children: Some(children) }),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn any_series_of_joins_matches_plain_arrays() {
        let mut random = fastrand::Rng::with_seed(7);
        let keys: Vec<u64> = (0..20).chain((0..20).map(|_| random.u64(20..1 << 43))).collect();
        let mut clocks = vec![(Knowledge::default(), vec![0; keys.len()]); 8];
        for step in 0..4000 {
            let other = clocks[random.usize(..8)].clone();
            let (clock, model) = &mut clocks[random.usize(..8)];
            match random.u8(..10) {
                0 => (*clock, *model) = (Knowledge::default(), vec![0; keys.len()]),
                1..4 => {
                    clock.learn(&other.0);
                    model.iter_mut().zip(other.1).for_each(|(own, new)| *own = new.max(*own));
                }
                _ => {
                    let (position, time) = (random.usize(..keys.len()), random.u32(..=step));
                    clock.raise(keys[position], time);
                    model[position] = model[position].max(time);
                }
            }
            assert_eq!(&keys.iter().map(|&key| clock.time(key)).collect::<Vec<_>>(), model);
        }
    }
}
