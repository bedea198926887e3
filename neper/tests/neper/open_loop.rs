//! `--rate`: what a stalled server does to the latency.

use std::thread::sleep;
use std::time::Duration;

use rustix::process::Signal;

use crate::harness::{End, Report, Rig, eventually, has_io_uring, neper};

/// Without the lines of `--iostat-ms`.
fn figures(client: End) -> Report {
    let mut report = client.succeeds();
    let lines = report.stdout.lines().filter(|line| !line.starts_with("t="));
    report.stdout = lines.collect::<Vec<_>>().join("\n");
    report
}

/// Stops the server for at least a second, in a test that lasts until it has caught up.
fn stalled(program: &'static str, flags: &str) -> Vec<f64> {
    let rig = Rig::new(program);
    let server = rig.server("");
    let client = rig.client(&format!("-l 600 --iostat-ms 30 --log-rtt=rtt.csv {flags}"));
    client.await_traffic();
    server.freeze();
    sleep(Duration::from_secs(1));
    server.signal(Signal::CONT);
    let received = || -> u64 {
        let count =
            |line: &str| line.split_once("RX:")?.1.split_whitespace().next()?.parse::<u64>().ok();
        client.stdout().lines().filter_map(count).sum()
    };
    let so_far = received();
    eventually("the backlog to clear", || (received() >= so_far + 250).then_some(()));
    client.signal(Signal::TERM);
    let (client, latencies) = (figures(client), rig.column("rtt.csv", "rtt"));
    assert!(client.number("latency_max") > 0.9, "{client:?}");
    latencies
}

#[test]
fn a_stall_delays_every_request_that_was_due_and_a_closed_loop_hides_it() {
    let mut cases = vec![
        ("tcp_rr", "-D 5ms"),
        ("tcp_rr", "--rate 200"),
        ("tcp_crr", "--rate 200"),
        ("udp_rr", "--rate 200 -F 4 -T 2"),
    ];
    cases.extend(has_io_uring().then_some(("tcp_rr", "--rate 200 -F 3 --io-uring")));
    std::thread::scope(|scope| {
        for (program, flags) in cases {
            scope.spawn(move || {
                let slow = stalled(program, flags).into_iter().filter(|&rtt| rtt > 0.5).count();
                // 100 were due in the stall's first half. A busy machine can only add to either.
                let expected = if flags.contains("--rate") { slow >= 90 } else { slow <= 10 };
                assert!(expected, "{program} {flags}: {slow} took over half a second");
            });
        }
    });
}

#[test]
fn requests_that_are_unanswered_at_the_end_count() {
    let rig = Rig::new("tcp_rr");
    let server = rig.server("");
    let client = rig.client("-l 600 --rate 1000 --iostat-ms 30 -p 99");
    client.await_traffic();
    server.freeze();
    sleep(Duration::from_secs(1));
    client.signal(Signal::TERM);
    // The flow has stopped once DONE is on its way, and the client has closed its half.
    let half_closed = |line: &str| {
        let fields: Vec<_> = line.split_whitespace().collect();
        fields[1].ends_with(&format!(":{:04X}", rig.control)) && fields[3] == "08"
    };
    let table = || std::fs::read_to_string("/proc/net/tcp").unwrap();
    eventually("DONE", || table().lines().any(half_closed).then_some(()));
    server.signal(Signal::CONT);
    let client = figures(client);
    let [due, answered, unanswered] =
        ["requests_due", "num_transactions", "requests_unanswered"].map(|key| client.number(key));
    assert!(unanswered > 900.0 && due == answered + unanswered, "{client:?}");
    assert!(client.number("latency_p99") > 0.5, "{client:?}");
}

#[test]
fn requests_are_due_on_a_grid_and_go_round_the_flows() {
    let rig = Rig::new("tcp_rr");
    let (_, client) = rig.run("", "-l -200 -F 4 --rate 1000 --warmup 0.1 --log-rtt=rtt.csv");
    assert_eq!(["requests_due", "requests_unanswered"].map(|key| client.text(key)), ["200", "0"]);
    let ends = rig.column("rtt.csv", "timestamp").into_iter().zip(rig.column("rtt.csv", "rtt"));
    let mut due: Vec<_> = ends.map(|(end, rtt)| end - rtt).collect();
    due.sort_by(f64::total_cmp);
    assert!(due.windows(2).all(|pair| (pair[1] - pair[0] - 0.001).abs() < 1e-8), "{due:?}");
    let flows = rig.column("rtt.csv", "flow_id");
    assert!((0..4).all(|flow| flows.contains(&f64::from(flow))));
}

#[test]
fn other_pacing_is_refused() {
    neper("tcp_rr -nc --rate 5 -D 1ms").fails(&["--rate", "--delay"]);
    neper("tcp_rr -nc --rate 5 --noburst 1ms").fails(&["--rate", "--noburst"]);
}
