//! Which runners take the checks of each target.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use crate::need::Need;
use crate::runner::Runner;
use crate::target::Target;
use crate::tool::Tool;

/// Each target's runners, in order of preference.
#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(transparent)]
pub struct Runners(pub BTreeMap<Target, Vec<Runner>>);

impl Runners {
    /// The same list for every target. With an empty one, no check runs.
    pub fn everywhere(list: &[Runner]) -> Runners {
        Runners(Target::all().map(|target| (target, list.to_vec())).collect())
    }

    /// Lets `--runner`, if it was given, replace every list.
    pub fn choose(&mut self, chosen: &[Runner]) {
        if !chosen.is_empty() {
            *self = Runners::everywhere(chosen);
        }
    }

    /// The lists for another machine, which runs its own CPU natively and has its own `ssh` hosts.
    pub fn portable(&self) -> Runners {
        let mut lists = self.0.clone();
        for list in lists.values_mut() {
            list.retain(Runner::is_emulator);
        }
        lists.retain(|_, list| !list.is_empty());
        lists.values_mut().for_each(|list| list.insert(0, Runner::Native));
        Runners(lists)
    }

    pub fn of(&self, target: Target) -> Vec<Runner> {
        match (self.0.get(&target), Runner::for_target(target)) {
            (Some(list), _) => list.clone(),

            (None, Runner::QemuUser) if target.arch.row().vm.by_default => {
                vec![Runner::QemuUser, Runner::Vm]
            }
            (None, runner) => vec![runner],
        }
    }

    /// The list for a CPU that is asked for by name. A real one has more, and is no witness.
    pub fn emulators(&self, target: Target) -> Runners {
        let mut list = self.of(target);
        list.retain(Runner::is_emulator);
        if list.is_empty() {
            list.extend([Runner::QemuUser, Runner::Vm]);
        }
        Runners([(target, list)].into())
    }

    /// The list with qemu-user at its end, for a build that few machines can run.
    pub fn or_emulated(&self, target: Target) -> Runners {
        let mut list = self.of(target);
        list.extend((!list.contains(&Runner::QemuUser)).then_some(Runner::QemuUser));
        Runners([(target, list)].into())
    }

    /// The tools of the first runner that may take a check. A later one's are set up if it is used.
    pub fn tools(&self, target: Target, needs: &[Need]) -> Vec<Tool> {
        let first = self.of(target).into_iter().find(|it| it.rules_out(target, needs).is_none());
        first.map(|runner| runner.tools(target, needs)).unwrap_or_default()
    }
}
