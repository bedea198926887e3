//! A thread of the family that waits in a system call: its memory, and for a moment its registers.

use std::ffi::OsString;
use std::fs::File;
use std::os::unix::ffi::OsStringExt;
use std::os::unix::fs::FileExt;
use std::sync::Mutex;
use std::{io, mem};

use super::host::Host;

/// Held by whoever takes a child's status. A traced thread's stops go to any thread that waits.
pub static WAITING: Mutex<()> = Mutex::new(());

const NT_PRSTATUS: usize = 1;
const GETSIGMASK: u32 = 0x420a;
const SETSIGMASK: u32 = 0x420b;
const CALL_STOP: i32 = libc::SIGTRAP | 0x80;
/// The kernel takes no longer argument, and no more of them.
const LONGEST_TEXT: usize = 128 << 10;
const LONGEST_LIST: usize = 1 << 20;

/// More than any host has.
type Registers = [u64; 40];

/// An argument of the new call.
pub enum Word {
    /// The address of one that the thread has already.
    Theirs(u64),
    Ours(OsString),
}

pub struct Tracee {
    pub id: u32,
    memory: File,
}

impl Tracee {
    pub fn open(id: u32) -> io::Result<Tracee> {
        let memory = File::options().read(true).write(true).open(format!("/proc/{id}/mem"))?;
        Ok(Tracee { id, memory })
    }

    pub fn text(&self, address: u64) -> Option<OsString> {
        self.until_zero(address, 1, LONGEST_TEXT).map(OsString::from_vec)
    }

    /// The addresses in an `argv` or `envp`, which may be null.
    pub fn list(&self, address: u64) -> Option<Vec<u64>> {
        let bytes =
            if address == 0 { Vec::new() } else { self.until_zero(address, 8, LONGEST_LIST)? };
        Some(bytes.as_chunks().0.iter().copied().map(u64::from_ne_bytes).collect())
    }

    fn until_zero(&self, address: u64, width: usize, most: usize) -> Option<Vec<u8>> {
        let (mut bytes, mut piece) = (Vec::new(), [0; 256]);
        while bytes.len() <= most * width {
            // A read ends early at the end of a mapping.
            let at = address.checked_add(bytes.len() as u64)?;
            let count = self.memory.read_at(&mut piece, at).ok().filter(|it| *it >= width)?;
            for item in piece[..count].chunks_exact(width) {
                if item.iter().all(|byte| *byte == 0) {
                    return Some(bytes);
                }
                bytes.extend_from_slice(item);
            }
        }
        None
    }

    pub fn write(&self, address: u64, bytes: &[u8]) -> io::Result<()> {
        self.memory.write_all_at(bytes, address)
    }

    /// Makes the thread execute `words` in place of its call, whose instruction ends at `after`.
    /// `release` ends the call, and says whether the thread was still in it.
    pub fn execute(
        &self,
        host: &Host,
        after: u64,
        words: &[Word],
        environment: u64,
        release: impl FnOnce() -> bool,
    ) -> io::Result<()> {
        let _waiting = WAITING.lock();
        self.request(libc::PTRACE_SEIZE as _, 0, libc::PTRACE_O_TRACESYSGOOD as usize)?;
        // From here on, it stops before it runs any code of its own.
        let was_in_call = release();
        let mut signal = self.next_stop()?;
        if was_in_call {
            let (mut mask, all) = (0u64, u64::MAX);
            self.request(GETSIGMASK, 8, &raw mut mask as usize)?;
            self.request(SETSIGMASK, 8, &raw const all as usize)?;
            self.replace_call(host, after, words, environment, mem::take(&mut signal))?;
            self.request(SETSIGMASK, 8, &raw const mask as usize)?;
        }
        self.request(libc::PTRACE_DETACH as _, 0, signal as usize)
    }

    pub fn interrupt(&self) -> io::Result<()> {
        self.request(libc::PTRACE_INTERRUPT as _, 0, 0)
    }

