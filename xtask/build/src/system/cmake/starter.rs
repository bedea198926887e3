//! Follows a project's `CMakeLists.txt` with its options at their defaults, for `init`.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use anyhow::Result;

use sys::files;
use tools::packages::apt::index::Wanted;

use super::script::{commands, constant};
use crate::system::draft::{self, Branches, Guess, Request};

const TOP_FILE: &str = "CMakeLists.txt";
/// These modules find a program of the host or a part of the compiler, by the start of their names.
const NO_LIBRARIES: [&str; 12] = [
    "threads",
    "openmp",
    "pkgconfig",
    "git",
    "perl",
    "python",
    "doxygen",
    "iconv",
    "intl",
    "java",
    "bison",
    "flex",
];
const TRUE_HERE: [&str; 3] = ["UNIX", "LINUX", "PROJECT_IS_TOP_LEVEL"];
/// Debian ships these as source, for projects that build them along.
const AS_SOURCE: [&str; 1] = ["googletest"];
const DEEPEST: usize = 32;

#[derive(Default)]
struct Walk {
    top: PathBuf,
    guess: Guess,
    branches: Branches,
    /// A variable that is absent is false.
    variables: BTreeMap<String, Option<bool>>,
    options: BTreeSet<String>,
    /// What was looked for without `REQUIRED`, by the start of its variables' names.
    sought: BTreeMap<String, Vec<Wanted>>,
    modules: Vec<PathBuf>,
    seen: BTreeSet<PathBuf>,
    lacks_tests: bool,
    /// `SHARED` or `STATIC`, where no switch chooses.
    library_kinds: BTreeSet<String>,
    /// The shared libraries that a switch brings, and what is linked whatever such switches say.
    switched_libraries: BTreeSet<String>,
    always_linked: BTreeSet<String>,
}

pub fn guess(request: Request) -> Result<Guess> {
    let dir = request.dir;
    let text = draft::texts(dir, |name| name == TOP_FILE || name.ends_with(".cmake"))?;
    let (name, version) = draft::project(&text);
    let mut walk = Walk {
        top: dir.to_owned(),
        guess: Guess { name, version, ..Guess::default() },
        variables: TRUE_HERE.map(|name| (name.to_owned(), Some(true))).into(),
        modules: draft::files(dir, |name| name.ends_with(".cmake"))?
            .into_iter()
            .map(|it| it.0)
            .collect(),
        ..Walk::default()
    };
    walk.read(&dir.join(TOP_FILE), dir, 0);
    let calls = |name: &&str| draft::arguments(&text, name).is_some();
    let mut guess = walk.guess;
    let adds_tests = ["add_test", "gtest_discover_tests", "catch_discover_tests"].iter().any(calls);
    guess.has_suite = !walk.lacks_tests && (adds_tests || guess.needs.has_plain_tests);
    let has_no_twin = |name: &String| {
        commands(&text)
            .iter()
            .filter(|(command, words)| {
                command.eq_ignore_ascii_case("add_library") && words.first() == Some(&name.as_str())
            })
            .count()
            == 1
    };
    let needs_its_switch =
        walk.switched_libraries.intersection(&walk.always_linked).any(has_no_twin);
    guess.needs.shared_libraries =
        (walk.library_kinds.iter().eq(["SHARED"]) || needs_its_switch) && calls(&"add_executable");
    guess.has_nothing_to_install = !calls(&"install");
    guess.needs.add_generators(dir, &text)?;
    Ok(guess)
}

