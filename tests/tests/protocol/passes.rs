//! Transcripts, reductions and declared dialects in the editor.

use serde_json::{Value, json};

use crate::client::{Client, at};
use crate::{ADD, UNDEFINED, kernel};

fn transcript() -> String {
    let dead = kernel(&format!("%dead = arith.neg(%v) : !arith.f32\n{ADD}"));
    let (renamed, broken) = (kernel(ADD).replace("%sum", "%7"), kernel(&format!("{ADD}\n{UNDEFINED}")));
    format!(
        "observation input-ir\n{dead}ir-after-pass dce\n{renamed}ir-after-pass cse\n{}ir-after-pass bad\n{broken}",
        kernel(ADD)
    )
}

fn opened(text: &str) -> Client {
    let nested = json!({"textDocument": {"documentSymbol": {"hierarchicalDocumentSymbolSupport": true}}});
    let mut client = Client::with(nested, json!({}), &[]);
    client.open(text);
    client
}

fn each(list: &Value, pointer: &str) -> Vec<String> {
    list.as_array().unwrap().iter().map(|item| item.pointer(pointer).unwrap().as_str().unwrap().to_owned()).collect()
}

#[test]
fn a_transcript_is_outlined_by_pass_and_each_pass_shows_its_change() {
    let mut client = opened(&transcript());
    let outline = client.ask("documentSymbol", json!({}));
    assert_eq!(each(&outline, "/name"), ["input", "after dce", "after cse", "after bad"]);
    assert_eq!(each(&outline, "/children/0/name"), ["k"; 4]);
    let lenses = client.ask("codeLens", json!({}));
    let resolved = lenses.as_array().unwrap().iter().map(|lens| client.request("codeLens/resolve", lens.clone()));
    assert_eq!(each(&resolved.collect(), "/command/title"), ["Changes: −1 +0", "No change", "Changes: −0 +1"]);

    let section = client.request("choir/section", client.about_document(json!({"section": 1})));
    let [before, after] = ["before", "after"].map(|side| section[side].as_str().unwrap().lines());
    assert!(before.filter(|line| !line.contains("%dead")).eq(after), "{section}");
    assert_eq!(section["text"], kernel(ADD).replace("%sum", "%7"));
    client.tell("didSave");
    assert!(client.hear("choir/artifacts")["problem"].as_str().unwrap().contains("transcript"));
}

#[test]
fn a_finding_is_reduced_from_its_own_section() {
    let text = transcript();
    let (mut client, place) = (opened(&text), at(&text, "%nothing"));
    let context = json!({"diagnostics": [], "only": ["refactor"]});
    let actions = client.ask("codeAction", json!({"range": {"start": place, "end": place}, "context": context}));
    let arguments = &actions[0]["command"]["arguments"];
    let params = client.about_document(json!({"code": arguments[1], "line": arguments[2]}));
    let reduced = client.request("choir/reduce", params)["text"].as_str().unwrap().to_owned();
    assert!(reduced.contains("expect undefined-value") && !reduced.contains("arith.add"), "{reduced}");
}

#[test]
fn a_dialect_is_read_again_when_its_file_changes() {
    let declared = |ty: &str| format!("[\"mine.use\"]\nsignature = \"(x: {ty})\"\n");
    let files = [("choir.toml", "dialects = [\"mine.toml\"]"), ("mine.toml", &declared("f32"))];
    let mut client = Client::with(json!({}), json!({}), &files);
    client.open(&kernel(&format!("mine.use(%v)\n{ADD}")));
    assert_eq!(client.problems(), [] as [Value; 0]);
    let uri = client.uri_of("mine.toml");
    let change = |client: &mut Client, ty| {
        client.write("mine.toml", &declared(ty));
        client.notify("workspace/didChangeWatchedFiles", json!({"changes": [{"uri": uri, "type": 2}]}));
    };
    change(&mut client, "f33");
    assert_eq!(client.published(&uri, &Value::Null)[0]["range"]["start"], json!({"line": 1, "character": 17}));
    assert_eq!(client.problems()[0]["code"], "unknown-dialect");
    change(&mut client, "i32");
    assert_eq!(client.problems()[0]["code"], "type-mismatch");
    let about_dialect =
        |message: &Value| message["params"]["uri"] == uri && message["params"]["diagnostics"] == json!([]);
    client.wait(about_dialect);

    change(&mut client, "f34");
    client.wait(|message| message["params"]["uri"] == uri && message.to_string().contains("f34"));
    client.write("choir.toml", "");
    let changes = json!([{"uri": client.uri_of("choir.toml"), "type": 2}]);
    client.notify("workspace/didChangeWatchedFiles", json!({"changes": changes}));
    client.wait(about_dialect);
}
