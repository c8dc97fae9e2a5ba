//! What several ops of one family have in common.

use super::{Alloc, DerivativeOp, MemoryOp, OverflowOp, ResourceOp, ShiftOp, SyncOp, VoteOp};
use super::{AtomicCas, AtomicRmw, CpAsyncShared, Fence, Load, NumberOp, Store, Uniform, UniformElement};
use crate::ir::{ABSENT, Cache, Dim, Op, Ordering, Payload, Scope, Value};

/// An element of a memref.
#[derive(Clone, Copy)]
#[non_exhaustive]
pub struct Address {
    pub memref: Value,
    pub index: Value,
}

macro_rules! addressed {
    ($($op:ident),+) => {$(
        impl $op<'_> {
            #[inline]
            pub fn address(self) -> Address {
                Address { memref: self.memref, index: self.index }
            }
        }
    )+};
}
addressed!(Load, Store, AtomicRmw, AtomicCas);

impl CpAsyncShared<'_> {
    pub fn target(self) -> Address {
        Address { memref: self.dst, index: self.dst_index }
    }

    pub fn source(self) -> Address {
        Address { memref: self.src, index: self.src_index }
    }
}

impl MemoryOp<'_> {
    /// `None` for an op that makes an array.
    #[inline]
    pub fn address(self) -> Option<Address> {
        match self {
            MemoryOp::Alloc(_) | MemoryOp::Alloca(_) | MemoryOp::GetGlobal(_) => None,
            MemoryOp::Load(load) => Some(load.address()),
            MemoryOp::Store(store) => Some(store.address()),
            MemoryOp::AtomicRmw(update) => Some(update.address()),
            MemoryOp::AtomicCas(swap) => Some(swap.address()),
        }
    }

    /// The first value that it reads or writes. `None` for an op that makes an array.
    #[inline]
    pub fn data(self) -> Option<Value> {
        match self {
            MemoryOp::Alloc(_) | MemoryOp::Alloca(_) | MemoryOp::GetGlobal(_) => None,
            MemoryOp::Store(store) => store.value.first().copied(),
            MemoryOp::Load(Load { op, .. })
            | MemoryOp::AtomicRmw(AtomicRmw { op, .. })
            | MemoryOp::AtomicCas(AtomicCas { op, .. }) => op.results.first().copied(),
        }
    }

    #[inline]
    pub fn is_atomic(self) -> bool {
        match self {
            MemoryOp::Alloc(_) | MemoryOp::Alloca(_) | MemoryOp::GetGlobal(_) => false,
            MemoryOp::Load(Load { op, .. }) | MemoryOp::Store(Store { op, .. }) => op.slots.len() == ATOMIC_SLOTS.len(),
            MemoryOp::AtomicRmw(_) | MemoryOp::AtomicCas(_) => true,
        }
    }
}

/// Those of a load or a store that is atomic and orders nothing, which no text can spell. It is `volatile`, and that is
/// all that some targets need to know.
pub(crate) const ATOMIC_SLOTS: [u64; 3] = [Cache::Volatile as u64, ABSENT, 1];

impl Op {
    /// Whether an atomic update or swap was written with the scope `system`. That follows the slot of its one attribute.
    pub(crate) fn is_system_wide(&self) -> bool {
        self.slots.len() == 2 && (AtomicRmw::of(self).is_some() || AtomicCas::of(self).is_some())
    }

    /// The slots for such an op, whose attribute has this one if any.
    pub(crate) fn system_wide(slot: Option<u64>) -> [u64; 2] {
        [slot.unwrap_or(ABSENT), Scope::System.slot()]
    }
}

impl Fence<'_> {
    /// The slots of one that the ordering of an atomic asks for.
    pub(crate) fn implied(scope: Scope) -> [u64; 3] {
        [Ordering::SeqCst.slot(), scope.slot(), 1]
    }

    pub(crate) fn is_implied(self) -> bool {
        self.op.slots.len() == 3
    }
}

impl Alloc<'_> {
    /// Where the array starts in the launch's dynamic shared memory, if it lies there.
    pub(crate) fn dynamic_offset(self) -> Option<u32> {
        self.count.map(|_| self.offset.unwrap_or(0))
    }
}

/// What a barrier or a fence does, whichever dialect spells it.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Synchronization {
    /// A barrier of one thread.
    Nothing,
    /// Without a mask, of every lane.
    WarpBarrier {
        mask: Option<Value>,
    },
    /// Without a number, barrier 0.
    BlockBarrier {
        number: Option<Value>,
    },
    Fence(Scope),
}

