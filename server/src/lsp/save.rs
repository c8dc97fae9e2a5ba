//! Artifacts on save. They are those of the saved text, whatever is typed while they are made.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::path::PathBuf;
use std::sync::{Arc, Mutex, PoisonError, Weak};

use choir_compiler::{Analysis, Source};
use crossbeam_channel::{Receiver, Sender};
use rustc_hash::FxHashMap;
use tower_lsp::lsp_types::{MessageType, Url};

use super::document::Key;
use super::extensions::Saved;
use super::state::State;
use crate::ide::output::located;
use crate::project::artifacts::Artifacts;
use crate::project::config::Config;

/// How many refusals a notification lists. The manifest has all.
const MOST_REFUSALS: usize = 100;

pub(super) struct Saves {
    started: u64,
    /// For the files with a save under way.
    latest: FxHashMap<Key, Weak<Mutex<Latest>>>,
    /// Each save under way has a clone of the sender.
    under_way: (Sender<()>, Receiver<()>),
}

/// The numbers of the last saves of a file that got so far. Workers may finish in any order.
#[derive(Default)]
struct Latest {
    written: u64,
    announced: u64,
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

    fn latest_of(&mut self, key: Key) -> Arc<Mutex<Latest>> {
        self.latest.retain(|_, latest| latest.strong_count() > 0);
        let latest = self.latest.get(&key).and_then(Weak::upgrade).unwrap_or_default();
        self.latest.insert(key, Arc::downgrade(&latest));
        latest
    }
}

struct Save {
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
            None => return decline("this document is not a file"),
            _ if !self.options.trusted => return decline("this workspace is not trusted"),
            _ if !self.options.emit_on_save => return decline("artifacts on save are turned off in the editor"),
            _ if document.is_too_large => return decline("this file is too large"),
            Some((_, Err(problem))) => return decline(&problem.to_string()),
            Some((_, Ok(config))) if !config.emit_on_save => return decline("`emit-on-save` is off in choir.toml"),
            Some((path, Ok(config))) => (path, config),
        };
        let (snapshot, workspace) = (document.source.snapshot(), self.workspace.root_of(&path));
        let save = Save { uri, path, config, workspace, name: snapshot.name().to_owned(), text: snapshot.text() };
        self.saves.started += 1;
        let (number, latest, under_way) =
            (self.saves.started, self.saves.latest_of(key), self.saves.under_way.0.clone());
        let (outbox, shows_problems) = (self.outbox.clone(), self.client.has_commands);
        self.spawn(move || {
            let made = catch_unwind(AssertUnwindSafe(|| snapshot.unless_cancelled(|it| save.make(it)).ok()));
            drop(snapshot);
            let mut latest = latest.lock().unwrap_or_else(PoisonError::into_inner);
            if number < latest.written {
                return;
            }
            let made = made.and_then(|made| made.map_or_else(|| catch_unwind(AssertUnwindSafe(|| save.remake())), Ok));
            let saved = match made {
                Ok(None) => Ok(without_artifacts(save.uri.clone(), "this file has errors, so its old artifacts stay")),
                Ok(Some((artifacts, refusals))) => {
                    latest.written = number;
                    save.write(&artifacts, refusals)
                }
                Err(_) => Err("choir-lsp failed to make the artifacts; its log has the cause".to_owned()),
            };
            if let (Err(problem), false) = (&saved, shows_problems) {
                outbox.show(MessageType::ERROR, problem.clone());
            }
            if number > latest.announced {
                latest.announced = number;
                outbox.notify::<Saved>(saved.unwrap_or_else(|problem| without_artifacts(save.uri, &problem)));
            }
            drop(under_way);
        });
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
        self.make(&Source::with_settings(&self.name, self.text.clone(), self.config.settings.clone()))
    }

    fn write(&self, artifacts: &Artifacts, refusals: Vec<String>) -> Result<Saved, String> {
        let written = artifacts.write(&self.path, &self.config, self.workspace.as_deref())?;
        let files: Vec<_> = written.current.iter().filter_map(|path| Url::from_file_path(path).ok()).collect();
        let problem = files.is_empty().then(|| "this file has no kernel or stage".to_owned());
        Ok(Saved { uri: self.uri.clone(), files, refusals, problem })
    }
}

fn without_artifacts(uri: Url, problem: &str) -> Saved {
    Saved { uri, files: Vec::new(), refusals: Vec::new(), problem: Some(problem.to_owned()) }
}
