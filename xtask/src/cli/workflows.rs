use anyhow::{Result, ensure};

use board::terminal;

use super::common;
use crate::config::Config;
use crate::workflows;

#[derive(clap::Args)]
pub struct Flags {
    /// Write nothing, and fail if a file is out of date
    #[arg(long)]
    check: bool,
}

pub fn run(flags: Flags) -> Result<()> {
    let config = common::config()?;
    warn_about_install(&config);
    if flags.check {
        let stale = workflows::stale(&config);
        let names: String =
            stale.iter().map(|(path, _)| format!("\n  {}", path.display())).collect();
        ensure!(
            stale.is_empty(),
            "these files are out of date; run `{} workflows`:{names}",
            terminal::own_name()
        );
    } else {
        for path in workflows::write(&config)? {
            terminal::print(format!("Wrote {}\n", path.display()));
        }
    }
    Ok(())
}

pub fn warn_about_install(config: &Config) {
    if let Some(warning) = workflows::install::warning(config) {
        eprintln!("warning: {warning}");
    }
}
