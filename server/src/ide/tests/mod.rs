//! Editor features on marked-up fixtures, in which `$0` is the cursor.

mod assistance;
mod editing;
mod navigation;

use choir_compiler::Source;

use super::{Edit, Range};

/// A kernel around `body`, after a helper function and a function with a syntax error.
fn module(body: &str) -> String {
    let body = body.replace('\n', "\n        ");
    format!(
        r#"builtin.module() {{
  ^bb0:
    %0 = func.func() {{sym_name = #attr<func.sym_name>("scale")}} : !arith.f32 {{
      ^bb0(%amount: !arith.f32, %count: !arith.index):
        func.return(%amount)
    }}
    func.func() {{sym_name = #attr<func.sym_name>("broken")}} {{
      ^bb0:
        %_ = arith.mul(, : !arith.f32
        func.return()
    }}
    // choir: run --grid 1 --block 4 --arg iota:4
    // choir: block 64
    func.func() {{kernel = #attr<func.kernel>, sym_name = #attr<func.sym_name>("k")}} {{
      ^bb0(%x: !memref<?,arith.f32,device>):
        %t = gpu.thread_idx() {{dim = #attr<gpu.dim>("x")}} : !arith.index
        %v = memref.load(%x, %t) : !arith.f32
        {body}
        func.return()
    }}
}}
"#
    )
}

fn marked(text: &str) -> (Source, usize) {
    (Source::new("a.choir", text.replace("$0", "")), text.find("$0").unwrap_or(0))
}

fn fixture(body: &str) -> (Source, usize) {
    marked(&module(body))
}

fn applied(source: &Source, mut edits: Vec<Edit>) -> String {
    let mut text = source.text();
    edits.sort_by_key(|edit| edit.range.start);
    edits.into_iter().rev().for_each(|edit| text.replace_range(edit.range, &edit.text));
    text
}

/// A range as its line, from 1, and its text.
fn shown(source: &Source, range: Range) -> String {
    format!("{}:{}", source.line_and_prefix(range.start).0 + 1, source.slice(range))
}
