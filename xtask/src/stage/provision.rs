//! Sets up the tools, or says all at once what cannot be had.

use anyhow::{Result, bail};

use crate::tools::{Status, Tool, Tools};

/// Fails, before any download, if the user has to install something.
pub fn require_obtainable(tools: &Tools, wanted: &[Tool]) -> Result<()> {
    let mut lines = String::new();
    for &tool in wanted {
        if let Status::Missing { cause, remedy } = tools.status(tool) {
            lines += &format!("\n  {tool}: {cause}\n    run: {remedy}");
        }
    }
    if !lines.is_empty() {
        bail!("these tools cannot be set up:{lines}");
    }
    Ok(())
}

/// Says where the tools differ from `tierone.lock` in ways that stop no run.
pub fn warn_of_departures(tools: &Tools, wanted: &[Tool]) {
    for departure in wanted.iter().filter_map(|&tool| tools.departure(tool)) {
        eprintln!("warning: {departure}");
    }
}

/// Returns whether there was anything to do.
pub fn run(tools: &Tools, tool: Tool) -> Result<bool> {
    match tools.status(tool) {
        Status::Absent(_) => Ok(false),
        status => tools.get(tool).map(|_| !matches!(status, Status::Ready(_))),
    }
}
