//! The environment of a build. It sees the caller's variables, and what it sees is in its key.

use std::ffi::{OsStr, OsString};
use std::process::Command;

use crate::{digest, env, git, process};

/// These tell of a terminal, a login or a CI job. They differ in each, so builds do not get them.
/// A `*` stands for any ending.
const HIDDEN: &str = "_ PWD OLDPWD SHLVL COLUMNS LINES LS_COLORS PS1 MAIL HOSTNAME \
    TERM TERM_PROGRAM* TERM_SESSION_ID COLORTERM COLORFGBG TMUX TMUX_PANE STY WINDOW WINDOWID \
    DISPLAY WAYLAND_DISPLAY XAUTHORITY XDG_SESSION_* XDG_VTNR XDG_SEAT XDG_ACTIVATION_TOKEN \
    SESSION_MANAGER GPG_TTY GNOME_TERMINAL_* KONSOLE_DBUS_* KITTY_PID KITTY_WINDOW_ID VTE_VERSION \
    ALACRITTY_SOCKET ALACRITTY_WINDOW_ID ALACRITTY_LOG WEZTERM_PANE WEZTERM_UNIX_SOCKET \
    ZELLIJ_SESSION_NAME ZELLIJ_PANE_ID VSCODE_* WT_SESSION WSL_INTEROP STARSHIP_SESSION_KEY \
    ATUIN_SESSION ATUIN_HISTORY_ID DIRENV_* SSH_CLIENT SSH_CONNECTION SSH_TTY SUDO_* \
    INVOCATION_ID JOURNAL_STREAM SYSTEMD_EXEC_PID MEMORY_PRESSURE_* \
    MAKEFLAGS MAKELEVEL MFLAGS CARGO_MAKEFLAGS CARGO_TARGET_DIR RUST_RECURSION_COUNT TIERONE_* \
    GITHUB_RUN_* GITHUB_ACTION GITHUB_ACTION_* GITHUB_JOB GITHUB_ENV GITHUB_PATH GITHUB_OUTPUT \
    GITHUB_STATE GITHUB_STEP_SUMMARY RUNNER_NAME RUNNER_TRACKING_ID ACTIONS_* ImageVersion \
    CI_JOB_* CI_PIPELINE_* CI_RUNNER_* CI_CONCURRENT_* CI_REPOSITORY_URL CI_REGISTRY_PASSWORD";

/// These say how to reach the network and where temporary files go, and so change no result.
const PLUMBING: &str = "TMPDIR XDG_RUNTIME_DIR DBUS_SESSION_BUS_ADDRESS SSH_AUTH_SOCK SSH_AGENT_PID \
    GIT_ASKPASS http_proxy https_proxy all_proxy no_proxy HTTP_PROXY HTTPS_PROXY ALL_PROXY NO_PROXY \
    CARGO_HTTP_* CARGO_NET_* CARGO_TERM_* CARGO_REGISTRY_TOKEN";

/// These change with the commit, and only the project's own code has a use for them.
const OF_COMMIT: &str = "GITHUB_* CI_*";

pub struct Environment {
    hidden: Vec<OsString>,
    /// Variables that builds get with another value.
    trimmed: Vec<(OsString, OsString)>,
    /// A digest of the variables that any dependency may read.
    pub general: String,
    /// A digest of those that describe the commit.
    pub of_commit: String,
}

impl Environment {
    /// `passed` names variables that builds need although they would be hidden.
    pub fn read(passed: &[String]) -> Environment {
        let variables = env::all().filter(|(name, _)| !process::is_withheld(name));
        let (mut hidden, mut general, mut of_commit) = (Vec::new(), Vec::new(), Vec::new());
        let mut trimmed = Vec::new();
        for (name, mut value) in variables.map(|(name, value)| (name.clone(), value.clone())) {
            let text = name.to_string_lossy().into_owned();
            if let Some(rest) = without_own_folders(&text, &value) {
                if rest.is_empty() {
                    hidden.push(name);
                    continue;
                }
                value = rest;
                trimmed.push((name.clone(), value.clone()));
            }
            let described =
                [name.as_encoded_bytes(), b"=", value.as_encoded_bytes(), b"\0"].concat();
            let is_hidden = is_among(&text, HIDDEN) || git::LOCATING_VARIABLES.contains(&&*text);
            if is_hidden && !passed.contains(&text) {
                hidden.push(name);
            } else if is_among(&text, OF_COMMIT) {
                of_commit.extend(described);
            } else if !is_among(&text, PLUMBING) || passed.contains(&text) {
                general.extend(described);
            }
        }
        Environment {
            hidden,
            trimmed,
            general: digest::of_bytes(general),
            of_commit: digest::of_bytes(of_commit),
        }
    }

    pub fn key(&self) -> [&str; 2] {
        [&self.general, &self.of_commit]
    }

    /// Keeps the hidden variables from `command`, unless it sets them itself.
    pub fn apply_to(&self, command: &mut Command) {
        command.envs(self.trimmed.iter().cloned());
        for name in &self.hidden {
            if !command.get_envs().any(|(set, _)| set == name) {
                command.env_remove(name);
            }
        }
    }
}

/// `cargo xtask` points these to Tierone's own build folders, and to other ones in each run.
fn without_own_folders(name: &str, value: &OsStr) -> Option<OsString> {
    if !["LD_LIBRARY_PATH", "OUT_DIR"].contains(&name) {
        return None;
    }
    let program = std::env::current_exe().ok()?;
    let own = program.parent()?;
    let rest =
        std::env::join_paths(std::env::split_paths(value).filter(|dir| !dir.starts_with(own)))
            .ok()?;
    (rest != value && env::is_set("CARGO_MANIFEST_DIR")).then_some(rest)
}

fn is_among(name: &str, patterns: &str) -> bool {
    patterns.split(' ').any(|it| it.strip_suffix('*').map_or(it == name, |it| name.starts_with(it)))
}
