//! The modules of this process, from the loader's own list.
//!
//! Nothing allocates inside `dl_iterate_phdr`: an allocator that takes backtraces would deadlock.

use std::ffi::{CStr, OsStr, c_int, c_void};
use std::ops::{ControlFlow, Range};
use std::os::unix::ffi::OsStrExt;
use std::path::{self, PathBuf};
use std::sync::OnceLock;
use std::{env, fs, ptr, slice};

use object::elf::{PF_R, PT_LOAD};

use super::{Sighting, VDSO, other};
use crate::elf::layout::{Layout, SEGMENT_SIZE, Segment};
use crate::elf::{Source, span};

/// An entry of the loader's list. Its module stays mapped while the entry is being visited.
struct Loaded<'a>(&'a libc::dl_phdr_info);

impl Loaded<'_> {
    fn segments(&self) -> &[u8] {
        let length = usize::from(self.0.dlpi_phnum) * SEGMENT_SIZE;
        if self.0.dlpi_phdr.is_null() {
            return &[];
        }
        // SAFETY: the loader vouches for this many program headers.
        unsafe { slice::from_raw_parts(self.0.dlpi_phdr.cast(), length) }
    }

    fn name(&self) -> &[u8] {
        if self.0.dlpi_name.is_null() {
            return &[];
        }
        // SAFETY: the loader's names are C strings.
        unsafe { CStr::from_ptr(self.0.dlpi_name) }.to_bytes()
    }
}

impl Source for Loaded<'_> {
    fn end(&self) -> u64 {
        u64::MAX
    }

    fn read(&self, position: u64, into: &mut [u8]) -> Option<()> {
        let wanted = span(position, into.len() as u64);
        Segment::all(self.segments()).find(|segment| {
            let Range { start, end } = segment.in_memory;
            let is_readable = segment.kind == PT_LOAD && segment.allows(PF_R);
            is_readable && start <= wanted.start && wanted.end <= end
        })?;
        let from = self.0.dlpi_addr.wrapping_add(position) as *const u8;
        // SAFETY: the bytes lie in a readable segment of a module that is still mapped.
        unsafe { ptr::copy(from, into.as_mut_ptr(), into.len()) };
        Some(())
    }
}

fn each_loaded<F: FnMut(Loaded) -> ControlFlow<()>>(mut visit: F) {
    unsafe extern "C" fn callback<F: FnMut(Loaded) -> ControlFlow<()>>(
        info: *mut libc::dl_phdr_info,
        _size: usize,
        visit: *mut c_void,
    ) -> c_int {
        // SAFETY: the loader passes a valid entry, and the pointer to `visit` from below.
        let (info, visit) = unsafe { (&*info, &mut *visit.cast::<F>()) };
        visit(Loaded(info)).is_break().into()
    }
    // SAFETY: `callback` takes its last argument for an `F`, which outlives the call.
    unsafe { libc::dl_iterate_phdr(Some(callback::<F>), (&raw mut visit).cast()) };
}

/// A number that changes whenever a library is loaded or unloaded.
pub(super) fn generation() -> u64 {
    let mut generation = 0;
    each_loaded(|loaded| {
        generation = loaded.0.dlpi_adds << 32 ^ loaded.0.dlpi_subs;
        ControlFlow::Break(())
    });
    generation
}

/// Reads from the module that has this bias, if it is still loaded.
pub(super) fn read(bias: u64, position: u64, into: &mut [u8]) -> Option<()> {
    let mut result = None;
    each_loaded(|loaded| {
        if loaded.0.dlpi_addr == bias {
            result = loaded.read(position, into);
        }
        result.map_or(ControlFlow::Continue(()), ControlFlow::Break)
    });
    result
}

pub(super) fn scan() -> Vec<Sighting> {
    let mut capacity = 64;
    loop {
        if let Some(sightings) = scan_at_most(capacity) {
            return sightings;
        }
        capacity *= 4;
    }
}

fn scan_at_most(capacity: usize) -> Option<Vec<Sighting>> {
    let mut found = Vec::with_capacity(capacity);
    let mut names = Vec::with_capacity(capacity * 128);
    let mut fits = true;
    each_loaded(|loaded| {
        let name = loaded.name();
        fits = found.len() < capacity && names.len() + name.len() <= names.capacity();
        if !fits {
            return ControlFlow::Break(());
        }
        if let Some(layout) = Layout::read(&loaded, loaded.segments()) {
            let place = names.len()..names.len() + name.len();
            names.extend_from_slice(name);
            found.push((place, loaded.0.dlpi_addr, layout));
        }
        ControlFlow::Continue(())
    });
    let sighting = |(name, bias, layout): (Range<usize>, u64, Layout)| Sighting {
        path: path_of(&names[name], bias, &layout),
        bias,
        layout,
    };
    fits.then(|| found.into_iter().map(sighting).collect())
}

fn path_of(name: &[u8], bias: u64, layout: &Layout) -> PathBuf {
    let holds = |entry| {
        // SAFETY: `getauxval` has no preconditions.
        let address = unsafe { libc::getauxval(entry) };
        address != 0 && address.wrapping_sub(bias) < layout.end
    };
    let name = OsStr::from_bytes(name);
    if holds(libc::AT_SYSINFO_EHDR) {
        VDSO.into()
    } else if name.is_empty() || name == "/proc/self/exe" {
        executable(bias, layout).unwrap_or_else(|| "[executable]".into())
    } else if holds(libc::AT_PHDR) {
        // musl gives the executable the name that it was started by, which PATH may complete.
        executable(bias, layout).unwrap_or_else(|| name.into())
    } else {
        // The working directory may change before the file is read.
        path::absolute(name).unwrap_or_else(|_| name.into())
    }
}

/// After `ld.so PROGRAM`, the kernel takes the loader for the executable, so ask what is mapped.
fn executable(bias: u64, layout: &Layout) -> Option<PathBuf> {
    static PATH: OnceLock<Option<PathBuf>> = OnceLock::new();
    let find = || {
        let maps = fs::read("/proc/self/maps").unwrap_or_default();
        other::file_at(&maps, bias.wrapping_add(layout.code.start)).or(env::current_exe().ok())
    };
    PATH.get_or_init(find).clone()
}
