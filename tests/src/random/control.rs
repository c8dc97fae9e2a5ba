//! Random statements, control flow and helper functions.

use choir_compiler::ir::Scalar;

use super::writer::{Frame, Memory, Ty, Value, Writer, joined};

const DEEPEST: usize = 3;

#[derive(Clone)]
pub(super) struct Helper {
    name: String,
    params: Vec<Ty>,
    /// The array that it takes after `params`, followed by the start of its window.
    memory: Memory,
    results: Vec<Ty>,
    needs_whole_block: bool,
}

fn names(values: &[Value]) -> Vec<&str> {
    values.iter().map(|value| value.name.as_str()).collect()
}

impl Writer<'_> {
    pub(super) fn statements(&mut self, mut count: usize) {
        while count > 0 {
            count -= 1;
            let nests = self.frame.depth < DEEPEST && count > 0;
            let inner = self.rng.usize(..=count.min(16));
            // Helpers get more control flow, since inlining must rebuild it around their returns.
            let kinds = if self.frame.thread.is_none() && self.rng.bool() { 8 } else { 32 };
            match self.rng.u32(..kinds) {
                0..3 if nests => self.branch(inner),
                3 | 4 if nests => self.counted_loop(inner),
                5 if nests => self.while_loop(inner),
                6 | 7 if nests && self.features.calls => self.call(inner),
                kind => {
                    match kind {
                        8..14 => self.memory_access(),
                        14..18 if self.frame.converged => self.collective(),
                        _ => self.arithmetic(),
                    }
                    continue;
                }
            }
            count -= inner;
        }
    }

    fn some_types(&mut self) -> Vec<Ty> {
        // Repeats let a loop swap what it carries.
        let repeated = self.any_type();
        (0..self.rng.usize(..4)).map(|_| if self.rng.bool() { repeated } else { self.any_type() }).collect()
    }

    fn fresh_values(&mut self, types: &[Ty]) -> Vec<Value> {
        types.iter().map(|&ty| self.fresh(ty, false)).collect()
    }

    /// Writes a block. `end` gives the name and operands of its terminator, which a return may replace.
    fn block(
        &mut self,
        args: &[Value],
        uniform: bool,
        count: usize,
        end: impl FnOnce(&mut Self) -> (&'static str, Vec<Value>),
    ) {
        let outer = (self.frame.values.len(), self.frame.memories.len(), self.frame.converged);
        let declared = joined(args.iter().map(Value::declaration));
        self.line(if args.is_empty() { "  ^bb0:".to_owned() } else { format!("  ^bb0({declared}):") });
        self.frame.depth += 1;
        self.frame.converged &= uniform;
        self.reveal(args);
        self.statements(count);
        self.observe_unused(outer.0 + args.len());
        let (mut terminator, mut operands) = end(self);
        let odds = if args.is_empty() { 3 } else { 12 };
        if let Some(types) = self.frame.returns.clone().filter(|_| self.one_in(odds)) {
            (terminator, operands) = ("func.return", self.operands(&types));
        }
        self.effect(terminator, &names(&operands), "");
        self.frame.depth -= 1;
        self.frame.values.truncate(outer.0);
        self.frame.memories.truncate(outer.1);
        self.frame.converged = outer.2;
    }

    fn close(&mut self, results: &[Value]) {
        self.line("}");
        self.reveal(results);
    }

    /// An integer from 0 to 3 that a whole block agrees on.
    fn uniform_count(&mut self, ty: Scalar) -> Value {
        let source = self.value_where(|value| value.uniform && value.ty.lanes == 1 && value.ty.scalar.is_int());
        let source = source.unwrap_or_else(|| self.launch_index("block_idx", "x"));
        let converted = self.arith("cast", &[&source], "", ty.into());
        self.with_number("and", &converted, 3)
    }

    fn trip_count(&mut self, ty: Scalar) -> Value {
        if self.frame.converged && self.rng.bool() { self.uniform_count(ty) } else { self.masked(ty.into(), 3) }
    }

    fn branch(&mut self, count: usize) {
        let condition = if self.frame.converged && self.one_in(3) {
            let number = self.uniform_count(Scalar::I32);
            self.arith("cast", &[&number], "", Scalar::Bool.into())
        } else {
            self.condition()
        };
        let types = self.some_types();
        let results = self.fresh_values(&types);
        self.header("scf.if", &[&condition.name], "", &results, " {");
        let arms = if types.is_empty() && self.rng.bool() { 1 } else { 2 };
        for arm in 0..arms {
            if arm == 1 {
                self.line("} {");
            }
            self.block(&[], condition.uniform, count / arms, |writer| ("scf.yield", writer.operands(&types)));
        }
        self.close(&results);
    }

    /// New values for what a loop carries, which are often each other's old ones.
    fn next_values(&mut self, carried: &[Value]) -> Vec<Value> {
        let mut next = Vec::new();
        for value in carried {
            let other = Some(self.choose(carried)).filter(|other| other.ty == value.ty && self.rng.bool());
            next.push(other.unwrap_or_else(|| self.operand(value.ty)));
        }
        next
    }

    fn counted_loop(&mut self, count: usize) {
        let ty = self.type_where(|ty| ty.lanes == 1 && ty.scalar.is_int());
        // Bounds lie on both sides of where a comparison of the wrong signedness would flip.
        let seam = if ty.scalar.is_signed() { 0u64 } else { 1 << (ty.scalar.bits() - 1) };
        let first = self.choose(&[0, 0, 1, seam.wrapping_sub(2)]);
        let (lower, trips) = (self.constant(ty, first), self.trip_count(ty.scalar));
        let (stride, extra) = (self.rng.u64(1..3), self.rng.u64(..3));
        let (upper, step) = (self.with_number("add", &trips, first.wrapping_add(extra)), self.constant(ty, stride));
        let types = self.some_types();
        let operands = [vec![lower, upper, step], self.operands(&types)].concat();
        let (results, carried) = (self.fresh_values(&types), self.fresh_values(&types));
        self.header("scf.for", &names(&operands), "", &results, " {");
        let args = [vec![self.fresh(ty, trips.uniform)], carried.clone()].concat();
        self.block(&args, trips.uniform, count, |writer| ("scf.yield", writer.next_values(&carried)));
        self.close(&results);
    }

    /// The first value of each list counts down to zero.
    fn while_loop(&mut self, count: usize) {
        let trips = self.trip_count(Scalar::I32);
        let carried_types = self.some_types();
        let forwarded_types: Vec<_> =
            carried_types.iter().map(|&ty| if self.one_in(4) { self.any_type() } else { ty }).collect();
        let with_counter = |writer: &mut Self, types: &[Ty]| {
            [vec![writer.fresh(trips.ty, trips.uniform)], writer.fresh_values(types)].concat()
        };
        let next = |writer: &mut Self, args: &[Value], types: &[Ty]| {
            if carried_types == forwarded_types { writer.next_values(&args[1..]) } else { writer.operands(types) }
        };
        let inits = [vec![trips.clone()], self.operands(&carried_types)].concat();
        let results = with_counter(self, &forwarded_types);
        self.header("scf.while", &names(&inits), "", &results, " {");
        let before = with_counter(self, &carried_types);
        self.block(&before, trips.uniform, count / 3, |writer| {
            let goes_on = writer.arith("cast", &[&before[0]], "", Scalar::Bool.into());
            ("scf.condition", [vec![goes_on, before[0].clone()], next(writer, &before, &forwarded_types)].concat())
        });
        self.line("} {");
        let after = with_counter(self, &forwarded_types);
        self.block(&after, trips.uniform, count - count / 3, |writer| {
            let left = writer.with_number("sub", &after[0], 1);
            ("scf.yield", [vec![left], next(writer, &after, &carried_types)].concat())
        });
        self.close(&results);
    }

    fn call(&mut self, count: usize) {
        let usable = |helper: &&Helper| self.frame.converged || !helper.needs_whole_block;
        let known = self.rng.choice(self.helpers.iter().filter(usable).collect::<Vec<_>>()).cloned();
        let reused = known.and_then(|helper| Some((self.memory_like(&helper.memory)?, helper)));
        let (memory, helper) = reused.filter(|_| self.rng.bool()).unwrap_or_else(|| {
            let memory = self.any_memory();
            (memory.clone(), self.new_helper(memory, count))
        });
        let arguments = self.operands(&helper.params);
        let start = memory.start.unwrap_or_else(|| self.constant(Scalar::Index.into(), 0));
        let results = self.fresh_values(&helper.results);
        let operands = [names(&arguments), vec![&memory.name, &start.name]].concat();
        self.header("func.call", &operands, &format!(" {{callee = @{}}}", helper.name), &results, "");
        self.reveal(&results);
    }

    fn new_helper(&mut self, like: Memory, count: usize) -> Helper {
        let (params, results) = (self.some_types(), self.some_types());
        let needs_whole_block = self.frame.converged && self.one_in(3);
        let returns = (self.features.early_returns && !needs_whole_block).then(|| results.clone());
        let frame = Frame { converged: needs_whole_block, returns, ..Frame::default() };
        let caller = std::mem::replace(&mut self.frame, frame);

        let mut declared: Vec<_> = params.iter().map(|&ty| self.define(ty, false).declaration()).collect();
        let start = self.fresh(Scalar::Index.into(), false);
        let memory = Memory { name: self.fresh_name(), start: Some(start.clone()), ..like };
        declared.extend([memory.declaration(), start.declaration()]);
        self.frame.memories.push(memory.clone());
        self.statements(count);
        let returned = self.operands(&results);
        self.effect("func.return", &names(&returned), "");

        let body = std::mem::replace(&mut self.frame, caller);
        let name = format!("{}_helper_{}", self.entry, self.helpers.len());
        let mut header = format!("func.func() {{sym_name = #attr<func.sym_name>(\"{name}\")}}");
        if !results.is_empty() {
            header = format!("{} = {header} : {}", joined(names(&self.fresh_values(&results))), joined(&results));
        }
        self.helper_text += &body.function_text(&format!("    {header}"), &declared);
        self.helpers.push(Helper { name, params, memory, results, needs_whole_block });
        self.helpers[self.helpers.len() - 1].clone()
    }
}
