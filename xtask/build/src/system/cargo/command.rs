//! Cargo's command for a target, with any of the builders.

use std::path::Path;
use std::process::Command;

use anyhow::{Context, Result};
use cargo_config2::Config as CargoConfig;

use model::{Libc, Tool};
use sys::process::Supervised;

use super::container;
use super::folder::Folder;
use crate::order::{BUILD_ID, Build, in_variable_name};
use crate::packages::Packages;
use crate::settings::Builder;
use crate::toolchain::c_tools::CTools;
use crate::toolchain::{self, assemblers, native_flag, zig};

/// `cargo VERB` for the target, in any profile.
pub fn of(build: Build, verb: &str, folder: &Folder, config: &CargoConfig) -> Result<Command> {
    let shop = build.shop;
    let (builder, cargo_dir) = (build.settings.builder, &folder.target_dir());
    let mut defaults = build.default_variables();
    defaults.retain(|(name, _)| !config.env.contains_key(*name));
    let packages = Packages::of(build)?;
    let mut cargo = match builder {
        Builder::Zig => with_zig(build, verb, &folder.dir, &packages)?,
        Builder::Debian | Builder::Gcc => with_gcc(build, verb, &folder.dir)?,
        Builder::Cross => container::cargo(build, verb)?,
    };
    match verb {
        "build" => shop.confine(&mut cargo, shop.root),
        // Nothing that tests make is kept, and they may need a terminal or a display.
        _ => shop.enter(&mut cargo, shop.root),
    }
    let pkg_config = folder.dir.join("pkg-config");
    if builder != Builder::Cross && packages.write_pkg_config(&shop.tools.shelf, &pkg_config)? {
        cargo.env(format!("PKG_CONFIG_{}", in_variable_name(build.target)), pkg_config);
    }
    let scripts = folder.dir.join("assemblers");
    let scripts = assemblers::write(&packages, &scripts)?.then_some(&*scripts);
    let mut flags = rustflags(build, config)?;
    flags.extend(link_flags(build, folder));
    cargo
        .arg("--locked")
        .envs(defaults)
        .envs(packages.variables(scripts)?)
        .envs(&build.settings.env)
        .env("CARGO_TARGET_DIR", cargo_dir)
        .env("CARGO_ENCODED_RUSTFLAGS", flags.join("\x1f"))
        .env("CARGO_INCREMENTAL", "0")
        .env("SOURCE_DATE_EPOCH", shop.epoch.to_string())
        .env("TIERONE_VERSION", build.version);
    if builder == Builder::Cross {
        cargo.env("CARGO_BUILD_BUILD_DIR", container::TARGET_MOUNT).env_remove("CARGO_MAKEFLAGS");
    } else {
        cargo.env("CARGO_BUILD_BUILD_DIR", cargo_dir);
    }
    Ok(cargo)
}

/// Cargo's variable for the linker would also link the host's build scripts, to a glibc that it may lack.
pub fn link_flags(build: Build, folder: &Folder) -> Option<String> {
    let linker = folder.dir.join(format!("{}-gcc", build.target.gnu_triple()));
    (build.settings.builder == Builder::Debian).then(|| format!("-Clinker={}", linker.display()))
}

/// Gives Cargo the run's job server, whose pipe does not reach into a container.
pub fn supervised(build: Build, cargo: &Command) -> Supervised {
    match build.settings.builder {
        Builder::Cross => cargo.into(),
        _ => Supervised::from(cargo).sharing(build.shop.jobs),
    }
}

pub fn configuration(build: Build) -> Result<CargoConfig> {
    CargoConfig::load_with_cwd(build.shop.root).context("cannot read Cargo's configuration")
}

