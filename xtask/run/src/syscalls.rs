//! Tries the system calls that profilers depend on. Settings alone do not show a seccomp filter.

use std::io;
use std::os::fd::{FromRawFd, OwnedFd, RawFd};

/// Opens, and closes, a disabled CPU-clock event on this thread's user code.
pub fn open_perf_event() -> io::Result<()> {
    /// The first version of `struct perf_event_attr`, which every kernel takes.
    #[repr(C)]
    #[derive(Default)]
    struct Attributes {
        kind: u32,
        size: u32,
        config_to_read_format: [u64; 4],
        flags: u64,
        rest: [u64; 2],
    }
    const SOFTWARE: u32 = 1;
    const DISABLED: u64 = 1;
    const EXCLUDE_KERNEL: u64 = 1 << 5;
    const CLOSE_ON_EXEC: libc::c_ulong = 1 << 3;
    let mut attributes = Attributes {
        kind: SOFTWARE,
        size: size_of::<Attributes>() as u32,
        flags: DISABLED | EXCLUDE_KERNEL,
        ..Attributes::default()
    };
    let (this_thread, any_cpu, no_group) = (0, -1, -1);
    // SAFETY: the kernel touches no more of `attributes` than its `size` says.
    close(unsafe {
        libc::syscall(
            libc::SYS_perf_event_open,
            &raw mut attributes,
            this_thread,
            any_cpu,
            no_group,
            CLOSE_ON_EXEC,
        )
    })
}

/// Creates, and closes, an eBPF array of one element.
pub fn create_bpf_map() -> io::Result<()> {
    const MAP_CREATE: libc::c_int = 0;
    const ARRAY: u32 = 2;
    let (key_size, value_size, entries) = (4, 4, 1);
    let attributes = [ARRAY, key_size, value_size, entries];
    // SAFETY: the kernel reads the given length of `attributes`, and takes the rest for zero.
    close(unsafe {
        libc::syscall(libc::SYS_bpf, MAP_CREATE, &raw const attributes, size_of_val(&attributes))
    })
}

fn close(result: libc::c_long) -> io::Result<()> {
    if result < 0 {
        return Err(io::Error::last_os_error());
    }
    // SAFETY: both callers pass a new descriptor that nothing else owns.
    drop(unsafe { OwnedFd::from_raw_fd(result as RawFd) });
    Ok(())
}
