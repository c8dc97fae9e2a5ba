//! The machine's ops: their sources, latencies and names.

use std::fmt;

use super::code::{BANK_BIT, Modifier};
use crate::back::ptx::instruction::shuffle_suffix;
use crate::ir::{AtomicKind, Dim, OpKind, Predicate, Scalar, Scope, ShuffleMode, Space, WarpOp, integer};

/// Truth tables of the three sources of `lop3` and `plop3`.
pub(super) const A: u8 = 0xf0;
pub(super) const B: u8 = 0xcc;
pub(super) const C: u8 = 0xaa;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Special {
    Thread(Dim),
    Block(Dim),
    Lane,
}

/// A function of the special function unit.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Unit {
    Cos,
    Sin,
    Exp2,
    Log2,
    Rcp,
    Rsq,
    Sqrt,
    Tanh,
}

/// What `lop2` and `psetp` compute.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Logic {
    And,
    Or,
    Xor,
    /// The second source.
    Pass,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Interpolation {
    /// Linear on the screen.
    Pass,
    /// With perspective: linear, times the source.
    PassMulW,
    /// Flat.
    Constant,
}

/// Which level of a texture is sampled.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Level {
    Automatic,
    Zero,
    /// The second source.
    Given,
}

/// The address is the first source plus `offset`: two words for global memory, else one.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Access {
    /// `Device`, `Shared` or `Local`.
    pub space: Space,
    pub bytes: u8,
    /// Whether a load of under four bytes extends the sign.
    pub signed: bool,
    pub volatile: bool,
    pub offset: i32,
}

/// The float ops carry their type, and print as `hadd`, `fadd` or `dadd`. They round to nearest even.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Op {
    FAdd(Scalar),
    FMul(Scalar),
    FFma(Scalar),
    FMnMx {
        ty: Scalar,
        min: bool,
    },
    FSetP(Scalar, Predicate),
    Mufu(Unit),
    IAdd3,
    /// The low half of a wide sum. Its second result is the carry.
    IAdd3Carry,
    /// The high half: two words and the carry.
    IAdd3X,
    IMad,
    /// Two unsigned words multiplied, plus a pair.
    IMad64,
    IMnMx {
        signed: bool,
        min: bool,
    },
    IAbs,
    ISetP {
        relation: Predicate,
        signed: bool,
    },
    /// Compares two high words, and where they are equal gives its third source.
    ISetPEx {
        relation: Predicate,
        signed: bool,
    },
    Lop3(u8),
    /// One word of the pair (first source low, third high) shifted by the second source.
    Shf {
        left: bool,
        signed: bool,
        high: bool,
    },
    Popc,
    /// `f2f`, `i2f`, or `f2i` toward zero.
    Convert {
        from: Scalar,
        to: Scalar,
    },
    /// Down, or else toward zero.
    FRnd {
        ty: Scalar,
        floor: bool,
    },
    /// A division, remainder or root, which stands for a routine. Results after the first are the registers it uses up.
    Macro(OpKind, Scalar),
    Mov,
    /// A predicate, then the word for true and the word for false.
    Sel,
    /// Bytes of the first and third source, picked by the nibbles of the second. A nibble's top bit spreads the sign.
    Prmt,
    PLop3(u8),
    /// This and the following eight are for before sm_70. A second result is the carry, in which a negated source counts
    /// as its complement plus one.
    IAdd2,
    /// Two words and the carry.
    IAdd2X,
    /// One word of the product of two unsigned words.
    IMul {
        high: bool,
    },
    Lop2(Logic),
    /// As in `shr`, a count of 32 or more shifts out every bit.
    Shl,
    Shr {
        signed: bool,
    },
    /// The second source holds the field's first bit, and a byte above that its length.
    Bfe {
        signed: bool,
    },
    PSetP(Logic),
    /// Reduces the range for `mufu.exp2`, or else for the sine and the cosine.
    Rro {
        exp2: bool,
    },
    /// Loads attributes of a vertex from an address.
    Ald(u32),
    Ast(u32),
    Ipa(u32, Interpolation),
    /// Gives the channels in `mask`, red being the lowest bit, at a pair of coordinates.
    Tex {
        group: u32,
        binding: u32,
        mask: u8,
        level: Level,
    },
    /// Loads the constant at this address plus the source.
    Ldc(u32),
    /// Of the neighbour's value along an axis of the quad and the lane's own, that of the odd lane minus the other.
    FSwzAdd(Dim),
    /// One of the three gpu vote ops, or `gpu.match_any`. Like the next three, it takes the mask of lanes last.
    Vote(OpKind),
    Shfl(ShuffleMode),
    Redux(WarpOp, Scalar),
    WarpSync,
    ActiveMask,
    /// A 16x8x8 product in tf32, of groups of four, two and four.
    Mma,
    Ld(Access),
    St(Access),
    Atom(Access, AtomicKind, Scalar),
    AtomCas(Access),
    /// Copies from the second address, with this offset, into shared memory.
    LdGsts(Access, i32),
    LdGDepBar,
    /// Waits until at most this many groups of copies are pending.
    DepBar(u32),
    MemBar(Scope),
    Spill,
    Fill,
    S2R(Special),
    Bar,
    Bra(usize),
    Bssy(usize),
    Bsync,
    /// That of a fragment stage reads the colours.
    Exit,
    /// This and the following are gone after allocation. A copy may carry any modifier.
    Copy,
    PhiDsts,
    PhiSrcs,
    ParallelCopy,
    /// Moves the colours to the registers from `r0` up. It stands just before the exit.
    FsOut,
}

