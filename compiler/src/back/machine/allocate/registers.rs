//! The table of what each register holds, and the choice of registers for one instruction.

use std::cell::Cell;
use std::collections::VecDeque;
use std::ops::Range;

use enum_map::EnumMap;
use rustc_hash::{FxHashMap, FxHashSet};
use smallvec::SmallVec;

use super::hints::{Hints, reads_late};
use super::{Budget, slot_of};
use crate::back::machine::code::{File, Instruction, Op, Reg, Src};
use crate::back::machine::liveness::Liveness;

/// How many ops that read late are remembered, and for how many instructions.
const LATE_READERS: usize = 5;
const LATE_REACH: usize = 16;

#[derive(Clone, Copy, Default)]
struct Register {
    holder: Option<Reg>,
    /// Its holder is in place for the current instruction, and may not move.
    is_read: bool,
    /// The current instruction reads its holder for the last time.
    is_freed: bool,
    is_written: bool,
}

pub(super) struct Registers<'a> {
    liveness: &'a Liveness,
    hints: Hints,
    /// The general file starts at the size that the live values need, and grows if groups do not fit.
    files: EnumMap<File, Vec<Register>>,
    budget: Budget,
    /// The register that each value was last in.
    last_places: Vec<Option<u8>>,
    /// Each stays true until the position passes it.
    next_uses: Vec<Cell<usize>>,
    spilled: FxHashSet<Reg>,
    position: usize,
    /// Where the values that move for the current instruction come from.
    origins: SmallVec<[(Reg, Reg); 8]>,
    /// Values that lost their register to the current instruction.
    displaced: Vec<Reg>,
    /// The latest ops of the block that read late: the position and the registers of each.
    late_reads: VecDeque<(usize, SmallVec<[Reg; 4]>)>,
    /// The general registers beside a part of a group, each with the part that is still to come.
    promises: FxHashMap<usize, Reg>,
}

impl<'a> Registers<'a> {
    pub(super) fn new(values: usize, budget: Budget, liveness: &'a Liveness, hints: Hints) -> Self {
        let size_of = |file: File| match file {
            File::Gpr => budget.wanted.clamp(2, budget.limit),
            File::Ugpr | File::Pred | File::Upred | File::Carry => file.size(),
            File::Bar | File::Mem => 0,
        };
        Registers {
            liveness,
            hints,
            files: EnumMap::from_fn(|file| vec![Register::default(); size_of(file) as usize]),
            budget,
            last_places: vec![None; values],
            next_uses: vec![Cell::new(0); values],
            spilled: FxHashSet::default(),
            position: 0,
            origins: SmallVec::new(),
            displaced: Vec::new(),
            late_reads: VecDeque::new(),
            promises: FxHashMap::default(),
        }
    }

    pub(super) fn into_spilled(self) -> FxHashSet<Reg> {
        self.spilled
    }

    pub(super) fn enter(&mut self, contents: impl Iterator<Item = (Reg, Reg)>) {
        self.files.values_mut().for_each(|file| file.fill(Register::default()));
        self.late_reads.clear();
        contents.for_each(|(value, place)| self.hold(value, place.index()));
    }

    /// Each value that is in a register, with that register.
    pub(super) fn contents(&self) -> Vec<(Reg, Reg)> {
        let held = self.files.values().flat_map(|file| file.iter().enumerate());
        held.filter_map(|(at, register)| register.holder.map(|value| (value, Reg::new(value.file(), at)))).collect()
    }

    pub(super) fn place_of(&self, value: Reg) -> Option<Reg> {
        let at = usize::from(self.last_places[value.index()]?);
        (self.files[value.file()][at].holder == Some(value)).then(|| Reg::new(value.file(), at))
    }

    fn hold(&mut self, value: Reg, at: usize) {
        self.files[value.file()][at].holder = Some(value);
        let is_new = self.last_places[value.index()].replace(at as u8).is_none();
        if let Some(group) = self.hints.groups.get(&value).filter(|_| is_new) {
            self.promises.retain(|_, to| *to != value);
            let start = at.wrapping_sub(group.iter().position(|&part| part == value).unwrap_or(0));
            let to_come = group.iter().enumerate().filter(|(_, part)| self.last_places[part.index()].is_none());
            self.promises.extend(to_come.map(|(offset, &part)| (start.wrapping_add(offset), part)));
        }
    }

    fn is_free(&self, file: File, at: usize) -> bool {
        let is_free = |register: &Register| register.holder.is_none() && !register.is_written;
        (file, at) != (File::Gpr, self.budget.scratch) && self.files[file].get(at).is_some_and(is_free)
    }

    fn grow(&mut self, file: File) -> bool {
        let can = file == File::Gpr && self.files[File::Gpr].len() < self.budget.limit as usize;
        self.files[File::Gpr].extend(can.then(Register::default));
        can
    }

    fn free_register(&mut self, file: File) -> Option<usize> {
        let size = self.files[file].len();
        (0..size).find(|&at| self.is_free(file, at)).or_else(|| self.grow(file).then_some(size))
    }

