//! What each program does with its data sockets.

mod acceptor;
mod exchange;
mod lockstep;
mod schedule;
mod stream;
mod tcp_rr_client;
mod tcp_rr_server;
mod tcp_stream;
mod timetable;
mod udp_rr_client;
mod udp_rr_server;
mod udp_stream;
mod uring_client;
mod uring_exchange;
mod uring_server;

use std::ops::Range;
use std::os::fd::{AsFd, OwnedFd};
use std::sync::atomic::Ordering::Relaxed;

use anyhow::{Context, Result};
use rustix::io::Errno;
use rustix::net::SocketFlags;

use crate::engine::{Link, Worker, Workload};
use crate::os::signals;
use crate::program::Program;
use crate::settings::Settings;
use crate::socket::Dialer;

pub fn client(settings: &Settings, dialer: &Dialer, thread: usize) -> Box<dyn Workload> {
    let routes = Routes { dialer: dialer.clone(), thread, flows: settings.flows_of(thread) };
    match settings.program {
        Program::TcpRr if settings.io_uring => {
            Box::new(uring_client::Client::new(settings, routes))
        }
        Program::TcpRr | Program::TcpCrr => Box::new(tcp_rr_client::Client::new(settings, routes)),
        Program::UdpRr => Box::new(udp_rr_client::Client::new(settings, routes)),
        Program::TcpStream => Box::new(tcp_stream::Streams::client(settings, routes)),
        Program::UdpStream => Box::new(udp_stream::Sender::new(settings, routes)),
    }
}

/// `sockets` are the thread's, one for each data port; UDP has one port.
pub fn server(settings: &Settings, mut sockets: Vec<OwnedFd>) -> Box<dyn Workload> {
    match settings.program {
        Program::TcpRr if settings.io_uring => Box::new(uring_server::Server::new(sockets)),
        Program::TcpRr | Program::TcpCrr => Box::new(tcp_rr_server::Server::new(settings, sockets)),
        Program::UdpRr => Box::new(udp_rr_server::Server::new(settings, sockets.remove(0))),
        Program::TcpStream => Box::new(tcp_stream::Streams::server(settings, sockets)),
        Program::UdpStream => Box::new(udp_stream::Receiver::new(settings, sockets.remove(0))),
    }
}

/// One client thread's flows, numbered from 0.
struct Routes {
    dialer: Dialer,
    thread: usize,
    flows: Range<usize>,
}

impl Routes {
    fn len(&self) -> usize {
        self.flows.len()
    }

    /// Opens every flow, unless the test is called off meanwhile.
    fn connect_all(&self, worker: &mut Worker) -> Result<Vec<Link>> {
        let waits = !worker.settings.socket.async_connect;
        let mut links = Vec::with_capacity(self.len());
        for flow in self.flows.clone() {
            let socket = self
                .dialer
                .open(flow, if waits { SocketFlags::empty() } else { SocketFlags::NONBLOCK })?;
            let connect = || {
                self.dialer
                    .connect(socket.as_fd(), flow)
                    .with_context(|| self.describe(links.len()))
            };
            while !connect()? && waits && !worker.shared.stopping() {}
            if worker.shared.stopping() {
                break;
            }
            links.push(socket.into());
            announce_flow(worker);
        }
        Ok(links)
    }

    fn describe(&self, flow: usize) -> String {
        let flow = self.flows.start + flow;
        format!("flow {flow} to {} failed", self.dialer.destination(flow))
    }
}

/// Counts a client's flow as ready. The last one lets the test start.
fn announce_flow(worker: &mut Worker) {
    worker.meter.add_flow();
    if worker.shared.open_flows.fetch_add(1, Relaxed) + 1 == worker.settings.flows as u64 {
        signals::ring();
    }
}

/// Whether the call should simply be made again later. A send that opens a Fast Open connection
/// says EINPROGRESS.
#[inline]
fn not_yet(error: Errno) -> bool {
    matches!(error, Errno::AGAIN | Errno::INTR | Errno::INPROGRESS)
}
