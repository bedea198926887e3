//! The libraries and programs that a project's files ask for, as lines of its product.

use std::collections::BTreeSet;
use std::path::Path;

use anyhow::Result;

use sys::{Cache, files};
use tools::packages::apt::index::{Index, Wanted};

use super::text::{self, list};

/// A program that writes source, the words by which build files ask for it, and what it reads.
const GENERATORS: [(&str, &str, &[&str]); 6] = [
    ("gperf", "gperf", &[]),
    ("flex", "flex|ac_prog_lex|am_prog_lex", &["l", "ll", "lex"]),
    ("bison", "bison|yacc|ac_prog_yacc", &["y", "yy", "ypp"]),
    ("ragel", "ragel", &["rl"]),
    ("re2c", "re2c", &["re"]),
    (ASSEMBLER, "nasm|asm_nasm", &["asm"]),
];
/// Only x64 has a use for it.
const ASSEMBLER: &str = "nasm";
/// Every compiler brings these.
const BUILT_IN: [&str; 3] = ["libc6-dev", "linux-libc-dev", "libcrypt-dev"];

/// Any machine that builds has these, or Tierone brings them.
const USUAL_PROGRAMS: &str = "sh|bash|dash|env|sed|grep|egrep|g?awk|cat|cp|mv|rm|ln|ls|mkdir|install|touch|true|false|test|\
    echo|printf|sleep|sort|tr|head|tail|cut|date|diff|cmp|find|xargs|tar|gzip|patch|git|make|perl|python3?|\
    cmake|ctest|meson|ninja|pkg-config|pkgconf|cc|gcc|g\\+\\+|cpp|ar|as|ld|ldd|nm|objcopy|objdump|ranlib|readelf|size|strings|strip";

#[derive(Default)]
pub struct Needs {
    /// Each library by the names that it may have, the likeliest first.
    pub libraries: BTreeSet<Vec<Wanted>>,
    pub host_packages: BTreeSet<&'static str>,
    /// Programs of the host without which its build stops.
    pub programs: BTreeSet<String>,
    /// Optional libraries without which some tests are left out, and whether others run all the same.
    pub for_tests: BTreeSet<Vec<Wanted>>,
    pub has_plain_tests: bool,
    /// Whether its programs link with libraries of its own that are only ever shared.
    pub shared_libraries: bool,
}

impl Needs {
    /// Adds a program that the build files require, unless it is a script of the project's in `dir`.
    pub fn add_program(&mut self, dir: &Path, name: &str) {
        let is_name = text::pattern(r"^[a-z][a-z0-9_+-]*$").is_match(name);
        let is_usual = text::pattern(&format!("^(?:{USUAL_PROGRAMS})$")).is_match(name);
        if is_name && !is_usual && !dir.join(name).exists() {
            self.programs.insert(name.to_owned());
        }
    }

    /// Adds the generators that `build_files` name.
    pub fn add_generators(&mut self, dir: &Path, build_files: &str) -> Result<()> {
        let lower = build_files.to_lowercase();
        let words = BTreeSet::from_iter(lower.split(|c: char| !c.is_alphanumeric() && c != '_'));
        for (package, names, suffixes) in GENERATORS {
            if names.split('|').any(|it| words.contains(it))
                && (suffixes.is_empty()
                    || !text::files(dir, |it| text::has_suffix(it, suffixes))?.is_empty())
            {
                self.host_packages.insert(package);
            }
        }
        Ok(())
    }

    /// Adds the headers that the source includes whatever was configured, if `build_files` link with
    /// a library of that name. `optional` has the stems of files that not every build compiles.
    pub fn add_includes(
        &mut self,
        dir: &Path,
        build_files: &str,
        optional: &BTreeSet<&str>,
    ) -> Result<()> {
        let all = files::list(dir, |folder| !folder.ends_with(".git"))?;
        let names = all.iter().filter_map(|file| file.file_name()?.to_str());
        let own = BTreeSet::from_iter(names.filter_map(|name| name.split('.').next()));
        let lower = build_files.to_lowercase();
        let is_mentioned = |header: &str| {
            let stem = header.split(['/', '.']).next().unwrap_or_default().to_lowercase();
            let short =
                stem.trim_start_matches("lib").trim_end_matches("lib").trim_start_matches("open");
            [
                format!("-l{short}"),
                format!("lib{short}"),
                format!("[{short}]"),
                format!("({short},"),
            ]
            .iter()
            .any(|it| lower.contains(it))
        };
        let is_built = |name: &str| {
            text::is_c(name) && !optional.contains(name.split('.').next().unwrap_or(name))
        };
        for (_, source) in text::files(dir, is_built)? {
            let is_foreign = |it: &&str| {
                !own.contains(
                    it.rsplit('/').next().and_then(|it| it.split('.').next()).unwrap_or_default(),
                )
            };
            let headers = plain_includes(&source).filter(is_foreign).filter(|it| is_mentioned(it));
            self.libraries.extend(headers.map(|it| vec![Wanted::Header(it.to_owned())]));
        }
        Ok(())
    }

