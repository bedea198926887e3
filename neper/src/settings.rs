//! What one end of a test was asked to do, checked and typed. Times are in nanoseconds.

use std::path::PathBuf;

use crate::os::clock::{MILLISECOND, SECOND};
use crate::program::Program;
use crate::units::Scale;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Length {
    Seconds(u64),
    Transactions(u64),
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Family {
    Any,
    V4,
    V6,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Pinning {
    None,
    Cpu,
    Node,
}

#[derive(Clone, Copy, Debug)]
pub struct Repeats {
    pub most: usize,
    /// The half-width of the interval that ends them early, as a share of the mean.
    pub precision: Option<f64>,
}

#[derive(Debug)]
pub struct Settings {
    pub program: Program,
    pub client: bool,
    pub magic: u32,
    pub threads: usize,
    pub flows: usize,
    pub clients: usize,
    pub max_events: usize,
    pub pinning: Pinning,
    pub nonblocking: bool,
    pub io_uring: bool,
    pub repeats: Option<Repeats>,
    pub persist: bool,
    /// Whether both ends are in this process.
    pub loopback: bool,
    /// The other end of a `--loopback` client.
    pub own_server: Option<Box<Settings>>,
    pub dry_run: bool,
    pub length: Length,
    pub wait_start: u64,
    pub warmup: u64,
    pub suicide: u64,
    pub connect_timeout: u64,
    pub peer_timeout: u64,
    pub addresses: Addresses,
    pub socket: SocketOptions,
    pub traffic: Traffic,
    pub reporting: Reporting,
}

#[derive(Debug)]
pub struct Addresses {
    pub family: Family,
    pub host: Option<String>,
    pub local_hosts: Vec<String>,
    pub control_port: u16,
    pub port: u16,
    pub ports: u16,
    pub source_port: Option<u16>,
    pub backlog: i32,
}

/// Options of data sockets. Zero leaves the kernel's default.
#[derive(Debug)]
pub struct SocketOptions {
    pub debug: bool,
    pub freebind: bool,
    pub reuse_address: bool,
    pub time_wait: bool,
    pub async_connect: bool,
    pub fast_open: bool,
    pub no_delay: bool,
    pub congestion_control: Option<String>,
    pub pacing_rate: u64,
    pub mark: u32,
    pub tx_delay_us: u32,
    pub send_buffer: u32,
    pub receive_buffer: u32,
    pub busy_poll_us: u32,
}

#[derive(Debug)]
pub struct Traffic {
    pub request_size: usize,
    pub response_size: usize,
    pub buffer_size: usize,
    pub delay: u64,
    pub request_gap: u64,
    /// Requests a second in an open loop; zero is a closed one.
    pub rate: u64,
    /// Zero follows the round-trip time.
    pub loss_timeout: u64,
    pub reads: bool,
    pub writes: bool,
    pub split: bool,
    pub cork: bool,
    pub edge_triggered: bool,
    pub skip_rx_copy: bool,
    pub rx_zerocopy: bool,
    pub tx_zerocopy: bool,
    pub batch: usize,
    pub gso_segments: usize,
    pub gro: bool,
}

#[derive(Debug)]
pub struct Reporting {
    pub interval: u64,
    pub percentiles: Vec<f64>,
    pub scale: Scale,
    pub samples_file: Option<PathBuf>,
    pub rtt_file: Option<PathBuf>,
    pub rtts_per_flow: u32,
    pub machine_stime: bool,
    pub iostat_period: u64,
    pub verbose: bool,
    pub json: bool,
    pub live: bool,
    pub cpu_cost: bool,
    pub tcp_info: bool,
    pub loss_stats: bool,
}

impl Settings {
    /// Whether this end takes samples and has a throughput of its own.
    pub fn measures(&self) -> bool {
        match self.program {
            Program::TcpRr | Program::UdpRr => true,
            Program::TcpCrr => self.client,
            Program::TcpStream | Program::UdpStream => self.traffic.reads,
        }
    }

    /// The `tcp_crr` server has no throughput to print, but can say when it answered.
    pub fn takes_samples(&self) -> bool {
        self.measures() || self.program == Program::TcpCrr && self.reporting.samples_file.is_some()
    }

    /// Whether the work is fixed. Nothing is then done by the clock that can be left undone, so
    /// that a slow run executes the same instructions as a fast one.
    pub fn fixed_work(&self) -> bool {
        self.loopback && matches!(self.length, Length::Transactions(_))
    }

    /// The number of sends after which a stream ends.
    pub fn counted_sends(&self) -> Option<u64> {
        match self.length {
            Length::Transactions(count) if self.program.is_stream() => Some(count),
            _ => None,
        }
    }

    pub fn measures_latency(&self) -> bool {
        self.client && !self.program.is_stream()
    }

    /// Whether the flags leave a thread with one flow free to use blocking calls.
    pub fn may_block(&self) -> bool {
        let (socket, traffic) = (&self.socket, &self.traffic);
        let nonblocking_sockets = match self.program {
            // `tcp_crr` says so only because the original knows no other way.
            Program::TcpCrr => socket.time_wait,
            _ => socket.async_connect,
        };
        let timed = !self.program.is_stream()
            && traffic.delay + traffic.request_gap + traffic.loss_timeout + traffic.rate > 0;
        let wants_events = traffic.edge_triggered
            || traffic.tx_zerocopy
            || traffic.rx_zerocopy
            || socket.busy_poll_us > 0;
        !(self.nonblocking || wants_events || self.client && (nonblocking_sockets || timed))
    }

    /// The time between a flow's samples: short tests get more of them than `--interval` gives.
    pub fn sample_period(&self) -> u64 {
        match self.length {
            Length::Seconds(seconds) if seconds * SECOND / self.reporting.interval >= 5 => {
                self.reporting.interval
            }
            _ if self.fixed_work() && self.reporting.samples_file.is_none() => 3600 * SECOND,
            _ => 200 * MILLISECOND,
        }
    }

    /// The global numbers of a client thread's flows.
    pub fn flows_of(&self, thread: usize) -> std::ops::Range<usize> {
        let (each, spare) = (self.flows / self.threads, self.flows % self.threads);
        let first = thread * each + thread.min(spare);
        first..first + each + usize::from(thread < spare)
    }
}
