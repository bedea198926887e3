use crate::support::{NATIVE, Project, is_alive};

/// A project whose one check is the shipped shell script `body`, with `settings`.
pub fn with_script(body: &str, settings: &str) -> Project {
    let project = Project::tool();
    project.write("tool/script", &format!("#!/bin/sh\n{body}\n"));
    project.replace("matrix.toml", "files = {", "files = { \"bin/script\" = \"script\",");
    let check = format!("run = [\"bin/script\", \"{}\"]\n{settings}", project.dir.display());
    project.replace("matrix.toml", "run = [\"bin/tool\"]\nexpect = \"hello from tool\"", &check);
    project
}

#[test]
fn a_failure_shows_the_command_the_log_and_how_to_repeat_it() {
    let project = with_script("seq 100; echo the last words; exit 3", "");
    let alone = format!("test --product tool --target {NATIVE} --check script");
    let run = project
        .release_native()
        .exits(1)
        .says("exited with status 3")
        .says("bin/script")
        .says("| the last words")
        .says(&alone);
    let log = run.stderr.lines().find_map(|line| line.trim().strip_prefix("log: ")).unwrap();
    assert!(std::fs::read_to_string(log).unwrap().starts_with("1\n2\n"));
    assert_eq!(project.manifest()["checks"][0]["outcome"], "failed");
    project.run("verify").exits(1).says("check script");
    project.run(&alone).exits(1).says("the last words");
}

#[test]
fn other_output_than_expected_fails() {
    let project = Project::tool();
    project.replace("matrix.toml", "expect = \"hello from tool\"", "expect = \"bin/tool\"");
    project.release_native().exits(1).says("did not print the expected `bin/tool`");
}

#[test]
fn no_process_outlives_a_check() {
    let daemon = "setsid sh -c 'sleep 300 & echo $! > \"$0/pid\"' \"$1\"";
    let passing = with_script(daemon, "");
    passing.release_native().succeeds();
    assert!(!is_alive(&passing.read("pid")));

    let hanging = with_script(&format!("{daemon}; trap '' TERM; sleep 300"), "timeout = 3");
    hanging.release_native().exits(1).says("timed out after 3 s");
    assert!(!is_alive(&hanging.read("pid")));
}

/// Prints 3 MiB on either side of `needle`, leaves a daemon, and ends with `kill 0`.
pub const FLOOD_AND_KILL: &str = "flood() { yes | head -c 3145728; }; \
    echo first; flood; echo needle >&2; flood; \
    setsid sh -c 'sleep 300 & echo $!'; trap '' TERM; kill 0";

/// Checks the log of [`FLOOD_AND_KILL`], and returns the daemon's id.
#[track_caller]
pub fn assert_capped(project: &Project, target: &str, check: &str) -> String {
    let log = project.read(&format!("../work/logs/check/tool/{target}/{check}.log"));
    let daemon = log.lines().last().unwrap();
    let length = (6 << 20) + "first\nneedle\n".len() + daemon.len() + 1;
    let note = format!("\n[tierone cut {} of {length} bytes here]\n", length - (2 << 20));
    assert_eq!((log.find(&note), log.len()), (Some(1 << 20), (2 << 20) + note.len()));
    assert!(log.starts_with("first\n") && !log.contains("needle") && daemon.parse::<u32>().is_ok());
    daemon.to_owned()
}

#[test]
fn a_log_is_capped_and_kill_0_ends_only_the_checks_own() {
    let project = with_script(FLOOD_AND_KILL, "expect = \"needle\"");
    project.release_native().succeeds();
    assert!(!is_alive(&assert_capped(&project, NATIVE, "script")));

    project.replace("matrix.toml", "needle", "tierone cut");
    project.release_native().exits(1).says("did not print the expected");

    project.write("tool/script", "#!/bin/sh\nyes\n").replace(
        "matrix.toml",
        "expect",
        "timeout = 2\n#",
    );
    project.release_native().exits(1).says("timed out after 2 s");
    assert!(project.read(&format!("../work/logs/check/tool/{NATIVE}/script.log")).len() < 3 << 20);
}

#[test]
fn the_log_of_cargo_test_is_capped_too() {
    let project = crate::cargo_projects::hello();
    project.replace("matrix.toml", "\n\n", "\ncargo-test = true\n\n").append(
        "src/main.rs",
        "#[test] fn loud() { print!(\"{}\", \"y\\n\".repeat(2 << 20)); panic!(\"the last words\") }",
    );
    project.run(&format!("test --target {NATIVE} --check cargo-test")).exits(1).says("loud");
    let log = project.read(&format!("../work/logs/cargo-test/hello/{NATIVE}.log"));
    assert!(log.len() < 3 << 20 && log.contains("[tierone cut ") && log.contains("the last words"));
}

