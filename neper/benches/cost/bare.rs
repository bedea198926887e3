//! The floor: each workload's system calls and nothing else. One thread, no clock, no statistics,
//! no control protocol, and the cheapest way to wait that needs no io_uring and does not spin.

use std::net::{Ipv4Addr, SocketAddrV4, TcpListener, UdpSocket};
use std::os::fd::{AsFd, OwnedFd};
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::time::Duration;

use anyhow::{Result, bail};
use lexopt::prelude::*;
use rustix::buffer::spare_capacity;
use rustix::event::epoll::{self, EventData, EventFlags};
use rustix::io::Errno;
use rustix::net::{
    AddressFamily, RecvFlags, SendFlags, SocketType, accept, connect, listen, recv, recvfrom, send,
    sendto, socket, sockopt,
};
use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};

/// SIGALRM ends either end: a client's own, and the benchmark's for a server.
static OVER: AtomicBool = AtomicBool::new(false);

#[repr(align(4096))]
struct Buffer([u8; 16384]);

const DATAGRAM: usize = 1400;

/// Takes the flags that the benchmark gives neper, and prints the two keys that it reads.
pub fn main(mut parser: lexopt::Parser) -> Result<()> {
    let program = parser.value()?.string()?;
    let (mut client, mut control, mut port, mut flows, mut seconds) = (false, 0, 0, 1, 1);
    while let Some(argument) = parser.next()? {
        match argument {
            Short('c') => client = true,
            Short('C') => control = parser.value()?.parse()?,
            Short('P') => port = parser.value()?.parse()?,
            Short('F') => flows = parser.value()?.parse()?,
            Short('l') => seconds = parser.value()?.parse()?,
            Short('H' | 's') => drop(parser.value()?),
            Long("nolog") => {}
            _ => bail!(argument.unexpected()),
        }
    }
    let maximum = getrlimit(Resource::Nofile).maximum;
    setrlimit(Resource::Nofile, Rlimit { current: maximum, maximum })?;
    handle_alarm();
    let address = SocketAddrV4::new(Ipv4Addr::LOCALHOST, port);
    let work = if client {
        ask(&program, address, flows, seconds)
    } else {
        serve(&program, address, flows, control)
    }?;
    let rate = work as f64 / f64::from(seconds);
    println!("local_throughput={}", if program.ends_with("stream") { 8.0 * rate } else { rate });
    println!("maxrss_end=0");
    Ok(())
}

fn handle_alarm() {
    extern "C" fn on_alarm(_: libc::c_int) {
        OVER.store(true, Relaxed);
    }
    // SAFETY: zeroes are a valid `sigaction`, and the handler only stores to an atomic.
    unsafe {
        let mut action: libc::sigaction = std::mem::zeroed();
        action.sa_sigaction = on_alarm as *const () as usize;
        libc::sigaction(libc::SIGALRM, &action, std::ptr::null_mut());
    }
}

/// Sums what `step` returns until the alarm, or until the other end has left.
fn sum(mut step: impl FnMut() -> Result<usize, Errno>) -> Result<usize> {
    let mut total = 0;
    while !OVER.load(Relaxed) {
        match step() {
            Ok(work) => total += work,
            Err(Errno::INTR | Errno::CONNRESET | Errno::PIPE) => break,
            Err(error) => return Err(error.into()),
        }
    }
    Ok(total)
}

fn put(socket: impl AsFd) -> Result<usize, Errno> {
    send(socket, &[0], SendFlags::empty())
}

fn get(socket: impl AsFd) -> Result<usize, Errno> {
    recv(socket, &mut [0u8; 2], RecvFlags::empty()).map(|(bytes, _)| bytes)
}

/// Answers each byte with a byte, which is both ends of `tcp_rr` once the client has begun.
fn echo(sockets: &[OwnedFd]) -> Result<usize> {
    if let [only] = sockets {
        return sum(|| get(only).and_then(|_| put(only)));
    }
    let (set, mut events) = (epoll::create(epoll::CreateFlags::empty())?, Vec::with_capacity(1000));
    for (index, socket) in (0..).zip(sockets) {
        epoll::add(&set, socket, EventData::new_u64(index), EventFlags::IN | EventFlags::ET)?;
    }
    sum(|| {
        events.clear();
        epoll::wait(&set, spare_capacity(&mut events), None)?;
        let mut ready = events.iter().map(|event| &sockets[event.data.u64() as usize]);
        ready.try_fold(0, |count, socket| Ok(count + get(socket).and_then(|_| put(socket))?))
    })
}

fn ask(program: &str, server: SocketAddrV4, flows: usize, seconds: u32) -> Result<usize> {
    let tcp = program.starts_with("tcp");
    let dial = || {
        let kind = if tcp { SocketType::STREAM } else { SocketType::DGRAM };
        let socket = socket(AddressFamily::INET, kind, None)?;
        if tcp {
            sockopt::set_socket_linger(&socket, Some(Duration::ZERO))?;
        }
        connect(&socket, &server).map(|()| socket)
    };
    let lasting = if program == "tcp_crr" { 0 } else { flows };
    let sockets = (0..lasting).map(|_| dial()).collect::<Result<Vec<_>, _>>()?;
    let data = Box::new(Buffer([1; _]));
    // SAFETY: the call takes no pointer.
    unsafe { libc::alarm(seconds) };
    match program {
        "tcp_crr" => sum(|| dial().and_then(|socket| put(&socket).and_then(|_| get(&socket)))),
        "tcp_stream" => sum(|| send(&sockets[0], &data.0, SendFlags::MORE)),
        "udp_stream" => sum(|| send(&sockets[0], &data.0[..DATAGRAM], SendFlags::empty())),
        _ => {
            sockets.iter().try_for_each(|socket| put(socket).map(drop))?;
            echo(&sockets)
        }
    }
}

fn serve(program: &str, address: SocketAddrV4, flows: usize, control: u16) -> Result<usize> {
    let (listener, datagrams) = (TcpListener::bind(address)?, UdpSocket::bind(address)?);
    listen(&listener, 4096)?;
    // The benchmark takes it as the sign that this server is ready.
    let _control = TcpListener::bind((Ipv4Addr::LOCALHOST, control))?;
    let mut scratch = Box::new(Buffer([0; _]));
    let mut read = |socket: &OwnedFd| {
        sum(|| recv(socket, &mut scratch.0, RecvFlags::empty()).map(|(bytes, _)| bytes))
    };
    match program {
        "tcp_rr" => echo(&(0..flows).map(|_| accept(&listener)).collect::<Result<Vec<_>, _>>()?),
        "tcp_stream" => read(&accept(&listener)?),
        "udp_stream" => read(&datagrams.into()),
        "udp_rr" => sum(|| match recvfrom(&datagrams, &mut [0u8; 1], RecvFlags::empty())? {
            (_, _, Some(sender)) => sendto(&datagrams, &[0], SendFlags::empty(), &sender),
            _ => Ok(0),
        }),
        _ => {
            // The client must be the one to close, and it has by the time that it connects again.
            let mut previous = None;
            sum(|| {
                let socket = previous.insert(accept(&listener)?);
                get(&socket).and_then(|_| put(&socket))
            })
        }
    }
}
