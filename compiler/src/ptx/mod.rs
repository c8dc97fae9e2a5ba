//! The ptx back end.

use crate::diagnostic::Refusal;
use crate::target::SourceInfo;
use crate::{EmitOptions, Listing, Program};

/// The code of one entry, independent of the others.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Entry(Listing);

impl Entry {
    /// The lines that a hover takes its slice from.
    pub(crate) fn listing(&self) -> &Listing {
        &self.0
    }
}

pub(crate) fn emit(program: &Program, _options: EmitOptions) -> Result<Entry, Vec<Refusal>> {
    Err(vec![Refusal::of_function(program.entry(), "this target is not available")])
}

/// Joins entries into one output.
pub(crate) fn link(_entries: &[&Entry], _options: EmitOptions, _source: &SourceInfo) -> Listing {
    Listing::default()
}
