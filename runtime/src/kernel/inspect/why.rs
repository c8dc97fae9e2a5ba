//! Tells how a value came to be: first the path that explains a NaN or an infinity, then a tree of operands.

use std::collections::{BTreeMap, VecDeque};
use std::ops::Range;

use rustc_hash::FxHashMap;

use super::history::{History, Place, Stamp};
use super::steps::{Explained, Lead, Role, Step};
use crate::kernel::arrays::Home;
use crate::kernel::{Error, Kernel, Options, Outcome};

/// Without a depth, the tree has so many levels and steps, or fewer where it follows a path.
const SHORT: (usize, usize) = (7, 24);
const SHORT_AFTER_A_PATH: (usize, usize) = (2, 8);
const MOST_STEPS: usize = 10_000;
/// After so many steps through one instruction, a path leaps to the first trip that gave such a value.
const PATIENCE: u64 = 200;
const TOO_FAR: &str = "what came before is too far back to replay";

impl Kernel<'_> {
    /// How some scalars in a parameter's buffer got their last values: the first that is not finite, or else each. There
    /// is no step for one that nothing wrote.
    ///
    /// Without a `depth`, addresses and earlier trips of a loop are left out.
    pub fn why(
        &self,
        run: &Outcome,
        (parameter, positions): (usize, Range<usize>),
        depth: Option<usize>,
        options: &Options,
    ) -> Result<Vec<Step>, Error> {
        let Some(buffer) = self.buffer(parameter, Some(run)) else { return Ok(Vec::new()) };
        let (home, scalar) = (Home::Buffer(self.setup.home(parameter)), buffer.scalar());
        let lead = |at, stamp| Lead {
            stamp,
            place: Place::Cell(home, at, usize::MAX),
            scalar,
            bits: buffer.get(at),
            role: Role::Data,
        };
        let odd = positions.clone().find(|&at| lead(at, Stamp::default()).oddness() > 0);
        let (mut history, mut steps) = (History::new(self, run.replay, options)?, Vec::new());
        for position in odd.map_or(positions, |odd| odd..odd + 1) {
            if let Some(writer) = self.writer(run, (parameter, position), options)? {
                steps.extend(history.derivation(lead(position, writer.stamp), depth)?);
            }
        }
        Ok(steps)
    }
}

