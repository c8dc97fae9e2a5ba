//! `choir test`

use serde_json::Value;

use crate::{Folder, assert_has, kernel, unary};

/// Two launches, of which the second negates what the first has left.
fn there_and_back(expected: &str) -> String {
    let second = format!(
        "run --grid 1 --block 3 --arg @between --arg zeros:3 --expect 0=@between --expect '%y={expected}' // back"
    );
    let first = "run --grid 1 --block 3 --arg [1,2,3] --arg @between";
    kernel(&format!("buffer between = zeros:3\n    // choir: {first}\n    // choir: {second}"), &unary("neg"))
}

#[test]
fn launches_run_in_order_and_share_named_buffers() {
    let folder = Folder::with(&[("good.choir", &there_and_back("[1,2,3]")), ("bad.choir", &there_and_back("[1,2,4]"))]);
    assert_has(&folder.fails(0, "test good.choir"), "3 tests: 3 passed, 0 failed");
    let said = folder.fails(1, "test");
    ["`%y[2]` is 3.0, not 4.0", "bad.choir:11:9", "6 tests: 5 passed, 1 failed"]
        .iter()
        .for_each(|part| assert_has(&said, part));
}

#[test]
fn a_list_names_the_tests_and_runs_none() {
    let folder = Folder::with(&[("bad.choir", &there_and_back("[1,2,4]"))]);
    let listed = folder.run("test --list --format json").success();
    let tests: Vec<Value> = listed.lines().map(|line| serde_json::from_str(line).unwrap()).collect();
    assert_eq!(tests.len(), 3);
    assert!(tests.iter().all(|test| test["file"] == "bad.choir" && test.get("passed").is_none()), "{listed}");
}

#[test]
fn bless_rewrites_only_the_values_that_differ() {
    for old in ["[1, 2, 4]", "[]"] {
        let folder = Folder::with(&[
            ("a.choir", &there_and_back(old).replace('\n', "\r\n")),
            ("b.choir", &there_and_back("[1,2,3]")),
        ]);
        folder.run("test --bless").success();
        assert_eq!(folder.read("a.choir"), there_and_back("[1.0,2.0,3.0]").replace('\n', "\r\n"));
        assert_eq!(folder.read("b.choir"), there_and_back("[1,2,3]"));
    }
}

#[test]
fn diagnostics_and_outputs_are_expected_exactly() {
    let (wrong, beyond) = ("%a = arith.neg(%w) : !arith.f32", "run --grid 1 --block 8 --arg zeros:4 --arg zeros:8");
    let cases = [
        (kernel("", &format!("{wrong} // choir: expect undefined-value")), 0, "1 passed"),
        (kernel("", &format!("// choir: expect undefined-value\n// why\n{wrong}")), 0, "1 passed"),
        (
            kernel("", &format!("{wrong} // choir: expect type-mismatch")),
            1,
            "nothing reports `type-mismatch` on line 7",
        ),
        (kernel(beyond, ""), 1, "out-of-bounds"),
        (kernel(beyond, "").replace(": !arith.f32\n", ": !arith.f32 // choir: expect out-of-bounds\n"), 0, "2 passed"),
        (kernel("ptx has neg.f32", &unary("neg")), 0, "2 passed"),
        (kernel("ptx lacks neg.f32", &unary("neg")), 1, "the ptx output has `neg.f32`"),
        (kernel("msl has sqrt", &unary("neg")), 1, "the msl output lacks `sqrt`"),
        (kernel("msl refuses f64", &unary("neg")), 1, "msl refuses nothing"),
        (kernel("run --gird 1", ""), 1, "--gird"),
        (kernel("", ""), 1, "found no test"),
    ];
    for (text, status, words) in cases {
        assert_has(&Folder::with(&[("a.choir", &text)]).fails(status, "test"), words);
    }
}

#[test]
fn json_and_junit_place_each_failure() {
    let folder = Folder::with(&[("a&b.choir", &kernel("ptx has <b>", &unary("neg")))]);
    let records: Vec<Value> =
        folder.run("test --format json").stdout.lines().map(|line| serde_json::from_str(line).unwrap()).collect();
    assert_eq!(
        Vec::from_iter(records.iter().map(|it| (it["passed"] == true, it["failures"][0]["line"].as_u64()))),
        [(true, None), (false, Some(3))]
    );
    let xml = folder.run("test --format junit").stdout;
    ["<testsuites tests=\"2\" failures=\"1\">", "name=\"a&#38;b.choir\"", "lacks `&#60;b&#62;`"]
        .iter()
        .for_each(|part| assert_has(&xml, part));
}

#[test]
fn bless_finds_an_expectation_however_it_is_quoted() {
    let with =
        |expect: &str| kernel(&format!("run --grid 1 --block 2 --arg [1,2] --arg zeros:2 {expect}"), &unary("neg"));
    for (old, new) in
        [(r"--expect 1=[7,\ 7]", "--expect 1=[-1.0,-2.0]"), ("--expect=%y='[7, 7]'", "--expect=%y=[-1.0,-2.0]")]
    {
        let folder = Folder::with(&[("a.choir", &with(old))]);
        folder.run("test --bless").success();
        assert_eq!(folder.read("a.choir"), with(new));
    }
}

#[test]
fn bless_prints_standard_input_even_if_nothing_differs() {
    let text = there_and_back("[1,2,3]").replace("zeros:3\n", "zeros:3 // a remark\n");
    let (_folder, path) = choir_tests::scratch_file("a.choir", &text);
    let mut command = std::process::Command::new(choir_tests::binary("choir"));
    let done = command.args(["test", "--bless", "-"]).stdin(std::fs::File::open(path).unwrap()).output().unwrap();
    assert!(done.status.success() && done.stdout == text.as_bytes(), "{done:?}");
}
