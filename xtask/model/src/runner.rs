//! The names of the machines that checks run on, and what each can be known to lack.

use std::fmt;
use std::str::FromStr;

use anyhow::Result;

use crate::mistake::suggest;
use crate::need::Need;
use crate::target::{Libc, Target};
use crate::tool::Tool;

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Runner {
    Native,
    /// qemu-user, limited to the product's baseline CPU.
    QemuUser,
    /// Debian's kernel under qemu-system, on the same baseline CPU.
    Vm,
    /// A board, by what the user would type after `ssh`.
    Ssh(String),
}

impl Runner {
    /// The runner that needs no configuration and starts at once.
    pub fn for_target(target: Target) -> Runner {
        if target.arch.is_host() { Runner::Native } else { Runner::QemuUser }
    }

    /// The kind of runner. A board's name is private, and stays out of the manifest.
    pub fn name(&self) -> &'static str {
        match self {
            Runner::Native => "native",
            Runner::QemuUser => "qemu-user",
            Runner::Vm => "vm",
            Runner::Ssh(_) => "ssh",
        }
    }

    /// Whether it can be any CPU that it is asked to be.
    pub fn is_emulator(&self) -> bool {
        matches!(self, Runner::QemuUser | Runner::Vm)
    }

    /// Whether it takes one job at a time.
    pub fn is_exclusive(&self) -> bool {
        matches!(self, Runner::Vm | Runner::Ssh(_))
    }

    /// The tools that it takes to run a check with `needs`.
    pub fn tools(&self, target: Target, needs: &[Need]) -> Vec<Tool> {
        let arch = target.arch;
        let mut tools = match self {
            Runner::Ssh(_) => return Vec::new(),
            Runner::Native if needs.contains(&Need::Loader) && target.libc == Libc::Musl => {
                vec![Tool::Sysroot(arch)]
            }
            Runner::Native => Vec::new(),
            Runner::QemuUser => vec![Tool::QemuUser, Tool::Sysroot(arch)],
            Runner::Vm => vec![Tool::QemuSystem(arch), Tool::Kernel(arch), Tool::Sysroot(arch)],
        };
        if target.libc == Libc::Gnu {
            let versions = needs.iter().filter_map(|need| need.jvm_version());
            tools.extend(versions.map(|version| Tool::Jvm(arch, version)));
        }
        tools
    }

    /// Why no runner of this kind can run such a check, which is known without starting one.
    pub fn rules_out(&self, target: Target, needs: &[Need]) -> Option<String> {
        let arch = target.arch;
        if *self == Runner::Native && !arch.is_host() {
            return Some(format!("this machine is not {arch}"));
        }
        let reason = needs.iter().find_map(|need| match (need, self) {
            (Need::Jvm(_), Runner::QemuUser | Runner::Vm) if target.libc == Libc::Musl => {
                Some("there is no musl JVM")
            }
            (Need::Jvm(_), Runner::QemuUser | Runner::Vm) if !arch.row().is_usual => {
                Some("Tierone has no JVM for this architecture")
            }
            (Need::Perf, Runner::QemuUser) => Some("qemu-user has no perf events"),
            (Need::Ebpf, Runner::QemuUser) => Some("qemu-user has no eBPF"),
            (Need::Hardware, Runner::QemuUser) => Some("qemu-user is not hardware"),
            (Need::Hardware, Runner::Vm) => Some("the VM is not hardware"),
            (Need::HostBuild, Runner::Vm) => Some("the VM cannot start the host's programs"),
            (Need::HostBuild, Runner::Ssh(_)) => Some("a board cannot start the host's programs"),
            _ => None,
        });
        reason.map(str::to_owned)
    }
}

impl FromStr for Runner {
    type Err = String;

    fn from_str(text: &str) -> Result<Runner, String> {
        let (kind, host) = text.trim().split_once(':').unwrap_or((text.trim(), ""));
        let is_host = !host.is_empty()
            && !host.starts_with('-')
            && !host.contains(|c: char| c.is_whitespace() || c.is_control());
        match (kind.to_lowercase().as_str(), host) {
            ("native", "") => Ok(Runner::Native),
            ("qemu-user", "") => Ok(Runner::QemuUser),
            ("vm", "") => Ok(Runner::Vm),
            ("ssh", _) if is_host && host.starts_with("//") => {
                Ok(Runner::Ssh(format!("ssh:{host}")))
            }
            ("ssh", _) if is_host => Ok(Runner::Ssh(host.to_owned())),
            ("ssh", _) => Err(format!(
                "`{text}` names no board; write `ssh:HOST`, and put options in your ssh configuration"
            )),
            _ => Err(format!(
                "unknown runner `{text}`; {}",
                suggest(text, ["native", "qemu-user", "vm", "ssh:HOST"])
            )),
        }
    }
}

impl fmt::Display for Runner {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Runner::Ssh(url) if url.starts_with("ssh://") => f.write_str(url),
            Runner::Ssh(host) => write!(f, "ssh:{host}"),
            _ => f.write_str(self.name()),
        }
    }
}

stored_as_text!(Runner);

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_runner_reads_back_and_a_host_is_never_an_option() {
        for text in ["native", "vm", "ssh:me@Board", "ssh://me@board:2222"] {
            assert_eq!(text.parse::<Runner>().unwrap().to_string(), text);
        }
        assert_eq!(" QEMU-User".parse(), Ok(Runner::QemuUser));
        for text in ["ssh", "ssh:", "ssh:-v", "ssh:a b", "vm:x", "qemu"] {
            assert!(text.parse::<Runner>().is_err(), "{text}");
        }
    }
}
