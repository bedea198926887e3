//! Releases on the fake GitHub, whatever goes wrong on the way.

use std::fs;
use std::process::Stdio;

use crate::support::fake_github::{Asset, FakeGithub, Fault, TOKEN};
use crate::support::{Project, finish, program, wait_until};

fn released() -> Project {
    let project = Project::publishable();
    project.run("release").succeeds();
    project
}

/// Asserts that `v1.2.0` is there once, published, with exactly the files of `dist/`.
#[track_caller]
fn assert_whole(github: &FakeGithub, project: &Project) {
    let state = github.state();
    let ours: Vec<_> = state
        .releases
        .iter()
        .filter(|it| it.tag == "v1.2.0" || it.tag.starts_with("untagged"))
        .collect();
    assert!(ours.len() == 1 && !ours[0].draft, "{:?}", state.requests);
    let mut names: Vec<&str> = ours[0].assets.iter().map(|it| it.name.as_str()).collect();
    names.sort();
    assert_eq!(names, project.names_in("dist"));
    for asset in &ours[0].assets {
        assert!(
            asset.content == fs::read(project.path("dist").join(&asset.name)).unwrap(),
            "{}",
            asset.name
        );
    }
    assert_eq!(state.tags["v1.2.0"], project.manifest()["commit"]);
}

fn request_count(project: &Project) -> usize {
    let github = FakeGithub::start();
    github.run(project, "publish").succeeds();
    github.state().requests.len()
}

#[test]
fn a_release_has_notes_is_published_last_and_never_changes() {
    let (project, github) = (Project::publishable(), FakeGithub::start());
    project.shell("git tag v1.1.0").succeeds();
    project.append("Readme.md", "More.\n").commit("Mend <b>x</b> [y](z) for @all");
    project.shell("git tag nightly-20260101-0123abc").succeeds();
    project.append("Readme.md", "Still more.\n").commit("Say more");
    project.shell("git tag v1.2.0").succeeds();
    github.state().immutable = true;
    github.run(&project, "release --publish").succeeds().says("v1.2.0 is published");
    assert_whole(&github, &project);
    assert!(!project.read("dist/manifest.json").contains(TOKEN));
    assert_eq!(github.state().latest.as_deref(), Some("v1.2.0"));
    assert!(github.state().requests.last().unwrap().starts_with("PATCH"));
    let published = github.state().releases.clone();
    let notes = &published[0].body;
    for text in [
        "since v1.1.0",
        "- Say more (",
        "Mend &lt;b>x&lt;/b> \\[y\\](z) for @\u{200b}all",
        "| tool | 1 passed<br>native",
    ] {
        assert!(notes.contains(text), "{notes}");
    }
    assert!(!notes.contains("Start"), "{notes}");

    github.state().requests.clear();
    github.run(&project, "release --publish").succeeds().says("already published");
    project.replace("tool/main.c", "from tool", "from tool again").commit("Change");
    github
        .run(&project, "release --publish")
        .exits(1)
        .says(".tar.gz differs")
        .says("raise the version");
    assert!(github.state().writes().is_empty());
    assert!(github.state().releases == published);
}

#[test]
fn a_kill_after_any_request_is_finished_by_the_next_run() {
    let project = released();
    let count = request_count(&project);
    for last in 0..count {
        let github = FakeGithub::start();
        github.state().immutable = true;
        github.state().faults.insert(last, Fault::Unanswered);
        let mut child = github.command(&project, "publish").stderr(Stdio::null()).spawn().unwrap();
        wait_until("the request arrives", || {
            github.state().requests.len() > last || child.try_wait().unwrap().is_some()
        });
        child.kill().unwrap();
        child.wait().unwrap();
        assert_eq!(github.state().releases.iter().any(|it| !it.draft), last == count - 1);

        github.run(&project, "publish").succeeds();
        assert_whole(&github, &project);
        let uploads = github.state().writes().iter().filter(|it| it.ends_with("/assets")).count();
        assert_eq!(uploads, project.names_in("dist").len(), "nothing is uploaded twice");
    }
}

