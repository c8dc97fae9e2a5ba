//! Makes up what a launch lacks: a few blocks, ragged sizes, and buffers as long as the accesses reach.
//!
//! Small launches are tried until one shows none of the faults that a wrong guess would cause.

use std::path::PathBuf;
use std::sync::atomic::AtomicBool;

use choir_compiler::Program;
use choir_compiler::diagnostic::codes::{
    ARITHMETIC_FAULT, BUFFER_RACE, DIVERGENT_BARRIER, MISALIGNED_ACCESS, OUT_OF_BOUNDS, SHARED_RACE, STEP_LIMIT,
    UNINITIALIZED_READ,
};
use choir_compiler::ir::view::{IndexOp, View};
use choir_compiler::ir::{Dim, Scalar};
use choir_runtime::kernel::inspect::Reach;
use choir_runtime::kernel::{Error, Kernel, Options, Takes};
use rustc_hash::FxHashSet;

use super::request::{Given, Request};

const MOST_TRIES: usize = 24;
const STEPS_OF_A_TRY: u64 = 1 << 21;
const LONGEST_BUFFER: u64 = 1 << 22;
/// A buffer's values may steer the accesses to the others, so lengths take some rounds to settle.
const ROUNDS: usize = 4;

#[derive(Clone, Copy, PartialEq, Eq)]
struct Guess {
    grid: [u32; 3],
    block: [u32; 3],
    /// For every integer.
    size: u64,
}

impl Request {
    /// The flags of a launch that suits the function, to stand after `// choir: run`. What the request gives is kept.
    pub(crate) fn fitted_flags(&self, cancel: Option<&AtomicBool>) -> Result<String, Error> {
        Ok(self.fitted(cancel)?.spelled())
    }

    pub(super) fn fitted(&self, cancel: Option<&AtomicBool>) -> Result<Request, Error> {
        let options = Options { max_steps: STEPS_OF_A_TRY, cancel, ..Options::default() };
        let mut best: Option<(usize, Request)> = None;
        for guess in self.guesses() {
            let (faults, request) = self.settle(guess, &options)?;
            if best.as_ref().is_none_or(|&(fewest, _)| faults < fewest) {
                best = Some((faults, request));
            }
            if faults == 0 {
                break;
            }
        }
        Ok(best.expect("at least one guess").1)
    }

    pub(crate) fn spelled(&self) -> String {
        let extents = |flag: &str, extents: Option<[u32; 3]>| {
            let extents = extents.filter(|_| self.program.entry().kind.is_entry())?;
            let used = extents.iter().rposition(|&extent| extent > 1).unwrap_or(0) + 1;
            Some(format!("{flag} {}", extents[..used].iter().map(u32::to_string).collect::<Vec<_>>().join(",")))
        };
        let arguments = self.parameters.iter().zip(self.arguments.iter().flatten()).map(|(parameter, given)| {
            format!("--arg {}={}", parameter.name, shlex::try_quote(&given.text).unwrap_or_default())
        });
        let shape = [extents("--grid", self.flags.launch.grid), extents("--block", self.block())];
        shape.into_iter().flatten().chain(arguments).collect::<Vec<_>>().join(" ")
    }

    /// The likeliest first.
    fn guesses(&self) -> Vec<Guess> {
        if !self.program.entry().kind.is_entry() {
            return vec![Guess { grid: [1; 3], block: [1; 3], size: 7 }];
        }
        let [in_block, in_grid] = used_axes(&self.program);
        let blocks = match (self.block(), in_block) {
            (Some(block), _) => vec![block],
            (None, [_, _, true]) => vec![[4, 4, 4], [16, 16, 1], [64, 1, 1], [256, 1, 1]],
            (None, [_, true, _]) => vec![[16, 16, 1], [8, 8, 1], [32, 4, 1], [32, 8, 1], [32, 32, 1], [64, 1, 1]],
            (None, _) => [64, 32, 128, 256, 512, 1024].map(|threads| [threads, 1, 1]).to_vec(),
        };
        let spread = [0, 1, 2].map(|axis| if in_grid[axis] { [3, 2, 2][axis] } else { 1 });
        let is_sized = self.parameters.iter().zip(&self.arguments).any(|(parameter, given)| {
            given.is_none() && matches!(parameter.takes, Takes::Scalar(scalar) if scalar.is_int())
        });
        let mut guesses = Vec::new();
        for grid in [spread, [spread[0], 1, 1], [1; 3]] {
            for &block in &blocks {
                let threads = u64::from(grid[0]) * u64::from(block[0]);
                let sizes = [threads.saturating_sub(5).max(3), threads, 64, 256];
                for &size in &sizes[..if is_sized { sizes.len() } else { 1 }] {
                    let guess = Guess { grid, block, size };
                    guesses.extend((!guesses.contains(&guess) && guesses.len() < MOST_TRIES).then_some(guess));
                }
            }
        }
        guesses
    }

