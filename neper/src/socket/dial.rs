//! A client's sockets.

use std::net::{IpAddr, Ipv4Addr, Ipv6Addr, SocketAddr};
use std::os::fd::{AsFd, BorrowedFd, OwnedFd};

use anyhow::{Context, Result};
use rustix::io::Errno;
use rustix::net::{SocketFlags, bind, connect};

use super::{local_addresses, options};
use crate::settings::Settings;

/// Begins to connect; the socket becomes writable when that has succeeded or failed.
pub fn start_control_connection(
    settings: &Settings,
    server: SocketAddr,
    local: Option<SocketAddr>,
) -> Result<OwnedFd> {
    let socket = options::open(server, true, SocketFlags::NONBLOCK)?;
    options::set_freebind(socket.as_fd(), settings)?;
    if let Some(local) = local {
        bind(&socket, &local).with_context(|| format!("cannot bind {}", local.ip()))?;
    }
    match connect(&socket, &server) {
        Ok(()) | Err(Errno::INPROGRESS) => Ok(socket),
        Err(error) => Err(error.into()),
    }
}

/// Knows where each flow goes and comes from. Flows are numbered over all threads.
#[derive(Clone)]
pub struct Dialer {
    settings: &'static Settings,
    server: SocketAddr,
    locals: Vec<SocketAddr>,
}

impl Dialer {
    pub fn new(settings: &'static Settings, server: SocketAddr) -> Result<Dialer> {
        Ok(Dialer { settings, server, locals: local_addresses(settings, server)? })
    }

    pub fn destination(&self, flow: usize) -> SocketAddr {
        let (mut address, addresses) = (self.server, &self.settings.addresses);
        address.set_port(addresses.port + (flow % usize::from(addresses.ports)) as u16);
        address
    }

    /// A socket with its options and source address, ready for [`Dialer::connect`].
    #[inline(always)]
    pub fn open(&self, flow: usize, flags: SocketFlags) -> Result<OwnedFd> {
        let tcp = self.settings.program.is_tcp();
        let socket = options::open(self.server, tcp, flags)?;
        options::apply(socket.as_fd(), self.settings)?;
        if let Some(source) = self.source(flow) {
            if tcp && source.port() == 0 {
                // Leaves the port to `connect`, which can reuse it towards another destination.
                let _ =
                    options::set(socket.as_fd(), libc::SOL_IP, libc::IP_BIND_ADDRESS_NO_PORT, &1);
            }
            bind(&socket, &source)
                .with_context(|| format!("cannot bind flow {flow} to {source}"))?;
        }
        Ok(socket)
    }

    /// Returns whether the connection is established; if not, it is on its way.
    #[inline(always)]
    pub fn connect(&self, socket: BorrowedFd, flow: usize) -> Result<bool, Errno> {
        match connect(socket, &self.destination(flow)) {
            Ok(()) | Err(Errno::ISCONN) => Ok(true),
            Err(Errno::INPROGRESS | Errno::ALREADY | Errno::INTR) => Ok(false),
            Err(error) => Err(error),
        }
    }

    fn source(&self, flow: usize) -> Option<SocketAddr> {
        let local = self.locals.get(flow % self.locals.len().max(1)).copied();
        let Some(first_port) = self.settings.addresses.source_port else {
            return local;
        };
        let any: IpAddr = if self.server.is_ipv4() {
            Ipv4Addr::UNSPECIFIED.into()
        } else {
            Ipv6Addr::UNSPECIFIED.into()
        };
        let mut source = local.unwrap_or((any, 0).into());
        source.set_port(first_port + flow as u16);
        Some(source)
    }
}
