//! `choir dap`.

use std::io::{BufReader, Write};
use std::path::PathBuf;
use std::process::{Child, Command, Stdio};
use std::sync::mpsc::{self, Receiver};

use serde_json::{Value, json};
use tempfile::TempDir;

use crate::client::{PATIENCE, read_message};
use crate::{ADD, BODY, SPIN, kernel};

/// The lines of `ADD`, from 1.
const SUM: u64 = BODY + 1;
const STORE: u64 = BODY + 2;

struct Debugger {
    process: Child,
    incoming: Receiver<Value>,
    passed_over: Vec<Value>,
    sent: i64,
    path: PathBuf,
    _folder: TempDir,
}

impl Debugger {
    fn start(text: &str) -> Debugger {
        let mut command = Command::new(choir_tests::binary("choir"));
        let mut process = command.arg("dap").stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
        let (mut output, (sender, incoming)) = (BufReader::new(process.stdout.take().unwrap()), mpsc::channel());
        std::thread::spawn(move || while read_message(&mut output).is_some_and(|it| sender.send(it).is_ok()) {});
        let (_folder, path) = choir_tests::scratch_file("a.choir", text);
        let mut debugger = Debugger { process, incoming, passed_over: Vec::new(), sent: 0, path, _folder };
        debugger.call("initialize", json!({"adapterID": "choir"}));
        debugger
    }

    fn launched(text: &str, mut configuration: Value, breakpoints: Value) -> Debugger {
        let mut debugger = Debugger::start(text);
        configuration["program"] = json!(debugger.path);
        debugger.call("launch", configuration);
        debugger.event("initialized");
        debugger.break_at(breakpoints);
        debugger.call("configurationDone", Value::Null);
        debugger
    }

    fn send_bytes(&mut self, body: &str) {
        write!(self.process.stdin.as_ref().unwrap(), "Content-Length: {}\r\n\r\n{body}", body.len()).unwrap();
    }

    #[track_caller]
    fn wait(&mut self, wanted: impl Fn(&Value) -> bool) -> Value {
        loop {
            if let Some(position) = self.passed_over.iter().position(&wanted) {
                return self.passed_over.remove(position);
            }
            self.passed_over.push(self.incoming.recv_timeout(PATIENCE).expect("a message from the debugger"));
        }
    }

    #[track_caller]
    fn try_call(&mut self, command: &str, arguments: Value) -> Result<Value, String> {
        self.sent += 1;
        let seq = self.sent;
        self.send_bytes(
            &json!({"seq": seq, "type": "request", "command": command, "arguments": arguments}).to_string(),
        );
        let mut reply = self.wait(|message| message["request_seq"] == seq && message["command"] == command);
        if reply["success"] == true { Ok(reply["body"].take()) } else { Err(reply["message"].as_str().unwrap().into()) }
    }

    #[track_caller]
    fn call(&mut self, command: &str, arguments: Value) -> Value {
        self.try_call(command, arguments).unwrap()
    }

    #[track_caller]
    fn event(&mut self, name: &str) -> Value {
        self.wait(|message| message["event"] == name)["body"].take()
    }

    fn break_at(&mut self, breakpoints: Value) -> Value {
        self.call("setBreakpoints", json!({"source": {"path": self.path}, "breakpoints": breakpoints}))["breakpoints"]
            .take()
    }

    #[track_caller]
    fn expect_stop(&mut self, reason: &str) -> u64 {
        assert_eq!(self.event("stopped")["reason"], reason);
        self.call("stackTrace", json!({"threadId": 1}))["stackFrames"][0]["line"].as_u64().unwrap()
    }

    #[track_caller]
    fn step(&mut self, command: &str) -> u64 {
        self.call(command, json!({"threadId": 1}));
        self.expect_stop("step")
    }

    fn evaluate(&mut self, expression: &str) -> String {
        let answer = self.try_call("evaluate", json!({"expression": expression, "frameId": 1, "context": "repl"}));
        answer.map_or_else(|why| why, |body| body["result"].as_str().unwrap().to_owned())
    }

    fn open(&mut self, parent: &Value) -> Vec<Value> {
        let body = self.call("variables", json!({"variablesReference": parent["variablesReference"]}));
        body["variables"].as_array().unwrap().clone()
    }
}

impl Drop for Debugger {
    fn drop(&mut self) {
        _ = self.process.kill();
        _ = self.process.wait();
    }
}

#[test]
fn it_steps_both_ways_and_runs_to_the_end() {
    let mut debugger = Debugger::launched(&kernel(ADD), json!({"thread": "3"}), json!([{"line": STORE}]));
    assert_eq!((debugger.expect_stop("breakpoint"), debugger.evaluate("%sum")), (STORE, "6.0".into()));
    assert_eq!((debugger.step("next"), debugger.evaluate("%x[3]")), (STORE + 1, "6.0".into()));
    assert_eq!((debugger.step("stepBack"), debugger.evaluate("x[3]")), (STORE, "3.0".into()));
    debugger.call("continue", json!({"threadId": 1}));
    assert_eq!(debugger.event("exited")["exitCode"], 0);
    assert!(debugger.event("output")["output"].as_str().unwrap().contains("[0.0, 2.0, 4.0, 6.0]"));
    debugger.event("terminated");
}

