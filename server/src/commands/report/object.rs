//! One entry's report as JSON.

use choir_compiler::ir::FunctionKind;
use choir_compiler::machine_view::{Estimate, Held};
use serde_json::{Value, json};

use crate::commands::input::Input;
use crate::project::toolkit::Figures;

pub(super) fn object(input: &Input, estimate: &Estimate, real: Option<&Figures>) -> String {
    let (summary, exchanges) = (&estimate.summary, &estimate.exchanges);
    let line = |span| input.source.line_number(span);
    let values = |all: &[Held]| -> Value {
        all.iter()
            .map(|held| json!({"line": line(held.span), "names": held.names, "registers": held.registers}))
            .collect()
    };
    let next_step = |registers: u32| {
        let step = summary.next_step(registers);
        step.map(|step| json!({"registers": step.registers, "occupancy": step.occupancy.fraction()}))
    };
    let mut object = json!({
        "entry": estimate.name,
        "kind": match summary.kind {
            FunctionKind::Vertex => "vertex",
            FunctionKind::Fragment => "fragment",
            FunctionKind::Kernel | FunctionKind::Helper => "kernel",
        },
        "arch": summary.arch.to_string(),
        "registers": summary.registers,
        "spill_bytes": summary.spill_bytes,
        "local_bytes": summary.local_bytes,
        "shared_bytes": summary.shared_bytes,
        "instructions": summary.instructions,
        "threads": summary.threads,
        "occupancy": summary.occupancy.fraction(),
        "limited_by": summary.occupancy.limited_by.word(),
        "next_step": next_step(summary.registers),
        "peak": estimate.peak.map(|(span, count)| json!({"line": line(span), "registers": count, "values": values(&estimate.at_peak)})),
        "spilled": values(&estimate.spilled),
    });
    if summary.kind.is_stage() {
        let reads = exchanges.reads.iter();
        object["reads"] = reads
            .map(|(address, how)| json!({"address": address, "interpolation": how.map(|how| how.to_string())}))
            .collect();
        object["writes"] = json!(exchanges.writes);
        object["colours"] = exchanges
            .colours
            .iter()
            .map(|(location, width)| json!({"location": location, "components": width}))
            .collect();
    }
    if let Some(real) = real {
        let occupancy = summary.occupancy_with(real.registers);
        object["ptxas"] = json!({
            "registers": real.registers,
            "spill_bytes": real.spill_bytes,
            "stack_bytes": real.stack_bytes,
            "shared_bytes": real.shared_bytes,
            "occupancy": occupancy.fraction(),
            "limited_by": occupancy.limited_by.word(),
            "next_step": next_step(real.registers),
        });
    }
    format!("{object}\n")
}
