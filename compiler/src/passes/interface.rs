//! What a vertex or fragment stage exchanges with the pipeline around it.

use std::collections::{BTreeMap, BTreeSet};

use crate::ir::{Function, Key, Op, OpKind, Scalar};

/// The type of a location: one to four components.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Components {
    pub(crate) scalar: Scalar,
    pub(crate) count: usize,
}

/// A group and a binding.
pub(crate) type Binding = (u32, u32);

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub(crate) struct Interface {
    pub(crate) inputs: BTreeMap<u32, Components>,
    pub(crate) outputs: BTreeMap<u32, Components>,
    pub(crate) textures: BTreeSet<Binding>,
    /// With the number of bytes that the stage can read.
    pub(crate) uniforms: BTreeMap<Binding, u64>,
    pub(crate) push_bytes: u64,
    /// Those of `gpu.vertex_index`, `instance_index`, `frag_coord` and `front_facing` that it holds.
    pub(crate) builtins: BTreeSet<OpKind>,
}

impl Interface {
    /// Of a function without calls.
    pub(crate) fn of(function: &Function) -> Interface {
        let mut interface = Interface::default();
        function.walk(&mut |op| interface.add(function, op));
        interface
    }

    fn add(&mut self, function: &Function, op: &Op) {
        let number = |key| u64::from(op.number(key));
        let binding = || (op.number(Key::Group), op.number(Key::Binding));
        let end = || {
            let last_element = number(Key::Stride) * number(Key::Count).saturating_sub(1);
            number(Key::Offset) + last_element + 4 * op.results.len() as u64
        };
        match op.kind {
            OpKind::StageInput | OpKind::StageOutput => {
                let (slots, values) = match op.kind {
                    OpKind::StageInput => (&mut self.inputs, &op.results),
                    _ => (&mut self.outputs, &op.operands),
                };
                let components = Components { scalar: function.values.scalar(values[0]), count: values.len() };
                slots.entry(op.number(Key::Location)).or_insert(components);
            }
            OpKind::SampledTexture => drop(self.textures.insert(binding())),
            OpKind::Uniform | OpKind::UniformElement => {
                let bytes = self.uniforms.entry(binding()).or_default();
                *bytes = end().max(*bytes);
            }
            OpKind::PushConstant => self.push_bytes = end().max(self.push_bytes),
            OpKind::VertexIndex | OpKind::InstanceIndex | OpKind::FragCoord | OpKind::FrontFacing => {
                self.builtins.insert(op.kind);
            }
            _ => {}
        }
    }
}
