//! Attributes as the user wrote them, kept so that canonical text loses nothing.

use compact_str::CompactString;

use super::Type;

#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) enum Attr {
    Int {
        value: i64,
        width: u8,
    },
    /// `bits` are those of an f64, whatever the width.
    Float {
        bits: u64,
        width: u8,
    },
    Bool(bool),
    String(String),
    /// The text of a reference, with its `@`.
    Symbol(String),
    Type(Type),
    List(Vec<Attr>),
    Dialect {
        name: CompactString,
        payload: CompactString,
    },
    /// Stands where a mistake was already reported.
    Error,
}

impl Attr {
    pub(crate) fn int(value: i64) -> Attr {
        Attr::Int { value, width: 64 }
    }

    #[inline]
    pub(crate) fn dialect(name: &str, payload: &str) -> Attr {
        Attr::Dialect { name: name.into(), payload: payload.into() }
    }

    pub(crate) fn payload(&self) -> Option<&str> {
        match self {
            Attr::Dialect { payload, .. } => Some(payload),
            _ => None,
        }
    }

    pub(crate) fn description(&self) -> &'static str {
        match self {
            Attr::Int { .. } => "an integer",
            Attr::Float { .. } => "a float",
            Attr::Bool(_) => "a bool",
            Attr::String(_) => "a string",
            Attr::Symbol(_) => "a symbol reference",
            Attr::Type(_) => "a type",
            Attr::List(_) => "a list",
            Attr::Dialect { .. } => "a dialect attribute",
            Attr::Error => "a malformed attribute",
        }
    }
}

/// The parts of an op's text that [`super::Op::slots`] do not capture.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub(crate) struct Written {
    /// The name of an op that is in no table.
    pub(crate) name: Option<String>,
    /// Positions of blocks in the enclosing region.
    pub(crate) successors: Vec<u32>,
    pub(crate) property: Option<Attr>,
    /// In the order written. The last of a repeated key counts.
    pub(crate) entries: Vec<(CompactString, Attr)>,
}

impl Written {
    #[inline]
    pub(crate) fn is_empty(&self) -> bool {
        self.entries.is_empty() && self.property.is_none() && self.name.is_none() && self.successors.is_empty()
    }

    pub(crate) fn get(&self, key: &str) -> Option<&Attr> {
        self.entries.iter().rev().find(|(name, _)| name == key).map(|(_, value)| value)
    }
}
