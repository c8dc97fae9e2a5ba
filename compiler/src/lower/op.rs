//! Lowers an op with its regions.

use std::sync::Arc;

use choir_syntax::view::{Node, Token};
use choir_syntax::{Part, SyntaxKind as K};
use rustc_hash::FxHashMap;

use super::header::Rest;
use super::{Lowering, Parent};
use crate::diagnostic::{codes, counted, excerpt};
use crate::ir::{Op, OpKind, Region, RegionForm, Slots, Type, ValueList, Written};
use crate::link::MAIN_MODULE;
use crate::verify::{self, BlockFacts, Ending, Header, RegionFacts, Site, Typed};

impl<'a> Lowering<'a> {
    /// Also tells how the op would end a block.
    pub(super) fn op(&mut self, node: Node<'a>, parent: Parent) -> (Op, Ending) {
        let (mut header, mut rest) = (Header::default(), Rest::default());
        self.read_header(node, &mut header, &mut rest);
        let errors_before = self.unit.diagnostics.len();
        let mut slots = Slots::new();
        let mut sound = !header.broken && self.results_are_named(&header, &rest);
        let mut results_trusted = sound;
        if sound {
            let site = Site { header: &header, values: &self.frame.function.values, text: self.text, item: self.item };
            let regions = rest.regions.len();
            results_trusted = site.check(self.frame.function.kind, regions, &mut slots, &mut self.unit.diagnostics);
            sound = self.unit.diagnostics.len() == errors_before;
        }
        if !rest.successors.is_empty() && !header.broken {
            self.successors(&mut header, &rest.successors);
        }
        let ending = if header.kind.is_terminator() {
            self.terminator(&header, parent, sound)
        } else if header.kind == OpKind::Unknown {
            Ending::Unclear
        } else {
            Ending::Open
        };
        let mut regions = Vec::new();
        if header.kind == OpKind::Func {
            slots = Slots::from_slice(&[self.function(node, &mut header, &rest, parent, sound).into()]);
        } else if sound && rest.regions.is_empty() {
            self.note(&header, &mut slots);
        } else {
            self.note_unreadable(node, &header);
            regions = self.regions(&mut header, &rest, parent, sound);
        }
        if parent == Parent::Op(OpKind::Module, 0) && self.part != Part::Whole {
            // Other items could name its results.
            let has_results = !rest.results.is_empty() && header.kind != OpKind::Func;
            self.unit.summary.needs_whole_file |= has_results && !header.broken;
        }
        let results = self.results(node, &mut header, &rest, results_trusted);
        if sound && header.kind == OpKind::Constant {
            self.names.set_constant(slots[0]);
        }
        let op = Op {
            kind: if sound || header.kind == OpKind::Func { header.kind } else { OpKind::Unknown },
            operands: header.operands.iter().map(|operand| operand.value).collect(),
            results,
            slots,
            regions,
            span: self.span(header.name),
            written: (header.written != Written::default()).then(|| Arc::new(header.written)),
        };
        (op, ending)
    }

    fn results_are_named(&mut self, header: &Header, rest: &Rest<'a>) -> bool {
        if rest.results.len() != header.results.len() {
            let site = self.site(header);
            let names =
                rest.results.first().zip(rest.results.last()).map(|(first, last)| first.range.cover(last.range));
            let (named, typed) =
                (counted(rest.results.len(), "result name"), counted(header.results.len(), "result type"));
            let found = codes::RESULT_COUNT
                .at(self.span(names.unwrap_or(header.name)), format!("this op has {named} but {typed}"));
            self.report(site.offer_result_types(found, rest.results.len()));
        }
        rest.results.len() == header.results.len()
    }

