//! What a stopped thread can see, as a tree of text.

use std::ops::Range;

use choir_compiler::diagnostic::excerpt;
use choir_compiler::ir::{Name, Space};
use choir_runtime::kernel::inspect::{self, ArrayView, Pick, Stop};
use choir_runtime::kernel::{Traced, subscript};

use super::Session;
use crate::launch::Watcher;
use crate::launch::answer::{StepText, step_texts};
use crate::launch::question::{flattened, subscripted};

/// A longer stretch of an array is cut into parts.
const MOST_CHILDREN: usize = 128;
const PREVIEWED: usize = 6;

/// Something that has children. Give [`Session::children`] the ones that the user opens.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) enum Node {
    /// Those of a frame.
    Values(usize),
    Arrays(Space),
    /// A value of a frame across the warp.
    Lanes(usize, Pick),
    Elements(usize, Range<usize>),
}

#[derive(Clone, Debug)]
pub(crate) struct Variable {
    /// For a value or an element, also what [`Session::evaluate`] and [`Session::why`] take.
    pub(crate) name: String,
    pub(crate) value: String,
    /// Empty for a lane or a part of an array.
    pub(crate) ty: String,
    pub(crate) children: Option<Node>,
}

impl Variable {
    fn leaf(name: String, value: &Traced) -> Variable {
        Variable { name, value: value.to_string(), ty: value.type_name(), children: None }
    }
}

/// What an expression names.
enum Named {
    Value(Pick),
    /// An array and a position in it.
    Element(usize, usize),
}

impl Session {
    fn stop(&self) -> Result<&Stop, String> {
        self.debugger.stop().ok_or_else(|| "the launch is not stopped; step back, or start it again".to_owned())
    }

    /// Each with its title: the values, then the kinds of memory that the kernel has.
    pub(crate) fn scopes(&self, frame: usize) -> Vec<(&'static str, Node)> {
        let arrays = self.stop().map(Stop::arrays).unwrap_or_default();
        let kinds = [("Shared memory", Space::Shared), ("Local memory", Space::Local), ("Buffers", Space::Device)];
        let present = kinds.into_iter().filter(|&(_, space)| arrays.iter().any(|array| array.space == space));
        [("Values", Node::Values(frame))]
            .into_iter()
            .chain(present.map(|(title, it)| (title, Node::Arrays(it))))
            .collect()
    }

    /// Values come the latest first.
    pub(crate) fn children(&self, node: &Node) -> Result<Vec<Variable>, String> {
        let stop = self.stop()?;
        Ok(match node {
            &Node::Values(frame) => {
                stop.variables(frame).into_iter().map(|each| variable(stop, frame, None, each)).collect()
            }
            &Node::Arrays(space) => {
                let arrays = stop.arrays().into_iter().enumerate().filter(|(_, array)| array.space == space);
                arrays.map(|(number, array)| whole(stop, &array.name, number)).collect()
            }
            Node::Lanes(frame, pick) => {
                let lane = |(lane, value)| {
                    let value = if let Some(inspect::Variable::Value(value)) = value {
                        value.to_string()
                    } else {
                        "inactive".to_owned()
                    };
                    Variable { name: format!("lane {lane}"), value, ty: String::new(), children: None }
                };
                stop.lanes(*frame, pick)?.into_iter().enumerate().map(lane).collect()
            }
            Node::Elements(array, range) => elements(stop, *array, range.clone()),
        })
    }

    /// `%x`, `%x@94`, or an element such as `%tile[5]`, `%o[1,2]` or `%tile[%i]`.
    pub(crate) fn evaluate(&self, frame: usize, text: &str) -> Result<Variable, String> {
        let stop = self.stop()?;
        Ok(match self.named(frame, text)? {
            Named::Value(pick) => variable(stop, frame, Some(&pick), stop.variable(frame, &pick)?),
            Named::Element(array, index) => elements(stop, array, index..index + 1).swap_remove(0),
        })
    }

