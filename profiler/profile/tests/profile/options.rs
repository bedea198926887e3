use std::time::{Duration, SystemTime};

use tierone_profile::options::*;
use tierone_profile::{Format, Measure};

fn parse(text: &str) -> Options {
    Options::parse(text).unwrap()
}

#[test]
fn only_a_units_first_letter_counts() {
    for (text, value) in [
        ("7", 7),
        ("5us", 5_000),
        ("5MS", 5_000_000),
        ("2s", 2_000_000_000),
        ("4k", 4096),
        ("1m", 1_000_000),
    ] {
        assert_eq!(parse(&format!("interval={text}")).events.interval, Some(value), "{text}");
    }
    assert_eq!(parse("alloc=2MiB").events.alloc, Some(2 << 20));
    assert_eq!(parse("lock=1ms").events.lock, Some(Duration::from_millis(1)));
    assert_eq!(parse("timeout=5m").timeout, Some(Deadline::After(Duration::from_secs(300))));
    assert_eq!(parse("loop=01:02:03").repeat, Some(Deadline::At(3723)));
}

#[test]
fn events_get_their_defaults() {
    assert_eq!(parse("start").events.cpu, Some(CpuEvent::Cpu));
    assert_eq!(parse("event=wall").events.wall, Some(Duration::from_millis(50)));
    assert_eq!(parse("event=wall,interval=5ms").events.wall, Some(Duration::from_millis(5)));
    assert_eq!(parse("event=alloc").events.alloc, Some(524_287));
    assert_eq!(parse("alloc=1k,event=alloc").events.alloc, Some(1024));
    assert_eq!(parse("lock").events.lock, Some(Duration::from_micros(10)));
    assert_eq!(parse("lock=0").events.lock, Some(Duration::ZERO));
    assert_eq!(parse("live").events.measures(), [Measure::Live]);
    assert_eq!(parse("event=cycles").events.measures(), [Measure::Count("cycles".into())]);
    assert_eq!(parse("all").events.measures().len(), 6);
    let both = parse("event=cpu,interval=1ms,wall").events;
    assert_eq!((both.interval, both.wall), (Some(1_000_000), Some(Duration::from_millis(50))));
}

#[test]
fn the_format_follows_the_file_unless_named() {
    for (text, format) in [
        ("file=a.HTML", Format::FlameGraph),
        ("file=a.jfr", Format::Jfr),
        ("file=a.folded", Format::Collapsed),
        ("file=a.html/b", Format::SUMMARY),
        ("file=a.html,collapsed", Format::Collapsed),
        ("file=a.out,jfrsync", Format::Jfr),
        ("traces=3,flat", Format::Text { traces: 3, flat: usize::MAX }),
    ] {
        let options = parse(text);
        assert_eq!((options.action, options.format), (Some(Action::Dump), Some(format)), "{text}");
    }
}

#[test]
fn a_refusal_names_its_cause() {
    for (text, cause) in [
        ("interval=0", "above 0"),
        ("interval=1.5ms", "'interval=1.5ms'"),
        ("alloc=99999999999g", "bytes"),
        ("timeout=500ms", "m (minutes)"),
        ("loop=24:00:00", "hh:mm:ss"),
        ("jstackdepth=5/9", "KEEP"),
        ("minwidth=NaN", "percentage"),
        ("file=", "needs a value"),
        ("file=a%{HOME", "never closed"),
        ("file=a%n{0}", "above 0"),
        ("file=a.svg", ".html"),
        ("event=cpu,event=cycles", "only one"),
        ("start,event=cpu,alloc,file=a.html", "Only JFR"),
        ("start,jfr", "give a file"),
        ("ttsp,begin=main", "ttsp sets both"),
        ("trace=A.b:soon", "ms or s"),
        ("ratelimit=gc:5", "categories"),
        ("ratelimit=cpu:-5", "whole number"),
        ("signal=27/0", "1 to 64"),
        ("target-cpu=first", "number"),
        ("clock=sundial", "monotonic"),
        ("jfropts=disk", "mem"),
    ] {
        let error = Options::parse(text).unwrap_err().to_string();
        assert!(error.contains(cause), "{text}: {error}");
    }
}

