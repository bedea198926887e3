//! `--ebpf`, on this machine's kernel and real JVMs.

use std::fs;
use std::io::{BufRead, BufReader};
use std::path::Path;
use std::process::{Command, Stdio};

use rustix::process::Signal;

use crate::isolation::{as_nobody, container};
use crate::support::{Install, Running, eventually, every_java, java, run, wait_for_line};

const HOT: &str = "Outside.work;Outside.descend";

pub fn install() -> Option<Install> {
    let install = Install::new()?;

    let jvm = outside(&install, &java(), "0");
    let tried = install.asprof("--ebpf -d 0", jvm.pid());
    if tried.errors.contains("built without zig") {
        tierone_harness::lacks("zig");
        return None;
    }
    // A probe that the kernel refuses is our fault.
    if tried.errors.starts_with("Cannot profile with eBPF") && !tried.errors.contains("refused") {
        tierone_harness::skip(&tried.errors);
        return None;
    }
    tried.succeeds();
    Some(install)
}

/// With these flags, an attach would fail, and its signal would kill the JVM.
fn outside(install: &Install, java: &Path, task: &str) -> Running {
    let mut command = Command::new(java);
    command.current_dir(install.path("")).stdout(Stdio::piped());
    command.args(["-Xrs", "-XX:+DisableAttachMechanism", "-Xmx64m", "-cp", ".", "Outside", task]);
    let mut jvm = Running::start(&mut command);
    wait_for_line(&mut jvm.0.stdout, "turn");
    jvm
}

/// Waits until the JVM has worked for `count` more turns, whatever the machine's load.
fn pass_turns(jvm: &mut Running, count: usize) {
    let pipe = jvm.0.stdout.as_mut().unwrap();
    let earlier = rustix::io::ioctl_fionread(&*pipe).unwrap() as usize / "turn\n".len();
    let lines = BufReader::with_capacity(1, pipe).lines().take(earlier + count);
    assert_eq!(lines.count(), earlier + count);
}

/// Profiles some turns, and gives what `asprof` said.
fn profile(install: &Install, jvm: &mut Running, words: &str) -> String {
    let asprof = install.begin(&format!("--ebpf -d 600 -i 1ms {words}"), jvm.pid());
    pass_turns(jvm, 30);
    asprof.signal(Signal::INT);
    let ran = asprof.finish();
    assert_eq!(ran.status, Some(0), "{ran:?}");
    ran.errors
}

#[test]
fn deep_stacks_come_from_every_jdk_untouched() {
    let Some(install) = install() else { return };

    for java in every_java() {
        let mut jvm = outside(&install, &java, "1500");
        let said = profile(&install, &mut jvm, "-f out.collapsed");
        assert!(said.contains("walked wholly in the kernel"), "{said}");
        let stacks = install.read("out.collapsed");
        let deep = stacks.lines().find(|stack| stack.matches("Outside.descend").count() == 1501);
        assert!(deep.is_some_and(|it| it.starts_with("java/lang/Thread.run;")), "{java:?}");
        let maps = fs::read_to_string(format!("/proc/{}/maps", jvm.pid())).unwrap();
        assert!(jvm.is_alive() && !maps.contains("asyncProfiler"));
    }
}

#[test]
fn a_stack_past_the_limit_is_marked() {
    let Some(install) = install() else { return };
    let mut jvm = outside(&install, &java(), "3000");
    for (words, depth) in [("", 2048), ("-j 10", 10)] {
        assert!(
            profile(&install, &mut jvm, &format!("{words} -f out.collapsed")).contains("truncated")
        );
        let stacks = install.read("out.collapsed");
        let cut: Vec<_> = stacks.lines().filter(|it| it.starts_with("[truncated];")).collect();
        assert!(cut.iter().any(|it| it.matches("Outside.descend").count() == depth), "{words}");
        assert!(cut.iter().all(|it| it.matches("Outside.descend").count() <= depth), "{words}");
    }
}

