//! Builds green trees. Rowan's own builder hashes every node, which makes it about ten times slower than this one.

use std::cell::RefCell;

use rowan::{GreenNode, GreenToken, NodeOrToken};

use crate::SyntaxKind;

/// The cache has this many bits of slots for values, and as many for the rest, which values would otherwise crowd out.
const CACHE_BITS: u32 = 8;
/// Up to this length, a token's [`Key`] is all of its text.
const SHORT: usize = 16;
const LONGEST_CACHED: usize = 128;

/// The first and last bytes of a token, its length and its kind.
#[derive(Clone, Copy, PartialEq)]
struct Key(u64, u64, u32);

/// Direct-mapped, so that its size is bounded. Each thread has its own, so reference counts are not contended.
type Cache = [Option<(Key, GreenToken)>; 2 << CACHE_BITS];

pub(super) struct TreeBuilder<'a> {
    text: &'a str,
    coarse: bool,
    /// How much of the text is in tokens. What lies between here and the parser is glue.
    built: usize,
    children: Vec<NodeOrToken<GreenNode, GreenToken>>,
    recent: &'a mut Cache,
}

pub(super) fn with_builder<T>(text: &str, coarse: bool, build: impl FnOnce(TreeBuilder<'_>) -> T) -> T {
    thread_local! {
        static RECENT: RefCell<Box<Cache>> = RefCell::new(Box::new([const { None }; 2 << CACHE_BITS]));
    }
    RECENT.with_borrow_mut(|recent| {
        build(TreeBuilder { text, coarse, built: 0, children: Vec::with_capacity(256), recent })
    })
}

impl TreeBuilder<'_> {
    #[inline(always)]
    pub(super) fn token(&mut self, kind: SyntaxKind, start: usize, end: usize) {
        if !(kind.is_glue() && self.coarse) {
            if !kind.absorbs_glue() {
                self.glue_up_to(start);
            }
            self.push(kind, end);
        }
    }

    #[inline(always)]
    fn glue_up_to(&mut self, at: usize) {
        if self.built < at {
            self.push(SyntaxKind::Glue, at);
        }
    }

    fn push(&mut self, kind: SyntaxKind, end: usize) {
        let range = std::mem::replace(&mut self.built, end)..end;
        let bytes = &self.text.as_bytes()[range.clone()];
        let key = Key::of(kind, bytes);
        let token = match &mut self.recent[key.slot()] {
            Some((known, token)) if *known == key && (bytes.len() <= SHORT || token.text().as_bytes() == bytes) => {
                token.clone()
            }
            _ if bytes.len() > LONGEST_CACHED => GreenToken::new(kind.into(), &self.text[range]),
            slot => slot.insert((key, GreenToken::new(kind.into(), &self.text[range]))).1.clone(),
        };
        self.children.push(NodeOrToken::Token(token));
    }

    /// Starts a node at the offset `at`.
    #[inline]
    pub(super) fn mark(&mut self, at: usize) -> usize {
        self.glue_up_to(at);
        self.children.len()
    }

    /// Makes a node of everything from `mark` to the offset `at`.
    #[inline]
    pub(super) fn wrap(&mut self, mark: usize, at: usize, kind: SyntaxKind) {
        let node = self.finish(mark, at, kind);
        self.children.push(NodeOrToken::Node(node));
    }

    pub(super) fn finish(&mut self, mark: usize, at: usize, kind: SyntaxKind) -> GreenNode {
        self.glue_up_to(at);
        GreenNode::new(kind.into(), self.children.drain(mark..))
    }
}

impl Key {
    #[inline(always)]
    fn of(kind: SyntaxKind, bytes: &[u8]) -> Key {
        let shape = (bytes.len() as u32) << 8 | kind as u32;
        if let (Some(&first), Some(&last)) = (bytes.first_chunk(), bytes.last_chunk()) {
            Key(u64::from_le_bytes(first), u64::from_le_bytes(last), shape)
        } else if let (Some(&first), Some(&last)) = (bytes.first_chunk(), bytes.last_chunk()) {
            Key(u32::from_le_bytes(first).into(), u32::from_le_bytes(last).into(), shape)
        } else {
            let byte = |at: usize| bytes.get(at).map_or(0, |&byte| u64::from(byte));
            Key(byte(0) | byte(1) << 8, byte(2), shape)
        }
    }

    #[inline(always)]
    fn slot(self) -> usize {
        let mixed = self.0 ^ self.1.rotate_left(23) ^ u64::from(self.2) << 40;
        let half = usize::from(self.2 as u8 == SyntaxKind::Value as u8) << CACHE_BITS;
        half | (mixed.wrapping_mul(0x9e37_79b9_7f4a_7c15) >> (64 - CACHE_BITS)) as usize
    }
}
