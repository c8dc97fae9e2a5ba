//! Writes ops as text, and knows which values and arrays are in scope.

use std::fmt::{self, Display, Write};

use choir_compiler::ir::{Scalar, eval};
use fastrand::Rng;

use super::Features;
use super::control::Helper;
use crate::samples;

/// A scalar has one lane.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) struct Ty {
    pub(super) scalar: Scalar,
    pub(super) lanes: u8,
}

impl From<Scalar> for Ty {
    fn from(scalar: Scalar) -> Ty {
        Ty { scalar, lanes: 1 }
    }
}

impl Display for Ty {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.lanes {
            1 => write!(f, "!arith.{}", self.scalar),
            lanes => write!(f, "!arith.vec{lanes}x{}", self.scalar),
        }
    }
}

#[derive(Clone)]
pub(super) struct Value {
    pub(super) name: String,
    pub(super) ty: Ty,
    /// The same in every thread of a block.
    pub(super) uniform: bool,
}

impl Value {
    pub(super) fn declaration(&self) -> String {
        format!("{}: {}", self.name, self.ty)
    }
}

/// The part of an array that a thread may use freely: `length` elements from `start`, all initialized.
#[derive(Clone)]
pub(super) struct Memory {
    pub(super) name: String,
    pub(super) ty: String,
    pub(super) element: Scalar,
    pub(super) space: &'static str,
    pub(super) start: Option<Value>,
    /// A power of two that divides `start`.
    pub(super) length: u64,
    pub(super) writable: bool,
}

impl Memory {
    pub(super) fn new(name: String, element: Scalar, size: Option<u64>, space: &'static str) -> Memory {
        let ty = format!("!memref<{},arith.{element},{space}>", size.map_or("?".to_owned(), |size| size.to_string()));
        Memory { name, ty, element, space, start: None, length: size.unwrap_or(0), writable: true }
    }

    pub(super) fn window(self, start: Option<Value>, length: u64) -> Memory {
        Memory { start, length, ..self }
    }

    pub(super) fn read_only(self) -> Memory {
        Memory { writable: false, ..self }
    }

    pub(super) fn declaration(&self) -> String {
        format!("{}: {}", self.name, self.ty)
    }
}

/// The state of the function being written.
#[derive(Default)]
pub(super) struct Frame {
    pub(super) text: String,
    pub(super) depth: usize,
    /// Each with whether an op uses it.
    pub(super) values: Vec<(Value, bool)>,
    pub(super) memories: Vec<Memory>,
    /// Whether all threads of the block are here together.
    pub(super) converged: bool,
    /// The function's result types, if it may return early from here.
    pub(super) returns: Option<Vec<Ty>>,
    /// The thread's number in its block. Only the kernel has this and the next two.
    pub(super) thread: Option<Value>,
    pub(super) hash: Option<(Memory, Value)>,
    /// A buffer that all threads update with one kind of atomic.
    pub(super) bins: Option<(Memory, &'static str)>,
}

impl Frame {
    pub(super) fn function_text(&self, header: &str, params: &[String]) -> String {
        format!("{header} {{\n      ^bb0({}):\n{}    }}\n", params.join(", "), self.text)
    }
}

pub(super) struct Writer<'a> {
    pub(super) rng: Rng,
    pub(super) features: &'a Features,
    pub(super) entry: String,
    pub(super) frame: Frame,
    pub(super) helpers: Vec<Helper>,
    pub(super) helper_text: String,
    pub(super) block_threads: u64,
    pub(super) shared_arrays: usize,
    pub(super) dynamic_shared_bytes: u32,
    types: Vec<Ty>,
    names: usize,
}

pub(super) fn joined(items: impl IntoIterator<Item: Display>) -> String {
    items.into_iter().map(|item| item.to_string()).collect::<Vec<_>>().join(", ")
}

/// An enum attribute as a dictionary of its own.
pub(super) fn attribute(key: &str, name: &str, payload: impl Display) -> String {
    format!(" {{{key} = #attr<{name}>(\"{payload}\")}}")
}

impl<'a> Writer<'a> {
    pub(super) fn new(mut rng: Rng, features: &'a Features, entry: String, scalars: &[Scalar], threads: u64) -> Self {
        let mut types: Vec<Ty> = scalars.iter().chain(scalars).map(|&scalar| scalar.into()).collect();
        types.extend([Scalar::Bool, Scalar::Index].map(Ty::from));
        for &scalar in scalars.iter().take(if features.vectors { 2 } else { 0 }) {
            let lanes = rng.choice([2, 2, 2, 4, 4, 4, 8, 16]).filter(|&lanes| scalar.has_vector(lanes));
            types.extend(lanes.map(|lanes| Ty { scalar, lanes }));
        }
        Writer {
            rng,
            features,
            entry,
            frame: Frame { converged: true, ..Frame::default() },
            helpers: Vec::new(),
            helper_text: String::new(),
            block_threads: threads,
            shared_arrays: 0,
            dynamic_shared_bytes: 0,
            types,
            names: 0,
        }
    }

    pub(super) fn one_in(&mut self, count: u32) -> bool {
        self.rng.u32(..count) == 0
    }

    pub(super) fn choose<T: Clone>(&mut self, items: &[T]) -> T {
        items[self.rng.usize(..items.len())].clone()
    }

    /// One of the kernel's types that passes the test, else `i32`.
    pub(super) fn type_where(&mut self, test: impl Fn(Ty) -> bool) -> Ty {
        let fitting: Vec<Ty> = self.types.iter().copied().filter(|&ty| test(ty)).collect();
        self.rng.choice(fitting).unwrap_or(Scalar::I32.into())
    }

