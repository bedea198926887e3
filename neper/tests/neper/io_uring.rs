//! `tcp_rr --io-uring`.

use std::io::Write;

use crate::harness::{NEPER, Rig, has_io_uring, has_tool, neper};

#[test]
fn either_end_can_use_it_and_every_transaction_counts() {
    if !has_io_uring() {
        return;
    }
    for (both, count) in [
        ("", "300"),
        ("-F 9 -T 2 --num-ports 2 -D 100us", "300"),
        ("-F 2 -Q 300000 -R 70000 -B 1000", "6"),
        ("-Q 9000000 -R 7000000 -B 8000000", "2"),
    ] {
        for (server, client) in
            [("--io-uring", ""), ("", "--io-uring"), ("--io-uring", "--io-uring")]
        {
            let (server, client) = Rig::new("tcp_rr")
                .run(&format!("{both} {server}"), &format!("{both} {client} -l -{count}"));
            assert_eq!(
                [&server, &client].map(|end| end.text("num_transactions")),
                [count; 2],
                "{both}"
            );
        }
    }
}

#[test]
fn more_flows_than_the_ring_has_buffers_all_go_on() {
    if !has_io_uring() {
        return;
    }
    let rig = Rig::new("tcp_rr");
    let (_, client) =
        rig.run("--io-uring --listen-backlog 4096", "--io-uring -F 5000 -l -15000 -A");
    assert_eq!(client.text("num_transactions"), "15000");
    let mut flows = rig.column("samples.csv", "flow_id");
    flows.sort_by(f64::total_cmp);
    flows.dedup();
    assert_eq!(flows.len(), 5000);
}

#[test]
fn a_stray_does_not_end_a_test_and_a_dead_server_does() {
    if !has_io_uring() {
        return;
    }
    let rig = Rig::new("tcp_rr");
    let (server, client) = rig.under_way("--io-uring");
    let mut stray = rig.connect(rig.data);
    stray.write_all(b"too much").unwrap();
    assert!(!std::io::Read::read(&mut stray, &mut [0]).is_ok_and(|bytes| bytes > 0));
    assert_eq!(client.stderr() + &server.stderr(), "");
    drop(server);
    client.fails(&["the server"]);
}

#[test]
fn a_kernel_that_lacks_or_forbids_it_is_named() {
    neper("tcp_rr -n --io-uring --busy-poll 5").fails(&["--io-uring", "--busy-poll"]);
    neper("udp_rr -n --io-uring").fails(&["unknown flag"]);
    if !has_tool("strace", &["-o", "/dev/null", "-e", "inject=io_uring_setup:error=ENOSYS", "true"])
    {
        return;
    }
    for (error, words) in
        [("ENOSYS", "has no io_uring"), ("EPERM", "io_uring_disabled"), ("EINVAL", "Linux 6.1")]
    {
        let fault = format!("inject=io_uring_setup:error={error}");
        for role in ["", "-c"] {
            let launcher = ["strace", "-o", "/dev/null", "-e", &fault, NEPER, "{}", "--io-uring"];
            Rig::new("tcp_rr").launch(&launcher, role).fails(&[words, "leave the flag out"]);
        }
    }
}
