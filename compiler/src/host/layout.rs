//! Where host stages find their data, in 32-bit words.

use crate::ir::{FunctionKind, Scalar};

/// The length of an input or output block.
pub const BLOCK_WORDS: usize = 148;
pub const LOCATIONS: usize = 16;
pub const FLAT: usize = 64;
pub const VERTEX_INDEX: usize = 128;
pub const INSTANCE_INDEX: usize = 129;
pub const FRAG_COORD: usize = 128;
pub const FRONT_FACING: usize = 132;
pub const POSITION: usize = 136;
/// Four output words through which a stage talks to [`SAMPLER`].
pub const SAMPLE: usize = 140;
pub const SMOOTH_MASK: usize = 144;
pub const FLAT_MASK: usize = 146;

pub const PUSH_WORDS: usize = 32;
pub const UNIFORM_BINDINGS: usize = 8;
pub const UNIFORM_WORDS: usize = 512;
pub const CONTEXT_WORDS: usize = uniform(UNIFORM_BINDINGS);

/// The function that the host supplies to stages that sample.
pub const SAMPLER: &str = "tiny_gpu_sample";
/// Ends the symbol of a fragment stage that takes derivatives.
pub const QUAD_SUFFIX: &str = ".quad";

/// The first context word of a uniform binding.
pub const fn uniform(binding: usize) -> usize {
    PUSH_WORDS + UNIFORM_WORDS * binding
}

/// The first word of an input of `stage`.
pub fn input(stage: FunctionKind, location: u32, ty: Scalar) -> usize {
    slot(location, stage == FunctionKind::Fragment && ty.is_int())
}

/// The first word of an output of `stage`.
pub fn output(stage: FunctionKind, location: u32, ty: Scalar) -> usize {
    slot(location, stage == FunctionKind::Vertex && ty.is_int())
}

fn slot(location: u32, flat: bool) -> usize {
    4 * location as usize + if flat { FLAT } else { 0 }
}
