//! Redirects a library's calls of imported functions, by rewriting its global offset table.

use std::ffi::{CStr, CString, c_void};
use std::os::unix::ffi::OsStrExt;
use std::ptr::{self, NonNull};
use std::sync::atomic::{AtomicU64, Ordering};

use tierone_symbols::{Library, Native};

pub(crate) struct Hook {
    pub name: &'static CStr,
    /// The function as this library binds it, which is what the replacement calls.
    pub original: u64,
    pub replacement: u64,
}

impl Hook {
    pub fn new(name: &'static CStr, original: *const (), replacement: *const ()) -> Self {
        Self { name, original: original as u64, replacement: replacement as u64 }
    }
}

/// Keeps a library loaded. Making one waits until the loader has finished with that library.
struct Pin(NonNull<c_void>);

impl Pin {
    fn new(library: &Library) -> Option<Pin> {
        let path = CString::new(library.path().as_os_str().as_bytes()).ok()?;
        // SAFETY: `getauxval` has no preconditions.
        let entry_point = unsafe { libc::getauxval(libc::AT_ENTRY) };
        let is_executable = library.code().contains(&entry_point);
        let path = if is_executable { ptr::null() } else { path.as_ptr() };
        // SAFETY: with RTLD_NOLOAD nothing is loaded, so no code runs.
        NonNull::new(unsafe { libc::dlopen(path, libc::RTLD_LAZY | libc::RTLD_NOLOAD) }).map(Pin)
    }

    fn definition(&self, name: &CStr) -> u64 {
        // SAFETY: the handle is open.
        unsafe { libc::dlsym(self.0.as_ptr(), name.as_ptr()) as u64 }
    }
}

impl Drop for Pin {
    fn drop(&mut self) {
        // SAFETY: it gives back the reference that `new` took.
        unsafe { libc::dlclose(self.0.as_ptr()) };
    }
}

struct Slot<'a> {
    address: u64,
    hook: &'a Hook,
    /// What the slot holds until the loader binds it on the first call.
    unbound: Option<u64>,
}

/// The slots of one library that hold hooked functions.
///
/// Finding and dropping them takes the loader's lock, so the caller should hold no lock then.
pub(crate) struct Slots<'a> {
    slots: Vec<Slot<'a>>,
    _pin: Pin,
}

impl<'a> Slots<'a> {
    /// `None` if the library is gone, or binds one of the functions to another implementation.
    pub fn find(native: &Native, library: &Library, hooks: &'a [Hook]) -> Option<Slots<'a>> {
        let pin = Pin::new(library)?;
        // The pin may hold a later copy of the library, at another address.
        native.refresh();
        native.libraries().contains(library).then_some(())?;

        let code = library.code();
        let names: Vec<_> = hooks.iter().filter_map(|it| it.name.to_str().ok()).collect();
        let mut slots = Vec::new();
        for import in native.imports(library, &names) {
            let hook = &hooks[import.name];
            // An executable that is not position-independent can pass off its own PLT stub as
            // the function. The replacement would then call itself.
            if library.bias() == 0 && code.contains(&hook.original) {
                return None;
            }
            // SAFETY: an import lies in the pinned library's data, and is aligned.
            let value = unsafe { word(import.address) }.load(Ordering::Relaxed);
            let is_unbound =
                import.is_jump_slot && code.contains(&value) && value != pin.definition(hook.name);
            if !is_unbound && value != hook.original && value != hook.replacement {
                return None;
            }
            slots.push(Slot {
                address: import.address,
                hook,
                unbound: is_unbound.then_some(value),
            });
        }
        Some(Slots { slots, _pin: pin })
    }

    pub fn count(&self) -> usize {
        self.slots.len()
    }

    /// Points the slots at the replacements or at the originals.
    ///
    /// # Safety
    /// Each replacement has its original's signature, and no other thread is in this function.
    pub unsafe fn redirect(&self, to_replacement: bool) {
        for slot in &self.slots {
            let hook = slot.hook;
            let (old, new) = match to_replacement {
                true => ([Some(hook.original), slot.unbound], hook.replacement),
                false => ([Some(hook.replacement), None], hook.original),
            };
            let change = |value| old.contains(&Some(value)).then_some(new);
            // SAFETY: as in `find`. The caller keeps other threads out.
            unsafe { rewrite(slot.address, change) };
        }
    }
}

/// Changes a word, and leaves its page's protection as it was: another tool that has hooked the
/// same library may count on a page that it has made writable.
///
/// # Safety
/// As for [`word`], and no other thread is in this function.
unsafe fn rewrite(address: u64, change: impl Fn(u64) -> Option<u64>) {
    // SAFETY: `sysconf` has no preconditions.
    let page_size = unsafe { libc::sysconf(libc::_SC_PAGESIZE) } as usize;
    let page = (address as usize & !(page_size - 1)) as *mut c_void;
    let was_writable = is_writable(address);
    // SAFETY: the page holds data, and stays readable.
    let protect = |access| was_writable || unsafe { libc::mprotect(page, page_size, access) } == 0;
    if protect(libc::PROT_READ | libc::PROT_WRITE) {
        // SAFETY: the caller vouches for the address, and the page is writable now.
        let _ = unsafe { word(address) }.fetch_update(Ordering::Release, Ordering::Relaxed, change);
        protect(libc::PROT_READ);
    }
}

/// Has the kernel add 0 to the word at `address`, which fails where a write would.
fn is_writable(address: u64) -> bool {
    let (nobody, command) = (0u32, libc::FUTEX_WAKE_OP | libc::FUTEX_PRIVATE_FLAG);
    let add_zero = libc::FUTEX_OP_ADD << 28;
    // SAFETY: the addition is atomic and changes nothing, and no thread waits on either word.
    unsafe {
        libc::syscall(libc::SYS_futex, &raw const nobody, command, 0, 0usize, address, add_zero)
            >= 0
    }
}

/// # Safety
/// `address` is aligned and stays mapped while the result is used.
unsafe fn word<'a>(address: u64) -> &'a AtomicU64 {
    // SAFETY: the caller vouches for the address.
    unsafe { AtomicU64::from_ptr(address as *mut u64) }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::sys::Mapping;

    #[test]
    fn a_rewritten_page_keeps_its_protection() {
        let page = Mapping::zeroed(8).unwrap();
        let address = page.as_ptr() as u64;
        for (access, value) in [(libc::PROT_READ, 1), (libc::PROT_READ | libc::PROT_WRITE, 2)] {
            // SAFETY: the page is this test's own.
            unsafe {
                assert_eq!(libc::mprotect(page.as_ptr().cast(), 8, access), 0);
                rewrite(address, |old| Some(old + 1));
            }
            assert_eq!(page.words()[0].load(Ordering::Relaxed), value);
            assert_eq!(is_writable(address), access != libc::PROT_READ);
        }
    }
}
