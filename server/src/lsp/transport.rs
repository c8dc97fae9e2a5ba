//! The connection: a thread that reads, one that writes, and tower-lsp's router between them.

use std::io::{self, BufReader, Write};
use std::time::Duration;

use futures::channel::mpsc::{UnboundedReceiver, unbounded};
use futures::stream::FuturesUnordered;
use futures::{FutureExt, StreamExt};
use serde_json::Value;
use tower::Service;
use tower_lsp::jsonrpc::{Error, Id, Request, Response};

use super::backend::Backend;
use super::outbox::Outbox;
use super::owner::Owner;
use super::state::State;
use super::{capabilities, spawn_thread};
use crate::frames;

const READ_BYTES: usize = 1 << 20;
/// How long the last messages wait for a client that has stopped reading.
const LAST_WRITE: Duration = Duration::from_secs(2);

/// Returns whether the client asked for a shutdown before the end.
#[inline]
pub(super) async fn serve() -> bool {
    let (outbox, outgoing) = Outbox::new();
    let (writing, written) = crossbeam_channel::bounded::<()>(0);
    spawn_thread("writer", move || {
        let mut output = io::stdout().lock();
        _ = outgoing.iter().map_while(|body| body).try_for_each(|body| frames::write(&mut output, &body));
        drop(writing);
    });
    let owner = Owner::start(outbox.clone());
    let was_shut_down = route(incoming(outbox.clone()), &owner, &outbox).await;
    _ = owner.ask(State::shut_down).await;
    outbox.close();
    _ = written.recv_timeout(LAST_WRITE);
    if !was_shut_down {
        _ = writeln!(io::stderr(), "choir-lsp: the session ended before `shutdown`");
    }
    was_shut_down
}

/// The client's requests and notifications. What is neither, nor a reply, is answered with an error.
fn incoming(outbox: Outbox) -> UnboundedReceiver<Request> {
    let (sender, receiver) = unbounded();
    spawn_thread("reader", move || {
        let mut input = BufReader::with_capacity(READ_BYTES, io::stdin());
        while let Some(body) = frames::read(&mut input) {
            let parsed = frames::parse(&body).map_err(|_| Response::from_error(Id::Null, Error::parse_error()));
            drop(body);
            match parsed.and_then(|message| request_in(message, &outbox)) {
                Ok(request) => request.into_iter().for_each(|request| _ = sender.unbounded_send(request)),
                Err(refusal) => outbox.send(refusal),
            }
        }
    });
    receiver
}

fn request_in(mut message: Value, outbox: &Outbox) -> Result<Option<Request>, Response> {
    if message.get("result").or(message.get("error")).is_some() {
        outbox.answered(&message["id"], message["error"].is_null());
        return Ok(None);
    }
    let id = serde_json::from_value(message["id"].clone()).unwrap_or(Id::Null);
    // tower-lsp would leave it unanswered.
    if id != Id::Null && message["method"].as_str().is_some_and(|method| method.starts_with("$/")) {
        return Err(Response::from_error(id, Error::method_not_found()));
    }
    if message["method"] == "initialize" {
        capabilities::pass_unparsed(&mut message["params"]);
    }
    let request = message["method"].is_string().then(|| serde_json::from_value(message).ok()).flatten();
    request.map(Some).ok_or_else(|| Response::from_error(id, Error::invalid_request()))
}

/// Handles messages up to `exit` or the end of the input. Returns whether `shutdown` was among them.
#[inline]
async fn route(mut incoming: UnboundedReceiver<Request>, owner: &Owner, outbox: &Outbox) -> bool {
    let (mut service, mut pending, mut was_shut_down) =
        (Backend::service(owner.clone()), FuturesUnordered::new(), false);
    loop {
        // Each handler is started before the next message is taken, so messages take effect in order.
        let request = tokio::select! {
            biased;
            Some(()) = pending.next() => continue,
            request = incoming.next() => request,
        };
        let Some(mut request) = request.filter(|request| request.method() != "exit") else { break };
        if let ("shutdown", Some(id)) = (request.method(), request.id()) {
            // tower-lsp rejects it with null parameters.
            (request, was_shut_down) = (Request::build("shutdown").id(id.clone()).finish(), true);
        }
        let initializes = request.method() == "initialize";
        let handled =
            service.call(request).map(|response| response.into_iter().flatten().for_each(|it| outbox.send(it)));
        // The router takes nothing else meanwhile.
        if initializes { handled.await } else { pending.push(handled) }
    }
    // Or their answers would be waited for.
    owner.post(State::interrupt_all);
    pending.collect::<()>().await;
    was_shut_down
}
