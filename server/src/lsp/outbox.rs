//! Messages for the client, sent in order without waiting. Its replies are dropped, since nothing depends on them.

use std::sync::Arc;
use std::sync::atomic::{AtomicI64, Ordering};

use crossbeam_channel::{Receiver, Sender};
use serde::Serialize;
use serde_json::json;
use tower_lsp::jsonrpc::Request;
use tower_lsp::lsp_types::{self as lsp, notification::Notification};

#[derive(Clone)]
pub(super) struct Outbox {
    /// `None` ends the output.
    sender: Sender<Option<String>>,
    requests_sent: Arc<AtomicI64>,
}

impl Outbox {
    pub(super) fn new() -> (Outbox, Receiver<Option<String>>) {
        let (sender, receiver) = crossbeam_channel::unbounded();
        (Outbox { sender, requests_sent: Arc::default() }, receiver)
    }

    pub(super) fn send(&self, message: impl Serialize) {
        _ = self.sender.send(Some(serde_json::to_string(&message).expect("JSON-RPC messages are JSON")));
    }

    pub(super) fn close(&self) {
        _ = self.sender.send(None);
    }

    pub(super) fn notify<N: Notification>(&self, params: N::Params) {
        self.send(Request::build(N::METHOD).params(json!(params)).finish());
    }

    pub(super) fn request<R: lsp::request::Request>(&self, params: R::Params) {
        let (request, params) = (Request::build(R::METHOD).id(self.fresh_number()), json!(params));
        self.send(if params.is_null() { request } else { request.params(params) }.finish());
    }

    fn fresh_number(&self) -> i64 {
        self.requests_sent.fetch_add(1, Ordering::Relaxed)
    }

    pub(super) fn show(&self, typ: lsp::MessageType, message: String) {
        self.notify::<lsp::notification::ShowMessage>(lsp::ShowMessageParams { typ, message });
    }

    /// Starts a progress bar, which lasts until the result is dropped.
    pub(super) fn progress(&self, title: String) -> Progress {
        let token = lsp::ProgressToken::String(format!("choir/{}", self.fresh_number()));
        self.request::<lsp::request::WorkDoneProgressCreate>(lsp::WorkDoneProgressCreateParams {
            token: token.clone(),
        });
        let progress = Progress { outbox: self.clone(), token, percentage: AtomicI64::new(0) };
        let begin = lsp::WorkDoneProgressBegin { title, percentage: Some(0), ..Default::default() };
        progress.send(lsp::WorkDoneProgress::Begin(begin));
        progress
    }
}

pub(super) struct Progress {
    outbox: Outbox,
    token: lsp::ProgressToken,
    percentage: AtomicI64,
}

impl Progress {
    pub(super) fn report(&self, done: u64, all: u64) {
        let percentage = (100.0 * done as f64 / all.max(1) as f64) as u32;
        if self.percentage.fetch_max(percentage.into(), Ordering::Relaxed) < percentage.into() {
            let report = lsp::WorkDoneProgressReport { percentage: Some(percentage), ..Default::default() };
            self.send(lsp::WorkDoneProgress::Report(report));
        }
    }

    fn send(&self, value: lsp::WorkDoneProgress) {
        let value = lsp::ProgressParamsValue::WorkDone(value);
        self.outbox.notify::<lsp::notification::Progress>(lsp::ProgressParams { token: self.token.clone(), value });
    }
}

impl Drop for Progress {
    fn drop(&mut self) {
        self.send(lsp::WorkDoneProgress::End(lsp::WorkDoneProgressEnd::default()));
    }
}