#[test]
fn any_request_may_fail_before_or_after_its_effect() {
    let project = released();
    let count = request_count(&project);
    std::thread::scope(|scope| {
        for fault in [
            Fault::BadGateway,
            Fault::DroppedBefore,
            Fault::DroppedAfter,
            Fault::Corrupted,
            Fault::Exhausted(1),
        ] {
            // A folder each, as runs in one folder take turns.
            let copy = format!("../{fault:?}");
            project.shell(&format!("cp -a dist '{copy}'")).succeeds();
            let project = &project;
            scope.spawn(move || {
                for at in 0..count {
                    let github = FakeGithub::start();
                    github.state().immutable = true;
                    github.state().faults.insert(at, fault);
                    github.run(project, &format!("publish --out {copy}")).succeeds();
                    assert_whole(&github, project);
                }
            });
        }
    });
}

#[test]
fn a_short_rate_limit_is_waited_out_and_a_long_one_is_reported() {
    let (project, github) = (released(), FakeGithub::start());
    github.state().faults.insert(5, Fault::Exhausted(u32::MAX.into()));
    github.run(&project, "publish").exits(1).says("rate limit").says("run this again in");
    github.state().faults.insert(6, Fault::SlowDown);
    github.run(&project, "publish").succeeds().says("trying again in 1.0 s");
    assert_whole(&github, &project);
}

#[test]
fn a_draft_on_a_later_page_is_mended_and_a_backport_is_not_latest() {
    let (project, github) = (released(), FakeGithub::start());
    let mut state = github.state();
    (state.page_size, state.no_digests) = (Some(2), true);
    let asset = |id, name: &str, state| Asset {
        id,
        name: name.to_owned(),
        state,
        content: b"old".to_vec(),
    };
    let draft = state.add("v1.2.0");
    (draft.draft, draft.body) = (true, "Written by a person.".to_owned());
    draft.assets = vec![
        asset(101, "SHA256SUMS", "uploaded"),
        asset(102, "report.html", "uploaded"),
        asset(103, "install.sh", "starter"),
    ];
    for tag in ["v1.0.0", "v1.1.0", "v1.10.0", "v0.9.0"] {
        state.add(tag);
    }
    drop(state);
    github.run(&project, "publish").succeeds();
    assert_whole(&github, &project);
    let state = github.state();
    assert_eq!(state.releases[0].body, "Written by a person.");
    assert_eq!(state.latest, None);
    assert!(
        !state.shown_to_storage.is_empty() && state.shown_to_storage.iter().all(String::is_empty),
        "the token followed a redirect"
    );
}

#[test]
fn a_name_taken_late_is_retried_and_any_other_422_is_reported() {
    let (project, github) = (released(), FakeGithub::start());
    github.state().faults.insert(4, Fault::Refused(422));
    github.run(&project, "publish").exits(1).says("422: Refused Bearer ***");
    assert!(github.state().releases[0].draft);

    // While the run waits out a rate limit, an upload that it has not seen takes a name.
    github.state().faults.insert(8, Fault::SlowDown);
    let mut child = github
        .command(&project, "publish")
        .stderr(Stdio::null())
        .stdout(Stdio::null())
        .spawn()
        .unwrap();
    wait_until("the run has listed the assets", || {
        let mut state = github.state();
        let listed = state.requests.len() > 8;
        if listed && state.releases[0].assets.iter().all(|it| it.name != "manifest.json") {
            state.releases[0].assets.push(Asset {
                id: 100,
                name: "manifest.json".to_owned(),
                state: "starter",
                content: Vec::new(),
            });
        }
        listed
    });
    assert!(child.wait().unwrap().success());
    assert_whole(&github, &project);
}

#[test]
fn bad_credentials_and_a_misplaced_tag_stop_it_before_any_upload() {
    let (project, github) = (released(), FakeGithub::start());
    let with =
        |name, value| finish(github.command(&project, "publish --dir site").env(name, value));
    let refused = with("GITHUB_TOKEN", "wrong-token").exits(1).says("401").says("GITHUB_TOKEN");
    assert!(!refused.stderr.contains("wrong-token"));
    with("GITHUB_TOKEN", "").exits(2).says("set GITHUB_TOKEN");
    with("GITHUB_API_URL", "ftp://127.0.0.1:1").exits(2).says("plain HTTP is for loopback only");
    project.run("publish --github acme/../tool").exits(2).says("OWNER/REPO");

    github.state().tags.insert("v1.2.0".to_owned(), "0".repeat(40));
    github.state().annotated.insert("v1.2.0".to_owned());
    github.run(&project, "publish").exits(1).says("is on commit 0000");
    github.state().tags.clear();
    github.state().annotated.clear();

    github.state().read_only = true;
    github.run(&project, "publish --dir site").exits(1).says("contents: write");
    assert!(github.state().releases.is_empty() && project.names_in("site").is_empty());
}

