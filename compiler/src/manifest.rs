//! The JSON manifest that tells a host program how to call the entries of a file.

use serde_json::{Value as Json, json};

use crate::ir::FunctionKind;
use crate::{Analysis, FunctionId, Output, Target, Unavailable};

/// Describes a file without errors, given the outputs that are written beside the manifest.
pub fn manifest(analysis: &Analysis, outputs: &[(Target, Output)]) -> String {
    let entries: Vec<Json> = analysis.entries().map(|entry| describe(analysis, entry)).collect();
    let mut refusals = Vec::new();
    for (target, output) in outputs {
        for (entry, why) in &output.missing {
            let Unavailable::Refused(reasons) = why else { continue };
            refusals.extend(reasons.iter().map(|refusal| {
                let (name, line) = (&analysis.summary(*entry).name, analysis.position(refusal.span).0);
                json!({"entry": name, "target": target.word(), "op": refusal.op, "line": line, "reason": refusal.reason})
            }));
        }
    }
    format!("{:#}\n", json!({"version": 1, "source": analysis.name(), "entries": entries, "refusals": refusals}))
}

fn describe(analysis: &Analysis, entry: FunctionId) -> Json {
    let function = analysis.function(entry);
    let kind = match function.kind {
        FunctionKind::Vertex => "vertex",
        FunctionKind::Fragment => "fragment",
        _ => "kernel",
    };
    let parameters: Vec<Json> = function.params.iter().map(|ty| json!({"type": ty.to_string()})).collect();
    json!({"name": function.name, "kind": kind, "parameters": parameters})
}
