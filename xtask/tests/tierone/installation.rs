//! Tierone as users get it: from its own release or through Cargo, and away from this repository.

use std::path::Path;
use std::process::Command;

use crate::support::{NATIVE, Project, finish, soaks};

const PACKAGE: &str = env!("CARGO_MANIFEST_DIR");

const VERSION: &str = env!("CARGO_PKG_VERSION");
const CRATES: [&str; 9] =
    ["model", "sys", "remote", "tools", "run", "build", "pack", "ship", "board"];

fn cargo(arguments: &str) -> Command {
    let mut cargo = Command::new(env!("CARGO"));
    cargo.args(arguments.split(' ')).current_dir(PACKAGE);
    cargo
}

#[test]
fn each_crate_holds_every_file_that_is_built_in() {
    for folder in CRATES.iter().chain(&["."]) {
        let dir = Path::new(PACKAGE).join(folder);
        let list = finish(cargo("package --list --allow-dirty --offline").current_dir(&dir))
            .succeeds()
            .stdout;
        let mut find = Command::new("find");
        find.args(["-L", "src", "LICENSE", "-type", "f"]).current_dir(dir);
        for file in finish(&mut find).succeeds().stdout.lines().chain(["Cargo.lock"]) {
            assert!(list.lines().any(|line| line == file), "the crate in {folder} lacks {file}");
        }
    }
}

#[test]
fn the_runner_kit_is_built_in_and_overwrites_nothing() {
    let project = Project::empty();
    project.run("runner-kit kit").succeeds();
    project.shell(&format!("diff -r kit '{PACKAGE}/../runners/self-hosted'")).succeeds();
    project.shell("kit/install.sh --help").succeeds().says("--token-file");
    project.write("kit/install.sh", "mine").run("runner-kit kit").exits(2).says("is in use");
    assert_eq!(project.read("kit/install.sh"), "mine");
}

/// Installs from `source`, which is then deleted.
fn cargo_install(project: &Project, source: &str) {
    let build = Path::new(env!("CARGO_TARGET_TMPDIR")).join("installation");
    let install = format!(
        "CARGO_PROFILE_DEV_DEBUG=false cargo install --debug --root .. --target-dir '{}' {source}",
        build.display()
    );
    project.shell(&format!("{install} && rm -rf ../source")).succeeds();
}

/// Uses all that the Tierone in `../bin` has to bring along. `start` comes before each call.
fn does_the_whole_job(project: &Project, start: &str) {
    let tierone =
        |arguments: &str| project.shell(&format!("{start} ../bin/tierone {arguments}")).succeeds();

    project.shell("rm matrix.toml").succeeds();
    project.write("Makefile", "all:\n\t$(MAKE) -C tool\n").write("images/tool.toml", "");
    tierone("init");
    project.replace("matrix.toml", "make =", "image = \"tool\"\nmake =");
    tierone("release --target riscv64-musl --runner vm").says("2 passed");
    tierone("release --target riscv64-musl --bundles ../bundles");
    project.shell("tar -C .. -xzf ../bundles/bundle-riscv64.tar.gz").succeeds();
    let qemu = project.tool_path("qemu-user").join("usr/bin/qemu-riscv64");
    let version =
        project.shell(&format!("'{}' ../bundle-riscv64/tierone --version", qemu.display()));
    version.succeeds().says(VERSION);
    tierone("check ../bundle-riscv64 --out ../results.json");
    tierone("merge ../results.json");
    tierone("verify");
    tierone("runner-kit ../kit");
}

#[test]
fn installed_from_its_crates_it_does_the_whole_job() {
    if soaks() {
        let (project, packaged) =
            (Project::tool(), Path::new(env!("CARGO_TARGET_TMPDIR")).join("packaged"));
        let libraries = CRATES.map(|it| format!("-p tierone-{it}")).join(" ");
        let mut package =
            cargo(&format!("package -p tierone {libraries} --allow-dirty --target-dir"));
        finish(package.arg(&packaged).env("CARGO_PROFILE_DEV_DEBUG", "false")).succeeds();
        let crates = packaged.join("package");
        let unpack = format!(
            "mkdir ../source && for it in '{}'/*.crate; do tar -C ../source -xzf \"$it\"; done",
            crates.display()
        );
        project.shell(&unpack).succeeds();
        // In place of a registry that has them.
        let folder =
            |name: &str| format!("{}/source/{name}-{VERSION}", project.scratch.path().display());
        let patches = CRATES.map(|it| {
            format!(
                "--config 'patch.crates-io.tierone-{it}.path=\"{}\"'",
                folder(&format!("tierone-{it}"))
            )
        });
        cargo_install(&project, &format!("--path '{}' {}", folder("tierone"), patches.join(" ")));
        does_the_whole_job(&project, "");
    }
}

#[test]
fn installed_from_its_own_release_it_does_the_whole_job_without_rust() {
    if !soaks() {
        return;
    }
    let project = Project::tool();
    let mut release =
        project.command(&format!("release --target {} --out", NATIVE.replace("gnu", "musl")));
    release.arg(project.path("../release")).current_dir(PACKAGE);
    let work = Path::new(env!("CARGO_TARGET_TMPDIR")).join("own-release");
    finish(release.env("TIERONE_WORK_DIR", work)).succeeds();
    project.shell("sh ../release/install.sh --prefix .. tierone").succeeds();
    let path = project.path_without_rust();
    does_the_whole_job(&project, &format!("env -u RUSTC PATH='{}'", path.display()));
}

#[test]
fn installed_from_git_it_does_the_whole_job() {
    if soaks() {
        let project = Project::tool();
        project.shell(&format!("git clone -q '{PACKAGE}/..' ../source")).succeeds();
        let url = format!("file://{}/source", project.scratch.path().display());
        cargo_install(&project, &format!("--locked --git '{url}' tierone"));
        does_the_whole_job(&project, "");
    }
}
