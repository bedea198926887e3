//! What runs side by side: tools and builds, and the jobs of one Makefile.

use std::fs::{self, File};

use crate::support::{NATIVE, Project, program, wait_until};

#[test]
fn a_build_does_not_wait_for_the_tools_of_its_checks() {
    if program("gcc").is_none() {
        return;
    }
    let (project, arch) = (Project::tool(), NATIVE.trim_end_matches("-gnu"));
    let keys = format!("builder = 'gcc'\ntargets = ['{NATIVE}']\nglibc.{arch} = '2.999'\nfiles =");
    project.replace("matrix.toml", "files =", &keys);
    // As if another run were still setting these up.
    let locks = project.path("../cache/tierone/locks");
    fs::create_dir_all(&locks).unwrap();
    let _held = ["qemu-user", "sysroot"].map(|tool| {
        let lock = File::create(locks.join(format!("debian13-{tool}-{arch}"))).unwrap();
        lock.lock().map(|()| lock).unwrap()
    });

    let mut release = project.command("release --runner qemu-user");
    release.env("XDG_CACHE_HOME", project.path("../cache"));
    let mut release =
        release.stderr(File::create(project.path("../said")).unwrap()).spawn().unwrap();
    wait_until("the tarball is made", || {
        project.read("../said").contains("done     package")
            || release.try_wait().unwrap().is_some()
    });
    release.kill().unwrap();
    release.wait().unwrap();
    let said = project.read("../said");
    assert!(said.contains("done     package") && !said.contains("check tool"), "{said}");
}

/// `first` comes before the program among the goals, and `second` starts the program's recipe.
fn with_two_jobs(first: &str, second: &str) -> Project {
    let project = Project::tool();
    project.replace("tool/Makefile", "all: ", &format!("first:\n\t{first}\nall: first "));
    project.replace("tool/Makefile", "\tmkdir", &format!("\t{second}\n\tmkdir"));
    project
}

fn until(file: &str) -> String {
    format!("timeout 300 sh -c 'until test -e {file}; do sleep 0.05; done'")
}

#[test]
fn make_runs_two_jobs_at_once() {
    let project = with_two_jobs(&until("second"), "touch second");
    project.run(&format!("release --target {NATIVE} --jobs 2")).succeeds();
}

#[test]
fn a_makefile_that_counts_on_the_order_of_its_goals_still_builds() {
    let first =
        format!("case \"$$MAKEFLAGS\" in *jobserver*) {} ;; esac; touch header", until("tried"));
    let project = with_two_jobs(&first, "test -e header || { touch tried; false; }");
    let release = format!("release --target {NATIVE} --jobs 2");
    project.run(&release).succeeds().says("only with one job at a time; `parallel = false`");

    project.replace("matrix.toml", "make = {", "make = { parallel = false,");
    let run = project.run(&release).succeeds().says("done     build");
    assert!(!run.stderr.contains("one job at a time"), "{}", run.stderr);
}

#[test]
fn goals_keep_their_order_and_a_projects_makeflags_stay() {
    let project = Project::tool();
    project.append(
        "tool/Makefile",
        "clean:\n\tsleep 0.3; rm -rf out\nmode:\n\ttest '$(MODE)' = release\n",
    );
    project.replace("matrix.toml", "[\"all\"]", "[\"clean\", \"all\"]");
    let release = format!("release --target {NATIVE} --jobs 2");
    assert!(!project.run(&release).succeeds().stderr.contains("one job at a time"));

    project.replace("matrix.toml", "\"clean\"", "\"mode\"").replace(
        "matrix.toml",
        "files =",
        "env.MAKEFLAGS = 'MODE=release'\nfiles =",
    );
    assert!(!project.run(&release).succeeds().stderr.contains("one job at a time"));
}