impl SyncOp<'_> {
    pub fn meaning(self) -> Synchronization {
        match self {
            SyncOp::Barrier(barrier) if barrier.scope == Scope::Thread => Synchronization::Nothing,
            SyncOp::Barrier(barrier) if barrier.scope == Scope::Warp => Synchronization::WarpBarrier { mask: None },
            SyncOp::Barrier(_) | SyncOp::NvBarrier0(_) => Synchronization::BlockBarrier { number: None },
            SyncOp::NvBarSync(sync) => Synchronization::BlockBarrier { number: Some(sync.barrier) },
            SyncOp::NvBarWarpSyncAll(_) => Synchronization::WarpBarrier { mask: None },
            SyncOp::SyncWarp(sync) => Synchronization::WarpBarrier { mask: Some(sync.mask) },
            SyncOp::Fence(fence) => Synchronization::Fence(fence.scope),
            SyncOp::NvMembarGl(fence) => Synchronization::Fence(fence.scope.unwrap_or(Scope::Device)),
        }
    }
}

/// What a stage reads of the push block or of a uniform block. Sizes are in bytes.
#[derive(Clone, Copy)]
#[non_exhaustive]
pub struct BlockMember {
    /// The group and the binding; `None` for the push block.
    pub binding: Option<(u32, u32)>,
    pub offset: u32,
    pub components: usize,
    /// Of an array, the element that is read. Anything else counts as one element, with a stride of 0.
    pub element: Option<Value>,
    pub stride: u32,
    pub count: u32,
}

impl BlockMember {
    /// The byte of its block at which it ends.
    pub(crate) fn end(self) -> u64 {
        let last = u64::from(self.offset) + u64::from(self.stride) * u64::from(self.count - 1);
        last + 4 * self.components as u64
    }
}

impl ResourceOp<'_> {
    /// `None` for the ops on textures.
    pub fn member(self) -> Option<BlockMember> {
        let single = |binding, offset, results: &[Value]| BlockMember {
            binding,
            offset,
            components: results.len(),
            element: None,
            stride: 0,
            count: 1,
        };
        match self {
            ResourceOp::SampledTexture(_) | ResourceOp::Sample(_) | ResourceOp::SampleLod(_) => None,
            ResourceOp::PushConstant(push) => Some(single(None, push.offset, &push.op.results)),
            ResourceOp::Uniform(Uniform { op, group, binding, offset }) => {
                Some(single(Some((group, binding)), offset, &op.results))
            }
            ResourceOp::UniformElement(UniformElement { op, index, group, binding, offset, stride, count }) => {
                let first = single(Some((group, binding)), offset, &op.results);
                Some(BlockMember { element: Some(index), stride, count, ..first })
            }
        }
    }
}

impl<V: Copy> ShiftOp<V> {
    pub fn value(self) -> V {
        let (ShiftOp::Shl(value, _) | ShiftOp::Shr(value, _) | ShiftOp::Ushr(value, _)) = self;
        value
    }

    pub fn count(self) -> V {
        let (ShiftOp::Shl(_, count) | ShiftOp::Shr(_, count) | ShiftOp::Ushr(_, count)) = self;
        count
    }
}

impl<V> OverflowOp<V> {
    /// The op that gives its first result.
    pub fn wrapping(self) -> NumberOp<V> {
        match self {
            OverflowOp::Addo(a, b) => NumberOp::Add(a, b),
            OverflowOp::Subo(a, b) => NumberOp::Sub(a, b),
            OverflowOp::Mulo(a, b) => NumberOp::Mul(a, b),
        }
    }
}

impl<V: Copy> VoteOp<V> {
    pub fn mask(self) -> V {
        let (VoteOp::AllSync(mask, _) | VoteOp::AnySync(mask, _) | VoteOp::BallotSync(mask, _)) = self;
        mask
    }

    pub fn predicate(self) -> V {
        let (VoteOp::AllSync(_, holds) | VoteOp::AnySync(_, holds) | VoteOp::BallotSync(_, holds)) = self;
        holds
    }
}

impl<V: Copy> DerivativeOp<V> {
    pub fn value(self) -> V {
        let (DerivativeOp::Dpdx(value) | DerivativeOp::Dpdy(value) | DerivativeOp::Fwidth(value)) = self;
        value
    }

    /// The axes along which it takes a difference.
    pub fn axes(self) -> &'static [Dim] {
        match self {
            DerivativeOp::Dpdx(_) => &[Dim::X],
            DerivativeOp::Dpdy(_) => &[Dim::Y],
            DerivativeOp::Fwidth(_) => &[Dim::X, Dim::Y],
        }
    }
}
