//! What is known of a view before anything runs: the memory beneath it, and how an index is carried there.

use rustc_hash::{FxHashMap, FxHashSet};

use super::layout::Layout;
use crate::ir::diagnostic::Refusal;
use crate::ir::view::ControlOp;
use crate::ir::{Function, Op, OpKind, Region, Space, Value, Values};

/// How many forms one memref may have. Each access through it is written out for each.
const MOST_FORMS: usize = 16;
const MOST_LAYOUTS: usize = 32;

/// Element i lies at `offset + scale * layouts(i)` in the root. The offset may be known only at run time.
#[derive(Clone, PartialEq, Eq, Hash)]
pub(super) struct Form {
    pub(super) root: Value,
    /// The outermost last.
    pub(super) layouts: Vec<Layout>,
    /// Through a `memref.view`, the bytes of an element; otherwise 1.
    pub(super) scale: u64,
}

impl Form {
    pub(super) fn whole(root: Value) -> Form {
        Form { root, layouts: Vec::new(), scale: 1 }
    }

    /// That of the view which `op` takes of this one, and the constant that it adds to the offset.
    pub(super) fn viewed_by(&self, op: &Op, values: &Values) -> Result<(Form, u64), Refusal> {
        let (mut form, view, refuse) = (self.clone(), values.memref(op.result()), |reason| Refusal::of(op, reason));
        let kind_of = |space: Space| if space.is_global() { Space::Device } else { space };
        if kind_of(view.space) != kind_of(values.memref(op.operands[0]).space) {
            return Err(refuse("a view lies in the memory of its source; give its type the same space"));
        }
        if op.kind == OpKind::View {
            form.scale = view.element.bytes().unwrap_or(1).into();
            let reason = "its base is strided, so the bytes of an element lie apart; take the view first";
            return if form.layouts.is_empty() { Ok((form, 0)) } else { Err(refuse(reason)) };
        }
        let mut layout = Layout::of(op).map_err(refuse)?;
        let added = if form.layouts.is_empty() { std::mem::take(&mut layout.offset) * form.scale } else { 0 };
        if layout.offset != 0 || !layout.is_consecutive() {
            form.layouts.push(layout);
        }
        if form.layouts.len() > MOST_LAYOUTS {
            return Err(refuse(&format!(
                "over {MOST_LAYOUTS} strided views lie one on another; take this one of the memory beneath"
            )));
        }
        Ok((form, added))
    }
}

pub(super) fn is_view(op: &Op) -> bool {
    matches!(op.kind, OpKind::View | OpKind::Subview | OpKind::Transpose)
}

/// Whether values pass through the op from one region to another.
pub(super) fn carries(op: &Op) -> bool {
    matches!(op.kind, OpKind::If | OpKind::For | OpKind::While | OpKind::Yield | OpKind::Condition)
}

/// Whether a view or a known global is an operand of an op that passes `test`.
pub(super) fn reaches(function: &Function, test: impl Fn(&Op) -> bool) -> bool {
    let (mut aliases, mut found) = (FxHashSet::default(), false);
    function.walk(&mut |op| {
        if is_view(op) || op.kind == OpKind::GetGlobal && !function.globals.is_empty() {
            aliases.insert(op.result());
        }
        found |= test(op) && op.operands.iter().any(|operand| aliases.contains(operand));
    });
    found
}

pub(super) fn may_cross_a_call(function: &Function) -> bool {
    let crosses = |op: &Op| matches!(op.kind, OpKind::Call | OpKind::Return);
    let is_memref = |value: &Value| function.values.ty(*value).as_memref().is_some();
    let passes_memref = |op: &Op| crosses(op) && op.operands.iter().chain(&op.results).any(is_memref);
    function.has_derived_ops
        && (reaches(function, crosses) || reaches(function, carries) && function.region().any(&passes_memref))
}

/// The forms that each memref may have, where views pass through branches and loops.
#[derive(Default)]
pub(super) struct Possible {
    /// A memref that is not here is a root.
    forms: FxHashMap<Value, Vec<Form>>,
    /// For each root, the bits that are set in some constant that is added to an offset into it.
    pub(super) offset_bits: FxHashMap<Value, u64>,
    /// The roots of what is carried.
    pub(super) carried: FxHashSet<Value>,
    has_grown: bool,
}

impl Possible {
    /// `globals` gives the root of each `memref.get_global`.
    pub(super) fn of(body: &Region, values: &Values, globals: &FxHashMap<Value, Value>) -> Result<Possible, Refusal> {
        let forms = globals.iter().map(|(&value, &root)| (value, vec![Form::whole(root)])).collect();
        let mut possible = Possible { forms, has_grown: true, ..Possible::default() };
        body.walk(&mut |op| {
            let defined = op.regions.iter().flat_map(|region| &region.args).chain(&op.results);
            let memrefs =
                defined.filter(|&&value| (carries(op) || is_view(op)) && values.ty(value).as_memref().is_some());
            possible.forms.extend(memrefs.map(|&value| (value, Vec::new())));
        });
        while std::mem::take(&mut possible.has_grown) {
            possible.region(body, values)?;
        }
        Ok(possible)
    }

    pub(super) fn get(&self, memref: Value) -> Vec<Form> {
        self.forms.get(&memref).cloned().unwrap_or_else(|| vec![Form::whole(memref)])
    }

    fn add(&mut self, op: &Op, memref: Value, form: Form) -> Result<(), Refusal> {
        let known = self.forms.entry(memref).or_default();
        if !known.contains(&form) {
            known.push(form);
            self.has_grown = true;
        }
        if known.len() > MOST_FORMS {
            let reason = format!(
                "a memref here may be any of over {MOST_FORMS} different views; carry an index instead, and take the view where it is used"
            );
            return Err(Refusal::of(op, reason));
        }
        Ok(())
    }

    fn region(&mut self, region: &Region, values: &Values) -> Result<(), Refusal> {
        for op in &region.ops {
            for source in op.operands.first().filter(|_| is_view(op)).map(|&it| self.get(it)).unwrap_or_default() {
                let (form, added) = source.viewed_by(op, values)?;
                *self.offset_bits.entry(form.root).or_default() |= added;
                self.add(op, op.result(), form)?;
            }
            for inner in &op.regions {
                self.follow_flows(op, values)?;
                self.region(inner, values)?;
            }
            self.follow_flows(op, values)?;
        }
        Ok(())
    }

    fn follow_flows(&mut self, op: &Op, values: &Values) -> Result<(), Refusal> {
        let (Some(control), mut pairs) = (ControlOp::of(op), Vec::new()) else { return Ok(()) };
        control.flows(|sources, targets| pairs.extend(sources.iter().zip(targets)));
        for (&source, &target) in pairs.into_iter().filter(|(_, target)| values.ty(**target).as_memref().is_some()) {
            for form in self.get(source) {
                self.carried.insert(form.root);
                self.add(op, target, form)?;
            }
        }
        Ok(())
    }
}
