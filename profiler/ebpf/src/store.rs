//! The samples of one profile. Stacks share their outer frames, in a tree of bounded size.

use tierone_profile::jfr::Constants;
use tierone_profile::{Frame, Measure, Method, Methods, Profile, Sample, Thread, Weight};

use crate::{Map, Set};

/// About 50 MiB.
const MAX_NODES: usize = 1 << 21;
const MAX_WEIGHTS: usize = 1 << 20;
const MAX_THREADS: usize = 1 << 18;
const ROOT: u32 = u32::MAX;
const OVERFLOW: &str = "storage_overflow";

/// A frame's place in the store.
pub(crate) type FrameId = u32;

pub(crate) struct Store {
    methods: Methods,
    frames: Set<Frame>,
    /// Each node's parent and frame. A stack is the node of its innermost frame.
    nodes: Set<(u32, FrameId)>,
    /// The last stack's frames and nodes, outermost first. The next one often starts the same.
    path: Vec<(FrameId, u32)>,
    /// By stack and thread id, which is 0 unless threads are told apart.
    weights: Map<(u32, u32), Weight>,
    thread_names: Map<u32, Box<[u8]>>,
    failures: Map<&'static str, u64>,
}

impl Store {
    /// The stack of samples for which there is no room.
    const FULL: u32 = 0;

    pub fn new() -> Store {
        let mut store = Store {
            methods: Methods::default(),
            frames: Set::default(),
            nodes: Set::default(),
            path: Vec::new(),
            weights: Map::default(),
            thread_names: Map::default(),
            failures: Map::default(),
        };
        let overflow = store.marker(OVERFLOW);
        store.nodes.insert((ROOT, overflow));
        store
    }

    pub fn frame(&mut self, name: impl FnOnce(&mut Methods) -> Frame) -> FrameId {
        self.frames.insert_full(name(&mut self.methods)).0 as u32
    }

    pub fn marker(&mut self, text: &str) -> FrameId {
        self.frame(|methods| tierone_names::marker(methods, text))
    }

    pub fn count_failure(&mut self, cause: &'static str, count: u64) {
        if count > 0 {
            *self.failures.entry(cause).or_default() += count;
        }
    }

    /// `frames` are innermost first, and not empty.
    pub fn intern(&mut self, frames: &[FrameId]) -> u32 {
        let outermost_first = frames.iter().rev();
        let shared = self.path.iter().zip(outermost_first.clone());
        let shared = shared.take_while(|((old, _), new)| old == *new).count();
        self.path.truncate(shared);
        for &frame in outermost_first.skip(shared) {
            let node = (self.path.last().map_or(ROOT, |&(_, parent)| parent), frame);
            if self.nodes.len() >= MAX_NODES && !self.nodes.contains(&node) {
                self.count_failure(OVERFLOW, 1);
                return Store::FULL;
            }
            self.path.push((frame, self.nodes.insert_full(node).0 as u32));
        }
        self.path.last().map_or(Store::FULL, |&(_, node)| node)
    }

    pub fn add(&mut self, stack: u32, tid: u32, weight: Weight) {
        let mut key = (stack, tid);
        if self.weights.len() >= MAX_WEIGHTS && !self.weights.contains_key(&key) {
            self.count_failure(OVERFLOW, 1);
            key = (Store::FULL, 0);
        }
        *self.weights.entry(key).or_default() += weight;
    }

    pub fn name_thread(&mut self, tid: u32, name: &[u8]) {
        let has_room = self.thread_names.len() < MAX_THREADS;
        if self.thread_names.get(&tid).map_or(has_room, |known| **known != *name) {
            self.thread_names.insert(tid, name.into());
        }
    }

    pub fn into_profile(mut self) -> (Profile, Methods) {
        let mut profile = Profile::new(Measure::Cpu);
        let mut frames = Vec::new();
        let mut weights: Vec<_> = std::mem::take(&mut self.weights).into_iter().collect();
        weights.sort_unstable_by_key(|&(key, _)| key);
        for ((stack, tid), weight) in weights {
            frames.clear();
            self.stack(stack, &mut frames);
            let thread = (tid != 0).then(|| self.thread(tid));
            profile.add(Sample { frames: &frames, thread: thread.as_ref(), object: None, weight });
        }
        profile.failures = self.failures.iter().map(|(&cause, &n)| (cause.into(), n)).collect();
        profile.failures.sort();
        (profile, self.methods)
    }
}

impl Constants for Store {
    fn stack(&mut self, mut id: u32, frames: &mut Vec<Frame>) -> bool {
        let start = frames.len();
        while let Some(&(parent, frame)) = self.nodes.get_index(id as usize) {
            frames.push(self.frames[frame as usize]);
            id = parent;
        }
        let is_cut = |frame: &Frame| matches!(&self.methods[frame.method], Method::Native { name, .. } if name == "[truncated]");
        // A JVM's label may come after the marker.
        frames[start..].iter().rev().take(2).any(is_cut)
    }

    fn thread(&mut self, tid: u32) -> Thread {
        let name = self.thread_names.get(&tid).map(|name| String::from_utf8_lossy(name));
        Thread { tid: tid.into(), name: name.unwrap_or_default().into_owned(), java_id: 0 }
    }

    /// Only events that the probe does not sample name a class.
    fn class(&mut self, _: u32) -> String {
        String::new()
    }

    fn methods(&self) -> &Methods {
        &self.methods
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn stacks_come_back_as_they_went_in() {
        let (mut store, mut random) = (Store::new(), fastrand::Rng::with_seed(2));
        let ids = ["a", "b", "c"].map(|name| store.marker(name));
        for _ in 0..2000 {
            let stack: Vec<_> = (0..random.usize(1..7)).map(|_| ids[random.usize(..3)]).collect();
            let (id, mut frames) = (store.intern(&stack), Vec::new());
            store.stack(id, &mut frames);
            assert!(frames.iter().eq(stack.iter().map(|&id| &store.frames[id as usize])));
        }
    }
}
