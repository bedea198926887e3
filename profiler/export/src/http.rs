//! One `POST` on a connection of its own, within a time limit.

use std::io::{self, ErrorKind, Read, Write};
use std::net::{TcpStream, ToSocketAddrs};
use std::time::{Duration, Instant};

use tierone_profile::options::Endpoint;

use crate::answer::Answer;

/// For each of a name's addresses, so that a dead one leaves time for the next.
const CONNECT_LIMIT: Duration = Duration::from_secs(3);
const MAX_ANSWER_BYTES: usize = 64 << 10;

pub(crate) fn post(endpoint: &Endpoint, body: &[u8], limit: Duration) -> io::Result<Answer> {
    let Endpoint { address, path } = endpoint;
    let deadline = Instant::now() + limit;
    let mut connection = Connection { stream: connect(address, deadline)?, deadline };
    let head = format!(
        "POST {path} HTTP/1.1\r\nHost: {address}\r\nUser-Agent: tierone-profiler\r\n\
         Content-Type: application/x-protobuf\r\nContent-Length: {}\r\nConnection: close\r\n\r\n",
        body.len()
    );
    let sent = connection.write_all(head.as_bytes()).and_then(|()| connection.write_all(body));
    // A server that refuses a request may answer, and hang up, before it has all of it.
    connection.answer().map_err(|error| sent.err().unwrap_or(error))
}

fn connect(address: &str, deadline: Instant) -> io::Result<TcpStream> {
    let mut outcome = Err(io::Error::other("the name has no address"));
    for address in address.to_socket_addrs()? {
        outcome = TcpStream::connect_timeout(&address, left(deadline)?.min(CONNECT_LIMIT));
        if outcome.is_ok() {
            break;
        }
    }
    outcome
}

fn left(deadline: Instant) -> io::Result<Duration> {
    let left = deadline.saturating_duration_since(Instant::now());
    if left.is_zero() { Err(too_slow()) } else { Ok(left) }
}

fn too_slow() -> io::Error {
    io::Error::new(ErrorKind::TimedOut, "it did not answer in time")
}

/// A socket's own time limit shows as `WouldBlock`.
fn explain(error: io::Error) -> io::Error {
    if error.kind() == ErrorKind::WouldBlock { too_slow() } else { error }
}

struct Connection {
    stream: TcpStream,
    deadline: Instant,
}

impl Connection {
    fn answer(&mut self) -> io::Result<Answer> {
        let (mut bytes, mut piece) = (Vec::new(), [0; 4096]);
        let ending = loop {
            match Answer::parse(&bytes) {
                Some(answer) if answer.is_whole => return Ok(answer),
                _ if bytes.len() >= MAX_ANSWER_BYTES => break None,
                _ => {}
            }
            let timed = left(self.deadline).and_then(|it| self.stream.set_read_timeout(Some(it)));
            match timed.and_then(|()| self.stream.read(&mut piece)) {
                Ok(0) => break None,
                Ok(count) => bytes.extend(&piece[..count]),
                Err(error) if error.kind() == ErrorKind::Interrupted => {}
                Err(error) => break Some(explain(error)),
            }
        };
        let not_http = || {
            io::Error::other(
                "it did not answer with HTTP/1: OTLP/HTTP is usually on port 4318, and gRPC on 4317",
            )
        };
        Answer::parse(&bytes).ok_or_else(|| match ending {
            Some(error) if bytes.is_empty() => error,
            None if bytes.is_empty() => io::Error::other("it hung up without an answer"),
            _ => not_http(),
        })
    }
}

impl Write for Connection {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.stream.set_write_timeout(Some(left(self.deadline)?))?;
        self.stream.write(bytes).map_err(explain)
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}
