//! This process's threads, as the kernel sees them.

use std::fs::{self, File};
use std::io::Read;
use std::mem;
use std::os::unix::fs::MetadataExt;
use std::sync::atomic::AtomicU32;

use crate::sys::clock;

pub(crate) type Tid = u32;

/// The profiler's own thread, which the wall clock leaves out.
pub(crate) static HOUSEKEEPER: AtomicU32 = AtomicU32::new(0);

/// Signal-safe.
pub(crate) fn current() -> Tid {
    // SAFETY: takes no arguments and cannot fail.
    unsafe { libc::syscall(libc::SYS_gettid) as Tid }
}

/// The CPU that runs this thread. Signal-safe.
pub(crate) fn current_cpu() -> Option<u32> {
    let mut cpu = 0;
    // SAFETY: the kernel writes one integer, and skips the arguments that are null.
    let status = unsafe { libc::syscall(libc::SYS_getcpu, &raw mut cpu, 0usize, 0usize) };
    (status == 0).then_some(cpu)
}

/// Such as `SCHED_BATCH`. Signal-safe.
pub(crate) fn policy(tid: Tid) -> Option<u32> {
    // SAFETY: takes only a number. musl's function of this name always fails.
    let policy = unsafe { libc::syscall(libc::SYS_sched_getscheduler, tid) };
    u32::try_from(policy & !libc::c_long::from(libc::SCHED_RESET_ON_FORK)).ok()
}

/// Every thread, in ascending order. `None` without /proc, or when file descriptors have run out.
pub(crate) fn all() -> Option<Vec<Tid>> {
    let mut tids = Vec::new();
    for entry in fs::read_dir("/proc/self/task").ok()? {
        tids.extend(entry.ok()?.file_name().to_str()?.parse::<Tid>());
    }
    tids.sort_unstable();
    Some(tids)
}

/// How many threads there are. It costs far less than [`all`].
pub(crate) fn count() -> Option<usize> {
    // A folder has a link from each one within it, from its parent and from itself.
    (fs::metadata("/proc/self/task").ok()?.nlink() as usize).checked_sub(2)
}

/// The clock that counts a thread's CPU time, as `pthread_getcpuclockid` builds it.
pub(crate) fn cpu_clock(tid: Tid) -> libc::clockid_t {
    (!(tid as libc::clockid_t) << 3) | 6
}

/// `None` once the thread has ended.
pub(crate) fn cpu_time(tid: Tid) -> Option<u64> {
    clock::read(cpu_clock(tid))
}

/// This thread's name, padded with zeroes. Signal-safe.
pub(crate) fn own_name() -> [u64; 2] {
    let mut name = [0; 2];
    // SAFETY: the kernel writes at most 16 bytes.
    unsafe { libc::syscall(libc::SYS_prctl, libc::PR_GET_NAME, name.as_mut_ptr()) };
    name
}

pub(crate) fn name(tid: Tid) -> Option<String> {
    Some(describe(tid, "comm")?.trim_end_matches('\n').to_owned())
}

/// How often this thread has gone to sleep. Signal-safe.
pub(crate) fn own_sleeps() -> u64 {
    // SAFETY: zeroes are a valid rusage, and the call only fills it.
    unsafe {
        let mut usage: libc::rusage = mem::zeroed();
        libc::syscall(libc::SYS_getrusage, libc::RUSAGE_THREAD, &raw mut usage);
        usage.ru_nvcsw as u64
    }
}

/// How often a thread has gone to sleep.
pub(crate) fn sleeps(tid: Tid) -> Option<u64> {
    let status = describe(tid, "status")?;
    let count = status.split_once("\nvoluntary_ctxt_switches:")?.1;
    count.split_whitespace().next()?.parse().ok()
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Activity {
    Running,
    /// Asleep in the kernel, which may not say where.
    Asleep(Option<Syscall>),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Syscall {
    pub number: libc::c_long,
    pub sp: u64,
    pub pc: u64,
}

pub(crate) fn activity(tid: Tid) -> Option<Activity> {
    if let Some(line) = describe(tid, "syscall") {
        return Some(match line.starts_with("running") {
            true => Activity::Running,
            false => Activity::Asleep(parse_syscall(&line)),
        });
    }
    // The name in parentheses may itself hold any character.
    match describe(tid, "stat")?.rsplit_once(") ")?.1.starts_with('R') {
        true => Some(Activity::Running),
        false => Some(Activity::Asleep(None)),
    }
}

/// Parses `NUMBER ARGUMENT... SP PC`.
fn parse_syscall(line: &str) -> Option<Syscall> {
    let mut fields = line.split_whitespace();
    let number = fields.next()?.parse().ok()?;
    let mut last = || u64::from_str_radix(fields.next_back()?.strip_prefix("0x")?, 16).ok();
    let (pc, sp) = (last()?, last()?);
    Some(Syscall { number, sp, pc })
}

fn describe(tid: Tid, file: &str) -> Option<String> {
    let mut text = [0; 4096];
    let mut file = File::open(format!("/proc/self/task/{tid}/{file}")).ok()?;
    let length = file.read(&mut text).ok()?;
    Some(String::from_utf8_lossy(&text[..length]).into_owned())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn parses_a_blocked_call() {
        let line = "232 0x3 0x7f44 0x20 0xffffffff 0x0 0x0 0x7ffd2908 0x7f442bbf\n";
        let call = parse_syscall(line).unwrap();
        assert_eq!((call.number, call.sp, call.pc), (232, 0x7ffd2908, 0x7f442bbf));
        assert_eq!(parse_syscall("232"), None);
    }

    #[test]
    fn sees_the_current_thread() {
        assert!(all().unwrap().contains(&current()));
        assert!(cpu_time(current()).unwrap() > 0);
        let before = own_sleeps();
        std::thread::sleep(std::time::Duration::from_millis(20));
        assert!((before + 1..=u64::MAX).contains(&sleeps(current()).unwrap()));
    }
}