#[test]
fn every_format_is_written() {
    let Some(install) = install() else { return };
    let mut jvm = outside(&install, &java(), "3");
    for (words, file) in
        [("", "a.html"), ("-o tree", "b"), ("", "c.otlp"), ("-o flat", "d"), ("", "e.txt")]
    {
        profile(&install, &mut jvm, &format!("{words} -f {file}"));
        assert!(install.read(file).contains("Outside.descend"), "{file}");
    }
    profile(&install, &mut jvm, "-f out.pprof");
    let packed = fs::read(install.path("out.pprof")).unwrap();
    let mut unpacked = Vec::new();
    match packed.starts_with(&[0x1f, 0x8b]) {
        true => drop(std::io::copy(&mut flate2::read::GzDecoder::new(&packed[..]), &mut unpacked)),
        false => unpacked = packed,
    }
    assert!(String::from_utf8_lossy(&unpacked).contains("Outside.descend"));

    profile(&install, &mut jvm, "-f %p.jfr");
    let mut jfr = Command::new(java().with_file_name("jfr"));
    let printed = run(jfr.arg("print").arg(install.path(&format!("{}.jfr", jvm.pid())))).succeeds();
    let source = include_str!("Outside.java");
    let line = 1 + source.lines().position(|it| it.contains("descend(depth - 1)")).unwrap();
    assert!(printed.contains(&format!("Outside.descend(int) line: {line}")), "{printed}");
}

#[test]
fn native_and_kernel_frames_have_their_java_callers() {
    let Some(install) = install() else { return };
    let mut jvm = outside(&install, &java(), "0");
    let has = |frames: &[&str]| {
        let stacks = install.read("out.collapsed");
        stacks
            .lines()
            .any(|it| it.contains("Outside.work") && frames.iter().all(|f| it.contains(f)))
    };
    eventually(|| {
        profile(&install, &mut jvm, "-i 100us -f out.collapsed");
        has(&[HOT, "clock_gettime"]) && has(&["FileOutputStream.writeBytes;", "write", "_[k]"])
    });
    profile(&install, &mut jvm, "--cstack no -f out.collapsed");
    assert!(has(&[HOT]) && !has(&["clock_gettime"]));
}

#[test]
fn a_loop_writes_a_file_each_time() {
    let Some(install) = install() else { return };
    let jvm = outside(&install, &java(), "0");
    let asprof = install.begin("--ebpf --loop 1s --timeout 600s -f loop-%n.collapsed", jvm.pid());
    eventually(|| install.path("loop-1.collapsed").exists());
    jvm.finish().succeeds();
    asprof.finish().ends(0, "Process exited");
    assert!(install.read("loop-0.collapsed").contains(HOT));
}

#[test]
fn unloaded_code_is_marked_and_never_misnamed() {
    let Some(install) = install() else { return };
    let mut jvm = outside(&install, &java(), "unload");
    let asprof = install.begin("--ebpf -d 600 -i 4ms -t -f out.collapsed", jvm.pid());
    for signal in [Signal::STOP, Signal::CONT] {
        asprof.signal(signal);
        pass_turns(&mut jvm, 25);
    }
    asprof.signal(Signal::INT);
    asprof.finish().ends(0, "unloaded");
    let stacks = install.read("out.collapsed");
    let of_classes: Vec<&str> = stacks.lines().filter(|it| it.starts_with("[Gen")).collect();
    for stack in &of_classes {
        let own = format!("Outside${}", &stack[1..9]);
        assert_eq!(stack.matches("Outside$Gen").count(), stack.matches(&own).count(), "{stack}");
    }
    assert!(of_classes.iter().any(|it| it.contains("[unloaded]")), "{stacks}");
}

#[test]
fn samples_that_find_the_ring_full_are_counted() {
    let Some(install) = install() else { return };
    let mut jvm = outside(&install, &java(), "2000");
    // The ring is sized for the interval, and these stacks are larger than it allows for.
    let asprof = install.begin("--ebpf -d 600 -i 5ms -o flat -f out", jvm.pid());
    asprof.signal(Signal::STOP);
    let ticks = || {
        let stat = fs::read_to_string(format!("/proc/{}/stat", jvm.pid())).unwrap();
        stat.rsplit(") ").next().unwrap().split(' ').nth(11).unwrap().parse::<usize>().unwrap()
    };
    let enough = ticks() + 80 * std::thread::available_parallelism().unwrap().get().max(2);
    eventually(|| ticks() > enough);
    asprof.signal(Signal::CONT);
    pass_turns(&mut jvm, 1);
    asprof.signal(Signal::INT);
    asprof.finish().ends(0, "lost ");
    assert!(install.read("out").contains("lost"));
}

