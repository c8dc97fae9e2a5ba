//! Builds green trees. Rowan's own builder hashes every node, which makes it about ten times slower than this one.

use std::cell::RefCell;

use rowan::{GreenNode, GreenToken, NodeOrToken};

use crate::SyntaxKind;

const CACHE_BITS: u32 = 8;
/// Up to this length, a text's [`Key`] is all of it.
const SHORT: usize = 16;
pub(super) const LONGEST_CACHED: usize = 128;

/// The first and last bytes of a text, its length and its kind.
#[derive(Clone, Copy, PartialEq)]
struct Key(u64, u64, u32);

/// Direct-mapped, so that its size is bounded. Each thread has its own, so reference counts are not contended.
struct Cache {
    tokens: [Option<(Key, GreenToken)>; 1 << CACHE_BITS],
    nodes: [Option<(Box<str>, GreenNode)>; 1 << CACHE_BITS],
}

pub(super) struct TreeBuilder<'a> {
    children: Vec<NodeOrToken<GreenNode, GreenToken>>,
    recent: &'a mut Cache,
}

pub(super) fn with_builder<T>(build: impl FnOnce(TreeBuilder<'_>) -> T) -> T {
    thread_local! {
        static RECENT: RefCell<Box<Cache>> =
            RefCell::new(Box::new(Cache { tokens: [const { None }; _], nodes: [const { None }; _] }));
    }
    RECENT.with_borrow_mut(|recent| build(TreeBuilder { children: Vec::with_capacity(256), recent }))
}

impl TreeBuilder<'_> {
    pub(super) fn token(&mut self, kind: SyntaxKind, text: &str) {
        let key = Key::of(kind, text.as_bytes());
        let token = match &mut self.recent.tokens[key.slot()] {
            Some((known, token)) if *known == key && (text.len() <= SHORT || token.text() == text) => token.clone(),
            _ if text.len() > LONGEST_CACHED => return self.unique_token(kind, text),
            slot => slot.insert((key, GreenToken::new(kind.into(), text))).1.clone(),
        };
        self.children.push(NodeOrToken::Token(token));
    }

    /// A token that is unlikely to come again.
    pub(super) fn unique_token(&mut self, kind: SyntaxKind, text: &str) {
        self.children.push(NodeOrToken::Token(GreenToken::new(kind.into(), text)));
    }

    /// Adds the node that was [`Self::remember`]ed for this text, if it is still known.
    pub(super) fn recall(&mut self, kind: SyntaxKind, text: &str) -> bool {
        let slot = self.recent.nodes[Key::of(kind, text.as_bytes()).slot()].as_ref();
        let found = slot.filter(|(known, _)| **known == *text);
        self.children.extend(found.map(|(_, node)| NodeOrToken::Node(node.clone())));
        found.is_some()
    }

    /// Notes the text of the latest node.
    pub(super) fn remember(&mut self, kind: SyntaxKind, text: &str) {
        let node = self.children.last().and_then(NodeOrToken::as_node);
        self.recent.nodes[Key::of(kind, text.as_bytes()).slot()] = node.map(|node| (text.into(), node.clone()));
    }

    /// Starts a node.
    #[inline]
    pub(super) fn mark(&self) -> usize {
        self.children.len()
    }

    /// Makes a node of everything since `mark`.
    #[inline]
    pub(super) fn wrap(&mut self, mark: usize, kind: SyntaxKind) {
        let node = self.finish(mark, kind);
        self.children.push(NodeOrToken::Node(node));
    }

    pub(super) fn finish(&mut self, mark: usize, kind: SyntaxKind) -> GreenNode {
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
        (mixed.wrapping_mul(0x9e37_79b9_7f4a_7c15) >> (64 - CACHE_BITS)) as usize
    }
}
