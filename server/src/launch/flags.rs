//! The flags of a run, on the command line or in a comment.

use std::path::PathBuf;

use choir_compiler::comments::block_size;
use clap::Parser;

use crate::report::Format;

/// What runs, and on what.
#[derive(Clone, Default, clap::Args)]
pub(crate) struct LaunchFlags {
    /// The kernel, if the file has several, or a plain function
    #[arg(long, value_name = "NAME")]
    pub(crate) entry: Option<String>,
    /// The number of blocks [default: all flags come from the kernel's `// choir: run` comment, else are made up]
    #[arg(long, value_name = "X[,Y[,Z]]", value_parser = block_size)]
    pub(super) grid: Option<[u32; 3]>,
    /// The threads in a block [default: the kernel's block size]
    #[arg(long, value_name = "X[,Y[,Z]]", value_parser = block_size)]
    pub(super) block: Option<[u32; 3]>,
    /// One for each parameter, in order or as %NAME=A: a literal, FILE.npy, [1,2,3], zeros:N, fill:V:N, iota:N,
    /// random:N, randn:N, bits:N, range:LO:HI:N or @BUFFER, where N may be a shape such as 2x97x64
    #[arg(long = "arg", value_name = "A", allow_hyphen_values = true)]
    pub(super) arguments: Vec<String>,
    /// Chooses the random values [default: 0]
    #[arg(long, value_name = "N")]
    pub(super) seed: Option<u64>,
    /// Stop when one block has taken this many steps: an op of a warp, or an access of a thread [default: 200000000]
    #[arg(long, value_name = "N")]
    pub(crate) max_steps: Option<u64>,
    /// How many blocks may run at once [default: one for each core]
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u16).range(1..=1024))]
    pub(super) jobs: Option<u16>,
}

#[derive(Clone, Copy, Default, clap::Args)]
pub(crate) struct Tolerances {
    /// How far a float may be from the expected one, relative to that [default: 1e-5]
    #[arg(long, value_name = "R", value_parser = tolerance)]
    pub(super) rtol: Option<f64>,
    /// How much further it may be [default: 1e-8]
    #[arg(long, value_name = "A", value_parser = tolerance)]
    pub(super) atol: Option<f64>,
}

#[derive(Clone, Default, clap::Args)]
pub(crate) struct Flags {
    #[command(flatten)]
    pub(crate) launch: LaunchFlags,
    /// Write each buffer as DIR/arg<i>.npy instead of showing the changed ones
    #[arg(long, value_name = "DIR")]
    pub(crate) out: Option<PathBuf>,
    /// Compare a buffer after the run with any form of --arg; I is %NAME, or a position from 0
    #[arg(long, value_name = "I=A", value_parser = expectation)]
    pub(super) expect: Vec<(String, String)>,
    #[command(flatten)]
    pub(super) tolerances: Tolerances,
    /// Print each value that the thread with this global index X[,Y[,Z]] computes
    #[arg(long, value_name = "THREAD", value_parser = thread)]
    pub(crate) trace: Option<[u32; 3]>,
    /// Do not look for races, unwritten memory, pending copies, absent lanes, wrapped addresses and new NaNs
    #[arg(long)]
    pub(super) no_sanitize: bool,
    /// Try this many orders of the blocks and their warps [default: 1]
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u32).range(1..))]
    pub(super) schedules: Option<u32>,
    #[arg(long, value_enum, default_value_t)]
    pub(crate) device: Device,
    #[command(flatten)]
    pub(crate) vulkan: VulkanFlags,
    /// Also run on the CPU, and fail if the device's buffers differ by more than --rtol and --atol
    #[arg(long)]
    pub(crate) compare: bool,
    #[arg(long, value_enum, default_value_t)]
    pub(crate) format: Format,
}

#[derive(Clone, Copy, Default, PartialEq, Eq, clap::ValueEnum)]
pub(crate) enum Device {
    /// This machine's cores, with the sanitizer
    #[default]
    Cpu,
    /// The first NVIDIA GPU, through its driver
    Cuda,
    /// A GPU of any vendor, through its Vulkan driver
    Vulkan,
}

