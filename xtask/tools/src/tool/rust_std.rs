//! Each target's Rust standard library: from rustup, or built once from `rust-src`.
//!
//! The tool's path is the sysroot that holds it.

use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result, ensure};
use cargo_metadata::Message;
use fs_err as fs;
use memchr::memmem;
use xshell::cmd;

use model::Target;
use sys::{env, files, process};

use super::rust;
use crate::packages::conda;
use crate::rustc::{Rust, cargo_home};
use crate::shelf::{Installed, Shelf, Status};

pub fn status(shelf: &Shelf, target: Target) -> Status {
    let Ok(rust) = shelf.rust() else {
        return rust::status(shelf);
    };
    if let Some(ready) =
        in_toolchain(shelf, rust, target).or_else(|| shelf.cached(&entry(rust, target), ""))
    {
        Status::Ready(ready)
    } else if may_ask_rustup(shelf) {
        Status::Installable("rustup, or else rust-src".to_owned())
    } else if local_source(shelf, rust).is_some() || conda::available() {
        Status::Installable("rust-src".to_owned())
    } else {
        Status::Missing {
            cause: "it is built from rust-src, which is not installed, and micromamba is not on PATH to fetch it".to_owned(),
            remedy: "rustup component add rust-src".to_owned(),
        }
    }
}

pub fn install(shelf: &Shelf, target: Target) -> Result<Installed> {
    let rust = shelf.rust()?;
    let triple = target.rust_triple();
    if may_ask_rustup(shelf) {
        // rustup does not lock its own folders.
        let _lock = shelf.cache.lock("rustup")?;
        let shell = process::shell(&shelf.project)?;
        if process::run_logged(
            cmd!(shell, "rustup target add {triple}"),
            &shelf.cache.log("rustup"),
        )
        .is_ok()
            && let Some(ready) = in_toolchain(shelf, rust, target)
        {
            return Ok(ready);
        }
    }
    let built = shelf.fill(&entry(rust, target), "", |dir, log| {
        build(shelf, rust, &triple, dir, log)?;
        Ok(format!("{} from rust-src", rust.release))
    });
    built.with_context(|| match shelf.builds_std_from_source {
        false => {
            format!("cannot set up the standard library; run `rustup target add {triple}`")
        }
        true => "cannot build the standard library; run `rustup component add rust-src`".to_owned(),
    })
}

fn entry(rust: &Rust, target: Target) -> String {
    format!("std-{}-{}-{target}", rust.release, rust.commit.get(..9).unwrap_or("local"))
}

fn may_ask_rustup(shelf: &Shelf) -> bool {
    !shelf.builds_std_from_source && process::which("rustup").is_some()
}

/// The host's own library is part of the compiler, so both routes use it.
fn in_toolchain(shelf: &Shelf, rust: &Rust, target: Target) -> Option<Installed> {
    let triple = target.rust_triple();
    let wanted = !shelf.builds_std_from_source || triple == rust.host;
    let mut libraries =
        fs::read_dir(rust.sysroot.join("lib/rustlib").join(triple).join("lib")).ok()?.flatten();
    let present = libraries.any(|file| file.file_name().to_string_lossy().starts_with("libstd-"));
    (wanted && present)
        .then(|| Installed { path: rust.sysroot.clone(), version: rust.release.clone() })
}

const LIBRARY_IN_PACKAGE: &str = "lib/rustlib/src/rust/library";

fn source_entry(rust: &Rust) -> String {
    format!("rust-src-{}", rust.release)
}

fn local_source(shelf: &Shelf, rust: &Rust) -> Option<PathBuf> {
    let installed = Some(rust.source_dir().join("library")).filter(|library| library.exists());
    installed.or_else(|| Some(shelf.cached(&source_entry(rust), LIBRARY_IN_PACKAGE)?.path))
}

fn source(shelf: &Shelf, rust: &Rust) -> Result<PathBuf> {
    if let Some(library) = local_source(shelf, rust) {
        return Ok(library);
    }
    let fetch =
        |dir: &Path, log: &Path| conda::unpack(&shelf.cache, "rust-src", &rust.release, dir, log);
    Ok(shelf.fill(&source_entry(rust), LIBRARY_IN_PACKAGE, fetch)?.path)
}

