use std::fs;
use std::path::Path;

use anyhow::Result;

use crate::config::{self, Config, schema};
use crate::starter::ignore;
use crate::{files, report, starter, workflows};

pub fn run() -> Result<()> {
    let here = std::env::current_dir()?;
    let offer = |file: &Path, text: &dyn Fn() -> Result<String>| -> Result<()> {
        let exists = file.symlink_metadata().is_ok();
        if !exists {
            files::write(file, text()?)?;
        }
        let name = file.strip_prefix(&here).unwrap_or(file).display();
        report::print(format!("{}  {name}\n", if exists { "kept " } else { "wrote" }));
        Ok(())
    };
    offer(&here.join(config::FILE_NAME), &|| {
        starter::matrix(&here, workflows::origin::own().map(|it| it.setting()))
    })?;
    let config = Config::find(&here)?;
    if fs::read(here.join(config::FILE_NAME))?.starts_with(starter::SCHEMA_LINE.as_bytes()) {
        offer(&here.join(schema::FILE_NAME), &|| Ok(schema::JSON.to_owned()))?;
    }
    for (file, text) in workflows::stale(&config) {
        offer(&file, &|| Ok(text.clone()))?;
    }
    match ignore::add_output(&here) {
        Ok(true) => report::print(format!("added  dist/ to {}\n", ignore::FILE_NAME)),
        Ok(false) => {}
        Err(error) => eprintln!("warning: {error:#}; make git ignore dist/ yourself"),
    }
    eprintln!(
        "Read the smoke check in {}, then run `{} release`.",
        config::FILE_NAME,
        report::own_name()
    );
    super::workflows::warn_about_install(&config);
    Ok(())
}
