//! A process's threads, which in a container know themselves by other ids than we do.

use std::collections::HashMap;
use std::fs;

pub struct Threads {
    pid: u32,
    /// Our id for each of its own, as last seen.
    seen: HashMap<u32, u32>,
}

impl Threads {
    pub fn of(pid: u32) -> Self {
        Self { pid, seen: HashMap::new() }
    }

    /// Our id for the thread that calls itself `inner`. `None` if the process has no such thread.
    pub fn find(&mut self, inner: u32) -> Option<u32> {
        let pid = self.pid;
        let mut guesses = self.seen.get(&inner).copied().into_iter().chain([inner]);
        guesses.find(|tid| inner_id(pid, *tid) == Some(inner)).or_else(|| self.search(inner))
    }

    fn search(&mut self, inner: u32) -> Option<u32> {
        let entries = fs::read_dir(format!("/proc/{}/task", self.pid)).ok()?.flatten();
        let tids = Vec::from_iter(entries.filter_map(|it| it.file_name().to_str()?.parse().ok()));
        self.seen.clear();
        // The youngest thread comes last, and is the likeliest.
        for tid in tids.into_iter().rev() {
            self.seen.extend(inner_id(self.pid, tid).map(|id| (id, tid)));
            if self.seen.contains_key(&inner) {
                return Some(tid);
            }
        }
        None
    }
}

fn inner_id(pid: u32, tid: u32) -> Option<u32> {
    let status = fs::read(format!("/proc/{pid}/task/{tid}/status")).ok()?;
    let status = String::from_utf8_lossy(&status);
    // Linux before 4.1 does not say.
    match status.lines().find_map(|line| line.strip_prefix("NSpid:")) {
        Some(ids) => ids.split_whitespace().next_back()?.parse().ok(),
        None => Some(tid),
    }
}
