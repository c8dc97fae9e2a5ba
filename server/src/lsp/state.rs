//! All that the server knows, and how the client's notifications change it.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::{Duration, Instant};

use rustc_hash::FxHashSet;
use serde_json::{Value, json};
use tempfile::TempDir;
use tower_lsp::jsonrpc::Result;
use tower_lsp::lsp_types::{self as lsp, Url, notification::Notification, request};

use super::capabilities::{self, Client};
use super::document::{Document, Key, path_of};
use super::extensions::Options;
use super::outbox::Outbox;
use super::owner::{OnEdit, Owner, Reply};
use super::save::Saves;
use super::view::View;
use super::workspace::Workspace;
use crate::project::config::{self, Config, ConfigProblem, Configs, Loaded};
use crate::project::files;

const SLOW_EDIT: Duration = Duration::from_millis(20);
/// Fewer could be a hiccup of the machine.
const SLOW_EDITS_IN_A_ROW: u32 = 3;
const CATCHING_UP: Duration = Duration::from_secs(2);

pub(super) struct State {
    pub(super) owner: Owner,
    pub(super) outbox: Outbox,
    workers: tokio::runtime::Handle,
    pub(super) client: Client,
    pub(super) options: Options,
    pub(super) documents: BTreeMap<Key, Document>,
    /// The open documents whose diagnostics are out of date.
    pub(super) changed: FxHashSet<Key>,
    pub(super) checks_started: u64,
    slow_edits: u32,
    fell_behind: Option<Instant>,
    pub(super) workspace: Workspace,
    pub(super) saves: Saves,
    /// Holds the outputs that were opened for a client without the extension.
    pub(super) scratch: Option<Arc<TempDir>>,
}

impl State {
    pub(super) fn new(owner: Owner, outbox: Outbox, workers: tokio::runtime::Handle) -> State {
        let (client, options, documents, changed, workspace, saves) = Default::default();
        State {
            owner,
            outbox,
            workers,
            client,
            options,
            documents,
            changed,
            checks_started: 0,
            slow_edits: 0,
            fell_behind: None,
            workspace,
            saves,
            scratch: None,
        }
    }

    /// Runs work on a thread of its own at once, for a snapshot in a queue would keep an edit waiting. A panic ends only the work.
    pub(super) fn spawn(&self, work: impl FnOnce() + Send + 'static) {
        self.workers.spawn_blocking(work);
    }

