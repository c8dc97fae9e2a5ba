//! An interpreter for the PTX that we emit, written from NVIDIA's description of each instruction.
//!
//! It is as unkind as the description allows. Each thread runs alone until it must meet others, registers and arrays
//! start as garbage, an asynchronous copy lands only at its wait, and an approximate instruction is off by its full
//! error bound. An instruction or modifier that it does not know is an error, as is an access out of bounds or
//! misaligned.

mod alu;
mod float;
mod machine;
mod memory;
mod parse;
mod warp;

use crate::launch::{Arg, Launch};
use crate::ptxas;

/// What a register or a result holds where PTX leaves it undefined.
const GARBAGE: u64 = 0xdead_beef_bad0_c0de;

/// A PTX text that ptxas has accepted.
pub struct Module {
    text: String,
}

impl Module {
    #[track_caller]
    pub fn assemble(text: &str) -> Module {
        ptxas::assemble(text);
        Module { text: text.to_owned() }
    }

    pub fn text(&self) -> &str {
        &self.text
    }

    /// The arguments after the run.
    pub fn run(&self, launch: &Launch) -> Result<Vec<Arg>, String> {
        machine::run(&parse::kernel(&self.text, &launch.entry)?, launch)
    }
}
