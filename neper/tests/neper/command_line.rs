//! Flags, and the keys that they are echoed as.

use std::fs;
use std::process::Command;

use crate::harness::{End, NEPER, PROGRAMS, Rig, neper};

const COMMON: &str = "wait_start=0 iostat_ms=0 time_wait=0 all_samples= port=12867 control_port=12866 host= \
    local_hosts= max_pacing_rate=0 interval=1.000000 freebind=0 nonblocking=0 nolog=0 logtostderr=0 pin_cpu=0 \
    dry_run=1 debug=0 client=0 ipv6=0 ipv4=0 stime_use_proc=0 source_port=-1 suicide_length=0 listen_backlog=128 \
    num_clients=1 num_threads=1 num_flows=1 maxevents=1000 magic=42 total_run_time=10";
const TCP: &str = "congestion_control= no_delay=0 tcp_tx_delay=0 tcp_fastopen=0 num_ports=1";
const RR: &str = "mark=0 logrtt_entries_per_flow=10000 log_rtt= buffer_size=65536 test_length=10 percentiles= \
    response_size=1 request_size=1";
const STREAM: &str =
    "delay=0 throughput_opt=Mb zerocopy=0 reuseaddr=0 edge_trigger=0 test_length=10";

#[test]
fn defaults_are_echoed_in_the_originals_order() {
    let tcp_stream = "mark=0 no_cork=0 async_connect=0 enable_tcp_maerts=0 split_bidir=0 enable_write=0 \
        enable_read=1 rx_zerocopy=0 skip_rx_copy=0 buffer_size=16384";
    for (program, own) in [
        ("tcp_rr", format!("noburst=0 reuseaddr=0 async_connect=0 delay=0 {RR} {TCP}")),
        ("tcp_crr", format!("async_connect=1 {RR} {TCP}")),
        ("udp_rr", format!("delay=0 {RR}")),
        ("tcp_stream", format!("{tcp_stream} {STREAM} {TCP}")),
        ("udp_stream", format!("mark=0 buffer_size=1400 {STREAM}")),
    ] {
        let echo = neper(&format!("{program} -n")).succeeds().stdout.replace('\n', " ");
        assert_eq!(echo, format!("VERSION=1.1.0 {own} {COMMON} "));
    }
}

#[test]
fn flags_follow_getopt() {
    for (arguments, expected) in [
        ("tcp_stream -nrwcF3", "enable_read=1 enable_write=1 client=1 num_flows=3"),
        ("tcp_stream -nM", "enable_read=0 enable_write=1"),
        ("tcp_stream -nc --split -F2", "enable_read=1 enable_write=1 num_flows=4"),
        ("tcp_stream -n -m 80Mb", "max_pacing_rate=10000000"),
        ("tcp_rr -n -l -5000000000 --num-f=7", "total_transactions=5000000000 num_flows=7"),
        ("tcp_rr -n -A --log-rtt", "all_samples=samples.csv log_rtt=rtt_samples.txt"),
        ("tcp_rr -n -Aa=b.csv", "all_samples=a%3Db.csv"),
        ("tcp_rr -n -p 9999,50 -p 999,50", "percentiles=50,99.9,99.99,"),
        ("tcp_rr -nc --wa 0x10 --pin", "wait_start=16 pin_cpu=1"),
        ("udp_rr -n -D 10ms", "delay=10000000"),
    ] {
        let report = neper(arguments).succeeds();
        for (key, value) in expected.split(' ').filter_map(|pair| pair.split_once('=')) {
            assert_eq!(report.text(key), value, "{arguments}");
        }
    }
}

#[test]
fn bad_flags_are_refused_by_name() {
    for (arguments, word) in [
        ("tcp_rr -Q 1k", "--request-size"),
        ("tcp_rr -l 1m", "--test-length"),
        ("tcp_rr -l 0", "--test-length"),
        ("tcp_stream -l -5", "--test-length"),
        ("tcp_rr -I 0", "--interval"),
        ("tcp_rr -p 101", "percentile"),
        ("tcp_rr -c -T 2", "--num-flows"),
        ("tcp_rr -D 1 --noburst 1", "exclude"),
        ("tcp_rr --num", "could be"),
        ("tcp_rr -A file", "attached"),
        ("tcp_rr --client=1", "--client"),
        ("tcp_rr -P 65535 --num-ports 2", "65535"),
        ("tcp_rr -C 70000", "--control-port"),
        ("tcp_rr -L 127.0.0.1", "--local-hosts"),
        ("tcp_rr --listen-backlog 2000000000", "somaxconn"),
        ("tcp_stream --throughput-opt furlong", "furlong"),
        ("udp_rr -Q 70000", "65507"),
        ("udp_stream -c -B 1400 --gso 64", "--gso"),
        ("udp_rr --no-delay", "unknown flag"),
    ] {
        neper(&format!("{arguments} -n")).fails(&[word]);
    }
}

#[test]
fn a_link_names_the_workload() {
    let folder = tempfile::tempdir().unwrap();
    for program in PROGRAMS {
        let link = folder.path().join(program);
        std::os::unix::fs::symlink(NEPER, &link).unwrap();
        let run = |flag| {
            let mut command = Command::new(&link);
            command.arg(flag);
            End::start(command, folder.path()).succeeds().stdout
        };
        assert_eq!(run("--version"), "1.1.0\n");
        assert!(run("-h").starts_with(&format!("usage: {program} ")));
    }
    let unknown = neper("psp_rr").finish();
    assert!(unknown.status == Some(1) && unknown.stderr.contains("unknown workload `psp_rr`"));
}

#[test]
fn no_log_file_is_left_behind() {
    let rig = Rig::new("tcp_rr");
    rig.client("-h").succeeds();
    rig.run("", "-l -10");
    let (_server, logged) = (rig.server(""), rig.client("-l -10 --logtostderr").finish());
    assert!(
        logged.status == Some(0) && logged.stderr.contains("connected to the server"),
        "{logged:?}"
    );
    assert_eq!(fs::read_dir(&rig.folder).unwrap().count(), 0);
}

#[test]
fn the_manual_names_every_flag() {
    let manual = include_str!("../../../docs/neper/README.md");
    for program in PROGRAMS {
        let help = neper(&format!("{program} --help")).succeeds().stdout;
        let flags = help.lines().filter_map(|line| {
            line.split_whitespace().take(2).find(|word| word.starts_with("--"))?.split('[').next()
        });
        for flag in flags {
            assert!(manual.contains(&format!("`{flag}")), "{flag}");
        }
    }
}
