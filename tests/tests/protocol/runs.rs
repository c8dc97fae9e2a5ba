//! What the server keeps of a run or a profile, and the questions about it.

use serde_json::{Value, json};

use crate::client::{Client, lines_of};
use crate::{ADD, BODY, kernel};

fn execute(client: &mut Client, command: &str) -> Value {
    let command = format!("choir.server.{command}");
    client.request("workspace/executeCommand", json!({"command": command, "arguments": [client.uri, "k"]}))
}

fn opened(text: &str) -> Client {
    let mut client = Client::start();
    client.open(text);
    client.problems();
    client
}

#[test]
fn buffers_are_shown_by_shape_with_their_flaws_and_each_value_has_a_why() {
    let body = "%q = arith.div(%v, %v) : !arith.f32\nmemref.store(%q, %x, %t)";
    let mut client = opened(&kernel(body).replace("iota:4", "iota:2x3 --expect %x=[1,1,7,1,4,5]"));
    let overview = json!({
        "parameter": 0, "name": "%x", "scalar": "f32", "shape": [2, 3], "isChanged": true,
        "notFinite": 1, "mismatches": 2, "firstMarked": 0, "width": 3,
    });
    assert_eq!(execute(&mut client, "run")["buffers"], json!([overview]));
    let map = client.request("choir/buffer", client.about_document(json!({"parameter": 0})));
    assert_eq!(map["cells"], json!([["notFinite", 0, "mismatch"], [0, 75, 100]]));
    let page = client.request("choir/buffer", client.about_document(json!({"parameter": 0, "width": 2, "at": 99})));
    assert_eq!(
        page["cells"][1][0],
        json!({"element": "%x[0,2]", "value": "1.0", "expected": "7.0", "mark": "mismatch"})
    );
    let why = client.request("choir/why", client.about_document(json!({"expression": "%x[0,0]"})));
    assert_eq!([&why["steps"][0]["line"], &why["steps"][1]["line"]], [BODY + 2, BODY + 1]);

    let refusal = |client: &mut Client, method: &str, params: Value| {
        let id = client.begin(method, client.about_document(params));
        client.reply(id)["error"]["message"].as_str().unwrap().to_owned()
    };
    assert!(refusal(&mut client, "choir/why", json!({"expression": "%x[9]"})).contains("no such element"));
    assert!(refusal(&mut client, "choir/buffer", json!({"parameter": 1})).contains("no such buffer"));
    execute(&mut client, "clear");
    assert!(refusal(&mut client, "choir/buffer", json!({"parameter": 0})).contains("run the kernel again"));
}

const TILE: &str = "%tile = memref.alloc() : !memref<128,arith.f32,shared>";

#[test]
fn a_race_that_the_check_foresaw_is_listed_once() {
    let body = format!(
        "{TILE}\n%one = arith.constant() properties(1:i64) : !arith.index\n%u = arith.xor(%t, %one) : !arith.index
memref.store(%v, %tile, %t)\n%w = memref.load(%tile, %u) : !arith.f32\nmemref.store(%w, %x, %t)"
    );
    let mut client = Client::start();
    client.open(&kernel(&body).replace("    func.func", "    // choir: block 4\n    func.func"));
    assert_eq!(client.problems()[0]["code"], "shared-race");
    assert_eq!(execute(&mut client, "run")["findings"], 1);
    let found = client.problems();
    assert_eq!((lines_of(&found), &found[0]["severity"]), (vec![BODY + 5], &json!(1)));
    assert_eq!(found[0]["relatedInformation"][0]["location"]["range"]["start"]["line"], BODY + 4);
}

#[test]
fn a_profile_puts_the_conflict_first_and_notes_it_on_its_line() {
    let body = format!(
        "{TILE}\n%banks = arith.constant() properties(32:i64) : !arith.index\n%u = arith.mul(%t, %banks) : !arith.index
memref.store(%v, %tile, %u)"
    );
    let mut client = opened(&kernel(&body));
    let worst = execute(&mut client, "profile")["lines"][0].take();
    assert_eq!([&worst["line"], &worst["waste"], &worst["counts"]["wavefronts"]], [BODY + 4, 3, 4]);
    let line = json!({"start": {"line": BODY + 3, "character": 0}, "end": {"line": BODY + 3, "character": 99}});
    let hints = client.ask("inlayHint", json!({"range": line})).to_string();
    assert!(hints.contains("bank conflicts: 4.0x the ideal wavefronts"), "{hints}");
}

#[test]
fn a_kernel_without_a_comment_runs_and_is_offered_one() {
    let mut client = opened(&kernel(ADD).replace("choir: run", "was:"));
    let lenses = client.ask("codeLens", json!({}));
    assert_eq!([0, 1, 2].map(|n| &lenses[n]["command"]["title"]), ["Run", "Profile", "Add a launch"]);
    let flags = execute(&mut client, "run")["madeUp"].take();
    execute(&mut client, "addLaunch");
    let edit = client.hear("workspace/applyEdit")["edit"]["changes"][&client.uri][0].take();
    assert_eq!(edit["newText"], format!("// choir: run {}\n    ", flags.as_str().unwrap()));
    assert_eq!(edit["range"]["start"], json!({"line": 3, "character": 4}));
}

#[test]
fn a_loop_shows_its_arguments_apart_from_its_results() {
    let body = "%one = arith.constant() properties(1:i64) : !arith.index\n%n = arith.add(%one, %one) : !arith.index
%last = scf.for(%t, %n, %one, %n) : !arith.index {\n^bb0(%i: !arith.index, %c: !arith.index):\nscf.yield(%i)\n}";
    let mut client = opened(&kernel(body));
    execute(&mut client, "run");
    let line = json!({"start": {"line": BODY + 2, "character": 0}, "end": {"line": BODY + 2, "character": 99}});
    let hints = client.ask("inlayHint", json!({"range": line}));
    let labels = hints.as_array().unwrap().iter().filter_map(|hint| hint["label"].as_str());
    assert_eq!(
        Vec::from_iter(labels.filter(|label| label.starts_with('%'))),
        ["%i = 0 … 1, %c = 2 … 0 (2 times)", "%last = 1"]
    );
}

#[test]
fn no_launch_is_added_to_a_file_that_the_editor_has_damaged() {
    let mut client = opened(&kernel(ADD).replace("{dim", "{note = \"\u{fffd}\", dim"));
    let params = json!({"command": "choir.server.addLaunch", "arguments": [client.uri, "k"]});
    let id = client.begin("workspace/executeCommand", params);
    assert!(client.reply(id)["error"]["message"].as_str().unwrap().contains("would damage it"));
}