#[test]
fn an_ignored_option_gets_a_warning() {
    let warnings = parse("start,features=vtable+warp,colour=red,ratelimit=cpu:1").warnings;
    assert_eq!(warnings[..2], ["Unknown feature: warp", "Unknown argument: colour=red"]);
    assert!(warnings[2].contains("only to JFR"));
}

#[test]
fn a_name_with_a_dot_is_a_method_unless_it_is_a_probe() {
    let event = |name: &str| parse(&format!("event={name}")).events.cpu.unwrap();
    for name in ["a.B.c", "A.<init>(Ljava/lang/String;)V", "*.*"] {
        assert_eq!(event(name), CpuEvent::Method(name.into()));
    }
    for name in ["malloc", "uprobe:/lib/libc.so.6+0x10", "VM::run", "a.b/event=1/"] {
        assert_eq!(event(name), CpuEvent::Perf(name.into()));
    }
    let traced = parse("trace=A.b:2ms,trace=C.*").events;
    assert_eq!(traced.measures(), [Measure::Trace]);
    let thresholds = traced.trace.iter().map(|it| (it.method.as_str(), it.threshold.as_millis()));
    assert_eq!(thresholds.collect::<Vec<_>>(), [("A.b", 2), ("C.*", 0)]);
}

#[test]
fn rate_limits_take_either_separator() {
    let limits = parse("ratelimit=CPU:5;span:1k+lock:0").rate_limits;
    let of = |category: Category| limits[category as usize];
    let found = [Category::Cpu, Category::Span, Category::Lock, Category::Wall].map(of);
    assert_eq!(found, [Some(5), Some(1024), Some(0), None]);
}

#[test]
fn file_patterns_expand() {
    let expand = |pattern| {
        let variable = |name: &str| (name == "APP").then(|| "shop".into());
        FilePattern::new(pattern).unwrap().expand_for(42, 7, SystemTime::now(), &variable)
    };
    assert_eq!(expand("%{APP}-%p-%n-%n{3}-%%p-%{NONE}-5%"), *"shop-42-7-1-%p-%{NONE}-5%");
    let time = expand("%t").into_os_string().into_string().unwrap();
    assert_eq!(time.replace(|c: char| c.is_ascii_digit(), "0"), "00000000-000000");
}

#[test]
fn a_time_of_day_is_never_now() {
    let now = SystemTime::now();
    let LocalTime { hour, minute, second, .. } = LocalTime::of(now);
    let second = hour * 3600 + minute * 60 + second;
    assert_eq!(Deadline::At(second).remaining(now).as_secs(), 86_400);
    assert_eq!(Deadline::At((second + 5) % 86_400).remaining(now).as_secs(), 5);
}

#[test]
fn any_text_parses_or_is_refused_and_survives_as_a_title() {
    let pieces = [
        "file=",
        "interval=",
        "loop=",
        "filter=",
        "jstackdepth=",
        "trace=",
        "ratelimit=cpu:",
        "signal=",
        "jfropts=0x",
        "+",
        "%",
        "%n{",
        "%{",
        "}",
        ",",
        "=",
        ":",
        ";",
        "-",
        "/",
        "é",
        "9",
        "18446744073709551615",
        "ms",
        "&",
        "&amp;",
        "&#44;",
        "<",
    ];
    let mut random = fastrand::Rng::with_seed(1);
    for _ in 0..20_000 {
        let text: String =
            (0..random.usize(1..7)).map(|_| random.choice(pieces).unwrap()).collect();
        if let Ok(Options { file: Some(file), .. }) = Options::parse(&text) {
            file.expand(3);
        }
        let titled = parse(&format!("title={}", escape(&text)));
        assert_eq!(titled.output.flame_graph.title, Some(text));
    }
}
