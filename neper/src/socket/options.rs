//! The flags' effect on a data socket.

use std::net::SocketAddr;
use std::os::fd::{AsFd, AsRawFd, BorrowedFd, OwnedFd};
use std::time::Duration;

use anyhow::{Context, Result};
use libc::{SOL_SOCKET, SOL_TCP, SOL_UDP, c_int};
use rustix::io::Errno;
use rustix::net::{AddressFamily, SocketFlags, SocketType, socket_with, sockopt};

use super::{Diagnostics, explain};
use crate::program::Program;
use crate::settings::Settings;

// The same on every architecture that we build for, and missing from `libc` on some.
const SO_BUSY_POLL: c_int = 46;
const SO_MAX_PACING_RATE: c_int = 47;
const SO_ZEROCOPY: c_int = 60;
const TCP_FASTOPEN_CONNECT: c_int = 30;
const TCP_TX_DELAY: c_int = 37;
const UDP_SEGMENT: c_int = 103;
pub const UDP_GRO: c_int = 104;

pub fn last_errno() -> Errno {
    Errno::from_io_error(&std::io::Error::last_os_error()).unwrap_or(Errno::IO)
}

/// `setsockopt`, for the options that `rustix` lacks.
pub fn set<T>(socket: BorrowedFd, level: c_int, name: c_int, value: &T) -> Result<(), Errno> {
    // SAFETY: the call reads at most the given size, which is the value's.
    match unsafe {
        libc::setsockopt(
            socket.as_raw_fd(),
            level,
            name,
            (&raw const *value).cast(),
            size_of::<T>() as _,
        )
    } {
        0 => Ok(()),
        _ => Err(last_errno()),
    }
}

/// `getsockopt` of a structure seen as words. Returns how many of them the kernel filled.
pub fn get_words(
    socket: BorrowedFd,
    level: c_int,
    name: c_int,
    words: &mut [u32],
) -> Result<usize, Errno> {
    let mut size = size_of_val(words) as libc::socklen_t;
    // SAFETY: the call writes at most `size` bytes, and any bytes are valid words.
    match unsafe {
        libc::getsockopt(socket.as_raw_fd(), level, name, words.as_mut_ptr().cast(), &mut size)
    } {
        0 => Ok(size as usize / size_of::<u32>()),
        _ => Err(last_errno()),
    }
}

#[inline(always)]
pub fn open(address: SocketAddr, tcp: bool, flags: SocketFlags) -> Result<OwnedFd> {
    let family = if address.is_ipv4() { AddressFamily::INET } else { AddressFamily::INET6 };
    let kind = if tcp { SocketType::STREAM } else { SocketType::DGRAM };
    socket_with(family, kind, flags | SocketFlags::CLOEXEC, None)
        .map_err(explain)
        .context("cannot open a socket")
}

pub fn set_freebind(socket: BorrowedFd, settings: &Settings) -> Result<()> {
    if settings.socket.freebind {
        sockopt::set_ip_freebind(socket, true).context("cannot apply --freebind")?;
    }
    Ok(())
}

/// Applies the flags to a socket that is not bound yet. A connection inherits its listener's.
pub fn apply(socket: BorrowedFd, settings: &Settings) -> Result<()> {
    let (options, traffic, client) = (&settings.socket, &settings.traffic, settings.client);
    // A flow that reconnects from a fixed port meets its own earlier connection.
    let rebinds = settings.program == Program::TcpCrr && settings.addresses.source_port.is_some();
    // A deferred connect would never happen on a socket that only reads.
    let sends_first = !settings.program.is_stream() || traffic.writes && !traffic.split;
    let segment = if client && traffic.gso_segments > 1 { traffic.buffer_size } else { 0 };
    for (flag, level, name, value) in [
        ("--debug", SOL_SOCKET, libc::SO_DEBUG, options.debug.into()),
        ("--reuseaddr", SOL_SOCKET, libc::SO_REUSEADDR, (options.reuse_address || rebinds).into()),
        ("--mark", SOL_SOCKET, libc::SO_MARK, options.mark),
        ("--sndbuf", SOL_SOCKET, libc::SO_SNDBUF, options.send_buffer),
        ("--rcvbuf", SOL_SOCKET, libc::SO_RCVBUF, options.receive_buffer),
        ("--busy-poll", SOL_SOCKET, SO_BUSY_POLL, options.busy_poll_us),
        ("--zerocopy", SOL_SOCKET, SO_ZEROCOPY, traffic.tx_zerocopy.into()),
        (
            "--rx-zerocopy",
            SOL_SOCKET,
            libc::SO_RCVLOWAT,
            if traffic.rx_zerocopy { traffic.buffer_size as u32 } else { 0 },
        ),
        ("--no-delay", SOL_TCP, libc::TCP_NODELAY, options.no_delay.into()),
        ("--tcp-tx-delay", SOL_TCP, TCP_TX_DELAY, options.tx_delay_us),
        (
            "--tcp-fastopen",
            SOL_TCP,
            TCP_FASTOPEN_CONNECT,
            (options.fast_open && client && sends_first).into(),
        ),
        (
            "--tcp-fastopen",
            SOL_TCP,
            libc::TCP_FASTOPEN,
            if options.fast_open && !client { settings.addresses.backlog as u32 } else { 0 },
        ),
        ("--gso", SOL_UDP, UDP_SEGMENT, segment as u32),
        ("--gro", SOL_UDP, UDP_GRO, (traffic.gro && !client).into()),
    ] {
        if value != 0 {
            set::<u32>(socket, level, name, &value)
                .with_context(|| format!("cannot apply {flag}"))?;
        }
    }
    if options.pacing_rate != 0 {
        set(socket, SOL_SOCKET, SO_MAX_PACING_RATE, &options.pacing_rate)
            .context("cannot apply --max-pacing-rate")?;
    }
    if let Some(name) = &options.congestion_control {
        sockopt::set_tcp_congestion(socket, name).with_context(|| {
            format!("cannot use --congestion-control {name} (see the sysctl net.ipv4.tcp_allowed_congestion_control)")
        })?;
    }
    if client && settings.program.is_tcp() && !options.time_wait {
        sockopt::set_socket_linger(socket, Some(Duration::ZERO)).context("cannot set SO_LINGER")?;
    }
    set_freebind(socket, settings)
}

/// The sizes that the kernel grants, which it doubles and caps.
#[derive(Clone, Copy)]
pub struct BufferSizes {
    pub send: usize,
    pub receive: usize,
}

/// Tries the flags on a spare socket, so that one which the kernel refuses ends the run before a
/// peer is involved.
pub fn probe(settings: &Settings, address: SocketAddr) -> Result<BufferSizes> {
    let socket = open(address, settings.program.is_tcp(), SocketFlags::empty())?;
    apply(socket.as_fd(), settings)?;
    Diagnostics::default().add_connection(socket.as_fd(), settings)?;
    Ok(BufferSizes {
        send: sockopt::socket_send_buffer_size(&socket)?,
        receive: sockopt::socket_recv_buffer_size(&socket)?,
    })
}
