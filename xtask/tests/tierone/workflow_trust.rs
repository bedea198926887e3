//! What the workflows check out and install, and who gets their token.

use std::process::Command;
use std::sync::{Arc, Mutex};

use serde_json::{Value, json};

use crate::support::actions::expression::{as_text, expand};
use crate::support::actions::{Actions, Ending};
use crate::support::fake_github::{FakeGithub, REPO, TOKEN};
use crate::support::http::{Reply, Server};
use crate::support::{Project, TIERONE, finish, program, skip};

const GIT: &str =
    "git -c user.name=T -c user.email=t@example.invalid -c protocol.file.allow=always";
const KEY_TO_SET: &str = "under [github], set install = [\"--git\", \"URL\", \"--rev\"";

fn step(project: &Project, job: &str, name: &str) -> Value {
    let workflow: Value =
        serde_yaml_ng::from_str(&project.read(".github/workflows/release.yml")).unwrap();
    let mut steps = workflow["jobs"][job]["steps"].as_array().unwrap().iter();
    steps.find(|step| step["name"] == name).unwrap().clone()
}

/// A step's script with its environment, and `RUNNER_TEMP` beside the project.
fn command(project: &Project, step: &Value, mut context: Value) -> Command {
    context["runner"]["temp"] = json!(project.scratch.path());
    let mut bash = Command::new("bash");
    project
        .isolate(bash.args(["-e", "-c", step["run"].as_str().unwrap()]))
        .env("RUNNER_TEMP", project.scratch.path())
        .env("RUSTUP_AUTO_INSTALL", "0")
        .env_remove("RUSTUP_TOOLCHAIN");
    for (name, value) in step["env"].as_object().into_iter().flatten() {
        bash.env(name, as_text(&expand(value, &context)));
    }
    bash
}

/// Runs `release.yml` with a Cargo that fails, so that it ends at the install.
fn start_release(project: &Project) -> Ending {
    project.write("../bin/cargo", "#!/bin/sh\necho cargo was called; exit 1\n");
    let scratch = project.scratch.path();
    let path = format!("{}/bin:{}", scratch.display(), std::env::var("PATH").unwrap());
    let (env, dir) = (vec![("PATH", path)], scratch.join("run"));
    Actions { project, context: json!({}), env, dir }.run("release.yml")
}

#[test]
fn with_no_source_for_tierone_nothing_is_installed_and_the_key_is_named() {
    for install in ["", "\"tierone@0.1.0\"", "\"--registry=crates-io\", \"tierone\""] {
        let project = Project::tool();
        project.append("matrix.toml", &format!("[github]\ninstall = [{install}]\n"));
        let warnings = [project.run("init").succeeds(), project.run("workflows").succeeds()];
        project.commit("Start");
        let ending = start_release(&project);
        assert_eq!(ending.jobs, ["Build: failed"]);
        assert!(!ending.log.contains("cargo was called"), "{}", ending.log);
        assert!(ending.log.contains("\n::error::") && ending.log.contains(KEY_TO_SET));
        assert!(warnings.iter().all(|run| run.stderr.contains(KEY_TO_SET)));
    }
    let project = Project::tool();
    project.append("matrix.toml", "[github]\ninstall = [\"--git\", \"URL\", \"tierone\"]\n");
    project.run("workflows").succeeds().says("follows a branch");
}

