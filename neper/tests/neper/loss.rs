//! Two network namespaces with packets dropped between them, and the kernel's counts of that.

use std::fs;
use std::process::Command;

use crate::harness::{End, NEPER, Report, Rig, eventually, has_tool};

/// A network namespace that lasts as long as its one sleeping process.
struct Host(End);

impl Host {
    fn new() -> Host {
        let mut command = Command::new("unshare");
        command.args(["--net", "sh", "-c", "echo ready; exec sleep 600"]);
        let holder = End::start(command, &std::env::temp_dir());
        eventually("a namespace", || holder.stdout().contains("ready").then_some(()));
        Host(holder)
    }

    fn entry(&self) -> String {
        format!("--net=/proc/{}/ns/net", self.0.child.id())
    }

    fn shell(&self, script: &str) -> String {
        let mut command = Command::new("nsenter");
        command.args([&self.entry(), "sh", "-ec", script]);
        End::start(command, &std::env::temp_dir()).succeeds().stdout
    }

    /// Drops every `nth` arriving packet that matches.
    fn drop_every(&self, nth: u32, matching: &str) {
        self.shell(&format!(
            "nft 'add table ip loss; add chain ip loss input {{ type filter hook input priority 0; }}; \
             add rule ip loss input {matching} numgen inc mod {nth} == {} counter drop'",
            nth - 1
        ));
    }

    fn dropped(&self) -> f64 {
        self.shell("nft list ruleset")
            .split_once("packets ")
            .unwrap()
            .1
            .split(' ')
            .next()
            .unwrap()
            .parse()
            .unwrap()
    }

    fn snmp(&self, protocol: &str, name: &str) -> f64 {
        let table = fs::read_to_string(format!("/proc/{}/net/snmp", self.0.child.id())).unwrap();
        let rows: Vec<_> =
            table.lines().filter(|line| line.starts_with(&format!("{protocol}:"))).collect();
        rows[0]
            .split(' ')
            .zip(rows[1].split(' '))
            .find(|(title, _)| *title == name)
            .unwrap()
            .1
            .parse()
            .unwrap()
    }
}

struct Network {
    rig: Rig,
    server: Host,
    client: Host,
}

impl Network {
    fn new(program: &'static str) -> Option<Network> {
        for tool in ["ip", "nft", "nsenter"] {
            tierone_harness::program(tool)?;
        }
        if !has_tool(
            "unshare",
            &["--net", "sh", "-ec", "nft add table ip probe; ip link add type veth"],
        ) {
            return None;
        }
        let (server, client) = (Host::new(), Host::new());
        server.shell(&format!(
            "ip link add wire type veth peer name wire netns {}",
            client.0.child.id()
        ));
        // Fixed neighbours, so that no datagram is lost while ARP runs.
        for (host, own, other) in [(&server, 1, 2), (&client, 2, 1)] {
            host.shell(&format!(
                "ip link set wire address 02:00:00:00:00:0{own} up; ip address add 192.0.2.{own}/24 dev wire; \
                 ip neighbour add 192.0.2.{other} lladdr 02:00:00:00:00:0{other} dev wire"
            ));
        }
        Some(Network { rig: Rig { host: "192.0.2.1", ..Rig::new(program) }, server, client })
    }

    fn start(&self, server_flags: &str, client_flags: &str) -> (End, End) {
        let server =
            self.rig.launch_server(&["nsenter", &self.server.entry(), NEPER, "{}"], server_flags);
        (
            server,
            self.rig.launch(&["nsenter", &self.client.entry(), NEPER, "{}", "-c"], client_flags),
        )
    }

    fn run(&self, server_flags: &str, client_flags: &str) -> (Report, Report) {
        let (server, client) = self.start(server_flags, client_flags);
        let client = client.succeeds();
        (server.succeeds(), client)
    }
}

