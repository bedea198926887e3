//! What `publish` refuses, and where it sends the rest.

use crate::split::with_this_tierone;
use crate::support::fake_github::FakeGithub;
use crate::support::{NATIVE, Project, finish};

const FLAGS: [&str; 8] = [
    "--allow-changed",
    "--allow-failed",
    "--allow-untested",
    "--allow-skipped",
    "--allow-unknown",
    "--allow-emulated",
    "--allow-partial",
    "--allow-dirty",
];

/// Asserts that `flag` lets the release through, and that all the other flags together do not.
#[track_caller]
fn needs_only(project: &Project, flag: &str, reason: &str) {
    let github = FakeGithub::start();
    let others: Vec<&str> = FLAGS.into_iter().filter(|it| *it != flag).collect();
    github.run(project, &format!("publish {}", others.join(" "))).exits(1).says(reason).says(flag);
    assert!(github.state().requests.is_empty());
    github.run(project, &format!("publish {flag}")).succeeds().says(reason);
    assert!(!github.state().releases[0].draft);
}

#[test]
fn each_concern_has_its_own_override() {
    let project = Project::publishable();
    project.run("publish --dir site").exits(1).says("no release finished there");
    project.run("release").succeeds();
    project.append("dist/install.sh", "# more\n");
    needs_only(&project, "--allow-changed", "install.sh has");
    project.run("release").succeeds();
    project.write("dist/report.html", "All is well.");
    needs_only(&project, "--allow-changed", "report.html has");

    project.append("Readme.md", "More.\n").run("release").succeeds();
    needs_only(&project, "--allow-dirty", "not committed");

    project.replace("matrix.toml", "[\"gnu\"]", "[\"gnu\", \"musl\"]").commit("Add musl");
    project.run(&format!("release --target {NATIVE}")).succeeds();
    needs_only(&project, "--allow-partial", "lacks tool");

    project
        .replace("matrix.toml", "expect =", "targets = [\"gnu\"]\nexpect =")
        .commit("Check less");
    project.run("release").succeeds();
    needs_only(&project, "--allow-untested", "no check ran against");

    project
        .replace("matrix.toml", "targets = [\"gnu\"]\nexpect = \"hello", "expect = \"bye")
        .commit("Break");
    let github = FakeGithub::start();
    github.run(&project, "release --publish").exits(1);
    assert!(github.state().writes().is_empty());
    needs_only(&project, "--allow-failed", "did not print");
}

/// One check passes, and `board` is skipped.
fn with_a_skip(settings: &str) -> Project {
    let project = Project::tool();
    let check = "[[product.tool.check]]\nname = \"board\"\nrun = [\"bin/tool\"]";
    let matrix = "[matrix]\narch = [\"riscv64\"]\nlibc = [\"gnu\"]";
    project
        .append("matrix.toml", &format!("{check}\nneeds = [\"hardware\"]\n{settings}\n{matrix}\n"));
    project.write(".gitignore", "/dist\n/site\n").commit("Start");
    project
}

#[test]
fn every_skip_is_listed_and_none_looks_like_a_pass() {
    let project = with_a_skip("");
    project.run("release").succeeds().says("1 passed, 1 skipped");
    let skip = "check board of tool riscv64-gnu was skipped: qemu-user is not hardware";
    project.run("publish --dir site --dry-run").succeeds().says(skip);
    project.run("publish --dir site").succeeds().says(skip);
    let summary = project.run("report --format markdown").succeeds().says("🟡 1 passed, 1 skipped");
    assert!(!summary.stdout.contains('✅'));
    let html = project.read("dist/report.html");
    assert!(html.contains("<td class=\"partial\">"));
    assert!(
        ["p", "td", "summary"].iter().all(|it| !html.contains(&format!("<{it} class=\"passed")))
    );
}

#[test]
fn the_skip_of_a_required_check_stops_publishing_in_a_split_run_too() {
    let project = with_a_skip("required = true");
    let reason = "check board of tool riscv64-gnu is required, and was skipped: qemu-user is not";
    project.run("release").succeeds().says("1 REQUIRED skipped");
    needs_only(&project, "--allow-skipped", reason);
    let single = project.read("dist/manifest.json");

    if NATIVE != "x64-gnu" {
        return crate::support::skip("GitHub's riscv64 emulation is on x64");
    }
    finish(with_this_tierone(&mut project.command("release --bundles ../bundles --for-github")))
        .succeeds();
    project.run("check ../bundles/bundle-riscv64.tar.gz --out ../results.json").succeeds();
    // As an older Tierone would write them.
    project.replace("../results.json", "\"required\": true,", "");
    project.run("merge ../results.json").succeeds();
    assert_eq!(project.read("dist/manifest.json"), single);
    needs_only(&project, "--allow-skipped", reason);
}

#[test]
fn a_dry_run_lists_everything_and_sends_nothing() {
    let (project, github) = (Project::publishable(), FakeGithub::start());
    project.run("release --dir site").exits(2).says("--publish");
    project.run("release --publish").exits(2).says("nowhere to publish");
    project.append("matrix.toml", "\n[publish]\ngithub = \"acme/tool\"\n").commit("Publish");
    project.run("release").succeeds();
    project.run("publish --dry-run").succeeds().says("would publish v1.2.0 in acme/tool");
    let listing = github.run(&project, "publish --dry-run --dir site").succeeds().stdout;
    for name in project.names_in("dist") {
        assert!(
            listing.contains(&format!("would upload {name}"))
                && listing.contains(&format!("would copy {name}")),
            "{listing}"
        );
    }
    assert!(github.state().writes().is_empty() && !project.path("site").exists());
}

#[test]
fn a_folder_keeps_each_release_and_links_the_latest() {
    let project = Project::publishable();
    project
        .write("site/index.html", "Somebody's page.")
        .write("site/.tierone-partial-release/left", "");
    project.run("release --publish --dir site").succeeds();
    assert_eq!(project.names_in("site/v1.2.0"), project.names_in("dist"));
    project.run("verify site/latest").succeeds();
    project.run("publish --dir site").succeeds().says("already published");
    project.run("publish --dir dist").exits(2);

    project.append("Readme.md", "More.\n").commit("Say more");
    project.run("release --publish --dir site").exits(1).says("never changes");
    project.replace("matrix.toml", "1.2.0", "1.1.9").commit("Backport");
    project.run("release --publish --dir site").succeeds();
    assert_eq!(project.names_in("site"), ["index.html", "latest", "v1.1.9", "v1.2.0"]);
    assert!(project.read("site/latest/SHA256SUMS").contains("1.2.0"));
}
