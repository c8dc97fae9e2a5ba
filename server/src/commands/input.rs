//! A source named on the command line.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use choir_compiler::diagnostic::{Diagnostic, closest, codes, counted, excerpt};
use choir_compiler::ir::FunctionKind;
use choir_compiler::{FunctionId, Program, Setup, Source};
use choir_syntax::raw;

use super::{Failure, terminal};
use crate::project::config::{Config, Configs};
use crate::project::files;
use crate::report::{self, Format};

pub(super) struct Input {
    /// `-` for standard input.
    pub(super) path: PathBuf,
    pub(super) config: Arc<Config>,
    pub(super) source: Source,
}

/// Diagnostics as text, ready to print.
#[derive(Default)]
pub(super) struct Rendered {
    stdout: String,
    stderr: String,
}

impl Input {
    /// Reads the one file of a command, and reports what is odd in its `choir.toml`. `adjust` applies the flags.
    pub(super) fn open(path: &Path, adjust: impl FnOnce(&mut Setup)) -> Result<Input, Failure> {
        let configs = Configs::default();
        let input = Input::read(path, &configs, adjust)?;
        configs.warnings().iter().for_each(terminal::warning);
        input.source.verify_in_parallel();
        Ok(input)
    }

    pub(super) fn read(path: &Path, configs: &Configs, adjust: impl FnOnce(&mut Setup)) -> Result<Input, String> {
        let (bytes, name) = match path == "-" {
            true => (files::read_limited(std::io::stdin(), 0, choir_compiler::MAX_FILE_BYTES), "stdin.choir".into()),
            false => (files::read_source(path), path.file_name().unwrap_or_default().to_string_lossy()),
        };
        let bytes = bytes.map_err(|error| format!("cannot read {}: {error}", path.display()))?;
        if bytes.starts_with(b"\xff\xfe") || bytes.starts_with(b"\xfe\xff") {
            return Err(format!("cannot read {}: it is UTF-16; save it as UTF-8", path.display()));
        }
        let config = configs.for_file(path).map_err(|problem| problem.to_string())?;
        let mut settings = config.settings.clone();
        adjust(&mut settings);
        Ok(Input {
            path: path.to_owned(),
            source: config.with_dialects(Source::from_bytes(&name, bytes, settings)),
            config,
        })
    }

    /// For a command that is about to end: freeing a large file piece by piece takes a while.
    pub(super) fn leave_to_exit(self) {
        std::mem::forget(self);
    }

    pub(super) fn is_stdin(&self) -> bool {
        self.path == Path::new("-")
    }

    /// Replaces the file's text, unless that was changed since it was read.
    pub(super) fn rewrite(&self, text: &str) -> Result<(), String> {
        let cannot = |why: &dyn std::fmt::Display| format!("cannot write {}: {why}", self.shown());
        if self.path.is_file() && std::fs::read(&self.path).is_ok_and(|now| now != *raw::to_bytes(&self.source.text()))
        {
            return Err(cannot(&"it was changed while this command ran; run it again"));
        }
        files::write(&self.path, &raw::to_bytes(text)).map(drop).map_err(|error| cannot(&error))
    }

    /// The path as messages show it.
    pub(super) fn shown(&self) -> String {
        if self.is_stdin() { "<stdin>".to_owned() } else { self.path.display().to_string() }
    }

    pub(super) fn render(&self, format: Format, diagnostics: &[Diagnostic], limit: usize) -> Rendered {
        let text = report::render(format, &self.shown(), &self.source, diagnostics, limit);
        let (stdout, mut stderr) = if format == Format::Human { (String::new(), text) } else { (text, String::new()) };
        if diagnostics.len() > limit {
            let left_out = counted(diagnostics.len() - limit, "more diagnostic");
            stderr += &format!("{}: {left_out} not shown; `choir check --max-diagnostics 0` shows all\n", self.shown());
        }
        Rendered { stdout, stderr }
    }

    /// Prints diagnostics as they are. Pass a run's findings through `source.presented` first.
    pub(super) fn report(&self, format: Format, diagnostics: &[Diagnostic]) -> Result<(), Failure> {
        self.render(format, diagnostics, format.default_limit()).print()
    }

    /// Prints errors, and gives the failure that ends the command for them.
    pub(super) fn fail(&self, format: Format, errors: &[Diagnostic]) -> Failure {
        self.report(format, errors).err().unwrap_or(Failure::Findings)
    }

    /// Ends the command if the file has errors. Warnings are left to `choir check`.
    pub(super) fn require_no_errors(&self, format: Format) -> Result<(), Failure> {
        self.source.require_no_errors().map_err(|errors| self.fail(format, &errors))
    }

