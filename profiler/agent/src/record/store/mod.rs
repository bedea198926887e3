//! Samples, in memory of a fixed size that signal handlers fill without locks.

mod inbox;
mod queue;
mod table;
mod virtual_threads;

use std::io;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicU32, AtomicU64};

pub(crate) use inbox::Inbox;
pub(crate) use queue::Queue;
pub(crate) use table::{Id, Table};
use tierone_hotspot::Failure;
use tierone_profile::Weight;
pub(crate) use virtual_threads::VirtualThreads;

use crate::sys::thread::{self, Tid};

/// Address space, of which only the part in use takes memory.
const DEFAULT_BYTES: u64 = 320 << 20;
const FEWEST_BYTES: u64 = 64 << 10;
const MOST_BYTES: u64 = 32 << 30;
const THREAD_BYTES: usize = 8 << 20;
/// Each node costs a search, so it has many frames.
const NODE_FRAMES: usize = 24;
const ROOT: Id = Id(0);

/// Which profile a sample belongs to.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Series {
    Cpu,
    Wall,
    Alloc,
    Live,
    Lock,
    NativeMemory,
    NativeLock,
    Trace,
}

impl Series {
    const ALL: [Self; 8] = [
        Self::Cpu,
        Self::Wall,
        Self::Alloc,
        Self::Live,
        Self::Lock,
        Self::NativeMemory,
        Self::NativeLock,
        Self::Trace,
    ];
}

/// What samples are summed by.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Key {
    pub series: Series,
    pub trace: Id,
    /// 0 when threads are not told apart.
    pub tid: Tid,
    /// The allocated or locked class, or 0.
    pub class: u32,
    pub outside_tlab: bool,
}

impl Key {
    fn bare(series: Series, trace: Id) -> Self {
        Self { series, trace, tid: 0, class: 0, outside_tlab: false }
    }

    fn words(self) -> [u64; 2] {
        let flags = self.series as u64 | u64::from(self.outside_tlab) << 8;
        [u64::from(self.tid) << 32 | u64::from(self.trace.0), u64::from(self.class) << 32 | flags]
    }

    fn from_words(mut words: impl Iterator<Item = u64>) -> Option<Self> {
        let (first, second) = (words.next()?, words.next()?);
        Some(Self {
            series: *Series::ALL.get(usize::from(second as u8))?,
            trace: Id(first as u32),
            tid: (first >> 32) as Tid,
            class: (second >> 32) as u32,
            outside_tlab: second >> 8 & 1 != 0,
        })
    }
}

#[derive(Default)]
pub(crate) struct Count(AtomicU64);

impl Count {
    pub fn add(&self, amount: u64) {
        self.0.fetch_add(amount, Relaxed);
    }

    pub fn get(&self) -> u64 {
        self.0.load(Relaxed)
    }
}

#[derive(Default)]
pub(crate) struct Counts {
    pub samples: Count,
    pub walks: Count,
    /// Spent finding frames.
    pub walk_nanos: Count,
    /// Spent storing those frames.
    pub store_nanos: Count,
    /// Samples whose stack did not fit.
    pub overflows: Count,
    /// Events that the JFR writer had no room for.
    pub dropped_events: Count,
    /// Events that `ratelimit` left out.
    pub limited_events: Count,
    pub failures: [Count; Failure::ALL.len()],
}

pub(crate) struct Store {
    /// Tells this store's ids from those of an earlier one.
    pub serial: u32,
    /// A continuous profile's stores share them.
    pub counts: Arc<Counts>,
    pub virtual_threads: VirtualThreads,
    traces: Table,
    weights: Table,
    threads: Table,
    /// Stands for every trace that did not fit.
    overflow: Id,
}

impl Store {
    /// `overflow_frame` is the only frame of samples that do not fit.
    pub fn new(overflow_frame: u64, limit: Option<u64>) -> io::Result<Self> {
        let bytes = limit.unwrap_or(DEFAULT_BYTES).clamp(FEWEST_BYTES, MOST_BYTES) as usize;
        Self::with_limits(overflow_frame, bytes / 5 * 4, bytes / 5)
    }

    fn with_limits(
        overflow_frame: u64,
        trace_bytes: usize,
        weight_bytes: usize,
    ) -> io::Result<Self> {
        static SERIAL: AtomicU32 = AtomicU32::new(0);
        let traces = Table::new(1 << 16, trace_bytes)?;
        let weights = Table::new(1 << 16, weight_bytes)?;
        let overflow =
            traces.intern(&[ROOT.0.into(), overflow_frame]).ok_or(io::ErrorKind::OutOfMemory)?.id;
        for series in Series::ALL {
            weights.intern(&Key::bare(series, overflow).words());
        }
        Ok(Self {
            serial: SERIAL.fetch_add(1, Relaxed),
            counts: Arc::default(),
            virtual_threads: VirtualThreads::new()?,
            traces,
            weights,
            threads: Table::new(1 << 12, THREAD_BYTES)?,
            overflow,
        })
    }

