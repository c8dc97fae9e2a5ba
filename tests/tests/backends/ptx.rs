//! PTX: headers, signatures, and the choice of instructions.

use choir_compiler::ir::{Scalar, Type};
use choir_compiler::{EmitOptions, Source, Target};

use crate::{assert_holds, emit, example, for_arch, kernel, listing, module, named_kernel, over, ptx};

#[test]
fn saxpy() {
    insta::assert_snapshot!(ptx(&example("saxpy")));
}

#[test]
fn the_header_is_the_lowest_that_covers_every_entry() {
    let add = "%old = memref.atomic_rmw(%a, %x, %i) {kind = @memref.atomic_kind(add)} : $f64";
    assert_holds(&ptx(&over("f32", "")), &[".version 6.2\n.target sm_52\n.address_size 64\n"], &[]);
    assert_holds(&ptx(&over("f64", add)), &[".version 6.2\n.target sm_60\n"], &[]);
    let both = named_kernel("plain", "", "") + &named_kernel("copying", "", "gpu.cp_async_commit()");
    assert_holds(&ptx(&module(&both)), &[".version 7.0\n.target sm_80\n"], &[]);
    assert_holds(&emit(&over("f32", ""), Target::Ptx, for_arch(90)), &[".version 7.8\n.target sm_90\n"], &[]);
}

#[test]
fn many_parameters_raise_the_header() {
    let params: Vec<String> = (0..513).map(|n| format!("%p{n}: $i64")).collect();
    assert_holds(&ptx(&kernel(&params.join(", "), "")), &[".version 8.1\n.target sm_70\n"], &[]);
}

#[test]
fn an_atomic_keeps_the_scope_of_the_system() {
    let atomic = |op: &str, ty: &str, scope: &str| {
        let attributes = format!("{{ordering = @gpu.ordering(relaxed), scope = @gpu.scope({scope})}}");
        ptx(&over(ty, &format!("%old = gpu.atomic_{op} {attributes} : ${ty}")))
    };
    assert_holds(&atomic("add(%x, %i, %a)", "i32", "system"), &["red.sys.global.add", ".target sm_60"], &[]);
    assert_holds(&atomic("cas(%x, %i, %a, %a)", "i32", "system"), &["atom.sys.global.cas"], &["membar"]);
    assert_holds(&atomic("add(%x, %i, %a)", "f32", "system"), &["red.sys.global.add.f32"], &["membar"]);
    assert_holds(&atomic("add(%x, %i, %a)", "i32", "device"), &[".target sm_52"], &[".sys"]);
}

#[test]
fn parameters_pass_as_words() {
    let text = ptx(&kernel("%a: $bool, %b: $i8, %c: $bf16, %d: $u64, %e: $f64, %f: !memref<4,arith.i8,host>", ""));
    let words = [".u32 param0", ".u32 param1", ".u32 param2", ".u64 param3", ".f64 param4", ".u64 param5"];
    assert_holds(&text, &words, &[]);
}

#[test]
fn launch_bounds_come_only_on_request() {
    let bounded = emit(&example("matmul"), Target::Ptx, EmitOptions { launch_bounds: true, ..EmitOptions::default() });
    assert_holds(&bounded, &[".maxntid 16, 16, 1"], &[]);
    assert_holds(&ptx(&example("matmul")), &[], &["ntid 16"]);
}

#[test]
fn any_file_name_stays_one_ascii_string() {
    let source = Source::new("größe \"1\"\\\n.choir", over("f32", "memref.store(%a, %x, %i)"));
    let listing = listing(&source, Target::Ptx, EmitOptions::default());
    assert_holds(listing.text(), &[".file 1 \"gr__e _1___.choir\"\n", ".loc 1 5 1\n"], &[]);
}

#[test]
fn entries_may_be_called_like_instructions_and_registers() {
    let names = ["add", "max", "params", "ret", "sm_80", "global", "tid", "_x", "r0", "L0", "main", "vprintf"];
    let store = "memref.store(%i, %x, %i)";
    ptx(&module(
        &names.map(|name| named_kernel(name, "%x: !memref<?,arith.index,device>, %i: $index", store)).concat(),
    ));
}

#[test]
fn floats_round_each_op_unless_fast_math_is_on() {
    let body = "%one = #1 : $f32
        %product = arith.mul(%a, %a) : $f32
        %root = arith.sqrt(%product) : $f32
        %inverse = arith.div(%one, %root) : $f32
        %sine = arith.sin(%inverse) : $f32
        %gate = arith.tanh(%sine) : $f32
        %ratio = arith.div(%gate, %a) : $f32
        memref.store(%ratio, %x, %i)";
    assert_holds(&ptx(&over("f32", body)), &["mul.rn.f32", "sqrt.rn.f32", "rcp.rn.f32", "div.rn.f32"], &["sin.approx"]);
    let fast = emit(&over("f32", body), Target::Ptx, EmitOptions { fast_math: true, ..for_arch(75) });
    assert_holds(
        &fast,
        &["mul.f32", "rsqrt.approx", "sin.approx", "tanh.approx", "div.approx", ".version 7.0"],
        &[".rn", " sqrt"],
    );
}

