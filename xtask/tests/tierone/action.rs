//! The action that installs a released Tierone, and how a project comes to pin one.

use std::collections::BTreeSet;
use std::os::unix::fs::symlink;
use std::sync::{Arc, Mutex};
use std::{env, fs};

use serde_json::{Value, json};

use crate::support::actions::{Actions, Ending};
use crate::support::fake_github::{FakeGithub, REPO, TOKEN};
use crate::support::http::{Reply, Server};
use crate::support::{NATIVE, Project, TIERONE, program, skip};

const ACTION: &str = ".github/actions/tierone/action.yml";
const TOOL_CACHE: &str = "~/.cache/tierone";

/// A release of the product `tierone` on loopback. Its program is a script that starts the real
/// one, which would take too long to pack.
struct Release {
    project: Project,
    server: Server,
    requests: Arc<Mutex<Vec<String>>>,
}

impl Release {
    fn serve() -> Option<Release> {
        program("curl")?;
        let project = Project::publishable();
        let (dist, requests) = (project.path("dist"), Arc::new(Mutex::new(Vec::new())));
        let seen = requests.clone();
        let server = Server::start(move |request| {
            let name = request.url.path().rsplit('/').next().unwrap();
            seen.lock().unwrap().push(name.to_owned());
            fs::read(dist.join(name)).map_or(Reply::bytes(404, ""), |it| Reply::bytes(200, it))
        });
        let start = format!(
            "#!/bin/sh\n[ -f \"${{0%/*}}/../share/tierone/part\" ] && exec '{TIERONE}' \"$@\"\n"
        );
        let files = "files = { \"bin/tierone\" = \"start\", \"share/tierone/part\" = \"main.c\",";
        project
            .write("tool/start", &start)
            .replace("matrix.toml", "product.tool", "product.tierone")
            .replace("matrix.toml", "files = {", files)
            .append("matrix.toml", &format!("[publish]\nurl = \"{}/it's\"\n", server.url()))
            .run("release")
            .succeeds();
        Some(Release { project, server, requests })
    }

    fn url(&self) -> String {
        format!("{}/it's/v1.2.0", self.server.url())
    }

    fn sha256(&self) -> String {
        self.project.shell("sha256sum dist/install.sh").succeeds().stdout[..64].to_owned()
    }

    fn take_requests(&self) -> Vec<String> {
        std::mem::take(&mut self.requests.lock().unwrap())
    }
}

fn pinning(url: &str, sha256: &str) -> Project {
    let project = Project::publishable();
    let github = format!("[github]\ndownload = {{ url = \"{url}\", sha256 = \"{sha256}\" }}\n");
    project.append("matrix.toml", &github);
    project
}

/// This machine's programs without Rust's. Only its objcopy stays, under LLVM's name.
fn path_without_rust(project: &Project) -> String {
    let objcopy = project.tool_path("objcopy").display().to_string();
    let script = format!(
        "#!/bin/sh\nLD_LIBRARY_PATH='{objcopy}'\n\
         LD_LIBRARY_PATH=${{LD_LIBRARY_PATH%/rustlib/*}} exec '{objcopy}' \"$@\"\n"
    );
    project.write("../bin/llvm-objcopy", &script).write("../bin/sudo", "#!/bin/sh\n");
    let bin = project.scratch.path().join("bin");
    let mut taken = BTreeSet::from_iter(project.names_in("../bin"));
    let path = env::var("PATH").unwrap();
    for file in env::split_paths(&path).flat_map(fs::read_dir).flatten().flatten() {
        let name = file.file_name().to_string_lossy().into_owned();
        if !name.starts_with("cargo") && !name.starts_with("rust") && taken.insert(name.clone()) {
            symlink(file.path(), bin.join(name)).unwrap();
        }
    }
    bin.display().to_string()
}

