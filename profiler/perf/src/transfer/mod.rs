//! `fdtransfer`: a privileged process opens perf events for one that may not.
//!
//! The server was told the event by its own user. The client only says for which of its threads.

mod message;

use std::io;
use std::os::fd::{AsFd, BorrowedFd, OwnedFd};
use std::path::Path;
use std::time::Duration;

pub use message::Question;
use rustix::net::sockopt::{Timeout, set_socket_timeout};
use rustix::net::{self, AddressFamily, Shutdown, SocketAddrUnix, SocketFlags, SocketType};

/// The kernel makes and removes probes one at a time, and a removal takes it a while.
const PATIENCE: Duration = Duration::from_secs(30);

fn socket() -> io::Result<OwnedFd> {
    Ok(net::socket_with(AddressFamily::UNIX, SocketType::SEQPACKET, SocketFlags::CLOEXEC, None)?)
}

pub fn listen(path: &Path) -> io::Result<OwnedFd> {
    let socket = socket()?;
    net::bind(&socket, &SocketAddrUnix::new(path)?)?;
    net::listen(&socket, 8)?;
    Ok(socket)
}

/// Either end of a connection.
pub struct Link(OwnedFd);

impl Link {
    pub fn connect(path: &Path) -> io::Result<Self> {
        let link = Self::new(socket()?)?;
        let address = SocketAddrUnix::new(path)?;
        rustix::io::retry_on_intr(|| net::connect(&link.0, &address))?;
        Ok(link)
    }

    pub fn accept(listener: impl AsFd) -> io::Result<Self> {
        Self::new(net::accept_with(listener, SocketFlags::CLOEXEC)?)
    }

    fn new(socket: OwnedFd) -> io::Result<Self> {
        for direction in [Timeout::Recv, Timeout::Send] {
            set_socket_timeout(&socket, direction, Some(PATIENCE))?;
        }
        Ok(Self(socket))
    }

    pub fn ask(&mut self, question: &Question) -> io::Result<OwnedFd> {
        let answer = message::send_question(self.as_fd(), question)
            .and_then(|()| message::receive_answer(self.as_fd()));
        answer.unwrap_or_else(|error| {
            // A late answer would be taken for that to the next question.
            self.close();
            Err(io::Error::other(format!("asprof's fdtransfer server does not answer ({error})")))
        })
    }

    /// Answers one question. After an error, the link is of no more use.
    pub fn answer(&self, open: impl FnOnce(Question) -> io::Result<OwnedFd>) -> io::Result<()> {
        let question = message::receive_question(self.as_fd())?;
        message::send_answer(self.as_fd(), &open(question))
    }

    /// Ends it even where a forked child has the descriptor too.
    pub fn close(&self) {
        let _ = net::shutdown(&self.0, Shutdown::Both);
    }
}

impl AsFd for Link {
    fn as_fd(&self) -> BorrowedFd<'_> {
        self.0.as_fd()
    }
}

#[cfg(test)]
mod tests {
    use std::fs::File;
    use std::io::Read;

    use super::*;
    use crate::Request;

    #[test]
    fn descriptors_and_errors_reach_the_client_until_the_server_ends() {
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join("socket");
        let listener = listen(&path).unwrap();
        let server = std::thread::spawn(move || {
            let link = Link::accept(listener).unwrap();
            let open = |question| match question {
                Question::KernelSymbols => Ok(File::open("/dev/zero")?.into()),
                Question::Event(Request { tid: 1, .. }) => Err(io::Error::other("a reason")),
                Question::Event(request) => Err(io::Error::from_raw_os_error(request.tid as i32)),
            };
            (0..3).for_each(|_| link.answer(open).unwrap());
        });
        let mut link = Link::connect(&path).unwrap();
        let mut byte = [1];
        File::from(link.ask(&Question::KernelSymbols).unwrap()).read_exact(&mut byte).unwrap();
        assert_eq!(byte, [0]);
        let mut refusal =
            |tid| link.ask(&Question::Event(Request { tid, ..Request::default() })).unwrap_err();
        assert_eq!(refusal(1).to_string(), "a reason");
        assert_eq!(refusal(13).raw_os_error(), Some(13));
        server.join().unwrap();
        assert!(refusal(1).to_string().contains("does not answer"));
    }
}
