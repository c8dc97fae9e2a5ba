//! `choir equiv`

use std::collections::VecDeque;
use std::path::{Path, PathBuf};

use choir_compiler::analysis::diff::{Printed, corresponding_lines, diff};
use choir_compiler::diagnostic::{counted, excerpt};
use choir_compiler::ir::Type;
use choir_compiler::{FunctionId, Program, Span};
use clap::ValueEnum;
use rustc_hash::FxHashMap;

use super::input::Input;
use super::launch::{CPU, failure};
use super::progress::Progress;
use super::{Failure, Outcome, Status, terminal};
use crate::launch::equivalence::{Comparison, Side};
use crate::launch::{Device, Flags, Job, LaunchFlags, Request, Tolerances, VulkanFlags, function};
use crate::report::Format;

#[derive(clap::Args)]
pub(super) struct Args {
    /// The version that is taken to be right
    old: PathBuf,
    /// The version to hold to it
    new: PathBuf,
    #[command(flatten)]
    launch: LaunchFlags,
    #[command(flatten)]
    tolerances: Tolerances,
    /// Where to compare what the CPU finds alike and free of faults
    #[arg(long, value_enum, default_value_t)]
    device: Device,
    #[command(flatten)]
    vulkan: VulkanFlags,
}

struct Versions {
    inputs: [Input; 2],
    printed: [Printed; 2],
    flags: Flags,
}

pub(super) fn run(args: &Args) -> Outcome {
    args.vulkan.check(args.device)?;
    let [old, new] = [&args.old, &args.new].map(|path| Input::open(path, |_| {}));
    let inputs = [old?, new?];
    for input in &inputs {
        input
            .require_no_errors(Format::Human)
            .map_err(|_| format!("{} cannot be run until its errors are mended", input.shown()))?;
    }
    let printed = inputs.each_ref().map(|input| input.source.printed(None));
    if diff(&printed[0], &printed[1]).is_empty() {
        return terminal::print("identical after normalizing\n").map(|()| Status::Fine);
    }
    let mut flags = Flags::of(args.launch.clone(), args.tolerances);
    (flags.device, flags.vulkan) = (args.device, args.vulkan.clone());
    let versions = Versions { inputs, printed, flags };
    let statuses = versions.functions()?.into_iter().map(|pair| versions.compare(pair));
    // A status of 1 would say that they differ.
    let trouble = |failure| {
        if let Failure::Findings = failure {
            Failure::Trouble("they could not be compared".to_owned())
        } else {
            failure
        }
    };
    statuses.map(|status| status.map_err(trouble)).try_fold(Status::Fine, |worst, status| Ok(worst.max(status?)))
}

impl Versions {
    /// The one that `--entry` names, else all kernels, else all plain functions. Two lone ones may differ in name.
    fn functions(&self) -> Result<Vec<[FunctionId; 2]>, Failure> {
        let name = |side: usize, id| &self.inputs[side].source.summary(id).name;
        let [old, new] = self.inputs.each_ref().map(|input| {
            let (source, named) = (&input.source, self.flags.launch.entry.as_deref());
            match named.is_none() && source.entries().next().is_none() {
                true => function::plain(source).filter(|&id| source.function(id).body.is_some()).collect(),
                false => function::candidates(source, named),
            }
        });
        if let ([old], [new]) = (&old[..], &new[..]) {
            return Ok(vec![[*old, *new]]);
        }
        let lacks = |side: usize, name: &str| {
            format!("{} has no kernel or plain function `{}`", self.inputs[side].shown(), excerpt(name))
        };
        if old.is_empty() {
            let none = || format!("{} has no kernel; name a plain function with --entry", self.inputs[0].shown());
            return Err(self.flags.launch.entry.as_ref().map_or_else(none, |name| lacks(0, name)).into());
        }
        let partner = |old| {
            new.iter()
                .find(|&&new| name(1, new) == name(0, old))
                .map(|&new| [old, new])
                .ok_or_else(|| lacks(1, name(0, old)).into())
        };
        old.into_iter().map(partner).collect()
    }

    fn program(&self, side: usize, function: FunctionId) -> Result<Program, Failure> {
        let input = &self.inputs[side];
        function::program(&input.source, function).map_err(|why| input.fail(Format::Human, &why.diagnostics(CPU)))
    }

