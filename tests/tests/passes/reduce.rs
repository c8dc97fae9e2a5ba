//! `choir reduce`

use std::fs;

use choir_tests::project_root;
#[cfg(unix)]
use choir_tests::random::{self, Features, seeds};

use crate::logs::transcript;
use crate::{BUFFER, Folder, assert_has, kernel, unary};

fn matmul() -> String {
    fs::read_to_string(project_root().join("examples/matmul.choir")).unwrap()
}

#[test]
fn a_race_in_a_log_becomes_a_small_test() {
    let racy: String = matmul().split_inclusive('\n').filter(|line| !line.contains("gpu.barrier")).collect();
    let [good, racy] =
        [matmul(), racy].map(|text| choir_compiler::Source::new("a", text).canonical().unwrap().text().to_owned());
    let log = transcript(&[("", &good), ("drop-barriers", &racy)]);
    let folder = Folder::with(&[("log.txt", &log)]);
    folder.run("reduce log.txt --keep shared-race").success();
    let small = folder.read("log.reduced.choir");
    assert!(small.lines().count() < 20 && small.contains("// choir: expect shared-race"), "{small}");
    // Two stores to one element would be a smaller race, but not this one.
    assert_has(&small, "memref.load");
    folder.run("test log.reduced.choir").success();
    assert_eq!(folder.read("log.txt"), log);
}

#[test]
fn a_fault_of_a_launch_is_kept_with_that_launch() {
    let folder =
        Folder::with(&[("a.choir", &kernel("run --grid 1 --block 8 --arg iota:8 --arg zeros:4", &unary("neg")))]);
    folder.run("reduce a.choir --keep out-of-bounds -o small.choir").success();
    assert_has(&folder.read("small.choir"), "// choir: run --grid 1 --block 8");
    assert!(!folder.read("small.choir").contains("arith.neg"));
    folder.run("test small.choir").success();
    assert_has(&folder.fails(1, "reduce a.choir --keep shared-race"), "neither `check` nor a launch");
    assert_has(&folder.fails(2, "reduce a.choir --keep out-of-bounds -o a.choir"), "would replace the input");
}

#[cfg(unix)]
#[test]
fn a_command_gets_the_file_as_one_argument_and_may_be_missing_or_hang() {
    let folder = Folder::with(&[("my $(kernel);.choir", &matmul())]);
    let reduce = |command: &str| format!("reduce my+$(kernel);.choir -o small.choir --timeout 1 --test {command}");
    folder.run(&reduce("grep+-q+gpu.barrier")).success();
    assert!(folder.read("small.choir").lines().count() <= 9, "{}", folder.read("small.choir"));
    assert_has(&folder.fails(2, &reduce("no-such-program")), "cannot run `no-such-program`");
    assert_has(&folder.fails(2, &reduce("tail+-f")), "did not end within 1 s");
    assert_has(&folder.fails(1, &reduce("false")), "the command fails");
}

#[cfg(unix)]
#[test]
fn what_it_writes_still_checks() {
    for seed in seeds(6) {
        let text = random::kernel(seed, &Features::all()).text();
        let deepest = text
            .lines()
            .filter(|line| line.contains(" = arith."))
            .max_by_key(|line| line.len() - line.trim_start().len())
            .unwrap();
        let op = deepest.split_once(" = ").unwrap().1.split('(').next().unwrap();
        let folder = Folder::with(&[("a.choir", &text)]);
        folder.run(&format!("reduce a.choir -o small.choir --test grep+-q+{op}")).success();
        folder.run("check small.choir").success();
        assert!(folder.read("small.choir").lines().count() < 20, "seed {seed}: {}", folder.read("small.choir"));
    }
}

#[test]
fn reducing_a_wrong_output_brings_in_no_fault() {
    let launch =
        "// choir: run --grid 1 --arg iota:6 --arg iota:6 --arg zeros:4 --arg 2 --arg 2 --arg 3 --expect 2=zeros:4";
    let text = matmul();
    let stated = text.lines().map(str::trim).find(|line| line.starts_with("// choir: run")).unwrap();
    let folder = Folder::with(&[("a.choir", &text.replacen(stated, launch, 1))]);
    folder.run("reduce a.choir --keep unexpected-output").success();
    let small = folder.read("a.reduced.choir");
    assert_has(&small, "expect unexpected-output");
    assert!(!small.contains("out-of-bounds") && !small.contains("expect buffer-race"), "{small}");
}

#[test]
fn a_buffer_that_is_given_twice_stays_one() {
    let launch = "buffer b = random:16\n    // choir: block 8\n    // choir: run --grid 1 --arg @b --arg @b";
    let body = format!("%u = arith.add(%t, %t) : !arith.index\n{}", unary("neg").replace("%y, %t", "%y, %u"));
    let folder = Folder::with(&[("a.choir", &kernel(launch, &body))]);
    folder.run("reduce a.choir --keep buffer-race -o small.choir").success();
    let small = folder.read("small.choir");
    assert!(small.contains("expect buffer-race") && !small.contains("arith.neg"), "{small}");
    folder.run("test small.choir").success();
}

#[test]
fn a_printed_launch_finds_its_files_from_where_it_is_used() {
    let launch = "run --grid 1 --block 8 --arg arg0.npy --arg zeros:8";
    let folder = Folder::with(&[("a.choir", &kernel("", ""))]);
    folder.run("run a.choir --grid 1 --block 1 --arg iota:8 --arg zeros:8 --out sub").success();
    let beyond = "%u = arith.add(%t, %t) : !arith.index\nmemref.store(%v, %y, %u)";
    for (name, body) in [("sub/good.choir", unary("neg").as_str()), ("sub/bad.choir", beyond)] {
        fs::write(folder.0.path().join(name), kernel(launch, body)).unwrap();
    }
    folder.run("reduce sub/bad.choir --keep out-of-bounds -o small.choir").success();
    folder.run("test small.choir").success();
    assert_has(&folder.fails(1, "equiv sub/good.choir sub/bad.choir").replace("\\\\", "/"), "sub/arg0.npy");
}

#[test]
fn a_plain_function_and_a_mistyped_flag_can_be_kept() {
    let plain = kernel("", "%q = arith.div(%a, %b) : !arith.i32").replace("kernel = #attr<func.kernel>, ", "");
    let plain = plain.lines().filter(|line| !line.contains("%t")).collect::<Vec<_>>().join("\n");
    let plain = plain.replace(&format!("%x: {BUFFER}, %y: {BUFFER}"), "%a: !arith.i32, %b: !arith.i32");
    let folder = Folder::with(&[("plain.choir", &plain), ("typo.choir", &kernel("run --gird 1", ""))]);
    folder.run("reduce plain.choir --keep arithmetic-fault --entry k --arg 1 --arg 0").success();
    folder.run("test plain.reduced.choir").success();
    folder.run("reduce typo.choir --keep invalid-directive").success();
}