    /// The launch for a guess, and how many of its faults may be the guess's.
    fn settle(&self, guess: Guess, options: &Options) -> Result<(usize, Request), Error> {
        let (mut reaches, mut faults) = (vec![None; self.parameters.len()], 0);
        let mut request = self.guessed(guess, &reaches);
        for _ in 0..ROUNDS {
            let setup = request.setup().map_err(Error::Launch)?;
            let (reached, findings) = Kernel::new(&self.program, setup)?.reaches(options)?;
            let launch_faults =
                [OUT_OF_BOUNDS, MISALIGNED_ACCESS, ARITHMETIC_FAULT, BUFFER_RACE, DIVERGENT_BARRIER, STEP_LIMIT];
            // A kernel that fills its shared memory with one block size leaves gaps or overlaps with another.
            let may_blame_launch = |code| {
                launch_faults.contains(&code)
                    || self.block().is_none() && [UNINITIALIZED_READ, SHARED_RACE].contains(&code)
            };
            faults = findings.iter().filter(|found| may_blame_launch(found.diagnostic.code)).count();
            reaches = reached.into_iter().map(Some).collect();
            let tried = std::mem::replace(&mut request, self.guessed(guess, &reaches));
            if tried.spelled() == request.spelled() {
                break;
            }
        }
        Ok((faults, request))
    }

    fn guessed(&self, guess: Guess, reaches: &[Option<Reach>]) -> Request {
        let mut request = self.clone();
        (request.flags.launch.grid, request.flags.launch.block) = (Some(guess.grid), Some(guess.block));
        for ((parameter, given), reach) in self.parameters.iter().zip(&mut request.arguments).zip(reaches) {
            let text = match parameter.takes {
                Takes::Scalar(Scalar::Bool) => "true".to_owned(),
                Takes::Scalar(scalar) if scalar.is_float() => "0.5".to_owned(),
                Takes::Scalar(scalar) => guess.size.min(scalar.mask() / 2).to_string(),
                Takes::Buffer { lanes, least, .. } => {
                    let reached = reach.map_or(4096, |reach| reach.scalars.div_ceil(lanes as u64));
                    // Counters and flags start at zero, and so does what is only written.
                    let is_input = reach.is_some_and(|reach| reach.is_loaded && !reach.has_atomics);
                    let count = if least > 0 { least } else { reached.clamp(1, LONGEST_BUFFER) };
                    format!("{}:{count}", if is_input { "random" } else { "zeros" })
                }
            };
            given.get_or_insert(Given { text, folder: PathBuf::new() });
        }
        request
    }
}

/// The axes along which it uses a thread's place in its block, and those for a block's place in the grid.
fn used_axes(program: &Program) -> [[bool; 3]; 2] {
    let mut axes = [[false; 3]; 2];
    for function in program.functions() {
        let mut used = FxHashSet::default();
        function.walk(&mut |op| used.extend(op.operands.iter().copied()));
        function.walk(&mut |op| {
            let (dim, levels): (Dim, _) = match op.view() {
                View::Index(IndexOp::ThreadIdx(read)) => (read.dim, 0..1),
                View::Index(IndexOp::GlobalIdx(read)) => (read.dim, 0..2),
                View::Index(IndexOp::BlockIdx(read)) => (read.dim, 1..2),
                _ => return,
            };
            levels.for_each(|level| axes[level][dim.of([0, 1, 2])] |= used.contains(&op.result()));
        });
    }
    axes
}
