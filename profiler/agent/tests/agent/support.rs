use std::env;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::OnceLock;
use std::time::Duration;

use crate::rig::{self, Rig, Run, output_of};

/// Cargo does not build a `cdylib` for its tests, so they do.
pub fn build_agent(profile: &str) -> PathBuf {
    let mut cargo = Command::new(env!("CARGO"));
    cargo.args(["build", "--quiet", "--package", "tierone-agent", "--profile", profile]);
    let target = Path::new(env!("CARGO_TARGET_TMPDIR")).parent().unwrap();
    output_of(cargo.arg("--target-dir").arg(target));
    target.join(profile.replace("dev", "debug")).join("libasyncProfiler.so")
}

pub fn jdk() -> Option<&'static Path> {
    static JDK: OnceLock<Option<PathBuf>> = OnceLock::new();
    JDK.get_or_init(rig::host_jdk).as_deref()
}

pub fn default_rig() -> Option<&'static Rig> {
    static RIG: OnceLock<Rig> = OnceLock::new();
    let jdk = jdk()?;
    Some(RIG.get_or_init(|| {
        let programs = Path::new(env!("CARGO_TARGET_TMPDIR")).join("agent-programs");
        rig::build_programs(jdk, "cc", &programs);
        Rig {
            java: jdk.join("bin/java"),
            agent: env::var_os("TIERONE_AGENT").map_or_else(|| build_agent("dev"), Into::into),
            programs,
            time_limit: Duration::from_secs(300),
        }
    }))
}

fn java_of(version: u32) -> Option<PathBuf> {
    env::var_os(format!("TIERONE_JAVA_{version}")).map(PathBuf::from)
}

/// The calling test lacks each of these JDKs that it is not given.
pub fn expect_jdks<'a>(versions: impl IntoIterator<Item = &'a u32>) {
    for version in versions.into_iter().filter(|&&version| java_of(version).is_none()) {
        tierone_harness::lacks(&format!("TIERONE_JAVA_{version}"));
    }
}

/// [`given_rigs`], for a test that is whole only with all of them.
pub fn rigs_of(versions: &[u32], default: &Rig) -> Vec<Rig> {
    expect_jdks(versions);
    given_rigs(versions, default)
}

/// A rig for each of these JDKs that the tests are given, or else the default one.
pub fn given_rigs(versions: &[u32], default: &Rig) -> Vec<Rig> {
    let rig_of = |&version: &u32| Some(Rig { java: java_of(version)?, ..default.clone() });
    let rigs: Vec<_> = versions.iter().filter_map(rig_of).collect();
    if rigs.is_empty() { vec![default.clone()] } else { rigs }
}

pub const EVERY_JDK: &[u32] = &[8, 11, 17, 21, 25];

impl Rig {
    /// Runs Script.java, whose steps are separated by spaces.
    pub fn script(&self, steps: &str) -> Run {
        self.run(["Script"].into_iter().chain(steps.split_whitespace()))
    }

    /// Runs Script.java with the agent on the command line.
    pub fn profile(&self, options: &str, steps: &str) -> Run {
        let agent = self.agent_path(options);
        self.run([agent.as_str(), "Script"].into_iter().chain(steps.split_whitespace()))
    }
}

impl Run {
    /// What the agent returned to each `agent:` step.
    pub fn results(&self) -> Vec<u32> {
        let results = self.stdout.lines().filter_map(|line| line.rsplit_once("result="));
        results.map(|(_, result)| result.parse().unwrap()).collect()
    }
}

#[track_caller]
pub fn assert_contains(text: &str, part: &str) {
    assert!(text.contains(part), "no {part:?} in:\n{text}");
}

/// Samples are random, so a count may be off by a third.
#[track_caller]
pub fn assert_near(actual: u64, expected: u64, context: &str) {
    assert!(
        actual.abs_diff(expected) <= expected / 3,
        "{actual} is not near {expected}:\n{context}"
    );
}
