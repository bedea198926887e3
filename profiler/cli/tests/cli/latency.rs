//! Traced calls and native locks in `jfrconv`, and the filters that go by time.

use tierone_profile::jfr::{Event, Kind, ThreadState};

use crate::jfrconv::Folder;

const MILLI: u64 = 1_000_000;

fn at(millis: u64, tid: u32, step: u32, kind: Kind) -> Event {
    Event { time: millis * MILLI, tid, stack: Some(step), kind }
}

fn call(millis: u64) -> Kind {
    Kind::MethodTrace { duration: millis * MILLI }
}

/// Thread 1 is in a slow call from 100 to 1500 ms, which holds another, and in a quick one from
/// 1600 to 1610. The slow one is written a chunk after its first samples.
fn folder() -> Folder {
    let asleep = Kind::Wall { state: ThreadState::Sleeping, samples: 11, span: 500 * MILLI };
    let (kept, freed) = (0x10, 0x20);
    let first = [
        at(50, 1, 0, Kind::Execution),
        at(250, 1, 1, Kind::Execution),
        at(250, 2, 2, Kind::Execution),
        at(200, 1, 7, call(300)),
        at(300, 1, 1, Kind::Malloc { address: kept, size: 64 }),
        at(300, 1, 2, Kind::Malloc { address: freed, size: 8 }),
        at(400, 2, 3, Kind::NativeLock { duration: 5 * MILLI, address: 8 }),
    ];
    let second = [
        at(1275, 1, 4, asleep),
        at(100, 1, 8, call(1400)),
        at(1605, 1, 3, Kind::Execution),
        at(1600, 1, 7, call(10)),
        at(1700, 2, 0, Kind::Free { address: freed }),
    ];
    let folder = Folder::new();
    folder.record("t.jfr", &[&first, &second]);
    folder
}

#[test]
fn traced_calls_and_native_locks_are_counted_and_timed() {
    let folder = folder();
    for (words, expected) in [
        ("--trace", "Main.step7_[1] 2\nMain.step8_[1] 1\n"),
        ("--trace --total", "Main.step7_[1] 310000000\nMain.step8_[1] 1400000000\n"),
        ("--nativelock", "Main.step3_[1] 1\n"),
        ("--nativelock --total", "Main.step3_[1] 5000000\n"),
    ] {
        assert_eq!(folder.jfrconv(&format!("--simple {words} t.jfr -")).succeeds(), expected);
    }
}

#[test]
fn latency_keeps_what_a_thread_did_inside_its_slow_calls() {
    let folder = folder();
    for (words, expected) in [
        ("--cpu --latency 100", "Main.step1_[1] 1\n"),
        ("--cpu --latency 1.4s", "Main.step1_[1] 1\n"),
        ("--cpu --latency 10000us", "Main.step1_[1] 1\nMain.step3_[1] 1\n"),
        ("--cpu --latency 0 --from 1000", "Main.step3_[1] 1\n"),
        ("--trace --latency 100", "Main.step7_[1] 1\nMain.step8_[1] 1\n"),
        ("--leak --total --latency 100", "Main.step1_[1] 64\n"),
        // One event stands for the ticks at 1275, 1325 and so on to 1775.
        ("--wall", "Main.step4_[1] 11\n"),
        ("--wall --latency 100", "Main.step4_[1] 5\n"),
        ("--wall --from 1300 --to 1450", "Main.step4_[1] 3\n"),
    ] {
        let stacks = folder.jfrconv(&format!("--simple {words} t.jfr -")).succeeds();
        assert_eq!(stacks, expected, "{words}");
    }
    for words in ["--latency 1401 t.jfr -", "--tag checkout t.jfr -"] {
        assert_eq!(folder.jfrconv(words).ends(0, "No traced call or span of t.jfr passes"), "");
    }
}
