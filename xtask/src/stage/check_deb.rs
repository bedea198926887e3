//! Installs a `.deb` into a scratch root with dpkg, and checks what is then there.

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};

use super::check::{self, Bench, Checked, Subject};
use crate::archive::{self, Entries, Entry};
use crate::config::{Check, Deb, Program};
use crate::manifest::{Artifact, CheckRecord, Outcome};
use crate::rootfs::Rootfs;
use crate::runner::{Job, Machine, Runner};
use crate::store::Slot;
use crate::{deb, digest, files, process};

const DPKG: &str = "dpkg";
/// The names of these records are ones that no check of the user's can have.
const INSTALL: &str = "dpkg --install";
const SUFFIX: &str = "@deb";

pub struct Package<'a> {
    pub settings: &'a Deb,
    pub deb: &'a (Artifact, PathBuf),
    /// Has the tarball whose files the package holds.
    pub subject: &'a Subject,
    pub smoke_checks: Vec<&'a Check>,
}

/// Returns the result of the installation, and then that of each smoke check.
pub fn run(bench: Bench, package: &Package, slot: &Slot) -> Result<Vec<Checked>> {
    let plain = |record| Checked { record, details: None, breakdown: None };
    let Some(dpkg) = process::which(DPKG) else {
        let reason = Some("dpkg is not on PATH".to_owned());
        return Ok(vec![plain(CheckRecord { reason, ..package.install_record() })]);
    };
    let target = package.deb.0.target;
    let runner = Runner::for_target(target);
    let lack = (runner == Runner::QemuUser && !package.smoke_checks.is_empty())
        .then(|| bench.fleet.lacks_emulator(bench.tools, target))
        .flatten();
    let checks = package.smoke_checks.iter();
    let keys = checks.map(|check| check::key(bench, check, package.subject, &runner));
    let key = (
        (&package.deb.0.sha256, &package.subject.tarball.0.sha256),
        bench.digests.file(&dpkg)?,
        keys.collect::<Result<Vec<_>>>()?,
        &lack,
    );
    if let Some(records) = slot.reuse::<Vec<CheckRecord>>(&key)?.filter(|_| !bench.again) {
        return Ok(records.into_iter().map(plain).collect());
    }

    slot.begin()?;
    files::empty_dir(&slot.scratch())?;
    let root = slot.scratch().join("installed");
    if let Err(error) = package.install(&dpkg, &root, &slot.log()) {
        // The rest names this machine's folders, which are no part of a manifest.
        let (outcome, reason) = (Outcome::Failed, Some(error.to_string()));
        let record = CheckRecord { outcome, reason, ..package.install_record() };
        let details = Some(format!("  {}", error.root_cause()));
        return Ok(vec![Checked { record, details, breakdown: None }]);
    }
    let mut all = vec![plain(CheckRecord { outcome: Outcome::Passed, ..package.install_record() })];
    for check in &package.smoke_checks {
        let record = package.record(check, &runner);
        all.push(match &lack {
            Some(_) => plain(CheckRecord { reason: lack.clone(), ..record }),
            None => package.smoke(bench, check, &runner, record, &dpkg, slot)?,
        });
    }
    if all.iter().all(|it| it.record.outcome != Outcome::Failed) {
        files::remove(&slot.scratch())?;
        slot.keep(&key, &Vec::from_iter(all.iter().map(|it| &it.record)))?;
    }
    Ok(all)
}

impl Package<'_> {
    fn record(&self, check: &Check, runner: &Runner) -> CheckRecord {
        CheckRecord {
            name: format!("{}{SUFFIX}", check.name),
            artifact_sha256: self.deb.0.sha256.clone(),
            ..check::blank_record(check, self.subject, runner.name())
        }
    }

    fn install_record(&self) -> CheckRecord {
        check::record_of(&self.deb.0, INSTALL, DPKG)
    }

    /// Fills `dir/root`, and `dir/view` with a link to where each of the tarball's names went.
    fn install(&self, dpkg: &Path, dir: &Path, log: &Path) -> Result<()> {
        let (root, (tarball, file)) = (dir.join("root"), &self.subject.tarball);
        files::empty_dir(dir)?;
        for folder in ["info", "updates"] {
            files::create_dir(&root.join("var/lib/dpkg").join(folder))?;
        }
        files::write(&root.join("var/lib/dpkg/status"), "")?;
        let mut command = process::supervised(dpkg);
        // The root is empty and may be another CPU's. Containers tell dpkg to leave out documents.
        command
            .arg(format!("--root={}", root.display()))
            .arg(format!("--log={}", dir.join("dpkg.log").display()))
            .args(["--force-not-root,bad-path,depends,architecture,unsafe-io", "--path-include=*"])
            .arg("--install")
            .arg(&self.deb.1);
        process::run_logged(&mut command, log)
            .context("dpkg cannot install the package; mend the product's `deb` table")?;
        Rootfs { dir: root.clone() }.make_links_relative()?;

        archive::unpack(file, dir)?;
        let unpacked = dir.join(tarball.name.trim_end_matches(".tar.gz"));
        let entries = archive::entries_of(&unpacked, Path::new(""))?;
        let installed = |place: &Path| root.join(deb::place(self.settings, &entries, place));
        compare(&entries, &unpacked, installed)?;
        for name in files::names_in(&unpacked) {
            files::symlink(&installed(Path::new(&name)), &dir.join("view").join(name))?;
        }
        Ok(())
    }

    fn smoke(
        &self,
        bench: Bench,
        check: &Check,
        runner: &Runner,
        record: CheckRecord,
        dpkg: &Path,
        slot: &Slot,
    ) -> Result<Checked> {
        let Program::Shipped(program) = &check.program else {
            anyhow::bail!("{} is no smoke check", check.name);
        };
        let attempt = |job: Job| {
            files::remove(&job.log)?;
            let finished = bench.fleet.run(runner, bench.tools, &job)?;
            let story = format!("{}\n{}", finished.command, process::log_excerpt(&job.log));
            anyhow::Ok(check::judge(check, &finished, &job.log)?.1.map(|fault| (fault, story)))
        };
        let job = |name: &str| {
            let log = slot.log().with_extension(format!("{}.{name}.log", check.name));
            let scratch = slot.scratch().join(format!("{}.{name}", check.name));
            check::job(check, self.subject, scratch, log)
        };
        // A check may write into its folder, so each has an installation of its own.
        let installed = job("installed")?;
        let dir = installed.scratch.join("installed");
        self.install(dpkg, &dir, &slot.log())?;
        let view = dir.join("view");
        let fault = attempt(Job { program: view.join(program), tarball: view, ..installed })?;

        let (outcome, reason, details) = match fault {
            None => (Outcome::Passed, None, None),
            // Its usual runner may be a board, and this machine no place for it.
            Some((fault, _)) if attempt(job("tarball")?)?.is_some() => {
                let reason = format!("on this machine it {fault}, from the tarball as well");
                (Outcome::Skipped, Some(reason), None)
            }
            Some((fault, story)) => {
                let reason = format!(
                    "it passes in the tarball, but installed it {fault}; make it find its files below /usr, in /etc and in /usr/share/doc/{}",
                    self.settings.name
                );
                (Outcome::Failed, Some(reason), Some(format!("  command: {story}")))
            }
        };
        let Machine { emulated, kernel, cpu, .. } =
            bench.fleet.machine(runner, bench.tools, self.subject.cpu)?;
        let (kernel, cpu) = (Some(kernel), Some(cpu));
        let record = CheckRecord { emulated, kernel, cpu, outcome, reason, ..record };
        Ok(Checked { record, details, breakdown: None })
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
