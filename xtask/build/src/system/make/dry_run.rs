//! What a Makefile would build, read from `make --dry-run`.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::Duration;

use anyhow::{Context, Result};

use model::resolve_inside;
use sys::files;
use sys::process::{self, Supervised};
use tools::packages::apt::index::Wanted;
use tools::packages::system;

use super::destdir;
use super::printed::split;
use crate::source::{self, Listing, WorkCopy};
use crate::system::draft::{self, Request};

const COMPILERS: [&str; 2] = ["CC=cc", "CXX=c++"];

#[derive(Default)]
pub struct DryRun {
    /// What the compiler links, by file name.
    pub programs: BTreeMap<String, PathBuf>,
    /// The shared libraries, by the name that the loader looks for.
    pub libraries: BTreeMap<String, PathBuf>,
    /// Whether a program links with one of those, and the build makes no archive.
    pub needs_shared: bool,
    /// The programs that the build itself starts.
    pub started: BTreeSet<PathBuf>,
    /// Whether it calls an installed libtool.
    pub needs_libtool: bool,
}

impl DryRun {
    pub fn of(request: Request) -> Result<DryRun> {
        Ok(DryRun::read(&DryRun::printed(request, &COMPILERS)?.0))
    }

    /// Whether the Makefile has an `install` goal that obeys `DESTDIR`.
    pub fn installs(request: Request) -> Result<bool> {
        let dry_run = |words: &[String]| {
            let words = COMPILERS.into_iter().chain(words.iter().map(String::as_str));
            Ok(DryRun::printed(request, &Vec::from_iter(words))?.0)
        };
        let staging = Path::new("/nonexistent/destdir");
        Ok(destdir::find(staging, staging, dry_run)?.is_ok())
    }

    /// What follows `-l` and is not the build's own, and what pkg-config complains of. With a compiler
    /// that always fails, no probe finds a library that this machine happens to have.
    pub fn foreign_libraries(request: Request) -> Result<Vec<Wanted>> {
        let (printed, complaints) = DryRun::printed(request, &["CC=false", "CXX=false"])?;
        let links = split(&printed)
            .into_iter()
            .map(|it| it.1)
            .filter(|it| it.contains(&"false".to_owned()));
        let names = links.flatten().filter_map(|word| word.strip_prefix("-l").map(str::to_owned));
        let names = names.filter(|name| !printed.contains(&format!("lib{name}.")));
        // A Makefile silences the question for a library that it can do without.
        let missed = draft::pattern(r"[Pp]ackage '([\w.+-]+)'.* (?:not )?found");
        let modules =
            missed.captures_iter(&complaints).map(|it| Wanted::PkgConfig(it[1].to_owned()));
        Ok(names.map(Wanted::Library).chain(modules).collect())
    }

    /// The commands, and the errors. Even a dry run can write files, so it gets a copy.
    fn printed(request: Request, words: &[&str]) -> Result<(String, String)> {
        process::which("make").with_context(|| {
            format!("make is not on PATH; run `{}`", system::Package::Named("make").remedy())
        })?;
        let scratch = tempfile::tempdir()?;
        let (top, dir) = (request.top.canonicalize()?, request.dir.canonicalize()?);
        let to = scratch.path().canonicalize()?.join("source");
        let copy = WorkCopy::of(&Listing::of(&top, &[])?, Path::new("/"), &dir, &to, 0)?;
        copy.add_git()?;
        let copy = copy.dir.canonicalize()?;
        let mut make = Command::new("make");
        make.args(["--dry-run", "--keep-going", "--"]).args(words);
        make.current_dir(&copy).env("LC_ALL", "C").env("PKG_CONFIG_LIBDIR", "/dev/null");
        let done = Supervised::new(&make, Some(Duration::from_secs(60))).capture()?;
        let printed = String::from_utf8_lossy(&done.stdout)
            .replace(&*copy.to_string_lossy(), ".")
            .replace(&*to.to_string_lossy(), &source::relative(&to, &copy));
        files::remove(&to)?;
        Ok((printed, String::from_utf8_lossy(&done.stderr).into_owned()))
    }

    fn read(commands: &str) -> DryRun {
        let mut run = DryRun::default();
        for (folder, words) in split(commands) {
            let has = |wanted: &[&str]| words.iter().any(|word| wanted.contains(&word.as_str()));
            run.needs_libtool |= words.first().is_some_and(|it| it == "libtool");
            let in_build = |word: &str| resolve_inside(&folder.join(word));
            let started =
                words.iter().find(|word| !word.contains('=')).filter(|it| it.contains('/'));
            run.started.extend(started.and_then(|it| in_build(it)));

            let output = words.iter().skip_while(|word| *word != "-o").nth(1);
            let has_inputs = words.iter().any(|it| it.ends_with(".o") || it.ends_with(".c"));
            let output =
                output.map(String::as_str).or(has_inputs.then_some("a.out")).and_then(in_build);
            let named =
                output.and_then(|path| Some((path.file_name()?.to_str()?.to_owned(), path)));
            let links = has(&["cc", "c++"]) && !has(&["-c", "-E", "-S", "-M", "-MM", "-r"]);
            let Some((name, path)) = named.filter(|_| links) else { continue };
            if has(&["-shared"]) {
                let flags = words.join(",").replace(",-Wl,", ",").replace("-soname=", "-soname,");
                let soname = flags.split(',').skip_while(|it| !it.ends_with("-soname")).nth(1);
                run.libraries.insert(soname.map_or(name, str::to_owned), path);
            } else {
                let is_linked = |stem: &str| {
                    words.iter().any(|it| {
                        it.contains(&format!("{stem}.so")) || it.replacen("-l", "lib", 1) == stem
                    })
                };
                let mut stems = run.libraries.keys().filter_map(|it| it.split(".so").next());
                run.needs_shared |=
                    stems.any(|it| is_linked(it) && !commands.contains(&format!("{it}.a")));
                run.programs.insert(name, path);
            }
        }
        run
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_links_count_and_each_in_its_own_folder() {
        let commands = "cc -c -o a.o a.c\ncc -shared -o liba.so a.o\nmake[1]: Entering directory './src'\n\
                        echo LD; c++ a.o \\\n -o ../out/b -lm\nmake[1]: Leaving directory './src'\ncc -o 'c d' c.c\ncc -o /tmp/e e.c\n";
        let expected =
            [("b", "out/b"), ("c d", "c d")].map(|(name, path)| (name.to_owned(), path.into()));
        assert_eq!(DryRun::read(commands).programs, expected.into());
    }

    #[test]
    fn any_commands_give_only_paths_inside_the_build() {
        let mut random = fastrand::Rng::with_seed(9);
        let pieces = [
            "cc ",
            "-o ",
            "../",
            "/",
            "a",
            "'",
            "\n",
            ";",
            ": Entering directory '",
            ": Leaving directory '",
            "\\",
        ];
        for _ in 0..2000 {
            let commands: String = (0..12).map(|_| pieces[random.usize(..pieces.len())]).collect();
            assert!(
                DryRun::read(&commands)
                    .programs
                    .values()
                    .all(|path| resolve_inside(path).as_ref() == Some(path))
            );
        }
    }
}
