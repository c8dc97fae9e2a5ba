//! An open document.

use std::path::PathBuf;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Weak};
use std::time::Duration;

use choir_compiler::{MAX_FILE_BYTES, Source};
use crossbeam_channel::{Receiver, Sender};
use tower_lsp::lsp_types::{TextDocumentContentChangeEvent, TextDocumentItem, Url};

use super::capabilities::Client;
use super::checks::Checks;
use super::extensions::Options;
use super::kept::Change;
use super::owner::OnEdit;
use super::runs::Run;
use super::view::{self, View};
use crate::project::config::Config;

/// How long an edit waits for requests about a cursor before it cancels them.
const CANCEL_DELAY: Duration = Duration::from_millis(100);
/// An edit that brings more text than this is verified on all cores.
const LARGE_EDIT_BYTES: usize = 64 << 10;

/// The same for all spellings of one URI.
#[derive(Clone, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub(super) struct Key(String);

impl Key {
    pub(super) fn of(uri: &Url) -> Key {
        let plain = path_of(uri).and_then(|path| Url::from_file_path(path).ok());
        let mut text = String::from(plain.unwrap_or_else(|| uri.clone()));
        let drive = "file:///".len();
        if text.starts_with("file:///") && text.as_bytes().get(drive + 1) == Some(&b':') {
            text[drive..=drive].make_ascii_lowercase();
        }
        Key(text)
    }
}

/// Only a `file:` URI has a path, whatever another looks like.
pub(super) fn path_of(uri: &Url) -> Option<PathBuf> {
    uri.to_file_path().ok().filter(|_| uri.scheme() == "file")
}

pub(super) struct Document {
    pub(super) uri: Url,
    pub(super) path: Option<PathBuf>,
    pub(super) version: i32,
    pub(super) source: Source,
    /// Whether the text is past the limit. The source is then empty until the client sends a whole text that fits.
    pub(super) is_too_large: bool,
    /// Whether much of the text has never been verified.
    pub(super) is_cold: bool,
    pub(super) last_edit: usize,
    pub(super) checks: Checks,
    pub(super) run: Arc<Run>,
    /// Each view that an edit waits for has a clone of the sender.
    holds: (Sender<()>, Receiver<()>),
    /// The flags that stop the runs and previews of this version.
    interrupts: Vec<Weak<AtomicBool>>,
}

impl Document {
    pub(super) fn new(item: TextDocumentItem, config: &Config) -> Document {
        let path = path_of(&item.uri);
        let name = path.as_ref().and_then(|path| path.file_name()).map(|name| name.to_string_lossy());
        let name = name.as_deref().or(item.uri.path().rsplit('/').next()).unwrap_or_default();
        let is_too_large = item.text.len() > MAX_FILE_BYTES;
        Document {
            source: config.source(name, if is_too_large { String::new() } else { item.text }),
            uri: item.uri,
            path,
            version: item.version,
            is_too_large,
            is_cold: true,
            last_edit: 0,
            checks: Checks::default(),
            run: Arc::default(),
            holds: crossbeam_channel::bounded(0),
            interrupts: Vec::new(),
        }
    }

    pub(super) fn view(&self, client: Client, options: Options, on_edit: OnEdit) -> View {
        View {
            path: self.path.clone(),
            version: self.version,
            options,
            run: self.run.clone(),
            _hold: (on_edit == OnEdit::Waits).then(|| self.holds.0.clone()),
            ..View::unopened(self.source.snapshot(), self.uri.clone(), client)
        }
    }

    pub(super) fn edit(&mut self, changes: Vec<TextDocumentContentChangeEvent>, version: i32, client: Client) {
        self.leave_version();
        self.version = version;
        for change in changes {
            self.is_cold |= change.text.len() > LARGE_EDIT_BYTES;
            let range = change.range.map(|range| view::offsets(&self.source, range, client));
            let kept = range.as_ref().map_or(0, |range| self.source.text_len() - range.len());
            self.is_too_large = self.is_too_large && range.is_some() || kept + change.text.len() > MAX_FILE_BYTES;
            match range {
                _ if self.is_too_large => {
                    self.checks = Checks::default();
                    self.source.set_text(String::new());
                }
                Some(range) => {
                    self.last_edit = range.start;
                    self.checks.follow(&Change { replaced: range.clone(), inserted: change.text.len() });
                    self.source.edit(range, &change.text);
                }
                None => {
                    if self.checks.follows_edits() {
                        self.checks.follow(&Change::between(&self.source.text(), &change.text));
                    }
                    self.source.set_text(change.text);
                }
            }
        }
    }

    /// Cancels all work on it.
    pub(super) fn close(mut self) {
        self.leave_version();
        self.source.set_text(String::new());
    }

    fn leave_version(&mut self) {
        self.interrupt();
        self.run = Arc::default();
        let (sender, released) = std::mem::replace(&mut self.holds, crossbeam_channel::bounded(0));
        drop(sender);
        _ = released.recv_timeout(CANCEL_DELAY);
    }

    /// Has the next edit set the flag.
    pub(super) fn interrupt_on_edit(&mut self, flag: &Arc<AtomicBool>) {
        self.interrupts.retain(|flag| flag.strong_count() > 0);
        self.interrupts.push(Arc::downgrade(flag));
    }

    pub(super) fn interrupt(&mut self) {
        self.interrupts
            .drain(..)
            .filter_map(|flag| flag.upgrade())
            .for_each(|flag| flag.store(true, Ordering::Relaxed));
    }
}
