//! Asks the kernel for an event on one thread.

use std::ffi::{CString, c_int};
use std::io;
use std::os::fd::{FromRawFd, OwnedFd};
use std::os::unix::ffi::OsStrExt;
use std::path::PathBuf;

use perf_event_open_sys::bindings::{self as kernel, perf_event_attr};

use crate::event::{Access, Event, Place, Site, is_kernel_address};
use crate::pmu::Unit;
use crate::probe;

/// Whose threads, addresses and paths are meant.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Process {
    Own,
    Other(u32),
}

/// How an event is to sample one thread.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Request {
    pub tid: u32,
    /// It counts only while the thread runs on this CPU.
    pub cpu: Option<u32>,
    pub period: u64,
    pub counts_kernel: bool,
    pub kernel_frames: bool,
    /// Where the process has the symbol of the event's place.
    pub symbol: u64,
    /// Puts a uprobe in the place of a breakpoint on code.
    pub by_uprobe: bool,
}

/// The no-ops with which a kernel function begins, where a kernel keeps them for ftrace alone.
const FTRACE_BYTES: u64 = if cfg!(target_arch = "riscv64") { 8 } else { 0 };

/// The attributes that say what is counted.
#[derive(Default)]
struct Subject {
    kind: u32,
    words: [u64; 3],
    access: u32,
    /// A probe's function or file, which the second word then points at.
    name: Option<CString>,
}

impl Subject {
    fn open(&self, request: &Request) -> io::Result<OwnedFd> {
        let mut attributes = perf_event_attr {
            // The first version with breakpoints, which every kernel since 2.6.33 accepts.
            size: kernel::PERF_ATTR_SIZE_VER1,
            type_: self.kind,
            config: self.words[0],
            bp_type: self.access,
            ..Default::default()
        };
        attributes.config1 = self.name.as_ref().map_or(self.words[1], |it| it.as_ptr() as u64);
        attributes.config2 = self.words[2];
        (attributes.sample_period, attributes.wakeup_events) = (request.period, 1);
        if request.kernel_frames {
            attributes.sample_type = kernel::PERF_SAMPLE_CALLCHAIN.into();
        }
        attributes.set_disabled(1);
        attributes.set_exclude_callchain_user(1);
        attributes.set_exclude_kernel((!request.counts_kernel).into());
        attributes.set_exclude_hv((!request.counts_kernel).into());
        // To the kernel, -1 is every thread or every CPU, and 0 the calling thread.
        let invalid = || io::Error::from_raw_os_error(libc::EINVAL);
        let tid = c_int::try_from(request.tid).ok().filter(|it| *it > 0).ok_or_else(invalid)?;
        let cpu = request.cpu.map_or(Ok(-1), c_int::try_from).map_err(|_| invalid())?;
        let (no_group, flags) = (-1, kernel::PERF_FLAG_FD_CLOEXEC.into());
        // SAFETY: the attributes state their size, the name outlives the call, and a new descriptor
        // is ours to own.
        unsafe {
            match perf_event_open_sys::perf_event_open(&mut attributes, tid, cpu, no_group, flags) {
                ..0 => Err(io::Error::last_os_error()),
                fd => Ok(OwnedFd::from_raw_fd(fd)),
            }
        }
    }
}

impl Event {
    /// The event starts disabled. An error without a number has its reason as its text.
    pub fn open(&self, process: Process, request: &Request) -> io::Result<OwnedFd> {
        let mut subject = self.subject(process, request).map_err(io::Error::other)?;
        let is_entry = matches!(self, Self::Kprobe { offset: 0, on_return: false, .. });
        subject.open(request).or_else(|error| {
            if !is_entry || FTRACE_BYTES == 0 || error.raw_os_error() != Some(libc::EINVAL) {
                return Err(error);
            }
            subject.words[2] = FTRACE_BYTES;
            subject.open(request).or(Err(error))
        })
    }

    fn subject(&self, process: Process, request: &Request) -> Result<Subject, String> {
        let plain = |kind, config| Subject { kind, words: [config, 0, 0], ..Default::default() };
        let in_memory = |place| probe::file_at(process, address(place, request)?);
        Ok(match self {
            Self::Counter(counter) => plain(counter.kind, counter.config),
            Self::Pmu { unit: name, terms } => {
                let unit = Unit::named(name)
                    .ok_or_else(|| format!("/sys/bus/event_source/devices has no unit '{name}'"))?;
                Subject { kind: unit.kind, words: unit.configure(terms)?, ..Default::default() }
            }
            Self::Breakpoint { place, access: Access::Execute, .. } if request.by_uprobe => {
                uprobe(in_memory(place)?, false)?
            }
            Self::Breakpoint { place, length, access, .. } => {
                let (access, usual_length) = match access {
                    Access::Read => (kernel::HW_BREAKPOINT_R, 1),
                    Access::Write => (kernel::HW_BREAKPOINT_W, 1),
                    Access::ReadWrite => (kernel::HW_BREAKPOINT_RW, 1),
                    // The kernel wants the size of a long, whatever that of the instruction.
                    Access::Execute => (kernel::HW_BREAKPOINT_X, 8),
                };
                let words = [0, address(place, request)?, length.unwrap_or(usual_length)];
                Subject { kind: kernel::PERF_TYPE_BREAKPOINT, words, access, name: None }
            }
            Self::Tracepoint { group, name } => {
                plain(kernel::PERF_TYPE_TRACEPOINT, probe::tracepoint_id(group, name)?)
            }
            Self::TracepointId(id) => plain(kernel::PERF_TYPE_TRACEPOINT, *id),
            Self::Kprobe { function, offset, on_return } => {
                dynamic("kprobe", function.as_bytes(), *offset, *on_return)?
            }
            Self::Uprobe { site: Site::File { path, offset }, on_return } => {
                uprobe((probe::reach(process, path), *offset), *on_return)?
            }
            Self::Uprobe { site: Site::Memory(place), on_return } => {
                uprobe(in_memory(place)?, *on_return)?
            }
        })
    }
}

/// A process that is served by another must not aim an event at the kernel.
fn address(place: &Place, request: &Request) -> Result<u64, String> {
    if place.symbol.is_none() {
        return Ok(place.offset);
    }
    let address = request.symbol.checked_add(place.offset).filter(|it| !is_kernel_address(*it));
    address.ok_or_else(|| "the offset leads out of the process's memory".into())
}

fn uprobe((path, offset): (PathBuf, u64), on_return: bool) -> Result<Subject, String> {
    dynamic("uprobe", path.as_os_str().as_bytes(), offset, on_return)
}

/// A probe that the kernel makes for this event, and removes with it.
fn dynamic(kind: &str, name: &[u8], offset: u64, on_return: bool) -> Result<Subject, String> {
    let unit = Unit::named(kind).ok_or_else(|| {
        let option = kind.to_uppercase();
        format!("this kernel has no {kind}s, which take Linux 4.17 and CONFIG_{option}_EVENTS")
    })?;
    let config = if on_return { unit.configure("retprobe")?[0] } else { 0 };
    let name = CString::new(name).map_err(|error| error.to_string())?;
    Ok(Subject { kind: unit.kind, words: [config, 0, offset], access: 0, name: Some(name) })
}
