//! Emulated processes, each held by QEMU's debugging stub.
//!
//! A debugger takes a third of a second to start, and a suite has thousands of processes. So a few
//! packets of gdb's protocol see each one through, and gdb is lent only those that stop.

use std::ffi::OsStr;
use std::io::{self, Read, Write};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::net::{UnixListener, UnixStream};
use std::path::{Path, PathBuf};
use std::process::Output;
use std::sync::mpsc::{self, RecvTimeoutError};
use std::time::Duration;

use anyhow::Result;
use fs_err as fs;
use rustix::event::{PollFd, PollFlags, poll};
use rustix::process::{Pid, Signal, kill_process};

use sys::files;

const CONTROL_C: u8 = 3;
const GLANCE: Duration = Duration::from_millis(2);

pub struct Inferior {
    stream: UnixStream,
    id: Pid,
    pub program: PathBuf,
    /// Where the emulator finds its libraries.
    pub root: PathBuf,
}

#[derive(Debug, PartialEq)]
pub enum Event {
    /// By gdb's numbers.
    Signal(u8),
    Failed,
    /// It succeeded, was killed, or became another program.
    Gone,
}

/// Calls `work` with a folder for [`tools::world::Emulation::sockets`], and `serve` for each process
/// that waits there, before its first instruction.
pub fn attend<T>(
    serve: impl Fn(Inferior) + Sync,
    work: impl FnOnce(&Path) -> Result<T>,
) -> Result<T> {
    // A socket's path has to be short, which a work folder's is not.
    let scratch = tempfile::Builder::new().prefix("tierone-").tempdir()?;
    let (dir, serve, (working, done)) = (scratch.path(), &serve, mpsc::channel::<()>());
    std::thread::scope(|scope| {
        scope.spawn(move || {
            while done.recv_timeout(GLANCE) == Err(RecvTimeoutError::Timeout) {
                for inferior in files::names_in(dir).iter().filter_map(|id| Inferior::meet(dir, id))
                {
                    scope.spawn(move || serve(inferior));
                }
            }
        });
        let _working = working;
        work(dir)
    })
}

impl Inferior {
    fn meet(dir: &Path, id: &str) -> Option<Inferior> {
        let stream = UnixStream::connect(dir.join(id)).ok()?;
        // The process needs the name again when it becomes another program.
        fs::remove_file(dir.join(id)).ok()?;
        let process = Path::new("/proc").join(id);
        let line = fs::read(process.join("cmdline")).ok()?;
        let mut words = line.split(|byte| *byte == 0).skip(1).map(OsStr::from_bytes);
        let mut root = PathBuf::new();
        // Each of the emulator's options has a value.
        let program = loop {
            match words.next()? {
                word if word == "-L" => root = words.next()?.into(),
                word if word.as_bytes().starts_with(b"-") => drop(words.next()),
                word => break process.join("cwd").join(word).canonicalize().ok()?,
            }
        };
        Some(Inferior { stream, id: Pid::from_raw(id.parse().ok()?)?, program, root })
    }

    /// Lets it run, with the signal that it had stopped for.
    pub fn resume(&mut self, signal: Option<u8>) -> Event {
        let order = signal.map_or("c".to_owned(), |signal| format!("C{signal:02x}"));
        let sum = order.bytes().fold(0, u8::wrapping_add);
        let mut exchange = || {
            self.stream.write_all(format!("${order}#{sum:02x}").as_bytes())?;
            let event = read_event(&mut self.stream)?;
            // One that has ended may not wait for this.
            let _ = self.stream.write_all(b"+");
            io::Result::Ok(event)
        };
        exchange().unwrap_or(Event::Gone)
    }

    /// Leaves it to the debugger that `start` starts, which is to connect to `socket`.
    pub fn lend(
        &mut self,
        socket: &Path,
        start: impl FnOnce() -> io::Result<duct::Handle>,
    ) -> Result<Output> {
        let listener = UnixListener::bind(socket)?;
        listener.set_nonblocking(true)?;
        let debugger = start()?;
        while debugger.try_wait()?.is_none() {
            match listener.accept() {
                // Either end may close at any time.
                Ok((peer, _)) => drop(self.relay(&peer)),
                Err(_) => std::thread::sleep(GLANCE),
            }
        }
        Ok(debugger.into_output()?)
    }

    fn relay(&self, debugger: &UnixStream) -> io::Result<()> {
        let (ends, mut buffer) = ([debugger, &self.stream], [0; 16 << 10]);
        loop {
            let mut waits = ends.map(|end| PollFd::new(end, PollFlags::IN));
            match poll(&mut waits, None) {
                Err(rustix::io::Errno::INTR) => continue,
                polled => polled?,
            };
            let ready = usize::from(waits[0].revents().is_empty());
            let (mut from, mut to) = (ends[ready], ends[1 - ready]);
            match from.read(&mut buffer)? {
                0 => return Ok(()),
                // The stub does not listen while the program runs, and SIGINT would get past it.
                1 if ready == 0 && buffer[0] == CONTROL_C => kill_process(self.id, Signal::TRAP)?,
                count => to.write_all(&buffer[..count])?,
            }
        }
    }
}

fn read_event(from: &mut impl Read) -> io::Result<Event> {
    let mut read = Vec::new();
    let packet = loop {
        let mut byte = [0];
        from.read_exact(&mut byte)?;
        read.extend(byte);
        if let [before @ .., b'#', _, _] = &read[..] {
            break before.rsplit(|byte| *byte == b'$').next().unwrap_or_default();
        }
    };
    let number =
        packet.get(1..3).and_then(|it| u8::from_str_radix(str::from_utf8(it).ok()?, 16).ok());
    Ok(match (packet.first(), number) {
        (Some(b'T' | b'S'), Some(signal)) => Event::Signal(signal),
        (Some(b'X'), _) | (Some(b'W'), Some(1..)) => Event::Failed,
        _ => Event::Gone,
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_reply_is_read_to_its_end_and_no_further() {
        let replies = [
            ("$T0bthread:p1.2a;#4c", Event::Signal(11)),
            ("$S04#b7", Event::Signal(4)),
            ("$W00;process:1#5c", Event::Gone),
            ("$W02#b9", Event::Failed),
            ("$X06#be", Event::Failed),
            ("$#00", Event::Gone),
        ];
        let mut random = fastrand::Rng::with_seed(17);
        for _ in 0..100 {
            let chosen = Vec::from_iter((0..5).map(|_| random.choice(&replies).unwrap()));
            let acknowledged = chosen.iter().map(|it| "+".repeat(random.usize(..3)) + it.0);
            let sent = String::from_iter(acknowledged) + "$T0";
            let mut stream = sent.as_bytes();
            for (_, event) in chosen {
                assert_eq!(read_event(&mut stream).unwrap(), *event, "{sent}");
            }
            assert!(read_event(&mut stream).is_err());
        }
    }
}
