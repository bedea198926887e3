//! Scratch projects, and the outcome of running `tierone` in them.

pub mod actions;
pub mod fake_github;
pub mod http;
pub mod registry;

use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::process::{Command, Output, Stdio};
use std::time::{Duration, Instant};

use serde_json::Value;
use tempfile::TempDir;
pub use tierone_harness::{program, skip, soaks};

pub const TIERONE: &str = env!("CARGO_BIN_EXE_tierone");

/// A target that this machine runs natively.
pub const NATIVE: &str = if cfg!(target_arch = "aarch64") { "arm64-gnu" } else { "x64-gnu" };

pub const TOOL_MATRIX: &str = r#"[product.tool]
version = "1.2.0"
make = { dir = "tool", targets = ["all"] }
files = { "bin/tool" = "out/tool" }

[[product.tool.check]]
run = ["bin/tool"]
expect = "hello from tool"
"#;
pub const TOOL_MAKEFILE: &str = "all: out/tool\nout/tool: main.c\n\tmkdir -p out\n\t$(CC) -O2 $(CFLAGS) -o $@ main.c $(LDFLAGS)\n";
const TOOL_SOURCE: &str =
    "#include <stdio.h>\nint main(void) { return puts(\"hello from tool\") < 0; }\n";

/// A project in a folder whose name has a space, as users' folders do.
pub struct Project {
    pub scratch: TempDir,
    pub dir: PathBuf,
}

impl Project {
    pub fn empty() -> Project {
        let scratch = tempfile::Builder::new().prefix("tierone-test-").tempdir().unwrap();
        let dir = scratch.path().canonicalize().unwrap().join("my project");
        fs::create_dir(&dir).unwrap();
        Project { scratch, dir }
    }

    /// The Make product `tool` 1.2.0: one C file, with a smoke check.
    pub fn tool() -> Project {
        let project = Project::empty();
        project
            .write("matrix.toml", TOOL_MATRIX)
            .write("LICENSE", "A licence.\n")
            .write("Readme.md", "A tool.\n")
            .write("tool/Makefile", TOOL_MAKEFILE)
            .write("tool/main.c", TOOL_SOURCE);
        project
    }

    /// [`Project::tool`], committed, with a matrix of this machine alone.
    pub fn publishable() -> Project {
        let project = Project::tool();
        let arch = NATIVE.trim_end_matches("-gnu");
        project
            .append("matrix.toml", &format!("\n[matrix]\narch = [\"{arch}\"]\nlibc = [\"gnu\"]\n"));
        project.write(".gitignore", "/dist\n/site\n").commit("Start");
        project
    }

    pub fn path(&self, relative: &str) -> PathBuf {
        self.dir.join(relative)
    }

    /// Writes a file, executable if it starts with `#!`.
    pub fn write(&self, relative: &str, text: &str) -> &Project {
        let path = self.path(relative);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(&path, text).unwrap();
        if text.starts_with("#!") {
            fs::set_permissions(path, fs::Permissions::from_mode(0o755)).unwrap();
        }
        self
    }

    pub fn read(&self, relative: &str) -> String {
        fs::read_to_string(self.path(relative))
            .unwrap_or_else(|error| panic!("{relative}: {error}"))
    }

    pub fn append(&self, relative: &str, text: &str) -> &Project {
        self.write(relative, &(self.read(relative) + text))
    }

    pub fn replace(&self, relative: &str, from: &str, to: &str) -> &Project {
        let text = self.read(relative);
        assert!(text.contains(from), "{relative} has no `{from}`");
        self.write(relative, &text.replace(from, to))
    }

    /// Commits everything, in a new repository the first time. Returns the commit.
    pub fn commit(&self, message: &str) -> String {
        let identity =
            "-c user.name=Test -c user.email=test@example.invalid -c commit.gpgsign=false";
        let script = format!(
            "git init -q -b main && git add -A && git {identity} commit -qm \"$0\" && git rev-parse HEAD"
        );
        finish(self.isolate(Command::new("sh").args(["-c", &script, message])))
            .succeeds()
            .stdout
            .trim()
            .to_owned()
    }

    /// `tierone` with these space-separated arguments, ready to run here.
    pub fn command(&self, arguments: &str) -> Command {
        let mut command = Command::new(TIERONE);
        self.isolate(command.args(arguments.split_whitespace()));
        command
    }

