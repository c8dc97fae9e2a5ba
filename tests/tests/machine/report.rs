//! `choir report` and `choir emit --target machine`, as a user runs them.

use std::path::Path;
use std::process::Command;

use choir_tests::{binary, choir, project_root, ptxas, scratch_file};
use serde_json::Value;

/// The output of `choir report` with nothing but `folder` on PATH.
fn report(folder: &Path, args: &[&str]) -> String {
    let done = Command::new(binary("choir"))
        .arg("report")
        .args(args)
        .env("PATH", folder)
        .current_dir(project_root())
        .output()
        .unwrap();
    assert!(done.status.success() && done.stderr.is_empty(), "{}", String::from_utf8_lossy(&done.stderr));
    String::from_utf8(done.stdout).unwrap()
}

#[test]
fn json_has_the_fixed_keys_and_no_real_figures_without_ptxas() {
    let text = report(project_root(), &["examples/matmul.choir", "--format", "json", "--arch", "sm_86"]);
    let kernel: Value = serde_json::from_str(&text).unwrap();
    assert_eq!([&kernel["entry"], &kernel["arch"], &kernel["limited_by"]], ["matmul", "sm_86", "warps"]);
    assert_eq!([&kernel["shared_bytes"], &kernel["spill_bytes"], &kernel["threads"]], [2048, 0, 256]);
    assert_eq!(kernel["occupancy"], 1.0);
    assert!(kernel["registers"].as_u64() > Some(8) && kernel["instructions"].as_u64() > Some(50));
    assert!(kernel.get("ptxas").is_none());
}

#[test]
fn the_real_figures_stand_beside_the_estimates() {
    let program = ptxas::program();
    let folder = program.parent().unwrap();
    let kernel: Value = serde_json::from_str(&report(folder, &["examples/matmul.choir", "--format", "json"])).unwrap();
    let ptx = choir(["emit", "examples/matmul.choir", "--target", "ptx", "--arch", "sm_80"]).success();
    assert!(ptxas::assemble_with(&ptx, &["-v"]).contains(&format!("Used {} registers", kernel["ptxas"]["registers"])));
    assert_eq!(kernel["ptxas"]["shared_bytes"], 2048);
    insta::assert_snapshot!(report(folder, &["examples/matmul.choir"]));
    assert!(!report(folder, &["examples/matmul.choir", "--no-ptxas"]).contains("ptxas"));
}

#[test]
fn the_listing_of_saxpy() {
    insta::assert_snapshot!(choir(["emit", "examples/saxpy.choir", "--target", "machine"]).success());
}

#[test]
fn the_block_flag_serves_kernels_without_a_comment() {
    let text = std::fs::read_to_string(project_root().join("examples/saxpy.choir")).unwrap();
    let (folder, path) = scratch_file("saxpy.choir", text.replace("choir: block", ""));
    let text = report(folder.path(), &[path.to_str().unwrap(), "--block", "32", "--format", "json"]);
    let kernel: Value = serde_json::from_str(&text).unwrap();
    assert_eq!((kernel["occupancy"].as_f64(), kernel["limited_by"].as_str()), (Some(0.5), Some("blocks")));
}

#[test]
fn what_is_not_covered_is_named() {
    for (args, status, message) in [
        (&["report", "examples/saxpy.choir", "--arch", "sm_60"][..], 2, "expected sm_70"),
        (&["report", "examples/saxpy.choir", "--max-registers", "8"], 2, "24..=255"),
        (&["report", "examples/saxpy.choir", "--entry", "saxp"], 2, "did you mean `saxpy`?"),
        (&["report", "examples/tensor_tile.choir", "--arch", "sm_70"], 1, "it needs sm_80"),
        (&["emit", "examples/saxpy.choir", "--target", "machine", "--arch", "sm_52"], 1, "it covers sm_70 to sm_90"),
    ] {
        let done = choir(args);
        assert!(done.status == status && done.stdout.is_empty() && done.stderr.contains(message), "{args:?}: {done:?}");
    }
}
