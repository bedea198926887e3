//! A compiler's arguments, if they make one object from one file and do nothing else.

use std::ffi::{OsStr, OsString};
use std::path::{Path, PathBuf};

use anyhow::Result;

use sys::{digest, env};

/// Flags that read or write files which the compiler's Make rules do not name, by their start.
const UNTRACKED: [&str; 33] = [
    "@",
    "-B",
    "-E",
    "-H",
    "-M",
    "-S",
    "-X",
    "-v",
    "-###",
    "-Wa,",
    "-Wp,-M",
    "-aux-info",
    "-dump",
    "-save-",
    "-specs",
    "-wrapper",
    "-gsplit",
    "--",
    "-fprofile",
    "-fauto-profile",
    "-ftest-",
    "-fbranch-prob",
    "-fplugin",
    "-fdump",
    "-fstack-usage",
    "-fcallgraph",
    "-fopt-info",
    "-ftime-",
    "-fsave-",
    "-fmodule",
    "-fdeps",
    "-fsanitize-",
    "-fsyntax-only",
];
/// Exceptions to those.
const HARMLESS: [&str; 7] =
    ["-MP", "-MT", "-MQ", "-Wa,--noexecstack", "--sysroot", "--param", "--std"];
const SEARCHING: [&str; 4] = ["-I", "-isystem", "-iquote", "-idirafter"];
const WITH_VALUE: [&str; 9] =
    ["-D", "-U", "-x", "-MT", "-MQ", "-include", "-imacros", "-target", "--param"];
const SEARCH_VARIABLES: [&str; 3] = ["CPATH", "C_INCLUDE_PATH", "CPLUS_INCLUDE_PATH"];
const OTHER_VARIABLES: [&str; 4] = ["SOURCE_DATE_EPOCH", "PWD", "GCC_EXEC_PREFIX", "COMPILER_PATH"];

#[derive(Debug, Default, PartialEq)]
pub struct Call {
    program: OsString,
    /// Without those that ask for Make rules.
    pub words: Vec<String>,
    pub source: PathBuf,
    pub object: PathBuf,
    /// Where the build wants its Make rules.
    pub rules: Option<PathBuf>,
    /// The folders that it searches for headers, besides the compiler's own.
    pub folders: Vec<PathBuf>,
}

impl Call {
    pub fn read(program: &OsStr, words: &[OsString]) -> Option<Call> {
        let mut call = Call { program: program.to_owned(), ..Call::default() };
        let (mut sources, mut object, mut wants_rules) = (Vec::new(), None, false);
        let mut words = words.iter().map(|it| it.to_str().filter(|it| !it.contains("pch")));
        while let Some(word) = words.next() {
            let (word, starts) = (word?, |flag: &&str| word.is_some_and(|it| it.starts_with(flag)));
            let takes_next = [&SEARCHING[..], &WITH_VALUE, &["-o", "-MF"]].concat().contains(&word);
            let next = if takes_next { Some(words.next()??) } else { None };
            let value = |flag: &str| Some(PathBuf::from(next.unwrap_or(word.strip_prefix(flag)?)));
            if word == "-MD" || word == "-MMD" {
                wants_rules = true;
                continue;
            } else if let Some(file) = value("-MF") {
                call.rules = Some(file);
                continue;
            } else if word == "-" || UNTRACKED.iter().any(starts) && !HARMLESS.iter().any(starts) {
                return None;
            }
            object = value("-o").or(object);
            call.folders.extend(SEARCHING.iter().find_map(|flag| value(flag)));
            let suffix = Path::new(word).extension().filter(|_| !word.starts_with('-'));
            let is_source = suffix.is_some_and(|it| {
                ["c", "cc", "cpp", "cxx", "C", "S"].iter().any(|kind| it == *kind)
            });
            sources.extend(is_source.then_some(word));
            call.words.extend([word].into_iter().chain(next).map(str::to_owned));
        }
        let ([source], true) = (&sources[..], call.words.iter().any(|it| it == "-c")) else {
            return None;
        };
        call.source = source.into();
        call.object = object.unwrap_or(Path::new(call.source.file_name()?).with_extension("o"));
        if wants_rules {
            call.rules.get_or_insert(call.object.with_extension("d"));
        }
        call.folders.extend(
            SEARCH_VARIABLES.into_iter().filter_map(env::text).flat_map(std::env::split_paths),
        );
        let is_special = |path: &Path| path.starts_with("/dev") || path == Path::new("-");
        let is_plain =
            ![&call.source, &call.object].into_iter().chain(&call.rules).any(|it| is_special(it));
        (is_plain && wants_rules == call.rules.is_some() && call.source.is_file()).then_some(call)
    }

    /// With the source's content, as a `configure` script compiles many files of one name.
    pub fn key(&self) -> Result<String> {
        let variables =
            Vec::from_iter(SEARCH_VARIABLES.into_iter().chain(OTHER_VARIABLES).map(env::text));
        let described = format!("{self:?} {variables:?} {:?}", std::env::current_dir()?);
        Ok(digest::of_bytes(described + &digest::of_file(&self.source)?))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_call_is_read_alike_in_any_order_and_refused_with_any_untracked_flag() {
        let source = tempfile::Builder::new().suffix(".c").tempfile().unwrap();
        let plain = [
            "-c",
            "-o out/a.o",
            "-MMD",
            "-MT b.c",
            "-Ione",
            "-isystem two",
            "-DA=-E",
            "-O2",
            source.path().to_str().unwrap(),
        ];
        let others =
            ["-E", "@more", "-fprofile-use", "other.c", "-include a.pch", "-MM", "-", "--coverage"];
        let mut random = fastrand::Rng::with_seed(26);
        for _ in 0..300 {
            let other = others.get(random.usize(..others.len() * 2));
            let mut parts = Vec::from_iter(plain.iter().chain(other));
            random.shuffle(&mut parts);
            let words =
                Vec::from_iter(parts.iter().flat_map(|it| it.split(' ')).map(OsString::from));
            let read = Call::read("cc".as_ref(), &words).map(|mut call| {
                call.folders.retain(|it| it.is_relative());
                (call.source, call.object, call.rules, call.folders.len())
            });
            let expected = (source.path().to_owned(), "out/a.o".into(), Some("out/a.d".into()), 2);
            assert_eq!(read, other.is_none().then_some(expected), "{words:?}");
        }
    }
}
