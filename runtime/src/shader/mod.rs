//! Runs vertex and fragment stages.
