//! Turns stored samples into files.

mod export;
mod file;
mod flight;
mod jdk_recording;
mod names;
mod surroundings;
pub(crate) mod thread_names;

use std::sync::atomic::Ordering::Relaxed;

pub(crate) use export::Export;
pub(crate) use file::{CANNOT_WRITE, cannot_write, check_writable};
pub(crate) use flight::Flight;
pub(crate) use jdk_recording::JdkRecording;
use names::Names;
use tierone_hotspot::Failure;
use tierone_profile::{Measure, Methods, Object, Profile, Sample};

use crate::record;
use crate::record::store::{Series, Store};
use crate::sys::{Mapping, heap};

/// The store's samples of one measure, with their frames named.
pub(crate) fn collect(store: &Store, measure: Measure) -> (Profile, Methods) {
    let series = match measure {
        Measure::Wall => Series::Wall,
        Measure::Alloc => Series::Alloc,
        Measure::Live => Series::Live,
        Measure::Lock => Series::Lock,
        Measure::NativeMemory => Series::NativeMemory,
        Measure::NativeLock => Series::NativeLock,
        Measure::Trace => Series::Trace,
        _ => Series::Cpu,
    };
    let mut profile = Profile::new(measure);
    let (mut names, mut thread_names) = (Names::new(), thread_names::Names::default());
    let mut frames = Vec::new();
    for (key, weight) in store.weights(series) {
        frames.clear();
        names.stack(store, key.trace, &mut frames);
        let thread = (key.tid != 0).then(|| thread_names.get(key.tid, store));
        let class = record::class_name(key.class);
        profile.add(Sample {
            frames: &frames,
            thread: thread.as_ref(),
            object: class.as_deref().map(|class| Object { class, outside_tlab: key.outside_tlab }),
            weight,
        });
    }
    let failures = failures(store).filter(|(_, count)| *count > 0);
    profile.failures = failures.map(|(cause, count)| (cause.into(), count)).collect();
    (profile, names.into_methods())
}

/// How often each cause cost a sample its stack, or a part of it.
fn failures(store: &Store) -> impl Iterator<Item = (&'static str, u64)> {
    let counts = &store.counts;
    let walks = Failure::ALL.into_iter().map(|it| (it.name(), counts.failures[it as usize].get()));
    walks.chain([
        ("storage_overflow", counts.overflows.get()),
        ("skipped", record::SKIPPED.load(Relaxed)),
        ("jfr_dropped", counts.dropped_events.get()),
        ("rate_limited", counts.limited_events.get()),
    ])
}

/// What the action `metrics` prints. Names that async-profiler has too mean the same.
pub(crate) fn metrics(store: &Store) -> String {
    let counts = &store.counts;
    let per_walk = |nanos: u64| nanos / counts.walks.get().max(1);
    let rows = [
        ("mem_calltracestorage_kb", store.used_bytes() as u64 / 1024),
        ("mem_heap_kb", heap::used_bytes() as u64 / 1024),
        ("mem_mapped_kb", Mapping::total_bytes() as u64 / 1024),
        ("samples_total", counts.samples.get()),
        ("samples_skipped_total", record::SKIPPED.load(Relaxed)),
        ("calltracestorage_overflows_total", counts.overflows.get()),
        ("stackwalks_total", counts.walks.get()),
        ("stackwalk_ns_total", counts.walk_nanos.get()),
        ("stackwalk_ns_avg", per_walk(counts.walk_nanos.get())),
        ("stackstore_ns_total", counts.store_nanos.get()),
    ];
    let failures = failures(store)
        .map(|(cause, count)| format!("failures_total{{cause=\"{cause}\"}} {count}\n"));
    rows.iter().map(|(name, value)| format!("{name} {value}\n")).chain(failures).collect()
}
