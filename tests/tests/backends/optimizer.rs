//! Each optimization, seen in the PTX through the map from its lines to the source.

use choir_compiler::{EmitOptions, Source, Target};

use crate::{FIRST_LINE, example, for_arch, listing, over};

/// The labels and mnemonics of an entry, each with the line of the body that it was made for, from 0.
fn code(text: &str, options: EmitOptions) -> Vec<(u32, String)> {
    let source = Source::new("test.choir", text);
    let listing = listing(&source, Target::Ptx, options);
    let lines = listing.lines().filter_map(|(origin, text)| {
        let line = source.position(origin?).0.checked_sub(FIRST_LINE)?;
        let word = text.split_whitespace().find(|word| !word.starts_with('@'))?;
        (!word.starts_with('.')).then(|| (line, word.trim_end_matches(';').to_owned()))
    });
    lines.collect()
}

#[track_caller]
fn assert_code(ty: &str, body: &str, expected: &str) {
    let shown: Vec<String> =
        code(&over(ty, body), for_arch(80)).iter().map(|(line, word)| format!("{line}:{word}")).collect();
    assert_eq!(shown[..shown.len() - 1].join(" "), expected);
}

#[test]
fn constants_fold_into_immediates() {
    let body = "%two = #2 : $i32
        %four = arith.mul(%two, %two) : $i32
        %sum = arith.add(%four, %a) : $i32
        %more = arith.add(%sum, %two) : $i32
        memref.store(%more, %x, %two)";
    assert_code("i32", body, "3:add.s32 4:st.global.s32");
    let unoptimized = code(&over("i32", body), EmitOptions { unoptimized: true, ..EmitOptions::default() });
    assert_eq!(unoptimized.iter().map(|line| line.0).collect::<Vec<_>>(), [1, 2, 3, 4, 5]);
}

#[test]
fn copies_and_common_subexpressions_merge() {
    let body = "%one = #1 : $f32
        %same = arith.mul(%a, %one) : $f32
        %first = arith.add(%same, %one) : $f32
        %second = arith.add(%one, %a) : $f32
        memref.store(%first, %x, %i)
        memref.store(%second, %x, %i)";
    assert_code("f32", body, "2:add.rn.f32 4:mul.wide.u32 4:add.s64 4:st.global.f32 5:st.global.f32");
}

#[test]
fn float_identities_that_fail_for_some_input_are_not_used() {
    let body = "%zero = #0 : $f32
        %three = #3 : $f32
        %plus_zero = arith.add(%a, %zero) : $f32
        %difference = arith.sub(%plus_zero, %plus_zero) : $f32
        %product = arith.mul(%difference, %zero) : $f32
        %third = arith.div(%product, %three) : $f32
        memref.store(%third, %x, %i)";
    assert_code(
        "f32",
        body,
        "2:add.rn.f32 3:sub.rn.f32 4:mul.rn.f32 5:div.rn.f32 6:mul.wide.u32 6:add.s64 6:st.global.f32",
    );
}

#[test]
fn unsigned_division_by_a_power_of_two_is_a_shift() {
    let body = |ty| {
        format!(
            "%n = #8 : ${ty}\n%q = arith.div(%a, %n) : ${ty}\n%r = arith.rem(%a, %n) : ${ty}\nmemref.store(%q, %x, %r)"
        )
    };
    assert_code("u32", &body("u32"), "1:shr.u32 2:and.b32 3:mul.wide.u32 3:add.s64 3:st.global.u32");
    assert_code("i32", &body("i32"), "1:div.s32 2:rem.s32 3:mul.wide.u32 3:add.s64 3:st.global.s32");
}

#[test]
fn dead_code_goes_with_the_loop_that_carries_it() {
    let body = "%loaded = memref.load(%x, %i) : $i32
        %total = scf.for(%a, %loaded, %a, %a) : $i32 {
          ^bb0(%k: $i32, %sum: $i32):
            %next = arith.add(%sum, %k) : $i32
            scf.yield(%next)
        }";
    assert_code("i32", body, "");
}

#[test]
fn a_constant_condition_leaves_one_arm() {
    let body = "%never = arith.constant() properties(false) : $bool
        %chosen = scf.if(%never) : $i32 {
          ^bb0:
            memref.store(%a, %x, %i)
            scf.yield(%a)
        } {
          ^bb0:
            %negated = arith.neg(%a) : $i32
            scf.yield(%negated)
        }
        memref.store(%chosen, %x, %i)";
    assert_code("i32", body, "7:neg.s32 10:mul.wide.u32 10:add.s64 10:st.global.s32");
}

