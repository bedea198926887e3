use std::fs;
use std::process::Command;

use insta::assert_snapshot;
use serde_json::{Value, json};

use crate::support::actions::expression::expand;
use crate::support::actions::{Actions, Ending};
use crate::support::fake_github::{FakeGithub, REPO, TOKEN};
use crate::support::registry::{LOGIN, Registry};
use crate::support::{NATIVE, Project, TIERONE, finish, skip, soaks};

/// Stand-ins for what would change this machine, take minutes, or pull from a public registry.
const STAND_INS: [(&str, &str); 6] = [
    ("bin/rustup", "#!/bin/sh\n"),
    ("bin/sudo", "#!/bin/sh\n"),
    (
        "bin/cargo",
        "#!/bin/sh\n[ \"$1 $2 $3\" = 'install --locked --root' ] || PATH=${PATH#*:} exec cargo \"$@\"\n\
         mkdir -p \"$4/bin\" && ln -s \"$TIERONE_STATIC_X64\" \"$4/bin/tierone\"\n",
    ),
    (
        "bin/docker",
        "#!/bin/sh\nuntil [ \"$1\" = eclipse-temurin:21-jdk-alpine ]; do shift || exit; done\n\
         shift\nJAVA_HOME=${0%/*}/../alpine exec \"$@\"\n",
    ),
    ("alpine/release", "JAVA_VERSION=\"21.0.10\"\nLIBC=\"musl\"\n"),
    ("alpine/bin/java", "#!/bin/sh\necho a musl JVM\n"),
];

/// A product with an image and a check that needs a JVM, beside a Cargo package with a test.
fn repository() -> Option<Project> {
    if NATIVE != "x64-gnu" {
        skip("the workflows build on x64");
        return None;
    }
    let project = Project::tool();
    for (name, text) in STAND_INS {
        project.write(&format!("../{name}"), text);
    }
    project
        .write("Cargo.toml", "[package]\nname = \"library\"\nedition = \"2024\"\n[lib]\ndoctest = false\n")
        .write("src/lib.rs", "#[test]\nfn the_workspaces_own_test() {}\n")
        .write("tool/java", "#!/bin/sh\nexec \"$TIERONE_JAVA\"\n")
        .write("images/tool.toml", "entrypoint = [\"bin/tool\"]\n")
        .replace("matrix.toml", "files = {", "image = \"tool\"\nfiles = { \"bin/java\" = \"java\",")
        .append("matrix.toml", "[[product.tool.check]]\nrun = [\"bin/java\"]\nneeds = [\"jvm\"]\nexpect = \"a musl JVM\"\n")
        .append("matrix.toml", "[matrix]\narch = [\"x64\", \"riscv64\"]\nlibc = [\"musl\"]\n")
        .append("matrix.toml", "[github]\ninstall = [\"--path\", \"tierone\"]\n[publish]\ngithub = \"upstream/tool\"\n")
        .shell(&format!("cargo generate-lockfile --offline && strip -o ../tierone '{TIERONE}'"))
        .succeeds();
    project.run("workflows").succeeds();
    project.commit("Start");
    Some(project)
}

fn run(
    project: &Project,
    file: &str,
    ref_name: &str,
    github: &FakeGithub,
    registry: &str,
) -> Ending {
    let scratch = project.scratch.path();
    let (user, password) = LOGIN.split_once(':').unwrap();
    let actions = Actions {
        project,
        context: json!({
            "github": { "event_name": "push", "repository": REPO, "ref_name": ref_name, "token": TOKEN },
            "vars": { "TIERONE_REGISTRY": registry, "TIERONE_REGISTRY_USER": user },
            "secrets": { "TIERONE_REGISTRY_PASSWORD": password },
        }),
        env: vec![
            ("PATH", format!("{}/bin:{}", scratch.display(), std::env::var("PATH").unwrap())),
            ("TIERONE_STATIC_X64", format!("{}/tierone", scratch.display())),
            ("GITHUB_API_URL", github.url()),
            ("GITHUB_SERVER_URL", github.url()),
        ],
        dir: scratch.join(ref_name),
    };
    actions.run(file)
}

#[track_caller]
fn assert_jobs(ending: &Ending, checks: &str, last: &str) {
    let expected = [
        "Build: passed".to_owned(),
        "Check x64: passed".to_owned(),
        "Check x64-musl-jdk21: passed".to_owned(),
        format!("Check riscv64-qemu: {checks}"),
        format!("Merge the results: {checks}"),
    ];
    let expected: Vec<&str> = expected.iter().map(String::as_str).chain(last.lines()).collect();
    assert_eq!(ending.jobs, expected, "\n{}", ending.log);
}

