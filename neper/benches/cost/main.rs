//! What a test costs with this neper, with a bare loop, with google/neper and with iperf3, over
//! loopback.
//!
//!     cargo bench -p tierone-neper --bench cost -- --peer DIR [--iperf3 PATH] [--rounds N] [FILTER]
//!
//! The programs take turns, and each ratio is the median and the range over the rounds. CPU time is
//! what the kernel charged both ends. FILTER is part of `TEST/CORES`, as in `-- "64/1"`, or `memory`.

mod bare;
mod pair;

use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use anyhow::{Context, Result, bail, ensure};
use lexopt::prelude::*;
use rustix::thread::{CpuSet, sched_getaffinity};

use pair::{Cores, free_ports, run};

/// A program, its flags, and those that make iperf3 do the same.
const CASES: &[(&str, &str, Option<&str>)] = &[
    ("tcp_rr", "", None),
    ("tcp_rr", "-F 64", None),
    ("tcp_rr", "-F 1000", None),
    ("udp_rr", "", None),
    ("tcp_crr", "", None),
    ("tcp_stream", "", Some("-l 16384")),
    ("udp_stream", "", Some("-u -b 0 -l 1400")),
];
const NEPER: &str = env!("CARGO_BIN_EXE_neper");
const MANY_FLOWS: &str = "-F 10000 -p 50,90,99";

#[derive(Default)]
struct Options {
    peer: PathBuf,
    iperf3: Option<PathBuf>,
    io_uring: bool,
    rounds: usize,
    filter: String,
}

#[derive(Clone, Copy, PartialEq)]
enum Entrant {
    Ours,
    Bare,
    Original,
    IoUring,
    Iperf3,
}
use Entrant::*;

#[derive(Clone, Copy)]
struct Cost {
    /// Transactions, or bytes received, per second.
    rate: f64,
    /// Nanoseconds for each of those.
    cpu: f64,
    client_kib: f64,
}

/// By entrant.
type Round = [Option<Cost>; 5];

fn main() -> Result<()> {
    if std::env::args().nth(1).is_some_and(|first| first == "--bare") {
        return bare::main(lexopt::Parser::from_args(std::env::args_os().skip(2)));
    }
    let options = options()?;
    let allowed = sched_getaffinity(None)?;
    let cpus: Vec<_> = (0..CpuSet::MAX_CPU).filter(|&cpu| allowed.is_set(cpu)).collect();
    ensure!(cpus.len() >= 2, "the benchmark needs two CPUs");

    let mut columns = vec![
        ("CPU to the bare loop's", Ours, Bare),
        ("CPU to the original's", Ours, Original),
        ("With `--io-uring`", IoUring, Original),
    ];
    columns.extend(options.iperf3.is_some().then_some(("CPU to iperf3's", Ours, Iperf3)));
    let titles: Vec<_> = columns.iter().map(|column| column.0).collect();
    println!("| Test | Cores | CPU, ns | {} | Rate to the original's |", titles.join(" | "));
    println!("|{}", "---|".repeat(titles.len() + 4));
    for case @ &(program, flags, _) in CASES {
        let name = format!("{program} {flags}").trim().to_owned();
        for (count, cores) in [(1, [cpus[0]; 2]), (2, [cpus[0], cpus[1]])] {
            if !format!("{name}/{count}").contains(&options.filter) {
                continue;
            }
            let rounds = (0..options.rounds).map(|number| round(&options, case, cores, number));
            let rounds = rounds.collect::<Result<Vec<_>>>()?;
            let ratio = |one: Entrant, other: Entrant, figure: fn(Cost) -> f64| {
                let of = |round: &Round| {
                    Some(figure(round[one as usize]?) / figure(round[other as usize]?))
                };
                let spread = spread(rounds.iter().filter_map(of));
                spread
                    .map(|[least, median, most]| format!("{median:.2} ({least:.2}–{most:.2})"))
                    .unwrap_or_default()
            };
            let ratios: Vec<_> =
                columns.iter().map(|&(_, one, other)| ratio(one, other, |cost| cost.cpu)).collect();
            let own = rounds.iter().filter_map(|round| Some(round[Ours as usize]?.cpu));
            let [_, cpu, _] = spread(own).unwrap_or_default();
            let places = if program.ends_with("stream") { 2 } else { 0 };
            let rate = ratio(Ours, Original, |cost| cost.rate);
            println!("| `{name}` | {count} | {cpu:.places$} | {} | {rate} |", ratios.join(" | "));
        }
    }
    if "memory".contains(&options.filter) {
        let peak = |entrant| neper(&options, entrant, "tcp_rr", MANY_FLOWS, 10, [cpus[0], cpus[1]]);
        let (ours, theirs) = (peak(Ours)?.client_kib / 1024.0, peak(Original)?.client_kib / 1024.0);
        println!(
            "\nClient memory of `tcp_rr {MANY_FLOWS}`: {ours:.1} MiB against {theirs:.1} MiB, ratio {:.3}",
            ours / theirs
        );
    }
    Ok(())
}