/// What a source slot accepts.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Slot {
    /// Registers only.
    Ssa,
    /// Also zero.
    Gpr,
    /// Also an immediate, a constant or a uniform register.
    Alu,
    F16,
    F32,
    F64,
    I32,
    B32,
    Pred,
    /// That of a copy.
    Any,
}

impl Slot {
    pub(super) fn takes(self, modifier: Modifier) -> bool {
        match modifier {
            Modifier::None => true,
            Modifier::Abs | Modifier::Neg | Modifier::NegAbs => matches!(self, Slot::F32 | Slot::F64 | Slot::Any),
            Modifier::IntNeg => matches!(self, Slot::I32 | Slot::Any),
            Modifier::Not => matches!(self, Slot::B32 | Slot::Pred | Slot::Any),
        }
    }

    fn float(ty: Scalar) -> Slot {
        match ty {
            Scalar::F32 => Slot::F32,
            Scalar::F64 => Slot::F64,
            Scalar::F16 => Slot::F16,
            Scalar::Bf16 | Scalar::Bool | integer!() => Slot::Alu,
        }
    }
}

impl Op {
    pub fn slot(self, position: usize) -> Slot {
        use Op::*;
        let at = |special: usize, there: Slot, elsewhere: Slot| if position == special { there } else { elsewhere };
        match self {
            FAdd(ty) | FMul(ty) | FFma(ty) | FMnMx { ty, .. } | FSetP(ty, _) | FRnd { ty, .. } => Slot::float(ty),
            Convert { from: ty, .. } | Macro(_, ty) => Slot::float(ty),
            Mufu(_) | Rro { .. } => Slot::F32,
            IAdd3X | IAdd2X => at(2, Slot::Pred, Slot::B32),
            ISetPEx { .. } => at(2, Slot::Pred, Slot::Alu),
            Vote(OpKind::MatchAny) => at(0, Slot::Gpr, Slot::Alu),
            Sel | Vote(_) => at(0, Slot::Pred, Slot::Alu),
            PLop3(_) | PSetP(_) => Slot::Pred,
            IAdd3 | IAdd2 => Slot::I32,
            IMad => at(2, Slot::I32, Slot::Alu),
            IAdd3Carry | Lop3(_) | Lop2(_) | Popc => Slot::B32,
            Mma | Spill | Fill | Bsync => Slot::Ssa,
            Ld(_) | St(_) | Atom(..) | AtomCas(_) | LdGsts(..) => Slot::Gpr,
            Ald(_) | Ast(_) | Ipa(..) | Tex { .. } | Ldc(_) | FSwzAdd(_) => Slot::Gpr,
            Shfl(_) | Redux(..) => at(0, Slot::Gpr, Slot::Alu),
            IMul { .. } | Shl | Shr { .. } | Bfe { .. } => Slot::Alu,
            Copy => Slot::Any,
            IMad64 | IMnMx { .. } | IAbs | ISetP { .. } | Shf { .. } | Mov | Prmt | WarpSync | ActiveMask => Slot::Alu,
            LdGDepBar | DepBar(_) | MemBar(_) | S2R(_) | Bar | Bra(_) | Bssy(_) | Exit => Slot::Alu,
            PhiDsts | PhiSrcs | ParallelCopy | FsOut => Slot::Alu,
        }
    }

