//! `--otlp`, against a mock on loopback.

mod collector;
#[path = "../../../../export/tests/export/mock.rs"]
mod mock;
mod received;

use std::collections::BTreeSet;
use std::time::{SystemTime, UNIX_EPOCH};

use mock::{Manner, Mock, closed_port};
use received::{assert_no_gap, profiles, samples};
use rustix::process::Signal;

use crate::api::programs::{assert_requests_have_their_ids, java_of};
use crate::support::{Install, eventually};

fn metric(install: &Install, pid: u32, name: &str) -> u64 {
    let printed = install.asprof("metrics", pid).succeeds();
    let value = printed.lines().find_map(|line| line.strip_prefix(name)?.trim().parse().ok());
    value.unwrap_or_else(|| panic!("no {name} in {printed}"))
}

fn accepted(mock: &Mock) -> usize {
    mock.look(|seen| seen.accepted.len())
}

fn now() -> u64 {
    SystemTime::now().duration_since(UNIX_EPOCH).unwrap().as_nanos() as u64
}

#[test]
fn every_sample_arrives_with_no_gap_though_the_stacks_outgrow_the_store() {
    const STORE_BYTES: usize = 1500 << 10;
    let Some(install) = Install::with_jar() else { return };
    let (mock, mut jvm, before) =
        (Mock::start(Manner::Answers(200)), install.program("Wander"), now());
    let (pid, url) = (jvm.pid(), &mock.url);
    let words =
        format!("-e ctimer --wall 200ms -t --memlimit {STORE_BYTES} --period 1s --service a,&b");
    assert_eq!(
        install.asprof(&format!("{words} --otlp {url}"), pid).succeeds(),
        "Profiling started\n"
    );
    // The program waits for a period to end after each turn, so a slow agent never falls behind.
    for _ in 0..8 {
        jvm.take_turn();
        let so_far = accepted(&mock);
        eventually(|| accepted(&mock) > so_far + 1);
    }
    install.asprof("stop", pid).succeeds();

    let all = profiles(&mock);
    let stacks = BTreeSet::from_iter(samples(&all, "").into_iter().map(|it| &it.text));
    let frames: usize = stacks.iter().map(|it| it.matches(";Wander.").count()).sum();
    assert!(8 * frames > STORE_BYTES, "{frames}");
    let mut count = 0;
    for (kind, interval) in [("cpu/nanoseconds", 10_000_000), ("wall/nanoseconds", 200_000_000)] {
        assert_no_gap(&all, kind);
        assert!(all.iter().filter(|it| it.kind == kind).all(|it| it.interval == interval));
        count += samples(&all, kind).iter().map(|it| it.value / interval).sum::<u64>();
    }
    assert_eq!(count, metric(&install, pid, "samples_total"));
    assert_eq!(metric(&install, pid, "calltracestorage_overflows_total"), 0);
    let first = &all[0];
    assert!((before..now()).contains(&first.times.start));
    assert_eq!(first.attributes["service.name"], "a,&b");
    assert_eq!(first.attributes["process.pid"], pid.to_string());

    // Its one stack was captured several stores ago.
    let mut asleep = samples(&all, "wall");
    asleep.retain(|it| it.text.starts_with(";main;") && it.text.contains(";Wander.main;"));
    assert!(asleep.iter().any(|it| it.time >= all[2 * 12].times.start), "{asleep:?}");
}

#[test]
fn a_slow_or_refusing_collector_stops_nothing_and_the_loss_is_told() {
    let Some(install) = Install::with_jar() else { return };
    let (mock, jvm) = (Mock::start(Manner::Stalls), install.program("Spin"));
    let metric = |name| metric(&install, jvm.pid(), name);
    install.asprof(&format!("--period 1s --otlp {}", mock.url), jvm.pid()).succeeds();
    eventually(|| metric("otlp_waiting_profiles") >= 2);
    assert_eq!(metric("otlp_lost_profiles_total"), 0);

    mock.behave(Manner::Answers(400));
    eventually(|| metric("otlp_lost_profiles_total") >= 2 && metric("otlp_lost_samples_total") > 0);
    assert!(install.asprof("status", jvm.pid()).succeeds().contains("answered with status 400"));
    mock.behave(Manner::Answers(200));
    eventually(|| metric("otlp_sent_profiles_total") > 0);
    install.asprof("stop", jvm.pid()).ends(0, "samples lost");

    let last = profiles(&mock).pop().unwrap();
    for (attribute, name) in [
        ("tierone.lost_profiles", "otlp_lost_profiles_total"),
        ("tierone.lost_samples", "otlp_lost_samples_total"),
    ] {
        assert_eq!(last.attributes[attribute], metric(name).to_string());
    }
    assert_eq!(last.attributes["service.name"], "unknown_service:java");
    assert_eq!(
        metric("otlp_sent_samples_total") + metric("otlp_lost_samples_total"),
        metric("samples_total")
    );

    // Nor does it keep the JVM from ending.
    mock.behave(Manner::Stalls);
    install.asprof(&format!("--otlp {}", mock.url), jvm.pid()).succeeds();
    jvm.finish().ends(0, "did not answer in time");
}

#[test]
fn a_collector_that_is_down_is_named_and_https_is_refused() {
    let Some(install) = Install::new() else { return };
    let ((url, _held), jvm) = (closed_port(), install.jvm(&[]));
    let said = "0 profiles sent, 0 waiting, 1 lost";
    install.asprof(&format!("-d 0 --otlp {url}"), jvm.pid()).ends(0, said);
    let secure = url.replace("http", "https");
    install.asprof(&format!("--otlp {secure}"), jvm.pid()).ends(100, "forward with TLS");
    install.asprof(&format!("--otlp {url} -f a.jfr"), jvm.pid()).ends(100, "or to a file");
}

#[test]
fn samples_of_virtual_threads_are_linked_to_their_spans() {
    let (Some(install), Some(java)) = (Install::with_jar(), java_of(21)) else { return };
    let mock = Mock::start(Manner::Answers(200));
    install.serve_requests(&java, "virtual", &format!("otlp={}", mock.url));
    eventually(|| accepted(&mock) > 0);
    let all = profiles(&mock);
    assert_requests_have_their_ids(&Vec::from_iter(samples(&all, "cpu").iter().map(|it| &it.text)));
}

#[test]
fn ebpf_sends_its_periods_too() {
    let Some(install) = crate::ebpf::install() else { return };
    let (mock, jvm) = (Mock::start(Manner::Answers(200)), install.jvm(&[]));
    let asprof = install
        .begin(&format!("--ebpf -d 600 -t -i 2ms --period 1s --otlp {}", mock.url), jvm.pid());
    let is_work =
        |it: &&received::Sample| it.text.starts_with(";worker;") && it.text.contains(";Spin.work;");
    eventually(|| accepted(&mock) > 1 && samples(&profiles(&mock), "cpu").iter().any(is_work));
    asprof.signal(Signal::INT);
    asprof.finish().ends(0, "0 waiting, 0 lost");
    let all = profiles(&mock);
    assert_no_gap(&all, "cpu/nanoseconds");
    assert_eq!((&*all[0].attributes["service.name"], all[0].interval), ("Spin", 2_000_000));

    let (url, _held) = closed_port();
    install.asprof(&format!("--ebpf -d 0 --otlp {url}"), jvm.pid()).ends(1, "refused");
}
