//! Threads that spin let the others run, and endless ones meet the step limit.

use std::sync::atomic::{AtomicU32, Ordering};

use choir_runtime::kernel::Options;

use crate::kernel::{await_flag, run, run_with, table, when};

fn on(workers: usize) -> Options<'static> {
    Options { workers, ..Options::default() }
}

#[test]
fn a_scan_that_hands_over_between_blocks_is_clean_in_either_direction() {
    // `%x[b]` becomes the sum up to block b, and `%y[b]` says that it is there.
    let scan = |place: &str| {
        let add = format!(
            "%before = arith.sub(%p, %c1) INDEX\n{}FENCE\n%carry = memref.load(%x, %before) INDEX\n\
             %sum = arith.add(%carry, %p) INDEX\nmemref.store(%sum, %x, %p)",
            await_flag("%y", "%before", "%c1")
        );
        let publish = when(("%c0, %p", "LT"), &add) + "FENCE\n%old = memref.atomic_rmw(%c1, %y, %p) EXCHANGE";
        format!("%p = {place} INDEX\n{}BARRIER\n%v = memref.load(%x, %p) INDEX", when(("%t, %c1", "EQ"), &publish))
    };
    for place in ["arith.add(%b, %c0)", "arith.sub(%c63, %b)"] {
        for workers in [1, 3] {
            assert_eq!(run_with(64, 40, &scan(place), on(workers)).clean().x[..64], table(64, |b| b * (b + 1) / 2));
        }
    }
}

#[test]
fn a_long_chain_of_waits_does_not_take_a_round_for_each_link() {
    let wait = when(("%next, %blocks", "LT"), &await_flag("%y", "%next", "%c1"));
    let body = format!("%next = arith.add(%b, %c1) INDEX\n{wait}%old = memref.atomic_rmw(%c1, %y, %b) ADD");
    // Progress is reported after a fixed amount of work. A round for each link would make about 1000 reports.
    let reports = AtomicU32::new(0);
    let progress = |_, _| assert!(reports.fetch_add(1, Ordering::Relaxed) < 50);
    assert_eq!(run_with(1000, 1, &body, Options { progress: Some(&progress), ..on(1) }).clean().y, [1; 1000]);
}

#[test]
fn all_blocks_can_wait_for_each_other() {
    let meet = "FENCE\n%old = memref.atomic_rmw(%c1, %y, %c0) ADD\n".to_owned()
        + &await_flag("%y", "%c0", "%blocks")
        + "FENCE";
    let body = format!(
        "%v = memref.load(%x, %g) INDEX\nBARRIER\n{}BARRIER\n%u = arith.xor(%g, %c63) INDEX\nmemref.store(%v, %x, %u)",
        when(("%t, %c0", "EQ"), &meet)
    );
    for workers in [1, 2] {
        assert_eq!(run_with(96, 2, &body, on(workers)).clean().x, table(192, |g| g ^ 63));
    }
}

#[test]
fn lanes_of_one_warp_take_a_lock_in_turn() {
    let body = "scf.while() {\n^bb0:
            %held = memref.atomic_cas(%c0, %c1, %y, %c0) INDEX
            %busy = arith.cmp(%held, %c0) NE
            scf.condition(%busy)
        } {\n^bb0:\nscf.yield()\n}
        FENCE
        %count = memref.load(%x, %c0) INDEX
        %more = arith.add(%count, %c1) INDEX
        memref.store(%more, %x, %c0)
        FENCE
        %old = memref.atomic_rmw(%c0, %y, %c0) EXCHANGE
        %sum = gpu.warp_reduce(%all, %c1) {op = #attr<gpu.warp_op>(\"add\")} INDEX
        BARRIER
        memref.store(%sum, %tile, %t)";
    assert_eq!(run(3, 64, body).clean().x[0], 192);
}

#[test]
fn a_warp_waits_for_a_later_one_through_shared_memory() {
    let wait =
        await_flag("%tile", "%c0", "%c1") + "BLOCK_FENCE\n%v = memref.load(%tile, %c1) INDEX\nmemref.store(%v, %y, %t)";
    let send = "memref.store(%t, %tile, %c1)\nBLOCK_FENCE\n%old = memref.atomic_rmw(%c1, %tile, %c0) ADD";
    let start = "memref.store(%c0, %tile, %t)\nBARRIER\n".to_owned() + &when(("%t, %c32", "LT"), &wait);
    assert_eq!(run(1, 64, &(start.clone() + &when(("%t, %c63", "EQ"), send) + "BARRIER")).clean().y[..32], [63; 32]);
    let divergent = when(("%t, %c63", "EQ"), &format!("{send}\nBARRIER // !"));
    run(1, 64, &(start + &divergent)).only("divergent-barrier");
}

#[test]
fn spinning_on_a_plain_load_ends_and_is_a_race() {
    let wait = "scf.while() {\n^bb0:\n%flag = memref.load(%y, %c0) INDEX\n%unset = arith.cmp(%flag, %c0) EQ
        scf.condition(%unset)\n} {\n^bb0:\nscf.yield()\n}";
    let body = when(("%g, %c0", "EQ"), wait) + &when(("%g, %c1", "EQ"), "memref.store(%c1, %y, %c0) // !");
    for (blocks, threads) in [(1, 2), (2, 1)] {
        run_with(blocks, threads, &body, on(1)).only("buffer-race");
    }
}

#[test]
fn endless_loops_and_deadlocks_meet_the_step_limit() {
    let endless = "scf.for(%c0, %c1, %c0) { // !\n^bb0(%i: !arith.index):\nscf.yield()\n}".to_owned();
    for body in [endless, await_flag("%y", "%c0", "%c1").replace("// waits", "// !")] {
        let outcome = run_with(500, 2, &body, Options { max_steps: 20_000, ..Options::default() });
        assert!(outcome.only("step-limit").ends_with("is still in this loop after its block has taken 20000 steps"));
    }
}

#[test]
fn the_step_limit_holds_for_each_block_alone() {
    let body = "scf.for(%c0, %c64, %c1) { // !\n^bb0(%i: !arith.index):\nscf.yield()\n}";
    run_with(50, 32, body, Options { max_steps: 400, ..Options::default() }).clean();
    run_with(1, 64, body, Options { max_steps: 400, ..Options::default() }).only("step-limit");
}
