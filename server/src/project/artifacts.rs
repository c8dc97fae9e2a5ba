//! The files that a save or `choir build` writes for a source.

use std::collections::BTreeSet;
use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::{fs, io};

use choir_compiler::diagnostic::codes::{MISSPELT_ATTRIBUTE, UNKNOWN_DIALECT};
use choir_compiler::diagnostic::{Diagnostic, Severity};
use choir_compiler::{Analysis, Backend, manifest};
use serde_json::Value;

use super::config::{Config, OUT_DIR};
use super::files;

const MANIFEST: &str = "json";

/// What the artifacts of a source should hold. Making it asks the database and touches no file; writing it is the reverse.
pub(crate) struct Artifacts {
    /// By extension; `None` where an old one must go.
    contents: Vec<(&'static str, Option<Vec<u8>>)>,
    /// Why entries are missing, as errors for the configured targets and as hints for the others.
    pub(crate) refusals: Vec<Diagnostic>,
    /// A likely slip that may have hidden an entry or made it unusable, with its line.
    typo: Option<String>,
}

#[derive(Clone, Debug, Default)]
pub(crate) struct Written {
    /// All artifacts that the source now has.
    pub(crate) current: Vec<PathBuf>,
    /// Those among them that had to be written.
    pub(crate) changed: Vec<PathBuf>,
    pub(crate) removed: Vec<PathBuf>,
    /// Why nothing was touched.
    pub(crate) held_back: Option<String>,
}

impl Artifacts {
    /// `None` if the source has errors, and so keeps its last good artifacts.
    pub(crate) fn of(analysis: &Analysis, config: &Config) -> Option<Artifacts> {
        analysis.require_no_errors().ok()?;
        let asked_for = config.settings.asked_for();
        let listed = |target: &Backend| asked_for.contains(target);
        let is_wanted =
            |target: &Backend| if config.lists_targets { listed(target) } else { target.target().is_some() };
        let output = |target| (target, analysis.artifact(target, &analysis.entries_for(target), config.settings.emit));
        let outputs: Vec<_> = Backend::ALL.iter().copied().filter(is_wanted).map(output).collect();
        let outputs: Vec<_> = outputs.iter().map(|(target, output)| (*target, output)).collect();
        let mut refusals = Vec::new();
        for (target, output) in &outputs {
            let found = output.missing.iter().flat_map(|(_, why)| why.diagnostics(target.title()));
            let severity = if listed(target) { Severity::Error } else { Severity::Info };
            refusals.extend(found.map(|refusal| Diagnostic { severity, ..refusal }));
        }
        let bytes = |target| Some(outputs.iter().find(|output| output.0 == target)?.1.bytes()?.to_vec());
        let mut contents: Vec<_> = Backend::ALL.iter().map(|&target| (target.extension(), bytes(target))).collect();
        contents
            .push((MANIFEST, analysis.entries().next().map(|_| manifest::describe(analysis, &outputs).into_bytes())));
        let is_typo =
            |found: &Diagnostic| [MISSPELT_ATTRIBUTE, UNKNOWN_DIALECT].contains(&found.code) && !found.fixes.is_empty();
        let typo = analysis.early_diagnostics().into_iter().find(is_typo);
        let typo = typo.map(|found| format!("line {}: {}", analysis.line_number(found.span), found.message));
        Some(Artifacts { contents, refusals: analysis.presented(refusals), typo })
    }

    pub(crate) fn write(&self, source: &Path, config: &Config, workspace: Option<&Path>) -> Result<Written, String> {
        let create = self.contents.iter().any(|(_, text)| text.is_some());
        let place = Place::of(source, config, workspace, create)?;
        let path_of = |extension| place.path(extension);
        if let Some(typo) = self.typo.as_ref().filter(|_| self.drops_code(&path_of(MANIFEST))) {
            return Ok(Written {
                held_back: Some(format!("the old artifacts stay, because of {typo}")),
                ..Written::default()
            });
        }
        let ours = place.ours();
        let is_ours = |extension| ours.contains(&extension);
        let (mut current, mut written) = (Vec::new(), Written::default());
        for (extension, text) in &self.contents {
            let path = path_of(extension);
            match text {
                Some(text) if is_ours(*extension) || is_absent_or_holds(&path, text) => current.push((path, text)),
                Some(_) => return Err(in_the_way(&path)),
                None if is_ours(*extension) && path.symlink_metadata().is_ok() => written.removed.push(path),
                None => {}
            }
        }
        // Whatever can fail for lack of room comes before the first change.
        let stage = |(path, text): &(PathBuf, &Vec<u8>)| {
            files::staged(path, text).map_err(|error| cannot("write", path, &error))
        };
        let staged = current.iter().map(stage).collect::<Result<Vec<_>, _>>()?;
        // The manifest is the last to go and the first to come, so that it lists every artifact at any moment.
        for path in &written.removed {
            files::with_retries(|| fs::remove_file(path)).map_err(|error| cannot("remove", path, &error))?;
        }
        for ((path, _), new) in current.into_iter().zip(staged).rev() {
            if let Some(new) = new {
                files::put_in_place(new, &path).map_err(|error| cannot("write", &path, &error))?;
                written.changed.insert(0, path.clone());
            }
            written.current.insert(0, path);
        }
        Ok(written)
    }