/// The project's flags and then ours. Cargo takes flags from one place only, so we merge them.
pub fn rustflags(build: Build, config: &CargoConfig) -> Result<Vec<String>> {
    let Build { shop, target, .. } = build;
    let mut flags = config.rustflags(target.rust_triple())?.map(|it| it.flags).unwrap_or_default();
    let settings = build.settings;
    flags.extend_from_slice(&settings.rustflags);
    native_flag::refuse(&flags, "rustflags")?;
    flags.extend(settings.ldflags.iter().map(|flag| format!("-Clink-arg={flag}")));
    flags.extend(target_flags(build)?);
    flags.extend(build.uses.iter().map(|dir| format!("-Lnative={}/lib", dir.display())));
    if !build.uses.is_empty() && target.libc == Libc::Gnu {
        flags.push("-Clink-arg=-Wl,-rpath,$ORIGIN/../lib".to_owned());
    }
    flags.push(format!("-Clink-arg={BUILD_ID}"));
    let mut map = shop.path_map();
    if settings.builder == Builder::Cross {
        map.push((container::PROJECT_MOUNT.into(), ".".to_owned()));
    }
    flags.extend(
        map.iter().map(|(from, to)| format!("--remap-path-prefix={}={to}", from.display())),
    );
    Ok(flags)
}

/// The flags without which nothing links for the target.
pub fn target_flags(build: Build) -> Result<Vec<String>> {
    let tools = build.shop.tools;
    let sysroot = tools.get(Tool::Std(build.target))?.path;
    let is_from_source = sysroot != tools.shelf.rust()?.sysroot;
    let mut flags =
        Vec::from_iter(is_from_source.then(|| format!("--sysroot={}", sysroot.display())));
    if build.target.libc == Libc::Musl {
        let sign = if build.shared_libc { '-' } else { '+' };
        flags.push(format!("-Ctarget-feature={sign}crt-static"));
        // zig brings musl. So does rustup's library, and cross's images count on that.
        if is_from_source || build.settings.builder != Builder::Cross {
            flags.push("-Clink-self-contained=no".to_owned());
        }
    }
    Ok(flags)
}

/// `cargo VERB` for the target, through cargo-zigbuild, which adapts Rust's linker flags to zig.
fn with_zig(build: Build, verb: &str, dir: &Path, packages: &Packages) -> Result<Command> {
    let zig = dir.join("zig");
    let flags = [build.settings.cflags.clone(), packages.flags(), packages.link_flags()].concat();
    zig::write_wrapper(build, &zig, None, &flags)?;
    let mut cargo = Command::new(build.shop.tools.get(Tool::CargoZigbuild)?.path);
    cargo
        .arg(if verb == "build" { "zigbuild" } else { verb })
        .arg(format!("--target={}{}", build.target.rust_triple(), zig::floor_suffix(build)))
        .env("CARGO_ZIGBUILD_ZIG_PATH", zig)
        // For build scripts that compile for yet another target, such as eBPF.
        .env("ZIG", build.shop.tools.get(Tool::Zig)?.path)
        .env("CARGO_ZIGBUILD_CACHE_DIR", dir.join("zigbuild"))
        // Otherwise a zig installed for the user's Python wins over ours.
        .env("CARGO_ZIGBUILD_PYTHON_PATH", "false");
    Ok(cargo)
}

/// `cargo VERB` for the target, with GCC for linking and for build scripts.
fn with_gcc(build: Build, verb: &str, dir: &Path) -> Result<Command> {
    let tools = CTools::write(build, toolchain::of(build.settings.builder), dir, None)?;
    let triple = build.target.rust_triple();
    let name = in_variable_name(build.target);
    let mut cargo = Command::new("cargo");
    cargo.arg(verb).arg(format!("--target={triple}"));
    if build.settings.builder == Builder::Gcc {
        cargo.env(format!("CARGO_TARGET_{}_LINKER", name.to_uppercase()), tools.path("gcc"));
    }
    for (variable, tool) in [("CC", "gcc"), ("CXX", "g++"), ("AR", "ar"), ("RANLIB", "ranlib")] {
        cargo.env(format!("{variable}_{name}"), tools.path(tool));
    }
    Ok(cargo)
}