#[test]
fn the_commit_that_the_user_installed_is_installed_whatever_rust_the_project_pins() {
    if program("rustup").is_none() {
        return;
    }
    let project = Project::tool();
    if !project.shell("rustup toolchain list").stdout.contains("stable") {
        return skip("rustup has no stable toolchain");
    }
    let origin = Project::empty();
    let version = env!("CARGO_PKG_VERSION");
    origin
        .write("Cargo.toml", &format!("[package]\nname = \"tierone\"\nversion = \"{version}\"\n"))
        .write("src/main.rs", "fn main() { println!(\"the chosen commit\") }\n");
    let commit = origin.commit("Start");
    // Git turns this address into the folder's, so the server gets no request.
    let server = Server::start(|_| Reply::bytes(404, ""));
    let url = format!("{}/tierone", server.url().replace("http:", "https:"));
    let with_origin = |command: &mut Command| {
        command
            .env("CARGO_HOME", project.scratch.path().join("cargo"))
            .env("CARGO_NET_GIT_FETCH_WITH_CLI", "true")
            .env("GIT_CONFIG_COUNT", "1")
            .env("GIT_CONFIG_KEY_0", format!("url.{}.insteadOf", origin.dir.display()))
            .env("GIT_CONFIG_VALUE_0", &url);
        finish(command).succeeds()
    };
    let install = ["install", "--root", "../home", "--git", &url];
    with_origin(project.isolate(Command::new("cargo").args(install)));
    origin.replace("src/main.rs", "the chosen", "a later").commit("Move on");

    // The real program takes the place of the small one that Cargo has recorded.
    project.write("Makefile", "all:\n\t$(MAKE) -C tool\n");
    let init = format!("rm matrix.toml && cp '{TIERONE}' ../home/bin && ../home/bin/tierone init");
    assert!(!project.shell(&init).succeeds().stderr.contains("warning"));
    assert!(project.read("matrix.toml").contains(&format!("\"{url}\", \"--rev\", \"{commit}\"")));
    project.run("workflows --check").succeeds();
    project.replace("matrix.toml", "\ninstall =", "\n# install =");
    project.shell("../home/bin/tierone workflows --check").succeeds();

    let old = "#!/bin/sh\necho the pinned Rust; [ \"$1\" != install ]\n";
    project.write("../old/bin/cargo", old).write("../old/bin/rustc", old).write("../old/lib/a", "");
    let pin = format!("[toolchain]\npath = {:?}\n", project.scratch.path().join("old"));
    project.write("rust-toolchain.toml", &pin);
    with_origin(&mut command(&project, &step(&project, "build", "Install Tierone"), json!({})));
    project.shell("../handover/bin/tierone").succeeds().says("the chosen commit");
    let mut build = step(&project, "build", "Build for every target");
    build["run"] = "cargo build".into();
    finish(&mut command(&project, &build, json!({}))).succeeds().says("the pinned Rust");
}

#[test]
fn a_build_sees_the_tags_and_the_submodules() {
    let (project, library) = (Project::tool(), Project::empty());
    library.write("file", "the submodule's file\n").commit("Start");
    project.append("matrix.toml", "[github]\nsetup = \"git describe; cat library/file\"\n");
    project.run("workflows").succeeds();
    project.commit("Start");
    let url = library.dir.display();
    project
        .shell(&format!("{GIT} tag -am First v1.0.0 && {GIT} submodule add '{url}' library"))
        .succeeds();
    project.commit("Add the library");
    let log = start_release(&project).log;
    assert!(log.contains("v1.0.0-1-g") && log.contains("the submodule's file"), "{log}");
}

#[test]
fn another_registry_never_gets_the_jobs_token() {
    let (project, github) = (Project::publishable(), FakeGithub::start());
    project
        .write("images/tool.toml", "entrypoint = [\"bin/tool\"]\n")
        .replace("matrix.toml", "files =", "image = \"tool\"\nfiles =")
        .replace("matrix.toml", "\"gnu\"", "\"musl\"");
    project.run("workflows").succeeds();
    project.commit("Add an image");
    project.run("release --out ../handover/dist").succeeds();
    project
        .shell(&format!("mkdir ../handover/bin && ln -s '{TIERONE}' ../handover/bin"))
        .succeeds();

    let logins = Arc::new(Mutex::new(Vec::new()));
    let seen = logins.clone();
    let registry = Server::start(move |request| {
        seen.lock().unwrap().extend(request.headers.get("authorization").cloned());
        Reply::bytes(401, "").header("www-authenticate", "Basic realm=\"test\"")
    });
    let publish = |password: &str| {
        let context = json!({
            "github": { "token": TOKEN, "actor": "me" },
            "vars": { "TIERONE_REGISTRY": format!("{}/acme", registry.url()) },
            "secrets": { "TIERONE_REGISTRY_PASSWORD": password },
        });
        finish(
            command(&project, &step(&project, "publish", "Publish"), context)
                .env("GITHUB_ACTOR", "me")
                .env("GITHUB_API_URL", github.url())
                .env("GITHUB_REPOSITORY", REPO),
        )
    };
    let without_secret = publish("");
    let with_token = publish(TOKEN);
    assert_eq!(*logins.lock().unwrap(), [""; 0]);
    without_secret.exits(1).says("TIERONE_REGISTRY_PASSWORD");
    with_token.exits(2).says("is not GitHub's registry");
    publish("own").exits(1);
    assert_eq!(*logins.lock().unwrap(), ["Basic bWU6b3du"], "that is me:own");
}
