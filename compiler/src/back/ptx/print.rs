//! The text of instructions and entries.

use std::fmt::{self, Display, Formatter, Write};
use std::sync::Arc;

use super::instruction::{
    Alu, Class, Hint, Instruction, Opcode, Operand, Register, Rounding, Special, Ty, shuffle_suffix,
};
use super::signature::carrier;
use super::{DYNAMIC_SHARED, Kernel};
use crate::analysis::arrays::{Arrays, Place};
use crate::ir::view::VoteOp;
use crate::ir::{AtomicKind, Cache, Eviction, Global, Listing, Predicate, Scope, Space};
use crate::passes::Intrinsic;

const LONG_LINE_BYTES: usize = 36;

pub(super) fn listing(kernel: &Kernel, max_registers: Option<u32>) -> Listing {
    let (mut listing, function) = (Listing::default(), &kernel.function);
    let (origin, lines) = (Some(function.span), kernel.code.len() + function.params.len() + 16);
    listing.reserve(lines, lines * LONG_LINE_BYTES);
    listing.line(origin, format_args!(".visible .entry {}(", function.name));
    for (position, ty) in function.params.iter().enumerate() {
        let comma = if position + 1 < function.params.len() { "," } else { "" };
        listing.line(origin, format_args!("    .param {} param{position}{comma}", Ty::of(carrier(ty))));
    }
    listing.line(origin, ")");
    if let Some([x, y, z]) = kernel.launch_bounds {
        listing.line(origin, format_args!(".maxntid {x}, {y}, {z}"));
    }
    if let Some(count) = max_registers {
        listing.line(origin, format_args!(".maxnreg {count}"));
    }
    listing.line(origin, "{");
    for (class, count) in kernel.registers.into_iter().filter(|&(_, count)| count > 0) {
        listing.line(origin, format_args!("    .reg {} {}<{count}>;", class.ty(), prefix(class)));
    }
    for (position, array) in kernel.arrays.list.iter().enumerate() {
        let space = match array.place {
            Place::Shared => "shared",
            Place::Local => "local",
            Place::Dynamic(_) | Place::Global(_) => continue,
        };
        let (alignment, bytes) = (array.alignment, array.bytes);
        let line = format_args!("    .{space} .align {alignment} .b8 __choir_{space}{position}[{bytes}];");
        listing.line(Some(array.span), line);
    }
    for instruction in &kernel.code {
        listing.write_line(Some(instruction.span), |text| {
            Line { instruction, arrays: &kernel.arrays, globals: &function.globals, text }.write()
        });
    }
    listing.line(origin, "}");
    listing
}

pub(super) fn location(text: &mut String, line: u32, column: u32) {
    text.push_str("    .loc 1 ");
    number(text, line);
    text.push(' ');
    number(text, column);
}

#[inline]
fn number(text: &mut String, value: impl itoa::Integer) {
    text.push_str(itoa::Buffer::new().format(value));
}

fn prefix(class: Class) -> &'static str {
    match class {
        Class::Pred => "%p",
        Class::Half => "%h",
        Class::Word => "%r",
        Class::Long => "%rd",
        Class::Float => "%f",
        Class::Double => "%fd",
    }
}

fn register(text: &mut String, register: Register) {
    text.push_str(prefix(register.class));
    number(text, register.number);
}

fn type_suffix(text: &mut String, ty: Ty) {
    let (letter, bits) = match ty {
        Ty::None => return,
        Ty::Pred => return text.push_str(".pred"),
        Ty::Bits(bits) => (".b", bits),
        Ty::Unsigned(bits) => (".u", bits),
        Ty::Signed(bits) => (".s", bits),
        Ty::Float(bits) => (".f", bits),
        Ty::Bf16 => (".bf", 16),
        Ty::Tf32 => (".tf", 32),
    };
    text.push_str(letter);
    number(text, bits);
}

impl Display for Ty {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        let mut text = String::new();
        type_suffix(&mut text, *self);
        f.write_str(&text)
    }
}

fn rounding(rounding: Rounding) -> &'static str {
    match rounding {
        Rounding::None => "",
        Rounding::Nearest => ".rn",
        Rounding::NearestAway => ".rna",
        Rounding::Approximate => ".approx",
        Rounding::IntegerTowardZero => ".rzi",
        Rounding::IntegerDown => ".rmi",
    }
}

