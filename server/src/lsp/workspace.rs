//! What the server keeps of the files that no editor has open: their names, and which have diagnostics.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use crossbeam_channel::Sender;
use rustc_hash::FxHashMap;
use tower_lsp::lsp_types::{self as lsp, Url};

use super::document::{Key, path_of};
use super::scanner::{self, Change, OpenFiles};
use super::state::State;
use crate::project::{config, files};

#[derive(Default)]
pub(super) struct Workspace {
    roots: Vec<PathBuf>,
    scanner: Option<Sender<Change>>,
    /// The open files as the workspace spells them, which every key below does too.
    open: OpenFiles,
    /// That spelling, by the key of each open document.
    spellings: FxHashMap<Key, Url>,
    /// The unopened files that have diagnostics, as they were published.
    reported: FxHashMap<Key, Url>,
    pub(super) symbols: BTreeMap<Key, Arc<[lsp::SymbolInformation]>>,
}

impl Workspace {
    pub(super) fn reported(&self) -> impl Iterator<Item = &Url> {
        self.reported.values()
    }

    fn send(&self, change: Change) {
        self.scanner.iter().zip([change]).for_each(|(scanner, change)| _ = scanner.send(change));
    }

    pub(super) fn begin(&self) {
        self.send(Change::Begin);
    }

    /// The innermost workspace folder that holds a file.
    pub(super) fn root_of(&self, file: &Path) -> Option<PathBuf> {
        let file = files::real_path(file);
        let roots = self.roots.iter().filter_map(|root| dunce::canonicalize(root).ok());
        roots.filter(|root| file.starts_with(root)).max_by_key(|root| root.as_os_str().len())
    }

    /// A file's URI through the workspace folder that holds it, whatever links lead to either.
    pub(super) fn spelled(&self, uri: &Url) -> Url {
        let Some(real) = path_of(uri).map(|path| files::real_path(&path)) else { return uri.clone() };
        let through = |root: &PathBuf| Some(root.join(real.strip_prefix(dunce::canonicalize(root).ok()?).ok()?));
        let path = self.roots.iter().find_map(through).filter(|path| Some(path) != path_of(uri).as_ref());
        path.and_then(|path| Url::from_file_path(path).ok()).unwrap_or_else(|| uri.clone())
    }

    pub(super) fn folders_changed(&mut self, event: &lsp::WorkspaceFoldersChangeEvent) {
        self.roots.retain(|root| !event.removed.iter().any(|folder| path_of(&folder.uri).as_ref() == Some(root)));
        self.roots.extend(event.added.iter().filter_map(|folder| path_of(&folder.uri)));
        self.send(Change::Roots(self.roots.clone()));
    }

    pub(super) fn files_changed(&self, events: &[lsp::FileEvent]) {
        for (path, kind) in events.iter().filter_map(|event| Some((path_of(&self.spelled(&event.uri))?, event.typ))) {
            let is_source = path.extension().is_some_and(|extension| extension == "choir");
            let adds_sources = kind == lsp::FileChangeType::CREATED && (is_source || path.is_dir());
            let is_rule = config::may_configure(&path) || files::IGNORE_FILES.iter().any(|name| path.ends_with(name));
            let relist = adds_sources || is_rule;
            self.send(if kind == lsp::FileChangeType::DELETED {
                Change::Removed(path)
            } else {
                Change::Contents(path)
            });
            // Second, or the file that it finds would be checked and published again for its contents.
            if relist {
                self.send(Change::Listing);
            }
        }
    }

    pub(super) fn closed(&mut self, key: &Key) {
        let Some(uri) = self.spellings.remove(key) else { return };
        if self.spellings.values().all(|other| *other != uri) {
            self.open.keys().remove(&Key::of(&uri));
            path_of(&uri).into_iter().for_each(|path| self.send(Change::Contents(path)));
        }
    }
}

impl State {
    pub(super) fn start_scanner(&mut self, roots: Vec<PathBuf>) {
        self.workspace.scanner = Some(scanner::start(self, self.workspace.open.clone(), roots.clone()));
        self.workspace.roots = roots;
    }

    /// From now on the editor's text speaks for this file.
    pub(super) fn opened_in_workspace(&mut self, key: &Key, uri: &Url) {
        let spelled = self.workspace.spelled(uri);
        let key = &Key::of(self.workspace.spellings.entry(key.clone()).or_insert(spelled));
        self.workspace.open.keys().insert(key.clone());
        self.workspace.symbols.remove(key);
        if let Some(other_spelling) = self.workspace.reported.remove(key).filter(|reported| reported != uri) {
            self.publish(other_spelling, Vec::new(), None);
        }
    }

    pub(super) fn report_unopened(
        &mut self,
        uri: Url,
        found: Vec<lsp::Diagnostic>,
        symbols: Vec<lsp::SymbolInformation>,
    ) {
        let uri = self.workspace.spelled(&uri);
        let key = Key::of(&uri);
        if self.workspace.open.keys().contains(&key) {
            return;
        }
        match symbols.is_empty() {
            true => self.workspace.symbols.remove(&key),
            false => self.workspace.symbols.insert(key.clone(), symbols.into()),
        };
        let reported = &mut self.workspace.reported;
        let uri =
            if found.is_empty() { reported.remove(&key) } else { Some(reported.entry(key).or_insert(uri).clone()) };
        if let Some(uri) = uri {
            self.publish(uri, found, None);
        }
    }
}
