//! What a check needs from its runner. A runner without it records a skip.

use std::fmt;
use std::str::FromStr;

use anyhow::Result;

use crate::mistake::suggest;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Need {
    /// A HotSpot JVM of this major version.
    Jvm(u16),
    /// The dynamic loader of the target's libc.
    Loader,
    /// The same product, built for the host's CPU.
    HostBuild,
    Perf,
    Ebpf,
    Hardware,
}

const DEFAULT_JVM: u16 = 21;

impl Need {
    pub(crate) const NAMES: [(&str, Need); 6] = [
        ("jvm", Need::Jvm(DEFAULT_JVM)),
        ("loader", Need::Loader),
        ("host-build", Need::HostBuild),
        ("perf", Need::Perf),
        ("ebpf", Need::Ebpf),
        ("hardware", Need::Hardware),
    ];

    pub fn jvm_version(self) -> Option<u16> {
        match self {
            Need::Jvm(version) => Some(version),
            _ => None,
        }
    }
}

impl FromStr for Need {
    type Err = String;

    fn from_str(text: &str) -> Result<Need, String> {
        let name = text.trim().to_lowercase();
        if let Some(version) = name.strip_prefix("jvm-").and_then(|it| it.parse().ok()) {
            return Ok(Need::Jvm(version));
        }
        let found = Need::NAMES.iter().find(|(known, _)| *known == name).map(|(_, need)| *need);
        found.ok_or_else(|| {
            format!("unknown need `{text}`; {}", suggest(text, Need::NAMES.map(|it| it.0)))
        })
    }
}

impl fmt::Display for Need {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Need::Jvm(version) => write!(f, "jvm-{version}"),
            _ => f.write_str(Need::NAMES.iter().find(|it| it.1 == *self).map_or("", |it| it.0)),
        }
    }
}

stored_as_text!(Need);
