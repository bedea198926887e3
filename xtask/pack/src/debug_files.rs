//! Splits each ELF file into a stripped one and its debug information.
//!
//! gdb finds `bin/.debug/NAME.debug` by the debug link, and `.build-id/` serves a
//! `debug-file-directory`.

use std::path::Path;
use std::process::Command;

use anyhow::Result;

use sys::archive::{Entries, Entry};
use sys::elf::{Elf, Kind};
use sys::{files, process};
use tools::Tools;

use crate::contents::Contents;

/// Returns the stripped entries, and then those with the debug information.
pub fn split(tools: &Tools, contents: &Contents, scratch: &Path) -> Result<(Entries, Entries)> {
    let words = tools.objcopy()?;
    let objcopy = |action: &[&str], from: &Path, to: &Path| {
        files::create_parent(to)?;
        process::output(Command::new(&words[0]).args(&words[1..]).args(action).arg(from).arg(to))
    };
    let (mut stripped, mut debug) = (contents.entries.clone(), Entries::new());
    for (place, file) in contents.elf_files() {
        let elf = Elf::read(file)?;
        if elf.kind == Kind::Other {
            continue;
        }
        let debug_place = place
            .with_file_name(".debug")
            .join(format!("{}.debug", place.file_name().unwrap_or_default().display()));
        let (debug_file, stripped_file) = (scratch.join(&debug_place), scratch.join(place));
        objcopy(&["--only-keep-debug"], file, &debug_file)?;
        objcopy(
            &["--strip-all", &format!("--add-gnu-debuglink={}", debug_file.display())],
            file,
            &stripped_file,
        )?;

        stripped.insert(
            place.to_owned(),
            Entry::File { source: stripped_file, executable: files::is_executable(file) },
        );
        if let Some((first, rest)) = elf.build_id.as_ref().and_then(|id| id.split_at_checked(2)) {
            debug.insert(
                format!(".build-id/{first}/{rest}.debug").into(),
                Entry::Link(Path::new("../..").join(&debug_place)),
            );
        }
        debug.insert(debug_place, Entry::File { source: debug_file, executable: false });
    }
    Ok((stripped, debug))
}