    /// A phi takes the register of its first source if it can. One that finds none lives in memory.
    pub(super) fn place_phis(&mut self, phis: &[Reg], wish: impl Fn(usize) -> Option<Reg>) {
        for (position, &phi) in phis.iter().enumerate() {
            if let Some(place) =
                wish(position).filter(|place| place.file() == phi.file() && self.is_free(phi.file(), place.index()))
            {
                self.hold(phi, place.index());
            }
        }
        let wide_first =
            phis.iter().filter(|phi| self.hints.groups.contains_key(phi)).chain(phis).copied().collect::<Vec<_>>();
        for phi in wide_first {
            if self.place_of(phi).is_none() {
                let hinted = self.hinted(phi).filter(|&at| self.is_free(phi.file(), at));
                match hinted.or_else(|| self.free_register(phi.file())) {
                    Some(at) => self.hold(phi, at),
                    None => _ = self.spilled.insert(phi),
                }
            }
        }
    }

    /// The register of its colour or its phi, or its place beside the rest of its group, or in a free window for that group.
    fn hinted(&self, value: Reg) -> Option<usize> {
        if let Some(&at) = self.hints.colours.get(&value).filter(|_| value.file() == File::Gpr) {
            return Some(at);
        }
        let last_place = |value: &Reg| self.last_places[value.index()].map(usize::from);
        self.hints.phis.get(&value).filter(|phi| phi.file() == value.file()).and_then(last_place).or_else(|| {
            let group = self.hints.groups.get(&value)?;
            let (own, size) = (group.iter().position(|&member| member == value)?, group.len().next_power_of_two());
            let mut placed =
                group.iter().enumerate().filter_map(|(at, &member)| self.place_of(member)?.index().checked_sub(at));
            let is_open = |at: usize| {
                self.is_free(File::Gpr, at)
                    || self.files[File::Gpr].get(at).is_some_and(|register| register.is_freed && !register.is_written)
            };
            let open = || {
                let mut starts =
                    (0..self.files[File::Gpr].len()).step_by(size).filter(|&start| (start..start + size).all(is_open));
                starts
                    .clone()
                    .find(|&start| !group.iter().zip(start..).any(|(&part, at)| self.is_avoided(part, at)))
                    .or_else(|| starts.next())
            };
            Some(placed.find(|start| start % size == 0).or_else(open)? + own)
        })
    }

    /// Whether the value should rather get another register. As in ptxas, the sources of ops that read late keep clear
    /// of each other, and a stored word of the bank of its address. That is why a small kernel takes more registers
    /// than are ever live.
    fn is_avoided(&self, value: Reg, at: usize) -> bool {
        let recent = self.late_reads.iter().filter(|(position, _)| self.position - position <= LATE_REACH);
        let is_being_read = || recent.flat_map(|(_, regs)| regs).any(|&reg| reg == Reg::new(File::Gpr, at));
        let is_ill_placed =
            |&is_stored: &bool| is_stored && self.budget.parts_banks && at.is_multiple_of(2) || is_being_read();
        let is_promised = self.promises.get(&at).is_some_and(|&to| to != value);
        value.file() == File::Gpr && (is_promised || self.hints.read_late.get(&value).is_some_and(is_ill_placed))
    }

    fn distance(&self, value: Reg) -> usize {
        let next = &self.next_uses[value.index()];
        if next.get() < self.position {
            next.set(self.liveness.next_use(value, self.position - 1).unwrap_or(usize::MAX));
        }
        next.get() - self.position
    }

    /// The aligned window of least cost, where `cost` prices each register or rules it out.
    fn window(
        &mut self,
        group: &[Reg],
        wish: Option<usize>,
        cost: impl Fn(&Self, Register, Reg) -> Option<usize>,
    ) -> Range<usize> {
        let (file, size) = (group[0].file(), group.len());
        loop {
            let registers = &self.files[file];
            let price = |start: usize| -> Option<usize> {
                let is_allowed = file != File::Gpr || !(start..start + size).contains(&self.budget.scratch);
                let window = registers.get(start..start + size).filter(|_| is_allowed)?;
                let sum: Option<usize> =
                    window.iter().zip(group).map(|(&register, &value)| cost(self, register, value)).sum();
                let is_avoided =
                    || wish != Some(start) && group.iter().zip(start..).any(|(&value, at)| self.is_avoided(value, at));
                sum.map(|sum| sum + usize::from(sum == 0 && is_avoided()))
            };
            let alignment = size.next_power_of_two();
            let mut starts =
                wish.filter(|start| start % alignment == 0).into_iter().chain((0..registers.len()).step_by(alignment));
            let cheapest = starts.clone().filter_map(|start| Some((price(start)?, start)));
            if let Some(start) = starts.find(|&start| price(start) == Some(0)).or_else(|| Some(cheapest.min()?.1)) {
                return start..start + size;
            }
            assert!(self.grow(file), "the least register limit has room for any one instruction");
        }
    }

