//! How qemu-user is to run a world's programs.

use std::path::{Path, PathBuf};

use model::Cpu;

#[derive(Clone)]
pub struct Emulation {
    /// The value of `-cpu`.
    pub model: String,
    /// A folder in which each process waits for a debugger, on a socket named by its id.
    pub sockets: Option<PathBuf>,
}

impl Emulation {
    pub fn of(cpu: Cpu) -> Emulation {
        Emulation { model: cpu.row().qemu.to_owned(), sockets: None }
    }

    /// QEMU's CPU with every feature that it can emulate.
    pub fn newest() -> Emulation {
        Emulation { model: "max".to_owned(), sockets: None }
    }

    /// The same with more of the CPU's options, which override its own.
    pub fn with(&self, options: &str) -> Emulation {
        Emulation { model: format!("{},{options}", self.model), ..self.clone() }
    }

    /// The words that start a program whose libraries are in `root`.
    pub fn words(&self, qemu: &Path, root: &Path) -> Vec<PathBuf> {
        let mut words =
            vec![qemu.into(), "-cpu".into(), (&self.model).into(), "-L".into(), root.into()];
        words.extend(self.sockets.iter().flat_map(|dir| ["-g".into(), dir.join("%d")]));
        words
    }
}
