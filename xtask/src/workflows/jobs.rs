//! The matrix of check jobs: which GitHub machine gets each architecture's bundle.

use std::collections::{BTreeMap, BTreeSet};

use anyhow::Result;
use serde::Serialize;

use model::{Arch, Libc, Mistake, Target};
use run::bundle;
use sys::env;

use crate::config::Config;
use crate::plan::{Plan, Step};

/// Set from the repository variable of this name: `rise`, or a self-hosted runner's labels.
const RISCV64_VARIABLE: &str = "TIERONE_RISCV64_RUNNER";

/// The machines that a repository has.
pub struct Machines {
    /// Empty without riscv64 hardware, which is the case in any fork.
    riscv64_labels: Vec<String>,
}

#[derive(Clone, Serialize)]
pub struct Job {
    name: String,
    runs_on: Vec<String>,
    bundle: String,
    /// What `--target` takes.
    target: String,
    /// The image to run the checks in, or empty.
    image: String,
    /// Whether the job needs tools such as QEMU, which are worth a cache.
    emulated: bool,
    /// Whether the machine is thrown away afterwards, and lets the job change its settings.
    disposable: bool,
    /// What `--shard` takes, if several jobs share the suites.
    #[serde(skip_serializing_if = "Option::is_none")]
    shard: Option<String>,
}

impl Machines {
    pub fn from_environment() -> Result<Machines, Mistake> {
        let value = env::text(RISCV64_VARIABLE).unwrap_or_default();
        let labels = value.split([',', ' ', '\t', '\r', '\n']).filter(|label| !label.is_empty());
        let mut riscv64_labels: Vec<String> = labels.map(str::to_owned).collect();
        let is_plain = |c: char| c.is_ascii_alphanumeric() || "._-".contains(c);
        if !riscv64_labels.iter().all(|label| label.chars().all(is_plain)) {
            return Err(Mistake(format!(
                "{RISCV64_VARIABLE} is `{value}`; write `rise`, or labels such as `self-hosted,riscv64`"
            )));
        }
        // RISE ignores a job that has any label besides its own.
        if value.trim().eq_ignore_ascii_case("rise") {
            riscv64_labels = Vec::from_iter(Arch::RISCV64.row().ci_label.map(str::to_owned));
        }
        Ok(Machines { riscv64_labels })
    }

    /// The CPU of the machine that checks `arch`.
    pub fn cpu_for(&self, arch: Arch) -> Arch {
        let is_offered = arch.row().ci_label.is_some() && !self.riscv64_labels.is_empty();
        if arch.row().has_free_ci || is_offered { arch } else { Arch::X64 }
    }

    /// A job for each architecture with checks, and one for each musl JVM that they need.
    pub fn jobs(&self, config: &Config, plan: &Plan) -> Vec<Job> {
        let (mut wanted, mut shards) = (BTreeSet::new(), BTreeMap::new());
        for planned in &plan.steps {
            if let Step::Suite(cell) = &planned.step
                && let Some(suite) = &config.products[&cell.product].suite
            {
                wanted.insert((cell.target.arch, None));
                let most = shards.entry(cell.target.arch).or_insert(1);
                *most = suite.shards.max(*most);
            }
            let Step::Check { cell, name, .. } = &planned.step else {
                continue;
            };
            wanted.insert((cell.target.arch, None));
            let checks = config.products[&cell.product].checks_on(cell.target);
            let needs = checks.filter(|check| check.name == *name).flat_map(|check| &check.needs);
            let versions = needs
                .filter_map(|need| need.jvm_version())
                .filter(|&it| has_alpine_jdk(cell.target, it));
            wanted.extend(versions.map(|version| (cell.target.arch, Some(version))));
        }
        let share = |(arch, jvm): (Arch, Option<u16>)| {
            let (job, count) = (self.job(arch, jvm), shards.get(&arch).filter(|_| jvm.is_none()));
            let Some(&count @ 2..) = count else { return vec![job] };
            let part = |number| Job {
                name: format!("{}-{number}-of-{count}", job.name),
                shard: Some(format!("{number}/{count}")),
                ..job.clone()
            };
            (1..=count).map(part).collect()
        };
        wanted.into_iter().flat_map(share).collect()
    }

    pub fn job(&self, arch: Arch, musl_jvm: Option<u16>) -> Job {
        let cpu = self.cpu_for(arch);
        let shared_label = cpu.row().ci_label.unwrap_or_default().to_owned();
        let runs_on = if !cpu.row().has_free_ci {
            self.riscv64_labels.clone()
        } else {
            vec![shared_label.clone()]
        };
        let (name, target, image) = match musl_jvm {
            Some(version) => (
                format!("{arch}-musl-jdk{version}"),
                format!("{arch}-musl"),
                format!("eclipse-temurin:{version}-jdk-alpine"),
            ),
            None if cpu != arch => (format!("{arch}-qemu"), arch.to_string(), String::new()),
            None => (arch.to_string(), arch.to_string(), String::new()),
        };
        let disposable = runs_on.contains(&shared_label);
        Job {
            name,
            runs_on,
            bundle: bundle::stem(arch),
            target,
            image,
            emulated: cpu != arch,
            disposable,
            shard: None,
        }
    }
}

fn has_alpine_jdk(target: Target, version: u16) -> bool {
    target.libc == Libc::Musl && target.arch.row().alpine_jdks.contains(&version)
}
