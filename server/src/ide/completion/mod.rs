//! Completion that knows its place in an op.

mod declared;
mod launch;
mod snippets;
mod values;

use choir_compiler::Analysis;
use choir_compiler::diagnostic::{Severity, codes};
use choir_compiler::dialect::{AttrDef, AttrKind, Constraint, NAMED_TYPES};
use choir_compiler::ir::{FunctionKind, OpKind, Space, Type};

use super::cursor::Cursor;
use super::header::{Header, Place, is_word};
use super::structure::matches_query;
use super::{Range, indentation};

/// How many values or functions are offered at a time. Typing more narrows them down.
const MOST_NAMES: usize = 200;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Kind {
    Op,
    Value,
    Function,
    Key,
    /// One of a closed set.
    Word,
    Type,
    Template,
}

#[derive(Debug)]
pub(crate) struct Completion {
    pub(crate) label: String,
    pub(crate) kind: Kind,
    pub(crate) detail: Option<String>,
    /// Markdown.
    pub(crate) description: Option<String>,
    /// What to insert if not the label, with places to fill in written as `${1:text}` or `${1|one,other|}`.
    pub(crate) snippet: Option<String>,
}

#[derive(Debug, Default)]
pub(crate) struct Completions {
    /// What each item replaces.
    pub(crate) range: Range,
    /// The best first.
    pub(crate) items: Vec<Completion>,
    /// Whether typing on may bring others.
    pub(crate) is_partial: bool,
}

impl Completion {
    fn new(kind: Kind, label: impl Into<String>) -> Completion {
        Completion { label: label.into(), kind, detail: None, description: None, snippet: None }
    }

    fn detail(self, detail: impl Into<String>) -> Completion {
        Completion { detail: Some(detail.into()), ..self }
    }

    fn snippet(self, snippet: impl Into<String>) -> Completion {
        Completion { snippet: Some(snippet.into()), ..self }
    }
}

/// Without `with_places`, each snippet is the plain text of its defaults.
pub(crate) fn complete(analysis: &Analysis, offset: usize, with_places: bool) -> Completions {
    let cursor = Cursor::new(analysis, offset);
    let header = Header::at(&cursor);
    let (before, after) = header.text.split_at((cursor.offset - header.start).into());
    let in_comment = matches!(header.place, Place::Comment(_));
    let typed = &before[before.trim_end_matches(|c| is_word(c) || in_comment && c == '-').len()..];
    let following = after.trim_start_matches(is_word);
    let attribute = |key: &str| header.op?.def().attrs.iter().find(|attr| attr.key.word() == key);
    let mut items = match header.place {
        Place::Comment(text) => directives(&cursor, text, typed),
        // A minus sign asks for the flags of a comment alone.
        _ if before.ends_with('-') => Vec::new(),
        Place::Key | Place::Payload(_) | Place::Attribute(_) if let Some(op) = header.declared => {
            declared::attributes(op, &header, following)
        }
        Place::Payload(key) => words(&attribute(key).map(|attr| attr.kind.choices()).unwrap_or_default()),
        Place::Operand => values::in_scope(&cursor, &header, typed),
        _ if typed.starts_with('!') => types(&cursor, &header),
        _ if typed.starts_with('@') => callees(&cursor, typed),
        Place::OpName if typed.starts_with('%') => Vec::new(),
        Place::OpName => ops(&cursor, &header, following.starts_with('(')),
        Place::Key => keys(&header, following),
        Place::Attribute(key) if before[..before.len() - typed.len()].trim_end().ends_with('=') => {
            attribute(key).map(|attr| attribute_values(&cursor, attr, typed)).unwrap_or_default()
        }
        Place::Type(_) => types(&cursor, &header),
        Place::MemRefField(1) => {
            Type::arith_types().map(|ty| Completion::new(Kind::Type, &ty.to_string()[1..])).collect()
        }
        Place::MemRefField(2) => words(Space::WORDS),
        Place::Attribute(_) | Place::MemRefField(_) | Place::Tail | Place::Elsewhere => Vec::new(),
    };
    if !with_places {
        let margin = indentation(analysis.line_and_prefix(offset).1);
        items.iter_mut().flat_map(|item| &mut item.snippet).for_each(|text| *text = snippets::plain(text, margin));
    }
    let is_partial = items.len() >= MOST_NAMES && matches!(items[0].kind, Kind::Value | Kind::Function);
    Completions { range: offset - typed.len()..offset + after.len() - following.len(), items, is_partial }
}

fn words(words: &[&str]) -> Vec<Completion> {
    words.iter().map(|&word| Completion::new(Kind::Word, word)).collect()
}

