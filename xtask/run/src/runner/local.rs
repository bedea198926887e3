//! Runs a job on this machine, as it is or under qemu-user.

use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::Instant;

use anyhow::{Context, Result};
use fs_err as fs;

use model::{Arch, Cpu, Libc, Need, Runner, Tool};
use sys::process::{self, CappedLog, supervisor};
use sys::{elf, env, files};
use tools::rootfs::Rootfs;
use tools::world::{Emulation, host};
use tools::{Tools, World};

use super::wrap;
use crate::job::{Finished, Job};
use crate::machine::Machine;
use crate::verdict::SKIP_STATUS;

/// The command for `program` as a part of `job`, and the world to run it in.
pub fn prepare(
    runner: &Runner,
    tools: &Tools,
    job: &Job,
    program: &Path,
) -> Result<(Command, World)> {
    let usual = Emulation::of(job.cpu);
    let emulation = job.emulation.unwrap_or(&usual);
    let world = world(runner, tools, job, emulation)?;
    let emulator = &match runner {
        // The world has a root with the job's libraries, but only for another CPU.
        Runner::QemuUser => match emulator(tools, job.target.arch, emulation)? {
            words if job.target.arch.is_host() => with_libraries(words, job.libraries),
            _ => world.launcher(),
        },
        _ => Vec::new(),
    };
    let witness = job.witness.as_ref().filter(|_| !emulator.is_empty());
    let exec = witness.map(|witness| wrap::programs(job, emulator, witness)).transpose()?;

    // A script runs on the host's shell.
    let is_targets = program == job.program && elf::is_elf(program);
    let mut words = if is_targets { emulator.to_vec() } else { Vec::new() };
    words.push(program.to_owned());
    let mut command = Command::new(&words[0]);
    command.args(&words[1..]).current_dir(&job.tarball);
    describe_target(&mut command, tools, job, emulator, exec)?;
    Ok((command, world))
}

pub fn run(runner: &Runner, tools: &Tools, job: &Job) -> Result<Finished> {
    let (mut command, world) = prepare(runner, tools, job, &job.program)?;
    command.args(job.args);
    let mut log = CappedLog::open(&job.log, job.expect)?;
    let started = Instant::now();
    let command = world.enter(&command, Some(job.time_limit));
    let status = command.follow(&mut log)?;
    // The last line of a skip is its reason.
    let has_failed = !(status.success() || job.may_skip && status.code() == Some(SKIP_STATUS));
    if let Some(note) = world.note().filter(|_| has_failed) {
        log.add(format!("\n{note}\n").as_bytes())?;
    }
    let timed_out =
        status.code() == Some(supervisor::TIMED_OUT) && started.elapsed() >= job.time_limit;
    Ok(Finished {
        command: command.shown,
        status: (!timed_out).then_some(status),
        printed_expected: log.finish()?,
    })
}

fn world(runner: &Runner, tools: &Tools, job: &Job, emulation: &Emulation) -> Result<World> {
    // An image brings its own libraries, and its check starts their loader.
    let is_image = job.tarball.join("usr/lib").exists();
    let is_too_new = |path: &Path| host::is_too_old_for(job.target, path);
    let mut files = [&*job.program, &*job.tarball].into_iter().chain(job.libraries);
    let lacks_libc = *runner == Runner::Native
        && !is_image
        && (files.any(is_too_new)
            || job.glibc.is_some_and(|it| !host::serves(job.target, Some(it))));
    // Without it, the program itself says what it lacks.
    let root =
        lacks_libc.then(|| tools.get_if_possible(Tool::Sysroot(job.target.arch)).ok()).flatten();
    let root = root.as_ref().map(|it| it.path.as_path());
    let mut world = match job.target.arch.is_host() {
        true => World::new(tools, job.target, job.cpu, root, &job.scratch)?,
        false => World::emulated(tools, job.target, emulation, root, &job.scratch)?,
    };
    // Those libraries may need the emulator's glibc, and would break the host's own programs.
    let is_host_emulated = *runner == Runner::QemuUser && job.target.arch.is_host();
    if let Some(dir) = job.libraries.filter(|_| !is_host_emulated) {
        world = world.with_libraries(dir)?;
    }
    Ok(job.fixtures.into_iter().chain([&*job.program]).fold(world, World::including))
}