    /// Returns the keys, and whether `packages` is among them.
    pub fn lines(&self, has_musl: bool) -> (String, bool) {
        let ([packages, mut host_packages], mut text) = match self.packages() {
            Ok(packages) => (packages, String::new()),
            Err(error) => {
                log::warn!("{error:#}");
                (Default::default(), "# Debian's index was out of reach, so `packages` may be missing. A failed build names them.\n".to_owned())
            }
        };
        host_packages.extend(self.host_packages.iter().map(ToString::to_string));
        if !packages.is_empty() {
            text += &format!("packages = {}  # Debian 13's, for the target\n", list(&packages));
            if has_musl {
                text += "exclude = [\"musl\"]  # Debian builds those for glibc only; for musl, build them as products and name them in `uses`\n";
            }
        }
        if self.shared_libraries && has_musl && packages.is_empty() {
            text += "exclude = [\"musl\"]  # musl programs are static, and these link with a library of the project's that is only shared\n";
        }
        let (for_x64, for_all): (Vec<_>, _) = host_packages.iter().partition(|it| *it == ASSEMBLER);
        for (key, names) in [("host-packages", for_all), ("target.x64.host-packages", for_x64)] {
            if !names.is_empty() {
                text += &format!("{key} = {}  # Debian 13's, used during the build\n", list(names));
            }
        }
        (text, !packages.is_empty())
    }

    /// Those of the libraries, and those of the programs.
    fn packages(&self) -> Result<[BTreeSet<String>; 2]> {
        let is_of_libc = |wanted: &Wanted| {
            matches!(wanted, Wanted::Library(name) if
            ["m", "c", "dl", "rt", "pthread", "util", "resolv", "atomic", "stdc++", "gcc", "gomp"].contains(&&**name))
        };
        let for_tests = self.for_tests.iter().filter(|_| !self.has_plain_tests);
        let wanted = Vec::from_iter(
            self.libraries.iter().chain(for_tests).filter(|it| !it.iter().any(is_of_libc)),
        );
        if wanted.is_empty() && self.programs.is_empty() {
            return Ok(Default::default());
        }
        let index = Index::get(&Cache::locate()?)?;
        let found = wanted.iter().filter_map(|names| names.iter().find_map(|it| index.package(it)));
        let programs =
            self.programs.iter().filter_map(|it| index.package(&Wanted::Program(it.clone())));
        Ok([
            found.filter(|it| !BUILT_IN.contains(it)).map(str::to_owned).collect(),
            programs.map(str::to_owned).collect(),
        ])
    }
}

/// The headers that no condition but an include guard stands around.
fn plain_includes(source: &str) -> impl Iterator<Item = &str> {
    let directives = source.lines().filter_map(|line| line.trim_start().strip_prefix('#'));
    let directives = Vec::from_iter(directives.map(str::trim_start));
    let is_guarded =
        matches!(directives[..], [a, b, ..] if a.starts_with("ifndef") && b.starts_with("define"));
    let mut depth = -i32::from(is_guarded);
    directives.into_iter().filter_map(move |line| {
        depth += i32::from(line.starts_with("if")) - i32::from(line.starts_with("endif"));
        line.strip_prefix("include")?.split(['<', '>', '"']).nth(1).filter(|_| depth <= 0)
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_includes_outside_any_condition_count() {
        let pieces = [
            "# include <a.h>\n",
            "#if X\n#include <no.h>\n#else\n#ifdef Y\n#endif\n#include \"no.h\"\n#endif\n",
            "int x;\r\n",
        ];
        let mut random = fastrand::Rng::with_seed(23);
        for _ in 0..200 {
            let body = String::from_iter((0..5).map(|_| pieces[random.usize(..3)]));
            for source in [format!("#ifndef G\n#define G\n{body}#endif\n"), body.clone()] {
                assert_eq!(
                    Vec::from_iter(plain_includes(&source)),
                    vec!["a.h"; body.matches("a.h").count()]
                );
            }
        }
    }
}
