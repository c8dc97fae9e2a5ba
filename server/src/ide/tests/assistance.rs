//! Hover, completion, signature help and inlay hints.

use choir_compiler::ir::OpKind;

use super::*;
use crate::ide::completion::{Kind, complete};
use crate::ide::{hints, hover, signature};

fn hovered(body: &str) -> String {
    let (source, at) = fixture(body);
    hover::hover(&source, at).unwrap().markdown
}

#[track_caller]
fn assert_has(text: &str, parts: &[&str]) {
    assert!(parts.iter().all(|part| text.contains(part)), "not all of {parts:?} in:\n{text}");
}

#[test]
fn an_op_shows_its_own_code_despite_errors_elsewhere() {
    let text = hovered("%s = arith.m$0ul(%v, %v) : !arith.f32\nmemref.store(%s, %x, %t)");
    assert_has(&text, &["arith.mul(a: T, b: T)", "```ptx\nmul.rn.f32", "```metal\n"]);
    assert!(!text.contains("st.global"), "{text}");
    assert_has(&hovered("%s = arith.m$0ul(%v, %v) : !arith.f32"), &["**PTX**: no code of its own"]);
    assert_has(&hovered("%s = arith.m$0ul(%v, %w) : !arith.f32"), &["no code while `@k` has errors"]);
    let wide = "%d = arith.ca$0st(%v) : !arith.f64\n%f = arith.cast(%d) : !arith.f32\nmemref.store(%f, %x, %t)";
    assert_has(&hovered(wide), &["**Metal** refuses this op", "f64"]);
}

#[test]
fn an_op_says_where_it_runs_and_why_not_elsewhere() {
    let text = hovered("%r = arith.tf32_ro$0und(%v) : !arith.f32");
    assert_has(&text, &["Runs on: CPU, PTX, host code.", "- SPIR-V, WGSL: it has no TF32"]);
}

#[test]
fn a_hover_shows_the_targets_that_are_asked_for() {
    let (mut source, at) = fixture("%s = arith.m$0ul(%v, %v) : !arith.f32\nmemref.store(%s, %x, %t)");
    let mut setup = source.setup().clone();
    setup.ask_for(&["spirv", "wgsl"].map(|word| word.parse().unwrap()));
    source.set_settings(setup);
    let text = hover::hover(&source, at).unwrap().markdown;
    assert_has(&text, &["```spirv\n%v_s = OpFMul %f32 %v_v %v_v\n```", "```wgsl\nlet v_s = v_v * v_v;\n```"]);
    assert!(!text.contains("**PTX**"), "{text}");
}

#[test]
fn a_value_shows_its_type_definition_and_spread() {
    assert_has(&hovered("memref.store(%v$0, %x, %t)"), &["%v: !arith.f32", "line 17", "varies by thread"]);
    assert_has(&hovered("%c$0 = arith.constant() properties(2.5:f64) : !arith.f32"), &["= 2.5", "uniform"]);
    assert_has(&hovered("memref.store(%v, %x$0, %t)"), &["Parameter 0 of `@k`"]);
}

#[test]
fn a_kernel_shows_how_it_is_called() {
    let (source, at) = marked(&module("memref.store(%v, %x, %t)").replace("(\"k\")", "(\"$0k\")"));
    let text = hover::hover(&source, at).unwrap().markdown;
    assert_has(&text, &["@k(%x: !memref<?,arith.f32,device>)", "64 × 1 × 1", "`[[buffer(0)]]`", ".entry k"]);
}

#[test]
fn the_users_text_cannot_leave_its_fence() {
    assert_has(&hovered("%a$0 = arith.neg(%v) {n = \"```[x](y)\"} : !arith.f32"), &["````choir\n%a = "]);
}

fn labels(body: &str) -> Vec<String> {
    let (source, at) = fixture(body);
    complete(&source, at, true).items.into_iter().map(|item| item.label).collect()
}