    /// How many words a constant stands for in a slot.
    pub fn words(self, position: usize) -> u32 {
        match (self, position) {
            (Op::IMad64, 2) => 2,
            (Op::Convert { from: ty, .. } | Op::Macro(_, ty), _) => ty.bits().div_ceil(32),
            _ => 1 + u32::from(self.slot(position) == Slot::F64),
        }
    }

    /// Whether a scoreboard, not a count of cycles, tells when it is done.
    pub fn has_variable_latency(self) -> bool {
        use Op::*;
        match self {
            FAdd(ty) | FMul(ty) | FFma(ty) | FMnMx { ty, .. } | FSetP(ty, _) => ty == Scalar::F64,
            Mufu(_) | Popc | Convert { .. } | FRnd { .. } | Macro(..) | Shfl(_) | Redux(..) | WarpSync | Mma => true,
            Vote(OpKind::MatchAny) => true,
            MemBar(_) | Spill | Fill | S2R(_) | Bar | LdGDepBar | DepBar(_) => true,
            Ld(_) | St(_) | Atom(..) | AtomCas(_) | LdGsts(..) => true,
            IAdd3 | IAdd3Carry | IAdd3X | IMad | IMad64 | IMnMx { .. } | IAbs | ISetP { .. } | ISetPEx { .. } => false,
            Lop3(_) | Shf { .. } | Mov | Sel | Prmt | PLop3(_) | Vote(_) | ActiveMask => false,
            Ald(_) | Ast(_) | Ipa(..) | Tex { .. } | Ldc(_) => true,
            IAdd2 | IAdd2X | IMul { .. } | Lop2(_) | Shl | Shr { .. } | Bfe { .. } | PSetP(_) | Rro { .. } => false,
            FSwzAdd(_) | Bra(_) | Bssy(_) | Bsync | Exit | Copy | PhiDsts | PhiSrcs | ParallelCopy | FsOut => false,
        }
    }

    /// Whether a lane's results depend on the sources alone, and it does nothing else.
    pub(super) fn is_pure(self) -> bool {
        use Op::*;
        match self {
            FAdd(_) | FMul(_) | FFma(_) | FMnMx { .. } | FSetP(..) | Mufu(_) | Convert { .. } | FRnd { .. } => true,
            IAdd3 | IAdd3Carry | IAdd3X | IMad | IMad64 | IMnMx { .. } | IAbs | ISetP { .. } | ISetPEx { .. } => true,
            Lop3(_) | Shf { .. } | Popc | Macro(..) | Mov | Sel | Prmt | PLop3(_) | Fill | S2R(_) => true,
            IAdd2 | IAdd2X | IMul { .. } | Lop2(_) | Shl | Shr { .. } | Bfe { .. } | PSetP(_) | Rro { .. } => true,
            Ald(_) | Ipa(..) | Tex { .. } | Ldc(_) | FSwzAdd(_) | Copy | ParallelCopy => true,
            Vote(_) | Shfl(_) | Redux(..) | WarpSync | ActiveMask | Mma | PhiDsts | PhiSrcs => false,
            Ld(_) | St(_) | Atom(..) | AtomCas(_) | LdGsts(..) | LdGDepBar | DepBar(_) | MemBar(_) | Spill => false,
            Ast(_) | Bar | Bra(_) | Bssy(_) | Bsync | Exit | FsOut => false,
        }
    }

