//! The packets. A question is six words. An answer is a descriptor, or else an error's number,
//! which is 0 before an error's text.

use std::io::{self, ErrorKind, IoSlice, IoSliceMut};
use std::mem::MaybeUninit;
use std::os::fd::{AsFd, BorrowedFd, OwnedFd};

use rustix::io::retry_on_intr;
use rustix::net::{
    self, RecvAncillaryBuffer, RecvAncillaryMessage, RecvFlags, ReturnFlags, SendAncillaryBuffer,
    SendAncillaryMessage, SendFlags,
};

use crate::Request;

/// A question's first word, which a later form of it must change.
const EVENT: u64 = u64::from_le_bytes(*b"event  1");
const KERNEL_SYMBOLS: u64 = u64::from_le_bytes(*b"symbols1");
const QUESTION_BYTES: usize = 6 * 8;
const ANSWER_BYTES: usize = 1024;
const ANY_CPU: u64 = u64::MAX;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Question {
    Event(Request),
    /// `/proc/kallsyms`, which shows addresses or not by who opened it.
    KernelSymbols,
}

impl Question {
    fn encode(&self) -> Vec<u8> {
        let words = match *self {
            Self::KernelSymbols => [KERNEL_SYMBOLS, 0, 0, 0, 0, 0],
            Self::Event(it) => {
                let flags = [it.counts_kernel, it.kernel_frames, it.by_uprobe];
                let flags = flags.iter().rfold(0, |bits, flag| bits << 1 | u64::from(*flag));
                let cpu = it.cpu.map_or(ANY_CPU, u64::from);
                [EVENT, it.tid.into(), cpu, it.period, it.symbol, flags]
            }
        };
        words.iter().flat_map(|word| word.to_le_bytes()).collect()
    }

    fn decode(bytes: &[u8]) -> Option<Self> {
        let (words, []) = bytes.as_chunks() else { return None };
        match <[[u8; 8]; 6]>::try_from(words).ok()?.map(u64::from_le_bytes) {
            [KERNEL_SYMBOLS, 0, 0, 0, 0, 0] => Some(Self::KernelSymbols),
            [EVENT, tid, cpu, period, symbol, flags @ 0..8] => Some(Self::Event(Request {
                tid: tid.try_into().ok()?,
                cpu: if cpu == ANY_CPU { None } else { Some(cpu.try_into().ok()?) },
                period,
                symbol,
                counts_kernel: flags & 1 != 0,
                kernel_frames: flags & 2 != 0,
                by_uprobe: flags & 4 != 0,
            })),
            _ => None,
        }
    }
}

pub(super) fn send_question(socket: BorrowedFd, question: &Question) -> io::Result<()> {
    send(socket, &question.encode(), None)
}

pub(super) fn receive_question(socket: BorrowedFd) -> io::Result<Question> {
    // The spare byte shows a packet that is too long.
    let mut bytes = [0; QUESTION_BYTES + 1];
    let (length, _) = retry_on_intr(|| net::recv(socket, &mut bytes, RecvFlags::empty()))?;
    Question::decode(&bytes[..length]).ok_or_else(|| ErrorKind::InvalidData.into())
}

pub(super) fn send_answer(socket: BorrowedFd, answer: &io::Result<OwnedFd>) -> io::Result<()> {
    let number = answer.as_ref().err().and_then(io::Error::raw_os_error).unwrap_or(0);
    let mut bytes = number.to_le_bytes().to_vec();
    if let (Err(error), 0) = (answer, number) {
        bytes.extend(error.to_string().bytes());
    }
    bytes.truncate(ANSWER_BYTES);
    send(socket, &bytes, answer.as_ref().ok().map(AsFd::as_fd))
}

/// The outer error is that of the link.
pub(super) fn receive_answer(socket: BorrowedFd) -> io::Result<io::Result<OwnedFd>> {
    let mut bytes = [0; ANSWER_BYTES];
    let mut space = [MaybeUninit::uninit(); rustix::cmsg_space!(ScmRights(1))];
    let mut control = RecvAncillaryBuffer::new(&mut space);
    let flags = RecvFlags::CMSG_CLOEXEC;
    let received = retry_on_intr(|| {
        net::recvmsg(socket, &mut [IoSliceMut::new(&mut bytes)], &mut control, flags)
    })?;
    let file = control.drain().find_map(|message| match message {
        RecvAncillaryMessage::ScmRights(mut files) => files.next(),
        _ => None,
    });
    let (number, text) =
        bytes[..received.bytes].split_first_chunk().ok_or(ErrorKind::UnexpectedEof)?;
    Ok(file.ok_or_else(|| match i32::from_le_bytes(*number) {
        // The kernel drops a descriptor for which we have no room.
        0 if received.flags.contains(ReturnFlags::CTRUNC) => {
            io::Error::from_raw_os_error(libc::EMFILE)
        }
        0 => io::Error::other(String::from_utf8_lossy(text)),
        number => io::Error::from_raw_os_error(number),
    }))
}

fn send(socket: BorrowedFd, bytes: &[u8], file: Option<BorrowedFd>) -> io::Result<()> {
    let mut space = [MaybeUninit::uninit(); rustix::cmsg_space!(ScmRights(1))];
    let mut control = SendAncillaryBuffer::new(&mut space);
    if file.is_some() {
        control.push(SendAncillaryMessage::ScmRights(file.as_slice()));
    }
    let packet = [IoSlice::new(bytes)];
    retry_on_intr(|| net::sendmsg(socket, &packet, &mut control, SendFlags::NOSIGNAL))?;
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_question_reads_back_and_a_damaged_one_is_never_mistaken_for_it() {
        let mut random = fastrand::Rng::with_seed(4);
        for _ in 0..2000 {
            let question = Question::Event(Request {
                tid: random.u32(..),
                cpu: random.bool().then(|| random.u32(..)),
                period: random.u64(..),
                symbol: random.u64(..),
                counts_kernel: random.bool(),
                kernel_frames: random.bool(),
                by_uprobe: random.bool(),
            });
            let mut bytes = question.encode();
            assert_eq!(Question::decode(&bytes), Some(question));
            assert_eq!(Question::decode(&bytes[..random.usize(..QUESTION_BYTES)]), None);
            bytes[random.usize(..QUESTION_BYTES)] ^= 1 << random.u8(..8);
            assert!(Question::decode(&bytes).is_none_or(|it| it.encode() == bytes));
        }
    }
}
