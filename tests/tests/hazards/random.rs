//! Correct kernels get no warning, and what is claimed of faulty ones is so.

use std::collections::BTreeMap;

use choir_compiler::Source;
use choir_compiler::diagnostic::{Severity, codes};
use choir_tests::random::{self, Features};
use choir_tests::{example_files, located};
use fastrand::Rng;

use crate::sketch::{findings, reproduce, source};

#[track_caller]
fn assert_no_hazard(text: String) {
    let source = Source::new("correct.choir", text);
    let mut found = findings(&source, Severity::Warning);
    found.retain(|found| found.code != codes::UNSIGNED_SHR);
    assert!(found.is_empty(), "{}{}", located(&source, &found), source.text());
}

#[test]
fn the_examples_have_no_hazard() {
    for path in example_files() {
        let text = std::fs::read_to_string(path).expect("a readable example");
        assert_no_hazard(text.replace("choir: block", "block"));
        assert_no_hazard(text);
    }
}

#[test]
fn correct_random_kernels_have_no_hazard() {
    for seed in random::seeds(150) {
        let text = random::kernel(seed, &Features::all()).text();
        assert_no_hazard(text.replace("choir: block", "block"));
        assert_no_hazard(text);
    }
}

/// Writes sketches that use shared memory, barriers and warp ops without any care.
struct Careless {
    rng: Rng,
    text: String,
    names: usize,
    /// The values of type index that are in scope.
    indices: Vec<String>,
}

impl Careless {
    fn pick(&mut self, words: &[&str]) -> String {
        words[self.rng.usize(..words.len())].to_owned()
    }

    fn say(&mut self, statement: impl AsRef<str>) {
        self.text += statement.as_ref();
        self.text.push('\n');
    }

    fn fresh(&mut self) -> String {
        self.names += 1;
        format!("r{}", self.names)
    }

    fn define(&mut self, op: String) -> String {
        let name = self.fresh();
        self.say(format!("{name} = {op}"));
        name
    }

    fn known_index(&mut self) -> String {
        self.indices[self.rng.usize(..self.indices.len())].clone()
    }

    fn index(&mut self) -> String {
        let mut index = self.known_index();
        for _ in 0..self.rng.usize(..3) {
            let op = self.pick(&["add", "xor", "and", "and", "ushr", "mul", "rem", "sub", "min", "shl"]);
            let other =
                if self.rng.u8(..5) == 0 { self.known_index() } else { self.pick(&["1", "1", "2", "3", "16", "31"]) };
            index = self.define(format!("{op} {index} {other}"));
        }
        index
    }

    fn condition(&mut self) -> String {
        if self.rng.u8(..8) == 0 {
            return self.define("gt v 0".to_owned());
        }
        let (index, relation) = (self.index(), self.pick(&["lt", "lt", "ge", "eq", "ne"]));
        let bound = self.pick(&["n", "n", "0", "1", "16", "32", "64"]);
        self.define(format!("{relation} {index} {bound}"))
    }

    fn region(&mut self, depth: u32, counter: Option<String>) {
        let outer = self.indices.len();
        self.indices.extend(counter);
        (0..self.rng.usize(1..5)).for_each(|_| self.statement(depth + 1));
        self.indices.truncate(outer);
    }

    fn statement(&mut self, depth: u32) {
        let (array, index) = (self.pick(&["a", "a", "a", "b", "own"]), self.index());
        match self.rng.u8(..if depth < 2 { 22 } else { 16 }) {
            0..4 => self.say(format!("store v {array} {index}")),
            4..8 => drop(self.define(format!("load {array} {index}"))),
            8 => drop(self.define(format!("atomic v a {index}"))),
            9..13 => self.say("barrier"),
            13 => {
                let statement = self.pick(&["sync_warp -1", "sync_warp 65535", "barrier warp"]);
                self.say(statement);
            }
            14 => {
                let after = self.pick(&["", "commit", "commit; wait 0", "commit; wait 1"]);
                self.say(format!("copy b {index} t 4; {after}"));
            }
            15 => drop(self.define("shuffle xor v 1".to_owned())),
            16..19 => {
                let condition = self.condition();
                self.say(format!("if {condition}"));
                self.region(depth, None);
                let end = self.pick(&["end", "end", "end", "else; barrier; end", "else; store v a t; end", "exit"]);
                self.say(end);
            }
            19 | 20 => {
                let (counter, bounds) = (self.fresh(), self.pick(&["0 3 1", "0 n 64", "t n 64", "t 128 32", "0 40 1"]));
                self.say(format!("for {counter} {bounds}"));
                self.region(depth, Some(counter));
                self.say("end");
            }
            _ => {
                let (result, half, start) = (self.fresh(), self.fresh(), self.pick(&["32", "32", "n", "t"]));
                self.say(format!("{result} = while {half} {start}"));
                let goes_on = self.define(format!("gt {half} 0"));
                self.say(format!("do {goes_on} {half}"));
                self.region(depth, Some(half.clone()));
                let next = self.define(format!("ushr {half} 1"));
                self.say(format!("end {next}"));
            }
        }
    }
}

#[test]
fn the_sanitizer_reproduces_every_warning() {
    let mut claims = BTreeMap::<&str, usize>::new();
    for seed in random::seeds(400) {
        let indices = ["t", "t", "t", "g", "lane", "0"].map(str::to_owned).to_vec();
        let mut writer = Careless { rng: Rng::with_seed(seed), text: String::new(), names: 0, indices };
        let block = writer.pick(&["64", "64", "32", "48", "16,4", ""]);
        writer.say("a = shared 128; b = shared 64; own = local 4; lane = lane_id");
        if writer.rng.bool() {
            writer.say("store v a t; barrier");
        }
        writer.region(0, None);
        writer.region(0, None);
        let source = source(&block, &writer.text);
        for warning in findings(&source, Severity::Warning) {
            reproduce(&source, &block, &warning);
            *claims.entry(warning.code.name).or_default() += 1;
        }
    }
    for code in
        ["divergent-barrier", "shared-race", "out-of-bounds", "uninitialized-read", "pending-copy", "arithmetic-fault"]
    {
        assert!(claims.get(code).is_some_and(|&count| count >= 5), "too few claims of {code}: {claims:?}");
    }
}
