//! Prints a traced thread's values beside their source lines while the kernel runs.

use std::fmt::Write;
use std::sync::{Mutex, PoisonError};

use choir_compiler::diagnostic::excerpt;
use choir_compiler::{Analysis, Program, Span};
use choir_runtime::kernel::Traced;
use rustc_hash::FxHashMap;

use super::say;
use crate::commands::Failure;
use crate::report::Format;

/// How much text is gathered for one write.
const CHUNK: usize = 1 << 13;

pub(super) struct TracePrinter {
    /// The number and text of each op's line, as workers cannot ask the database.
    lines: FxHashMap<Span, (u32, String)>,
    format: Format,
    /// What is not printed yet, or why printing failed.
    pending: Mutex<Result<String, Failure>>,
}

impl TracePrinter {
    pub(super) fn new(analysis: &Analysis, program: &Program, format: Format) -> TracePrinter {
        let mut lines = FxHashMap::default();
        let mut add = |span| {
            let number = analysis.position(span).0;
            let text = analysis.line(number - 1).unwrap_or_default().1;
            lines.insert(span, (number, excerpt(&text.trim().replace('\t', " "))));
        };
        for function in program.functions() {
            add(function.span);
            function.walk(&mut |op| add(op.span));
        }
        TracePrinter { lines, format, pending: Mutex::new(Ok(String::new())) }
    }

    pub(super) fn print(&self, span: Span, values: &[Traced]) {
        let mut pending = self.pending.lock().unwrap_or_else(PoisonError::into_inner);
        let (Ok(text), Some((number, line))) = (&mut *pending, self.lines.get(&span)) else { return };
        let values: Vec<String> = values.iter().map(|value| format!("{} = {value}", value.name)).collect();
        let _ = writeln!(text, "{number:>5} | {:<24} | {line}", values.join(", "));
        if text.len() >= CHUNK {
            *pending = say(self.format, text).map(|()| String::new());
        }
    }

    pub(super) fn finish(self) -> Result<(), Failure> {
        say(self.format, &self.pending.into_inner().unwrap_or_else(PoisonError::into_inner)?)
    }
}
