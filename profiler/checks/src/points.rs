//! Breakpoints, probes and tracepoints each count a program's calls exactly, under their Java frames.

use std::path::Path;
use std::{fs, io, ptr};

use crate::{Result, jvm};

/// Each event, the kernel's unit that it needs, and how its stack goes on from the native method
/// and ends.
const EVENTS: [(&str, &str, &str, &str); 7] = [
    ("getppid", "uprobe", ";getppid", ";getppid"),
    ("mem:points_parent/4:w", "breakpoint", "", ";Java_Points_visit"),
    ("uretprobe:getppid", "uprobe", "", ""),
    ("syscalls:sys_enter_getppid", "tracepoint", ";getppid", ""),
    // The handler itself passes these three.
    ("raw_syscalls:sys_enter", "tracepoint", ";getppid", ""),
    ("kprobe:__task_pid_nr_ns", "kprobe", ";getppid;", ";__task_pid_nr_ns_[k]"),
    ("kretprobe:__task_pid_nr_ns", "kprobe", ";getppid;", "_[k]"),
];

pub fn check() -> Result<()> {
    if let Err(error) = mount_own_tracefs() {
        tierone_testkit::skip(&format!("probes take root and tracefs: {error}"));
    }
    let (scratch, library) = (jvm::scratch()?, jvm::library());
    let mut java = jvm::java(&scratch)?;
    // Each thread has its own probe, which takes the kernel a while to remove.
    java.args(["-Xint", "-XX:+UseSerialGC", &format!("-agentpath:{}", library.display())]);
    java.arg("Points").arg(&library).args(EVENTS.map(|it| it.0)).arg("nativelock");
    let said = jvm::output_of(&mut java)?;
    print!("{said}");
    let profile = |index: usize| fs::read_to_string(scratch.join(index.to_string()));
    for (index, (event, unit, start, end)) in EVENTS.into_iter().enumerate() {
        let has_unit = Path::new("/sys/bus/event_source/devices").join(unit).exists();
        // A host's kernel may lack any unit. The VM's lacks only what Linux 6.12 does on riscv64.
        let is_riscv64 = tierone_testkit::target().is_some_and(|it| it.starts_with("riscv64"));
        let may_lack = !has_unit && !tierone_testkit::emulated()
            || is_riscv64 && (unit == "breakpoint" || event.starts_with("kretprobe"));
        if may_lack && profile(index).is_err() {
            let is_explained = said.contains(&format!("unavailable: those for {event} "));
            is_explained.then_some(()).ok_or(format!("{event} was not refused with a reason"))?;
            continue;
        }
        let profile = profile(index).map_err(|_| format!("{event} gave no profile"))?;
        let calls = ["three", "one"].map(|caller| {
            let frames =
                format!("Points.main;Points.{caller};Points.visit;Java_Points_visit{start}");
            let stacks = jvm::stacks(&profile).filter(|it| it.0.starts_with(&frames));
            stacks.filter(|it| it.0.ends_with(end)).map(|it| it.1).sum::<u64>()
        });
        if calls != [30, 10] {
            return Err(format!("{profile}{event} counts {calls:?}; expected 30 and 10").into());
        }
        println!("{event} counts 30 and 10 calls");
    }
    let waits = "Points.main;Points.contend;Java_Points_contend;pthread_mutex_lock_hook";
    jvm::expect_samples(&profile(EVENTS.len())?, waits, 1)?;
    Ok(fs::remove_dir_all(scratch)?)
}

/// Only this process and its children see the mount.
fn mount_own_tracefs() -> io::Result<()> {
    let (folder, kind) = (c"/sys/kernel/tracing".as_ptr(), c"tracefs".as_ptr());
    let (none, private) = (ptr::null(), libc::MS_REC | libc::MS_PRIVATE);
    let is_mounted = || Path::new("/sys/kernel/tracing/events").exists();
    // SAFETY: the calls only read these strings.
    let has_worked = unsafe {
        libc::unshare(libc::CLONE_NEWNS) == 0
            && libc::mount(none, c"/".as_ptr(), none, private, ptr::null()) == 0
            && (is_mounted() || libc::mount(kind, folder, kind, 0, ptr::null()) == 0)
    };
    if has_worked { Ok(()) } else { Err(io::Error::last_os_error()) }
}
