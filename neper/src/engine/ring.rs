//! A thread's io_uring, which moves data whose content nobody reads.
//!
//! One call submits every send and collects every receive since the last. A socket's receive is
//! requested once and then repeats by itself, and a send that succeeds reports nothing.

use std::io;
use std::os::fd::{AsFd, AsRawFd, BorrowedFd};
use std::ptr::null_mut;

use anyhow::{Context, Result, anyhow};
use io_uring::types::{BufRingEntry, CancelBuilder, Fd};
use io_uring::{IoUring, cqueue, opcode, squeue};
use rustix::io::Errno;
use rustix::mm::{MapFlags, ProtFlags, mmap_anonymous, munmap};

use super::Poller;

const SUBMISSIONS: u32 = 256;
const COMPLETIONS: u32 = 4096;
/// Receives between two waits. Past that a socket's repeating receive ends, and is asked for again.
const BUFFERS: u16 = 2048;

/// The low bits of a request's user data; the rest is the socket's token.
const RECEIVE: u64 = 0;
const SEND: u64 = 1;
const POLLER: u64 = 2;
const KIND_BITS: u32 = 2;

pub enum Completion {
    /// No bytes means that the peer has closed. `repeats` says whether further ones will come.
    Received { token: usize, bytes: Result<usize, Errno>, repeats: bool },
    /// Of a piece that was not the last, or of one that failed or fell short.
    Sent { token: usize, bytes: Result<usize, Errno> },
    /// The thread's epoll set has events.
    Poller,
}

pub struct Ring {
    ring: IoUring,
    memory: Memory,
    /// The count of buffers given to the kernel so far, which wraps.
    provided: u16,
    /// Completions left from the last wait. Handling them can bring more without end, so later ones
    /// wait their turn, and the thread gets to look up.
    batch: usize,
    watches_poller: bool,
}

impl Ring {
    /// Sends take at most `piece` bytes, and receives `room`. Only the calling thread may use it.
    pub fn new(piece: usize, room: usize) -> Result<Ring> {
        let ring = IoUring::builder()
            .setup_single_issuer()
            .setup_defer_taskrun()
            .setup_submit_all()
            .setup_cqsize(COMPLETIONS)
            .build(SUBMISSIONS)
            .map_err(refusal)?;
        let memory = Memory::new(piece, room).context("cannot map memory for --io-uring")?;
        // SAFETY: the table is page-aligned and filled, and outlives every request: see `drop`.
        unsafe {
            ring.submitter()
                .register_buf_ring_with_flags(memory.table() as u64, BUFFERS, 0, 0)
                .map_err(refusal)?;
        }
        Ok(Ring { ring, memory, provided: BUFFERS, batch: 0, watches_poller: false })
    }

    /// Asks for everything that arrives on the socket.
    pub fn receive(&mut self, socket: BorrowedFd, token: usize) -> Result<()> {
        let request = opcode::RecvMulti::new(Fd(socket.as_raw_fd()), 0).build();
        self.push(&request.user_data((token as u64) << KIND_BITS | RECEIVE))
    }

    /// Queues one piece of a message with `left` bytes to go, and returns its size.
    #[inline]
    pub fn send(&mut self, socket: BorrowedFd, token: usize, left: usize) -> Result<usize> {
        let size = left.min(self.memory.piece);
        let (more, quiet) = if size < left {
            (libc::MSG_MORE, squeue::Flags::empty())
        } else {
            (0, squeue::Flags::SKIP_SUCCESS)
        };
        let request = opcode::Send::new(Fd(socket.as_raw_fd()), self.memory.zeroes(), size as u32)
            .flags(libc::MSG_WAITALL | libc::MSG_NOSIGNAL | more)
            .build();
        self.push(&request.flags(quiet).user_data((token as u64) << KIND_BITS | SEND))?;
        Ok(size)
    }

    #[inline]
    fn push(&mut self, request: &squeue::Entry) -> Result<()> {
        // SAFETY: requests point only into `memory`, which outlives them: see `drop`.
        while unsafe { self.ring.submission().push(request) }.is_err() {
            self.enter(0)?;
        }
        Ok(())
    }

    /// Submits what is queued. Needed before closing a socket, as requests name it by its number.
    pub fn flush(&mut self) -> Result<()> {
        while !self.ring.submission().is_empty() {
            self.enter(0)?;
        }
        Ok(())
    }

