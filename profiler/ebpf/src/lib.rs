//! Samples HotSpot JVMs from outside: nothing is loaded into them, and they get no signal.
//!
//! The probe in `probe/` walks frames in the kernel. A [`Stitcher`] completes and names what it
//! sends, and a [`Sampler`] runs both for any number of JVMs.

mod jvm;
mod names;
mod probe;
mod remote;
mod requirements;
mod sample;
mod sampler;
mod shared;
mod sites;
mod snapshot;
mod stitch;
mod store;
mod timed;
mod witnesses;

pub use requirements::Unavailable;
pub use sample::Sample;
pub use sampler::{Report, Sampler};
pub use sites::{Code, Gap, Target};
pub use stitch::Stitcher;

type Hasher = foldhash::fast::RandomState;
type Map<K, V> = std::collections::HashMap<K, V, Hasher>;
type Set<T> = indexmap::IndexSet<T, Hasher>;

/// The clock of the probe's samples.
pub fn monotonic_nanos() -> u64 {
    let now = rustix::time::clock_gettime(rustix::time::ClockId::Monotonic);
    now.tv_sec as u64 * 1_000_000_000 + now.tv_nsec as u64
}
