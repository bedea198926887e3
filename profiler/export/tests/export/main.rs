//! The options, and the outbox against a collector that is down, slow or refusing.

mod mock;

use std::time::{Duration, Instant};

use mock::{Manner, Mock, closed_port};
use tierone_export::Outbox;
use tierone_profile::options::Options;
use tierone_profile::otlp::Loss;

const PATIENT: Duration = Duration::from_secs(60);

fn endpoint(url: &str) -> Result<String, String> {
    let options = Options::parse(&format!("start,otlp={url}")).map_err(|it| it.to_string())?;
    Ok(options.export.endpoint.unwrap().to_string())
}

fn outbox(url: &str) -> Outbox {
    let options = Options::parse(&format!("start,otlp={url}")).unwrap();
    Outbox::open(options.export.endpoint.unwrap(), |_| {}).unwrap()
}

#[track_caller]
fn eventually(holds: impl Fn() -> bool) {
    let started = Instant::now();
    while !holds() {
        assert!(started.elapsed() < PATIENT, "it never came true");
        std::thread::sleep(Duration::from_millis(5));
    }
}

#[test]
fn a_url_is_completed_or_refused_with_the_remedy() {
    for (url, whole) in [
        ("http://a.test:4318", "http://a.test:4318/v1development/profiles"),
        ("HTTP://[::1]/", "http://[::1]:80/v1development/profiles"),
        ("http://[::1]:7/own?a=b&#44;c", "http://[::1]:7/own?a=b,c"),
    ] {
        assert_eq!(endpoint(url).as_deref(), Ok(whole));
    }
    for (rest, remedy) in [
        ("https://a.test", "let that forward with TLS"),
        ("http://me:word@a.test", "a login is not supported"),
        ("a.test:4318", "http://HOST:4318"),
        ("http://a.test:65536", "http://HOST:4318"),
        ("http://a.test/b c", "http://HOST:4318"),
        ("", "needs a value"),
        ("http://a.test,period=0", "from 1s to 1h"),
        ("http://a.test,file=a.jfr", "or to a file"),
        ("http://a.test,loop=5s", "or to a file"),
        ("http://a.test,all", "use alloc"),
        ("http://a.test,ratelimit=cpu:5", "longer interval"),
    ] {
        assert!(endpoint(rest).unwrap_err().contains(remedy), "{rest}");
    }
    let lone = Options::parse("start,service=shop").unwrap_err();
    assert!(lone.to_string().contains("give otlp its URL"));
    assert!(!Options::parse("start,otlp").unwrap().export.is_on());
}

#[test]
fn no_url_can_add_to_a_request() {
    let (mut random, mut accepted) = (fastrand::Rng::with_seed(3), 0);
    let parts = ["a", "1", ":", "/", "[", "]", "::1", "@", " ", "\r\n", "é", "\0", "?", "."];
    for _ in 0..20_000 {
        let rest =
            String::from_iter((0..random.usize(..6)).map(|_| parts[random.usize(..parts.len())]));
        if let Ok(url) = endpoint(&format!("http://{rest}")) {
            assert!(url.chars().all(|it| it.is_ascii_graphic()), "{url:?}");
            assert_eq!(endpoint(&url), Ok(url));
            accepted += 1;
        }
    }
    assert!(accepted > 500);
}

#[test]
fn a_busy_collector_gets_everything_later_and_in_order() {
    let mock = Mock::start(Manner::Answers(503));
    let outbox = outbox(&mock.url);
    (0..3).for_each(|number| outbox.send(vec![number], 10));
    eventually(|| outbox.tally().failed_requests > 0);
    mock.behave(Manner::Answers(200));
    eventually(|| outbox.tally().sent_samples == 30);
    assert_eq!(outbox.close(PATIENT).lost, Loss::default());
    mock.look(|seen| {
        assert_eq!(seen.accepted, [[0], [1], [2]]);
        assert_eq!(seen.requests[0], "POST /v1development/profiles HTTP/1.1");
    });
}

#[test]
fn a_refused_profile_is_counted_and_not_sent_again() {
    let mock = Mock::start(Manner::Answers(404));
    let outbox = outbox(&mock.url);
    (0..2).for_each(|_| outbox.send(vec![1], 10));
    assert_eq!(outbox.close(PATIENT).lost, Loss { profiles: 2, samples: 20 });
    assert_eq!(mock.look(|seen| seen.requests.len()), 2);
    assert!(outbox.describe().contains("service.profilesSupport"));
}

#[test]
fn a_stalled_collector_costs_the_oldest_profiles_and_no_more_memory() {
    for (size, kept) in [(1, 32), (1 << 20, 16)] {
        let mock = Mock::start(Manner::Stalls);
        let outbox = outbox(&mock.url);
        outbox.send(vec![0; size], 10);
        eventually(|| mock.look(|seen| !seen.requests.is_empty()));
        (1..100).for_each(|number| outbox.send(vec![number; size], 10));
        let (tally, lost) = (outbox.tally(), 100 - kept);
        assert_eq!((tally.waiting_profiles, tally.waiting_bytes), (kept, kept * size as u64));
        assert_eq!(tally.lost, Loss { profiles: lost, samples: 10 * lost });
        mock.behave(Manner::Answers(200));
        assert_eq!(outbox.close(PATIENT).sent_profiles, kept);
        let numbers = mock.look(|seen| Vec::from_iter(seen.accepted.iter().map(|it| it[0])));
        assert_eq!(numbers, Vec::from_iter([0].into_iter().chain(lost as u8 + 1..100)));
    }
}

#[test]
fn closing_gives_up_on_a_collector_that_is_down_or_stalled() {
    let ((closed, _held), stalled) = (closed_port(), Mock::start(Manner::Stalls));
    for (url, patience, problem) in
        [(&closed, PATIENT, "refused"), (&stalled.url, Duration::from_millis(50), "in time")]
    {
        let outbox = outbox(url);
        (0..3).for_each(|_| outbox.send(vec![1], 10));
        let tally = outbox.close(patience);
        assert_eq!(tally.lost, Loss { profiles: 3, samples: 30 });
        assert!(tally.problem.as_ref().unwrap().contains(problem), "{tally:?}");
    }
}
