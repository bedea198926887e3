//! Times `jfrconv` against another converter, and against itself on a tenth of the input.
//!
//!     cargo bench -p tierone-profiler-cli --bench convert -- PEER_JFRCONV [RECORDING [OPTION...]]
//!     cargo bench -p tierone-profiler-cli --bench convert -- PEER_JFRCONV --hour RECORDING [FOLDER]
//!
//! Without a recording it writes its own: CPU samples over 20,000 stacks of 10 to 70 frames.
//! `--hour` spreads the recording's samples over an hour, and measures both heat maps, also in
//! Chromium. It leaves its files in FOLDER.

mod browser;
mod hour;

use std::fmt;
use std::fs::File;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::time::Instant;

use anyhow::{Result, bail, ensure};
use browser::Browser;
use tierone_profile::jfr::{Constants, Event, Kind, Recording};
use tierone_profile::options::Options;
use tierone_profile::{Frame, FrameKind, Method, Methods, Thread};

const OURS: &str = env!("CARGO_BIN_EXE_jfrconv");
const MEGABYTE: u64 = 1_000_000;
const STACKS: u32 = 20_000;
const ROUNDS: usize = 3;

fn main() -> Result<()> {
    let args: Vec<_> = std::env::args().skip(1).filter(|arg| arg != "--bench").collect();
    let scratch = tempfile::tempdir()?;
    let folder = scratch.path();
    match args.as_slice() {
        [] => bail!("Give the path of async-profiler's jfrconv"),
        [peer, flag, recording, kept @ ..] if flag == "--hour" => {
            let folder = kept.first().map_or(Ok(folder.into()), std::path::absolute)?;
            heat_maps(peer, recording.as_ref(), &folder)
        }
        [peer, recording, options @ ..] => compare(peer, recording.as_ref(), options, folder),
        [peer] => {
            let (small, large) = (synthesize(folder, 20)?, synthesize(folder, 200)?);
            compare(peer, &large, &[], folder)?;
            let output = folder.join("out.html");
            let time = |input| best_of(&[OURS], input, &[], &output).map(|costs| costs[0].seconds);
            println!(
                "ten times the input takes {:.1} times as long",
                time(&large)? / time(&small)?
            );
            Ok(())
        }
    }
}

fn compare(peer: &str, input: &Path, options: &[String], folder: &Path) -> Result<()> {
    println!("{} MB", input.metadata()?.len() / MEGABYTE);
    for format in ["html", "pprof"] {
        let costs = best_of(&[OURS, peer], input, options, &folder.join(format!("out.{format}")))?;
        let (ours, peer) = (costs[0], costs[1]);
        println!(
            "{format:9} ours {ours}, peer {peer}: {:.1} times as fast, in {:.0}% of the memory",
            peer.seconds / ours.seconds,
            100.0 * ours.mebibytes / peer.mebibytes,
        );
    }
    Ok(())
}

/// For our page and the peer's, scripts that give the left edge of the hour's cells, their width,
/// and a height among them.
const MAPS: [[&str; 3]; 2] = [
    [
        "element('strip').getBoundingClientRect().left",
        "element('strip').clientWidth",
        "element('map').getBoundingClientRect().top + 20",
    ],
    [
        // Each column is a minute, and the first is at a multiple of 20.
        "heatCanvasContainer.getBoundingClientRect().left \
         + sqPx * Math.floor(startMs / 60e3 % 20)",
        "sqPx * 60",
        "heatCanvas.getBoundingClientRect().top + canvasTimeHeightPx + 2",
    ],
];

fn heat_maps(peer: &str, real: &Path, folder: &Path) -> Result<()> {
    let input = folder.join("hour.jfr");
    hour::record(OURS, real, &input)?;
    println!("{} MB; the best of {ROUNDS} rounds", input.metadata()?.len() / MEGABYTE);
    let options = ["-o", "heatmap"].map(String::from);
    for ((name, program), map) in [("ours", OURS), ("peer", peer)].into_iter().zip(MAPS) {
        let page = folder.join(format!("{name}.html"));
        let cost = best_of(&[program], &input, &options, &page)?[0];
        let megabytes = page.metadata()?.len() as f64 / MEGABYTE as f64;
        println!("{name}: converts in {cost}, to {megabytes:.1} MB");
        let rounds = (0..ROUNDS).map(|_| use_page(&page, map)).collect::<Result<Vec<_>>>()?;
        for (index, step) in ["open", "select 1 minute", "select 30 minutes"].iter().enumerate() {
            let mut times: Vec<_> = rounds.iter().map(|round| round[index]).collect();
            times.sort_by(f64::total_cmp);
            println!("  {step:18} {:.2} to {:.2} s of CPU", times[0], times[ROUNDS - 1]);
        }
    }
    Ok(())
}

