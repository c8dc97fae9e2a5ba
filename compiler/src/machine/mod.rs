//! The machine view.
