//! The files of `tests/cases`, whose comments state inputs and outputs. docs/testing.md describes the comments.

use std::fs;

use choir_compiler::ir::{Scalar, Type, eval};
use choir_compiler::{Source, Target};
use choir_runtime::kernel::dynamic_shared_bytes;
use choir_tests::launch::{Arg, Launch};
use choir_tests::{located, metal, project_root};

use crate::everywhere::{GPUS, Judge, Suite, check, emit, optimized, unoptimized};
use crate::judges::{nearly, within_steps};

/// What a buffer that is given no values starts with, cut to its type.
const UNWRITTEN: u64 = 0x5555_5555_5555_5555;

fn comments(text: &str) -> impl Iterator<Item = (&str, &str)> {
    text.lines().filter_map(|line| line.trim().strip_prefix("// ")?.split_once(": "))
}

/// Every file, or those whose names contain `CHOIR_CASE`.
pub(crate) fn files() -> Vec<(String, String)> {
    let wanted = std::env::var("CHOIR_CASE").unwrap_or_default();
    let entries = fs::read_dir(project_root().join("tests/cases")).unwrap().map(Result::unwrap);
    let named =
        entries.map(|entry| (entry.file_name().into_string().unwrap(), fs::read_to_string(entry.path()).unwrap()));
    let mut files: Vec<_> = named.filter(|(name, _)| name.contains(&wanted)).collect();
    files.sort();
    files
}

fn value(ty: Scalar, word: &str) -> u64 {
    match word.strip_prefix("0x") {
        Some(hex) => u64::from_str_radix(hex, 16).unwrap(),
        None if ty.is_float() => eval::from_f64(ty, word.parse().unwrap_or_else(|_| panic!("`{word}` is no float"))),
        None => word.parse::<i128>().unwrap_or_else(|_| panic!("`{word}` is no integer")) as u64 & ty.mask(),
    }
}

fn values(ty: Scalar, list: &str) -> Vec<u64> {
    let expand = |word: &str| {
        let (item, repeats) = word.split_once('*').unwrap_or((word, "1"));
        let once = match item.split_once("..") {
            Some((first, end)) => {
                (first.parse::<i64>().unwrap()..end.parse().unwrap()).map(|n| value(ty, &n.to_string())).collect()
            }
            None => vec![value(ty, item)],
        };
        once.repeat(repeats.parse().unwrap())
    };
    list.split_whitespace().flat_map(expand).collect()
}

fn extent(text: &str) -> [u32; 3] {
    let mut sizes = text.split(',').map(|size| size.parse().unwrap());
    [(); 3].map(|()| sizes.next().unwrap_or(1))
}

/// `lines` are a `launch` comment and those that follow it.
fn launch(source: &Source, lines: &[(&str, &str)]) -> (Launch, Judge) {
    let [entry, "grid", grid, "block", block] = lines[0].1.split_whitespace().collect::<Vec<_>>()[..] else {
        panic!("expected `launch: KERNEL grid X block X`, found `{}`", lines[0].1)
    };
    let program = source.program(entry).unwrap_or_else(|errors| panic!("{}", located(source, &errors)));
    let kernel = program.inlined().unwrap();
    let mut stated = 0;
    let (mut args, mut expected) = (Vec::new(), Vec::new());
    for &param in &kernel.region().args {
        let (name, ty) = (kernel.values.name(param), kernel.values.ty(param));
        let element = ty.as_memref().map_or(ty, |memref| &memref.element).lanes().unwrap().0;
        let [given, wanted] = ["given", "expect"].map(|verb| {
            let lists: Vec<_> = lines.iter().filter(|line| line.0 == format!("{verb} {name}")).collect();
            stated += lists.len();
            (!lists.is_empty()).then(|| lists.iter().flat_map(|line| values(element, line.1)).collect::<Vec<_>>())
        });
        let before = given.or_else(|| Some(vec![UNWRITTEN & element.mask(); wanted.as_ref()?.len()]));
        let before = before.unwrap_or_else(|| panic!("nothing is stated of {name} in @{entry}"));
        let arg = |values: Vec<u64>| match ty {
            Type::MemRef(_) => Arg::Buffer(element, values),
            _ => Arg::Scalar(element, values[0]),
        };
        expected.push(arg(wanted.unwrap_or(before.clone())));
        args.push(arg(before));
    }
    let statements = lines.iter().filter(|line| line.0.starts_with("given %") || line.0.starts_with("expect %"));
    assert_eq!(stated, statements.count(), "a comment on @{entry} names no parameter");
    assert_ne!(args, expected, "the launch of @{entry} expects no change");
    let steps = lines.iter().find(|line| line.0 == "ulp").map_or(0, |line| line.1.parse().unwrap());
    let dynamic_shared_bytes = dynamic_shared_bytes(&kernel) as u32;
    let launch =
        Launch { entry: entry.to_owned(), grid: extent(grid), block: extent(block), args, dynamic_shared_bytes };
    (launch, nearly(expected, move |ty, expected, found| within_steps(ty, expected, found, steps)))
}

