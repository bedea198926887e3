//! The instructions that are added to a method.

use crate::bytes::Put;
use crate::error::Result;
use crate::helper;
use crate::instruction::op;
use crate::pool::Pool;

/// What to learn about a method's calls.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Probes {
    /// Report each call as it begins.
    pub counts: bool,
    /// Report each call that took at least these nanoseconds, as it ends.
    pub threshold: Option<u64>,
}

/// Where probes report to.
#[derive(Clone, Copy, Debug)]
pub struct Receiver<'a> {
    /// The name of a class from [`helper::receiver`].
    pub class: &'a str,
    /// Comes with each report. A call can outlast the profile whose probes it runs.
    pub session: i16,
}

/// The most that [`Probes::exit`] puts on the operand stack.
pub(crate) const STACK_WORDS: usize = 5;

impl Probes {
    pub fn is_empty(self) -> bool {
        self == Self::default()
    }

    /// The time is kept in the local `slot`, so it follows a virtual thread to any carrier.
    pub(crate) fn entry(self, receiver: Receiver, slot: u16, pool: &mut Pool) -> Result<Vec<u8>> {
        let mut code = Vec::new();
        if self.counts {
            receiver.call(helper::CALLED, pool, &mut code)?;
        }
        if self.threshold.is_some() {
            helper::read_clock(pool, &mut code)?;
            local(op::LSTORE, slot, &mut code);
        }
        Ok(code)
    }

    pub(crate) fn exit(self, receiver: Receiver, slot: u16, pool: &mut Pool) -> Result<Vec<u8>> {
        let mut code = Vec::new();
        if let Some(threshold) = self.threshold {
            local(op::LLOAD, slot, &mut code);
            code.push(op::LDC2_W);
            code.u16s(&[pool.long(i64::try_from(threshold).unwrap_or(i64::MAX))?]);
            receiver.call(helper::ENDS, pool, &mut code)?;
        }
        Ok(code)
    }
}

impl Receiver<'_> {
    fn call(self, method: helper::Member, pool: &mut Pool, code: &mut Vec<u8>) -> Result<()> {
        code.push(op::SIPUSH);
        code.extend(self.session.to_be_bytes());
        method.call(self.class, pool, code)
    }
}

fn local(opcode: u8, slot: u16, code: &mut Vec<u8>) {
    match slot.to_be_bytes() {
        [0, slot] => code.extend([opcode, slot]),
        [high, low] => code.extend([op::WIDE, opcode, high, low]),
    }
}
