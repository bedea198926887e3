//! `tierone.lock`: the versions of tools and packages, and the digests of bases, that a project pins.

use std::collections::BTreeMap;
use std::fmt::Display;
use std::io::ErrorKind;
use std::path::Path;

use anyhow::Result;
use serde::{Deserialize, Serialize};

use model::oci::{Digest, Reference};
use model::{Arch, Mistake};
use sys::files;

pub const FILE_NAME: &str = "tierone.lock";
const SCHEMA: u32 = 1;
const HEADER: &str = "# Written by `tierone lock`. Commit it.\n";
const SIZE_LIMIT: u64 = 1 << 20;

/// By the name of a tool or a package.
pub type Versions = BTreeMap<String, String>;

#[derive(Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Lock {
    schema: u32,
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub tools: Versions,
    /// The packages of sysroots, of builds and of default bases.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub debian: BTreeMap<Arch, Versions>,
    /// Each platform's manifest, by the image's full name.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    images: BTreeMap<String, BTreeMap<Arch, Digest>>,
}

impl Default for Lock {
    fn default() -> Lock {
        Lock {
            schema: SCHEMA,
            tools: Versions::new(),
            debian: BTreeMap::new(),
            images: BTreeMap::new(),
        }
    }
}

impl Lock {
    /// The lock in the folder `project`, if it has one.
    pub fn read(project: &Path) -> Result<Option<Lock>, Mistake> {
        let path = project.join(FILE_NAME);
        let lock = match files::read_past(&path, SIZE_LIMIT) {
            Err(error) if error.kind() == ErrorKind::NotFound => return Ok(None),
            Err(error) => Err(error.to_string()),
            Ok(bytes) => Lock::parse(&bytes),
        };
        lock.map(Some).map_err(|problem| Mistake(format!("{}: {problem}", path.display())))
    }

    pub fn write(&self, project: &Path) -> Result<()> {
        files::write(&project.join(FILE_NAME), self.text()?)
    }

    pub fn image(&self, reference: &Reference, arch: Arch) -> Option<&Digest> {
        self.images.get(&reference.to_string())?.get(&arch)
    }

    pub fn pin_image(&mut self, reference: &Reference, arch: Arch, digest: Digest) {
        self.images.entry(reference.to_string()).or_default().insert(arch, digest);
    }

    /// A line for each pin that `new` adds, moves or drops.
    pub fn changes(&self, new: &Lock) -> Vec<String> {
        let (old, new) = (self.pins(), new.pins());
        let changed = new.iter().filter_map(|(name, pin)| match old.get(name) {
            None => Some(format!("{name}: not pinned -> {pin}")),
            Some(was) => (was != pin).then(|| format!("{name}: {was} -> {pin}")),
        });
        let dropped = old.iter().filter(|(name, _)| !new.contains_key(*name));
        changed.chain(dropped.map(|(name, was)| format!("{name}: {was} -> not used"))).collect()
    }

    /// Every pin, by what a person would call it.
    fn pins(&self) -> Versions {
        let mut pins = self.tools.clone();
        for (arch, packages) in &self.debian {
            pins.extend(
                packages.iter().map(|(name, pin)| (format!("{name} for {arch}"), pin.clone())),
            );
        }
        for (name, digests) in &self.images {
            pins.extend(
                digests.iter().map(|(arch, pin)| (format!("{name} for {arch}"), pin.to_string())),
            );
        }
        pins
    }

    fn text(&self) -> Result<String> {
        Ok(HEADER.to_owned() + &toml::to_string(self)?)
    }

    fn parse(bytes: &[u8]) -> Result<Lock, String> {
        #[derive(Deserialize)]
        struct Head {
            schema: u32,
        }
        let bad = |problem: &str| {
            format!("{}\ncorrect the file, or delete it and run `tierone lock`", problem.trim_end())
        };
        if bytes.len() as u64 > SIZE_LIMIT {
            return Err(bad("it is larger than the limit of 1 MiB"));
        }
        let text = str::from_utf8(bytes).map_err(|_| bad("it is not UTF-8"))?;
        let text = text.trim_start_matches('\u{feff}');
        // Ahead of the rest, which another schema may lay out differently.
        match toml::from_str(text).map_err(|error| bad(&error.to_string()))? {
            Head { schema: SCHEMA } => {}
            Head { schema: 0 } => return Err(bad("there is no schema 0")),
            Head { schema } => {
                return Err(format!(
                    "it has schema {schema}, and this Tierone reads {SCHEMA}; update Tierone"
                ));
            }
        }
        let lock: Lock = toml::from_str(text).map_err(|error| bad(&error.to_string()))?;
        lock.normalized().map_err(|problem| bad(&problem))
    }

