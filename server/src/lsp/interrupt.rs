//! Long work that holds no snapshot, and that an edit or a cancellation stops.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use tower_lsp::jsonrpc::{Error, Result};
use tower_lsp::lsp_types::Url;

use super::document::Key;
use super::outbox::Outbox;
use super::owner::{OnEdit, Owner, not_open};
use super::state::State;
use super::view::View;

/// A flag that an edit sets, as does dropping this when the client cancels the request.
#[derive(Default)]
pub(super) struct Interrupt(Arc<AtomicBool>);

impl Drop for Interrupt {
    fn drop(&mut self) {
        self.0.store(true, Ordering::Relaxed);
    }
}

impl Owner {
    /// Takes what `prepare` needs from a snapshot, lets go of that, and then does the long `work`.
    pub(super) async fn interruptible<P, T: Send + 'static>(
        &self,
        uri: Url,
        prepare: impl FnOnce(&View, &Outbox) -> Result<P> + Send + 'static,
        work: impl FnOnce(P, &AtomicBool) -> Result<T> + Send + 'static,
    ) -> Result<(T, Interrupt)> {
        let interrupt = Interrupt::default();
        let flag = interrupt.0.clone();
        let done = self.ask(move |state, reply| {
            let Some(document) = state.documents.get_mut(&Key::of(&uri)) else {
                _ = reply.send(Err(not_open(&uri)));
                return;
            };
            document.interrupt_on_edit(&flag);
            let view = document.view(state.client, state.options, OnEdit::Cancels);
            let outbox = state.outbox.clone();
            state.answer(reply, move || {
                let prepared = view.unless_edited(|view| prepare(view, &outbox))?;
                drop(view);
                let result = work(prepared, &flag);
                if flag.load(Ordering::Relaxed) { Err(Error::content_modified()) } else { result }
            });
        });
        Ok((done.await?, interrupt))
    }

    /// Finishes interruptible work on the version that it was done for.
    pub(super) async fn conclude<T: Send + 'static>(
        &self,
        uri: Url,
        interrupt: &Interrupt,
        finish: impl FnOnce(&mut State, View) -> T + Send + 'static,
    ) -> Result<T> {
        let flag = interrupt.0.clone();
        self.ask(move |state, reply| {
            let view = state.view(&uri, OnEdit::Cancels).filter(|_| !flag.load(Ordering::Relaxed));
            _ = reply.send(view.map(|view| finish(state, view)).ok_or_else(Error::content_modified));
        })
        .await
    }
}
