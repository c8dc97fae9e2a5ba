//! Runs two versions of a function on one launch and on harder variants of it, in search of a difference.

use std::path::PathBuf;

use choir_compiler::diagnostic::Diagnostic;
use choir_compiler::ir::{Scalar, eval};
use choir_compiler::{Analysis, FunctionId, Program, Span};
use choir_runtime::kernel::{Error, Outcome, Takes, Thread, Traced};

use super::request::Given;
use super::{Job, Request, Watcher, outputs, presented};

/// Of a thread's values, so many are compared.
const LONGEST_TRACE: usize = 1 << 20;

/// One version's part in a difference.
pub(crate) struct Side {
    pub(crate) value: String,
    /// The op that wrote it.
    pub(crate) store: Option<Span>,
    /// What the thread that wrote it computed, in order.
    pub(crate) trace: Vec<(Span, String)>,
}

pub(crate) enum Comparison {
    Alike,
    /// The old version faults, so the launch says nothing.
    Undefined(Box<Diagnostic>),
    /// Only the new one does.
    Faults(Box<Diagnostic>),
    Differs {
        place: String,
        count: usize,
        thread: Option<String>,
        sides: [Side; 2],
    },
}

impl Job {
    /// Its own launch first. Lengths stay, since only the kernel's author knows how they depend on the scalars.
    pub(crate) fn hard_launches(&self) -> Vec<Request> {
        let mut own = self.request.clone();
        own.expected.clear();
        let changed = |texts: &[(usize, String)], seed: usize| {
            let mut request = own.clone();
            for (position, text) in texts {
                request.arguments[*position] = Some(Given { text: text.clone(), folder: PathBuf::new() });
            }
            request.flags.launch.seed = Some(own.flags.launch.seed.unwrap_or(0).wrapping_add(seed as u64));
            request
        };
        let (mut buffers, mut scalars) = (Vec::new(), Vec::new());
        for (parameter, given) in own.parameters.iter().zip(own.arguments.iter().flatten()) {
            let position = parameter.position;
            match parameter.takes {
                // Counters and flags must start at zero, and a named buffer may be given twice.
                Takes::Buffer { scalar, .. } if !given.text.starts_with('@') => {
                    let extents: Vec<_> = self.shape(position).0.iter().map(u64::to_string).collect();
                    buffers.push((position, scalar, extents.join("x"), given.text.starts_with("zeros:")));
                }
                Takes::Buffer { .. } => {}
                Takes::Scalar(scalar) => {
                    scalars.extend(hard_scalars(scalar, &given.text).into_iter().map(|text| (position, text)))
                }
            }
        }
        let inputs = |form: &str, wanted: fn(Scalar) -> bool| {
            let chosen = buffers.iter().filter(|&&(_, scalar, _, is_zeroed)| wanted(scalar) && !is_zeroed);
            chosen.map(|(position, _, shape, _)| (*position, format!("{form}:{shape}"))).collect::<Vec<_>>()
        };
        let signed_floats = inputs("randn", Scalar::is_float);
        let mut variants = vec![
            signed_floats.clone(),
            inputs("randn", |_| true),
            [signed_floats.clone(), inputs("bits", Scalar::is_int)].concat(),
            inputs("range:-1000:1000", Scalar::is_float),
            inputs("bits", Scalar::is_float),
        ];
        variants.extend(scalars.into_iter().map(|scalar| [signed_floats.clone(), vec![scalar]].concat()));
        for (position, scalar, shape, is_zeroed) in &buffers {
            let forms: &[&str] = match (scalar.is_float(), is_zeroed) {
                (true, false) => &["fill:inf", "fill:-inf", "fill:nan", "zeros"],
                (true, true) => &["randn"],
                (false, false) => &["bits", "zeros"],
                (false, true) => &[],
            };
            variants.extend(forms.iter().map(|form| vec![(*position, format!("{form}:{shape}"))]));
        }
        variants.retain(|texts| !texts.is_empty());
        variants.dedup();
        let variants = variants.iter().enumerate().map(|(number, texts)| changed(texts, number + 1));
        [own.clone()].into_iter().chain(variants).collect()
    }
}

/// Sizes become ragged and smaller, so that they still fit their buffers.
fn hard_scalars(scalar: Scalar, given: &str) -> Vec<String> {
    let mut texts: Vec<String> = match given.parse::<i128>() {
        _ if scalar == Scalar::Bool => vec!["true".into(), "false".into()],
        _ if scalar.is_float() => ["-1.75", "0", "1000", "inf"].map(str::to_owned).into(),
        size => {
            let (size, least) =
                (size.unwrap_or(8), if scalar.is_signed() { -(1i128 << (scalar.bits() - 1)) } else { 0 });
            let smaller =
                [size - 1, size - 6, size / 2 + 1, 1, 0].into_iter().filter(|smaller| (0..size).contains(smaller));
            smaller.chain([-3, least].into_iter().filter(|_| least < 0)).map(|number| number.to_string()).collect()
        }
    };
    texts.retain(|text| text != given);
    texts.dedup();
    texts
}

impl Request {
    /// With its seed, as `choir run` takes them.
    pub(crate) fn spelled_with_seed(&self) -> String {
        let seed = self.flags.launch.seed.filter(|&seed| seed != 0);
        self.spelled() + &seed.map(|seed| format!(" --seed {seed}")).unwrap_or_default()
    }

    /// The block sizes that the two versions state, if they differ and no `--block` decides.
    pub(crate) fn block_conflict(&self, other: &Request) -> Option<[[u32; 3]; 2]> {
        let is_open = self.flags.launch.block.is_none() && other.flags.launch.block.is_none();
        Some([self.block()?, other.block()?]).filter(|[own, other]| is_open && own != other)
    }

