//! The system calls that a signal would end with EINTR.

use crate::sys::thread::Syscall;
use crate::sys::{cpu, process};

/// Calls that SA_RESTART does not restart: always, or when their socket has a time limit.
const FRAGILE_SYSCALLS: &[libc::c_long] = &[
    libc::SYS_ppoll,
    libc::SYS_pselect6,
    libc::SYS_epoll_pwait,
    libc::SYS_epoll_pwait2,
    libc::SYS_io_getevents,
    libc::SYS_io_uring_enter,
    libc::SYS_nanosleep,
    libc::SYS_clock_nanosleep,
    libc::SYS_restart_syscall,
    libc::SYS_rt_sigsuspend,
    libc::SYS_rt_sigtimedwait,
    libc::SYS_semop,
    libc::SYS_semtimedop,
    libc::SYS_msgrcv,
    libc::SYS_msgsnd,
    libc::SYS_accept,
    libc::SYS_accept4,
    libc::SYS_connect,
    libc::SYS_recvfrom,
    libc::SYS_recvmsg,
    libc::SYS_recvmmsg,
    libc::SYS_sendto,
    libc::SYS_sendmsg,
];

pub(super) fn is_fragile(call: Syscall) -> bool {
    let mut fragile = FRAGILE_SYSCALLS.iter().chain(cpu::FRAGILE_SYSCALLS);
    // Under qemu-user, the kernel reports the emulator's call and registers, not ours.
    fragile.any(|number| *number == call.number) && process::get().native.contains(call.pc)
}
