//! The classes that the profiler defines.

use std::ffi::CStr;

use crate::bytes::{MAGIC, Put};
use crate::error::Result;
use crate::instruction::op;
use crate::method::STATIC;
use crate::pool::Pool;

const JAVA_8: u16 = 52;
const PUBLIC: u16 = 0x1;
const PRIVATE: u16 = 0x2;
const FINAL: u16 = 0x10;
const SUPER: u16 = 0x20;
const NATIVE: u16 = 0x100;

/// A static method.
#[derive(Clone, Copy)]
pub struct Member {
    pub name: &'static CStr,
    pub descriptor: &'static CStr,
}

/// `native void called(int session)`, which a probed method calls itself.
pub const CALLED: Member = Member { name: c"called", descriptor: c"(I)V" };
/// `native void took(long nanos, int session)`. One more frame lies between it and the method.
pub const TOOK: Member = Member { name: c"took", descriptor: c"(JI)V" };
/// `native void run()`.
pub const RUN: Member = Member { name: c"run", descriptor: c"()V" };
/// `void start()`, which calls [`RUN`].
pub const START: Member = Member { name: c"start", descriptor: c"()V" };
/// `void ends(long start, long threshold, int session)`. Short calls never leave Java.
pub(crate) const ENDS: Member = Member { name: c"ends", descriptor: c"(JJI)V" };

/// The class that probes call. Its native methods are [`CALLED`] and [`TOOK`].
pub fn receiver(name: &str) -> Result<Vec<u8>> {
    let mut pool = Pool::empty();
    let methods = [
        CALLED.declare(PUBLIC | NATIVE, None, &mut pool)?,
        TOOK.declare(PRIVATE | NATIVE, None, &mut pool)?,
        ENDS.declare(PUBLIC, Some(ends(name, &mut pool)?), &mut pool)?,
    ];
    class(name, &methods, pool)
}

/// A class with [`START`] and [`RUN`], for native code that must have a caller in a certain class loader.
pub fn runner(name: &str) -> Result<Vec<u8>> {
    let mut pool = Pool::empty();
    let mut code = Vec::new();
    RUN.call(name, &mut pool, &mut code)?;
    code.push(op::RETURN);
    let methods = [
        RUN.declare(PRIVATE | NATIVE, None, &mut pool)?,
        START.declare(PRIVATE, Some(body(&code, None, &mut pool)?), &mut pool)?,
    ];
    class(name, &methods, pool)
}

pub(crate) fn read_clock(pool: &mut Pool, code: &mut Vec<u8>) -> Result<()> {
    Member { name: c"nanoTime", descriptor: c"()J" }.call("java/lang/System", pool, code)
}

/// `start = System.nanoTime() - start; if (start >= threshold) took(start, session);`
fn ends(class: &str, pool: &mut Pool) -> Result<Vec<u8>> {
    let mut report = vec![op::LLOAD, 0, op::ILOAD, 4];
    TOOK.call(class, pool, &mut report)?;
    let mut code = Vec::new();
    read_clock(pool, &mut code)?;
    code.extend([op::LLOAD, 0, op::LSUB, op::LSTORE, 0, op::LLOAD, 0, op::LLOAD, 2, op::LCMP]);
    code.extend([op::IFLT, 0, 3 + report.len() as u8]);
    code.extend(report);
    let same_frame_at_return = [0, 1, code.len() as u8];
    code.push(op::RETURN);
    body(&code, Some(&same_frame_at_return), pool)
}

fn body(code: &[u8], frames: Option<&[u8]>, pool: &mut Pool) -> Result<Vec<u8>> {
    let (max_stack, max_locals, handlers) = (4, 5, 0);
    let mut body = Vec::new();
    body.u16s(&[max_stack, max_locals]);
    body.block(code);
    body.u16s(&[handlers, frames.is_some().into()]);
    if let Some(frames) = frames {
        body.attribute(pool.text(b"StackMapTable")?, frames);
    }
    Ok(body)
}

impl Member {
    pub(crate) fn call(self, class: &str, pool: &mut Pool, code: &mut Vec<u8>) -> Result<()> {
        let (name, descriptor) = (self.name.to_bytes(), self.descriptor.to_bytes());
        code.push(op::INVOKESTATIC);
        code.u16s(&[pool.method(class.as_bytes(), name, descriptor)?]);
        Ok(())
    }

    fn declare(self, access: u16, code: Option<Vec<u8>>, pool: &mut Pool) -> Result<Vec<u8>> {
        let name = pool.text(self.name.to_bytes())?;
        let descriptor = pool.text(self.descriptor.to_bytes())?;
        let mut out = Vec::new();
        out.u16s(&[access | STATIC, name, descriptor, code.is_some().into()]);
        if let Some(code) = code {
            out.attribute(pool.text(b"Code")?, &code);
        }
        Ok(out)
    }
}

fn class(name: &str, methods: &[Vec<u8>], mut pool: Pool) -> Result<Vec<u8>> {
    let (this, parent) = (pool.class(name.as_bytes())?, pool.class(b"java/lang/Object")?);
    let (interfaces, fields, attributes) = (0, 0, 0);
    let mut out = MAGIC.to_vec();
    out.u16s(&[0, JAVA_8]);
    pool.write(&mut out);
    out.u16s(&[PUBLIC | FINAL | SUPER, this, parent, interfaces, fields, methods.len() as u16]);
    out.extend(methods.concat());
    out.u16s(&[attributes]);
    Ok(out)
}
