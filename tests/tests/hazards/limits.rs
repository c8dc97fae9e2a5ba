//! `target-limit`.

use choir_compiler::{Arch, EmitOptions, Settings, Source, Target};

use crate::sketch::module;

fn said(text: String, targets: &[Target], sm: Option<u32>) -> Vec<String> {
    let emit = EmitOptions { arch: sm.map(Arch::sm), ..EmitOptions::default() };
    let settings = Settings { targets: targets.to_vec(), emit, ..Settings::default() };
    let mut found = Source::with_settings("test.choir", text, settings).diagnostics();
    found.retain(|found| found.is_error() || found.code.name == "target-limit");
    found.iter().map(|found| if found.is_error() { found.code.name } else { &found.message }.to_owned()).collect()
}

const NOTHING: [&str; 0] = [];

#[test]
fn shared_memory() {
    let fixed = |elements: u32| module("", "", &format!("s = shared {elements}"));
    assert_eq!(said(fixed(8192), &[], None), NOTHING);
    assert_eq!(said(fixed(8193), &[], None), ["the kernel has 32772 bytes of shared memory, but Metal allows 32768"]);
    assert_eq!(said(fixed(8193), &[Target::Ptx], None), NOTHING);
    assert!(said(fixed(12289), &[], None)[0].contains("PTX allows 49152"));
    assert_eq!(said(fixed(12289), &[Target::Ptx], None), ["refused"]);

    let dynamic = || module("", "", "s = dynamic 20000 f32 0");
    assert_eq!(said(dynamic(), &[Target::Ptx], Some(80)), NOTHING);
    assert_eq!(
        said(dynamic(), &[Target::Ptx], Some(75)),
        ["the kernel has 80000 bytes of shared memory, but sm_75 allows 65536"]
    );
}

#[test]
fn block_size() {
    assert_eq!(said(module("32,32", "", ""), &[], None), NOTHING);
    assert_eq!(said(module("32,33", "", ""), &[], None), ["a block of 32x33x1 has 1056 threads, and GPUs allow 1024"]);
    assert_eq!(said(module("1,1,65", "", ""), &[], None), ["the block has 65 threads along z, and PTX allows 64"]);
    assert_eq!(said(module("4000000000,4000000000,4000000000", "", "s = shared 4; store v s t"), &[], None).len(), 1);
}

#[test]
fn parameters() {
    let taking = |count: usize| {
        let more: String = (3..count).map(|n| format!(", %p{n}: !arith.u32")).collect();
        module("", "", "").replace("%n: !arith.index", &format!("%n: !arith.index{more}"))
    };
    assert_eq!(said(taking(31), &[], None), NOTHING);
    assert_eq!(said(taking(32), &[], None), ["the kernel has 32 parameters, and Metal has 31 buffer slots"]);
    assert_eq!(said(taking(32), &[Target::Ptx], None), NOTHING);
}
