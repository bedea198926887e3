//! Each target's Rust standard library: from rustup, or built once from `rust-src`.
//!
//! The tool's path is the sysroot that holds it.

use std::path::{Path, PathBuf};
use std::{env, fs};

use anyhow::{Context, Result, ensure};
use cargo_metadata::Message;
use memchr::memmem;

use super::rust::{Rust, cargo_home};
use super::{Installed, Status, Tools, conda};
use crate::mistake::{Mistake, suggest};
use crate::target::Target;
use crate::{files, process};

#[derive(Clone, Copy, PartialEq)]
pub enum StdRoute {
    Auto,
    Source,
}

impl StdRoute {
    pub fn from_environment() -> Result<StdRoute, Mistake> {
        match env::var("TIERONE_STD").unwrap_or_default().trim().to_lowercase().as_str() {
            "" | "auto" => Ok(StdRoute::Auto),
            "source" => Ok(StdRoute::Source),
            other => Err(Mistake(format!(
                "TIERONE_STD is `{other}`; {}",
                suggest(other, ["auto", "source"])
            ))),
        }
    }
}

pub fn status(tools: &Tools, target: Target) -> Status {
    let Ok(rust) = tools.rust() else {
        return super::rust::status(tools);
    };
    if let Some(ready) =
        in_toolchain(tools, rust, target).or_else(|| tools.cached(&entry(rust, target), ""))
    {
        Status::Ready(ready)
    } else if may_ask_rustup(tools) {
        Status::Installable("rustup, or else rust-src".to_owned())
    } else if local_source(tools, rust).is_some() || conda::available() {
        Status::Installable("rust-src".to_owned())
    } else {
        Status::Missing {
            cause: "it is built from rust-src, which is not installed, and micromamba is not on PATH to fetch it".to_owned(),
            remedy: "rustup component add rust-src".to_owned(),
        }
    }
}

pub fn install(tools: &Tools, target: Target) -> Result<Installed> {
    let rust = tools.rust()?;
    let triple = target.rust_triple();
    if may_ask_rustup(tools) {
        // rustup does not lock its own folders.
        let _lock = tools.cache.lock("rustup")?;
        let mut rustup = process::supervised("rustup");
        rustup.args(["target", "add", &triple]).current_dir(&tools.project);
        if process::run_logged(&mut rustup, &tools.cache.log("rustup")).is_ok()
            && let Some(ready) = in_toolchain(tools, rust, target)
        {
            return Ok(ready);
        }
    }
    let built = tools.fill(&entry(rust, target), "", |dir, log| {
        build(tools, rust, &triple, dir, log)?;
        Ok(format!("{} from rust-src", rust.release))
    });
    built.with_context(|| match tools.std_route {
        StdRoute::Auto => {
            format!("cannot set up the standard library; run `rustup target add {triple}`")
        }
        StdRoute::Source => {
            "cannot build the standard library; run `rustup component add rust-src`".to_owned()
        }
    })
}

fn entry(rust: &Rust, target: Target) -> String {
    format!("std-{}-{}-{target}", rust.release, rust.commit.get(..9).unwrap_or("local"))
}

fn may_ask_rustup(tools: &Tools) -> bool {
    tools.std_route == StdRoute::Auto && process::which("rustup").is_some()
}

/// The host's own library is part of the compiler, so both routes use it.
fn in_toolchain(tools: &Tools, rust: &Rust, target: Target) -> Option<Installed> {
    let triple = target.rust_triple();
    let wanted = tools.std_route == StdRoute::Auto || triple == rust.host;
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

fn local_source(tools: &Tools, rust: &Rust) -> Option<PathBuf> {
    let installed = Some(rust.source_dir().join("library")).filter(|library| library.exists());
    installed.or_else(|| Some(tools.cached(&source_entry(rust), LIBRARY_IN_PACKAGE)?.path))
}

fn source(tools: &Tools, rust: &Rust) -> Result<PathBuf> {
    if let Some(library) = local_source(tools, rust) {
        return Ok(library);
    }
    let fetch =
        |dir: &Path, log: &Path| conda::unpack(&tools.cache, "rust-src", &rust.release, dir, log);
    Ok(tools.fill(&source_entry(rust), LIBRARY_IN_PACKAGE, fetch)?.path)
}

/// Builds the library's own workspace, as Rust's release process does, and keeps the rlibs.
fn build(tools: &Tools, rust: &Rust, triple: &str, sysroot: &Path, log: &Path) -> Result<()> {
    let (source, work) = (source(tools, rust)?, sysroot.join("build"));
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
    let mut cargo = process::supervised("cargo");
    for (name, _) in
        env::vars_os().filter(|(name, _)| name.to_string_lossy().starts_with("CARGO_PROFILE_"))
    {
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
            let mut cargo = process::command("cargo");
            cargo
                .args(["build", "--message-format=json", "--target-dir=target"])
                .current_dir(&dir)
                .env("RUSTC_BOOTSTRAP", "1")
                .env("CARGO_UNSTABLE_BUILD_DIR_NEW_LAYOUT", new_layout.to_string())
                .env("CARGO_UNSTABLE_NO_EMBED_METADATA", apart.to_string());
            let libraries = dir.path().join("lib");
            files::remove(&libraries).unwrap();
            copy_libraries(process::output(&mut cargo).unwrap().as_bytes(), &libraries).unwrap();
            files::remove(&dir.path().join("target")).unwrap();
            let mut rustc = process::command("rustc");
            rustc.args(["--crate-type=lib", "-Llib", "user.rs"]).current_dir(&dir);
            process::output(&mut rustc).unwrap();
        }
    }
}
