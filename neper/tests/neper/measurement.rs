//! What a test that succeeds reports.

use std::collections::{HashMap, HashSet};

use crate::harness::{NEPER, Report, Rig, has_tool};

const USAGE: &str = "invalid_secret_count time_start utime_start utime_end stime_start stime_end maxrss_start \
    maxrss_end minflt_start minflt_end majflt_start majflt_end nvcsw_start nvcsw_end nivcsw_start nivcsw_end";
const LATENCY: &str = "latency_min latency_max latency_mean latency_stddev";
const RATE: &str = "num_samples time_end correlation_coefficient throughput";

fn result_keys(report: &Report) -> String {
    let keys = report.keys().join(" ");
    keys.split_once(USAGE)
        .unwrap()
        .1
        .split_once("local_throughput remote_throughput")
        .unwrap()
        .0
        .trim()
        .to_owned()
}

#[test]
fn each_end_prints_the_originals_keys() {
    let (served, streamed) =
        (format!("num_transactions {LATENCY} {RATE}"), format!("{RATE} throughput_units"));
    let asked = format!(
        "num_transactions rtt_transactions_logged {LATENCY} latency_p50 latency_p99.9 {RATE}"
    );
    let rr = "-l -20 -p 50,99.9 --log-rtt";
    for (program, flags, server_keys, client_keys) in [
        ("tcp_rr", rr, &*served, &*asked),
        ("udp_rr", rr, &served, &asked),
        ("tcp_crr", rr, "", &asked),
        ("tcp_stream", "-l 1 -D 1ms", &streamed, ""),
        ("udp_stream", "-l 1 -D 20ms", &streamed, ""),
    ] {
        let (server, client) = Rig::new(program).run("", flags);
        assert_eq!((&*result_keys(&server), &*result_keys(&client)), (server_keys, client_keys));
        if program != "udp_rr" {
            assert_eq!(
                [server.keys().pop(), client.keys().pop()],
                [Some("remote_throughput"); 2],
                "{program}"
            );
        }
    }
}

#[test]
fn totals_and_latency_cover_every_transaction() {
    for program in ["tcp_rr", "tcp_crr", "udp_rr"] {
        for flags in ["-F 1", "-F 4", "-F 7 -T 3", "-F 2 -T 2"] {
            let rig = Rig::new(program);
            let (server, client) =
                rig.run("-T 2", &format!("-l -1000 --log-rtt=rtt.csv -p 100 {flags}"));
            assert_eq!(client.text("num_transactions"), "1000", "{program} {flags}");
            if program == "tcp_rr" {
                assert_eq!(server.text("num_transactions"), "1000", "{flags}");
            }
            let rtts = rig.column("rtt.csv", "rtt");
            assert_eq!(rtts.len(), 1000);
            assert!(
                (rtts.iter().sum::<f64>() / 1000.0 - client.number("latency_mean")).abs() < 2e-9
            );
            assert_eq!(rtts.into_iter().fold(0.0, f64::max), client.number("latency_max"));
            assert_eq!(client.text("latency_p100"), client.text("latency_max"));
        }
    }
}

#[test]
fn one_transaction_has_plain_figures() {
    let rig = Rig::new("tcp_rr");
    let (_, client) = rig.run("", "-l -1 -F 2 -p 0,50,100 -A --log-rtt");
    for key in ["max", "mean", "p0", "p50", "p100"] {
        assert_eq!(client.text(&format!("latency_{key}")), client.text("latency_min"));
    }
    assert!(!(client.stdout + &rig.read("samples.csv")).to_lowercase().contains("nan"));
    let log = rig.read("rtt_samples.txt");
    assert!(log.starts_with("      timestamp  thread_id    flow_id          rtt\n    0.000000000          0          0 "), "{log}");
}

#[test]
fn no_transaction_is_a_failure_with_plain_figures() {
    let rig = Rig::new("tcp_rr");
    let server = rig.server("-p 50");
    let mut control = crate::protocol::greet(&rig);
    std::io::Write::write_all(&mut control, &crate::protocol::message("", 3, [0; 3], 0)).unwrap();
    let report = server.finish();
    assert_eq!((report.status, &*report.stderr), (Some(255), "neper: nothing was measured\n"));
    assert_eq!(
        ["latency_min", "latency_p50", "throughput", "correlation_coefficient"]
            .map(|key| report.number(key)),
        [0.0; 4]
    );
}

