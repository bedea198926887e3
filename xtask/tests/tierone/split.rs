use std::fs;
use std::path::Path;
use std::process::Command;

use crate::checks::with_script;
use crate::support::{NATIVE, Project, TIERONE, finish, skip, soaks};

/// Lets the program under test stand in for the static one, which takes minutes to build.
pub fn with_this_tierone(command: &mut Command) -> &mut Command {
    let arch = NATIVE.trim_end_matches("-gnu").to_uppercase();
    command.env(format!("TIERONE_STATIC_{arch}"), TIERONE).env_remove("TIERONE_RISCV64_RUNNER")
}

fn two_targets(project: Project) -> Project {
    project.append("matrix.toml", "\n[matrix]\narch = [\"x64\", \"riscv64\"]\nlibc = [\"gnu\"]\n");
    project.write(".gitignore", "*.json\nsingle\ndist\n").commit("Start");
    project
}

#[test]
fn a_split_run_gives_the_release_of_a_single_one_and_takes_no_other_results() {
    if NATIVE != "x64-gnu" {
        return skip("GitHub's riscv64 emulation is on x64");
    }
    let body = "$TIERONE_EXEC bin/tool && test -s \"$TIERONE_FIXTURES/data\" && \"$TIERONE_HOST_BUILD/bin/tool\"";
    let project = with_script(body, "needs = [\"host-build\"]");
    project.replace(
        "matrix.toml",
        "files =",
        "fixtures = { run = [\"sh\", \"-c\", \"echo 1 > $TIERONE_FIXTURES/data\"] }\nfiles =",
    );
    let project = two_targets(project);
    finish(with_this_tierone(&mut project.command("release --bundles bundles --for-github")))
        .succeeds();
    project.run("verify").says("the results of riscv64-gnu have not been merged");

    project
        .shell("mkdir ../board && cd ../board && tar -xzf \"$OLDPWD/bundles/bundle-x64.tar.gz\" && bundle-x64/tierone check")
        .succeeds()
        .says("1 passed");
    project
        .run("merge ../board/results.json")
        .exits(1)
        .says("results are missing for riscv64-gnu;");

    project.run("check bundles/bundle-riscv64.tar.gz --out riscv64.json").succeeds();
    let (before, results) = (project.manifest(), project.read("riscv64.json"));
    let forgeries = [
        (&before["commit"], "its commit is 0000"),
        (&before["checks"][1]["artifact_sha256"], "the digest 0000"),
    ];
    for (value, complaint) in forgeries {
        project.write("other.json", &results.replace(value.as_str().unwrap(), "0000"));
        project.run("merge riscv64.json other.json").exits(1).says(complaint);
        assert_eq!(project.manifest(), before);
    }
    project.write("riscv64.json", &format!("\u{feff}{}", results.replace('\n', "\r\n")));
    project.run("merge riscv64.json").succeeds();
    assert_eq!(project.run("verify").succeeds().stderr, "");

    project.shell("rm -r bundles").succeeds();
    project.run("release --out single").succeeds();
    project.shell("diff -r single dist").succeeds();

    project.shell("echo >> ../board/bundle-x64/artifacts/tool-1.2.0-linux-x64.tar.gz").succeeds();
    project.run("check ../board/bundle-x64").exits(1).says("is damaged");
    project.run("check tool").exits(1).says("is not a bundle");
}

/// The first run cross-compiles the program for boards, which takes minutes.
#[test]
fn a_bundle_is_checked_inside_the_riscv64_vm_by_its_own_tierone() {
    if !soaks() {
        return;
    }
    let project = Project::tool();
    project.append("matrix.toml", "needs = [\"perf\"]\n[policy]\nhardware = [\"riscv64\"]\n");
    project.run("release --target riscv64 --bundles ../bundles").succeeds();

    // A second project carries the bundle into the VM, and its check's log carries the results out.
    let script = "tar -xzf bundle.tar.gz && bundle-riscv64/tierone doctor --machine && \
                  bundle-riscv64/tierone check && echo RESULTS && cat results.json";
    let carrier = with_script(script, "timeout = 900");
    fs::copy(project.path("../bundles/bundle-riscv64.tar.gz"), carrier.path("tool/bundle.tar.gz"))
        .unwrap();
    carrier.replace("matrix.toml", "files = {", "files = { \"bundle.tar.gz\" = \"bundle.tar.gz\",");
    carrier.run("release --target riscv64-musl --runner vm").succeeds();
    let log = carrier.read("../work/logs/check/tool/riscv64-musl/script.log");
    let (doctor, results) = log.split_once("RESULTS\n").unwrap();
    for fact in ["ISA          rv64imafdc", "perf events  yes", "eBPF         yes"] {
        assert!(doctor.contains(fact), "{doctor}");
    }

    project.write("../results.json", results).run("merge ../results.json").succeeds();
    for check in project.manifest()["checks"].as_array().unwrap() {
        assert_eq!([&check["runner"], &check["outcome"]], ["native", "passed"]);
        assert_eq!(check["emulated"], true);
    }
    project.run("verify").succeeds().says("demands hardware");
    project.run("release --target riscv64 --out single").succeeds();
    let sums = |dir| project.read(Path::new(dir).join("SHA256SUMS").to_str().unwrap());
    assert_eq!(sums("single"), sums("dist"));
}
