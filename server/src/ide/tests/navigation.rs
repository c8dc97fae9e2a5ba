//! Names, and the shape of a file.

use super::*;
use crate::ide::navigation::*;
use crate::ide::{faded, highlight, lenses, structure};

const CALLS: &str = "%a = func.call(%v, %t) {callee = @sc$0ale} : !arith.f32\n%b = func.call(%a, {callee = @scale}";

#[test]
fn a_value_is_found_in_its_own_region_and_on_broken_lines() {
    let region =
        |ops: &str| format!("scf.for(%t, %t, %t) {{\n  ^bb0(%i: !arith.index):\n    {ops}\n    scf.yield()\n}}");
    let (source, at) =
        fixture(&[region("%a = arith.neg(%i) : !arith.index"), region("%a = arith.add(%i$0, %i")].join("\n"));
    let found = occurrences(&source, at).unwrap();
    assert_eq!(shown(&source, found.definition), "24:%i");
    assert_eq!(found.uses.into_iter().map(|it| shown(&source, it)).collect::<Vec<_>>(), ["25:%i", "25:%i"]);
}

#[test]
fn a_successor_leads_to_its_block() {
    let (source, at) = marked("test.f() {\n  ^bb0:\n    test.br() -> ^bb$01\n  ^bb1:\n    test.end()\n}\n");
    assert_eq!(shown(&source, definition(&source, at).unwrap()), "4:^bb1");
}

#[test]
fn a_function_is_renamed_in_broken_calls_too() {
    let (source, at) = fixture(CALLS);
    assert_eq!(shown(&source, definition(&source, at).unwrap()), "3:scale");
    assert_eq!(shown(&source, renamable(&source, at).unwrap()), "18:scale");
    for name in ["grow", "@grow"] {
        assert_eq!(applied(&source, rename(&source, at, name).unwrap()), source.text().replace("scale", "grow"));
    }
    assert_eq!(rename(&source, at, "k").unwrap_err(), "`@k` is already defined, on line 14; choose another name");
}

#[test]
fn a_rename_refuses_clashes_and_non_names_only() {
    let body =
        "scf.for(%t, %t, %t) {\n  ^bb0(%i$0: !arith.index):\n    scf.yield()\n}\n%7 = arith.neg(%v) : !arith.f32";
    let (source, at) = fixture(body);
    assert_eq!(rename(&source, at, "%v").unwrap_err(), "`%v` is already defined, on line 17; choose another name");
    assert!(rename(&source, at, "a b").unwrap_err().contains("is no name"));
    for free in ["7", "amount", "i"] {
        assert_eq!(
            applied(&source, rename(&source, at, free).unwrap()),
            source.text().replace("%i:", &format!("%{free}:"))
        );
    }
    let outer = source.text().find("%v").unwrap();
    assert!(rename(&source, outer, "i").is_err() && rename(&source, outer, "007").is_err());
}

#[test]
fn calls_are_listed_both_ways() {
    let (source, at) = fixture(CALLS);
    let counted = |calls: Vec<(structure::Outlined, Vec<Range>)>| {
        Vec::from_iter(calls.into_iter().map(|(f, at)| (f.name, at.len())))
    };
    assert_eq!(call_root(&source, at).unwrap().name, "scale");
    assert_eq!(counted(incoming_calls(&source, at)), [("k".to_owned(), 2)]);
    assert_eq!(counted(outgoing_calls(&source, source.text().find("%t =").unwrap())), [("scale".to_owned(), 1)]);
}

#[test]
fn outline_folds_and_selections_follow_the_functions() {
    let (source, at) = fixture("memref.store(%v$0, %x, %t)");
    let line = |offset| source.line_and_prefix(offset).0 + 1;
    let outline: Vec<_> =
        structure::outline(&source).map(|it| (it.name, line(it.range.start), line(it.range.end))).collect();
    assert_eq!(outline, [("scale".into(), 3, 6), ("broken".into(), 7, 11), ("k".into(), 14, 20)]);
    let folds: Vec<_> =
        structure::folds(&source, 99).iter().map(|it| (it.first + 1, it.last + 1, it.is_comment)).collect();
    assert_eq!(folds, [(1, 20, false), (3, 5, false), (7, 10, false), (12, 13, true), (14, 19, false)]);
    let grown = structure::selections(&source, at);
    assert_eq!([source.slice(grown[0].clone()), source.slice(grown[1].clone())], ["%v", "memref.store(%v, %x, %t)"]);
    assert!(grown.windows(2).all(|pair| pair[1].start <= pair[0].start && pair[0].end <= pair[1].end));
}

#[test]
fn tokens_are_classed() {
    let (source, _) = marked("%a = arith.cmp(%b) {k = 1:i64} : !t // c\nscf.yield()");
    let mut found = Vec::new();
    highlight::highlight(&source, 0..source.text_len(), |it| {
        found.push(format!("{}={:?}{}", source.slice(it.range), it.class, if it.is_definition { "*" } else { "" }));
    });
    let expected =
        "%a=Value* arith.=Dialect cmp=Function %b=Value k=Key 1:i64=Number !t=Type // c=Comment scf.yield=Keyword";
    assert_eq!(found.join(" "), expected);
}

#[test]
fn unused_values_and_unreached_helpers_fade() {
    let (source, _) = fixture("%a = func.call(%v, %t) {callee = @scale} : !arith.f32");
    let found: Vec<_> = faded::faded(&source, 0).into_iter().map(|it| shown(&source, it.range)).collect();
    assert_eq!(found, ["4:%count", "7:broken", "18:%a"]);
}

#[test]
fn a_kernel_has_lenses_that_launch_it() {
    let (source, _) = fixture("");
    let actions = |source: &Source| Vec::from_iter(lenses::lenses(source).iter().map(|it| format!("{:?}", it.action)));
    assert_eq!(
        actions(&source),
        ["Run", "Debug", "Profile", "Show(Target(Ptx))", "Show(Target(Msl))", "Show(Machine)", "Show(Sass)"]
    );
    assert_eq!(actions(&marked(&module("").replace("choir: run", "")).0).len(), 8);
}

#[test]
fn a_rename_reaches_the_run_comments() {
    let text = super::module("").replace("--arg iota:4", "--entry k --arg %x=iota:4 --expect='%x=[0]' --arg %xs=1");
    let renamed = |marked: String| {
        let (source, at) = super::marked(&marked);
        super::applied(&source, navigation::rename(&source, at, "new").unwrap())
    };
    assert!(renamed(text.replace("(%x:", "($0%x:")).contains("--arg %new=iota:4 --expect='%new=[0]' --arg %xs=1"));
    assert!(renamed(text.replace("(\"k", "(\"$0k")).contains("--entry new --arg %x"));
}

#[test]
fn the_body_of_a_declared_op_is_not_renamed() {
    let (mut source, offset) = marked(&module("").replace("\"scale", "\"$0scale"));
    let mut dialects = choir_compiler::dialect::declared::Dialects::default();
    dialects.read("['mine.scale']\nsignature = '(x: f32, n: index) -> y: f32'\nbody = 'scale'").unwrap();
    source.set_dialects(&dialects.into());
    assert!(rename(&source, offset, "stretch").unwrap_err().contains("`body` of `mine.scale`"));
}