#[test]
fn ci_tests_everything_reports_it_and_publishes_nothing() {
    let Some(project) = repository() else { return };
    let github = FakeGithub::start();
    let ending = run(&project, "ci.yml", "main", &github, "");
    assert_jobs(&ending, "passed", "Test the workspace: passed");
    assert!(ending.log.contains("the_workspaces_own_test ... ok"));
    assert!(github.state().requests.is_empty());
    let summary = project.read("../main/summary.md");
    assert!(
        summary.contains("| tool | ✅ 3 passed<br>native | 🟡 2 passed, 1 skipped<br>qemu-user"),
        "{summary}"
    );
    assert!(
        project
            .read("../main/artifacts/junit/junit.xml")
            .contains("<skipped message=\"there is no musl JVM\"/>")
    );
}

#[test]
fn a_version_tag_publishes_the_release_and_its_image() {
    let Some((project, registry)) = repository().zip(Registry::with_password()) else {
        return;
    };
    let (github, prefix) = (FakeGithub::start(), format!("{}/acme", registry.host));
    let wrong = run(&project, "release.yml", "v1.3.0", &github, &prefix);
    assert_eq!(wrong.jobs, ["Build: failed"]);
    assert!(wrong.log.contains("the tag is v1.3.0"), "{}", wrong.log);

    assert_jobs(
        &run(&project, "release.yml", "v1.2.0", &github, &prefix),
        "passed",
        "Publish: passed",
    );
    let release = github.state().releases[0].clone();
    assert_eq!((release.tag.as_str(), release.draft), ("v1.2.0", false));
    let sums = release.assets.iter().find(|it| it.name == "SHA256SUMS").unwrap();
    assert_eq!(sums.content, project.read("../v1.2.0/attested").as_bytes());
    assert!(!registry.is_empty());
    let installer = release.assets.iter().find(|it| it.name == "install.sh").unwrap();
    let address = format!("release_url={}/{REPO}/releases/download/v1.2.0", github.url());
    assert!(String::from_utf8_lossy(&installer.content).contains(&address));
}

#[test]
fn a_nightly_is_published_only_if_every_target_passed() {
    let Some(project) = repository() else { return };
    let github = FakeGithub::start();
    assert_jobs(&run(&project, "nightly.yml", "main", &github, ""), "passed", "Publish: passed");
    let release = github.state().releases[0].clone();
    assert!(release.tag.starts_with("nightly-") && release.prerelease && !release.draft);

    project.append("matrix.toml", "[[product.tool.check]]\nrun = [\"bin/tool\"]\nexpect = \"goodbye\"\ntargets = [\"riscv64\"]\n");
    project.commit("Break riscv64");
    assert_jobs(&run(&project, "nightly.yml", "broken", &github, ""), "failed", "");
    assert!(project.read("../broken/summary.md").contains("❌ 1 FAILED"));
    assert_eq!(github.state().releases, [release]);
}

fn workflow(project: &Project, file: &str) -> Value {
    serde_yaml_ng::from_str(&project.read(&format!(".github/workflows/{file}"))).unwrap()
}

#[test]
fn riscv64_hardware_is_opt_in_and_never_serves_a_fork() {
    let project = Project::tool();
    project.run("workflows").succeeds();
    let setting = &workflow(&project, "ci.yml")["jobs"]["build"]["env"]["TIERONE_RISCV64_RUNNER"];
    let runs_on = |variable: &str, head: &str| {
        let event = json!({ "pull_request": { "head": { "repo": { "full_name": head } } } });
        let github = json!({ "event_name": "pull_request", "repository": REPO, "event": event });
        let value = expand(
            setting,
            &json!({ "github": github, "vars": { "TIERONE_RISCV64_RUNNER": variable } }),
        );
        let plan = finish(
            project.command("plan --github").env("TIERONE_RISCV64_RUNNER", value.as_str().unwrap()),
        );
        let matrix: Value = serde_json::from_str(&plan.succeeds().stdout).unwrap();
        Value::from_iter(
            matrix["include"].as_array().unwrap().iter().map(|job| job["runs_on"].clone()),
        )
    };
    assert_eq!(
        runs_on("", REPO),
        json!([["ubuntu-24.04"], ["ubuntu-24.04-arm"], ["ubuntu-24.04"]])
    );
    assert_eq!(runs_on(" RISE", REPO)[2], json!(["ubuntu-24.04-riscv"]));
    assert_eq!(runs_on("self-hosted, riscv64", REPO)[2], json!(["self-hosted", "riscv64"]));
    assert_eq!(runs_on("self-hosted, riscv64", "stranger/tool")[2], json!(["ubuntu-24.04"]));
    finish(project.command("plan --github").env("TIERONE_RISCV64_RUNNER", "[\"a\"]"))
        .exits(2)
        .says("write `rise`");
}