impl Walk {
    fn read(&mut self, file: &Path, dir: &Path, depth: usize) {
        if depth > DEEPEST || !self.seen.insert(file.to_owned()) {
            return;
        }
        let text = files::read_text(file).unwrap_or_default();
        for (name, words) in commands(&text) {
            match (name.to_lowercase().as_str(), &words[..]) {
                ("if", _) => {
                    self.turn_on_tests(&words);
                    self.branches.open(self.holds(&words), &words);
                }
                ("elseif", _) => self.branches.next(self.holds(&words), &words),
                ("else", _) => self.branches.next(Some(true), &[]),
                ("function" | "macro", _) => self.branches.open(Some(false), &[]),
                ("endif" | "endfunction" | "endmacro", _) => self.branches.close(),
                (call @ ("add_test" | "add_subdirectory"), [name, ..])
                    if self.branches.count() == Some(false)
                        && (call == "add_test" || name.to_lowercase().contains("test")) =>
                {
                    self.guess.needs.for_tests.extend(self.missed());
                }
                _ if self.branches.count() == Some(false) => {}
                ("add_test", _) => self.guess.needs.has_plain_tests = true,
                ("add_subdirectory", [below, ..]) if let Some(below) = self.folder(dir, below) => {
                    self.leave_out_if_missing(&below);
                    self.read(&below.join(TOP_FILE), &below, depth + 1);
                }
                ("include", ["CTest"]) => {
                    self.variables.entry("BUILD_TESTING".to_owned()).or_insert(Some(true));
                }
                ("include", [module, ..]) => {
                    let stem = Path::new(module).file_stem();
                    if let Some(file) = self.modules.iter().find(|it| it.file_stem() == stem) {
                        self.read(&file.clone(), dir, depth + 1);
                    }
                }
                (name, _) => {
                    if name == "target_link_libraries" && self.branches.count() == Some(true) {
                        self.require_imported(&words);
                    }
                    self.note(name, &words);
                }
            }
        }
    }

    fn note(&mut self, command: &str, words: &[&str]) {
        let is_plain = |it: &&&str| it.chars().any(char::is_lowercase) && !it.contains('$');
        match (command, words) {
            ("option" | "cmake_dependent_option", [name, rest @ ..]) => {
                let mut value = rest.get(1).map_or(Some(false), |it| self.value(it));
                if value != Some(true) && draft::switches_tests(name, &self.guess.key(&self.top)) {
                    self.switch_on(name);
                    value = Some(true);
                }
                self.options.insert(name.to_string());
                self.variables.insert(name.to_string(), value);
            }
            ("set", [name, value, ..]) => {
                let value = self
                    .branches
                    .count()
                    .and(self.value(value).filter(|_| value.contains('$')).or(constant(value)));
                self.variables.insert(name.to_string(), value);
            }
            ("find_package", [name, ..])
                if !NO_LIBRARIES.iter().any(|it| name.to_lowercase().starts_with(it)) =>
            {
                self.seek(name, vec![Wanted::CMake(name.to_string())], words);
            }
            ("find_library", [variable, rest @ ..]) => {
                let names = rest.iter().filter(is_plain).map(|it| Wanted::Library(it.to_string()));
                self.seek(variable, names.collect(), words);
            }
            ("pkg_check_modules" | "pkg_search_module", [prefix, rest @ ..]) => {
                for module in
                    rest.iter().filter(is_plain).filter_map(|it| it.split(['<', '>', '=']).next())
                {
                    self.seek(prefix, vec![Wanted::PkgConfig(module.to_owned())], words);
                }
            }
            ("add_library", [name, kind @ ("SHARED" | "STATIC"), ..]) => {
                if !self.depends_on("SHARED") {
                    self.library_kinds.insert(kind.to_string());
                } else if *kind == "SHARED" {
                    self.switched_libraries.insert(name.to_string());
                }
            }
            ("target_link_libraries", [_, libraries @ ..])
                if !self.depends_on("SHARED") && !self.depends_on("STATIC") =>
            {
                self.always_linked.extend(libraries.iter().map(ToString::to_string));
            }
            ("find_program", [_, "NAMES", name, ..] | [_, name, ..])
            | ("find_package", [name @ "Doxygen", ..])
                if words.contains(&"REQUIRED") && self.branches.count() == Some(true) =>
            {
                self.require_program(name);
            }
            ("set_package_properties", [name, ..]) if words.contains(&"REQUIRED") => {
                self.guess.needs.libraries.extend(self.sought.get(&name.to_uppercase()).cloned());
            }
            ("fetchcontent_declare", [name, ..]) => {
                self.guess
                    .needs
                    .host_packages
                    .extend(AS_SOURCE.into_iter().find(|it| it.eq_ignore_ascii_case(name)));
            }
            ("message", ["FATAL_ERROR" | "SEND_ERROR", ..]) => {
                self.guess.needs.libraries.extend(self.missed());
            }
            // Any other command may set any variable that it names.
            _ => words.iter().for_each(|it| _ = self.variables.entry(it.to_string()).or_default()),
        }
    }

