//! Decides what becomes of a call that the filter has held up.

use std::ffi::{OsStr, OsString};
use std::fs;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use super::order::{Detour, Loader, Programs};
use super::program::{self, Program};
use super::tracee::{Tracee, Word};

/// How many scripts may interpret one another, as in the kernel.
const DEEPEST: usize = 5;
const LIBRARY_PATH: &str = "--library-path";

/// The arguments of `execveat`.
pub struct Exec {
    pub dir: i32,
    pub path: u64,
    pub arguments: u64,
    pub environment: u64,
}

/// The words to execute instead, of which the first is ours. Nothing if the call can stay.
pub fn redirect(detour: &Detour, thread: &Tracee, call: &Exec) -> Option<Vec<Word>> {
    let mut name = PathBuf::from(thread.text(call.path)?);
    if call.dir != libc::AT_FDCWD && name.is_relative() {
        // The descriptor may close when the launcher starts.
        let dir = fs::read_link(format!("/proc/{}/fd/{}", thread.id, call.dir)).ok()?;
        name = dir.join(name).components().collect();
    }
    if let Programs::Loaded(loader) = &detour.programs {
        name = loaded_program(loader, thread, &name).unwrap_or(name);
    }
    // What `#!` lines put in the place of `argv[0]`.
    let mut front: Vec<OsString> = Vec::new();
    let file = loop {
        let file = seen_from_here(thread, &name);
        match Program::read(&file)? {
            Program::Elf(machine) if machine == detour.machine => break file,
            Program::Script { interpreter, argument } if front.len() <= 2 * DEEPEST => {
                let words = [Some(interpreter.clone()), argument, Some(name.into())];
                front.splice(..front.len().min(1), words.into_iter().flatten());
                name = interpreter.into();
            }
            _ => return None,
        }
    };
    let (launcher, program) = match &detour.programs {
        // The dot keeps a relative name from being taken for an option.
        Programs::Emulated { words, below } => {
            let holds_it = |dir: &PathBuf| file.canonicalize().is_ok_and(|it| it.starts_with(dir));
            let is_chosen = below.as_ref().is_none_or(|dirs| dirs.iter().any(holds_it));
            is_chosen.then(|| (words.clone(), Path::new(".").join(name)))?
        }
        Programs::Loaded(loader) => {
            let program = file.canonicalize().ok()?;
            (loading(loader, &program, thread, call.environment)?, program)
        }
    };
    let mut theirs = thread.list(call.arguments)?.into_iter().map(Word::Theirs);
    let (own_name, mut front) = (theirs.next(), front.into_iter().map(Word::Ours));
    let mut words = Vec::from_iter(launcher.into_iter().map(|it| Word::Ours(it.into())));
    words.push(front.next().or(own_name).unwrap_or(Word::Ours(OsString::new())));
    words.push(Word::Ours(program.into()));
    words.extend(front.chain(theirs));
    Some(words)
}

/// The words that start `program` with another loader, unless it is the host's.
fn loading(
    loader: &Loader,
    program: &Path,
    thread: &Tracee,
    environment: u64,
) -> Option<Vec<PathBuf>> {
    if loader.asked.exists() && !loader.below.iter().any(|dir| program.starts_with(dir)) {
        return None;
    }
    let (_, run_path) = program::linkage(program).filter(|(asked, _)| *asked == loader.asked)?;
    // The option replaces the variable and outranks RUNPATH, but a project's own libraries must win.
    let variable = thread.list(environment)?.into_iter().find_map(|address| {
        let text = thread.text(address)?;
        Some(OsStr::from_bytes(text.as_bytes().strip_prefix(b"LD_LIBRARY_PATH=")?).to_owned())
    });
    let own = variable.into_iter().chain(run_path).filter(|it| !it.is_empty());
    let dirs = Vec::from_iter(own.chain(loader.libraries.iter().map(OsString::from)));
    let search = dirs.join(OsStr::new(":"));
    Some(vec![loader.given.clone(), LIBRARY_PATH.into(), search.into(), "--argv0".into()])
}

/// What `link` should lead to, if it is the `exe` of a process that [`loading`] started.
pub fn loaded_program(loader: &Loader, thread: &Tracee, link: &Path) -> Option<PathBuf> {
    if !link.starts_with("/proc") || !link.ends_with("exe") {
        return None;
    }
    let link = seen_from_here(thread, link);
    fs::read_link(&link).ok().filter(|it| *it == loader.given)?;
    let line = fs::read(link.with_file_name("cmdline")).ok()?;
    match Vec::from_iter(line.split(|byte| *byte == 0).map(OsStr::from_bytes))[..] {
        [_, option, _, _, _, program, ..] if option == LIBRARY_PATH => Some(program.into()),
        _ => None,
    }
}

fn seen_from_here(thread: &Tracee, path: &Path) -> PathBuf {
    let own = PathBuf::from(format!("/proc/{}", thread.id));
    let aliases = [("/proc/self", ""), ("/proc/thread-self", ""), ("/dev/fd", "fd")];
    let alias = |(from, to)| Some(own.join(to).join(path.strip_prefix(from).ok()?));
    aliases.into_iter().find_map(alias).unwrap_or_else(|| own.join("cwd").join(path))
}
