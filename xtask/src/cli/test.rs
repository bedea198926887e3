use std::collections::BTreeSet;
use std::process::Command;

use anyhow::{Context, Result, ensure};

use board::narrow::Narrow;
use board::terminal;
use model::{Cpu, Tool};
use sys::process::Supervised;
use tools::{Status, Tools};

use super::common::{self, Pace};
use crate::config::Config;
use crate::pipeline;
use crate::plan::{Goal, Plan, Selection, host_jvms};
use crate::project::Project;

#[derive(clap::Args)]
pub struct Flags {
    #[command(flatten)]
    narrow: Narrow,
    #[command(flatten)]
    pace: Pace,
    /// Only this check, even if it passed before, and not the workspace's tests (repeatable)
    #[arg(long, value_name = "NAME")]
    check: Vec<String>,
    /// Only on this CPU, such as rva23-v256 (repeatable)
    #[arg(long, value_name = "CPU", value_delimiter = ',')]
    cpu: Vec<Cpu>,
    /// Run checks again even if they passed on the same bytes
    #[arg(long)]
    recheck: bool,
}

pub fn run(flags: Flags) -> Result<()> {
    let config = common::narrowed(&flags.narrow)?;
    let selection =
        Selection { checks: flags.check, cpus: flags.cpu, ..common::selection(&flags.narrow) };
    let plan = Plan::new(&config, &selection, Goal::Check)?;

    let covers_host = selection.targets.is_empty()
        || selection.targets.iter().any(|target| target.arch.is_host());
    let mut host_passed = true;
    if selection.checks.is_empty()
        && selection.cpus.is_empty()
        && covers_host
        && let Some(packages) = packages_to_test(&config, &selection, &plan)
    {
        host_passed = test_on_host(&config, &plan, &packages, &flags.pace)?;
    }

    let recheck = flags.recheck || !selection.checks.is_empty();
    // The host's tests may have taken long, so the plan is made again for the source as it is now.
    let mut project = Project::open(&common::config()?, &[])?;
    project.config.runners.choose(&flags.narrow.runner);
    let plan = Plan::new(&project.config, &selection, Goal::Check)?;
    let made = pipeline::run(&project, &plan, flags.pace.manner(recheck))?;
    terminal::conclude(&made.manifest, &made.errors)?;
    ensure!(host_passed, "the workspace's tests failed on the host; see above");
    Ok(())
}

/// The arguments that make `cargo test` cover the selection, if Cargo has a part in it.
fn packages_to_test(config: &Config, selection: &Selection, plan: &Plan) -> Option<Vec<String>> {
    let workspace = config.workspace.as_ref()?;
    if selection.products.is_empty() {
        return Some(vec!["--workspace".to_owned()]);
    }
    let names =
        plan.cells.iter().flat_map(|cell| config.products[&cell.product].recipe.cargo_packages());
    let packages =
        Vec::from_iter(BTreeSet::from_iter(names.map(|name| workspace.package_flag(name))));
    (!packages.is_empty()).then_some(packages)
}

/// Returns whether the tests passed.
fn test_on_host(config: &Config, plan: &Plan, packages: &[String], pace: &Pace) -> Result<bool> {
    let tools = Tools::new(&config.root)?;
    let jvms = host_jvms(&config.test_needs);
    let mut wanted = [plan.tools(), jvms.clone()].concat();
    wanted.sort();
    wanted.dedup();
    pipeline::provision(&tools, &wanted, pace.manner(false))?;

    let mut cargo = Command::new("cargo");
    cargo.args(["test", "--no-fail-fast"]).args(packages).current_dir(&config.root);
    cargo.args(pace.jobs.map(|jobs| format!("--jobs={jobs}")));
    if let Status::Ready(zig) = tools.status(Tool::Zig) {
        cargo.env("ZIG", zig.path);
    }
    // In reverse, so that the first need is the one left in TIERONE_JAVA.
    for &jvm in jvms.iter().rev() {
        if let (Tool::Jvm(_, version), Status::Ready(jdk)) = (jvm, tools.status(jvm)) {
            let java = jdk.path.join("bin/java");
            cargo.env(format!("TIERONE_JAVA_{version}"), &java).env("TIERONE_JAVA", java);
        }
    }
    Ok(Supervised::from(&cargo)
        .expression
        .stdin_null()
        .run()
        .context("cannot run `cargo test`")?
        .status
        .success())
}
