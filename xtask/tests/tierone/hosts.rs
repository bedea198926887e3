//! Hosts that lack something: apt, Linux, or a cache that can be written.

use std::os::unix::fs::symlink;
use std::path::Path;
use std::process::Command;

use crate::support::registry::Registry;
use crate::support::{NATIVE, Project, Run, TIERONE, finish, program, skip};

/// Runs with only the programs in `../bin`, and a cache of the project's own.
fn on_bare_host(project: &Project, arguments: &str, images: &str) -> Run {
    let mut command = project.command(arguments);
    command.env("PATH", project.path("../bin")).env("XDG_CACHE_HOME", project.path("../cache"));
    for libc in ["gnu", "musl"] {
        command.env(format!("TIERONE_SYSROOT_{}", libc.to_uppercase()), format!("{images}:{libc}"));
    }
    finish(&mut command)
}

#[test]
fn all_that_cannot_be_had_is_reported_at_once_in_the_hosts_own_terms() {
    let project = Project::tool();
    project.write("../bin/pacman", "#!/bin/sh\n").write("../bin/zig", "#!/bin/sh\necho 0.9.1\n");
    project.append("matrix.toml", "needs = [\"jvm\"]\n");
    for verb in ["release", "doctor"] {
        let run = on_bare_host(&project, verb, "127.0.0.1:1/none")
            .exits(1)
            .says("make: make is not on PATH\n    run: sudo pacman -S make")
            .says("zig: PATH has 0.9.1, older than 0.15")
            .says("run: sudo pacman -S python-pip")
            .says("run: sudo pacman -S qemu-user")
            .says("jvm-21-riscv64: it is a Debian package")
            .says("run: sudo pacman -S apt dpkg");
        assert!(!run.stderr.contains("build tool"));
    }
}

/// Pushes `root` as the riscv64 image `name`.
fn push(project: &Project, root: &Path, name: &str) {
    let script = format!(
        r#"set -e; rm -rf ../image; mkdir ../image; cd ../image; tar -cf layer.tar -C '{}' .
        printf '{{"architecture":"riscv64","os":"linux","rootfs":{{"type":"layers","diff_ids":["sha256:%s"]}}}}' $(sha256sum <layer.tar | cut -c-64) >config.json
        echo '[{{"Config":"config.json","Layers":["layer.tar"]}}]' >manifest.json
        tar -cf ../image.tar *
        skopeo --insecure-policy copy -q --dest-tls-verify=false docker-archive:../image.tar docker://{name}"#,
        root.display()
    );
    project.shell(&script).succeeds();
}

#[test]
fn without_apt_and_pip_tools_come_from_the_path_and_sysroots_from_images() {
    let (Some(registry), Some(_)) = (Registry::start(), program("skopeo")) else {
        return;
    };
    let (project, release) = (Project::tool(), "release --target riscv64-gnu");
    // Its debug information then names one of zig's headers.
    project.append("tool/main.c", "FILE *stream;\n");
    project.run(&format!("{release} --out ../usual")).succeeds();
    let (bin, cache) = (project.path("../bin"), project.path("../cache/tierone"));
    project.shell("mkdir -p ../bin ../cache/tierone ../empty").succeeds();
    for name in ["sh", "env", "mkdir", "mv", "make"] {
        symlink(program(name).unwrap(), bin.join(name)).unwrap();
    }
    let (rust, zig) = (project.shell("rustc --print sysroot").stdout, project.tool_path("zig"));
    symlink(Path::new(rust.trim()).join("bin/rustc"), bin.join("rustc")).unwrap();
    symlink(&zig, bin.join("zig")).unwrap();
    let qemu = project.tool_path("qemu-user").join("usr/bin/qemu-riscv64");
    symlink(qemu, bin.join("qemu-riscv64-static")).unwrap();
    // zig would spend half a minute on building its runtime again.
    let runtime =
        format!("zig-runtime-{}-riscv64-gnu", project.shell("../bin/zig version").stdout.trim());
    symlink(zig.ancestors().nth(3).unwrap().join(&runtime), cache.join(runtime)).unwrap();

    let (images, sysroot) =
        (format!("{}/base", registry.host), project.tool_path("sysroot-riscv64"));
    push(&project, &sysroot, &format!("{images}:gnu"));
    push(&project, &project.path("../empty"), &format!("{images}:musl"));
    on_bare_host(&project, release, &images)
        .exits(1)
        .says("TIERONE_SYSROOT_MUSL can name another: it has no /lib/ld-musl-riscv64.so.1");

    push(&project, &sysroot, &format!("{images}:musl"));
    on_bare_host(&project, release, &images).succeeds().says("1 passed");
    assert!(project.manifest()["tools"]["sysroot-riscv64"].as_str().unwrap().contains("sha256:"));
    project.shell("cmp dist/*-riscv64.tar.gz ../usual/*-riscv64.tar.gz").succeeds();
}