#[test]
fn all_follows_jvms_that_come_and_go_and_share_a_pid() {
    let Some(install) = install() else { return };
    // `Outside` is in a container within ours. `Spin` starts late, and then gives its pid to
    // another `Outside`, while asprof is stopped.
    let script = r#"
        mkfifo said turns idle
        unshare --pid --fork --mount-proc "$1" -cp . Outside 1 <>idle >turns &
        exec 3<turns; read line <&3
        bin/asprof --ebpf --all -d 600 -i 1ms -f out.jfr 2>said & asprof=$!
        exec 4<said; read line <&4
        seen() { until grep -q "$1" out.jfr; do kill -0 $asprof || exit 9; sleep 0.2; done; }
        "$1" -cp . Spin <>idle >/dev/null & spin=$!
        seen "Spin pid=$spin"; seen hashCode
        kill -STOP $asprof; kill -9 $spin
        wait $spin
        echo $((spin - 1)) >/proc/sys/kernel/ns_last_pid
        "$1" -cp . Outside 2 <>idle >/dev/null & echo $spin $! >pids
        sleep 2; kill -CONT $asprof
        seen "Outside pid=$spin"
        kill -TERM $asprof; wait $asprof"#;

    let Some(mut command) = container(r#"exec timeout 120 sh -c "$2" sh "$1""#) else { return };
    run(command.current_dir(install.path("")).arg(java()).arg(script)).succeeds();

    let pids = install.read("pids");
    let (pid, reused) = pids.trim().split_once(' ').unwrap();
    assert_eq!(pid, reused);
    let mut jfrconv = Command::new(env!("CARGO_BIN_EXE_jfrconv"));
    let stacks =
        run(jfrconv.arg(install.path("out.jfr")).args(["-o", "collapsed", "-"])).succeeds();
    let under = |label: &str, frame: &str| {
        stacks.lines().filter(|it| it.starts_with(label) && it.contains(frame)).count()
    };
    let (first, second) = (format!("[Spin pid={pid}]"), format!("[Outside pid={pid}]"));
    assert!(under(&first, "Spin.work") > 0 && under(&second, "Outside.descend") > 0, "{stacks}");
    assert_eq!((under(&first, "Outside."), under(&second, "Spin.")), (0, 0), "{stacks}");
    assert!(under("[Outside pid=", "Outside.descend") > under(&second, "Outside.descend"));
}

#[test]
fn nothing_stays_loaded_after_a_kill() {
    const PROG_GET_FD_BY_ID: libc::c_int = 13;
    let Some(install) = install() else { return };
    let jvm = outside(&install, &java(), "0");
    let asprof = install.begin("--ebpf -d 600", jvm.pid());
    let files = fs::read_dir(format!("/proc/{}/fdinfo", asprof.pid())).unwrap().flatten();
    let described: String = files.flat_map(|file| fs::read_to_string(file.path())).collect();
    let id = described.lines().find_map(|line| line.strip_prefix("prog_id:")).unwrap();
    let attributes: [u32; 3] = [id.trim().parse().unwrap(), 0, 0];
    // SAFETY: the kernel reads only `attributes`, and the descriptor is ours to close.
    let is_loaded = || unsafe {
        let fd =
            libc::syscall(libc::SYS_bpf, PROG_GET_FD_BY_ID, &attributes, size_of_val(&attributes));
        fd >= 0 && libc::close(fd as libc::c_int) == 0
    };
    assert!(is_loaded());
    asprof.signal(Signal::KILL);
    eventually(|| !is_loaded());
}

#[test]
fn what_is_missing_is_named_with_the_agents_command() {
    let Some(install) = install() else { return };
    let refused = run(&mut as_nobody(install.command("--ebpf -d 5 --title a;b", "--all")));
    assert!(refused.errors.contains("asprof -d 5 --title 'a;b' PID"), "{refused:?}");
    refused.ends(1, "it needs root, or CAP_BPF");

    let script = "mount -t tmpfs none /sys/kernel/btf && exec bin/asprof --ebpf --all";
    let Some(mut without_btf) = container(script) else { return };
    run(without_btf.current_dir(install.path(""))).ends(1, "CONFIG_DEBUG_INFO_BTF");
}

#[test]
fn what_needs_the_agent_is_refused() {
    let Some(install) = Install::new() else { return };
    for (words, status, message) in [
        ("--ebpf -e alloc", 100, "Other events need the agent: asprof -e alloc PID"),
        ("--ebpf --wall 1s -f a.jfr", 100, "samples only the event cpu"),
        ("--ebpf start", 100, "has no start"),
        ("--ebpf -i 1us", 100, "at least 100us"),
        ("--ebpf 1", 1, "give it or a target"),
        ("--ebpf -o jfr -f /dev/stdout", 1, "JFR needs a file"),
        ("--ebpf -f no/such/folder.html", 1, "Cannot write no/such/folder.html"),
    ] {
        install.asprof(words, "--all").ends(status, message);
    }
    install.asprof("--ebpf", std::process::id()).ends(1, "is not a JVM");
}
