//! `shared-race`, and the barrier that mends it.

use choir_compiler::diagnostic::Severity;

use crate::sketch::{findings, quiet, source, warns};

const SWAP: &str = "s = shared 64; u = xor t 1;";

#[test]
fn a_read_of_what_another_thread_writes() {
    let body = format!("{SWAP} store v s t; w = load s u ! shared-race");
    assert_eq!(warns("64", &body), ["thread 1 writes `%s[1]` and thread 0 reads it, with no barrier between"]);
    warns("", &body);
    warns("64", &format!("{SWAP} store v s t; barrier; w = load s u; store w s t ! shared-race"));
    warns("64", &format!("{SWAP} store v s t; z = shuffle xor v 1; w = load s u ! shared-race"));
    warns("64", &format!("{SWAP} c = gt v 0; store v s t; if c; w = load s u ! shared-race; end"));
    quiet("64", &format!("{SWAP} store v s t; barrier; w = load s u"));
    quiet("64", &format!("{SWAP} store v s t; w = load s t; store w s t"));
}

#[test]
fn two_writers() {
    assert_eq!(warns("64", "s = shared 64; store v s 0 ! shared-race"), ["thread 0 and thread 1 both write `%s[0]`"]);
    assert_eq!(
        warns("8,8", "s = shared 64; store v s t ! shared-race"),
        ["thread (0, 0) and thread (0, 1) both write `%s[0]`"]
    );
    warns("64", "s = shared 64; i = and n 63; store v s i ! shared-race");
    quiet("64", "s = shared 64; c = eq t 0; if c; store v s 0; end");
    quiet("1", "s = shared 64; store v s 0");
}

#[test]
fn across_trips() {
    let step = "store v s t; barrier; w = load s u";
    let messages = warns("64", &format!("{SWAP} for i 0 n 1; {step} ! shared-race; end"));
    assert!(messages[0].contains("on a later trip"), "{messages:?}");
    warns("64", &format!("{SWAP} for i 0 n 1; barrier; {step}; end; store v s t ! shared-race"));
    quiet("64", &format!("{SWAP} for i 0 n 1; {step}; barrier; end; store v s t"));
    quiet("64", &format!("{SWAP} for i 0 1 1; {step}; end"));
    let double_buffered = "s = shared 128; u = xor t 1; for i 0 n 1; p = and i 1; h = mul p 64
        a = add h t; store v s a; barrier; b = add h u; w = load s b; end";
    quiet("64", double_buffered);
}

#[test]
fn warp_barriers_order_one_warp() {
    quiet("64", &format!("{SWAP} store v s t; sync_warp -1; w = load s u"));
    warns("64", "s = shared 64; u = xor t 32; store v s t; barrier warp; w = load s u ! shared-race");
}

#[test]
fn atomics_race_only_with_plain_accesses() {
    let bins = "s = shared 64; store v s t; barrier; i = and t 3; old = atomic v s i;";
    quiet("64", &format!("{bins} barrier; w = load s t"));
    warns("64", &format!("{bins} w = load s t ! shared-race"));
    let handed_over = "s = shared 1; f = shared 1 index; first = eq t 0; if first; store 0 f 0; end; barrier
        if first; store v s 0; fence; a = atomic 1 f 0; end; last = eq t 63
        if last; r = while k 0; seen = atomic 0 f 0; c = eq seen 0; do c k; end k; fence; w = load s 0; end";
    quiet("64", handed_over);
}

#[test]
fn vectors_and_overlapping_arrays() {
    warns("16", "s = shared 64; store v s t; w = load s 0 vec4xf32 ! shared-race");
    warns("32", "a = dynamic 32 f32 0; b = dynamic 32 f32 64; store v a t; store v b t ! shared-race");
    quiet("32", "a = dynamic 32 f32 0; b = dynamic 32 f32 128; store v a t; store v b t");
}

