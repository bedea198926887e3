//! The target's programs start by themselves, by each route and for a user without privileges.

use std::process::Command;

use crate::support::{NATIVE, Project, Run, TIERONE, finish, skip};

const ROUTE: &str = "TIERONE_EXEC_ROUTE";
const MAKEFILE: &str = "\
all:
\tmkdir -p lib other
\techo 'const char *word(void) { return WORD; }' >word.c
\t$(CC) -shared -fPIC -DWORD='\"plain\"' -Wl,-soname,libword.so -o lib/libword.so word.c
\t$(CC) -shared -fPIC -DWORD='\"other\"' -Wl,-soname,libword.so -o other/libword.so word.c
\t$(CC) -o probe probe.c -Llib -lword -Wl,--enable-new-dtags $(MORE)
";

/// Its check does with a program what test suites do.
fn habits(machine: &str) -> Project {
    let (project, user) = (Project::empty(), user());
    let matrix = format!(
        r#"[product.probe]
version = "1.0.0"
make = {{}}
check = [{{ run = ["habits", "{machine}", "{user}"], expect = "all habits work" }}]

[product.probe.files]
"bin/probe" = "probe"
"lib/libword.so" = "lib/libword.so"
"other/libword.so" = "other/libword.so"
habits = "habits"
"#
    );
    project
        .write("matrix.toml", &matrix)
        .write("Makefile", MAKEFILE)
        .write("probe.c", include_str!("world/probe.c"))
        .write("habits", include_str!("world/habits.sh"));
    project
}

fn own_user() -> String {
    finish(Command::new("id").arg("-u")).succeeds().stdout.trim().to_owned()
}

fn has_namespaces() -> bool {
    Command::new("unshare").args(["-Ur", "true"]).output().is_ok_and(|it| it.status.success())
}

/// Root stands in for an ordinary user where it can.
fn user() -> String {
    let own = own_user();
    if own == "0" && has_namespaces() { "1234".to_owned() } else { own }
}

fn as_user(project: &Project, route: &str, arguments: &str) -> Run {
    let mut command = Command::new("env");
    if user() != own_user() {
        command.args(["unshare", "--map-user=1234", "--map-group=1234"]);
    }
    command.arg(TIERONE).args(arguments.split(' ')).env(ROUTE, route);
    finish(project.isolate(&mut command))
}

/// If the kernel has what `route` takes, Tierone must offer it.
fn is_allowed(route: &str) -> bool {
    let trial = match route {
        "binfmt" => "unshare -Urm mount -t binfmt_misc none .",
        _ => "grep -q user_notif /proc/sys/kernel/seccomp/actions_avail",
    };
    let allowed = Project::empty().shell(trial).status == Some(0);
    if !allowed {
        skip(&format!("this machine does not allow the route {route}"));
    }
    allowed
}

fn habits_work_through(route: &str) {
    if is_allowed(route) {
        let project = habits("riscv64");
        as_user(&project, route, "doctor --machine").succeeds().says(&format!("through {route}"));
        as_user(&project, route, "release --target riscv64-gnu").succeeds().says("1 passed");
    }
}

#[test]
fn a_private_table_starts_the_targets_programs() {
    habits_work_through("binfmt");
}

#[test]
fn a_filter_starts_the_targets_programs() {
    habits_work_through("seccomp");
}

#[test]
fn the_filter_stands_in_where_namespaces_are_refused() {
    if !is_allowed("binfmt") || !is_allowed("seccomp") {
        return;
    }
    // The limit is that of the new namespace alone.
    let script = "echo 0 >/proc/sys/user/max_user_namespaces && exec \"$0\" doctor --machine";
    let doctor = |route| {
        let mut command = Command::new("unshare");
        command.args(["-Ur", "sh", "-c", script, TIERONE]).env(ROUTE, route);
        finish(Project::empty().isolate(&mut command))
    };
    doctor("auto").succeeds().says("through seccomp");
    doctor("BINFMT").succeeds().says("binfmt: cannot make a user namespace");
    doctor("ptrace").exits(2).says("choose from auto, binfmt, seccomp and none");
}

#[test]
fn a_program_that_the_hosts_libc_cannot_serve_gets_debians() {
    if !is_allowed("seccomp") {
        return;
    }
    let project = habits(std::env::consts::ARCH);
    let arch = NATIVE.trim_end_matches("-gnu");
    // glibc 2.38 brought this function.
    project.replace("matrix.toml", "make =", &format!("glibc.{arch} = \"2.41\"\nmake =")).replace(
        "probe.c",
        "    if (",
        "    if (strlcpy(own, verb, 1) > 99) return 1;\n    if (",
    );
    as_user(&project, "auto", &format!("release --target {NATIVE}")).succeeds().says("1 passed");
}

#[test]
fn without_a_route_a_failure_says_why() {
    let project = habits("riscv64");
    project.write("habits", "#!/bin/sh\n\"$TIERONE_EXEC\" bin/probe word && exit 3\n");
    as_user(&project, "none", "release --target riscv64-gnu")
        .exits(1)
        .says("exited with status 3")
        .says("do not start by themselves here (TIERONE_EXEC_ROUTE is `none`)");
}
