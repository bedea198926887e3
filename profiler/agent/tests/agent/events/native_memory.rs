use std::collections::HashMap;

use super::support::{Built, Jdk};
use crate::rig::count;

const SITES: [&str; 2] =
    ["Mallocs.round;Java_Mallocs_round;three;", "Mallocs.round;Java_Mallocs_round;one;malloc"];

#[test]
fn every_call_is_counted_however_the_library_is_linked() {
    let linkings = [["-Wl,-z,lazy", "-fplt"], ["-Wl,-z,now,-z,relro", "-fno-plt"]];
    let jdks = Jdk::since(8);
    for (jdk, [binding, calls]) in jdks.first().into_iter().chain(jdks.last()).zip(linkings) {
        let library = Built::new("mallocs.c", &["-shared", binding, calls]);
        let (_, profile) = jdk.totals("nativemem", &["Mallocs", library.path(), "100"]);
        assert_eq!(SITES.map(|it| count(&profile, it)), [307_200, 102_400], "{}", profile);
        assert_eq!(count(&profile, ";three;realloc"), 76_800);
    }
}

#[test]
fn samples_split_bytes_three_to_one() {
    if let Some(jdk) = Jdk::since(8).pop() {
        let library = Built::new("mallocs.c", &["-shared"]);
        // A round takes 4 KiB, so it keeps step with the interval.
        let (_, profile) = jdk.totals("nativemem=16k", &["Mallocs", library.path(), "65536"]);
        jdk.assert_split(&profile, SITES, [192 << 20, 64 << 20]);
    }
}

fn record(options: &str, rounds: &str) -> Option<HashMap<String, u64>> {
    let jdk = Jdk::since(11).pop()?;
    let library = Built::new("mallocs.c", &["-shared"]);
    Some(jdk.recorded(options, &["Mallocs", library.path(), rounds]))
}

#[test]
fn frees_tell_leaks_from_other_blocks() {
    if let Some(counts) = record("nativemem", "100") {
        assert_eq!(counts["profiler.Malloc:three"], 600);
        assert_eq!((counts["leak:one"], counts.get("leak:three")), (100, None));
    }
}

#[test]
fn with_an_interval_only_sampled_blocks_have_frees() {
    if let Some(counts) = record("nativemem=64k", "10000") {
        assert_eq!(counts["leak:one"], counts["profiler.Malloc:one"]);
        assert_eq!(counts.get("leak:three"), None);
        assert!((200..5000).contains(&counts["profiler.Free"]), "{counts:?}");
    }
}

#[test]
fn nofree_records_no_frees() {
    if let Some(counts) = record("nativemem=64k,nofree", "10000") {
        assert!(counts["leak:three"] > 0 && !counts.contains_key("profiler.Free"));
    }
}

#[test]
fn a_library_that_is_deleted_at_once_keeps_its_names() {
    if let Some(jdk) = Jdk::since(8).pop() {
        let library = Built::new("mallocs.c", &["-shared"]);
        let (_, profile) = jdk.totals("nativemem", &["Unpacked", library.path()]);
        assert_eq!(count(&profile, SITES[1]), 1024, "{profile}");
    }
}
