//! `[runners]` and `[policy]`: where checks run, and which results count.

use std::collections::BTreeMap;

use anyhow::Result;
use schemars::JsonSchema;
use serde::Deserialize;

use model::{Mistake, Runner, Runners, Source, Spanned, Target, TargetName};

pub type RawLists = BTreeMap<TargetName, Spanned<Vec<Runner>>>;

/// What `publish` demands.
#[derive(Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields, expecting = "a table")]
pub struct RawPolicy {
    /// Targets that must have passed a check on hardware.
    hardware: Vec<TargetName>,
}

impl RawPolicy {
    /// The targets among `targets` whose checks count only on hardware.
    pub fn hardware(&self, source: &Source, targets: &[Target]) -> Result<Vec<Target>, Mistake> {
        let named = source.targets(&self.hardware)?;
        Ok(targets.iter().copied().filter(|target| named.contains(target)).collect())
    }
}

pub fn check(source: &Source, raw: RawLists) -> Result<Runners, Mistake> {
    let mut lists = Vec::new();
    for (key, list) in raw {
        lists.push((source.targets([&key])?, source.choices(Some(list), &[])?));
    }
    // A target's own list wins over its architecture's, and that over its libc's.
    lists.sort_by_key(|(targets, _)| std::cmp::Reverse(targets.len()));
    let pairs = lists
        .iter()
        .flat_map(|(targets, list)| targets.iter().map(|&target| (target, list.clone())));
    Ok(Runners(pairs.collect()))
}
