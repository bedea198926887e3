use serde_json::Value;

use crate::split::with_this_tierone;
use crate::support::{NATIVE, Project, finish, soaks};

/// `work` has a loop of known length, and `steady` one that no test changes.
const WORKER: &str = r#"#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>
#define ROUNDS 1000000
volatile long sink;
__attribute__((noinline)) void work(void) { for (long left = ROUNDS; left; left--) sink = left; }
__attribute__((noinline)) void steady(void) { for (long left = 500000; left; left--) sink += left; }
int main(int count, char **words) {
    if (count > 1) usleep(atoi(words[1]) * 1000);
    if (count > 2) memset(malloc(40 << 20), sink + 1, 40 << 20), sink = (long)sbrk(0);
    work();
    steady();
    return printf("rounds: %d\nrate=12.5 MB/s\nhello from tool\n", ROUNDS) < 0;
}
"#;
const RATE: &str = "figures = { rate = { unit = \"<MB>/s\", better = \"higher\" } }";

/// A project with the benchmark `sum`.
pub fn measured(settings: &str) -> Project {
    let project = Project::tool();
    project.write("tool/main.c", WORKER).replace(
        "tool/Makefile",
        "-O2",
        "-O2 -fno-builtin -fno-unroll-loops",
    );
    project.append(
        "matrix.toml",
        &format!("\n[[product.tool.bench]]\nname = \"sum\"\nrepeats = 6\n{settings}\n"),
    );
    project
}

pub fn results(project: &Project, file: &str) -> Vec<Value> {
    let saved: Value = serde_json::from_str(&project.read(file)).unwrap();
    assert_eq!(saved["schema"], 1);
    saved["results"].as_array().unwrap().clone()
}

fn instructions_in(result: &Value, function: &str) -> f64 {
    let found = result["functions"].as_array().unwrap().iter().find(|it| it["name"] == function);
    found.unwrap_or_else(|| panic!("no {function} in {result}"))["instructions"].as_f64().unwrap()
}

#[test]
fn hardware_gives_times_memory_and_figures_and_only_its_own_are_compared() {
    let project = measured(&format!("run = [\"bin/tool\", \"20\"]\n{RATE}"));
    let bench = |flags: &str| project.run(&format!("bench --target {NATIVE} {flags}"));
    bench("--save old.json --history all.jsonl").succeeds().says("Timed on");
    let old = results(&project, "old.json");
    let metrics = Vec::from_iter(old.iter().map(|it| it["metric"].as_str().unwrap()));
    assert_eq!(metrics, ["time", "cpu-time", "peak-memory", "rate"]);
    assert!(
        old[0]["value"].as_f64().unwrap() >= 0.02
            && old[0]["samples"].as_array().unwrap().len() == 6
    );
    assert_eq!(
        (&old[0]["runner"], &old[0]["emulated"], &old[3]["value"]),
        (&"native".into(), &false.into(), &12.5.into())
    );

    project.replace("matrix.toml", "\"20\"", "\"20\", \"large\"").replace(
        "tool/main.c",
        "12.5",
        "10",
    );
    let outputs =
        "--history all.jsonl --page page.html --summary summary.md --github-benchmark action";
    let run = bench(&format!("--against old.json --save new.json {outputs}")).exits(1);
    for metric in ["peak-memory", "rate"] {
        assert!(
            run.stdout.lines().any(|it| it.contains(metric) && it.contains("REGRESSED")),
            "{}",
            run.stdout
        );
    }
    let page = project.read("page.html");
    assert!(page.contains("&lt;MB&gt;/s") && !page.contains("<MB>") && !page.contains("http"));
    assert_eq!(page.matches("<circle").count(), 8);
    assert!(project.read("summary.md").contains("| rate | 10.00 &lt;MB>/s |"));
    let bigger: Value =
        serde_json::from_str(&project.read("action/bigger-is-better.json")).unwrap();
    assert_eq!(
        (&bigger[0]["name"], &bigger[0]["value"]),
        (&format!("tool sum {NATIVE} rate").into(), &10.0.into())
    );

    let id = old[0]["machine"]["id"].as_str().unwrap();
    project.write(
        "other.json",
        &format!(
            "\u{feff}{}",
            project.read("old.json").replace(id, "another").replace('\n', "\r\n")
        ),
    );
    project
        .run("bench --from new.json --against other.json --history all.jsonl")
        .succeeds()
        .says("another machine")
        .says("nothing was compared");
    assert_eq!(project.read("all.jsonl").lines().count(), 2);
}