fn run(project: &Project, file: &str, context: Value, env: &[(&'static str, String)]) -> Ending {
    let dir = project.scratch.path().join(file);
    Actions { project, context, env: env.to_vec(), dir }.run(file)
}

#[test]
fn a_project_without_rust_is_released_without_rust_and_without_a_cache() {
    if NATIVE != "x64-gnu" {
        return skip("the workflows build on x64");
    }
    let Some(release) = Release::serve() else { return };
    let project = pinning(&release.url(), &release.sha256());
    project
        .append("matrix.toml", "nightly = 'tierone --version; ! command -v cargo rustc rustup'\n");
    assert_eq!(project.run("workflows").succeeds().stderr, "");
    project.commit("Pin Tierone");
    let github = FakeGithub::start();
    project.shell(&format!("strip -o ../tierone '{TIERONE}'")).succeeds();
    let env = [
        ("PATH", path_without_rust(&project)),
        ("TIERONE_STATIC_X64", format!("{}/tierone", project.scratch.path().display())),
        ("GITHUB_API_URL", github.url()),
        ("GITHUB_SERVER_URL", github.url()),
    ];
    let context = json!({ "github": { "repository": REPO, "ref_name": "v1.2.0", "token": TOKEN } });
    let jobs = ["Build", "Check x64", "Merge the results", "Publish", "Run the nightly script"]
        .map(|job| format!("{job}: passed"));

    let tagged = run(&project, "release.yml", context.clone(), &env);
    assert_eq!(tagged.jobs, jobs[..4], "\n{}", tagged.log);
    assert!(!tagged.log.contains("actions/cache"), "{}", tagged.log);
    assert_eq!(github.state().releases[0].tag, "v1.2.0");

    let nightly = run(&project, "nightly.yml", context, &env);
    assert_eq!(nightly.jobs, jobs, "\n{}", nightly.log);
    assert!(nightly.log.contains(TOOL_CACHE));
    assert!(nightly.log.contains(concat!("\ntierone ", env!("CARGO_PKG_VERSION"))));
}

#[test]
fn the_action_runs_only_the_pinned_installer() {
    let Some(release) = Release::serve() else { return };
    let (project, url, sha256) = (Project::empty(), release.url(), release.sha256());
    let action = fs::read_to_string(concat!(env!("CARGO_MANIFEST_DIR"), "/../action.yml")).unwrap();
    project.write("action.yml", &action).commit("Start");
    let install = |url: &str, sha256: &str, ref_type: &str| {
        let steps = json!([
            { "uses": format!("actions/checkout@{}", "0".repeat(40)), "with": { "persist-credentials": false } },
            { "uses": "./", "with": { "url": url, "sha256": sha256 } },
            { "run": "tierone --version | grep -c ^tierone" },
        ]);
        let workflow = json!({ "jobs": { "job": { "name": "Job", "steps": steps } } });
        project.write(".github/workflows/own.yml", &workflow.to_string());
        run(&project, "own.yml", json!({ "github": { "ref_type": ref_type } }), &[])
    };
    let refuses = |url: &str, sha256: &str, error: &str, requests: usize| {
        let ending = install(url, sha256, "branch");
        assert_eq!(ending.jobs, ["Job: failed"]);
        assert!(ending.log.contains(error), "{}", ending.log);
        assert_eq!(release.take_requests().len(), requests);
    };
    let spelled_otherwise = (url.replace("http", "HTTP") + "/install.sh", sha256.to_uppercase());
    for (ref_type, (url, sha256)) in
        [("branch", (url.clone(), sha256.clone())), ("tag", spelled_otherwise)]
    {
        let ending = install(&url, &sha256, ref_type);
        assert_eq!(ending.jobs, ["Job: passed"], "\n{}", ending.log);
        assert_eq!(ending.log.contains(TOOL_CACHE), ref_type == "branch");
        assert_eq!(release.take_requests().len(), 2);
    }
    refuses(&url, "", "\n::error::sha256 must be", 0);
    refuses("--version", &sha256, "\n::error::url must be", 0);
    refuses(&url, &"0".repeat(64), &format!("has the SHA-256 {sha256}, not 000"), 1);

    release.project.shell("for file in dist/*.tar.gz; do echo >>$file; done").succeeds();
    refuses(&url, &sha256, "has the wrong checksum, so nothing was installed", 2);
    let marker = project.scratch.path().join("ran");
    release.project.write("dist/install.sh", &format!("touch '{}'\n", marker.display()));
    refuses(&url, &sha256, &format!("not {sha256}, so it was not run"), 1);
    assert!(!marker.exists());
    release.project.shell("rm dist/install.sh").succeeds();
    refuses(&url, &sha256, "\n::error::cannot fetch http", 1);
}

#[test]
fn a_tierone_that_the_installer_installed_pins_its_own_release() {
    let Some(release) = Release::serve() else { return };
    let (project, url, sha256) = (Project::tool(), release.url(), release.sha256());
    project.write("Makefile", "all:\n\t$(MAKE) -C tool\n");
    project.shell(&format!("cp '{TIERONE}' ../real && touch -d 2001-01-01 ../real")).succeeds();
    let init = |install: &str| {
        // The real program takes the place of the script.
        let script = format!(
            "{install} --prefix ../home && rm ../home/bin/tierone && ln ../real ../home/bin/tierone &&
             rm -rf matrix.toml .github && ../home/bin/tierone init"
        );
        project.shell(&script).succeeds();
        project.run("workflows --check").succeeds();
        let matrix: toml::Table = project.read("matrix.toml").parse().unwrap();
        json!(matrix["github"]["download"])
    };
    let piped = format!("curl -fsS \"{url}/install.sh\" | sh -s --");
    let from_folder = format!("sh '{}'", release.project.path("dist/install.sh").display());
    let (mirror, host) = (format!("{}/mirror", release.server.url()), release.server.host());
    for (install, url) in [
        (piped, &url),
        (format!("{from_folder} --from {mirror}"), &mirror),
        (format!("{from_folder} --from http://{host}/latest"), &url),
        (format!("{from_folder} --from http://me:secret@{host}"), &url),
        (from_folder, &url),
    ] {
        assert_eq!(init(&install), json!({ "url": url, "sha256": sha256 }), "{install}");
    }

    project.replace("matrix.toml", "\ndownload =", "\n# download =");
    project.shell("../home/bin/tierone workflows --check").succeeds();
    let replaced = "touch -d tomorrow ../real && ../home/bin/tierone workflows";
    project.shell(replaced).succeeds().says("cannot install Tierone until");
}

#[test]
fn the_projects_copy_is_the_repositorys_action_and_spares_the_users_own() {
    let project = pinning("https://example.org/v1", &"0".repeat(64));
    project.write(ACTION, "mine").run("workflows").succeeds();
    assert_eq!(project.read(ACTION), "mine");
    let ours = ".github/actions/tierone-2/action.yml";
    assert!(
        project.read(".github/workflows/ci.yml").contains("uses: ./.github/actions/tierone-2\n")
    );
    assert_eq!(
        project.read(ours).split_once('\n').unwrap().1,
        fs::read_to_string(concat!(env!("CARGO_MANIFEST_DIR"), "/../action.yml")).unwrap(),
        "action.yml must be what its template gives, without the first line"
    );
    project.shell("rm -r .github/actions/tierone").succeeds();
    project.run("workflows --check").succeeds();
    project.append(ours, "# more\n").run("workflows --check").exits(1).says(ours);
}

#[test]
fn a_download_that_cannot_work_is_a_mistake_in_the_file() {
    let (url, sha256) = ("https://example.org/v1", "0".repeat(64));
    for url in ["example.org", "https://me:secret@example.org", "https://example.org/v1?a", ""] {
        pinning(url, &sha256).run("workflows").exits(2).says("no web address");
    }
    pinning(url, &sha256[2..]).run("workflows").exits(2).says("no SHA-256");
    let both = pinning(url, &sha256);
    both.append("matrix.toml", "install = ['tierone']\n")
        .run("workflows")
        .exits(2)
        .says("remove one");
}
