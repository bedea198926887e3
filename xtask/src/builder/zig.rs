//! zig as the C compiler and linker: any target and any glibc floor, on any host.

use std::path::Path;
use std::process::Command;

use anyhow::Result;

use super::c_tools::Commands;
use super::reads::Log;
use super::{Build, native_flag};
use crate::files;
use crate::process::{self, quote};
use crate::target::Arch;
use crate::tools::{Tool, rust};

/// Writes the script `zig` into `dir`, and returns the tools that call it.
pub fn commands(build: Build, dir: &Path, source_dir: Option<&Path>) -> Result<Commands> {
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
    })
}

/// `cargo VERB` for the target, through cargo-zigbuild, which adapts Rust's linker flags to zig.
pub fn cargo(build: Build, verb: &str, dir: &Path) -> Result<Command> {
    let zig = dir.join("zig");
    write_wrapper(build, &zig, None, &build.settings().cflags)?;
    let mut cargo = process::supervised(build.project.tools.get(Tool::CargoZigbuild)?.path);
    cargo
        .arg(if verb == "build" { "zigbuild" } else { verb })
        .arg(format!("--target={}{}", build.target.rust_triple(), floor_suffix(build)))
        .env("CARGO_ZIGBUILD_ZIG_PATH", zig)
        // For build scripts that compile for yet another target, such as eBPF.
        .env("ZIG", build.project.tools.get(Tool::Zig)?.path)
        .env("CARGO_ZIGBUILD_CACHE_DIR", dir.join("zigbuild"))
        // Otherwise a zig installed for the user's Python wins over ours.
        .env("CARGO_ZIGBUILD_PYTHON_PATH", "false");
    Ok(cargo)
}

fn floor_suffix(build: Build) -> String {
    build.glibc_floor().map(|floor| format!(".{floor}")).unwrap_or_default()
}

/// Flags that undo where zig's defaults differ from GCC's.
fn gcc_defaults(arch: Arch) -> String {
    // With any `-O`, zig defines NDEBUG, which silently removes a program's assertions. It also
    // warns of flags that it added itself, which `-Werror` makes fatal.
    let mut flags = "-UNDEBUG -Qunused-arguments".to_owned();
    if arch == Arch::X64 {
        // zig forbids 512-bit vectors even in a function that asks for them, to be chosen at run
        // time. Other code still keeps to the baseline.
        flags += " -Xclang -target-feature -Xclang +evex512";
    }
    flags
}

/// Writes a script that acts as `zig` but leaves no path of this machine in what it builds.
fn write_wrapper(
    build: Build,
    path: &Path,
    source_dir: Option<&Path>,
    cflags: &[String],
) -> Result<()> {
    let tools = &build.project.tools;
    let zig = tools.get(Tool::Zig)?;
    let runtimes = tools.cache.root().join(format!("zig-runtime-{}-{}", zig.version, build.target));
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
         run() {{ {notes}\n\"$zig\" \"$@\"; }}\n\
         objcopy() {{ {} \"$@\"; }}\n\
         compile() {{ verb=$1; shift; run \"$verb\" {} \"$@\" {}; }}\n\n{}\n{}",
        quote(&zig.path),
        quote(runtimes),
        quote(path.with_file_name("zig-cache")),
        process::join(rust::objcopy(tools)?),
        [gcc_defaults(build.target.arch), build.c_path_flags(source_dir), quote(headers)].join(" "),
        process::join(cflags),
        include_str!("zig_dialect.sh"),
        include_str!("zig_link.sh"),
    );
    files::write_script(path, &script)
}

#[cfg(test)]
mod tests {
    use std::fs;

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
