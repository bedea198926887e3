//! A log of bounded size, for a program that may print without end.

use std::collections::VecDeque;
use std::io::{self, Read, Write};
use std::path::Path;
use std::process::ExitStatus;

use anyhow::{Context, Result};
use memchr::memmem;
use rustix::event::{PollFd, PollFlags, Timespec, poll};

use super::log_file;

/// How many bytes a log keeps of the output's start, and as many of its end.
const KEPT: usize = 1 << 20;
const EXIT_POLL: Timespec = Timespec { tv_sec: 0, tv_nsec: 50_000_000 };

/// Keeps the start and the end of an output, and searches all of it for one text.
pub struct CappedLog {
    file: std::fs::File,
    kept: usize,
    /// The length of the output so far.
    length: u64,
    /// The latest bytes after those that went straight to the file.
    tail: VecDeque<u8>,
    search: Search,
}

struct Search {
    text: Vec<u8>,
    /// The last bytes, in which a match may have begun.
    window: Vec<u8>,
    found: bool,
}

impl CappedLog {
    /// Appends to the file at `path`.
    pub fn open(path: &Path, expected: Option<&str>) -> Result<CappedLog> {
        let text = expected.unwrap_or_default().as_bytes().to_vec();
        Ok(CappedLog {
            file: log_file::open_log(path)?,
            kept: KEPT,
            length: 0,
            tail: VecDeque::new(),
            search: Search { found: text.is_empty(), text, window: Vec::new() },
        })
    }

    pub fn add(&mut self, bytes: &[u8]) -> Result<()> {
        self.search.feed(bytes);
        let room = (self.kept as u64).saturating_sub(self.length) as usize;
        let (head, rest) = bytes.split_at(room.min(bytes.len()));
        self.length += bytes.len() as u64;
        self.tail.extend(rest);
        self.tail.drain(..self.tail.len().saturating_sub(self.kept));
        self.file.write_all(head).context("cannot write the log")
    }

    /// Runs `command`, and takes its standard output from a pipe until it exits. The pipe's end is no
    /// sign of that: a process that escaped may hold it open.
    pub fn follow(&mut self, command: &duct::Expression) -> Result<ExitStatus> {
        let (mut pipe, writer) = io::pipe()?;
        let child = command.stdout_file(writer).start()?;
        let mut buffer = vec![0; 64 << 10];
        loop {
            if let Some(done) = child.try_wait()? {
                let mut rest = Vec::new();
                let waiting = rustix::io::ioctl_fionread(&pipe)?;
                pipe.take(waiting).read_to_end(&mut rest)?;
                return self.add(&rest).map(|()| done.status);
            }
            match poll(&mut [PollFd::new(&pipe, PollFlags::IN)], Some(&EXIT_POLL)) {
                Ok(0) | Err(rustix::io::Errno::INTR) => continue,
                ready => ready?,
            };
            match pipe.read(&mut buffer)? {
                0 => return Ok(child.wait()?.status),
                count => self.add(&buffer[..count])?,
            }
        }
    }

    /// Writes the output's end. Returns whether the output held the expected text, if there is one.
    pub fn finish(mut self) -> Result<bool> {
        let cut = self.length.saturating_sub(2 * self.kept as u64);
        let note = match cut {
            0 => String::new(),
            _ => format!("\n[tierone cut {cut} of {} bytes here]\n", self.length),
        };
        io::copy(&mut note.as_bytes().chain(self.tail), &mut self.file)
            .context("cannot write the log")?;
        Ok(self.search.found)
    }
}

impl Search {
    fn feed(&mut self, bytes: &[u8]) {
        if !self.found {
            self.window.extend_from_slice(bytes);
            self.found = memmem::find(&self.window, &self.text).is_some();
            self.window.drain(..self.window.len().saturating_sub(self.text.len()));
        }
    }
}

#[cfg(test)]
mod tests {
    use fs_err as fs;

    use super::*;

    #[test]
    fn any_output_in_any_pieces_keeps_its_ends_and_is_searched_whole() {
        let mut random = fastrand::Rng::with_seed(5);
        for _ in 0..500 {
            let mut letters = |most| -> String {
                (0..random.usize(..most)).map(|_| random.char('a'..='c')).collect()
            };
            let (output, expected) = (letters(60), letters(6));
            let file = tempfile::NamedTempFile::new().unwrap();
            let mut log = CappedLog::open(file.path(), Some(&expected)).unwrap();
            log.kept = 10;
            for piece in output.as_bytes().chunks(random.usize(1..30)) {
                log.add(piece).unwrap();
                assert!(log.tail.len() <= 10 && log.search.window.len() <= expected.len());
            }
            assert_eq!(log.finish().unwrap(), output.contains(&expected));
            let whole = match output.len() {
                ..=20 => output,
                length => format!(
                    "{}\n[tierone cut {} of {length} bytes here]\n{}",
                    &output[..10],
                    length - 20,
                    &output[length - 10..]
                ),
            };
            assert_eq!(fs::read_to_string(file.path()).unwrap(), whole);
        }
    }

    #[test]
    fn a_pipe_that_stays_open_does_not_hold_up_the_end() {
        let file = tempfile::NamedTempFile::new().unwrap();
        // The child keeps the pipe open until its input ends.
        let (input, _held) = io::pipe().unwrap();
        let shell = duct::cmd!("sh", "-c", "exec 3<&0; cat <&3 & echo all of it").stdin_file(input);
        let mut log = CappedLog::open(file.path(), Some("of it\n")).unwrap();
        assert!(log.follow(&shell).unwrap().success());
        assert!(log.finish().unwrap());
    }
}
