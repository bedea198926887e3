//! Breakpoints, probes and tracepoints, each of which must count `points.c` exactly.

use std::fs;
use std::path::Path;
use std::process::Command;

use super::support::{Built, Jdk};
use crate::rig::{Rig, count, output_of};
use crate::support::assert_contains;

/// `points.c` with the library preloaded.
struct Points<'a> {
    rig: &'a Rig,
    program: Built,
    /// A command that ends by running its arguments.
    launcher: Vec<&'static str>,
}

impl<'a> Points<'a> {
    fn new(rig: &'a Rig, flags: &[&str]) -> Self {
        let program = Built::new("points.c", &[&["-pthread"], flags].concat());
        Self { rig, program, launcher: Vec::new() }
    }

    /// The profile, or else what the agent said.
    fn profile(&self, options: &str, arguments: &[&str]) -> Result<String, String> {
        let folder = tempfile::tempdir().unwrap();
        let mut command = Command::new("timeout");
        command.current_dir(&folder).args(["-s", "KILL", "240"]).args(&self.launcher).arg("env");
        command.arg(format!("LD_PRELOAD={}", self.rig.agent.display()));
        command.arg(format!("ASPROF_COMMAND=start,event={options},file=out.collapsed"));
        let said = output_of(command.arg(self.program.path()).args(arguments));
        fs::read_to_string(folder.path().join("out.collapsed")).map_err(|_| said)
    }

    /// Skips the test if the machine cannot give this event.
    fn supports(&self, event: &str) -> bool {
        let Err(said) = self.profile(event, &[]) else { return true };
        let reasons = ["not allowed", "only for root", "not offered", "kernel has no", "lacks"];
        assert!(reasons.iter().any(|it| said.contains(it)), "{said}");
        tierone_harness::skip(&said);
        false
    }

    /// What was counted at `leaf` under `three` and under `one`.
    #[track_caller]
    fn assert_counts(&self, options: &str, leaf: &str, expected: [u64; 2]) {
        let profile = self.profile(options, &[]).unwrap();
        let at = |caller| count(&profile, &format!(";main;Java_Mallocs_round;{caller}{leaf}"));
        assert_eq!(["three", "one"].map(at), expected, "{options}\n{profile}");
    }

    #[track_caller]
    fn assert_refused(&self, options: &str, reason: &str) {
        assert_contains(&self.profile(options, &[]).unwrap_err(), reason);
    }

    /// The link-time address of a symbol.
    fn address_of(&self, name: &str) -> u64 {
        let symbols = output_of(Command::new("nm").arg(self.program.path()));
        let line = symbols.lines().find(|line| line.ends_with(&format!(" {name}"))).unwrap();
        u64::from_str_radix(&line[..16], 16).unwrap()
    }
}

#[test]
fn a_function_counts_its_calls_or_an_argument() {
    let points = Points::new(rig!(), &[]);
    if points.supports("target") {
        points.assert_counts("target", ";target", [75, 25]);
        points.assert_counts("targ*{1},total", ";target", [750, 12_500]);
        points.assert_counts("malloc,total", ";malloc", [75_000, 25_000]);
        // Every fourth call is that of `one`, and stands for four.
        points.assert_counts("target,interval=4,total", ";target", [0, 100]);
        // The handler calls this one itself, on its way in and on its way out.
        assert_eq!(count(&points.profile("syscall", &[]).unwrap(), ";main;"), 0);
    }
    points.assert_refused("no_such_function", "Unknown event 'no_such_function'");
    points.assert_refused("cells", "for a function cells");
    points.assert_refused("mem:cells:q", "the access is r, w, rw or x");
}

#[test]
fn a_breakpoint_watches_the_bytes_and_the_access_that_it_names() {
    let points = Points::new(rig!(), &["-no-pie"]);
    if points.supports("mem:cells") {
        points.assert_counts("mem:cells+8/8:w", ";target", [75, 25]);
        points.assert_counts("mem:cells/8:w", "", [0, 0]);
        points.assert_counts("mem:cells/8:rw", "", [0, 25]);
        let [cells, target] = ["cells", "target"].map(|name| points.address_of(name));
        points.assert_counts(&format!("mem:{cells:#x}+12/4"), ";target", [75, 25]);
        points.assert_counts(&format!("mem:{target}:x"), ";target", [75, 25]);
        points.assert_refused("mem:cells+7/8:w", "aligned to their length");
    }
}

