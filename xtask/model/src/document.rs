//! The text of a TOML file, and mistakes that point into it.

use std::ops::Range;
use std::path::{Path, PathBuf};

use anyhow::Result;
use serde::de::DeserializeOwned;
use toml::de::{DeTable, DeValue, ValueDeserializer};

use crate::mistake::{Mistake, suggest};
use crate::name::{is_plain_name, resolve_inside};
use crate::spanned::{Spanned, TargetName, Text};
use crate::target::Target;
use crate::version;

pub const SIZE_LIMIT: u64 = 1 << 20;
const SHOWN_WIDTH: usize = 160;

/// A part of a file that is not read yet.
pub type Unread<'a> = toml::Spanned<DeValue<'a>>;

pub struct Source {
    path: PathBuf,
    text: String,
}

impl Source {
    /// Takes UTF-8, and the UTF-16 that Windows tools write, with or without a byte order mark.
    pub fn decode(path: &Path, bytes: &[u8]) -> Result<Source, Mistake> {
        if bytes.len() as u64 > SIZE_LIMIT {
            return Err(Mistake(format!("{} is larger than the limit of 1 MiB", path.display())));
        }
        let utf16 = |unit: fn([u8; 2]) -> u16| {
            let units: Vec<u16> = bytes.as_chunks().0.iter().map(|&pair| unit(pair)).collect();
            String::from_utf16_lossy(&units)
        };
        let (text, invalid_at) = match bytes {
            [0xff, 0xfe, ..] => (utf16(u16::from_le_bytes), None),
            [0xfe, 0xff, ..] => (utf16(u16::from_be_bytes), None),
            _ => (String::from_utf8_lossy(bytes).into_owned(), str::from_utf8(bytes).err()),
        };
        let mut source = Source { path: path.to_owned(), text };
        if let Some(at) = invalid_at.map(|error| error.valid_up_to()) {
            return Err(source.mistake(at..at, "this is not UTF-8; save the file as UTF-8"));
        }
        source.text = source.text.trim_start_matches('\u{feff}').to_owned();
        Ok(source)
    }

    pub fn parse<T: DeserializeOwned>(&self) -> Result<T, Mistake> {
        self.read(self.whole()?, &[])
    }

