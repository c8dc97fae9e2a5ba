//! Builds green trees. Rowan's own builder hashes every node, which makes it about ten times slower than this one.

use std::cell::RefCell;
use std::hash::BuildHasher;

use rowan::{GreenNode, GreenToken, NodeOrToken};
use rustc_hash::FxBuildHasher;

use crate::SyntaxKind;

const CACHE_SLOTS: usize = 2048;
const LONGEST_CACHED: usize = 128;

pub(super) struct TreeBuilder {
    children: Vec<NodeOrToken<GreenNode, GreenToken>>,
    /// Direct-mapped, so that its size is bounded. Each thread has its own, so reference counts are not contended.
    recent: Box<[Option<GreenToken>; CACHE_SLOTS]>,
}

pub(super) fn with_builder<T>(build: impl FnOnce(&mut TreeBuilder) -> T) -> T {
    thread_local! {
        static BUILDER: RefCell<TreeBuilder> =
            RefCell::new(TreeBuilder { children: Vec::new(), recent: Box::new([const { None }; CACHE_SLOTS]) });
    }
    BUILDER.with_borrow_mut(|builder| {
        builder.children.clear();
        builder.children.shrink_to(CACHE_SLOTS);
        build(builder)
    })
}

impl TreeBuilder {
    #[inline]
    pub(super) fn token(&mut self, kind: SyntaxKind, text: &str) {
        let token = match text.as_bytes() {
            &[byte] => self.cached(byte.into(), kind, text),
            bytes if bytes.len() > LONGEST_CACHED => GreenToken::new(kind.into(), text),
            bytes => self.cached(128 + FxBuildHasher.hash_one(bytes) as usize % (CACHE_SLOTS - 128), kind, text),
        };
        self.children.push(NodeOrToken::Token(token));
    }

    #[inline]
    fn cached(&mut self, slot: usize, kind: SyntaxKind, text: &str) -> GreenToken {
        match &mut self.recent[slot] {
            Some(token) if token.kind() == kind.into() && (slot < 128 || token.text() == text) => token.clone(),
            other => other.insert(GreenToken::new(kind.into(), text)).clone(),
        }
    }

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
