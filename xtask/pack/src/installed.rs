//! Installs a package into a scratch root with its distribution's tool, and checks what is then there.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use fs_err as fs;
use xshell::cmd;

use model::manifest::{Artifact, CheckRecord, Outcome};
use model::{Check, Runner};
use run::{Bench, Checked, Job, Subject, Verdict};
use sys::archive::{self, Entries, Entry};
use sys::{Slot, digest, files, process};
use tools::rootfs::Rootfs;

use crate::format::{Manager, layout};

pub struct Installation<'a> {
    pub manager: &'a dyn Manager,
    pub package: &'a (Artifact, PathBuf),
    /// Has the tarball whose files the package holds.
    pub subject: &'a Subject,
    pub smoke_checks: Vec<&'a Check>,
    /// The folder in which the paths of scripts start.
    pub root: &'a Path,
}

impl Installation<'_> {
    /// Returns the result of the installation, and then that of each smoke check.
    pub fn check(&self, bench: Bench, slot: &Slot) -> Result<Vec<Checked>> {
        let (name, artifact) = (self.manager.program(), &self.package.0);
        // The names of these records are ones that no check of the user's can have.
        let installing = CheckRecord::blank(artifact, &format!("{name} --install"), name);
        let Some(program) = process::which(name) else {
            return Ok(vec![Verdict::skipped(format!("{name} is not on PATH")).enter(installing)]);
        };
        let runner = Runner::for_target(artifact.target);
        let lack = (runner == Runner::QemuUser && !self.smoke_checks.is_empty())
            .then(|| bench.fleet.lacks_emulator(bench.tools, artifact.target))
            .flatten();
        let keys = self
            .smoke_checks
            .iter()
            .map(|check| bench.key(check, &self.subject_of(check), &runner));
        let key = (
            (&artifact.sha256, &self.subject.tarball.0.sha256),
            bench.digests.file(&program)?,
            keys.collect::<Result<Vec<_>>>()?,
            &lack,
        );
        if let Some(records) = slot.reuse::<Vec<CheckRecord>>(&key)?.filter(|_| !bench.again) {
            return Ok(records.into_iter().map(Checked::from).collect());
        }
        slot.begin()?;
        files::empty_dir(&slot.scratch())?;
        if let Err(error) = self.install(&slot.scratch().join("installed"), &slot.log()) {
            // The rest names this machine's folders, which are no part of a manifest.
            let verdict = Verdict::failed(error.to_string(), format!("  {}", error.root_cause()));
            return Ok(vec![verdict.enter(installing)]);
        }
        let mut all = vec![Verdict::PASSED.enter(installing)];
        for check in &self.smoke_checks {
            let (verdict, record) = match &lack {
                Some(lack) => (
                    Verdict::skipped(lack.clone()),
                    self.subject.blank_record(check, runner.name()),
                ),
                None => (
                    self.smoke(bench, check, &runner, slot)?,
                    bench.record_on(&runner, check, self.subject)?,
                ),
            };
            let name = format!("{}@{}", check.name, artifact.kind.id());
            all.push(verdict.enter(CheckRecord {
                name,
                artifact_sha256: artifact.sha256.clone(),
                ..record
            }));
        }
        if all.iter().all(|it| it.record.outcome != Outcome::Failed) {
            files::remove(&slot.scratch())?;
            slot.keep(&key, &Vec::from_iter(all.iter().map(|it| &it.record)))?;
        }
        Ok(all)
    }

    fn subject_of(&self, check: &Check) -> Subject {
        Subject {
            test_program: check.script().map(|it| self.root.join(it)),
            ..self.subject.clone()
        }
    }

    /// Fills `dir/root`, and returns a folder with a link to where each of the tarball's names went.
    fn install(&self, dir: &Path, log: &Path) -> Result<PathBuf> {
        let (root, view, (tarball, file)) =
            (dir.join("root"), dir.join("view"), &self.subject.tarball);
        files::empty_dir(&root)?;
        let (shell, program) = (process::shell(dir)?, self.manager.program());
        let arguments = self.manager.prepare(&self.package.1, &root)?;
        process::run_logged(cmd!(shell, "{program} {arguments...}"), log).with_context(|| {
            format!(
                "{program} cannot install the package; mend the product's `{}` table",
                self.package.0.kind.id()
            )
        })?;
        Rootfs { dir: root.clone() }.make_links_relative()?;

        archive::unpack(file, dir)?;
        let unpacked = dir.join(tarball.name.trim_end_matches(".tar.gz"));
        let entries = archive::entries_of(&unpacked, Path::new(""))?;
        let installed =
            |place: &Path| root.join(layout::place(self.manager.package_name(), &entries, place));
        compare(&entries, &unpacked, installed)?;
        for name in files::names_in(&unpacked) {
            files::symlink(&installed(Path::new(&name)), &view.join(name))?;
        }
        Ok(view)
    }

    fn smoke(&self, bench: Bench, check: &Check, runner: &Runner, slot: &Slot) -> Result<Verdict> {
        let subject = &self.subject_of(check);
        let job = |name: &str| {
            let log = slot.log().with_extension(format!("{}.{name}.log", check.name));
            subject.job(check, slot.scratch().join(format!("{}.{name}", check.name)), log)
        };
        // A check may write into its folder, so each has an installation of its own.
        let installed = job("installed")?;
        let view = self.install(&installed.scratch.join("installed"), &slot.log())?;
        let shipped = installed.program.strip_prefix(&installed.tarball);
        let program = shipped.map_or(installed.program.clone(), |place| view.join(place));
        let verdict = bench.attempt(runner, &Job { program, tarball: view, ..installed })?;
        let Some(fault) = verdict.fault() else { return Ok(verdict) };
        // Its usual runner may be a board, and this machine no place for it.
        if bench.attempt(runner, &job("tarball")?)?.fault().is_some() {
            return Ok(Verdict::skipped(format!(
                "on this machine it {fault}, from the tarball as well"
            )));
        }
        let reason = format!(
            "it passes in the tarball, but installed it {fault}; make it find its files below /usr, in /etc and in /usr/share/doc/{}",
            self.manager.package_name()
        );
        Ok(Verdict { reason: Some(reason), ..verdict })
    }
}

/// Each file must have the tarball's bytes and mode, and each link must lead to the same file.
fn compare(entries: &Entries, tarball: &Path, installed: impl Fn(&Path) -> PathBuf) -> Result<()> {
    let tarball = tarball.canonicalize()?;
    for (place, entry) in entries {
        let path = installed(place);
        let is_same = match entry {
            Entry::File { source, executable } => {
                digest::of_file(&path).ok() == Some(digest::of_file(source)?)
                    && files::is_executable(&path) == *executable
            }
            Entry::Link(_) => {
                let destination = tarball.join(place).canonicalize()?;
                let expected = fs::canonicalize(installed(destination.strip_prefix(&tarball)?));
                expected.is_ok() && path.canonicalize().ok() == expected.ok()
            }
        };
        ensure!(
            is_same,
            "once installed, {} is missing or is not the tarball's; give it another place in the tarball",
            place.display()
        );
    }
    Ok(())
}