    /// Moving a value costs less the later it is needed, since it may have to be spilled.
    fn eviction(&self, value: Reg) -> usize {
        const FAR: usize = 1 << 12;
        2 * FAR - self.distance(value).min(FAR)
    }

    /// Takes a value out of its register, or out of memory, to put it somewhere else.
    fn lift(&mut self, value: Reg) {
        let place = self.place_of(value);
        if !self.origins.iter().any(|origin| origin.0 == value) {
            self.origins.push((value, place.unwrap_or(slot_of(value))));
        }
        if let Some(place) = place {
            self.files[value.file()][place.index()].holder = None;
        }
        self.displaced.retain(|&other| other != value);
    }

    fn displace(&mut self, file: File, at: usize) {
        if let Some(holder) = self.files[file][at].holder {
            self.lift(holder);
            self.displaced.push(holder);
        }
    }

    fn gather(&mut self, group: &[Reg], survives: &dyn Fn(Reg) -> bool) {
        let wish = self.place_of(group[0]).map(Reg::index);
        let window = match wish {
            Some(at) if group.len() == 1 => at..at + 1,
            _ => self.window(group, wish, |this, register, value| match register.holder {
                Some(holder) if holder == value => Some(0),
                _ if register.is_read => None,
                Some(holder) => Some(this.eviction(holder)),
                None => Some(usize::from(group.len() > 1)),
            }),
        };
        for (at, &value) in window.zip(group) {
            if self.place_of(value).map(Reg::index) != Some(at) {
                self.lift(value);
                self.displace(value.file(), at);
                self.hold(value, at);
            }
            let register = &mut self.files[value.file()][at];
            (register.is_read, register.is_freed) = (true, !survives(value));
        }
    }

    fn reserve(&mut self, group: &[Reg]) -> Range<usize> {
        let file = group[0].file();
        let window = self.window(group, self.hinted(group[0]), |this, register, _| match register.holder {
            _ if register.is_written || register.is_read && !register.is_freed => None,
            Some(holder) if !register.is_freed => Some(this.eviction(holder)),
            _ => Some(0),
        });
        for at in window.clone() {
            if !self.files[file][at].is_freed {
                self.displace(file, at);
            }
            self.files[file][at].is_written = true;
        }
        window
    }

    /// Finds a register for a displaced value, or spills whichever value is needed last.
    fn relocate(&mut self, value: Reg) {
        let file = value.file();
        if let Some(at) = self.free_register(file) {
            return self.hold(value, at);
        }
        let idle = self.files[file].iter().enumerate().filter(|(_, register)| !register.is_read);
        let latest = idle
            .filter_map(|(at, register)| Some((at, register.holder?)))
            .max_by_key(|&(_, other)| self.distance(other));
        match latest.filter(|&(_, other)| self.distance(other) > self.distance(value)) {
            Some((at, other)) => {
                self.spilled.insert(other);
                self.hold(value, at);
            }
            None => _ = self.spilled.insert(value),
        }
    }

    /// Gives an instruction its registers, and returns the parallel copy that must come before it.
    pub(super) fn assign(
        &mut self,
        instruction: &mut Instruction,
        position: usize,
        survives: &dyn Fn(Reg) -> bool,
    ) -> Option<Instruction> {
        self.position = position.max(1);
        let mut groups: SmallVec<[&[Reg]; 4]> =
            instruction.srcs.iter().map(Src::regs).filter(|group| !group.is_empty()).collect();
        groups.extend(instruction.guard.as_ref().map(|guard| std::slice::from_ref(&guard.0)));
        groups.sort_by_key(|group| std::cmp::Reverse(group.len()));
        groups.into_iter().for_each(|group| self.gather(group, survives));
        let windows: SmallVec<[Range<usize>; 2]> = instruction.dsts.iter().map(|group| self.reserve(group)).collect();
        while let Some(value) = self.displaced.pop() {
            self.relocate(value);
        }
        let moved = std::mem::take(&mut self.origins).into_iter();
        let (dsts, srcs): (Vec<Reg>, Vec<Src>) =
            moved.filter_map(|(value, from)| Some((self.place_of(value)?, from.into()))).unzip();
        instruction.rename_reads(|value| self.place_of(value).expect("a gathered source"));
        for place in instruction.reads() {
            let register = &mut self.files[place.file()][place.index()];
            *register = Register { holder: register.holder.filter(|_| !register.is_freed), ..Register::default() };
        }
        if reads_late(instruction.op) {
            self.late_reads.push_front((self.position, instruction.reads().collect()));
            self.late_reads.truncate(LATE_READERS);
        }
        let mut places = windows.into_iter().flatten();
        instruction.rename_writes(|value| {
            let at = places.next().expect("a register for each result");
            self.files[value.file()][at] = Register::default();
            if survives(value) {
                self.hold(value, at);
            }
            Reg::new(value.file(), at)
        });
        (!dsts.is_empty()).then(|| Instruction::new(Op::ParallelCopy, &dsts, srcs, instruction.span))
    }
}
