use std::collections::BTreeSet;

use anyhow::{Context, Result, ensure};

use crate::config::Config;
use crate::lock::{FILE_NAME, Lock};
use crate::plan::{Goal, Plan, Selection, host_jvms};
use crate::stage::image;
use crate::tools::{Tool, Tools};
use crate::{pipeline, report};

#[derive(clap::Args)]
pub struct Flags {
    /// Write nothing, and exit 1 if the file is missing, incomplete or out of date
    #[arg(long)]
    check: bool,
}

pub fn run(flags: Flags) -> Result<()> {
    let config = super::config()?;
    let old = Lock::read(&config.root)?;
    ensure!(old.is_some() || !flags.check, "there is no {FILE_NAME}; run `tierone lock`");
    let new = resolve(&config)?;
    let changes = old.unwrap_or_default().changes(&new);
    if changes.is_empty() {
        report::print(format!("{FILE_NAME} is up to date\n"));
        return Ok(());
    }
    report::print(changes.join("\n") + "\n");
    ensure!(!flags.check, "{FILE_NAME} is out of date; run `tierone lock`");
    new.write(&config.root)?;
    eprintln!("Wrote {}", config.root.join(FILE_NAME).display());
    Ok(())
}

/// What the whole matrix would use today.
fn resolve(config: &Config) -> Result<Lock> {
    let plan = Plan::new(config, &Selection::default(), Goal::Seal)?;
    let wanted: BTreeSet<Tool> =
        plan.tools().into_iter().chain(host_jvms(&config.test_needs)).collect();
    let mut tools = Tools::new(&config.root)?;
    tools.lock = None;
    let needed: Vec<Tool> = wanted.iter().copied().filter(|it| it.is_pinned_by_version()).collect();
    pipeline::provision(&tools, &needed)?;

    let mut lock = Lock::default();
    for &tool in &wanted {
        tools.pin(tool, &mut lock).with_context(|| format!("cannot pin {tool}"))?;
    }
    for cell in &plan.cells {
        if let Some(definition) = &config.products[&cell.product].image {
            image::pin_base(&tools.cache, definition, cell.target, &mut lock)
                .with_context(|| format!("cannot pin the base of {cell}"))?;
        }
    }
    Ok(lock)
}
