//! Opens one event, for the threads of one process, until that process hangs up.
//!
//! The JVM may be a less trusted user's. Our own user has named the event, so all that the JVM can
//! choose is its thread, the CPU, the period and a place in its own memory.

use std::fs::File;
use std::io::{self, ErrorKind, PipeReader};
use std::os::fd::{AsFd, AsRawFd, OwnedFd};

use rustix::event::{PollFd, PollFlags, poll};
use tierone_perf::transfer::{Link, Question};
use tierone_perf::{Event, Request};

use super::threads::Threads;
use crate::jvm::Process;

pub struct Server<'a> {
    process: &'a Process,
    threads: Threads,
    event: Event,
    is_all_user: bool,
}

impl<'a> Server<'a> {
    pub fn new(process: &'a Process, event: Event, is_all_user: bool) -> Self {
        Self { process, threads: Threads::of(process.pid), event, is_all_user }
    }

    /// It waits for the process to connect until the other end of `standing` closes.
    pub fn run(mut self, listener: OwnedFd, standing: PipeReader) -> io::Result<()> {
        let Some(link) = self.accept(listener, standing)? else { return Ok(()) };
        // A child that the process has forked may keep the link open after it.
        while self.process.is_alive() {
            match link.answer(|question| self.open(question)) {
                Err(error) if error.kind() != ErrorKind::WouldBlock => break,
                _ => {}
            }
        }
        Ok(())
    }

    fn accept(&self, listener: OwnedFd, standing: PipeReader) -> io::Result<Option<Link>> {
        loop {
            let mut both = [listener.as_fd(), standing.as_fd()]
                .map(|it| PollFd::from_borrowed_fd(it, PollFlags::IN));
            rustix::io::retry_on_intr(|| poll(&mut both, None))?;
            if !both[1].revents().is_empty() {
                return Ok(None);
            }
            let link = Link::accept(&listener)?;
            if peer(&link) == Some(self.process.pid) {
                return Ok(Some(link));
            }
        }
    }

    fn open(&mut self, question: Question) -> io::Result<OwnedFd> {
        let forbidden = || io::Error::from_raw_os_error(libc::EPERM);
        let request = match question {
            Question::Event(request) => request,
            Question::KernelSymbols if self.is_all_user => return Err(forbidden()),
            Question::KernelSymbols => return Ok(File::open("/proc/kallsyms")?.into()),
        };
        let sees_kernel =
            request.kernel_frames || request.counts_kernel && !self.event.needs_kernel();
        if self.is_all_user && sees_kernel {
            return Err(forbidden());
        }
        let no_such_thread = || io::Error::from_raw_os_error(libc::ESRCH);
        let tid = self.threads.find(request.tid).ok_or_else(no_such_thread)?;
        let owner = tierone_perf::Process::Other(self.process.pid);
        let event = self.event.open(owner, &Request { tid, ..request })?;
        // The id may have passed to a thread of another process meanwhile.
        let is_same = self.threads.find(request.tid) == Some(tid) && self.process.is_alive();
        is_same.then_some(event).ok_or_else(no_such_thread)
    }
}

fn peer(link: &Link) -> Option<u32> {
    let mut peer = libc::ucred { pid: 0, uid: 0, gid: 0 };
    let mut size = size_of_val(&peer) as libc::socklen_t;
    let (socket, level, option) = (link.as_fd().as_raw_fd(), libc::SOL_SOCKET, libc::SO_PEERCRED);
    // SAFETY: the kernel writes at most `size` bytes, the size of `peer`.
    let status =
        unsafe { libc::getsockopt(socket, level, option, (&raw mut peer).cast(), &mut size) };
    (status == 0).then_some(peer.pid as u32)
}

#[cfg(test)]
mod tests {
    use std::process::{Child, Command, Stdio};
    use std::thread;

    use tierone_perf::transfer::listen;

    use super::*;

    /// A process that ends when this is dropped, as its input closes.
    fn other_process() -> Child {
        Command::new("cat").stdin(Stdio::piped()).spawn().unwrap()
    }

    /// Runs `client` in this process, against a server for the process `pid`.
    fn with_server(pid: u32, is_all_user: bool, client: impl FnOnce(Link)) {
        let (folder, process) = (tempfile::tempdir().unwrap(), Process::read(pid).unwrap());
        let path = folder.path().join("socket");
        let (listener, (standing, offer)) = (listen(&path).unwrap(), io::pipe().unwrap());
        let server = Server::new(&process, Event::CPU_CLOCK, is_all_user);
        thread::scope(|scope| {
            let _offer = offer;
            scope.spawn(|| server.run(listener, standing).unwrap());
            client(Link::connect(&path).unwrap());
        });
    }

    fn refusal(link: &mut Link, question: Question) -> Option<i32> {
        link.ask(&question).err().and_then(|error| error.raw_os_error())
    }

    #[test]
    fn only_the_target_is_answered() {
        let mut other = other_process();
        with_server(other.id(), false, |mut link| {
            let error = link.ask(&Question::KernelSymbols).unwrap_err();
            assert!(error.to_string().contains("does not answer"), "{error}");
        });
        other.wait().unwrap();
    }

    #[test]
    fn only_the_targets_threads_are_served() {
        let mut other = other_process();
        let event = |tid| Question::Event(Request { tid, period: 1 << 30, ..Request::default() });
        with_server(std::process::id(), false, |mut link| {
            for tid in [other.id(), 0, u32::MAX] {
                assert_eq!(refusal(&mut link, event(tid)), Some(libc::ESRCH));
            }
            // The kernel may still refuse it, for a reason of its own.
            assert_ne!(refusal(&mut link, event(std::process::id())), Some(libc::ESRCH));
        });
        other.wait().unwrap();
    }

    #[test]
    fn with_alluser_nothing_of_the_kernel_is_given() {
        let own = Request { tid: std::process::id(), period: 1 << 30, ..Request::default() };
        let questions = [
            Question::KernelSymbols,
            Question::Event(Request { counts_kernel: true, ..own }),
            Question::Event(Request { kernel_frames: true, ..own }),
        ];
        with_server(own.tid, true, |mut link| {
            assert_eq!(questions.map(|it| refusal(&mut link, it)), [Some(libc::EPERM); 3]);
        });
    }
}
