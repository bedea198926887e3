//! `[runners]` and `[policy]`: where checks run, and which results count.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use toml::Spanned;

use super::raw::Text;
use super::{Need, Source};
use crate::mistake::Mistake;
use crate::runner::Runner;
use crate::target::{Arch, Target};
use crate::tools::Tool;

pub type RawLists = BTreeMap<Text, Spanned<Vec<Runner>>>;

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields, expecting = "a table")]
pub struct RawPolicy {
    hardware: Vec<Text>,
}

/// Each target's runners, in order of preference.
#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(transparent)]
pub struct Runners(BTreeMap<Target, Vec<Runner>>);

impl Runners {
    pub(super) fn check(source: &Source, raw: RawLists) -> Result<Runners, Mistake> {
        let mut lists = Vec::new();
        for (key, list) in raw {
            lists.push((matching(source, &key)?, source.choices(Some(list), &[])?));
        }
        // A target's own list wins over its architecture's, and that over its libc's.
        lists.sort_by_key(|(targets, _)| std::cmp::Reverse(targets.len()));
        let pairs = lists
            .iter()
            .flat_map(|(targets, list)| targets.iter().map(|&target| (target, list.clone())));
        Ok(Runners(pairs.collect()))
    }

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
            list.retain(|runner| matches!(runner, Runner::QemuUser | Runner::Vm));
        }
        lists.retain(|_, list| !list.is_empty());
        lists.values_mut().for_each(|list| list.insert(0, Runner::Native));
        Runners(lists)
    }

    pub fn of(&self, target: Target) -> Vec<Runner> {
        match (self.0.get(&target), Runner::for_target(target)) {
            (Some(list), _) => list.clone(),
            // Most people have no riscv64 machine, so that is where a real kernel is worth its size.
            (None, Runner::QemuUser) if target.arch == Arch::Riscv64 => {
                vec![Runner::QemuUser, Runner::Vm]
            }
            (None, runner) => vec![runner],
        }
    }

    /// The tools of the first runner that may take a check. A later one's are set up if it is used.
    pub fn tools(&self, target: Target, needs: &[Need]) -> Vec<Tool> {
        let first = self.of(target).into_iter().find(|it| it.rules_out(target, needs).is_none());
        first.map(|runner| runner.tools(target, needs)).unwrap_or_default()
    }
}

impl RawPolicy {
    /// The targets among `targets` whose checks count only on hardware.
    pub(super) fn hardware(
        &self,
        source: &Source,
        targets: &[Target],
    ) -> Result<Vec<Target>, Mistake> {
        let mut named = Vec::new();
        for name in &self.hardware {
            named.extend(matching(source, name)?);
        }
        Ok(targets.iter().copied().filter(|target| named.contains(target)).collect())
    }
}

fn matching(source: &Source, name: &Text) -> Result<Vec<Target>, Mistake> {
    Target::matching(name.get_ref()).map_err(|error| source.mistake(name.span(), error))
}
