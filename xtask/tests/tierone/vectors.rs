//! RISC-V vector code: the sweep, named CPUs, and what is said of each fault.

use serde_json::{Value, json};

use crate::split::with_this_tierone;
use crate::support::{Project, finish};

const RELEASE: &str = "release --target riscv64-gnu";
const MAKEFILE: &str = "out/tool: main.c vector.o\n\tmkdir -p out && $(CC) -O1 -o $@ $^\n\
    vector.o: vector.c\n\t$(CC) -O1 -march=rv64gcv -c $<\n\
    check:\n\t@for it in $(TESTS); do out/tool $$it && echo PASS: $$it || echo FAIL: $$it; done\n";

/// The product `tool`, with `keys` in its table and a check for each of the routines in `checks`.
pub fn summing(keys: &str, checks: &[&str]) -> Project {
    let check =
        |it| format!("[[product.tool.check]]\nname = \"{it}\"\nrun = [\"bin/tool\", \"{it}\"]\n");
    let (project, checks) = (Project::empty(), String::from_iter(checks.iter().map(check)));
    let start = "[matrix]\narch = [\"riscv64\"]\nlibc = [\"gnu\"]\n[product.tool]\nversion = \"1\"\n\
        make = {}\nfiles = { \"bin/tool\" = \"out/tool\" }\n";
    project
        .write("matrix.toml", &format!("{start}{keys}\n{checks}"))
        .write("Makefile", MAKEFILE)
        .write("main.c", include_str!("vectors/main.c"))
        .write("vector.c", include_str!("vectors/vector.c"));
    project
}

pub fn outcomes(project: &Project) -> Vec<String> {
    let line = |it: &Value| format!("{} {}", it["name"], it["outcome"]).replace('"', "");
    project.manifest()["checks"].as_array().unwrap().iter().map(line).collect()
}

fn reason(project: &Project, name: &str) -> String {
    let manifest = project.manifest();
    let check = manifest["checks"].as_array().unwrap().iter().find(|it| it["name"] == name);
    check
        .and_then(|it| it["reason"].as_str())
        .unwrap_or_else(|| panic!("{name}: {manifest:#}"))
        .to_owned()
}

#[test]
fn guarded_vector_code_ships_and_is_swept_without_another_build() {
    let project = summing("", &["right"]);
    let run = project.run(RELEASE).succeeds().says("with v").says("riscv64-gnu@rva23-v1024");
    assert_eq!(run.stderr.matches("build tool").count(), 1);
    assert_eq!(
        outcomes(&project),
        ["right passed", "right@rva22-v128 passed", "right@rva23-v1024 passed"]
    );
    assert_eq!(project.manifest()["artifacts"][0]["extensions"], json!({ "bin/tool": ["v"] }));
    assert!(project.read("dist/report.html").contains("<th>riscv64-gnu@rva22-v128</th>"));
    assert_eq!(project.run(RELEASE).succeeds().steps_done(), [""; 0]);

    // The machine that builds does the sweep, as no board has those CPUs.
    finish(with_this_tierone(&mut project.command("release --bundles ../out --for-github")))
        .succeeds();
    assert_eq!(
        outcomes(&project),
        ["right skipped", "right@rva22-v128 passed", "right@rva23-v1024 passed"]
    );
    project.run("verify").says("on its baseline CPU");

    project.replace("matrix.toml", "make =", "sweep = false\nmake =").run(RELEASE).succeeds();
    assert_eq!(outcomes(&project), ["right passed"]);
}

#[test]
fn vector_code_that_no_attribute_admits_to_is_swept_and_other_code_is_not() {
    let project = Project::tool();
    project.run(RELEASE).succeeds();
    assert_eq!(outcomes(&project), ["tool passed"]);
    let hidden = "void unused(void) { __asm__(\".word 0xc0007057\"); }\nvoid (*kept)(void) = unused;\nint main";
    project.replace("tool/main.c", "int main", hidden).replace("tool/main.c", "< 0", "< !kept");
    project.run(RELEASE).succeeds();
    assert_eq!(outcomes(&project).len(), 3);
}

