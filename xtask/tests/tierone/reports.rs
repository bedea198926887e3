//! Snapshots of the reports of one stored manifest, which holds every kind of result.

use insta::assert_snapshot;

use crate::support::Project;

fn stored() -> Project {
    let project = Project::empty();
    project.write("dist/manifest.json", include_str!("../fixtures/every-result.json"));
    project
}

pub fn report(format: &str) -> String {
    stored().run(&format!("report dist --format {format}")).succeeds().stdout
}

#[test]
fn as_text() {
    assert_snapshot!(report("text"));
}

#[test]
fn as_markdown() {
    assert_snapshot!(report("markdown"));
}

#[test]
fn as_junit() {
    assert_snapshot!(report("junit"));
}

#[test]
fn as_the_page_that_merge_writes() {
    let project = stored();
    project.write("none.json", r#"{"schema": 1, "commit": "0123abc", "tools": {}, "checks": []}"#);
    project.run("merge none.json --out dist").exits(1).says("a check failed");
    let page = project.read("dist/report.html");
    let (head, rest) = page.split_once("<style>").unwrap();
    let (style, body) = rest.split_once("</style>").unwrap();
    assert!(style.contains("--failed:"), "{style}");
    assert_snapshot!(format!("{head}<style>…</style>{body}"));
}
