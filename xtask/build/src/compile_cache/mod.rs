//! Keeps a build's objects by the content of what they were compiled from.
//!
//! Every build starts from a clean copy, so a Makefile's slips cannot ship anything stale. The
//! compiler scripts call Tierone with [`VERB`], which spares the compiler if it has the result.

mod call;
mod entry;

use std::ffi::OsString;
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::time::SystemTime;

use anyhow::{Context, Result, bail};
use fs_err as fs;

use sys::{Slot, files, process};

use self::call::Call;
use self::entry::Entry;
use crate::reads::{self, Log};
use crate::workshop::Workshop;

pub const VERB: &str = "__compile";
/// What this build has used, and what the one before it did. Anything older is dropped.
const GENERATIONS: [&str; 2] = ["new", "old"];
const FINISHED: &str = "finished";
const FOUNDATION: &str = "foundation";

pub struct CompileCache {
    dir: PathBuf,
}

impl CompileCache {
    pub fn of(slot: &Slot) -> CompileCache {
        CompileCache { dir: slot.scratch().with_file_name("compiled") }
    }

    /// `foundation` is a digest of the compiler, its headers and its scripts.
    pub fn begin(&self, foundation: &str) -> Result<()> {
        let [new, old] = GENERATIONS.map(|it| self.dir.join(it));
        if files::read_text(&self.dir.join(FOUNDATION)).as_deref() != Some(foundation) {
            files::remove(&self.dir)?;
            files::write(&self.dir.join(FOUNDATION), foundation)?;
        } else if new.join(FINISHED).exists() {
            files::remove(&old)?;
            fs::rename(new, old)?;
        }
        Ok(())
    }

    /// A build that failed has not asked for all that the next one will.
    pub fn finish(&self) -> Result<()> {
        files::write(&self.dir.join(GENERATIONS[0]).join(FINISHED), "")
    }

    /// The words of a shell command that go before a compiler's. `tools` is the folder of its script.
    pub fn launcher(&self, tools: &Path, shop: &Workshop) -> Result<String> {
        // The foundation covers the tool cache, but for the work folder, which may lie in it.
        let (own, fixed) =
            (std::env::current_exe()?, shop.tools.shelf.cache.root().canonicalize()?);
        Ok(process::join([&*own, Path::new(VERB), &self.dir, tools, &fixed, shop.store.root()]))
    }
}

/// Carries out what follows [`VERB`], and returns the compiler's exit status and messages.
pub fn compile(arguments: &[OsString]) -> Result<(i32, String)> {
    let [dir, tools, fixed, work, program, words @ ..] = arguments else {
        bail!("{VERB} is not for people")
    };
    let cannot_run = || format!("cannot run {}", program.display());
    let Some(call) = Call::read(program, words) else {
        return Err(Command::new(program).args(words).exec()).with_context(cannot_run);
    };
    let (key, log) = (call.key()?, Log::in_dir(tools.as_ref()));
    let is_fixed = |path: &Path| path.starts_with(fixed) && !path.starts_with(work);
    let [new, old] = GENERATIONS.map(|it| Path::new(dir).join(it).join(&key));
    if old.exists() {
        files::create_parent(&new)?;
        // The same call may be running twice.
        let _ = fs::rename(&old, &new);
    }
    if let Some(entry) = Entry::restore(&new, &call) {
        log.note(&[call.words.clone(), entry.inputs()].concat())?;
        return Ok((0, entry.messages));
    }

    let (scratch, started) = (tempfile::NamedTempFile::new_in(tools)?, SystemTime::now());
    let rules_file = call.rules.as_deref().unwrap_or(scratch.path());
    let mut compiler = Command::new(program);
    compiler.args(&call.words).args(["-MD", "-MF"]).arg(rules_file);
    let output = compiler
        .stdin(Stdio::inherit())
        .stdout(Stdio::inherit())
        .output()
        .with_context(cannot_run)?;
    let messages = String::from_utf8_lossy(&output.stderr).into_owned();
    if output.status.success() {
        let rules = fs::read_to_string(rules_file).unwrap_or_default();
        let inputs = reads::prerequisites(&rules);
        log.note(&Vec::from_iter(
            inputs.iter().filter(|it| !is_fixed(it)).map(|it| it.display().to_string()),
        ))?;
        if let Some(entry) = Entry::of(&call, &inputs, is_fixed, started, rules, messages.clone()) {
            entry.save(&new, &call)?;
        }
    }
    Ok((output.status.code().unwrap_or(1), messages))
}
