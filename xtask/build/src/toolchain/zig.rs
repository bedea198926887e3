//! zig as the C compiler and linker: any target and any glibc floor, on any host.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use anyhow::Result;
use fs_err as fs;

use model::{Component, Libc, Target, Tool};
use sys::process::{self, quote};
use sys::{Cache, files};
use tools::Tools;

use super::interface::{Commands, Toolchain};
use super::native_flag;
use crate::order::Build;
use crate::reads::Log;

/// With any `-O`, zig defines NDEBUG, which silently removes a program's assertions. It also warns of
/// flags that it added itself, which `-Werror` makes fatal, and refuses `__DATE__`.
const GCC_DEFAULTS: &str = "-UNDEBUG -Qunused-arguments -Wno-date-time";

/// Like GCC, it then tells the audit each object's CPU. [`native_flag::guard`] sets the variable.
const RECORD_CPU: &str = r#"${cpu:+-Xclang -dwarf-debug-flags -Xclang "$cpu"}"#;

pub struct Zig;

impl Toolchain for Zig {
    fn commands(&self, build: Build, dir: &Path, source_dir: Option<&Path>) -> Result<Commands> {
        write_wrapper(build, &dir.join("zig"), source_dir, &[])?;
        let (zig, target) = (quote(dir.join("zig")), build.target);
        // Left to itself, zig adds a sanitizer to any build without `-O`.
        let flags = format!(
            "-target {}{} -mcpu={} -fno-sanitize=undefined",
            target.gnu_triple(),
            floor_suffix(build),
            target.arch.row().zig_cpu
        );
        Ok(Commands {
            // zig passes a question about itself to Clang, which knows no glibc floor.
            for_questions: format!("-target {}", target.gnu_triple()),
            cc: format!("{zig} cc {flags}"),
            cxx: format!("{zig} c++ {flags}"),
            ar: format!("{zig} ar"),
            ranlib: format!("{zig} ranlib"),
            others: Vec::new(),
        })
    }

    fn runtime(
        &self,
        tools: &Tools,
        libcs: &BTreeSet<Libc>,
        unwinds: bool,
    ) -> Result<Vec<Component>> {
        let zig = tools.get(Tool::Zig)?;
        // One from `PATH` may be a link, or lie in `bin/` as distributions have it.
        let program = zig.path.canonicalize()?;
        let read = |path: &str| {
            let packaged = match path.strip_prefix("lib/") {
                Some(rest) => format!("../lib/zig/{rest}"),
                None => format!("../share/licenses/zig/{path}"),
            };
            [path, &packaged]
                .into_iter()
                .find_map(|it| files::read_text(&program.with_file_name(it)))
        };
        let bundled = format!("zig-{}", zig.version);
        let mut components =
            vec![Component::runtime("zig-compiler-rt", &zig.version, "MIT", read("LICENSE"))];
        if libcs.contains(&Libc::Musl) {
            // Scanners match advisories by musl's own version.
            let header = read("lib/libc/musl/src/internal/version.h").unwrap_or_default();
            let version = header.split('"').nth(1).unwrap_or(&bundled);
            let musl = Component::runtime("musl", version, "MIT", read("lib/libc/musl/COPYRIGHT"));
            components.push(Component { only_on: Some(Libc::Musl), ..musl });
        }
        if unwinds {
            let (license, text) =
                ("Apache-2.0 WITH LLVM-exception", read("lib/libunwind/LICENSE.TXT"));
            components.push(Component::runtime("llvm-libunwind", &bundled, license, text));
        }
        Ok(components)
    }
}

pub fn floor_suffix(build: Build) -> String {
    build.glibc_floor.map(|floor| format!(".{floor}")).unwrap_or_default()
}

/// Where zig keeps what it builds for `target`. Its parsed library, in `z`, is the same for all.
fn runtime_folder(cache: &Cache, version: &str, target: Target) -> Result<PathBuf> {
    let (dir, shared) = (
        cache.root().join(format!("zig-runtime-{version}-{target}")),
        format!("zig-parsed-{version}"),
    );
    let link = dir.join("z");
    if !link.exists() {
        let _lock = cache.lock(&shared)?;
        fs::create_dir_all(cache.root().join(&shared))?;
        if link.symlink_metadata().is_err() {
            files::symlink(&Path::new("..").join(shared), &link)?;
        }
    }
    Ok(dir)
}

/// Writes a script that acts as `zig` but leaves no path of this machine in what it builds.
pub fn write_wrapper(
    build: Build,
    path: &Path,
    source_dir: Option<&Path>,
    cflags: &[String],
) -> Result<()> {
    let tools = build.shop.tools;
    let zig = tools.get(Tool::Zig)?;
    let runtimes = runtime_folder(&tools.shelf.cache, &zig.version, build.target)?;
    // zig names its headers by their real path, which a link or `PATH` can put outside the cache.
    let headers = format!(
        "-ffile-prefix-map={}=/tierone-cache/ziglang-{}/ziglang/lib",
        zig.path.canonicalize()?.with_file_name("lib").display(),
        zig.version
    );
    let log = Log::in_dir(path.parent().unwrap_or(path));
    let notes = [native_flag::guard(), log.note_arguments(), log.for_clang()].join("\n");
    let script = format!(
        "#!/bin/sh\nzig={}\nexport ZIG_GLOBAL_CACHE_DIR={} ZIG_LOCAL_CACHE_DIR={}\n\
         run() {{ {notes}\n\"$zig\" \"$@\" {RECORD_CPU}; }}\n\
         objcopy() {{ {} \"$@\"; }}\n\
         compile() {{ verb=$1; shift; run \"$verb\" {} \"$@\" {}; }}\n\n{}\n{}",
        quote(&zig.path),
        quote(runtimes),
        quote(path.with_file_name("zig-cache")),
        process::join(tools.objcopy()?),
        [
            GCC_DEFAULTS,
            build.target.arch.row().zig_flags,
            &build.c_path_flags(source_dir),
            &quote(headers)
        ]
        .join(" "),
        process::join(cflags),
        include_str!("zig_dialect.sh"),
        include_str!("zig_link.sh"),
    );
    files::write_script(path, &script)
}

#[cfg(test)]
mod tests {
    use std::process::Command;

    use super::*;

    #[test]
    fn a_piece_that_appears_in_a_searched_folder_is_stripped_and_linked_again() {
        let dir = tempfile::tempdir().unwrap();
        let (cache, script) = (dir.path(), dir.path().join("zig"));
        let stand_ins = r#"#!/bin/sh
            ZIG_GLOBAL_CACHE_DIR=.
            objcopy() { echo stripped >"$3"; }
            compile() { cat o/one/*.a 2>/dev/null || echo nothing; }
        "#;
        files::write_script(&script, &[stand_ins, include_str!("zig_link.sh")].concat()).unwrap();
        let link = || {
            let output = Command::new("sh").arg(&script).arg("cc").current_dir(cache).output();
            String::from_utf8(output.unwrap().stdout).unwrap()
        };
        fs::create_dir_all(cache.join("o/one")).unwrap();
        link();
        assert_eq!(link(), "nothing\n");

        fs::write(cache.join("o/one/libc.a"), "with paths\n").unwrap();
        assert_eq!(link(), "with paths\nstripped\n");
        link();
        assert_eq!(link(), "stripped\n");
    }
}
