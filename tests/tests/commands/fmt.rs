//! `choir fmt`

use std::fs;

use crate::{GOOD, Project};

fn messy() -> String {
    GOOD.replace("    ", "\t").replace(", ", " ,")
}

#[test]
fn check_changes_nothing_and_line_ends_survive() {
    let saved = |text: &str| format!("\u{feff}{}", text.replace('\n', "\r\n"));
    let project = Project::with(&[("a.choir", &saved(&messy()))]);
    assert_eq!((project.run("fmt --check").status, project.read("a.choir").unwrap()), (1, saved(&messy())));
    project.run("fmt").success();
    assert_eq!((project.run("fmt --check").status, project.read("a.choir").unwrap()), (0, saved(GOOD)));
}

#[test]
fn a_file_that_would_be_damaged_is_left_alone() {
    let project = Project::with(&[("typo.choir", &messy().replace("(%a)", "(%a"))]);
    let raw = b"mine.weights( ) {data = \"\xff\x00\"}\n";
    project.write("raw.choir", raw);
    let warned = project.run("check raw.choir --format short").success();
    assert!(warned.contains("raw.choir:1:26: warning[invalid-utf8]"), "{warned}");
    assert_eq!(
        ["fmt typo.choir", "fmt raw.choir", "emit raw.choir --target choir"].map(|line| project.run(line).status),
        [1; 3]
    );
    assert_eq!(fs::read(project.path().join("raw.choir")).unwrap(), raw);
}

#[cfg(unix)]
#[test]
fn permissions_and_links_survive() {
    use std::os::unix::fs::{PermissionsExt, symlink};
    let project = Project::with(&[("real.txt", &messy())]);
    assert_eq!(project.shell("choir fmt - < real.txt").stdout, GOOD.as_bytes());
    fs::set_permissions(project.path().join("real.txt"), fs::Permissions::from_mode(0o640)).unwrap();
    symlink("real.txt", project.path().join("link.choir")).unwrap();
    project.run("fmt").success();
    assert!(project.path().join("link.choir").is_symlink());
    let mode = fs::metadata(project.path().join("real.txt")).unwrap().permissions().mode();
    assert_eq!((project.read("real.txt").unwrap(), mode & 0o777), (GOOD.to_owned(), 0o640));
}
