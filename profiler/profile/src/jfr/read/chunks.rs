//! Finds a file's whole chunks from their headers alone.

use super::input::{Input, Result};
use super::schema::Schema;
use crate::jfr::header::{self, Header};
use crate::jfr::{METADATA_RECORD, POOL_RECORD};
use crate::{Map, ReadError};

pub(super) struct Chunk {
    start: u64,
    pub header: Header,
}

impl Chunk {
    fn first_record(&self) -> u64 {
        self.start + header::SIZE as u64
    }

    pub fn end(&self) -> u64 {
        self.start + self.header.size
    }

    pub fn schema(&self, input: &mut Input) -> Result<Schema> {
        match input.record(self.start + self.header.metadata, self.end())? {
            (METADATA_RECORD, _) => Schema::read(input),
            _ => Err(input.corrupt("the metadata is not where the header says")),
        }
    }

    /// Calls `read` at the fields of each event whose type has a decoder. `decoders` must have an
    /// entry for every type. Returns where the records of constants start.
    #[inline]
    pub fn events<D>(
        &self,
        input: &mut Input,
        decoders: &mut Map<u64, Option<D>>,
        mut read: impl FnMut(&mut Input, &mut D) -> Result<()>,
    ) -> Result<Vec<u64>> {
        let mut pool_records = Vec::new();
        let mut last_type = (METADATA_RECORD, None);
        let mut start = self.first_record();
        while start < self.end() {
            let (type_id, end) = input.record(start, self.end())?;
            // Events of one type come in runs.
            if last_type.0 != type_id {
                last_type = (type_id, decoders.get_index_of(&type_id));
            }
            match last_type.1.map(|index| &mut decoders[index]) {
                Some(Some(decoder)) => read(input, decoder)?,
                None if type_id == POOL_RECORD => pool_records.push(start),
                None if type_id > POOL_RECORD => {
                    return Err(input.corrupt("an event's type is not in the metadata"));
                }
                _ => {}
            }
            start = end;
        }
        match pool_records.contains(&(self.start + self.header.last_pool)) {
            true => Ok(pool_records),
            false => Err(input.corrupt("the constants are not where the header says")),
        }
    }
}

/// At least one. The file is truncated if it goes on after the last.
pub(super) fn whole_chunks(input: &mut Input) -> Result<Vec<Chunk>> {
    let mut chunks: Vec<Chunk> = Vec::new();
    let mut start = 0;
    while start < input.length {
        input.seek(start);
        let left = input.length - start;
        let bytes = input.bytes(left.min(header::SIZE as u64) as usize)?;
        if !bytes.iter().zip(header::MAGIC).all(|(a, b)| a == b) {
            let Some(last) = chunks.last() else {
                return Err(ReadError::Invalid("it is not a JFR recording".into()));
            };
            if bytes.iter().any(|&byte| byte != 0) && !is_unfinished_flush(input, last)? {
                input.seek(start);
                return Err(input.corrupt("a chunk should start here"));
            }
            break;
        }
        let Some(bytes) = bytes.first_chunk() else {
            break;
        };
        let header = Header::parse(bytes).map_err(ReadError::Invalid)?;
        // A writer that was killed leaves these unset.
        if header.size > left || header.last_pool == 0 || header.metadata == 0 {
            break;
        }
        let inside = |offset| (header::SIZE as u64..header.size).contains(&offset);
        if !inside(header.last_pool) || !inside(header.metadata) || header.ticks_per_second == 0 {
            return Err(input.corrupt("a chunk's header is impossible"));
        }
        chunks.push(Chunk { start, header });
        start += header.size;
    }
    if chunks.is_empty() {
        let problem = "the recording is truncated in its first chunk, so none of it can be read";
        return Err(ReadError::Invalid(problem.into()));
    }
    Ok(chunks)
}

/// Whether records follow `chunk` that its header never came to count.
fn is_unfinished_flush(input: &mut Input, chunk: &Chunk) -> Result<bool> {
    const RECORDS_TO_TRY: usize = 8;
    const LONGEST_RECORD_START: u64 = 14;
    let schema = chunk.schema(input)?;
    let mut start = chunk.end();
    for _ in 0..RECORDS_TO_TRY {
        if start.saturating_add(LONGEST_RECORD_START) > input.length {
            break;
        }
        match input.record(start, u64::MAX) {
            Ok((id, end)) if id <= POOL_RECORD || schema.types.contains_key(&id) => start = end,
            _ => return Ok(false),
        }
    }
    Ok(true)
}
