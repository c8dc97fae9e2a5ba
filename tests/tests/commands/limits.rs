//! Past each limit comes a short, clear answer.

use crate::{GOOD, Project};

#[test]
fn a_file_past_512_mib_is_not_read() {
    let project = Project::with(&[]);
    std::fs::File::create(project.path().join("a.choir")).unwrap().set_len((512 << 20) + 1).unwrap();
    let output = project.run("check");
    assert!(
        output.status == 2 && output.stderr.contains("a.choir: it is larger than the limit of 512 MiB"),
        "{output:?}"
    );
}

#[test]
fn calls_that_double_at_each_of_40_levels_are_refused() {
    let helper = |level: usize| {
        let calls = format!("func.call() {{callee = @f{}}}\n", level + 1).repeat(if level < 40 { 2 } else { 0 });
        format!("func.func() {{sym_name = #attr<func.sym_name>(\"f{level}\")}} {{\n^bb0:\n{calls}func.return()\n}}\n")
    };
    let helpers: String = (0..=40).map(helper).collect();
    let text =
        GOOD.replace("func.return()\n    }\n", &format!("func.call() {{callee = @f0}}\nfunc.return()\n}}\n{helpers}"));
    let project = Project::with(&[("a.choir", &text)]);
    assert_eq!(project.run("check").status, 0);
    let output = project.run("emit a.choir --target ptx");
    assert!(
        output.status == 1 && output.stderr.contains("adds more than 1000000 ops") && output.stderr.len() < 1000,
        "{output:?}"
    );
}

#[test]
fn many_errors_and_long_lines_give_short_output() {
    let long = format!("mine.op() {{data = \"{}\"}} : arith.f32", "x".repeat(10 << 20));
    let project = Project::with(&[("many.choir", &"oops\n".repeat(200_000)), ("long.choir", &long)]);
    let many = project.run("check many.choir").stderr;
    assert!(many.contains("199900 more diagnostics not shown") && many.len() < 40_000, "{}", many.len());
    let long = project.run("check long.choir").stderr;
    assert!(long.contains(&format!("long.choir:1:{}", (10 << 20) + 25)) && long.len() < 1000, "{long}");
}
