//! The real figures, from NVIDIA's assembler.

use std::io::{self, ErrorKind};
use std::process::{Command, Output};

use choir_compiler::machine::Options;
use rustc_hash::FxHashMap;

#[derive(Debug, Default, PartialEq, Eq)]
pub(super) struct Figures {
    pub(super) registers: u32,
    /// What its spill stores write, so a slot that is used twice counts twice.
    pub(super) spill_bytes: u64,
    pub(super) stack_bytes: u64,
    /// Static only.
    pub(super) shared_bytes: u64,
}

/// By kernel name. There are none if ptxas is not on PATH.
pub(super) fn figures(ptx: &str, options: Options) -> Result<FxHashMap<String, Figures>, String> {
    match assemble(ptx, options) {
        Ok(done) if done.status.success() => Ok(parse(&String::from_utf8_lossy(&done.stderr))),
        Ok(done) => {
            let log = String::from_utf8_lossy(&done.stderr);
            Err(format!(
                "ptxas failed, so there are only estimates: {}",
                log.lines().next().unwrap_or("it gave no message")
            ))
        }
        Err(error) if error.kind() == ErrorKind::NotFound => Ok(FxHashMap::default()),
        Err(error) => Err(format!("cannot run ptxas, so there are only estimates: {error}")),
    }
}

fn assemble(ptx: &str, options: Options) -> io::Result<Output> {
    let folder = tempfile::tempdir().map_err(io::Error::other)?;
    let path = folder.path().join("kernels.ptx");
    std::fs::write(&path, ptx)?;
    let mut ptxas = Command::new("ptxas");
    ptxas.args(["-v", &format!("-arch={}", options.arch)]);
    ptxas.args(options.register_limit.map(|limit| format!("-maxrregcount={limit}")));
    ptxas.arg(&path).arg("-o").arg(path.with_extension("cubin")).output()
}

fn parse(log: &str) -> FxHashMap<String, Figures> {
    let kernel = |part: &str| {
        let number = |unit: &str| part.split_once(unit)?.0.rsplit(' ').next()?.parse::<u64>().ok();
        let figures = Figures {
            registers: number(" registers")?.min(255) as u32,
            spill_bytes: number(" bytes spill stores").unwrap_or(0),
            stack_bytes: number(" bytes stack frame").unwrap_or(0),
            shared_bytes: number(" bytes smem").unwrap_or(0),
        };
        Some((part.split('\'').next()?.to_owned(), figures))
    };
    log.split("Compiling entry function '").skip(1).filter_map(kernel).collect()
}
