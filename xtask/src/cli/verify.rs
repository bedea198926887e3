use std::path::PathBuf;

use anyhow::{Result, ensure};

use board::terminal;
use ship::{dist, signature, verify};

use super::common;
use crate::rebuild;

#[derive(clap::Args)]
pub struct Flags {
    /// The folder of the release [default: the project's dist/]
    #[arg(value_name = "DIR")]
    dir: Option<PathBuf>,
    /// The same as DIR
    #[arg(long, value_name = "DIR", conflicts_with = "dir")]
    out: Option<PathBuf>,
    /// Also build the same source again in another folder, and compare the bytes
    #[arg(long)]
    rebuild: bool,
    /// Require a signature by this minisign public key
    #[arg(long, value_name = "KEY|FILE")]
    public_key: Option<String>,
}

pub fn run(flags: Flags) -> Result<()> {
    let dir = flags.dir.or(flags.out).map_or_else(common::default_dir, Ok)?;
    let manifest = dist::read_manifest(&dir)?;
    if let Some(key) = &flags.public_key {
        signature::check(&dir, &signature::public_key(key)?)?;
        terminal::print("The signature is good\n");
    } else if dir.join(signature::FILE_NAME).exists() {
        eprintln!("note: the release is signed; give --public-key to check the signature");
    }
    let (damage, notes): (Vec<_>, Vec<_>) =
        verify::findings(&dir, &manifest).into_iter().partition(|it| it.concern.is_damage());
    for note in verify::remarks(&manifest).into_iter().chain(notes.into_iter().map(|it| it.text)) {
        eprintln!("note: {note}");
    }
    let damage: String = damage.iter().map(|finding| format!("\n  {}", finding.text)).collect();
    ensure!(
        damage.is_empty(),
        "{} is not a good release; download it or run `release` again:{damage}",
        dir.display()
    );
    terminal::print(format!(
        "{}: {} files match the manifest\n",
        dir.display(),
        manifest.summed_files().count()
    ));

    if flags.rebuild {
        let count = rebuild::compare(&common::config()?, &manifest)?;
        terminal::print(format!("A rebuild in another folder gave the same {count} files\n"));
    }
    Ok(())
}
