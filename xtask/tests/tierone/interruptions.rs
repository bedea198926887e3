use std::process::Stdio;
use std::time::Instant;

use crate::checks::with_script;
use crate::support::{NATIVE, Project, Run, is_alive, wait_until};

#[test]
fn a_kill_at_any_point_leaves_no_wrong_release_and_the_next_run_ends_the_same() {
    let project = Project::tool();
    project.release_native().succeeds();
    project.shell("rm -r dist ../work").succeeds();
    let started = Instant::now();
    project.release_native().succeeds();
    let (whole_run, expected) = (started.elapsed(), project.read("dist/SHA256SUMS"));

    for tenths in 1..10 {
        project.shell("rm -rf dist ../work").succeeds();
        let mut command = project.command(&format!("release --target {NATIVE}"));
        let mut run = command.stdout(Stdio::null()).stderr(Stdio::null()).spawn().unwrap();
        std::thread::sleep(whole_run * tenths / 10);
        run.kill().unwrap();
        run.wait().unwrap();
        if project.run("verify").status == Some(0) {
            assert_eq!(project.read("dist/SHA256SUMS"), expected);
        }
        project.release_native().succeeds();
        assert_eq!(project.read("dist/SHA256SUMS"), expected);
        project.run("verify").succeeds();
    }
}

#[test]
fn a_killed_run_takes_its_checks_with_it_and_unseals_the_old_release() {
    let project = with_script(
        "test -e \"$1/hang\" || exit 0; echo $$ > \"$1/new\"; mv \"$1/new\" \"$1/pid\"; exec sleep 900",
        "timeout = 900",
    );
    project.release_native().succeeds();
    project.write("hang", "");
    let mut run = project
        .command(&format!("release --recheck --target {NATIVE}"))
        .stderr(Stdio::null())
        .spawn()
        .unwrap();
    wait_until("the check runs", || project.path("pid").exists());
    run.kill().unwrap();
    run.wait().unwrap();
    wait_until("the check is gone", || !is_alive(&project.read("pid")));
    project.run("verify").exits(1).says("no release finished");
}

#[test]
fn runs_at_the_same_time_all_succeed() {
    let project = Project::tool();
    let runs = ["dist", "dist", "other"].map(|out| {
        let mut command = project.command(&format!("release --target {NATIVE} --out {out}"));
        command.stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap()
    });
    for run in runs {
        Run::from(run.wait_with_output().unwrap()).succeeds();
    }
    project.run("verify dist").succeeds();
    assert_eq!(project.read("dist/SHA256SUMS"), project.read("other/SHA256SUMS"));
}

#[test]
fn a_failed_build_does_not_leave_the_old_release_as_its_result() {
    let project = Project::tool();
    project.release_native().succeeds();
    project.append("tool/main.c", "this is not C\n");
    project.release_native().exits(1).says("failed: main.c:3").says("build FAILED");
    project.run("verify").exits(1);
}