impl History<'_> {
    pub(super) fn derivation(&mut self, lead: Lead, depth: Option<usize>) -> Result<Vec<Step>, Error> {
        let Some(first) = self.explain(lead)? else {
            return Err(Error::Launch("it lies too far back to replay".to_owned()));
        };
        let (mut steps, origin) = self.path(first, lead)?;
        let (levels, most) =
            depth.map_or(if lead.oddness() > 0 { SHORT_AFTER_A_PATH } else { SHORT }, |depth| (depth, MOST_STEPS));
        steps.extend(self.tree(origin, levels, most, depth.is_some())?);
        Ok(steps)
    }

    /// Follows a NaN back to the op that made it, and on along an infinity that it came of. Gives the steps before the
    /// last, and that. An op that comes again and again is kept the first and the last time.
    fn path(&mut self, mut last: Explained, mut lead: Lead) -> Result<(Vec<Step>, Explained), Error> {
        // The steps by their number on the whole path; and for each instruction, its last number and its count.
        let (mut kept, mut visits) = (BTreeMap::<u64, Step>::new(), FxHashMap::<usize, (u64, u64)>::default());
        for number in 0.. {
            let oddest =
                last.leads.iter().rev().max_by_key(|lead| lead.oddness()).filter(|next| next.oddness() > 0).copied();
            if oddest.map_or(0, |next| next.oddness()) < lead.oddness() && last.step.note.is_none() {
                let made = if lead.oddness() == 2 { "the NaN" } else { "the infinity" };
                last.step.note = Some(format!("{made} starts here"));
            }
            let Some(mut next) = oddest.filter(|_| lead.oddness() > 0) else {
                return Ok((with_gaps(kept, number), last));
            };
            let (previous, count) = visits.entry(last.position).or_default();
            if *count >= 2 && kept.get(previous).is_some_and(|step| step.note.is_none()) {
                kept.remove(previous);
            }
            (*previous, *count) = (number, *count + 1);
            let is_leap = *count == PATIENCE && self.leap(&last, &mut next)?;
            let Some(explained) = self.explain(next)? else {
                (last.step.note, last.leads) = (Some(TOO_FAR.to_owned()), Vec::new());
                return Ok((with_gaps(kept, number), last));
            };
            if is_leap {
                // The trips that it had come to are of no more interest than the others.
                let stale = |(previous, count): &(u64, u64)| (*count >= 2).then_some(*previous);
                visits.values().filter_map(stale).for_each(|previous| _ = kept.remove(&previous));
            } else {
                kept.insert(number, last.step);
            }
            (last, lead) = (explained, next);
        }
        unreachable!("time runs out before the numbers do")
    }

    /// Makes `next` the first of the values that the instruction has given its thread since it last gave a finite one.
    fn leap(&self, from: &Explained, next: &mut Lead) -> Result<bool, Error> {
        let subject @ Lead { place: Place::Register(register, thread), .. } = from.subject else { return Ok(false) };
        let is_alike = |bits| Lead { bits, ..subject }.oddness() == subject.oddness();
        let first = self.streak((from.position, subject.stamp), (register, thread), is_alike)?;
        Ok(first.map(|(stamp, bits)| *next = Lead { stamp, bits, ..subject }).is_some())
    }

    /// Grows level by level, so that a limit on the steps cuts the furthest, and is then listed branch by branch.
    fn tree(&mut self, root: Explained, levels: usize, most: usize, in_full: bool) -> Result<Vec<Step>, Error> {
        // Each with its parent and its children.
        let mut nodes: Vec<(Explained, Option<usize>, Vec<usize>)> = vec![(root, None, Vec::new())];
        let mut open = VecDeque::from([0]);
        while let Some(parent) = open.pop_front() {
            let depth = nodes[parent].0.step.depth + 1;
            let is_wanted = |lead: &Lead| lead.role == Role::Data || in_full && lead.role == Role::Detail;
            for lead in std::mem::take(&mut nodes[parent].0.leads).into_iter().filter(is_wanted) {
                if depth > levels
                    || nodes.len() >= most
                    || lead.stamp.tick == 0
                    || !self.explained.insert((lead.stamp, lead.place))
                {
                    continue;
                }
                let Some(mut child) = self.explain(lead)? else {
                    nodes[parent].0.step.note = Some(TOO_FAR.to_owned());
                    continue;
                };
                let mut ancestors = std::iter::successors(Some(parent), |&node| nodes[node].1);
                if !in_full && ancestors.any(|node| nodes[node].0.position == child.position) {
                    (child.step.note, child.leads) = (Some("and so on, back through the loop".to_owned()), Vec::new());
                }
                child.step.depth = depth;
                let number = nodes.len();
                nodes[parent].2.push(number);
                nodes.push((child, Some(parent), Vec::new()));
                open.push_back(number);
            }
        }
        let (mut steps, mut pending) = (Vec::new(), vec![0]);
        while let Some(node) = pending.pop() {
            steps.push(nodes[node].0.step.clone());
            pending.extend(nodes[node].2.iter().rev());
        }
        Ok(steps)
    }
}

/// Notes where steps are left out. `end` is the number of the step that follows them.
fn with_gaps(kept: BTreeMap<u64, Step>, end: u64) -> Vec<Step> {
    let followers: Vec<u64> = kept.keys().copied().skip(1).chain([end]).collect();
    let noted = |((number, step), next): ((u64, Step), u64)| {
        let gap = (next > number + 1).then(|| "then the same in earlier trips".to_owned());
        Step { note: [step.note, gap].into_iter().flatten().reduce(|first, second| first + "; " + &second), ..step }
    };
    kept.into_iter().zip(followers).map(noted).collect()
}
