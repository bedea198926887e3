//! Further builds for newer CPUs, and the opt-in architectures.

use crate::split::with_this_tierone;
use crate::support::{Project, finish, soaks};
use crate::vectors::outcomes;

const TELLING: &str = r#"#include <stdio.h>
int main(void) {
#ifdef __riscv_zvbb
    puts("for rva23");
#endif
    return puts("hello from tool") < 0;
}
"#;

fn for_rva23() -> Project {
    let project = Project::tool();
    project.replace("matrix.toml", "files =", "profiles = [\"rva23\", \"rva22\"]\nfiles =");
    project.append("matrix.toml", "[matrix]\narch = [\"riscv64\"]\nlibc = [\"gnu\"]\n");
    project.write("tool/main.c", TELLING);
    project
}

#[test]
fn a_profile_has_a_tarball_of_its_own_and_the_installer_takes_the_best_that_runs() {
    let project = for_rva23();
    project.run("release --product tool").succeeds();
    assert_eq!(
        outcomes(&project),
        [
            "tool passed",
            "tool passed",
            "tool passed",
            "tool@rva23-v128 passed",
            "tool@rva23-v1024 passed"
        ]
    );
    project.run("run --target riscv64 --product tool-rva23 -- tool").succeeds().says("for rva23");
    assert_eq!(project.run("run --target riscv64 -- tool").stdout, "hello from tool\n");
    project.run("verify").succeeds();

    let newest = "rv64imafdcv_zicond_zfa_zfhmin_zcb_zba_zbb_zbs_zvbb_zvfhmin";
    project
        .write("../bin/uname", "#!/bin/sh\ncase $1 in -s) echo Linux ;; *) echo riscv64 ;; esac\n");
    for (isa, options, suffix) in [
        ("rv64imafdcvsu", "", ""),
        ("rv64imafdcv_zba_zbb_zbs", "", "-rva22"),
        (newest, "", "-rva23"),
        (newest, "--profile none", ""),
        (newest, "--arch riscv64", ""),
        ("rv64imafdc", "--profile RVA23", "-rva23"),
    ] {
        project.write("../cpuinfo", &format!("processor\t: 0\nisa\t\t: {isa}\n"));
        let install = format!("PATH=../bin:$PATH sh dist/install.sh --prefix ../prefix {options}");
        let run = project.shell(&format!(
            "unshare -rm sh -c 'mount --bind ../cpuinfo /proc/cpuinfo && {install}'"
        ));
        run.succeeds().says(&format!("Installed tool-1.2.0-linux-riscv64{suffix} in"));
    }
}

#[test]
fn a_profile_is_audited_against_itself_and_does_not_wait_for_a_board() {
    let project = for_rva23();
    finish(with_this_tierone(&mut project.command("release --bundles ../out --for-github")))
        .succeeds();
    assert_eq!(outcomes(&project)[..3], ["tool skipped", "tool passed", "tool passed"]);

    project.replace("tool/Makefile", "-O2", "-march=rv64gcv");
    let run = project.run("release --product tool-rva22").exits(1);
    run.says("uses extensions beyond RVA22");
    for (profiles, words) in [
        ("\"rv64gc\"", "no profile above the baseline, rv64gc; choose from rva22, rva23"),
        ("\"x86-64-v3\"", "which this product is not built for"),
        ("\"rva23\"", "the key `tool-rva23`, which is taken"),
    ] {
        let wrong = for_rva23();
        wrong.replace("matrix.toml", "\"rva22\"", profiles).run("plan").exits(2).says(words);
    }
}

/// A project whose suite starts its program from a shell, and compares it with `uname`.
fn telling_byte_order(matrix: &str) -> Project {
    let project = Project::tool();
    let tell = "int one = 1; puts(*(char *)&one ? \"ppc64le\" : \"s390x\"); return";
    project.replace("tool/main.c", "return", tell).replace(
        "matrix.toml",
        "files =",
        "suite = true\nfiles =",
    );
    project
        .append("tool/Makefile", "check:\n\tout/tool | grep -x $$(uname -m)\n")
        .append("matrix.toml", matrix);
    project
}

#[test]
fn a_big_endian_target_is_built_only_on_request_and_runs_by_either_route() {
    Project::tool().run("plan --target s390x").exits(2).says("does not build for that target");
    let project = telling_byte_order("[matrix]\narch = [\"s390x\"]\nlibc = [\"gnu\"]\n");
    for route in ["auto", "seccomp"] {
        finish(project.command("release --recheck").env("TIERONE_EXEC_ROUTE", route)).succeeds();
        assert_eq!(outcomes(&project), ["tool passed", "suite passed"]);
    }
    let jobs = finish(project.command("plan --github").env("TIERONE_RISCV64_RUNNER", "rise"));
    jobs.succeeds().says("s390x-qemu").says("\"ubuntu-24.04\"");
}

#[test]
fn the_further_architectures_serve_c_and_rust_with_each_builder_and_libc() {
    if !soaks() {
        return;
    }
    let arches = "arch = [\"ppc64le\", \"s390x\"]";
    let project = telling_byte_order(&format!("[matrix]\n{arches}\n"));
    project.run("release").succeeds();
    assert_eq!(outcomes(&project), ["tool passed", "suite passed"].repeat(4));
    project.replace(
        "matrix.toml",
        "files =",
        "builder = \"debian\"\nexclude = [\"musl\"]\nfiles =",
    );
    project.run("release").succeeds();

    let rust = Project::empty();
    rust.write(
        "Cargo.toml",
        "[package]\nname = \"hello\"\nversion = \"1.0.0\"\nedition = \"2024\"\n",
    );
    rust.write("src/main.rs", "fn main() {}\n").shell("cargo generate-lockfile").succeeds();
    let product = "[product.hello]\npackage = \"hello\"\ncheck = [{ run = [\"bin/hello\"] }]\n";
    rust.write("matrix.toml", &format!("[matrix]\n{arches}\n{product}")).run("release").succeeds();
    assert_eq!(outcomes(&rust), ["hello passed"; 4]);
}