#[test]
fn samples_give_each_flow_its_own_rate_and_cpu_time() {
    let rig = Rig::new("tcp_rr");
    // The server's shorter -l must not limit how many samples it can hold.
    let (server, client) = rig.run("-l 1 -Aserver.csv", "-l 2 -F 3 -D 1ms -p 50 -Aclient.csv");
    assert!(rig.read("client.csv").starts_with(
        "tid,flow_id,time,transactions,transactions/s,utime,stime,maxrss,minflt,majflt,nvcsw,nivcsw,\
         latency_min,latency_mean,latency_max,latency_stddev,latency_p50\n"
    ));
    for (file, report) in [("server.csv", server), ("client.csv", client)] {
        let [flows, times, counts, rates, user, system] =
            ["flow_id", "time", "transactions", "transactions/s", "utime", "stime"]
                .map(|name| rig.column(file, name));
        assert_eq!(times.len() as f64, report.number("num_samples"));
        assert!(times.is_sorted_by(|time, next| time < next), "scripts divide by the gaps");
        assert!(times[times.len() - 1] - times[0] > 1.2);
        let mut last = HashMap::new();
        for row in 0..times.len() {
            let Some(before) = last
                .insert(flows[row] as u32, row)
                .filter(|&before| times[row] - times[before] > 0.11)
            else {
                continue;
            };
            let rate = (counts[row] - counts[before]) / (times[row] - times[before]);
            assert!((rates[row] - rate).abs() < 1.0, "{} for {rate}", rates[row]);
            assert!(user[row] + system[row] > user[before] + system[before]);
        }
        assert_eq!(
            last.values().map(|&row| counts[row]).sum::<f64>(),
            report.number("num_transactions")
        );
    }
}

#[test]
fn the_tcp_crr_server_writes_samples_and_still_has_no_throughput() {
    for flows in [1, 5] {
        let rig = Rig::new("tcp_crr");
        let (server, client) = rig.run("-Aserver.csv", &format!("-l -300 -F {flows}"));
        let counts = rig.column("server.csv", "transactions");
        assert_eq!((counts[0], counts[counts.len() - 1]), (1.0, 300.0));
        assert_eq!((&*result_keys(&server), client.text("remote_throughput")), ("", "0"));
    }
}

#[test]
fn sizes_may_exceed_the_buffer() {
    for (program, flags) in [
        ("udp_rr", "-Q 5000 -R 9000 -B 100"),
        ("tcp_rr", "-Q 9000000 -R 7000000"),
        ("tcp_crr", "-Q 5000 -R 7000000 -B 1000"),
    ] {
        for mode in ["", "--nonblocking"] {
            let (_, client) =
                Rig::new(program).run(&format!("{flags} {mode}"), &format!("-l -3 {flags} {mode}"));
            assert_eq!(client.text("num_transactions"), "3");
        }
    }
}

#[test]
fn counted_and_edge_triggered_tests_end() {
    for program in ["tcp_rr", "udp_rr"] {
        let (_, client) = Rig::new(program).run("", "-l -100 -D 1ms -F 2");
        assert_eq!(client.text("num_transactions"), "100");
    }
    for program in ["udp_stream", "tcp_stream"] {
        let (server, _) = Rig::new(program).run("-E -l 1", "-E -l 1 -F 2");
        assert!(server.number("num_samples") > 2.0 && server.number("throughput") > 0.0);
    }
}

#[test]
fn noburst_keeps_requests_apart() {
    let rig = Rig::new("tcp_rr");
    rig.run("", "-l -400 -F 8 -T 2 --noburst 100us --log-rtt=rtt.csv");
    let ends = rig.column("rtt.csv", "timestamp");
    // The log cannot show a time before the first completion.
    let mut starts: Vec<_> = ends
        .iter()
        .zip(rig.column("rtt.csv", "rtt"))
        .filter(|(end, _)| **end > 0.0)
        .map(|(end, rtt)| end - rtt)
        .collect();
    starts.sort_by(f64::total_cmp);
    assert!(
        starts.len() > 300 && starts.windows(2).all(|pair| pair[1] - pair[0] > 74e-6),
        "{starts:?}"
    );
}

