//! The queries that find a file's errors.

use std::sync::Arc;

use choir_syntax::{Parse, parse_coarse, parse_part};
use rustc_hash::FxHashMap;
use salsa::Database;

use super::inputs::{File, Item};
use crate::diagnostic::Diagnostic;
use crate::ir::FunctionKind;
use crate::link::{self, FunctionId, FunctionSummary, Links, Summary};
use crate::{ItemId, Unit, comments, hazards, lower};

/// Kept only for the items around a cursor.
#[salsa::tracked(lru = 64)]
pub(super) fn syntax(db: &dyn Database, item: Item) -> Parse {
    parse_part(item.text(db), item.part(db))
}

pub(super) fn lowered(db: &dyn Database, item: Item) -> Unit {
    let (text, part) = (item.text(db), item.part(db));
    lower::lower(text, &parse_coarse(text, part), part, item.id(db))
}

/// The IR, for those who need more than [`verified`] keeps.
#[salsa::tracked(lru = 256)]
pub(super) fn unit(db: &dyn Database, item: Item) -> Unit {
    lowered(db, item)
}

#[derive(PartialEq, Eq)]
pub(super) struct Verified {
    pub(super) summary: Arc<Summary>,
    pub(super) diagnostics: Vec<Diagnostic>,
}

/// Drops the tree and the IR as soon as they are judged, so that checking a file takes little more memory than its text.
#[salsa::tracked]
pub(super) fn verified(db: &dyn Database, item: Item) -> Verified {
    let with_hazards = |unit: &Unit, mut diagnostics| {
        let sound = unit.functions.iter().zip(&unit.faulty).filter(|(_, faulty)| !**faulty);
        for (function, _) in sound.filter(|(function, _)| function.callees.is_empty()) {
            hazards::check(function, item.settings(db), &mut diagnostics);
        }
        diagnostics
    };
    if item.settings(db).keeps_ir {
        let unit = unit(db, item);
        return Verified {
            diagnostics: with_hazards(unit, unit.diagnostics.clone()),
            summary: unit.summary.clone().into(),
        };
    }
    let mut unit = lowered(db, item);
    let own = std::mem::take(&mut unit.diagnostics);
    Verified { diagnostics: with_hazards(&unit, own), summary: unit.summary.into() }
}

/// Unchanged by most edits, which spares the queries over the whole file.
#[salsa::tracked]
pub(super) fn summary(db: &dyn Database, item: Item) -> Arc<Summary> {
    verified(db, item).summary.clone()
}

#[salsa::tracked]
pub(super) fn allowed(db: &dyn Database, item: Item) -> comments::Allowed {
    comments::Allowed::new(item.text(db))
}

/// The chunks, or the whole file if they do not show its shape. Braces that are off in several chunks but balance in
/// the file mean such a shape; otherwise they are mistakes, each within its chunk.
#[salsa::tracked(returns(deref))]
pub(super) fn items(db: &dyn Database, file: File) -> Vec<Item> {
    let chunks: Vec<Item> = file.chunks(db).iter().copied().map(Item::Chunk).collect();
    let (mut odd, mut unbalanced, mut balance) = (false, false, 0);
    for summary in chunks.iter().map(|&chunk| summary(db, chunk)) {
        odd |= summary.needs_whole_file && summary.brace_balance == 0 || summary.no_module_opens;
        unbalanced |= summary.brace_balance != 0;
        balance += i64::from(summary.brace_balance);
    }
    if chunks.len() > 1 && (odd || unbalanced && balance == 0) { vec![Item::Whole(file)] } else { chunks }
}

#[salsa::tracked]
pub(super) fn chunk_positions(db: &dyn Database, file: File) -> FxHashMap<ItemId, u32> {
    file.chunks(db).iter().zip(0..).map(|(chunk, position)| (chunk.id(db), position)).collect()
}

pub(super) fn item(db: &dyn Database, file: File, id: ItemId) -> Item {
    let position = chunk_positions(db, file).get(&id);
    position.map_or(Item::Whole(file), |&position| Item::Chunk(file.chunks(db)[position as usize]))
}

pub(super) fn function_summary(db: &dyn Database, file: File, id: FunctionId) -> &FunctionSummary {
    &summary(db, item(db, file, id.item)).functions[id.index as usize]
}

/// Unchanged when a chunk's input is replaced, as [`items`] is not.
#[salsa::tracked(returns(deref))]
fn summaries(db: &dyn Database, file: File) -> Vec<(ItemId, Arc<Summary>)> {
    items(db, file).iter().map(|&item| (item.id(db), summary(db, item).clone())).collect()
}

#[salsa::tracked]
pub(super) fn links(db: &dyn Database, file: File) -> Links {
    link::link(summaries(db, file))
}

/// What needs both the call graph and the IR of some functions.
#[salsa::tracked(returns(deref))]
pub(super) fn across_calls(db: &dyn Database, file: File) -> Vec<Diagnostic> {
    let (links, mut found) = (links(db, file), Vec::new());
    let summary_at = |position: u32| function_summary(db, file, links.ids[position as usize]);
    for &(helper, entry) in &links.misplaced {
        let id = links.ids[helper as usize];
        link::misplaced_ops(
            &unit(db, item(db, file, id.item)).functions[id.index as usize],
            summary_at(entry),
            &mut found,
        );
    }
    let calling = links.entries.iter().filter(|&&entry| !links.callees[entry as usize].is_empty());
    for &entry in calling.filter(|&&entry| summary_at(entry).kind == FunctionKind::Kernel) {
        found.extend_from_slice(inlined_hazards(db, file, links.ids[entry as usize]));
    }
    found
}

#[salsa::tracked(returns(deref))]
fn inlined_hazards(db: &dyn Database, file: File, entry: FunctionId) -> Vec<Diagnostic> {
    let mut found = Vec::new();
    if let Some(kernel) = super::emit::program(db, file, entry).as_ref().ok().and_then(|program| program.inlined().ok())
    {
        hazards::check(&kernel, file.config(db).settings(db), &mut found);
    }
    found
}
