//! Every flag, once: parsing, help and the echo on stdout all read these tables.

use super::values::Kind::{self, *};
use crate::program::Program::{self, *};

pub struct Flag {
    pub name: &'static str,
    pub short: Option<char>,
    pub kind: Kind,
    /// As a user would type it; empty for a switch that is off or a text that is unset.
    pub default: &'static str,
    pub help: &'static str,
    /// Absent from google/neper's default build, so not echoed among its keys.
    pub extra: bool,
}

const fn flag(
    name: &'static str,
    short: char,
    kind: Kind,
    default: &'static str,
    help: &'static str,
) -> Flag {
    let short = if short == ' ' { None } else { Some(short) };
    Flag { name, short, kind, default, help, extra: false }
}

const fn extra(
    name: &'static str,
    short: char,
    kind: Kind,
    default: &'static str,
    help: &'static str,
) -> Flag {
    Flag { extra: true, ..flag(name, short, kind, default, help) }
}

pub fn of(program: Program) -> impl Iterator<Item = &'static Flag> {
    GROUPS
        .iter()
        .filter(move |(programs, _)| programs.contains(&program))
        .flat_map(|(_, flags)| *flags)
}

const INT_MAX: i64 = i32::MAX as i64;
const POSITIVE: Kind = Integer(1, INT_MAX);
const NATURAL: Kind = Integer(0, INT_MAX);
const WORD: Kind = Integer(i32::MIN as i64, u32::MAX as i64);
/// The payload of the largest IPv4 datagram.
pub const MAX_DATAGRAM: usize = 65507;

const MARK: &str = "SO_MARK of data sockets";
const ASYNC: &str = "Start the test without waiting for flows to connect";
const REUSE: &str = "Set SO_REUSEADDR on data sockets";
const PERIOD: &str = "Period between a flow's requests";
const SLEEP: &str = "Sleep this long after each send";