#[test]
fn the_emulated_cpu_has_only_the_baseline() {
    let project = Project::tool();
    // `sh1add zero, zero, zero` of Zba, as data, which no audit can see.
    project.replace("tool/main.c", "return", "__asm__ volatile(\".word 0x20002033\"); return");
    project.run("release --target riscv64-gnu").exits(1).says("illegal instruction");
}

#[test]
fn an_unmet_need_is_a_recorded_skip_and_no_pass() {
    let project = Project::tool();
    project.append("matrix.toml", "needs = [\"jvm\"]\n");
    project.run("release --target riscv64-musl").succeeds().says("never ran");
    let check = &project.manifest()["checks"][0];
    assert_eq!(check["outcome"], "skipped");
    assert!(check["reason"].as_str().unwrap().contains("no musl JVM"));
    project.run("verify").succeeds().says("no check ran against");
}

#[test]
fn arguments_stay_text_and_credentials_stay_out() {
    let project = with_script(
        "test -z \"$GITHUB_TOKEN\" && printf '<%s>' \"$2\"",
        "expect = \"<$(id) *; '>\"",
    );
    project.replace("matrix.toml", "\"]\nexpect", "\", \"$(id) *; '\"]\nexpect");
    crate::support::finish(
        project.command(&format!("release --target {NATIVE}")).env("GITHUB_TOKEN", "secret"),
    )
    .succeeds();
}

#[test]
fn a_check_gets_its_fixtures_the_loader_and_the_hosts_build() {
    let body = "\"$TIERONE_EXEC\" \"$TIERONE_LOADER\" \"$TIERONE_FIXTURES/helper\" && \"$TIERONE_HOST_BUILD/bin/tool\"";
    let project = with_script(
        body,
        "needs = [\"loader\", \"host-build\"]\nexpect = \"riscv64-gnu\\nhello from tool\"",
    );
    project.replace(
        "matrix.toml",
        "files =",
        "fixtures = { run = [\"sh\", \"fixtures.sh\"], inputs = [\"helper.c\"] }\nfiles =",
    );
    project.write(
        "fixtures.sh",
        "$CC -O2 -DTARGET=\\\"$TIERONE_TARGET\\\" -o \"$TIERONE_FIXTURES/helper\" helper.c\n",
    );
    project.write(
        "helper.c",
        "int puts(const char *);\nint main(void) { return puts(TARGET) < 0; }\n",
    );
    project.run("test --target riscv64-gnu").succeeds().says("1 passed");
    project.run("release --target riscv64-gnu").succeeds().says("no build for the host's CPU");

    project.replace("helper.c", "puts(TARGET) < 0", "1");
    project.run("test --target riscv64-gnu").exits(1).says("exited with status 1");
}

#[test]
fn a_script_checks_the_tarball_and_does_not_ship() {
    let project = Project::tool();
    project
        .replace("matrix.toml", "run = [\"bin/tool\"]", "script = 'tests/try.sh'\nargs = ['a b']")
        .write("tests/try.sh", "#!/bin/sh\ntest \"$1\" = 'a b' && bin/tool | cat\n");
    let release = || project.run("release --target riscv64-gnu");
    release().succeeds().says("1 passed");
    assert!(!project.shell("tar -tzf dist/*riscv64.tar.gz").succeeds().stdout.contains("try"));
    project.write("tests/try.sh", "#!/bin/sh\necho it needs a display; exit 77\n");
    release().succeeds().says("it needs a display");
    project.write("tests/try.sh", "#!/bin/sh\nexit 3\n");
    release().exits(1).says("exited with status 3");
}

#[test]
fn a_system_call_that_the_emulator_lacks_is_suspected() {
    let project = Project::tool();
    let source = "#include <stdio.h>\n#include <sys/syscall.h>\n#include <unistd.h>\n\
        int main(void) { long id = 0; if (syscall(SYS_io_setup, 1, &id)) perror(\"io_setup\"); return 1; }\n";
    project.write("tool/main.c", source);
    project.run("test --target riscv64-gnu").exits(1).says("qemu-user lacks system calls");
    assert!(!project.run(&format!("test --target {NATIVE}")).exits(1).stderr.contains("qemu-user"));
}
