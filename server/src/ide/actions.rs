//! Edits on offer: quick fixes, rewrites of the whole file, and formatting.

use choir_compiler::Analysis;
use choir_compiler::diagnostic::{Diagnostic, Severity, codes};
use choir_compiler::ir::Name;
use choir_syntax::lines;
use rustc_hash::FxHashSet;

use super::{Edit, Range, in_file, indentation, meets, navigation, span_range};
use crate::report::located;

/// For how many diagnostics of a selection fixes are offered.
const MOST_MENDED: usize = 50;

#[derive(Debug)]
pub(crate) struct QuickFix<'a> {
    pub(crate) title: String,
    pub(crate) edits: Vec<Edit>,
    pub(crate) mends: &'a Diagnostic,
    pub(crate) is_preferred: bool,
}

/// The fixes for those of `found` that lie on the lines of `range`.
pub(crate) fn quick_fixes<'a>(analysis: &Analysis, found: &'a [Diagnostic], range: Range) -> Vec<QuickFix<'a>> {
    let mut fixes = Vec::new();
    let found = if has_lost_bytes(analysis) { &[] } else { found };
    for mends in on_lines(analysis, found, range) {
        for (position, fix) in mends.fixes.iter().enumerate() {
            let edits =
                fix.edits.iter().map(|(span, text)| Edit { range: span_range(analysis, *span), text: text.clone() });
            fixes.push(QuickFix {
                title: fix.title.clone(),
                edits: edits.collect(),
                mends,
                is_preferred: position == 0,
            });
        }
        if mends.code.severity != Severity::Error {
            let title = format!("Silence `{}` on this line", mends.code.name);
            fixes.push(QuickFix { title, edits: vec![allow(analysis, mends)], mends, is_preferred: false });
        }
    }
    fixes
}

pub(crate) const LOST_BYTES: &str =
    "this file holds raw bytes that the editor has replaced, so saving an edit would damage it";

/// Whether a string has U+FFFD in it, where the file most likely has tensor data.
pub(crate) fn has_lost_bytes(analysis: &Analysis) -> bool {
    analysis.items_in(0..analysis.text_len()).any(|item| {
        let mut replaced = item.text.match_indices(char::REPLACEMENT_CHARACTER).take(MOST_MENDED);
        replaced.any(|(at, _)| choir_syntax::raw::is_in_string(item.text, at))
    })
}

/// The first few findings on the lines of a range.
pub(crate) fn on_lines<'a>(analysis: &Analysis, found: &'a [Diagnostic], range: Range) -> Vec<&'a Diagnostic> {
    let range = whole_lines(analysis, range);
    found.iter().filter(|found| meets(&span_range(analysis, found.span), &range)).take(MOST_MENDED).collect()
}

fn whole_lines(analysis: &Analysis, range: Range) -> Range {
    let line = |offset| analysis.line(analysis.line_and_prefix(offset).0).unwrap_or_default();
    let (last_start, last) = line(range.end);
    line(range.start).0..last_start + last.len()
}

fn allow(analysis: &Analysis, found: &Diagnostic) -> Edit {
    let line = analysis.line_and_prefix(span_range(analysis, found.span).start).0;
    let (start, text) = analysis.line(line).unwrap_or_default();
    let ending = lines::ending(analysis.item(found.span.item).text);
    Edit { range: start..start, text: format!("{}// choir: allow({}){ending}", indentation(text), found.code.name) }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Rewrite {
    RenumberValues,
    Canonicalize,
}

impl Rewrite {
    pub(crate) const ALL: [Rewrite; 2] = [Rewrite::RenumberValues, Rewrite::Canonicalize];

    pub(crate) fn title(self) -> &'static str {
        match self {
            Rewrite::RenumberValues => "Renumber values",
            Rewrite::Canonicalize => "Convert to upstream's canonical form (drops names and comments)",
        }
    }

    pub(crate) fn edits(self, analysis: &Analysis) -> Result<Vec<Edit>, String> {
        match self {
            _ if has_lost_bytes(analysis) => Err(LOST_BYTES.to_owned()),
            Rewrite::RenumberValues => Ok(renumber(analysis)),
            Rewrite::Canonicalize => match analysis.canonical() {
                Ok(listing) => Ok(vec![Edit { range: 0..analysis.text_len(), text: listing.text().to_owned() }]),
                Err(errors) => Err(errors.iter().take(1).map(|error| located(analysis, error)).collect()),
            },
        }
    }
}

