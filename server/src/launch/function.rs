//! Which function a launch runs.

use choir_compiler::ir::FunctionKind;
use choir_compiler::{Analysis, FunctionId, Program, Unavailable};

/// The kernel or plain function that `--entry` names, or without it every kernel.
pub(crate) fn candidates(analysis: &Analysis, name: Option<&str>) -> Vec<FunctionId> {
    let kernels = analysis.entries().filter(|&id| analysis.summary(id).kind == FunctionKind::Kernel);
    let Some(name) = name.map(|name| name.strip_prefix('@').unwrap_or(name)) else { return kernels.collect() };
    let plain = plain(analysis).filter(|_| analysis.entry_named(name).is_none());
    Vec::from_iter(kernels.chain(plain).find(|&id| analysis.summary(id).name == name))
}

/// Those that are no kernel or stage.
pub(crate) fn plain(analysis: &Analysis) -> impl Iterator<Item = FunctionId> {
    analysis.functions().iter().copied().filter(|&id| !analysis.summary(id).kind.is_entry())
}

pub(crate) fn program(analysis: &Analysis, function: FunctionId) -> Result<Program, Unavailable> {
    match analysis.summary(function).kind.is_entry() {
        true => analysis.program_of(function).cloned().map_err(Clone::clone),
        false if analysis.require_no_errors().is_err() => Err(Unavailable::Errors),
        false => analysis.plain_program(function),
    }
}
