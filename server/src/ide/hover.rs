//! What a hover says of an op, a value, a function or a type. It emits one entry at most.

use choir_compiler::diagnostic::counted;
use choir_compiler::hazards::{Spread, Variance};
use choir_compiler::ir::{FunctionKind, OpKind, Scalar, Type};
use choir_compiler::{Analysis, Backend, Definition, FunctionId, Program, Span, Support, Unavailable};
use choir_syntax::{SyntaxKind as K, SyntaxToken, lines};

use super::cursor::{self, Cursor, Symbol};
use super::markdown::{block, code, message};
use super::output::Output;
use super::{Range, declared, indentation, machine};

/// How many lines of one target a hover shows.
const MOST_LINES: usize = 60;
/// A larger entry takes too long to estimate, and shows its cost only in its lens.
const MOST_ESTIMATED_VALUES: usize = 5_000;

#[derive(Debug)]
pub(crate) struct Hover {
    pub(crate) range: Range,
    pub(crate) markdown: String,
}

pub(crate) fn hover(analysis: &Analysis, offset: usize) -> Option<Hover> {
    let cursor = Cursor::new(analysis, offset);
    let (range, paragraphs) = match cursor.symbol() {
        Some((Symbol::Value(index), range)) => (range, of_value(&cursor, &cursor.unit.definitions[index])),
        Some((Symbol::Function(function), range)) => (range, of_function(analysis, function)),
        None => {
            let token = cursor.token().filter(|token| !token.kind().is_trivia() && token.kind() != K::Value)?;
            (
                cursor.in_file(token.text_range()),
                of_type(&token).or_else(|| declared::of_token(&cursor, &token)).or_else(|| of_op(&cursor, &token))?,
            )
        }
    };
    Some(Hover { range, markdown: paragraphs.join("\n\n") })
}

fn of_value(cursor: &Cursor<'_>, definition: &Definition) -> Vec<String> {
    let (unit, text) = (cursor.unit, cursor.item.text);
    let constant = cursor::constant(unit, definition).map(|value| format!(" = {value}")).unwrap_or_default();
    let typed = format!("{}: {}{constant}", &text[definition.range], unit.type_of(definition));
    let owner = unit.owner(definition);
    let parameter = owner.body.iter().flat_map(|body| &body.args).position(|&arg| arg == definition.value);
    let line = cursor.analysis.line_and_prefix(cursor.in_file(definition.range).start).0 + 1;
    let origin = match parameter.filter(|_| definition.function.is_some()) {
        Some(position) => format!("Parameter {position} of {}, on line {line}.", function_name(&owner.name)),
        None => {
            let start = definition.range.start().into();
            let source = text[lines::start(text, start)..lines::end(text, start)].trim();
            format!("Defined on line {line}:\n{}", block("choir", [source]))
        }
    };
    [block("choir", [&*typed])].into_iter().chain(spread(cursor, definition)).chain([origin]).collect()
}

/// Whether the threads that compute a value together all get the same.
fn spread(cursor: &Cursor<'_>, definition: &Definition) -> Option<String> {
    let (analysis, function) = (cursor.analysis, cursor.unit.owner(definition));
    let entry = analysis.reached_from(FunctionId { item: cursor.item.id, index: definition.function? })?;
    let kind = analysis.program_of(entry).ok()?.entry().kind;
    let variance = Variance::of(function, function.block_size(analysis.settings().block));
    Some(match variance.spread(definition.value) {
        Spread::Uniform if kind.is_stage() => "It is uniform across the draw.".to_owned(),
        Spread::Uniform => "It is uniform across the block.".to_owned(),
        Spread::Warp => "It is uniform in each warp, but not across the block.".to_owned(),
        Spread::Unknown => return None,
        Spread::Thread => {
            let source = variance.chain(definition.value).last().filter(|&source| source != definition.value);
            let cause = source.map(|source| format!(", through {}", code(&function.values.name(source).to_string())));
            format!("It varies by thread{}.", cause.unwrap_or_default())
        }
    })
}

