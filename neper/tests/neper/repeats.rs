//! `--repeat`, `--precision` and `neper compare`.

use std::fs;

use serde_json::Value;

use crate::harness::{Report, Rig, neper};

fn compare(before: &str, after: &str) -> Report {
    let folder = tempfile::tempdir().unwrap();
    let [before, after] = [("a", before), ("b", after)].map(|(name, text)| {
        fs::write(folder.path().join(name), text).unwrap();
        folder.path().join(name).display().to_string()
    });
    neper(&format!("compare {before} {after}")).finish()
}

/// `udp_rr`'s reports, cut down to the keys that matter, with Windows' line ends.
fn saved(rates: &[u32], percentile: f64) -> String {
    let run = |rate| {
        format!(
            "VERSION=1.1.0\r\nrequest_size=1\r\nnum_transactions=9\r\nlatency_p50={percentile}\r\n\
             throughput={rate}\r\nremote_throughput=1\r\n"
        )
    };
    rates.iter().map(run).collect()
}

#[test]
fn repeats_print_each_run_and_a_summary() {
    let rig = Rig::new("tcp_rr");
    let _server = rig.server("--persist");
    let stdout = rig.client("-l -50 --repeat 3 --json -p 50").succeeds().stdout;
    let lines: Vec<Value> =
        stdout.lines().map(|line| serde_json::from_str(line).unwrap()).collect();
    let [runs @ .., summary] = &lines[..] else { panic!("{stdout}") };
    assert!(runs.len() == 3 && summary["runs"] == 3, "{stdout}");
    for key in ["throughput", "latency_mean", "latency_p50"] {
        let mean = runs.iter().map(|run| run[key].as_f64().unwrap()).product::<f64>().cbrt();
        let figures = ["_low", "", "_high"]
            .map(|end| summary[format!("summary_{key}{end}")].as_f64().unwrap());
        assert!(figures.is_sorted() && (figures[1] / mean - 1.0).abs() < 1e-3, "{key}: {stdout}");
    }
    assert_eq!(compare(&stdout, &stdout).status, Some(0));
}

#[test]
fn precision_ends_the_runs_or_says_that_it_was_missed() {
    let missed = neper("tcp_rr --loopback -l -20 --precision 0.001 --repeat 6").finish();
    assert_eq!(
        (missed.status, missed.text("runs"), missed.text("precision_met")),
        (Some(2), "6", "0")
    );
    assert!(missed.stderr.contains("did not reach --precision in 6 runs"), "{missed:?}");

    let met = neper("tcp_rr --loopback -l -20 -D 1ms --precision 100 --repeat 200").succeeds();
    assert!((5.0..200.0).contains(&met.number("runs")), "{met:?}");
    assert!(met.number("precision_percent") <= 100.0 && met.text("precision_met") == "1");
    assert!(matches!(compare(&missed.stdout, &met.stdout).status, Some(0 | 2)));
}

#[test]
fn a_server_that_does_not_stay_is_explained() {
    let rig = Rig::new("tcp_rr");
    let _server = rig.server("");
    let report = rig.client("-l -5 --repeat 3 --connect-timeout 0").finish();
    assert!(report.status == Some(1) && report.stderr.contains("needs --persist"), "{report:?}");
}

#[test]
fn a_comparison_tells_a_difference_from_noise() {
    let before = saved(&[1000, 1010, 990, 1005], 1e-5);
    for (after, status, word) in [
        (saved(&[1003, 985, 1012], 1e-5), 0, "No difference was found"),
        (saved(&[1100, 1110, 1090], 1e-5), 2, "better"),
        (saved(&[900, 910, 890], 1e-5), 2, "worse"),
        (saved(&[1003, 985, 1012], 2e-5), 2, "worse"),
        // The next bucket of the histogram, and a gain that the noise could explain.
        (saved(&[1003, 985, 1012], 1.01e-5), 0, "within noise"),
        (saved(&[800, 1100, 1500], 1e-5), 0, "within noise"),
    ] {
        let report = compare(&before, &after);
        assert!(report.status == Some(status) && report.stdout.contains(word), "{report:?}");
    }
}

#[test]
fn what_cannot_be_compared_is_refused() {
    let good = saved(&[1, 2, 3], 1.0);
    for (bad, word) in [
        (String::new(), "holds 0"),
        (saved(&[1], 1.0), "--repeat"),
        (good.clone() + "VERSION=1.1.0\n", "run 4"),
        (good.replace("request_size", "num_ports"), "one workload"),
        (good.replacen("request_size", "num_ports", 1), "mixes"),
    ] {
        let report = compare(&good, &bad);
        assert!(report.status == Some(1) && report.stderr.contains(word), "{report:?}");
    }
    neper("compare /missing/a /missing/b").fails(&["cannot read /missing/a"]);
    neper("compare one").fails(&["two files"]);
    neper("tcp_rr -nc --repeat 1").fails(&["at least 2"]);
    neper("tcp_rr -nc --repeat 3 --precision 1").fails(&["at least 5"]);
    neper("tcp_rr -nc --precision nan").fails(&["percentage"]);
}
