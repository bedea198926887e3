//! Against google/neper itself, in both roles.

use crate::harness::{NEPER, PROGRAMS, Report, Rig, has_io_uring, skip};

fn original() -> Option<String> {
    let folder = std::env::var("TIERONE_NEPER_PEER").ok();
    if folder.is_none() {
        skip("TIERONE_NEPER_PEER does not name the folder of google/neper's programs");
    }
    folder.map(|folder| folder + "/{}")
}

/// The original's keys, without those that loss adds after them.
fn keys(report: &Report) -> Vec<&str> {
    let mut keys = report.keys();
    keys.truncate(keys.iter().position(|key| *key == "remote_throughput").unwrap() + 1);
    keys
}

#[test]
fn either_end_can_be_the_original() {
    let Some(original) = original() else { return };
    let (theirs, ours) = ([&*original, "--nolog"], [NEPER, "{}", "--nolog"]);
    let cases = [
        ("tcp_rr", "-p 50,99.9", "--log-rtt"),
        ("tcp_rr", "-T 2 -Q 100000 -R 70000 --num-ports 2 -U", "-F 5"),
        ("tcp_crr", "", "-p 50"),
        ("tcp_crr", "-Q 10 -R 2000", "-F 4"),
        ("udp_rr", "", "-p 50"),
        ("udp_rr", "-T 2 -Q 1000 -R 10", "-F 4"),
        ("tcp_stream", "-m 100m", ""),
        ("tcp_stream", "-m 100m -rw --skip-rx-copy -T 2", "-F 4"),
        ("tcp_stream", "-m 100m -M -z", ""),
        ("tcp_stream", "-m 100m --split-bidir", ""),
        ("udp_stream", "", "-D 100000"),
    ];
    for (program, both, client_only) in cases {
        let run = |server: &[&str], client: &[&str]| {
            let rig = Rig::new(program);
            let server = rig.launch_server(server, &format!("-l 1 -Aserver.csv {both}"));
            let client = rig
                .launch(client, &format!("-c -l 1 -Aclient.csv {both} {client_only}"))
                .succeeds();
            let first_line = |name| {
                Some(
                    std::fs::read_to_string(rig.folder.path().join(name))
                        .ok()?
                        .lines()
                        .next()?
                        .to_owned(),
                )
            };
            (
                server.succeeds(),
                client,
                ["server.csv", "client.csv", "rtt_samples.txt"].map(first_line),
            )
        };
        let (our_server, their_client, mut headers) = run(&ours, &theirs);
        let (their_server, our_client, other_headers) = run(&theirs, &ours);
        assert_eq!(keys(&our_server), keys(&their_server), "{program} {both}");
        assert_eq!(keys(&our_client), keys(&their_client), "{program} {both}");
        if program == "tcp_crr" {
            // The original's server takes -A and writes nothing.
            assert!(headers[0].take().is_some());
        }
        assert_eq!(headers, other_headers, "{program} {both}");
        for (server, client) in [(our_server, their_client), (their_server, our_client)] {
            assert_eq!(server.text("local_throughput"), client.text("remote_throughput"));
            assert_eq!(client.text("local_throughput"), server.text("remote_throughput"));
            let (served, asked) =
                (server.number("local_throughput"), client.number("local_throughput"));
            assert!(served + asked > 0.0, "{server:?} {client:?}");
            if program.ends_with("_rr") {
                assert!(
                    (0.5..2.0).contains(&(served / asked)),
                    "{program} {both}: {served} and {asked}"
                );
            }
        }
    }
}

#[test]
fn every_flag_of_the_original_is_taken_and_echoed_alike() {
    let Some(original) = original() else { return };
    for program in PROGRAMS {
        let rig = Rig::new(program);
        let help = rig.launch(&[&original], "--nolog -h").finish();
        let help = help.stdout + &help.stderr;
        let flags = help
            .lines()
            .filter_map(|line| line.split_whitespace().take(2).find(|word| word.starts_with("--")));
        let mut compared = 0;
        for flag in flags.filter(|flag| !["--help", "--version", "--logtostderr"].contains(flag)) {
            let short = help
                .lines()
                .find_map(|line| line.trim().split_once(&format!(", {flag} ")))
                .map(|(short, _)| short);
            let value = if flag == "--throughput-opt" { "Gb" } else { "2" };
            let spellings = [flag]
                .into_iter()
                .chain(short)
                .flat_map(|flag| [flag.to_owned(), format!("{flag} {value}")]);
            for flags in spellings.map(|spelling| format!("--nolog -nc -F 3 {spelling}")) {
                let theirs = rig.launch(&[&original], &flags).finish();
                if theirs.status == Some(0) {
                    assert_eq!(
                        rig.launch(&[NEPER, "{}"], &flags).succeeds().stdout,
                        theirs.stdout,
                        "{program} {flags}"
                    );
                    compared += 1;
                }
            }
        }
        assert!(compared > 40, "{program}: {compared}");
    }
}

#[test]
fn the_original_can_be_the_peer_of_io_uring_and_of_an_open_loop() {
    let Some(original) = original().filter(|_| has_io_uring()) else { return };
    let (theirs, ours) = ([&*original, "--nolog"], [NEPER, "{}", "--io-uring", "--rate=500"]);
    for (server, client) in [(&theirs[..], &ours[..]), (&ours, &theirs)] {
        let (rig, flags) = (Rig::new("tcp_rr"), "-l 1 -F 4 -Q 70000 -R 9");
        let server = rig.launch_server(server, flags);
        let client = rig.launch(client, &format!("-c {flags}")).succeeds();
        assert_eq!(server.succeeds().text("local_throughput"), client.text("remote_throughput"));
        assert!(client.number("remote_throughput") > 0.0, "{client:?}");
    }
}
