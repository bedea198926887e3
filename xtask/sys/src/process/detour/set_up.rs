use anyhow::{Result, bail};

use super::order::{Detour, Programs, Route};
use super::{binfmt, listener};

/// Puts `detour` in force for what this process starts. The process must have only one thread.
pub fn set_up(detour: &Detour) -> Result<()> {
    match (detour.route, &detour.programs) {
        (Route::Seccomp, _) => listener::start(detour.clone()),
        (Route::Binfmt, Programs::Emulated { words, below: None }) => {
            binfmt::register(detour.machine, words, &detour.dir)
        }
        (Route::Binfmt, _) => bail!("binfmt_misc cannot choose among one machine's programs"),
    }
}
