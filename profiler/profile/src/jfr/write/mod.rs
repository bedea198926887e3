//! Writes a recording as its events happen.
//!
//! Events wait in memory. A flush appends them with the constants that they need and then
//! updates the chunk's header, so the file is whole between flushes and a killed process loses
//! only what was waiting.

mod buffer;
mod clock;
mod event;
mod fact;
mod mark;
mod metadata;
mod pools;
mod schema;
mod settings;

use std::fs::File;
use std::io::{self, Read};
use std::os::unix::fs::FileExt;

use buffer::Buffer;
use clock::Clock;
pub use event::{Event, Kind};
pub use fact::{Fact, Jvm, Process};
pub use mark::Mark;
pub use pools::Constants;
use pools::Pools;
use schema::TypeIds;
use settings::Settings;

use super::header::{self, Header};
use super::{POOL_RECORD, read};
use crate::options::{ChunkLimits, Options};

const FLUSH_BYTES: usize = 1 << 20;
/// While flushes fail, events past this are dropped rather than fill the JVM's memory.
const MAX_WAITING_BYTES: usize = 32 << 20;

#[derive(Debug)]
pub struct Recording {
    file: File,
    limits: ChunkLimits,
    /// These and the lasting facts follow each chunk's header.
    settings: Settings,
    lasting: Vec<Fact>,
    clock: Clock,
    /// Tells this recording from others in the same file.
    id: u64,
    ids: TypeIds,
    /// By the caller's clock.
    chunk_start: u64,
    chunk_offset: u64,
    /// The chunk as it is in the file. Its size is 0 until its first flush.
    header: Header,
    waiting: Buffer,
    pools: Pools,
}

impl Recording {
    /// Starts after whatever `file` holds, which must not be opened for appending. `now` is a
    /// reading, in nanoseconds, of the clock that events use.
    pub fn new(file: File, options: &Options, now: u64) -> io::Result<Self> {
        let clock = Clock::new(now);
        Ok(Self {
            chunk_offset: file.metadata()?.len(),
            file,
            limits: options.chunk,
            settings: Settings::of(options),
            lasting: Vec::new(),
            clock,
            id: clock.since_epoch(now),
            ids: TypeIds::for_start(clock.since_epoch(now)),
            chunk_start: now,
            header: Header::default(),
            waiting: Buffer::default(),
            pools: Pools::default(),
        })
    }

    /// Counts time as `recording` does, so that its chunks can share our file. Call it before
    /// any event is recorded.
    pub fn adopt_clock(&mut self, mut recording: impl Read) -> io::Result<()> {
        let mut bytes = [0; header::SIZE];
        recording.read_exact(&mut bytes)?;
        self.clock.adopt(&Header::parse(&bytes).map_err(io::Error::other)?);
        Ok(())
    }

    /// Like [`adopt_clock`](Self::adopt_clock), for a whole chunk of the JDK's recorder. It also
    /// numbers events as that does.
    pub fn fit_after(&mut self, chunk: &[u8]) -> io::Result<()> {
        self.ids.agree_with(&read::type_ids(chunk).map_err(io::Error::other)?);
        self.adopt_clock(chunk)
    }

    /// Holds `event` until the next flush.
    pub fn record(&mut self, event: &Event) {
        self.hold(event, None);
    }

    /// Like [`record`](Self::record), for a sample that stands for `weight` bytes or nanoseconds of
    /// waiting, and not for its own alone.
    pub fn record_sample(&mut self, event: &Event, weight: u64) {
        self.hold(event, Some(weight));
    }

    /// Holds what was so at `time` until the next flush.
    pub fn note(&mut self, time: u64, fact: &Fact) {
        if self.waiting.0.len() < MAX_WAITING_BYTES {
            fact.write(time, (&self.clock, &self.ids), &mut self.waiting);
        }
    }

    /// Like [`note`](Self::note), for what stays so. Each chunk repeats it.
    pub fn describe(&mut self, time: u64, fact: Fact) {
        if self.header.size != 0 {
            self.note(time, &fact);
        }
        self.lasting.push(fact);
    }

