//! Finds out whether this machine allows a route, by sending a made-up program along it.

use std::io::Write;
use std::path::Path;
use std::process::Command;
use std::sync::OnceLock;
use std::time::Duration;

use anyhow::{Result, bail};

use super::detour::{self, Detour, Machine, Programs, Route};
use super::supervised::Supervised;
use crate::files;

/// No CPU has this number, so no table of the host's can answer in our place.
const MACHINE: u16 = 0xfffe;
const ARRIVED: i32 = 42;
const LIMIT: Duration = Duration::from_secs(60);

/// Why `route` does not work here. The first call tries it, in a folder below `dir`.
pub fn obstacle_to(route: Route, dir: &Path) -> Option<&'static str> {
    static FOUND: [OnceLock<Option<String>>; Route::ALL.len()] = [const { OnceLock::new() }; _];
    let find = || attempt(route, dir).err().map(|error| format!("{error:#}"));
    FOUND[route as usize].get_or_init(find).as_deref()
}

fn attempt(route: Route, dir: &Path) -> Result<()> {
    let dir = tempfile::tempdir_in(dir)?;
    let (program, header) = (dir.path().join("program"), detour::elf_header(MACHINE));
    let words = ["/bin/sh", "-c", &format!("exit {ARRIVED}")].map(Into::into).into();
    let programs = Programs::Emulated { words, below: None };
    let detour =
        Detour { route, machine: Machine::little(MACHINE), programs, dir: dir.path().to_owned() };
    // The shell copies it, as a file of ours stays busy while a forked thread holds it open.
    files::write_with(&program, 0o755, |file| Ok(file.write_all(&header)?))?;
    let mut shell = Command::new("/bin/sh");
    shell.args(["-c", r#"cp "$0" "$0-copy" && "$0-copy"; exit"#]).arg(program);
    let done = Supervised::with_detour(&shell, Some(LIMIT), Some(&detour)).capture()?;
    let said = String::from_utf8_lossy(&done.stderr);
    match (done.status.code(), said.lines().last().unwrap_or_default()) {
        (Some(ARRIVED), _) => Ok(()),
        (_, said) if route == Route::Seccomp && said.contains("program-copy") => {
            bail!("ptrace is refused, or programs cannot run in {}", dir.path().display())
        }
        (_, "") => bail!("a trial ended with {}", done.status),
        (_, said) => bail!("{said}"),
    }
}