#[test]
fn completion_knows_its_place() {
    let cases: &[(&str, &[&str])] = &[
        ("%a = arith.add(%v, %$0", &["%v", "%t", "%x"]),
        ("memref.store(%v,\n  $0)", &["%x", "%v", "%t"]),
        ("memref.store(%v, %x, $0)\n%late = arith.neg(%t) : !arith.index", &["%t", "%v", "%x"]),
        ("%a = func.call(%v, $0) {callee = @scale}", &["%t", "%v", "%x"]),
        ("%a = func.call(%v) {callee = @s$0", &["@scale"]),
        ("%a = memref.load(%x, %t) {cache = #attr<memref.cache>(\"global\"), $0", &["eviction"]),
        ("%a = gpu.block_idx() {dim = #attr<gpu.dim>(\"$0\")}", &["x", "y", "z"]),
        ("%a = memref.alloc() : !memref<4,arith.f32,$0", &["host", "device", "constant", "shared", "unified", "local"]),
        ("// choir: $0", &["allow", "expect", "ptx", "block", "run", "buffer"]),
        ("// on purpose // choir: $0", &["allow", "expect", "ptx", "block", "run", "buffer"]),
        ("// arith.$0", &[]),
        ("%$0", &[]),
    ];
    for (body, expected) in cases {
        assert_eq!(labels(body), *expected, "{body}");
    }
    assert_eq!(labels("%a = arith.neg(%t) : $0")[0], "!arith.index");
    assert_eq!(labels("%a = gpu.block_idx() {dim = $0")[0], "#attr<gpu.dim>(\"x\")");
    let ops = labels("%a = gpu.$0");
    let has = |name: &str| ops.iter().any(|op| op == name);
    assert!(has("gpu.warp_reduce") && !has("gpu.frag_coord") && !has("gpu.barrier"));
}

#[test]
fn an_op_comes_with_operands_attributes_and_type() {
    let (source, at) = fixture("arith.c$0");
    let items = complete(&source, at, true).items;
    let snippet = items.into_iter().find(|item| item.label == "arith.cmp").unwrap().snippet.unwrap();
    assert!(
        snippet
            .starts_with("%${1:result} = arith.cmp(${2:%a}, ${3:%b}) {predicate = #attr<arith.predicate>(\"${4|eq,ne,")
    );
    assert!(snippet.ends_with("|}\")} : !arith.bool"), "{snippet}");
}

#[test]
fn every_op_snippet_parses_and_every_template_checks() {
    for typed in ["$0", "%r = $0", "%r, %s = $0"] {
        let (source, at) = fixture(typed);
        for item in complete(&source, at, false).items {
            let text = typed.replace("$0", &item.snippet.unwrap());
            let known = OpKind::from_name(&item.label).is_some() || source.dialects().op(&item.label).is_some();
            assert!(known && choir_syntax::parse(&text).errors.is_empty(), "{text}");
        }
    }
    for text in ["$0", "builtin.module() {\n  ^bb0:\n    $0\n}\n"] {
        let (source, at) = marked(text);
        let templates: Vec<_> =
            complete(&source, at, false).items.into_iter().filter(|it| it.kind == Kind::Template).collect();
        assert_eq!(templates.len(), 4);
        for template in templates {
            let (filled, _) = marked(&text.replace("$0", &template.snippet.unwrap()));
            assert_eq!(filled.diagnostics(), [], "{}", filled.text());
        }
    }
}

#[test]
fn signature_help_names_the_operand() {
    let active = |body| {
        let (source, at) = fixture(body);
        signature::signature(&source, at).map(|found| found.parameters[found.active].clone())
    };
    assert_eq!(active("memref.store($0").unwrap(), "value: element");
    assert_eq!(active("memref.store(%v, %x, $0)").unwrap(), "index: integer");
    assert!(active("%a = scf.for(%t, %t, %t, %v, %v$0").unwrap().starts_with("inits"));
    assert_eq!(active("%a = func.call(%v, $0) {callee = @scale}").unwrap(), "%count: !arith.index");
    assert_eq!(active("memref.store(%v, %x, %t) $0"), None);
}

#[test]
fn hints_name_operands_and_give_constants_and_live_registers() {
    let body = "%c = arith.constant() properties(3:i64) : !arith.index\n\
        $0%s = func.call(%v, %c) {callee = @scale} : !arith.f32\nmemref.store(%s, %x, %c)";
    let (source, at) = fixture(body);
    let found = hints::hints(&source, at..source.text_len(), hints::Wanted::default(), &[]);
    let edits = found.into_iter().map(|it| Edit { range: it.offset..it.offset, text: format!("‹{}›", it.label) });
    let parts =
        ["call(‹amount:›%v, ‹count:›%c‹= 3›)", "store(‹value:›%s, ‹memref:›%x, ‹index:›%c‹= 3›)", "load(%x, %t)"];
    assert_has(&applied(&source, edits.collect()), &parts);
    let wanted = hints::Wanted { operand_names: false, constants: false, live_registers: true };
    let live = hints::hints(&source, 0..source.text_len(), wanted, &[]);
    assert!(live.iter().all(|hint| hint.label.contains(" live")), "{live:?}");
    assert_eq!(live.iter().filter(|hint| hint.label.ends_with("(peak)")).count(), 1, "{live:?}");
}