    pub fn whole(&self) -> Result<Unread<'_>, Mistake> {
        let table = DeTable::parse(&self.text).map_err(|error| self.explain(&error, &[]))?;
        Ok(Unread::new(table.span(), DeValue::Table(table.into_inner())))
    }

    /// `other_keys` were taken out of the table for other readers, and are still worth suggesting.
    pub fn read<T: DeserializeOwned>(
        &self,
        part: Unread,
        other_keys: &[&str],
    ) -> Result<T, Mistake> {
        let is_own = |span: Range<usize>| {
            part.get_ref().as_table().is_some_and(|it| it.keys().any(|key| key.span() == span))
        };
        T::deserialize(ValueDeserializer::from(part.clone())).map_err(|error| {
            self.explain(&error, if error.span().is_some_and(is_own) { other_keys } else { &[] })
        })
    }

    fn explain(&self, error: &toml::de::Error, other_keys: &[&str]) -> Mistake {
        self.mistake(error.span().unwrap_or(0..0), reword(error.message(), other_keys))
    }

    /// A name that may go into file names.
    pub fn plain_name(&self, text: &Text) -> Result<String, Mistake> {
        if is_plain_name(text.get_ref()) && text.get_ref().len() <= 64 {
            return Ok(text.get_ref().clone());
        }
        let problem = format!(
            "`{}` goes into file names; use up to 64 letters, digits, `.`, `_` and `-`, starting with a letter or digit",
            text.get_ref()
        );
        Err(self.mistake(text.span(), problem))
    }

    pub fn plain_version(&self, text: &Text) -> Result<String, Mistake> {
        Ok(version::bare(&self.plain_name(text)?).to_owned())
    }

    /// Text for a field of a package's record, where a line break would start another.
    pub fn line(&self, text: &Text) -> Result<String, Mistake> {
        match text.get_ref().trim() {
            line if line.is_empty() || line.contains(char::is_control) => {
                Err(self.mistake(text.span(), "write one line of text here"))
            }
            line => Ok(line.to_owned()),
        }
    }

    /// The targets that these target ids, architectures and libcs stand for.
    pub fn targets<'a>(
        &self,
        names: impl IntoIterator<Item = &'a TargetName>,
    ) -> Result<Vec<Target>, Mistake> {
        let mut targets = Vec::new();
        for name in names {
            let matching = Target::matching(&name.get_ref().0);
            targets.extend(matching.map_err(|error| self.mistake(name.span(), error))?);
        }
        Ok(targets)
    }

    /// An error with the file, line and column of `span`, and that line's text.
    pub fn mistake(&self, span: Range<usize>, problem: impl AsRef<str>) -> Mistake {
        let at = self.text.floor_char_boundary(span.start);
        let start = self.text[..at].rfind('\n').map_or(0, |newline| newline + 1);
        let number = self.text[..at].matches('\n').count() + 1;
        let column = self.text[start..at].chars().count();
        let line = self.text[start..].lines().next().unwrap_or_default();
        let hidden = column.saturating_sub(SHOWN_WIDTH / 2);
        let shown = line.chars().skip(hidden).take(SHOWN_WIDTH);
        let line: String = shown.map(|c| if c.is_control() { ' ' } else { c }).collect();
        Mistake(format!(
            "{}:{number}:{}: {}\n  line {number} | {line}\n  {}^",
            self.path.display(),
            column + 1,
            problem.as_ref(),
            " ".repeat(format!("line {number} | ").len() + column - hidden),
        ))
    }

    /// The values of a list that defaults to `all` and may not be empty.
    pub fn choices<T: Clone>(
        &self,
        list: Option<Spanned<Vec<T>>>,
        all: &[T],
    ) -> Result<Vec<T>, Mistake> {
        match list {
            None => Ok(all.to_vec()),
            Some(list) if list.get_ref().is_empty() => {
                Err(self
                    .mistake(list.span(), "this list is empty; remove the key to get the default"))
            }
            Some(list) => Ok(list.into_inner()),
        }
    }

    /// A relative path without `.` and `..`, which stays inside the folder called `place`.
    pub fn inner_path(&self, text: &Text, place: &str) -> Result<PathBuf, Mistake> {
        match resolve_inside(Path::new(text.get_ref())) {
            Some(path) if !path.as_os_str().is_empty() => Ok(path),
            _ => Err(self.mistake(
                text.span(),
                format!(
                    "`{}` is not inside {place}; write a relative path, such as `bin/tool`",
                    text.get_ref()
                ),
            )),
        }
    }
}

/// Turns serde's list of expected fields into a suggestion, and its words into TOML's.
fn reword(message: &str, other_keys: &[&str]) -> String {
    let unknown =
        message.strip_prefix("unknown field `").and_then(|it| it.rsplit_once("`, expected "));
    match unknown {
        Some((key, expected)) => {
            let known = expected.split('`').skip(1).step_by(2).chain(other_keys.iter().copied());
            format!("unknown key `{key}`; {}", suggest(key, known))
        }
        None => message
            .replace("missing field", "missing key")
            .replace(
                "invalid type: map, expected a sequence",
                "expected a list; a list of tables is written `[[…]]`",
            )
            .replace("expected a sequence", "expected a list, such as [\"a\", \"b\"]")
            .replace("expected a map", "expected a table")
            .replace("expected u64", "expected a whole number"),
    }
}

/// Takes `keys` out of `part`, if that is a table, and returns them as a table of their own.
pub fn take_keys<'a>(part: &mut Unread<'a>, keys: &[&str]) -> Unread<'a> {
    let taken = match part.get_mut() {
        DeValue::Table(table) => keys.iter().filter_map(|key| table.remove_entry(*key)).collect(),
        _ => DeTable::default(),
    };
    Unread::new(part.span(), DeValue::Table(taken))
}
