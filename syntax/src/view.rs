//! A view of the green tree with offsets. It allocates nothing, so whole files are walked through it; rowan's red
//! tree is for the surroundings of a cursor.

use rowan::{GreenNodeData, Language, NodeOrToken, TextRange, TextSize};

use crate::{Choir, SyntaxKind};

#[derive(Clone, Copy, Debug)]
pub struct Node<'a> {
    green: &'a GreenNodeData,
    start: TextSize,
}

#[derive(Clone, Copy, Debug)]
pub struct Token<'a> {
    pub kind: SyntaxKind,
    pub text: &'a str,
    pub range: TextRange,
}

#[derive(Clone, Copy, Debug)]
pub enum Element<'a> {
    Node(Node<'a>),
    Token(Token<'a>),
}

impl<'a> Node<'a> {
    pub fn root(green: &'a GreenNodeData) -> Self {
        Node { green, start: 0.into() }
    }

    #[inline]
    pub fn kind(self) -> SyntaxKind {
        Choir::kind_from_raw(self.green.kind())
    }

    #[inline]
    pub fn range(self) -> TextRange {
        TextRange::at(self.start, self.green.text_len())
    }

    /// Trivia included.
    #[inline]
    pub fn elements(self) -> impl Iterator<Item = Element<'a>> {
        let mut at = self.start;
        self.green.children().map(move |child| {
            let start = at;
            match child {
                NodeOrToken::Node(green) => {
                    at += green.text_len();
                    Element::Node(Node { green, start })
                }
                NodeOrToken::Token(token) => {
                    at += TextSize::new(token.text().len() as u32);
                    let kind = Choir::kind_from_raw(token.kind());
                    Element::Token(Token { kind, text: token.text(), range: TextRange::new(start, at) })
                }
            }
        })
    }

    #[inline]
    pub fn nodes(self, kind: SyntaxKind) -> impl Iterator<Item = Node<'a>> {
        self.elements().filter_map(move |element| match element {
            Element::Node(node) if node.kind() == kind => Some(node),
            _ => None,
        })
    }

    #[inline]
    pub fn tokens(self, kind: SyntaxKind) -> impl Iterator<Item = Token<'a>> {
        self.elements().filter_map(move |element| match element {
            Element::Token(token) if token.kind == kind => Some(token),
            _ => None,
        })
    }

    /// The attribute values among the children of a `Properties`, `Entry` or `List`.
    pub fn attributes(self) -> impl Iterator<Item = Element<'a>> {
        use SyntaxKind::{Bool, DialectAttr, List, Number, String, Symbol, Type};
        self.elements()
            .filter(|child| matches!(child.kind(), Bool | DialectAttr | List | Number | String | Symbol | Type))
    }

    /// Visits every token below, each with its parent.
    pub fn walk_tokens(self, visit: &mut impl FnMut(Node<'a>, Token<'a>)) {
        for element in self.elements() {
            match element {
                Element::Node(node) => node.walk_tokens(visit),
                Element::Token(token) => visit(self, token),
            }
        }
    }
}

impl Element<'_> {
    #[inline]
    pub fn is_op(self) -> bool {
        matches!(self.kind(), SyntaxKind::Op | SyntaxKind::PlainOps)
    }

    #[inline]
    pub fn kind(self) -> SyntaxKind {
        match self {
            Element::Node(node) => node.kind(),
            Element::Token(token) => token.kind,
        }
    }

    #[inline]
    pub fn range(self) -> TextRange {
        match self {
            Element::Node(node) => node.range(),
            Element::Token(token) => token.range,
        }
    }
}
