//! Which files of a folder get opened, as the kernel reports it.

use std::collections::{BTreeMap, BTreeSet};
use std::ffi::OsStr;
use std::io::{PipeWriter, pipe};
use std::mem::MaybeUninit;
use std::os::fd::{AsFd, OwnedFd};
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::thread::{self, JoinHandle};

use rustix::event::{PollFd, PollFlags, poll};
use rustix::fs::inotify::{self, CreateFlags, ReadFlags, WatchFlags};
use rustix::io::Errno;

use crate::digest::FileState;

pub struct Watch {
    /// Closing it ends the reader.
    stop: PipeWriter,
    reader: JoinHandle<Option<BTreeSet<PathBuf>>>,
    states: Vec<(PathBuf, FileState)>,
}

impl Watch {
    /// There is none if the user has used up the kernel's watches.
    pub fn start(root: &Path) -> Option<Watch> {
        let events = inotify::init(CreateFlags::CLOEXEC | CreateFlags::NONBLOCK).ok()?;
        let (mut dirs, mut states) = (BTreeMap::new(), Vec::new());
        for entry in walkdir::WalkDir::new(root) {
            let entry = entry.ok()?;
            if entry.file_type().is_dir() {
                let watch = inotify::add_watch(&events, entry.path(), WatchFlags::OPEN).ok()?;
                dirs.insert(watch, entry.into_path());
            } else {
                let state = FileState::of(&entry.metadata().ok()?);
                states.push((entry.into_path(), state));
            }
        }
        let (stopped, stop) = pipe().ok()?;
        let reader = thread::spawn(move || collect(&events, &dirs, &stopped));
        Some(Watch { stop, reader, states })
    }

    /// Those of the files from the start that were opened, or that another name may have led to.
    /// There is no answer if the kernel dropped an event.
    pub fn finish(self) -> Option<BTreeSet<PathBuf>> {
        drop(self.stop);
        let opened = self.reader.join().ok()??;
        // Renaming or linking a file changes its state.
        let is_untouched = |(path, state): &(PathBuf, FileState)| {
            !opened.contains(path)
                && path.symlink_metadata().is_ok_and(|it| FileState::of(&it) == *state)
        };
        Some(self.states.into_iter().filter(|it| !is_untouched(it)).map(|it| it.0).collect())
    }
}

fn collect(
    events: &OwnedFd,
    dirs: &BTreeMap<i32, PathBuf>,
    stopped: &impl AsFd,
) -> Option<BTreeSet<PathBuf>> {
    let (mut buffer, mut opened) = (vec![MaybeUninit::uninit(); 1 << 16], BTreeSet::new());
    let (mut reader, mut is_last) = (inotify::Reader::new(events, &mut buffer), false);
    loop {
        match reader.next() {
            Ok(event) if event.events().contains(ReadFlags::QUEUE_OVERFLOW) => return None,
            Ok(event) => {
                let name = event.file_name().map(|it| OsStr::from_bytes(it.to_bytes()));
                opened.extend(dirs.get(&event.wd()).zip(name).map(|(dir, name)| dir.join(name)));
            }
            Err(Errno::AGAIN) if is_last => return Some(opened),
            Err(Errno::AGAIN | Errno::INTR) => {
                let mut both =
                    [PollFd::new(events, PollFlags::IN), PollFd::new(stopped, PollFlags::IN)];
                is_last = poll(&mut both, None).is_ok() && !both[1].revents().is_empty();
            }
            Err(_) => return None,
        }
    }
}

#[cfg(test)]
mod tests {
    use std::fs;

    use super::*;

    #[test]
    fn a_file_counts_once_it_is_read_under_any_name() {
        let dir = tempfile::tempdir().unwrap();
        let path = |name: &str| dir.path().join(name);
        for name in ["a/read", "a/unread", "linked", "moved", "b/inside"] {
            crate::files::write(&path(name), name).unwrap();
        }
        let watch = Watch::start(dir.path()).unwrap();
        fs::read(path("a/read")).unwrap();
        fs::metadata(path("a/unread")).unwrap();
        fs::hard_link(path("linked"), path("link")).unwrap();
        fs::rename(path("moved"), path("elsewhere")).unwrap();
        fs::rename(path("b"), path("c")).unwrap();
        assert_eq!(
            watch.finish().unwrap(),
            ["a/read", "b/inside", "linked", "moved"].map(path).into()
        );
    }
}
