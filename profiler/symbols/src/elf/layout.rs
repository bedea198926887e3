//! What a module's program headers say. Nothing here allocates, as it runs under the loader's lock.

use std::ops::Range;

use object::LittleEndian as LE;
use object::elf::{self, NoteHeader64, ProgramFlags, ProgramHeader64, ProgramType};

use super::{Header, Source, records, span};

pub(crate) const SEGMENT_SIZE: usize = size_of::<ProgramHeader64<LE>>();

/// A program header.
pub(crate) struct Segment {
    pub kind: ProgramType,
    flags: ProgramFlags,
    pub in_file: Range<u64>,
    pub in_memory: Range<u64>,
    pub align: u64,
}

impl Segment {
    pub fn all(table: &[u8]) -> impl Iterator<Item = Segment> {
        records(table).iter().map(|header: &ProgramHeader64<LE>| Segment {
            kind: header.p_type.get(LE),
            flags: header.p_flags.get(LE),
            in_file: span(header.p_offset.get(LE), header.p_filesz.get(LE)),
            in_memory: span(header.p_vaddr.get(LE), header.p_memsz.get(LE)),
            align: header.p_align.get(LE),
        })
    }

    pub fn allows(&self, access: ProgramFlags) -> bool {
        self.flags.0 & access.0 != 0
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct BuildId {
    bytes: [u8; 32],
    length: usize,
    position: u64,
}

impl BuildId {
    /// The GNU build id among the notes at `place`.
    pub fn find(
        source: &(impl Source + ?Sized),
        place: &Range<u64>,
        align: u64,
    ) -> Option<BuildId> {
        const MAX_NOTES: usize = 64;
        let align = if align == 8 { 8 } else { 4 };
        let mut at = place.start;
        for _ in 0..MAX_NOTES {
            let note: NoteHeader64<LE> = source.record(at).filter(|_| at < place.end)?;
            let [name_size, size] = [note.n_namesz, note.n_descsz].map(|it| u64::from(it.get(LE)));
            let name = size_of_val(&note) as u64;
            let position = at.checked_add((name + name_size).next_multiple_of(align))?;
            if note.n_type.get(LE) == elf::NT_GNU_BUILD_ID
                && source.array(at + name) == Some(*b"GNU\0")
            {
                let mut bytes = [0; 32];
                let length = size as usize;
                source.read(position, bytes.get_mut(..length)?)?;
                return Some(BuildId { bytes, length, position });
            }
            at = position.checked_add(size.next_multiple_of(align))?;
        }
        None
    }

    pub fn bytes(&self) -> &[u8] {
        &self.bytes[..self.length]
    }
}

/// A word of the module that another module at its place is unlikely to share.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub(crate) struct Stamp {
    pub address: u64,
    pub value: u64,
}

impl Stamp {
    pub fn is_in(&self, image: &impl Source) -> bool {
        image.array(self.address) == Some(self.value.to_le_bytes())
    }
}

/// A module's parts, at their link-time addresses.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub(crate) struct Layout {
    pub end: u64,
    /// From the first executable segment to the last.
    pub code: Range<u64>,
    /// From the first writable segment to the last.
    pub data: Range<u64>,
    /// The part of the data that the loader makes read-only when it is done.
    pub relro: Range<u64>,
    pub dynamic: Range<u64>,
    pub eh_frame_hdr: Option<u64>,
    /// Where a program starts. A library has none.
    pub entry: Option<u64>,
    pub build_id: Option<BuildId>,
    pub stamp: Stamp,
}

impl Layout {
    /// `None` for an image without code.
    pub fn read(image: &(impl Source + ?Sized), segments: &[u8]) -> Option<Layout> {
        let mut layout = Layout::default();
        for segment in Segment::all(segments) {
            let range = segment.in_memory.clone();
            match segment.kind {
                elf::PT_LOAD => {
                    layout.end = layout.end.max(range.end);
                    if segment.allows(elf::PF_X) {
                        extend(&mut layout.code, &range);
                    }
                    if segment.allows(elf::PF_W) {
                        extend(&mut layout.data, &range);
                    }
                }
                elf::PT_GNU_RELRO => layout.relro = range,
                elf::PT_DYNAMIC => layout.dynamic = range,
                elf::PT_GNU_EH_FRAME => layout.eh_frame_hdr = Some(range.start),
                elf::PT_NOTE if layout.build_id.is_none() => {
                    layout.build_id = BuildId::find(image, &range, segment.align);
                }
                _ => {}
            }
        }
        if Segment::all(segments).any(|it| it.kind == elf::PT_INTERP) {
            let first = Segment::all(segments).find(|it| it.kind == elf::PT_LOAD);
            layout.entry =
                first.and_then(|it| Some(Header::read(image, it.in_memory.start)?.entry));
        }
        // Without a build id, the place and number of the unwind entries have to do.
        let address = match (layout.build_id, layout.eh_frame_hdr) {
            (Some(id), _) => id.position,
            (None, Some(header)) => header.saturating_add(4),
            (None, None) => layout.code.start,
        };
        let value = u64::from_le_bytes(image.array(address)?);
        layout.stamp = Stamp { address, value };
        (!layout.code.is_empty()).then_some(layout)
    }
}

fn extend(whole: &mut Range<u64>, part: &Range<u64>) {
    *whole = if whole.is_empty() {
        part.clone()
    } else {
        whole.start.min(part.start)..whole.end.max(part.end)
    };
}
