use std::path::PathBuf;

use anyhow::Result;

use board::terminal;
use run::grid::Grid;
use ship::dist;
use ship::report::{junit, summary};

use super::common;

#[derive(clap::Args)]
pub struct Flags {
    /// The folder of the release [default: the project's dist/]
    #[arg(value_name = "DIR")]
    dir: Option<PathBuf>,
    #[arg(long, value_enum, default_value_t = Format::Text, ignore_case = true)]
    format: Format,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum Format {
    Text,
    /// For a job summary
    Markdown,
    /// JUnit XML
    Junit,
}

pub fn run(flags: Flags) -> Result<()> {
    let manifest = dist::read_manifest(&flags.dir.map_or_else(common::default_dir, Ok)?)?;
    terminal::print(match flags.format {
        Format::Text => Grid::of(&manifest).text(),
        Format::Markdown => summary::render(&manifest),
        Format::Junit => junit::render(&manifest),
    });
    Ok(())
}
