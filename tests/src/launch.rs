//! A kernel launch, in a form that every executor can take.

use choir_compiler::ir::{Scalar, eval};

/// Values are their bits, zero-extended to 64.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Arg {
    Scalar(Scalar, u64),
    Buffer(Scalar, Vec<u64>),
}

impl Arg {
    pub fn element(&self) -> Scalar {
        let (Arg::Scalar(element, _) | Arg::Buffer(element, _)) = self;
        *element
    }

    pub fn values(&self) -> &[u64] {
        match self {
            Arg::Scalar(_, bits) => std::slice::from_ref(bits),
            Arg::Buffer(_, values) => values,
        }
    }

    /// As it lies in memory.
    pub fn bytes(&self) -> Vec<u8> {
        let size = self.element().bytes() as usize;
        self.values().iter().flat_map(|bits| bits.to_le_bytes().into_iter().take(size)).collect()
    }

    /// This argument after a run that left `bytes` in its memory.
    pub fn with_bytes(&self, bytes: &[u8]) -> Arg {
        let Arg::Buffer(element, _) = self else { return self.clone() };
        Arg::Buffer(*element, bytes.chunks(element.bytes() as usize).map(little_endian).collect())
    }
}

pub(crate) fn little_endian(bytes: &[u8]) -> u64 {
    let mut word = [0; 8];
    word[..bytes.len()].copy_from_slice(bytes);
    u64::from_le_bytes(word)
}

#[derive(Clone, Debug)]
pub struct Launch {
    pub entry: String,
    pub grid: [u32; 3],
    pub block: [u32; 3],
    pub args: Vec<Arg>,
    pub dynamic_shared_bytes: u32,
}

impl Launch {
    /// A launch along x alone.
    pub fn linear(entry: impl Into<String>, blocks: u32, threads: u32, args: Vec<Arg>) -> Launch {
        Launch { entry: entry.into(), grid: [blocks, 1, 1], block: [threads, 1, 1], args, dynamic_shared_bytes: 0 }
    }
}

/// The same bits, or two NaNs: no target promises a NaN's sign or payload.
pub fn same_value(ty: Scalar, a: u64, b: u64) -> bool {
    a == b || ty.is_float() && eval::to_f64(ty, a).is_nan() && eval::to_f64(ty, b).is_nan()
}

/// Describes the first element in which two runs differ.
pub fn first_difference(expected: &[Arg], found: &[Arg]) -> Option<String> {
    assert_eq!(expected.len(), found.len());
    expected.iter().zip(found).enumerate().find_map(|(position, (expected, found))| {
        let (ty, expected, found) = (expected.element(), expected.values(), found.values());
        assert_eq!(expected.len(), found.len(), "the length of argument {position}");
        let at = (0..expected.len()).find(|&at| !same_value(ty, expected[at], found[at]))?;
        let show = |bits| format!("{} ({bits:#x})", eval::display(ty, bits));
        Some(format!("argument {position}, element {at}: expected {}, found {}", show(expected[at]), show(found[at])))
    })
}
