//! Formatting changes only white space, and text without mistakes needs it only once.

#![no_main]

use choir_syntax::{format, parse};

libfuzzer_sys::fuzz_target!(|text: &str| {
    let formatted = format(text);
    assert_eq!(formatted.split_whitespace().collect::<String>(), text.split_whitespace().collect::<String>());
    if parse(text).errors.is_empty() {
        assert_eq!(parse(&formatted).errors, []);
        assert_eq!(format(&formatted), formatted);
    }
});