    /// Whether lanes that give it the same sources may get different results.
    pub(super) fn differs_by_lane(self) -> bool {
        if let Op::S2R(special) = self {
            !matches!(special, Special::Block(_))
        } else if let Op::Ld(access) = self {
            access.space == Space::Local
        } else {
            !self.is_pure() || matches!(self, Op::Ald(_) | Op::Ipa(..) | Op::Tex { .. } | Op::FSwzAdd(_))
        }
    }

    pub(super) fn is_plain_load(self) -> bool {
        matches!(self, Op::Ld(access) if !access.volatile)
    }

    pub fn access(mut self) -> Option<Access> {
        self.access_mut().copied()
    }

    pub(super) fn access_mut(&mut self) -> Option<&mut Access> {
        use Op::*;
        let (Ld(access) | St(access) | Atom(access, ..) | AtomCas(access) | LdGsts(access, _)) = self else {
            return None;
        };
        Some(access)
    }
}

impl fmt::Display for Access {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let space = if self.space.is_global() { "global" } else { self.space.word() };
        let letter = if self.bytes >= 4 { 'b' } else { sign(self.signed) };
        write!(f, "{space}{}.{letter}{}", if self.volatile { ".strong.sys" } else { "" }, u32::from(self.bytes) * 8)
    }
}

impl fmt::Display for Interpolation {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Interpolation::Pass => "pass",
            Interpolation::PassMulW => "pass_mul_w",
            Interpolation::Constant => "constant",
        })
    }
}

/// Prints the address of a constant.
pub(super) struct Constant(pub(super) u32);

impl fmt::Display for Constant {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "c[{:#x}][{:#x}]", self.0 >> BANK_BIT, self.0 % (1 << BANK_BIT))
    }
}

fn sign(signed: bool) -> char {
    if signed { 'i' } else { 'u' }
}

