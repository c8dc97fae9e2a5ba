//! The IR that the verifier builds and every pass, back end and executor reads.
//!
//! A [`Function`] owns a tree of [`Op`]s and a table of [`Value`]s. Control flow is structured, so a value is visible
//! from its definition to the end of its region.

mod attr;
mod builder;
pub mod eval;
mod function;
mod op;
mod payload;
mod types;

pub(crate) use attr::{Attr, Written};
pub(crate) use builder::Builder;
pub use function::{Function, FunctionKind, Name, Value, Values};
pub(crate) use op::{ABSENT, Slots};
pub use op::{Op, Region, RegionForm, ValueList};
pub use payload::*;
pub use types::{MemRef, Scalar, Type};

pub use crate::dialect::{Key, OpKind};
