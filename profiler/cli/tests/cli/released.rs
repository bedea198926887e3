//! Recordings of released versions must keep opening whole. They are never made again.
//!
//! The agent of commit d054f9b recorded `Shop.java` on OpenJDK 21, in two chunks, with
//! `event=ctimer,interval=20ms,wall=200ms,alloc=1m,live,lock=1ms,nativemem=1m,chunktime=1s`.

use std::process::Command;

use crate::support::run;

/// Each `$ ` line holds options, and the lines below it are what they print.
const EXPECTED: &str = include_str!("../recordings/d054f9b.txt");

/// A warning, as of a chunk left out, fails.
fn convert(options: &str) -> String {
    let mut jfrconv = Command::new(env!("CARGO_BIN_EXE_jfrconv"));
    jfrconv.current_dir(concat!(env!("CARGO_MANIFEST_DIR"), "/tests/recordings"));
    let ran = run(jfrconv.args(options.split(' ')).args(["d054f9b.jfr", "-"]));
    assert_eq!(ran.errors, "", "{options}");
    ran.succeeds()
}

#[test]
fn a_recording_of_d054f9b_has_every_event_that_the_jdk_finds_in_it() {
    let counts =
        [("cpu", 11), ("wall", 123), ("alloc", 5), ("live", 2), ("lock", 2), ("nativemem", 1)];
    for (kind, expected) in counts {
        let stacks = convert(&format!("--{kind}"));
        let count = |line: &str| line.rsplit(' ').next().unwrap().parse::<u64>().unwrap();
        assert_eq!(stacks.lines().map(count).sum::<u64>(), expected, "{kind}:\n{stacks}");
    }
}

#[test]
fn a_recording_of_d054f9b_gives_the_stacks_that_it_gave_then() {
    let expected = EXPECTED.replace("\r\n", "\n");
    let cases: Vec<_> = expected.split("$ ").filter_map(|case| case.split_once('\n')).collect();
    assert_eq!(cases.len(), 7);
    for (options, stacks) in cases {
        assert_eq!(convert(options), stacks, "{options}");
    }
}