    fn compare(&self, functions: [FunctionId; 2]) -> Outcome {
        let ([old, new], programs) = (&self.inputs, [self.program(0, functions[0])?, self.program(1, functions[1])?]);
        let name = format!("@{}", excerpt(&programs[0].entry().name));
        let [before, after] = programs.each_ref().map(|program| {
            let list = |types: &[Type]| types.iter().map(ToString::to_string).collect::<Vec<_>>().join(", ");
            format!("({}) -> ({})", list(&program.entry().params), list(&program.entry().results))
        });
        if before != after {
            return Err(format!(
                "`{name}` has different signatures: {before} in {}, and {after} in {}",
                old.shown(),
                new.shown()
            )
            .into());
        }
        let failed = |error| failure(old, Format::Human, CPU, error);
        let [own, other] = [0, 1].map(|side| {
            Request::new(
                &self.inputs[side].source,
                &programs[side],
                &self.flags,
                self.inputs[side].folder(),
                Path::new(""),
            )
        });
        let own = own.map_err(failed)?;
        if let Some(sizes) = other.as_ref().ok().and_then(|other| own.block_conflict(other)) {
            let [before, after] = sizes.map(|[x, y, z]| format!("{x},{y},{z}"));
            let (old, new) = (old.shown(), new.shown());
            return Err(format!(
                "`{name}` has blocks of {before} in {old}, and of {after} in {new}; choose with `--block`"
            )
            .into());
        }
        let request = other.iter().fold(own, Request::or_like);
        let launches = Job::new(request, None).map_err(failed)?.hard_launches();

        let (progress, mut undefined) = (Progress::new("launches"), Vec::new());
        for (number, launch) in launches.iter().enumerate() {
            progress.show(number as u64, launches.len() as u64);
            let (mut comparison, mut device) =
                (launch.compare(&programs[1], [&old.source, &new.source]).map_err(failed)?, String::new());
            if matches!(comparison, Comparison::Alike) && self.flags.device != Device::Cpu {
                let on_gpu = launch
                    .compare_on_gpu(&programs[1], [0, 1].map(|side| (&*self.inputs[side].source, functions[side])));
                comparison = on_gpu.map_err(|(side, error)| {
                    failure(&self.inputs[side], Format::Human, self.flags.device.target(), error)
                })?;
                device = self.device_flag();
            }
            let difference = match comparison {
                Comparison::Alike => continue,
                Comparison::Undefined(fault) => {
                    undefined.push(*fault);
                    continue;
                }
                Comparison::Faults(fault) => {
                    format!("  only the second faults, at {}: {}\n", place(new, fault.span), fault.message)
                }
                Comparison::Differs { place, count, thread, sides } => self.describe(&place, count, thread, &sides),
            };
            progress.clear();
            let entry = shlex::try_quote(&programs[0].entry().name).unwrap_or_default();
            terminal::print(format!(
                "{name} differs with: --entry {entry} {}{device}\n{difference}",
                launch.seen_from(Path::new("")).spelled_with_seed()
            ))?;
            return Ok(Status::Findings);
        }
        progress.clear();
        if undefined.len() == launches.len() {
            old.report(Format::Human, &undefined[..1])?;
            return Err(format!(
                "`{name}` of {} faults in every launch that was tried; give one that suits it",
                old.shown()
            )
            .into());
        }
        let ([rtol, atol], tried) = (launches[0].tolerances(), counted(launches.len() - undefined.len(), "run"));
        let left_out = if undefined.is_empty() {
            String::new()
        } else {
            format!(" ({} more were left out, as the first version faults in them)", undefined.len())
        };
        let places = if self.flags.device == Device::Cpu {
            String::new()
        } else {
            format!(" on the CPU and with{}", self.device_flag())
        };
        terminal::print(format!(
            "{name}: no difference in {tried}{places}{left_out}, at rtol {rtol:e} and atol {atol:e}. That is a test, not a proof.\n"
        ))?;
        Ok(Status::Fine)
    }

    fn device_flag(&self) -> String {
        self.flags.device.to_possible_value().map(|it| format!(" --device {}", it.get_name())).unwrap_or_default()
    }

    fn describe(&self, element: &str, count: usize, thread: Option<String>, sides: &[Side; 2]) -> String {
        let others = if count > 1 { format!(", the first of {count} that differ,") } else { String::new() };
        let mut text =
            format!("  `{element}`{others} is {} in the first and {} in the second\n", sides[0].value, sides[1].value);
        let stores = sides.iter().zip(&self.inputs).filter_map(|(side, input)| Some(place(input, side.store?)));
        let stores: Vec<_> = stores.collect();
        if !stores.is_empty() {
            text += &format!("  written at {}\n", stores.join(" and "));
        }
        if let Some([(old_op, old), (new_op, new)]) = self.first_departure(sides) {
            let (source, line) = (&self.inputs[1].source, self.inputs[1].source.line_number(new_op));
            text += &format!(
                "  the first value to differ{} is {old} at {} and {new} at {}:\n",
                thread.map(|it| format!(" in {it}")).unwrap_or_default(),
                place(&self.inputs[0], old_op),
                place(&self.inputs[1], new_op)
            );
            text += &format!("    {}\n", excerpt(source.line(line - 1).unwrap_or_default().1.trim()));
        }
        text
    }

    /// Of the ops that both versions have, the first that gives the thread something else.
    fn first_departure<'a>(&self, sides: &'a [Side; 2]) -> Option<[(Span, &'a String); 2]> {
        let old_lines: FxHashMap<_, _> =
            corresponding_lines(&self.printed[0], &self.printed[1]).into_iter().map(|[old, new]| (new, old)).collect();
        let line = |side: usize, op| self.inputs[side].source.line_number(op);
        let mut earlier = FxHashMap::<u32, VecDeque<_>>::default();
        sides[0].trace.iter().for_each(|(op, value)| earlier.entry(line(0, *op)).or_default().push_back((*op, value)));
        sides[1].trace.iter().find_map(|(op, value)| {
            let old = earlier.get_mut(old_lines.get(&line(1, *op))?)?.pop_front()?;
            (old.1 != value).then_some([old, (*op, value)])
        })
    }
}

fn place(input: &Input, op: Span) -> String {
    format!("{}:{}", input.shown(), input.source.line_number(op))
}
