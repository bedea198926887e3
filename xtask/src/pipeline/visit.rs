//! Runs a command, a shell or one check where a target's programs work, with or without gdb.

use std::ffi::{OsStr, OsString};
use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use log::{info, warn};

use board::terminal;
use build::{Build, product};
use model::manifest::ArtifactKind;
use model::{Cpu, Mistake, Runner, Target};
use run::diagnosis::debugger::{self, Halt};
use run::runner::local;
use run::{Machine, diagnosis};
use sys::process::Interrupts;
use sys::{archive, elf, env, files, process};
use tools::World;
use tools::world::Emulation;

use super::steps::Work;
use crate::plan::Step;

/// A person at a debugger has no time limit.
const UNHURRIED: Duration = Duration::from_secs(24 * 60 * 60);

pub struct Visit {
    pub cpu: Option<Cpu>,
    /// Whether the plan's last step was asked for by `--check`.
    pub has_check: bool,
    pub gdb: bool,
    /// Without one, the check itself or else a shell.
    pub command: Vec<OsString>,
}

impl Visit {
    /// `step` is that of the check or the suite. `is_whole` says whether all of its inputs were made.
    pub(super) fn pay(&self, work: &Work, step: &Step, is_whole: bool) -> Result<i32> {
        ensure!(is_whole || !self.has_check, "the check cannot run, as a step failed; see above");
        if !is_whole {
            warn!("there is no tarball, as a step failed");
        }
        let (target, baseline) = (work.cell.target, work.build().cpu);
        let is_emulated = !target.arch.is_host() || Machine::local().lacks_cpu(baseline).is_some();
        let emulation = self.cpu.or(is_emulated.then_some(baseline)).map(Emulation::of);
        let act = |emulation: Option<&Emulation>| match step {
            Step::Check { name, host_build, .. } => self.check(work, name, *host_build, emulation),
            _ if self.has_check && self.command.is_empty() => suite(work, emulation),
            _ => self.enter(work, is_whole, emulation),
        };
        if !self.gdb {
            return act(emulation.as_ref());
        }
        let checks = &work.product().checks;
        let is_script =
            |name: &str| checks.iter().any(|it| it.name == name && it.script().is_some());
        let halt = match (self.command.first(), step) {
            (Some(program), _) if names_a_script(program) => Halt::AtCrash,
            (Some(_), _) => Halt::AtMain,
            (None, Step::Check { name, .. }) if !is_script(name) => Halt::AtMain,
            (None, _) if self.has_check => Halt::AtCrash,
            (None, _) => {
                return Err(
                    Mistake("--gdb needs a command after `--`, or --check".to_owned()).into()
                );
            }
        };
        let (in_tree, _) = self.in_tree(work, None, "true".as_ref())?;
        let source = env::set_for(&in_tree, "TIERONE_SOURCE").unwrap_or_default();
        let emulation = emulation.unwrap_or_else(Emulation::newest);
        debugger::session(work.shop.tools, &emulation, halt, source.as_ref(), |it| act(Some(it)))
    }

    fn check(
        &self,
        work: &Work,
        name: &str,
        host_build: Option<Target>,
        emulation: Option<&Emulation>,
    ) -> Result<i32> {
        let (run, usual) = (work.check(name, host_build)?, Emulation::newest());
        let runner = if emulation.is_some() { Runner::QemuUser } else { Runner::Native };
        if let Some(reason) = runner.rules_out(work.cell.target, &run.check.needs) {
            return Err(Mistake(format!(
                "`run` stays on this machine, and {reason}; use `test --check {name}`"
            ))
            .into());
        }
        let job = diagnosis::with_symbols(
            run.check,
            &run.subject,
            emulation.unwrap_or(&usual),
            work.slot,
        )?;
        if self.command.is_empty() && !self.gdb {
            let verdict = work.bench.attempt(&runner, &job)?;
            terminal::print(files::read_text(&job.log).unwrap_or_default());
            let Some(fault) = verdict.fault() else { return Ok(0) };
            terminal::write_line(&format!("check {} {name} failed: {fault}", work.cell));
            return Ok(verdict.status.and_then(|it| it.code()).unwrap_or(1).max(1));
        }
        let program = self.command.first().map_or(job.program.clone(), PathBuf::from);
        let (mut command, world) = local::prepare(&runner, work.shop.tools, &job, &program)?;
        match &self.command[..] {
            [] => command.args(job.args),
            [_, arguments @ ..] => command.args(arguments),
        };
        let (in_tree, _) = self.in_tree(work, None, program.as_os_str())?;
        command.envs(in_tree.get_envs().filter_map(|(name, value)| Some((name, value?))));
        command.env("PWD", &job.tarball);
        self.start(&command, &world)
    }

