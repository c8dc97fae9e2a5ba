//! `choir check`, `explain` and `choir.toml`.

use serde_json::{Value, json};

use crate::{GOOD, Project, broken};

#[test]
fn each_format_locates_the_error() {
    let project = Project::with(&[(
        "a.choir",
        &format!("\u{feff}{}", broken().replace("%b = arith.neg(%missing)", "%b = arith.neg(%missing) {é = true}")),
    )]);
    let human = project.run("check");
    assert_eq!(human.status, 1);
    insta::assert_snapshot!(human.stderr);
    assert_eq!(
        project.run("check --format short").stdout,
        "a.choir:7:24: error[undefined-value]: `%missing` is not defined\n"
    );
    let annotation = "::error file=a.choir,line=7,col=24,endLine=7,endColumn=32,title=undefined-value::`%25missing` is not defined\n";
    assert_eq!(project.run("check --format github").stdout, annotation);
    let record: Value = serde_json::from_str(&project.run("check --format json").stdout).unwrap();
    let expected = json!({"file": "a.choir", "severity": "error", "code": "undefined-value", "message": "`%missing` is not defined",
        "line": 7, "column": 24, "end_line": 7, "end_column": 32, "related": []});
    assert_eq!(record, expected);
}

#[test]
fn columns_count_characters_and_not_the_byte_order_mark() {
    let project = Project::with(&[
        ("a.choir", "\u{feff}mine.é😀(%a)"),
        ("end.choir", "mine.x() {a = \"\u{2028}\u{c}\", b ="),
        ("empty.choir", ""),
    ]);
    assert!(project.run("check a.choir --format short").stdout.contains("a.choir:1:9: error[undefined-value]"));
    assert!(project.run("check end.choir").stderr.contains("end.choir:1:24"));
    assert_eq!(project.run("check empty.choir").status, 0);
}

#[test]
fn a_folder_leaves_out_what_is_ignored_or_generated() {
    let bad = broken();
    let files = [
        ("a.choir", GOOD),
        ("skip/b.choir", &bad),
        ("choir-out/c.host.choir", &bad),
        ("d.txt", &bad),
        (".gitignore", "skip/\n"),
    ];
    let project = Project::with(&files);
    assert_eq!(project.run("check").stderr, "Checked 1 file: 0 errors, 0 warnings\n");
    assert_eq!(project.run("check d.txt").status, 1);
}

#[test]
fn an_unreadable_path_names_itself_and_the_others_are_still_checked() {
    let output = Project::with(&[("a.choir", &broken())]).run("check gone.choir a.choir --format short");
    assert_eq!(output.status, 2);
    assert!(
        output.stderr.contains("cannot read gone.choir") && output.stdout.starts_with("a.choir:7:24"),
        "{output:?}"
    );
}

#[test]
fn refusals_are_errors_only_for_targets_that_were_asked_for() {
    let project = Project::with(&[("a.choir", &GOOD.replace("f32", "f64"))]);
    assert_eq!(
        ["check", "check --target ptx", "check --target ptx,msl"].map(|line| project.run(line).status),
        [0, 0, 1]
    );
    let emitted = project.run("emit a.choir --target msl");
    assert_eq!((emitted.status, &emitted.stdout[..]), (1, ""));
    project.write("choir.toml", "targets = [\"msl\"]");
    assert_eq!(project.run("check").status, 1);
}

#[test]
fn lints_set_the_level_of_a_warning() {
    let project = Project::with(&[("deep/a.choir", "mine.op()")]);
    assert_eq!([project.run("check").status, project.run("check --deny-warnings").status], [0, 1]);
    project.write("choir.toml", "\u{feff}[lints]\r\nunknown-dialect = \"deny\"\r\n");
    assert_eq!(project.run("check").status, 1);
    project.write("deep/choir.toml", "lints.unknown-dialect = \"allow\"");
    assert_eq!(project.run("check --deny-warnings").status, 0);
}

#[test]
fn a_wrong_configuration_is_located() {
    let project = Project::with(&[("a.choir", GOOD)]);
    let cases = [
        ("\nfastmath = true", 0, "choir.toml:2:1: unknown key `fastmath`; did you mean `fast-math`?"),
        ("arch = \"sm80\"", 2, "choir.toml:1:8: expected one of sm_50"),
        ("targets = \"ptx\"", 2, "choir.toml:1:11: expected a list"),
        ("out-dir = \"../out\"", 2, "choir.toml:1:11: expected a relative path"),
        ("targets = [", 2, "choir.toml:1:"),
    ];
    for (config, status, message) in cases {
        project.write("choir.toml", config);
        let output = project.run("check");
        assert!(output.status == status && output.stderr.contains(message), "{output:?}");
    }
}

#[test]
fn explain_knows_codes_and_ops() {
    let project = Project::with(&[]);
    assert!(project.run("explain undefined-value").success().contains("```choir"));
    assert!(project.run("explain memref.store").success().starts_with("memref.store(value: element, memref, index"));
    let unknown = project.run("explain undefined-valeu");
    assert!(unknown.status == 2 && unknown.stderr.contains("did you mean `undefined-value`?"));
    assert!(project.run("completions bash").success().contains("--deny-warnings"));
}

#[test]
fn emit_says_why_a_kernel_outside_a_module_is_no_entry() {
    let bare = GOOD.replace("builtin.module() {\n  ^bb0:\n", "").replace("    }\n}", "    }");
    let output = Project::with(&[("a.choir", &bare)]).run("emit a.choir --target ptx");
    assert!(output.status == 1 && output.stderr.contains("no kernel in its first `builtin.module`"), "{output:?}");
}

#[test]
fn characters_pasted_from_the_web_are_named() {
    let cases = [
        (GOOD.replace("        %b", "\u{a0}\u{a0}%b"), "7:1", "a no-break space (U+00A0)"),
        (GOOD.replace("        memref.store", "\u{a0} memref.store"), "8:1", "a no-break space"),
        (GOOD.replace("%x, %t)\n", "%x,\u{a0}%t)\n"), "8:29", "a no-break space"),
        (GOOD.replace("(\"x\")", "(\u{201c}x\u{201d})"), "5:53", "a curly quote"),
        (GOOD.replace("arith.neg", "arith.\u{200b}neg"), "7:20", "an invisible character"),
    ];
    for (text, place, cause) in cases {
        let found = Project::with(&[("a.choir", &text)]).run("check --format short");
        let first = found.stdout.lines().next().unwrap_or_default();
        assert!(first.starts_with(&format!("a.choir:{place}:")) && first.contains(cause), "{}", found.stdout);
    }
}
