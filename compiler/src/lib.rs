//! Verifier, analyses and back ends for Choir IR, as salsa queries. It reads no files and knows no editor.
//!
//! This crate serves the `choir` and `choir-lsp` programs.

pub mod diagnostic;
pub mod dialect;
pub mod host;
mod inline;
pub mod ir;
pub mod machine;
mod msl;
mod passes;
mod program;
mod ptx;
mod span;
mod target;

pub use program::Program;
pub use span::{ItemId, Span};
pub use target::{Arch, EmitOptions, Listing, Target};
