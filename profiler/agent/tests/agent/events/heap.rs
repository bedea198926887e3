use super::support::Jdk;
use crate::jfr::jfr;
use crate::rig::count;
use crate::support::{assert_contains, rigs_of};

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

/// With little of each kept for prefetching. On JDK 8, only C1 could take one unseen.
const SMALL_TLABS: [&str; 6] = [
    "-XX:TLABSize=8k",
    "-XX:-ResizeTLAB",
    "-XX:TieredStopAtLevel=1",
    "-XX:AllocatePrefetchDistance=0",
    "-XX:AllocatePrefetchStepSize=16",
    "Tlabs",
];

#[test]
fn tlabs_split_bytes_three_to_one_and_serve_alloc_on_jdk_8() {
    for jdk in Jdk::since(8) {
        let event = if jdk.version == 8 { "alloc=4k" } else { "alloc=4k,tlab" };
        let (_, profile) = jdk.totals(event, &SMALL_TLABS);
        let sites = ["Tlabs.main;Tlabs.three;byte[]_[i]", "Tlabs.main;Tlabs.one;long[]_[i]"];
        jdk.assert_split(&profile, sites, [96 << 20, 32 << 20]);
        assert_eq!(count(&profile, "Tlabs.main;Tlabs.large;java.lang.String[]_[k]"), 10 << 20);
    }
}

#[test]
fn a_recording_keeps_the_weights_of_samples_outside_tlabs() {
    let Some(jdk) = Jdk::since(11).pop() else { return };
    let agent = jdk.rig.agent_path("start,quiet,alloc=4k,tlab,file=out.jfr");
    let run = jdk.run(&[&agent, "-XX:-UseTLAB", "Calls", "1000"]);
    let printed = jfr(&run, "print --events profiler.SampleWeight", "out.jfr");
    assert_contains(&printed, "weight = 4096");
}

#[test]
fn a_late_start_on_jdk_8_says_what_it_misses() {
    if std::env::var_os("TIERONE_JAVA_8").is_none() {
        return tierone_harness::lacks("JDK 8");
    }
    let steps = "agent:start,alloc touch:64 agent:stop,file=out.collapsed";
    let run = rigs_of(&[8], rig!())[0].script(steps).succeeded();
    assert_contains(&run.stderr, "start this JVM with -XX:-FastTLABRefill");
    assert_contains(&run.read("out.collapsed"), "Script.step;byte[]_[k] 1\n");
}

#[test]
fn live_is_refused_without_the_heap_sampler() {
    let Some(jdk) = Jdk::since(8).into_iter().find(|jdk| jdk.version == 8) else {
        return tierone_harness::lacks("JDK 8");
    };
    let run = jdk.run(&[&jdk.rig.agent_path("start,live"), "Early"]);
    assert_contains(&run.stderr, "live needs the heap sampler of JDK 11");
    let run = jdk.run(&[&jdk.rig.agent_path("start,all,nativemem=1m,file=out.jfr"), "Early"]);
    assert!(run.path("out.jfr").exists(), "{}", run.stderr);
}

#[test]
fn the_first_allocations_are_sampled_too() {
    if let Some(jdk) = Jdk::since(11).pop() {
        let (_, profile) = jdk.totals("alloc=1", &["-XX:-UseTLAB", "Early"]);
        assert_eq!(count(&profile, "Early.main;long[]"), 100 * 96, "{profile}");
    }
}