    pub(super) fn answer<T: Send + 'static>(&self, reply: Reply<T>, work: impl FnOnce() -> Result<T> + Send + 'static) {
        if !reply.is_closed() {
            self.spawn(move || _ = reply.send(work()));
        }
    }

    pub(super) fn view(&self, uri: &Url, on_edit: OnEdit) -> Option<View> {
        Some(self.documents.get(&Key::of(uri))?.view(self.client, self.options, on_edit))
    }

    pub(super) fn initialize(&mut self, params: &lsp::InitializeParams) -> lsp::InitializeResult {
        self.client = Client::new(params);
        self.set_options(params.initialization_options.as_ref().unwrap_or(&Value::Null));
        let folders = params.workspace_folders.as_ref().map(|all| all.iter().map(|folder| &folder.uri).collect());
        let folders: Vec<_> = folders.unwrap_or_else(|| params.root_uri.iter().collect());
        self.start_scanner(folders.into_iter().filter_map(path_of).collect());
        capabilities::of_server(self.client)
    }

    pub(super) fn initialized(&mut self) {
        if self.client.watches_files {
            let names = ["*.choir", config::FILE_NAME, "*.toml"].into_iter().chain(files::IGNORE_FILES);
            let mut watchers = Vec::from_iter(names.map(|name| json!({"globPattern": format!("**/{name}")})));
            // A folder that is moved or removed is reported alone, without its files.
            watchers.push(json!({"globPattern": "**/*", "kind": lsp::WatchKind::Create | lsp::WatchKind::Delete}));
            let method = lsp::notification::DidChangeWatchedFiles::METHOD.to_owned();
            let watching =
                lsp::Registration { id: method.clone(), method, register_options: Some(json!({"watchers": watchers})) };
            self.outbox
                .request::<request::RegisterCapability>(lsp::RegistrationParams { registrations: vec![watching] });
        }
        self.workspace.begin();
    }

    /// Stops long work, and answers once every save is written.
    pub(super) fn shut_down(&mut self, reply: Reply<()>) {
        self.interrupt_all();
        self.scratch = None;
        let saves = self.saves.pending();
        self.answer(reply, move || {
            _ = saves.recv();
            Ok(())
        });
    }

    pub(super) fn interrupt_all(&mut self) {
        self.documents.values_mut().for_each(Document::interrupt);
    }

    pub(super) fn configure(&mut self, settings: &Value) {
        let before = self.options.inlay_hints;
        self.set_options(settings.get("choir").unwrap_or(settings));
        if self.options.inlay_hints != before {
            self.refresh_hints();
        }
    }

    fn set_options(&mut self, changes: &Value) {
        match self.options.with(changes) {
            Ok(options) => self.options = options,
            Err(error) => {
                // What was meant may have been to write nothing.
                self.options.trusted &= changes["trusted"].is_null() || changes["trusted"] == true;
                self.outbox.show(lsp::MessageType::WARNING, format!("Choir's settings are ignored: {error}"));
            }
        }
    }

    pub(super) fn refresh_hints(&self) {
        if self.client.refreshes_hints {
            self.outbox.request::<request::InlayHintRefreshRequest>(());
        }
    }

    pub(super) fn open(&mut self, item: lsp::TextDocumentItem) {
        let (key, path) = (Key::of(&item.uri), path_of(&item.uri));
        let config = path.as_deref().and_then(|path| self.load_config(path).ok()).unwrap_or_default();
        let document = Document::new(item, &config);
        self.opened_in_workspace(&key, &document.uri);
        self.documents.insert(key.clone(), document).into_iter().for_each(Document::close);
        self.changed.insert(key);
    }

    pub(super) fn edit(&mut self, params: lsp::DidChangeTextDocumentParams) {
        let key = Key::of(&params.text_document.uri);
        let Some(document) = self.documents.get_mut(&key) else { return };
        self.changed.insert(key);
        let start = Instant::now();
        document.edit(params.content_changes, params.text_document.version, self.client);
        self.slow_edits = if start.elapsed() > SLOW_EDIT { self.slow_edits + 1 } else { 0 };
        if self.slow_edits >= SLOW_EDITS_IN_A_ROW {
            self.fell_behind = Some(Instant::now());
        }
    }

    /// Whether edits have lately had to wait for requests, such as hovers that compile a large entry.
    pub(super) fn is_behind(&self) -> bool {
        self.fell_behind.is_some_and(|then| then.elapsed() < CATCHING_UP)
    }

    pub(super) fn close(&mut self, uri: &Url) {
        let key = Key::of(uri);
        let Some(document) = self.documents.remove(&key) else { return };
        self.publish(document.uri.clone(), Vec::new(), None);
        self.workspace.closed(&key);
        document.close();
    }

    pub(super) fn files_changed(&mut self, events: &[lsp::FileEvent]) {
        let is_config = |uri: &Url| config::may_configure(Path::new(uri.path()));
        if events.iter().any(|event| is_config(&event.uri)) {
            // One file may have ceased to name another. The mistakes that still count are reported again.
            for uri in Vec::from_iter(self.workspace.reported().filter(|uri| is_config(uri)).cloned()) {
                self.report_unopened(uri, Vec::new(), Vec::new());
            }
            for key in Vec::from_iter(self.documents.keys().cloned()) {
                self.reconfigure(&key);
            }
        }
        self.workspace.files_changed(events);
    }

    /// Reads an open document's `choir.toml` again.
    pub(super) fn reconfigure(&mut self, key: &Key) -> Option<Loaded> {
        let path = self.documents.get(key)?.path.clone()?;
        let loaded = self.load_config(&path);
        let config = loaded.clone().unwrap_or_default();
        let document = self.documents.get_mut(key)?;
        if *document.source.setup() != config.settings || *document.source.dialects() != *config.dialects {
            document.source.set_settings(config.settings.clone());
            document.source.set_dialects(&config.dialects);
            document.is_cold = true;
            self.changed.insert(key.clone());
            self.refresh_hints();
            if self.client.refreshes_lenses {
                self.outbox.request::<request::CodeLensRefresh>(());
            }
        }
        Some(loaded)
    }

    fn load_config(&mut self, source: &Path) -> Loaded {
        let loaded = Configs::default().for_file(source);
        self.report_config(&loaded);
        loaded
    }

    /// Shows the mistakes of a `choir.toml`, or of a dialect's file, in that file.
    pub(super) fn report_config(&mut self, loaded: &Loaded) {
        let (path, problems, severity): (Option<PathBuf>, &[ConfigProblem], _) = match loaded.as_deref() {
            Ok(Config { folder, warnings, .. }) => {
                (folder.as_ref().map(|it| it.join(config::FILE_NAME)), warnings, lsp::DiagnosticSeverity::WARNING)
            }
            Err(error) => (Some(error.path.clone()), std::slice::from_ref(error), lsp::DiagnosticSeverity::ERROR),
        };
        let diagnostic = |problem: &ConfigProblem| {
            let start = lsp::Position::new(problem.line - 1, problem.column - 1);
            super::diagnostics::plain(lsp::Range::new(start, start), severity, problem.message.clone())
        };
        if let Some(uri) = path.and_then(|path| Url::from_file_path(path).ok()) {
            self.report_unopened(uri, problems.iter().map(diagnostic).collect(), Vec::new());
        }
    }
}
