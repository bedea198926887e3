//! What a build sees of the source, and whether the manifest tells the truth about it.

use std::process::Stdio;

use serde_json::json;

use crate::support::{NATIVE, Project, finish, wait_until};

const GIT: &str =
    "git -c user.name=Test -c user.email=test@example.invalid -c protocol.file.allow=always";

/// A committed product that ships the file `out`, which `recipe` writes. It compiles nothing.
pub fn shipping(recipe: &str) -> Project {
    let project = Project::empty();
    let arch = NATIVE.trim_end_matches("-gnu");
    let matrix = format!(
        "[matrix]\narch = [\"{arch}\"]\nlibc = [\"gnu\"]\n\n[product.tool]\nversion = \"1\"\n\
         make = {{ dir = \"tool\" }}\nfiles = {{ \"out\" = \"out\" }}\n"
    );
    project
        .write("matrix.toml", &matrix)
        .write(".gitignore", "/dist\n/site\n*.ignored\n")
        .write("word", "one\n")
        .write("tool/Makefile", &format!("all:\n\t{recipe}\n"))
        .commit("Start");
    project
}

pub fn shipped(project: &Project) -> String {
    project.shell("tar -xzOf dist/tool-1-linux-*64.tar.gz --wildcards '*/out'").succeeds().stdout
}

fn released(project: &Project) -> String {
    project.run("release").succeeds();
    shipped(project)
}

/// Releases, and returns why the release is not its commit.
fn dirty_reason(project: &Project) -> Option<String> {
    project.run("release").succeeds();
    let manifest = project.manifest();
    assert_eq!(manifest["dirty"], manifest["dirty_reason"].is_string());
    manifest["dirty_reason"].as_str().map(str::to_owned)
}

#[test]
fn an_edit_during_a_run_reaches_no_step() {
    let project = shipping(
        "touch \"$$GATE/started\"; until test -e \"$$GATE/go\"; do sleep 0.05; done; cat ../word >out",
    );
    project.write("README", "Committed.\n").commit("Add a README");
    let mut release = project.command("release");
    let mut run = release
        .env("GATE", project.scratch.path())
        .stdout(Stdio::null())
        .stderr(Stdio::null())
        .spawn()
        .unwrap();
    wait_until("the build runs", || project.path("../started").exists());
    project.write("word", "edited\n").write("README", "Edited.\n").write("../go", "");
    assert!(run.wait().unwrap().success());
    project.shell("tar -xzOf dist/tool-1-linux-*64.tar.gz").says("Committed.").says("one");
    assert_eq!(project.manifest()["dirty"], false);
}

#[test]
fn no_setting_of_git_hides_a_change() {
    let project = shipping("cat ../word >out");
    let cases = [
        ("git update-index --assume-unchanged word; echo two >word", "word has changed"),
        ("git update-index --skip-worktree word; echo two >word", "word has changed"),
        (
            "git config core.trustctime false; cp -p word ../w; echo two >word; touch -r ../w word",
            "word has changed",
        ),
        (
            "git config filter.f.clean 'echo one'; echo 'word filter=f' >.git/info/attributes; echo two >word",
            "word has changed",
        ),
        ("git config core.autocrlf true; printf 'one\\r\\n' >word", "word has changed"),
        ("echo two >word; git replace HEAD:word $(git hash-object -w word)", "word has changed"),
        ("git config core.fileMode false; chmod +x word", "word has another mode"),
        (
            "git config status.showUntrackedFiles no; touch 'tool/new\nfile'",
            "tool/new\nfile is new",
        ),
        ("git update-index --skip-worktree .gitignore; rm .gitignore", ".gitignore is missing"),
        ("mv tool real; ln -s real tool", "tool/Makefile is missing, real/Makefile is new"),
        ("mv word ../word; ln -s ../word word", "word has changed"),
    ];
    project.shell("cp -a . ../clean").succeeds();
    for (change, reason) in cases {
        project.shell(change).succeeds();
        assert_eq!(dirty_reason(&project).as_deref(), Some(reason), "{change}");
        project.run("publish --dir site --allow-untested").exits(1).says(reason);
        project.shell("find . -mindepth 1 -delete; cp -a ../clean/. .").succeeds();
    }
    assert_eq!(dirty_reason(&project), None);
}

