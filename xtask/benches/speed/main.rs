//! How long a release takes with Tierone, with a plain script and with GoReleaser.
//!
//! They take turns on the same generated projects, with the same compilers.

mod emulated;
mod projects;
mod rivals;

use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::process::{Command, ExitCode};
use std::sync::LazyLock;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use clap::{Parser, ValueEnum};

use self::projects::Kind;
use self::rivals::Rivals;

static TIERONE: LazyLock<PathBuf> = LazyLock::new(|| Flags::parse().tierone);

#[derive(Parser)]
struct Flags {
    /// What to measure [default: everything]
    parts: Vec<Part>,
    /// The Tierone to measure, by its absolute path
    #[arg(long, value_name = "PATH", default_value = env!("CARGO_BIN_EXE_tierone"))]
    tierone: PathBuf,
    /// Also measure this GoReleaser
    #[arg(long, value_name = "PATH")]
    goreleaser: Option<PathBuf>,
    /// A C or C++ project to build and test for riscv64, also in an emulated root
    #[arg(long, value_name = "FOLDER")]
    project: Vec<PathBuf>,
    #[arg(long, default_value_t = 3, value_parser = clap::value_parser!(u8).range(1..))]
    rounds: u8,
    /// The largest number of products
    #[arg(long, default_value_t = 60)]
    products: u64,
    /// The largest file, in MB
    #[arg(long, default_value_t = 1000)]
    megabytes: u64,
    /// Cargo passes this
    #[arg(long, hide = true)]
    bench: bool,
}

#[derive(Clone, Copy, PartialEq, ValueEnum)]
enum Part {
    Cargo,
    Make,
    Products,
    File,
    Emulated,
}

struct Cost {
    seconds: f64,
    /// Of the process itself, without the compilers that it starts.
    megabytes: f64,
}

/// Setting up the emulated root starts this program as a supervisor, as Tierone starts itself.
fn main() -> ExitCode {
    board::terminal::main(run)
}

fn run() -> Result<()> {
    let flags = Flags::parse();
    let scratch = tempfile::Builder::new().prefix("tierone-speed-").tempdir()?;
    let dir = scratch.path();
    let wanted = |part| flags.parts.is_empty() || flags.parts.contains(&part);
    println!("{} cores", std::thread::available_parallelism()?);
    for (part, kind) in [(Part::Cargo, Kind::Cargo), (Part::Make, Kind::Make)] {
        if wanted(part) {
            compare(kind, &dir.join(format!("{kind:?}")), &flags)?;
        }
    }
    if wanted(Part::Products) {
        scale("products on 6 targets", flags.products, dir, |dir, count| {
            projects::write(Kind::Make, dir, count as usize, 1)
        })?;
    }
    if wanted(Part::File) {
        scale("MB file on 1 target", flags.megabytes, dir, projects::write_with_large_file)?;
    }
    if wanted(Part::Emulated) && !flags.project.is_empty() {
        compare_emulated(&flags.project, dir)?;
    }
    Ok(())
}

/// One run of each, as the emulated ones take minutes.
fn compare_emulated(sources: &[PathBuf], dir: &Path) -> Result<()> {
    println!("\nBuild and suite for riscv64-gnu");
    let mut ratios = Vec::new();
    for source in sources {
        let name = source.file_name().context("a project is a named folder")?;
        let (project, work) = (dir.join(name), dir.join("work"));
        measure(Command::new("cp").arg("-a").args([source, &project]))?;
        measure(Command::new(&*TIERONE).arg("init").current_dir(&project))?;
        let mut ours = tierone(&project);
        ours.args(["--target", "riscv64-gnu"]).env("TIERONE_WORK_DIR", &work);
        // The first run sets up tools, and is not counted.
        measure(&mut ours)?;
        fs::remove_dir_all(&work)?;
        let ours = measure(&mut ours)?.seconds;
        let theirs = measure(&mut emulated::command(&project)?)?.seconds;
        println!(
            "  {:24} Tierone {ours:6.1} s   {:.3}× emulated ({theirs:.1} s)",
            name.display(),
            ours / theirs
        );
        ratios.push(ours / theirs);
    }
    println!("  median {:.3}×", median(ratios));
    Ok(())
}

fn tierone(project: &Path) -> Command {
    let mut command = Command::new(&*TIERONE);
    command.arg("release").current_dir(project).env("TIERONE_WORK_DIR", project.join("target"));
    command
}