    pub(super) fn any_type(&mut self) -> Ty {
        self.type_where(|_| true)
    }

    pub(super) fn scalar_type(&mut self) -> Scalar {
        self.type_where(|ty| ty.lanes == 1).scalar
    }

    pub(super) fn fresh_name(&mut self) -> String {
        self.names += 1;
        format!("%v{}", self.names)
    }

    pub(super) fn line(&mut self, text: impl Display) {
        let _ = writeln!(self.frame.text, "{:indent$}{text}", "", indent = 8 + 4 * self.frame.depth);
    }

    /// A value that is not in scope yet.
    pub(super) fn fresh(&mut self, ty: Ty, uniform: bool) -> Value {
        Value { name: self.fresh_name(), ty, uniform }
    }

    pub(super) fn reveal(&mut self, values: &[Value]) {
        self.frame.values.extend(values.iter().map(|value| (value.clone(), false)));
    }

    pub(super) fn define(&mut self, ty: Ty, uniform: bool) -> Value {
        let value = self.fresh(ty, uniform);
        self.reveal(std::slice::from_ref(&value));
        value
    }

    /// Takes a value out of scope, because it may differ between targets.
    pub(super) fn hide(&mut self, value: &Value) {
        self.frame.values.retain(|known| known.0.name != value.name);
    }

    /// Writes an op up to where its regions would start. `operands` are names, and `attributes` starts with a space.
    pub(super) fn header(&mut self, name: &str, operands: &[&str], attributes: &str, results: &[Value], end: &str) {
        for (value, used) in &mut self.frame.values {
            *used |= operands.contains(&value.name.as_str());
        }
        let op = format!("{name}({}){attributes}", operands.join(", "));
        if results.is_empty() {
            return self.line(format_args!("{op}{end}"));
        }
        let (names, types) = (results.iter().map(|result| &result.name), results.iter().map(|result| result.ty));
        self.line(format_args!("{} = {op} : {}{end}", joined(names), joined(types)));
    }

    /// An op without results.
    pub(super) fn effect(&mut self, name: &str, operands: &[&str], attributes: &str) {
        self.header(name, operands, attributes, &[], "");
    }

    /// An op whose result may differ between threads, whatever its operands.
    pub(super) fn varying(&mut self, name: &str, operands: &[&str], attributes: &str, ty: Ty) -> Value {
        let result = self.define(ty, false);
        self.header(name, operands, attributes, std::slice::from_ref(&result), "");
        result
    }

    pub(super) fn arith(&mut self, name: &str, operands: &[&Value], attributes: &str, ty: Ty) -> Value {
        let result = self.define(ty, operands.iter().all(|operand| operand.uniform));
        let names: Vec<_> = operands.iter().map(|operand| operand.name.as_str()).collect();
        self.header(&format!("arith.{name}"), &names, attributes, std::slice::from_ref(&result), "");
        result
    }

    pub(super) fn constant(&mut self, ty: Ty, bits: u64) -> Value {
        let property = format!(" properties({})", samples::literal(ty.scalar, bits & ty.scalar.mask()));
        self.arith(if ty.lanes == 1 { "constant" } else { "vec_constant" }, &[], &property, ty)
    }

    pub(super) fn float_constant(&mut self, ty: Ty, value: f64) -> Value {
        self.constant(ty, eval::from_f64(ty.scalar, value))
    }

    pub(super) fn binary(&mut self, name: &str, a: &Value, b: &Value) -> Value {
        self.arith(name, &[a, b], "", a.ty)
    }

    pub(super) fn with_number(&mut self, name: &str, a: &Value, bits: u64) -> Value {
        let b = self.constant(a.ty, bits);
        self.binary(name, a, &b)
    }

    pub(super) fn compare(&mut self, predicate: &str, a: &Value, b: &Value) -> Value {
        self.arith("cmp", &[a, b], &attribute("predicate", "arith.predicate", predicate), Scalar::Bool.into())
    }

    pub(super) fn select(&mut self, condition: &Value, if_true: &Value, if_false: &Value) -> Value {
        self.arith("select", &[condition, if_true, if_false], "", if_true.ty)
    }

    /// A value in scope, more likely a recent one.
    pub(super) fn value_where(&mut self, test: impl Fn(&Value) -> bool) -> Option<Value> {
        let fitting: Vec<_> = self.frame.values.iter().map(|known| &known.0).filter(|value| test(value)).collect();
        let reach = if self.rng.bool() { fitting.len().min(4) } else { fitting.len() };
        self.rng.choice(fitting.into_iter().rev().take(reach)).cloned()
    }

    /// The position of a thread in its block, or of a block in the grid, as one number.
    pub(super) fn linear_index(&mut self, position: &str, extent: &str) -> Value {
        let mut linear = self.launch_index(position, "z");
        for dim in ["y", "x"] {
            let (size, at) = (self.launch_index(extent, dim), self.launch_index(position, dim));
            let scaled = self.binary("mul", &linear, &size);
            linear = self.binary("add", &scaled, &at);
        }
        linear
    }

    pub(super) fn launch_index(&mut self, name: &str, dim: &str) -> Value {
        let result = self.define(Scalar::Index.into(), !matches!(name, "thread_idx" | "global_idx"));
        let dim = attribute("dim", "gpu.dim", dim);
        self.header(&format!("gpu.{name}"), &[], &dim, std::slice::from_ref(&result), "");
        result
    }
}
