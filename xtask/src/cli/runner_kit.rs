use std::path::PathBuf;

use anyhow::Result;

use model::Mistake;
use sys::{files, process};

macro_rules! kit {
    ($($name:literal),*) => {
        [$(($name, include_str!(concat!("self-hosted/", $name)))),*]
    };
}

const KIT: [(&str, &str); 5] =
    kit!("install.sh", "lifecycle.sh", "sysctl.conf", "sysusers.conf", "tierone-runner.service");

#[derive(clap::Args)]
pub struct Flags {
    /// A new or empty folder
    dir: PathBuf,
}

pub fn run(Flags { dir }: Flags) -> Result<()> {
    if dir.is_file() || !files::names_in(&dir).is_empty() {
        return Err(Mistake(format!("{} is in use; name a new folder", dir.display())).into());
    }
    for (name, text) in KIT {
        match text.starts_with("#!") {
            true => files::write_script(&dir.join(name), text)?,
            false => files::write(&dir.join(name), text)?,
        }
    }
    let script = process::quote(dir.join("install.sh"));
    eprintln!("Copy the folder to the board, and there run `sudo {script} --help`.");
    Ok(())
}
