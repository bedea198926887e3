//! Calls are counted and not sampled, so these answers are exact.

use std::process::Command;

use tierone_harness::{program, soaks};

use super::support::Jdk;
use crate::rig::{Run, count, number, output_of};
use crate::support::assert_contains;

/// Probes every method in both ways, and records next to nothing.
const EVERYTHING: &str = "event=*.*,interval=1000000,trace=*.*:1000s,file=out.jfr";

/// Unlike [`Jdk::run`], it lets the agent warn.
fn run(jdk: &Jdk, options: &str, arguments: &[&str]) -> Run {
    let agent = jdk.rig.agent_path(&format!("start,{options}"));
    jdk.rig.run([agent.as_str()].iter().chain(arguments)).succeeded()
}

fn calls(jdk: &Jdk, options: &str, arguments: &[&str]) -> String {
    let agent = jdk.rig.agent_path(&format!("start,quiet,{options},file=out.collapsed"));
    jdk.run(&[&[agent.as_str()], arguments].concat()).read("out.collapsed")
}

/// Of the stacks that end in `leaf`.
fn ending(collapsed: &str, leaf: &str) -> u64 {
    count(&collapsed.replace(' ', "| "), &format!("{leaf}|"))
}

/// `constructors` is how many calls of Shapes's are seen in each round.
#[track_caller]
fn assert_rounds(profile: &str, rounds: u64, constructors: u64) {
    let expected = [
        ("round;Calls$Shapes.<init>", constructors),
        ("Calls$Shapes.<init>;Calls$Base.<init>", 3),
        ("round;Calls$Named.größe", 1),
        ("round;Calls$Shapes.dense", 3),
        ("round;Calls$Shapes.sparse", 3),
        ("round;Calls$Shapes.loopsAtOnce", 1),
        ("round;Calls$Shapes.recovers", 1),
        ("Calls$Shapes.recovers;Calls$Shapes.fails", 1),
        ("round;Calls$Shapes.overloaded", 2),
    ];
    for (leaf, each_round) in expected {
        assert_eq!(ending(profile, leaf), each_round * rounds, "{leaf} in\n{profile}");
    }
    assert_eq!(ending(profile, "Calls$Late.run"), 1, "{profile}");
    assert!(!profile.contains("Tierone"), "{profile}");
}

#[test]
fn every_call_is_counted_and_timed_also_when_it_throws() {
    for jdk in Jdk::since(8) {
        assert_rounds(&calls(jdk, "event=Calls$*.*", &["Calls", "2"]), 2, 3);
        // No handler may cover super(...), which throws once in each round.
        assert_rounds(&calls(jdk, "trace=Calls$*.*", &["Calls", "2"]), 2, 2);
    }
}

#[test]
fn compiled_and_inlined_calls_are_counted() {
    if let Some(jdk) = Jdk::since(8).pop() {
        let eager = ["-Xbatch", "-XX:CompileThresholdScaling=0.05", "Calls", "1500"];
        assert_rounds(&calls(jdk, "trace=Calls$*.*", &eager), 1500, 2);
    }
}

#[test]
fn c2_compiles_the_timed_constructor_of_object() {
    if let Some(jdk) = Jdk::since(8).first() {
        let only = "-XX:CompileCommand=compileonly,java.lang.Object::<init>";
        let flags = ["-Xcomp", "-XX:-TieredCompilation", only, "Calls", "1"];
        let profile = calls(jdk, "trace=java.lang.Object.<init>", &flags);
        assert_eq!(ending(&profile, "Calls$Base.<init>;java/lang/Object.<init>"), 3);
    }
}

#[test]
fn a_signature_picks_an_overload_and_an_interval_every_nth_call() {
    if let Some(jdk) = Jdk::since(8).pop() {
        let stack = "Calls.main;Calls.round;Calls$Shapes.overloaded";
        let event = "event=Calls$Shapes.overloaded(Ljava/lang/String;)V,interval=4";
        assert_eq!(calls(jdk, event, &["Calls", "10"]), format!("{stack} 2\n"));
        assert_eq!(calls(jdk, &format!("{event},total"), &["Calls", "10"]), format!("{stack} 8\n"));
        let trace = "trace=*.overloaded(I),interval=3";
        assert_eq!(calls(jdk, trace, &["Calls", "10"]), format!("{stack} 3\n"));
    }
}

#[test]
fn thresholds_keep_slow_calls_on_platform_and_virtual_threads() {
    let traces = "trace=Latencies.three:25ms,trace=Latencies.one:1000s";
    let jdks = Jdk::since(8);
    for jdk in jdks.first().into_iter().chain(jdks.last()) {
        let (_, profile) = jdk.totals(traces, &["Latencies"]);
        assert!(ending(&profile, "Latencies.work;Latencies.three") >= 60 * 29_000_000, "{profile}");
        assert_eq!(count(&profile, "Latencies.one"), 0);
    }
    if let Some(jdk) = Jdk::since(11).pop() {
        let counts = jdk.recorded(&format!("{traces},event=Latencies.one"), &["Latencies"]);
        let expected = [("jdk.MethodTrace:three", 60), ("jdk.ExecutionSample:one", 20)];
        assert_eq!(counts, expected.map(|(name, count)| (name.into(), count)).into());
    }
}