    /// Holds what thread `tid` marked at `time` until the next flush.
    pub fn mark(&mut self, time: u64, tid: u32, mark: &Mark) {
        let Pools { chunk, strings, user_kinds, .. } = &mut self.pools;
        if self.waiting.0.len() + strings.bytes < MAX_WAITING_BYTES {
            chunk.threads.add(tid);
            let (format, texts) = ((&self.clock, &self.ids), (strings, user_kinds));
            mark.write((time, tid), format, texts, &mut self.waiting);
        }
    }

    fn hold(&mut self, event: &Event, weight: Option<u64>) {
        if self.waiting.0.len() < MAX_WAITING_BYTES {
            event.write(weight, (&self.clock, &self.ids), &mut self.pools.chunk, &mut self.waiting);
        }
    }

    /// Whether enough is waiting, or the chunk has reached a limit.
    pub fn is_due(&self, now: u64) -> bool {
        self.waiting.0.len() + self.pools.strings.bytes >= FLUSH_BYTES || self.chunk_is_full(now)
    }

    /// Writes what is waiting, and ends the chunk if it has reached a limit. After an error the
    /// file is as it was, and a later flush can still succeed.
    pub fn flush(&mut self, now: u64, constants: &mut dyn Constants) -> io::Result<()> {
        let now = now.max(self.chunk_start);
        let (ticks, ids) = (self.clock.ticks(now), &self.ids);
        let mut header = Header {
            metadata: header::SIZE as u64,
            start_nanos: self.clock.since_epoch(self.chunk_start),
            duration_nanos: now - self.chunk_start,
            start_ticks: self.clock.ticks(self.chunk_start),
            ticks_per_second: self.clock.ticks_per_second,
            ..self.header
        };
        let mut bytes = Buffer::default();
        if header.size == 0 {
            bytes.0.extend(header.to_bytes());
            bytes.0.extend(metadata::metadata(ids, header.start_ticks, self.id));
            self.settings.write(ids, header.start_ticks, self.clock.name(), &mut bytes);
            for fact in &self.lasting {
                fact.write(self.chunk_start, (&self.clock, ids), &mut bytes);
            }
        }
        bytes.0.extend(&self.waiting.0);

        let pool_offset = header.size + bytes.0.len() as u64;
        let to_previous_pool = match header.last_pool {
            0 => 0,
            previous => previous.wrapping_sub(pool_offset),
        };
        bytes.record(POOL_RECORD, |out| {
            const FLUSH_CHECKPOINT: u64 = 1;
            out.ints(&[ticks, 0, to_previous_pool, FLUSH_CHECKPOINT]);
            self.pools.write(ids, constants, out);
        });
        header.last_pool = pool_offset;
        header.size += bytes.0.len() as u64;
        self.append(bytes.0, header)?;

        self.header = header;
        self.waiting.0.clear();
        self.pools.commit();
        if self.chunk_is_full(now) {
            self.chunk_offset += header.size;
            self.chunk_start = now;
            self.header = Header::default();
            self.pools.chunk = Default::default();
        }
        Ok(())
    }

    fn append(&self, mut bytes: Vec<u8>, header: Header) -> io::Result<()> {
        let end = self.chunk_offset + self.header.size;
        if self.header.size == 0 {
            bytes[..header::SIZE].copy_from_slice(&header.to_bytes());
        }
        (self.file.write_all_at(&bytes, end))
            .and_then(|()| self.file.write_all_at(&header.to_bytes(), self.chunk_offset))
            // The first error is the one worth reporting.
            .inspect_err(|_| drop(self.file.set_len(end)))
    }

    fn chunk_is_full(&self, now: u64) -> bool {
        let size = self.header.size + self.waiting.0.len() as u64;
        let age = now.saturating_sub(self.chunk_start);
        let ChunkLimits { size: max, time } = self.limits;
        (max != 0 && size >= max) || (!time.is_zero() && u128::from(age) >= time.as_nanos())
    }
}
