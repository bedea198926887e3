//! The jar, as it lies in the tarball.

pub mod programs;

use std::fs;
use std::process::Command;

use programs::{JAR, assert_requests_have_their_ids, java_of};

use crate::support::{Install, LIBRARY, every_java, java, run};

const PLATFORM: &str = match std::env::consts::ARCH.as_bytes() {
    b"x86_64" => "linux-x64",
    b"aarch64" => "linux-arm64",
    _ => "linux-riscv64",
};

fn spans(marks: &str) -> Vec<&str> {
    marks.lines().filter_map(|line| line.strip_prefix("span ")).collect()
}

#[test]
fn every_method_works_on_every_jdk() {
    let Some(install) = Install::with_jar() else { return };
    for java in every_java() {
        // JDK 8 fails its own JNI checks.
        let is_checked = std::env::var_os("TIERONE_JAVA_8").is_some_and(|it| it != java);
        let checks = if is_checked { "-Xcheck:jni -XX:+AllowUserSignalHandlers " } else { "" };
        let printed = run(&mut install.java(&java, &format!("{checks}Calls"))).succeeds();
        assert_eq!(printed, env!("CARGO_PKG_VERSION"), "{java:?}");
        let marks = install.marks("spans.jfr");
        let spans = spans(&marks);
        assert!(spans[0].starts_with("sampled "), "{spans:?}");
        assert_eq!(spans[1..], ["größe-😀 7000 main", "null 8000 main", "4096-letters 9000 main"]);
    }
}

#[test]
fn the_library_is_found_by_its_platform_and_a_wrong_one_is_named() {
    let Some(install) = Install::with_jar() else { return };
    let agent = |flags: &str| {
        run(&mut install
            .java(&java(), &format!("{flags}-javaagent:{JAR}=start,event=wall Calls bean")))
    };
    let works = |flags: &str| assert!(agent(flags).succeeds().starts_with("Profiling is running"));
    let move_to = |from: &str, to: &str| {
        fs::create_dir_all(install.path(to).parent().unwrap()).unwrap();
        fs::rename(install.path(from), install.path(to)).unwrap();
    };
    works("");

    let below = format!("lib/{PLATFORM}/libasyncProfiler.so");
    move_to(LIBRARY, &below);
    let mut other = b"\x7fELF\x02".to_vec();
    other.resize(18, 0);
    other.push(243);
    fs::write(install.path(LIBRARY), other).unwrap();
    works("");

    // The class path starts with the folder itself.
    let resource = format!("{PLATFORM}/libasyncProfiler.so");
    move_to(&below, &resource);
    fs::create_dir(install.path("unpacked")).unwrap();
    works("-Done.profiler.extractPath=unpacked ");
    assert_eq!(fs::read_dir(install.path("unpacked")).unwrap().count(), 0);

    move_to(&resource, "own/libasyncProfiler.so");
    works("-Done.profiler.libraryPath=own/libasyncProfiler.so ");
    works("-Djava.library.path=own ");
    let said = format!(
        "is for linux-riscv64-musl. Take it from the tarball whose name ends in {PLATFORM}.tar.gz"
    );
    run(&mut install.java(&java(), "Calls")).ends(1, &said);
}

#[test]
fn spans_are_recorded_when_the_profiler_comes_late() {
    let Some(install) = Install::with_jar() else { return };
    let mut jvm = install.program("Spanning");
    let pid = jvm.pid();
    for (words, count) in [("", 3), ("--ratelimit span:0", 0)] {
        install.asprof(&format!("start {words} -f out.jfr"), pid).succeeds();
        (0..3).for_each(|_| jvm.take_turn());
        install.asprof("stop -f out.jfr", pid).succeeds();
        jvm.take_turn();
        assert_eq!(spans(&install.marks("out.jfr")).len(), count);
    }
}

#[test]
fn samples_in_a_recording_have_the_ids_of_their_own_thread() {
    let Some(install) = Install::with_jar() else { return };
    for (version, threads) in [(8, "platform"), (25, "virtual")] {
        let Some(java) = java_of(version) else { continue };
        install.serve_requests(&java, threads, "file=out.jfr");
        let marks = install.marks("out.jfr");
        let samples = marks.lines().filter_map(|line| line.strip_prefix("sample "));
        let samples = Vec::from_iter(samples);
        assert_requests_have_their_ids(&samples);

        let trace = "f0000000000000010000000000000002";
        let mut jfrconv = Command::new(env!("CARGO_BIN_EXE_jfrconv"));
        jfrconv.args(["--trace-id", trace, "-o", "collapsed"]).arg(install.path("out.jfr"));
        let stacks = run(jfrconv.arg("-")).succeeds();
        let counts =
            stacks.lines().map(|it| it.rsplit(' ').next().unwrap().parse::<usize>().unwrap());
        assert_eq!(
            counts.sum::<usize>(),
            samples.iter().filter(|it| it.starts_with(trace)).count()
        );
        assert!(stacks.contains("Requests.nested") && !stacks.contains("Requests.second"));
    }
}
