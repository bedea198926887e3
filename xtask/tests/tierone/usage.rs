use serde_json::Value;

use crate::support::{Project, finish};

#[test]
fn mistakes_exit_2_with_a_remedy() {
    let project = Project::tool();
    project.run("release --target risc64-gnu").exits(2).says("did you mean `riscv64-gnu`?");
    project.run("release --product tol").exits(2).says("did you mean `tool`?");
    project.run("test --check tol").exits(2).says("did you mean `tool`?");
    finish(project.command("release").env("TIERONE_STD", "sorce"))
        .exits(2)
        .says("did you mean `source`?");
    project.replace("matrix.toml", "expect", "expcet");
    project.run("release").exits(2).says("matrix.toml:8:1").says("did you mean `expect`?");
    assert!(!project.path("dist").exists());
    Project::empty().run("plan").exits(2).says("no matrix.toml");
}

#[test]
fn plan_prints_the_steps_from_any_folder_and_runs_none() {
    let project = Project::tool();
    let cache = project.scratch.path().join("cache");
    let plan = |arguments| {
        finish(
            project
                .command(arguments)
                .current_dir(project.path("tool"))
                .env("XDG_CACHE_HOME", &cache),
        )
        .succeeds()
    };
    plan("plan").says("package tool riscv64-musl").says("tool-1.2.0-linux-riscv64-musl.tar.gz");

    let json: Value =
        serde_json::from_str(&plan("plan --json --target AArch64-unknown-linux-MUSL").stdout)
            .unwrap();
    let check =
        json["steps"].as_array().unwrap().iter().find(|step| step["stage"] == "check").unwrap();
    assert_eq!(
        (&check["id"], &check["after"][0]),
        (&"check/tool/arm64-musl/tool".into(), &"package/tool/arm64-musl".into())
    );
    assert!(!cache.exists() && !project.path("dist").exists());
}

#[test]
fn one_job_runs_one_step_at_a_time_and_verbose_shows_it_with_its_log() {
    let project = crate::snapshot::shipping("echo from the build | tee out");
    project.replace("matrix.toml", "[\"gnu\"]", "[\"gnu\", \"musl\"]");
    let run = project.run("release --jobs 1 --verbose").succeeds().says("  | from the build");
    let lines = run.stderr.lines().filter(|line| !line.contains("provision"));
    let words = lines.filter_map(|line| line.split(' ').next());
    let events: Vec<&str> = words.filter(|word| ["start", "done"].contains(word)).collect();
    assert_eq!(events, ["start", "done"].repeat(6));
    project.run("release --jobs 0").exits(2);
}

#[test]
fn clean_forgets_every_step_and_leaves_other_files() {
    let project = crate::snapshot::shipping("touch out");
    project.write("../work/mine", "").write("../work/build/mine", "");
    let steps = project.run("release").succeeds().steps_done().len();
    project.run("clean").succeeds().says("build is left");
    assert_eq!(project.names_in("../work"), ["build", "lock", "mine"]);
    assert_eq!(project.names_in("../work/build"), ["mine"]);
    project.run("verify").succeeds();
    assert_eq!(project.run("release").succeeds().steps_done().len(), steps);
}