fn compare(kind: Kind, dir: &Path, flags: &Flags) -> Result<()> {
    let goreleaser = flags.goreleaser.as_deref().filter(|_| kind == Kind::Cargo);
    let names = &["Tierone", "script", "GoReleaser"][..if goreleaser.is_some() { 3 } else { 2 }];
    for name in names {
        projects::write(kind, &dir.join(name), projects::PRODUCTS, projects::FILES)?;
    }
    // The first run of each sets up tools, and is not counted.
    measure(&mut tierone(&dir.join(names[0])))?;
    let rivals = Rivals::beside(&dir.join(names[0]), &dir.join("tools"))?;
    let mut commands =
        vec![tierone(&dir.join(names[0])), rivals.script(kind, &dir.join(names[1]))?];
    if let Some(program) = goreleaser {
        commands.push(rivals.goreleaser(program, &dir.join(names[2]))?);
    }
    commands[1..].iter_mut().try_for_each(|command| measure(command).map(drop))?;

    let cases = ["clean build", "one file changed", "nothing changed", "a comment changed"];
    let mut seconds = vec![vec![Vec::new(); names.len()]; cases.len()];
    for round in 1..=flags.rounds {
        for (index, command) in commands.iter_mut().enumerate() {
            let project = dir.join(names[index]);
            for folder in ["target", "dist"] {
                fs::remove_dir_all(project.join(folder))?;
            }
            seconds[0][index].push(measure(command)?.seconds);
            projects::change_one_file(kind, &project, round)?;
            seconds[1][index].push(measure(command)?.seconds);
            seconds[2][index].push(measure(command)?.seconds);
            let matrix = project.join("matrix.toml");
            fs::write(&matrix, fs::read_to_string(&matrix)? + "# A remark.\n")?;
            seconds[3][index].push(measure(command)?.seconds);
        }
    }

    println!(
        "\n{kind:?}: {} products on 6 targets, median of {} rounds",
        projects::PRODUCTS,
        flags.rounds
    );
    for (case, times) in cases.iter().zip(&seconds) {
        print!("  {case:17} Tierone {:6.2} s", median(times[0].clone()));
        for (name, theirs) in names.iter().zip(times).skip(1) {
            let ratios = times[0].iter().zip(theirs).map(|(ours, theirs)| ours / theirs);
            print!("   {:.3}× {name} ({:.2} s)", median(ratios.collect()), median(theirs.clone()));
        }
        println!();
    }
    Ok(())
}

/// Releases a project of a quarter of `size`, and one of all of it.
fn scale(
    unit: &str,
    size: u64,
    dir: &Path,
    write: impl Fn(&Path, u64) -> Result<()>,
) -> Result<()> {
    println!();
    let project = dir.join("scale");
    // The smallest only sets up tools.
    for (index, size) in [1, size.div_ceil(4), size].into_iter().enumerate() {
        write(&project, size)?;
        let (clean, again) = (measure(&mut tierone(&project))?, measure(&mut tierone(&project))?);
        fs::remove_dir_all(&project)?;
        if index > 0 {
            println!(
                "{size:5} {unit}: {:6.1} s, {:.3} s for each, {:.0} MB of memory; unchanged {:.2} s",
                clean.seconds,
                clean.seconds / size as f64,
                clean.megabytes,
                again.seconds
            );
        }
    }
    Ok(())
}

fn measure(command: &mut Command) -> Result<Cost> {
    let log = tempfile::NamedTempFile::new()?;
    let output = File::options().append(true).open(&log)?;
    command.stdout(output.try_clone()?).stderr(output).env_remove("CARGO_TARGET_DIR");
    let started = Instant::now();
    let mut child =
        command.spawn().with_context(|| format!("cannot run {:?}", command.get_program()))?;
    let status_file = format!("/proc/{}/status", child.id());
    let waiter = std::thread::spawn(move || (child.wait(), started.elapsed()));
    let mut kilobytes = 0.0;
    while !waiter.is_finished() {
        let status = fs::read_to_string(&status_file).unwrap_or_default();
        let peak = status.lines().find_map(|line| line.strip_prefix("VmHWM:"));
        kilobytes =
            peak.and_then(|it| it.trim_end_matches("kB").trim().parse().ok()).unwrap_or(kilobytes);
        std::thread::sleep(Duration::from_millis(20));
    }
    let (status, elapsed) = waiter.join().expect("waiting does not panic");
    ensure!(
        status?.success(),
        "{:?} failed:\n{}",
        command.get_program(),
        fs::read_to_string(&log)?
    );
    Ok(Cost { seconds: elapsed.as_secs_f64(), megabytes: kilobytes * 1024.0 / 1e6 })
}

fn median(mut values: Vec<f64>) -> f64 {
    values.sort_by(f64::total_cmp);
    values[values.len() / 2]
}
