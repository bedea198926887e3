//! Both ends in one process.

use std::process::Command;
use std::time::Duration;

use rustix::process::Signal;
use serde_json::Value;

use crate::harness::{End, NEPER, PROGRAMS, eventually, has_tool, neper};

fn json(arguments: &str) -> Value {
    serde_json::from_str(&neper(&format!("{arguments} --json")).succeeds().stdout).unwrap()
}

#[test]
fn fixed_work_is_done_exactly_and_nothing_is_lost() {
    for (flags, key, expected) in [
        ("tcp_rr", "num_transactions", 999),
        ("tcp_rr -F 6 -T 2 --num-ports 3 -Q 70000", "num_transactions", 999),
        ("tcp_crr", "num_transactions", 999),
        ("udp_rr", "num_transactions", 999),
        ("tcp_stream", "bytes_sent", 999 * 16384),
        ("udp_stream", "datagrams_received", 999),
        ("udp_stream -B 1", "datagrams_received", 999),
        ("udp_stream -B 65507", "datagrams_received", 999),
        ("udp_stream --rcvbuf 5000", "datagrams_received", 999),
    ] {
        assert_eq!(json(&format!("{flags} --loopback -l -999"))[key], expected, "{flags}");
    }
}

#[test]
fn the_server_mirrors_the_clients_directions() {
    let cases = [("", false, true), ("-r", true, true), ("-M", true, false)];
    let runs = cases.map(|case| neper(&format!("tcp_stream --loopback -l 1 -D 1ms {}", case.0)));
    for (run, (flags, local, remote)) in runs.into_iter().zip(cases) {
        let report = run.succeeds();
        let moved = ["local_throughput", "remote_throughput"].map(|key| report.number(key) > 0.0);
        assert_eq!(moved, [local, remote], "{flags}");
    }
}

#[test]
fn what_cannot_be_done_is_refused() {
    for (arguments, word) in [
        ("tcp_rr -H 192.0.2.1", "--host"),
        ("tcp_rr --persist", "--persist"),
        ("tcp_rr --num-clients 2", "--num-clients"),
        ("tcp_stream -l -5 -F 2", "one blocking flow"),
        ("tcp_stream -l -5 -M", "one blocking flow"),
        ("udp_stream -l -5 --batch 2", "one blocking flow"),
    ] {
        neper(&format!("{arguments} --loopback -n")).fails(&[word]);
    }
}

#[test]
fn a_pause_does_not_change_the_instruction_count() {
    if !has_tool("valgrind", &["--version"]) {
        return;
    }
    let folder = tempfile::tempdir().unwrap();
    let start = |program| {
        let mut command = Command::new("valgrind");
        command.args(["--tool=cachegrind", "--cache-sim=no", "--cachegrind-out-file=/dev/null"]);
        command.args([NEPER, program, "--loopback", "-l", "-8000", "--logtostderr"]);
        // Checks on the peer, and so resent requests, come at half of this.
        command.arg("--peer-timeout=120");
        End::start(command, folder.path())
    };
    let count = |end: End| -> f64 {
        let report = end.finish();
        assert_eq!(report.status, Some(0), "{report:?}");
        let total = report.stderr.split_once("refs:").unwrap().1.lines().next().unwrap();
        total.trim().replace(',', "").parse().unwrap()
    };
    for program in PROGRAMS {
        let (steady, paused) = (start(program), start(program));
        eventually("the test", || paused.stderr().contains("starting").then_some(()));
        paused.freeze();
        std::thread::sleep(Duration::from_millis(500));
        paused.signal(Signal::CONT);
        let (steady, paused) = (count(steady), count(paused));
        assert!((paused / steady - 1.0).abs() < 0.002, "{program}: {steady} and {paused}");
    }
}