#[test]
fn the_java_api_starts_on_running_code_and_a_stop_restores_it() {
    for jdk in Jdk::since(8) {
        assert_eq!(jdk.run(&["Restores", jdk.agent()]).stdout, "checked\n");
    }
}

#[test]
fn a_class_that_cannot_be_linked_spoils_no_other() {
    let Some(jdk) = Jdk::since(8).pop() else { return };
    let run = jdk.rig.run(["Restores", jdk.agent(), "broken"]).succeeded();
    assert_contains(&run.stderr, "[WARN] Made2 is not profiled, as the JVM cannot link it");
}

#[test]
fn an_attached_agent_rewrites_loaded_classes() {
    let steps =
        "agent:start,event=Script.first first:1 first:1 agent:stop,file=out.collapsed first:1";
    let profile = rig!().script(steps).succeeded().read("out.collapsed");
    assert_eq!(profile, "Script.main;Script.step;Script.first 2\n");
}

#[test]
fn old_classes_are_rewritten_and_methods_without_room_left_alone() {
    let Some(jdk) = Jdk::since(8).pop() else { return };
    let run = run(jdk, "trace=*.run(),file=out.collapsed", &["Calls", "unusual"]);
    let profile = run.read("out.collapsed");
    let seen = ["Old", "Long", "Huge", "Far"].map(|it| ending(&profile, &format!(";{it}.run")));
    assert_eq!(seen, [1, 1, 0, 0], "{profile}");
    let warning =
        |it| format!("[WARN] {it}.run()V is not profiled: it is too large to take a probe\n");
    assert_eq!(run.stderr, ["Huge", "Far"].map(warning).concat());
}

#[test]
fn patterns_that_cannot_give_the_whole_answer_say_why() {
    let Some(jdk) = Jdk::since(11).pop() else { return };
    let refused = run(jdk, "trace=Calls.check(boolean)", &["Early"]);
    assert_contains(&refused.stderr, "Invalid method 'Calls.check(boolean)': expected the JVM's");
    let partial = run(jdk, "trace=java.lang.Math.abs(D),trace=Early.mian", &["Early"]);
    assert_contains(&partial.stderr, "java.lang.Math.abs(D)D is an intrinsic");
    assert_contains(&partial.stdout, "No loaded method has matched Early.mian");
    let as_asprof =
        jdk.run(&[&jdk.rig.agent_path("start,quiet,log=said,event=Early.mian"), "Early"]);
    assert_contains(&as_asprof.read("said"), "No loaded method has matched");
}

#[test]
fn the_jdks_own_classes_verify_with_probes_in_every_method() {
    for jdk in Jdk::since(8) {
        let run = run(jdk, EVERYTHING, &["-Xverify:all", "-XX:TieredStopAtLevel=1", "Latencies"]);
        assert_eq!(run.stderr, "", "JDK {}", jdk.version);
    }
}

/// JUnit 3 has `jsr`, and Groovy's and Kotlin's compilers write what javac does not.
#[test]
fn real_programs_verify_and_run_with_probes_in_every_method() {
    let Some(maven) = soaks().then(|| program("mvn")).flatten() else { return };
    let folder = tempfile::tempdir().unwrap();
    let artifacts = [
        "com.h2database:h2:2.2.224",
        "junit:junit:3.8.1",
        "org.apache.groovy:groovy:4.0.24",
        "org.jetbrains.kotlin:kotlin-stdlib:2.0.21",
    ];
    for artifact in artifacts {
        let mut copy = Command::new(&maven);
        copy.current_dir(&folder).args(["--batch-mode", "dependency:copy", "-DoutputDirectory=."]);
        output_of(copy.arg(format!("-Dartifact={artifact}")));
    }
    for jdk in Jdk::since(8) {
        let mut sources: Vec<_> =
            folder.path().read_dir().unwrap().map(|it| it.unwrap().path()).collect();
        match jdk.version {
            8 => {
                let home = crate::rig::property(&jdk.rig.java, "java.home").unwrap();
                sources.push(format!("{home}/../lib/tools.jar").into());
            }
            _ => sources.extend(["jdk.compiler", "java.base"].map(Into::into)),
        }
        let mut arguments = vec!["-Xverify:all", "Links"];
        arguments.extend(sources.iter().map(|it| it.to_str().unwrap()));
        let (plain, probed) =
            (jdk.rig.run(&arguments).succeeded(), run(jdk, EVERYTHING, &arguments));
        let linked = number(&probed.stdout, "linked ");
        eprintln!("JDK {}: {linked} classes\n{}", jdk.version, probed.stderr);
        assert!(linked > 8000 && linked == number(&plain.stdout, "linked "), "{}", plain.stdout);
        let is_expected = |line: &str| line.contains("too large") || plain.stderr.contains(line);
        assert!(probed.stderr.lines().all(is_expected), "{}", probed.stderr);
    }
}