#[test]
fn a_value_opens_to_its_why_and_its_lanes() {
    let mut debugger = Debugger::launched(&kernel(ADD), json!({}), json!([{"line": STORE, "condition": "%sum=4"}]));
    debugger.expect_stop("breakpoint");
    let scopes = debugger.call("scopes", json!({"frameId": 1}));
    let sum = debugger.open(&scopes["scopes"][0]).remove(0);
    assert_eq!([&sum["evaluateName"], &sum["value"], &sum["type"]], ["%sum", "4.0", "f32"]);
    let parts = debugger.open(&sum);
    assert_eq!(Vec::from_iter(parts[1..].iter().map(|lane| &lane["value"])), ["0.0", "2.0", "4.0", "6.0"]);
    let first = debugger.open(&parts[0]).remove(0);
    assert!(first["value"].as_str().unwrap().starts_with("%sum = 4.0 <- add(%v = 2.0, %v = 2.0)"), "{first}");
    assert_eq!(debugger.call("choir/why", json!({"expression": "%sum"}))["steps"][1]["line"], SUM - 1);
    assert!(debugger.evaluate("why %sum 2").contains("load %x[2]"));

    debugger.evaluate("thread lane=1");
    assert_eq!((debugger.expect_stop("step"), debugger.evaluate("%sum")), (STORE, "2.0".into()));
    assert!(debugger.call("threads", Value::Null)["threads"][0]["name"].as_str().unwrap().starts_with("thread 1"));
}

#[test]
fn a_fault_stops_it_in_the_thread_that_met_it() {
    let short = json!({"args": "--arg %x=iota:3"});
    let mut debugger = Debugger::launched(&kernel(ADD), short.clone(), json!([]));
    assert_eq!((debugger.expect_stop("exception"), debugger.evaluate("%t")), (SUM - 1, "3".into()));
    assert_eq!(debugger.call("exceptionInfo", json!({"threadId": 1}))["exceptionId"], "out-of-bounds");

    let mut debugger =
        Debugger::launched(&kernel(ADD), json!({"args": short["args"], "noDebug": true}), json!([{"line": SUM}]));
    assert_eq!(debugger.event("exited")["exitCode"], 1);
}

#[test]
fn an_endless_kernel_takes_breakpoints_and_can_be_paused_restarted_and_stopped() {
    let mut debugger = Debugger::launched(&kernel(SPIN), json!({}), json!([]));
    assert_eq!(debugger.evaluate("%t"), "the kernel is running; pause it first");
    debugger.call("pause", json!({"threadId": 1}));
    debugger.expect_stop("pause");
    debugger.call("continue", json!({"threadId": 1}));
    debugger.break_at(json!([{"line": SUM + 3}]));
    assert_eq!(debugger.expect_stop("breakpoint"), SUM + 3);
    debugger.break_at(json!([]));
    debugger.call("continue", json!({"threadId": 1}));
    std::fs::write(&debugger.path, kernel(ADD)).unwrap();
    debugger.call("restart", Value::Null);
    debugger.event("terminated");

    let mut debugger = Debugger::launched(&kernel(SPIN), json!({}), json!([]));
    debugger.call("disconnect", Value::Null);
    assert!(debugger.process.wait().unwrap().success());
}

#[test]
fn bad_input_gets_a_clear_error_and_the_session_goes_on() {
    let mut debugger = Debugger::start(&kernel(ADD));
    debugger.send_bytes("{oops");
    assert!(debugger.wait(|message| message["success"] == false)["message"].as_str().unwrap().contains("not JSON"));
    let program = json!(debugger.path);
    let refused = [
        ("next", json!({"threadId": 1}), "launch a kernel first"),
        ("fly", json!({}), "no request `fly`"),
        ("launch", json!({}), "missing field `program`"),
        ("launch", json!({"program": "nowhere.choir"}), "cannot read"),
        ("launch", json!({"program": program, "args": 5}), "a list of strings"),
        ("launch", json!({"program": program, "args": ["--gird", "1"]}), "--grid"),
        ("launch", json!({"program": program, "thread": 9}), "thread"),
    ];
    for (command, arguments, expected) in refused {
        let why = debugger.try_call(command, arguments).unwrap_err();
        assert!(why.contains(expected), "{why}");
    }
    debugger.call("launch", json!({"program": program, "stopOnEntry": true}));
    let placed = debugger.break_at(json!([{"line": SUM, "condition": "%v is 2"}, {"line": -5}, {"line": 1_u64 << 40}]));
    assert!(placed[0]["verified"] == false && placed[0]["message"].as_str().unwrap().contains("expected a test"));
    assert_eq!(placed[2]["verified"], false);
    debugger.call("configurationDone", Value::Null);
    debugger.expect_stop("entry");
    for (typed, expected) in
        [("%x[4]", "no such element"), ("%nope", "%nope"), ("1 +", "`help`"), ("thread 99", "thread")]
    {
        assert!(debugger.evaluate(typed).contains(expected), "{typed}");
    }
    assert!(debugger.try_call("variables", json!({"variablesReference": -1})).is_err());
}

#[test]
fn a_restart_after_terminate_waits_for_the_old_run() {
    let mut debugger = Debugger::launched(&kernel(SPIN), json!({}), json!([]));
    std::fs::write(&debugger.path, kernel(ADD)).unwrap();
    debugger.call("terminate", Value::Null);
    debugger.call("restart", Value::Null);
    assert_eq!(debugger.event("exited")["exitCode"], 0);
}

#[test]
fn it_knows_the_ops_of_a_declared_dialect() {
    let body = "func.func() {sym_name = #attr<func.sym_name>(\"idle\")} {\n^bb0:\nfunc.return()\n}\n// choir:";
    let mut debugger = Debugger::start(&kernel("mine.idle()").replace("// choir:", body));
    std::fs::write(debugger.path.with_file_name("choir.toml"), "dialects = ['mine.toml']").unwrap();
    std::fs::write(debugger.path.with_file_name("mine.toml"), "['mine.idle']\nsignature = '()'\nbody = 'idle'")
        .unwrap();
    debugger.call("launch", json!({"program": debugger.path}));
    debugger.call("configurationDone", Value::Null);
    assert_eq!(debugger.event("exited")["exitCode"], 0);
}