    /// A switch for tests may come from a macro of the project's, or from nowhere.
    fn turn_on_tests(&mut self, condition: &[&str]) {
        for word in condition.iter().map(|it| it.trim_start_matches("${").trim_end_matches('}')) {
            let is_open = !self.options.contains(word)
                && self.variables.get(word).is_none_or(Option::is_none);
            if is_open
                && word.contains('_')
                && self.branches.count() != Some(false)
                && draft::switches_tests(word, &self.guess.key(&self.top))
            {
                self.switch_on(word);
                self.options.insert(word.to_owned());
                self.variables.insert(word.to_owned(), Some(true));
            }
        }
    }

    fn folder(&self, dir: &Path, word: &str) -> Option<PathBuf> {
        let starts = [
            ("${CMAKE_CURRENT_SOURCE_DIR}/", dir),
            ("${PROJECT_SOURCE_DIR}/", &self.top),
            ("", dir),
        ];
        let (rest, start) =
            starts.into_iter().find_map(|(it, start)| Some((word.strip_prefix(it)?, start)))?;
        (!rest.contains('$')).then(|| start.join(rest))
    }

    /// A target such as `PNG::PNG` must exist, even if its package was optional.
    fn require_imported(&mut self, words: &[&str]) {
        let packages = words.iter().filter_map(|it| it.split_once("::"));
        let needed = packages.filter_map(|(package, _)| self.sought.get(&package.to_uppercase()));
        self.guess.needs.libraries.extend(needed.cloned());
    }

    fn require_program(&mut self, name: &str) {
        let project = self.guess.key(&self.top);
        let is_switch =
            |it: &&String| self.options.contains(*it) && draft::switches_documents(it, &project);
        match self.branches.words().flatten().find(is_switch) {
            Some(option) => self.guess.leave_out_documents(option, "OFF"),
            None => self.guess.needs.add_program(&self.top, &name.to_lowercase()),
        }
    }

    fn switch_on(&mut self, name: &str) {
        let option = format!("-D{name}=ON");
        if !self.guess.options.contains(&option) {
            self.guess.options.push(option);
        }
    }

    /// The optional libraries that the innermost condition asks about.
    fn missed(&self) -> Vec<Vec<Wanted>> {
        let condition = self.branches.words().next().unwrap_or_default();
        let sought =
            |word: &String| self.sought.get(word.to_uppercase().trim_end_matches("_FOUND"));
        condition.iter().filter_map(sought).cloned().collect()
    }

    /// Whether a condition around this place has a word with `part`.
    fn depends_on(&self, part: &str) -> bool {
        self.branches.words().flatten().any(|it| it.contains(part))
    }

    fn seek(&mut self, name: &str, wanted: Vec<Wanted>, words: &[&str]) {
        if words.contains(&"REQUIRED") {
            self.guess.needs.libraries.insert(wanted);
            for found in [format!("{name}_FOUND"), format!("{}_FOUND", name.to_uppercase())] {
                self.variables.insert(found, Some(true));
            }
        } else {
            self.sought.insert(name.to_uppercase(), wanted);
        }
    }

    /// A source tarball lacks the project's submodules.
    fn leave_out_if_missing(&mut self, below: &Path) {
        let lent = AS_SOURCE.into_iter().find(|it| below.ends_with(it));
        if let Some(package) = lent.filter(|_| below.is_dir() && files::names_in(below).is_empty())
        {
            self.guess.needs.host_packages.insert(package);
            return;
        }
        let is_on = |it: &&String| {
            self.options.contains(*it) && self.variables.get(*it) == Some(&Some(true))
        };
        let option = self.branches.words().flatten().find(is_on).cloned();
        let Some(option) = option.filter(|_| !below.join(TOP_FILE).exists()) else { return };
        let folder = below.strip_prefix(&self.top).unwrap_or(below).display();
        self.guess
            .remarks
            .push(format!("{option} is off, as it needs {folder}, which is missing or empty."));
        self.lacks_tests |= draft::switches_tests(&option, &self.guess.key(&self.top));
        self.guess.options.retain(|it| *it != format!("-D{option}=ON"));
        self.guess.options.push(format!("-D{option}=OFF"));
        self.variables.insert(option, Some(false));
    }

    fn value(&self, word: &str) -> Option<bool> {
        let name = word.trim_start_matches("${").trim_end_matches('}');
        let is_unset = !name.starts_with("CMAKE_") && !name.contains('$');
        constant(word)
            .or_else(|| self.variables.get(name).copied().unwrap_or(is_unset.then_some(false)))
    }

