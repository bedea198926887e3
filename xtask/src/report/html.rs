//! `report.html`: one page with no script and nothing to fetch.

use super::grid::{Grid, Square, Standing};
use super::size;
use crate::manifest::{Artifact, Manifest, Outcome};

pub fn render(manifest: &Manifest) -> String {
    let grid = Grid::of(manifest);
    let count = |outcome| manifest.checks_with(outcome).count();
    let mut squares = grid.rows.values().flat_map(|row| row.values());
    let (class, verdict) = if manifest.has_failed() {
        ("failed", "Failed")
    } else if squares.any(|square| square.standing() != Standing::Passed) {
        ("skipped", "Sealed, but not everything was checked")
    } else {
        ("passed", "Sealed")
    };
    let commit = match &manifest.commit {
        Some(commit) if manifest.dirty => {
            format!("Commit <code>{}</code>, with uncommitted changes.", escape(commit))
        }
        Some(commit) => format!("Commit <code>{}</code>.", escape(commit)),
        None => "Not built from a git commit.".to_owned(),
    };
    let files = manifest.artifacts.iter().map(|it| {
        [link(it, &it.name), size(it.size), format!("<code>{}</code>", escape(&it.sha256))]
    });
    let tools = manifest.tools.iter().map(|(name, version)| [escape(name), escape(version)]);
    format!(
        "<!doctype html>\n<html lang=\"en\">\n<meta charset=\"utf-8\">\n\
         <meta name=\"viewport\" content=\"width=device-width, initial-scale=1\">\n\
         <title>Release report</title>\n<style>\n{css}</style>\n<h1>Release report</h1>\n\
         <p class=\"{class}\"><b>{verdict}.</b> {tarballs} tarballs. Checks: {passed} passed, {failed} failed, {skipped} skipped. {commit}</p>\n\
         {grid}{failures}<h2>Checks</h2>\n{checks}<h2>Files</h2>\n{files}<h2>Tools</h2>\n{tools}</html>\n",
        css = include_str!("report.css"),
        tarballs = manifest.tarballs().count(),
        passed = count(Outcome::Passed),
        failed = count(Outcome::Failed),
        skipped = count(Outcome::Skipped),
        failures = failures(manifest),
        checks = checks(&grid),
        grid = overview(&grid),
        files = table(["File", "Size", "SHA-256"], files),
        tools = table(["Tool", "Version"], tools),
    )
}

fn overview(grid: &Grid) -> String {
    let heads: String = grid.targets.iter().map(|target| format!("<th>{target}</th>")).collect();
    let mut rows = String::new();
    for (product, squares) in &grid.rows {
        let version = squares
            .values()
            .find_map(|square| square.tarball)
            .map_or("", |tarball| &tarball.version);
        let cells: String = grid
            .targets
            .iter()
            .map(|target| squares.get(target).map_or("<td class=\"dim\">–</td>".to_owned(), square))
            .collect();
        rows += &format!(
            "<tr><th>{}<small>{}</small></th>{cells}</tr>\n",
            escape(product),
            escape(version)
        );
    }
    format!(
        "<div class=\"scroll\"><table class=\"grid\">\n<thead><tr><th></th>{heads}</tr></thead>\n<tbody>\n{rows}</tbody></table></div>\n"
    )
}

fn square(square: &Square) -> String {
    let notes = [
        square.required_skips().map(|text| format!("<span class=\"failed\"><b>{text}</b></span>")),
        Some(escape(&square.runners())),
        square.tarball.map(|tarball| link(tarball, &size(tarball.size))),
        square.debug.map(|debug| link(debug, &format!("debug {}", size(debug.size)))),
        square.libc(),
    ];
    let notes: String =
        notes.iter().flatten().map(|note| format!("<small>{note}</small>")).collect();
    format!("<td class=\"{}\"><b>{}</b>{notes}</td>", class(square), escape(&square.verdict()))
}

fn class(square: &Square) -> &'static str {
    match square.standing() {
        Standing::Passed => "passed",
        Standing::Partial => "partial",
        Standing::Failed => "failed",
        Standing::NeverRan => "skipped",
    }
}

fn failures(manifest: &Manifest) -> String {
    let section = |failure: &crate::manifest::Failure| {
        let cell = failure.cell.as_ref().map(|cell| format!(" of {cell}")).unwrap_or_default();
        format!(
            "<h2>{} failed</h2>\n<pre>{}</pre>\n",
            escape(&(failure.step.clone() + &cell)),
            escape(&failure.reason)
        )
    };
    manifest.failures.iter().map(section).collect()
}

/// A folded table for each square, open unless every check passed.
fn checks(grid: &Grid) -> String {
    let mut html = String::new();
    for (product, squares) in &grid.rows {
        for (target, square) in squares.iter().filter(|(_, square)| !square.checks.is_empty()) {
            let rows = square.checks.iter().map(|check| {
                let word = check.outcome.word();
                [
                    escape(&check.title()),
                    format!("<span class=\"{word}\"><b>{word}</b></span>"),
                    escape(&check.place()),
                    escape(check.reason.as_deref().unwrap_or_default()),
                ]
            });
            html += &format!(
                "<details{}><summary class=\"{}\">{} {target}: <b>{}</b></summary>\n{}</details>\n",
                if square.standing() == Standing::Passed { "" } else { " open" },
                class(square),
                escape(product),
                escape(&square.verdict()),
                table(["Check", "Outcome", "Runner", "Reason"], rows),
            );
        }
    }
    html
}

/// `rows` hold HTML.
fn table<const N: usize>(heads: [&str; N], rows: impl Iterator<Item = [String; N]>) -> String {
    let heads = heads.map(|head| format!("<th>{head}</th>")).concat();
    let rows: String = rows
        .map(|row| format!("<tr>{}</tr>\n", row.map(|cell| format!("<td>{cell}</td>")).concat()))
        .collect();
    format!("<div class=\"scroll\"><table>\n<tr>{heads}</tr>\n{rows}</table></div>\n")
}

fn link(artifact: &Artifact, text: &str) -> String {
    format!("<a href=\"./{}\">{}</a>", escape(&artifact.name), escape(text))
}

pub fn escape(text: &str) -> String {
    text.replace('&', "&amp;").replace('<', "&lt;").replace('>', "&gt;").replace('"', "&quot;")
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::manifest::tests::STORED;

    #[test]
    fn users_text_stays_text() {
        let mut json = STORED.to_owned();
        for value in
            ["hello", "version", "qemu-user", "it broke", "0123abc", "1.0", "0.15.2", "build", "ab"]
        {
            json = json.replace(&format!(": \"{value}\""), ": \"<script>\"");
        }
        let html = render(&Manifest::parse(json.as_bytes()).unwrap());
        assert!(html.contains("&lt;script&gt;") && !html.contains("<script"));
    }
}
