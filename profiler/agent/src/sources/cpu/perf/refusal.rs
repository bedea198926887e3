//! What the kernel's refusal of an event means.

use std::io;

use libc::{EACCES, EILSEQ, EINVAL, ENODEV, ENOENT, ENOSPC, ENOSYS, EOPNOTSUPP, EPERM};
use tierone_perf::Event;

/// The kernel's own number for EOPNOTSUPP, which it lets out for an instruction it cannot probe.
const ENOTSUPP: i32 = 524;

/// Goes on from "perf events".
pub(super) fn explain(error: &io::Error, event: &Event, by_uprobe: bool) -> String {
    let is_probe = by_uprobe || matches!(event, Event::Kprobe { .. } | Event::Uprobe { .. });
    let is_breakpoint = !is_probe && matches!(event, Event::Breakpoint { .. });
    let reason = match error.raw_os_error().unwrap_or(0) {
        EACCES | EPERM if is_probe => "are only for root: run asprof --fdtransfer as root",
        EACCES | EPERM => {
            "are not allowed (see kernel.perf_event_paranoid, any seccomp profile, and --fdtransfer)"
        }
        ENOSYS => "are not offered by this kernel or emulator",
        ENOENT if is_probe => "name a function or a file that the kernel does not find",
        EINVAL if matches!(event, Event::Kprobe { on_return: true, .. }) => {
            "need a function whose entry the kernel can probe (Linux 6.12 on riscv64 keeps nearly \
             every entry for ftrace): try kprobe"
        }
        EINVAL | EILSEQ | EOPNOTSUPP | ENOTSUPP if is_probe => {
            "name no instruction that the kernel can probe: check the name and the offset"
        }
        ENOENT | ENODEV if is_breakpoint => "need hardware breakpoints, which this kernel lacks",
        ENOSPC if is_breakpoint => "need a hardware breakpoint, and none is free",
        EINVAL | EOPNOTSUPP if is_breakpoint => {
            "need an address that is aligned to their length, and an access that the CPU can \
             watch (x64 has w, rw and x)"
        }
        ENOENT | EINVAL if event.is_point() => "name a tracepoint that this kernel lacks",
        ENOENT | ENODEV => "are not offered by this CPU",
        EOPNOTSUPP => {
            "are not offered by this CPU, or raise no interrupt (on riscv64 that takes Sscofpmf)"
        }
        EINVAL if matches!(event, Event::Pmu { .. }) => {
            "are not among those by which that unit can sample a thread"
        }
        _ => return format!("cannot be opened: {error}"),
    };
    reason.into()
}
