//! What the supervisor is asked to redirect, and how.

use std::fmt;
use std::path::PathBuf;

use serde::{Deserialize, Serialize};

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub enum Route {
    /// A binfmt_misc table of the family's own. It tells programs apart only by their machine.
    Binfmt,
    /// A filter that shows the supervisor each `execve`.
    Seccomp,
}

impl Route {
    /// The better one first.
    pub const ALL: [Route; 2] = [Route::Binfmt, Route::Seccomp];
}

impl fmt::Display for Route {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.pad(match self {
            Route::Binfmt => "binfmt",
            Route::Seccomp => "seccomp",
        })
    }
}

/// What an ELF header says of the CPU.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Machine {
    pub number: u16,
    pub is_big_endian: bool,
}

impl Machine {
    pub const fn little(number: u16) -> Machine {
        Machine { number, is_big_endian: false }
    }
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Detour {
    pub route: Route,
    pub machine: Machine,
    pub programs: Programs,
    /// A folder for the supervisor's own files.
    pub dir: PathBuf,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum Programs {
    Emulated {
        /// They get `argv[0]`, the program and its other arguments.
        words: Vec<PathBuf>,
        /// Without this, all of that machine. These paths have no links.
        below: Option<Vec<PathBuf>>,
    },
    /// Some of the host's own machine, which get another dynamic loader.
    Loaded(Loader),
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Loader {
    /// The loader that the programs ask for.
    pub asked: PathBuf,
    /// The one that they get, as a path without links.
    pub given: PathBuf,
    /// Searched after the folders that a program and its environment name.
    pub libraries: Vec<PathBuf>,
    /// Programs elsewhere are the host's, if it has `asked`. These paths have no links either.
    pub below: Vec<PathBuf>,
}