fn tree_reduction(inside: &str, mark: &str) -> String {
    format!(
        "s = shared 128; store v s t; barrier; r = while h 64; c = gt h 0; do c h; low = lt t h; if low
         j = add t h; a = load s t; b = load s j; sum = add a b; store sum s t {mark}; end; {inside}
         next = ushr h 1; end next; first = eq t 0; if first; all = load s 0; end"
    )
}

fn matmul(first: &str, second: &str, mark: &str) -> String {
    format!(
        "a = shared 256; r = thread_idx y; row = mul r 16; own = add row t
         for base 0 n 16; store v a own; {first}; for k 0 16 1; i = add row k; w = load a i {mark}; end; {second}; end"
    )
}

#[test]
fn usual_kernels_with_and_without_their_barriers() {
    let scan = |between: &str, mark: &str| {
        format!(
            "s = shared 64; store v s t; barrier; r = while d 1; c = lt d 64; do c d; far = ge t d; j = sub t d
             i = select far j t; w = load s i; {between}; store w s t {mark}; barrier; e = shl d 1; end e"
        )
    };
    for known in [true, false] {
        let block = |size| if known { size } else { "" };
        quiet(block("128"), &tree_reduction("barrier", ""));
        quiet(block("16,16"), &matmul("barrier", "barrier", ""));
        quiet(block("64"), &scan("barrier", ""));
        warns(block("16,16"), &matmul("", "barrier", "! shared-race"));
        warns(block("16,16"), &matmul("barrier", "", "! shared-race"));
        warns(block("64"), &scan("", "! shared-race"));
    }
    warns("128", &tree_reduction("", "! shared-race"));
}

#[test]
fn what_arguments_or_data_decide_is_left_alone() {
    quiet("64", "s = shared 64; i = mul t n; store v s i");
    quiet("64", "s = shared 64; w = abs v; i = cast w index; store v s i");
    quiet("64", "s = shared 1; c = gt v 4; if c; store v s 0; end");
    quiet("", "s = shared 32; l = lane_id; store v s l");
    quiet("", "s = shared 16; i = and t 15; store v s i");
    let foreign = source("64", &format!("{SWAP} store v s t; raw mine.sync(); w = load s u"));
    assert!(findings(&foreign, Severity::Warning).iter().all(|found| found.code.name == "unknown-dialect"));
}

/// The line before which the fix puts its barrier. Applying it must leave no warning.
fn mended_before(block: &str, body: &str) -> Option<String> {
    let mut source = source(block, body);
    let found = findings(&source, Severity::Warning).remove(0);
    let [(span, text)] = &found.fixes.first()?.edits[..] else { panic!("a fix of one edit") };
    let (at, line) = (usize::from(source.range(*span).start()), source.position(*span).0);
    let before = source.line(line - 1).expect("a line").1.trim().to_owned();
    source.edit(at..at, text);
    assert_eq!(findings(&source, Severity::Warning), [], "{}", source.text());
    Some(before)
}

#[test]
fn the_fix_inserts_a_barrier_where_all_threads_reach_it() {
    let starts = |block, body: &str, start: &str| {
        let line = mended_before(block, body).expect("a fix");
        assert!(line.starts_with(start), "{line}");
    };
    starts("64", &format!("{SWAP} store v s t; w = load s u"), "%w = memref.load");
    starts("64", &format!("{SWAP} store v s t; c = lt t 9; if c; w = load s u; end"), "scf.if");
    starts("16,16", &matmul("", "barrier", ""), "scf.for");
    starts("16,16", &matmul("barrier", "", ""), "memref.store");
    for hopeless in [
        "store v s 0",
        "c = lt t 8; if c; store v s t; w = load s u; end",
        "c = ge t 8; if c; exit; store v s t; w = load s u",
    ] {
        assert_eq!(mended_before("64", &format!("{SWAP} {hopeless}")), None, "{hopeless}");
    }
}
