//! Rewrites a method's `Code` attribute.
//!
//! A timed method keeps its start in a new last local. Each return reports first, and a new last
//! handler reports and throws again whatever the method's own handlers let pass.

use crate::bytes::{Attribute, Put, Reader};
use crate::error::{Result, narrow};
use crate::frames::{self, Frame, Type};
use crate::guarded;
use crate::instruction::{self, op};
use crate::method::Method;
use crate::pool::Pool;
use crate::probe::{self, Probes, Receiver};
use crate::relocation::{self, Relocation};

const FRAMES: &[u8] = b"StackMapTable";
const ANY_EXCEPTION: u16 = 0;

pub(crate) fn rewrite(
    body: &[u8],
    method: &Method,
    (probes, receiver): (Probes, Receiver),
    has_frames: bool,
    pool: &mut Pool,
) -> Result<Vec<u8>> {
    let mut input = Reader(body);
    let (max_stack, slot) = (input.u16()?, input.u16()?);
    let instructions = instruction::split(input.block()?)?;
    let (entry, exit) = (probes.entry(receiver, slot, pool)?, probes.exit(receiver, slot, pool)?);
    let (mut code, moved) = relocation::insert(&instructions, entry, &exit)?;
    let mut handlers = input.list(|it| {
        Ok([moved.of(it.u16()?)?, moved.of(it.u16()?)?, moved.of(it.u16()?)?, it.u16()?])
    })?;
    let attributes = input.attributes()?;

    let table = attributes.iter().find(|it| has_frames && pool.text_at(it.name) == Ok(FRAMES));
    let mut frames = table.map_or(Ok(Vec::new()), |it| frames::read(it.body, method, pool))?;
    let is_timed = probes.threshold.is_some();
    let guarded = is_timed.then(|| guarded::ranges(method, &instructions, &frames, pool));
    let guarded = guarded.transpose()?.unwrap_or_default();
    frames.iter_mut().try_for_each(|frame| frame.relocate(&moved))?;
    if !guarded.is_empty() {
        let offset = narrow(code.len())?;
        for range in guarded {
            handlers.push([moved.of(range.start)?, moved.of(range.end)?, offset, ANY_EXCEPTION]);
        }
        let stack = vec![Type::Object(pool.class(b"java/lang/Throwable")?)];
        frames.push(Frame { offset, locals: Vec::new(), stack });
        code.extend(exit.into_iter().chain([op::ATHROW]));
    }
    narrow(code.len())?;
    if is_timed {
        frames::add_long(&mut frames, slot)?;
    }

    let mut tables = debug_tables(&attributes, &moved, pool)?;
    if has_frames && !frames.is_empty() {
        tables.push((pool.text(FRAMES)?, frames::write(&frames)?));
    }
    let mut out = Vec::new();
    let max_stack = narrow(usize::from(max_stack.max(1)) + probe::STACK_WORDS)?;
    out.u16s(&[max_stack, narrow(usize::from(slot) + if is_timed { 2 } else { 0 })?]);
    out.block(&code);
    out.u16s(&[narrow(handlers.len())?]);
    out.u16s(handlers.as_flattened());
    out.u16s(&[narrow(tables.len())?]);
    tables.iter().for_each(|(name, body)| out.attribute(*name, body));
    Ok(out)
}

/// The tables of lines and of variables. The JVM reads no others, whose offsets would be stale.
fn debug_tables(
    attributes: &[Attribute],
    moved: &Relocation,
    pool: &Pool,
) -> Result<Vec<(u16, Vec<u8>)>> {
    let line = |it: &mut Reader| Ok(vec![moved.of_debug(it.u16()?.into())?, it.u16()?]);
    let variable = |it: &mut Reader| {
        let (old, length) = (usize::from(it.u16()?), usize::from(it.u16()?));
        let (start, end) = (moved.of_debug(old)?, moved.of_debug(old + length)?);
        Ok(vec![start, end - start, it.u16()?, it.u16()?, it.u16()?])
    };
    let mut tables = Vec::new();
    for &Attribute { name, body } in attributes {
        let rows = match pool.text_at(name)? {
            b"LineNumberTable" => Reader(body).list(line)?,
            b"LocalVariableTable" | b"LocalVariableTypeTable" => Reader(body).list(variable)?,
            _ => continue,
        };
        let mut table = Vec::new();
        table.u16s(&[rows.len() as u16]);
        table.u16s(&rows.concat());
        tables.push((name, table));
    }
    Ok(tables)
}
