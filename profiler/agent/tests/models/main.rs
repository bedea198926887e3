//! Runs the lock-free structures under loom, which tries each order of their threads' steps that
//! the memory model allows. The sources are the real ones, on loom's atomics.

// Each file comes with parts that no model uses.
#![allow(unused)]

#[path = "../../src/sources/nativemem/blocks.rs"]
mod blocks;
#[path = "../../src/record/gate.rs"]
mod gate;
#[path = "../../src/record/store/inbox.rs"]
mod inbox;
#[path = "../../../hotspot/src/method_table.rs"]
mod method_table;
#[path = "../../../symbols/src/modules/published.rs"]
mod published;
#[path = "../../src/record/store/queue.rs"]
mod queue;
#[path = "../../../hotspot/src/seqlock.rs"]
mod seqlock;
mod stand_ins;
#[path = "../../src/record/store/table.rs"]
mod table;

use std::ptr;
use std::sync::Arc;
use std::sync::atomic::Ordering::{Relaxed, Release};

use loom::cell::UnsafeCell;
use loom::sync::atomic::{self, AtomicBool, AtomicPtr, AtomicU64};
use stand_ins::{MethodId, sources, sys, words};
use tierone_hotspot::Failure;

fn main() -> std::process::ExitCode {
    tierone_harness::run()
}

fn model(run: fn()) {
    let mut builder = loom::model::Builder::new();
    builder.preemption_bound = Some(3);
    builder.check(run);
}

fn spawn<T: 'static, R: 'static>(
    shared: &Arc<T>,
    work: impl FnOnce(&T) -> R + 'static,
) -> loom::thread::JoinHandle<R> {
    let shared = Arc::clone(shared);
    loom::thread::spawn(move || work(&shared))
}

/// A value whose every use loom sees.
struct Watched(UnsafeCell<u32>);

// SAFETY: the models fail if two threads use it at once.
unsafe impl Sync for Watched {}

impl Watched {
    fn read(&self) -> u32 {
        // SAFETY: loom has just checked that nothing writes it.
        self.0.with(|value| unsafe { *value })
    }

    fn spoil(&self) {
        // SAFETY: loom has just checked that nothing else uses it.
        self.0.with_mut(|value| unsafe { *value = 0 });
    }
}

#[tierone_harness::test]
fn the_queue_hands_over_each_accepted_item_once() {
    model(|| {
        let queue = Arc::new(queue::Queue::new(2).unwrap());
        let push = |queue: &queue::Queue<u32>, items: &[u32]| {
            Vec::from_iter(items.iter().copied().filter(|it| queue.push(*it)))
        };
        let drain = |queue: &queue::Queue<u32>| {
            let mut taken = Vec::new();
            queue.drain(|item| taken.push(item));
            taken
        };
        let (producer, consumer) = (spawn(&queue, move |it| push(it, &[3])), spawn(&queue, drain));
        let accepted = [push(&queue, &[1, 2]), producer.join().unwrap()].concat();
        let mut taken = [consumer.join().unwrap(), drain(&queue)].concat();
        taken.sort();
        assert!(accepted.len() >= 2 && taken == accepted, "{taken:?} of {accepted:?}");
    });
}

#[tierone_harness::test]
fn the_inbox_hands_over_each_accepted_record_once_and_whole() {
    model(|| {
        let inbox = Arc::new(inbox::Inbox::new(4));
        let push = |inbox: &inbox::Inbox, items: &[u64]| {
            Vec::from_iter(items.iter().copied().filter(|it| inbox.push(&[*it], &[])))
        };
        let drain = |inbox: &inbox::Inbox| {
            let mut taken = Vec::new();
            inbox.drain(|record| taken.extend(record));
            taken
        };
        let (producer, consumer) = (spawn(&inbox, move |it| push(it, &[3])), spawn(&inbox, drain));
        let accepted = [push(&inbox, &[1, 2]), producer.join().unwrap()].concat();
        let mut taken: Vec<u64> = [consumer.join().unwrap(), drain(&inbox)].concat();
        taken.sort();
        assert!(accepted.len() >= 2 && taken == accepted, "{taken:?} of {accepted:?}");
    });
}

