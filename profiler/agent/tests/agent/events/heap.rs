use super::support::Jdk;
use crate::rig::count;

const SITES: [&str; 2] = ["Allocs.main;Allocs.three;byte[]", "Allocs.main;Allocs.one;long[]"];

#[test]
fn alloc_splits_bytes_three_to_one() {
    for jdk in Jdk::since(11) {
        let (_, profile) = jdk.totals("alloc=16k", &["Allocs"]);
        jdk.assert_split(&profile, SITES, [192 << 20, 64 << 20]);
    }
}

#[test]
fn live_shows_only_what_is_kept() {
    for jdk in Jdk::since(11) {
        let (_, profile) = jdk.totals("live,alloc=4k", &["Allocs", "keep"]);
        jdk.assert_split(&profile, SITES, [48 << 20, 16 << 20]);
        assert_eq!(count(&profile, "Allocs.garbage"), 0);
    }
}

#[test]
fn live_stays_fair_past_its_limit_of_objects() {
    if let Some(jdk) = Jdk::since(11).pop() {
        let (_, profile) = jdk.totals("live,alloc=1k", &["Allocs", "keep"]);
        jdk.assert_split(&profile, SITES, [48 << 20, 16 << 20]);
    }
}

#[test]
fn a_recording_has_allocations_and_live_objects() {
    if let Some(jdk) = Jdk::since(11).pop() {
        let counts = jdk.recorded("event=ctimer,live,alloc=64k", &["Allocs", "keep"]);
        let allocated = counts["jdk.ObjectAllocationInNewTLAB:three"];
        assert!(allocated > 500);
        assert_eq!(counts["profiler.LiveObject:three"], allocated);
    }
}

#[test]
fn jdk_8_refuses_alloc_and_runs_on() {
    let Some(jdk) = Jdk::since(8).into_iter().find(|jdk| jdk.version == 8) else {
        return tierone_harness::lacks("JDK 8");
    };
    let run = jdk.run(&[&jdk.rig.agent_path("start,alloc"), "Allocs"]);
    assert!(run.stderr.contains("needs JDK 11"), "{}", run.stderr);
}

#[test]
fn the_first_allocations_are_sampled_too() {
    if let Some(jdk) = Jdk::since(11).pop() {
        let (_, profile) = jdk.totals("alloc=1", &["-XX:-UseTLAB", "Early"]);
        assert_eq!(count(&profile, "Early.main;long[]"), 100 * 96, "{profile}");
    }
}
