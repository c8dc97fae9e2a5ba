//! Translates a function's ops, for one unguarded invocation or for four guarded ones.

use choir_compiler::Span;
use choir_compiler::host::layout;
use choir_compiler::ir::{self, Function, Op, OpKind, Region, Scalar};
use cranelift_codegen::ir::{InstBuilder, Value};
use rustc_hash::FxHashMap;
use smallvec::{SmallVec, smallvec};

use super::code::Code;
use super::lanes::{Held, fills_lane, machine_type};
use super::quad::Quad;
use super::uniformity::Uniformity;

/// A vector of the IR is held component by component.
pub(super) type Components = SmallVec<[Held; 1]>;

pub(super) struct Emitter<'a, 'f> {
    pub(super) c: &'a Code<'f>,
    pub(super) source: &'a Function,
    pub(super) uniformity: Uniformity,
    /// `None` for the host function, which runs one invocation.
    pub(super) quad: Option<Quad<'a>>,
    pub(super) constants: FxHashMap<ir::Value, u64>,
    /// The op at hand, and the lane if it is being written lane by lane.
    pub(super) place: (Span, Option<u8>),
    /// How many ops have been written.
    pub(super) steps: u64,
    values: Vec<Components>,
}

impl<'a, 'f> Emitter<'a, 'f> {
    pub(super) fn new(c: &'a Code<'f>, source: &'a Function, uniformity: Uniformity, quad: Option<Quad<'a>>) -> Self {
        let (constants, values) = (FxHashMap::default(), vec![Components::new(); source.values.count()]);
        Emitter { c, source, uniformity, quad, constants, place: (source.span, None), steps: 0, values }
    }

    /// The lane type and the number of components. A texture is its key.
    pub(super) fn shape(&self, value: ir::Value) -> (Scalar, usize) {
        self.source.values.ty(value).lanes().map_or((Scalar::I32, 1), |(ty, count)| (ty, count.into()))
    }

    pub(super) fn components(&self, value: ir::Value) -> &[Held] {
        &self.values[value.index()]
    }

    pub(super) fn held(&self, value: ir::Value) -> Held {
        self.components(value)[0]
    }

    pub(super) fn define(&mut self, value: ir::Value, components: Components) {
        self.values[value.index()] = components;
    }

    pub(super) fn set(&mut self, value: ir::Value, held: Held) {
        self.define(value, smallvec![held]);
    }

    pub(super) fn set_constant(&mut self, value: ir::Value, bits: u64) {
        let (ty, count) = self.shape(value);
        self.constants.insert(value, bits);
        self.define(value, smallvec![Held::Same(self.c.constant(machine_type(ty), bits)); count]);
    }

    /// Runs `compute` once on scalars if no operand varies, else once on vectors if `vectors` allows, else once a lane.
    pub(super) fn apply(
        &mut self,
        operands: &[(Held, Scalar)],
        result: Scalar,
        vectors: bool,
        compute: impl Fn(&mut Self, &[Value]) -> Value,
    ) -> Held {
        let c = self.c;
        let each = |pick: &dyn Fn(Held, Scalar) -> Value| -> SmallVec<[Value; 3]> {
            operands.iter().map(|&(held, ty)| pick(held, ty)).collect()
        };
        if operands.iter().all(|(held, _)| held.is_same()) {
            return Held::Same(compute(self, &each(&|held, _| held.register())));
        }
        if vectors && fills_lane(result) && operands.iter().all(|&(_, ty)| fills_lane(ty)) {
            return Held::Lanes(compute(self, &each(&|held, ty| held.widened(c, ty).register())));
        }
        let scalars = [0, 1, 2, 3].map(|lane| {
            self.place.1 = Some(lane);
            compute(self, &each(&|held, ty| held.lane(c, ty, lane)))
        });
        self.place.1 = None;
        Held::gather(c, result, scalars)
    }

    pub(super) fn region(&mut self, region: &Region) {
        for op in &region.ops {
            self.place = (op.span, None);
            self.steps += 1;
            self.op(op);
        }
    }

    fn op(&mut self, op: &Op) {
        let first = || self.components(op.operands[0]);
        let lane = || op.number(ir::Key::Index) as usize;
        let components = match op.kind {
            OpKind::Constant | OpKind::VecConstant => return self.set_constant(op.result(), op.bits()),
            OpKind::Yield | OpKind::Condition => return,
            OpKind::Return => return self.leave(),
            OpKind::If => return self.branch(op),
            OpKind::For => return self.counted_loop(op),
            OpKind::While => return self.while_loop(op),
            OpKind::Alloca => return self.allocate(op),
            OpKind::Store => return self.store(op),
            OpKind::Addo | OpKind::Subo | OpKind::Mulo => return self.overflowing(op),
            OpKind::Call => {
                let args: Vec<_> = op.operands.iter().map(|&operand| self.held(operand).register()).collect();
                self.c.call(layout::SAMPLER, &args, None);
                return;
            }
            _ if op.kind.dialect() == "gpu" => return self.stage_op(op),
            OpKind::Load => self.load(op),
            OpKind::Splat => smallvec![first()[0]; self.shape(op.result()).1],
            OpKind::Extract => smallvec![first()[lane()]],
            OpKind::VecShuffle => (0..self.shape(op.result()).1).map(|n| first()[op.shuffled_lane(n)]).collect(),
            OpKind::Insert => {
                let mut components = Components::from(first());
                components[lane()] = self.held(op.operands[1]);
                components
            }
            _ => (0..self.shape(op.result()).1).map(|component| self.arith(op, component)).collect(),
        };
        self.define(op.result(), components);
    }

    fn overflowing(&mut self, op: &Op) {
        let operands = [0, 1].map(|n| (self.held(op.operands[n]), Scalar::I64));
        for (n, ty) in [Scalar::I64, Scalar::Bool].into_iter().enumerate() {
            let held = self.apply(&operands, ty, false, |this, args| {
                let mut builder = this.c.builder();
                let pair = match op.kind {
                    OpKind::Addo => builder.ins().sadd_overflow(args[0], args[1]),
                    OpKind::Subo => builder.ins().ssub_overflow(args[0], args[1]),
                    _ => builder.ins().smul_overflow(args[0], args[1]),
                };
                <[Value; 2]>::from(pair)[n]
            });
            self.set(op.results[n], held);
        }
    }
}
