//! Finds the code whose exceptions a probe may catch.
//!
//! That is all of it, but in a constructor: the verifier lets no handler cover both the code in
//! which `this` is unfinished and the code after it, nor the call of `super(...)` between them.

use std::collections::HashSet;
use std::ops::Range;

use crate::bytes::Reader;
use crate::error::Result;
use crate::frames::{Frame, Type};
use crate::instruction::{Instruction, op};
use crate::method::Method;
use crate::pool::Pool;

/// By the offsets of the original code.
pub(crate) fn ranges(
    method: &Method,
    instructions: &[Instruction],
    frames: &[Frame],
    pool: &Pool,
) -> Result<Vec<Range<usize>>> {
    // It throws nothing, and C2 crashes on a handler where it registers finalizers.
    if method.is_root_constructor() {
        return Ok(Vec::new());
    }
    let (mut ranges, mut frames) = (Vec::<Range<usize>>::new(), frames.iter().peekable());
    let mut is_finished = !method.awaits_super();
    // Other objects that wait for a constructor. A call made while there is none is that on `this`.
    let mut waiting = 0;
    for instruction in instructions {
        let offset = instruction.offset;
        if let Some(frame) = frames.next_if(|it| usize::from(it.offset) <= offset) {
            is_finished = !frame.locals.contains(&Type::UNFINISHED_THIS);
            waiting = unfinished_objects(frame);
        }
        let end = offset + instruction.length_at(offset);
        match (is_finished, ranges.last_mut()) {
            (true, Some(last)) if last.end == offset => last.end = end,
            (true, _) => ranges.push(offset..end),
            (false, _) if instruction.opcode == op::NEW => waiting += 1,
            (false, _) if constructs(instruction, pool)? => match waiting {
                0 => is_finished = true,
                _ => waiting -= 1,
            },
            (false, _) => {}
        }
    }
    Ok(ranges)
}

fn unfinished_objects(frame: &Frame) -> usize {
    let news = frame.locals.iter().chain(&frame.stack).filter_map(|it| match it {
        Type::Unfinished(new) => Some(new),
        _ => None,
    });
    news.collect::<HashSet<_>>().len()
}

fn constructs(instruction: &Instruction, pool: &Pool) -> Result<bool> {
    Ok(instruction.opcode == op::INVOKESPECIAL
        && pool.method_name_at(Reader(instruction.operands).u16()?)? == b"<init>")
}