    /// Submits what is queued, and waits for a completion or a signal.
    #[inline]
    pub fn wait(&mut self, poller: &Poller) -> Result<()> {
        if !std::mem::replace(&mut self.watches_poller, true) {
            let request = opcode::PollAdd::new(Fd(poller.as_fd().as_raw_fd()), libc::POLLIN as u32);
            self.push(&request.build().user_data(POLLER))?;
        }
        self.enter(1)?;
        self.batch = self.ring.completion().len();
        Ok(())
    }

    fn enter(&mut self, completions: usize) -> Result<()> {
        // SAFETY: the table is registered, and every entry was filled once and for all.
        unsafe { BufRingEntry::publish_tail(self.memory.table(), self.provided) };
        match self.ring.submit_and_wait(completions) {
            Err(error) if error.kind() != io::ErrorKind::Interrupted => {
                Err(error).context("io_uring_enter failed")
            }
            _ => Ok(()),
        }
    }

    #[inline]
    pub fn next_completion(&mut self) -> Option<Completion> {
        self.batch = self.batch.checked_sub(1)?;
        let entry = self.ring.completion().next()?;
        let (token, result) = ((entry.user_data() >> KIND_BITS) as usize, entry.result());
        let bytes = usize::try_from(result).map_err(|_| Errno::from_raw_os_error(-result));
        Some(match entry.user_data() & ((1 << KIND_BITS) - 1) {
            RECEIVE => {
                let used = cqueue::buffer_select(entry.flags()).is_some();
                self.provided = self.provided.wrapping_add(used.into());
                Completion::Received { token, bytes, repeats: cqueue::more(entry.flags()) }
            }
            SEND => Completion::Sent { token, bytes },
            _ => {
                self.watches_poller = false;
                Completion::Poller
            }
        })
    }
}

impl Drop for Ring {
    fn drop(&mut self) {
        // This fails on any thread but the ring's own. That one has ended by then, and the kernel
        // carries out receives only within its calls.
        let _ = self.ring.submitter().register_sync_cancel(None, CancelBuilder::any());
    }
}

fn refusal(error: io::Error) -> anyhow::Error {
    let cause = match Errno::from_io_error(&error) {
        Some(Errno::NOSYS) => "this kernel or emulator has no io_uring",
        Some(Errno::PERM | Errno::ACCESS) => {
            "io_uring is forbidden here, by the sysctl kernel.io_uring_disabled or a container's seccomp profile"
        }
        Some(Errno::INVAL) => "it needs Linux 6.1 or later",
        Some(Errno::NOMEM) => "its memory was refused, which `ulimit -l` limits",
        _ => "the kernel refused it",
    };
    anyhow!("cannot use --io-uring: {cause} ({error}); leave the flag out to use epoll")
}

/// What the kernel reads and writes: the table of receive buffers, the one buffer that all its
/// entries name, and zeroes to send.
struct Memory {
    start: *mut u8,
    room: usize,
    piece: usize,
}

// SAFETY: the mapping is this value's alone, and tied to no thread.
unsafe impl Send for Memory {}

impl Memory {
    const TABLE: usize = BUFFERS as usize * size_of::<BufRingEntry>();

    fn new(piece: usize, room: usize) -> Result<Memory, Errno> {
        let (size, access) = (Memory::TABLE + room + piece, ProtFlags::READ | ProtFlags::WRITE);
        // SAFETY: a new mapping at an address of the kernel's choice. It starts with room for the
        // table, whose entries are valid as zeroes.
        let (start, table) = unsafe {
            let start = mmap_anonymous(null_mut(), size, access, MapFlags::PRIVATE)?;
            (start, std::slice::from_raw_parts_mut(start.cast::<BufRingEntry>(), BUFFERS.into()))
        };
        for (number, entry) in (0..).zip(table) {
            entry.set_addr(start as u64 + Memory::TABLE as u64);
            entry.set_len(room as u32);
            entry.set_bid(number);
        }
        Ok(Memory { start: start.cast(), room, piece })
    }

    fn table(&self) -> *const BufRingEntry {
        self.start.cast()
    }

    fn zeroes(&self) -> *const u8 {
        self.start.wrapping_add(Memory::TABLE + self.room)
    }
}

impl Drop for Memory {
    fn drop(&mut self) {
        // SAFETY: this is the whole mapping, and no reference into it exists.
        let _ = unsafe { munmap(self.start.cast(), Memory::TABLE + self.room + self.piece) };
    }
}