#[test]
fn a_checkout_as_the_commit_describes_it_is_clean() {
    let project = shipping("git diff-index --quiet HEAD -- ../pointer && cat ../link >out");
    let large = "printf large >large; printf 'version https://git-lfs.github.com/spec/v1\\noid sha256:%s\\nsize 5\\n' \
                 $(sha256sum <large | cut -c1-64) >pointer";
    project.write(".gitattributes", "word text eol=crlf\npointer filter=lfs\n");
    project
        .shell(&format!(
            "ln -s word link; touch \"$(printf 'not\\377text')\"; {large}; mv large .."
        ))
        .succeeds();
    project.commit("More kinds of file");
    project
        .shell("rm word; git checkout -q word; mv ../large pointer; mkdir empty; touch a.ignored")
        .succeeds();
    assert_eq!(dirty_reason(&project), None);
    assert_eq!(shipped(&project), "one\r\n");
}

#[test]
fn a_committed_link_hides_no_input() {
    let project = shipping("cat ../link >out");
    project.write("data.ignored", "one").shell("ln -s data.ignored link").succeeds();
    project.commit("Link to an ignored file");
    project.run("release").exits(1).says("ignored = [\"data.ignored\"]");

    project.shell("ln -sf \"$PWD/data.ignored\" link").succeeds();
    project.commit("Link past the snapshot");
    assert!(dirty_reason(&project).unwrap().starts_with("link is an absolute link"));

    project
        .write("../b/word", "far")
        .shell("mkdir ../a; ln -s ../b/word ../a; ln -sf ../a/word link")
        .succeeds();
    project.commit("Link to a link");
    assert_eq!(released(&project), "far");
    assert_eq!(project.manifest()["uncommitted_inputs"], json!(["../a/word", "../b/word"]));
}

#[test]
fn a_submodule_is_built_from_and_compared() {
    let (project, inner) =
        (shipping("cat ../inner/word >out; git -C ../inner describe --tags >>out"), shipping(":"));
    inner.shell("git tag inner-1").succeeds();
    let add = format!(
        "{GIT} submodule -q add '{}' inner; git config submodule.inner.ignore all",
        inner.dir.display()
    );
    project.shell(&add).succeeds();
    project.commit("Add a submodule");
    assert_eq!(dirty_reason(&project), None);
    assert_eq!(shipped(&project), "one\ninner-1\n");

    project.write("inner/word", "two\n");
    assert_eq!(dirty_reason(&project).unwrap(), "inner/word has changed");
    assert_eq!(shipped(&project), "two\ninner-1\n");
    project.shell(&format!("{GIT} -C inner commit -qam Two")).succeeds();
    assert_eq!(dirty_reason(&project).unwrap(), "inner is at another commit");
}

#[test]
fn a_repository_that_git_cannot_read_does_not_publish() {
    let project = shipping("cat ../word >out");
    project.append(".git/config", "not a setting [");
    project.run("release").succeeds().says("git failed").says("bad config");
    project.run("publish --dir site --allow-untested").exits(1).says("git failed");

    project.shell("rm -rf .git; git init -q").succeeds();
    assert_eq!(dirty_reason(&project).unwrap(), "the repository has no commit");
    project.shell("rm -rf .git").succeeds();
    assert_eq!(dirty_reason(&project), None);
}

