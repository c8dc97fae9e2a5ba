//! Classes of tokens, for colouring.

use choir_compiler::Analysis;
use choir_compiler::dialect::Effect;
use choir_compiler::ir::OpKind;
use choir_syntax::view::{Element, Node, Token};
use choir_syntax::{SyntaxKind as K, TextSize};

use super::cursor::walk_within;
use super::{Range, in_file, in_item};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Class {
    /// The dialect in an op's name.
    Dialect,
    Type,
    /// An op's own name, or a function's.
    Function,
    Value,
    Key,
    /// Ops that shape the program, labels, and fixed words.
    Keyword,
    String,
    Number,
    Comment,
}

#[derive(Debug)]
pub(crate) struct Highlight {
    pub(crate) range: Range,
    pub(crate) class: Class,
    pub(crate) is_definition: bool,
}

/// Visits the tokens that meet `range`, in order. None spans lines.
pub(crate) fn highlight(analysis: &Analysis, range: Range, mut visit: impl FnMut(Highlight)) {
    for item in analysis.items_in(range.clone()) {
        analysis.unwind_if_cancelled();
        let mut results_end = TextSize::new(0);
        walk_within(analysis.syntax(item.id).view(), in_item(item, &range), &mut |parent, element| {
            let token = match element {
                Element::Token(token) => token,
                Element::Node(op) if op.kind() == K::Op => {
                    results_end = op.tokens(K::OpName).next().map_or(op.range(), |name| name.range).end();
                    return;
                }
                Element::Node(_) => return,
            };
            let Some(class) = classify(parent, token) else { return };
            let is_definition = match (token.kind, parent.kind()) {
                (K::Value, K::Op) => token.range.end() <= results_end,
                (K::Value, K::Block) => true,
                (kind, _) => kind == K::String && class == Class::Function,
            };
            let mut range = in_file(item, token.range);
            if let Some(dot) = token.text.find('.').filter(|_| token.kind == K::OpName && class == Class::Function) {
                visit(Highlight { range: range.start..range.start + dot + 1, class: Class::Dialect, is_definition });
                range.start += dot + 1;
            }
            visit(Highlight { range, class, is_definition });
        });
    }
}

fn classify(parent: Node<'_>, token: Token<'_>) -> Option<Class> {
    let names_function = || parent.tokens(K::AttrName).any(|name| name.text == "#attr<func.sym_name>");
    Some(match token.kind {
        K::Value => Class::Value,
        K::String if parent.kind() == K::DialectAttr && names_function() => Class::Function,
        K::OpName => match OpKind::from_name(token.text).map(|kind| kind.def().effect) {
            Some(Effect::Nested | Effect::Terminator) => Class::Keyword,
            _ => Class::Function,
        },
        K::Symbol => Class::Function,
        K::Type | K::AttrName => Class::Type,
        K::Key => Class::Key,
        K::PropertiesKeyword | K::Label | K::Bool => Class::Keyword,
        K::String => Class::String,
        K::Number => Class::Number,
        K::Comment => Class::Comment,
        _ => return None,
    })
}
