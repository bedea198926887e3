//! The plain script and GoReleaser, given the tools that Tierone has set up.

use std::os::unix::fs::{PermissionsExt, symlink};
use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, fs, iter};

use anyhow::{Context, Result};
use serde_json::{Value, json};

use crate::TIERONE;
use crate::projects::{self, Kind, put};

/// Tierone's id, the kernel's name, Rust's name, QEMU's baseline CPU and the glibc floor.
const ARCHES: [[&str; 5]; 3] = [
    ["x64", "x86_64", "x86_64", "qemu64", "2.17"],
    ["arm64", "aarch64", "aarch64", "cortex-a72", "2.17"],
    ["riscv64", "riscv64", "riscv64gc", "sifive-u54", "2.29"],
];

pub struct Rivals {
    dir: PathBuf,
    variables: Vec<(String, String)>,
    /// Without a glibc floor, which GoReleaser 2.11 refuses.
    rust_targets: Vec<String>,
}

impl Rivals {
    /// Fills `dir` with the tools of `project`, which Tierone has released.
    pub fn beside(project: &Path, dir: &Path) -> Result<Rivals> {
        let doctor =
            Command::new(&*TIERONE).args(["doctor", "--json"]).current_dir(project).output()?;
        let doctor: Value = serde_json::from_slice(&doctor.stdout)?;
        let tool = |name: &str| doctor["tools"][name]["path"].as_str();
        let (zig, objcopy) = tool("zig").zip(tool("objcopy")).context("doctor names no zig")?;

        let mut rivals =
            Rivals { dir: dir.to_owned(), variables: Vec::new(), rust_targets: Vec::new() };
        let libraries = Path::new(objcopy).ancestors().nth(4).unwrap_or(dir).display();
        rivals.write_program(
            "objcopy",
            &format!("LD_LIBRARY_PATH='{libraries}' exec '{objcopy}' \"$@\""),
        )?;
        // GoReleaser runs `rustup target add` in every release. The libraries are there already.
        rivals.write_program("rustup", "")?;
        symlink(zig, dir.join("zig"))?;
        if let Some(program) = tool("cargo-zigbuild") {
            symlink(program, dir.join("cargo-zigbuild"))?;
        }

        let mut lines = String::new();
        for [arch, machine, rust, cpu, floor] in ARCHES {
            for (libc, floor) in [("gnu", format!(".{floor}")), ("musl", String::new())] {
                let triple = format!("{rust}-unknown-linux-{libc}");
                let mut flags = format!(
                    "--sysroot={}",
                    tool(&format!("std-{arch}-{libc}")).unwrap_or_default()
                );
                if libc == "musl" {
                    flags += " -Ctarget-feature=+crt-static -Clink-self-contained=no";
                }
                let name = triple.replace('-', "_").to_uppercase();
                rivals.variables.push((format!("CARGO_TARGET_{name}_RUSTFLAGS"), flags));
                rivals.rust_targets.push(triple.clone());

                let emulator = tool("qemu-user").zip(tool(&format!("sysroot-{arch}")));
                let emulator = emulator
                    .map(|(qemu, root)| format!("{qemu}/usr/bin/qemu-{machine}|{cpu}|{root}"));
                lines += &format!(
                    "{arch}-{libc}|{triple}{floor}|{machine}-linux-{libc}{floor} -fno-sanitize=undefined|{}\n",
                    emulator.unwrap_or_default()
                );
            }
        }
        put(&dir.join("targets"), &lines)?;
        Ok(rivals)
    }

    pub fn script(&self, kind: Kind, project: &Path) -> Result<Command> {
        let script = self.dir.join("release.sh");
        put(&script, include_str!("release.sh"))?;
        let mut command = self.command(Path::new("sh"), project)?;
        command.arg(script).arg(format!("{kind:?}")).arg(self.dir.join("targets"));
        Ok(command)
    }

    /// It builds, packs and sums. It splits no debug information, and runs nothing.
    pub fn goreleaser(&self, program: &Path, project: &Path) -> Result<Command> {
        let names = (0..projects::PRODUCTS).map(|number| format!("tool{number}"));
        let build = |name: String| {
            let flags = ["--release".to_owned(), format!("--package={name}")];
            json!({ "id": name, "binary": name, "builder": "rust", "flags": flags, "targets": self.rust_targets })
        };
        let archive = |name: String| json!({ "id": name, "ids": [name], "name_template": "{{ .Binary }}-{{ .Target }}" });
        let config = json!({
            "version": 2,
            "project_name": "tools",
            "builds": Vec::from_iter(names.clone().map(build)),
            "archives": Vec::from_iter(names.map(archive)),
        });
        put(&project.join(".goreleaser.yaml"), &config.to_string())?;
        let mut command = self.command(&std::path::absolute(program)?, project)?;
        command.args(["release", "--snapshot", "--clean"]);
        Ok(command)
    }

    fn command(&self, program: &Path, project: &Path) -> Result<Command> {
        let path = env::var_os("PATH").unwrap_or_default();
        let mut command = Command::new(program);
        command
            .current_dir(project)
            .envs(self.variables.clone())
            .env(
                "PATH",
                env::join_paths(iter::once(self.dir.clone()).chain(env::split_paths(&path)))?,
            )
            .env("CARGO_ZIGBUILD_PYTHON_PATH", "false")
            .env("CARGO_ZIGBUILD_CACHE_DIR", self.dir.join("zigbuild"))
            // Kept between runs, as Tierone keeps its own: zig takes minutes to fill it.
            .env("ZIG_GLOBAL_CACHE_DIR", Path::new(env!("CARGO_TARGET_TMPDIR")).join("zig-cache"))
            .env("ZIG_LOCAL_CACHE_DIR", project.join("target/zig-cache"));
        Ok(command)
    }

    fn write_program(&self, name: &str, body: &str) -> Result<()> {
        put(&self.dir.join(name), &format!("#!/bin/sh\n{body}\n"))?;
        Ok(fs::set_permissions(self.dir.join(name), fs::Permissions::from_mode(0o755))?)
    }
}
