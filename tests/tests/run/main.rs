//! `choir run`: the executor and its sanitizer through the library, and the flags through the command.

mod command;
mod cuda;
mod execution;
mod faults;
mod files;
mod kernel;
mod races;
mod waiting;
