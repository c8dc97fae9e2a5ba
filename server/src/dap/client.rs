//! What is sent to the client, and how it counts lines and names files.

use std::io;
use std::path::{Path, PathBuf};

use emmy_dap_types::events::{Event, OutputEventBody};
use emmy_dap_types::requests::{InitializeArguments, PathFormat};
use emmy_dap_types::types::{OutputEventCategory, Source};
use serde::de::DeserializeOwned;
use serde_json::{Value, json};
use tower_lsp::lsp_types::Url;

use crate::frames;

/// The body of a response, or a sentence for the user.
pub(super) type Answer = Result<Value, String>;

pub(super) struct Request {
    seq: i64,
    pub(super) command: String,
    arguments: Value,
}

impl Request {
    /// One that lacks its command has an empty one.
    pub(super) fn new(message: &Value) -> Request {
        let arguments = Some(&message["arguments"]).filter(|it| !it.is_null()).map_or_else(|| json!({}), Value::clone);
        let command = message["command"].as_str().unwrap_or_default().to_owned();
        Request { seq: message["seq"].as_i64().unwrap_or(0), command, arguments }
    }

    pub(super) fn arguments<T: DeserializeOwned>(&self) -> Result<T, String> {
        T::deserialize(&self.arguments)
            .map_err(|error| format!("cannot read the arguments of `{}`: {error}", self.command))
    }
}

#[derive(Default)]
pub(super) struct Client {
    sent: i64,
    lines_from_zero: bool,
    columns_from_zero: bool,
    uses_uris: bool,
}

impl Client {
    pub(super) fn introduce(&mut self, stated: &InitializeArguments) {
        self.lines_from_zero = stated.lines_start_at1 == Some(false);
        self.columns_from_zero = stated.columns_start_at1 == Some(false);
        self.uses_uris = matches!(stated.path_format, Some(PathFormat::Uri));
    }

    pub(super) fn line(&self, ours: u32) -> i64 {
        i64::from(ours) - i64::from(self.lines_from_zero)
    }

    pub(super) fn column(&self, ours: u32) -> i64 {
        i64::from(ours) - i64::from(self.columns_from_zero)
    }

    pub(super) fn our_line(&self, theirs: i64) -> u32 {
        theirs.saturating_add(self.lines_from_zero.into()).clamp(0, u32::MAX.into()) as u32
    }

    pub(super) fn source(&self, path: &Path) -> Source {
        let uri = Url::from_file_path(path).ok().filter(|_| self.uses_uris);
        Source {
            name: path.file_name().map(|name| name.display().to_string()),
            path: Some(uri.map_or_else(|| path.display().to_string(), String::from)),
            ..Source::default()
        }
    }

    pub(super) fn path(&self, theirs: &str) -> PathBuf {
        let from_uri = Url::parse(theirs).ok().filter(|_| self.uses_uris).and_then(|uri| uri.to_file_path().ok());
        from_uri.unwrap_or_else(|| theirs.into())
    }

    pub(super) fn respond(&mut self, request: &Request, answer: Answer) {
        let (success, message) = (answer.is_ok(), answer.as_ref().err().cloned());
        // Helix shows the body, and not the message.
        let body = answer.unwrap_or_else(|why| json!({"error": {"id": 1, "format": why}}));
        let (request_seq, command) = (request.seq, &request.command);
        let response = json!({"request_seq": request_seq, "command": command, "success": success, "message": message, "body": body});
        self.send("response", response);
    }

    pub(super) fn send_event(&mut self, event: Event) {
        self.send("event", json!(event));
    }

    /// A line in the debug console, perhaps linked to one of a source.
    pub(super) fn print(&mut self, category: OutputEventCategory, text: &str, place: Option<(&Path, u32)>) {
        self.send_event(Event::Output(OutputEventBody {
            category: Some(category),
            output: format!("{}\n", text.trim_end()),
            source: place.map(|(path, _)| self.source(path)),
            line: place.map(|(_, line)| self.line(line)),
            ..OutputEventBody::default()
        }));
    }

    fn send(&mut self, kind: &str, mut message: Value) {
        self.sent += 1;
        (message["seq"], message["type"]) = (self.sent.into(), kind.into());
        drop_nulls(&mut message);
        // If the client has gone, its input ends too.
        _ = frames::write(&mut io::stdout().lock(), &message.to_string());
    }
}

/// The protocol leaves out what is absent, and some clients take null for a value.
fn drop_nulls(value: &mut Value) {
    if let Value::Object(fields) = value {
        fields.retain(|_, field| !field.is_null());
        fields.values_mut().for_each(drop_nulls);
    }
}
