//! Reads the header of an op or a block, for the verifier.

use choir_syntax::view::{Element, Node, Token};
use choir_syntax::{SyntaxKind as K, TextRange};
use smallvec::SmallVec;

use super::Lowering;
use crate::diagnostic::{closest, codes, excerpt};
use crate::dialect::DIALECTS;
use crate::ir::{Attr, OpKind, Type};
use crate::verify::{Header, Typed};

/// The parts of an op that only lowering needs.
#[derive(Default)]
pub(super) struct Rest<'a> {
    pub(super) results: SmallVec<[Token<'a>; 2]>,
    pub(super) successors: Vec<Token<'a>>,
    pub(super) regions: SmallVec<[Node<'a>; 2]>,
}

impl<'a> Lowering<'a> {
    #[inline]
    pub(super) fn read_header(&mut self, node: Node<'a>, header: &mut Header, rest: &mut Rest<'a>) {
        let error = if self.has_syntax_errors { node.nodes(K::Error).next() } else { None };
        let (mut name, first_diagnostic) = ("", self.unit.diagnostics.len());
        (header.broken, header.name) = (error.is_some(), TextRange::empty(node.range().start()));
        header.end = node.range().start();
        for element in node.elements() {
            match element {
                Element::Token(token) => match token.kind {
                    K::Glue => header.end = token.range.end(),
                    K::Value if name.is_empty() => rest.results.push(token),
                    K::Value => self.resolve(token, header.broken, &mut header.operands),
                    K::OpName => (name, header.name) = (token.text, token.range),
                    K::Label => rest.successors.push(token),
                    K::Type => {
                        header.results.push(Typed { ty: self.ty(token), range: token.range });
                        header.end = token.range.end();
                    }
                    _ => {}
                },
                Element::Node(region) if region.kind() == K::Region => rest.regions.push(region),
                Element::Node(part) => {
                    header.end = part.range().end();
                    match part.kind() {
                        K::Properties => self.read_property(part, header),
                        K::Dict => self.read_dictionary(part, header),
                        _ => {}
                    }
                }
            }
        }
        header.kind = OpKind::from_name(name).unwrap_or(OpKind::Unknown);
        if let Some(error) = error {
            // A half-typed line has one error, and the parser has reported it.
            self.unit.diagnostics.truncate(first_diagnostic);
            self.salvage(error);
            self.excuse(name);
        } else if header.kind == OpKind::Unknown {
            self.unknown_op(Token { kind: K::OpName, text: name, range: header.name }, header);
        }
    }

    fn read_property(&mut self, node: Node<'a>, header: &mut Header) {
        if let Some(value) = node.attributes().next() {
            header.written.property = Some(self.attribute(value));
            header.property = value.range();
        }
    }

    fn read_dictionary(&mut self, node: Node<'a>, header: &mut Header) {
        header.dictionary = Some(node.range());
        for entry in node.nodes(K::Entry) {
            let (Some(key), value) = (entry.tokens(K::Key).next(), entry.attributes().next()) else { continue };
            header
                .written
                .entries
                .push((key.text.to_owned(), value.map_or(Attr::Error, |value| self.attribute(value))));
            header.entries.push((key.range, value.map_or(key.range, Element::range)));
        }
    }

    #[cold]
    fn unknown_op(&mut self, name: Token<'a>, header: &mut Header) {
        header.written.name = Some(name.text.to_owned());
        let (dialect, stem) = name.text.split_once('.').unwrap_or(("", name.text));
        if !dialect.is_empty() && !DIALECTS.contains(&dialect) {
            return self.note_foreign_dialect(dialect, name.range);
        }
        header.broken = true;
        let names = || OpKind::all().map(OpKind::name);
        let suggestion = closest(name.text, names().filter(|known| known.starts_with(dialect)))
            .or_else(|| names().find(|known| known.split_once('.').is_some_and(|(_, known)| known == stem)));
        let span = self.span(name.range);
        let found = codes::UNKNOWN_OP.at(span, format!("unknown op `{}`", excerpt(name.text)));
        self.report(found.suggest(span, suggestion));
    }

    /// The label and arguments of a block, and whether they are all readable.
    pub(super) fn read_label(&mut self, block: Node<'a>) -> (TextRange, Vec<(Token<'a>, Typed)>, bool) {
        let (mut range, mut args) = (TextRange::empty(block.range().start()), Vec::<(Token<'a>, Typed)>::new());
        for element in block.elements() {
            match element {
                Element::Node(op) if op.kind() == K::Op => break,
                Element::Node(error) => {
                    self.salvage(error);
                    return (range, args, false);
                }
                Element::Token(token) if token.kind.is_trivia() || token.text.trim().is_empty() => {}
                Element::Token(token) => {
                    range = range.cover(token.range);
                    match (token.kind, args.last_mut()) {
                        (K::Value, _) => args.push((token, Typed { ty: Type::Error, range: token.range })),
                        (K::Type, Some(last)) => last.1 = Typed { ty: self.ty(token), range: token.range },
                        _ => {}
                    }
                }
            }
        }
        (range, args, true)
    }
}
