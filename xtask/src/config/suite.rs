//! A product's `suite`.

use std::collections::BTreeMap;
use std::fmt;

use anyhow::Result;
use schemars::JsonSchema;
use serde::Deserialize;
use serde::de::{self, Deserializer, MapAccess, Visitor};

use model::suite::{Shard, Suite};
use model::{Check, Cpu, Mistake, Source, Spanned, Text};

use super::cpus::{self, Baselines};

/// The name under which a suite stands among the checks.
pub const SUITE: &str = "suite";
const DEFAULT_TIMEOUT: u64 = 1800;
const LONGEST_TIMEOUT: u64 = 24 * 60 * 60;

#[derive(JsonSchema)]
#[serde(untagged)]
pub enum RawSuite {
    Switch(bool),
    Table(SuiteTable),
}

#[derive(Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct SuiteTable {
    /// The command, in place of the build system's own. It starts in the build's folder.
    #[schemars(length(min = 1))]
    run: Option<Spanned<Vec<String>>>,
    /// A test's name = why it is left out.
    skip: BTreeMap<String, Text>,
    /// For the whole suite, in seconds, and 1800 by default. An emulator gets ten times as long.
    #[schemars(range(min = 1, max = LONGEST_TIMEOUT))]
    timeout: Option<Spanned<u64>>,
    /// The CPUs to run on. An architecture that has none here keeps its usual ones.
    cpus: Vec<Spanned<Cpu>>,
    /// How many jobs of a GitHub workflow share the suite of each architecture.
    #[schemars(range(min = 1, max = Shard::MOST))]
    shards: Option<Spanned<usize>>,
}

/// By hand, as serde's untagged enums lose the places of a table's mistakes.
impl<'de> Deserialize<'de> for RawSuite {
    fn deserialize<D: Deserializer<'de>>(from: D) -> Result<RawSuite, D::Error> {
        struct Either;
        impl<'de> Visitor<'de> for Either {
            type Value = RawSuite;

            fn expecting(&self, f: &mut fmt::Formatter) -> fmt::Result {
                f.write_str("true, false or a table")
            }

            fn visit_bool<E>(self, wanted: bool) -> Result<RawSuite, E> {
                Ok(RawSuite::Switch(wanted))
            }

            fn visit_map<M: MapAccess<'de>>(self, map: M) -> Result<RawSuite, M::Error> {
                SuiteTable::deserialize(de::value::MapAccessDeserializer::new(map))
                    .map(RawSuite::Table)
            }
        }
        from.deserialize_any(Either)
    }
}

pub fn check(
    source: &Source,
    raw: Spanned<RawSuite>,
    checks: &[Check],
    baselines: &Baselines,
) -> Result<Option<Suite>, Mistake> {
    let span = raw.span();
    let table = match raw.into_inner() {
        RawSuite::Switch(false) => return Ok(None),
        RawSuite::Switch(true) => SuiteTable::default(),
        RawSuite::Table(table) => table,
    };
    if checks.iter().any(|check| check.name == SUITE) {
        return Err(source.mistake(
            span,
            "a suite is the check named `suite`; give the other one another `name`",
        ));
    }
    if let Some(run) = table.run.as_ref().filter(|run| run.get_ref().is_empty()) {
        return Err(
            source.mistake(run.span(), "`run` is empty; write it like [\"make\", \"test\"]")
        );
    }
    if let Some(bad) =
        table.timeout.as_ref().filter(|it| !(1..=LONGEST_TIMEOUT).contains(it.get_ref()))
    {
        return Err(source
            .mistake(bad.span(), format!("give a time limit of 1 to {LONGEST_TIMEOUT} seconds")));
    }
    if let Some(bad) = table.shards.as_ref().filter(|it| !(1..=Shard::MOST).contains(it.get_ref()))
    {
        return Err(source.mistake(bad.span(), format!("give 1 to {} shards", Shard::MOST)));
    }
    let skip = table.skip.iter().map(|(name, reason)| Ok((name.clone(), source.line(reason)?)));
    Ok(Some(Suite {
        skip: skip.collect::<Result<_, Mistake>>()?,
        run: table.run.map(Spanned::into_inner),
        cpus: cpus::named(source, &table.cpus, baselines)?,
        shards: table.shards.map_or(1, Spanned::into_inner),
        timeout: table.timeout.map_or(DEFAULT_TIMEOUT, Spanned::into_inner),
    }))
}
