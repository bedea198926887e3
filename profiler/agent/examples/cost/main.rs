//! Measures what two agents cost the same JVM: `cost OURS PEER [SECONDS ROUNDS [APPLICATION...]]`.

mod ebpf;
#[allow(dead_code)]
#[path = "../../tests/agent/rig.rs"]
mod rig;

use std::path::Path;
use std::process::{Command, ExitCode};
use std::time::{Duration, Instant};
use std::{fs, io};

use rig::{Rig, Run, number, output_of};

const USAGE: &str = "usage: cost OURS PEER [SECONDS ROUNDS [APPLICATION...]]";
const START: &str = "start,event=ctimer,quiet,loglevel=error";
const START_ROUNDS: usize = 21;
const APPLICATIONS: [&str; 4] = ["Library", "Database", "Shop", "Recursion"];
const FIGURES: [&str; 4] =
    ["Handler", "Handler, first two seconds", "All CPU time", "All CPU time, with the start"];

/// Ours, and the peer's.
type Pair = [f64; 2];

fn main() -> ExitCode {
    let arguments: Vec<String> = std::env::args().skip(1).collect();
    let arguments: Vec<&str> = arguments.iter().map(String::as_str).collect();
    let (agents, seconds, rounds, chosen) = match arguments[..] {
        [ours, peer] => ([ours, peer], Ok(30), Ok(3), &[][..]),
        [ours, peer, seconds, rounds, ref chosen @ ..] => {
            ([ours, peer], seconds.parse::<u64>(), rounds.parse(), chosen)
        }
        _ => ([""; 2], Ok(0), Ok(0), &[][..]),
    };
    let (Ok(seconds @ 3..), Ok(rounds @ 1..)) = (seconds, rounds) else {
        eprintln!("{USAGE}");
        return ExitCode::from(2);
    };
    let programs = tempfile::tempdir().expect("a temporary folder");
    let jdk = rig::host_jdk().expect("a JDK in TIERONE_JAVA or on the path");
    build(&jdk, programs.path());
    let rigs = agents.map(|agent| Rig {
        java: jdk.join("bin/java"),
        agent: std::path::absolute(agent).expect("an agent's path"),
        programs: programs.path().into(),
        time_limit: Duration::from_secs(seconds + 120),
    });

    println!("| | Ours | Peer | Ratio | Its range |\n|---|---|---|---|---|");
    if chosen.is_empty() {
        let [millis, memory] = repeat(START_ROUNDS, || added_by(&rigs, START));
        print_row("Added to a JVM's start, ms", millis);
        print_row("Added memory, MiB", memory);
        let writes = format!("{START},interval=1ms,file=out.collapsed");
        let [millis, _] = repeat(START_ROUNDS, || added_by(&rigs, &writes));
        print_row("Added to a start and a written profile, ms", millis);
    }
    let applications = if chosen.is_empty() { &APPLICATIONS } else { chosen };
    for application in applications {
        let figures = repeat(rounds, || per_sample(&rigs, application, seconds));
        for (figure, pairs) in FIGURES.into_iter().zip(figures) {
            print_row(&format!("{application}: {figure}, µs"), pairs);
        }
    }
    println!("\n| eBPF, % of the JVM's CPU time | Probe | asprof | Both |\n|---|---|---|---|");
    for application in applications {
        match ebpf_shares(&rigs[0], application, seconds) {
            Ok([probe, reader]) => {
                println!("| {application} | {probe:.2} | {reader:.2} | {:.2} |", probe + reader)
            }
            Err(error) => println!("| {application} | skipped: {error} | | |"),
        }
    }
    ExitCode::SUCCESS
}

fn build(jdk: &Path, into: &Path) {
    let profiler = Path::new(env!("CARGO_MANIFEST_DIR")).join("..");
    let (here, jars) = (profiler.join("agent/examples/cost"), into.join("jars"));
    let mut maven = Command::new("mvn");
    maven.args(["-q", "-B", "dependency:copy-dependencies", "-Dmdep.stripVersion", "-f"]);
    output_of(maven.arg(here.join("pom.xml")).arg(format!("-DoutputDirectory={}", jars.display())));
    let mut javac = Command::new(jdk.join("bin/javac"));
    javac.args(["-proc:none", "-d"]).arg(into).arg("-cp").arg(jars.join("*"));
    javac.args(fs::read_dir(here.join("java")).unwrap().map(|file| file.unwrap().path()));
    output_of(javac.arg(profiler.join("checks/java/Database.java")));
    let mut cc = Command::new("cc");
    cc.args(["-O2", "-shared", "-fPIC", "-I"]).arg(jdk.join("include"));
    cc.arg("-I").arg(jdk.join("include/linux")).arg(here.join("meter.c"));
    output_of(cc.args(["-ldl", "-o"]).arg(into.join("libmeter.so")));
}

