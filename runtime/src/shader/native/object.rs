//! The host functions as an object file.

use choir_compiler::diagnostic::Refusal;
use choir_compiler::host::Stage;
use cranelift_codegen::ir::types::I32;
use cranelift_object::{ObjectBuilder, ObjectModule};

use super::code::{self, POINTER};
use super::emit::Emitter;
use super::lanes::Held;
use super::uniformity::Uniformity;
use super::{Machine, math, refuse};

/// `stages` is not empty.
pub(crate) fn compile(stages: &[Stage]) -> Result<Vec<u8>, Vec<Refusal>> {
    let whole = |reason: String| vec![refuse(&stages[0], &reason)];
    let isa = super::isa(Machine::AnyOfItsKind, stages).map_err(whole)?;
    let builder = ObjectBuilder::new(isa, "stages", cranelift_module::default_libcall_names());
    let mut module = ObjectModule::new(builder.map_err(|error| whole(error.to_string()))?);
    let refusals: Vec<_> = stages.iter().filter_map(|stage| define(&mut module, stage).err()).collect();
    if refusals.is_empty() { module.finish().emit().map_err(|error| whole(error.to_string())) } else { Err(refusals) }
}

fn define(module: &mut ObjectModule, stage: &Stage) -> Result<(), Refusal> {
    super::size::check(stage)?;
    let name = stage.function.name.as_str();
    let is_symbol = name.starts_with(|c: char| c.is_ascii_alphabetic() || c == '_')
        && name.chars().all(|c| c.is_ascii_alphanumeric() || "_.".contains(c));
    if !is_symbol {
        let reason = "a symbol is a letter or `_`, then letters, digits, `_` or `.`";
        return Err(Refusal::of_function(&stage.function, reason));
    }
    if math::symbols().iter().any(|&(taken, _)| taken == name) {
        return Err(Refusal::of_function(&stage.function, format!("`{name}` is a function of the C library")));
    }
    let function = stage.lowered();
    // The lane of a `.quad` function is a `uint64_t`, as wide as the pointers.
    let params = vec![POINTER; function.params.len()];
    let defined = code::define(module, &function.name, (&params, None), |c, args| {
        let mut emitter = Emitter::new(c, &function, Uniformity::default(), None);
        for (&param, &arg) in function.region().args.iter().zip(args) {
            let is_lane = function.values.ty(param).as_memref().is_none();
            emitter.set(param, Held::Same(if is_lane { c.resize(I32, arg, false) } else { arg }));
        }
        emitter.region(function.region());
        c.finish(&[]);
    });
    defined.map(drop).map_err(|reason| refuse(stage, &reason))
}
