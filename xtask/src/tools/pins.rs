//! What `tierone.lock` means for each tool.

use anyhow::Result;

use super::{Installed, Status, Tool, Tools, sysroot};
use crate::lock::{self, Lock};

#[derive(PartialEq)]
enum Pin {
    /// It decides the bytes that ship, so no other version will do.
    Binding,
    /// It only runs checks, and its source drops old versions.
    Advisory,
    /// It follows the compiler or leaves no trace in what ships, or its parts are pinned instead.
    None,
}

fn kind(tool: Tool) -> Pin {
    match tool {
        Tool::Rust | Tool::Objcopy | Tool::Gcc(_) => Pin::Binding,
        Tool::Zig | Tool::CargoZigbuild | Tool::Cross => Pin::Binding,
        Tool::QemuUser | Tool::QemuSystem(_) | Tool::Kernel(_) | Tool::Jvm(..) => Pin::Advisory,
        _ => Pin::None,
    }
}

impl Tool {
    /// Whether pinning it takes the tool itself, to ask for its version.
    pub fn is_pinned_by_version(self) -> bool {
        matches!(kind(self), Pin::Binding | Pin::Advisory)
    }
}

impl Tools {
    pub(super) fn pinned_version(&self, name: &str) -> Option<&str> {
        self.lock.as_ref()?.tools.get(name).map(String::as_str)
    }

    /// A tool that is there is of no use if a binding pin names another version.
    pub(super) fn held_to_pin(&self, tool: Tool, status: Status) -> Status {
        match &status {
            Status::Ready(installed) if kind(tool) == Pin::Binding => {
                let Some(difference) = self.difference(tool, installed) else {
                    return status;
                };
                let cure = match tool {
                    Tool::Rust | Tool::Objcopy => "choose that Rust in rust-toolchain.toml",
                    Tool::Cross => "use the Tierone that wrote the lock",
                    _ => "install that version",
                };
                Status::Missing {
                    cause: format!("{difference}; {cure}, or move the pin"),
                    remedy: "tierone lock".to_owned(),
                }
            }
            _ => status,
        }
    }

    /// Says where a run with `tool` departs from the lock without having to stop.
    pub fn departure(&self, tool: Tool) -> Option<String> {
        let lock = self.lock.as_ref()?;
        let is_pinned = match (tool, kind(tool)) {
            (Tool::Sysroot(arch), _) => {
                if let Some((pin, found)) = sysroot::packages(self, arch).departure(self) {
                    return Some(format!(
                        "{} pins {pin} for {arch}, and Debian now has {found}, which runs the checks; `tierone lock` moves the pin",
                        lock::FILE_NAME
                    ));
                }
                sysroot::is_pinned(lock, arch)
            }
            (_, Pin::Binding) => lock.tools.contains_key(&tool.to_string()),
            (_, Pin::Advisory) => {
                let Status::Ready(installed) = self.status(tool) else {
                    return None;
                };
                let difference = self.difference(tool, &installed)?;
                return Some(format!(
                    "{difference}, which runs the checks; `tierone lock` moves the pin"
                ));
            }
            _ => true,
        };
        (!is_pinned).then(|| lock::lacks(tool))
    }

    /// Records in `lock` what a run without one would use for `tool` today.
    pub fn pin(&self, tool: Tool, lock: &mut Lock) -> Result<()> {
        if let Tool::Sysroot(arch) = tool {
            sysroot::pin(self, arch, lock)?;
        } else if tool.is_pinned_by_version() && !matches!(self.status(tool), Status::Absent(_)) {
            lock.tools.insert(tool.to_string(), self.get(tool)?.version);
        }
        Ok(())
    }

    fn difference(&self, tool: Tool, installed: &Installed) -> Option<String> {
        let found = &installed.version;
        let pin = self.pinned_version(&tool.to_string()).filter(|pin| pin != found)?;
        Some(format!("{} pins {tool} {pin}, and this machine has {found}", lock::FILE_NAME))
    }
}
