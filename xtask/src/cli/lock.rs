use std::collections::BTreeSet;

use anyhow::{Context, Result, ensure};

use board::terminal;
use model::Tool;
use pack::format::image;
use tools::lock::{FILE_NAME, Lock};
use tools::{Tools, pins};

use super::common;
use crate::config::Config;
use crate::pipeline::{self, Manner};
use crate::plan::{Goal, Plan, Selection, host_jvms};

#[derive(clap::Args)]
pub struct Flags {
    /// Write nothing, and exit 1 if the file is missing, incomplete or out of date
    #[arg(long)]
    check: bool,
}

pub fn run(flags: Flags) -> Result<()> {
    let config = common::config()?;
    let old = Lock::read(&config.root)?;
    ensure!(old.is_some() || !flags.check, "there is no {FILE_NAME}; run `tierone lock`");
    let new = resolve(&config)?;
    let changes = old.unwrap_or_default().changes(&new);
    if changes.is_empty() {
        terminal::print(format!("{FILE_NAME} is up to date\n"));
        return Ok(());
    }
    terminal::print(changes.join("\n") + "\n");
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
    tools.shelf.lock = None;
    let needed: Vec<Tool> = wanted.iter().copied().filter(|it| pins::is_by_version(*it)).collect();
    pipeline::provision(&tools, &needed, Manner::default())?;

    let mut lock = Lock::default();
    for &tool in &wanted {
        tools.pin(tool, &mut lock).with_context(|| format!("cannot pin {tool}"))?;
    }
    for cell in &plan.cells {
        let settings = config.products[&cell.product].settings(cell.target);
        build::packages::pin(&tools.shelf, settings, cell.target, &mut lock)
            .with_context(|| format!("cannot pin the packages of {cell}"))?;
        if let Some(definition) = &config.products[&cell.product].image {
            image::pin_base(&tools.shelf.cache, definition, cell.target, &mut lock)
                .with_context(|| format!("cannot pin the base of {cell}"))?;
        }
    }
    Ok(lock)
}