    /// How it got its value, as `choir run --why` tells it.
    pub(crate) fn why(&self, frame: usize, text: &str, depth: Option<usize>) -> Result<Vec<StepText>, String> {
        let (stop, options) = (self.stop()?, self.job.options(Watcher::default()));
        let steps = match self.named(frame, text)? {
            Named::Value(pick) => stop.why(frame, &pick, depth, &options),
            Named::Element(array, index) => stop.why_element(array, index, depth, &options),
        };
        let texts = step_texts(&steps.map_err(|error| error.to_string())?, &self.lines, |thread| self.describe(thread));
        if texts.is_empty() { Err(format!("nothing has written `{}` so far", text.trim())) } else { Ok(texts) }
    }

    fn named(&self, frame: usize, text: &str) -> Result<Named, String> {
        let Some((name, coordinates)) = subscripted(text) else { return self.reader().pick(text).map(Named::Value) };
        let (stop, pick) = (self.stop()?, self.reader().pick(name)?);
        let elsewhere = |why| stop.arrays().iter().position(|array| array.name == pick.name).ok_or(why);
        let array = match stop.variable(frame, &pick) {
            Ok(inspect::Variable::Array(_, array)) => array,
            Ok(inspect::Variable::Value(_)) => return Err(format!("`{name}` is no memref")),
            Err(why) => elsewhere(why)?,
        };
        let coordinate = |text: &&str| {
            let number = if text.starts_with('%') { self.evaluate(frame, text)?.value } else { (*text).to_owned() };
            number.parse().map_err(|_| format!("expected an index from 0, found `{}`", excerpt(&number)))
        };
        let coordinates: Vec<u64> = coordinates.iter().map(coordinate).collect::<Result<_, String>>()?;
        Ok(Named::Element(array, flattened(name, &stop.arrays()[array].shape, &coordinates)?))
    }
}

fn variable(stop: &Stop, frame: usize, pick: Option<&Pick>, variable: inspect::Variable) -> Variable {
    match variable {
        inspect::Variable::Array(name, array) => whole(stop, &name, array),
        inspect::Variable::Value(value) => {
            let pick = pick.cloned().unwrap_or_else(|| Pick { name: value.name.clone(), ops: None });
            Variable { children: Some(Node::Lanes(frame, pick)), ..Variable::leaf(value.name.to_string(), &value) }
        }
    }
}

fn whole(stop: &Stop, name: &Name, array: usize) -> Variable {
    let ArrayView { scalar, lanes, shape, .. } = stop.arrays().swap_remove(array);
    let extents: Vec<String> = shape.iter().map(u64::to_string).collect();
    let ty =
        format!("{} x {}{scalar}", extents.join("x"), if lanes > 1 { format!("vec{lanes}x") } else { String::new() });
    Variable { ty, ..part(stop, name.to_string(), array, 0..shape.iter().product::<u64>() as usize) }
}

fn part(stop: &Stop, name: String, array: usize, range: Range<usize>) -> Variable {
    let first = stop.elements(array, range.start..range.end.min(range.start + PREVIEWED));
    let shown = first.iter().map(Traced::to_string).chain((range.len() > PREVIEWED).then(|| "...".to_owned()));
    let value = format!("[{}]", shown.collect::<Vec<_>>().join(", "));
    Variable { name, value, ty: String::new(), children: Some(Node::Elements(array, range)) }
}

fn elements(stop: &Stop, array: usize, range: Range<usize>) -> Vec<Variable> {
    let Some(ArrayView { name, shape, .. }) = stop.arrays().into_iter().nth(array) else { return Vec::new() };
    let at = |index: usize| subscript(&shape, index as u64);
    if range.len() <= MOST_CHILDREN {
        let values = range.clone().zip(stop.elements(array, range));
        return values.map(|(index, value)| Variable::leaf(format!("{name}[{}]", at(index)), &value)).collect();
    }
    // Whole rows where there are few enough of them.
    let rows = (1..shape.len())
        .map(|axis| shape[axis..].iter().product::<u64>() as usize)
        .filter(|&row| row > 1 && row < range.len());
    let length =
        rows.chain((1..7).map(|power| 1 << (5 * power))).find(|&length| range.len().div_ceil(length) <= MOST_CHILDREN);
    let length = length.unwrap_or(range.len());
    let parts = range.clone().step_by(length).map(|start| start..range.end.min(start + length));
    parts.map(|range| part(stop, format!("[{}] to [{}]", at(range.start), at(range.end - 1)), array, range)).collect()
}