#[test]
fn a_bundle_is_timed_by_its_own_program() {
    let project = measured("script = \"run.sh\"");
    project.write("run.sh", "#!/bin/sh\nbin/tool 20\n");
    let (arch, flags) = (NATIVE.trim_end_matches("-gnu"), "--bundles ../bundles --for-github");
    let mut bundle = project.command(&format!("bench --target {NATIVE} {flags}"));
    let matrix: Value =
        serde_json::from_str(&finish(with_this_tierone(&mut bundle)).succeeds().stdout).unwrap();
    assert_eq!(matrix["include"][0]["bundle"], format!("bundle-{arch}"));
    let there = "cd ../bundles && tar -xzf *.tar.gz && cd bundle-*/";
    project.shell(&format!("{there} && ./tierone bench --save ../timed.json")).succeeds();
    assert!(results(&project, "../bundles/timed.json")[0]["value"].as_f64().unwrap() >= 0.02);
    project.shell(&format!("{there} && ./tierone check")).exits(2).says("has no check");
}

#[test]
fn emulation_gives_counts_that_repeat_and_names_what_grew() {
    let project = measured(&format!("run = [\"bin/tool\", \"20000\"]\nwarmup = 0\n{RATE}"));
    let more = "name = \"each\"\nrun = [\"bin/tool\"]\nper = \"rounds\"\nonly = [\"bin/tool\"]\nwarmup = 0";
    project.append("matrix.toml", &format!("\n[[product.tool.bench]]\n{more}\n"));
    project.run("bench --target riscv64-gnu --save old.json").succeeds().says("no speed");
    let [each, sum] = &results(&project, "old.json")[..] else { panic!("two results") };
    assert_eq!(
        (&sum["metric"], &sum["emulated"], &sum["cpu"]),
        (&"instructions".into(), &true.into(), &"rv64gc".into())
    );
    // A store, a subtraction and a branch.
    assert!((3e6..3.001e6).contains(&instructions_in(sum, "work")), "{sum}");
    assert!((3.0..3.001).contains(&instructions_in(each, "work")), "{each}");
    let files =
        |it: &Value| it["functions"].as_array().unwrap().iter().any(|it| it["file"] == "libc.so.6");
    assert_eq!([sum, each].map(files), [true, false]);

    project.replace("tool/main.c", "ROUNDS 1000000", "ROUNDS 1020000");
    let run = project.run("bench --target riscv64-gnu --against old.json --save new.json").exits(1);
    assert!(run.stdout.contains("tool sum on riscv64-gnu grew in:\n  +60.0"), "{}", run.stdout);
    assert!(run.stdout.contains(" work (tool)") && !run.stdout.contains("steady"));
    let new = &results(&project, "new.json")[1];
    let growth = new["value"].as_f64().unwrap() - sum["value"].as_f64().unwrap();
    assert!((growth - 60_000.0).abs() < 3000.0, "{growth}");
}

#[test]
fn each_usual_architecture_and_a_named_cpu_can_be_counted() {
    if !soaks() {
        return;
    }
    let project = measured(
        "run = [\"bin/tool\"]\nwarmup = 0\ncpus = [\"rva23-v256\", \"sve256\", \"x86-64-v3\"]",
    );
    project.run("bench --count --target gnu --save all.json").succeeds();
    let all = results(&project, "all.json");
    assert_eq!(all.len(), 6);
    for result in &all {
        let (work, whole) = (instructions_in(result, "work"), result["value"].as_f64().unwrap());
        assert!(
            (2e6..=5e6).contains(&work) && whole - work - instructions_in(result, "steady") < 3e5,
            "{result}"
        );
    }
}

#[test]
fn mistakes_and_failures_name_their_cause_and_leave_saved_results_alone() {
    Project::tool().run("bench").exits(2).says("[[product.NAME.bench]]");
    for (settings, cause) in [
        ("", "give this benchmark either"),
        ("run = [\"bin/tool\"]\nwarmup = 5000", "0 to 1000"),
        ("run = [\"bin/tool\"]\nonly = [\"lib/none\"]", "the tarball has no"),
        ("run = [\"bin/tool\"]\nfigures.time = { unit = \"s\", better = \"lower\" }", "`after = "),
        ("run = [\"bin/tool\"]\ntolerance = nan", "percentage"),
    ] {
        measured(settings).run("bench").exits(2).says(cause);
    }
    let project = measured("script = \"run.sh\"\nper = \"files\"");
    let bench =
        |flags: &str| project.run(&format!("bench --target {NATIVE} --save kept.json {flags}"));
    project.write("kept.json", "kept").write("run.sh", "#!/bin/sh\nbin/tool\n");
    bench("--name sun").exits(2).says("did you mean `sum`");
    bench("--against kept.json").exits(2).says("holds no results");
    bench("").exits(1).says("printed no number after `files`");
    project.write("run.sh", "#!/bin/sh\necho the disk is full\nexit 3\n");
    bench("").exits(1).says("the disk is full");
    project.write("run.sh", "#!/bin/sh\necho no data here\nexit 77\n");
    bench("").exits(1).says("no data here").says("every benchmark was skipped");
    assert_eq!(project.read("kept.json"), "kept");
}