/// Stdout echoes a program's flags in the reverse of this order, and scripts rely on that.
#[rustfmt::skip]
const GROUPS: &[(&[Program], &[Flag])] = &[
    (Program::ALL, &[
        flag("magic", ' ', WORD, "42", "Tag of control messages; the same on both ends"),
        flag("maxevents", ' ', POSITIVE, "1000", "Most events taken by one epoll_wait"),
        flag("num-flows", 'F', Integer(1, 1 << 24), "1", "Client: flows, over all threads"),
        flag("num-threads", 'T', Integer(1, 1 << 16), "1", "Worker threads"),
        flag("num-clients", ' ', POSITIVE, "1", "Server: clients that take part in the test"),
        flag("listen-backlog", ' ', NATURAL, "128", "Server: backlog of each listener"),
        flag("suicide-length", 's', NATURAL, "0", "Exit with status 255 after this many seconds"),
        flag("source-port", ' ', Integer(-1, 65535), "-1", "Client: bind flow k to this port plus k"),
        flag("stime-use-proc", 'S', Switch, "", "Report the whole machine's system and interrupt time as stime"),
        flag("ipv4", '4', Switch, "", "Use IPv4"),
        flag("ipv6", '6', Switch, "", "Use IPv6; a server without -H then takes both families"),
        flag("client", 'c', Switch, "", "Be the client"),
        flag("debug", 'd', Switch, "", "Set SO_DEBUG on data sockets"),
        flag("dry-run", 'n', Switch, "", "Print the settings and exit"),
        flag("pin-cpu", 'U', Switch, "", "Pin each thread to one of the allowed CPUs"),
        flag("logtostderr", ' ', Switch, "", "Log the test's stages to stderr"),
        flag("nolog", ' ', Switch, "", "Log nothing, which is the default"),
        flag("nonblocking", ' ', Switch, "", "Wait in epoll even when a thread has a single flow"),
        flag("freebind", ' ', Switch, "", "Set IP_FREEBIND"),
        flag("interval", 'I', Interval, "1", "Seconds between a flow's samples"),
        flag("max-pacing-rate", 'm', Rate, "0", "SO_MAX_PACING_RATE of each flow: bytes/s, or a unit as in 80Mb"),
        flag("local-hosts", 'L', Text("LIST"), "", "Client: source addresses, separated by commas"),
        flag("host", 'H', Text("HOST"), "", "Client: the server (default loopback). Server: the address to bind (default all)"),
        flag("control-port", 'C', Text("PORT"), "12866", "The server's control port"),
        flag("port", 'P', Text("PORT"), "12867", "The server's first data port"),
        flag("all-samples", 'A', OptionalPath("samples.csv"), "", "Write every sample as CSV"),
        flag("time-wait", ' ', Switch, "", "Client: close with FIN instead of RST"),
        flag("iostat-ms", ' ', Unsigned, "0", "Client: print I/O counts every N milliseconds"),
        flag("wait-start", ' ', Unsigned, "0", "Client: seconds to wait between handshake and data"),
        extra("json", ' ', Switch, "", "Print one JSON object per test instead of key=value lines"),
        extra("live", ' ', Switch, "", "Print the rate every interval on stderr, if that is a terminal"),
        extra("warmup", ' ', Seconds, "0", "Run this long before measuring"),
        extra("persist", ' ', Switch, "", "Server: stay up for further tests"),
        extra("loopback", ' ', Switch, "", "Be the client of a server in this process, on free loopback ports"),
        extra("repeat", ' ', Integer(0, 1000), "0", "Client: run the test N times and summarize; the server needs --persist"),
        extra("precision", ' ', Percent, "0", "Client: repeat until the 95% interval is within this many percent"),
        extra("cpu-cost", ' ', Switch, "", "Report CPU time per transaction or byte"),
        extra("sndbuf", ' ', NATURAL, "0", "SO_SNDBUF of data sockets, in bytes"),
        extra("rcvbuf", ' ', NATURAL, "0", "SO_RCVBUF of data sockets, in bytes"),
        extra("busy-poll", ' ', NATURAL, "0", "Poll for N microseconds before sleeping, and set SO_BUSY_POLL"),
        extra("connect-timeout", ' ', Seconds, "30", "Client: keep trying to reach the server this long"),
        extra("peer-timeout", ' ', Seconds, "10", "Fail when the peer has been silent this long"),
    ]),
    (&[TcpRr, TcpCrr, TcpStream], &[
        flag("num-ports", ' ', Integer(1, 65535), "1", "Consecutive data ports"),
        flag("tcp-fastopen", 'X', Switch, "", "Use TCP Fast Open"),
        extra("pin-numa", 'N', Switch, "", "Pin each thread to a NUMA node, and steer connections to their node"),
        flag("tcp-tx-delay", 't', NATURAL, "0", "TCP_TX_DELAY, in microseconds"),
        flag("no-delay", ' ', Switch, "", "Set TCP_NODELAY"),
        flag("congestion-control", ' ', Text("NAME"), "", "TCP congestion control algorithm"),
        extra("tcp-info", ' ', Switch, "", "Report segments sent and retransmitted, from TCP_INFO"),
    ]),
    (&[TcpRr, TcpCrr, UdpRr], &[
        flag("request-size", 'Q', POSITIVE, "1", "Bytes in a request; the same on both ends"),
        flag("response-size", 'R', POSITIVE, "1", "Bytes in a response; the same on both ends"),
        flag("percentiles", 'p', Percentiles, "", "Latency percentiles to report, such as 50,99,99.9"),
        flag("test-length", 'l', Integer(-i64::MAX, INT_MAX), "10", "Seconds if positive, transactions if negative"),
        flag("buffer-size", 'B', POSITIVE, "65536", "Most bytes in one TCP send or receive"),
        flag("log-rtt", ' ', OptionalPath("rtt_samples.txt"), "", "Client: write each transaction's latency"),
        flag("logrtt-entries-per-flow", ' ', NATURAL, "10000", "Most latencies written for each flow"),
        flag("mark", 'M', WORD, "0", MARK),
        extra("rate", ' ', Integer(0, 100_000_000), "0", "Client: requests a second over all flows; latency runs from when each was due"),
    ]),
    (&[TcpStream, UdpStream], &[
        flag("test-length", 'l', Integer(-INT_MAX, INT_MAX), "10", "Seconds; with --loopback, sends if negative"),
        flag("edge-trigger", 'E', Switch, "", "Use edge-triggered epoll"),
        flag("reuseaddr", 'R', Switch, "", REUSE),
        flag("zerocopy", 'Z', Switch, "", "Send with MSG_ZEROCOPY"),
        flag("throughput-opt", ' ', Text("UNIT"), "Mb", "Unit of throughput, such as Gb, MiB or auto-b"),
    ]),
    (&[TcpRr], &[
        flag("delay", 'D', Nanoseconds, "0", PERIOD),
        flag("async-connect", ' ', Switch, "", ASYNC),
        flag("reuseaddr", ' ', Switch, "", REUSE),
        flag("noburst", ' ', Nanoseconds, "0", "Gap between requests, over all flows"),
        extra("io-uring", ' ', Switch, "", "Send and receive through io_uring (Linux 6.1)"),
    ]),
    (&[TcpCrr], &[
        flag("async-connect", ' ', Switch, "1", "Always on"),
    ]),
    (&[UdpRr], &[
        flag("delay", 'D', Nanoseconds, "0", PERIOD),
        extra("loss-timeout", ' ', Seconds, "0", "Client: resend an unanswered request after this long; 0 adapts"),
    ]),
    (&[TcpStream], &[
        flag("delay", 'D', Nanoseconds, "0", SLEEP),
        flag("buffer-size", 'B', POSITIVE, "16384", "Bytes in one send or receive"),
        flag("skip-rx-copy", ' ', Switch, "", "Discard received data with MSG_TRUNC"),
        flag("rx-zerocopy", 'z', Switch, "", "Receive by mapping pages (TCP_ZEROCOPY_RECEIVE)"),
        flag("enable-read", 'r', Switch, "", "Client: read too; the server needs -w"),
        flag("enable-write", 'w', Switch, "", "Server: write too; the client needs -r"),
        flag("split-bidir", ' ', Switch, "", "Send both ways, with a connection for each direction"),
        flag("enable-tcp-maerts", 'M', Switch, "", "Send from the server to the client only"),
        flag("async-connect", ' ', Switch, "", ASYNC),
        flag("no-cork", ' ', Switch, "", "Send without MSG_MORE"),
        flag("mark", ' ', WORD, "0", MARK),
    ]),
    (&[UdpStream], &[
        flag("delay", 'D', Nanoseconds, "0", SLEEP),
        flag("buffer-size", 'B', POSITIVE, "1400", "Bytes in a datagram"),
        flag("mark", 'M', WORD, "0", MARK),
        extra("batch", ' ', Integer(1, 1024), "1", "Messages in one sendmmsg or recvmmsg"),
        extra("gso", ' ', Integer(1, 64), "1", "Client: datagrams in one message (UDP_SEGMENT)"),
        extra("gro", ' ', Switch, "", "Server: receive coalesced datagrams (UDP_GRO)"),
    ]),
    (&[UdpRr, UdpStream], &[
        extra("loss-stats", ' ', Switch, "", "Report datagram counts even when none was lost"),
    ]),
];
