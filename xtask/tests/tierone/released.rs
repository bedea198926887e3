//! Files that the first release made keep working.

use serde_json::Value;

use crate::support::Project;

const FIXTURES: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/fixtures/d054f9b");

fn copy_of(folder: &str, place: &str) -> Project {
    let project = Project::empty();
    let mut copy = std::process::Command::new("cp");
    copy.args(["-R", &format!("{FIXTURES}/{folder}/."), place]);
    crate::support::finish(project.isolate(&mut copy)).succeeds();
    project
}

/// A folder with that release's `dist/` and no project.
pub fn sealed() -> Project {
    copy_of("dist", "dist")
}

#[test]
fn its_matrix_still_plans_the_same_steps_and_files() {
    let project = copy_of("every-key", ".");
    let package = "[package]\nname = \"app\"\nversion = \"2.1.0\"\nedition = \"2021\"\n";
    project.write("Cargo.toml", package);
    for file in ["src/main.rs", "src/bin/probe.rs", "data.txt", "theirs.patch", "tool/Makefile"] {
        project.write(file, "");
    }
    let plan: Value = serde_json::from_str(&project.run("plan --json").succeeds().stdout).unwrap();
    for line in project.read("steps.txt").lines() {
        let mut words = line.split(' ');
        let id = words.next().unwrap();
        let step = plan["steps"].as_array().unwrap().iter().find(|step| step["id"] == id);
        let outputs = step.unwrap_or_else(|| panic!("no {id}"))["outputs"].as_array().unwrap();
        assert!(words.all(|name| outputs.contains(&name.into())), "{line}: {outputs:?}");
    }
}

#[test]
fn its_dist_still_verifies_reports_and_publishes_unchanged() {
    let project = sealed();
    project.run("verify dist").succeeds().says("11 files match").says("no digest of report.html");
    project.run("report dist").succeeds().says("1 passed, 1 skipped").says("glibc 2.29+");
    project.run("report dist --format junit").succeeds().says("<skipped message=");
    project.run("publish --out dist --dir site").succeeds().says("on-a-board of hello riscv64-gnu");
    project.shell("diff -r -x images -x '.*' dist site/v1.0.0").succeeds();
    project.run("verify site/latest").succeeds();

    project.shell("rm dist/report.html dist/images/tiny-musl/blobs/sha256/40d5*").succeeds();
    project.run("verify dist").exits(1).says("report.html is missing").says("sha256/40d5");
}
