//! The events of a recording, and their encoding in the order that the schema declares.

use super::buffer::Buffer;
use super::clock::Clock;
use super::pools::{ChunkPools, ClassRef, key};
use super::schema::{Type, TypeIds};
use crate::jfr::ThreadState;

/// Times are nanoseconds of the caller's monotonic clock. [`super::Constants`] resolves the ids.
#[derive(Clone, Copy, Debug)]
pub struct Event {
    /// For a lock, when the wait began.
    pub time: u64,
    pub tid: u32,
    pub stack: Option<u32>,
    pub kind: Kind,
}

#[derive(Clone, Copy, Debug)]
pub enum Kind {
    Execution,
    /// `samples` ticks of the wall clock, of which the last came `span` after the first.
    Wall {
        state: ThreadState,
        samples: u32,
        span: u64,
    },
    /// `tlab_size` is the bytes that the sample stands for, or 0 outside a TLAB.
    Alloc {
        class: u32,
        size: u64,
        tlab_size: u64,
    },
    Live {
        class: u32,
        size: u64,
        allocated: u64,
    },
    Monitor {
        class: u32,
        duration: u64,
        address: u64,
    },
    /// `timeout` is in nanoseconds, or 0 for none.
    Park {
        class: u32,
        duration: u64,
        timeout: u64,
        address: u64,
    },
    Malloc {
        address: u64,
        size: u64,
    },
    Free {
        address: u64,
    },
    /// One tick of the wall clock, written as an execution sample.
    Tick {
        state: ThreadState,
    },
    NativeLock {
        duration: u64,
        address: u64,
    },
    /// A call of the method at the top of the stack, which began at the event's time.
    MethodTrace {
        duration: u64,
    },
    /// From `begin` to `end`. It has no stack.
    Window {
        duration: u64,
    },
}

/// How JFR says that a time is absent.
const NO_TIME: u64 = i64::MIN as u64;

impl Kind {
    /// The bytes or nanoseconds that the event's own fields give, if it may stand for more.
    fn own_weight(self) -> Option<u64> {
        match self {
            Self::Alloc { size, tlab_size: 0, .. }
            | Self::Live { size, .. }
            | Self::Malloc { size, .. } => Some(size),
            Self::Monitor { duration, .. }
            | Self::Park { duration, .. }
            | Self::NativeLock { duration, .. } => Some(duration),
            _ => None,
        }
    }
}

impl Event {
    pub(super) fn write(
        &self,
        weight: Option<u64>,
        (clock, ids): (&Clock, &TypeIds),
        pools: &mut ChunkPools,
        out: &mut Buffer,
    ) {
        let (time, tid) = (clock.ticks(self.time), u64::from(self.tid));
        pools.threads.add(self.tid);
        if let Some((weight, _)) = weight.zip(self.kind.own_weight()).filter(|(it, own)| it != own)
        {
            out.record(ids.of(Type::SampleWeight), |out| out.ints(&[time, weight]));
        }
        let stack = self.stack.inspect(|&id| pools.stacks.add(id)).map_or(0, key);
        let mut class_key = |id| {
            pools.classes.add(ClassRef::Object(id));
            ClassRef::Object(id).key()
        };
        let mut put = |class: Type, duration: Option<u64>, rest: &[u64]| {
            out.record(ids.of(class), |out| {
                out.int(time);
                out.ints(duration.map(|nanos| clock.span(nanos)).as_slice());
                out.ints(&[tid, stack]);
                out.ints(rest);
            });
        };
        match self.kind {
            Kind::Execution => put(Type::ExecutionSample, None, &[ThreadState::Default as u64]),
            Kind::Wall { state, samples, span } => {
                put(Type::WallClockSample, None, &[state as u64, samples.into(), clock.span(span)])
            }
            Kind::Alloc { class, size, tlab_size: 0 } => {
                put(Type::AllocationOutsideTlab, None, &[class_key(class), size])
            }
            Kind::Alloc { class, size, tlab_size } => {
                put(Type::AllocationInNewTlab, None, &[class_key(class), size, tlab_size])
            }
            Kind::Live { class, size, allocated } => {
                put(Type::LiveObject, None, &[class_key(class), size, clock.ticks(allocated)])
            }
            Kind::Monitor { class, duration, address } => {
                put(Type::MonitorEnter, Some(duration), &[class_key(class), 0, address])
            }
            Kind::Park { class, duration, timeout, address } => {
                let timeout = if timeout == 0 { NO_TIME } else { timeout };
                put(
                    Type::ThreadPark,
                    Some(duration),
                    &[class_key(class), timeout, NO_TIME, address],
                );
            }
            Kind::Malloc { address, size } => put(Type::Malloc, None, &[address, size]),
            Kind::Free { address } => put(Type::Free, None, &[address]),
            Kind::Tick { state } => put(Type::ExecutionSample, None, &[state as u64]),
            Kind::NativeLock { duration, address } => {
                put(Type::NativeLock, Some(duration), &[address])
            }
            // The method is left null: stacks are named only when they are flushed.
            Kind::MethodTrace { duration } => put(Type::MethodTrace, Some(duration), &[0]),
            Kind::Window { duration } => {
                out.record(ids.of(Type::Window), |out| {
                    out.ints(&[time, clock.span(duration), tid])
                });
            }
        }
    }
}