    fn replace_call(
        &self,
        host: &Host,
        after: u64,
        words: &[Word],
        environment: u64,
        mut signal: i32,
    ) -> io::Result<()> {
        let mut saved = [0; _];
        self.registers(libc::PTRACE_GETREGSET as _, &mut saved)?;
        let aim = |number: i64, arguments: &[u64]| {
            let mut registers = saved;
            registers[host.counter] = after - host.call_length;
            registers[host.call_number] = number as u64;
            host.arguments.iter().zip(arguments).for_each(|(at, it)| registers[*at] = *it);
            self.registers(libc::PTRACE_SETREGSET as _, &mut registers)
        };
        // The stack has no room to spare: Go and `posix_spawn` start programs from tiny ones.
        let size = lay_out(words, 0).len() as u64;
        let (access, kind) =
            (libc::PROT_READ | libc::PROT_WRITE, libc::MAP_PRIVATE | libc::MAP_ANONYMOUS);
        aim(libc::SYS_mmap as _, &[0, size, access as u64, kind as u64, u64::MAX, 0])?;
        // It stops on the way in and on the way out. A signal is blocked, and so is queued again.
        let mut stops = 0;
        while stops < 2 {
            self.request(libc::PTRACE_SYSCALL as _, 0, signal as usize)?;
            signal = self.next_stop()?;
            if signal == CALL_STOP {
                (stops, signal) = (stops + 1, 0);
            }
        }
        let mut returned = [0; _];
        self.registers(libc::PTRACE_GETREGSET as _, &mut returned)?;
        let address = returned[host.result];
        if self.write(address, &lay_out(words, address)).is_err() {
            let mut failed = saved;
            (failed[host.counter], failed[host.result]) = (after, -libc::ENOMEM as u64);
            return self.registers(libc::PTRACE_SETREGSET as _, &mut failed);
        }
        let program = address + 8 * (words.len() as u64 + 1);
        aim(libc::SYS_execve as _, &[program, address, environment])
    }

    /// Returns the signal that the thread was about to get, if any. A death is left to the reaper.
    fn next_stop(&self) -> io::Result<i32> {
        let flags = libc::WSTOPPED | libc::WEXITED | libc::WNOWAIT | libc::__WALL;
        // SAFETY: zeros are a valid `siginfo_t`, which a successful `waitid` fills with a status.
        let (code, status) = unsafe {
            let mut found: libc::siginfo_t = mem::zeroed();
            if libc::waitid(libc::P_PID, self.id, &mut found, flags) != 0 {
                return Err(io::Error::last_os_error());
            }
            (found.si_code, found.si_status())
        };
        match code {
            // Above the signal's byte stands an event of the tracing itself.
            libc::CLD_TRAPPED | libc::CLD_STOPPED => Ok(if status > 0xff { 0 } else { status }),
            _ => Err(io::ErrorKind::NotFound.into()),
        }
    }

    fn registers(&self, request: u32, registers: &mut Registers) -> io::Result<()> {
        let mut buffer = libc::iovec {
            iov_base: registers.as_mut_ptr().cast(),
            iov_len: size_of::<Registers>(),
        };
        self.request(request, NT_PRSTATUS, &raw mut buffer as usize)
    }

    fn request(&self, request: u32, address: usize, data: usize) -> io::Result<()> {
        let (request, id) = (request as usize, self.id as usize);
        // SAFETY: where `data` is an address, this file's callers give a live buffer of the size named.
        match unsafe { libc::syscall(libc::SYS_ptrace, request, id, address, data) } {
            0 => Ok(()),
            _ => Err(io::Error::last_os_error()),
        }
    }
}

/// An `argv` for the address `start`, followed by our own words.
fn lay_out(words: &[Word], start: u64) -> Vec<u8> {
    let mut bytes = vec![0; 8 * (words.len() + 1)];
    for (index, word) in words.iter().enumerate() {
        let address = match word {
            Word::Theirs(address) => *address,
            Word::Ours(text) => {
                let address = start.wrapping_add(bytes.len() as u64);
                bytes.extend(text.as_encoded_bytes().iter().chain(&[0]));
                address
            }
        };
        bytes[8 * index..][..8].copy_from_slice(&address.to_ne_bytes());
    }
    bytes
}
