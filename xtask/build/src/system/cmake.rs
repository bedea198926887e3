//! CMake: the table `cmake`.

use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::Result;
use fs_err as fs;
use schemars::JsonSchema;
use serde::Deserialize;

use model::Tool;
use model::manifest::{Outcome, TestRecord};
use sys::{files, process};

use super::draft::{self, Guess};
use super::steps::Steps;
use super::tree::{PREFIX, Tree};
use crate::settings::Builder;
use crate::suite::{self, Ran, Suite};

/// A CMake build, in a private copy of the source for each target.
#[derive(Debug, Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields, expecting = "a table, which may be empty: `{}`")]
pub struct CMake {
    /// Arguments for `cmake`, such as "-DWITH_TLS=ON".
    options: Vec<String>,
}

/// Parts of the C library that projects look for as files.
const LIBC_PARTS: [&str; 6] = ["m", "dl", "rt", "pthread", "util", "resolv"];

/// A command of the CMake that is set up, or of those that it starts.
fn command(tree: &Tree, name: &str) -> Result<Command> {
    let mut command = tree.command(tree.tool(Tool::CMake)?.with_file_name(name))?;
    command.env("CMAKE_TOOLCHAIN_FILE", tree.scratch.join("toolchain.cmake"));
    Ok(command)
}

/// As the target's programs run here, this is no cross build, and leaves out nothing.
fn write_toolchain(tree: &Tree) -> Result<()> {
    let quoted = |path: &Path| format!("[==[{}]==]", path.display());
    let roots = [libc_root(tree)?, tree.scratch.clone()].map(|dir| quoted(&dir)).join(" ");
    let mut text = format!(
        "set(CMAKE_SYSTEM_NAME Linux)\nset(CMAKE_SYSTEM_PROCESSOR {})\nset(CMAKE_CROSSCOMPILING FALSE)\n",
        tree.build.target.arch.row().machine
    );
    text += &format!(
        "set(CMAKE_LIBRARY_ARCHITECTURE {})\nlist(APPEND CMAKE_FIND_ROOT_PATH {roots})\n",
        tree.build.target.gnu_triple()
    );
    for (kind, mode) in
        [("PROGRAM", "BOTH"), ("LIBRARY", "ONLY"), ("INCLUDE", "ONLY"), ("PACKAGE", "ONLY")]
    {
        text += &format!("set(CMAKE_FIND_ROOT_PATH_MODE_{kind} {mode})\n");
    }
    for (variable, name) in
        [("AR", "ar"), ("RANLIB", "ranlib"), ("STRIP", "strip"), ("OBJCOPY", "objcopy")]
    {
        text += &format!(
            "set(CMAKE_{variable} {} CACHE FILEPATH \"\")\n",
            quoted(&tree.c_tools.path(name))
        );
    }
    text += &format!(
        "set(CMAKE_MAKE_PROGRAM {} CACHE FILEPATH \"\")\n",
        quoted(&tree.tool(Tool::Ninja)?)
    );
    files::write(
        &tree.scratch.join("toolchain.cmake"),
        text.replace(
            "set(CMAKE_MAKE_PROGRAM",
            "if(CMAKE_GENERATOR MATCHES Ninja)\nset(CMAKE_MAKE_PROGRAM",
        ) + "endif()\n",
    )
}

/// A root in which `find_library` finds the compiler's own libraries. zig links them unasked, and has no files.
fn libc_root(tree: &Tree) -> Result<PathBuf> {
    let root = tree.scratch.join("libc");
    files::remove(&root)?;
    for name in LIBC_PARTS {
        let mut ask = tree.command(tree.c_tools.path("gcc"))?;
        ask.arg(format!("-print-file-name=lib{name}.so"));
        match process::read(ask).map(PathBuf::from) {
            Ok(real)
                if real.starts_with(tree.build.shop.tools.shelf.cache.root())
                    || real.is_absolute() && tree.build.settings.builder != Builder::Zig =>
            {
                files::symlink(&real, &root.join(format!("usr/lib/lib{name}.so")))?;
            }
            _ => files::write(&root.join(format!("usr/lib/lib{name}.a")), "!<arch>\n")?,
        }
    }
    Ok(root)
}

/// Stretches each `TIMEOUT "SECONDS"` in a file of tests.
fn stretched(tests: &str, factor: u64) -> String {
    const START: &str = " TIMEOUT \"";
    let mut parts = tests.split(START);
    let first = parts.next().unwrap_or_default().to_owned();
    parts.fold(first, |text, part| {
        let seconds = part
            .split_once('"')
            .and_then(|(number, rest)| Some((number.parse::<f64>().ok()?, rest)));
        text + START
            + &seconds.map_or(part.to_owned(), |(seconds, rest)| {
                format!("{}\"{rest}", seconds * factor as f64)
            })
    })
}