#[test]
fn a_stage_has_its_machine_code_in_hovers_and_hints() {
    let text = include_str!("../../../../examples/textured_quad.choir");
    let hovered = |word: &str| {
        let (source, at) = super::marked(&text.replacen(word, &format!("$0{word}"), 1));
        crate::ide::hover::hover(&source, at).unwrap().markdown
    };
    assert_has(&hovered("gpu.sample("), &["**Machine code** for sm_80", "= tex.2d.rgba t[0][0] "]);
    assert_has(&hovered("func.func("), &["**On sm_80**: ~", "- writes: `a[0x70..0x80]", "The peak is on line"]);
    let wanted = hints::Wanted { operand_names: false, constants: false, live_registers: true };
    let live = hints::hints(&super::marked(&format!("$0{text}")).0, 0..text.len(), wanted, &[]);
    assert_eq!(live.iter().filter(|hint| hint.label.ends_with("(peak)")).count(), 2, "{live:?}");
}

#[test]
fn a_run_comment_completes_flags_parameters_and_buffers() {
    let offered = |typed: &str| {
        let (source, at) = super::marked(&super::module("").replace("--block 4 --arg iota:4", &format!("{typed}$0")));
        let found = crate::ide::completion::complete(&source, at, false);
        (source.slice(found.range), Vec::from_iter(found.items.into_iter().map(|item| item.label)).join(" "))
    };
    let (replaced, flags) = offered("--b");
    assert!(replaced == "--b" && flags.contains("--block") && !flags.contains("--grid"), "{replaced}: {flags}");
    assert!(offered("--arg ").1.starts_with("%x= zeros:64"));
    assert!(offered("--arg %x=ra").1.starts_with("zeros:64"));
    assert_eq!(offered("--seed ").1, "");
}

#[test]
fn a_barrier_is_completed_for_the_block() {
    let (source, at) = super::fixture("gpu.barr$0");
    let found = crate::ide::completion::complete(&source, at, false).items;
    let barrier = found.into_iter().find(|item| item.label == "gpu.barrier").and_then(|item| item.snippet);
    assert_eq!(barrier.unwrap(), r#"gpu.barrier() {scope = #attr<gpu.scope>("block")}"#);
}

#[test]
fn declared_ops_have_hovers_signatures_and_completions() {
    use crate::ide::{actions, completion, hover, signature};
    let list = "#attr<accy.broadcast_sizes>(\"\x02\0\0\0\0\0\0\0\0\x04\0\0\0\0\0\0\")";
    let hovered = |body: &str| {
        let (source, at) = fixture(body);
        hover::hover(&source, at).unwrap().markdown
    };
    assert!(
        hovered(&format!("%r = accy.broadcast(%v) {{si$0zes = {list}}} : !accy.tensor<f32,>"))
            .contains("sizes = [2, 1024]")
    );
    assert!(
        hovered("%r = accy.constant() {payload = #attr<accy.constant_payload>(\"\0\0\0$0?\")} : !accy.tensor<f32,>")
            .contains("[0.5]")
    );
    assert!(hovered("%r = spirv.f$0add(%v, %v) : !arith.f32").contains("spirv.fadd(a: T, b: T) -> result: T"));

    let (source, at) = fixture("%r = accy.pad(%v, $0");
    let help = signature::signature(&source, at).unwrap();
    assert_eq!(help.parameters[help.active], "value: tensor");
    let completed = |body: &str, label: &str| {
        let (source, at) = fixture(body);
        let item = completion::complete(&source, at, false).items.into_iter().find(|item| item.label == label).unwrap();
        item.snippet.unwrap_or(item.label)
    };
    let barrier = "spirv.control_barrier";
    assert_eq!(completed("spirv.$0", barrier), format!("{barrier}() {{scope = #attr<spirv.scope>(\"block\")}}"));
    assert_eq!(
        completed("%r = accy.activation(%v) {$0", "activation_kind"),
        "activation_kind = #attr<accy.activation_kind>(\"gelu\")"
    );

    let (damaged, _) = fixture("mine.data( ) {bytes = \"\u{fffd}\"}");
    assert_eq!(actions::format(&damaged, 0..damaged.text_len()), []);
    assert!(actions::Rewrite::Canonicalize.edits(&damaged).is_err());
}