#[derive(Clone, Default, clap::Args)]
pub(crate) struct VulkanFlags {
    /// The Vulkan device, by its number or a part of its name [default: the most capable]
    #[arg(long, value_name = "DEVICE")]
    pub(crate) gpu: Option<String>,
    /// Use the Vulkan device's subgroups as warps; they must then have 32 lanes
    #[arg(long)]
    pub(super) subgroups: bool,
}

impl VulkanFlags {
    /// Fails if one is given for another device.
    pub(crate) fn check(&self, device: Device) -> Result<(), String> {
        let is_idle = device != Device::Vulkan && (self.gpu.is_some() || self.subgroups);
        if is_idle { Err("`--gpu` and `--subgroups` need `--device vulkan`".to_owned()) } else { Ok(()) }
    }
}

fn expectation(text: &str) -> Result<(String, String), &'static str> {
    let is_key = |(key, _): &(&str, &str)| key.starts_with('%') || key.parse::<usize>().is_ok();
    let parts = text.split_once('=').filter(is_key).map(|(key, values)| (key.to_owned(), values.to_owned()));
    parts.ok_or("expected I=FILE.npy or `%NAME=[1,2,3]`, with I a parameter's position from 0")
}

fn tolerance(text: &str) -> Result<f64, &'static str> {
    text.parse().ok().filter(|value| (0.0..f64::INFINITY).contains(value)).ok_or("expected a number, zero or more")
}

/// A thread's `gpu.global_idx`, as `X[,Y[,Z]]`.
pub(crate) fn thread(text: &str) -> Result<[u32; 3], &'static str> {
    let position: Option<Vec<u32>> = text.split(',').map(|part| part.trim().parse().ok()).collect();
    let position =
        position.filter(|position| position.len() <= 3).ok_or("expected a global index such as `0` or `5,2`")?;
    Ok([0, 1, 2].map(|axis| position.get(axis).copied().unwrap_or(0)))
}

#[derive(Parser)]
#[command(name = "choir: run", no_binary_name = true, disable_help_flag = true)]
struct Words {
    #[command(flatten)]
    flags: Flags,
}

impl Flags {
    /// A comment runs the function below it. Where that happens and what it writes is never up to the file.
    pub(crate) const NOT_IN_COMMENTS: [&str; 6] = ["entry", "out", "format", "device", "gpu", "subgroups"];

    pub(crate) fn of(launch: LaunchFlags, tolerances: Tolerances) -> Flags {
        Flags { launch, tolerances, ..Flags::default() }
    }

    /// An error is one line.
    pub(crate) fn parse(words: &[String]) -> Result<Flags, String> {
        Words::try_parse_from(words).map(|words| words.flags).map_err(|error| {
            let text = error.to_string();
            let lines = text.trim_start_matches("error: ").lines().take_while(|line| !line.starts_with("Usage:"));
            let said = lines.map(str::trim).filter(|line| !line.is_empty() && !line.starts_with("For more"));
            said.collect::<Vec<_>>().join(" ")
        })
    }

    /// Takes from a comment what these flags leave open, other than arguments and expectations.
    pub(super) fn over(self, comment: &Flags) -> Flags {
        let (own, other) = (self.launch, &comment.launch);
        let launch = LaunchFlags {
            grid: own.grid.or(other.grid),
            block: own.block.or(other.block),
            seed: own.seed.or(other.seed),
            max_steps: own.max_steps.or(other.max_steps),
            jobs: own.jobs.or(other.jobs),
            ..own
        };
        Flags {
            launch,
            tolerances: Tolerances {
                rtol: self.tolerances.rtol.or(comment.tolerances.rtol),
                atol: self.tolerances.atol.or(comment.tolerances.atol),
            },
            trace: self.trace.or(comment.trace),
            no_sanitize: self.no_sanitize || comment.no_sanitize,
            schedules: self.schedules.or(comment.schedules),
            ..self
        }
    }
}