/// Reads a line such as `3/9 Test #3: zip ......***Failed  0.1 sec`.
fn result(line: &str) -> Option<TestRecord> {
    let (count, rest) = line.trim_start().split_once(' ')?;
    let (number, rest) = rest.strip_prefix("Test ")?.split_once(": ")?;
    let (name, verdict) =
        rest.rsplit_once(" ..").filter(|_| count.contains('/') && number.contains('#'))?;
    let verdict = verdict.trim_start_matches(['.', '*', ' ']);
    let outcome = match verdict.split(' ').next()? {
        "Passed" => Outcome::Passed,
        "Skipped" => Outcome::Skipped,
        _ if verdict.contains("(Disabled)") => Outcome::Skipped,
        _ => Outcome::Failed,
    };
    Some(TestRecord::new(name, outcome))
}

impl Steps for CMake {
    const NAME: &str = "CMake";
    const KEY: &str = "cmake";
    const MARKERS: &[&str] = &["CMakeLists.txt"];

    fn tools(&self) -> Vec<Tool> {
        vec![Tool::CMake, Tool::Ninja]
    }

    fn build(&self, tree: &Tree) -> Result<PathBuf> {
        write_toolchain(tree)?;
        let mut configure = command(tree, "cmake")?;
        configure.args(["-GNinja", "-S.", "-B"]).arg(tree.objects());
        configure.args([
            "-DCMAKE_BUILD_TYPE=Release",
            "-DCMAKE_INSTALL_LIBDIR:STRING=lib",
            "-DCMAKE_INSTALL_RPATH=$ORIGIN/../lib",
            "--no-warn-unused-cli",
        ]);
        configure
            .arg(format!("-DCMAKE_INSTALL_PREFIX={PREFIX}"))
            .args(tree.is_static().then_some("-DBUILD_SHARED_LIBS=OFF"));
        tree.run(configure.args(&self.options))?;
        tree.run(
            command(tree, "cmake")?
                .arg("--build")
                .arg(tree.objects())
                .arg(format!("-j{}", tree.build.shop.width)),
        )?;
        for file in files::list(&tree.objects(), |_| true)?
            .iter()
            .filter(|it| it.ends_with("CTestTestfile.cmake"))
        {
            files::write(
                file,
                stretched(&fs::read_to_string(file)?, suite::patience(tree.build.target)),
            )?;
        }
        Ok(tree.objects())
    }

    fn install(&self, tree: &Tree) -> Result<()> {
        tree.run(
            command(tree, "cmake")?
                .arg("--install")
                .arg(tree.objects())
                .env("DESTDIR", tree.staging()),
        )
    }

    fn test_folder(&self, tree: &Tree) -> PathBuf {
        tree.objects()
    }

    fn test(&self, tree: &Tree, suite: &Suite) -> Result<Ran> {
        let (mut ctest, results) = (command(tree, "ctest")?, tree.scratch.join("ctest.log"));
        files::remove(&results)?;
        ctest.arg("--test-dir").arg(tree.objects()).arg("--output-log").arg(&results);
        ctest.args([
            "--output-on-failure",
            "--max-width",
            "1000",
            &format!("-j{}", tree.build.shop.width),
        ]);
        ctest.args(suite.skip_pattern().iter().flat_map(|pattern| ["--exclude-regex", pattern]));
        let succeeded = tree.test(&ctest, suite)?;
        Ok(Ran {
            succeeded,
            tests: files::read_text(&results)
                .unwrap_or_default()
                .lines()
                .filter_map(result)
                .collect(),
        })
    }

    fn draft(dir: &Path, _: &Path) -> Result<String> {
        let text = draft::texts(dir, |name| name == "CMakeLists.txt" || name.ends_with(".cmake"))?;
        let has_suite = ["add_test", "gtest_discover_tests", "catch_discover_tests"]
            .iter()
            .any(|it| draft::arguments(&text, it).is_some());
        Ok(Guess { has_suite, ..draft::project(&text) }.product(dir, Self::KEY))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn any_name_and_verdict_come_back_from_a_line_of_ctest() {
        let mut random = fastrand::Rng::with_seed(17);
        let verdicts = [
            ("   Passed", Outcome::Passed),
            ("***Failed", Outcome::Failed),
            ("***Timeout", Outcome::Failed),
            ("***Not Run (Disabled)", Outcome::Skipped),
            ("***Not Run", Outcome::Failed),
            ("***Skipped", Outcome::Skipped),
        ];
        for _ in 0..300 {
            let name = String::from_iter(
                (0..random.usize(1..6))
                    .map(|_| ["a", ": b", "/0", ".x", " Passed!"][random.usize(..5)]),
            );
            let (word, outcome) = verdicts[random.usize(..verdicts.len())];
            let line = format!(
                " 1/12 Test  #3: {name} {}{word}    0.01 sec",
                ".".repeat(random.usize(2..9))
            );
            assert_eq!(result(&line), Some(TestRecord::new(&name, outcome)), "{line}");
            assert_eq!(result(&format!("      Start  3: {name}")), None);
        }
    }

    #[test]
    fn only_time_limits_are_stretched() {
        let tests = r#"set(a PROPERTIES TIMEOUT "1.5" COST "2") set(b PROPERTIES TIMEOUT "${x}")"#;
        assert_eq!(stretched(tests, 10), tests.replace("1.5", "15"));
    }
}