#[test]
fn udp_rr_recovers_from_loss_and_counts_it() {
    for flows in [1, 20] {
        let Some(network) = Network::new("udp_rr") else {
            return;
        };
        network.server.drop_every(37, "ip protocol udp");
        network.client.drop_every(53, "ip protocol udp");
        let (server, client) = network.run("--loss-stats", &format!("-l -600 -F {flows}"));
        assert_eq!(client.text("num_transactions"), "600");
        assert_eq!(client.number("datagrams_sent"), network.client.snmp("Udp", "OutDatagrams"));
        assert_eq!(server.number("datagrams_received"), network.server.snmp("Udp", "InDatagrams"));
        // A duplicate that is still on its way when its flow ends cannot be told from a loss.
        let (lost, dropped) =
            (client.number("datagrams_lost"), network.server.dropped() + network.client.dropped());
        assert!(
            dropped > 20.0 && (dropped..=dropped + f64::from(flows) * 4.0).contains(&lost),
            "{lost} for {dropped}"
        );
    }
}

#[test]
fn udp_stream_reports_what_the_kernel_dropped() {
    // A small buffer and no pause overflow the socket as well.
    for (server_flags, client_flags) in
        [("", "-D 200us"), ("--rcvbuf 4096 -T 2", "-F 4 --batch 16")]
    {
        let Some(network) = Network::new("udp_stream") else {
            return;
        };
        network.server.drop_every(10, "ip protocol udp");
        let (server, client) = network.run(server_flags, &format!("-l 1 {client_flags}"));
        let overflowed = network.server.snmp("Udp", "RcvbufErrors");
        assert_eq!(server.number("receive_buffer_drops"), overflowed);
        for report in [server, client] {
            assert_eq!(report.number("datagrams_sent"), network.client.snmp("Udp", "OutDatagrams"));
            assert_eq!(
                report.number("datagrams_received"),
                network.server.snmp("Udp", "InDatagrams")
            );
            assert_eq!(report.number("datagrams_lost"), network.server.dropped() + overflowed);
            assert!(report.number("loss_percent") > 5.0);
        }
    }
}

#[test]
fn offloads_are_counted_in_datagrams() {
    let Some(network) = Network::new("udp_stream") else {
        return;
    };
    let (server, _) =
        network.run("--gro --batch 8 --loss-stats", "-l 1 -D 2ms -B 1000 --gso 7 --batch 2");
    // The kernel counts each coalesced message once.
    assert_eq!(server.number("datagrams_sent"), 7.0 * network.client.snmp("Udp", "OutDatagrams"));
    assert_eq!(
        server.number("datagrams_received"),
        7.0 * network.server.snmp("Udp", "InDatagrams")
    );
}

#[test]
fn tcp_retransmits_match_the_kernels() {
    for program in ["tcp_rr", "tcp_crr"] {
        let Some(network) = Network::new(program) else {
            return;
        };
        network.server.drop_every(50, &format!("tcp dport {} tcp flags psh", network.rig.data));
        let (server, client) = network.run("--tcp-info", "--tcp-info -l -200 -F 4");
        let (reported, counted) =
            (client.number("tcp_retransmits"), network.client.snmp("Tcp", "RetransSegs"));
        // The kernel's count includes the control connection's.
        assert!(
            reported >= network.server.dropped().max(4.0)
                && (reported..=reported + 3.0).contains(&counted),
            "{reported} for {counted}"
        );
        assert!(
            client.text("num_transactions") == "200" && server.number("tcp_segments_sent") >= 200.0
        );
    }
}

#[test]
fn a_path_that_drops_everything_fails_both_ends() {
    for (program, flags, words) in [
        ("udp_rr", "-l 600", "has stalled"),
        ("tcp_rr", "-l 600", "has stalled"),
        ("udp_stream", "-l 1 -D 1ms", "nothing was measured"),
    ] {
        let Some(network) = Network::new(program) else {
            return;
        };
        network.server.drop_every(1, &format!("th dport {}", network.rig.data));
        let (server, client) = network.start("", &format!("--peer-timeout 2 {flags}"));
        client.fails(&[words]);
        let server = server.finish();
        assert!(server.status != Some(0) && server.stderr.contains(words), "{server:?}");
    }
}
