pub(crate) fn inline(program: &crate::Program) -> Result<crate::ir::Function, crate::diagnostic::Refusal> {
    Ok(program.entry().clone())
}
