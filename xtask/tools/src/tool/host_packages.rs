//! Debian 13's programs for the host, such as generators that a build runs.

use std::path::{Path, PathBuf};

use anyhow::Result;
use fs_err as fs;

use sys::files;
use sys::process::quote;

use crate::packages::root::{self, PackageRoot};
use crate::packages::{debian, relocate};
use crate::rootfs::Rootfs;
use crate::shelf::{Installed, Shelf};

/// For programs that have a path compiled in: the start of their names, the variable that
/// overrides it, and the path.
const VARIABLES: [(&[&str], &str, &str); 7] = [
    (&["bison"], "BISON_PKGDATADIR", "usr/share/bison"),
    (&["bison", "flex", "lex"], "M4", "usr/bin/m4"),
    (&["msg", "xgettext"], "GETTEXTDATADIR", "usr/share/gettext"),
    (&["msg", "xgettext", "iconv"], "GCONV_PATH", "usr/lib/TRIPLE/gconv"),
    (&["file"], "MAGIC", "usr/lib/file/magic.mgc"),
    (&["swig"], "SWIG_LIB", "usr/share/swig4.0"),
    (&["tclsh"], "TCL_LIBRARY", "usr/share/tcltk/tcl8.6"),
];

pub fn packages(names: &[String]) -> PackageRoot {
    let names = names.iter().cloned().chain([relocate::PATCHER.to_owned()]);
    PackageRoot::new("host", debian::host(), names, root::is_of_compiler)
}

/// The result's path is the folder for `PATH`.
pub fn get(shelf: &Shelf, names: &[String]) -> Result<Installed> {
    let root = packages(names).get(shelf, |root, _| {
        relocate::programs(root)?;
        write_launchers(root)?;
        relocate_scripts(root)?;
        Ok("Debian 13".to_owned())
    })?;
    Ok(Installed { path: launchers(&root.path), ..root })
}

/// `programs` is the folder for `PATH`.
pub fn sources(programs: &Path) -> PathBuf {
    programs.with_file_name("root/usr/src")
}

fn launchers(root: &Path) -> PathBuf {
    root.with_file_name("bin")
}

/// Each sets its own program's variables, which would mislead the host's programs of the same name.
fn write_launchers(root: &Rootfs) -> Result<()> {
    let triple = relocate::host().gnu_triple();
    for dir in ["usr/sbin", "usr/bin"].map(|dir| root.path(dir)) {
        for name in files::names_in(&dir).into_iter().filter(|name| dir.join(name).is_file()) {
            let mut script = "#!/bin/sh\n".to_owned();
            for (programs, variable, path) in VARIABLES {
                let path = root.path(&path.replace("TRIPLE", &triple));
                if programs.iter().any(|it| name.starts_with(it)) && path.exists() {
                    script += &format!("export {variable}={}\n", quote(path));
                }
            }
            if name.starts_with("perl") {
                let dirs = quote(std::env::join_paths(perl_modules(root, &triple))?);
                script += &format!("export PERL5LIB=\"${{PERL5LIB:+$PERL5LIB:}}\"{dirs}\n");
            }
            script += &format!("exec {} \"$@\"\n", quote(dir.join(&name)));
            files::write_script(&launchers(&root.dir).join(name), &script)?;
        }
    }
    Ok(())
}

fn perl_modules(root: &Rootfs, triple: &str) -> Vec<PathBuf> {
    let (own, shared) = (root.path("usr/lib").join(triple), root.path("usr/share"));
    let mut dirs = vec![shared.join("perl5"), own.join("perl-base")];
    for by_version in [own.join("perl5"), own.join("perl"), shared.join("perl")] {
        dirs.extend(files::names_in(&by_version).iter().map(|version| by_version.join(version)));
    }
    dirs
}

/// Scripts and their settings name their files by absolute paths. Templates, which get copied into
/// projects, stay as they are.
fn relocate_scripts(root: &Rootfs) -> Result<()> {
    let is_library = |dir: &Path| ["perl", "perl-base", "doc"].iter().any(|it| dir.ends_with(it));
    for file in files::list(&root.path("usr"), |dir| !is_library(dir))? {
        let is_script = match file.starts_with(root.path("usr/share")) {
            true => file.extension().is_some_and(|it| it == "pm" || it == "cfg"),
            false => files::read_past(&file, 2).is_ok_and(|start| start.starts_with(b"#!")),
        };
        if is_script
            && !file.is_symlink()
            && let Ok(text) = fs::read_to_string(&file)
        {
            fs::write(&file, relocated(root, &text))?;
        }
    }
    Ok(())
}

fn relocated(root: &Rootfs, text: &str) -> String {
    let is_own = |program: &str| !program.is_empty() && launchers(&root.dir).join(program).exists();
    let in_name = |c: char| c.is_ascii_alphanumeric() || "._+-".contains(c);
    let (mut done, mut rest) = (String::new(), text);
    // The first line can hold neither a long path nor a space, and the launchers are on PATH.
    if let Some((first, others)) = text.strip_prefix("#!").and_then(|it| it.split_once('\n'))
        && let Some(command) = first.trim().strip_prefix("/usr/bin/")
        && command.split(' ').next().is_some_and(|program| program != "env" && is_own(program))
    {
        let split = if command.contains(' ') { "-S " } else { "" };
        (done, rest) = (format!("#!/usr/bin/env {split}{command}\n"), others);
    }
    while let Some((before, after)) = rest.split_once("/usr") {
        done += before;
        rest = after;
        let mut parts = after.split('/').skip(1).map(|it| it.split(|c| !in_name(c)).next());
        let (folder, name) = (parts.next().flatten(), parts.next().flatten().unwrap_or_default());
        let starts_path = before.ends_with(":-") || !before.ends_with(|c| in_name(c) || c == '}');
        let is_moved = match folder.filter(|_| starts_path && after.starts_with('/')) {
            Some("bin") if after.starts_with("/bin/") && is_own(name) => {
                done += &launchers(&root.dir).to_string_lossy();
                rest = &after["/bin".len()..];
                continue;
            }
            Some("share") => true,
            Some(folder @ ("lib" | "libexec")) => {
                !name.is_empty() && root.path("usr").join(folder).join(name).exists()
            }
            Some(_) => false,
            None => done.trim_end_matches(['"', '\'']).ends_with("\nprefix="),
        };
        if is_moved {
            done += &root.dir.to_string_lossy();
        }
        done += "/usr";
    }
    done + rest
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_script_is_pointed_to_what_the_packages_have_and_to_nothing_else() {
        let dir = tempfile::tempdir().unwrap();
        let root = Rootfs { dir: dir.path().join("root") };
        files::write(&dir.path().join("bin/perl"), "").unwrap();
        files::write(&root.path("usr/lib/own/file"), "").unwrap();
        let lines = [
            ("#! /usr/bin/perl -w", "#!/usr/bin/env -S perl -w"),
            ("prefix=\"/usr\"", "prefix=\"@/root/usr\""),
            ("${A:-/usr/share/a} '/usr/lib/own'", "${A:-@/root/usr/share/a} '@/root/usr/lib/own'"),
            ("/usr/bin/perl /usr/bin/sed", "@/bin/perl /usr/bin/sed"),
            ("/usr/lib/other /opt/usr/share /usr", "/usr/lib/other /opt/usr/share /usr"),
        ];
        let expected = lines.map(|it| it.1).join("\n").replace('@', &dir.path().to_string_lossy());
        assert_eq!(relocated(&root, &lines.map(|it| it.0).join("\n")), expected);
    }
}
