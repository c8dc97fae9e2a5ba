//! Files on disk: finding, reading and writing them, for the commands and the server alike.

pub(crate) mod artifacts;
pub(crate) mod config;
pub(crate) mod files;
