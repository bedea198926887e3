use crate::checks::{FLOOD_AND_KILL, assert_capped, with_script};
use crate::support::{NATIVE, Project};

/// Exits 0 if the kernel gives it a CPU-clock event.
const OPENS_PERF_EVENT: &str = r#"#include <linux/perf_event.h>
#include <stdio.h>
#include <sys/syscall.h>
#include <unistd.h>
int main(int count, char **words) {
    struct perf_event_attr clock = {.type = PERF_TYPE_SOFTWARE, .size = sizeof clock};
    puts("hello from tool");
    return count > 1 && syscall(SYS_perf_event_open, &clock, 0, -1, -1, 0) < 0;
}
"#;

fn add_check(project: &Project, name: &str, settings: &str) {
    project.append(
        "matrix.toml",
        &format!("\n[[product.tool.check]]\nname = \"{name}\"\n{settings}\n"),
    );
}

#[test]
fn a_check_that_needs_perf_events_runs_on_a_real_riscv64_kernel() {
    let project = Project::tool();
    let plan = project.run("plan").succeeds().stdout;
    assert!(!plan.contains("qemu-system") && !plan.contains("kernel"));

    project.write("tool/main.c", OPENS_PERF_EVENT);
    add_check(&project, "perf", "run = [\"bin/tool\", \"perf\"]\nneeds = [\"perf\"]");
    add_check(&project, "board", "run = [\"bin/tool\"]\nneeds = [\"hardware\"]");
    project.run("release --target riscv64").succeeds();
    let manifest = project.manifest();
    for checks in manifest["checks"].as_array().unwrap().chunks(3) {
        assert_eq!(checks[0]["runner"], "qemu-user");
        assert_eq!(checks[1]["runner"], "vm");
        assert_eq!(checks[1]["outcome"], "passed");
        assert_eq!(checks[1]["emulated"], true);
        assert_eq!(checks[1]["cpu"], "sifive-u54");
        assert_eq!(checks[1]["kernel"], manifest["tools"]["kernel-riscv64"]);
        assert_eq!(checks[2]["reason"], "qemu-user is not hardware; the VM is not hardware");
    }

    // No VM can boot without a temporary folder.
    let mut again = project.command("release --target riscv64");
    crate::support::finish(again.env("TMPDIR", "/nonexistent")).succeeds();
    assert_eq!(project.manifest(), manifest);
}

#[test]
fn a_real_kernel_tells_its_extensions_and_the_length_of_its_vectors() {
    let project = crate::vectors::summing("", &["right"]);
    project.append("matrix.toml", "cpus = [\"rva23-v256\"]\nexpect = \"256 bits\"\n");
    project.run("release --runner vm").succeeds();
    let check = &project.manifest()["checks"][0];
    assert_eq!((&check["runner"], &check["vector_bits"]), (&"vm".into(), &256.into()));
    assert!(check["isa"].as_str().unwrap().contains("_zvbb"), "{check}");
}

#[test]
fn the_vm_returns_logs_ends_hangs_and_fails_a_check_that_brings_it_down() {
    let project = with_script("eval \"$2\"", "");
    let scripts = [
        ("offline", "test $(ls /sys/class/net) = lo && uname -m", "expect = \"riscv64\""),
        ("failing", "echo the last words; exit 3", ""),
        ("hanging", "sleep 300", "timeout = 2"),
        ("crashing", "echo goodbye; poweroff -f", ""),
        ("flooding", FLOOD_AND_KILL, "expect = \"needle\""),
        ("endless", "env -i setsid sleep 300 & yes", "timeout = 2"),
    ];
    for (name, script, settings) in scripts {
        add_check(
            &project,
            name,
            &format!("run = [\"bin/script\", \"\", \"{script}\"]\n{settings}"),
        );
    }
    project
        .run("release --target riscv64-musl --runner vm")
        .exits(1)
        .says("| the last words")
        .says("| goodbye");
    let checks = &project.manifest()["checks"];
    assert_eq!(checks[1]["outcome"], "passed");
    assert_eq!(checks[2]["reason"], "exited with status 3");
    assert_eq!(checks[3]["reason"], "timed out after 2 s");
    assert_eq!(checks[4]["reason"], "the VM stopped during the check");
    assert_eq!(checks[4]["outcome"], "failed");
    assert_eq!(checks[5]["outcome"], "passed");
    assert_capped(&project, "riscv64-musl", "flooding");
    assert_eq!(checks[6]["reason"], "timed out after 2 s");
}

#[test]
fn a_targets_own_list_wins_and_the_flag_wins_over_all() {
    let project = Project::tool();
    project.append(
        "matrix.toml",
        "[runners]\nRISCV64-gnu = [\"native\", \"qemu-user\"]\nriscv64 = [\"vm\"]\n",
    );
    let boots =
        |arguments: &str| project.run(arguments).succeeds().stdout.contains("kernel-riscv64");
    assert!(boots("plan --target riscv64-musl"));
    assert!(!boots("plan --target riscv64-gnu"));
    assert!(!boots("plan --runner qemu-user"));
    project.run("plan --runner qemu-usr").exits(2).says("did you mean `qemu-user`?");
    project.replace("matrix.toml", "\"vm\"", "\"ssh\"");
    project.run("plan").exits(2).says("matrix.toml:11").says("ssh:HOST");
}

#[test]
fn the_hardware_policy_is_met_only_by_hardware() {
    let project = Project::tool();
    project.append("matrix.toml", "[policy]\nhardware = [\"gnu\"]\n").commit("Start");
    project.run(&format!("release --target riscv64-gnu --target {NATIVE}")).succeeds();
    let notes = project
        .run("verify")
        .succeeds()
        .says("demands hardware, and tool-1.2.0-linux-riscv64.tar.gz");
    assert_eq!(notes.stderr.matches("demands hardware").count(), 1);
    let publish = "publish --dir ../site --allow-partial";
    project.run(publish).exits(1).says("--allow-emulated");
    project.run(&format!("{publish} --allow-emulated")).succeeds();
}
