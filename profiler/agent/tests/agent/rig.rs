//! Builds the test programs, and runs them on a JVM. The examples share this file.

use std::ffi::OsStr;
use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::process::{Command, ExitStatus};
use std::time::{Duration, Instant};

/// A JVM, an agent for it, and the test programs built for it.
#[derive(Clone)]
pub struct Rig {
    pub java: PathBuf,
    pub agent: PathBuf,
    pub programs: PathBuf,
    pub time_limit: Duration,
}

/// A finished JVM, and the folder that it ran in.
pub struct Run {
    pub status: ExitStatus,
    pub stdout: String,
    pub stderr: String,
    pub folder: tempfile::TempDir,
}

pub fn output_of(command: &mut Command) -> String {
    let output = (command.output()).unwrap_or_else(|error| panic!("{command:?}: {error}"));
    let text = [output.stdout, output.stderr].concat();
    let text = String::from_utf8_lossy(&text).into_owned();
    assert!(output.status.success(), "{command:?}: {text}");
    text
}

/// A system property of a JVM, or `None` if it does not run.
pub fn property(java: &Path, name: &str) -> Option<String> {
    let mut command = Command::new(java);
    let output = command.args(["-XshowSettings:properties", "-version"]).output().ok()?;
    let (text, prefix) = (String::from_utf8_lossy(&output.stderr), format!("{name} = "));
    text.lines().find_map(|line| Some(line.trim().strip_prefix(&prefix)?.to_owned()))
}

/// The JDK of `TIERONE_JAVA`, or else of the `java` on the path.
pub fn host_jdk() -> Option<PathBuf> {
    let java = std::env::var_os("TIERONE_JAVA").unwrap_or("java".into());
    let home = PathBuf::from(property(java.as_ref(), "java.home")?);
    home.join("bin/javac").exists().then_some(home)
}

/// `cc` is the C compiler for the JVM's CPU, with its arguments.
pub fn build_programs(jdk: &Path, cc: &str, into: &Path) {
    let sources = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/programs");
    fs::create_dir_all(into).unwrap();
    let mut javac = Command::new(jdk.join("bin/javac"));
    javac.args(["-J-XX:TieredStopAtLevel=1", "--release", "8", "-Xlint:-options", "-d"]).arg(into);
    let classes = ["Blocking", "Dispatch", "Holdings", "Natives", "Rounds", "Script", "Soak"];
    output_of(javac.args(classes.map(|name| sources.join(format!("{name}.java")))));
    for name in ["natives", "plugin"] {
        let mut words = cc.split_whitespace();
        let mut cc = Command::new(words.next().expect("a C compiler"));
        cc.args(words).args(["-O1", "-shared", "-fPIC", "-fasynchronous-unwind-tables"]);
        cc.arg("-I").arg(jdk.join("include")).arg("-I").arg(jdk.join("include/linux"));
        cc.arg(sources.join(format!("{name}.c"))).args(["-ldl", "-lpthread", "-o"]);
        output_of(cc.arg(into.join(format!("lib{name}.so"))));
    }
}

impl Rig {
    pub fn agent_path(&self, options: &str) -> String {
        format!("-agentpath:{}={options}", self.agent.display())
    }

    /// Runs the JVM in a new folder. It may fail, but not hang.
    pub fn run(&self, arguments: impl IntoIterator<Item = impl AsRef<OsStr>>) -> Run {
        self.run_beside(arguments, |_, _| {})
    }

    /// Calls `beside` with the JVM's process id and folder once it has been spawned.
    pub fn run_beside(
        &self,
        arguments: impl IntoIterator<Item = impl AsRef<OsStr>>,
        beside: impl FnOnce(u32, &Path),
    ) -> Run {
        let folder = tempfile::tempdir().unwrap();
        let [stdout, stderr] = ["stdout", "stderr"].map(|name| folder.path().join(name));
        let mut command = Command::new(&self.java);
        command.current_dir(&folder).arg("-cp").arg(&self.programs);
        command.arg(format!("-Dagent={}", self.agent.display()));
        for name in ["natives", "plugin"] {
            command.arg(format!("-D{name}={}/lib{name}.so", self.programs.display()));
        }
        command.args(arguments);
        command.stdout(File::create(&stdout).unwrap()).stderr(File::create(&stderr).unwrap());
        let mut jvm = EndedOnDrop(command.spawn().unwrap());
        let start = Instant::now();
        beside(jvm.0.id(), folder.path());
        let read = |path| String::from_utf8_lossy(&fs::read(path).unwrap()).into_owned();
        loop {
            if let Some(status) = jvm.0.try_wait().unwrap() {
                let (stdout, stderr) = (read(&stdout), read(&stderr));
                return Run { status, stdout, stderr, folder };
            }
            let is_in_time = start.elapsed() < self.time_limit;
            assert!(is_in_time, "{command:?} hangs:\n{}{}", read(&stdout), read(&stderr));
            std::thread::sleep(
                (start.elapsed() / 200)
                    .clamp(Duration::from_micros(200), Duration::from_millis(50)),
            );
        }
    }
}

struct EndedOnDrop(std::process::Child);

impl Drop for EndedOnDrop {
    fn drop(&mut self) {
        let _ = self.0.kill().and_then(|()| self.0.wait());
    }
}

impl Run {
    #[track_caller]
    pub fn succeeded(self) -> Self {
        if !self.status.success() {
            let kept = self.folder.keep();
            panic!("{} in {}\n{}{}", self.status, kept.display(), self.stdout, self.stderr);
        }
        self
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.folder.path().join(name)
    }

    #[track_caller]
    pub fn read(&self, name: &str) -> String {
        let text = fs::read_to_string(self.path(name));
        text.unwrap_or_else(|error| panic!("{name}: {error}\n{}{}", self.stdout, self.stderr))
    }
}

/// The sum over the collapsed stacks that contain `part`.
pub fn count(collapsed: &str, part: &str) -> u64 {
    let rows = collapsed.lines().filter_map(|line| line.rsplit_once(' '));
    let matching = rows.filter(|(stack, _)| stack.contains(part));
    matching.map(|(_, count)| count.parse::<u64>().unwrap()).sum()
}

/// The number on the line that starts with `key`.
#[track_caller]
pub fn number(text: &str, key: &str) -> i64 {
    let value = text
        .lines()
        .find_map(|line| line.strip_prefix(key)?.split_whitespace().next()?.parse().ok());
    value.unwrap_or_else(|| panic!("no {key} in:\n{text}"))
}