    /// This launch of both versions. `new` has the same parameters.
    fn of_both(&self, new: &Program) -> [Request; 2] {
        let mut shared = self.clone();
        shared.flags.launch.block = self.block().or(new.entry().block_size(None));
        [shared.clone(), Request { program: new.clone(), ..shared }]
    }

    /// On the device that its flags name, which shows buffers alone. An error comes with the version that met it.
    pub(crate) fn compare_on_gpu(
        &self,
        new: &Program,
        sources: [(&Analysis, FunctionId); 2],
    ) -> Result<Comparison, (usize, Error)> {
        let requests = self.of_both(new);
        let [old, new] = [0, 1].map(|side| {
            let (analysis, entry) = sources[side];
            let run = |job: Job| job.run_on_gpu(analysis, entry, Watcher::default()).map(|(_, run)| (job, run));
            Job::new(requests[side].clone(), None).and_then(run).map_err(|error| (side, error))
        });
        let runs = [&old?, &new?];
        Ok(first_mismatch(runs, self.tolerances()).map_or(
            Comparison::Alike,
            |Mismatch { parameter, scalar, count, values }| {
                let sides = values.map(|value| Side { value, store: None, trace: Vec::new() });
                Comparison::Differs { place: runs[0].0.element(parameter, scalar), count, thread: None, sides }
            },
        ))
    }

    pub(crate) fn compare(&self, new: &Program, analyses: [&Analysis; 2]) -> Result<Comparison, Error> {
        let mut runs = Vec::new();
        for (request, analysis) in self.of_both(new).into_iter().zip(analyses) {
            let failed = if runs.is_empty() { Comparison::Undefined } else { Comparison::Faults };
            let job = Job::new(request, None)?;
            if let Some(refusal) = job.refusal() {
                return Ok(failed(refusal.into()));
            }
            let mut run = job.run(Watcher::default())?;
            let mut found = presented(analysis, std::mem::take(&mut run.findings)).into_iter();
            if let Some(fault) = found.find(Diagnostic::is_error) {
                return Ok(failed(fault.into()));
            }
            runs.push((job, run));
        }
        difference([&runs[0], &runs[1]], self.tolerances())
    }
}

fn difference(runs: [&(Job, Outcome); 2], tolerances: [f64; 2]) -> Result<Comparison, Error> {
    let [(job, old), (_, new)] = runs;
    let differ = |(a, b): &(&Traced, &Traced)| {
        let mut lanes = a.lanes().1.iter().zip(b.lanes().1);
        lanes.any(|(&a_bits, &b_bits)| outputs::error(a.lanes().0, [b_bits, a_bits], tolerances).is_some())
    };
    if let Some((position, (a, b))) = old.returned.iter().zip(&new.returned).enumerate().find(|(_, pair)| differ(pair))
    {
        let thread = job.kernel.launch().locate([0; 3]).ok();
        let sides = [side(runs[0], a.to_string(), None, thread)?, side(runs[1], b.to_string(), None, thread)?];
        return Ok(Comparison::Differs { place: format!("result {position}"), count: 1, thread: None, sides });
    }
    let Some(Mismatch { parameter, scalar, count, values }) = first_mismatch(runs, tolerances) else {
        return Ok(Comparison::Alike);
    };
    let [old_writer, new_writer] =
        runs.map(|(job, run)| job.kernel.writer(run, (parameter, scalar), &job.options(Watcher::default())));
    let writers = [old_writer?, new_writer?];
    let thread = writers[1].or(writers[0]).map(|writer| writer.thread);
    let [old, new] =
        [0, 1].map(|which| side(runs[which], values[which].clone(), writers[which].map(|writer| writer.span), thread));
    let (place, thread) = (job.element(parameter, scalar), thread.map(|thread| job.kernel.launch().describe(thread)));
    Ok(Comparison::Differs { place, count, thread, sides: [old?, new?] })
}

/// The first scalar that two runs left different, with the count of such in its buffer.
struct Mismatch {
    parameter: usize,
    scalar: usize,
    count: usize,
    values: [String; 2],
}

fn first_mismatch(runs: [&(Job, Outcome); 2], tolerances: [f64; 2]) -> Option<Mismatch> {
    (0..runs[0].0.request.parameters.len()).find_map(|parameter| {
        let [Some(a), Some(b)] = runs.map(|(job, run)| job.kernel.buffer(parameter, Some(run))) else { return None };
        let mut wrong =
            (0..a.count()).filter(|&at| outputs::error(a.scalar(), [b.get(at), a.get(at)], tolerances).is_some());
        let scalar = wrong.next()?;
        let values = [a, b].map(|buffer| eval::display(a.scalar(), buffer.get(scalar)));
        Some(Mismatch { parameter, scalar, count: 1 + wrong.count(), values })
    })
}

fn side(
    (job, run): &(Job, Outcome),
    value: String,
    store: Option<Span>,
    thread: Option<Thread>,
) -> Result<Side, Error> {
    let mut trace = Vec::new();
    if let Some(thread) = thread {
        job.kernel.trace(run, thread, &job.options(Watcher::default()), &mut |span, values: &[Traced]| {
            let shown = || values.iter().map(Traced::to_string).collect::<Vec<_>>().join(", ");
            trace.extend((trace.len() < LONGEST_TRACE).then(|| (span, shown())));
        })?;
    }
    Ok(Side { value, store, trace })
}
