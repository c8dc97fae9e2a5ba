//! Verifier, analyses and back ends for Choir IR, as salsa queries. It reads no files and knows no editor.
//!
//! Start from [`Source`]. This crate serves the `choir` and `choir-lsp` programs.

pub mod comments;
mod db;
pub mod diagnostic;
pub mod dialect;
pub mod hazards;
pub mod host;
mod inline;
mod interface;
pub mod ir;
mod link;
mod lower;
pub mod machine;
pub mod manifest;
mod msl;
mod passes;
mod print;
mod program;
mod ptx;
mod single_exit;
mod span;
mod target;
mod verify;

pub use db::{Analysis, Cancelled, ItemInfo, Level, MAX_FILE_BYTES, Output, Settings, Source, Unavailable};
pub use link::{Call, FunctionId, FunctionSummary, Signature};
pub use lower::{Definition, Unit, Use};
pub use program::Program;
pub use span::{ItemId, Span};
pub use target::{Arch, EmitOptions, Listing, Target};
