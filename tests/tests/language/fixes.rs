//! A diagnostic's first fix mends it.

use choir_compiler::Source;

use crate::support::kernel;

fn fixed(text: &str) -> String {
    let source = Source::new("a.choir", text);
    let errors = source.diagnostics();
    let [error] = &errors[..] else { panic!("not one error: {errors:#?}") };
    let mut text = text.to_owned();
    let mut edits = error.fixes[0].edits.clone();
    edits.sort_by_key(|(span, _)| std::cmp::Reverse(span.range.start()));
    for (span, replacement) in edits {
        text.replace_range(std::ops::Range::<usize>::from(source.range(span)), &replacement);
    }
    text
}

#[test]
fn in_a_body() {
    let cases = [
        ("%a = arith.nge(%value) : !arith.f32", "%a = arith.neg(%value) : !arith.f32"),
        ("%a = arith.neg(%valeu) : !arith.f32", "%a = arith.neg(%value) : !arith.f32"),
        ("%a = arith.neg(%value) : !f32", "%a = arith.neg(%value) : !arith.f32"),
        ("%a = arith.neg(%value) : !arith.i32", "%a = arith.neg(%value) : !arith.f32"),
        ("%a = memref.load(%x, %t)", "%a = memref.load(%x, %t) : !arith.f32"),
        (
            "%a = arith.constant() properties(2.5) : !arith.f32",
            "%a = arith.constant() properties(2.5:f64) : !arith.f32",
        ),
        ("%a = memref.alloc() : !memref<4,arith.f32,sharde>", "%a = memref.alloc() : !memref<4,arith.f32,shared>"),
        ("memref.store(%x, %value, %t)", "memref.store(%value, %x, %t)"),
        ("%a = gpu.block_idx() : !arith.index", r#"%a = gpu.block_idx() {dim = #attr<gpu.dim>("x")} : !arith.index"#),
        (r#"gpu.barrier() {scope = #attr<gpu.scope>("blok")}"#, r#"gpu.barrier() {scope = #attr<gpu.scope>("block")}"#),
        (
            "%a = arith.add(%value, %t) : !arith.f32",
            "%t_f32 = arith.cast(%t) : !arith.f32\n%a = arith.add(%value, %t_f32) : !arith.f32",
        ),
        ("scf.if(%c) {\n  ^bb0:\n    scf.yield()", "scf.if(%c) {\n  ^bb0:\n    scf.yield()\n}"),
        (
            "scf.for(%t, %t, %t) {\n  ^bb0(%i: !arith.index):\n}",
            "scf.for(%t, %t, %t) {\n  ^bb0(%i: !arith.index):\n    scf.yield()\n}",
        ),
    ];
    for (wrong, right) in cases {
        assert_eq!(fixed(&kernel(wrong)), kernel(right));
        assert_eq!(fixed(&kernel(wrong).replace('\n', "\r\n")), kernel(right).replace('\n', "\r\n"));
    }
}

#[test]
fn input_attributes_follow_the_arguments() {
    let right = Source::new("a.choir", kernel("")).canonical().unwrap().text().to_owned();
    let stale = right.replace("4:i64", "3:i64").replace(", !arith.bool]", "]").replace(",!arith.bool\"", "\"");
    assert_eq!(fixed(&stale), right);
}
