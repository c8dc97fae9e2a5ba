//! `bank-conflict` and `uncoalesced-access`.

use choir_compiler::diagnostic::Severity;

use crate::sketch::{as_marked, source};

#[track_caller]
fn hints(block: &str, body: &str) -> String {
    as_marked(&source(block, body), Severity::Info).into_iter().map(|hint| hint.message).collect()
}

#[test]
fn bank_conflicts_have_a_degree() {
    let strided = |stride: u32, mark: &str| format!("s = shared 2112; i = mul t {stride}; store v s i {mark}");
    for (stride, degree) in [(2, 2), (6, 2), (8, 8), (32, 32)] {
        for block in ["", "64"] {
            assert!(hints(block, &strided(stride, "! bank-conflict")).starts_with(&format!("{degree}-way ")));
        }
    }
    for stride in [1, 3, 33] {
        assert_eq!(hints("64", &strided(stride, "")), "");
    }
    let transposed = "s = shared 256; r = thread_idx y; a = mul t 16; i = add a r; store v s i ! bank-conflict";
    assert!(hints("16,16", transposed).starts_with("8-way "));
}

#[test]
fn broadcasts_and_wide_or_narrow_elements_do_not_conflict() {
    assert_eq!(hints("64", "s = shared 64; store v s t; barrier; i = and t 32; w = load s i; u = load s 0"), "");
    assert_eq!(hints("64", "s = shared 256; i = mul t 4; w = load x i vec4xf32; store w s i"), "");
    assert_eq!(hints("64", "s = shared 64 f64; w = cast v f64; store w s t"), "");
    assert_eq!(hints("64", "s = shared 64 f16; w = cast v f16; store w s t"), "");
}

#[test]
fn uncoalesced_accesses_have_a_stride() {
    assert_eq!(
        hints("", "i = mul g 4; w = load x i ! uncoalesced-access"),
        "neighbouring threads access `%x` with a stride of 4 elements, so a warp uses 25% of the bytes that it moves"
    );
    assert_eq!(
        hints("64", "row = mul g n; for k 0 n 1; i = add row k; store v y i ! uncoalesced-access; end"),
        "neighbouring threads access `%y` with a stride that is a multiple of `%n`"
    );
    assert!(
        hints("", "a = shl t 5; r = for k 0 n 1 i a; w = load x i ! uncoalesced-access; j = add i 1; end j")
            .contains("of 32 ")
    );
}

#[test]
fn coalesced_accesses() {
    assert_eq!(hints("", "r = global_idx y; a = mul r n; i = add a g; w = load x i; j = sub n g; u = load x j"), "");
    assert_eq!(hints("", "d = block_dim x; for i g n d; w = load x i; end; u = load x n"), "");
    assert_eq!(hints("128", "row = div g 32; a = mul row n; l = lane_id; i = add a l; w = load x i"), "");
    assert_eq!(hints("", "c = eq t 0; if c; i = mul g n; store v y i; end"), "");
}
