//! `choir equiv`

use std::fs;

use choir_tests::project_root;

use crate::{Folder, assert_has, kernel, unary};

const LAUNCH: &str = "run --grid 1 --block 8 --arg random:8 --arg zeros:8";

fn versions(old: &str, new: &str) -> Folder {
    Folder::with(&[("a.choir", &kernel(LAUNCH, old)), ("b.choir", &kernel("", new))])
}

#[test]
fn a_difference_on_negative_inputs_comes_with_a_launch_that_shows_it() {
    let folder = versions(&unary("floor"), &unary("trunc"));
    let said = folder.fails(1, "equiv a.choir b.choir");
    assert_has(&said, "written at a.choir:9 and b.choir:8");
    let flags = said.lines().next().unwrap().split_once("differs with: ").unwrap().1;
    let [old, new] =
        ["a", "b"].map(|name| folder.run(&format!("run {name}.choir {}", flags.replace('\'', ""))).success());
    assert_ne!(old, new);
}

#[test]
fn infinities_and_faults_are_differences_too() {
    let body =
        |op: &str| format!("%z = arith.{op} : !arith.f32\n%r = arith.abs(%z) : !arith.f32\nmemref.store(%r, %y, %t)");
    let said = versions(&body("sub(%v, %v)"), &body("constant() properties(0:f64)")).fails(1, "equiv a.choir b.choir");
    ["fill:inf:8", "the first value to differ in thread 0 is NaN", "%r = arith.abs(%z)"]
        .iter()
        .for_each(|part| assert_has(&said, part));
    let beyond = "%u = arith.add(%t, %t) : !arith.index\nmemref.store(%v, %y, %u)";
    assert_has(
        &versions("memref.store(%v, %y, %t)", beyond).fails(1, "equiv a.choir b.choir"),
        "only the second faults, at b.choir:8",
    );
}

#[test]
fn a_test_is_never_called_a_proof() {
    let twice = "%n = arith.neg(%v) : !arith.f32\n%r = arith.neg(%n) : !arith.f32\nmemref.store(%r, %y, %t)";
    let folder = versions("memref.store(%v, %y, %t)", twice);
    assert_has(&folder.run("equiv a.choir b.choir").success(), "That is a test, not a proof.");
    assert_eq!(folder.run("equiv b.choir b.choir").success(), "identical after normalizing\n");
}

#[test]
fn different_signatures_are_refused() {
    let old = kernel("", &unary("neg"));
    let folder = Folder::with(&[("a.choir", &old), ("b.choir", &old.replace("):\n", ", %n: !arith.index):\n"))]);
    assert_has(&folder.fails(2, "equiv a.choir b.choir"), "`@k` has different signatures");
}

#[test]
fn our_own_passes_make_no_difference() {
    for name in ["reduction", "bias_gelu", "histogram"] {
        let folder = Folder::with(&[(
            "a.choir",
            &fs::read_to_string(project_root().join(format!("examples/{name}.choir"))).unwrap(),
        )]);
        folder.run("opt a.choir --passes inline,simplify,dce,gpu-to-nvptx -o b.choir").success();
        assert_has(&folder.run("equiv a.choir b.choir").success(), "no difference");
    }
}

#[test]
fn different_block_sizes_need_a_choice() {
    let [old, new] = ["block 4", "block 8"].map(|size| kernel(size, &unary("neg")));
    let folder = Folder::with(&[("a.choir", &old), ("b.choir", &new.replace("neg(%v)", "mul(%v, %v)"))]);
    assert_has(&folder.fails(2, "equiv a.choir b.choir"), "blocks of 4,1,1 in a.choir, and of 8,1,1 in b.choir");
    assert_has(&folder.fails(1, "equiv a.choir b.choir --block 8"), "differs with");
}

#[test]
fn a_run_is_judged_as_choir_run_judges_it() {
    let racy = "%z = arith.sub(%t, %t) : !arith.index\nmemref.store(%v, %y, %z) // choir: allow(buffer-race)";
    let folder = versions(racy, &format!("%n = arith.neg(%v) : !arith.f32\n{racy}"));
    assert_has(&folder.run("equiv a.choir b.choir").success(), "no difference");
    let too_large = "%s = memref.alloc() : !memref<100000,arith.f32,shared>\nmemref.store(%v, %s, %t)";
    assert_has(&versions("", too_large).fails(1, "equiv a.choir b.choir"), "only the second faults");
}