    #[inline]
    fn results(&mut self, node: Node<'a>, header: &mut Header, rest: &Rest<'a>, trusted: bool) -> ValueList {
        let mut results = ValueList::new();
        for (n, &token) in rest.results.iter().enumerate() {
            let written = header.results.get_mut(n).filter(|_| trusted);
            let ty = written.map_or(Type::Error, |result| std::mem::replace(&mut result.ty, Type::Error));
            results.push(match header.kind {
                OpKind::Func => self.declare(token, ty, node.range().end()),
                _ => self.define(token, ty, node.range().end()),
            });
        }
        results
    }

    pub(super) fn site<'s>(&'s self, header: &'s Header) -> Site<'s> {
        Site { header, values: &self.frame.function.values, text: self.text, item: self.item }
    }

    #[cold]
    fn successors(&mut self, header: &mut Header, labels: &[Token<'a>]) {
        for label in labels {
            let span = self.span(label.range);
            match self.frame.labels.get(&label_number(label.text)) {
                _ if header.kind != OpKind::Unknown => {
                    let message = format!("`{}` takes no successors", header.kind.name());
                    return self.report(
                        codes::INVALID_SUCCESSOR.at(span, message).help("control flow is written with scf ops"),
                    );
                }
                Some(&position) => header.written.successors.push(position),
                None => {
                    let message = format!("this region has no block `{}`", excerpt(label.text));
                    self.report(codes::INVALID_SUCCESSOR.at(span, message));
                }
            }
        }
    }

    fn terminator(&mut self, header: &Header, parent: Parent, sound: bool) -> Ending {
        if header.broken {
            return Ending::Unclear;
        }
        if let Err(found) = self.site(header).terminator_placement(parent, self.frame.in_function()) {
            self.report(*found);
            return Ending::Unclear;
        }
        let passed = self.site(header).passed_values().filter(|_| sound);
        if header.kind != OpKind::Return {
            return Ending::Yields(header.name, passed);
        }
        self.frame.returns.extend(passed.filter(|_| !self.frame.in_foreign_region));
        Ending::Returns(header.name)
    }

    fn regions(&mut self, header: &mut Header, rest: &Rest<'a>, parent: Parent, sound: bool) -> Vec<Region> {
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
            let (block, block_facts) = self.block(block, parent, if blocks.is_empty() { expected } else { &[] });
            blocks.push(block);
            facts.blocks.push(block_facts);
        }
        self.frame.labels = outer_labels;
        self.close_scope(scope, node.range());
        let region = match blocks.len() {
            0 => Region { form: RegionForm::NoBlocks, ..Region::default() },
            1 => blocks.remove(0),
            _ => {
                let first = blocks.remove(0);
                Region { form: RegionForm::MoreBlocks(blocks), ..first }
            }
        };
        (region, facts)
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

    fn block(&mut self, node: Node<'a>, parent: Parent, expected: &[Type]) -> (Region, BlockFacts) {
        let (label, args, readable) = self.read_label(node);
        let takes_args = !matches!(parent, Parent::Op(OpKind::If | OpKind::Module, _));
        let excuse_all = self.names.excuse_all;
        self.names.excuse_all |= label.is_empty() && takes_args;
        let mut region = Region::default();
        for (n, (token, Typed { ty, .. })) in args.iter().enumerate() {
            let doubtful = expected.len() == args.len() && !expected[n].fits(ty);
            region.args.push(self.define(*token, if doubtful { Type::Error } else { ty.clone() }, label.end()));
        }
        let args = readable.then(|| args.into_iter().map(|(_, typed)| typed).collect());
        let mut facts = BlockFacts { label, args, ending: Ending::Open, end: label.end(), last_op: None };
        region.ops.reserve_exact(node.nodes(K::Op).count());
        for child in node.nodes(K::Op) {
            let (op, ending) = self.op(child, parent);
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
            region.ops.push(op);
        }
        self.names.excuse_all = excuse_all;
        (region, facts)
    }
}

fn label_number(label: &str) -> u64 {
    label.trim_start_matches("^bb").parse().unwrap_or(u64::MAX)
}
