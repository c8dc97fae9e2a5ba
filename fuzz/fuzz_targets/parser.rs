//! Any text gives a tree whose text it is, and errors that lie within it.

#![no_main]

use choir_syntax::{Part, additions, parse_coarse, parse_part};

libfuzzer_sys::fuzz_target!(|text: &str| {
    for part in [Part::Whole, Part::First, Part::Middle, Part::Last] {
        let parse = parse_part(text, part);
        assert_eq!(parse.syntax().text(), text);
        let coarse = parse_coarse(text, part);
        assert_eq!((coarse.syntax().text().to_string(), &coarse.errors), (text.to_owned(), &parse.errors));
        let ranges = parse.errors.iter().map(|error| error.range);
        for range in ranges.chain(additions(parse.view(), part).into_iter().map(|(range, _)| range)) {
            assert!(text.get(std::ops::Range::<usize>::from(range)).is_some());
        }
    }
});
