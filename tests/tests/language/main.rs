//! The parser, verifier, formatter and printer, through the library.

mod canonical;
mod diagnostics;
mod fixes;
mod fuzzed;
mod properties;
mod reference;
mod support;