    /// For the suite it starts where that does, and otherwise where the user is.
    fn enter(&self, work: &Work, has_tarball: bool, emulation: Option<&Emulation>) -> Result<i32> {
        let shell = env::path("SHELL").unwrap_or("/bin/sh".into());
        let program = self.command.first().map_or(&*shell, Path::new);
        let (mut command, mut world) = self.in_tree(work, emulation, program.as_os_str())?;
        command.args(self.command.iter().skip(1));
        let tree = command.get_current_dir().context("the build has no folder")?.to_owned();
        let mut dir = if self.has_check { tree } else { std::env::current_dir()? };
        if has_tarball {
            let tarball = unpack(work)?;
            let rest = env::set_for(&command, "PATH").unwrap_or_default();
            let path = [tarball.join("bin")].into_iter().chain(std::env::split_paths(&rest));
            command.env("PATH", std::env::join_paths(path)?).env("TIERONE_TARBALL", &tarball);
            if program.components().count() > 1
                && !dir.join(program).exists()
                && tarball.join(program).exists()
            {
                dir.clone_from(&tarball);
            }
            world = world.including(&tarball);
        }
        if self.command.is_empty() {
            info!(
                "A shell for {}. $CC compiles for it, $TIERONE_BUILD has the build, and $TIERONE_TARBALL the tarball.",
                work.cell
            );
        }
        let launcher = work.slot.scratch().join("exec");
        files::write_script(
            &launcher,
            &format!("#!/bin/sh\nexec {} \"$@\"\n", process::join(world.launcher())),
        )?;
        command.current_dir(&dir).env("PWD", &dir).env("TIERONE_EXEC", launcher);
        command.env("TIERONE_EMULATED", if emulation.is_some() { "1" } else { "0" });
        self.start(&command, &world.including(&dir))
    }

    fn in_tree(
        &self,
        work: &Work,
        emulation: Option<&Emulation>,
        program: &OsStr,
    ) -> Result<(Command, World)> {
        let built = work.slot.beside(Step::Build(work.cell.clone()).id());
        let build = Build { emulation, ..work.build() };
        let (mut command, world) = product::visit(&*work.product().recipe, build, &built, program)?;
        let tree = command.get_current_dir().map(|dir| ("TIERONE_BUILD", dir.to_owned()));
        command.envs(tree).env("TIERONE_TARGET", work.cell.target.to_string());
        // A build is kept from these, and a person is not.
        let hidden = command.get_envs().filter(|(_, value)| value.is_none());
        let hidden = Vec::from_iter(hidden.map(|(name, _)| name.to_owned()));
        command.envs(
            env::all().filter(|(name, _)| hidden.contains(name) && !process::is_withheld(name)),
        );
        Ok((command, world))
    }

    fn start(&self, command: &Command, world: &World) -> Result<i32> {
        if let Some(note) = world.note() {
            info!("{note}; put $TIERONE_EXEC before each");
        }
        let done = if self.gdb {
            // gdb has the keyboard.
            world.enter(command, Some(UNHURRIED)).expression.stdin_null().run()
        } else {
            let _interrupts = Interrupts::outlast();
            world.enter_at_terminal(command).expression.run()
        };
        Ok(done?.status.code().unwrap_or(1))
    }
}

fn suite(work: &Work, emulation: Option<&Emulation>) -> Result<i32> {
    let (run, log) = (work.suite()?, work.slot.log());
    files::remove(&log)?;
    let mut suite = run.suite.clone();
    if emulation.is_some_and(|it| it.sockets.is_some()) {
        suite.timeout = UNHURRIED.as_secs();
    }
    let (_, fault) = run.attempt(&suite, emulation, &log)?;
    terminal::print(files::read_text(&log).unwrap_or_default());
    fault
        .iter()
        .for_each(|it| terminal::write_line(&format!("the suite of {} failed: {it}", work.cell)));
    Ok(fault.is_some().into())
}

/// Unpacks the tarball with its debug files, and returns its folder.
fn unpack(work: &Work) -> Result<PathBuf> {
    let dir = work.slot.scratch();
    files::empty_dir(&dir)?;
    for kind in [ArtifactKind::Tarball, ArtifactKind::Debug] {
        archive::unpack(&work.inputs.artifact(work.cell, kind).1, &dir)?;
    }
    Ok(dir.join(work.product().identity().stem(work.cell.target)))
}

/// Whether the target's programs are only among those that it starts. The host's `sh` and `make` are such.
fn names_a_script(program: &OsStr) -> bool {
    let path = Path::new(program);
    match path.components().count() {
        1 => process::which(&program.to_string_lossy()).is_some(),
        _ => path.is_file() && !elf::is_elf(path),
    }
}
