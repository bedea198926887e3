//! The runners of one run. Each starts when a check first needs it, and serves the rest in turn.

use std::collections::HashMap;
use std::hash::Hash;
use std::sync::{Arc, Mutex};

use anyhow::Result;
use log::warn;

use model::{Arch, Cpu, Libc, Need, Runner, Target, Tool};
use tools::{Status, Tools};

use crate::job::{Breakdown, Finished, Job};
use crate::machine::Machine;
use crate::runner::local;
use crate::runner::ssh::Board;
use crate::runner::vm::Vm;

#[derive(Default)]
pub struct Fleet {
    vms: Sessions<Cpu, Vm>,
    boards: Sessions<String, Board>,
    /// Why qemu-user is not to be had, so that a run tries a download only once.
    emulators: Mutex<HashMap<Arch, Option<String>>>,
}

/// Absent until it is first used. An error is a runner that is gone for the rest of the run.
type Session<T> = Option<Result<T, Breakdown>>;

struct Sessions<K, T>(Mutex<HashMap<K, Arc<Mutex<Session<T>>>>>);

impl Fleet {
    /// Starts the runner if need be, and returns what it found out about itself.
    pub fn machine(&self, runner: &Runner, tools: &Tools, cpu: Cpu) -> Result<Machine> {
        match runner {
            Runner::Native => Ok(Machine::local().clone()),
            Runner::QemuUser => {
                let mut machine = Machine::local().clone();
                machine.cpu = cpu.row().model.to_owned();
                (machine.isa, machine.vector_bits) = (None, None);
                machine.emulated = true;
                Ok(machine)
            }
            Runner::Vm => self.vms.with(cpu, || Vm::boot(tools, cpu), |vm| Ok(vm.machine.clone())),
            Runner::Ssh(host) => self.boards.with(
                host.clone(),
                || Board::connect(host),
                |board| Ok(board.machine.clone()),
            ),
        }
    }

    /// Why `runner` cannot run a check with `needs`. It is started only if nothing else tells.
    pub fn lacks(
        &self,
        runner: &Runner,
        tools: &Tools,
        target: Target,
        cpu: Cpu,
        needs: &[Need],
    ) -> Result<Option<String>> {
        let absent = |tool: Tool| match tools.status(tool) {
            Status::Absent(cause) => Some(cause),
            _ => None,
        };
        let reason = runner.rules_out(target, needs);
        if let Some(reason) =
            reason.or_else(|| runner.tools(target, needs).into_iter().find_map(absent))
        {
            return Ok(Some(reason));
        }
        let machine = self.machine(runner, tools, cpu)?;
        let is_board = matches!(runner, Runner::Ssh(_));
        if is_board && machine.arch() != Some(target.arch) {
            return Ok(Some(format!(
                "the board's CPU is {}, not {}",
                machine.hardware_name, target.arch
            )));
        }
        if is_board && target.libc == Libc::Gnu && !machine.has_loader(target) {
            return Ok(Some("the board has no glibc".to_owned()));
        }
        if let Some(reason) = machine.lacks_cpu(cpu).filter(|_| !runner.is_emulator()) {
            return Ok(Some(reason));
        }
        // Every runner but a board gets these from the tool cache.
        let is_brought = |need: &Need| match need {
            Need::Loader => !is_board,
            Need::Jvm(_) => !is_board && target.libc == Libc::Gnu,
            _ => false,
        };
        Ok(needs
            .iter()
            .filter(|need| !is_brought(need))
            .find_map(|&need| machine.lacks(target, need)))
    }

    /// Sets up qemu-user for a run that can do without it, or says why that is not possible.
    pub fn lacks_emulator(&self, tools: &Tools, target: Target) -> Option<String> {
        let set_up = || {
            let sysroot = || tools.get(Tool::Sysroot(target.arch));
            let error = tools.qemu_user(target.arch).and_then(|_| sysroot()).err()?;
            // The cause may name this machine's folders, which are no part of a manifest.
            warn!("there is no emulator for {}: {error:#}", target.arch);
            Some(format!("qemu-user for {} could not be set up", target.arch))
        };
        self.emulators.lock().unwrap().entry(target.arch).or_insert_with(set_up).clone()
    }

    /// The one way in which anything runs on a target.
    pub fn execute(&self, runner: &Runner, tools: &Tools, job: &Job) -> Result<Finished> {
        let cpu = job.cpu;
        match runner {
            Runner::Native | Runner::QemuUser => local::run(runner, tools, job),
            Runner::Vm => self.vms.with(cpu, || Vm::boot(tools, cpu), |vm| vm.run(tools, job)),
            Runner::Ssh(host) => {
                self.boards.with(host.clone(), || Board::connect(host), |board| board.run(job))
            }
        }
    }
}

impl<K, T> Default for Sessions<K, T> {
    fn default() -> Self {
        Sessions(Mutex::default())
    }
}

impl<K: Eq + Hash, T> Sessions<K, T> {
    fn with<R>(
        &self,
        key: K,
        start: impl FnOnce() -> Result<T>,
        work: impl FnOnce(&mut T) -> Result<R>,
    ) -> Result<R> {
        let session = Arc::clone(self.0.lock().unwrap().entry(key).or_default());
        let mut session = session.lock().unwrap();
        let started = match &mut *session {
            Some(started) => started,
            None => session.insert(match start() {
                Ok(started) => Ok(started),
                Err(error) => Err(error.downcast::<Breakdown>()?),
            }),
        };
        let result = work(started.as_mut().map_err(|gone| gone.clone())?);
        if let Some(breakdown) = result.as_ref().err().and_then(|it| it.downcast_ref::<Breakdown>())
        {
            // After a job that brought the runner down, the next one gets a fresh start.
            *session = (!breakdown.blames_job).then(|| Err(breakdown.clone()));
        }
        result
    }
}
