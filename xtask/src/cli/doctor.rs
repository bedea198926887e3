use std::collections::BTreeSet;

use anyhow::Result;
use serde_json::{Value, json};

use board::narrow::Narrow;
use board::{machines, terminal};
use model::{Runner, Target, Tool};
use sys::{process, text};
use tools::{Status, Tools};

use super::common;
use crate::config;
use crate::plan::{Goal, Plan, host_jvms};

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
        return machines::print(&flags.narrow.runner, &Tools::new(&here)?);
    }
    let selection = common::selection(&flags.narrow);
    let (mut wanted, mut root) = (BTreeSet::new(), here.clone());
    if here.ancestors().any(|dir| dir.join(config::FILE_NAME).exists()) {
        let config = common::narrowed(&flags.narrow)?;
        wanted.extend(Plan::new(&config, &selection, Goal::Seal)?.tools());
        wanted.extend(host_jvms(&config.test_needs));
        root.clone_from(&config.root);
    } else {
        wanted.extend([Tool::Rust, Tool::Objcopy, Tool::Zig, Tool::CargoZigbuild]);
        let chosen = |it: &Target| match selection.targets.as_slice() {
            [] => it.arch.row().is_usual,
            targets => targets.contains(it),
        };
        for target in Target::all().filter(chosen) {
            wanted.insert(Tool::Std(target));
            wanted.extend(Runner::for_target(target).tools(target, &[]));
        }
    }

    let (tools, wanted) = (Tools::new(&root)?, Vec::from_iter(wanted));
    wanted.iter().for_each(|&tool| tools.warn_of_departure(tool));
    if flags.json {
        let all: Value =
            wanted.iter().map(|&it| (it.to_string(), as_json(tools.status(it)))).collect();
        terminal::print(format!("{:#}\n", json!({ "schema": 1, "tools": all })));
        return tools.require_obtainable(&wanted);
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
    terminal::print(format!("Tool cache: {}\n\n", process::quote(tools.shelf.cache.root())));
    if let Some(obstacle) = tools.shelf.cache.obstacle() {
        eprintln!("warning: {obstacle}\n");
    }
    terminal::print(text::table(&wanted.iter().map(row).collect::<Vec<_>>()) + "\n");
    let reached = machines::print(&flags.narrow.runner, &tools);
    tools.require_obtainable(&wanted).and(reached)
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
