//! A suite that runs on another machine than the one that compiled it.

use crate::build_systems::{cmake, make, meson, tests_of};
use crate::cargo_projects::hello;
use crate::split::with_this_tierone;
use crate::ssh::Board;
use crate::support::{NATIVE, Project, finish};

fn after_init(project: Project) -> Project {
    project.run("init").succeeds();
    project
}

#[test]
fn each_systems_suite_runs_over_ssh() {
    for project in [cmake(), meson(), make()].map(after_init) {
        let Some(board) = Board::beside(&project) else { return };
        // The board is this machine, and may lack Debian 13's glibc.
        project.replace("matrix.toml", "\"debian\"", "\"zig\"");
        board.release(&project, "ssh:board").exits(1).says("1 of 2 tests failed: a.bad+one");
        assert_eq!(tests_of(&project.manifest(), NATIVE), ["a.bad+one: failed", "good: passed"]);
        assert_eq!(project.manifest()["checks"][0]["runner"], "ssh");
    }
}

#[test]
fn a_suite_runs_in_the_vm() {
    for project in [cmake(), make()].map(after_init) {
        project.replace("matrix.toml", "suite = true", "suite.skip.'a.bad+one' = 'as planned'");
        project.run("release --target riscv64-gnu --runner vm").succeeds();
        let manifest = project.manifest();
        assert_eq!(
            tests_of(&manifest, "riscv64-gnu"),
            ["a.bad+one: skipped: as planned", "good: passed"]
        );
        assert_eq!(manifest["checks"][0]["runner"], "vm");
    }
}

#[test]
fn shards_of_a_bundle_need_no_build_tree_and_count_only_together() {
    let project = hello();
    for name in ["a", "b", "c"] {
        let body = "std::fs::read(concat!(env!(\"CARGO_MANIFEST_DIR\"), \"/word.txt\")).unwrap(); \
                    std::process::Command::new(env!(\"CARGO_BIN_EXE_hello\")).status().unwrap();";
        project.write(&format!("tests/{name}.rs"), &format!("#[test]\nfn {name}() {{ {body} }}\n"));
    }
    project.replace(
        "matrix.toml",
        "package =",
        &format!("targets = ['{NATIVE}']\nsuite.shards = 2\npackage ="),
    );
    project.write(".gitignore", "/dist\nCargo.lock\n").commit("Start");
    finish(with_this_tierone(&mut project.command("release --bundles ../bundles"))).succeeds();
    assert_eq!(project.run("plan --github").succeeds().stdout.matches("/2").count(), 2);
    project.run("clean").succeeds();

    let bundle = format!("../bundles/bundle-{}.tar.gz", NATIVE.trim_end_matches("-gnu"));
    for part in [1, 2] {
        project.run(&format!("check {bundle} --shard {part}/2 --out ../{part}.json")).succeeds();
    }
    project.run("merge ../2.json").exits(1);
    project.run("merge ../1.json ../2.json").succeeds();
    assert_eq!(tests_of(&project.manifest(), NATIVE), ["a: passed", "b: passed", "c: passed"]);
}
