//! The source line of each op of a program, for code that runs where the database cannot be asked.

use choir_compiler::diagnostic::excerpt;
use choir_compiler::{Analysis, Program, Span};
use rustc_hash::FxHashMap;

pub(crate) struct Lines(FxHashMap<Span, (u32, String)>);

impl Lines {
    pub(crate) fn new(analysis: &Analysis, program: &Program) -> Lines {
        let mut lines = FxHashMap::default();
        let mut add = |span| {
            let number = analysis.line_number(span);
            let text = analysis.line(number - 1).unwrap_or_default().1;
            lines.insert(span, (number, excerpt(&text.trim().replace('\t', " "))));
        };
        for function in program.functions() {
            add(function.span);
            function.walk(&mut |op| add(op.span));
        }
        Lines(lines)
    }

    /// From 1.
    pub(crate) fn number(&self, op: Span) -> u32 {
        self.0.get(&op).map_or(0, |line| line.0)
    }

    /// The first op from a line on within its function, with the line of that op.
    pub(super) fn next_op(&self, program: &Program, line: u32) -> Option<(u32, Span)> {
        let holder = program
            .functions()
            .iter()
            .filter(|it| self.number(it.span) <= line)
            .max_by_key(|it| self.number(it.span))?;
        let mut first = None;
        holder.walk(&mut |op| first = first.or(Some((self.number(op.span), op.span)).filter(|found| found.0 >= line)));
        first
    }

    /// Trimmed, and cut short.
    pub(crate) fn text(&self, op: Span) -> &str {
        self.0.get(&op).map_or("", |line| &line.1)
    }
}