/// With `name_only`, the rest of the op is already there.
fn ops(cursor: &Cursor<'_>, header: &Header<'_>, name_only: bool) -> Vec<Completion> {
    let analysis = cursor.analysis;
    let function = cursor.function().filter(|id| cursor.unit.extents[id.index as usize].start() < header.start);
    // A helper function may hold what the entry that reaches it may.
    let within = function.map(|id| analysis.summary(analysis.reached_from(id).unwrap_or(id)).kind);
    let admits = |kind: &OpKind| {
        let declares = matches!(kind, OpKind::Module | OpKind::Func | OpKind::GpuModule | OpKind::GpuFunc);
        match within {
            Some(within) => !declares && kind.def().admits.allows(within),
            None => declares || kind.name() == "memref.global",
        }
    };
    let has_room = |kind: &OpKind| header.results == 0 || !kind.def().results.is_empty();
    let mut kinds: Vec<_> = OpKind::all().filter(admits).filter(has_room).collect();
    kinds.sort_by_key(|kind| (!kind.def().executable, kind.name().starts_with("nvptx.")));
    let op = |kind: OpKind| Completion {
        description: Some(
            kind.def().description()
                + if kind.def().executable || kind.def().regions.1 > 0 { "" } else { " No target runs it." },
        ),
        snippet: (!name_only).then(|| snippets::op(kind, header.results)),
        ..Completion::new(Kind::Op, kind.name()).detail(kind.def().signature())
    };
    let is_empty_file = cursor.item.offset == 0 && !cursor.item.text.contains("builtin.module");
    let templates = (within.is_none() && !name_only && header.results == 0).then(|| snippets::functions(is_empty_file));
    let declared = analysis.dialects().ops().filter(|op| header.results == 0 || !op.results.is_empty());
    let declared = declared.map(|op| declared::op(op, header.results, name_only));
    templates.into_iter().flatten().chain(kinds.into_iter().map(op)).chain(declared).collect()
}

fn keys(header: &Header<'_>, following: &str) -> Vec<Completion> {
    let has_value = following.trim_start().starts_with('=');
    let attrs = header.op.into_iter().flat_map(|op| op.def().attrs);
    let key = |attr: &AttrDef| Completion {
        snippet: (!has_value).then(|| snippets::entry(attr)),
        ..Completion::new(Kind::Key, attr.key.word()).detail(if attr.required { "required" } else { "optional" })
    };
    attrs
        .filter(|attr| attr.kind != AttrKind::Literal && (has_value || !header.has_key(attr.key.word())))
        .map(key)
        .collect()
}

fn attribute_values(cursor: &Cursor<'_>, attr: &AttrDef, typed: &str) -> Vec<Completion> {
    match attr.kind {
        AttrKind::Callee => callees(cursor, typed),
        AttrKind::Bool => words(&["true", "false"]),
        AttrKind::Enum { name, .. } => attr
            .kind
            .choices()
            .iter()
            .map(|word| Completion::new(Kind::Word, format!("#attr<{name}>(\"{word}\")")))
            .collect(),
        kind => vec![Completion::new(Kind::Word, kind.example())],
    }
}

fn callees(cursor: &Cursor<'_>, typed: &str) -> Vec<Completion> {
    let (analysis, caller) = (cursor.analysis, cursor.function());
    let list = |types: &[Type]| types.iter().map(Type::to_string).collect::<Vec<_>>().join(", ");
    let helpers = analysis.functions().iter().filter_map(|&id| {
        let summary = analysis.summary(id);
        let fits =
            summary.kind == FunctionKind::Helper && !summary.name.is_empty() && matches_query(&summary.name, typed);
        (fits && caller.is_none_or(|caller| caller != id && analysis.same_module(caller, id))).then(|| Completion {
            detail: summary.signature.as_ref().map(|it| format!("({}) -> ({})", list(&it.params), list(&it.results))),
            ..Completion::new(Kind::Function, format!("@{}", summary.name))
        })
    });
    helpers.take(MOST_NAMES).collect()
}

fn types(cursor: &Cursor<'_>, header: &Header<'_>) -> Vec<Completion> {
    let slot = match header.place {
        Place::Type(position) => header.op.and_then(|op| op.def().result(position)),
        _ => None,
    };
    let fit = values::Fit::of_slot(cursor, header, slot);
    let mut known: Vec<Type> = Type::arith_types().collect();
    known.sort_by_key(|ty| !fit.holds(ty));
    let named = NAMED_TYPES.iter().copied().chain(cursor.analysis.dialects().type_names());
    let names = known.iter().map(Type::to_string).chain(named.map(|name| format!("!{name}")));
    let mut items: Vec<_> = names.map(|name| Completion::new(Kind::Type, name)).collect();
    let gives_memref =
        slot.is_some_and(|slot| slot.constraint == Constraint::In(choir_compiler::dialect::Class::MemRef));
    let memref = Completion::new(Kind::Type, "!memref").snippet(snippets::memref_type(header.op));
    items.insert(if gives_memref { 0 } else { items.len() }, memref);
    items
}

fn directives(cursor: &Cursor<'_>, comment: &str, typed: &str) -> Vec<Completion> {
    let Some((_, directive)) = choir_syntax::lines::directives(comment).last() else { return Vec::new() };
    if let Some(flags) = directive.strip_prefix("run ") {
        return launch::flags(cursor, flags.strip_suffix(typed).unwrap_or(flags));
    }
    if directive.starts_with("allow(") {
        let silenced = codes::all().filter(|code| code.severity != Severity::Error);
        let item = |code: &choir_compiler::diagnostic::Code| Completion {
            description: Some(code.explanation()),
            ..Completion::new(Kind::Word, code.name)
        };
        return silenced.map(item).collect();
    }
    if directive.chars().all(is_word) { snippets::directives() } else { Vec::new() }
}