/// The CPU seconds until the page is at rest: after it opens, and after each selection.
fn use_page(page: &Path, [left, width, y]: [&str; 3]) -> Result<[f64; 3]> {
    let mut browser = Browser::open(page)?;
    let opening = browser.rest()?;
    let (left, width, y) = (browser.number(left)?, browser.number(width)?, browser.number(y)?);
    let mut select = |from: f64, to: f64| {
        let [from, to] = [from, to].map(|minute| (left + width * minute / 60.0 + 2.0, y));
        browser.drag(from, to).and_then(|()| browser.rest())
    };
    Ok([opening, select(10.0, 11.0)?, select(20.0, 50.0)?])
}

#[derive(Clone, Copy)]
struct Cost {
    seconds: f64,
    cpu_seconds: f64,
    mebibytes: f64,
}

impl fmt::Display for Cost {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let Self { seconds, cpu_seconds, mebibytes } = self;
        write!(f, "{seconds:.2} s ({cpu_seconds:.2} s of CPU) {mebibytes:.0} MiB")
    }
}

/// The programs take turns, so that a busy spell slows them alike.
fn best_of(
    programs: &[&str],
    input: &Path,
    options: &[String],
    output: &Path,
) -> Result<Vec<Cost>> {
    let [seconds, cpu_seconds, mebibytes] = [f64::MAX; 3];
    let mut best = vec![Cost { seconds, cpu_seconds, mebibytes }; programs.len()];
    for _ in 0..ROUNDS {
        for (program, best) in programs.iter().zip(&mut best) {
            let cost = measure(Command::new(program).args(options).args([input, output]))?;
            best.seconds = best.seconds.min(cost.seconds);
            best.cpu_seconds = best.cpu_seconds.min(cost.cpu_seconds);
            best.mebibytes = best.mebibytes.min(cost.mebibytes);
        }
    }
    Ok(best)
}

fn measure(command: &mut Command) -> Result<Cost> {
    let started = Instant::now();
    let pid = command.stdout(Stdio::null()).spawn()?.id();
    let mut status = -1;
    // SAFETY: `rusage` is plain data for which zero is valid, and both pointers are to live locals.
    let usage = unsafe {
        let mut usage: libc::rusage = std::mem::zeroed();
        libc::wait4(pid as libc::pid_t, &mut status, 0, &mut usage);
        usage
    };
    ensure!(status == 0, "{command:?} failed");
    let seconds = |time: libc::timeval| time.tv_sec as f64 + time.tv_usec as f64 / 1e6;
    Ok(Cost {
        cpu_seconds: seconds(usage.ru_utime) + seconds(usage.ru_stime),
        seconds: started.elapsed().as_secs_f64(),
        mebibytes: usage.ru_maxrss as f64 / 1024.0,
    })
}

/// Its stacks share their roots, as a program's do.
struct Application {
    methods: Methods,
    frames: Vec<Frame>,
}

impl Constants for Application {
    fn stack(&mut self, id: u32, frames: &mut Vec<Frame>) -> bool {
        let depth = 10 + id % 61;
        frames.extend((0..depth).map(|from_leaf| {
            let branch = u64::from(id >> (from_leaf / 4).min(15));
            let mut random = fastrand::Rng::with_seed(branch << 8 | u64::from(depth - from_leaf));
            self.frames[random.usize(..self.frames.len())]
        }));
        false
    }

    fn thread(&mut self, tid: u32) -> Thread {
        let (name, tid) = (format!("worker-{tid}"), tid.into());
        Thread { tid, name, java_id: tid }
    }

    fn class(&mut self, _id: u32) -> String {
        "[B".into()
    }

    fn methods(&self) -> &Methods {
        &self.methods
    }
}

fn synthesize(folder: &Path, megabytes: u64) -> Result<PathBuf> {
    let mut methods = Methods::default();
    let frame = |n| {
        let class = format!("com/example/module{}/Service{}", n / 200, n / 10);
        let method = methods.intern(Method::java(&class, &format!("handle{n}"), "()V"));
        Frame::new(method, FrameKind::Compiled)
    };
    let frames = (0..10_000).map(frame).collect();
    let mut application = Application { methods, frames };

    let path = folder.join(format!("{megabytes}.jfr"));
    let mut time = 1 << 45;
    let mut recording =
        Recording::new(File::create(&path)?, &Options::parse("chunktime=0")?, time)?;
    let mut random = fastrand::Rng::with_seed(1);
    while path.metadata()?.len() < megabytes * MEGABYTE {
        for _ in 0..10_000 {
            time += 100_000;
            let (tid, stack) = (random.u32(1000..1032), Some(random.u32(..STACKS)));
            recording.record(&Event { time, tid, stack, kind: Kind::Execution });
        }
        recording.flush(time, &mut application)?;
    }
    Ok(path)
}
