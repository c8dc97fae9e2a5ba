//! The blocks that have started and are on no worker, and which of them runs next.
//!
//! They take turns in a ring, which alone lets every wait end. But along a chain of hand-overs a whole round might bring
//! only one block on, so a block that polls a place is also woken as soon as an atomic changes it.

use std::collections::{BTreeMap, BTreeSet, VecDeque};

use super::exec::Location;

pub(super) struct Suspended<T> {
    /// By ticket, each with the place that it polls.
    ring: BTreeMap<u64, (T, Option<Location>)>,
    tickets: u64,
    polling: BTreeSet<(Location, u64)>,
    woken: VecDeque<T>,
    /// Turns in the ring since a guest finished or new blocks were let in.
    fruitless_turns: usize,
    /// How many new blocks are to come before the ring goes on.
    newcomers: usize,
}

impl<T> Suspended<T> {
    pub(super) fn new() -> Suspended<T> {
        let (ring, polling, woken) = Default::default();
        Suspended { ring, tickets: 0, polling, woken, fruitless_turns: 0, newcomers: 0 }
    }

    pub(super) fn add(&mut self, block: T, polls: Option<Location>) {
        self.tickets += 1;
        self.ring.insert(self.tickets, (block, polls));
        self.polling.extend(polls.map(|location| (location, self.tickets)));
    }

    pub(super) fn add_woken(&mut self, block: T) {
        self.woken.push_back(block);
    }

    /// Wakes only one block, as a counter that all of them poll changes once for each.
    pub(super) fn wake(&mut self, location: Location) {
        if let Some(&(_, ticket)) = self.polling.range((location, 0)..=(location, u64::MAX)).next() {
            let block = self.remove(ticket);
            self.woken.extend(block);
        }
    }

    pub(super) fn next_woken(&mut self) -> Option<T> {
        self.woken.pop_front()
    }

    pub(super) fn next(&mut self) -> Option<T> {
        self.next_woken().or_else(|| self.next_in_ring())
    }

    /// `None` asks for a new block, while fewer than `most` are suspended. New ones come only after a whole round in
    /// vain, and then half as many again: few start without need, and a wait for all of them takes few rounds.
    pub(super) fn next_guest(&mut self, most: usize) -> Option<T> {
        let count = self.ring.len() + self.woken.len();
        if self.fruitless_turns >= count {
            (self.fruitless_turns, self.newcomers) = (0, count / 2 + 1);
        }
        if self.newcomers > 0 && count < most {
            self.newcomers -= 1;
            return None;
        }
        self.fruitless_turns += 1;
        self.next_in_ring().or_else(|| self.next_woken())
    }

    pub(super) fn note_finished(&mut self) {
        (self.fruitless_turns, self.newcomers) = (0, 0);
    }

    fn next_in_ring(&mut self) -> Option<T> {
        self.remove(*self.ring.first_key_value()?.0)
    }

    fn remove(&mut self, ticket: u64) -> Option<T> {
        let (block, polls) = self.ring.remove(&ticket)?;
        if let Some(location) = polls {
            self.polling.remove(&(location, ticket));
        }
        Some(block)
    }
}