fn suite((name, text): (String, String)) -> Option<Suite> {
    let source = Source::new(&name, &text);
    let comments: Vec<_> = comments(&text).collect();
    let groups = comments.chunk_by(|_, next| next.0 != "launch").filter(|group| group[0].0 == "launch");
    let launches: Vec<_> = groups.map(|group| launch(&source, group)).collect();
    let is_refused = |target: &Target| comments.iter().any(|line| line.0 == format!("{} refuses", target.word()));
    let targets: Vec<_> = GPUS.iter().copied().filter(|target| !is_refused(target)).collect();
    assert!(!launches.is_empty() || targets.len() < GPUS.len(), "{name} tests nothing");
    (!launches.is_empty()).then_some(Suite { name, text, targets, launches })
}

#[test]
fn launches_give_the_stated_outputs() {
    check(&files().into_iter().filter_map(suite).collect::<Vec<_>>(), &[optimized(), unoptimized()]);
}

/// The sanitizer misses some undefined behaviour, such as reading memory as another type. An optimizer acts on it.
#[test]
fn msl_survives_an_optimizing_compiler() {
    let suites: Vec<_> =
        files().into_iter().filter_map(suite).filter(|suite| suite.targets.contains(&Target::Msl)).collect();
    let outputs: Vec<_> = suites.iter().map(|suite| emit(&suite.source(), Target::Msl, optimized()).unwrap()).collect();
    let program = metal::Program::build(outputs.iter().map(String::as_str), &["-O2", "-fno-sanitize=all"]);
    let failures = |(file, suite): (usize, &Suite)| suite.failures("MSL at -O2", |launch| program.run(file, launch));
    assert_eq!(suites.iter().enumerate().flat_map(failures).collect::<Vec<_>>(), [""; 0]);
}

#[test]
fn outputs_and_refusals_hold_the_stated_text() {
    let mut failures = Vec::new();
    for (name, text) in files() {
        let source = Source::new(&name, &text);
        for (key, words) in comments(&text) {
            let Some((target, verb)) = key.split_once(' ').and_then(|(word, verb)| Some((word.parse().ok()?, verb)))
            else {
                continue;
            };
            let output = emit(&source, target, optimized());
            let holds = match verb {
                "has" => output.as_ref().is_ok_and(|output| output.contains(words)),
                "lacks" => output.as_ref().is_ok_and(|output| !output.contains(words)),
                "refuses" => {
                    output.as_ref().is_err_and(|errors| errors.contains("cannot express") && errors.contains(words))
                }
                _ => panic!("{name}: unknown comment `{key}`"),
            };
            if !holds {
                failures
                    .push(format!("{name}: `{key}: {words}` is false of\n{}", output.unwrap_or_else(|errors| errors)));
            }
        }
    }
    assert!(failures.is_empty(), "{}", failures.join("\n"));
}