impl fmt::Display for Op {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        use Op::*;
        let width = |ty: Scalar| match ty.bits() {
            64 => 'd',
            32 => 'f',
            _ => 'h',
        };
        let kind = |ty: Scalar| if ty.is_float() { 'f' } else { 'i' };
        let extreme = |min: bool| if min { "min" } else { "max" };
        match *self {
            FAdd(ty) => write!(f, "{}add", width(ty)),
            FMul(ty) => write!(f, "{}mul", width(ty)),
            FFma(ty) => write!(f, "{}fma", width(ty)),
            FMnMx { ty, min } => write!(f, "{}mnmx.{}", width(ty), extreme(min)),
            FSetP(ty, relation) => write!(f, "{}setp.{relation}", width(ty)),
            Mufu(unit) => write!(f, "mufu.{}", format!("{unit:?}").to_lowercase()),
            IAdd3Carry => f.write_str("iadd3"),
            IAdd3X => f.write_str("iadd3.x"),
            IMnMx { signed, min } => write!(f, "imnmx.{}.{}32", extreme(min), sign(signed)),
            ISetP { relation, signed } => write!(f, "isetp.{relation}.{}32", sign(signed)),
            ISetPEx { relation, signed } => write!(f, "isetp.{relation}.{}32.ex", sign(signed)),
            Lop3(table) => write!(f, "lop3.lut[{table:#04x}]"),
            PLop3(table) => write!(f, "plop3.lut[{table:#04x}]"),
            Shf { left, signed, high } => {
                write!(f, "shf.{}.{}64{}", if left { 'l' } else { 'r' }, sign(signed), if high { ".hi" } else { "" })
            }
            IAdd2X => f.write_str("iadd2.x"),
            IMul { high } => f.write_str(if high { "imul.u32.hi" } else { "imul" }),
            Lop2(logic) => write!(f, "lop2.{}", format!("{logic:?}").to_lowercase()),
            PSetP(logic) => write!(f, "psetp.{}", format!("{logic:?}").to_lowercase()),
            Shr { signed } => write!(f, "shr.{}32", sign(signed)),
            Bfe { signed } => write!(f, "bfe.{}32", sign(signed)),
            Rro { exp2 } => f.write_str(if exp2 { "rro.exp2" } else { "rro.sincos" }),
            Ald(address) => write!(f, "ald a[{address:#x}]"),
            Ast(address) => write!(f, "ast a[{address:#x}]"),
            Ipa(address, how) => write!(f, "ipa.{how} a[{address:#x}]"),
            Tex { group, binding, mask, level } => {
                let channels: String =
                    "rgba".chars().zip(0..).filter(|(_, bit)| mask >> bit & 1 == 1).map(|it| it.0).collect();
                let level = match level {
                    Level::Automatic => "",
                    Level::Zero => ".lz",
                    Level::Given => ".ll",
                };
                write!(f, "tex.2d{level}.{channels} t[{group}][{binding}]")
            }
            Ldc(address) => write!(f, "ldc {}", Constant(address)),
            FSwzAdd(dim) => write!(f, "fswzadd.{dim}"),
            FsOut => f.write_str("fs_out"),
            Convert { from, to } => write!(f, "{}2{}.{to}.{from}", kind(from), kind(to)),
            FRnd { ty, floor } => write!(f, "frnd.{ty}.{}", if floor { "rm" } else { "rz" }),
            Macro(op, ty) => write!(f, "{}.{ty}", op.stem()),
            Vote(OpKind::MatchAny) => f.write_str("match.any"),
            Vote(op) => write!(f, "vote.{}", op.stem().trim_end_matches("_sync")),
            Shfl(mode) => write!(f, "shfl.{}", shuffle_suffix(mode)),
            Redux(op, ty) => write!(f, "redux.{op}.{ty}"),
            ActiveMask => f.write_str("vote.active"),
            Mma => f.write_str("hmma.m16n8k8.tf32"),
            Ld(access) => write!(f, "ld.{access}"),
            St(access) => write!(f, "st.{access}"),
            Atom(access, op, ty) => write!(f, "atom.{}.{ty}.{access}", op.stem()),
            AtomCas(access) => write!(f, "atom.cas.{access}"),
            LdGsts(access, _) => write!(f, "ldgsts.b{}", u32::from(access.bytes) * 8),
            DepBar(groups) => write!(f, "depbar.le {groups}"),
            MemBar(scope) => write!(f, "membar.sc.{scope}"),
            Spill => f.write_str("st.spill"),
            Fill => f.write_str("ld.spill"),
            S2R(Special::Thread(dim)) => write!(f, "s2r tid.{dim}"),
            S2R(Special::Block(dim)) => write!(f, "s2r ctaid.{dim}"),
            S2R(Special::Lane) => f.write_str("s2r laneid"),
            Bar => f.write_str("bar.sync"),
            Bra(target) => write!(f, "bra L{target}"),
            Bssy(target) => write!(f, "bssy L{target}"),
            IAdd2 | Shl | IAdd3 | IMad | IMad64 | IAbs | Popc | Mov | Sel | Prmt | WarpSync | LdGDepBar | Bsync
            | Exit | Copy | PhiDsts | PhiSrcs | ParallelCopy => f.write_str(&format!("{self:?}").to_lowercase()),
        }
    }
}