#[test]
fn uprobes_see_calls_and_returns() {
    let points = Points::new(rig!(), &[]);
    if points.supports("uprobe:target") {
        points.assert_counts("uprobe:target", ";target", [75, 25]);
        points.assert_counts("uretprobe:target", "", [75, 25]);
        // The linker lays a position-independent program's code at its offset in the file.
        let (path, offset) = (points.program.path(), points.address_of("target"));
        points.assert_counts(&format!("uprobe:{path}+{offset:#x}"), ";target", [75, 25]);
        points.assert_refused("uprobe:/no/such/file+0x10", "does not find");
    }
}

#[test]
fn a_tracepoint_counts_the_programs_calls_and_none_that_its_samples_cause() {
    let mut points = Points::new(rig!(), &[]);
    let script = "test -e $0/events || mount -t tracefs none $0 && exec \"$@\"";
    points.launcher = vec!["unshare", "--mount", "sh", "-c", script, "/sys/kernel/tracing"];
    let mut cat = Command::new(points.launcher[0]);
    cat.args(&points.launcher[1..]).arg("cat");
    let id = cat.arg("/sys/kernel/tracing/events/syscalls/sys_enter_getppid/id").output();
    let Some(id) =
        id.ok().and_then(|it| String::from_utf8(it.stdout).ok()?.trim().parse::<u64>().ok())
    else {
        return tierone_harness::skip(
            "it takes root, and a kernel with tracepoints on system calls",
        );
    };
    if points.supports("syscalls:sys_enter_getppid") {
        points.assert_counts("syscalls:sys_enter_getppid", ";target;getppid", [75, 25]);
        points.assert_counts(&format!("trace:{id}"), ";target;getppid", [75, 25]);
        // The way out of the handler passes these, and so does a call that the signal has cut.
        points.assert_counts("raw_syscalls:sys_exit", ";target;getppid", [75, 25]);
        let profile = points.profile("raw_syscalls:sys_enter", &["wait"]).unwrap();
        let calls = [";target;getppid", ";await_byte;read", ";await_time;", ";touch;mmap"];
        assert_eq!(calls.map(|it| count(&profile, it)), [100, 1, 1, 40], "{profile}");
        let profile = points.profile("kmem:kmalloc", &["wait"]).unwrap();
        assert!((1..10).contains(&count(&profile, ";await_time;")), "{profile}");
        points.assert_refused("syscalls:sys_enter_nothing", "has no such tracepoint");
    }
}

#[test]
fn a_units_descriptor_names_an_event() {
    let points = Points::new(rig!(), &[]);
    if points.supports("page-faults") {
        let profile =
            points.profile("software/config=0x2:config1=0/,interval=1", &["wait"]).unwrap();
        assert_eq!(count(&profile, ";main;touch"), 40, "{profile}");
        points.assert_refused("software/colour=1/", "'colour' is neither");
        points.assert_refused("no_such_unit/event=1/", "has no unit 'no_such_unit'");
    }
    if !Path::new("/sys/bus/event_source/devices/kprobe").exists() {
        points.assert_refused("kprobe:fd_install", "CONFIG_KPROBE_EVENTS");
    }
}

#[test]
fn a_private_cpp_function_of_the_jvm_is_counted_under_its_java_callers() {
    if !Points::new(rig!(), &[]).supports("target") {
        return;
    }
    for jdk in Jdk::since(8) {
        let function = "G1CollectedHeap::humongous_obj_allocate";
        let arguments = ["-XX:+UseG1GC", "-XX:G1HeapRegionSize=1m", "Humongous"];
        let (_, profile) = jdk.totals(&format!("event={function}"), &arguments);
        let calls = ["Humongous.three;", "Humongous.one;"].map(|caller| count(&profile, caller));
        assert_eq!(calls, [6, 2], "JDK {}\n{profile}", jdk.version);
        assert!(profile.lines().all(|it| it.contains(&format!(";{function} "))), "{profile}");
    }
}