#[test]
fn fences_keep_their_scope() {
    for (scope, fence) in [("block", "membar.cta"), ("device", "membar.gl"), ("system", "membar.sys")] {
        let body = format!("gpu.fence() {{ordering = @gpu.ordering(seq_cst), scope = @gpu.scope({scope})}}");
        assert_holds(&ptx(&kernel("", &body)), &[fence], &[]);
    }
}

#[test]
fn cache_hints_reach_the_instructions_that_have_them() {
    let body = "%v = memref.load(%x, %i) {cache = @memref.cache(streaming)} : $f32
        %unused = memref.load(%x, %i) {cache = @memref.cache(volatile)} : $f32
        memref.store(%v, %x, %i) {cache = @memref.cache(last_use), eviction = @memref.eviction(first)}";
    assert_holds(&ptx(&over("f32", body)), &["ld.global.cs.f32", "ld.volatile.global.f32", "st.global.f32"], &[]);
    let newer = emit(&over("f32", body), Target::Ptx, for_arch(80));
    assert_holds(&newer, &["st.global.L1::evict_first.f32", ".version 7.4"], &[]);
}

#[test]
fn the_nvptx_ops_without_a_twin_have_instructions() {
    let body = "nvptx.bar.sync(%i)
        nvptx.bar.warp.sync.all()
        %s = nvptx.sin.approx.f32(%a) : $f32
        %c = nvptx.cos.approx.f32(%a) : $f32
        %f = nvptx.fma.rn.f32(%s, %c, %a) : $f32
        nvptx.st.global(%f, %x, %i)";
    assert_holds(
        &ptx(&over("f32", body)),
        &["bar.sync %r", "bar.warp.sync -1", "sin.approx", "cos.approx", "fma.rn"],
        &[],
    );
}

#[test]
fn a_wide_access_aligns_the_arrays_that_it_may_reach() {
    let body = "%tile = memref.alloc() : !memref<64,arith.i8,shared>
        %v = memref.load(%x, %i) : $vec16xi8
        memref.store(%v, %tile, %i)";
    assert_holds(&ptx(&over("i8", body)), &[".shared .align 16 .b8 __choir_shared0[64]", "st.shared.v4.b32"], &[]);
}

/// With and without the optimizer, since only without it do constants reach every operand of an instruction.
#[test]
fn every_type_assembles_as_parameter_constant_and_element() {
    let kernels = Type::arith_types().enumerate().map(|(number, ty)| {
        let (scalar, lanes) = ty.lanes().expect("a scalar or vector");
        let element = &ty.to_string()[1..];
        let (constant, widen) = if lanes == 1 { ("constant", "cast") } else { ("vec_constant", "splat") };
        let literal = if scalar == Scalar::Bool {
            "true"
        } else if scalar.is_float() {
            "-1:f64"
        } else {
            "-1:i64"
        };
        let (combine, fold) = if scalar == Scalar::Bool { ("xor", "xor") } else { ("div", "add") };
        let body = format!(
            "%c = arith.{constant}() properties({literal}) : {ty}
            %p = arith.{widen}(%a) : {ty}
            %all = #-1 : $i32
            %own = memref.alloca() : !memref<2,{element},local>
            memref.store(%c, %own, %i)
            %v = memref.load(%own, %i) : {ty}
            %w = arith.{combine}(%c, %c) : {ty}
            %s = gpu.shfl_sync(%all, %c, %all) {{mode = @gpu.shuffle_mode(up)}} : {ty}
            %r = gpu.warp_scan(%all, %c) {{inclusive = false, op = @gpu.warp_op({fold})}} : {ty}
            {}",
            ["p", "v", "w", "s", "r"].map(|value| format!("memref.store(%{value}, %x, %i)\n")).concat()
        );
        named_kernel(
            &format!("k{number}"),
            &format!("%x: !memref<?,{element},device>, %a: ${scalar}, %i: $index"),
            &body,
        )
    });
    let text = module(&kernels.collect::<String>());
    ptx(&text);
    emit(&text, Target::Ptx, EmitOptions { unoptimized: true, ..for_arch(80) });
}

