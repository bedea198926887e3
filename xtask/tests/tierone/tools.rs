use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use crate::cargo_projects::hello;
use crate::support::{Project, TIERONE, finish, program, skip};

const TRIPLE: &str = "riscv64gc-unknown-linux-gnu";

pub fn users_cache() -> PathBuf {
    let base = std::env::var_os("XDG_CACHE_HOME")
        .map_or(std::env::home_dir().unwrap().join(".cache"), PathBuf::from);
    base.join("tierone")
}

#[test]
fn a_warm_cache_needs_no_network() {
    let Some(unshare) = program("unshare") else {
        return;
    };
    let offline = || {
        let mut command = Command::new(&unshare);
        command.args(["--user", "--map-root-user", "--net"]);
        command
    };
    if finish(offline().arg("true")).status != Some(0) {
        return skip("this machine allows no network namespace");
    }
    let project = hello();
    project.run("release --target riscv64-gnu").succeeds();
    project.shell("rm -r dist ../work").succeeds();
    finish(project.isolate(offline().args([TIERONE, "release", "--target", "riscv64-gnu"])))
        .succeeds()
        .says("1 passed");
    project.run("doctor --target riscv64-gnu").succeeds().says("ready");
}

/// Forcing `source` would fail where there is neither `rust-src` nor micromamba.
#[test]
fn tests_take_the_callers_route_to_the_standard_library() {
    let seen = Project::empty().shell("printf %s \"$TIERONE_STD\"").stdout;
    assert_eq!(seen, std::env::var("TIERONE_STD").unwrap_or_default());
}

/// A toolchain of the project's own, whose `rustup` installs a library that Tierone set up earlier.
struct StandIn {
    project: Project,
    built_library: PathBuf,
}

impl StandIn {
    fn new() -> StandIn {
        let project = hello();
        project.run("release --target riscv64-gnu").succeeds();
        let real = project.shell("rustc --print sysroot").succeeds().stdout.trim().to_owned();
        let built_library = project.tool_path("std-riscv64-gnu");

        // The cache shares every tool with the user's but the standard libraries.
        let cache = project.scratch.path().join("cache/tierone");
        fs::create_dir_all(&cache).unwrap();
        for entry in fs::read_dir(users_cache()).unwrap().map(Result::unwrap) {
            let name = entry.file_name().into_string().unwrap();
            if ["zig", "cargo-zigbuild", "debian13-"].iter().any(|it| name.starts_with(it)) {
                std::os::unix::fs::symlink(entry.path(), cache.join(name)).unwrap();
            }
        }
        let own = project.scratch.path().join("toolchain");
        let own = own.display();
        project
            .write("../bin/rustc", &format!("#!/bin/sh\ncase \"$*\" in *--sysroot=*) ;; *) set -- --sysroot '{own}' \"$@\" ;; esac\nexec '{real}/bin/rustc' \"$@\"\n"))
            .shell(&format!("mkdir -p '{own}/lib/rustlib' && ln -s '{real}'/lib/*.so* '{own}/lib' && ln -s \"{real}/lib/rustlib/$(rustc --print host-tuple)\" '{own}/lib/rustlib' && ln -s '{real}/bin/cargo' ../bin"))
            .succeeds();
        StandIn { project, built_library }
    }

    fn rustup_does(&self, action: &str) {
        let calls = self.project.scratch.path().join("rustup-calls");
        self.project.write(
            "../bin/rustup",
            &format!("#!/bin/sh\necho \"$*\" >> '{}'\n{action}\n", calls.display()),
        );
    }

    fn release(&self, route: &str) -> crate::support::Run {
        let scratch: &Path = self.project.scratch.path();
        let path = format!("{}/bin:{}", scratch.display(), std::env::var("PATH").unwrap());
        let mut command = self.project.command("release --target riscv64-gnu");
        finish(
            command
                .env("PATH", path)
                .env("XDG_CACHE_HOME", scratch.join("cache"))
                .env("TIERONE_STD", route)
                .env("RUSTC", scratch.join("bin/rustc")),
        )
    }

    /// Makes the second route quick to tell apart: its source is there, and does not build.
    fn break_rust_src(&self) {
        self.project.write("../toolchain/lib/rustlib/src/rust/library/std/Cargo.toml", "");
    }
}

#[test]
fn the_standard_library_comes_from_rustup_first_and_from_source_otherwise() {
    let stand_in = StandIn::new();
    let project = &stand_in.project;
    stand_in.break_rust_src();
    stand_in.rustup_does("exit 1");
    stand_in.release("source").exits(1).says("cannot build the standard library");
    assert!(
        !project.path("../rustup-calls").exists(),
        "TIERONE_STD=source asks rustup for nothing"
    );

    stand_in
        .release("")
        .exits(1)
        .says("--package=sysroot")
        .says(&format!("run `rustup target add {TRIPLE}`"));

    let (from, to) = (stand_in.built_library.display(), project.scratch.path().join("toolchain"));
    stand_in
        .rustup_does(&format!("ln -s \"{from}/lib/rustlib/$3\" '{}/lib/rustlib'", to.display()));
    stand_in.release("").succeeds().says("1 passed");
    stand_in.release("").succeeds();
    assert_eq!(project.read("../rustup-calls"), format!("target add {TRIPLE}\n").repeat(2));
    assert!(!project.manifest()["tools"]["std-riscv64-gnu"].as_str().unwrap().contains("rust-src"));
}
