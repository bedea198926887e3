use std::path::Path;

use anyhow::Result;
use fs_err as fs;

use board::terminal;
use build::system::Request;
use sys::files;

use crate::config::{self, Config, schema};
use crate::starter::{self, ignore};
use crate::workflows;

#[derive(clap::Args)]
pub struct Flags {
    /// Only test on each target: write one short workflow, and none that publishes
    #[arg(long)]
    ci: bool,
}

pub fn run(flags: Flags) -> Result<()> {
    let here = std::env::current_dir()?;
    let offer = |file: &Path, text: &dyn Fn() -> Result<String>| -> Result<()> {
        let exists = file.symlink_metadata().is_ok();
        if !exists {
            files::write(file, text()?)?;
        }
        let name = file.strip_prefix(&here).unwrap_or(file).display();
        terminal::print(format!("{}  {name}\n", if exists { "kept " } else { "wrote" }));
        Ok(())
    };
    offer(&here.join(config::FILE_NAME), &|| {
        starter::matrix(
            Request::at(&here, flags.ci),
            workflows::origin::own().map(|it| it.setting()),
        )
    })?;
    let config = Config::find(&here)?;
    if fs::read(here.join(config::FILE_NAME))?.starts_with(starter::SCHEMA_LINE.as_bytes()) {
        offer(&here.join(schema::FILE_NAME), &|| Ok(schema::json()))?;
    }
    for (file, text) in workflows::stale(&config) {
        offer(&file, &|| Ok(text.clone()))?;
    }
    let verb = if config.github.ci_only { "test" } else { "release" };
    match (!config.github.ci_only).then(|| ignore::add_output(&here)) {
        Some(Ok(true)) => terminal::print(format!("added  dist/ to {}\n", ignore::FILE_NAME)),
        Some(Err(error)) => eprintln!("warning: {error:#}; make git ignore dist/ yourself"),
        _ => {}
    }
    if flags.ci && !config.github.ci_only {
        eprintln!(
            "warning: --ci changes no {} that exists; give its `[github]` the line `ci-only = true`",
            config::FILE_NAME
        );
    }
    eprintln!(
        "Read the comments in {}, then run `{} {verb}`.",
        config::FILE_NAME,
        terminal::own_name()
    );
    super::workflows::warn_about_install(&config);
    Ok(())
}
