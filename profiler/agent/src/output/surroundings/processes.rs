//! `proc`: the processes that compete with this one.

use std::collections::HashMap;
use std::fs;
use std::time::Duration;

use tierone_profile::jfr::{Fact, Process};

use super::proc_file::ProcFile;

/// A process is recorded if it has this much of one CPU, or of the memory.
const NOTABLE_SHARE: f32 = 0.05;
/// The unit of times in /proc, whatever the kernel's own.
const TICKS_PER_SECOND: u64 = 100;
const MAX_COMMAND: usize = 2048;

pub(super) struct Processes {
    interval: u64,
    last_look: u64,
    /// CPU seconds at the last look, by process id and start.
    spent: HashMap<(u32, u64), f32>,
}

impl Processes {
    pub fn new(interval: Duration, now: u64) -> Self {
        let spent = all().map(|it| ((it.pid, it.started), it.user_seconds + it.system_seconds));
        Self { interval: interval.as_nanos() as u64, last_look: now, spent: spent.collect() }
    }

    pub fn due(&self) -> u64 {
        self.last_look.saturating_add(self.interval)
    }

    /// Nothing until the interval has passed.
    pub fn look(&mut self, now: u64) -> Vec<Fact> {
        if now < self.due() {
            return Vec::new();
        }
        let seconds = (now - std::mem::replace(&mut self.last_look, now)) as f32 / 1e9;
        let earlier = std::mem::take(&mut self.spent);
        let memory = ProcFile::read("/proc/meminfo").number("MemTotal") as f32;
        let stat = ProcFile::read("/proc/stat").0;
        let boot = stat.lines().find_map(|line| line.strip_prefix("btime ")?.parse::<u64>().ok());
        let notable = all().filter_map(|mut process| {
            let (key, spent) =
                ((process.pid, process.started), process.user_seconds + process.system_seconds);
            self.spent.insert(key, spent);
            process.cpu_share = (spent - earlier.get(&key).unwrap_or(&0.0)) / seconds;
            process.started += boot.unwrap_or(0) * 1000;
            let is_notable =
                process.cpu_share.max(process.resident as f32 / memory) >= NOTABLE_SHARE;
            is_notable.then(|| Fact::Process(Box::new(with_details(process))))
        });
        notable.collect()
    }
}

fn all() -> impl Iterator<Item = Process> {
    let entries = fs::read_dir("/proc").into_iter().flatten().flatten();
    let pids = entries.filter_map(|entry| entry.file_name().to_str()?.parse::<u32>().ok());
    // SAFETY: takes only a number.
    let page = unsafe { libc::sysconf(libc::_SC_PAGESIZE) } as u64;
    pids.filter_map(move |pid| parse_stat(&ProcFile::read(format!("/proc/{pid}/stat")).0, page))
}

/// `started` counts from the boot.
fn parse_stat(line: &str, page: u64) -> Option<Process> {
    // The name in parentheses may itself hold any character.
    let (head, tail) = line.rsplit_once(") ")?;
    let (pid, name) = head.split_once(" (")?;
    let fields: Vec<&str> = tail.split(' ').collect();
    // By their numbers in proc(5).
    let field = |number: usize| fields.get(number - 3)?.parse::<u64>().ok();
    let seconds = |number| Some(field(number)? as f32 / TICKS_PER_SECOND as f32);
    Some(Process {
        pid: pid.parse().ok()?,
        name: name.into(),
        state: tail.bytes().next()?,
        parent: field(4)? as u32,
        minor_faults: field(10)?,
        major_faults: field(12)?,
        user_seconds: seconds(14)?,
        system_seconds: seconds(15)?,
        threads: field(20)? as u32,
        started: field(22)?.checked_mul(1000 / TICKS_PER_SECOND)?,
        size: field(23)?,
        resident: field(24)?.checked_mul(page)?,
        ..Process::default()
    })
}

fn with_details(process: Process) -> Process {
    let [status, io, command] =
        ["status", "io", "cmdline"].map(|it| ProcFile::read(format!("/proc/{}/{it}", process.pid)));
    Process {
        command: command
            .0
            .trim_end_matches('\0')
            .replace('\0', " ")
            .chars()
            .take(MAX_COMMAND)
            .collect(),
        user: status.number("Uid") as u32,
        anonymous: status.number("RssAnon"),
        files: status.number("RssFile"),
        shared: status.number("RssShmem"),
        read: io.number("read_bytes"),
        written: io.number("write_bytes"),
        ..process
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn any_name_comes_back_and_a_cut_line_is_refused() {
        let mut random = fastrand::Rng::with_seed(1);
        for _ in 0..2000 {
            let name: String = (0..random.usize(..8))
                .map(|_| random.choice([") ", " (", "S", "é", "\n"]).unwrap())
                .collect();
            let line = format!(
                "7 ({name}) R 4 5 6 7 8 9 10 11 12 13 140 150 16 17 18 19 20 21 22 23 24 25\n"
            );
            let it = parse_stat(&line, 4096).unwrap();
            assert_eq!((it.pid, it.name, it.state, it.parent), (7, name, b'R', 4));
            assert_eq!(
                (it.user_seconds, it.threads, it.started, it.resident),
                (1.4, 20, 220, 24 * 4096)
            );
            assert_eq!(
                line.get(..random.usize(..line.len() - 7)).and_then(|it| parse_stat(it, 1)),
                None
            );
        }
    }
}
