//! Artifacts on save. They are those of the last saved text without errors, whatever is typed while they are made.

use std::collections::BTreeMap;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::path::PathBuf;
use std::sync::atomic::{AtomicU64, AtomicUsize, Ordering};
use std::sync::{Arc, Mutex, PoisonError, Weak};
use std::time::Duration;

use choir_compiler::Analysis;
use crossbeam_channel::{Receiver, Sender};
use rustc_hash::FxHashMap;
use tower_lsp::lsp_types::{MessageType, Url};

use super::document::Key;
use super::extensions::Saved;
use super::outbox::Outbox;
use super::state::State;
use crate::project::artifacts::{Artifacts, Place};
use crate::project::config::Config;
use crate::report::located;

/// How many overtaken saves of a file are kept, in case the later ones have errors.
const MOST_OVERTAKEN: usize = 8;
/// An overtaken save waits this long for the next one, which spares its work.
const PAUSE: Duration = Duration::from_millis(100);
/// How many refusals a notification lists. The manifest has all.
const MOST_REFUSALS: usize = 100;

pub(super) struct Saves {
    started: u64,
    /// For the files with a save under way.
    latest: FxHashMap<Key, Weak<Queue>>,
    /// Each save under way has a clone of the sender.
    under_way: (Sender<()>, Receiver<()>),
}

/// The saves of one file. Workers may finish in any order.
#[derive(Default)]
struct Queue {
    /// How many are at work on their snapshot.
    trying: AtomicUsize,
    /// The number of the last one that was started.
    newest: AtomicU64,
    latest: Mutex<Latest>,
}

#[derive(Default)]
struct Latest {
    /// The numbers of the last saves that got so far.
    written: u64,
    announced: u64,
    /// Those whose snapshot an edit cancelled. They are made again from their text, unless a later one is written.
    overtaken: BTreeMap<u64, Save>,
}

impl Default for Saves {
    fn default() -> Saves {
        Saves { started: 0, latest: FxHashMap::default(), under_way: crossbeam_channel::bounded(0) }
    }
}

impl Saves {
    /// Disconnects when the saves started so far are done.
    pub(super) fn pending(&mut self) -> Receiver<()> {
        std::mem::replace(&mut self.under_way, crossbeam_channel::bounded(0)).1
    }

    fn latest_of(&mut self, key: Key) -> Arc<Queue> {
        self.latest.retain(|_, latest| latest.strong_count() > 0);
        let latest = self.latest.get(&key).and_then(Weak::upgrade).unwrap_or_default();
        self.latest.insert(key, Arc::downgrade(&latest));
        latest
    }
}

struct Save {
    number: u64,
    /// Shutting down waits for this to be dropped.
    _under_way: Sender<()>,
    outbox: Outbox,
    /// Whether the client shows the problem of a save by itself.
    shows_problems: bool,
    uri: Url,
    path: PathBuf,
    config: Arc<Config>,
    workspace: Option<PathBuf>,
    /// For when an edit cancels the snapshot.
    name: String,
    text: String,
}

/// The artifacts with their refusals, or `None` for a source with errors.
type Made = Option<(Artifacts, Vec<String>)>;

impl State {
    pub(super) fn save(&mut self, uri: &Url) {
        let key = Key::of(uri);
        let config = self.reconfigure(&key);
        let Some(document) = self.documents.get(&key) else { return };
        let uri = document.uri.clone();
        let decline = |problem: &str| self.outbox.notify::<Saved>(without_artifacts(uri.clone(), problem));
        let (path, config) = match document.path.clone().zip(config) {
            None => return decline("this document is not a file; save it as one"),
            _ if !self.options.trusted => {
                return decline("this workspace is not trusted; trust it, or run `choir build`");
            }
            _ if !self.options.emit_on_save => {
                return decline(
                    "artifacts on save are turned off in the editor; set `emitOnSave`, or run `choir build`",
                );
            }
            _ if document.source.is_log() => return decline("a transcript or reproducer has no artifacts"),
            _ if document.is_too_large => return decline("this file is too large; split it"),
            Some((_, Err(problem))) => return decline(&problem.to_string()),
            Some((_, Ok(config))) if !config.emit_on_save => {
                return decline("`emit-on-save` is off in choir.toml; turn it on, or run `choir build`");
            }
            Some((path, Ok(config))) => (path, config),
        };
        self.start_save(uri, path, config, document.source.snapshot());
    }

