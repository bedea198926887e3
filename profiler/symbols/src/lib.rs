//! Unwinds and names the native frames of a process. It knows nothing about the JVM.
//!
//! Nothing is prepared up front. [`Native`] only notes where each module lies. A step searches the
//! module's `.eh_frame_hdr` in place and caches the rule, and a [`Symbolizer`] reads a module's
//! symbols when it first has to name one of its addresses.
//!
//! A [`View`] may be used in a signal handler: it does not allocate, lock or panic, and it touches
//! the process only through the caller's [`Memory`].

mod cfi;
mod code_id;
mod elf;
mod modules;
mod naming;
mod step;
#[cfg(test)]
mod testing;
mod view;

use std::collections::HashMap;
use std::io;
use std::sync::OnceLock;
// The model checker puts its own in place of these.
use std::sync::atomic;

use tierone_unwind::{Cpu, Memory};

pub use code_id::CodeId;
pub use elf::imports::Import;
pub use modules::Library;
pub use naming::{Definition, Symbol, SymbolKind, Symbolizer, use_kernel_symbols};
pub use view::View;

use modules::{Modules, Process};
use step::Stepper;

/// The executable, the libraries and the vDSO of one process.
pub struct Native {
    modules: Modules,
    stepper: Stepper,
    permanent: OnceLock<Vec<Library>>,
}

impl Native {
    /// The modules of this process.
    pub fn current() -> Native {
        Native::new(Process::Current)
    }

    /// The modules of another process on this machine. It takes the right to trace that process.
    pub fn of_process(pid: u32) -> io::Result<Native> {
        Process::other(pid).map(Native::new)
    }

    fn new(process: Process) -> Native {
        #[cfg(target_arch = "aarch64")]
        tierone_unwind::set_arm64_address_mask(address_mask());
        Native {
            modules: Modules::new(process),
            stepper: Stepper::new(HOST),
            permanent: OnceLock::new(),
        }
    }

    /// Takes note of the libraries that were loaded or unloaded, and says whether there were any.
    ///
    /// It is cheap when nothing has changed in this process. Signal handlers may step meanwhile,
    /// but must not call it.
    pub fn refresh(&self) -> bool {
        self.modules.refresh()
    }

    /// Walks may trust that the libraries with this code stay loaded. Only the first call counts.
    pub fn note_permanent(&self, addresses: &[u64]) {
        let map = self.modules.map();
        let _ =
            self.permanent.set(addresses.iter().filter_map(|&pc| map.find(pc).cloned()).collect());
    }

    /// Whether `pc` lay in the code of a module at the last refresh.
    pub fn contains(&self, pc: u64) -> bool {
        self.modules.map().find(pc).is_some()
    }

    /// What one walk steps by.
    #[inline]
    pub fn view(&self) -> View<'_> {
        View::new(self)
    }

    /// As [`View::locate`].
    pub fn locate(&self, memory: &impl Memory, pc: u64) -> CodeId {
        self.view().locate(memory, pc)
    }

    /// The modules at the last refresh, by address.
    pub fn libraries(&self) -> Vec<Library> {
        self.modules.map().libraries().to_vec()
    }

    /// The slots through which `library` reaches the functions called `names` in other modules.
    pub fn imports(&self, library: &Library, names: &[&str]) -> Vec<Import> {
        let image = self.modules.image(library);
        elf::imports::find(&image, HOST, library.layout(), library.bias(), names)
    }

    /// The addresses of the functions and variables that `library` exports, whose names start
    /// with `prefix`.
    pub fn exports(&self, library: &Library, prefix: &str) -> HashMap<String, u64> {
        let image = self.modules.image(library);
        elf::exports::find(&image, library.layout(), library.bias(), prefix).unwrap_or_default()
    }

    /// Whether `address` lay in the code or data of a module at the last refresh.
    pub fn maps(&self, address: u64) -> bool {
        self.modules.map().libraries().iter().any(|library| library.holds(address))
    }

    /// The address of the function with this (mangled) name, exported or not, in the module
    /// whose file is called `library`.
    pub fn find_symbol(&self, library: &str, name: &str) -> Option<u64> {
        let libraries = self.libraries();
        let library = libraries.iter().find(|it| it.name() == library)?;
        let offset = Symbolizer::new(self).offset_of(library, name)?;
        Some(library.bias().wrapping_add(offset))
    }
}

/// Strips an address that has every bit set. A CPU that signs nothing leaves it as it is.
#[cfg(target_arch = "aarch64")]
fn address_mask() -> u64 {
    let mut mask: u64 = (1 << 55) - 1;
    // SAFETY: this is `xpaclri`, which changes only x30, and which every CPU accepts.
    unsafe {
        std::arch::asm!("hint #7", inout("x30") mask, options(nomem, nostack, preserves_flags))
    };
    mask
}

#[cfg(target_arch = "x86_64")]
pub const HOST: Cpu = Cpu::X64;
#[cfg(target_arch = "aarch64")]
pub const HOST: Cpu = Cpu::Arm64;
#[cfg(target_arch = "riscv64")]
pub const HOST: Cpu = Cpu::Riscv64;
