//! Turns a place in the JVM's code into Java frames, unless the code has gone since the sample.

use tierone_hotspot::outside::Position;
use tierone_hotspot::{Activation, Failure, Frame, FrameKind, Vm};
use tierone_unwind::{Cpu, Memory, NativeUnwinder};

use crate::Map;
use crate::sample::{Kind, RawFrame};

/// Past this, sites are forgotten and named again.
const MAX_SITES: usize = 1 << 18;

/// A JVM as it is now, some time after a sample.
pub struct Target<'a, M, N> {
    pub cpu: Cpu,
    pub vm: &'a Vm,
    /// It may keep what it has read, but nothing from before the sample.
    pub memory: &'a M,
    /// Reads a cookie that vouches for what `memory` has shown.
    pub fresh: &'a dyn Fn(Code) -> Option<u32>,
    pub native: &'a N,
    /// Whether an address lies in a library.
    pub is_in_library: &'a dyn Fn(u64) -> bool,
}

impl<M: Memory, N: NativeUnwinder> Target<'_, M, N> {
    pub(crate) fn still_has(&self, code: Code, cookie: u32) -> bool {
        (self.fresh)(code) == Some(cookie)
    }
}

/// Something that the JVM can unload, by its address.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Code {
    Method(u64),
    Blob(u64),
}

impl Code {
    /// The cookie of what is at this address now.
    pub fn cookie(self, vm: &Vm, memory: &impl Memory) -> Option<u32> {
        match self {
            Code::Method(address) => vm.method_cookie(memory, address),
            Code::Blob(address) => vm.blob_cookie(memory, address),
        }
    }

    pub(crate) fn of(frame: &RawFrame) -> Option<Code> {
        match frame.kind {
            Kind::Interpreted => Some(Code::Method(frame.address)),
            Kind::Compiled(_) | Kind::Stub => Some(Code::Blob(frame.address)),
            Kind::Entry | Kind::Frozen => None,
        }
    }
}

/// Why a frame has no name. It is the payload of a `Custom` frame.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Gap {
    /// Its code was unloaded, or the JVM ended, before it could be named.
    Unloaded,
    /// Nothing proves that the code at its address is what was there at the sample.
    Unverified,
}

impl Gap {
    pub fn from_payload(payload: u64) -> Gap {
        if payload == Gap::Unloaded as u64 { Gap::Unloaded } else { Gap::Unverified }
    }

    pub fn name(self) -> &'static str {
        match self {
            Gap::Unloaded => "unloaded",
            Gap::Unverified => "unverified",
        }
    }

    pub(crate) fn frame(self) -> Frame {
        Frame::new(FrameKind::Custom(self as u64))
    }
}

/// Where in its code a site is.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Spot {
    /// In an interpreted method, or anywhere in a stub.
    Any,
    Pc(u32, Position),
    Scope(u32),
}

/// It means the same frames for as long as the JVM lives.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Site {
    pub code: Code,
    pub cookie: u32,
    pub spot: Spot,
}

impl Site {
    pub fn of(frame: &RawFrame) -> Option<Site> {
        let spot = match frame.kind {
            Kind::Compiled(position) => Spot::Pc(frame.offset, position),
            _ => Spot::Any,
        };
        Some(Site { code: Code::of(frame)?, cookie: frame.cookie, spot })
    }
}

#[derive(Default)]
pub(crate) struct Sites(Map<Site, Result<Box<[Frame]>, Failure>>);

impl Sites {
    /// The frames of `site`, innermost first. It fails if no frame can be there.
    pub fn frames<M: Memory, N: NativeUnwinder>(
        &mut self,
        target: &Target<M, N>,
        site: Site,
    ) -> Result<&[Frame], Failure> {
        if self.0.len() > MAX_SITES {
            self.0.clear();
        }
        let named = self.0.entry(site).or_insert_with(|| {
            let frames = read_frames(target, site);
            // Checked last, as the code may go while it is read.
            match target.still_has(site.code, site.cookie) {
                true => frames,
                false => Ok([Gap::Unloaded.frame()].into()),
            }
        });
        named.as_deref().map_err(|&failure| failure)
    }
}

fn read_frames<M: Memory, N>(target: &Target<M, N>, site: Site) -> Result<Box<[Frame]>, Failure> {
    /// Freed debug information may lead in a circle.
    const MAX_INLINED: usize = 256;
    let Target { vm, memory, .. } = *target;
    let activation = match (site.code, site.spot) {
        (Code::Method(method), _) => Activation::Interpreted { method, bci: None },
        (Code::Blob(pc), Spot::Any) => Activation::Stub { pc },
        (Code::Blob(nmethod), Spot::Scope(scope)) => Activation::Compiled { nmethod, scope },
        (Code::Blob(address), Spot::Pc(offset, position)) => vm
            .compiled_at(memory, address.wrapping_add(offset.into()), position)
            .ok_or(Failure::BreakCompiled)?,
    };
    let mut frames = Vec::new();
    vm.frames_of(memory, activation, |frame| {
        frames.push(Frame::new(frame));
        if frames.len() > MAX_INLINED { Err(Failure::BreakCompiled) } else { Ok(()) }
    })?;
    Ok(frames.into())
}