    pub(super) fn start_save(&mut self, uri: Url, path: PathBuf, config: Arc<Config>, snapshot: Analysis) {
        let (key, workspace) = (Key::of(&uri), self.workspace.root_of(&path));
        self.saves.started += 1;
        let save = Save {
            number: self.saves.started,
            _under_way: self.saves.under_way.0.clone(),
            outbox: self.outbox.clone(),
            shows_problems: self.client.has_commands,
            uri,
            path,
            config,
            workspace,
            name: snapshot.name().to_owned(),
            text: snapshot.text(),
        };
        let queue = self.saves.latest_of(key);
        queue.trying.fetch_add(1, Ordering::SeqCst);
        queue.newest.store(save.number, Ordering::SeqCst);
        self.spawn(move || queue.work(save, snapshot));
    }
}

impl Queue {
    fn work(&self, save: Save, snapshot: Analysis) {
        let made = catch_unwind(AssertUnwindSafe(|| snapshot.unless_cancelled(|it| save.make(it)).ok()));
        drop(snapshot);
        let mut latest = self.latest.lock().unwrap_or_else(PoisonError::into_inner);
        self.trying.fetch_sub(1, Ordering::SeqCst);
        match made.transpose() {
            Some(made) => latest.conclude(save, made),
            None => _ = latest.overtaken.insert(save.number, save),
        }
        if latest.overtaken.len() > MOST_OVERTAKEN {
            latest.overtaken.pop_first();
        }
        // The last worker to get here finishes for all.
        let newest = self.newest.load(Ordering::SeqCst);
        if self.trying.load(Ordering::SeqCst) == 0 && !latest.overtaken.is_empty() {
            drop(latest);
            std::thread::sleep(PAUSE);
            self.finish_overtaken(newest);
        }
    }

    /// Newest first. If a save after `newest` has started, that one's worker does it.
    fn finish_overtaken(&self, newest: u64) {
        let mut latest = self.latest.lock().unwrap_or_else(PoisonError::into_inner);
        while self.newest.load(Ordering::SeqCst) == newest
            && let Some((number, save)) = latest.overtaken.pop_last()
        {
            if number > latest.written {
                let made = catch_unwind(AssertUnwindSafe(|| save.remake()));
                latest.conclude(save, made);
            }
        }
    }
}

impl Latest {
    fn conclude(&mut self, save: Save, made: std::thread::Result<Made>) {
        if save.number < self.written {
            return;
        }
        let saved = match made {
            Ok(None) => Ok(without_artifacts(save.uri.clone(), "this file has errors, so its old artifacts stay")),
            Ok(Some((artifacts, refusals))) => {
                self.written = save.number;
                save.write(&artifacts, refusals)
            }
            Err(_) => Err("choir-lsp failed to make the artifacts; its log has the cause".to_owned()),
        };
        if let (Err(problem), false) = (&saved, save.shows_problems) {
            save.outbox.show(MessageType::ERROR, problem.clone());
        }
        if save.number > self.announced {
            self.announced = save.number;
            let mut saved = saved.unwrap_or_else(|problem| without_artifacts(save.uri.clone(), &problem));
            if saved.files.is_empty() {
                let place = Place::of(&save.path, &save.config, save.workspace.as_deref(), false);
                saved.older =
                    place.iter().flat_map(Place::existing).filter_map(|it| Url::from_file_path(it).ok()).collect();
            }
            save.outbox.notify::<Saved>(saved);
        }
    }
}

impl Save {
    fn make(&self, analysis: &Analysis) -> Made {
        analysis.verify_in_parallel();
        let artifacts = Artifacts::of(analysis, &self.config)?;
        let refusals = artifacts.refusals.iter().take(MOST_REFUSALS).map(|it| located(analysis, it)).collect();
        Some((artifacts, refusals))
    }

    fn remake(&self) -> Made {
        self.make(&self.config.source(&self.name, self.text.clone()))
    }

    fn write(&self, artifacts: &Artifacts, refusals: Vec<String>) -> Result<Saved, String> {
        let written = artifacts.write(&self.path, &self.config, self.workspace.as_deref())?;
        let files: Vec<_> = written.current.iter().filter_map(|path| Url::from_file_path(path).ok()).collect();
        let problem = written
            .held_back
            .or(files.is_empty().then(|| "this file has no kernel or stage; only those are compiled".to_owned()));
        Ok(Saved { uri: self.uri.clone(), files, older: Vec::new(), refusals, problem })
    }
}

fn without_artifacts(uri: Url, problem: &str) -> Saved {
    Saved { uri, files: Vec::new(), older: Vec::new(), refusals: Vec::new(), problem: Some(problem.to_owned()) }
}