#[test]
fn streams_flow_in_the_directions_asked_for() {
    for (flags, to_server, to_client) in
        [("-M", false, true), ("-rw", true, true), ("--split-bidir", true, true)]
    {
        let flags = format!("{flags} -l 1 -m 80Mb --json");
        let (server, client) = Rig::new("tcp_stream").run(&flags, &flags);
        for (report, reads) in [(server, to_server), (client, to_client)] {
            let report: serde_json::Value = serde_json::from_str(&report.stdout).unwrap();
            let bytes = report["bytes_received"].as_u64().unwrap();
            assert!(if reads { bytes > 200_000 } else { bytes == 0 }, "{flags}: {bytes}");
            // The original would pace at 84 MB/s.
            assert!(report["throughput"].as_f64().unwrap_or(0.0) < 300.0, "{report}");
        }
    }
}

#[test]
fn a_server_sums_its_clients() {
    let rig = Rig::new("tcp_rr");
    // The first client waits for its BYE longer than it would trust a silent server.
    let server = rig.server("--num-clients 2");
    let clients = [rig.client("-l -100 --peer-timeout 3"), rig.client("-l -200 --wait-start 4")];
    let rates = clients.map(|client| client.succeeds().number("local_throughput"));
    let server = server.succeeds();
    assert_eq!(
        (server.number("remote_throughput"), server.number("num_transactions")),
        (rates[0] + rates[1], 300.0)
    );
}

#[test]
fn a_nonblocking_server_sleeps() {
    let (server, _) = Rig::new("tcp_rr").run("--nonblocking", "-l 1 -D 100ms");
    assert!(server.number("utime_end") + server.number("stime_end") < 0.2, "{server:?}");
}

#[test]
fn transactions_allocate_nothing() {
    if !has_tool("valgrind", &["--version"]) {
        return;
    }
    for (program, flows) in [("tcp_rr", 1), ("tcp_crr", 4), ("udp_rr", 4)] {
        let rig = Rig::new(program);
        let launcher = ["valgrind", "--undef-value-errors=no", NEPER, "{}", "--peer-timeout=60"];
        let server = rig.launch_server(&launcher, "");
        let client = rig.launch(&launcher, &format!("-c -l -2000 -p 50 -F {flows}"));
        for report in [client.finish(), server.finish()] {
            let count = report
                .stderr
                .split_once("total heap usage: ")
                .unwrap()
                .1
                .split(' ')
                .next()
                .unwrap();
            // Starting up and reporting take about a thousand.
            assert!(
                report.status == Some(0) && count.replace(',', "").parse::<u32>().unwrap() < 2000,
                "{}",
                report.stderr
            );
        }
    }
}

#[test]
fn the_flags_of_public_harnesses_work() {
    let (_, client) = Rig::new("tcp_rr")
        .run("-T 2 -F 500 -Q 9 -R 9 -l 1", "-T 2 -F 500 -Q 9 -R 9 -p 50,90,99 -l 1");
    assert!(
        ["latency_p50", "latency_p99", "latency_max"].map(|key| client.number(key)).is_sorted()
    );
    let scanner =
        "-rw --skip-rx-copy --num-threads=2 --num-flows=8 --suicide-length=600 --test-length=1";
    let (server, client) = Rig::new("tcp_stream").run(scanner, scanner);
    for key in ["local_throughput=", "remote_throughput="] {
        for report in [&server, &client] {
            let first_match = report.stdout.split_once(key).unwrap().1.lines().next().unwrap();
            assert!(first_match.parse::<u64>().unwrap() > 0);
        }
    }
}

#[test]
fn udp_flows_that_overflow_the_server_all_go_on() {
    let rig = Rig::new("udp_rr");
    let (_, client) = rig.run("--rcvbuf 20000", "-F 300 -l -1500 -A");
    assert_eq!(client.text("num_transactions"), "1500");
    let flows: HashSet<_> =
        rig.column("samples.csv", "flow_id").into_iter().map(|flow| flow as u32).collect();
    assert_eq!(flows.len(), 300);
}
