//! The builder `cross`: the real program, with Podman and an image that is made here.

use crate::cargo_projects::hello;
use crate::support::{NATIVE, Project, Run, finish, program, skip, soaks};

const IMAGE: &str = "localhost/riscv64-builder:1";

fn with_cross(settings: &str) -> Project {
    let project = hello();
    project.replace("matrix.toml", "\n\n", &format!("\nbuilder = \"cross\"\n{settings}\n\n"));
    project
}

#[test]
fn plan_says_what_cross_cannot_serve() {
    let project = with_cross("");
    if NATIVE != "x64-gnu" {
        project.run("plan").exits(2).says("use an x64 host");
        return;
    }
    finish(project.command("plan").env("TIERONE_STD", "source"))
        .exits(2)
        .says("hello riscv64-musl: cross 0.2.5 has no image for it")
        .says("hello arm64-gnu: cross's image links against glibc 2.23, above the floor 2.17")
        .says("hello x64-musl: cross's musl images need the unwinder");
    project.run("plan --target riscv64-gnu").succeeds().says("provision cross");

    project.write("Cross.toml", "[target.riscv64gc-unknown-linux-musl]\nimage = \"localhost/a\"\n");
    project.run("plan --target riscv64-musl").succeeds();
    project.append("Cargo.toml", "[lib]\ncrate-type = [\"cdylib\"]\n").write("src/lib.rs", "");
    project.run("plan --target riscv64-musl").exits(2).says("cannot link a musl cdylib");

    project.replace("matrix.toml", "builder = \"cross\"", "cross-image = \"localhost/a\"");
    project.run("plan").exits(2).says("add `builder = \"cross\"`");
    let make = Project::tool();
    make.replace("matrix.toml", "make =", "builder = \"Cross\"\nmake =");
    make.run("plan").exits(2).says("cross builds only with Cargo");
}

/// A Podman with its own storage, which has no network and never pulls.
const PODMAN: &str = r#"#!/bin/sh
state=$(cd "${0%/*}" && pwd)/state
case $1 in pull) echo 'no pulls here' >&2; exit 1 ;; esac
exec podman --root "$state/root" --runroot "$state/run" --tmpdir "$state/tmp" --storage-driver=vfs \
    --runtime=runc --cgroup-manager=cgroupfs --events-backend=none "$@"
"#;
const OPTIONS: &str =
    "--network=none --pull=never --ulimit nofile=1024:1024 --ulimit nproc=1024:1024";

/// An image of this machine's own packages: a shell, and C compilers for it and for riscv64.
const MAKE_IMAGE: &str = r#"
dpkg-query --show --showformat='${Package} ${db:Status-Status}\n' | sed -n 's/ installed$//p' | sort -u >../installed
apt-cache depends --installed --recurse --important dash gcc libc6-dev gcc-riscv64-linux-gnu libc6-dev-riscv64-cross |
    sort -u | comm -12 - ../installed | sed 's/$/:amd64/' >../packages
{ xargs -n1 dpkg-query --listfiles <../packages; sed 's/:.*//' ../packages | grep -e -cross$ | xargs dpkg-query --listfiles; } 2>/dev/null |
    grep '^/' | grep -v '^/usr/share\|/lto1$\|lto-dump' | sed -E 's#^/(s?bin|lib|lib64)/#/usr/\1/#' | sort -u >../files
cp "$QEMU" ../qemu && mkdir -p ../tmp
tar -c --no-recursion --ignore-failed-read -T ../files /usr/bin/cc /etc/alternatives/cc -C .. qemu tmp 2>/dev/null |
    ../podman import --quiet \
        --change 'ENV PATH=/usr/bin' \
        --change 'ENV CARGO_TARGET_RISCV64GC_UNKNOWN_LINUX_GNU_LINKER=riscv64-linux-gnu-gcc' \
        --change 'ENV CARGO_TARGET_RISCV64GC_UNKNOWN_LINUX_GNU_RUNNER=/qemu' \
        --change 'ENV QEMU_LD_PREFIX=/usr/riscv64-linux-gnu' - "$IMAGE"
"#;

fn run(project: &Project, arguments: &str) -> Run {
    let mut command = project.command(arguments);
    command.env("CROSS_CONTAINER_ENGINE", project.scratch.path().join("podman"));
    finish(command.env("CROSS_CONTAINER_OPTS", OPTIONS))
}

#[test]
fn cross_builds_and_tests_in_a_custom_image() {
    let programs = ["podman", "runc", "riscv64-linux-gnu-gcc", "apt-cache"];
    if !soaks() || programs.into_iter().any(|name| program(name).is_none()) {
        return;
    }
    if NATIVE != "x64-gnu" {
        return skip("cross needs an x64 host");
    }
    let plain = hello();
    plain.run("release --target riscv64-gnu").succeeds();
    let project = with_cross(&format!(
        "cross-image = \"{IMAGE}\"\ntargets = [\"riscv64-gnu\"]\ncargo-test = true\nenv = {{ SUFFIX = \"!\" }}"
    ));
    project.write("../auth.json", "{}").write("../podman", PODMAN).replace(
        "matrix.toml",
        "flagged",
        "flagged!",
    );
    project.append(
        "src/main.rs",
        "#[test] fn here() { assert_eq!(std::env::consts::ARCH, \"riscv64\") }",
    );
    run(&project, "release").exits(1).says(&format!("there is no image {IMAGE} here"));

    let qemu = plain.tool_path("qemu-user").join("usr/bin/qemu-riscv64");
    project.shell(&format!("QEMU='{}' IMAGE={IMAGE}\n{MAKE_IMAGE}", qemu.display())).succeeds();
    let advice = run(&project, "plan").exits(2).says("above the floor 2.29").stderr;
    let floor = advice.split('`').nth(1).unwrap();
    project.replace("matrix.toml", "builder =", &format!("{floor}\nbuilder ="));
    run(&project, "release").succeeds().says("1 passed");
    let tools = &project.manifest()["tools"];
    assert!(tools["cross"] == "0.2.5" && tools["zig"].is_null(), "{tools}");
    assert_eq!(run(&project, "release").succeeds().steps_done(), [""; 0]);

    project.replace("matrix.toml", "one", "two").write("word.txt", "two");
    run(&project, "release").succeeds();
    run(&project, "verify --rebuild").succeeds();
    run(&project, "test --target riscv64").succeeds().says("2 passed");
    assert!(project.read("../work/logs/cargo-test/hello/riscv64-gnu.log").contains("here ... ok"));
}
