//! Smoke checks on the oldest CPU that a product promises, whatever ran them first.

use serde_json::Value;

use crate::checks::with_script;
use crate::split::with_this_tierone;
use crate::support::{NATIVE, Project, finish, skip};

/// AVX2, which the hosts that run these tests have.
pub const TOO_NEW: &str = "vpaddd %ymm0, %ymm0, %ymm0";

pub fn executing(project: Project, instruction: &str) -> Project {
    project.replace("tool/main.c", "return", &format!("__asm__(\"{instruction}\"); return"));
    project
}

pub fn has_avx2() -> bool {
    let found = std::fs::read_to_string("/proc/cpuinfo").unwrap().contains(" avx2");
    if !found {
        skip("this machine has no AVX2");
    }
    found
}

fn outcomes(project: &Project, list: &str) -> Vec<String> {
    let line = |it: &Value| format!("{} {}", it["name"], it["outcome"]).replace('"', "");
    project.manifest()[list].as_array().into_iter().flatten().map(line).collect()
}

#[test]
fn what_only_the_hosts_cpu_runs_is_not_published_until_the_product_declares_it() {
    if !has_avx2() {
        return;
    }
    let project = executing(Project::publishable(), TOO_NEW);
    project.commit("Use AVX2");
    project.run("release").exits(1).says("baseline CPU, x86-64;").says("--check tool");
    assert_eq!(outcomes(&project, "checks"), ["tool passed", "tool@baseline failed"]);
    assert_eq!(project.manifest()["checks"][0]["runner"], "native");
    project.run("publish --dir site").exits(1).says("-march=native").says("baseline = { x64 =");
    project.run("release --bundles ../bundles").exits(1).says("baseline CPU, x86-64;");
    assert!(!project.path("../bundles").exists());

    project.replace("matrix.toml", "files =", "baseline = { x64 = \"x86-64-v3\" }\nfiles =");
    project.commit("Declare it");
    project.run("release").succeeds().says("1 passed");
    assert_eq!(outcomes(&project, "baseline_passes"), ["tool@baseline passed"]);
    assert_eq!(project.run("release").succeeds().steps_done(), [""; 0]);
    project.run("publish --dir site").succeeds();

    project.replace("matrix.toml", "-v3", "-v4");
    project.run("release").succeeds().says("QEMU has no AVX-512");
    project.replace("matrix.toml", "x86-64-v4", "rva22");
    project.run("plan").exits(2).says("`rva22` is no x64 CPU; choose from x86-64, x86-64-v2");
}

#[test]
fn tuning_for_this_machine_is_left_out() {
    let project = Project::tool();
    project.replace("tool/Makefile", "-O2", "-O2 -mtune=native");
    project.append("matrix.toml", "[product.tool.target.gnu]\nbuilder = \"debian\"\n");
    project.run("release --target riscv64-gnu").succeeds();
}

#[test]
fn march_native_fails_even_if_no_check_reaches_its_code() {
    let project = Project::tool();
    project.replace("tool/Makefile", "$(CC) -O2", "@$(CC) -O2 -march=native");
    project.release_native().exits(1).says("-march=native would make the program need");
    project.replace("matrix.toml", "files =", "cflags = [\"-mcpu=baseline\"]\nfiles =");
    project.release_native().succeeds();

    let probing = Project::tool();
    let probe = "$(shell $(CC) -march=native -E -xc /dev/null >/dev/null && echo -march=native)";
    probing.replace("tool/Makefile", "-O2", probe).release_native().succeeds();

    let cargo = crate::cargo_projects::hello();
    cargo.replace(".cargo/config.toml", "[\"--cfg\"", "[\"-C\", \"target-cpu=native\", \"--cfg\"");
    cargo.release_native().exits(1).says("target-cpu=native would make the program need");
}

#[test]
fn a_scripts_programs_are_emulated_and_the_hosts_are_not() {
    if !has_avx2() {
        return;
    }
    let body = "bin/tool | grep hello && $TIERONE_EXEC bin/tool";
    let project = with_script(body, "");
    project.release_native().succeeds();
    assert_eq!(outcomes(&project, "baseline_passes"), ["script@baseline passed"]);

    let project = executing(project, TOO_NEW);
    project.release_native().exits(1).says("illegal instruction for the baseline CPU");
    // Only a newer CPU can tell that this failure is the CPU's.
    project.write("tool/script", "#!/bin/sh\n(bin/tool || exit 1) 2>/dev/null\n");
    project.release_native().exits(1).says("it passes on a newer CPU");

    project.write("tool/script", "#!/bin/sh\nuname\n").release_native().succeeds();
    assert_eq!(outcomes(&project, "baseline_passes"), [""; 0]);
}

