//! The grid as Markdown, for a job summary.

use model::manifest::Manifest;

use super::template;

pub fn render(manifest: &Manifest) -> String {
    template::render(include_str!("summary.md.jinja"), escape, manifest)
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
    use model::manifest::sample::STORED;

    use super::*;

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
