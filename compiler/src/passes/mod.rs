//! IR-to-IR passes that the back ends share.

use crate::diagnostic::Refusal;
use crate::ir::Function;

/// The `gpu-to-nvptx` conversion of any verified function, which may hold unknown ops or be a declaration.
pub(crate) fn gpu_to_nvptx(function: &mut Function) -> Result<(), Vec<Refusal>> {
    Err(vec![Refusal::of_function(function, "this target is not available")])
}
