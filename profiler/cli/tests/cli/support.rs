use std::fs::{self, Permissions};
use std::io::{BufRead, BufReader, Read};
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};
use std::sync::OnceLock;
use std::time::{Duration, Instant};

use rustix::process::{Pid, Signal, kill_process};
use tempfile::TempDir;

pub const LIBRARY: &str = "lib/libasyncProfiler.so";
const ASPROF: &str = env!("CARGO_BIN_EXE_asprof");

pub fn java() -> PathBuf {
    std::env::var_os("TIERONE_JAVA").map_or("java".into(), PathBuf::from)
}

pub fn every_java() -> Vec<PathBuf> {
    let named =
        [8, 11, 17, 21, 25].map(|version| std::env::var_os(format!("TIERONE_JAVA_{version}")));
    let named: Vec<_> = named.into_iter().flatten().map(PathBuf::from).collect();
    if named.is_empty() { vec![java()] } else { named }
}

/// Cargo has no way to depend on a cdylib.
fn build_agent() -> PathBuf {
    let mut cargo = Command::new(env!("CARGO"));
    cargo.args(["build", "-q", "-p", "tierone-agent"]);
    run(cargo.args((!cfg!(debug_assertions)).then_some("--release"))).succeeds();
    Path::new(ASPROF).with_file_name("libasyncProfiler.so")
}

/// The agent and the compiled programs, or `None` without a JDK.
fn parts() -> Option<&'static [PathBuf; 2]> {
    static PARTS: OnceLock<Option<[PathBuf; 2]>> = OnceLock::new();
    let build = || {
        let classes = Path::new(env!("CARGO_TARGET_TMPDIR")).join("cli-classes");
        fs::create_dir_all(&classes).unwrap();
        let mut javac = Command::new(java().with_file_name("javac"));
        javac.args(["-source", "8", "-target", "8", "-nowarn", "-d"]).arg(&classes);
        javac.current_dir(concat!(env!("CARGO_MANIFEST_DIR"), "/tests/cli"));
        assert!(javac.args(["Spin.java", "Outside.java"]).output().ok()?.status.success());

        let library = std::env::var_os("TIERONE_AGENT").map_or_else(build_agent, PathBuf::from);
        Some([library, classes])
    };
    PARTS.get_or_init(build).as_ref()
}

/// A scratch folder laid out like the unpacked tarball, which any user may read.
pub struct Install(TempDir);

impl Install {
    pub fn new() -> Option<Self> {
        let Some([library, classes]) = parts() else {
            tierone_harness::lacks("a JDK");
            return None;
        };
        let install = Self(tempfile::tempdir_in("/tmp").unwrap());
        fs::set_permissions(install.path(""), Permissions::from_mode(0o755)).unwrap();
        // `cp`, as a file that this process held open for writing could be busy when it is run.
        for (from, to) in [(Path::new(ASPROF), "bin/asprof"), (library, LIBRARY)] {
            run(Command::new("install").arg("-D").arg(from).arg(install.path(to))).succeeds();
        }
        run(Command::new("cp").arg("-r").arg(classes.join(".")).arg(install.path(""))).succeeds();
        Some(install)
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    pub fn read(&self, name: &str) -> String {
        String::from_utf8_lossy(&fs::read(self.path(name)).unwrap_or_default()).into_owned()
    }

    /// `words` are split at spaces.
    pub fn command(&self, words: &str, target: impl ToString) -> Command {
        let mut command = Command::new(self.path("bin/asprof"));
        command.current_dir(&self.0).args(words.split_whitespace()).arg(target.to_string());
        command
    }

    pub fn asprof(&self, words: &str, target: impl ToString) -> Ran {
        run(&mut self.command(words, target))
    }

    /// Adds what makes `java` run `Spin`.
    pub fn spin(&self, java: &mut Command) -> Running {
        java.current_dir(&self.0).args([
            "-Xmx64m",
            "-XX:+UseSerialGC",
            "-XX:TieredStopAtLevel=1",
            "-cp",
            ".",
            "Spin",
        ]);
        let mut running = Running::start(java.stdout(Stdio::piped()).stderr(Stdio::null()));
        wait_for_line(&mut running.0.stdout, "ready");
        running
    }

    pub fn jvm(&self, options: &[&str]) -> Running {
        self.spin(Command::new(java()).args(options))
    }

    /// Starts `asprof`, and returns once it has started the profiler.
    pub fn begin(&self, words: &str, pid: u32) -> Running {
        let mut asprof = Running::start(self.command(words, pid).stderr(Stdio::piped()));
        wait_for_line(&mut asprof.0.stderr, "Profiling for");
        asprof
    }

    pub fn wait_for_samples(&self, pid: u32) {
        eventually(|| self.asprof("dump -o collapsed", pid).succeeds().contains("Spin.work"));
    }
}

/// Reads a byte at a time, so that what follows the line stays in the pipe.
pub fn wait_for_line(pipe: &mut Option<impl Read>, start: &str) {
    let mut seen = Vec::new();
    for line in BufReader::with_capacity(1, pipe.as_mut().unwrap()).lines() {
        seen.push(line.unwrap());
        if seen[seen.len() - 1].starts_with(start) {
            return;
        }
    }
    panic!("no line starts with '{start}': {seen:#?}");
}

/// A child that is killed when dropped.
pub struct Running(pub Child);

impl Running {
    pub fn start(command: &mut Command) -> Self {
        Self(command.stdin(Stdio::piped()).spawn().unwrap())
    }

    pub fn pid(&self) -> u32 {
        self.0.id()
    }

    pub fn signal(&self, signal: Signal) {
        kill_process(Pid::from_child(&self.0), signal).unwrap();
    }

    pub fn is_alive(&mut self) -> bool {
        self.0.try_wait().unwrap().is_none()
    }

    /// Closes its input and waits.
    pub fn finish(mut self) -> Ran {
        let status = self.0.wait().unwrap().code();
        let errors = self.0.stderr.take().map(|pipe| std::io::read_to_string(pipe).unwrap());
        Ran { status, output: String::new(), errors: errors.unwrap_or_default() }
    }
}

impl Drop for Running {
    fn drop(&mut self) {
        if self.is_alive() {
            // A JVM that is killed leaves its socket behind.
            let _ = fs::remove_file(format!("/tmp/.java_pid{}", self.pid()));
            let _ = self.0.kill();
            let _ = self.0.wait();
        }
    }
}

#[derive(Debug)]
pub struct Ran {
    pub status: Option<i32>,
    pub output: String,
    pub errors: String,
}

pub fn run(command: &mut Command) -> Ran {
    let ran = command.output().unwrap();
    let text = |bytes| String::from_utf8_lossy(bytes).into_owned();
    Ran { status: ran.status.code(), output: text(&ran.stdout), errors: text(&ran.stderr) }
}

impl Ran {
    #[track_caller]
    pub fn succeeds(self) -> String {
        self.ends(0, "")
    }

    /// Checks the status and a part of stderr, and returns stdout.
    #[track_caller]
    pub fn ends(self, status: i32, saying: &str) -> String {
        let fits = self.status == Some(status) && self.errors.contains(saying);
        assert!(fits, "expected status {status} and '{saying}': {self:#?}");
        self.output
    }
}

#[track_caller]
pub fn eventually(mut holds: impl FnMut() -> bool) {
    let started = Instant::now();
    while !holds() {
        assert!(started.elapsed() < Duration::from_secs(60), "it never came true");
        std::thread::sleep(Duration::from_millis(100));
    }
}
