//! Collects what goes wrong in a run: one finding for each code and pair of ops, with a count.

use std::collections::hash_map::Entry;

use choir_compiler::diagnostic::{Code, Diagnostic, Severity};
use choir_compiler::{ItemId, Span};
use rustc_hash::FxHashMap;

use super::launch::Thread;

/// Orders the ops of one item as the source does.
pub(super) type Place = (ItemId, u32);

pub(super) fn place(span: Span) -> Place {
    (span.item, span.range.start().into())
}

struct Finding {
    count: u64,
    /// The lowest thread that met it, whose case is the one shown, however the blocks were scheduled.
    thread: Thread,
    diagnostic: Diagnostic,
}

#[derive(Default)]
pub(super) struct Findings {
    all: FxHashMap<([Place; 2], &'static str), Finding>,
    /// How many faults were counted since this was last reset.
    pub(super) recent: u64,
}

impl Findings {
    /// Counts a fault of one op, or between two. `describe` is given a diagnostic at the first, without a message.
    #[cold]
    pub(super) fn report(
        &mut self,
        code: &'static Code,
        spans: [Span; 2],
        thread: Thread,
        describe: impl FnOnce(Diagnostic) -> Diagnostic,
    ) {
        self.recent += 1;
        let mut places = spans.map(place);
        places.sort_unstable();
        let diagnostic = || Diagnostic { severity: Severity::Error, ..describe(code.at(spans[0], "")) };
        match self.all.entry((places, code.name)) {
            Entry::Vacant(entry) => {
                entry.insert(Finding { count: 1, thread, diagnostic: diagnostic() });
            }
            Entry::Occupied(entry) => {
                let finding = entry.into_mut();
                finding.count += 1;
                if thread < finding.thread {
                    (finding.thread, finding.diagnostic) = (thread, diagnostic());
                }
            }
        }
    }

    pub(super) fn merge(mut self, other: Findings) -> Findings {
        for (key, mut finding) in other.all {
            if let Some(known) = self.all.remove(&key) {
                let count = known.count + finding.count;
                finding = Finding { count, ..if known.thread < finding.thread { known } else { finding } };
            }
            self.all.insert(key, finding);
        }
        self
    }

    pub(super) fn into_diagnostics(self) -> Vec<Diagnostic> {
        let mut findings: Vec<_> = self.all.into_iter().collect();
        findings.sort_unstable_by_key(|(key, finding)| (place(finding.diagnostic.span), *key));
        let counted = |(_, Finding { count, mut diagnostic, .. })| {
            if count > 1 {
                diagnostic.message += &format!(" ({count} times)");
            }
            diagnostic
        };
        findings.into_iter().map(counted).collect()
    }
}