#[test]
fn an_ignored_file_reaches_a_build_only_when_it_is_named() {
    let project = shipping("cat ../data.ignored >out");
    project.write("data.ignored", "one");
    project.run("release").exits(1).says("ignored = [\"data.ignored\"]");

    project.append("matrix.toml", "\n[inputs]\nignored = [\"data.ignored\"]\n").commit("Name it");
    assert_eq!(released(&project), "one");
    assert_eq!(released(project.write("data.ignored", "two")), "two");
    let manifest = project.manifest();
    assert_eq!(
        (&manifest["dirty"], &manifest["uncommitted_inputs"]),
        (&json!(false), &json!(["data.ignored"]))
    );
    project.write("word", "Later.").commit("Go on");
    project.run("verify --rebuild").succeeds();

    project.shell("rm data.ignored").succeeds();
    project.run("plan").succeeds();
    project.run("release").exits(2).says("data.ignored is missing");
    project.replace("matrix.toml", "data.ignored", "..").run("plan").exits(2).says("whole project");
}

#[test]
fn a_shipped_folder_says_what_it_lacks() {
    let project = crate::cargo_projects::hello();
    project
        .replace("matrix.toml", "\n\n", "\nfiles = { a = \"a\", b = \"b\" }\n\n")
        .write(".gitignore", "/dist\n/b\n*.js\n")
        .write("a/kept", "")
        .write("a/made.js", "")
        .write("b/made.js", "")
        .commit("Start");
    project
        .release_native()
        .succeeds()
        .says("a ships without the files that git ignores, such as a/made.js");
    let listed = || project.shell("tar -tzf dist/*64.tar.gz");
    assert!(!listed().says("a/kept").says("b/made.js").stdout.contains("a/made.js"));
    project.append("matrix.toml", "[inputs]\nignored = [\"a\"]\n");
    assert!(!project.release_native().succeeds().stderr.contains("warning"));
    listed().says("a/made.js");
}

#[test]
fn git_tells_a_build_the_truth_and_lets_it_change_nothing() {
    let project = shipping(
        "git describe --dirty >out; git diff-index --quiet HEAD || echo changed >>out; \
         git rev-parse --abbrev-ref HEAD --show-prefix >>out; git tag from-build",
    );
    project.shell(&format!("{GIT} tag -am One v1")).succeeds();
    assert_eq!(released(&project), "v1\nmain\ntool/\n");
    project.shell(&format!("git tag -d v1; {GIT} tag -am Two v2")).succeeds();
    assert_eq!(released(&project), "v2\nmain\ntool/\n");
    assert_eq!(released(project.write("word", "two")), "v2-dirty\nchanged\nmain\ntool/\n");

    project.commit("Go on");
    let described = project.shell("git describe; git tag").succeeds().stdout;
    // As in a hook.
    finish(project.command("release").env("GIT_DIR", project.path(".git"))).succeeds();
    assert_eq!(shipped(&project).replace("main\ntool/", "v2"), described);
    assert_eq!(project.shell("git tag").stdout, "v2\n");
}

#[test]
fn a_shallow_clone_and_a_linked_work_tree_are_repositories_like_any_other() {
    let project = shipping("git describe --tags >out; git log --oneline | wc -l >>out");
    project.write("word", "two").commit("Go on");
    project.shell("git tag v2; cp -a . ../first").succeeds();
    for (checkout, commits) in [
        ("git clone -q --depth 1 \"file://$PWD/../first\" .", 1),
        ("git -C ../first worktree add -q --detach \"$PWD\"", 2),
    ] {
        project.shell(&format!("find . -mindepth 1 -delete; {checkout}")).succeeds();
        assert_eq!(dirty_reason(&project), None);
        assert_eq!(shipped(&project), format!("v2\n{commits}\n"));
    }
}

#[test]
fn git_tells_the_build_of_an_upstream_its_version() {
    let (project, upstream) = (shipping(":"), shipping("git describe --tags >out"));
    upstream.shell("git tag v7").succeeds();
    let commit = upstream.write("word", "two").commit("Go on");
    let source =
        format!("git = \"file://{}\", commit = \"{commit}\", dir =", upstream.dir.display());
    project.replace("matrix.toml", "dir =", &source);
    assert_eq!(released(&project), format!("v7-1-g{}\n", &commit[..7]));
}
