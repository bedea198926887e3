//! Runs a Java program under the shipped agent.

use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, fs};

use crate::Result;

/// A finished run that was recorded. Its folder goes when this is dropped.
pub struct Recording {
    pub stdout: String,
    pub scratch: PathBuf,
}

pub const RECORDING: &str = "run.jfr";

impl Recording {
    /// By thread. `flags` are `jfrconv`'s.
    pub fn collapsed(&self, flags: &[&str]) -> Result<String> {
        let mut jfrconv = tierone_testkit::command(tierone_testkit::shipped("bin/jfrconv"));
        jfrconv.args(flags).args(["--threads", "-o", "collapsed"]);
        output_of(jfrconv.arg(self.scratch.join(RECORDING)).arg("-"))
    }
}

impl Drop for Recording {
    fn drop(&mut self) {
        let _ = fs::remove_dir_all(&self.scratch);
    }
}

/// Emulated on several x64 cores, arm64's JDK 21 soon hangs with virtual threads, also without a
/// profiler. So from now on this process and its children keep to one.
pub fn expect_virtual_threads() {
    if tierone_testkit::emulated()
        && tierone_testkit::target().is_some_and(|it| it.starts_with("arm64"))
    {
        // SAFETY: zeroes are an empty set, and the calls only use that.
        unsafe {
            let mut own: libc::cpu_set_t = std::mem::zeroed();
            libc::CPU_SET(libc::sched_getcpu().max(0) as usize, &mut own);
            libc::sched_setaffinity(0, size_of_val(&own), &own);
        }
    }
}

pub fn library() -> PathBuf {
    tierone_testkit::shipped("lib/libasyncProfiler.so")
}

pub fn fixtures() -> Result<PathBuf> {
    Ok(tierone_testkit::fixtures().ok_or("TIERONE_FIXTURES must name what fixtures.sh made")?)
}

/// Runs `command`, and gives its output if it succeeds.
pub fn output_of(command: &mut Command) -> Result<String> {
    let output = command.output().map_err(|error| format!("{command:?}: {error}"))?;
    let stdout = String::from_utf8_lossy(&output.stdout);
    if !output.status.success() {
        let stderr = String::from_utf8_lossy(&output.stderr);
        return Err(format!("{stdout}{stderr}{command:?} ended with {}", output.status).into());
    }
    Ok(stdout.into_owned())
}

/// An empty folder for one run.
pub fn scratch() -> Result<PathBuf> {
    let scratch = env::temp_dir().join(format!("profile-{}", std::process::id()));
    fs::create_dir_all(&scratch)?;
    Ok(scratch)
}

/// A `java` that finds the fixtures, and runs in `scratch`.
pub fn java(scratch: &Path) -> Result<Command> {
    let java = tierone_testkit::java().unwrap_or_else(|| tierone_testkit::skip("no JVM was given"));
    let (mut command, fixtures) = (Command::new(java), fixtures()?);
    command
        .current_dir(scratch)
        .arg(format!("-Djava.library.path={}", fixtures.display()))
        .arg(format!("-Djava.io.tmpdir={}", scratch.display()))
        .args(["-Xmx256m", "-cp"])
        .arg(env::join_paths(
            [fixtures.join("classes")]
                .into_iter()
                .chain(env::var_os("CLASSPATH").map(PathBuf::from)),
        )?);
    Ok(command)
}

/// `arguments` are the JVM's flags, the main class and its arguments. Gives collapsed stacks.
pub fn profile(options: &str, arguments: &[&str]) -> Result<String> {
    let scratch = scratch()?;
    let agent = format!("-agentpath:{}=start,{options},collapsed,file=stacks", library().display());
    let stdout = output_of(java(&scratch)?.arg(agent).args(arguments))?;
    let stacks = fs::read_to_string(scratch.join("stacks"))
        .map_err(|error| format!("{stdout}the agent wrote no profile: {error}"))?;
    fs::remove_dir_all(scratch)?;
    Ok(stacks)
}

/// Like [`profile`], as JFR.
pub fn record(options: &str, arguments: &[&str]) -> Result<Recording> {
    let mut recording = Recording { stdout: String::new(), scratch: scratch()? };
    let agent = format!("-agentpath:{}=start,{options},file={RECORDING}", library().display());
    recording.stdout = output_of(java(&recording.scratch)?.arg(agent).args(arguments))?;
    Ok(recording)
}

/// Each stack of a collapsed profile with its number of samples.
pub fn stacks(collapsed: &str) -> impl Iterator<Item = (&str, u64)> {
    collapsed.lines().filter_map(|line| {
        let (stack, count) = line.rsplit_once(' ')?;
        Some((stack, count.parse().ok()?))
    })
}

/// Fails unless at least `least` samples have a stack that holds `frames`.
pub fn expect_samples(collapsed: &str, frames: &str, least: u64) -> Result<()> {
    let matching = stacks(collapsed).filter(|(stack, _)| stack.contains(frames));
    let found: u64 = matching.map(|(_, count)| count).sum();
    if found < least {
        return Err(
            format!("{collapsed}{found} samples hold {frames}; expected {least} or more").into()
        );
    }
    println!("{found} samples hold {frames}");
    Ok(())
}
