//! One JVM that the probe samples.

use std::cell::RefCell;
use std::fs;
use std::ops::Range;
use std::rc::Rc;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use tierone_hotspot::outside::ThreadList;
use tierone_hotspot::{CStack, Counters, Failure, Frame, FrameKind, Layout, LayoutError, Vm};
use tierone_profile::options::{self, Options, StackDepth};
use tierone_symbols::{HOST, Native};
use tierone_unwind::Memory;

use crate::names::Names;
use crate::probe::Maps;
use crate::remote::{Constant, Lines, Remote};
use crate::shared::Description;
use crate::store::{FrameId, Store};
use crate::{Code, Sample, Stitcher, Target, monotonic_nanos};

/// The key in the auxiliary vector of the address of the process's random bytes.
const AT_RANDOM: u64 = 25;

/// Looking for new threads or libraries takes a thousandth of the time, or more on a slow machine.
fn after_rest(started: Instant) -> Instant {
    started + (started.elapsed() * 1000).min(Duration::from_secs(2))
}

/// Buffers that all JVMs share.
pub(crate) struct Scratch {
    lines: Lines,
    fresh_lines: Lines,
    /// Of the JVM whose memory `lines` holds, and when it held none.
    emptied: (u64, u64),
    frames: Vec<Frame>,
}

impl Scratch {
    pub fn new() -> Scratch {
        Scratch {
            lines: Lines::new(),
            fresh_lines: Lines::new(),
            emptied: (0, 0),
            frames: Vec::new(),
        }
    }
}

pub(crate) struct Jvm {
    pub pid: u32,
    /// The outermost frame of its stacks, or the name of its service.
    pub label: Option<String>,
    pub names: Names,
    description: Description,
    memory: Constant<Remote>,
    vm: Vm,
    native: Rc<Native>,
    threads: ThreadList,
    stitcher: Stitcher,
    depth: StackDepth,
    next_listing: Instant,
    next_refresh: Instant,
}

impl Jvm {
    pub fn open(
        pid: u32,
        serial: u64,
        label: Option<String>,
        options: &Options,
        scratch: &mut Scratch,
    ) -> Result<Jvm> {
        let memory = Remote::open(pid).context("its memory cannot be read")?;
        let native = Rc::new(Native::of_process(pid)?);
        let (vm, threads) = read_vm(&native, &scratch.fresh_lines.over(&memory))?;
        let mark_address = mark_address(pid).context("its auxiliary vector cannot be read")?;
        // Read last, this also shows that the pid was this process's all along.
        let mark = memory.u64(mark_address).context("it has ended")?;
        let cstack = match options.cstack {
            options::CStack::Vm | options::CStack::Vmx => CStack::Vm,
            options::CStack::FramePointers => CStack::Fp,
            options::CStack::No => CStack::No,
        };
        Ok(Jvm {
            pid,
            label,
            names: Names::new(native.clone(), options.keeps_times()),
            description: Description { serial, mark_address, mark, offsets: vm.offsets() },
            memory: Constant::new(memory, constant_ranges(&vm, &native)),
            vm,
            native,
            threads,
            stitcher: Stitcher::new(cstack),
            depth: options.depth,
            next_listing: Instant::now(),
            next_refresh: Instant::now(),
        })
    }

    pub fn announce(&mut self, maps: &mut Maps, scratch: &mut Scratch) -> Result<()> {
        self.list_threads(maps, &mut scratch.fresh_lines);
        maps.watch(self.pid, self.description)
    }

    pub fn is_alive(&self) -> bool {
        self.memory.live.u64(self.description.mark_address).is_some()
    }

    /// Appends the sample's user frames to `stack`, and tells the probe what they have shown.
    pub fn add_frames(
        &mut self,
        sample: &Sample,
        maps: &mut Maps,
        scratch: &mut Scratch,
        store: &mut Store,
        stack: &mut Vec<FrameId>,
    ) {
        if sample.thread == 0 && Instant::now() >= self.next_listing {
            self.list_threads(maps, &mut scratch.fresh_lines);
        }
        // What was read after a sample is good for it, so the samples that waited share it.
        if scratch.emptied.0 != sample.serial || scratch.emptied.1 < sample.time {
            scratch.emptied = (sample.serial, monotonic_nanos());
            scratch.lines.over(&self.memory);
        }
        let mut rules = self.stitch(sample, scratch);
        if scratch.frames.iter().any(|frame| self.is_in_new_library(*frame)) && self.refresh() {
            rules = self.stitch(sample, scratch);
        }
        for (pc, rule) in rules {
            maps.add_rule(self.description.serial, pc, rule);
        }
        if !sample.is_whole() {
            self.update_offsets(maps);
        }
        cut(&mut scratch.frames, self.depth);
        let memory = scratch.lines.again(&self.memory);
        let name = |&frame| self.names.name(&self.vm, &memory, store, frame);
        stack.extend(scratch.frames.iter().map(name));
    }