fn with_libraries(mut emulator: Vec<PathBuf>, libraries: Option<&Path>) -> Vec<PathBuf> {
    if let Some(dir) = libraries {
        emulator.extend(["-E".into(), format!("LD_LIBRARY_PATH={}", dir.display()).into()]);
    }
    emulator
}

/// The words that start a program on `cpu`.
pub fn qemu_user(tools: &Tools, cpu: Cpu) -> Result<Vec<PathBuf>> {
    emulator(tools, cpu.row().arch, &Emulation::of(cpu))
}

fn emulator(tools: &Tools, arch: Arch, emulation: &Emulation) -> Result<Vec<PathBuf>> {
    Ok(emulation.words(&tools.qemu_user(arch)?, &tools.get(Tool::Sysroot(arch))?.path))
}

/// Sets the variables that `tierone-testkit` reads.
fn describe_target(
    command: &mut Command,
    tools: &Tools,
    job: &Job,
    emulator: &[PathBuf],
    exec: Option<PathBuf>,
) -> Result<()> {
    // A tarball must not lean on the libraries that `cargo xtask` points us to.
    command.env_remove("LD_LIBRARY_PATH");
    for (name, _) in env::starting_with("TIERONE_") {
        command.env_remove(name);
    }
    let here = Machine::local();
    let is_native = emulator.is_empty();
    let temporary = job.scratch.join("tmp");
    fs::create_dir_all(&temporary)?;
    command
        .env("TMPDIR", temporary)
        .env("PWD", &job.tarball)
        .env("TIERONE_TARGET", job.target.to_string())
        .env("TIERONE_TARBALL", &job.tarball)
        .env("TIERONE_EMULATED", if is_native && !here.emulated { "0" } else { "1" })
        .envs(job.fixtures.map(|dir| ("TIERONE_FIXTURES", dir)))
        .envs(job.tree.map(|file| ("TIERONE_TREE", file)))
        .envs(job.host_build.as_ref().map(|dir| ("TIERONE_HOST_BUILD", dir)));
    if !emulator.is_empty() {
        let plain = || launcher(&job.scratch.join("exec"), emulator, None);
        command.env("TIERONE_EXEC", exec.map_or_else(plain, Ok)?);
    }
    if job.needs.contains(&Need::Loader) {
        let loader = match is_native && here.has_loader(job.target) {
            true => job.target.loader().into(),
            false => Rootfs { dir: tools.get(Tool::Sysroot(job.target.arch))?.path }
                .path(&job.target.loader()),
        };
        command.env("TIERONE_LOADER", loader);
    }
    // In reverse, so that the first need is the one left in TIERONE_JAVA.
    for version in job.needs.iter().rev().filter_map(|need| need.jvm_version()) {
        let home = match job.target.libc {
            Libc::Gnu => tools.get(Tool::Jvm(job.target.arch, version))?.path,
            Libc::Musl => here.jvm(version, Libc::Musl).context("there is no musl JVM")?.into(),
        };
        let mut java = home.join("bin/java");
        if !emulator.is_empty() {
            java = launcher(&job.scratch.join(format!("java-{version}")), emulator, Some(&java))?;
        }
        command.env(format!("TIERONE_JAVA_{version}"), &java).env("TIERONE_JAVA", java);
    }
    Ok(())
}

/// Writes a script that becomes the emulator, so that callers need not split words.
fn launcher(path: &Path, emulator: &[PathBuf], program: Option<&Path>) -> Result<PathBuf> {
    let words = process::join(emulator.iter().map(PathBuf::as_path).chain(program));
    files::write_script(path, &format!("#!/bin/sh\nexec {words} \"$@\"\n"))?;
    Ok(path.to_owned())
}
