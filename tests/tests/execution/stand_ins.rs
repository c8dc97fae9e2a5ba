//! The PTX interpreter and the Metal runner notice wrong code. Otherwise the other tests would prove little.

use choir_compiler::ir::Scalar;
use choir_tests::launch::{Arg, Launch};
use choir_tests::{metal, ptx};

fn launch() -> Launch {
    Launch::linear("k", 1, 2, vec![Arg::Buffer(Scalar::I32, vec![0x7fff_ffff, 7, 8, 9])])
}

fn run_ptx(body: &str) -> Result<Vec<Arg>, String> {
    let text = format!(
        ".version 7.0\n.target sm_80\n.address_size 64\n.visible .entry k(.param .u64 param0)\n{{\n\
         .reg .pred %p;\n.reg .b32 %r<2>;\n.reg .b64 %rd;\n.shared .align 4 .b8 tile[4];\n\
         ld.param.u64 %rd, [param0];\nmov.u32 %r0, %tid.x;\nsetp.eq.u32 %p, %r0, 0;\n{body}\n}}\n"
    );
    ptx::Module::assemble(&text).run(&launch())
}

#[test]
fn the_interpreter_stops_at_wrong_ptx() {
    for (body, complaint) in [
        ("brev.b32 %r1, %r0;", "unknown instruction `brev"),
        ("add.sat.s32 %r1, %r0, %r0;", "unknown instruction `add.sat"),
        ("ld.global.u32 %r1, [%rd+16];", "out of bounds"),
        ("ld.global.v2.u32 {%r0, %r1}, [%rd+4];", "not aligned"),
        ("@%p bar.sync 0;\n@!%p bar.warp.sync 3;", "wait forever"),
        ("bar.warp.sync 1;", "not in its own mask"),
    ] {
        let error = run_ptx(body).unwrap_err();
        assert!(error.contains(complaint), "{body}: {error}");
    }
}

#[test]
fn a_copy_lands_only_at_its_wait() {
    let copied = |groups: u32| {
        let body = format!(
            "@!%p ret;\ncp.async.ca.shared.global [tile], [%rd+4], 4;\ncp.async.commit_group;\n\
             cp.async.wait_group {groups};\nld.shared.u32 %r1, [tile];\nst.global.u32 [%rd], %r1;"
        );
        run_ptx(&body).unwrap()[0].values()[0]
    };
    assert_eq!(copied(0), 7);
    assert_ne!(copied(1), 7);
}

#[test]
fn the_runner_stops_at_wrong_msl() {
    let rows = [
        ("x[1] = x[0] + 1;", "signed integer overflow"),
        ("x[1] = int(float(x[0]));", "outside the range"),
        ("x[0] = ((device int2*)&x[1])[0].x;", "misaligned"),
        ("x[4] = 0;", "a write outside a buffer"),
        ("x[0] = metal::simd_shuffle_up(1, ushort(lane));", "not uniform"),
        (
            "if (lane) metal::threadgroup_barrier(metal::mem_flags::mem_none);\n\
             else metal::threadgroup_barrier(metal::mem_flags::mem_none);",
            "different barriers",
        ),
    ];
    let head = "\nkernel void k(device int* x [[buffer(0)]], uint lane [[thread_index_in_simdgroup]])";
    let files = rows.map(|(body, _)| format!("{head}\n{{\n{body}\n}}\n"));
    let program = metal::Program::build(files.iter().map(String::as_str), &[]);
    for (file, (body, complaint)) in rows.into_iter().enumerate() {
        let error = program.run(file, &launch()).unwrap_err();
        assert!(error.contains(complaint), "{body}: {error}");
    }
}
