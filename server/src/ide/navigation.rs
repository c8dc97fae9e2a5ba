//! Definitions, references, renaming and the call hierarchy.

use std::collections::BTreeMap;

use choir_compiler::comments::{self, Directive};
use choir_compiler::diagnostic::excerpt;
use choir_compiler::ir::Name;
use choir_compiler::{Analysis, FunctionId, ItemInfo, Unit};
use choir_syntax::{SyntaxKind as K, literal};

use super::cursor::{self, Cursor, Symbol};
use super::structure::{self, Outlined};
use super::{Edit, Range, actions, in_file, span_range};
use crate::launch::comment;

/// Where a value or function is named. A range includes the sigil where one is written.
#[derive(Debug)]
pub(crate) struct Occurrences {
    pub(crate) definition: Range,
    pub(crate) uses: Vec<Range>,
}

pub(crate) fn definition(analysis: &Analysis, offset: usize) -> Option<Range> {
    let cursor = Cursor::new(analysis, offset);
    cursor.symbol().map(|(symbol, _)| definition_of(&cursor, symbol)).or_else(|| labelled_block(&cursor))
}

fn definition_of(cursor: &Cursor<'_>, symbol: Symbol) -> Range {
    match symbol {
        Symbol::Value(index) => cursor.in_file(cursor.unit.definitions[index].range),
        Symbol::Function(function) => span_range(cursor.analysis, cursor.analysis.summary(function).name_span),
    }
}

/// The label of the block that a successor names.
fn labelled_block(cursor: &Cursor<'_>) -> Option<Range> {
    let successor = cursor.token().filter(|token| token.kind() == K::Label)?;
    let region = successor.parent_ancestors().find(|node| node.kind() == K::Region)?;
    let label = region.children().filter_map(|block| block.first_token()).find(|l| l.text() == successor.text())?;
    Some(cursor.in_file(label.text_range()))
}

pub(crate) fn occurrences(analysis: &Analysis, offset: usize) -> Option<Occurrences> {
    let cursor = Cursor::new(analysis, offset);
    Some(occurrences_of(&cursor, cursor.symbol()?.0))
}

fn occurrences_of(cursor: &Cursor<'_>, symbol: Symbol) -> Occurrences {
    let uses = match symbol {
        Symbol::Value(index) => {
            let uses = cursor.unit.uses.iter().filter(|used| used.definition as usize == index);
            uses.map(|used| cursor.in_file(used.range)).collect()
        }
        Symbol::Function(function) => mentions(cursor.analysis, function).into_iter().map(|(_, at)| at).collect(),
    };
    Occurrences { definition: definition_of(cursor, symbol), uses }
}

/// Each `@name` of a function, with the function that it stands in. Read from tokens, so broken calls count too.
fn mentions(analysis: &Analysis, function: FunctionId) -> Vec<(Option<FunctionId>, Range)> {
    let (symbol, mut found) = (format!("@{}", analysis.summary(function).name), Vec::new());
    for item in analysis.items_in(0..analysis.text_len()).filter(|item| item.text.contains(&symbol)) {
        let unit = analysis.unit(item.id);
        analysis.syntax(item.id).view().walk_tokens(&mut |_, token| {
            if token.kind == K::Symbol && token.text == symbol {
                let user = cursor::function_at(unit, item, token.range.start());
                if user.is_none_or(|user| analysis.same_module(user, function)) {
                    found.push((user, in_file(item, token.range)));
                }
            }
        });
    }
    found
}

/// The name under the cursor, without its sigil.
pub(crate) fn renamable(analysis: &Analysis, offset: usize) -> Option<Range> {
    Cursor::new(analysis, offset).symbol().map(|(_, range)| without_sigil(analysis, range))
}

fn without_sigil(analysis: &Analysis, range: Range) -> Range {
    range.start + usize::from(analysis.slice(range.clone()).starts_with(['%', '@']))..range.end
}

/// `typed` may have its sigil or not.
pub(crate) fn rename(analysis: &Analysis, offset: usize, typed: &str) -> Result<Vec<Edit>, String> {
    if actions::has_lost_bytes(analysis) {
        return Err(actions::LOST_BYTES.to_owned());
    }
    let cursor = Cursor::new(analysis, offset);
    let (symbol, _) =
        cursor.symbol().ok_or("there is no value or function here to rename; put the cursor on a name")?;
    let sigil = if matches!(symbol, Symbol::Value(_)) { '%' } else { '@' };
    let name = typed.trim().strip_prefix(sigil).unwrap_or(typed.trim());
    let shown = format!("`{sigil}{}`", excerpt(name));
    if !literal::is_value_name(name) || sigil == '@' && name.starts_with(|c: char| c.is_ascii_digit()) {
        return Err(format!(
            "{shown} is no name: start with a letter or `_`, and go on with letters, digits, `_` or `.`"
        ));
    }
    if let Symbol::Function(function) = symbol
        && let Some(op) =
            analysis.dialects().ops().find(|op| op.body.as_ref() == Some(&analysis.summary(function).name))
    {
        return Err(format!(
            "the dialect's file names this function as the `body` of `{}`; change that first",
            op.name
        ));
    }
    if let Some(other) = clash(&cursor, symbol, name) {
        let line = analysis.line_and_prefix(definition_of(&cursor, other).start).0 + 1;
        return Err(format!("{shown} is already defined, on line {line}; choose another name"));
    }
    let Occurrences { definition, uses } = occurrences_of(&cursor, symbol);
    let edit = |range| Edit { range: without_sigil(analysis, range), text: name.to_owned() };
    Ok([definition].into_iter().chain(uses).chain(in_launches(&cursor, symbol)).map(edit).collect())
}

