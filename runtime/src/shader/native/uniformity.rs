//! Finds the values that may differ between the four invocations that run together, and the loops they may leave apart.

use choir_compiler::ir::{Function, FunctionKind, Op, OpKind, Region, Value};
use rustc_hash::FxHashMap;

/// The default is that of one invocation alone, where nothing varies.
#[derive(Default)]
pub(super) struct Uniformity {
    /// One flag for each value, then one for each loop.
    varying: Vec<bool>,
    loops: FxHashMap<*const Op, usize>,
    pub(super) returns_early: bool,
}

impl Uniformity {
    pub(super) fn of(stage: &Function) -> Uniformity {
        let mut regions = stage.region().ops.iter().flat_map(|op| &op.regions);
        let returns_early = regions.any(|region| region.any(&|op| op.kind == OpKind::Return));
        let mut graph = Graph { dependents: vec![Vec::new(); stage.values.count()], roots: Vec::new() };
        let mut loops = FxHashMap::default();
        stage.walk(&mut |op| match op.kind {
            OpKind::For | OpKind::While => {
                let node = graph.add_loop(op);
                loops.insert(std::ptr::from_ref(op), node);
                // A loop must end once every lane has returned, and only a masked loop looks at that.
                graph.roots.extend(returns_early.then_some(node));
            }
            _ => graph.add(stage, op),
        });
        let mut varying = vec![false; graph.dependents.len()];
        while let Some(node) = graph.roots.pop() {
            if !std::mem::replace(&mut varying[node], true) {
                graph.roots.extend(&graph.dependents[node]);
            }
        }
        Uniformity { varying, loops, returns_early }
    }

    pub(super) fn varies(&self, value: Value) -> bool {
        self.varying.get(value.index()) == Some(&true)
    }

    pub(super) fn diverges(&self, repeat: &Op) -> bool {
        self.loops.get(&std::ptr::from_ref(repeat)).is_some_and(|&node| self.varying[node])
    }
}

/// What the terminator of a region hands on. A region that returns hands on nothing.
pub(super) fn handed_on(region: &Region) -> &[Value] {
    let last = region.ops.last().filter(|last| matches!(last.kind, OpKind::Yield | OpKind::Condition));
    last.map_or(&[], |last| &last.operands)
}

struct Graph {
    dependents: Vec<Vec<usize>>,
    roots: Vec<usize>,
}

impl Graph {
    fn all(&mut self, from: usize, to: &[Value]) {
        self.dependents[from].extend(to.iter().map(|value| value.index()));
    }

    fn pairs(&mut self, from: &[Value], to: &[Value]) {
        from.iter().zip(to).for_each(|(from, &to)| self.all(from.index(), &[to]));
    }

    fn add(&mut self, stage: &Function, op: &Op) {
        let is_root = match op.kind {
            // The fragments of a quad belong to one triangle, so they share its flat inputs and its facing.
            OpKind::StageInput => stage.kind == FunctionKind::Vertex || stage.values.scalar(op.result()).is_float(),
            OpKind::VertexIndex | OpKind::InstanceIndex | OpKind::FragCoord => true,
            OpKind::Load | OpKind::Sample | OpKind::SampleLod => true,
            _ => false,
        };
        self.roots.extend(op.results.iter().filter(|_| is_root).map(|result| result.index()));
        op.operands.iter().for_each(|operand| self.all(operand.index(), &op.results));
        op.regions.iter().for_each(|arm| self.pairs(handed_on(arm), &op.results));
    }

    fn add_loop(&mut self, op: &Op) -> usize {
        let node = self.dependents.len();
        self.dependents.push(Vec::new());
        let first = &op.regions[0];
        let controls = if op.kind == OpKind::For {
            let carried = &first.args[1..];
            self.pairs(&op.operands[3..], carried);
            self.pairs(handed_on(first), carried);
            self.pairs(carried, &op.results);
            self.all(node, carried);
            // The counter stays uniform when only the upper bound varies.
            [0, 2].iter().for_each(|&bound| self.all(op.operands[bound].index(), &first.args[..1]));
            &op.operands[..3]
        } else {
            let (condition, forwarded) = handed_on(first).split_at_checked(1).unwrap_or_default();
            self.pairs(&op.operands, &first.args);
            self.pairs(handed_on(&op.regions[1]), &first.args);
            self.pairs(forwarded, &op.regions[1].args);
            self.pairs(forwarded, &op.results);
            self.all(node, &op.results);
            condition
        };
        controls.iter().for_each(|control| self.dependents[control.index()].push(node));
        node
    }
}