fn round(
    options: &Options,
    &(program, flags, iperf3_flags): &(&str, &str, Option<&str>),
    cores: Cores,
    number: usize,
) -> Result<Round> {
    let mut order = [Bare, Ours, Original, IoUring, Iperf3];
    // So that a machine's drift favours nobody.
    if number % 2 == 1 {
        order.reverse();
    }
    let mut round = Round::default();
    for entrant in order {
        round[entrant as usize] = match (entrant, options.iperf3.as_ref().zip(iperf3_flags)) {
            (Iperf3, Some((path, flags))) => Some(iperf3(path, flags, cores)?),
            (Iperf3, None) => None,
            (IoUring, _) if !flags.contains("-F") || !options.io_uring => None,
            _ => Some(neper(options, entrant, program, flags, 1, cores)?),
        };
    }
    Ok(round)
}

fn options() -> Result<Options> {
    let mut options = Options { rounds: 5, ..Options::default() };
    let mut parser = lexopt::Parser::from_env();
    while let Some(argument) = parser.next()? {
        match argument {
            Long("peer") => options.peer = parser.value()?.into(),
            Long("iperf3") => options.iperf3 = Some(parser.value()?.into()),
            Long("rounds") => options.rounds = parser.value()?.parse()?,
            // Cargo passes it to every benchmark.
            Long("bench") => {}
            Value(filter) => options.filter = filter.string()?,
            _ => bail!(argument.unexpected()),
        }
    }
    ensure!(
        options.peer.join("tcp_rr").is_file(),
        "give --peer the absolute path of google/neper's built programs"
    );
    let mut probe = Command::new(NEPER);
    probe.args(["tcp_rr", "--loopback", "--io-uring", "-l", "-1"]).stdout(Stdio::null());
    // If not, neper has said why, and the column stays empty.
    options.io_uring = probe.status()?.success();
    Ok(options)
}

fn neper(
    options: &Options,
    entrant: Entrant,
    program: &str,
    flags: &str,
    seconds: u32,
    cores: Cores,
) -> Result<Cost> {
    let (path, launch) = match entrant {
        Original => (options.peer.join(program), String::new()),
        Bare => (std::env::current_exe()?, format!("--bare {program}")),
        IoUring => (NEPER.into(), format!("{program} --io-uring")),
        _ => (NEPER.into(), program.to_owned()),
    };
    let [control, data] = free_ports()?;
    let common = format!("{launch} --nolog -H 127.0.0.1 -C {control} -P {data} -l {seconds} -s 90");
    // Only the bare server has no other way to learn the number of flows.
    let server = if entrant == Bare { format!("{common} {flags}") } else { common.clone() };
    let ends = [server, format!("{common} -c {flags}")];
    let ([server, client], cpu) = run(&path, ends, control, cores, entrant == Bare)?;
    let number = |report: &str, key: &str| -> Result<f64> {
        let value = report.lines().find_map(|line| line.strip_prefix(key)?.strip_prefix('='));
        Ok(value.with_context(|| format!("{program} printed no {key}"))?.parse()?)
    };
    // From the rate, as the original's own count leaves out the last transactions.
    let rate = if program.ends_with("stream") {
        number(&server, "local_throughput")? / 8.0
    } else {
        number(&client, "local_throughput")?
    };
    let client_kib = number(&client, "maxrss_end")?;
    Ok(Cost { rate, cpu: cpu / (rate * f64::from(seconds)), client_kib })
}

fn iperf3(path: &Path, flags: &str, cores: Cores) -> Result<Cost> {
    let [port, _] = free_ports()?;
    let ends = [
        format!("-s -1 -B 127.0.0.1 -p {port}"),
        format!("-c 127.0.0.1 -p {port} -t 1 -J {flags}"),
    ];
    let ([_, report], cpu) = run(path, ends, port, cores, false)?;
    let report: serde_json::Value = serde_json::from_str(&report)?;
    let bytes = report["end"]["sum_received"]["bytes"]
        .as_f64()
        .context("iperf3 reported no received bytes")?;
    Ok(Cost { rate: bytes, cpu: cpu / bytes, client_kib: 0.0 })
}

/// The least, the median and the most.
fn spread(values: impl Iterator<Item = f64>) -> Option<[f64; 3]> {
    let mut values: Vec<_> = values.collect();
    values.sort_by(f64::total_cmp);
    let last = values.len().checked_sub(1)?;
    Some([values[0], values[last / 2].midpoint(values[last.div_ceil(2)]), values[last]])
}
