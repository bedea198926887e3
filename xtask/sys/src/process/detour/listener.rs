//! A seccomp filter that holds up each `execve` of the family until a thread of ours has seen it.
//!
//! A listener cannot change a call, so the caller is traced for as long as that takes. Tracing the
//! whole family instead would stop it at every signal, and lock out debuggers and sanitizers.

use std::os::fd::{AsRawFd, FromRawFd, OwnedFd};
use std::path::Path;
use std::sync::mpsc;
use std::{io, mem, thread};

use anyhow::{Context, Result};
use libc::{seccomp_notif, seccomp_notif_resp, sock_filter, sock_fprog};

use super::call::{self, Exec};
use super::host::{self, Host};
use super::order::{Detour, Programs};
use super::tracee::Tracee;

const RECEIVE: usize = 0xc050_2100;
const SEND: usize = 0xc018_2101;
/// The number that kernels before 5.9 know, and that later ones still take.
const IS_WAITING: usize = 0x8008_2102;
/// Marks a 64-bit little-endian machine.
const AUDIT_ARCH: u32 = 0xc000_0000;

struct Listener {
    fd: OwnedFd,
    host: &'static Host,
    detour: Detour,
}

pub fn start(detour: Detour) -> Result<()> {
    let host = host::host()?;
    let mut calls = vec![libc::SYS_execve as _, libc::SYS_execveat as _];
    // A program that a loader was asked to start would take that loader for itself.
    if matches!(detour.programs, Programs::Loaded(_)) {
        calls.extend(host.readlink.into_iter().chain([libc::SYS_readlinkat as _]));
    }
    // The thread starts first and so stays outside the filter, or it would wait for its own answer.
    let (sender, installed) = mpsc::channel();
    let serve = move || installed.recv().map(|fd| Listener { fd, host, detour }.serve());
    thread::Builder::new().spawn(serve)?;
    let fd = install(&mut filter(host, &calls)).context("cannot install a seccomp listener")?;
    Ok(sender.send(fd)?)
}

fn filter(host: &Host, calls: &[i64]) -> Vec<sock_filter> {
    let step = |code: u32, k, jt: usize, jf: usize| sock_filter {
        code: code as u16,
        jt: jt as u8,
        jf: jf as u8,
        k,
    };
    let load =
        |offset: usize| step(libc::BPF_LD | libc::BPF_W | libc::BPF_ABS, offset as u32, 0, 0);
    let equals = libc::BPF_JMP | libc::BPF_JEQ | libc::BPF_K;
    let mut steps = vec![
        load(mem::offset_of!(libc::seccomp_data, arch)),
        step(equals, AUDIT_ARCH | u32::from(host.machine), 0, calls.len() + 1),
        load(mem::offset_of!(libc::seccomp_data, nr)),
    ];
    let numbered = calls.iter().enumerate();
    steps.extend(numbered.map(|(index, call)| step(equals, *call as u32, calls.len() - index, 0)));
    let verdicts = [libc::SECCOMP_RET_ALLOW, libc::SECCOMP_RET_USER_NOTIF];
    steps.extend(verdicts.map(|verdict| step(libc::BPF_RET | libc::BPF_K, verdict, 0, 0)));
    steps
}

fn install(steps: &mut [sock_filter]) -> io::Result<OwnedFd> {
    let program = sock_fprog { len: steps.len() as u16, filter: steps.as_mut_ptr() };
    let attempt = |more: libc::c_ulong| {
        // The filter guards nothing, so it need not slow the CPU down against speculation.
        let flags = libc::SECCOMP_FILTER_FLAG_NEW_LISTENER | libc::SECCOMP_FILTER_FLAG_SPEC_ALLOW;
        let mode = libc::SECCOMP_SET_MODE_FILTER as usize;
        // SAFETY: `program` and its steps outlive the call, and the new descriptor has no other owner.
        unsafe {
            libc::prctl(libc::PR_SET_NO_NEW_PRIVS, 1usize, 0usize, 0usize, 0usize);
            match libc::syscall(libc::SYS_seccomp, mode, flags | more, &program) {
                ..0 => Err(io::Error::last_os_error()),
                fd => Ok(OwnedFd::from_raw_fd(fd as i32)),
            }
        }
    };
    // Since Linux 5.19, a signal need not interrupt a call that we are looking at.
    attempt(libc::SECCOMP_FILTER_FLAG_WAIT_KILLABLE_RECV).or_else(|_| attempt(0))
}

