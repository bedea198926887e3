//! CMake: the table `cmake`.

mod ctest;
mod script;
mod starter;

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::Result;
use fs_err as fs;
use schemars::JsonSchema;
use serde::Deserialize;

use model::Tool;
use model::manifest::TestRecord;
use model::suite::{Ran, Suite, Test};
use sys::{files, process};

use crate::packages::Packages;
use crate::settings::Builder;
use crate::system::draft::{self, Guess, Request};
use crate::system::steps::Steps;
use crate::system::tree::{PREFIX, Tree};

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

fn list_as_json(tree: &Tree) -> Result<Vec<u8>> {
    tree.ask(
        command(tree, "ctest")?.arg("--test-dir").arg(tree.objects()).arg("--show-only=json-v1"),
    )
}

/// Builds those that `EXCLUDE_FROM_ALL` leaves to a target such as `check`.
fn build_test_programs(tree: &Tree) -> Result<()> {
    let objects = tree.objects();
    let shown =
        tree.ask(command(tree, "ctest")?.arg("--test-dir").arg(&objects).arg("--show-only"))?;
    let shown = String::from_utf8_lossy(&shown);
    let ninja = || {
        let mut ninja = tree.command(tree.tool(Tool::Ninja)?)?;
        ninja.arg("-C").arg(&objects);
        anyhow::Ok(ninja)
    };
    let targets = String::from_utf8(tree.ask(ninja()?.args(["-t", "targets", "all"]))?)?;
    let targets =
        BTreeSet::from_iter(targets.lines().filter_map(|line| Some(line.rsplit_once(": ")?.0)));
    let missed = shown.lines().filter_map(|line| line.strip_prefix("Could not find executable "));
    let missed =
        missed.filter_map(|it| Path::new(it).strip_prefix(&objects).map_or(Some(it), Path::to_str));
    let wanted = BTreeSet::from_iter(missed.filter(|it| targets.contains(it)));
    if !wanted.is_empty() {
        let mut ninja = ninja()?;
        ninja.arg(format!("-j{}", tree.build.shop.width)).args(["-k0", "--"]).args(wanted);
        // The test of a program that does not compile fails by itself, unless it is left out.
        let _ = tree.run(&ninja);
    }
    Ok(())
}

/// As the target's programs run here, this is no cross build, and leaves out nothing.
fn write_toolchain(tree: &Tree) -> Result<()> {
    let quoted = |path: &Path| script::quoted(&path.to_string_lossy());
    let own = [libc_root(tree)?, tree.scratch.clone()];
    let roots = tree.build.uses.iter().map(PathBuf::as_path).chain(tree.c_tools.root());
    let roots = Vec::from_iter(roots.chain(own.iter().map(PathBuf::as_path)).map(quoted)).join(" ");
    let mut text = format!(
        "set(CMAKE_SYSTEM_NAME Linux)\nset(CMAKE_SYSTEM_PROCESSOR {})\nset(CMAKE_CROSSCOMPILING FALSE)\n",
        tree.build.target.arch.row().machine
    );
    text += &format!(
        "set(CMAKE_LIBRARY_ARCHITECTURE {})\nlist(APPEND CMAKE_FIND_ROOT_PATH {roots})\n",
        tree.build.target.gnu_triple()
    );
    // A target's package may hold a program too, but a build means the host's.
    for (kind, mode) in
        [("PROGRAM", "NEVER"), ("LIBRARY", "ONLY"), ("INCLUDE", "ONLY"), ("PACKAGE", "ONLY")]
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
        "if(CMAKE_GENERATOR MATCHES Ninja)\nset(CMAKE_MAKE_PROGRAM {} CACHE FILEPATH \"\")\nendif()\n",
        quoted(&tree.tool(Tool::Ninja)?)
    );
    files::write(&tree.scratch.join("toolchain.cmake"), text)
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

/// Many projects have switches of their own beside CMake's, such as `ENABLE_SHARED`.
fn static_options(source: &Path) -> Vec<String> {
    let text = files::read_text(&source.join("CMakeLists.txt")).unwrap_or_default();
    let switch =
        draft::pattern(r"(?i)option\s*\(\s*(\w*(?:BUILD|ENABLE)_(SHARED|STATIC)(?:_LIBS?)?)\s");
    let value = |kind: &str| if kind.eq_ignore_ascii_case("static") { "ON" } else { "OFF" };
    let own = switch.captures_iter(&text).map(|it| format!("-D{}={}", &it[1], value(&it[2])));
    own.chain(["-DBUILD_SHARED_LIBS=OFF".to_owned()]).collect()
}

/// Lets source that `host-packages` bring, such as GoogleTest's, stand in for a submodule that is empty
/// or for a download. Returns the options for that.
fn lend_sources(tree: &Tree) -> Result<Vec<String>> {
    let Some(dir) = Packages::of(tree.build)?.sources() else { return Ok(Vec::new()) };
    let mut options = Vec::new();
    for name in files::names_in(&dir) {
        let is_place =
            |it: &PathBuf| it.ends_with(&name) && it.is_dir() && files::names_in(it).is_empty();
        let all =
            walkdir::WalkDir::new(&tree.source).into_iter().flatten().map(|it| it.into_path());
        for place in Vec::from_iter(all.filter(is_place)) {
            files::copy_whole(&dir.join(&name), &place)?;
        }
        options.push(format!(
            "-DFETCHCONTENT_SOURCE_DIR_{}={}",
            name.to_uppercase(),
            dir.join(&name).display()
        ));
    }
    Ok(options)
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
        configure.arg(format!("-DCMAKE_INSTALL_PREFIX={PREFIX}"));
        if tree.is_static() {
            configure.args(static_options(&tree.source));
        }
        tree.run(configure.args(lend_sources(tree)?).args(&self.options))?;
        tree.run(
            command(tree, "cmake")?
                .arg("--build")
                .arg(tree.objects())
                .arg(format!("-j{}", tree.build.shop.width)),
        )?;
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

    /// CTest has no option that stretches limits, but the last word on a test's counts.
    fn prepare_tests(&self, tree: &Tree, factor: u64) -> Result<()> {
        const OURS: &str = "# Tierone's limits\n";
        let top = tree.objects().join("CTestTestfile.cmake");
        let Ok(text) = fs::read_to_string(&top) else { return Ok(()) };
        let own = text.split_once(OURS).map_or(&*text, |(own, _)| own);
        files::write(&top, own)?;
        let listed = list_as_json(tree)?;
        if ctest::lacks_a_program(&listed)? {
            build_test_programs(tree)?;
        }
        files::write(&top, format!("{own}{OURS}{}", ctest::stretching(&listed, factor)?))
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
        // Or else `include(CTest)` gives each test 25 minutes, whatever it runs on.
        ctest.arg("--timeout").arg(suite.time_limit(tree.build.target).as_secs().to_string());
        ctest.args(suite.skip_pattern().iter().flat_map(|pattern| ["--exclude-regex", pattern]));
        let succeeded = tree.test(&ctest, suite)?;
        Ok(Ran {
            succeeded,
            tests: files::read_text(&results)
                .unwrap_or_default()
                .lines()
                .filter_map(ctest::result)
                .collect(),
        })
    }

    fn list_tests(&self, tree: &Tree, _: &Suite) -> Result<(Vec<Test>, Vec<TestRecord>)> {
        ctest::listed(&list_as_json(tree)?)
    }

    fn draft(request: Request, _: &Path) -> Result<Guess> {
        starter::guess(request)
    }
}
