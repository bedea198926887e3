use std::path::Path;

use anyhow::Result;
use fs_err as fs;

use board::terminal;
use sys::files;

use crate::config::{self, Config, schema};
use crate::starter::{self, ignore};
use crate::workflows;

pub fn run() -> Result<()> {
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
        starter::matrix(&here, workflows::origin::own().map(|it| it.setting()))
    })?;
    let config = Config::find(&here)?;
    if fs::read(here.join(config::FILE_NAME))?.starts_with(starter::SCHEMA_LINE.as_bytes()) {
        offer(&here.join(schema::FILE_NAME), &|| Ok(schema::json()))?;
    }
    for (file, text) in workflows::stale(&config) {
        offer(&file, &|| Ok(text.clone()))?;
    }
    match ignore::add_output(&here) {
        Ok(true) => terminal::print(format!("added  dist/ to {}\n", ignore::FILE_NAME)),
        Ok(false) => {}
        Err(error) => eprintln!("warning: {error:#}; make git ignore dist/ yourself"),
    }
    eprintln!(
        "Read the smoke check in {}, then run `{} release`.",
        config::FILE_NAME,
        terminal::own_name()
    );
    super::workflows::warn_about_install(&config);
    Ok(())
}