#[test]
fn settings_stay_text() {
    let project = Project::tool();
    project.append("matrix.toml", "[github]\ninstall = [\"--path\", \"my tools\"]\nsetup = \"echo '100%' # if x: ${{ y }}\\nid\"\n");
    project.run("workflows").succeeds();
    let steps = &workflow(&project, "release.yml")["jobs"]["build"]["steps"];
    assert_eq!(steps[1]["run"], "echo '100%' # if x: ${{ '${{' }} y }}\nid");
    assert!(steps[2]["run"].as_str().unwrap().ends_with(" --path 'my tools'"));

    project.replace(".github/workflows/ci.yml", "\n", "\r\n").run("workflows --check").succeeds();
    project
        .replace("matrix.toml", "my tools", "tools")
        .run("workflows --check")
        .exits(1)
        .says("nightly.yml");
}

#[test]
fn the_users_workflows_keep_their_files_and_their_groups() {
    let project = Project::tool();
    let theirs = ["ci.yml", "Release.yml", "tierone-release.yml"];
    for name in theirs {
        project.write(&format!(".github/workflows/{name}"), "name: CI\n");
    }
    project.run("workflows").succeeds();
    project.run("workflows --check").succeeds();
    for name in theirs {
        assert_eq!(project.read(&format!(".github/workflows/{name}")), "name: CI\n");
    }
    let ours = ["nightly.yml", "tierone-ci.yml", "tierone-release-2.yml"];
    assert_eq!(
        ours.map(|file| workflow(&project, file)["name"].clone()),
        ["Nightly", "Tierone CI", "Tierone Release"]
    );
    let group = |file| {
        let github = json!({ "workflow": "Nightly", "ref": "REF" });
        expand(&workflow(&project, file)["concurrency"]["group"], &json!({ "github": github }))
    };
    assert_eq!(
        ours.map(group),
        ["tierone/nightly.yml", "tierone/tierone-ci.yml-REF", "tierone/tierone-release-2.yml-REF"]
    );

    project.shell(&format!("cd .github/workflows && rm {}", theirs.join(" "))).succeeds();
    project.run("workflows --check").succeeds();
    project.append("matrix.toml", "[github]\nsetup = \"true\"\n");
    project.run("workflows --check").exits(1).says("tierone-ci.yml");
    project.run("workflows").succeeds();
    assert_eq!(project.names_in(".github/workflows"), ours);
}

#[test]
fn the_three_workflows_of_a_project() {
    let project = Project::tool();
    let download = format!("{{ url = 'https://example.org/v1', sha256 = '{}' }}", "0".repeat(64));
    let github = format!("[github]\ndownload = {download}\nsetup = 'prepare'\nnightly = 'soak'\n");
    project.append("matrix.toml", &github).run("workflows").succeeds();
    let changes = |old: &str, new: &str| {
        project.shell(&format!("cd .github/workflows && diff -U1 {old} {new} | tail -n +3")).stdout
    };
    assert_snapshot!("ci", project.read(".github/workflows/ci.yml"));
    assert_snapshot!("release_against_ci", changes("ci.yml", "release.yml"));
    assert_snapshot!("nightly_against_release", changes("release.yml", "nightly.yml"));
}

#[test]
fn this_repositorys_workflows_are_current() {
    let here = env!("CARGO_MANIFEST_DIR");
    if !fs::exists(format!("{here}/../matrix.toml")).unwrap() {
        return skip("this is not a checkout of the repository");
    }
    finish(Command::new(TIERONE).args(["workflows", "--check"]).current_dir(format!("{here}/..")))
        .succeeds();
}

#[test]
fn a_nightly_measures_the_benchmarks_and_reports_them() {
    let Some(project) = soaks().then(repository).flatten() else { return };
    project.append(
        "matrix.toml",
        "[[product.tool.bench]]\nrun = [\"bin/tool\"]\ntargets = [\"x64\"]\n",
    );
    project.run("workflows").succeeds().says("benchmarks.yml");
    project.commit("Measure");
    let ending = run(&project, "nightly.yml", "main", &FakeGithub::start(), "");
    for job in ["Count instructions", "Time on x64", "Keep the benchmarks' history"] {
        assert!(
            ending.jobs.contains(&format!("{job}: passed")),
            "{:?}\n{}",
            ending.jobs,
            ending.log
        );
    }
    let summary = project.read("../main/summary.md");
    assert!(
        summary.contains("| x64-musl | instructions |") && summary.contains("| x64-musl | time |"),
        "{summary}"
    );
}
