//! Repeats a smoke check under qemu-user as the product's baseline CPU.
//!
//! The host and a board are usually newer, so a pass there says nothing about older CPUs.

use std::path::Path;

use anyhow::Result;
use fs_err as fs;
use memchr::memmem;
use xshell::cmd;

use model::manifest::{CheckRecord, Outcome};
use model::{Check, Cpu, Libc, Runner, Target, Tool};
use sys::{Slot, files, process};
use tools::rootfs::Rootfs;
use tools::world::Emulation;

use crate::bench::Bench;
use crate::job::Job;
use crate::runner::local;
use crate::subject::Subject;
use crate::verdict::{Checked, Verdict};

/// Follows the check's name. No name of the user's can hold an `@`.
pub const SUFFIX: &str = "@baseline";

/// `usual` is the check's result on its own runner. Returns nothing if there is nothing to learn.
pub fn run(
    bench: Bench,
    check: &Check,
    subject: &Subject,
    usual: &CheckRecord,
    slot: &Slot,
) -> Result<Option<Checked>> {
    if !check.is_plain_smoke()
        || (usual.outcome != Outcome::Passed && usual.runner != CheckRecord::NO_RUNNER)
    {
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
    let record = CheckRecord {
        name: format!("{}{SUFFIX}", check.name),
        cpu: Some(subject.cpu.to_string()),
        ..subject.blank_record(check, Runner::QemuUser.name())
    };
    Ok(verdict.map(|verdict| verdict.enter(record)))
}

fn remembered(
    bench: Bench,
    check: &Check,
    subject: &Subject,
    slot: &Slot,
) -> Result<Option<Verdict>> {
    if let Some(reason) = bench.fleet.lacks_emulator(bench.tools, subject.target()) {
        return Ok(Some(Verdict::skipped(reason)));
    }
    let key = bench.key(check, subject, &Runner::QemuUser)?;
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
    let attempt = |emulation: Emulation, log: &Path| {
        let job = subject.job(check, slot.scratch(), log.to_owned())?;
        bench.attempt(
            &Runner::QemuUser,
            &Job { emulation: Some(&emulation), witness: Some(witness.clone()), ..job },
        )
    };
    let verdict = attempt(Emulation::of(cpu), &log)?;
    let Some(fault) = verdict.fault() else {
        // A script that starts none of the target's programs runs on no CPU of the target.
        return Ok(witness.exists().then_some(Verdict::PASSED));
    };
    let cannot = |why: &str| Ok(Some(Verdict::skipped(format!("under qemu-user it {why}"))));
    let Some(status) = verdict.status else {
        return cannot(fault);
    };
    if !is_known_to_qemu(bench, subject.target(), cpu)? {
        return Ok(Some(Verdict::skipped(format!("this qemu-user cannot be a {cpu} CPU"))));
    }
    let trapped = status.code() == Some(128 + libc::SIGILL)
        || memmem::find(&fs::read(&log)?, b"Illegal instruction").is_some();
    // Any other failure may be the emulator's, which lacks some system calls. A newer CPU tells.
    if !trapped
        && attempt(Emulation::newest(), &log.with_extension("newest.log"))?.fault().is_some()
    {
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
    Ok(Some(Verdict { reason: Some(reason), ..verdict }))
}

/// An old QEMU from `PATH` may lack the model, which is no fault of the product.
fn is_known_to_qemu(bench: Bench, target: Target, cpu: Cpu) -> Result<bool> {
    let emulator = local::qemu_user(bench.tools, cpu)?;
    let sysroot = Rootfs { dir: bench.tools.get(Tool::Sysroot(target.arch))?.path };
    let loader = sysroot.path(&Target { libc: Libc::Gnu, ..target }.loader());
    let (shell, qemu, options) = (process::shell(".")?, &emulator[0], &emulator[1..]);
    Ok(process::read(cmd!(shell, "{qemu} {options...} {loader} --version")).is_ok())
}
