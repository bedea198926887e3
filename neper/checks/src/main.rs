//! Runs the shipped programs on their target, over loopback.
//!
//! `workloads` runs all five against themselves. `host-build` runs them against the host's build,
//! in both roles.

use std::collections::HashMap;
use std::net::{TcpListener, UdpSocket};
use std::path::Path;
use std::process::{Child, Command, ExitCode, Stdio};
use std::thread;

const TRANSACTIONS: f64 = 200.0;

/// A program and the flags of both its ends.
const CASES: &[(&str, &str)] = &[
    ("tcp_rr", "-l -200 -Q 100 -R 70000 -p 50,99"),
    ("tcp_rr", "-l -200 -T 2 -F 5 -U -D 100us -p 50,99"),
    ("tcp_crr", "-l -200 -p 50,99"),
    ("udp_rr", "-l -200 -F 2 -Q 1000 -R 10 -p 50,99"),
    ("tcp_stream", "-l 1 -D 200us"),
    ("udp_stream", "-l 1 -D 1ms --batch 4 --loss-stats"),
];

type Launcher = fn(&str) -> Command;
type Report = HashMap<String, String>;

fn main() -> ExitCode {
    let pairs: &[(Launcher, Launcher)] = match std::env::args().nth(1).as_deref() {
        Some("workloads") => &[(shipped, shipped)],
        Some("host-build") => &[(shipped, host), (host, shipped)],
        _ => {
            eprintln!("usage: tierone-neper-checks workloads|host-build");
            return ExitCode::from(2);
        }
    };
    let runs: Vec<_> =
        pairs.iter().flat_map(|pair| CASES.iter().map(move |case| (pair, case))).collect();
    let ports = free_ports(2 * runs.len());
    // Side by side, since a stream takes at least a second. A failure panics the scope.
    thread::scope(|scope| {
        for ((&(server, client), &(program, flags)), ports) in runs.into_iter().zip(ports.chunks(2))
        {
            scope.spawn(move || {
                let flags = format!("{flags} -H 127.0.0.1 -C {} -P {} -s 60", ports[0], ports[1]);
                let server = start(server(program), &flags);
                let client = start(client(program), &format!("-c {flags}"));
                let (client, server) = (finish(client, program), finish(server, program));
                judge(program, &server, &client);
                println!("{program} {flags}: ok");
            });
        }
    });
    io_uring_works_or_says_why_not();
    ExitCode::SUCCESS
}

/// qemu-user has no io_uring, and many containers forbid it.
fn io_uring_works_or_says_why_not() {
    let child = start(shipped("tcp_rr"), "--loopback --io-uring -F 4 -l -200 -s 60");
    let output = child.wait_with_output().expect("the child was started here");
    let (stdout, stderr) =
        (String::from_utf8_lossy(&output.stdout), String::from_utf8_lossy(&output.stderr));
    match output.status.code() {
        Some(0) if stdout.contains("num_transactions=200\n") => println!("--io-uring: ok"),
        Some(1) if stderr.contains("cannot use --io-uring") => print!("not run: {stderr}"),
        _ => panic!("tcp_rr --io-uring: {}\n{stdout}{stderr}", output.status),
    }
}

fn shipped(program: &str) -> Command {
    tierone_testkit::command(tierone_testkit::shipped(&format!("bin/{program}")))
}

fn host(program: &str) -> Command {
    let Some(build) = tierone_testkit::host_build() else {
        tierone_testkit::skip("there is no host build")
    };
    Command::new(build.join(Path::new("bin").join(program)))
}

/// Ports below the ephemeral range, which no outgoing connection takes before the servers do.
fn free_ports(count: usize) -> Vec<u16> {
    let first = 20_000 + (std::process::id() % 300) as u16 * 32;
    let free = |&port: &u16| {
        TcpListener::bind(("127.0.0.1", port)).is_ok()
            && UdpSocket::bind(("127.0.0.1", port)).is_ok()
    };
    (first..).filter(free).take(count).collect()
}

fn start(mut command: Command, flags: &str) -> Child {
    command.args(flags.split(' ')).stdout(Stdio::piped()).stderr(Stdio::piped());
    command.spawn().unwrap_or_else(|error| panic!("cannot start {command:?}: {error}"))
}

fn finish(child: Child, program: &str) -> Report {
    let output = child.wait_with_output().expect("the child was started here");
    let (stdout, stderr) =
        (String::from_utf8_lossy(&output.stdout), String::from_utf8_lossy(&output.stderr));
    assert!(output.status.success() && stderr.is_empty(), "{program}: {}\n{stderr}", output.status);
    let pair = |line: &str| match line.split('=').collect::<Vec<_>>()[..] {
        [key, value] => (key.to_owned(), value.to_owned()),
        _ => panic!("{program} printed `{line}`"),
    };
    stdout.lines().map(pair).collect()
}

fn judge(program: &str, server: &Report, client: &Report) {
    let number = |report: &Report, key: &str| -> f64 {
        let value = report.get(key).and_then(|value| value.parse().ok());
        value.unwrap_or_else(|| panic!("{program} has no number for {key} in {report:?}"))
    };
    assert_eq!(
        number(server, "remote_throughput"),
        number(client, "local_throughput"),
        "{program}"
    );
    assert_eq!(
        number(client, "remote_throughput"),
        number(server, "local_throughput"),
        "{program}"
    );
    if program.ends_with("stream") {
        assert!(number(server, "throughput") > 0.0, "{program}: {server:?}");
    } else {
        assert_eq!(number(client, "num_transactions"), TRANSACTIONS, "{program}");
        let latencies =
            ["min", "p50", "p99", "max"].map(|name| number(client, &format!("latency_{name}")));
        assert!(latencies[0] > 0.0 && latencies.is_sorted(), "{program}: {latencies:?}");
    }
    match program {
        "tcp_rr" => assert_eq!(number(server, "num_transactions"), TRANSACTIONS),
        "udp_stream" => {
            assert_eq!(number(client, "datagrams_received"), number(server, "datagrams_received"))
        }
        _ => {}
    }
    if number(client, "pin_cpu") == 1.0 {
        assert!(number(client, "allowed_core_num") >= 1.0, "{program}");
    }
}
