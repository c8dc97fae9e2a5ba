//! `choir report` and `choir emit --target machine`, as a user runs them.

use std::path::Path;
use std::process::Command;

use choir_tests::{binary, choir, example_files, project_root, ptxas, random, scratch_file};
use serde_json::{Value, json};
use tempfile::TempDir;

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
        (&["report", "examples/saxpy.choir", "--arch", "sm_35"][..], 2, "expected one of sm_50"),
        (&["report", "examples/saxpy.choir", "--max-registers", "8"], 2, "24..=255"),
        (&["report", "examples/saxpy.choir", "--entry", "saxp"], 2, "did you mean `saxpy`?"),
        (&["report", "examples/tensor_tile.choir", "--arch", "sm_70"], 1, "it needs sm_80"),
        (&["emit", "examples/saxpy.choir", "--target", "ptx", "--max-registers", "256"], 2, "24..=255"),
    ] {
        let done = choir(args);
        assert!(done.status == status && done.stdout.is_empty() && done.stderr.contains(message), "{args:?}: {done:?}");
    }
}

#[test]
fn stages_are_reported_and_listed_with_what_they_exchange() {
    insta::assert_snapshot!(choir(["emit", "examples/textured_quad.choir", "--target", "machine"]).success());
    let text = report(ptxas::program().parent().unwrap(), &["examples/textured_quad.choir", "--format", "json"]);
    let stages: Vec<Value> = text.lines().map(|line| serde_json::from_str(line).unwrap()).collect();
    assert_eq!([&stages[0]["kind"], &stages[1]["kind"]], ["vertex", "fragment"]);
    assert_eq!(stages[0]["writes"][0], 0x70);
    assert_eq!(stages[1]["reads"][0], json!({"address": 0x7c, "interpolation": "pass"}));
    assert_eq!(stages[1]["colours"], json!([{"location": 0, "components": 4}]));
    assert!(stages.iter().all(|stage| stage["occupancy"] == 1.0 && stage.get("ptxas").is_none()));
}

/// A kernel whose loop carries `%sum0` and on, in a file beside a `choir.toml`.
fn sums(count: usize, config: &str) -> (TempDir, String) {
    let list = |item: &dyn Fn(usize) -> String, between: &str| (0..count).map(item).collect::<Vec<_>>().join(between);
    let function = format!(
        "func.func() {{kernel = #attr<func.kernel>, sym_name = #attr<func.sym_name>(\"sums\")}} {{
         ^bb0(%data: !memref<?,arith.f32,device>, %from: !arith.index, %to: !arith.index, %x: !arith.f32):
         {} = scf.for(%from, %to, %from, {}) : {} {{
         ^bb0(%at: !arith.index, {}):
         %y = memref.load(%data, %at) : !arith.f32
         {}
         scf.yield({})
         }}
         {}
         func.return()
         }}\n",
        list(&|n| format!("%sum{n}"), ", "),
        list(&|_| "%x".to_owned(), ", "),
        list(&|_| "!arith.f32".to_owned(), ", "),
        list(&|n| format!("%old{n}: !arith.f32"), ", "),
        list(&|n| format!("%new{n} = arith.fma(%old{n}, %y, %y) : !arith.f32"), "\n"),
        list(&|n| format!("%new{n}"), ", "),
        list(
            &|n| format!(
                "%_{n} = memref.atomic_rmw(%sum{n}, %data, %to) {{kind = #attr<memref.atomic_kind>(\"add\")}} : !arith.f32"
            ),
            "\n"
        ),
    );
    let (folder, path) = scratch_file("sums.choir", random::module([function.as_str()]));
    std::fs::write(folder.path().join("choir.toml"), config).unwrap();
    (folder, path.to_str().unwrap().to_owned())
}

#[test]
fn the_advice_names_the_values_at_the_peak_and_the_next_step() {
    let (folder, path) = sums(66, "");
    let kernel: Value = serde_json::from_str(&report(folder.path(), &[&path, "--format", "json"])).unwrap();
    let values = kernel["peak"]["values"].as_array().unwrap();
    assert_eq!(kernel["peak"]["registers"], values.iter().map(|held| held["registers"].as_u64().unwrap()).sum::<u64>());
    assert!(
        values[0]["registers"].as_u64() >= Some(60) && values[0]["names"].as_array().unwrap().len() >= 60,
        "{kernel}"
    );
    assert_eq!(
        (&kernel["occupancy"], &kernel["next_step"]),
        (&json!(0.375), &json!({"registers": 64, "occupancy": 0.5}))
    );
    let text = report(folder.path(), &[&path]);
    assert!(
        text.contains(" more, from line 5\n") && text.contains("fewer, at 64, the occupancy would be 50%"),
        "{text}"
    );
    let small = report(folder.path(), &["examples/saxpy.choir", "--format", "json"]);
    assert_eq!(serde_json::from_str::<Value>(&small).unwrap()["next_step"], Value::Null);
}

