//! Runs a server and its client, and takes their CPU time.

use std::fs;
use std::net::TcpListener;
use std::path::Path;
use std::process::{Child, Command, Stdio};
use std::thread::sleep;
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use rustix::process::{Pid, Signal, kill_process};
use rustix::thread::{CpuSet, sched_setaffinity};

/// The CPUs of the server and of the client.
pub type Cores = [usize; 2];

const PAUSE: Duration = Duration::from_millis(5);

/// Returns each end's stdout, and the CPU time of both. `alarm` is for a server that cannot tell
/// when its client is done.
pub fn run(
    path: &Path,
    [server, client]: [String; 2],
    port: u16,
    cores: Cores,
    alarm: bool,
) -> Result<([String; 2], f64)> {
    let before = children_cpu();
    let mut server = start(path, &server, cores[0])?;
    let listening = format!("0100007F:{port:04X} 00000000:0000 0A");
    while !fs::read_to_string("/proc/net/tcp")?.contains(&listening) {
        ensure!(server.try_wait()?.is_none(), "the server ended early");
        sleep(PAUSE);
    }
    let client = start(path, &client, cores[1]).and_then(|client| Ok(client.wait_with_output()?));
    if !client.as_ref().is_ok_and(|output| output.status.success()) {
        server.kill()?;
    }
    while alarm && server.try_wait()?.is_none() {
        kill_process(Pid::from_child(&server), Signal::ALARM)?;
        sleep(PAUSE);
    }
    let (server, client) = (server.wait_with_output()?, client?);
    ensure!(client.status.success(), "the client ended with {}", client.status);
    let reports = [String::from_utf8(server.stdout)?, String::from_utf8(client.stdout)?];
    Ok((reports, children_cpu() - before))
}

fn start(path: &Path, flags: &str, cpu: usize) -> Result<Child> {
    // The child inherits this thread's affinity.
    let mut only = CpuSet::new();
    only.set(cpu);
    sched_setaffinity(None, &only)?;
    let mut command = Command::new(path);
    command.args(flags.split_whitespace()).stdout(Stdio::piped());
    command.spawn().with_context(|| format!("cannot start {command:?}"))
}

pub fn free_ports() -> Result<[u16; 2]> {
    let held = [TcpListener::bind("127.0.0.1:0")?, TcpListener::bind("127.0.0.1:0")?];
    Ok([held[0].local_addr()?.port(), held[1].local_addr()?.port()])
}

fn children_cpu() -> f64 {
    // SAFETY: zeroes are a valid `rusage`, and the call writes only to it.
    let usage = unsafe {
        let mut usage = std::mem::zeroed();
        libc::getrusage(libc::RUSAGE_CHILDREN, &mut usage);
        usage
    };
    [usage.ru_utime, usage.ru_stime]
        .iter()
        .map(|time| time.tv_sec as f64 * 1e9 + time.tv_usec as f64 * 1e3)
        .sum()
}
