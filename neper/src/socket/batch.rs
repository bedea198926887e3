//! Datagrams in and out: one a call, or many with `sendmmsg`, `recvmmsg`, GSO and GRO.
//! Each call returns the datagrams and the bytes that it moved.

use std::os::fd::{AsRawFd, BorrowedFd};

use libc::{iovec, mmsghdr};
use rustix::io::Errno;
use rustix::net::{RecvFlags, SendFlags, recv, send};

use super::Buffer;
use super::options::{UDP_GRO, last_errno};
use crate::settings::Traffic;

/// Holds any datagram, so that the sender's `--buffer-size` never truncates a count.
const LARGEST_MESSAGE: usize = 1 << 16;

/// The one control message that a receive can bring.
#[derive(Clone, Copy)]
#[repr(C)]
struct Control {
    header: libc::cmsghdr,
    segment_size: libc::c_int,
}

/// Message headers that all point at one buffer, since nobody looks at the data.
struct Batch {
    buffer: Buffer,
    headers: Vec<mmsghdr>,
    controls: Vec<Control>,
}

// SAFETY: the headers' pointers are set before each call, and never followed outside it.
unsafe impl Send for Batch {}

impl Batch {
    fn new(buffer: Buffer, messages: usize, controls: usize) -> Batch {
        // SAFETY: zeroes are valid for both C structures.
        let (header, control) = unsafe { std::mem::zeroed() };
        Batch { buffer, headers: vec![header; messages], controls: vec![control; controls] }
    }

    /// Calls `transfer` with headers that are valid until it returns, and gives the number used.
    fn run(
        &mut self,
        transfer: impl FnOnce(*mut mmsghdr, u32) -> libc::c_int,
    ) -> Result<usize, Errno> {
        let mut vector =
            iovec { iov_base: self.buffer.as_mut_ptr().cast(), iov_len: self.buffer.len() };
        for header in &mut self.headers {
            (header.msg_hdr.msg_iov, header.msg_hdr.msg_iovlen) = (&raw mut vector, 1);
        }
        for (header, control) in self.headers.iter_mut().zip(&mut self.controls) {
            control.header.cmsg_type = 0;
            header.msg_hdr.msg_control = (&raw mut *control).cast();
            header.msg_hdr.msg_controllen = size_of::<Control>() as _;
        }
        usize::try_from(transfer(self.headers.as_mut_ptr(), self.headers.len() as u32))
            .map_err(|_| last_errno())
    }
}

pub struct Outbox {
    batch: Batch,
    segments: usize,
}

impl Outbox {
    pub fn new(traffic: &Traffic) -> Outbox {
        let message = Buffer::noise(traffic.buffer_size * traffic.gso_segments);
        Outbox { batch: Batch::new(message, traffic.batch, 0), segments: traffic.gso_segments }
    }

    #[inline(always)]
    pub fn send(&mut self, socket: BorrowedFd, flags: SendFlags) -> Result<(usize, usize), Errno> {
        let sent = if self.batch.headers.len() == 1 {
            send(socket, &self.batch.buffer, flags).map(|_| 1)
        } else {
            // The raw call, because musl's wrapper is a loop over `sendmsg`.
            // SAFETY: `run` passes that many valid headers.
            self.batch.run(|headers, count| unsafe {
                libc::syscall(libc::SYS_sendmmsg, socket.as_raw_fd(), headers, count, flags.bits())
                    as _
            })
        };
        let messages = match sent {
            // This host's firewall dropped it, which is loss like any other.
            Err(Errno::PERM) => 1,
            other => other?,
        };
        Ok((messages * self.segments, messages * self.batch.buffer.len()))
    }
}

pub struct Inbox(Batch);

impl Inbox {
    pub fn new(traffic: &Traffic) -> Inbox {
        Inbox(Batch::new(
            Buffer::zeroed(LARGEST_MESSAGE),
            traffic.batch,
            if traffic.gro { traffic.batch } else { 0 },
        ))
    }

    #[inline(always)]
    pub fn receive(
        &mut self,
        socket: BorrowedFd,
        flags: RecvFlags,
    ) -> Result<(usize, usize), Errno> {
        let batch = &mut self.0;
        if batch.headers.len() == 1 && batch.controls.is_empty() {
            return recv(socket, &mut batch.buffer[..], flags).map(|(bytes, _)| (1, bytes));
        }
        let flags = flags.bits() | libc::MSG_WAITFORONE as u32;
        // SAFETY: `run` passes that many valid headers, and the timeout may be null.
        let messages = batch.run(|headers, count| unsafe {
            libc::recvmmsg(socket.as_raw_fd(), headers, count, flags as _, std::ptr::null_mut())
        })?;
        let (mut datagrams, mut bytes) = (0, 0);
        for (index, header) in batch.headers[..messages].iter().enumerate() {
            let coalesced =
                batch.controls.get(index).filter(|control| control.header.cmsg_type == UDP_GRO);
            let size = header.msg_len as usize;
            datagrams +=
                coalesced.map_or(1, |control| size.div_ceil(control.segment_size.max(1) as usize));
            bytes += size;
        }
        Ok((datagrams, bytes))
    }
}