#[test]
fn each_fault_is_caught_explained_and_reproduced() {
    let project = summing("", &["unguarded", "length", "tail", "mask", "zvbb", "crash"]);
    let run = project.run(RELEASE).exits(1);
    for (name, words) in [
        ("unguarded", "tool got SIGILL in right at vector.c:"),
        ("unguarded", "needs V, which rv64gc lacks"),
        ("length@rva23-v1024", "Passes at VLEN 128, fails at 256 and 1024. Likely cause"),
        ("tail@rva22-v128", "fails only with poisoned tails"),
        ("mask@rva23-v1024", "fails only with poisoned masked-off lanes"),
        ("zvbb@rva22-v128", "in zvbb at vector.c:"),
        ("zvbb@rva22-v128", "`vbrev.v v1,v1` needs Zvbb"),
        ("crash", "tool got SIGSEGV in crash at main.c:10"),
    ] {
        assert!(reason(&project, name).contains(words), "{name}: {}", reason(&project, name));
    }
    let run = run.says("backtrace of tool at SIGSEGV").says("main (count=");
    let lines = run.stderr.lines().filter_map(|line| line.split_once("debug it: "));
    let lines = Vec::from_iter(lines.filter_map(|(_, it)| Some(&it[it.find("run --")?..])));
    assert_eq!(lines.len(), 8);
    for line in lines {
        assert_ne!(project.run(line).says(" failed: ").status, Some(0), "{line}");
    }
    project
        .run("run --target riscv64 --cpu rva22-v128 --check length")
        .succeeds()
        .says("128 bits: 703");
}

#[test]
fn a_suite_is_swept_and_its_failures_are_explained() {
    let project = summing("suite = true\nenv = { TESTS = \"right tail zvbb\" }", &[]);
    let run = project.run(RELEASE).exits(1);
    assert_eq!(
        outcomes(&project),
        ["suite passed", "suite@rva22-v128 failed", "suite@rva23-v1024 failed"]
    );
    assert!(reason(&project, "suite@rva22-v128").contains("needs Zvbb"));
    assert!(reason(&project, "suite@rva23-v1024").contains("poisoned tails"));
    let line = "run --product tool --target riscv64-gnu --cpu rva23-v1024 --check suite";
    run.says(line);
    project.run(line).exits(1).says("FAIL: tail");
}

#[test]
fn cpus_and_the_flag_choose_where_a_check_runs() {
    let project = summing("", &["right"]);
    project.append("matrix.toml", "cpus = [\"RVA23-V256\", \"sve128\"]\nexpect = \"256 bits\"\n");
    project.run(RELEASE).succeeds();
    assert_eq!(outcomes(&project), ["right@rva23-v256 passed"]);
    project.run("test --cpu rva23-v128").exits(1).says("128 bits");
    project.run("test --cpu sve128").exits(2).says("`sve128` is for arm64");
    project.run("test --cpu rva23-v265").exits(2).says("did you mean `rva23-v256`?");

    project.replace("matrix.toml", "\"sve128\"]\nexpect = \"256 bits\"", "\"rv64gc\"]");
    project.run("release --cpu rva22").succeeds();
    assert_eq!(
        outcomes(&project),
        ["right passed", "right@rva22 passed", "right@rva23-v256 passed"]
    );
    project.replace("matrix.toml", "make =", "baseline = { riscv64 = \"rva22\" }\nmake =");
    project.run("plan").exits(2).says("`rv64gc` is below the product's baseline, rva22");
    project
        .replace("matrix.toml", "\"rva22\"", "\"rva22-v128\"")
        .run("plan")
        .exits(2)
        .says("only runs checks");
}

#[test]
fn each_named_cpu_of_the_other_architectures_is_what_it_says() {
    let source = r#"#include <stdio.h>
        #include <sys/auxv.h>
        #include <sys/prctl.h>
        int main(void) {
        #ifdef __x86_64__
            unsigned a = 7, b, c = 0, d;
            __asm__("cpuid" : "+a"(a), "=b"(b), "+c"(c), "=d"(d));
            printf("avx2=%u\n", b >> 5 & 1);
        #else
            int length = prctl(51);
            printf("sve=%d pauth=%lu\n", length < 0 ? 0 : (length & 0xffff) * 8, getauxval(AT_HWCAP) >> 30 & 1);
        #endif
        }"#;
    let project = Project::tool();
    project
        .write("tool/main.c", source)
        .append("tool/Makefile", "check:\n\tout/tool | grep avx2=1\n");
    for (target, cpu, printed) in [
        ("x64-gnu", "x86-64", "avx2=0"),
        ("x64-gnu", "x86-64-v3", "avx2=1"),
        ("arm64-gnu", "armv8.0-a", "sve=0 pauth=0"),
        ("arm64-gnu", "pauth", "sve=0 pauth=1"),
        ("arm64-gnu", "sve128", "sve=128"),
        ("arm64-gnu", "sve256", "sve=256"),
    ] {
        project.run(&format!("run --target {target} --cpu {cpu} -- tool")).succeeds().says(printed);
    }
    project.replace(
        "matrix.toml",
        "files =",
        "suite = { cpus = [\"x86-64\", \"x86-64-v3\"] }\nfiles =",
    );
    project
        .replace("matrix.toml", "hello from tool", "avx2")
        .run("release --target x64-gnu")
        .exits(1);
    let found = outcomes(&project);
    assert!(
        found.ends_with(&["suite@x86-64 failed".into(), "suite@x86-64-v3 passed".into()]),
        "{found:?}"
    );
}
