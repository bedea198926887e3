use std::os::unix::fs::symlink;

use crate::checks::with_script;
use crate::support::{NATIVE, Project, finish, program};

fn with_deb(project: Project, keys: &str) -> Project {
    let table =
        format!("deb = {{ maintainer = \"Us\", description = \"Says hello\"{keys} }}\nfiles =");
    project.replace("matrix.toml", "files =", &table);
    project
}

#[test]
fn dpkg_installs_the_package_and_its_program_runs() {
    if program("dpkg").is_none() {
        return;
    }
    let project = Project::tool();
    let settings = "deb = { maintainer = \"Tool maintainers\", description = \"Says hello\" }\nlinks = { \"bin/alias\" = \"tool\" }\nfiles =";
    project.replace("matrix.toml", "files =", settings).replace(
        "matrix.toml",
        "1.2.0",
        "1.2.0-rc1",
    );
    project.run(&format!("release --target {NATIVE} --target riscv64")).succeeds();
    assert_eq!(project.names_in("dist").iter().filter(|name| name.ends_with(".deb")).count(), 2);
    project.run("verify").succeeds().says("10 files");
    let manifest = project.manifest();
    for deb in manifest["artifacts"].as_array().unwrap().iter().filter(|it| it["kind"] == "deb") {
        let mut checks = manifest["checks"].as_array().unwrap().clone();
        checks.retain(|it| it["artifact_sha256"] == deb["sha256"] && it["outcome"] == "passed");
        assert_eq!(
            Vec::from_iter(checks.iter().map(|it| &it["name"])),
            ["dpkg --install", "tool@deb"]
        );
    }
    let again = project.run(&format!("release --target {NATIVE} --target riscv64")).succeeds();
    assert_eq!(again.steps_done(), [""; 0]);
    assert_eq!(project.manifest(), manifest);
    let fields = project.shell("dpkg-deb --field dist/tool_1.2.0-rc1_riscv64.deb").succeeds();
    fields
        .says("Version: 1.2.0~rc1")
        .says("Architecture: riscv64")
        .says("Depends: libc6 (>= 2.29)");

    let dpkg =
        "PATH=$PATH:/usr/sbin:/sbin dpkg --root=\"$PWD/root\" --log=/dev/null --force-not-root";
    let install = |flags| {
        project.shell(&format!("mkdir -p root/var/lib/dpkg && {dpkg} {flags} -i dist/*_$(dpkg --print-architecture).deb"))
    };
    install("").exits(1).says("depends on libc6 (>= 2.17)");
    install("--force-depends").succeeds();
    project
        .shell("root/usr/bin/alias && cat root/usr/share/doc/tool/LICENSE")
        .succeeds()
        .says("hello from tool");
    project.shell(&format!("{dpkg} --purge tool")).succeeds();
    assert!(!project.path("root/usr/bin/tool").exists());

    project.replace("matrix.toml", "Says hello", "Says\\nEssential: yes");
    project.run("plan").exits(2).says("one line");
}

#[test]
fn a_package_that_dpkg_refuses_or_that_does_not_work_once_installed_stops_the_release() {
    if program("dpkg").is_none() {
        return;
    }
    let project = with_deb(
        with_script("cat \"${0%/*}/../LICENSE\" bin/../LICENSE", ""),
        ", depends = [\"a (b\"]",
    );
    project
        .release_native()
        .exits(1)
        .says("dpkg cannot install the package")
        .says("'Depends' field");
    project.run("verify").exits(1).says("dpkg --install");

    // Loose files are installed among the documents, so they are not above `bin`.
    project.replace("matrix.toml", "a (b", "base-files");
    project.release_native().exits(1).says("it passes in the tarball, but installed it exited");
    project.write("tool/script", "#!/bin/sh\ncat LICENSE\n").release_native().succeeds();

    project.replace(
        "matrix.toml",
        "files = {",
        "files = { \"share/doc/tool/LICENSE\" = \"main.c\",",
    );
    project
        .release_native()
        .exits(1)
        .says("once installed, LICENSE is missing or is not the tarball's");
}

#[test]
fn dependencies_have_the_names_of_real_packages() {
    if program("dpkg-deb").is_none() || program("apt-get").is_none() {
        return;
    }
    // The first is in Tierone's table, the second is looked up in Debian, and the third is nowhere.
    let names = ["libcrypto.so.3", "libpopt.so.0", "libextra.so"];
    let project = with_deb(Project::tool(), "");
    project.write("tool/empty.c", "int unused;\n");
    for name in names {
        project.append(
            "tool/Makefile",
            &format!("\t$(CC) -shared -Wl,-soname,{name} -o {name} empty.c\n"),
        );
    }
    let link = format!("\t$(CC) -o $@ main.c -Wl,--no-as-needed {}\n", names.join(" "));
    project.append("tool/Makefile", &link);
    project.replace("matrix.toml", "files =", &format!("libraries = {names:?}\nfiles ="));
    project.append("matrix.toml", "targets = [\"musl\"]\n");
    project.release_native().exits(1).says("libraries = { \"libextra.so\" = \"PACKAGE\" }");

    project.replace(
        "matrix.toml",
        "hello\" }",
        "hello\", libraries = { \"libextra.so\" = \"extra\" } }",
    );
    project.release_native().succeeds();
    project
        .shell("dpkg-deb --field dist/*.deb Depends")
        .succeeds()
        .says("extra, libc6 (>= 2.17), libpopt0, libssl3t64 | libssl3\n");
}

#[test]
fn without_dpkg_the_installation_is_a_skip() {
    let project = with_deb(Project::tool(), "");
    project.release_native().succeeds();
    let bin = project.path("../bin");
    std::fs::create_dir(&bin).unwrap();
    for dir in std::env::split_paths(&std::env::var_os("PATH").unwrap()) {
        for entry in std::fs::read_dir(dir).into_iter().flatten().flatten() {
            let link = bin.join(entry.file_name());
            if entry.file_name() != "dpkg" && !link.is_symlink() {
                symlink(entry.path(), link).unwrap();
            }
        }
    }
    let mut release = project.command(&format!("release --target {NATIVE}"));
    finish(release.env("PATH", bin)).succeeds().says("dpkg is not on PATH");
    assert_eq!(project.manifest()["checks"][1]["outcome"], "skipped");
}

#[test]
fn the_table_of_libraries_agrees_with_the_packages_on_this_machine() {
    let Some(dpkg) = program("dpkg-query") else { return };
    let table = include_str!("../../pack/src/format/deb/libraries.txt").lines();
    let mut compared = 0;
    for (package, held) in
        table.filter(|it| !it.starts_with('#')).flat_map(|it| it.split_once(": "))
    {
        let list = |name: &str| {
            crate::support::finish(std::process::Command::new(&dpkg).args(["--listfiles", name]))
                .stdout
        };
        let files = list(package) + &list(&package.replace("t64", ""));
        for library in held.split(' ').filter(|&it| it != "libmvec.so.1" && !files.is_empty()) {
            assert!(files.contains(&format!("/{library}\n")), "{package} lacks {library}");
            compared += 1;
        }
    }
    assert!(compared > 0);
}
