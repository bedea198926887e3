//! The grid as Markdown, for a job summary.

use super::grid::{Grid, Square, Standing};
use crate::manifest::{Manifest, Outcome};

pub fn render(manifest: &Manifest) -> String {
    let grid = Grid::of(manifest);
    let mut text = row(String::new(), grid.targets.iter().map(ToString::to_string));
    text += &row("---".to_owned(), grid.targets.iter().map(|_| "---".to_owned()));
    for (product, squares) in &grid.rows {
        let cells =
            grid.targets.iter().map(|target| squares.get(target).map(square).unwrap_or_default());
        text += &row(escape(product), cells);
    }
    text += "\n";
    for failure in &manifest.failures {
        let cell = failure.cell.as_ref().map(ToString::to_string).unwrap_or_default();
        let reason = failure.reason.lines().next().unwrap_or_default();
        text +=
            &format!("- **failed** {}\n", escape(&format!("{} {cell}: {reason}", failure.step)));
    }
    for outcome in [Outcome::Failed, Outcome::Unknown, Outcome::Skipped] {
        for check in manifest.checks_with(outcome) {
            let reason = check.reason.as_deref().unwrap_or_default();
            let line = format!("{} {}: {reason}", check.cell(), check.title());
            text += &format!("- **{}** {}\n", outcome.word(), escape(&line));
        }
    }
    text
}

fn row(first: String, rest: impl Iterator<Item = String>) -> String {
    format!("| {} |\n", Vec::from_iter([first].into_iter().chain(rest)).join(" | "))
}

fn square(square: &Square) -> String {
    let mark = match square.standing() {
        Standing::Passed => "✅",
        Standing::Partial => "🟡",
        Standing::Failed => "❌",
        Standing::NeverRan => "⚪",
    };
    let ran = square.checks.iter().filter(|check| check.ran());
    let emulated = ran.filter(|check| check.emulated).count();
    let lines = [
        format!("{mark} {}", square.verdict()),
        square.required_skips().unwrap_or_default(),
        square.runners(),
        if emulated > 0 { format!("{emulated} emulated") } else { String::new() },
    ];
    Vec::from_iter(lines.iter().filter(|line| !line.is_empty()).map(|line| escape(line)))
        .join("<br>")
}

/// Keeps text from being read as Markdown, as HTML or as a mention that notifies somebody.
pub fn escape(text: &str) -> String {
    let mut escaped = String::new();
    for letter in text.chars() {
        match letter {
            '<' => escaped += "&lt;",
            '&' => escaped += "&amp;",
            '@' => escaped += "@\u{200b}",
            '\\' | '`' | '*' | '_' | '[' | ']' | '|' | '~' | '$' => escaped.extend(['\\', letter]),
            '#' | '>' | '-' | '+' if escaped.is_empty() => escaped.extend(['\\', letter]),
            _ if letter.is_control() => escaped.push(' '),
            _ => escaped.push(letter),
        }
    }
    escaped
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::manifest::tests::STORED;

    #[test]
    fn the_grid_comes_first_and_reasons_stay_text() {
        let manifest = Manifest::parse(STORED.replace("it broke", "<b> | [x]").as_bytes()).unwrap();
        let expected = [
            "|  | x64-musl | riscv64-gnu |",
            "| --- | --- | --- |",
            "| hello | ❌ build FAILED | ✅ 1 passed<br>qemu-user<br>1 emulated |",
            "",
            r"- **failed** build hello x64-musl: &lt;b> \| \[x\]",
        ];
        assert_eq!(Vec::from_iter(render(&manifest).lines()), expected);
    }
}
