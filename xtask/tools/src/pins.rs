//! What `tierone.lock` means for each tool.

use model::Tool;

use crate::lock;
use crate::shelf::{Installed, Shelf, Status};
use crate::tool::{debian_gcc, sysroot};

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
        Tool::CMake | Tool::Meson | Tool::Go => Pin::Binding,
        Tool::QemuUser | Tool::QemuSystem(_) | Tool::Kernel(_) | Tool::Jvm(..) => Pin::Advisory,
        _ => Pin::None,
    }
}

/// Whether pinning a tool takes the tool itself, to ask for its version.
pub fn is_by_version(tool: Tool) -> bool {
    kind(tool) != Pin::None
}

/// A tool that is there is of no use if a binding pin names another version.
pub fn hold(shelf: &Shelf, tool: Tool, status: Status) -> Status {
    match &status {
        Status::Ready(installed) if kind(tool) == Pin::Binding => {
            let Some(difference) = difference(shelf, tool, installed) else {
                return status;
            };
            let cure = match tool {
                Tool::Objcopy if !difference.contains("pins objcopy rust-") => {
                    "install that version"
                }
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
pub fn departure(shelf: &Shelf, tool: Tool, status: impl FnOnce() -> Status) -> Option<String> {
    let lock = shelf.lock.as_ref()?;
    let is_pinned = match (tool, kind(tool)) {
        (Tool::Sysroot(arch), _) => {
            if let Some((pin, found)) = sysroot::packages(shelf, arch).departure(shelf) {
                return Some(format!(
                    "{} pins {pin} for {arch}, and Debian now has {found}, which runs the checks; `tierone lock` moves the pin",
                    lock::FILE_NAME
                ));
            }
            sysroot::is_pinned(lock, arch)
        }
        (Tool::DebianGcc(arch), _) => return debian_gcc::packages(arch).departure(shelf),
        (_, Pin::Binding) => lock.tools.contains_key(&tool.to_string()),
        (_, Pin::Advisory) => {
            let Status::Ready(installed) = status() else {
                return None;
            };
            let difference = difference(shelf, tool, &installed)?;
            return Some(format!(
                "{difference}, which runs the checks; `tierone lock` moves the pin"
            ));
        }
        _ => true,
    };
    (!is_pinned).then(|| lock::lacks(tool))
}

fn difference(shelf: &Shelf, tool: Tool, installed: &Installed) -> Option<String> {
    let found = &installed.version;
    let pin = shelf.pinned_version(&tool.to_string()).filter(|pin| pin != found)?;
    Some(format!("{} pins {tool} {pin}, and this machine has {found}", lock::FILE_NAME))
}
