//! The user's own Rust toolchain.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use xshell::cmd;

use sys::{env, process};

pub struct Rust {
    pub sysroot: PathBuf,
    pub host: String,
    pub release: String,
    pub commit: String,
}

impl Rust {
    pub fn find(project: &Path) -> Result<Rust> {
        let (shell, rustc) =
            (process::shell(project)?, env::path("RUSTC").unwrap_or("rustc".into()));
        let ask = |question: &str| process::read(cmd!(shell, "{rustc} {question}"));
        let details = ask("-vV")?;
        let detail = |name: &str| {
            let value =
                details.lines().find_map(|line| line.strip_prefix(name)?.strip_prefix(": "));
            value.map(str::to_owned).with_context(|| format!("`rustc -vV` printed no {name}"))
        };
        Ok(Rust {
            sysroot: ask("--print=sysroot")?.into(),
            host: detail("host")?,
            release: detail("release")?,
            commit: detail("commit-hash")?,
        })
    }

    /// Where the `rust-src` component is when it is installed.
    pub fn source_dir(&self) -> PathBuf {
        self.sysroot.join("lib/rustlib/src/rust")
    }

    /// What stands for the standard library's source folder in official builds.
    pub fn virtual_source_dir(&self) -> String {
        format!("/rustc/{}", self.commit)
    }
}

pub fn cargo_home() -> PathBuf {
    let chosen = env::path("CARGO_HOME").and_then(|home| std::path::absolute(home).ok());
    chosen.unwrap_or_else(|| std::env::home_dir().unwrap_or_default().join(".cargo"))
}
