//! Builds the programs in `programs/events`, and compares profiles with their known answers.

use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::LazyLock;
use std::{env, fs};

use tempfile::TempPath;

use crate::rig::{self, Rig, Run, count, output_of};
use crate::support::{EVERY_JDK, default_rig, expect_jdks, given_rigs, jdk};

const SOURCES: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/programs/events");

pub struct Jdk {
    pub rig: Rig,
    pub version: u32,
}

impl Jdk {
    /// The JDKs of this version or later that the tests are given, oldest first.
    pub fn since(oldest: u32) -> Vec<&'static Jdk> {
        static ALL: LazyLock<Vec<Jdk>> = LazyLock::new(|| Jdk::all().unwrap_or_default());
        expect_jdks(EVERY_JDK.iter().filter(|&&version| version >= oldest));
        let jdks: Vec<_> = ALL.iter().filter(|jdk| jdk.version >= oldest).collect();
        if jdks.is_empty() {
            tierone_harness::lacks(&format!("JDK {oldest} or later"));
        }
        jdks
    }

    fn all() -> Option<Vec<Jdk>> {
        let default = Rig { programs: compile_java(jdk()?), ..default_rig()?.clone() };
        let with_version = |rig: Rig| {
            let version = rig::property(&rig.java, "java.specification.version").unwrap();
            let version = version.trim_start_matches("1.").parse().unwrap();
            Jdk { rig, version }
        };
        Some(given_rigs(EVERY_JDK, &default).into_iter().map(with_version).collect())
    }

    pub fn agent(&self) -> &str {
        self.rig.agent.to_str().unwrap()
    }

    /// The JVM must succeed, and neither it nor the agent may warn of anything.
    pub fn run(&self, arguments: &[&str]) -> Run {
        // JDK 8 fails its own JNI checks. The later ones would report our SIGSEGV handler.
        let flags = [
            (8, "-Xmx512m"),
            (11, "-Xcheck:jni"),
            (11, "-XX:+AllowUserSignalHandlers"),
            (25, "--enable-native-access=ALL-UNNAMED"),
        ];
        let flags = flags.iter().filter(|it| it.0 <= self.version).map(|it| &it.1);
        let run = self.rig.run(flags.chain(arguments)).succeeded();
        let printed = format!("{}{}", run.stdout, run.stderr);
        assert!(!printed.to_lowercase().contains("warn"), "{printed}");
        run
    }

    fn profile(&self, options: &str, arguments: &[&str]) -> Run {
        let agent = self.rig.agent_path(&format!("start,quiet,{options}"));
        self.run(&[&[agent.as_str()], arguments].concat())
    }

    /// What a program printed, and its profile as collapsed stacks with totals.
    pub fn totals(&self, event: &str, arguments: &[&str]) -> (String, String) {
        let run = self.profile(&format!("{event},total,file=out.collapsed"), arguments);
        (run.stdout.clone(), run.read("out.collapsed"))
    }

    /// What `Summary.java` counts in a program's recording.
    pub fn recorded(&self, events: &str, arguments: &[&str]) -> HashMap<String, u64> {
        let run = self.profile(&format!("{events},file=out.jfr"), arguments);
        let summary = self.run(&["Summary", run.path("out.jfr").to_str().unwrap()]);
        let rows = summary.stdout.lines().filter_map(|line| line.split_once(' '));
        rows.map(|(name, count)| (name.into(), count.parse().unwrap())).collect()
    }

    /// The sum for each part, and the ratio of the two, must be within 10% of the truth.
    #[track_caller]
    pub fn assert_split(&self, profile: &str, parts: [&str; 2], truth: [u64; 2]) {
        let sums = parts.map(|part| count(profile, part));
        let [first, second] = [0, 1].map(|index| sums[index] as f64 / truth[index] as f64);
        let report =
            format!("JDK {}: {parts:?} have {first:.3} and {second:.3} of {truth:?}", self.version);
        eprintln!("{report}");
        let is_close = [first, second, first / second].map(|it| (0.9..=1.1).contains(&it));
        assert!(is_close == [true; 3], "{report}\n{profile}");
    }
}

/// For JDK 8, though `Summary` uses what only later ones have.
fn compile_java(jdk: &Path) -> PathBuf {
    let folder = Path::new(env!("CARGO_TARGET_TMPDIR")).join("event-programs");
    fs::create_dir_all(&folder).unwrap();
    let mut javac = Command::new(jdk.join("bin/javac"));
    javac.args(["-J-XX:TieredStopAtLevel=1", "-source", "8", "-target", "8"]);
    javac.args(["-encoding", "UTF-8", "-d"]).arg(&folder);
    let files = fs::read_dir(SOURCES).unwrap().map(|it| it.unwrap().path());
    output_of(javac.args(files.filter(|it| it.extension() == Some("java".as_ref()))));
    folder
}

/// A program or library that `CC` built. It is deleted when this is dropped.
pub struct Built(TempPath);

impl Built {
    pub fn new(source: &str, flags: &[&str]) -> Built {
        let built = tempfile::NamedTempFile::new().unwrap().into_temp_path();
        // The linker would write into the file that is there, which a child of another test may
        // have inherited open, and then it could not be run.
        fs::remove_file(&built).unwrap();
        let mut cc = Command::new(env::var_os("CC").unwrap_or("cc".into()));
        cc.args(["-O1", "-Wall", "-Werror", "-fPIC", "-funwind-tables", "-o"]).arg(&built);
        cc.arg(concat!("-I", env!("CARGO_MANIFEST_DIR"), "/include"));
        output_of(cc.arg(Path::new(SOURCES).join(source)).args(flags));
        Built(built)
    }

    pub fn path(&self) -> &str {
        self.0.to_str().unwrap()
    }
}
