//! Turns PTX instructions into machine instructions on words, in SSA form.

mod arith;
mod control;
mod memory;
mod stage;

use std::collections::BTreeMap;

use rustc_hash::FxHashMap;
use smallvec::{SmallVec, smallvec};

use super::code::{Block, File, Function, Group, Instruction, Op, Operand, PARAMS, Reg, Special, Src, Unit};
use super::stage::Exchanges;
use crate::analysis::arrays::{Array, Place};
use crate::back::ptx::instruction::{self as ptx, Class, Hint, Opcode, Register, Ty};
use crate::back::ptx::{Kernel, param_layout};
use crate::ir::{FunctionKind, Name, Scalar, Span, Value};
use control::Label;
use memory::access;

/// A PTX operand as one word or two, low first. None has a modifier, and a 16-bit float has zeros above it.
type Words = SmallVec<[Src; 2]>;

#[derive(Clone, Copy)]
enum ArrayAddress {
    /// In its space.
    Known(u32),
    /// The loader leaves that of a global in the constant bank, at this offset.
    Loaded(u32),
}

struct Lowering<'a> {
    function: Function,
    span: Span,
    current: FxHashMap<Register, Words>,
    /// The factors of the 64-bit products of two words.
    products: FxHashMap<Register, [Src; 2]>,
    labels: FxHashMap<u32, Label>,
    is_reachable: bool,
    params: Vec<u32>,
    arrays: Vec<ArrayAddress>,
    /// The registers that one instruction can have.
    registers: usize,
    names: FxHashMap<Register, &'a Name>,
    /// Whether it is for the instruction set before sm_70.
    is_maxwell: bool,
    is_fragment: bool,
    exchanges: &'a Exchanges,
    /// By location, what the next exit hands over, and the op that wrote it.
    colours: BTreeMap<u32, (Words, Span)>,
}

/// Also gives the bytes of shared memory, static and dynamic.
pub(super) fn lower(kernel: &Kernel, exchanges: &Exchanges, registers: u32) -> (Function, u64) {
    let (arrays, shared_bytes) = array_addresses(kernel);
    let mut lowering = Lowering {
        function: Function { blocks: vec![Block::default()], ..Function::default() },
        span: kernel.function.span,
        current: FxHashMap::default(),
        products: FxHashMap::default(),
        labels: control::labels(&kernel.code),
        is_reachable: true,
        params: param_layout(&kernel.function.params).map(|bytes| PARAMS + bytes.start as u32).collect(),
        arrays,
        registers: registers as usize,
        names: names(kernel),
        is_maxwell: kernel.arch.sm < 70,
        is_fragment: kernel.function.kind == FunctionKind::Fragment,
        exchanges,
        colours: BTreeMap::new(),
    };
    for instruction in &kernel.code {
        lowering.span = instruction.span;
        if lowering.is_reachable || matches!(instruction.opcode, Opcode::Label(_)) {
            lowering.instruction(instruction);
        }
    }
    if lowering.is_reachable {
        lowering.exit();
    }
    lowering.function.connect();
    (lowering.function, shared_bytes)
}

/// Where several values share a register, the first one names it.
fn names(kernel: &Kernel) -> FxHashMap<Register, &Name> {
    let named = |(index, location): (usize, &ptx::Operand)| {
        let name = kernel.function.values.name(Value(index as u32));
        Some((location.register()?, name)).filter(|_| *name != Name::None)
    };
    kernel.locations.iter().enumerate().rev().filter_map(named).collect()
}

/// Dynamic shared memory follows the static arrays.
fn array_addresses(kernel: &Kernel) -> (Vec<ArrayAddress>, u64) {
    let arrays = &kernel.arrays;
    let alignment = arrays.dynamic().map(|(array, _)| array.alignment).max().unwrap_or(1);
    let dynamic = arrays.bytes(Place::Shared).next_multiple_of(alignment);
    let after_params =
        PARAMS + param_layout(&kernel.function.params).last().map_or(0, |last| last.end.next_multiple_of(8) as u32);
    let address = |array: &Array| match array.place {
        Place::Global(position) => ArrayAddress::Loaded(after_params + 8 * position),
        Place::Dynamic(_) | Place::Shared | Place::Local => ArrayAddress::Known(dynamic as u32),
    };
    let mut addresses: Vec<_> = arrays.list.iter().map(address).collect();
    for (array, end) in arrays.ends(Place::Shared).chain(arrays.ends(Place::Local)) {
        addresses[arrays.position(array.value)] = ArrayAddress::Known((end - array.bytes) as u32);
    }
    (addresses, dynamic + arrays.dynamic_bytes())
}

fn scalar(ty: Ty) -> Scalar {
    match ty {
        Ty::Float(16) => Scalar::F16,
        Ty::Float(64) => Scalar::F64,
        Ty::Float(_) | Ty::Tf32 => Scalar::F32,
        Ty::Bf16 => Scalar::Bf16,
        Ty::Signed(bits) => Scalar::int(bits, true),
        Ty::Bits(bits) | Ty::Unsigned(bits) => Scalar::int(bits, false),
        Ty::Pred => Scalar::Bool,
        Ty::None => Scalar::U32,
    }
}

