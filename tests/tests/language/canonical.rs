//! The canonical printer and the formatter.

use choir_compiler::{Settings, Source};
use choir_syntax::format;

use crate::support::{examples, kernel};

fn canonical(text: &str) -> String {
    Source::new("a.choir", text).canonical().unwrap().text().to_owned()
}

#[test]
fn canonical_text_is_strict_formatted_and_stable() {
    for text in examples() {
        let printed = canonical(&text);
        let strict =
            Source::with_settings("a.choir", printed.clone(), Settings { strict: true, ..Settings::default() });
        assert!(!strict.diagnostics().iter().any(|found| found.is_error()), "{printed}");
        assert_eq!((canonical(&printed), format(&printed)), (printed.clone(), printed));
        assert_eq!(format(&text), text);
    }
}

#[test]
fn additions_are_removed() {
    let body = r#"%a = arith.constant() properties(-inf:f64) : !arith.f16 // a comment
%b = arith.vec_constant() properties(nan:f64) : !arith.vec2xf32
%d = arith.constant() properties(0xffffffffffffffff:i64) : !arith.u64
%e = arith.constant() {value = 1e-7:f32, z = [], B = [1:i8,
    "\t"], z = @m::@f, _ = #attr<n>("")} : !arith.f32
%f = mine.op(%a, %b) {} : !mine.t<> {
} {
  ^bb7():
    mine.branch() -> ^bb3
  ^bb3(%g: !arith.i8):
}"#;
    insta::assert_snapshot!(canonical(&kernel(body)));
}

#[test]
fn formatting_keeps_comments_wrapped_lines_and_broken_ops() {
    let messy = "\n\n// top\nbuiltin.module( ){ // open\n\n^bb0:\n\n\n// lead\nmine.a( ) { k=[ 1:i64 ,2:i64 ],\nj=true }   mine.b()\n\n\n\
                 %a ,%b=mine.c():!mine.t ,!mine.t{\n^bb0( %c :!mine.t ):\nmine.d(%c,  ,%c)  \n// last\n\n}{\n}}";
    insta::assert_snapshot!(format(messy));
}