/// Milliseconds and MiB that each agent adds to a JVM that ends at once.
fn added_by(rigs: &[Rig; 2], options: &str) -> [Pair; 2] {
    let measure = |rig: &Rig, flag: &str| {
        let start = Instant::now();
        let run = rig.run([flag, "Idle"]).succeeded();
        [start.elapsed().as_secs_f64() * 1e3, number(&run.stdout, "VmRSS:") as f64 / 1024.0]
    };
    let bare = measure(&rigs[0], "-Dbare");
    let loaded = rigs.each_ref().map(|rig| measure(rig, &rig.agent_path(options)));
    [0, 1].map(|figure| loaded.map(|it| it[figure] - bare[figure]))
}

fn meter_arguments(rig: &Rig, application: &str, seconds: u64) -> Vec<String> {
    let programs = rig.programs.display();
    vec![
        // A thread that appears while an agent starts is taken for that agent's.
        "-XX:-UseDynamicNumberOfCompilerThreads".into(),
        "-XX:-UseDynamicNumberOfGCThreads".into(),
        format!("-Dmeter={programs}/libmeter.so"),
        format!("-Djars={programs}/jars"),
        format!("--class-path={programs}:{programs}/jars/*"),
        "Meter".into(),
        seconds.to_string(),
        application.into(),
    ]
}

/// `asprof` is taken from the same tarball as our library.
fn ebpf_shares(rig: &Rig, application: &str, seconds: u64) -> io::Result<[f64; 2]> {
    let (asprof, mut shares) = (rig.agent.with_file_name("../bin/asprof"), Ok([0.0; 2]));
    let measure = |jvm, folder: &Path| shares = ebpf::shares(&asprof, jvm, folder, seconds);
    rig.run_beside(meter_arguments(rig, application, seconds), measure).succeeded();
    shares
}

/// The [`FIGURES`] in microseconds, of both agents in one JVM.
fn per_sample(rigs: &[Rig; 2], application: &str, seconds: u64) -> [Pair; 4] {
    let mut arguments = meter_arguments(&rigs[0], application, seconds);
    arguments.extend(rigs.iter().map(|rig| rig.agent.display().to_string()));
    let run = rigs[0].run(arguments).succeeded();
    let [ours, peer] = [0, 1].map(|agent| figures_of(&rigs[0], &run, agent));
    [0, 1, 2, 3].map(|figure| [ours[figure], peer[figure]])
}

fn figures_of(rig: &Rig, run: &Run, agent: usize) -> [f64; 4] {
    let read = |figure: &str| number(&run.stdout, &format!("{agent}.{figure} ")) as f64;
    let (samples, handler) = (read("all_samples"), read("all_handler_ns"));
    // An agent that drops samples would seem cheap.
    let mut jfr = Command::new(rig.java.with_file_name("jfr"));
    let summary = output_of(jfr.arg("summary").arg(run.path(&format!("{agent}.jfr"))));
    let recorded = number(&summary, " jdk.ExecutionSample ") as f64;
    assert!(recorded >= 0.99 * samples, "agent {agent} recorded {recorded} of {samples} samples");
    let all = handler + read("threads_ns") + read("stop_ns");
    let early = read("early_handler_ns") / read("early_samples");
    [handler / samples, early, all / samples, (all + read("start_ns")) / samples]
        .map(|nanos| nanos / 1e3)
}

/// Each figure's pairs, one from each round.
fn repeat<const N: usize>(rounds: usize, round: impl FnMut() -> [Pair; N]) -> [Vec<Pair>; N] {
    let results: Vec<_> = std::iter::repeat_with(round).take(rounds).collect();
    std::array::from_fn(|figure| results.iter().map(|it| it[figure]).collect())
}

/// The round with the middle ratio, and the lowest and highest ratio.
fn print_row(label: &str, mut pairs: Vec<Pair>) {
    let ratio = |[ours, peer]: Pair| ours / peer;
    pairs.sort_by(|a, b| ratio(*a).total_cmp(&ratio(*b)));
    let [ours, peer] = pairs[pairs.len() / 2];
    let [low, middle, high] = [0, pairs.len() / 2, pairs.len() - 1].map(|at| ratio(pairs[at]));
    println!("| {label} | {ours:.1} | {peer:.1} | {middle:.2} | {low:.2} to {high:.2} |");
}