#[test]
fn a_register_limit_reaches_ptxas_and_shows_what_spills() {
    let (_folder, path) = sums(66, "max-registers = 40\n");
    let ptx = choir(["emit", &path, "--target", "ptx"]).success();
    assert!(ptx.contains("\n.maxnreg 40\n") && ptxas::assemble_with(&ptx, &["-v"]).contains("Used 40 registers"));
    let text = report(ptxas::program().parent().unwrap(), &[&path, "--format", "json", "--max-registers", "48"]);
    let kernel: Value = serde_json::from_str(&text).unwrap();
    assert_eq!([&kernel["registers"], &kernel["ptxas"]["registers"]], [48, 48]);
    assert!(
        kernel["spilled"][0]["registers"].as_u64() >= Some(20) && kernel["ptxas"]["spill_bytes"].as_u64() > Some(0)
    );
    let listing = choir(["emit", &path, "--target", "machine"]).success();
    assert!(
        ["~40 registers", "// spilled from line 5: %", "st.spill", "ld.spill"].iter().all(|it| listing.contains(it))
    );

    let (_folder, path) = sums(1, "max-registers = 8\n");
    assert!(
        choir(["emit", &path, "--target", "ptx"]).stderr.contains("choir.toml:1:17: expected a number from 24 to 255")
    );
}

#[test]
fn the_examples_are_estimated_within_two_registers_or_five_percent() {
    for path in example_files() {
        for line in report(ptxas::program().parent().unwrap(), &[path.to_str().unwrap(), "--format", "json"]).lines() {
            let entry: Value = serde_json::from_str(line).unwrap();
            if entry["kind"] == "kernel" {
                let [ours, real] = [&entry, &entry["ptxas"]].map(|figures| figures["registers"].as_u64().unwrap());
                assert!(ours.abs_diff(real) <= (real / 20).max(2), "{}: {ours} against {real}", entry["entry"]);
            }
        }
    }
}

/// A kernel with `%x`, a buffer of this type, and `%t`, the thread's index.
fn kernel_file(before: &str, ty: &str, body: &str) -> (TempDir, String) {
    let text = format!(
        r#"builtin.module() {{
^bb0:
{before}
func.func() {{kernel = #attr<func.kernel>, sym_name = #attr<func.sym_name>("k")}} {{
^bb0(%x: !memref<?,arith.{ty},device>, %n: !arith.index):
%t = gpu.thread_idx() {{dim = #attr<gpu.dim>("x")}} : !arith.index
{body}
func.return()
}}
}}
"#
    );
    let (folder, path) = scratch_file("k.choir", text);
    (folder, path.display().to_string())
}

fn figures(path: &str, flags: &[&str]) -> Value {
    serde_json::from_str(&report(project_root(), &[&[path, "--format", "json"], flags].concat())).unwrap()
}

#[test]
fn each_routine_fits_the_lowest_limit_beside_its_operands() {
    for (ty, op) in [("f64", "div(%a, %b)"), ("f64", "sqrt(%a)"), ("i64", "div(%a, %b)"), ("u64", "rem(%a, %b)")] {
        let body = format!(
            "%a = memref.load(%x, %t) : TYPE\n%b = memref.load(%x, %n) : TYPE\n%q = arith.{op} : TYPE
            %p = arith.mul(%q, %a) : TYPE\n%s = arith.add(%p, %b) : TYPE\nmemref.store(%s, %x, %t)"
        );
        let (_folder, path) = kernel_file("", ty, &body.replace("TYPE", &format!("!arith.{ty}")));
        for (arch, limit) in [("sm_52", 24), ("sm_80", 24), ("sm_80", 25), ("sm_90", 26)] {
            let kernel = figures(&path, &["--arch", arch, "--max-registers", &limit.to_string()]);
            assert!(kernel["registers"].as_u64().unwrap() <= limit, "{op} of {ty}: {kernel}");
        }
    }
}

#[test]
fn an_array_that_stays_in_memory_keeps_no_other_there() {
    let body = "%large = memref.alloca() : !memref<512,arith.index,local>
        %small = memref.alloca() : !memref<2,arith.index,local>
        %zero = arith.constant() properties(0:i64) : !arith.index
        memref.store(%n, %large, %t)\nmemref.store(%t, %small, %zero)
        %a = memref.load(%small, %zero) : !arith.index\n%b = memref.load(%large, %n) : !arith.index
        memref.store(%b, %x, %a)";
    let (_folder, path) = kernel_file("", "index", body);
    assert_eq!(figures(&path, &[])["local_bytes"], 2048);
}

#[test]
fn each_global_has_its_own_address() {
    let ty = "!memref<64,arith.i32,device>";
    let global =
        |name| format!("memref.global() {{sym_name = {name:?}, type = [{ty}], alignment = 4:i64, constant = false}}\n");
    let get = |name| format!("%{name} = memref.get_global() {{sym_name = {name:?}}} : {ty}\n");
    let body = get("a") + &get("b") + "%v = memref.load(%a, %t) : !arith.i32\nmemref.store(%v, %b, %t)";
    let (_folder, path) = kernel_file(&(global("a") + &global("b")), "i32", &body);
    let listing = choir(["emit", &path, "--target", "machine"]).success();
    assert!(listing.contains("0x170]") && listing.contains("0x178]"), "{listing}");
}