/// Where `// choir: run` comments name a function after `--entry`, or a parameter of the function below them.
fn in_launches(cursor: &Cursor<'_>, symbol: Symbol) -> Vec<Range> {
    let Cursor { analysis, item, unit, .. } = *cursor;
    let function = match symbol {
        Symbol::Function(function) => function,
        Symbol::Value(index) => return parameter_in_launches(item, unit, index),
    };
    let items = analysis.items_in(0..analysis.text_len());
    let launches = items.flat_map(|item| comments::anywhere(item.text, "run").map(move |comment| (item, comment)));
    launches.flat_map(|(item, it)| named_after(item, it, &["--entry"], &analysis.summary(function).name)).collect()
}

/// The same for the definition at an index, which gives none unless it is of a parameter.
pub(super) fn parameter_in_launches(item: ItemInfo<'_>, unit: &Unit, index: usize) -> Vec<Range> {
    let definition = &unit.definitions[index];
    let body = unit.owner(definition).body.as_ref();
    let function = definition.function.filter(|_| body.is_some_and(|body| body.args.contains(&definition.value)));
    let start = function.map(|index| usize::from(unit.extents[index as usize].start()));
    let launches = start.into_iter().flat_map(|start| comments::above(item.text, start, "run"));
    launches.flat_map(|it| named_after(item, it, &["--arg", "--expect"], &item.text[definition.range])).collect()
}

fn named_after(item: ItemInfo<'_>, launch: Directive<'_>, flags: &[&str], name: &str) -> Vec<Range> {
    let values = comment::values(launch.arguments).filter(|(flag, _)| flags.contains(flag));
    let named =
        values.filter_map(|(_, value)| value.trim_start_matches(['\'', '"', '@']).split(['=', '\'', '"']).next());
    named.filter(|&word| word == name).map(|word| in_file(item, comment::span_of(item, word).range)).collect()
}

/// The name of the vertex or fragment stage that is named at an offset.
pub(crate) fn stage_at(analysis: &Analysis, offset: usize) -> Option<&str> {
    let (Symbol::Function(function), _) = Cursor::new(analysis, offset).symbol()? else { return None };
    Some(analysis.summary(function)).filter(|summary| summary.kind.is_stage()).map(|summary| summary.name.as_str())
}

/// What already has this name where `symbol` is visible.
fn clash(cursor: &Cursor<'_>, symbol: Symbol, name: &str) -> Option<Symbol> {
    let (analysis, unit) = (cursor.analysis, cursor.unit);
    match symbol {
        Symbol::Function(function) => {
            let other = cursor::function_named(analysis, name, Some(function));
            other.filter(|&other| other != function).map(Symbol::Function)
        }
        Symbol::Value(index) => {
            let name = name.parse().map_or_else(|_| Name::Word(name.to_owned().into()), Name::Number);
            let renamed = &unit.definitions[index];
            let other = unit.definitions.iter().position(|other| {
                let overlaps = other.scope.intersect(renamed.scope).is_some_and(|shared| !shared.is_empty());
                overlaps && other != renamed && *unit.owner(other).values.name(other.value) == name
            });
            other.map(Symbol::Value)
        }
    }
}

/// The function that is named at an offset, else the one that holds it.
fn function_for_calls(analysis: &Analysis, offset: usize) -> Option<FunctionId> {
    let cursor = Cursor::new(analysis, offset);
    match cursor.symbol() {
        Some((Symbol::Function(function), _)) => Some(function),
        _ => cursor.function(),
    }
}

pub(crate) fn call_root(analysis: &Analysis, offset: usize) -> Option<Outlined> {
    function_for_calls(analysis, offset).map(|function| structure::outlined(analysis, function))
}

/// The callers of a function, each with its calls.
pub(crate) fn incoming_calls(analysis: &Analysis, offset: usize) -> Vec<(Outlined, Vec<Range>)> {
    let calls = function_for_calls(analysis, offset).into_iter().flat_map(|function| mentions(analysis, function));
    by_function(analysis, calls)
}

/// The callees of a function, each with the calls of it.
pub(crate) fn outgoing_calls(analysis: &Analysis, offset: usize) -> Vec<(Outlined, Vec<Range>)> {
    let calls = |function| {
        let places = analysis.summary(function).calls.iter().map(|call| span_range(analysis, call.symbol));
        analysis.callees(function).zip(places)
    };
    by_function(analysis, function_for_calls(analysis, offset).into_iter().flat_map(calls))
}

fn by_function(
    analysis: &Analysis,
    calls: impl Iterator<Item = (Option<FunctionId>, Range)>,
) -> Vec<(Outlined, Vec<Range>)> {
    let mut groups = BTreeMap::<_, Vec<_>>::new();
    calls.filter_map(|(function, at)| Some((function?, at))).for_each(|(f, at)| groups.entry(f).or_default().push(at));
    let mut groups: Vec<_> = groups.into_iter().map(|(id, calls)| (structure::outlined(analysis, id), calls)).collect();
    groups.sort_by_key(|(function, _)| function.name_range.start);
    groups
}
