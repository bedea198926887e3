//! The CPU time that `asprof --ebpf` takes at 100 Hz.

use std::os::fd::{FromRawFd, OwnedFd};
use std::path::Path;
use std::process::{Command, Stdio};
use std::time::Duration;
use std::{fs, io, thread};

/// Nanoseconds of CPU time so far.
struct Spent {
    jvm: f64,
    asprof: f64,
    probe: f64,
}

/// The probe's and `asprof`'s share of the JVM's CPU time in percent, within `seconds`.
/// The first third is left for loading the probe and reading symbols.
pub fn shares(asprof: &Path, jvm: u32, folder: &Path, seconds: u64) -> io::Result<[f64; 2]> {
    let _statistics = time_bpf_programs()?;
    let mut asprof = Command::new(asprof);
    asprof.args(["--ebpf", "-d", &seconds.to_string(), "-f", "ebpf.jfr", &jvm.to_string()]);
    let mut asprof = asprof.current_dir(folder).stderr(Stdio::null()).spawn()?;
    let after = |share: f64| {
        thread::sleep(Duration::from_secs(seconds).mul_f64(share));
        Spent::now(jvm, asprof.id())
    };
    let (before, now) = (after(1.0 / 3.0), after(0.6));
    asprof.wait()?;
    let (before, now) = (before?, now?);
    Ok([now.probe - before.probe, now.asprof - before.asprof]
        .map(|it| 100.0 * it / (now.jvm - before.jvm)))
}

impl Spent {
    fn now(jvm: u32, asprof: u32) -> io::Result<Spent> {
        let files = fs::read_dir(format!("/proc/{asprof}/fdinfo"))?.flatten();
        let described: String = files.flat_map(|file| fs::read_to_string(file.path())).collect();
        let probe = number_after("run_time_ns:", &described)
            .ok_or_else(|| io::Error::other("asprof holds no probe"))?;
        Ok(Spent { jvm: cpu_nanos(jvm)?, asprof: cpu_nanos(asprof)?, probe })
    }
}

fn number_after(key: &str, text: &str) -> Option<f64> {
    text.split_once(key)?.1.split_whitespace().next()?.parse().ok()
}

fn cpu_nanos(pid: u32) -> io::Result<f64> {
    let (mut clock, mut time) = (0, libc::timespec { tv_sec: 0, tv_nsec: 0 });
    // SAFETY: each call writes only to the variable that it is given.
    let has_read = unsafe {
        libc::clock_getcpuclockid(pid as libc::pid_t, &mut clock) == 0
            && libc::clock_gettime(clock, &mut time) == 0
    };
    let nanos = time.tv_sec as f64 * 1e9 + time.tv_nsec as f64;
    has_read.then_some(nanos).ok_or_else(|| io::Error::other(format!("process {pid} has ended")))
}

/// The kernel times eBPF programs for as long as the descriptor is open.
fn time_bpf_programs() -> io::Result<OwnedFd> {
    const ENABLE_STATS: libc::c_int = 32;
    let run_time = 0u32;
    // SAFETY: the kernel reads only `run_time`, and the new descriptor has no other owner.
    unsafe {
        match libc::syscall(libc::SYS_bpf, ENABLE_STATS, &run_time, size_of_val(&run_time)) {
            ..0 => Err(io::Error::last_os_error()),
            fd => Ok(OwnedFd::from_raw_fd(fd as libc::c_int)),
        }
    }
}