fn of_type(token: &SyntaxToken) -> Option<Vec<String>> {
    let ty = (token.kind() == K::Type).then(|| Type::arith_types().find(|ty| ty.to_string() == token.text()))??;
    let (scalar, lanes) = ty.lanes()?;
    let lane = match scalar {
        Scalar::Bool => "true or false".to_owned(),
        Scalar::Index => "an unsigned 32-bit integer for sizes and positions".to_owned(),
        Scalar::Bf16 => "a 16-bit float with the range of f32".to_owned(),
        _ if scalar.is_float() => format!("an IEEE 754 float of {} bits", scalar.bits()),
        _ if scalar.is_signed() => format!("a signed integer of {} bits", scalar.bits()),
        _ => format!("an unsigned integer of {} bits", scalar.bits()),
    };
    let holds = if lanes == 1 { "Holds".to_owned() } else { format!("Each of {lanes} lanes holds") };
    let size = counted(ty.bytes()? as usize, "byte");
    Some(vec![block("choir", [token.text()]), format!("{holds} {lane}. It takes {size} in memory.")])
}

/// Any token of a header stands for its op.
fn of_op(cursor: &Cursor<'_>, token: &SyntaxToken) -> Option<Vec<String>> {
    let node = token.parent_ancestors().find(|node| matches!(node.kind(), K::Op | K::Block | K::Region))?;
    let mut tokens = (node.kind() == K::Op).then(|| node.children_with_tokens())?.filter_map(|e| e.into_token());
    let name = tokens.find(|token| token.kind() == K::OpName)?;
    let kind = OpKind::from_name(name.text());
    if kind == Some(OpKind::Func) {
        return Some(of_function(cursor.analysis, cursor.function()?));
    }
    let declared = cursor.analysis.dialects().op(name.text());
    let mut paragraphs = match kind {
        None if let Some(op) = declared => vec![block("choir", [&*op.signature()]), op.description()],
        Some(kind) => {
            vec![block("choir", [&*kind.def().signature()]), kind.def().description(), Support::describe(kind)]
        }
        None => vec![format!("{} is no op that Choir's tools know, so no target runs it.", code(name.text()))],
    };
    if let Some((function, op)) = cursor.function().zip(kind.and(cursor.op_named_at(name.text_range()))) {
        paragraphs.extend(generated(cursor.analysis, function, Some(op.span)));
    } else if let Some(body) =
        declared.and_then(|op| cursor::function_named(cursor.analysis, op.body.as_ref()?, cursor.function()))
    {
        paragraphs.extend(generated(cursor.analysis, body, None));
    }
    Some(paragraphs)
}

fn of_function(analysis: &Analysis, id: FunctionId) -> Vec<String> {
    let function = analysis.function(id);
    let mut paragraphs = vec![block("choir", [&*cursor::function_signature(function)])];
    paragraphs.push(match function.kind {
        FunctionKind::Kernel => {
            let size = function.block_size(analysis.settings().block);
            let blocks = size.map(|[x, y, z]| format!(", in blocks of {x} × {y} × {z} threads")).unwrap_or_default();
            format!("A kernel, which a host launches over a grid{blocks}.")
        }
        FunctionKind::Vertex => "A vertex stage. It runs for each vertex, reads attributes with `gpu.stage_input`, \
            and writes `gpu.position` and the fragment stage's inputs."
            .to_owned(),
        FunctionKind::Fragment => "A fragment stage. It runs for each pixel, reads interpolated values with \
            `gpu.stage_input`, and writes colours with `gpu.stage_output`."
            .to_owned(),
        FunctionKind::Helper => "A helper function. Only code in this module calls it.".to_owned(),
    });
    if let Some(body) = function.body.as_ref().filter(|body| function.kind.is_entry() && !body.args.is_empty()) {
        let row = |(position, &arg)| {
            let (name, passed) = (function.values.name(arg), passed_as(function.values.ty(arg)));
            format!("\n| {position} | {} | {passed} | `[[buffer({position})]]` |", code(&name.to_string()))
        };
        let rows: String = body.args.iter().enumerate().take(MOST_LINES).map(row).collect();
        paragraphs.push(format!("| | parameter | the host passes | Metal binding |\n|---|---|---|---|{rows}"));
    }
    if function.kind.is_entry() && is_quick_to_estimate(analysis, id) {
        paragraphs.extend(machine::advice(analysis, id));
    }
    paragraphs.extend(generated(analysis, id, None));
    paragraphs
}