    fn stitch(
        &mut self,
        sample: &Sample,
        scratch: &mut Scratch,
    ) -> Vec<(u64, tierone_hotspot::outside::Rule)> {
        let fresh_lines = RefCell::new(&mut scratch.fresh_lines);
        let memory = &scratch.lines.again(&self.memory);
        let target = Target {
            cpu: HOST,
            vm: &self.vm,
            memory,
            fresh: &|code: Code| match code {
                // Its cookie covers the very names that were read.
                Code::Method(_) => code.cookie(&self.vm, memory),
                Code::Blob(_) => {
                    code.cookie(&self.vm, &fresh_lines.borrow_mut().over(&self.memory))
                }
            },
            native: &self.native.view(),
            is_in_library: &|address| self.native.maps(address),
        };
        scratch.frames.clear();
        self.stitcher.stitch(&target, sample, &mut scratch.frames)
    }

    fn is_in_new_library(&self, frame: Frame) -> bool {
        matches!(frame.kind(), FrameKind::Native { pc } if !self.native.contains(pc))
    }

    /// Whether there are new libraries.
    fn refresh(&mut self) -> bool {
        let started = Instant::now();
        if started < self.next_refresh || !self.is_alive() {
            return false;
        }
        let has_changed = self.native.refresh();
        if !has_changed {
            self.next_refresh = after_rest(started);
        }
        has_changed
    }

    fn list_threads(&mut self, maps: &mut Maps, lines: &mut Lines) {
        let (started, memory) = (Instant::now(), lines.over(&self.memory));
        for thread in self.threads.threads(&memory) {
            if let Some(tid) = self.vm.thread_id(&memory, thread) {
                maps.add_thread(self.description.serial, tid, thread);
            }
        }
        self.next_listing = after_rest(started);
    }

    fn update_offsets(&mut self, maps: &mut Maps) {
        let now = Description { offsets: self.vm.offsets(), ..self.description };
        if now != self.description && self.is_alive() && maps.watch(self.pid, now).is_ok() {
            self.description = now;
        }
    }
}

fn read_vm(native: &Native, memory: &impl Memory) -> Result<(Vm, ThreadList)> {
    let libjvm = native.libraries().into_iter().find(|library| library.name() == "libjvm.so");
    let libjvm = libjvm.context("it has no libjvm.so that runs on this CPU")?;
    let exports = native.exports(&libjvm, "gHotSpotVM");
    let symbol = |name: &str| exports.get(name).copied();
    let layout = Layout::read(HOST, memory, symbol)?;
    let threads = ThreadList::read(memory, symbol)?;
    // The interpreter's bounds are final only once it runs code that starts a second thread.
    ensure!(threads.threads(memory).len() > 1, LayoutError::NotStarted);
    let vm = Vm::new(layout, memory)?;
    vm.count_safepoints(|| Counters::read(memory, symbol));
    Ok((vm, threads))
}

/// The interpreter, and the libraries that are never unloaded.
fn constant_ranges(vm: &Vm, native: &Native) -> Vec<Range<u64>> {
    const PERMANENT: [&str; 4] = ["libjvm.so", "libjava.so", "libc.so.6", "libpthread.so.0"];
    let libraries = native.libraries().into_iter();
    let permanent = libraries.filter(|library| PERMANENT.contains(&&*library.name()));
    permanent.map(|library| library.constants()).chain([vm.interpreter()]).collect()
}

fn mark_address(pid: u32) -> Option<u64> {
    let vector = fs::read(format!("/proc/{pid}/auxv")).ok()?;
    let words: Vec<u64> = vector.as_chunks().0.iter().copied().map(u64::from_le_bytes).collect();
    words.as_chunks().0.iter().find(|[key, _]| *key == AT_RANDOM).map(|&[_, value]| value)
}

/// Cuts a stack that has too many Java frames.
fn cut(frames: &mut Vec<Frame>, depth: StackDepth) {
    let is_java = |(_, frame): &(usize, &Frame)| matches!(frame.kind(), FrameKind::Java { .. });
    let java = |nth: usize| frames.iter().enumerate().filter(is_java).nth(nth).map(|it| it.0);
    if frames.len() >= depth.limit
        && java(depth.limit.saturating_sub(1)).is_some()
        && let Some(kept) = java(depth.keep)
    {
        frames.truncate(kept);
        frames.push(Frame::new(FrameKind::Failure(Failure::Truncated)));
    }
}
