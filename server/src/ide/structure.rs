//! The shape of a file: its outline, its folds, and the ranges that a selection grows through.

use choir_compiler::ir::FunctionKind;
use choir_compiler::{Analysis, FunctionId};
use choir_syntax::view::Element;
use choir_syntax::{SyntaxKind as K, TextRange, lines};

use super::cursor::{Cursor, walk_within};
use super::{Range, in_file, span_range};

const MOST_SELECTIONS: usize = 64;

#[derive(Clone, Debug)]
pub(crate) struct Outlined {
    pub(crate) name: String,
    pub(crate) kind: FunctionKind,
    pub(crate) range: Range,
    pub(crate) name_range: Range,
}

pub(crate) fn outline(analysis: &Analysis) -> impl Iterator<Item = Outlined> {
    let functions = analysis.functions();
    functions.iter().enumerate().map(|(position, &id)| {
        let is_alone = id.index == 0 && functions.get(position + 1).is_some_and(|next| next.item != id.item);
        described(analysis, id, is_alone)
    })
}

pub(super) fn outlined(analysis: &Analysis, function: FunctionId) -> Outlined {
    described(analysis, function, false)
}

/// A function that is alone in a later item fills it, but for the comments above. That spares lowering a whole file.
fn described(analysis: &Analysis, function: FunctionId, is_alone: bool) -> Outlined {
    let (summary, item) = (analysis.summary(function), analysis.item(function.item));
    let extent = if is_alone && item.offset > 0 {
        let mut rest = item.text.trim_start();
        while rest.starts_with("//") {
            rest = rest[lines::end(rest, 0)..].trim_start();
        }
        let start = item.text.len() - rest.len();
        choir_syntax::range(start, start + rest.trim_end().len())
    } else {
        analysis.unit(function.item).extents[function.index as usize]
    };
    let name = if summary.name.trim().is_empty() { "(unnamed)" } else { &summary.name };
    let range = in_file(item, extent.cover(summary.name_span.range));
    Outlined { name: name.to_owned(), kind: summary.kind, range, name_range: span_range(analysis, summary.name_span) }
}

/// Whether the letters of `query` stand in `name` in order, in any case.
pub(crate) fn matches_query(name: &str, query: &str) -> bool {
    let mut letters = name.chars();
    query.trim_start_matches('@').chars().all(|wanted| letters.any(|letter| letter.eq_ignore_ascii_case(&wanted)))
}

/// The lines after `first`, up to and with `last`, can be hidden.
#[derive(Debug, PartialEq, Eq)]
pub(crate) struct Fold {
    pub(crate) first: u32,
    pub(crate) last: u32,
    pub(crate) is_comment: bool,
}

/// Regions and runs of comment lines, from the top of the file.
pub(crate) fn folds(analysis: &Analysis, limit: usize) -> Vec<Fold> {
    let line = |offset: usize| analysis.line_and_prefix(offset);
    let mut folds: Vec<Fold> = Vec::new();
    for item in analysis.items_in(0..analysis.text_len()) {
        let root = analysis.syntax(item.id).view();
        let (mut comments, mut regions) = (Vec::<Fold>::new(), Vec::new());
        walk_within(root, root.range(), &mut |_, element| match element {
            Element::Node(region) if region.kind() == K::Region => {
                let range = in_file(item, region.range());
                let is_closed = region.tokens(K::RBrace).next().is_some();
                // The module's region stays open at the end of the first item.
                let runs_on = !is_closed && item.offset == 0 && region.range().end() == root.range().end();
                let end = if runs_on { analysis.text_len() } else { range.end };
                let (last, before) = line(end);
                let last = last.saturating_sub(u32::from(is_closed || runs_on) + u32::from(before.is_empty()));
                regions.push(Fold { first: line(range.start).0, last, is_comment: false });
            }
            Element::Token(comment) if comment.kind == K::Comment => {
                match (line(in_file(item, comment.range).start), comments.last_mut()) {
                    ((_, before), _) if !before.trim_start().is_empty() => {}
                    ((at, _), Some(run)) if run.last + 1 == at => run.last = at,
                    ((at, _), _) => comments.push(Fold { first: at, last: at, is_comment: true }),
                }
            }
            _ => {}
        });
        folds.extend(comments.into_iter().chain(regions).filter(|fold| fold.first < fold.last));
        if folds.len() >= limit {
            break;
        }
    }
    folds.sort_by_key(|fold| fold.first);
    folds.truncate(limit);
    folds
}

/// From the token at an offset out to the whole file.
pub(crate) fn selections(analysis: &Analysis, offset: usize) -> Vec<Range> {
    let cursor = Cursor::new(analysis, offset);
    let trimmed = |range: TextRange| {
        let end = range.start() + choir_syntax::TextSize::of(cursor.item.text[range].trim_end());
        cursor.in_file(TextRange::new(range.start(), end.max(cursor.offset)))
    };
    let mut ranges = Vec::new();
    if let Some(token) = cursor.token() {
        ranges.extend((!token.kind().is_trivia()).then(|| cursor.in_file(token.text_range())));
        let nodes = token.parent_ancestors().filter(|node| node.kind() != K::Root);
        ranges.extend(nodes.map(|node| trimmed(node.text_range())));
    }
    // The protocol nests them, and JSON parsers refuse great depths.
    ranges.truncate(MOST_SELECTIONS);
    ranges.push(0..analysis.text_len());
    ranges.dedup();
    ranges
}
