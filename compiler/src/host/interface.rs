//! What a stage exchanges with its pipeline, and whether two stages fit together.

use std::collections::BTreeMap;
use std::fmt;

use super::layout;
use crate::diagnostic::{Diagnostic, codes, excerpt};
use crate::ir::{Function, Key, Op, OpKind, Scalar, Value};
use crate::{Program, Span};

/// One to four words of one type.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Slot {
    pub ty: Scalar,
    pub width: usize,
    /// The first op that uses the slot.
    pub span: Span,
}

impl Slot {
    fn of(function: &Function, op: &Op, components: &[Value]) -> Slot {
        Slot { ty: function.values.scalar(components[0]), width: components.len(), span: op.span }
    }
}

impl fmt::Display for Slot {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} x {}", self.width, self.ty)
    }
}

/// Everything that any op of a stage reads or writes, whether or not it runs.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Interface {
    /// By location.
    pub inputs: BTreeMap<u32, Slot>,
    /// By location.
    pub outputs: BTreeMap<u32, Slot>,
    pub writes_position: bool,
    pub takes_derivatives: bool,
    pub samples: bool,
    /// By [`texture_key`].
    pub textures: BTreeMap<u32, Span>,
    /// The type that each word of the context is read as.
    pub context: BTreeMap<usize, Scalar>,
}

impl Interface {
    pub fn of(program: &Program) -> Interface {
        let mut interface = Interface::default();
        for function in program.functions() {
            function.walk(&mut |op| interface.add(function, op));
        }
        interface
    }

    fn add(&mut self, function: &Function, op: &Op) {
        match op.kind {
            OpKind::StageInput => {
                self.inputs.entry(op.number(Key::Location)).or_insert(Slot::of(function, op, &op.results));
            }
            OpKind::StageOutput => {
                self.outputs.entry(op.number(Key::Location)).or_insert(Slot::of(function, op, &op.operands));
            }
            OpKind::SampledTexture => {
                self.textures.entry(texture_key(op)).or_insert(op.span);
            }
            OpKind::PushConstant | OpKind::Uniform | OpKind::UniformElement => {
                let Ok(member) = Member::of(op) else { return };
                let ty = function.values.scalar(op.result());
                let starts = (0..member.count).map(|element| member.first + element * member.stride);
                self.context.extend(starts.flat_map(|start| start..start + op.results.len()).map(|word| (word, ty)));
            }
            OpKind::Position => self.writes_position = true,
            OpKind::Sample | OpKind::SampleLod => self.samples = true,
            _ => self.takes_derivatives |= is_derivative(op),
        }
    }
}

pub(super) fn is_derivative(op: &Op) -> bool {
    matches!(op.kind, OpKind::Dpdx | OpKind::Dpdy | OpKind::Fwidth)
}

/// What names a `gpu.sampled_texture` to the host.
pub fn texture_key(op: &Op) -> u32 {
    op.number(Key::Group) << 16 | op.number(Key::Binding)
}

/// The place of a push constant, a uniform or a uniform array in the context, in words.
#[derive(Clone, Copy, Debug)]
pub struct Member {
    pub first: usize,
    pub stride: usize,
    pub count: usize,
}

impl Member {
    /// Fails with the reason why the context has no room for what `op` reads.
    pub fn of(op: &Op) -> Result<Member, String> {
        let number = |key| op.number(key) as usize;
        let (start, room, block) = match op.kind {
            OpKind::PushConstant => (0, layout::PUSH_WORDS, "the push constants"),
            _ if number(Key::Group) != 0 => return Err("the context holds only the uniforms of group 0".to_owned()),
            _ if number(Key::Binding) >= layout::UNIFORM_BINDINGS => {
                return Err(format!("the context holds only uniform bindings 0 to {}", layout::UNIFORM_BINDINGS - 1));
            }
            _ => (layout::uniform(number(Key::Binding)), layout::UNIFORM_WORDS, "a uniform"),
        };
        let (offset, stride, count) = (number(Key::Offset) / 4, number(Key::Stride) / 4, number(Key::Count).max(1));
        let end = offset + (count - 1) * stride + op.results.len();
        if end > room {
            return Err(format!(
                "it reads up to byte {}, and the context holds {} bytes of {block}",
                4 * end,
                4 * room
            ));
        }
        Ok(Member { first: start + offset, stride, count })
    }
}

/// Warnings for what would go wrong in drawing with this pair of stages.
pub fn check_pipeline(vertex: &Program, fragment: &Program) -> Vec<Diagnostic> {
    let (written, read) = (Interface::of(vertex), Interface::of(fragment));
    let (name, span) = (excerpt(&vertex.entry().name), vertex.entry().span);
    let mut found = Vec::new();
    if !written.writes_position {
        let message = format!("vertex stage `@{name}` has no `gpu.position`, so it draws nothing");
        found.push(codes::MISSING_POSITION.at(span, message));
    }
    for (location, input) in &read.inputs {
        let mismatch = |message| codes::STAGE_MISMATCH.at(input.span, message);
        match written.outputs.get(location) {
            None => found.push(
                mismatch(format!("location {location} is read here, but vertex stage `@{name}` does not write it"))
                    .related(span, "the vertex stage"),
            ),
            Some(output) if (output.ty, output.width) != (input.ty, input.width) => found.push(
                mismatch(format!("location {location} is read as {input}, but vertex stage `@{name}` writes {output}"))
                    .related(output.span, format!("written as {output}")),
            ),
            Some(_) => {}
        }
    }
    found
}
