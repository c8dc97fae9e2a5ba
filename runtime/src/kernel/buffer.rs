//! Buffers, and the view of memory through which blocks on several cores share them.

use std::sync::atomic::Ordering::{Relaxed, SeqCst};
use std::sync::atomic::{AtomicU8, AtomicU16, AtomicU32, AtomicU64};

use choir_compiler::ir::Scalar;

/// The scalars of a memref argument. A memref of vectors has its lanes one after another.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Buffer {
    scalar: Scalar,
    count: usize,
    /// Aligned for any scalar.
    words: Vec<u64>,
}

impl Buffer {
    /// In bytes. No index that is negative as an i32 lies within such a buffer.
    pub const LARGEST: u64 = 1 << 31;

    pub fn zeros(scalar: Scalar, count: usize) -> Buffer {
        Buffer { scalar, count, words: vec![0; (count * scalar.bytes() as usize).div_ceil(8)] }
    }

    /// From little-endian scalars. A partial one at the end is left out.
    pub fn from_bytes(scalar: Scalar, bytes: &[u8]) -> Buffer {
        let mut buffer = Buffer::zeros(scalar, bytes.len() / scalar.bytes() as usize);
        let own = buffer.bytes_mut();
        own.copy_from_slice(&bytes[..own.len()]);
        buffer
    }

    pub fn from_bits(scalar: Scalar, bits: impl ExactSizeIterator<Item = u64>) -> Buffer {
        let mut buffer = Buffer::zeros(scalar, bits.len());
        let memory = buffer.memory();
        with_word!(scalar, W => memory.words::<W>().iter().zip(bits).for_each(|(word, bits)| word.set(bits)));
        buffer
    }

    pub fn scalar(&self) -> Scalar {
        self.scalar
    }

    pub fn count(&self) -> usize {
        self.count
    }

    /// The bits of one scalar.
    pub fn get(&self, position: usize) -> u64 {
        let size = self.scalar.bytes() as usize;
        self.bytes()[position * size..][..size].iter().rev().fold(0, |bits, &byte| bits << 8 | u64::from(byte))
    }

    pub fn bytes(&self) -> &[u8] {
        &bytemuck::cast_slice(&self.words)[..self.count * self.scalar.bytes() as usize]
    }

    pub(super) fn bytes_mut(&mut self) -> &mut [u8] {
        &mut bytemuck::cast_slice_mut(&mut self.words)[..self.count * self.scalar.bytes() as usize]
    }

    pub(super) fn memory(&mut self) -> Memory<'_> {
        Memory::new(&mut self.words)
    }
}

/// Every access is atomic for Rust, so a race in the kernel is never one in the executor.
#[derive(Clone, Copy)]
pub(super) struct Memory<'a>(&'a [AtomicU64]);

impl<'a> Memory<'a> {
    pub(super) fn new(words: &'a mut [u64]) -> Memory<'a> {
        const { assert!(align_of::<u64>() == align_of::<AtomicU64>()) };
        // SAFETY: the layouts are equal, and the borrow is exclusive for as long as the view lasts.
        Memory(unsafe { std::slice::from_raw_parts(words.as_mut_ptr().cast(), words.len()) })
    }

    #[inline(always)]
    pub(super) fn words<W: Word>(self) -> &'a [W] {
        // SAFETY: a `Word` is an atomic integer of at most 8 bytes. Memory that several cores reach has one scalar
        // type, so accesses of different sizes never race.
        unsafe { std::slice::from_raw_parts(self.0.as_ptr().cast(), size_of_val(self.0) / size_of::<W>()) }
    }
}

/// A scalar in memory. Only the atomic integers implement it.
pub(super) trait Word {
    fn get(&self) -> u64;
    fn set(&self, bits: u64);
    /// Changes the word in one step, and gives the old bits.
    fn change(&self, change: impl Fn(u64) -> u64) -> u64;
}

macro_rules! words {
    ($($atomic:ident $int:ident),*) => {$(
        impl Word for $atomic {
            #[inline(always)]
            fn get(&self) -> u64 {
                self.load(Relaxed).into()
            }

            #[inline(always)]
            fn set(&self, bits: u64) {
                self.store(bits as $int, Relaxed);
            }

            fn change(&self, change: impl Fn(u64) -> u64) -> u64 {
                self.update(SeqCst, SeqCst, |old| change(old.into()) as $int).into()
            }
        }
    )*};
}
words!(AtomicU8 u8, AtomicU16 u16, AtomicU32 u32, AtomicU64 u64);

/// Evaluates `$body` with `$word` naming the [`Word`] that holds a `$scalar`.
#[rustfmt::skip]
macro_rules! with_word {
    ($scalar:expr, $word:ident => $body:expr) => {
        match $scalar.bytes() {
            1 => { type $word = std::sync::atomic::AtomicU8; $body }
            2 => { type $word = std::sync::atomic::AtomicU16; $body }
            4 => { type $word = std::sync::atomic::AtomicU32; $body }
            _ => { type $word = std::sync::atomic::AtomicU64; $body }
        }
    };
}
pub(super) use with_word;
