//! Keeps the manual's page of commands and its links true.

use std::fs;
use std::path::{Path, PathBuf};

use walkdir::WalkDir;

use crate::support::{Project, finish};

const UPDATE_VARIABLE: &str = "TIERONE_UPDATE_DOCS";
const COMMANDS_HEADING: &str = "\
# Commands

This page is what `--help` prints. [A test writes it](../contributing/tests.md#the-manual), so do not edit it.
";

fn repository() -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).parent().unwrap().to_owned()
}

fn help(verb: &str) -> String {
    let project = Project::empty();
    let run = finish(project.command(verb).arg("--help").env("NO_COLOR", "1")).succeeds();
    run.stdout.lines().map(|line| line.trim_end().to_owned() + "\n").collect()
}

#[test]
fn the_page_of_commands_is_what_help_prints() {
    let overview = help("");
    let listed = overview.split_once("Commands:\n").unwrap().1.lines();
    let verbs = listed.map_while(|line| line.split_whitespace().next());
    let mut page = format!("{COMMANDS_HEADING}\n```text\n{overview}```\n");
    for verb in verbs.filter(|verb| *verb != "help") {
        page += &format!("\n## tierone {verb}\n\n```text\n{}```\n", help(verb));
    }
    assert!(page.contains("## tierone release"), "no verbs were found in:\n{overview}");

    assert_is_current("docs/reference/cli.md", &page);
}

#[test]
fn the_schema_in_the_manual_is_what_tierone_prints() {
    let schema = Project::empty().run("schema").succeeds().stdout;
    assert_is_current("docs/reference/matrix.schema.json", &schema);
}

fn assert_is_current(name: &str, text: &str) {
    let path = repository().join(name);
    if std::env::var_os(UPDATE_VARIABLE).is_some_and(|value| value == "1") {
        fs::write(&path, text).unwrap();
    }
    assert!(
        fs::read_to_string(&path).unwrap().lines().eq(text.lines()),
        "{name} is out of date; run this test with {UPDATE_VARIABLE}=1 to rewrite it"
    );
}

/// A page's lines outside its fenced blocks.
fn prose(page: &Path) -> Vec<String> {
    let text = fs::read_to_string(page).unwrap();
    let mut fenced = false;
    let lines = text.lines().filter(|line| {
        fenced ^= line.starts_with("```");
        !fenced
    });
    lines.map(str::to_owned).collect()
}

/// The anchor that GitHub gives a line, if it is a heading.
fn anchor(line: &str) -> Option<String> {
    let title = line.strip_prefix('#')?.trim_start_matches('#').trim().to_lowercase();
    let kept = title.chars().filter(|it| it.is_alphanumeric() || " -_".contains(*it));
    Some(kept.collect::<String>().replace(' ', "-"))
}

fn resolves(page: &Path, link: &str) -> bool {
    let (path, wanted) = link.split_once('#').unwrap_or((link, ""));
    let file = if path.is_empty() { page.to_owned() } else { page.with_file_name(path) };
    let has_anchor = || prose(&file).iter().filter_map(|line| anchor(line)).any(|it| it == wanted);
    file.exists() && (wanted.is_empty() || has_anchor())
}

#[test]
fn every_relative_link_resolves() {
    let root = repository();
    let files = WalkDir::new(root.join("docs")).into_iter().map(|entry| entry.unwrap().into_path());
    let pages = files.filter(|file| file.extension().is_some_and(|it| it == "md"));
    let (mut seen, mut broken) = (0, Vec::new());
    for page in pages.chain(["README.md", "runners/README.md"].map(|name| root.join(name))) {
        let text = prose(&page).join("\n");
        let links = text.split("](").skip(1).filter_map(|rest| Some(rest.split_once(')')?.0));
        for link in links.filter(|link| !link.contains("://")) {
            seen += 1;
            if !resolves(&page, link) {
                broken.push(format!("{}: {link}", page.strip_prefix(&root).unwrap().display()));
            }
        }
    }
    assert!(seen > 0, "no link was found");
    assert!(broken.is_empty(), "these links lead nowhere:\n{}", broken.join("\n"));
}
