//! What only this executor could get wrong: masks, shared registers, memrefs as values, and the library's hooks.

use std::sync::Mutex;
use std::sync::atomic::{AtomicBool, Ordering};

use choir_compiler::Source;
use choir_runtime::kernel::{self, Error, Launch, Options, Trace, Traced};

use crate::kernel::{module, run, run_with, table, when};

#[test]
fn threads_keep_their_values_while_others_stay_in_a_loop() {
    let body = "%before = arith.mul(%t, %c3) INDEX
        %n, %last = scf.while(%t, %c0) : !arith.index, !arith.index {
        ^bb0(%left: !arith.index, %sum: !arith.index):
            %doubled = arith.add(%left, %left) INDEX
            %next = arith.add(%sum, %doubled) INDEX
            %more = arith.cmp(%c0, %left) LT
            scf.condition(%more, %left, %next)
        } {
        ^bb0(%a: !arith.index, %s: !arith.index):
            %fewer = arith.sub(%a, %c1) INDEX
            scf.yield(%fewer, %s)
        }
        %total = arith.add(%last, %before) INDEX
        memref.store(%total, %y, %t)";
    assert_eq!(run(1, 70, body).clean().y, table(70, |t| t * (t + 1) + 3 * t));
}

#[test]
fn a_yield_replaces_the_lanes_of_a_vector_at_once() {
    let body = r#"%start = memref.load(%x, %c4) : !arith.vec4xindex
        %turned = scf.for(%c0, %t, %c1, %start) : !arith.vec4xindex {
        ^bb0(%i: !arith.index, %v: !arith.vec4xindex):
            %next = arith.vec_shuffle(%v) {indices = "1,2,3,0"} : !arith.vec4xindex
            scf.yield(%next)
        }
        %at = arith.mul(%t, %c4) INDEX
        memref.store(%turned, %y, %at)"#;
    assert_eq!(run(1, 16, body).clean().y, table(64, |at| 4 + (at / 4 + at) % 4));
}

#[test]
fn each_thread_may_carry_another_memref() {
    let body = "%from, %to = scf.for(%c0, %t, %c1, %x, %y) : BUFFER, BUFFER {
        ^bb0(%i: !arith.index, %p: BUFFER, %q: BUFFER):
            scf.yield(%q, %p)
        }
        %v = memref.load(%from, %t) INDEX
        %w = arith.add(%v, %c64) INDEX
        memref.store(%w, %to, %t)";
    let outcome = run(1, 64, body).clean();
    assert_eq!(outcome.x, table(64, |t| if t % 2 == 1 { 64 } else { t }));
    assert_eq!(outcome.y, table(64, |t| if t % 2 == 0 { t + 64 } else { 0 }));
    run(1, 2, &body.replace("memref.store(%w, %to, %t)", "memref.store(%w, %to, %t)\nmemref.store(%w, %x, %c63) // !"))
        .only("buffer-race");
}

#[test]
fn a_return_ends_only_its_thread() {
    let body = format!(
        "scf.for(%c0, %c4, %c1) {{\n^bb0(%i: !arith.index):\n{}memref.store(%i, %y, %t)\nscf.yield()\n}}",
        when(("%t, %i", "LT"), "func.return()")
    );
    assert_eq!(run(1, 64, &body).clean().y, table(64, |t| t.min(3)));
}

#[test]
fn threads_come_together_again_after_a_branch() {
    let mask = |buffer| {
        format!("%m = gpu.active_mask() : !arith.i32\n%w = arith.cast(%m) INDEX\nmemref.store(%w, {buffer}, %t)")
    };
    let outcome = run(1, 40, &(when(("%t, %c4", "LT"), &mask("%y")) + &mask("%x"))).clean();
    assert_eq!(outcome.y[..5], [15, 15, 15, 15, 0]);
    assert_eq!(outcome.x[..40], table(40, |t| if t < 32 { 0xffff_ffff } else { 0xff }));
}

#[test]
fn votes_count_the_masked_lanes_of_a_partial_warp() {
    let body = "%low = arith.cmp(%t, %c16) LT
        %sixteen = arith.constant() properties(65535:i64) : !arith.i32
        %others = arith.not(%sixteen) : !arith.i32
        %half = arith.select(%low, %sixteen, %others) : !arith.i32
        %yes = arith.cmp(%t, %c3) NE
        %votes = gpu.ballot_sync(%half, %yes) : !arith.i32
        %w = arith.cast(%votes) INDEX
        memref.store(%w, %y, %t)";
    assert_eq!(run(1, 20, body).clean().y[..20], table(20, |t| if t < 16 { 0xfff7 } else { 0xf_0000 }));
}

