//! Every entry without errors is emitted or refused, and the text of the IR-to-IR outputs verifies.

#![no_main]

use choir_compiler::{EmitOptions, Source, Target};

libfuzzer_sys::fuzz_target!(|text: &str| {
    let source = Source::new("a.choir", text);
    let verifies = |text: &str| !Source::new("a.choir", text).diagnostics().iter().any(|found| found.is_error());
    for target in Target::ALL {
        let options = EmitOptions { fast_math: text.len().is_multiple_of(2), ..EmitOptions::default() };
        let output = source.output(target, &source.entries_for(target), options);
        assert!(target != Target::Host || output.listing.is_none_or(|host| verifies(host.text())));
    }
    assert!(source.nvptx().ok().is_none_or(|converted| verifies(converted.text())));
});
