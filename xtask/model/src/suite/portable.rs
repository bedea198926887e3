//! A suite as commands, for a machine that has no build system.

use std::collections::BTreeSet;
use std::path::PathBuf;
use std::str::FromStr;

use serde::{Deserialize, Serialize};

use super::settings::Suite;
use crate::arch::Arch;
use crate::glibc::GlibcVersion;
use crate::manifest::TestRecord;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Portable {
    pub suite: Suite,
    /// Where the tests expect each folder of the tree's archive, which are named 0, 1 and so on.
    pub links: Vec<PathBuf>,
    pub tests: Vec<Test>,
    /// Those that are not sent, each with the reason.
    pub unsent: Vec<TestRecord>,
    /// The newest that the test programs need.
    pub glibc: Option<GlibcVersion>,
    /// The CPU of the machine that built it, if it has passed there.
    pub passed_on: Option<Arch>,
    /// Whether other machines run the rest.
    pub is_shard: bool,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Test {
    pub name: String,
    pub run: Vec<String>,
    pub dir: String,
    pub env: Vec<(String, String)>,
    /// In seconds.
    pub timeout: Option<u64>,
    /// The tests of one group run in their order, on one machine.
    pub group: usize,
    /// Whether no other group may run beside it.
    pub alone: bool,
    /// Absent if it is many tests, which its output names.
    pub expectations: Option<Expectations>,
}

/// The patterns are extended regular expressions for the whole output.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Expectations {
    pub must_fail: bool,
    pub skip_status: Option<i64>,
    /// If there are any, they decide in place of the exit status.
    pub pass: Vec<String>,
    pub fail: Vec<String>,
    pub skip: Vec<String>,
}

/// One of several parts, counted from 1.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Shard {
    pub number: usize,
    pub count: usize,
}

impl Shard {
    pub const MOST: usize = 64;
}

impl FromStr for Shard {
    type Err = String;

    fn from_str(text: &str) -> Result<Shard, String> {
        let (number, count) = text.trim().split_once('/').unwrap_or_default();
        match (number.parse(), count.parse()) {
            (Ok(number @ 1..), Ok(count @ ..=Shard::MOST)) if number <= count => {
                Ok(Shard { number, count })
            }
            _ => Err(format!("write a part and at most {} parts, such as `2/4`", Shard::MOST)),
        }
    }
}

impl Portable {
    /// Deals the groups out in turn. The first shard also speaks for the tests that do not run.
    pub fn keep(&mut self, Shard { number, count }: Shard) {
        let groups = BTreeSet::from_iter(self.tests.iter().map(|test| test.group));
        let own = BTreeSet::from_iter(groups.into_iter().skip(number - 1).step_by(count));
        self.tests.retain(|test| own.contains(&test.group));
        self.is_shard = true;
        if number > 1 {
            self.unsent.clear();
            self.suite.skip.clear();
        }
    }
}
