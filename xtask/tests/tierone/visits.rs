//! `tierone run`: a command, a shell or gdb where the target's programs work.

use std::io::Write;
use std::process::{Command, Stdio};

use crate::support::{NATIVE, Project, Run, TIERONE, finish, program};
use crate::vectors::summing;

/// Runs `tierone` with `typed` as its input.
fn typing(project: &Project, arguments: &str, typed: &str) -> Run {
    let mut command = project.command(arguments);
    command
        .env("SHELL", "/bin/sh")
        .stdin(Stdio::piped())
        .stdout(Stdio::piped())
        .stderr(Stdio::piped());
    let mut child = command.spawn().unwrap();
    child.stdin.take().unwrap().write_all(typed.as_bytes()).unwrap();
    child.wait_with_output().unwrap().into()
}

#[test]
fn a_shell_has_the_compilers_the_build_and_the_tarball() {
    let project = Project::tool();
    project.write("own.c", "int main(void) { return 7; }\n");
    let typed = "uname -m; tool; \"$TIERONE_BUILD/out/tool\"; $CC own.c -o own && ./own\n";
    let run = typing(&project, "run --target riscv64-gnu", typed).exits(7);
    assert_eq!(run.stdout, "riscv64\nhello from tool\nhello from tool\n");
    assert!(project.shell("readelf -h own").succeeds().stdout.contains("RISC-V"));
    for target in ["riscv64-gnu", NATIVE] {
        let run = project.run(&format!("run --target {target} -- bin/tool")).succeeds();
        assert_eq!(run.stdout, "hello from tool\n");
    }
    project.run("run --target riscv64-gnu --check tool -- ls").succeeds().says("LICENSE");
    project.run("run --target riscv64-gnu -- absent").exits(127).says("cannot run absent");
    project.run("run --target riscv64-gnu --gdb").exits(2).says("--gdb needs a command");
}

#[test]
fn a_shell_at_a_terminal_reads_it_and_ctrl_c_spares_tierone() {
    let Some(script) = program("script") else { return };
    let project = Project::tool();
    let inside = "trap : INT; test -t 0 && read word && kill -INT 0; exit $word";
    let run = format!("exec '{TIERONE}' run --target riscv64-gnu -- sh -c \"$INSIDE\"");
    let mut terminal = Command::new("sh");
    terminal.args(["-c", "echo 3 | \"$0\" -qec \"$1\" /dev/null"]).arg(script).arg(run);
    finish(project.isolate(&mut terminal).env("INSIDE", inside).env("SHELL", "/bin/sh")).exits(3);
}

#[test]
fn a_failed_build_can_be_looked_into() {
    let project = Project::tool();
    project.append("tool/Makefile", "\ttouch half-done && false\n");
    let line = "run --product tool --target riscv64-gnu";
    project.run("release --target riscv64-gnu").exits(1).says(line);
    typing(&project, line, "ls \"$TIERONE_BUILD\"\n")
        .succeeds()
        .says("no tarball")
        .says("\nhalf-done");
    project.run(&format!("{line} --check tool")).exits(1).says("the check cannot run");
}

#[test]
fn gdb_stops_a_program_at_main_and_a_script_at_its_crash() {
    let project = summing("", &["tail"]);
    let typed = "break tail\ncontinue\nprint $vlenb\nlist\nkill\nquit\n";
    for what in ["-- bin/tool tail", "--check tail"] {
        let arguments = format!("run --target riscv64-gnu --cpu rva23-v256 --gdb {what}");
        typing(&project, &arguments, typed)
            .says("main (count=")
            .says("= 32")
            .says("vint32m1_t lanes");
    }
    project.write("script", "#!/bin/sh\ntool && tool crash\n");
    let arguments = "run --target riscv64-gnu --gdb -- ./script";
    typing(&project, arguments, "print nowhere\nkill\nquit\n")
        .says("got SIGSEGV")
        .says("(int *) 0x0");
}

#[test]
fn a_crash_on_the_hosts_own_cpu_shows_its_backtrace() {
    let project = Project::tool();
    project.write(
        "tool/main.c",
        "#include <assert.h>\nint main(int count, char **words) {\nassert(count > 1); }\n",
    );
    project
        .release_native()
        .exits(1)
        .says("tool got SIGABRT in main at main.c:3")
        .says("backtrace of tool");
}