#[tierone_harness::test]
fn the_table_gives_a_key_one_whole_entry() {
    model(|| {
        let table = Arc::new(table::Table::new(1, 8 * 16).unwrap());
        let intern = |table: &table::Table, key: u64| {
            let entry = table.intern(&[key]).unwrap();
            assert!(entry.key().eq([key]));
            entry.id
        };
        let other = spawn(&table, move |table| [8, 7].map(|key| intern(table, key)));
        assert_eq!(intern(&table, 7), other.join().unwrap()[1]);
        assert_eq!(table.entries().count(), 2);
    });
}

#[tierone_harness::test]
fn the_method_table_gives_a_record_one_whole_entry() {
    model(|| {
        let table = Arc::new(method_table::MethodTable::with_room(8, [1; 3], 1));
        let intern = |table: &method_table::MethodTable| {
            let produce = |record: &mut method_table::Record| {
                record.push(7);
                Some(())
            };
            let id = table.cached(1 << 40, || table.intern(produce, Failure::BreakStub)).unwrap();
            assert_eq!(table.words(id).next(), Some(7));
            id
        };
        let other = spawn(&table, intern);
        assert_eq!(intern(&table), other.join().unwrap());
    });
}

#[tierone_harness::test]
fn a_memo_entry_is_never_a_mixture() {
    model(|| {
        let entry = Arc::new([0; 3].map(AtomicU64::new));
        let write = |value: u16| {
            spawn(&entry, move |[guard, words @ ..]| {
                seqlock::write(guard, value, || {
                    words.iter().for_each(|it| it.store(value.into(), Relaxed))
                })
            })
        };
        let (writers, [guard, first, second]) = ([write(1), write(2)], &*entry);
        let look = |label: u16| Some([label.into(), first.load(Relaxed), second.load(Relaxed)]);
        if let Some(seen) = seqlock::read(guard, look) {
            assert_eq!(seen, [seen[0]; 3]);
        }
        assert!(writers.map(|it| it.join().unwrap()).contains(&Some(())));
    });
}

#[tierone_harness::test]
fn no_sample_uses_a_run_that_was_withdrawn() {
    model(|| {
        let run = Watched(UnsafeCell::new(1));
        let lent = ptr::from_ref(&run).cast_mut();
        let shared = Arc::new((AtomicBool::new(false), AtomicPtr::new(lent)));
        let sample = spawn(&shared, |(flag, value)| {
            if let Ok(run) = gate::enter(flag, value) {
                // SAFETY: `run` outlives this thread.
                assert_eq!(unsafe { run.as_ref() }.read(), 1);
                gate::leave(flag);
            }
        });
        gate::withdraw([&shared.0].into_iter(), &shared.1, lent, loom::thread::yield_now);
        run.spoil();
        sample.join().unwrap();
    });
}

#[tierone_harness::test]
fn no_handler_reads_a_map_of_libraries_that_was_freed() {
    struct Map(Arc<Watched>);
    impl Drop for Map {
        fn drop(&mut self) {
            self.0.spoil();
        }
    }
    model(|| {
        let [old, new] = [1, 2].map(|value| Arc::new(Watched(UnsafeCell::new(value))));
        let published = Arc::new(published::Published::new(Map(Arc::clone(&old))));
        let handler = spawn(&published, |published| published.read().0.read());
        published.replace(Map(new));
        assert_ne!(handler.join().unwrap(), 0);
    });
}

#[tierone_harness::test]
fn blocks_that_share_a_bucket_are_both_remembered() {
    model(|| {
        let blocks = Arc::new(blocks::Blocks::new(1).unwrap());
        let round = |blocks: &blocks::Blocks, address| {
            blocks.insert(address);
            assert!(blocks.remove(address) && !blocks.remove(address));
        };
        let other = spawn(&blocks, move |blocks| round(blocks, 16));
        round(&blocks, 32);
        other.join().unwrap();
    });
}