impl Listener {
    fn serve(self) {
        loop {
            // SAFETY: it holds only integers, and the kernel wants them to be zero.
            let mut held: seccomp_notif = unsafe { mem::zeroed() };
            match self.control(RECEIVE, &mut held).map_err(|error| error.kind()) {
                Ok(()) => self.answer(&held),
                Err(io::ErrorKind::Interrupted | io::ErrorKind::NotFound) => {}
                Err(_) => return,
            }
        }
    }

    fn answer(&self, held: &seccomp_notif) {
        let go_on = libc::SECCOMP_USER_NOTIF_FLAG_CONTINUE as u32;
        if self.take_over(held).is_none() && self.end(held, 0, 0, go_on).is_err() {
            // Linux before 5.5 cannot let a call go on, and the caller must not wait for ever.
            let _ = self.end(held, 0, libc::ENOSYS, 0);
        }
    }

    /// Nothing if the call is to go on as it is.
    fn take_over(&self, held: &seccomp_notif) -> Option<()> {
        let thread = Tracee::open(held.pid).ok()?;
        let [first, second, third, fourth, ..] = held.data.args;
        let call = match held.data.nr.into() {
            libc::SYS_execve => {
                Exec { dir: libc::AT_FDCWD, path: first, arguments: second, environment: third }
            }
            libc::SYS_execveat => {
                Exec { dir: first as i32, path: second, arguments: third, environment: fourth }
            }
            libc::SYS_readlinkat => return self.read_link(held, &thread, [second, third, fourth]),
            _ => return self.read_link(held, &thread, [first, second, third]),
        };
        let words = call::redirect(&self.detour, &thread, &call)?;
        let release = || {
            let was_in_call = self.is_waiting(held);
            let _ = thread.interrupt();
            let _ = self.end(held, 0, libc::ENOEXEC, 0);
            was_in_call
        };
        let after = held.data.instruction_pointer;
        thread.execute(self.host, after, &words, call.environment, release).ok()
    }

    fn read_link(&self, held: &seccomp_notif, thread: &Tracee, call: [u64; 3]) -> Option<()> {
        let ([link, buffer, size], Programs::Loaded(loader)) = (call, &self.detour.programs) else {
            return None;
        };
        let program = call::loaded_program(loader, thread, Path::new(&thread.text(link)?))?;
        let bytes = program.as_os_str().as_encoded_bytes();
        let size = usize::try_from(size as i32).ok().filter(|_| self.is_waiting(held))?;
        let bytes = &bytes[..bytes.len().min(size)];
        thread.write(buffer, bytes).ok()?;
        self.end(held, bytes.len() as i64, 0, 0).ok()
    }

    fn is_waiting(&self, held: &seccomp_notif) -> bool {
        self.control(IS_WAITING, &mut { held.id }).is_ok()
    }

    fn end(&self, held: &seccomp_notif, val: i64, error: i32, flags: u32) -> io::Result<()> {
        self.control(SEND, &mut seccomp_notif_resp { id: held.id, val, error: -error, flags })
    }

    fn control<T>(&self, request: usize, data: &mut T) -> io::Result<()> {
        assert_eq!(size_of::<T>(), request >> 16 & 0x3fff);
        let fd = self.fd.as_raw_fd() as usize;
        // SAFETY: `data` has the size that the request names, and any bytes suit its integers.
        match unsafe { libc::syscall(libc::SYS_ioctl, fd, request, &raw mut *data) } {
            0 => Ok(()),
            _ => Err(io::Error::last_os_error()),
        }
    }
}
