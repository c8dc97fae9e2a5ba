//! Markdown in which the user's text stays text.

/// More backticks in a row than `text` has.
fn fence(text: &str, least: usize) -> String {
    let longest = text.split(|c| c != '`').map(str::len).max().unwrap_or(0);
    "`".repeat(least.max(longest + 1))
}

/// A fenced block. Very long lines are cut short.
pub(super) fn block<'a>(language: &str, lines: impl IntoIterator<Item = &'a str>) -> String {
    const LONGEST: usize = 400;
    let cut = |line: &'a str| {
        let kept = &line[..line.floor_char_boundary(LONGEST)];
        [kept, if kept.len() < line.len() { "...\n" } else { "\n" }]
    };
    let text: String = lines.into_iter().flat_map(cut).collect();
    let fence = fence(&text, 3);
    format!("{fence}{language}\n{text}{fence}")
}

pub(super) fn code(text: &str) -> String {
    let text = choir_compiler::diagnostic::excerpt(text);
    let (fence, gap) = (fence(&text, 1), if text.contains('`') { " " } else { "" });
    format!("{fence}{gap}{text}{gap}{fence}")
}

/// A message whose backticks mark code, with all other markup disarmed.
pub(super) fn message(text: &str) -> String {
    let plain = |part: &str| {
        let escape = |c: char| r"\*_[]<>&!#|~".contains(c).then_some('\\');
        part.chars().filter(|c| !c.is_control()).flat_map(|c| escape(c).into_iter().chain([c])).collect()
    };
    let parts = text.split('`').enumerate().filter(|(_, part)| !part.is_empty());
    parts.map(|(n, part)| if n % 2 == 1 { code(part) } else { plain(part) }).collect()
}