fn alu(alu: Alu, ty: Ty) -> &'static str {
    match alu {
        Alu::Mul if matches!(ty, Ty::Float(_)) => "mul",
        Alu::Mul => "mul.lo",
        Alu::MulHi => "mul.hi",
        Alu::Add => "add",
        Alu::Sub => "sub",
        Alu::Div => "div",
        Alu::Rem => "rem",
        Alu::Neg => "neg",
        Alu::Abs => "abs",
        Alu::Min => "min",
        Alu::Max => "max",
        Alu::And => "and",
        Alu::Or => "or",
        Alu::Xor => "xor",
        Alu::Not => "not",
        Alu::Popc => "popc",
        Alu::Shl => "shl",
        Alu::Shr => "shr",
        Alu::Sqrt => "sqrt",
        Alu::Fma => "fma",
        Alu::Sin => "sin",
        Alu::Cos => "cos",
    }
}

fn space(space: Space) -> &'static str {
    match space {
        Space::Shared => ".shared",
        Space::Local => ".local",
        Space::Host | Space::Device | Space::Constant | Space::Unified => ".global",
    }
}

/// What stands before and after the state space.
fn hint(hint: Hint) -> [&'static str; 2] {
    let after = match hint {
        Hint::Cache(Cache::Volatile) => return [".volatile", ""],
        Hint::Cache(Cache::Always) => ".ca",
        Hint::Cache(Cache::Global) => ".cg",
        Hint::Cache(Cache::Streaming) => ".cs",
        Hint::Cache(Cache::LastUse) => ".lu",
        Hint::Cache(Cache::WriteBack) => ".wb",
        Hint::Cache(Cache::WriteThrough) => ".wt",
        Hint::Eviction(Eviction::First) => ".L1::evict_first",
        Hint::Eviction(Eviction::Last) => ".L1::evict_last",
        Hint::Eviction(Eviction::NoAllocate) => ".L1::no_allocate",
        Hint::None | Hint::Cache(Cache::Workgroup) | Hint::Eviction(Eviction::Normal) => "",
    };
    ["", after]
}

fn vector(lanes: usize) -> &'static str {
    match lanes {
        2 => ".v2",
        4 => ".v4",
        _ => "",
    }
}

struct Line<'a> {
    instruction: &'a Instruction,
    globals: &'a [Arc<Global>],
    arrays: &'a Arrays,
    text: &'a mut String,
}

