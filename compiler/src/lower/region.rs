//! Lowers the regions of an op, and their blocks.

use choir_syntax::view::Node;
use choir_syntax::{Part, SyntaxKind as K};
use rustc_hash::FxHashMap;

use super::header::Rest;
use super::{Lowering, Parent};
use crate::ir::{Op, OpKind, Region, Type};
use crate::link::MAIN_MODULE;
use crate::verify::{self, BlockFacts, Ending, Header, RegionFacts, Site, Typed};

impl<'a> Lowering<'a> {
    pub(super) fn regions(&mut self, header: &mut Header, rest: &Rest<'a>, parent: Parent, sound: bool) -> Vec<Region> {
        let kind = header.kind;
        let foreign = matches!(kind, OpKind::Unknown | OpKind::GpuFunc) || self.frame.in_foreign_region;
        let was_foreign = std::mem::replace(&mut self.frame.in_foreign_region, foreign);
        let outer_module = self.module;
        let is_module = matches!(kind, OpKind::Module | OpKind::GpuModule);
        if is_module {
            self.enter_module(kind, parent);
        }
        let (mut regions, mut facts) = (Vec::with_capacity(rest.regions.len()), Vec::with_capacity(rest.regions.len()));
        for (index, &node) in rest.regions.iter().enumerate() {
            let expected = self.site(header).expected_arguments(index, sound);
            // A region that the op should not have says nothing about the terminators it may hold.
            let inner = Parent::Op(if index < kind.def().regions.1.into() { kind } else { OpKind::Unknown }, index);
            let lower = |this: &mut Self| this.region(node, inner, &expected);
            let (region, region_facts) = if is_module { self.isolated(lower) } else { lower(self) };
            regions.push(region);
            facts.push(region_facts);
        }
        (self.module, self.frame.in_foreign_region) = (outer_module, was_foreign);
        if sound {
            let site = Site { header, values: &self.frame.function.values, text: self.text, item: self.item };
            if !site.check_regions(&facts, &mut self.unit.diagnostics) {
                header.results.iter_mut().for_each(|result| result.ty = Type::Error);
            }
        }
        regions
    }

    fn enter_module(&mut self, kind: OpKind, parent: Parent) {
        if kind == OpKind::Module && parent == Parent::Root && !self.has_main_module {
            (self.module, self.has_main_module) = (Some(MAIN_MODULE), true);
        } else {
            self.other_modules += 1;
            self.module = Some(MAIN_MODULE + self.other_modules);
            self.unit.summary.needs_whole_file |= self.part != Part::Whole;
        }
    }

    /// An argument of the first block that differs from `expected` loses its type, since either may be the mistake.
    pub(super) fn region(&mut self, node: Node<'a>, parent: Parent, expected: &[Type]) -> (Region, RegionFacts) {
        let scope = self.names.open();
        let labels = self.labels(node);
        let outer_labels = std::mem::replace(&mut self.frame.labels, labels);
        let mut blocks = Vec::new();
        let mut facts = RegionFacts { blocks: Default::default() };
        for block in node.nodes(K::Block) {
            let excuse_all = self.names.excuse_all;
            self.open_block(block, parent, expected, &mut blocks, &mut facts);
            let last = blocks.len() - 1;
            self.block_ops(block, parent, &mut blocks[last].ops, &mut facts.blocks[last]);
            self.names.excuse_all = excuse_all;
        }
        self.frame.labels = outer_labels;
        self.close_scope(scope, node.range());
        (Region::of_blocks(blocks), facts)
    }

    /// The position of each label's first block. Left empty unless the item has a successor.
    fn labels(&self, region: Node<'a>) -> FxHashMap<u64, u32> {
        let mut positions = FxHashMap::default();
        for (position, block) in region.nodes(K::Block).enumerate().take_while(|_| self.has_arrow) {
            let label = block.tokens(K::Label).next();
            positions.entry(label.map_or(u64::MAX, |label| label_number(label.text))).or_insert(position as u32);
        }
        positions
    }

    /// Defines a block's arguments, and adds the still empty block to its region.
    fn open_block(
        &mut self,
        node: Node<'a>,
        parent: Parent,
        expected: &[Type],
        blocks: &mut Vec<Region>,
        facts: &mut RegionFacts,
    ) {
        let (label, args, readable) = self.read_label(node);
        let takes_args = !matches!(parent, Parent::Op(OpKind::If | OpKind::Module, _));
        self.names.excuse_all |= label.is_empty() && takes_args;
        let mut block = Region::default();
        for (n, (token, Typed { ty, .. })) in args.iter().enumerate() {
            let doubtful = blocks.is_empty() && expected.len() == args.len() && !expected[n].fits(ty);
            block.args.push(self.define(*token, if doubtful { Type::Error } else { ty.clone() }, label.end()));
        }
        let args = readable.then(|| args.into_iter().map(|(_, typed)| typed).collect());
        blocks.push(block);
        facts.blocks.push(BlockFacts { label, args, ending: Ending::Open, end: label.end(), last_op: None });
    }

    fn block_ops(&mut self, node: Node<'a>, parent: Parent, ops: &mut Vec<Op>, facts: &mut BlockFacts) {
        ops.reserve_exact(node.nodes(K::Op).count());
        for child in node.nodes(K::Op) {
            let ending = self.op(child, parent, ops);
            let op = &ops[ops.len() - 1];
            if let Ending::Yields(terminator, _) | Ending::Returns(terminator) = facts.ending
                && !op.span.range.is_empty()
            {
                self.report(verify::after_terminator(op.span, &self.text[terminator], terminator));
                facts.ending = Ending::Overrun;
            }
            if !matches!(facts.ending, Ending::Overrun) {
                facts.ending = ending;
            }
            (facts.last_op, facts.end) = (Some(child.range().start()), child.range().end());
        }
    }
}

pub(super) fn label_number(label: &str) -> u64 {
    label.trim_start_matches("^bb").parse().unwrap_or(u64::MAX)
}