/// Numbers the numbered values in the order of the text. Named values keep their names.
fn renumber(analysis: &Analysis) -> Vec<Edit> {
    // A use of an undefined number must not come to mean some value.
    let undefined = analysis.early_diagnostics().into_iter().filter(|found| found.code == codes::UNDEFINED_VALUE);
    let spelled = undefined.map(|found| analysis.slice(span_range(analysis, found.span)));
    let taken: FxHashSet<u64> = spelled.filter_map(|name| name.strip_prefix('%')?.parse().ok()).collect();
    let from_zero = || (0u64..).filter(|number| !taken.contains(number));
    let (mut free, sections) = (from_zero(), analysis.sections());
    let mut edits = Vec::new();
    for item in analysis.items_in(0..analysis.text_len()) {
        if sections.binary_search_by_key(&item.offset, |section| section.range.start).is_ok() {
            free = from_zero();
        }
        let unit = analysis.unit(item.id);
        let mut order: Vec<_> = unit.definitions.iter().enumerate().collect();
        order.retain(|(_, definition)| matches!(unit.owner(definition).values.name(definition.value), Name::Number(_)));
        order.sort_by_key(|(_, definition)| definition.range.start());
        let mut numbers = vec![None; unit.definitions.len()];
        order.iter().for_each(|&(index, _)| numbers[index] = free.next());
        let uses = unit.uses.iter().map(|used| (used.definition as usize, in_file(item, used.range)));
        let definitions = order.iter().flat_map(|&(index, definition)| {
            let launches = navigation::parameter_in_launches(item, unit, index);
            launches.into_iter().chain([in_file(item, definition.range)]).map(move |range| (index, range))
        });
        for (index, range) in definitions.chain(uses) {
            let written = &item.text[range.start - item.offset..range.end - item.offset];
            let name = numbers[index].map(|number| format!("%{number}")).filter(|name| name != written);
            edits.extend(name.map(|text| Edit { range, text }));
        }
    }
    edits.sort_by_key(|edit| edit.range.start);
    edits
}

/// Formats the lines of `range`.
pub(crate) fn format(analysis: &Analysis, range: Range) -> Vec<Edit> {
    // A selection that ends at the start of a line leaves that line out.
    let ends_before_line = range.end < analysis.text_len() && analysis.line_and_prefix(range.end).1.is_empty();
    let end = if ends_before_line { range.end.saturating_sub(1).max(range.start) } else { range.end };
    let range = whole_lines(analysis, range.start..end);
    let text = analysis.text();
    let edits = if has_lost_bytes(analysis) { Vec::new() } else { analysis.format_edits() }.into_iter();
    edits.filter_map(|(gap, new)| clipped(&text, Edit { range: gap.into(), text: new }, &range)).collect()
}

/// What an edit of white space does to some whole lines. Of a gap that leaves them, that is one line's end or indentation.
fn clipped(text: &str, edit: Edit, within: &Range) -> Option<Edit> {
    let Range { start, end } = edit.range;
    let edit = match (within.start <= start, end <= within.end) {
        (true, true) => edit,
        (true, false) if start <= within.end => Edit { range: start..lines::end(text, start), text: String::new() },
        (false, true) if within.start <= end => {
            let indentation = &edit.text[lines::start(&edit.text, edit.text.len())..];
            Edit { range: lines::start(text, end)..end, text: indentation.to_owned() }
        }
        _ => return None,
    };
    (text[edit.range.clone()] != edit.text).then_some(edit)
}