fn word_count(ty: Scalar) -> usize {
    ty.bits().div_ceil(32) as usize
}

impl Lowering<'_> {
    fn push(&mut self, instruction: Instruction) {
        let last = self.function.blocks.len() - 1;
        self.function.blocks[last].instructions.push(instruction);
    }

    fn effect(&mut self, op: Op, srcs: impl IntoIterator<Item = Src>) {
        self.push(Instruction::new(op, &[], srcs, self.span));
    }

    fn value(&mut self, file: File, op: Op, srcs: impl IntoIterator<Item = Src>) -> Reg {
        let value = self.function.values.add(file);
        self.push(Instruction::new(op, &[value], srcs, self.span));
        value
    }

    fn word<const N: usize>(&mut self, op: Op, srcs: [&Src; N]) -> Src {
        self.value(File::Gpr, op, srcs.map(Src::clone)).into()
    }

    fn predicate<const N: usize>(&mut self, op: Op, srcs: [&Src; N]) -> Src {
        self.value(File::Pred, op, srcs.map(Src::clone)).into()
    }

    /// An instruction whose result is a group of `count` words, and which uses up `scratch` more registers.
    fn wide(&mut self, op: Op, count: usize, scratch: usize, srcs: impl IntoIterator<Item = Src>) -> Words {
        let mut instruction = Instruction::new(op, &[], srcs, self.span);
        for size in std::iter::once(count).chain(std::iter::repeat_n(1, scratch)) {
            instruction.dsts.push((0..size).map(|_| self.function.values.add(File::Gpr)).collect());
        }
        let words = instruction.dsts[0].iter().map(|&value| value.into()).collect();
        self.push(instruction);
        words
    }

    /// Words as one source.
    fn group(&mut self, words: &[Src]) -> Src {
        if let [word] = words {
            return word.clone();
        }
        let in_register = |word: &Src| word.as_reg().unwrap_or_else(|| self.value(File::Gpr, Op::Copy, [word.clone()]));
        words.iter().map(in_register).collect::<Group>().into()
    }

    /// `ty` is that of an immediate.
    fn words(&mut self, operand: ptx::Operand, ty: Scalar) -> Words {
        let split = |bits: u64| (0..word_count(ty)).map(|word| Src::from((bits >> (32 * word)) as u32)).collect();
        let constant = |offset: u32| Src::plain(Operand::Constant(offset));
        let constants = |offset: u32| (0..word_count(ty) as u32).map(|word| constant(offset + 4 * word)).collect();
        match operand {
            ptx::Operand::Register(register) | ptx::Operand::Memory(register, _) => self.read(register),
            ptx::Operand::Int(bits) if ty == Scalar::Bool => smallvec![(bits != 0).into()],
            ptx::Operand::Int(bits) => split(bits as u64),
            ptx::Operand::F32(bits) => split(bits.into()),
            ptx::Operand::F64(bits) => split(bits),
            ptx::Operand::Array(position) => match self.arrays[position as usize] {
                ArrayAddress::Known(address) => split(address.into()),
                ArrayAddress::Loaded(offset) => constants(offset),
            },
            ptx::Operand::Param(position) => constants(self.params[position as usize]),
            ptx::Operand::Special(ptx::Special::Ntid, dim) => smallvec![constant(dim.of([0, 4, 8]))],
            ptx::Operand::Special(ptx::Special::Nctaid, dim) => smallvec![constant(dim.of([12, 16, 20]))],
            ptx::Operand::Special(ptx::Special::Tid, dim) => smallvec![self.word(Op::S2R(Special::Thread(dim)), [])],
            ptx::Operand::Special(ptx::Special::Ctaid, dim) => smallvec![self.word(Op::S2R(Special::Block(dim)), [])],
            ptx::Operand::LaneId => smallvec![self.word(Op::S2R(Special::Lane), [])],
        }
    }

    /// A register that was never written is one that only dead code reads.
    fn read(&self, register: Register) -> Words {
        self.current.get(&register).cloned().unwrap_or_else(|| match register.class {
            Class::Pred => smallvec![false.into()],
            Class::Half | Class::Word | Class::Float => smallvec![Src::ZERO],
            Class::Long | Class::Double => smallvec![Src::ZERO; 2],
        })
    }

    fn instruction(&mut self, instruction: &ptx::Instruction) {
        let ty = scalar(if let Opcode::Convert(from, _) = instruction.opcode { from } else { instruction.ty });
        let type_at = |position: usize| match (instruction.opcode, position) {
            (Opcode::Select, 2) | (Opcode::Vote(_), 0) => Scalar::Bool,
            (Opcode::Vote(_), _) => Scalar::U32,
            _ => ty,
        };
        let first_new = self.function.values.count;
        let operands = instruction.operands.iter().enumerate();
        let operands: Vec<Words> =
            operands.map(|(position, &operand)| self.words(operand, type_at(position))).collect();
        let words = self.select(instruction, ty, &operands);
        let each = words.len() / instruction.results.len().max(1);
        for (&result, words) in instruction.results.iter().zip(words.chunks(each.max(1))) {
            self.define(result, words.into(), first_new);
        }
    }

    /// The values from `first_new` on take the register's name.
    fn define(&mut self, register: Register, words: Words, first_new: usize) {
        if let Some(&name) = self.names.get(&register) {
            let new = words.iter().flat_map(Src::regs).map(|value| value.index()).filter(|&index| index >= first_new);
            self.function.values.names.extend(new.map(|index| (index, name.clone())));
        }
        self.current.insert(register, words);
    }

    /// Gives the words of all the instruction's results.
    fn select(&mut self, from: &ptx::Instruction, ty: Scalar, operands: &[Words]) -> Words {
        match from.opcode {
            Opcode::Label(label) => self.label(label),
            Opcode::Branch(label) => self.branch(label, from.guard),
            Opcode::Return => self.exit(),
            Opcode::Stage(exchange) => return self.exchange(exchange, ty, from.results.len(), operands),
            Opcode::BlockBarrier => self.effect(Op::Bar, low_words::<1>(operands).map(Src::clone)),
            Opcode::WarpBarrier => self.effect(Op::WarpSync, low_words::<1>(operands).map(Src::clone)),
            Opcode::Fence(scope) => self.effect(Op::MemBar(scope), []),
            Opcode::CopyCommit => self.effect(Op::LdGDepBar, []),
            Opcode::CopyWait => {
                let [groups] = low_words(operands);
                self.effect(Op::DepBar(groups.as_immediate().unwrap_or(0)), []);
            }
            Opcode::CopyAsync => self.copy_async(from, ty, operands),
            Opcode::Store(space, hint) => self.store(access(from, space, hint, ty), ty, operands),
            Opcode::Load(space, hint) => {
                return self.load(access(from, space, hint, ty), ty, from.results.len(), operands);
            }
            Opcode::Atomic(space, kind, _) => {
                return self.atomic(Op::Atom(access(from, space, Hint::None, ty), kind, ty), from, ty, operands);
            }
            Opcode::CompareAndSwap(space, _) => {
                return self.atomic(Op::AtomCas(access(from, space, Hint::None, ty)), from, ty, operands);
            }
            Opcode::ActiveMask => return smallvec![self.word(Op::ActiveMask, [])],
            Opcode::Vote(vote) => {
                let file = if ty == Scalar::Bool { File::Pred } else { File::Gpr };
                return smallvec![
                    self.value(file, Op::Vote(vote.kind()), low_words::<2>(operands).map(Src::clone)).into()
                ];
            }
            Opcode::Shuffle(mode) => {
                let [value, distance, _last_lane, mask] = low_words(operands);
                return smallvec![self.word(Op::Shfl(mode), [value, distance, mask])];
            }
            Opcode::Reduce(how) => return smallvec![self.word(Op::Redux(how, ty), low_words::<2>(operands))],
            Opcode::MatchAny => {
                return smallvec![self.word(Op::Vote(crate::ir::OpKind::MatchAny), low_words::<2>(operands))];
            }
            Opcode::MatrixMultiply => return self.matrix_multiply(operands),
            Opcode::Mov => return self.mov(from.results.len(), operands),
            Opcode::ToGlobal | Opcode::LoadParam => return self.mov(1, operands),
            Opcode::ExtractField => return self.extract_field(ty, operands),
            Opcode::InsertField => return self.insert_field(operands),
            Opcode::Select => return self.choose(operands),
            Opcode::Compare(relation) => {
                let [a, b] = named(operands);
                return smallvec![self.compare(relation, ty, a, b)];
            }
            Opcode::Convert(_, rounding) => return self.convert(from, ty, rounding, only(operands)),
            Opcode::MultiplyWide => return self.multiply_wide(from, operands),
            Opcode::MultiplyAdd => {
                let [a, b, c] = named(operands);
                return self.multiply_add(a, b, c);
            }
            Opcode::Intrinsic(intrinsic) => return self.intrinsic(intrinsic, only(operands)),
            Opcode::ReciprocalRoot => return self.special(Unit::Rsq, only(operands)),
            Opcode::Reciprocal(rounding) => return self.reciprocal(rounding, ty, only(operands)),
            Opcode::Arith(alu, rounding) => return self.arithmetic(from, alu, rounding, ty, operands),
        }
        Words::new()
    }
}

/// The operands of an instruction that has so many, to be given names.
fn named<const N: usize>(operands: &[Words]) -> [&Words; N] {
    <&[Words; N]>::try_from(operands).expect("as many operands as the instruction takes").each_ref()
}

fn only(operands: &[Words]) -> &Words {
    let [operand] = named(operands);
    operand
}

fn low_words<const N: usize>(operands: &[Words]) -> [&Src; N] {
    named(operands).map(|words| &words[0])
}
