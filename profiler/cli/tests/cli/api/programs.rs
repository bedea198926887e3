//! Runs the programs in `programs`, beside the jar.

use std::fs;
use std::io::Write;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::sync::OnceLock;

use crate::support::{Install, Running, java, run, wait_for_line};

pub const JAR: &str = "lib/async-profiler.jar";

/// The methods of `Requests`, with their ids.
const REQUESTS: [(&str, &str); 4] = [
    ("first", "f0000000000000010000000000000002-000000000000000a"),
    ("nested", "f0000000000000010000000000000002-000000000000000b"),
    ("second", "00000000000000000000000000000003-ffffffffffffffff"),
    ("untraced", ""),
];

fn classes(jar: &str) -> &'static Path {
    static CLASSES: OnceLock<PathBuf> = OnceLock::new();
    CLASSES.get_or_init(|| {
        let classes = Path::new(env!("CARGO_TARGET_TMPDIR")).join("api-classes");
        fs::create_dir_all(&classes).unwrap();
        let sources = fs::read_dir(concat!(env!("CARGO_MANIFEST_DIR"), "/tests/cli/programs"));
        let mut javac = Command::new(java().with_file_name("javac"));
        javac.args(["-J-XX:TieredStopAtLevel=1", "-source", "8", "-target", "8", "-cp", jar, "-d"]);
        run(javac.arg(&classes).args(sources.unwrap().map(|it| it.unwrap().path()))).succeeds();
        classes
    })
}

/// The JDK of this version, or else the test lacks it.
pub fn java_of(version: u32) -> Option<PathBuf> {
    let name = format!("TIERONE_JAVA_{version}");
    let java = std::env::var_os(&name).map(PathBuf::from);
    java.is_none().then(|| tierone_harness::lacks(&name));
    java
}

impl Install {
    pub fn with_jar() -> Option<Self> {
        let Some(jar) = tierone_api::JAR else {
            tierone_harness::lacks("JDK 17 or later, to build the jar");
            return None;
        };
        let install = Self::new()?;
        fs::copy(jar, install.path(JAR)).unwrap();
        run(Command::new("cp").arg("-r").arg(classes(jar).join(".")).arg(install.path("")))
            .succeeds();
        Some(install)
    }

    /// `words` are split at spaces.
    pub fn java(&self, java: &Path, words: &str) -> Command {
        let mut command = Command::new(java);
        command.current_dir(self.path("")).args(["-ea", "-Xmx128m", "-XX:TieredStopAtLevel=1"]);
        // Cargo names the folder of its own library there.
        command.env_remove("LD_LIBRARY_PATH");
        command.args(["-cp", &format!(".:{JAR}")]).args(words.split(' '));
        command
    }

    /// Returns once the program is ready.
    pub fn program(&self, words: &str) -> Running {
        let mut java = self.java(&java(), words);
        let mut running = Running::start(java.stdout(Stdio::piped()).stderr(Stdio::piped()));
        wait_for_line(&mut running.0.stdout, "ready");
        running
    }

    /// Profiles `Requests`, whose virtual threads share one carrier. The JVM's end stops it.
    pub fn serve_requests(&self, java: &Path, threads: &str, output: &str) {
        let words = format!(
            "-Djdk.virtualThreadScheduler.parallelism=1 Requests start,event=ctimer,interval=1ms,{output} {threads}"
        );
        run(&mut self.java(java, &words)).succeeds();
    }

    /// What `Marks.java` prints.
    pub fn marks(&self, recording: &str) -> String {
        let words = format!("-Dfile.encoding=UTF-8 -Dstdout.encoding=UTF-8 Marks {recording}");
        run(&mut self.java(&java(), &words)).succeeds()
    }
}

impl Running {
    /// Gives the program a byte, and waits until it is ready again.
    pub fn take_turn(&mut self) {
        self.0.stdin.as_ref().unwrap().write_all(b"1").unwrap();
        wait_for_line(&mut self.0.stdout, "ready");
    }
}

/// Each sample is `TRACE-SPAN`, or nothing, and then its frames between semicolons.
#[track_caller]
pub fn assert_requests_have_their_ids(samples: &[impl AsRef<str>]) {
    for (method, ids) in REQUESTS {
        let frame = format!(";Requests.{method};");
        let own =
            Vec::from_iter(samples.iter().map(AsRef::as_ref).filter(|it| it.contains(&frame)));
        assert!(!own.is_empty(), "{method} has none of {} samples", samples.len());
        for sample in own {
            assert_eq!(sample.split(';').next(), Some(ids), "{sample}");
        }
    }
}
