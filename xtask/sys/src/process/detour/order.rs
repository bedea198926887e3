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

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Detour {
    pub route: Route,
    /// `e_machine` of the programs.
    pub machine: u16,
    pub programs: Programs,
    /// A folder for the supervisor's own files.
    pub dir: PathBuf,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum Programs {
    /// All of that machine. These words get `argv[0]`, the program and its other arguments.
    Emulated(Vec<PathBuf>),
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
