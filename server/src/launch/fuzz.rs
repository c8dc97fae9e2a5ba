//! Launches and questions, made by mutating sound ones, get an answer or a sentence, and never a panic.

use std::ops::ControlFlow;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::path::Path;

use choir_compiler::Source;
use choir_runtime::kernel::Options;
use fastrand::Rng;

use super::question::Reader;
use super::{Device, Job, Lines, Request, VulkanFlags, Watcher};

const KERNEL: &str = r#"builtin.module() {
^bb0:
// choir: buffer x = iota:2x4
func.func() {kernel = #attr<func.kernel>, sym_name = #attr<func.sym_name>("k")} {
^bb0(%x: !memref<?,arith.f32,device>, %y: !memref<?,arith.vec2xi64,device>, %a: !arith.f16, %n: !arith.i8):
%i = gpu.global_idx() {dim = #attr<gpu.dim>("x")} : !arith.index
%one = arith.constant() properties(1:i64) : !arith.i8
scf.for(%one, %n, %one) {
^bb0(%7: !arith.i8):
%v = memref.load(%y, %7) : !arith.vec2xi64
memref.store(%v, %y, %i)
%p = arith.cast(%a) : !arith.f32
memref.store(%p, %x, %i)
scf.yield()
}
func.return()
}
}
"#;

const LAUNCHES: [&str; 4] = [
    "--grid 2 --block 4 --arg @x --arg iota:8 --arg 1.5 --arg 3",
    "--grid 1,2,1 --block 2,2 --arg %n=-2 --arg %a=nan --arg %x=range:-1:2.5:2x4 --arg '%y=[1, 2,3,0xff]' --seed 7",
    "--grid 1 --block 8 --arg randn:8 --arg fill:-9:8 --arg -inf --arg 2 --expect %x=random:8 --rtol 1e-3 --atol 0",
    "--arg bits:4 --arg range:0:9:3 --block 3 --expect 1=zeros:3 --trace 1,0,0 --schedules 2 --no-sanitize // note",
];
const QUESTIONS: [&str; 5] = ["block=1,lane<4,%p=1.5", "thread.x>=0x2, warp!=1", "%7@9==true", "%x[1,3]", "%v@10"];
const PIECES: &str =
    "-|--|=|==|<|!|,|:|x|.|e|%|@|[|]|'|\"|\\| |0x|é|\u{feff}|\0|nan|inf|true|block.z|%y|%i|--arg |range:|fill:";
const NUMBERS: &str = "0|1|-1|3|127|128|255|1025|1e39|1e-320|4294967295|4294967296|9223372036854775807|\
    -9223372036854775808|18446744073709551615|18446744073709551616|170141183460469231731687303715884105727";

fn mutated(rng: &mut Rng, samples: &[&str]) -> String {
    let mut text: Vec<char> = samples[rng.usize(..samples.len())].chars().collect();
    for _ in 0..rng.u32(1..=3) {
        let start = rng.usize(..=text.len());
        let one_of = |rng: &mut Rng, list: &str| rng.choice(Vec::from_iter(list.split('|'))).unwrap().to_owned();
        let (range, new) = match (rng.u32(..4), (start..text.len()).find(|&at| text[at].is_ascii_digit())) {
            (0 | 1, Some(digit)) => (digit..digit + 1, one_of(rng, NUMBERS)),
            (2, _) => {
                let other = samples[rng.usize(..samples.len())];
                (start..start, other.chars().skip(rng.usize(..other.len())).take(rng.usize(..24)).collect())
            }
            _ => (start..rng.usize(start..=text.len().min(start + 4)), one_of(rng, PIECES)),
        };
        text.splice(range, new.chars());
    }
    text.into_iter().collect()
}

/// Whether a word could ask for a buffer or a grid that is allowed, but takes seconds.
fn is_costly(text: &str) -> bool {
    let size = |word: &str| {
        word.split(|c: char| !c.is_ascii_digit())
            .filter_map(|it| it.parse().ok())
            .fold(1f64, |all, one: f64| all * one.max(1.0))
    };
    text.split(' ').any(|word| (1e4..=4294967296.0).contains(&size(word)) && word.contains([':', ',', 'x']))
}

fn job(source: &Source, words: &str) -> Option<Job> {
    let program = source.program("k").unwrap();
    let request = Request::of_words(source, &program, words, Device::Cpu, &VulkanFlags::default(), Path::new(""));
    Job::new(request.ok()?, None).ok()
}

/// `attempt` tells whether it took the text, as some must be.
fn fuzz(samples: &[&str], attempt: impl Fn(&str) -> bool) {
    let count = std::env::var("CHOIR_SEEDS").map_or(2000, |count| count.parse().unwrap());
    let taken = (0..count).filter(|&seed| {
        let text = mutated(&mut Rng::with_seed(seed), samples);
        catch_unwind(AssertUnwindSafe(|| attempt(&text))).unwrap_or_else(|_| panic!("seed {seed}: {text:?}"))
    });
    assert!(taken.count() as u64 > count / 50);
}

#[test]
fn launches() {
    let source = Source::new("k.choir", KERNEL);
    fuzz(&LAUNCHES, |words| {
        let Some(job) = (!is_costly(words)).then(|| job(&source, words)).flatten() else { return false };
        let is_small = job.kernel.launch().grid.iter().all(|&blocks| blocks < 10);
        is_small
            && job.request.flags.schedules < Some(10)
            && job.run(Watcher::default()).is_ok_and(|run| !job.summary(&run).is_empty())
    });
}

#[test]
fn questions() {
    let source = Source::new("k.choir", KERNEL);
    let (job, options) = (job(&source, LAUNCHES[0]).unwrap(), Options::default());
    let (run, lines) = (job.run(Watcher::default()).unwrap(), Lines::new(&source, &job.request.program));
    let reader = Reader { program: &job.request.program, lines: &lines };
    fuzz(&QUESTIONS, |text| {
        let [pick, condition] = if text.contains(['=', '<', '>']) { ["%p", text] } else { [text, "lane=0"] };
        let printed =
            reader.pick(pick).and_then(|pick| Ok((pick, reader.condition(condition)?))).map(|(pick, condition)| {
                job.kernel.print(&run, (&[pick], &condition), &options, &mut |_| ControlFlow::Continue(())).is_ok()
            });
        printed == Ok(true)
            || job.scalars_of(text).is_ok_and(|scalars| job.kernel.why(&run, scalars, None, &options).is_ok())
    });
}