#[test]
fn a_bundle_carries_the_declared_baseline() {
    if NATIVE != "x64-gnu" {
        return skip("GitHub's riscv64 emulation is on x64");
    }
    // `sh1add` of Zba.
    let project = executing(Project::tool(), ".word 0x20002033");
    project.replace("matrix.toml", "files =", "baseline = { riscv64 = \"rva22\" }\nfiles =");
    let mut release = project.command("release --target riscv64-gnu --bundles ../out --for-github");
    finish(with_this_tierone(&mut release)).succeeds();
    // A pass on the baseline does not stand in for the check that the bundle is to run.
    project.run("verify").says("no check ran against");
    project.run("check ../out/bundle-riscv64.tar.gz").succeeds();
    project.run("merge results.json").succeeds();
    assert_eq!(project.manifest()["checks"][0]["cpu"], "rva22u64");
}

#[test]
fn a_check_that_no_emulated_cpu_passes_is_a_skip() {
    let project = with_script("bin/tool && test $TIERONE_EMULATED = 0", "");
    project.release_native().succeeds().says("whatever the CPU");
    assert_eq!(outcomes(&project, "checks"), ["script passed", "script@baseline skipped"]);
}

#[test]
fn without_an_emulator_the_baseline_is_a_skip() {
    let project = Project::tool();
    project.release_native().succeeds();
    // A cache with the compiler alone, on a host whose apt fails.
    let zig = project.tool_path("zig");
    let script = "mkdir -p ../cache/tierone && ln -s \"$0\"/*zig* ../cache/tierone";
    let mut link = std::process::Command::new("sh");
    finish(project.isolate(link.args(["-c", script]).arg(zig.ancestors().nth(3).unwrap())))
        .succeeds();
    project.write("../bin/apt-get", "#!/bin/sh\nexit 1\n");
    let path = format!("{}:{}", project.path("../bin").display(), std::env::var("PATH").unwrap());
    let mut release = project.command(&format!("release --target {NATIVE}"));
    finish(release.env("XDG_CACHE_HOME", project.path("../cache")).env("PATH", path))
        .succeeds()
        .says("could not be set up");
    assert_eq!(outcomes(&project, "checks"), ["tool passed", "tool@baseline skipped"]);
    assert_eq!(outcomes(&project, "baseline_passes"), [""; 0]);
}

#[test]
fn each_emulated_cpu_runs_its_own_instructions_and_traps_on_the_next_ones() {
    // Each CPU with instructions that the one before it lacks, as data where an audit would see them.
    type Ladder<'a> = &'a [(&'a str, &'a [&'a str])];
    let ladders: [(&str, Ladder); 3] = [
        (
            "x64",
            &[
                ("x86-64", &["paddd %xmm0, %xmm0"]),
                (
                    "x86-64-v2",
                    &["haddps %xmm0, %xmm0", "lahf", "popcnt %eax, %eax", "pmulld %xmm0, %xmm0"],
                ),
                (
                    "x86-64-v3",
                    &[TOO_NEW, "andn %eax, %eax, %eax", "vfmadd132ps %xmm0, %xmm0, %xmm0"],
                ),
            ],
        ),
        (
            "arm64",
            &[
                ("armv8.0-a", &["nop"]),
                // `ldadd xzr, xzr, [sp]`, and then SVE's `ptrue p0.b`.
                ("armv8.2-a", &[".inst 0xf83f03ff"]),
                ("armv9.0-a", &[".inst 0x2518e3e0"]),
            ],
        ),
        (
            "riscv64",
            &[
                ("rv64gc", &["nop"]),
                // `sh1add`, and then `vsetivli`.
                ("rva22", &[".word 0x20002033"]),
                ("rva23", &[".word 0xc0007057"]),
            ],
        ),
    ];
    for (arch, ladder) in ladders {
        let project = Project::tool();
        let mut source = "int main(int count, char **words) {\n".to_owned();
        let instructions = ladder.iter().flat_map(|(_, instructions)| *instructions);
        for (letter, instruction) in ('a'..).zip(instructions) {
            source +=
                &format!("if (words[1] && *words[1] == '{letter}') __asm__(\"{instruction}\");\n");
            let check = format!("[[product.tool.check]]\nrun = [\"bin/tool\", \"{letter}\"]\n");
            project.append("matrix.toml", &check);
        }
        project.write("tool/main.c", &(source + "return 0; }\n"));
        project.replace("matrix.toml", "expect = \"hello from tool\"", "");
        let (matrix, mut known) = (project.read("matrix.toml"), 1);
        for (cpu, instructions) in ladder {
            known += instructions.len();
            let declared = format!("baseline = {{ {arch} = \"{cpu}\" }}\nsweep = false\nfiles =");
            project.write("matrix.toml", &matrix.replace("files =", &declared));
            let is_newest = *cpu == ladder[ladder.len() - 1].0;
            project
                .run(&format!("release --target {arch}-gnu --runner qemu-user"))
                .exits(if is_newest { 0 } else { 1 });
            for (index, check) in
                project.manifest()["checks"].as_array().unwrap().iter().enumerate()
            {
                let trapped = check["reason"].as_str().is_some_and(|it| it.contains("illegal"));
                assert_eq!(trapped, index >= known, "{cpu}: {check}");
            }
        }
    }
}