    /// Runs a command here, away from any real account. `TIERONE_STD` stays the caller's.
    pub fn isolate<'a>(&self, command: &'a mut Command) -> &'a mut Command {
        for (name, _) in std::env::vars_os() {
            if ["GITHUB_", "GH_", "CARGO_TARGET_DIR", "TIERONE_SIGNING_", "TIERONE_REGISTRY_"]
                .iter()
                .any(|it| name.to_string_lossy().starts_with(it))
            {
                command.env_remove(name);
            }
        }
        command
            .current_dir(&self.dir)
            .stdin(Stdio::null())
            .env("GITHUB_API_URL", "http://127.0.0.1:1")
            .env("DOCKER_CONFIG", self.scratch.path().join("docker"))
            .env("REGISTRY_AUTH_FILE", self.scratch.path().join("auth.json"))
            .env("TIERONE_SYSROOT_GNU", "127.0.0.1:1/none")
            .env("TIERONE_SYSROOT_MUSL", "127.0.0.1:1/none")
            .env("CROSS_CONTAINER_ENGINE", "false")
            .env("TIERONE_WORK_DIR", self.scratch.path().join("work"))
    }

    pub fn run(&self, arguments: &str) -> Run {
        finish(&mut self.command(arguments))
    }

    pub fn shell(&self, script: &str) -> Run {
        finish(self.isolate(Command::new("sh").args(["-c", script])))
    }

    /// Releases for this machine alone, which is quickest.
    pub fn release_native(&self) -> Run {
        self.run(&format!("release --target {NATIVE}"))
    }

    /// A `PATH` with every program of this one but Rust's and LLVM's.
    pub fn path_without_rust(&self) -> PathBuf {
        let (dir, path) = (self.path("../without-rust"), std::env::var_os("PATH").unwrap());
        fs::create_dir_all(&dir).unwrap();
        for entry in std::env::split_paths(&path).flat_map(fs::read_dir).flatten().flatten() {
            let name = entry.file_name().to_string_lossy().into_owned();
            if !["rust", "cargo", "llvm-"].iter().any(|it| name.starts_with(it)) {
                // The first of each name stays.
                let _ = std::os::unix::fs::symlink(entry.path(), dir.join(name));
            }
        }
        dir
    }

    /// Where a tool is that a run has set up.
    pub fn tool_path(&self, name: &str) -> PathBuf {
        let doctor: Value = serde_json::from_str(&self.run("doctor --json").stdout).unwrap();
        doctor["tools"][name]["path"].as_str().unwrap_or_else(|| panic!("{name}: {doctor}")).into()
    }

    pub fn manifest(&self) -> Value {
        serde_json::from_str(&self.read("dist/manifest.json")).unwrap()
    }

    /// The sorted names in a folder, without hidden ones.
    pub fn names_in(&self, relative: &str) -> Vec<String> {
        let entries = fs::read_dir(self.path(relative)).unwrap();
        let mut names: Vec<String> =
            entries.map(|it| it.unwrap().file_name().into_string().unwrap()).collect();
        names.retain(|name| !name.starts_with('.'));
        names.sort();
        names
    }
}

pub struct Run {
    pub status: Option<i32>,
    pub stdout: String,
    pub stderr: String,
}

pub fn finish(command: &mut Command) -> Run {
    Run::from(command.output().unwrap_or_else(|error| panic!("{command:?}: {error}")))
}

impl From<Output> for Run {
    fn from(output: Output) -> Run {
        let text = |bytes| String::from_utf8_lossy(bytes).into_owned();
        Run {
            status: output.status.code(),
            stdout: text(&output.stdout),
            stderr: text(&output.stderr),
        }
    }
}

impl Run {
    #[track_caller]
    pub fn exits(self, status: i32) -> Run {
        assert_eq!(self.status, Some(status), "\n{}{}", self.stderr, self.stdout);
        self
    }

    #[track_caller]
    pub fn succeeds(self) -> Run {
        self.exits(0)
    }

    /// Asserts that either stream holds `text`.
    #[track_caller]
    pub fn says(self, text: &str) -> Run {
        assert!(
            self.stdout.contains(text) || self.stderr.contains(text),
            "no `{text}` in:\n{}{}",
            self.stderr,
            self.stdout
        );
        self
    }

    /// The steps, other than provisioning, that did work.
    pub fn steps_done(&self) -> Vec<&str> {
        let done = self
            .stderr
            .lines()
            .filter_map(|line| line.strip_prefix("done ")?.trim().split(" (").next());
        let mut steps: Vec<&str> = done.filter(|step| !step.starts_with("provision")).collect();
        steps.sort();
        steps
    }
}

#[track_caller]
pub fn wait_until(what: &str, mut holds: impl FnMut() -> bool) {
    let started = Instant::now();
    while !holds() {
        assert!(started.elapsed() < Duration::from_secs(600), "gave up waiting until {what}");
        std::thread::sleep(Duration::from_millis(20));
    }
}

pub fn is_alive(pid: &str) -> bool {
    fs::read_to_string(Path::new("/proc").join(pid.trim()).join("stat"))
        .is_ok_and(|stat| !stat.contains(") Z "))
}
