//! Quick fixes, rewrites and formatting.

use super::*;
use crate::ide::actions::{self, Rewrite};

/// The text after each fix on the cursor's line.
fn fixed(text: &str) -> Vec<String> {
    let (source, at) = marked(text);
    let found = source.diagnostics();
    actions::quick_fixes(&source, &found, at..at).into_iter().map(|fix| applied(&source, fix.edits)).collect()
}

#[test]
fn the_first_fix_mends_the_mistake() {
    let others = fixture("").0.diagnostics().len();
    let bodies = [
        "$0memref.stor(%v, %x, %t)",
        "$0memref.store(%vv, %x, %t)",
        "$0%a = arith.neg(%v) : !arith.f33",
        "$0%a = arith.neg(%v) : !arith.i32",
        "$0%a = arith.add(%v, %t) : !arith.f32",
        "$0%a = gpu.block_idx() : !arith.index",
        "$0gpu.barrier() {scope = #attr<gpu.scope>(\"blok\")}",
        "%lane = gpu.lane_id() : !arith.index\n$0%a = arith.shr(%t, %lane) : !arith.index",
    ];
    let stale_inputs = module("").replace("{kernel =", "{$0input_count = 3:i64, kernel =");
    for text in bodies.map(module).into_iter().chain([stale_inputs]) {
        let mended = fixed(&text);
        assert!(!mended.is_empty(), "no fix in {text}");
        assert_eq!(marked(&mended[0]).0.diagnostics().len(), others, "{}", mended[0]);
    }
}

#[test]
fn a_warning_can_be_silenced_in_the_files_line_ends() {
    let shift = |above: &str| {
        let body = format!("%lane = gpu.lane_id() : !arith.index\n{above}%a = arith.shr(%t, %lane) : !arith.index");
        module(&body).replace('\n', "\r\n")
    };
    let silenced = shift("// choir: allow(unsigned-shr)\n");
    assert_eq!(fixed(&shift("$0")).last(), Some(&silenced));
    assert!(marked(&silenced).0.diagnostics().iter().all(|found| found.is_error()));
}

#[test]
fn renumbering_keeps_names_and_captures_no_undefined_value() {
    let (source, _) = fixture("%9 = arith.neg(%v) : !arith.f32\n%4 = arith.add(%9, %2) : !arith.f32");
    let expected = module("%1 = arith.neg(%v) : !arith.f32\n%3 = arith.add(%1, %2) : !arith.f32");
    assert_eq!(applied(&source, Rewrite::RenumberValues.edits(&source).unwrap()), expected);
}

#[test]
fn the_canonical_form_needs_a_file_without_errors() {
    assert!(Rewrite::Canonicalize.edits(&fixture("").0).unwrap_err().starts_with("line 9: "));
    let (source, _) = marked(&module("").replace("%_ = arith.mul(, : !arith.f32", ""));
    let canonical = applied(&source, Rewrite::Canonicalize.edits(&source).unwrap());
    assert!(canonical.contains("%5 = memref.load(%3, %4)") && !canonical.contains("//"), "{canonical}");
}

#[test]
fn formatting_a_range_leaves_other_lines_alone() {
    let (source, at) = fixture(" memref.store(%v,%x,%t)\n$0 memref.store(%v,%x,%t)\n memref.store(%v,%x,%t)");
    let expected = module(" memref.store(%v,%x,%t)\nmemref.store(%v, %x, %t)\n memref.store(%v,%x,%t)");
    assert_eq!(applied(&source, actions::format(&source, at..at + 3)), expected);
}

#[test]
fn formatting_a_range_keeps_out_of_the_gaps_around_it() {
    let tidy = super::module("%a = arith.neg(%v) : !arith.f32");
    let around = |line: &str| {
        tidy.replace("\n        %a = arith.neg(%v) : !arith.f32\n", &format!("  \n\n\n\n{line}\n\n\n\n  "))
    };
    let (source, at) = super::marked(&around("   $0%a = arith.neg(%v) : !arith.f32  "));
    assert_eq!(
        applied(&source, actions::format(&source, at..at + 3)),
        around("        %a = arith.neg(%v) : !arith.f32")
    );
}

#[test]
fn renumbering_reaches_the_run_comments() {
    let with = |name: &str| module("").replace("--arg iota:4", "--arg %x=iota:4 --expect '%x=[0]'").replace("%x", name);
    let (source, _) = marked(&with("%7"));
    assert_eq!(applied(&source, Rewrite::RenumberValues.edits(&source).unwrap()), with("%1"));
}
