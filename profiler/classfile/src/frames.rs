//! The `StackMapTable`, which tells the verifier the types at each place that a jump leads to.

use crate::bytes::{Put, Reader};
use crate::error::{Error, Result, narrow};
use crate::method::Method;
use crate::pool::Pool;
use crate::relocation::Relocation;

/// Each frame is held in full, which for a freak method could take gigabytes.
const MAX_TYPES: usize = 1 << 22;

const SAME_WITH_ITEM: u8 = 247;
const SAME: u8 = 251;
const FULL: u8 = 255;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Type {
    /// One that is only a tag.
    Plain(u8),
    /// By its class's constant.
    Object(u16),
    /// By the offset of its `new`.
    Unfinished(u16),
}

impl Type {
    const TOP: Self = Self::Plain(0);
    const INT: Self = Self::Plain(1);
    const FLOAT: Self = Self::Plain(2);
    const DOUBLE: Self = Self::Plain(3);
    const LONG: Self = Self::Plain(4);
    pub const UNFINISHED_THIS: Self = Self::Plain(6);

    fn read(input: &mut Reader) -> Result<Self> {
        match input.u8()? {
            tag @ 0..=6 => Ok(Self::Plain(tag)),
            7 => input.u16().map(Self::Object),
            8 => input.u16().map(Self::Unfinished),
            _ => Err(Error::Malformed),
        }
    }

    fn write(self, out: &mut Vec<u8>) {
        match self {
            Self::Plain(tag) => out.push(tag),
            Self::Object(class) => out.extend([7].into_iter().chain(class.to_be_bytes())),
            Self::Unfinished(new) => out.extend([8].into_iter().chain(new.to_be_bytes())),
        }
    }

    fn slots(&self) -> usize {
        if [Self::LONG, Self::DOUBLE].contains(self) { 2 } else { 1 }
    }
}

#[derive(Clone, Debug, Default)]
pub(crate) struct Frame {
    pub offset: u16,
    pub locals: Vec<Type>,
    pub stack: Vec<Type>,
}

impl Frame {
    pub fn relocate(&mut self, relocation: &Relocation) -> Result<()> {
        self.offset = relocation.of(self.offset)?;
        for item in self.locals.iter_mut().chain(&mut self.stack) {
            if let Type::Unfinished(new) = item {
                *new = relocation.of(*new)?;
            }
        }
        Ok(())
    }
}

/// Gives every frame a `long` in `slot`, which is above all their locals.
pub(crate) fn add_long(frames: &mut [Frame], slot: u16) -> Result<()> {
    if frames.len() * usize::from(slot) > MAX_TYPES {
        return Err(Error::TooLarge);
    }
    for Frame { locals, .. } in frames {
        let unused = usize::from(slot).checked_sub(locals.iter().map(Type::slots).sum());
        locals.resize(locals.len() + unused.ok_or(Error::Malformed)?, Type::TOP);
        locals.push(Type::LONG);
    }
    Ok(())
}

/// The locals with which a method begins, to which its first frame is relative.
fn arguments(method: &Method, pool: &mut Pool) -> Result<Vec<Type>> {
    let mut locals = Vec::new();
    if method.awaits_super() {
        locals.push(Type::UNFINISHED_THIS);
    } else if !method.is_static {
        locals.push(Type::Object(pool.class(method.class)?));
    }
    let mut input = Reader(method.descriptor.strip_prefix(b"(").ok_or(Error::Malformed)?);
    while !input.0.starts_with(b")") {
        let start = input;
        input.take(input.0.iter().take_while(|it| **it == b'[').count())?;
        if input.u8()? == b'L' {
            while input.u8()? != b';' {}
        }
        locals.push(match input.since(start) {
            b"J" => Type::LONG,
            b"D" => Type::DOUBLE,
            b"F" => Type::FLOAT,
            [_] => Type::INT,
            [b'L', class @ .., b';'] => Type::Object(pool.class(class)?),
            array => Type::Object(pool.class(array)?),
        });
    }
    Ok(locals)
}

pub(crate) fn read(table: &[u8], method: &Method, pool: &mut Pool) -> Result<Vec<Frame>> {
    let (mut locals, mut earliest, mut types) = (arguments(method, pool)?, 0u32, 0);
    Reader(table).list(|input| {
        let (kind, mut stack) = (input.u8()?, Vec::new());
        let distance = if kind < 128 { (kind % 64).into() } else { input.u16()? };
        match kind {
            0..64 | SAME => {}
            64..128 | SAME_WITH_ITEM => stack.push(Type::read(input)?),
            128..SAME_WITH_ITEM => return Err(Error::Malformed),
            248..SAME => {
                let kept = locals.len().checked_sub((SAME - kind).into());
                locals.truncate(kept.ok_or(Error::Malformed)?);
            }
            252..FULL => {
                for _ in SAME..kind {
                    locals.push(Type::read(input)?);
                }
            }
            FULL => (locals, stack) = (input.list(Type::read)?, input.list(Type::read)?),
        }
        let offset = u16::try_from(earliest + u32::from(distance)).map_err(|_| Error::Malformed)?;
        earliest = u32::from(offset) + 1;
        types += locals.len();
        match types <= MAX_TYPES {
            true => Ok(Frame { offset, locals: locals.clone(), stack }),
            false => Err(Error::TooLarge),
        }
    })
}

pub(crate) fn write(frames: &[Frame]) -> Result<Vec<u8>> {
    let (mut out, mut previous) = (Vec::new(), None::<&Frame>);
    out.u16s(&[narrow(frames.len())?]);
    for frame in frames {
        let distance = frame.offset.checked_sub(previous.map_or(0, |it| it.offset + 1));
        let kind = match (previous.is_some_and(|it| it.locals == frame.locals), frame.stack.len()) {
            (true, 0) => SAME,
            (true, 1) => SAME_WITH_ITEM,
            _ => FULL,
        };
        out.push(kind);
        out.u16s(&[distance.ok_or(Error::Malformed)?]);
        if kind == FULL {
            out.u16s(&[narrow(frame.locals.len())?]);
            frame.locals.iter().for_each(|it| it.write(&mut out));
            out.u16s(&[narrow(frame.stack.len())?]);
        }
        frame.stack.iter().for_each(|it| it.write(&mut out));
        previous = Some(frame);
    }
    Ok(out)
}