    /// Whether the old manifest lists an entry for a target that these artifacts lack it for.
    fn drops_code(&self, old_manifest: &Path) -> bool {
        let new =
            self.contents.iter().find(|(extension, _)| *extension == MANIFEST).and_then(|(_, text)| text.as_ref());
        let new = emitted(new.map_or(&[], Vec::as_slice));
        !emitted(&fs::read(old_manifest).unwrap_or_default()).is_subset(&new)
    }
}

/// Where the artifacts of one source lie.
pub(crate) struct Place {
    folder: PathBuf,
    stem: OsString,
    /// Whether the folder may also hold the user's own files.
    is_shared: bool,
}

impl Place {
    /// `workspace` is the root if no `choir.toml` gives one and the source lies in it. `create` makes the folder.
    pub(crate) fn of(source: &Path, config: &Config, workspace: Option<&Path>, create: bool) -> Result<Place, String> {
        let source = files::real_path(source);
        let own_folder = source.parent().unwrap_or(Path::new("/"));
        let workspace = workspace.and_then(|folder| dunce::canonicalize(folder).ok());
        let roots = [config.folder.as_deref(), workspace.as_deref()];
        let root = roots.into_iter().flatten().find(|root| own_folder.starts_with(root)).unwrap_or(own_folder);
        let below = config.out_dir.join(own_folder.strip_prefix(root).unwrap_or(Path::new("")));
        let folder =
            folder_within(root, &below, create).map_err(|error| cannot("write", &root.join(&below), &error))?;
        // Another extension stays in the name, so that `a.txt` and `a.choir` do not share artifacts.
        let is_choir = source.extension().is_some_and(|extension| extension == "choir");
        let stem = if is_choir { source.file_stem() } else { source.file_name() }.unwrap_or_default().to_owned();
        Ok(Place { folder, stem, is_shared: config.out_dir != Path::new(OUT_DIR) })
    }

    fn path(&self, extension: &str) -> PathBuf {
        self.folder.join(OsString::from_iter([&*self.stem, ".".as_ref(), extension.as_ref()]))
    }

    /// The extensions of the files that a build may replace.
    fn ours(&self) -> Vec<&'static str> {
        let all = || Backend::ALL.iter().copied().map(Backend::extension).chain([MANIFEST]).collect();
        if self.is_shared { listed_in(&self.path(MANIFEST)) } else { all() }
    }

    pub(crate) fn existing(&self) -> Vec<PathBuf> {
        self.ours().into_iter().map(|extension| self.path(extension)).filter(|path| path.is_file()).collect()
    }

    /// Hands the artifacts to another source. Nothing moves if a file that no build wrote is in the way.
    pub(crate) fn move_to(&self, other: &Place) -> Result<(), String> {
        let mut moved = self.ours();
        moved.retain(|extension| self.path(extension).is_file());
        let replaceable = other.ours();
        let mut foreign = moved.iter().filter(|it| !replaceable.contains(it)).map(|extension| other.path(extension));
        if let Some(path) = foreign.find(|path| path.symlink_metadata().is_ok()) {
            return Err(in_the_way(&path));
        }
        for extension in moved.into_iter().rev() {
            let path = self.path(extension);
            files::with_retries(|| fs::rename(&path, other.path(extension)))
                .map_err(|error| cannot("move", &path, &error))?;
        }
        Ok(())
    }
}

fn in_the_way(path: &Path) -> String {
    format!("cannot replace {}: no build wrote it; move it away, or choose another `out-dir`", path.display())
}

/// Each entry of a manifest with each of its targets.
fn emitted(manifest: &[u8]) -> BTreeSet<(String, String)> {
    let manifest: Value = serde_json::from_slice(manifest).unwrap_or_default();
    let entries = manifest["entries"].as_array().into_iter().flatten();
    let pairs =
        entries.flat_map(|entry| entry["targets"].as_array().into_iter().flatten().map(move |target| (entry, target)));
    pairs.map(|(entry, target)| (entry["name"].to_string(), target.to_string())).collect()
}

/// The extensions of the artifacts that a manifest describes, its own too. None if the file is not a manifest.
fn listed_in(path: &Path) -> Vec<&'static str> {
    let targets = fs::read(path).ok().and_then(|text| manifest::backends(&text));
    targets.map_or(Vec::new(), |targets| targets.into_iter().map(Backend::extension).chain([MANIFEST]).collect())
}

/// Whether a build wrote this `.choir` file, which may lie among the sources.
pub(super) fn is_host_code(path: &Path) -> bool {
    let extension = Backend::Host.extension();
    let stem = path.file_name().and_then(|name| name.to_str()?.strip_suffix(extension)?.strip_suffix('.'));
    stem.is_some_and(|stem| listed_in(&path.with_file_name(format!("{stem}.{MANIFEST}"))).contains(&extension))
}

fn is_absent_or_holds(path: &Path, bytes: &[u8]) -> bool {
    path.symlink_metadata().is_err() || fs::read(path).is_ok_and(|old| old == bytes)
}

fn cannot(verb: &str, path: &Path, error: &io::Error) -> String {
    format!("cannot {verb} {}: {error}", path.display())
}

/// `root/below`, gone into a step at a time, so that no link leads even a new folder outside the root.
fn folder_within(root: &Path, below: &Path, create: bool) -> io::Result<PathBuf> {
    let mut folder = root.to_owned();
    for part in below {
        folder.push(part);
        match fs::symlink_metadata(&folder) {
            Err(_) if create => fs::create_dir_all(&folder)?,
            Ok(link) if link.is_symlink() && !dunce::canonicalize(&folder)?.starts_with(root) => {
                return Err(io::Error::other(format!(
                    "{} is a link that leads outside {}",
                    folder.display(),
                    root.display()
                )));
            }
            _ => {}
        }
    }
    Ok(folder)
}
