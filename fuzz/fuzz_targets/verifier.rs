//! Any bytes get diagnostics with places, the same from either tree. A file without errors prints as text that prints
//! the same again.

#![no_main]

use choir_compiler::{Settings, Source};

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let source = Source::from_bytes("a.choir", bytes.to_vec(), Settings::default());
    let text = source.text();
    for found in source.diagnostics() {
        let edits = found.fixes.iter().flat_map(|fix| &fix.edits);
        for span in found.related.iter().chain(edits).map(|(span, _)| *span).chain([found.span]) {
            assert!(text.get(std::ops::Range::<usize>::from(source.range(span))).is_some());
            source.position(span);
        }
    }
    for item in source.items_in(0..text.len()) {
        assert!(*source.unit(item.id) == source.unit_of_full_tree(item.id));
    }
    if let Ok(printed) = source.canonical() {
        assert_eq!(Source::new("a.choir", printed.text()).canonical().expect("valid text").text(), printed.text());
    }
});
