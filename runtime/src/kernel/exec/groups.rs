//! The threads of a block that are not running, in groups that stand at one instruction each.
//!
//! The group that is furthest behind runs next, and groups that meet become one. As control flow is structured, that
//! brings threads together again after each branch and loop. Only a group that spins lets later ones overtake it.

use crate::kernel::lanes::Mask;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum State {
    Ready,
    /// Has let the others go first.
    Spinning,
    /// Waits at a barrier or warp op for threads that it has overtaken.
    Blocked,
}

struct Group {
    position: usize,
    mask: Mask,
    state: State,
}

#[derive(Default)]
pub(super) struct Groups(Vec<Group>);

impl Groups {
    pub(super) fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub(super) fn park(&mut self, position: usize, mask: &Mask, state: State) {
        match self.0.iter_mut().find(|group| group.position == position) {
            _ if mask.is_empty() => {}
            Some(group) => {
                group.mask.add(mask);
                group.state = state;
            }
            None => self.0.push(Group { position, mask: mask.clone(), state }),
        }
    }

    /// Takes out the ready group that is furthest behind.
    pub(super) fn next(&mut self) -> Option<(usize, Mask)> {
        let ready = self.0.iter().enumerate().filter(|(_, group)| group.state == State::Ready);
        let (first, _) = ready.min_by_key(|(_, group)| group.position)?;
        let group = self.0.swap_remove(first);
        Some((group.position, group.mask))
    }

    /// How far threads at `position` may run before they meet or pass others.
    #[inline]
    pub(super) fn horizon(&self, position: usize) -> usize {
        let in_the_way = self.0.iter().filter(|group| group.state == State::Ready || group.position >= position);
        in_the_way.map(|group| group.position).min().unwrap_or(usize::MAX)
    }

    /// Makes the groups in `state` ready, and says whether there were any.
    pub(super) fn wake(&mut self, state: State) -> bool {
        self.0.iter_mut().filter(|group| group.state == state).map(|group| group.state = State::Ready).count() > 0
    }
}