    fn holds(&self, words: &[&str]) -> Option<bool> {
        draft::holds(words, &|term| match term {
            [word] => self.value(word),
            [_, "STREQUAL" | "MATCHES", it] if draft::names_another_system(it) => Some(false),
            _ => None,
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_program_that_always_links_a_switchable_shared_library_needs_it() {
        let dir = tempfile::tempdir().unwrap();
        let library = "option(X_BUILD_SHARED \"\" ON)\nadd_library(other STATIC o.c)\nadd_executable(test t.c)\nif(X_BUILD_SHARED)\nadd_library(x SHARED x.c)\n";
        for (rest, needs_it) in [
            ("endif()\ntarget_link_libraries(test PRIVATE x)", true),
            ("target_link_libraries(test PRIVATE x)\nendif()", false),
            ("else()\nadd_library(x STATIC x.c)\nendif()\ntarget_link_libraries(test x)", false),
        ] {
            files::write(&dir.path().join(TOP_FILE), format!("{library}{rest}\n")).unwrap();
            assert_eq!(
                guess(Request::at(dir.path(), false)).unwrap().needs.shared_libraries,
                needs_it,
                "{rest}"
            );
        }
    }

    #[test]
    fn a_switch_for_tests_is_turned_on_wherever_it_comes_from() {
        let dir = tempfile::tempdir().unwrap();
        for (start, options) in [
            ("", &["-DBUILD_TESTING=ON"][..]),
            ("my_option(BOOL BUILD_TESTING OFF)", &["-DBUILD_TESTING=ON"]),
            ("option(BUILD_TESTING \"\" OFF)\ninclude(CTest)", &["-DBUILD_TESTING=ON"]),
            ("include(CTest)", &[]),
        ] {
            let tests = "if(BUILD_TESTING)\nfind_program(K NAMES kyua REQUIRED)\nendif()\nif(TEST a OR BUILD_TESTING)\nendif()";
            files::write(&dir.path().join(TOP_FILE), format!("{start}\n{tests}")).unwrap();
            let guess = guess(Request::at(dir.path(), false)).unwrap();
            assert_eq!(guess.options, options, "{start}");
            assert!(guess.needs.programs.iter().eq(["kyua"]));
        }
    }

    #[test]
    fn only_what_a_default_build_cannot_do_without_is_needed() {
        let pieces = [
            ("find_package(Threads REQUIRED) # find_package(No REQUIRED)\n", ""),
            ("FIND_PACKAGE (A \"1 )\" REQUIRED)\n", "A"),
            (
                "option(NO_B \"\" OFF)\nif(NOT NO_B AND (UNIX OR X))\nfind_package(B REQUIRED)\nendif()\n",
                "B",
            ),
            (
                "if(WIN32)\nfind_package(No REQUIRED)\nelseif(UNSET)\nfind_package(No REQUIRED)\nendif()\n",
                "",
            ),
            ("find_package(C)\nif(C_FOUND)\nelse()\nmessage(FATAL_ERROR no)\nendif()\n", "C"),
            ("find_package(D)\ntarget_link_libraries(a D::d)\n", "D"),
            ("find_package(E)\nset_package_properties(E PROPERTIES TYPE REQUIRED)\n", "E"),
            ("find_package(No)\nif(No_FOUND)\ntarget_link_libraries(a No::no)\nendif()\n", ""),
            ("#[[\nfind_package(No REQUIRED)\n]]\nfind_package(Optional)\r\n", ""),
        ];
        let (mut random, dir) = (fastrand::Rng::with_seed(24), tempfile::tempdir().unwrap());
        for _ in 0..40 {
            let chosen = Vec::from_iter((0..4).map(|_| pieces[random.usize(..pieces.len())]));
            files::write(
                &dir.path().join(TOP_FILE),
                String::from_iter(chosen.iter().map(|it| it.0)),
            )
            .unwrap();
            let names = chosen.iter().map(|it| it.1).filter(|it| !it.is_empty());
            let expected = BTreeSet::from_iter(names.map(|it| vec![Wanted::CMake(it.to_owned())]));
            assert_eq!(
                guess(Request::at(dir.path(), false)).unwrap().needs.libraries,
                expected,
                "{chosen:?}"
            );
        }
    }
}
