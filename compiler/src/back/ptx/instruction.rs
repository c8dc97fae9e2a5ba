//! PTX instructions as data. Registers are virtual, and only those that control flow merges are written twice.

use enum_map::{Enum, EnumMap};
use smallvec::SmallVec;

use crate::ir::view::VoteOp;
use crate::ir::{
    AtomicKind, Cache, Dim, Eviction, Predicate, Scalar, Scope, ShuffleMode, Space, Span, WarpOp, integer,
};
use crate::passes::Intrinsic;

/// A kind of register. Integers of 8 and 16 bits live extended in 32.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Enum)]
pub(crate) enum Class {
    Pred,
    Half,
    Word,
    Long,
    Float,
    Double,
}

impl Class {
    pub(crate) fn of(scalar: Scalar) -> Class {
        match scalar {
            Scalar::Bool => Class::Pred,
            Scalar::F16 | Scalar::Bf16 => Class::Half,
            Scalar::F32 => Class::Float,
            Scalar::F64 => Class::Double,
            Scalar::I64 | Scalar::U64 => Class::Long,
            Scalar::I8 | Scalar::I16 | Scalar::I32 | Scalar::U8 | Scalar::U16 | Scalar::U32 | Scalar::Index => {
                Class::Word
            }
        }
    }

    /// The type that declares, moves and selects such a register.
    pub(crate) fn ty(self) -> Ty {
        match self {
            Class::Pred => Ty::Pred,
            Class::Half => Ty::Bits(16),
            Class::Word => Ty::Bits(32),
            Class::Long => Ty::Bits(64),
            Class::Float => Ty::Float(32),
            Class::Double => Ty::Float(64),
        }
    }
}

/// One `T` for each class of register.
pub(crate) type ByClass<T> = EnumMap<Class, T>;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Register {
    pub(crate) class: Class,
    pub(crate) number: u32,
}

/// An instruction's type suffix, with its width in bits.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Ty {
    None,
    Pred,
    Bits(u32),
    Unsigned(u32),
    Signed(u32),
    Float(u32),
    Bf16,
    Tf32,
}

impl Ty {
    pub(crate) fn integer(bits: u32, signed: bool) -> Ty {
        if signed { Ty::Signed(bits) } else { Ty::Unsigned(bits) }
    }

    /// The type of a number at its own width.
    pub(crate) fn of(scalar: Scalar) -> Ty {
        match scalar {
            Scalar::Bool => Ty::Unsigned(8),
            Scalar::Bf16 => Ty::Bf16,
            Scalar::F16 | Scalar::F32 | Scalar::F64 => Ty::Float(scalar.bits()),
            integer!() => Ty::integer(scalar.bits(), scalar.is_signed()),
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Operand {
    Register(Register),
    Int(i64),
    F32(u32),
    F64(u64),
    Special(Special, Dim),
    LaneId,
    /// The address of an array, by its position in [`crate::analysis::arrays::Arrays::list`].
    Array(u32),
    /// `[base+offset]`
    Memory(Register, i32),
    /// `[paramN]`
    Param(u32),
}

/// A special register that has a value for each axis.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Special {
    Tid,
    Ntid,
    Ctaid,
    Nctaid,
}

impl Operand {
    /// The register that it reads.
    pub(crate) fn register(self) -> Option<Register> {
        if let Operand::Register(register) | Operand::Memory(register, _) = self { Some(register) } else { None }
    }
}

impl From<Register> for Operand {
    fn from(register: Register) -> Operand {
        Operand::Register(register)
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Rounding {
    /// Exact, or for `add`, `sub` and `mul` of floats, free to be fused.
    None,
    Nearest,
    NearestAway,
    Approximate,
    IntegerTowardZero,
    IntegerDown,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Hint {
    None,
    Cache(Cache),
    Eviction(Eviction),
}

/// An instruction whose operands and result have one type.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Alu {
    Add,
    Sub,
    /// Of integers, the low half.
    Mul,
    MulHi,
    Div,
    Rem,
    Neg,
    Abs,
    Min,
    Max,
    And,
    Or,
    Xor,
    Not,
    Popc,
    Shl,
    Shr,
    Sqrt,
    Fma,
    Sin,
    Cos,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Opcode {
    Label(u32),
    Branch(u32),
    Return,
    /// With two results or two operands, it splits or joins the halves of a word.
    Mov,
    Arith(Alu, Rounding),
    Intrinsic(Intrinsic),
    Reciprocal(Rounding),
    ReciprocalRoot,
    MultiplyAdd,
    /// The 64-bit product of two 32-bit factors.
    MultiplyWide,
    ExtractField,
    InsertField,
    /// One of `eq ne lt le gt ge`. On floats, only `ne` holds for a NaN.
    Compare(Predicate),
    Select,
    /// From the given type.
    Convert(Ty, Rounding),
    ToGlobal,
    LoadParam,
    Load(Space, Hint),
    /// The address comes first.
    Store(Space, Hint),
    /// Without a result, it is `red`.
    Atomic(Space, AtomicKind, Scope),
    CompareAndSwap(Space, Scope),
    BlockBarrier,
    WarpBarrier,
    Fence(Scope),
    ActiveMask,
    Vote(VoteOp<()>),
    Shuffle(ShuffleMode),
    Reduce(WarpOp),
    MatchAny,
    MatrixMultiply,
    CopyAsync,
    CopyCommit,
    CopyWait,
    Stage(Exchange),
}

/// An op of a stage. Only the machine view selects stages, so none is ever printed.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Exchange {
    /// This and the next have a location.
    Input(u32),
    Output(u32),
    Position,
    VertexIndex,
    InstanceIndex,
    FragCoord,
    FrontFacing,
    /// A third operand is the level.
    Sample {
        group: u32,
        binding: u32,
    },
    /// At this offset.
    Push(u16),
    /// An operand is the element of an array.
    Uniform {
        group: u32,
        binding: u32,
        offset: u16,
        stride: u16,
    },
    Derivative(Dim),
    Fwidth,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Instruction {
    pub(crate) span: Span,
    /// It runs only where the predicate has this value.
    pub(crate) guard: Option<(Register, bool)>,
    pub(crate) opcode: Opcode,
    pub(crate) ty: Ty,
    pub(crate) results: SmallVec<[Register; 2]>,
    pub(crate) operands: SmallVec<[Operand; 3]>,
}

impl Instruction {
    pub(crate) fn reads(&self) -> impl Iterator<Item = Register> {
        let operands = self.operands.iter().filter_map(|operand| operand.register());
        operands.chain(self.guard.map(|(predicate, _)| predicate))
    }

    /// Whether it only computes its results.
    pub(crate) fn is_pure(&self) -> bool {
        use Opcode::*;
        matches!(self.opcode, Mov | Arith(..) | ExtractField | Convert(..))
    }

    /// The least `.version`, times ten, where that is more than the instruction's architecture asks for.
    pub(crate) fn version(&self) -> u32 {
        if matches!(self.opcode, Opcode::Load(_, Hint::Eviction(_)) | Opcode::Store(_, Hint::Eviction(_))) {
            74
        } else if self.opcode == Opcode::Intrinsic(Intrinsic::Tanh) {
            70
        } else {
            0
        }
    }
}

pub(crate) fn shuffle_suffix(mode: ShuffleMode) -> &'static str {
    match mode {
        ShuffleMode::Sync => "idx",
        ShuffleMode::Xor => "bfly",
        ShuffleMode::Up | ShuffleMode::Down => mode.word(),
    }
}