#[test]
fn shuffles_wrap_or_keep_their_own_value() {
    for (mode, expected) in [("sync", 31), ("xor", 26), ("down", 5), ("up", 5)] {
        let body = format!(
            "%v = gpu.shfl_sync(%all, %t, %c63) {{mode = #attr<gpu.shuffle_mode>(\"{mode}\")}} INDEX\nmemref.store(%v, %y, %t)"
        );
        assert_eq!(run(1, 32, &body).clean().y[5], expected, "{mode}");
    }
}

#[test]
fn overlapping_dynamic_arrays_alias() {
    let arrays = "%words = memref.alloc(%c1) : !memref<8,arith.index,shared>
        %bytes = memref.alloc(%c1) {gpu.dynamic_shared_byte_offset = 4:i64} : !memref<28,arith.u8,shared>
        memref.store(%c63, %words, %t)\n";
    let read =
        "%byte = memref.load(%bytes, %t) : !arith.u8 // !\n%w = arith.cast(%byte) INDEX\nmemref.store(%w, %y, %t)";
    assert_eq!(run(1, 8, &format!("{arrays}BARRIER\n{read}")).clean().y[..8], [63, 0, 0, 0, 63, 0, 0, 0]);
    run(1, 8, &format!("{arrays}{read}")).only("shared-race");
}

#[test]
fn a_memref_of_vectors_is_indexed_by_vectors() {
    let body = "%pairs = memref.alloc() : !memref<32,arith.vec2xindex,shared>
        %at = arith.mul(%t, %c2) INDEX
        %own = memref.load(%x, %at) : !arith.vec2xindex
        memref.store(%own, %pairs, %t)
        BARRIER
        %mirror = arith.sub(%c31, %t) INDEX
        %other = memref.load(%pairs, %mirror) : !arith.vec2xindex
        memref.store(%other, %y, %at)";
    assert_eq!(run(1, 32, body).clean().y, table(64, |at| 62 - at / 2 * 2 + at % 2));
}

#[test]
fn nvptx_ops_run_like_their_twins() {
    let body = r#"%i = nvptx.tid() {dim = #attr<nvptx.dim>("x")} INDEX
        nvptx.st.shared(%i, %tile, %i)
        nvptx.barrier0()
        %mirror = arith.sub(%c63, %i) INDEX
        %v = nvptx.ld.shared(%tile, %mirror) INDEX
        nvptx.bar.sync(%c0)
        nvptx.st.shared(%v, %tile, %i)
        %f = arith.cast(%v) : !arith.f32
        %square = nvptx.fma.rn.f32(%f, %f, %f) : !arith.f32
        %w = arith.cast(%square) INDEX
        nvptx.st.global(%w, %y, %i)"#;
    assert_eq!(run(1, 64, body).clean().y, table(64, |t| (63 - t) * (64 - t)));
}

#[test]
fn atomics_from_blocks_on_several_cores_lose_nothing() {
    let outcome =
        run_with(200, 32, "%old = memref.atomic_rmw(%c1, %y, %t) ADD", Options { workers: 4, ..Options::default() });
    assert_eq!(outcome.clean().y[..32], [200; 32]);
}

#[test]
fn a_trace_gives_one_threads_values_in_order() {
    let seen = Mutex::new(Vec::new());
    let visit = |_, values: &[Traced]| {
        seen.lock().unwrap().extend(values.iter().map(|value| format!("{} = {value}", value.name)))
    };
    let body =
        "scf.for(%c0, %t, %c1) {\n^bb0(%i: !arith.index):\n%v = arith.splat(%g) : !arith.vec2xindex\nscf.yield()\n}";
    run_with(3, 8, body, Options { trace: Some(Trace { thread: [18, 0, 0], visit: &visit }), ..Options::default() })
        .clean();
    let seen = seen.into_inner().unwrap();
    assert_eq!(seen[..3], ["%t = 2", "%b = 2", "%g = 18"]);
    assert_eq!(seen[seen.len() - 5..], ["%all = -1", "%i = 0", "%v = [18, 18]", "%i = 1", "%v = [18, 18]"]);
}

#[test]
fn an_endless_run_reports_progress_and_can_be_cancelled() {
    let body = "%yes = arith.constant() properties(true) : !arith.bool
        scf.while() {\n^bb0:\nscf.condition(%yes)\n} {\n^bb0:\nscf.yield()\n}";
    let program = Source::new("test.choir", module("%n: !arith.i32", body)).program("k").unwrap();
    let cancel = AtomicBool::new(false);
    let progress = |finished, all| cancel.store((finished, all) == (0, 3), Ordering::Relaxed);
    let options = Options { cancel: Some(&cancel), progress: Some(&progress), ..Options::default() };
    let launch = Launch { grid: [3, 1, 1], block: [1024, 1, 1] };
    assert_eq!(kernel::run(&program, launch, &mut [kernel::Argument::Scalar(0)], &options), Err(Error::Cancelled));
}
