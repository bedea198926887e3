use std::process::Command;

use crate::checks::with_script;
use crate::support::{NATIVE, Project, TIERONE, finish, program, skip};

fn with_rpm(project: Project, keys: &str) -> Project {
    let table = format!("rpm = {{ description = \"Says 100%{{hello}}\"{keys} }}\nfiles =");
    project.replace("matrix.toml", "files =", &table);
    project
}

#[test]
fn rpm_installs_the_package_and_its_program_runs() {
    if program("rpm").is_none() {
        return;
    }
    let project =
        with_rpm(Project::tool(), ", license = 'mit', maintainer = 'Us', depends = ['bash >= 4']");
    project.replace(
        "matrix.toml",
        "files = {",
        "links.'bin/alias' = 'tool'\nfiles = { 'etc/tool/a b.conf' = 'main.c',",
    );
    project.replace("matrix.toml", "1.2.0", "1.2.0-rc1");
    let release = format!("release --target {NATIVE} --target riscv64");
    project.run(&release).succeeds();
    let manifest = project.manifest();
    let packages = Vec::from_iter(
        manifest["artifacts"].as_array().unwrap().iter().filter(|it| it["kind"] == "rpm"),
    );
    assert_eq!(packages.len(), 2);
    for package in packages {
        let mut checks = manifest["checks"].as_array().unwrap().clone();
        checks.retain(|it| it["artifact_sha256"] == package["sha256"] && it["outcome"] == "passed");
        assert_eq!(
            Vec::from_iter(checks.iter().map(|it| &it["name"])),
            ["rpm --install", "tool@rpm"]
        );
    }
    assert_eq!(project.run(&release).succeeds().steps_done(), [""; 0]);
    project.run("verify --rebuild").succeeds().says("the same 8 files");

    let rpm = |arguments: &str| project.shell(&format!("rpm --dbpath \"$PWD/../db\" {arguments}"));
    let foreign = "dist/tool-1.2.0-rc1-1.riscv64.rpm";
    rpm(&format!("--checksig {foreign}")).succeeds().says("digests OK");
    rpm(&format!("-qp --qf '%{{NEVRA}}|%{{LICENSE}}|%{{PACKAGER}}|%{{SUMMARY}}' {foreign}"))
        .says("tool-1.2.0~rc1-1.riscv64|MIT|Us|Says 100%{hello}");
    rpm(&format!("-qp --configfiles {foreign}")).says("/etc/tool/a b.conf");

    let install = "--install --badreloc --relocate \"/=$PWD/../root\" dist/*.$(uname -m).rpm";
    rpm(install)
        .exits(1)
        .says("glibc >= 2.17 is needed")
        .says("libc.so.6()(64bit) is needed")
        .says("bash >= 4 is needed");
    rpm(&format!("{install} --nodeps")).succeeds();
    project
        .shell("../root/usr/bin/alias && cat ../root/usr/share/doc/tool/LICENSE")
        .succeeds()
        .says("hello from tool");
    rpm("--verify --nodeps --nouser --nogroup tool").succeeds();
    rpm("--erase tool").succeeds();
    assert_eq!(project.shell("find ../root -name '*tool*'").stdout, "");

    project.replace("matrix.toml", "bash >= 4", "bash (>= 4)");
    project.run("plan").exits(2).says("write a dependency like");
}

#[test]
fn a_package_that_does_not_work_once_installed_stops_the_release_of_any_user() {
    let (Some(_), Some(unshare)) = (program("rpm"), program("unshare")) else {
        return;
    };
    let project = with_rpm(with_script("cat \"${0%/*}/../LICENSE\" bin/../LICENSE", ""), "");
    let as_user = |words: &[&str]| {
        let mut command = Command::new(&unshare);
        finish(project.isolate(command.args(["--map-user=1000", "--map-group=1000"]).args(words)))
    };
    if as_user(&["true"]).status != Some(0) {
        return skip("this machine allows no user namespace");
    }
    let release = [TIERONE, "release", "--target", NATIVE];
    as_user(&release)
        .exits(1)
        .says("@rpm failed: it passes in the tarball, but installed it exited");
    project.write("tool/script", "#!/bin/sh\ncat LICENSE\n");
    as_user(&release).succeeds().says("done     check-rpm");
}
