use std::ffi::OsString;

use anyhow::Result;
use log::info;

use model::{Cpu, Mistake, Target};

use super::common::{self, Pace};
use crate::config::SUITE;
use crate::pipeline::{self, Visit};
use crate::plan::{Plan, Selection};
use crate::project::Project;

#[derive(clap::Args)]
pub struct Flags {
    /// The target, such as riscv64-gnu. An architecture stands for its first
    #[arg(long, value_name = "ID", value_parser = |text: &str| Target::matching(text).map(Vec::into_boxed_slice))]
    target: Box<[Target]>,
    /// The product whose build and tarball to use [default: the first]
    #[arg(long, value_name = "NAME")]
    product: Option<String>,
    /// Emulate this CPU, such as rva23-v256 [default: the product's baseline]
    #[arg(long, value_name = "CPU")]
    cpu: Option<Cpu>,
    /// Start where this check does, with its files, and run it unless there is a command
    #[arg(long, value_name = "NAME")]
    check: Option<String>,
    /// Stop the program in gdb at `main`. Under a script or a suite, stop the first one that crashes
    #[arg(long)]
    gdb: bool,
    #[command(flatten)]
    pace: Pace,
    /// The command [default: $SHELL]
    #[arg(last = true)]
    command: Vec<OsString>,
}

pub fn run(flags: Flags) -> Result<()> {
    let Flags { cpu, check, gdb, command, .. } = flags;
    let project = Project::open(&common::config()?, &[])?;
    let selection = Selection {
        products: Vec::from_iter(flags.product),
        targets: flags.target.into(),
        checks: Vec::from_iter(check.clone()),
        cpus: Vec::from_iter(cpu),
    };
    let config = &project.config;
    let mut cells = selection.cells(config)?;
    cells.retain(|cell| cpu.is_none_or(|cpu| cpu.row().arch == cell.target.arch));
    let named = |key: &String, target| {
        config.products[key].checks_on(target).find(|it| Some(&it.name) == check.as_ref())
    };
    cells.retain(|cell| match check.as_deref() {
        Some(SUITE) if config.products[&cell.product].suite.is_some() => true,
        Some(_) => named(&cell.product, cell.target).is_some(),
        None => true,
    });
    let cell = cells.first().ok_or_else(|| Mistake("only `test` runs that check".to_owned()))?;
    if selection.products.is_empty() && cells.iter().any(|it| it.product != cell.product) {
        info!("Taking the product {}; --product chooses another", cell.product);
    }
    let plan = Plan::for_visit(config, cell, named(&cell.product, cell.target));
    let visit = Visit { cpu, has_check: check.is_some(), gdb, command };
    let status = pipeline::visit(&project, &plan, flags.pace.manner(false), &visit)?;
    drop(project);
    std::process::exit(status)
}
