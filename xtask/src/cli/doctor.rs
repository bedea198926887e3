use std::collections::BTreeSet;

use anyhow::{Context, Result};
use serde_json::{Value, json};

use super::Narrow;
use crate::config;
use crate::cpu::Cpu;
use crate::plan::{Goal, Plan, host_jvms};
use crate::runner::{Fleet, Machine, Runner};
use crate::stage::provision;
use crate::target::{Arch, Target};
use crate::tools::{Status, Tool, Tools};
use crate::{process, report};

#[derive(clap::Args)]
pub struct Flags {
    #[command(flatten)]
    narrow: Narrow,
    /// Leave out the build tools, as on a board that only runs checks
    #[arg(long)]
    machine: bool,
    /// Print only the tools, as JSON, with the path of each that is ready
    #[arg(long, conflicts_with = "machine")]
    json: bool,
}

pub fn run(flags: Flags) -> Result<()> {
    let here = std::env::current_dir()?;
    if flags.machine {
        return machines(&flags.narrow.runner, &Tools::new(&here)?);
    }
    let selection = flags.narrow.selection();
    let (mut wanted, mut root) = (BTreeSet::new(), here.clone());
    if here.ancestors().any(|dir| dir.join(config::FILE_NAME).exists()) {
        let config = flags.narrow.config()?;
        wanted.extend(Plan::new(&config, &selection, Goal::Seal)?.tools());
        wanted.extend(host_jvms(&config.test_needs));
        root.clone_from(&config.root);
    } else {
        wanted.extend([Tool::Rust, Tool::Objcopy, Tool::Zig, Tool::CargoZigbuild]);
        for target in Target::all()
            .filter(|it| selection.targets.is_empty() || selection.targets.contains(it))
        {
            wanted.insert(Tool::Std(target));
            wanted.extend(Runner::for_target(target).tools(target, &[]));
        }
    }

    let (tools, wanted) = (Tools::new(&root)?, Vec::from_iter(wanted));
    provision::warn_of_departures(&tools, &wanted);
    if flags.json {
        let all: Value =
            wanted.iter().map(|&it| (it.to_string(), as_json(tools.status(it)))).collect();
        report::print(format!("{:#}\n", json!({ "schema": 1, "tools": all })));
        return provision::require_obtainable(&tools, &wanted);
    }
    let row = |&tool: &Tool| {
        let (state, detail) = match tools.status(tool) {
            Status::Ready(installed) => ("ready", installed.version),
            Status::Installable(source) => ("on first use", format!("from {source}")),
            Status::Missing { remedy, .. } => ("MISSING", format!("run: {remedy}")),
            Status::Absent(cause) => ("absent", format!("{cause}; what needs it is skipped")),
        };
        vec![tool.to_string(), state.to_owned(), detail]
    };
    report::print(format!("Tool cache: {}\n\n", process::quote(tools.cache.root())));
    if let Some(obstacle) = tools.cache.obstacle() {
        eprintln!("warning: {obstacle}\n");
    }
    report::print(report::table(&wanted.iter().map(row).collect::<Vec<_>>()) + "\n");
    let reached = machines(&flags.narrow.runner, &tools);
    provision::require_obtainable(&tools, &wanted).and(reached)
}

fn as_json(status: Status) -> Value {
    match status {
        Status::Ready(it) => {
            json!({ "state": "ready", "version": it.version, "path": it.path.to_string_lossy() })
        }
        Status::Installable(source) => json!({ "state": "on-first-use", "source": source }),
        Status::Missing { cause, remedy } => {
            json!({ "state": "missing", "cause": cause, "remedy": remedy })
        }
        Status::Absent(cause) => json!({ "state": "absent", "cause": cause }),
    }
}

/// Describes this machine, and each board among `runners`.
fn machines(runners: &[Runner], tools: &Tools) -> Result<()> {
    report::print(format!("This machine:\n{}", describe(Machine::local())));
    for board in runners.iter().filter(|it| matches!(it, Runner::Ssh(_))) {
        // A board is what it is, whichever architecture is asked for.
        let machine = Fleet::default().machine(board, tools, Cpu::oldest(Arch::Riscv64));
        report::print(format!("\n{board}:\n{}", describe(&machine.context(board.to_string())?)));
    }
    Ok(())
}

fn describe(machine: &Machine) -> String {
    let able = |lack: &Option<String>| {
        lack.as_ref().map_or("yes".to_owned(), |cause| format!("no: {cause}"))
    };
    let emulated = if machine.emulated { " (emulated)" } else { "" };
    let rows = [
        ("  CPU", format!("{}{emulated}", machine.cpu)),
        ("  ISA", machine.isa.clone().unwrap_or(machine.hardware_name.clone())),
        ("  kernel", machine.kernel.clone()),
        ("  perf events", able(&machine.lacks_perf)),
        ("  eBPF", able(&machine.lacks_ebpf)),
    ];
    report::table(&rows.map(|(name, value)| vec![name.to_owned(), value]))
}
