//! Attach across users and namespaces, and the search by name, which only a namespace can fence.

use std::fs;
use std::os::unix::fs::MetadataExt;
use std::os::unix::process::CommandExt;
use std::process::Command;

use crate::support::{Install, LIBRARY, Running, eventually, every_java, java, run};

const NOBODY: u32 = 65534;

pub fn as_nobody(mut command: Command) -> Command {
    command.uid(NOBODY).gid(NOBODY);
    command
}

fn works(command: &mut Command) -> bool {
    command.output().is_ok_and(|output| output.status.success())
}

/// Runs `script` as process 1 of new pid and mount namespaces.
pub fn container(script: &str) -> Option<Command> {
    tierone_harness::program("unshare")?;
    let unshare = |script| {
        let mut command = Command::new("unshare");
        command.args([
            "--pid",
            "--mount",
            "--mount-proc",
            "--kill-child",
            "sh",
            "-c",
            script,
            "sh",
        ]);
        command
    };
    if !works(&mut unshare("true")) {
        tierone_harness::skip("this user may not create namespaces");
        return None;
    }
    Some(unshare(script))
}

pub fn only_child(parent: &Running) -> u32 {
    let parent_line = format!("\nPPid:\t{}\n", parent.pid());
    let is_child = |pid: &u32| {
        fs::read_to_string(format!("/proc/{pid}/status"))
            .is_ok_and(|text| text.contains(&parent_line))
    };
    let entries = fs::read_dir("/proc").unwrap().flatten();
    entries.flat_map(|entry| entry.file_name().to_string_lossy().parse()).find(is_child).unwrap()
}

fn our_files_in(folder: &str) -> Vec<String> {
    let names = fs::read_dir(folder)
        .unwrap()
        .map(|entry| entry.unwrap().file_name().into_string().unwrap());
    names.filter(|name| name.starts_with("asprof.") || name.starts_with(".attach_pid")).collect()
}

#[test]
fn root_profiles_another_users_jvm_and_not_the_other_way() {
    let Some(install) = Install::new() else {
        return;
    };
    let usable = |java: &_| works(as_nobody(Command::new(java)).arg("-version"));
    let Some(java) = every_java().into_iter().chain(["/usr/bin/java".into()]).find(usable) else {
        return tierone_harness::skip("it takes root, and a JDK that other users may run");
    };
    let theirs = install.spin(&mut as_nobody(Command::new(java)));
    // That user may not write here, so the profile is handed over.
    install.asprof("-d 1 -e wall -f out.html", theirs.pid()).succeeds();
    assert!(install.read("out.html").contains("Spin.main"));
    assert_eq!(install.path("out.html").metadata().unwrap().uid(), 0);
    install.asprof("-d 1 -e wall -f out.jfr", theirs.pid()).succeeds();
    assert!(install.read("out.jfr").contains("Spin"));
    install.asprof("start -f out.jfr", theirs.pid()).ends(1, "The JVM (user 65534) cannot write");
    run(&mut as_nobody(install.command("status", theirs.pid()))).succeeds();

    let ours = install.jvm(&[]);
    run(&mut as_nobody(install.command("status", ours.pid()))).ends(1, "as that user or as root");
}

#[test]
fn a_container_gets_the_library_and_gives_back_the_profile() {
    let Some(install) = Install::new() else {
        return;
    };
    // Its own /tmp hides the install, apart from the class that it copies in.
    let script = r#"mount -t tmpfs none /tmp && cp Spin.class /tmp && cd /tmp && exec "$@""#;
    let Some(mut command) = container(script) else {
        return;
    };
    let unshare = install.spin(command.arg(java()));
    let pid = only_child(&unshare);

    install.asprof("-d 1 -e wall -f out-%p.html", pid).succeeds();
    assert!(install.read("out-1.html").contains("Spin.main"));
    // Later commands must reach the same copy of the library.
    install.asprof("start -i 1ms", pid).succeeds();
    install.wait_for_samples(pid);

    // A folder that both have: async-profiler's scripts look inside, and people outside.
    let outside = tempfile::Builder::new().suffix(".collapsed").tempfile_in("/tmp").unwrap();
    let both = outside.path().display();
    install.asprof(&format!("stop -f {both}"), pid).ends(0, "its own file system");
    for path in [both.to_string(), format!("/proc/{pid}/root{both}")] {
        assert!(fs::read_to_string(path).unwrap().contains("Spin.work"));
    }
    let left = our_files_in(&format!("/proc/{pid}/root/tmp"));
    assert!(left.len() == 1 && left[0].ends_with(&LIBRARY[4..]), "{left:?}");

    let asprof = install.begin("-d 600 -f last.collapsed", pid);
    install.wait_for_samples(pid);
    unshare.finish().succeeds();
    asprof.finish().ends(0, "Process exited");
    assert!(install.read("last.collapsed").contains("Spin.work"));
}

#[test]
fn jps_and_names_find_the_jvm() {
    let Some(install) = Install::new() else {
        return;
    };
    let Some(mut command) = container("exec cat") else {
        return;
    };
    let unshare = Running::start(&mut command);
    let has_child = format!("/proc/{}/ns/pid_for_children", unshare.pid());
    eventually(|| {
        fs::read_link(&has_child).is_ok_and(|ns| ns != fs::read_link("/proc/self/ns/pid").unwrap())
    });
    let init = only_child(&unshare);
    eventually(|| fs::read_to_string(format!("/proc/{init}/comm")).unwrap() == "cat\n");
    let inside = |program| {
        let mut command = Command::new("nsenter");
        command.args(["--pid", "--mount", "--target", &init.to_string()]);
        command.arg(format!("--wd={}", install.path("").display())).arg(program);
        command
    };
    let asprof = |target| run(inside(install.path("bin/asprof")).args(["status", target]));

    asprof("jps").ends(1, "No Java process is running");
    let first = install.spin(inside(java()).arg("-XX:-UsePerfData"));
    assert_eq!(asprof("jps").succeeds(), "Profiler is not active\n");
    asprof("spin").succeeds();
    asprof("Other").ends(1, " Spin");
    let second = install.spin(inside(java()).arg("-XX:-UsePerfData"));
    asprof("jps").ends(1, "Several Java processes");
    first.finish().succeeds();
    second.finish().succeeds();
}