impl Line<'_> {
    fn formatted(&mut self, part: fmt::Arguments) {
        _ = self.text.write_fmt(part);
    }

    fn mnemonic(&mut self) {
        let Instruction { opcode, ty, results, operands, .. } = self.instruction;
        let parts: &[&str] = match *opcode {
            Opcode::Label(label) => return self.formatted(format_args!("$L{label}")),
            Opcode::Branch(label) => return self.formatted(format_args!("bra $L{label}")),
            Opcode::Convert(from, mode) => return self.formatted(format_args!("cvt{}{ty}{from}", rounding(mode))),
            Opcode::Return => &["ret"],
            Opcode::Mov => &["mov"],
            Opcode::Arith(operation, mode) => &[alu(operation, *ty), rounding(mode)],
            Opcode::Intrinsic(Intrinsic::Exp2) => &["ex2.approx.ftz"],
            Opcode::Intrinsic(Intrinsic::Log2) => &["lg2.approx"],
            Opcode::Intrinsic(Intrinsic::Reciprocal) => &["rcp.approx.ftz"],
            Opcode::Intrinsic(Intrinsic::Tanh) => &["tanh.approx"],
            Opcode::Reciprocal(mode) => &["rcp", rounding(mode)],
            Opcode::ReciprocalRoot => &["rsqrt.approx"],
            Opcode::MultiplyAdd => &["mad.lo"],
            Opcode::MultiplyWide => &["mul.wide"],
            Opcode::ExtractField => &["bfe"],
            Opcode::InsertField => &["bfi"],
            Opcode::Compare(Predicate::Ne) if matches!(ty, Ty::Float(_)) => &["setp.neu"],
            Opcode::Compare(predicate) => &["setp.", predicate.word()],
            Opcode::Select => &["selp"],
            Opcode::ToGlobal => &["cvta.to.global"],
            Opcode::LoadParam => &["ld.param"],
            Opcode::Load(from, how) => &["ld", hint(how)[0], space(from), hint(how)[1], vector(results.len())],
            Opcode::Store(to, how) => &["st", hint(how)[0], space(to), hint(how)[1], vector(operands.len() - 1)],
            Opcode::Atomic(at, kind, reach) => &[
                if results.is_empty() { "red" } else { "atom" },
                if reach == Scope::System { ".sys" } else { "" },
                space(at),
                ".",
                if kind == AtomicKind::Exchange { "exch" } else { kind.stem() },
            ],
            Opcode::CompareAndSwap(at, reach) => {
                &[if reach == Scope::System { "atom.sys" } else { "atom" }, space(at), ".cas"]
            }
            Opcode::BlockBarrier => &["bar.sync"],
            Opcode::WarpBarrier => &["bar.warp.sync"],
            Opcode::Fence(Scope::System) => &["membar.sys"],
            Opcode::Fence(Scope::Device | Scope::Cluster) => &["membar.gl"],
            Opcode::Fence(Scope::Thread | Scope::Warp | Scope::Block) => &["membar.cta"],
            Opcode::ActiveMask => &["activemask"],
            Opcode::Vote(VoteOp::AllSync(..)) => &["vote.sync.all"],
            Opcode::Vote(VoteOp::AnySync(..)) => &["vote.sync.any"],
            Opcode::Vote(VoteOp::BallotSync(..)) => &["vote.sync.ballot"],
            Opcode::Shuffle(mode) => &["shfl.sync.", shuffle_suffix(mode)],
            Opcode::Reduce(how) => &["redux.sync.", how.word()],
            Opcode::MatchAny => &["match.any.sync"],
            Opcode::MatrixMultiply => &["mma.sync.aligned.m16n8k8.row.col.f32.tf32.tf32.f32"],
            Opcode::CopyAsync if operands.last() == Some(&Operand::Int(16)) => &["cp.async.cg.shared.global"],
            Opcode::CopyAsync => &["cp.async.ca.shared.global"],
            Opcode::CopyCommit => &["cp.async.commit_group"],
            Opcode::CopyWait => &["cp.async.wait_group"],
            Opcode::Stage(_) => unreachable!("PTX is for kernels"),
        };
        parts.iter().for_each(|part| self.text.push_str(part));
        type_suffix(self.text, *ty);
    }

    fn operand(&mut self, operand: Operand) {
        match operand {
            Operand::Register(source) => register(self.text, source),
            Operand::Int(value) => number(self.text, value),
            Operand::F32(bits) => self.formatted(format_args!("0f{bits:08X}")),
            Operand::F64(bits) => self.formatted(format_args!("0d{bits:016X}")),
            Operand::Special(Special::Tid, dim) => self.text.extend(["%tid.", dim.word()]),
            Operand::Special(Special::Ctaid, dim) => self.text.extend(["%ctaid.", dim.word()]),
            Operand::Special(Special::Ntid, dim) => self.text.extend(["%ntid.", dim.word()]),
            Operand::Special(Special::Nctaid, dim) => self.text.extend(["%nctaid.", dim.word()]),
            Operand::LaneId => self.text.push_str("%laneid"),
            Operand::Array(position) => match self.arrays.list[position as usize].place {
                Place::Shared => self.formatted(format_args!("__choir_shared{position}")),
                Place::Local => self.formatted(format_args!("__choir_local{position}")),
                Place::Dynamic(_) => self.text.push_str(DYNAMIC_SHARED),
                Place::Global(global) => self.text.push_str(&self.globals[global as usize].symbol()),
            },
            Operand::Memory(base, offset) => {
                self.text.push('[');
                register(self.text, base);
                if offset != 0 {
                    self.text.push('+');
                    number(self.text, offset);
                }
                self.text.push(']');
            }
            Operand::Param(position) => self.formatted(format_args!("[param{position}]")),
        }
    }

    /// One operand, or several in braces.
    fn group(&mut self, operands: impl ExactSizeIterator<Item = Operand>) {
        let braced = operands.len() > 1;
        for (position, operand) in operands.enumerate() {
            if braced {
                self.text.push_str(if position == 0 { "{" } else { ", " });
            }
            self.operand(operand);
        }
        if braced {
            self.text.push('}');
        }
    }

    fn write(mut self) {
        let Instruction { guard, opcode, results, operands, .. } = self.instruction;
        if let Opcode::Label(_) = opcode {
            self.mnemonic();
            return self.text.push(':');
        }
        self.text.push_str("    ");
        if let &Some((predicate, wanted)) = guard {
            self.text.push_str(if wanted { "@" } else { "@!" });
            register(self.text, predicate);
            self.text.push(' ');
        }
        self.mnemonic();
        if !results.is_empty() {
            self.text.push(' ');
            self.group(results.iter().map(|&result| result.into()));
        }
        let mut rest = &operands[..];
        while !rest.is_empty() {
            let done = operands.len() - rest.len();
            if done + results.len() > 0 {
                self.text.push(',');
            }
            self.text.push(' ');
            let count = group_size(*opcode, done, rest.len());
            self.group(rest[..count].iter().copied());
            rest = &rest[count..];
        }
        self.text.push(';');
    }
}

/// How many operands stand in braces together, after `done` of them and with `left` to go.
fn group_size(opcode: Opcode, done: usize, left: usize) -> usize {
    if opcode == Opcode::MatrixMultiply {
        // A, B and C have four, two and four registers.
        if done == 4 { 2 } else { 4 }
    } else if opcode == Opcode::Mov || matches!(opcode, Opcode::Store(..)) && done > 0 {
        left
    } else {
        1
    }
}
