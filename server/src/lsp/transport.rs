//! The connection: tower-lsp's codec and router, with the ends of a session mended and our own way out to the client.

use std::io;
use std::pin::Pin;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicI64, Ordering};
use std::task::{Context, Poll, ready};

use futures::channel::mpsc::{UnboundedReceiver, UnboundedSender, unbounded};
use futures::sink::Drain;
use serde_json::json;
use tokio::io::{AsyncRead, ReadBuf};
use tokio::sync::Notify;
use tower::Service;
use tower_lsp::jsonrpc::{Request, Response};
use tower_lsp::lsp_types::{self as lsp, notification::Notification};
use tower_lsp::{Loopback, Server};

use super::backend::Backend;
use super::owner::Owner;
use super::state::State;

/// So many that slow requests never keep an edit or a cancellation from being read.
const REQUESTS_IN_FLIGHT: usize = 1 << 16;
const READ_BYTES: usize = 1 << 20;

/// Returns whether the client asked for a shutdown before the end.
pub(super) async fn serve() -> bool {
    let (outbox, outgoing) = Outbox::new();
    let owner = Owner::start(outbox);
    let ending = Arc::new(Ending::default());
    let service = Lifecycle { inner: Backend::service(owner.clone()), ending: ending.clone() };
    let input =
        tokio::io::BufReader::with_capacity(READ_BYTES, Input { stdin: tokio::io::stdin(), owner: owner.clone() });
    let server = Server::new(input, tokio::io::stdout(), outgoing).concurrency_level(REQUESTS_IN_FLIGHT);
    tokio::select! {
        biased;
        () = server.serve(service) => {}
        () = ending.exit.notified() => {}
    }
    _ = owner.ask(State::wind_down).await;
    let was_shut_down = ending.was_shut_down.load(Ordering::Relaxed);
    if !was_shut_down {
        let message = "choir-lsp: the session ended, or a message was unreadable, before `shutdown`\n";
        _ = io::Write::write_all(&mut io::stderr(), message.as_bytes());
    }
    was_shut_down
}

/// Messages for the client, sent in order without waiting. Its replies are dropped, since nothing depends on them.
#[derive(Clone)]
pub(super) struct Outbox {
    sender: UnboundedSender<Request>,
    requests_sent: Arc<AtomicI64>,
}

pub(super) struct Outgoing(pub(super) UnboundedReceiver<Request>);

impl Outbox {
    pub(super) fn new() -> (Outbox, Outgoing) {
        let (sender, receiver) = unbounded();
        (Outbox { sender, requests_sent: Arc::default() }, Outgoing(receiver))
    }

    pub(super) fn notify<N: Notification>(&self, params: N::Params) {
        _ = self.sender.unbounded_send(Request::build(N::METHOD).params(json!(params)).finish());
    }

    pub(super) fn request<R: lsp::request::Request>(&self, params: R::Params) {
        let (request, params) = (Request::build(R::METHOD).id(self.fresh_number()), json!(params));
        _ = self.sender.unbounded_send(if params.is_null() { request } else { request.params(params) }.finish());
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

impl Loopback for Outgoing {
    type RequestStream = UnboundedReceiver<Request>;
    type ResponseSink = Drain<Response>;

    fn split(self) -> (Self::RequestStream, Self::ResponseSink) {
        (self.0, futures::sink::drain())
    }
}

/// Standard input. At its end runs and previews are stopped, or the server would wait for their answers.
struct Input {
    stdin: tokio::io::Stdin,
    owner: Owner,
}

impl AsyncRead for Input {
    fn poll_read(
        mut self: Pin<&mut Self>,
        context: &mut Context<'_>,
        buffer: &mut ReadBuf<'_>,
    ) -> Poll<io::Result<()>> {
        let filled = buffer.filled().len();
        let result = ready!(Pin::new(&mut self.stdin).poll_read(context, buffer));
        if buffer.filled().len() == filled {
            self.owner.post(State::interrupt_all);
        }
        Poll::Ready(result)
    }
}

#[derive(Default)]
struct Ending {
    was_shut_down: AtomicBool,
    exit: Notify,
}

/// tower-lsp rejects `shutdown` and `exit` with null parameters, and goes on reading after `exit`.
struct Lifecycle<S> {
    inner: S,
    ending: Arc<Ending>,
}

impl<S: Service<Request>> Service<Request> for Lifecycle<S> {
    type Response = S::Response;
    type Error = S::Error;
    type Future = S::Future;

    fn poll_ready(&mut self, context: &mut Context<'_>) -> Poll<Result<(), S::Error>> {
        self.inner.poll_ready(context)
    }

    fn call(&mut self, request: Request) -> S::Future {
        match (request.method(), request.id()) {
            ("shutdown", Some(id)) => {
                self.ending.was_shut_down.store(true, Ordering::Relaxed);
                self.inner.call(Request::build("shutdown").id(id.clone()).finish())
            }
            ("exit", _) => {
                self.ending.exit.notify_one();
                // Passed on as a notification that means nothing, so that what came before it is still handled.
                self.inner.call(Request::build("$/exit").finish())
            }
            _ => self.inner.call(request),
        }
    }
}
