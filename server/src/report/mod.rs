//! Diagnostics as text for a terminal, a script or GitHub Actions.

mod human;

use std::fmt::Write;

use choir_compiler::Analysis;
use choir_compiler::diagnostic::{Diagnostic, Severity};
use serde::Serialize;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, clap::ValueEnum)]
pub(crate) enum Format {
    /// With the source lines, on standard error
    #[default]
    Human,
    /// One line each
    Short,
    /// One object a line
    Json,
    /// As GitHub Actions annotations
    Github,
}

/// A diagnostic in one line, for a reader who knows the file.
pub(crate) fn located(analysis: &Analysis, found: &Diagnostic) -> String {
    format!("line {}: {}", analysis.line_number(found.span), found.message)
}

impl Format {
    /// How many diagnostics of one file are shown unless a flag says otherwise.
    pub(crate) fn default_limit(self) -> usize {
        if self == Format::Human { 100 } else { 1000 }
    }
}

#[derive(Serialize)]
struct Record<'a> {
    file: &'a str,
    severity: &'static str,
    code: &'static str,
    message: &'a str,
    line: u32,
    column: u32,
    end_line: u32,
    end_column: u32,
    #[serde(skip_serializing_if = "Option::is_none")]
    help: Option<&'a str>,
    related: Vec<Related<'a>>,
}

#[derive(Serialize)]
struct Related<'a> {
    message: &'a str,
    line: u32,
    column: u32,
}

/// At most `limit` diagnostics, errors before others if some must be left out. Human text holds colour codes.
pub(crate) fn render(
    format: Format,
    file: &str,
    analysis: &Analysis,
    diagnostics: &[Diagnostic],
    limit: usize,
) -> String {
    let mut shown: Vec<_> = diagnostics.iter().enumerate().collect();
    shown.sort_by_key(|(_, diagnostic)| diagnostic.severity);
    shown.truncate(limit);
    shown.sort_by_key(|&(position, _)| position);
    let mut text = String::new();
    for (_, diagnostic) in shown {
        let record = || record(file, analysis, diagnostic);
        let _ = match format {
            Format::Human => write!(text, "{}", human::render(file, analysis, diagnostic)),
            Format::Json => writeln!(text, "{}", serde_json::to_string(&record()).unwrap_or_default()),
            Format::Github => writeln!(text, "{}", annotation(&record(), diagnostic.severity)),
            Format::Short => {
                let Record { severity, code, message, line, column, .. } = record();
                writeln!(text, "{file}:{line}:{column}: {severity}[{code}]: {}", message.replace(char::is_control, " "))
            }
        };
    }
    text
}

fn record<'a>(file: &'a str, analysis: &Analysis, diagnostic: &'a Diagnostic) -> Record<'a> {
    let span = diagnostic.span;
    let (line, column) = analysis.position(span);
    let (end_line, end_column) = analysis.position(span.with(choir_syntax::TextRange::empty(span.range.end())));
    let related = diagnostic.related.iter().map(|(span, message)| {
        let (line, column) = analysis.position(*span);
        Related { message, line, column }
    });
    let (severity, code, message) = (diagnostic.severity.word(), diagnostic.code.name, &diagnostic.message);
    let help = diagnostic.help.as_deref();
    Record { file, severity, code, message, line, column, end_line, end_column, help, related: related.collect() }
}

fn annotation(record: &Record<'_>, severity: Severity) -> String {
    let data = |text: &str| text.replace('%', "%25").replace('\r', "%0D").replace('\n', "%0A");
    let file = data(record.file).replace(':', "%3A").replace(',', "%2C");
    let command = if severity == Severity::Info { "notice" } else { severity.word() };
    let Record { line, column, end_line, end_column, code, .. } = record;
    let place = format!("file={file},line={line},col={column},endLine={end_line},endColumn={end_column}");
    format!("::{command} {place},title={code}::{}", data(record.message))
}
