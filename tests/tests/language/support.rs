//! Sources for the tests.

use std::fs;
use std::path::PathBuf;

use choir_tests::{example_files, project_root};

/// A kernel around `body`, which starts on line 5.
pub(crate) fn kernel(body: &str) -> String {
    let body: String = body.lines().map(|line| format!("        {line}\n")).collect();
    format!(
        r#"builtin.module() {{
  ^bb0:
    func.func() {{kernel = #attr<func.kernel>, sym_name = #attr<func.sym_name>("k")}} {{
      ^bb0(%x: !memref<?,arith.f32,device>, %value: !arith.f32, %t: !arith.index, %c: !arith.bool):
{body}        func.return()
    }}
}}
"#
    )
}

pub(crate) fn diagnostic_files() -> Vec<PathBuf> {
    let mut paths: Vec<_> =
        fs::read_dir(project_root().join("tests/diagnostics")).unwrap().map(|e| e.unwrap().path()).collect();
    paths.sort();
    paths
}

pub(crate) fn texts(paths: Vec<PathBuf>) -> Vec<String> {
    assert!(!paths.is_empty());
    paths.iter().map(|path| fs::read_to_string(path).unwrap()).collect()
}

pub(crate) fn examples() -> Vec<String> {
    texts(example_files())
}
