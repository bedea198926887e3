//! Follows a project's `meson.build` with its options at their defaults, for `init`.

use std::collections::BTreeMap;
use std::path::Path;

use anyhow::Result;

use sys::files;
use tools::packages::apt::index::Wanted;

use crate::system::draft::{self, Branches, Guess, Request};

const TOP_FILE: &str = "meson.build";
/// Meson finds these in the compiler or the C library.
const BUILT_IN: [&str; 7] = ["", "threads", "openmp", "dl", "intl", "iconv", "atomic"];
const DEEPEST: usize = 32;

#[derive(Default)]
struct Walk {
    guess: Guess,
    branches: Branches,
    /// The default of each option, and the value of each variable that is known.
    values: BTreeMap<String, String>,
    /// The optional libraries, by the variables that hold them.
    sought: BTreeMap<String, Vec<Wanted>>,
}

pub fn guess(request: Request) -> Result<Guess> {
    let dir = request.dir;
    let text = draft::texts(dir, |name| name == TOP_FILE)?;
    let (name, version) = draft::project(&text);
    let mut walk = Walk { guess: Guess { name, version, ..Guess::default() }, ..Walk::default() };
    let options = ["meson.options", "meson_options.txt"]
        .iter()
        .find_map(|it| files::read_text(&dir.join(it)));
    for words in statements(&options.unwrap_or_default()) {
        walk.declare(&words, dir);
    }
    walk.read(dir, 0);
    let mut guess = walk.guess;
    guess.has_suite = draft::arguments(&text, "test").is_some();
    let calls = |name| draft::arguments(&text, name).is_some();
    guess.needs.shared_libraries =
        calls("shared_library") && !calls("library") && calls("executable");
    guess.has_nothing_to_install = !text.contains("install");
    guess.needs.add_generators(dir, &text)?;
    Ok(guess)
}

impl Walk {
    fn declare(&mut self, words: &[&str], dir: &Path) {
        let ["option", "(", name, ..] = words else { return };
        let (off, on) = match argument(words, "type") {
            Some(["boolean"]) => ("false", "true"),
            Some(["feature"]) => ("disabled", "enabled"),
            _ => return,
        };
        let unset = if on == "true" { on } else { "auto" };
        let mut value = argument(words, "value").and_then(<[_]>::first).map_or(unset, |it| it);
        if value == off && draft::switches_tests(name, &self.guess.key(dir)) {
            self.guess.options.push(format!("-D{name}={on}"));
            value = on;
        }
        self.values.insert(format!("option {name}"), value.to_owned());
    }

    fn read(&mut self, dir: &Path, depth: usize) {
        let text = files::read_text(&dir.join(TOP_FILE)).filter(|_| depth <= DEEPEST);
        for words in statements(&text.unwrap_or_default()) {
            match &words[..] {
                ["if", rest @ ..] => self.branches.open(self.holds(rest), rest),
                ["elif", rest @ ..] => self.branches.next(self.holds(rest), rest),
                ["else"] => self.branches.next(Some(true), &[]),
                ["endif"] => self.branches.close(),
                [call @ ("test" | "subdir"), "(", name, ..]
                    if self.branches.count() == Some(false)
                        && (*call == "test" || name.contains("test")) =>
                {
                    self.guess.needs.for_tests.extend(self.missed());
                }
                _ if self.branches.count() == Some(false) => {}
                ["test", "(", ..] => self.guess.needs.has_plain_tests = true,
                ["subdir_done", ..] if self.branches.count() == Some(true) => {
                    return self.branches.close();
                }
                ["subdir", "(", below, ")"] if !below.starts_with(['.', '/']) => {
                    self.read(&dir.join(below), depth + 1)
                }
                ["error", "(", ..] if self.branches.count() == Some(true) => {
                    self.guess.needs.libraries.extend(self.missed());
                }
                _ => self.note(&words, dir),
            }
        }
    }

    fn note(&mut self, words: &[&str], dir: &Path) {
        if let [name, "=", rest @ ..] = words {
            let value = self.value(rest).or_else(|| Some(self.holds(rest)?.to_string()));
            match value.filter(|_| self.branches.count() == Some(true)) {
                Some(value) => self.values.insert(name.to_string(), value),
                None => self.values.remove(*name),
            };
        }
        for at in 0..words.len() {
            let call = &words[at..];
            let is_required =
                || argument(call, "required").is_none_or(|it| self.holds(it) == Some(true));
            let wanted = match call {
                ["dependency", "(", name, ..] if !BUILT_IN.contains(name) => {
                    vec![Wanted::PkgConfig(name.to_string()), Wanted::CMake(name.to_string())]
                }
                ["find_library", "(", name, ..] => vec![Wanted::Library(name.to_string())],
                // A tool for documents is large, so it takes a branch that surely counts.
                ["find_program", "(", name, ..]
                    if self.branches.count() == Some(true) && is_required() =>
                {
                    self.require_program(dir, name, call);
                    continue;
                }
                _ => continue,
            };
            if is_required() {
                self.guess.needs.libraries.insert(wanted);
            } else if let [name, "=", ..] = words {
                self.sought.insert(name.to_string(), wanted);
            }
        }
    }

    fn require_program(&mut self, dir: &Path, name: &str, call: &[&str]) {
        let project = self.guess.key(dir);
        let around = self.branches.words().flatten().map(String::as_str);
        let mut switches =
            around.chain(call.iter().copied()).filter(|it| draft::switches_documents(it, &project));
        let found = switches
            .find_map(|option| Some((option, self.values.get(&format!("option {option}"))?)));
        match found {
            Some((option, on)) => self
                .guess
                .leave_out_documents(option, if on == "true" { "false" } else { "disabled" }),
            None => self.guess.needs.add_program(dir, name),
        }
    }