    /// Spells each name as a run asks for it, so that no pin is overlooked.
    fn normalized(self) -> Result<Lock, String> {
        let mut lock = Lock { tools: checked(self.tools)?, ..Lock::default() };
        for (arch, packages) in self.debian {
            lock.debian.insert(arch, checked(packages)?);
        }
        for (name, digests) in self.images {
            let reference = name.parse().map_err(|problem| format!("`{name}`: {problem}"))?;
            for (arch, digest) in digests {
                lock.pin_image(&reference, arch, digest);
            }
        }
        Ok(lock)
    }
}

/// The warning that a lock has no pin of `what`.
pub fn lacks(what: impl Display) -> String {
    format!("{FILE_NAME} does not pin {what}; run `tierone lock`")
}

/// What to say before the reason why a pinned image did not arrive.
pub fn cannot_pull(reference: &Reference) -> String {
    format!(
        "cannot pull {reference} as {FILE_NAME} pins it; if the registry has dropped that digest, run `tierone lock`"
    )
}

/// Versions become parts of commands and of folders' names.
fn checked(versions: Versions) -> Result<Versions, String> {
    let check = |(name, version): (String, String)| {
        let is_version = version.starts_with(|c: char| c.is_ascii_alphanumeric())
            && version.chars().all(|c| c.is_ascii_alphanumeric() || ".+-_~:() ".contains(c));
        match is_version {
            true => Ok((name.to_lowercase(), version)),
            false => Err(format!("{version:?} is no version of {name}")),
        }
    };
    versions.into_iter().map(check).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn sample() -> Lock {
        let mut lock = Lock::default();
        lock.tools.insert("rustc".to_owned(), "1.95.0 (59807616e)".to_owned());
        lock.debian
            .insert(Arch::RISCV64, [("libstdc++6".to_owned(), "1:14~a+b1".to_owned())].into());
        lock.pin_image(&"localhost:5000/base:1".parse().unwrap(), Arch::X64, Digest::of_bytes(b""));
        lock
    }

    #[test]
    fn it_opens_as_windows_saves_it_and_in_other_letter_case() {
        let text = sample().text().unwrap().replace('\n', "\r\n").replace("rustc", "RustC");
        let text = format!("\u{feff}{}", text.replace("x64", "AMD64").replace("/base", "/Base"));
        assert_eq!(Lock::parse(text.as_bytes()).unwrap(), sample());
    }

    #[test]
    fn bad_content_is_named_with_the_remedy() {
        for (text, problem) in [
            ("", "missing field `schema`"),
            ("schema = 1\n<<<<<<< HEAD", "line 2"),
            ("schema = 1\n[tool]", "unknown field `tool`"),
            ("schema = 1\ntools.zig = 15", "expected a string"),
            ("schema = 1\ntools.zig = '../0.15'", "no version of zig"),
            ("schema = 1\ndebian.risc64.musl = '1'", "did you mean `riscv64`?"),
            ("schema = 1\nimages.base.x64 = 'sha256:12'", "64 hexadecimal digits"),
            ("schema = 1\n[images.'a b']", "cannot name a repository"),
        ] {
            let said = Lock::parse(text.as_bytes()).unwrap_err();
            assert!(said.contains(problem) && said.ends_with("run `tierone lock`"), "{said}");
        }
        assert!(Lock::parse(b"schema = 2\ntools = []").unwrap_err().ends_with("update Tierone"));
    }

    #[test]
    fn whatever_is_read_is_written_back_the_same() {
        let (mut random, text) = (fastrand::Rng::with_seed(5), sample().text().unwrap());
        let mut read = 0;
        for _ in 0..2000 {
            let mut bytes = text.clone().into_bytes();
            for _ in 0..random.usize(1..3) {
                let at = random.usize(..bytes.len());
                bytes[at] = *random.choice(b"aZ09.:/\"'[]=# \n\xff").unwrap();
            }
            if let Ok(lock) = Lock::parse(&bytes) {
                read += 1;
                assert_eq!(Lock::parse(lock.text().unwrap().as_bytes()).unwrap(), lock);
            }
        }
        assert!(read > 100);
    }
}
