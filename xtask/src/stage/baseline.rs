//! Repeats a smoke check under qemu-user as the product's baseline CPU.
//!
//! The host and a board are usually newer, so a pass there says nothing about older CPUs.

use std::path::Path;

use anyhow::Result;
use serde::{Deserialize, Serialize};

use super::check::{self, Bench, Checked, NO_RUNNER, Subject};
use crate::config::Check;
use crate::cpu::Cpu;
use crate::manifest::{CheckRecord, Outcome};
use crate::rootfs::Rootfs;
use crate::runner::{self, Runner};
use crate::store::Slot;
use crate::target::{Libc, Target};
use crate::tools::Tool;
use crate::{files, process};

/// Follows the check's name. No name of the user's can hold an `@`.
const SUFFIX: &str = "@baseline";
/// QEMU's CPU with every feature that it can emulate.
const NEWEST: &str = "max";

#[derive(Serialize, Deserialize)]
struct Verdict {
    outcome: Outcome,
    reason: Option<String>,
    #[serde(skip)]
    details: Option<String>,
}

/// `usual` is the check's result on its own runner. Returns nothing if there is nothing to learn.
pub fn run(
    bench: Bench,
    check: &Check,
    subject: &Subject,
    usual: &CheckRecord,
    slot: &Slot,
) -> Result<Option<Checked>> {
    if !check.is_plain_smoke() || (usual.outcome != Outcome::Passed && usual.runner != NO_RUNNER) {
        return Ok(None);
    }
    // On the host's architecture, a script's programs get past the emulator.
    let ran_there = [Runner::QemuUser.name(), Runner::Vm.name()].contains(&usual.runner.as_str())
        && !usual.target.arch.is_host();
    let verdict = match subject.cpu.row().beyond_qemu {
        Some(reason) => Some(Verdict::skipped(reason.to_owned())),
        None if ran_there => Some(Verdict::PASSED),
        None => remembered(bench, check, subject, slot)?,
    };
    Ok(verdict.map(|Verdict { outcome, reason, details }| Checked {
        record: CheckRecord {
            name: format!("{}{SUFFIX}", check.name),
            cpu: Some(subject.cpu.to_string()),
            outcome,
            reason,
            ..check::blank_record(check, subject, Runner::QemuUser.name())
        },
        details,
        breakdown: None,
    }))
}

fn remembered(
    bench: Bench,
    check: &Check,
    subject: &Subject,
    slot: &Slot,
) -> Result<Option<Verdict>> {
    if let Some(reason) = bench.fleet.lacks_emulator(bench.tools, subject.tarball.0.target) {
        return Ok(Some(Verdict::skipped(reason)));
    }
    let key = check::key(bench, check, subject, &Runner::QemuUser)?;
    if let Some(verdict) = slot.reuse(&key)?.filter(|_| !bench.again) {
        return Ok(verdict);
    }
    slot.begin()?;
    let verdict = emulate(bench, check, subject, slot)?;
    if verdict.as_ref().is_none_or(|it| it.outcome != Outcome::Failed) {
        files::remove(&slot.scratch())?;
        slot.keep(&key, &verdict)?;
    }
    Ok(verdict)
}

fn emulate(bench: Bench, check: &Check, subject: &Subject, slot: &Slot) -> Result<Option<Verdict>> {
    let (cpu, log, witness) = (subject.cpu, slot.log(), slot.scratch().join("emulated"));
    let attempt = |qemu_cpu, log: &Path| {
        let job = check::job(check, subject, slot.scratch(), log.to_owned())?;
        files::remove(log)?;
        let finished = runner::emulate_all(bench.tools, &job, qemu_cpu, &witness)?;
        anyhow::Ok((check::judge(check, &finished, log)?.1, finished))
    };
    let (Some(fault), finished) = attempt(cpu.row().qemu, &log)? else {
        // A script that starts none of the target's programs runs on no CPU of the target.
        return Ok(witness.exists().then_some(Verdict::PASSED));
    };
    let cannot = |why: &str| Ok(Some(Verdict::skipped(format!("under qemu-user it {why}"))));
    let Some(status) = finished.status else {
        return cannot(&fault);
    };
    if !is_known_to_qemu(bench, subject.tarball.0.target, cpu)? {
        return Ok(Some(Verdict::skipped(format!("this qemu-user cannot be a {cpu} CPU"))));
    }
    let trapped =
        status.code() == Some(128 + libc::SIGILL) || check::holds(&log, "Illegal instruction")?;
    // Any other failure may be the emulator's, which lacks some system calls. A newer CPU tells.
    if !trapped && attempt(NEWEST, &log.with_extension("newest.log"))?.0.is_some() {
        return cannot(&format!("{fault}, whatever the CPU"));
    }
    let cause = match trapped {
        true => format!("it uses an illegal instruction for the baseline CPU, {cpu}"),
        false => format!("it passes on a newer CPU, but on the baseline CPU, {cpu}, it {fault}"),
    };
    let declare = cpu.newer().next().map(|newer| {
        format!(", or give the product a higher baseline, as in `{}`", newer.declaration())
    });
    let reason = format!(
        "{cause}; remove the `-march`, `-mcpu` or `target-cpu` flag, such as `-march=native`{}",
        declare.unwrap_or_default()
    );
    let details = format!("  command: {}\n{}", finished.command, process::log_excerpt(&log));
    Ok(Some(Verdict { outcome: Outcome::Failed, reason: Some(reason), details: Some(details) }))
}

/// An old QEMU from `PATH` may lack the model, which is no fault of the product.
fn is_known_to_qemu(bench: Bench, target: Target, cpu: Cpu) -> Result<bool> {
    let emulator = runner::qemu_user(bench.tools, cpu)?;
    let sysroot = Rootfs { dir: bench.tools.get(Tool::Sysroot(target.arch))?.path };
    let loader = sysroot.path(&Target { libc: Libc::Gnu, ..target }.loader());
    let mut command = process::command(&emulator[0]);
    Ok(process::output(command.args(&emulator[1..]).arg(loader).arg("--version")).is_ok())
}

impl Verdict {
    const PASSED: Verdict = Verdict { outcome: Outcome::Passed, reason: None, details: None };

    fn skipped(reason: String) -> Verdict {
        Verdict { outcome: Outcome::Skipped, reason: Some(reason), details: None }
    }
}
