//! The kernel's sources of events, as sysfs describes them.

use std::fs;
use std::path::{Path, PathBuf};

use crate::event::{is_word, number};

const UNITS: &str = "/sys/bus/event_source/devices";
const WORDS: [&str; 3] = ["config", "config1", "config2"];

/// Each form of an event's name, and the units of which it needs one.
const FORMS: [(&str, &[&str]); 10] = [
    ("rNNN", &["software"]),
    ("pmu/event-descriptor/", &["software"]),
    ("nativeFunction", &["breakpoint", "uprobe"]),
    ("mem:breakpoint", &["breakpoint"]),
    ("group:tracepoint", &["tracepoint"]),
    ("trace:tracepoint", &["tracepoint"]),
    ("kprobe:func", &["kprobe"]),
    ("kretprobe:func", &["kprobe"]),
    ("uprobe:path", &["uprobe"]),
    ("uretprobe:path", &["uprobe"]),
];

/// The forms of name that this kernel can serve.
pub fn forms() -> impl Iterator<Item = &'static str> {
    let is_served = |units: &[&str]| units.iter().any(|unit| Unit::named(unit).is_some());
    FORMS.into_iter().filter(move |form| is_served(form.1)).map(|form| form.0)
}

pub(crate) struct Unit {
    folder: PathBuf,
    pub kind: u32,
}

impl Unit {
    pub fn named(name: &str) -> Option<Self> {
        Self::at(Path::new(UNITS).join(name))
    }

    fn at(folder: PathBuf) -> Option<Self> {
        let kind = fs::read_to_string(folder.join("type")).ok()?.trim().parse().ok()?;
        Some(Self { folder, kind })
    }

    /// The three words that `terms` stand for. An option string cannot hold a comma, so a colon
    /// separates terms too.
    pub fn configure(&self, terms: &str) -> Result<[u64; 3], String> {
        let mut words = [0; 3];
        for term in terms.split([',', ':']) {
            let alias = self.describe("events", term);
            for term in alias.as_deref().unwrap_or(term).split(',') {
                self.set(term, &mut words)?;
            }
        }
        Ok(words)
    }

    /// `term` is `FIELD=VALUE`, or `FIELD` for 1.
    fn set(&self, term: &str, words: &mut [u64; 3]) -> Result<(), String> {
        let (field, value) = term.split_once('=').unwrap_or((term, "1"));
        let whole_word = || WORDS.contains(&field).then(|| format!("{field}:0-63"));
        let format = self.describe("format", field).or_else(whole_word).ok_or_else(|| {
            format!("'{field}' is neither in format/ nor in events/ of {}", self.folder.display())
        })?;
        let (word, bits) =
            bits(&format).ok_or_else(|| format!("'{field}' lies in {format}, which is not set"))?;
        let value = number(value).filter(|it| it.checked_shr(bits.len() as u32).unwrap_or(0) == 0);
        let value = value
            .ok_or_else(|| format!("'{field}' takes a number of at most {} bits", bits.len()))?;
        for (index, bit) in bits.into_iter().enumerate() {
            words[word] = words[word] & !(1 << bit) | (value >> index & 1) << bit;
        }
        Ok(())
    }

    fn describe(&self, folder: &str, name: &str) -> Option<String> {
        let path = is_word(name).then(|| self.folder.join(folder).join(name))?;
        Some(fs::read_to_string(path).ok()?.trim().into())
    }
}

/// Reads `config:0-7,32-35` as a word and its bits, lowest first.
fn bits(format: &str) -> Option<(usize, Vec<u32>)> {
    let (word, ranges) = format.split_once(':')?;
    let mut bits = Vec::new();
    for range in ranges.split(',') {
        let (first, last) = range.split_once('-').unwrap_or((range, range));
        bits.extend(first.parse().ok()?..=last.parse().ok().filter(|it: &u32| *it < 64)?);
    }
    (bits.len() <= 64).then_some((WORDS.iter().position(|it| *it == word)?, bits))
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Like the `cpu` of an AMD processor, whose event numbers are split in two.
    fn unit() -> (tempfile::TempDir, Unit) {
        let folder = tempfile::tempdir().unwrap();
        let files = [
            ("type", "4"),
            ("format/event", "config:0-7,32-35"),
            ("format/umask", "config:8-15"),
            ("format/edge", "config:18"),
            ("format/ldlat", "config1:0-15"),
            ("format/later", "config3:0-63"),
            ("events/cache-misses", "event=0x64,umask=0x09"),
        ];
        for (name, text) in files {
            let path = folder.path().join(name);
            fs::create_dir_all(path.parent().unwrap()).unwrap();
            fs::write(path, format!("{text}\n")).unwrap();
        }
        let unit = Unit::at(folder.path().into()).unwrap();
        (folder, unit)
    }

    #[test]
    fn terms_and_aliases_set_their_bits() {
        let (_folder, unit) = unit();
        assert_eq!(unit.configure("cache-misses"), Ok([0x964, 0, 0]));
        assert_eq!(unit.configure("cache-misses:umask=4,edge:ldlat=3"), Ok([0x40464, 3, 0]));
        assert_eq!(unit.configure("config2=0xffffffffffffffff"), Ok([0, 0, u64::MAX]));
        let mut random = fastrand::Rng::with_seed(3);
        for (event, umask) in (0..100).map(|_| (random.u64(..4096), random.u64(..256))) {
            let word = event >> 8 << 32 | umask << 8 | event & 0xff;
            assert_eq!(unit.configure(&format!("event={event},umask={umask}")), Ok([word, 0, 0]));
        }
    }

    #[test]
    fn a_term_that_does_not_fit_is_refused() {
        let (_folder, unit) = unit();
        let cases = [
            ("umask=256", "at most 8 bits"),
            ("umask=", "at most 8 bits"),
            ("colour=1", "'colour' is neither"),
            ("later=1", "config3"),
        ];
        for (terms, reason) in cases {
            assert!(unit.configure(terms).unwrap_err().contains(reason), "{terms}");
        }
    }
}