    /// Those that leave the text without a tree that can be relied on.
    pub(super) fn syntax_errors(&self) -> Vec<Diagnostic> {
        let mut errors = self.source.early_diagnostics();
        errors.retain(|found| [codes::SYNTAX, codes::TOO_DEEP].contains(&found.code));
        errors
    }

    /// Where the files that its comments name lie.
    pub(super) fn folder(&self) -> &Path {
        self.path.parent().unwrap_or(&self.path)
    }

    /// The entries whose kind `fits`, or the one of them called `name`. `noun` names that kind, as in "kernel".
    pub(super) fn entries(
        &self,
        name: Option<&str>,
        noun: &str,
        fits: impl Fn(FunctionKind) -> bool,
    ) -> Result<Vec<FunctionId>, Failure> {
        let fitting: Vec<_> = self.source.entries().filter(|&entry| fits(self.source.summary(entry).kind)).collect();
        if fitting.is_empty() {
            let elsewhere = self.source.functions().iter().any(|&function| fits(self.source.summary(function).kind));
            let place =
                if elsewhere { " in its first `builtin.module`, the only place where entries count" } else { "" };
            terminal::error(format_args!("{} has no {noun}{place}", self.shown()));
            return Err(Failure::Findings);
        }
        let has_more_modules = |found: &Diagnostic| found.code == codes::EXTRA_MODULE;
        if self.source.early_diagnostics().iter().any(has_more_modules) {
            terminal::note(format_args!("note: {} has several modules, and only the first counts here", self.shown()));
        } else if self.source.sections().len() > 1 {
            terminal::note(format_args!(
                "note: {} is a transcript, and only its last section counts here",
                self.shown()
            ));
        }
        let Some(name) = name.map(|name| name.strip_prefix('@').unwrap_or(name)) else { return Ok(fitting) };
        let names = fitting.iter().map(|&entry| &self.source.summary(entry).name);
        match fitting.iter().find(|&&entry| self.source.summary(entry).name == name) {
            Some(&entry) => Ok(vec![entry]),
            None => {
                let hint = closest(name, names).map_or_else(
                    || format!("it has {}", self.names(&fitting)),
                    |near| format!("did you mean `{near}`?"),
                );
                Err(format!("{} has no {noun} `{name}`; {hint}", self.shown()).into())
            }
        }
    }

    /// The same where exactly one is needed.
    pub(super) fn entry(
        &self,
        name: Option<&str>,
        noun: &str,
        fits: impl Fn(FunctionKind) -> bool,
    ) -> Result<FunctionId, Failure> {
        match self.entries(name, noun, fits)?[..] {
            [only] => Ok(only),
            ref several => {
                Err(format!("choose a {noun} with --entry: {} has {}", self.shown(), self.names(several)).into())
            }
        }
    }

    fn names(&self, entries: &[FunctionId]) -> String {
        const LISTED: usize = 10;
        let names =
            entries.iter().take(LISTED).map(|&entry| format!("`{}`", excerpt(&self.source.summary(entry).name)));
        let more = (entries.len() > LISTED).then(|| format!("and {} more", entries.len() - LISTED));
        names.chain(more).collect::<Vec<_>>().join(", ")
    }

    /// An entry's program, or its refusals printed as errors. `target` is a name for people, such as "the CPU".
    pub(super) fn program(&self, entry: FunctionId, target: &str, format: Format) -> Result<&Program, Failure> {
        self.source.program_of(entry).map_err(|why| self.fail(format, &why.diagnostics(target)))
    }
}

impl Rendered {
    pub(super) fn note(&mut self, line: impl std::fmt::Display) {
        self.stderr += &format!("{line}\n");
    }

    pub(super) fn output(&mut self, text: &str) {
        self.stdout += text;
    }

    pub(super) fn print(&self) -> Result<(), Failure> {
        if !self.stdout.is_empty() {
            terminal::print(raw::to_bytes(&self.stdout))?;
        }
        if !self.stderr.is_empty() {
            terminal::show(&self.stderr);
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_edit_since_the_file_was_read_is_not_overwritten() {
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join("a.choir");
        std::fs::write(&path, b"\xef\xbb\xbf// \xff old\r\n").unwrap();
        let input = Input::read(&path, &Configs::default(), |_| {}).unwrap();
        assert_eq!(input.rewrite("// first\n"), Ok(()));
        assert!(input.rewrite("// second\n").unwrap_err().contains("was changed"));
        assert_eq!(std::fs::read_to_string(&path).unwrap(), "// first\n");
    }
}