/// Builds the library's own workspace, as Rust's release process does, and keeps the rlibs.
fn build(shelf: &Shelf, rust: &Rust, triple: &str, sysroot: &Path, log: &Path) -> Result<()> {
    let (source, work) = (source(shelf, rust)?, sysroot.join("build"));
    files::copy_all(&source, &files::list(&source, |_| true)?, &work.join("library"))?;
    // The shared `libstd` would need a linker for the target, and no release uses it.
    let manifest = work.join("library/std/Cargo.toml");
    files::write(
        &manifest,
        fs::read_to_string(&manifest)?.replace("[\"dylib\", \"rlib\"]", "[\"rlib\"]"),
    )?;

    let flags = [
        "-Zforce-unstable-if-unmarked".to_owned(),
        "-Cembed-bitcode=yes".to_owned(),
        format!("--remap-path-prefix={}=/cargo", cargo_home().display()),
        format!("--remap-path-prefix={}={}", work.display(), rust.virtual_source_dir()),
    ];
    let mut cargo = Command::new("cargo");
    for (name, _) in env::starting_with("CARGO_PROFILE_") {
        cargo.env_remove(name);
    }
    cargo
        .args([
            "build",
            "--release",
            "--locked",
            "--message-format=json-render-diagnostics",
            "--package=sysroot",
            "--features=backtrace,panic-unwind",
        ])
        .args(["--target", triple, "--target-dir=target", "--manifest-path=library/Cargo.toml"])
        .current_dir(&work)
        // Outside the project, its flags stay out of this shared library; its toolchain must not.
        .env("RUSTC", rust.sysroot.join("bin/rustc"))
        .env("RUSTC_BOOTSTRAP", "1")
        .env("__CARGO_DEFAULT_LIB_METADATA", "tierone")
        .env("CARGO_PROFILE_RELEASE_DEBUG", "limited")
        .env("CARGO_BUILD_BUILD_DIR", work.join("target"))
        .env("CARGO_ENCODED_RUSTFLAGS", flags.join("\x1f"));
    let messages = process::output_logged(&mut cargo, log)?;

    copy_libraries(&messages, &sysroot.join("lib/rustlib").join(triple).join("lib"))?;
    files::remove(&work)
}

/// Copies what rustc needs of the crates in Cargo's messages: each rlib, and its metadata if that
/// lies apart.
fn copy_libraries(messages: &[u8], to: &Path) -> Result<()> {
    for message in Message::parse_stream(messages) {
        let Message::CompilerArtifact(artifact) = message? else {
            continue;
        };
        let file = |kind| artifact.filenames.iter().find(|it| it.extension() == Some(kind));
        let Some(rlib) = file("rlib") else {
            continue;
        };
        // rustc pairs the two by name, and Cargo renames the rlib of the package that was asked for.
        let place = to.join(file("rmeta").unwrap_or(rlib).file_name().unwrap_or_default());
        files::copy(rlib.as_ref(), &place.with_extension("rlib"))?;
        if let Some(metadata) = file("rmeta")
            && memmem::find(&fs::read(rlib)?, &fs::read(metadata)?).is_none()
        {
            files::copy(metadata.as_ref(), &place)?;
        }
    }
    ensure!(to.exists(), "Cargo named no library that it built");
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn rustc_can_use_the_files_of_any_layout() {
        let dir = tempfile::tempdir().unwrap();
        let write = |name: &str, text: &str| files::write(&dir.path().join(name), text).unwrap();
        let package = |name| format!("[package]\nname = '{name}'\nedition = '2021'\n");
        write("Cargo.toml", &(package("top") + "[dependencies]\nlow.path = 'low'\n[workspace]"));
        write("src/lib.rs", "pub use low::ANSWER;");
        write("low/Cargo.toml", &package("low"));
        write("low/src/lib.rs", "pub const ANSWER: u8 = 42;");
        write("user.rs", "extern crate top; const _: () = assert!(top::ANSWER == 42);");
        for (new_layout, apart) in [(false, false), (true, false), (true, true)] {
            let mut cargo = Command::new("cargo");
            cargo
                .args(["build", "--message-format=json", "--target-dir=target"])
                .current_dir(&dir)
                .env("RUSTC_BOOTSTRAP", "1")
                .env("CARGO_UNSTABLE_BUILD_DIR_NEW_LAYOUT", new_layout.to_string())
                .env("CARGO_UNSTABLE_NO_EMBED_METADATA", apart.to_string());
            let libraries = dir.path().join("lib");
            files::remove(&libraries).unwrap();
            copy_libraries(&process::read_bytes(cargo).unwrap(), &libraries).unwrap();
            files::remove(&dir.path().join("target")).unwrap();
            let mut rustc = Command::new("rustc");
            rustc.args(["--crate-type=lib", "-Llib", "user.rs"]).current_dir(&dir);
            process::read(rustc).unwrap();
        }
    }
}