/// An arm64 host runs x64 this way.
#[test]
fn x64_runs_under_the_emulator_too() {
    let project = Project::tool();
    let run = project.run("release --target x64 --runner qemu-user").succeeds();
    assert_eq!(run.stdout.matches("1 passed").count(), 2);
    assert_eq!(project.manifest()["checks"][0]["cpu"], "qemu64");
}

#[test]
fn another_system_than_linux_gets_one_message_before_any_compile_error() {
    let project = Project::empty();
    let script = concat!(env!("CARGO_MANIFEST_DIR"), "/sys/build.rs");
    project.shell(&format!("rustc --edition=2024 -o script '{script}'")).succeeds();
    let said = project.shell("CARGO_CFG_TARGET_OS=macos ./script").succeeds().stdout;
    assert!(said.starts_with("cargo::error=Tierone runs only on Linux, and this is macos; use"));
    assert_eq!(said.lines().count(), 1);
}

#[test]
fn a_read_only_cache_is_named_as_the_cause() {
    let Some(unshare) = program("unshare") else {
        return;
    };
    let project = Project::tool();
    let with_read_only = |dir: &str, command: &str| {
        let script = format!("mkdir -p {dir} && mount --bind -o ro {dir} {dir} && {command}");
        let mut unshare = Command::new(&unshare);
        unshare.args(["--user", "--map-root-user", "--mount", "sh", "-c", &script]);
        finish(project.isolate(&mut unshare).env("XDG_CACHE_HOME", project.path("../cache")))
    };
    if with_read_only("../cache", "true").status != Some(0) {
        return skip("this machine allows no mount namespace");
    }
    let tierone = |verb: &str| format!("'{TIERONE}' {verb} --target {NATIVE}");
    let unset = format!("env -u TIERONE_WORK_DIR {}", tierone("release"));
    for (dir, command) in [("../cache", unset), ("../cache/tierone/locks", tierone("test"))] {
        with_read_only(dir, &command)
            .exits(1)
            .says("error: the tool cache is read-only")
            .says("set XDG_CACHE_HOME");
    }
    with_read_only("../cache", &tierone("doctor")).says("the tool cache is read-only");
    with_read_only("../cache", &tierone("plan")).succeeds();
}

#[test]
fn a_c_project_needs_no_rust_and_its_lock_then_keeps_debians_objcopy() {
    if program("apt-get").is_none() {
        return;
    }
    let project = Project::tool();
    project.append("matrix.toml", "[matrix]\narch = ['riscv64']\nlibc = ['musl']\n");
    let without_rust = |verb: &str| {
        finish(project.command(verb).env("PATH", project.path_without_rust()).env_remove("RUSTC"))
            .succeeds()
    };
    without_rust("release").says("1 passed");
    let first = project.manifest();
    assert!(first["tools"]["objcopy"].as_str().unwrap().starts_with("binutils "), "{first}");
    project.shell("for it in dist/*.tar.gz; do tar -C .. -xzf $it; done").succeeds();
    let sections =
        |file: &str| project.shell(&format!("readelf -SW ../tool-*/bin/{file}")).succeeds().stdout;
    assert!(sections("tool").contains(".gnu_debuglink") && !sections("tool").contains(".symtab"));
    assert!(sections(".debug/tool.debug").contains(".debug_info"));

    let pin = format!("schema = 1\ntools.objcopy = {}\n", first["tools"]["objcopy"]);
    project.write("tierone.lock", &pin).run("release").succeeds();
    assert_eq!(project.manifest()["artifacts"], first["artifacts"]);
}
