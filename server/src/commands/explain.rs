//! `choir explain`

use choir_compiler::diagnostic::{closest, codes};
use choir_compiler::ir::OpKind;

use super::{Outcome, Status, terminal};

#[derive(clap::Args)]
pub(super) struct Args {
    /// A diagnostic code such as `undefined-value`, or an op such as `memref.store`
    code: Option<String>,
}

pub(super) fn run(args: &Args) -> Outcome {
    let text = match args.code.as_deref() {
        None => codes::all().map(|code| format!("{:<24}{}\n", code.name, code.severity.word())).collect(),
        Some(name) => explanation(name)?,
    };
    terminal::print(text).map(|()| Status::Fine)
}

fn explanation(name: &str) -> Result<String, String> {
    if let Some(code) = codes::find(name) {
        return Ok(format!("{} ({})\n\n{}", code.name, code.severity.word(), code.explanation()));
    }
    if let Some(def) = OpKind::from_name(name).map(OpKind::def) {
        return Ok(format!("{}\n\n{}\n", def.signature(), def.description()));
    }
    let near = closest(name, codes::all().map(|code| code.name).chain(OpKind::all().map(OpKind::name)));
    let hint = near.map_or("`choir explain` lists the codes".to_owned(), |near| format!("did you mean `{near}`?"));
    Err(format!("there is no code or op `{name}`; {hint}"))
}