#[test]
fn code_that_would_fault_still_assembles() {
    let body = "%zero = #0 : $i64
        %least = #-9223372036854775808 : $i64
        %q = arith.div(%least, %zero) : $i64
        %r = arith.rem(%a, %zero) : $i64
        %s = arith.shl(%q, %least) : $i64
        memref.store(%s, %x, %least)
        memref.store(%r, %x, %r)
        %far = memref.alloc(%i) {gpu.dynamic_shared_byte_offset = 4294967288:i64} : !memref<2,arith.i64,shared>
        memref.store(%r, %far, %least)
        gpu.cp_async_wait() {groups = 4294967295:i64}";
    ptx(&over("i64", body));
}

#[test]
fn a_loop_that_waits_on_memory_needs_independent_threads() {
    let waiting = |read: &str| {
        let test = "%busy = arith.cmp(%seen, %a) {predicate = @arith.predicate(ne)} : $bool";
        let regions = format!("{{\n^bb0:\n{read}\n{test}\nscf.condition(%busy)\n}} {{\n^bb0:\nscf.yield()\n}}");
        over("i32", &format!("scf.while() {regions}"))
    };
    let add = "= memref.atomic_rmw(%a, %x, %i) {kind = @memref.atomic_kind(add)} : $i32";
    let lock = waiting("%seen = memref.atomic_cas(%a, %a, %x, %i) : $i32");
    let volatile = waiting("%seen = memref.load(%x, %i) {cache = @memref.cache(volatile)} : $i32");
    for text in [&lock, &volatile, &waiting(&format!("%seen {add}"))] {
        assert_holds(&ptx(text), &[".target sm_70"], &[]);
    }
    assert_holds(&emit(&lock, Target::Ptx, for_arch(60)), &[".target sm_60"], &[]);
    let counting = waiting(&format!("%old {add}\n%seen = memref.load(%x, %i) : $i32"));
    assert_holds(&ptx(&counting), &[".target sm_52"], &[]);
}

#[test]
fn an_atomic_that_a_fence_can_follow_reads() {
    let fence = "gpu.fence() {ordering = @gpu.ordering(acquire), scope = @gpu.scope(device)}";
    for ty in ["i32", "u64", "f32", "f64"] {
        let add = format!("%old = memref.atomic_rmw(%a, %x, %i) {{kind = @memref.atomic_kind(add)}} : ${ty}");
        let looped = format!("scf.for(%i, %i, %i) {{\n^bb0(%n: $index):\n{fence}\n{add}\nscf.yield()\n}}");
        assert_holds(&ptx(&over(ty, &format!("{add}\n{fence}"))), &["atom.global.add"], &["red."]);
        assert_holds(&ptx(&over(ty, &looped)), &["atom.global.add"], &["red."]);
        assert_holds(&ptx(&over(ty, &format!("{fence}\n{add}"))), &["red.global.add"], &["atom."]);
    }
}

#[test]
fn a_swap_keeps_its_ordering() {
    for (ordering, expected) in [("acquire", "sf"), ("release", "fs"), ("acq_rel", "fsf"), ("seq_cst", "fsf")] {
        let swap = format!(
            "%old = memref.atomic_cas(%a, %a, %x, %i) {{ordering = @memref.fence_ordering({ordering})}} : $i32"
        );
        let text = over("i32", &swap);
        for (code, fence, swap) in
            [(ptx(&text), "membar.gl", ".cas."), (crate::msl(&text), "thread_fence", "compare_exchange")]
        {
            let step = |line: &str| line.contains(fence).then_some('f').or(line.contains(swap).then_some('s'));
            assert_eq!(code.lines().filter_map(step).collect::<String>(), expected, "{code}");
        }
    }
}

#[test]
fn chips_and_families_assemble_at_their_least_version() {
    let header = |arch: &str| {
        let options = EmitOptions { arch: Some(arch.parse().unwrap()), ..EmitOptions::default() };
        Source::new("a.choir", kernel("", "")).emit(Target::Ptx, options).unwrap().text().to_owned()
    };
    for (arch, version) in
        [("sm_100f", "8.8"), ("sm_101a", "8.6"), ("sm_103a", "8.8"), ("sm_120a", "8.7"), ("sm_121f", "8.8")]
    {
        assert_holds(&header(arch), &[&format!(".version {version}\n.target {arch}\n")], &[]);
        choir_tests::ptxas::assemble(&header(arch));
    }
    // Later than the assembler of these tests.
    assert_holds(&header("sm_110"), &[".version 9.0\n.target sm_110\n"], &[]);
}

#[test]
fn a_match_before_sm_70_is_a_loop_of_shuffles() {
    let text = over("i32", "%alike = gpu.match_any(%a) : $i32\nmemref.store(%alike, %x, %i)");
    assert_holds(&emit(&text, Target::Ptx, for_arch(60)), &["shfl.sync.idx", "vote.sync.ballot"], &["match."]);
}
