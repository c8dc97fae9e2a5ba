//! Runs kernels on the CPU, as PTX and as MSL, and holds all three to one meaning.

mod cases;
mod everywhere;
mod examples;
mod judges;
mod math;
mod ops;
mod random;
mod reference;
mod refusals;
mod stand_ins;
