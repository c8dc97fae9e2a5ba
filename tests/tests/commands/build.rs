//! `choir build` and its artifacts.

use std::fs;

use choir_tests::{choir_in, ptxas};

use crate::{GOOD, Project, broken};

#[test]
fn artifacts_equal_what_emit_prints_however_the_path_is_spelled() {
    let project = Project::with(&[("my kérnels/a.b.choir", GOOD)]);
    project.run("build").success();
    for (target, extension) in [("ptx", "ptx"), ("msl", "metal")] {
        let emitted =
            choir_in(&project.path().join("my kérnels"), ["emit", "./a.b.choir", "--target", target]).success();
        assert_eq!(project.read(&format!("choir-out/my kérnels/a.b.{extension}")), Some(emitted));
    }
    ptxas::assemble(&project.read("choir-out/my kérnels/a.b.ptx").unwrap());
    assert!(project.read("choir-out/my kérnels/a.b.json").unwrap().contains("\"negate\""));
}

#[test]
fn errors_keep_the_last_artifacts_and_stale_ones_go() {
    let project = Project::with(&[("a.choir", GOOD)]);
    project.run("build").success();
    let modified = || fs::metadata(project.path().join("choir-out/a.ptx")).unwrap().modified().unwrap();
    let first = modified();
    assert!(!project.run("build").stderr.contains("wrote"));
    project.write("a.choir", broken());
    assert_eq!((project.run("build").status, modified()), (1, first));
    project.write("a.choir", GOOD.replace("f32", "f64"));
    project.run("build").success();
    assert_eq!(project.read("choir-out/a.metal"), None);
    assert!(project.read("choir-out/a.json").unwrap().contains("f64"));
}

#[test]
fn the_configuration_sets_root_folder_targets_and_architecture() {
    let config = "out-dir = \"gen/gpu\"\ntargets = [\"ptx\"]\narch = \"sm_86\"";
    let project = Project::with(&[("choir.toml", config), ("src/a.choir", GOOD)]);
    choir_in(&project.path().join("src"), ["build"]).success();
    let ptx = project.read("gen/gpu/src/a.ptx").unwrap();
    ptxas::assemble(&ptx);
    assert!(ptx.contains(".target sm_86") && project.read("gen/gpu/src/a.metal").is_none());
}

#[cfg(unix)]
#[test]
fn no_link_leads_a_write_outside_the_root() {
    use std::os::unix::fs::symlink;
    let (project, outside) = (Project::with(&[("src/a.choir", GOOD)]), Project::with(&[("precious", "mine")]));
    symlink(outside.path(), project.path().join("choir-out")).unwrap();
    let refused = project.run("build");
    assert!(refused.status == 2 && refused.stderr.contains("leads outside"), "{refused:?}");
    fs::remove_file(project.path().join("choir-out")).unwrap();
    fs::create_dir_all(project.path().join("choir-out/src")).unwrap();
    symlink(outside.path().join("precious"), project.path().join("choir-out/src/a.ptx")).unwrap();
    project.run("build").success();
    assert_eq!(
        (fs::read_dir(outside.path()).unwrap().count(), outside.read("precious").unwrap()),
        (1, "mine".to_owned())
    );
}

#[test]
fn files_of_the_user_in_a_chosen_out_dir_are_neither_removed_nor_replaced() {
    let (config, own) = (("choir.toml", "out-dir = \".\""), "{\"entries\": []}");
    let project = Project::with(&[config, ("lib.choir", ""), ("lib.json", own), ("lib.metal", own)]);
    project.run("build").success();
    project.write("lib.choir", GOOD);
    let refused = project.run("build");
    assert!(refused.status == 2 && refused.stderr.contains("lib.metal: no build wrote it"), "{}", refused.stderr);
    let read = ["lib.json", "lib.metal", "lib.ptx"].map(|name| project.read(name));
    assert_eq!(read, [Some(own.to_owned()), Some(own.to_owned()), None]);

    let project = Project::with(&[config, ("a.choir", GOOD), ("a.host.choir", "// mine")]);
    project.run("build a.choir").success();
    project.write("a.choir", GOOD.replace("f32", "f64"));
    project.run("build a.choir").success();
    assert!(project.read("a.ptx").unwrap().contains("f64"));
    assert_eq!((project.read("a.metal"), project.read("a.host.choir")), (None, Some("// mine".to_owned())));
}

#[cfg(unix)]
#[test]
fn a_file_of_the_user_that_cannot_be_read_is_not_taken_for_absent() {
    let project = Project::with(&[("choir.toml", "out-dir = \".\""), ("a.choir", GOOD)]);
    std::os::unix::fs::symlink("unmounted/a.ptx", project.path().join("a.ptx")).unwrap();
    assert!(project.run("build").stderr.contains("a.ptx: no build wrote it"));
    assert!(project.path().join("a.ptx").is_symlink());
}

#[test]
fn spirv_and_wgsl_are_written_only_when_named() {
    let project = Project::with(&[("a.choir", GOOD)]);
    let artifact = |name: &str| fs::read(project.path().join(name)).ok();
    project.run("build").success();
    assert_eq!([artifact("choir-out/a.spv"), artifact("choir-out/a.wgsl")], [None, None]);
    project.write("choir.toml", "targets = [\"spirv\", \"wgsl\"]");
    project.run("build").success();
    project.run("emit a.choir --target spirv -o a.spv").success();
    assert!(artifact("a.spv").is_some_and(|module| module.starts_with(&0x0723_0203_u32.to_le_bytes())));
    assert_eq!(artifact("choir-out/a.spv"), artifact("a.spv"));
    assert_eq!(project.read("choir-out/a.wgsl"), Some(project.run("emit a.choir --target wgsl").success()));
    assert_eq!(artifact("choir-out/a.ptx"), None);
    project.write("a.choir", GOOD.replace("f32", "f64"));
    assert_eq!((project.run("check").status, project.run("check --target spirv").status), (1, 0));
    assert!(project.run("build").stderr.contains("WGSL cannot express"));
    assert_eq!((artifact("choir-out/a.wgsl"), artifact("choir-out/a.spv").is_some()), (None, true));
}

#[test]
fn host_code_among_the_sources_is_no_source() {
    let stages = std::fs::read_to_string(choir_tests::project_root().join("examples/spiral.choir")).unwrap();
    let project = Project::with(&[("choir.toml", "out-dir = '.'"), ("a.choir", &stages), ("mine.host.choir", GOOD)]);
    project.run("build").success();
    assert!(project.path().join("a.host.choir").exists());
    assert!(project.run("build").stderr.contains("Built 2 files"));
}
