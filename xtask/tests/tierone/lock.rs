//! `tierone.lock`, with a real registry and Debian's real packages.

use crate::cargo_projects::hello;
use crate::support::registry::Registry;
use crate::support::{NATIVE, Project, finish, program};
use crate::tools::users_cache;

impl Project {
    /// Gives every pin of `name` another value.
    fn repin(&self, name: &str, value: &str) -> &Project {
        let text = self.read("tierone.lock");
        let line = text.lines().find(|line| line.starts_with(&format!("{name} = ")));
        self.replace("tierone.lock", line.expect(name), &format!("{name} = \"{value}\""))
    }
}

fn arch() -> &'static str {
    NATIVE.trim_end_matches("-gnu")
}

/// Pushes an empty image as `name`, told apart by the variable `EDITION`.
fn push_base(project: &Project, name: &str, edition: &str) {
    let platform = if arch() == "x64" { "amd64" } else { arch() };
    let script = format!(
        r#"set -e; mkdir -p ../base/root; cd ../base; tar -cf layer.tar -C root .
        printf '{{"architecture":"{platform}","os":"linux","config":{{"Env":["EDITION={edition}"]}},"rootfs":{{"type":"layers","diff_ids":["sha256:%s"]}}}}' $(sha256sum <layer.tar | cut -c-64) >config.json
        echo '[{{"Config":"config.json","Layers":["layer.tar"]}}]' >manifest.json
        tar -cf ../base.tar layer.tar *.json
        skopeo --insecure-policy copy -q --dest-tls-verify=false docker-archive:../base.tar docker://{name}"#
    );
    project.shell(&script).succeeds();
}

#[test]
fn a_release_keeps_the_pinned_base_and_a_nightly_takes_the_days() {
    let (Some(registry), Some(_)) = (Registry::start(), program("skopeo")) else {
        return;
    };
    let (project, base) = (Project::publishable(), format!("{}/base:1", registry.host));
    project.replace("matrix.toml", "[\"gnu\"]", "[\"musl\"]");
    let project = project.with_image(&format!("base = \"{base}\"\n"));
    let edition_after = |arguments: &str| {
        project.run(arguments).succeeds();
        let config = project.skopeo("inspect --config oci:dist/images/tool-musl");
        config["config"]["Env"][0].as_str().unwrap().trim_start_matches("EDITION=").to_owned()
    };
    for edition in ["first", "second"] {
        push_base(&project, &base, edition);
        assert_eq!(edition_after("release --nightly"), edition);
    }
    assert!(!project.path("tierone.lock").exists());

    project.run("lock --check").exits(1).says("there is no tierone.lock");
    project.run("lock").succeeds().says(&format!("{base} for {}: not pinned -> sha256:", arch()));
    project.run("lock --check").succeeds();
    project.commit("Pin");
    let pinned = project.read("tierone.lock");
    push_base(&project, &base, "third");
    assert_eq!(edition_after("release --nightly"), "third");
    assert_eq!(edition_after("release"), "second");
    project.run("publish --dir ../site").succeeds();
    project.run("lock --check").exits(1).says(&base).says("is out of date");
    assert_eq!(project.read("tierone.lock"), pinned);

    project.repin(arch(), &format!("sha256:{}", "0".repeat(64)));
    project.run("release").exits(1).says("dropped that digest, run `tierone lock`");
    project.run("lock").succeeds();
    assert_eq!(edition_after("release"), "third");

    drop(registry);
    assert_eq!(project.run("release").succeeds().steps_done(), [""; 0]);
    let pinned = project.read("tierone.lock");
    project.run("lock").exits(1).says("cannot pin the base of tool");
    assert_eq!(project.read("tierone.lock"), pinned);
}

#[test]
fn debians_packages_are_the_pinned_ones_except_in_a_nightlys_base() {
    let project = Project::publishable().with_image("");
    project.run("lock").succeeds();
    project.commit("Pin");
    assert!(!project.run("release").succeeds().stderr.contains("warning"));

    project.repin("base-files", "12.0");
    project.run("release").exits(1).says("replaced: base-files 12.0 by 13").says("`tierone lock`");
    project.run("release --nightly").succeeds();

    project.shell("git checkout -q . && sed -i /^base-files/d tierone.lock").succeeds();
    project.run("release").succeeds().says("warning: tierone.lock does not pin base-files for");
    project.run("lock --check").exits(1).says("not pinned -> 13");
}

#[test]
fn a_nightly_does_not_take_the_default_base_from_a_stale_cache() {
    let project = Project::publishable().with_image("");
    let version_after = |arguments: &str| {
        let mut command = project.command(arguments);
        finish(command.env("XDG_CACHE_HOME", project.scratch.path().join("cache"))).succeeds();
        let layer = project.manifest()["images"][0]["blobs"][1].as_str().unwrap()[7..].to_owned();
        let record = "var/lib/dpkg/status.d/base-files";
        let read =
            format!("tar -xzOf dist/images/tool-gnu/blobs/sha256/{layer} {record} | grep ^Version");
        project.shell(&read).succeeds().stdout
    };
    project.run("release").succeeds();
    let share = format!(
        "mkdir -p ../cache/tierone && cd '{}' && ln -s \"$PWD\"/zig* \"$PWD\"/debian13-[qs]* \"$PWD\"/apt-* \"$PWD\"/locks '{}/cache/tierone'",
        users_cache().display(),
        project.scratch.path().display()
    );
    project.shell(&share).succeeds();
    version_after("release");
    let age = "sed -i 's/^Version.*/Version: 12.0/' ../cache/*/debian13-base-*/root/var/lib/dpkg/status.d/base-files";
    project.shell(age).succeeds();
    assert_eq!(version_after("release"), "Version: 12.0\n");
    assert!(version_after("release --nightly").starts_with("Version: 13"));
}

#[test]
fn another_emulator_or_a_replaced_sysroot_is_a_warning() {
    let project = Project::tool();
    project.append("matrix.toml", "[matrix]\narch = [\"riscv64\"]\nlibc = [\"gnu\"]\n");
    project.run("lock").succeeds();
    project.repin("qemu-user", "1:7.2");
    project.run("release").succeeds().says("warning: tierone.lock pins qemu-user 1:7.2, and this");
    project.repin("libc6", "2.36-9");
    for _fetched_then_cached in 0..2 {
        project.run("release").succeeds().says("pins libc6 2.36-9 for riscv64, and Debian now has");
    }
}

#[test]
fn a_compiler_is_the_pinned_one_or_the_run_stops() {
    let project = hello();
    project
        .append("matrix.toml", &format!("[matrix]\narch = [\"{}\"]\nlibc = [\"gnu\"]\n", arch()));
    project.run("lock").succeeds();
    project.repin("rustc", "1.80.0 (051478957)").repin("zig", "0.9.1");
    project
        .run("release")
        .exits(1)
        .says("pins rustc 1.80.0 (051478957), and this machine has")
        .says("rust-toolchain.toml")
        .says("pins 0.9.1, and Tierone needs 0.15 or later\n    run: tierone lock");

    project.run("lock").succeeds().says("zig: 0.9.1 -> ");
    project.repin("cargo-zigbuild", "0.23.0").run("release").succeeds();
    assert_eq!(project.manifest()["tools"]["cargo-zigbuild"], "0.23.0");
    let program = project.tool_path("cargo-zigbuild");
    project.shell(&format!("'{}' --version", program.display())).says("0.23.0");

    project.write("tierone.lock", "schema = 2\n");
    for verb in ["release", "lock"] {
        project.run(verb).exits(2).says("tierone.lock: it has schema 2");
    }
}