    /// The optional libraries that the innermost condition asks about.
    fn missed(&self) -> Vec<Vec<Wanted>> {
        let condition = self.branches.words().next().unwrap_or_default();
        condition.iter().filter_map(|it| self.sought.get(it)).cloned().collect()
    }

    fn value(&self, words: &[&str]) -> Option<String> {
        match words {
            [word @ ("true" | "false")] => Some(word.to_string()),
            ["get_option", "(", name, ")"] => self.values.get(&format!("option {name}")).cloned(),
            [name] => self.values.get(*name).cloned(),
            _ => None,
        }
    }

    fn holds(&self, words: &[&str]) -> Option<bool> {
        draft::holds(words, &|term| match term {
            [.., sign @ ("==" | "!="), it] if draft::names_another_system(it) => {
                Some(*sign == "!=")
            }
            [option @ .., ".", "allowed", "(", ")"] => Some(self.value(option)? != "disabled"),
            [option @ .., ".", state @ ("enabled" | "disabled" | "auto"), "(", ")"] => {
                Some(self.value(option)? == *state)
            }
            // What an optional library brings is optional too.
            [_, ".", "found", "(", ")"] => Some(false),
            _ => Some(["true", "enabled"].contains(&&*self.value(term)?)),
        })
    }
}

/// The words of the keyword argument `name`, in the call that `words` start with.
fn argument<'a>(words: &'a [&'a str], name: &str) -> Option<&'a [&'a str]> {
    let mut depth = 0;
    let mut parts = words.get(2..)?.split_inclusive(|word| {
        depth += nesting(word);
        depth < 0 || depth == 0 && *word == ","
    });
    loop {
        match parts.next()? {
            [key, ":", value @ .., _] if *key == name => return Some(value),
            [.., ","] => {}
            _ => return None,
        }
    }
}

fn nesting(word: &str) -> i32 {
    i32::from(["(", "[", "{"].contains(&word)) - i32::from([")", "]", "}"].contains(&word))
}

/// The words of each statement, with strings out of their quotes.
fn statements(text: &str) -> Vec<Vec<&str>> {
    let token = draft::pattern(r"(?s)#[^\n]*|'{3}.*?'{3}|'(?:\\.|[^'\\])*'|\w+|[=!+]=|\\\n|\n|\S");
    let (mut all, mut depth) = (vec![Vec::new()], 0);
    for word in
        token.find_iter(text).map(|it| it.as_str()).filter(|it| !it.starts_with(['#', '\\']))
    {
        depth += nesting(word);
        match all.last_mut() {
            Some(words) if word != "\n" => words.push(word.trim_matches('\'')),
            _ => all.extend((depth <= 0).then(Vec::new)),
        }
    }
    all
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeSet;

    use super::*;

    #[test]
    fn a_program_is_needed_if_it_is_surely_required_and_not_the_projects() {
        let dir = tempfile::tempdir().unwrap();
        let text = "find_program('kyua')\nfind_program('sed')\nfind_program('own')\nfind_program('no', required: false)\n\
            if unknown()\nfind_program('doxygen')\nendif\n";
        files::write(&dir.path().join(TOP_FILE), text).unwrap();
        files::write(&dir.path().join("own"), "").unwrap();
        assert!(guess(Request::at(dir.path(), false)).unwrap().needs.programs.iter().eq(["kyua"]));
    }

    #[test]
    fn only_what_a_default_build_cannot_do_without_is_needed() {
        let options = "option('on', type: 'boolean')\noption('maybe',\n type : 'feature', value : 'auto')\noption('tests', type: 'boolean', value: false)";
        let pieces = [
            ("dependency('threads') # cc.find_library('no')\n", ""),
            (
                "x = [cc.find_library('a'), cc.find_library('no', dirs: [f(1, 2)],\n required : false)]\r\n",
                "a",
            ),
            (
                "if get_option('on') and host_machine.system() != 'windows'\ncc.find_library('b')\nelse\ncc.find_library('no')\nendif\n",
                "b",
            ),
            (
                "y = get_option('maybe')\ncc.find_library('no', required: y)\nif y.enabled()\ncc.find_library('no')\nendif\n",
                "",
            ),
            ("cc.find_library('c', required: get_option('tests'))\n", "c"),
            (
                "d = cc.find_library('d', required: false)\nif not d.found()\nerror('no d')\nendif\n",
                "d",
            ),
            (
                "n = cc.find_library('no', required: false)\nif n.found()\nerror('not with n')\nendif\n",
                "",
            ),
        ];
        let (mut random, dir) = (fastrand::Rng::with_seed(25), tempfile::tempdir().unwrap());
        files::write(&dir.path().join("meson.options"), options).unwrap();
        for _ in 0..40 {
            let chosen = Vec::from_iter((0..4).map(|_| pieces[random.usize(..pieces.len())]));
            files::write(
                &dir.path().join(TOP_FILE),
                String::from_iter(chosen.iter().map(|it| it.0)),
            )
            .unwrap();
            let names = chosen.iter().map(|it| it.1).filter(|it| !it.is_empty());
            let guess = guess(Request::at(dir.path(), false)).unwrap();
            assert_eq!(
                guess.needs.libraries,
                BTreeSet::from_iter(names.map(|it| vec![Wanted::Library(it.to_owned())])),
                "{chosen:?}"
            );
            assert_eq!(guess.options, ["-Dtests=true"]);
        }
    }
}
