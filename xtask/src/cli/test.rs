use anyhow::{Context, Result, ensure};

use super::{Narrow, Pace};
use crate::config::{Config, Recipe};
use crate::plan::{Goal, Plan, Selection, host_jvms};
use crate::project::Project;
use crate::tools::{Status, Tool, Tools};
use crate::{pipeline, process};

#[derive(clap::Args)]
pub struct Flags {
    #[command(flatten)]
    narrow: Narrow,
    #[command(flatten)]
    pace: Pace,
    /// Only this check, even if it passed before, and not the workspace's tests (repeatable)
    #[arg(long, value_name = "NAME")]
    check: Vec<String>,
    /// Run checks again even if they passed on the same bytes
    #[arg(long)]
    recheck: bool,
}

pub fn run(flags: Flags) -> Result<()> {
    let config = flags.narrow.config()?;
    let selection = Selection { checks: flags.check, ..flags.narrow.selection() };
    let plan = Plan::new(&config, &selection, Goal::Check)?;

    let covers_host = selection.targets.is_empty()
        || selection.targets.iter().any(|target| target.arch.is_host());
    let mut host_passed = true;
    if selection.checks.is_empty()
        && covers_host
        && let Some(packages) = packages_to_test(&config, &selection, &plan)
    {
        host_passed = test_on_host(&config, &plan, &packages, &flags.pace)?;
    }

    let recheck = flags.recheck || !selection.checks.is_empty();
    // The host's tests may have taken long, so the plan is made again for the source as it is now.
    let mut project = Project::open(&super::config()?, &[])?;
    flags.pace.apply_to(&mut project)?;
    flags.narrow.apply_to(&mut project.config);
    let plan = Plan::new(&project.config, &selection, Goal::Check)?;
    super::conclude(&pipeline::run(&project, &plan, recheck)?)?;
    ensure!(host_passed, "the workspace's tests failed on the host; see above");
    Ok(())
}

/// The arguments that make `cargo test` cover the selection, if Cargo has a part in it.
fn packages_to_test(config: &Config, selection: &Selection, plan: &Plan) -> Option<Vec<String>> {
    config.workspace.as_ref()?;
    if selection.products.is_empty() {
        return Some(vec!["--workspace".to_owned()]);
    }
    let mut packages = Vec::new();
    for cell in &plan.cells {
        if let Recipe::Cargo(recipe) = &config.products[&cell.product].recipe {
            packages.extend(recipe.packages.iter().map(|name| config.package_flag(name)));
        }
    }
    packages.sort();
    packages.dedup();
    (!packages.is_empty()).then_some(packages)
}

/// Returns whether the tests passed.
fn test_on_host(config: &Config, plan: &Plan, packages: &[String], pace: &Pace) -> Result<bool> {
    let tools = Tools::new(&config.root)?;
    let jvms = host_jvms(&config.test_needs);
    let mut wanted = [plan.tools(), jvms.clone()].concat();
    wanted.sort();
    wanted.dedup();
    pipeline::provision(&tools, &wanted)?;

    let mut cargo = process::supervised("cargo");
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
    Ok(cargo.status().context("cannot run `cargo test`")?.success())
}