#[test]
fn a_commit_with_other_workflows_is_released_once_its_tag_is_pushed() {
    let project = Project::publishable();
    for release in ["release --nightly", "release"] {
        project.run(release).succeeds();
        let [tag, commit] =
            ["tag", "commit"].map(|key| project.manifest()[key].as_str().unwrap().to_owned());
        // The default branch may also move on between the draft and its publishing.
        for drafted in [false, true] {
            let github = FakeGithub::start();
            if drafted {
                github.state().faults.insert(4, Fault::Refused(400));
                github.run(&project, "publish").exits(1);
                assert!(github.state().releases[0].draft);
            }
            github.state().other_workflows.insert(commit.clone());
            let refused = github.run(&project, "publish").exits(1);

            github.state().tags.insert(tag.clone(), commit.clone());
            github.run(&project, "publish").succeeds();
            let releases = github.state().releases.clone();
            assert!(releases.len() == 1 && releases[0].tag == tag && !releases[0].draft);
            assert_eq!(releases[0].assets.len(), project.names_in("dist").len());
            refused
                .says("workflows differ from the default branch's")
                .says(&format!("git push origin {commit}:refs/tags/{tag}"));
        }
    }
}

#[test]
fn the_installer_knows_where_it_is_published() {
    let (project, github) = (released(), FakeGithub::start());
    let install_as_noted = |github: &FakeGithub, more: &str| {
        let notes = github.state().releases[0].body.clone();
        let line = notes.lines().find(|line| line.starts_with("curl")).unwrap();
        if program("curl").is_some() {
            let script = format!("rm -rf ../home; {line} {more} ../home && ../home/bin/tool");
            project.shell(&script).succeeds().says("hello from tool");
        }
    };
    github.run(&project, "publish").succeeds().says("sealed without an address");
    install_as_noted(&github, "--prefix");
    let github = FakeGithub::start();
    github.run(&project, "release --publish").succeeds();
    project.run("verify").succeeds();
    install_as_noted(&github, "-s -- --prefix");

    let assert_address = |variables: &[(&str, &str)], expected: &str| {
        finish(project.command("release").envs(variables.iter().copied())).succeeds();
        let script = project.read("dist/install.sh");
        assert!(script.contains(&format!("\nrelease_url={expected}/v1.2.0\n")), "{script}");
    };
    let on = |host: &str, owner: &str| format!("https://{host}/{owner}/tool/releases/download");
    project.shell("git remote add home https://me:secret@GitHub.com/remote/tool.git").succeeds();
    assert_address(&[], &on("github.com", "remote"));
    let job = [("GITHUB_REPOSITORY", "job/tool"), ("GITHUB_SERVER_URL", "https://git.example")];
    assert_address(&job, &on("git.example", "job"));
    project.append("matrix.toml", "[publish]\ngithub = \"named/tool\"\n");
    assert_address(&job, &on("git.example", "named"));
    project.append("matrix.toml", "url = \"https://files.example/tool/\"\n");
    assert_address(&job, "https://files.example/tool");
}

#[test]
fn no_child_sees_a_secret() {
    let (project, github) = (Project::publishable(), FakeGithub::start());
    let spy =
        format!("\tmkdir -p out\n\tenv >'{}'\n", project.scratch.path().join("seen").display());
    project.replace("tool/Makefile", "\tmkdir -p out\n", &spy).commit("Spy");
    finish(github.command(&project, "release --publish").env("TIERONE_REGISTRY_PASSWORD", TOKEN))
        .succeeds();
    assert!(project.read("../seen").contains("GITHUB_API_URL"));
    project.shell(&format!("grep -r {TOKEN} ..")).exits(1);
}