#[test]
fn invariants_leave_a_loop_unless_they_can_fault() {
    let body = "scf.for(%i, %a, %i) {
          ^bb0(%k: $index):
            %square = arith.mul(%a, %a) : $index
            %ratio = arith.div(%square, %i) : $index
            memref.store(%ratio, %x, %k)
            scf.yield()
        }";
    let before = "2:mul.lo.s32 0:mov.b32 0:setp.lt.u32 0:bra";
    let inside = "0:$L0: 3:div.u32 4:mul.wide.u32 4:add.s64 4:st.global.u32 0:add.s32 0:setp.lt.u32 0:bra 0:$L1:";
    assert_code("index", body, &format!("{before} {inside}"));
}

#[test]
fn a_constant_addend_becomes_an_offset_only_where_the_index_cannot_wrap() {
    let body = |index| {
        format!(
            "%one = #1 : $index
            %thread = gpu.thread_idx() {{dim = @gpu.dim(x)}} : $index
            %next = arith.add({index}, %one) : $index
            memref.store(%a, %x, {index})
            memref.store(%a, %x, %next)"
        )
    };
    assert_code("f32", &body("%thread"), "1:mov.u32 3:mul.wide.u32 3:add.s64 3:st.global.f32 4:st.global.f32");
    assert_code(
        "f32",
        &body("%i"),
        "2:add.s32 3:mul.wide.u32 3:add.s64 3:st.global.f32 4:mul.wide.u32 4:add.s64 4:st.global.f32",
    );
}

#[test]
fn vectors_move_sixteen_bytes_at_a_time() {
    let body = "%v = memref.load(%x, %i) : $vec8xf32\nmemref.store(%v, %x, %i)";
    assert_code(
        "f32",
        body,
        "0:mul.wide.u32 0:add.s64 0:ld.global.v4.f32 0:ld.global.v4.f32 1:st.global.v4.f32 1:st.global.v4.f32",
    );
}

#[test]
fn an_atomic_whose_result_is_unused_is_a_reduction() {
    let body = "%old = memref.atomic_rmw(%a, %x, %i) {kind = @memref.atomic_kind(max)} : $i32
        %unused = memref.atomic_rmw(%old, %x, %i) {kind = @memref.atomic_kind(add)} : $i32
        %ignored = memref.atomic_rmw(%a, %x, %i) {kind = @memref.atomic_kind(exchange)} : $i32";
    assert_code(
        "i32",
        body,
        "0:mul.wide.u32 0:add.s64 0:atom.global.max.s32 1:red.global.add.u32 2:atom.global.exch.b32",
    );
}

#[test]
fn an_integer_reduction_is_one_instruction_from_sm_80() {
    let body = "%all = #-1 : $i32
        %least = gpu.warp_reduce(%all, %a) {op = @gpu.warp_op(min)} : $i32
        memref.store(%least, %x, %i)";
    assert_code("i32", body, "1:redux.sync.min.s32 2:mul.wide.u32 2:add.s64 2:st.global.s32");
    let shuffles = code(&over("i32", body), for_arch(75)).into_iter().filter(|line| line.1 == "shfl.sync.bfly.b32");
    assert_eq!(shuffles.map(|line| line.0).collect::<Vec<_>>(), [1; 5]);
}

#[test]
fn library_code_belongs_to_the_op_that_asked_for_it() {
    let code = code(&over("f32", "%y = arith.sin(%a) : $f32\nmemref.store(%y, %x, %i)"), EmitOptions::default());
    assert!(code.len() > 20 && code[..code.len() - 4].iter().all(|line| line.0 == 0), "{code:?}");
}

#[test]
fn every_line_of_an_entry_knows_its_source() {
    let source = Source::new("layernorm.choir", example("layernorm"));
    for (target, start) in [(Target::Ptx, ".visible"), (Target::Msl, "kernel")] {
        let listing = listing(&source, target, EmitOptions::default());
        let entry: Vec<_> = listing.lines().skip_while(|line| !line.1.starts_with(start)).collect();
        assert!(entry.len() > 50 && entry.iter().all(|line| line.0.is_some()), "{entry:#?}");
    }
}