    /// Stacks form a tree, so those with the same outer frames share them. A node's key is its
    /// parent's id and then its own frames.
    pub fn intern(&self, frames: &[u64]) -> Id {
        let mut key = [0; 1 + NODE_FRAMES];
        let mut node = |parent: Id, frames: &[u64]| {
            let (first, rest) = key.get_mut(..=frames.len())?.split_first_mut()?;
            *first = parent.0.into();
            rest.iter_mut().zip(frames).for_each(|(word, frame)| *word = *frame);
            Some(self.traces.intern(key.get(..=frames.len())?)?.id)
        };
        let leaf = match frames {
            [] => node(ROOT, frames),
            _ => frames.rchunks(NODE_FRAMES).try_fold(ROOT, node),
        };
        leaf.unwrap_or(self.overflow)
    }

    /// Leaf first.
    pub fn trace(&self, id: Id) -> impl Iterator<Item = u64> {
        let nodes = std::iter::successors(self.traces.get(id), |node| {
            self.traces.get(Id(node.key().next()? as u32))
        });
        nodes.flat_map(|node| node.key().skip(1))
    }

    pub fn add(&self, key: Key, weight: Weight) {
        self.counts.samples.add(weight.samples);
        let fitting = (key.trace != self.overflow).then(|| self.weights.intern(&key.words()));
        let entry = fitting.flatten().or_else(|| {
            self.counts.overflows.add(weight.samples);
            self.weights.find(&Key::bare(key.series, self.overflow).words())
        });
        if let Some([samples, total]) = entry.map(|entry| entry.values()) {
            samples.fetch_add(weight.samples, Relaxed);
            total.fetch_add(weight.total, Relaxed);
        }
    }

    pub fn weights(&self, series: Series) -> impl Iterator<Item = (Key, Weight)> {
        self.weights.entries().filter_map(move |entry| {
            let key = Key::from_words(entry.key())?;
            let [samples, total] = entry.values().map(|value| value.load(Relaxed));
            (key.series == series && samples > 0).then_some((key, Weight { samples, total }))
        })
    }

    pub fn clear(&self, series: Series) {
        for entry in self.weights.entries() {
            if Key::from_words(entry.key()).is_some_and(|key| key.series == series) {
                entry.values().iter().for_each(|value| value.store(0, Relaxed));
            }
        }
    }

    /// Remembers that `tid` was sampled. If it is the current thread, its name is kept too, as
    /// nobody tells us when a thread outside Java ends.
    pub fn note_thread(&self, tid: Tid, is_current: bool) {
        let name = self.threads.intern(&[tid.into()]).map(|entry| entry.values());
        if let Some([start, end]) = name
            && is_current
            && start.load(Relaxed) == 0
        {
            let [first, second] = thread::own_name();
            end.store(second, Relaxed);
            start.store(first, Relaxed);
        }
    }

    pub fn has_thread(&self, tid: Tid) -> bool {
        self.threads.find(&[tid.into()]).is_some()
    }

    pub fn thread_name(&self, tid: Tid) -> Option<String> {
        let words = self.threads.find(&[tid.into()])?.values();
        let bytes = words.map(|word| word.load(Relaxed).to_le_bytes());
        Some(String::from_utf8_lossy(bytes.as_flattened()).trim_end_matches('\0').to_owned())
    }

    pub fn used_bytes(&self) -> usize {
        let tables = [&self.traces, &self.weights, &self.threads].map(Table::used_bytes);
        tables.iter().sum::<usize>() + self.virtual_threads.used_bytes()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn what_does_not_fit_is_counted_under_the_overflow_frame() {
        for (trace_bytes, weight_bytes) in [(4096, 1 << 20), (1 << 20, 4096)] {
            let store = Store::with_limits(u64::MAX, trace_bytes, weight_bytes).unwrap();
            for frame in 0..1000 {
                let key = Key::bare(Series::Wall, store.intern(&[frame, 1, 2]));
                store.add(key, Weight { samples: 1, total: 10 });
            }
            let weights: Vec<_> = store.weights(Series::Wall).collect();
            assert_eq!(weights.iter().map(|(_, weight)| weight.total).sum::<u64>(), 10_000);
            let is_overflow = |key: &Key| store.trace(key.trace).eq([u64::MAX]);
            let (_, lost) = weights.iter().find(|(key, _)| is_overflow(key)).unwrap();
            assert!(lost.samples > 900);
            assert_eq!(lost.samples, store.counts.overflows.get());
            assert_eq!(store.weights(Series::Cpu).count(), 0);
        }
    }

    #[test]
    fn stacks_share_their_outer_frames_and_come_back_whole() {
        let (store, frames) = (Store::new(u64::MAX, None).unwrap(), Vec::from_iter(0..300));
        let ids = Vec::from_iter((0..=300).map(|top| store.intern(&frames[top..])));
        for (top, id) in ids.into_iter().enumerate() {
            assert!(store.trace(id).eq(frames[top..].iter().copied()));
            assert_eq!(store.intern(&frames[top..]), id);
        }
        assert!(store.used_bytes() < 301 * 150 * 8 / 5, "{}", store.used_bytes());
    }

    #[test]
    fn keys_survive_packing() {
        let key = Key {
            series: Series::NativeMemory,
            trace: Id(u32::MAX),
            tid: 4_194_304,
            class: 77,
            outside_tlab: true,
        };
        assert_eq!(Key::from_words(key.words().into_iter()), Some(key));
    }
}
