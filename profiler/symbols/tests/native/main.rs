//! Unwinds and names real code in this process. `CC` and `OBJCOPY` choose the tools that build it.

#[macro_use]
extern crate tierone_harness;

mod naming;
mod unwinding;

use std::ffi::{CStr, CString, c_void};
use std::fs::File;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::{Mutex, MutexGuard, PoisonError};

use tempfile::TempDir;
use tierone_unwind::Memory;

fn main() -> std::process::ExitCode {
    tierone_harness::run()
}

/// This process's memory, through a system call that fails and does not fault.
struct OwnMemory(File);

impl OwnMemory {
    fn open() -> OwnMemory {
        OwnMemory(File::open("/proc/self/mem").unwrap())
    }
}

impl Memory for OwnMemory {
    fn read(&self, address: u64, into: &mut [u8]) -> Option<()> {
        self.0.read_exact_at(into, address).ok()
    }
}

fn run(variable: &str, default: &str, arguments: &[&str], folder: &Path) {
    let program = std::env::var(variable).unwrap_or_else(|_| default.into());
    let mut command = Command::new(&program);
    let status = command.args(arguments).current_dir(folder).status();
    assert!(status.expect(&program).success(), "{command:?}");
}

/// A folder in which `chain.c` is built. It holds a lock, as all tests change the process.
struct Workshop {
    folder: TempDir,
    _turn: MutexGuard<'static, ()>,
}

impl Workshop {
    fn new() -> Workshop {
        static TURN: Mutex<()> = Mutex::new(());
        let _turn = TURN.lock().unwrap_or_else(PoisonError::into_inner);
        let folder = TempDir::new().unwrap();
        std::fs::write(folder.path().join("chain.c"), include_str!("chain.c")).unwrap();
        Workshop { folder, _turn }
    }

    fn compile(&self, name: &str, flags: &[&str]) -> PathBuf {
        let common = ["chain.c", "-o", name, "-g", "-fPIC", "-funwind-tables"];
        run("CC", "cc", &[&common, flags].concat(), self.folder.path());
        self.folder.path().join(name)
    }

    fn library(&self, flags: &[&str]) -> PathBuf {
        self.compile("libchain.so", &[&["-shared"], flags].concat())
    }

    fn objcopy(&self, arguments: &[&str]) {
        run("OBJCOPY", "objcopy", arguments, self.folder.path());
    }
}

struct Loaded(*mut c_void);

impl Loaded {
    fn open(path: &Path) -> Loaded {
        let path = CString::new(path.as_os_str().as_bytes()).unwrap();
        // SAFETY: the library is our own, and has no constructors.
        let handle = unsafe { libc::dlopen(path.as_ptr(), libc::RTLD_LAZY) };
        assert!(!handle.is_null());
        Loaded(handle)
    }

    fn address(&self, name: &CStr) -> u64 {
        // SAFETY: the handle is open.
        let address = unsafe { libc::dlsym(self.0, name.as_ptr()) };
        assert!(!address.is_null());
        address as u64
    }

    /// The address of a function that is not exported.
    fn leaf(&self) -> u64 {
        let address = self.address(c"address_of_leaf");
        // SAFETY: that is its type in `chain.c`.
        unsafe { std::mem::transmute::<u64, extern "C" fn() -> u64>(address)() }
    }
}

impl Drop for Loaded {
    fn drop(&mut self) {
        // SAFETY: nothing runs in the library any more.
        unsafe { libc::dlclose(self.0) };
    }
}
