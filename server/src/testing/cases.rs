//! Finds a file's tests.

use choir_compiler::comments::{self, OUTPUTS};
use choir_compiler::diagnostic::excerpt;
use choir_compiler::{Analysis, FunctionId, Span};

pub(crate) struct Case<'a> {
    pub(crate) name: String,
    /// Its comment.
    pub(crate) span: Span,
    pub(super) kind: Kind<'a>,
}

pub(super) enum Kind<'a> {
    /// That the errors and warnings are the expected ones. Every file with a test has it, as its first.
    Diagnostics(Vec<Expected<'a>>),
    /// `None` if the comment stands above no function.
    Launch(Option<FunctionId>, &'a str),
    /// The output's name, then `has`, `lacks` or `refuses`, then the text.
    Output([&'a str; 3]),
}

pub(super) struct Expected<'a> {
    pub(super) code: &'a str,
    /// From 1.
    pub(super) line: u32,
    pub(super) comment: Span,
}

/// In source order.
pub(crate) fn cases(analysis: &Analysis) -> Vec<Case<'_>> {
    let (mut cases, mut expected) = (Vec::new(), Vec::new());
    for item in analysis.items_in(0..analysis.text_len()).filter(|item| item.text.contains("choir:")) {
        let span = |range| Span { item: item.id, range };
        let subject = |comment: &comments::Directive| {
            let start = choir_syntax::lines::start(item.text, comment.range.start().into());
            let stands_alone =
                item.text[start..comment.range.start().into()].trim_start_matches('\u{feff}').trim().is_empty();
            analysis
                .line_and_prefix(
                    item.offset + if stands_alone { comments::subject(item.text, start).start } else { start },
                )
                .0
                + 1
        };
        for comment in comments::anywhere(item.text, "expect") {
            let codes = comment
                .arguments
                .split("//")
                .next()
                .unwrap_or_default()
                .split([',', ' '])
                .filter(|code| !code.is_empty());
            expected.extend(codes.map(|code| Expected { code, line: subject(&comment), comment: span(comment.range) }));
        }
        for comment in comments::anywhere(item.text, "run") {
            let mut own = analysis.functions().iter().copied().filter(|function| function.item == item.id);
            let function =
                own.find(|&function| analysis.line_number(analysis.function(function).span) == subject(&comment));
            let name = function
                .map_or("run".to_owned(), |function| format!("run @{}", excerpt(&analysis.summary(function).name)));
            cases.push(Case { name, span: span(comment.range), kind: Kind::Launch(function, comment.arguments) });
        }
        for (output, comment) in
            OUTPUTS.iter().flat_map(|&word| comments::anywhere(item.text, word).map(move |it| (word, it)))
        {
            let (verb, text) = comment.arguments.split_once([' ', '\t']).unwrap_or((comment.arguments, ""));
            let name = format!("{output} {}", excerpt(comment.arguments));
            cases.push(Case { name, span: span(comment.range), kind: Kind::Output([output, verb, text.trim()]) });
        }
    }
    cases.sort_by_key(|case| analysis.range(case.span).start());
    if let Some(span) = expected.first().map(|first| first.comment).or(cases.first().map(|_| analysis.span_at(0))) {
        cases.insert(0, Case { name: "diagnostics".to_owned(), span, kind: Kind::Diagnostics(expected) });
    }
    cases
}
