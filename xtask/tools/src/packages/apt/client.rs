//! The host's apt with state of its own. It keeps the host's proxies and logins, and no more.

use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result};
use fs_err as fs;

use model::Arch;
use sys::{files, process};

use crate::lock::Versions;

pub const SUITE: &str = "trixie";
const PARSED_LISTS: &str = "pkgcache.bin";
/// Built in, as the keyring of an older host does not know Debian 13.
const KEYS: [(&str, &str); 2] = [
    ("automatic.asc", include_str!("debian-archive-trixie-automatic.asc")),
    ("stable.asc", include_str!("debian-archive-trixie-stable.asc")),
];
/// The host's hooks and extra indexes serve its own lists, and some of them need root.
const CLEARED: [&str; 5] = [
    "APT::Update",
    "APT::Install",
    "AptCli::Hooks",
    "Acquire::IndexTargets::deb::DEP-11",
    "Acquire::IndexTargets::deb::CNF",
];

pub struct Apt<'a> {
    state: PathBuf,
    log: &'a Path,
}

impl<'a> Apt<'a> {
    /// An apt with one of the host's sources, in the format that `extension` names, and the
    /// host's keys.
    pub fn host(state: PathBuf, source: &str, extension: &str, log: &'a Path) -> Result<Apt<'a>> {
        files::empty_dir(&state)?;
        files::write(&state.join("sources/host").with_extension(extension), source)?;
        Apt::configure(state, "", log)
    }

    pub fn debian(state: PathBuf, arch: Arch, mirror: &str, log: &'a Path) -> Result<Apt<'a>> {
        let (dir, arch) = (state.display(), arch.row().debian);
        // Signed-By cannot hold a path with spaces, and a folder of trusted keys can.
        for (name, key) in KEYS {
            update_file(&state.join("trusted").join(name), key)?;
        }
        update_file(&state.join("sources/debian.list"), &format!("deb {mirror} {SUITE} main\n"))?;
        let settings = format!(
            "Dir::Etc::Trusted \"{dir}/none/trusted.gpg\"; Dir::Etc::TrustedParts \"{dir}/trusted\";\n\
             Acquire::AllowInsecureRepositories \"false\"; Acquire::AllowWeakRepositories \"false\";\n\
             Acquire::AllowDowngradeToInsecureRepositories \"false\"; APT::Get::AllowUnauthenticated \"false\";\n\
             APT::Architecture \"{arch}\";\n#clear APT::Architectures;\nAPT::Architectures {{ \"{arch}\"; }};\n"
        );
        Apt::configure(state, &settings, log)
    }

    fn configure(state: PathBuf, settings: &str, log: &'a Path) -> Result<Apt<'a>> {
        for folder in ["lists/partial", "cache/archives/partial", "none"] {
            fs::create_dir_all(state.join(folder))?;
        }
        update_file(&state.join("status"), "")?;
        let (dir, cleared) =
            (state.display(), CLEARED.map(|it| format!("#clear {it};\n")).concat());
        // Without Error-Mode, a mirror that is out of reach passes for one with nothing new.
        let config = format!(
            "{cleared}APT::Update::Error-Mode \"any\"; APT::Default-Release \"\";\n\
             Dir::State \"{dir}\"; Dir::State::Lists \"{dir}/lists\"; Dir::State::status \"{dir}/status\";\n\
             Dir::Cache \"{dir}/cache\"; Dir::Cache::pkgcache \"{PARSED_LISTS}\"; Dir::Cache::srcpkgcache \"\";\n\
             Dir::Etc::SourceList \"{dir}/status\"; Dir::Etc::SourceParts \"{dir}/sources\";\n\
             Dir::Etc::Preferences \"{dir}/status\"; Dir::Etc::PreferencesParts \"{dir}/none\";\n\
             Acquire::Languages \"none\"; Acquire::GzipIndexes \"false\"; Acquire::Retries \"2\";\n\
             APT::Install-Recommends \"false\"; APT::Sandbox::User \"root\"; Debug::NoLocking \"true\";\n{settings}"
        );
        update_file(&state.join("apt.conf"), &config)?;
        Ok(Apt { state, log })
    }

    pub fn command(&self) -> Command {
        let mut command = Command::new("apt-get");
        command.env("LC_ALL", "C").arg("-q").arg("-c").arg(self.state.join("apt.conf"));
        command
    }

    pub fn update(&self) -> Result<()> {
        process::run_logged(self.command().arg("update"), self.log)
    }

    /// Frees 40 MB that apt makes again in a second.
    pub fn forget_parsed_lists(&self) -> Result<()> {
        files::remove(&self.state.join("cache").join(PARSED_LISTS))
    }

    /// `packages` and all that they depend on.
    pub fn with_dependencies(&self, packages: &[String]) -> Result<Vec<String>> {
        let plan =
            self.ask(&["install", "--simulate", "-oAPT::Cmd::Pattern-Only=true"], packages)?;
        let names = plan.lines().filter_map(|line| line.strip_prefix("Inst ")?.split(' ').next());
        Ok(names.map(str::to_owned).collect())
    }

    /// What the lists offer of `packages`.
    pub fn versions(&self, packages: &[String]) -> Result<Versions> {
        let listed = self.ask(&["download", "--print-uris"], packages)?;
        // Each line is `'URL' NAME_VERSION_ARCH.deb SIZE DIGEST`.
        let parse = |line: &str| {
            let mut parts = line.rsplit(' ').nth(2)?.split('_');
            Some((parts.next()?.to_owned(), parts.next()?.replace("%3a", ":")))
        };
        let lines = listed.lines().filter(|line| line.starts_with('\''));
        lines.map(|it| parse(it).with_context(|| format!("apt printed `{it}`"))).collect()
    }

    /// Each of `packages` is `NAME` or `NAME=VERSION`.
    pub fn download(&self, packages: &[String], into: &Path) -> Result<()> {
        files::empty_dir(into)?;
        let mut command = self.command();
        process::run_logged(command.arg("download").args(packages).current_dir(into), self.log)
    }

    fn ask(&self, question: &[&str], packages: &[String]) -> Result<String> {
        let mut command = self.command();
        // apt says nothing of a package that already lies in the current folder.
        command.args(question).args(packages).current_dir(self.state.join("none"));
        Ok(String::from_utf8_lossy(&process::output_logged(&mut command, self.log)?).into_owned())
    }
}

/// A new time stamp would make apt spend seconds on reading its lists again.
fn update_file(path: &Path, text: &str) -> Result<()> {
    match fs::read(path) {
        Ok(old) if old == text.as_bytes() => Ok(()),
        _ => files::write(path, text),
    }
}
