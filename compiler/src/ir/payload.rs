//! The closed sets of words that attributes and types choose from.

use crate::dialect::Key;

/// The payload of an attribute such as `dim = #attr<gpu.dim>("x")`.
pub trait Payload: Copy + 'static {
    const KEY: Key;
    const VARIANTS: &'static [Self];

    /// The number that stands for this payload in [`super::Op::slots`].
    fn slot(self) -> u64;
}

macro_rules! words {
    ($(#[$meta:meta])* $name:ident $(at $key:ident)? { $($variant:ident $word:literal),* $(,)? }) => {
        $(#[$meta])*
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
        pub enum $name { $($variant),* }

        impl $name {
            pub const ALL: &'static [Self] = &[$(Self::$variant),*];
            pub const WORDS: &'static [&'static str] = &[$($word),*];

            pub fn word(self) -> &'static str {
                Self::WORDS[self as usize]
            }

            #[inline]
            pub fn from_word(word: &str) -> Option<Self> {
                match word { $($word => Some(Self::$variant),)* _ => None }
            }
        }

        impl std::fmt::Display for $name {
            fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
                f.write_str(self.word())
            }
        }

        $(impl Payload for $name {
            const KEY: Key = Key::$key;
            const VARIANTS: &'static [Self] = Self::ALL;

            fn slot(self) -> u64 {
                self as u64
            }
        })?
    };
}
pub(crate) use words;

words!(Predicate at Predicate {
    Eq "eq", Ne "ne", Lt "lt", Le "le", Gt "gt", Ge "ge",
    Slt "slt", Sle "sle", Sgt "sgt", Sge "sge", Ult "ult", Ule "ule", Ugt "ugt", Uge "uge",
});
words!(Dim at Dim { X "x", Y "y", Z "z" });
words!(Scope at Scope {
    Thread "thread", Warp "warp", Block "block", Cluster "cluster", Device "device", System "system",
});
words!(Ordering at Ordering {
    Relaxed "relaxed", Acquire "acquire", Release "release", AcqRel "acq_rel", SeqCst "seq_cst",
});
words!(ShuffleMode at Mode { Sync "sync", Down "down", Up "up", Xor "xor" });
words!(WarpOp at Op { Add "add", Max "max", Min "min", And "and", Or "or", Xor "xor" });
words!(AtomicKind at Kind {
    Add "add", Min "min", Max "max", And "bit_and", Or "bit_or", Xor "bit_xor", Exchange "exchange",
});
words!(Cache at Cache {
    Always "always", Global "global", Streaming "streaming", LastUse "last_use", Volatile "volatile",
    WriteBack "write_back", WriteThrough "write_through", Workgroup "workgroup",
});
words!(Eviction at Eviction { Normal "normal", First "first", Last "last", NoAllocate "no_allocate" });
words!(Space { Host "host", Device "device", Constant "constant", Shared "shared", Unified "unified", Local "local" });

impl Predicate {
    /// One of `eq ne lt le gt ge`, and the signedness that an `s` or `u` prefix forces.
    pub fn split(self) -> (Predicate, Option<bool>) {
        match self as usize {
            0..6 => (self, None),
            n @ 6..10 => (Self::ALL[n - 4], Some(true)),
            n => (Self::ALL[n - 8], Some(false)),
        }
    }
}

impl Space {
    /// Whether this is a buffer of the launch, as opposed to a block's or a thread's own memory.
    pub fn is_global(self) -> bool {
        !matches!(self, Space::Shared | Space::Local)
    }
}

impl WarpOp {
    /// The arith op that combines two lanes.
    pub fn combiner(self) -> super::OpKind {
        use super::OpKind as K;
        match self {
            WarpOp::Add => K::Add,
            WarpOp::Max => K::Max,
            WarpOp::Min => K::Min,
            WarpOp::And => K::And,
            WarpOp::Or => K::Or,
            WarpOp::Xor => K::Xor,
        }
    }
}
