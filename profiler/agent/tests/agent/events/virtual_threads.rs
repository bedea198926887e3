//! The release checks cover G1 and ZGC on each CPU. These are all the ways to lay out a heap, with
//! objects that move while the thread runs.

use std::process::Command;

use super::support::Jdk;
use crate::rig::{count, output_of};
use crate::support::assert_contains;

#[test]
fn frozen_frames_and_names_are_read_from_any_heap() {
    let heaps: [(&[u32], &str); 6] = [
        (&[25], "-XX:+UseZGC"),
        (&[21], "-XX:+UseZGC -XX:+ZGenerational"),
        (&[21], "-XX:+UseZGC"),
        (&[21], "-XX:+UseSerialGC -XX:-UseCompressedOops -XX:-UseCompressedClassPointers"),
        (&[25], "-XX:+UseParallelGC -XX:+UseCompactObjectHeaders -XX:HeapBaseMinAddress=40g"),
        (&[25], "-XX:+UseShenandoahGC -Xint"),
    ];
    let whole = format!(";Unmounts.run;{}Unmounts.work;", "Unmounts.layer;".repeat(201));
    for jdk in Jdk::since(21) {
        for (_, flags) in heaps.iter().filter(|it| it.0.contains(&jdk.version)) {
            let arguments = Vec::from_iter(flags.split(' ').chain(["-Xmx64m", "Unmounts"]));
            let (_, profile) = jdk.totals("alloc=256k,threads", &arguments);
            let named = String::from_iter(
                profile.split_inclusive('\n').filter(|it| it.starts_with("[größe-名 tid=")),
            );
            let (found, all) = (count(&named, &whole), count(&profile, "Unmounts.work;"));
            assert!(all > 100 << 20 && found * 100 >= all * 99, "{flags}: {found} of {all}");
        }
    }
}

#[test]
fn a_recording_says_that_a_thread_is_virtual() {
    let Some(jdk) = Jdk::since(21).pop() else { return };
    let run = jdk.run(&[&jdk.rig.agent_path("start,quiet,alloc=8m,file=out.jfr"), "Unmounts"]);
    let mut jfr = Command::new(jdk.rig.java.with_file_name("jfr"));
    let printed =
        output_of(jfr.args(["-J-Dstdout.encoding=UTF-8", "print"]).arg(run.path("out.jfr")));
    let thread = printed.lines().find(|line| line.contains("eventThread = \"größe-名\""));
    assert_contains(thread.unwrap_or(&printed), ", virtual)");
}