fn is_quick_to_estimate(analysis: &Analysis, entry: FunctionId) -> bool {
    let values = |program: &Program| program.functions().iter().map(|function| function.values.count()).sum::<usize>();
    analysis.program_of(entry).is_ok_and(|program| values(program) <= MOST_ESTIMATED_VALUES)
}

fn passed_as(ty: &Type) -> String {
    match ty.as_memref() {
        Some(_) => "the address of a buffer".to_owned(),
        None => format!("a value of type {}", code(&ty.to_string())),
    }
}

/// For each target, the lines made for one op of a function, or for all of it.
fn generated(analysis: &Analysis, function: FunctionId, op: Option<Span>) -> Vec<String> {
    let Some(entry) = analysis.reached_from(function) else {
        return vec!["No kernel or stage reaches this function, so it gives no code.".to_owned()];
    };
    let summary = analysis.summary(entry);
    let name = function_name(&summary.name);
    let extent = analysis.unit(function.item).extents[function.index as usize];
    let is_wanted = |origin: Option<Span>| match op {
        Some(_) => origin == op,
        None => {
            entry == function || origin.is_some_and(|at| at.item == function.item && extent.contains_range(at.range))
        }
    };
    let mut paragraphs = Vec::new();
    let targets = hovered_targets(analysis, summary.kind);
    // However many there are, they get the room of two.
    let most_lines = 2 * MOST_LINES / targets.len().max(2);
    for target in targets {
        let within = if entry == function { String::new() } else { format!(" in {name}") };
        let title = format!("**{}**{within}", Output::Target(target).title());
        paragraphs.push(match analysis.entry_listing(entry, target) {
            Ok(listing) => {
                let own = listing.lines().filter(|(origin, _)| is_wanted(*origin)).map(|(_, line)| line);
                shown_lines(&title, Output::Target(target).language(), own.collect(), most_lines)
            }
            Err(Unavailable::Errors) => return vec![format!("There is no code while {name} has errors.")],
            Err(Unavailable::Refused(refusals)) => {
                let own = refusals.iter().find(|refusal| Some(refusal.span) == op);
                let Some(refusal) = own.or(refusals.first()) else { continue };
                let place = match own {
                    Some(_) => "this op".to_owned(),
                    None => format!("{} on line {}", code(&refusal.op), analysis.line_number(refusal.span)),
                };
                format!("{title} refuses {place}: {}.", message(&refusal.reason))
            }
        });
    }
    // A stage has no PTX to tell what an op is to an NVIDIA GPU.
    if let Some(op) = op.filter(|_| summary.kind.is_stage() && is_quick_to_estimate(analysis, entry))
        && let Ok(estimate) = analysis.estimate(entry)
    {
        let (title, lines) =
            (format!("**{}** for {}", Output::Machine.title(), estimate.summary.arch), estimate.code_of(op));
        paragraphs.push(shown_lines(
            &title,
            Output::Machine.language(),
            lines.iter().map(String::as_str).collect(),
            most_lines,
        ));
    }
    paragraphs
}

/// Those that the project asks for; the default ones if none of those applies.
fn hovered_targets(analysis: &Analysis, kind: FunctionKind) -> Vec<Backend> {
    let (asked_for, all) =
        (analysis.setup().asked_for(), Backend::ALL.iter().copied().filter(|it| it.applies_to(kind)));
    let is_any_asked_for = all.clone().any(|it| asked_for.contains(&it));
    all.filter(|it| if is_any_asked_for { asked_for.contains(it) } else { it.target().is_some() }).collect()
}

fn shown_lines(title: &str, language: &str, lines: Vec<&str>, most: usize) -> String {
    let (shown, hidden) = lines.split_at(lines.len().min(most));
    let margins = shown.iter().filter(|line| !line.trim().is_empty()).map(|line| indentation(line).len());
    let Some(margin) = margins.min() else {
        return format!("{title}: no code of its own. It was optimized away, or is part of the code that uses it.");
    };
    let code = block(language, shown.iter().map(|line| line.get(margin..).unwrap_or_default()));
    match hidden.len() {
        0 => format!("{title}\n{code}"),
        more => format!("{title}\n{code}\n\nThe whole output has {}.", counted(more, "more line")),
    }
}

fn function_name(name: &str) -> String {
    code(&format!("@{name}"))
}
