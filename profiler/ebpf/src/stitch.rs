//! Makes one stack of what the probe sent.
//!
//! Unless the probe had a rule for the interrupted instruction, the agent's own walker goes over
//! the copy of the stack until it meets the probe's chain of frames.

use tierone_hotspot::outside::{Guide, Position, Rule};
use tierone_hotspot::{Activation, CStack, Failure, Frame, FrameKind, Start, Walker};
use tierone_unwind::{Cursor, Memory, NativeUnwinder};

use crate::sample::{Kind, RawFrame};
use crate::sites::{Code, Site, Sites, Spot};
use crate::snapshot::Snapshot;
use crate::witnesses::Witnesses;
use crate::{Gap, Sample, Target, monotonic_nanos};

/// The most frames that a walk of the copy can find.
const TOP_FRAMES: usize = 2048;
/// Only frames near the top are ever found without a cookie.
const WITNESSED_FRAMES: usize = 16;
/// A stub may have been called by a stub, and that by a method.
const MAX_RULES: usize = 3;
const SEEN_SLOTS: usize = 1 << 14;

/// Serves one JVM, whose samples it must get in order.
pub struct Stitcher {
    cstack: CStack,
    sites: Sites,
    witnesses: Witnesses,
    /// Interrupted instructions, by a hash. A rule is worth making only for one that comes again.
    seen: Box<[u32]>,
    top: Box<[Frame]>,
}

impl Stitcher {
    pub fn new(cstack: CStack) -> Stitcher {
        let top = vec![Frame::default(); TOP_FRAMES].into();
        Stitcher {
            cstack,
            sites: Sites::default(),
            witnesses: Witnesses::default(),
            seen: vec![0; SEEN_SLOTS].into(),
            top,
        }
    }

    /// Appends the sample's user frames to `stack`, innermost first. A `Custom` frame is a
    /// [`Gap`]. Gives the rules, by pc, with which the probe would not have needed a copy.
    pub fn stitch<M: Memory, N: NativeUnwinder>(
        &mut self,
        target: &Target<M, N>,
        sample: &Sample,
        stack: &mut Vec<Frame>,
    ) -> Vec<(u64, Rule)> {
        for frame in sample.frames().take(sample.chain + WITNESSED_FRAMES) {
            if let Some(code) = Code::of(&frame) {
                self.witnesses.saw(code, frame.cookie, sample.time);
            }
        }
        let mut rules = Vec::new();
        let outcome = match sample.is_whole() {
            true => self.add_chain(target, sample, sample.chain, None, stack),
            false => self.add_top(target, sample, stack, &mut rules),
        };
        stack.extend(outcome.err().map(|failure| Frame::new(FrameKind::Failure(failure))));
        rules
    }

    fn add_top<M: Memory, N: NativeUnwinder>(
        &mut self,
        target: &Target<M, N>,
        sample: &Sample,
        stack: &mut Vec<Frame>,
        rules: &mut Vec<(u64, Rule)>,
    ) -> Result<(), Failure> {
        let memory = &Snapshot::new(target, sample);
        let Target { cpu, vm, native, .. } = *target;
        let walker = Walker { cpu, vm: Some(vm), memory, native, cstack: self.cstack };
        let mut join =
            Join { target, sample, sites: &mut self.sites, deferred: Vec::new(), met: None };
        let start = Start::Interrupted(&sample.registers);
        let walk = walker.walk_with(Some(&mut join), start, sample.thread, &mut self.top);
        let Join { deferred, met, .. } = join;
        if !has_top_code(target, sample) {
            stack.push(Gap::Unloaded.frame());
            return Ok(());
        }
        for index in 0..walk.depth {
            match self.top[index].kind() {
                FrameKind::Custom(place) => {
                    self.add_deferred(target, sample, deferred[place as usize], stack)?;
                }
                _ => stack.push(self.top[index]),
            }
        }
        let Some(met) = met else { return Ok(()) };
        let pc = sample.registers.pc as u32;
        if std::mem::replace(&mut self.seen[pc as usize % SEEN_SLOTS], pc) == pc {
            rules
                .extend(learn(target, memory, sample, &met.cursor, walk.depth).unwrap_or_default());
        }
        self.add_chain(target, sample, met.index, Some(met.frame), stack)
    }

    fn add_deferred<M: Memory, N: NativeUnwinder>(
        &mut self,
        target: &Target<M, N>,
        sample: &Sample,
        activation: Activation,
        stack: &mut Vec<Frame>,
    ) -> Result<(), Failure> {
        let (code, spot, bci) = match activation {
            Activation::Interpreted { method, bci } => (Code::Method(method), Spot::Any, bci),
            Activation::Compiled { nmethod, scope } => {
                (Code::Blob(nmethod), Spot::Scope(scope), None)
            }
            Activation::Stub { .. } | Activation::Entry(_) => return Ok(()),
        };
        match self.cookie_at_sample(target, sample, code) {
            Ok(cookie) => self.add_site(target, Site { code, cookie, spot }, bci, stack),
            Err(gap) => {
                stack.push(gap.frame());
                Ok(())
            }
        }
    }

    fn cookie_at_sample<M: Memory, N: NativeUnwinder>(
        &mut self,
        target: &Target<M, N>,
        sample: &Sample,
        code: Code,
    ) -> Result<u32, Gap> {
        if let Some(frame) = sample.frames().find(|frame| Code::of(frame) == Some(code)) {
            return Ok(frame.cookie);
        }
        let cookie = (target.fresh)(code).ok_or(Gap::Unloaded)?;
        if self.witnesses.had_seen(code, cookie, sample.time) {
            return Ok(cookie);
        }
        self.witnesses.saw(code, cookie, monotonic_nanos());
        Err(Gap::Unverified)
    }

    /// `first` stands in for the frame at `from`.
    fn add_chain<M: Memory, N: NativeUnwinder>(
        &mut self,
        target: &Target<M, N>,
        sample: &Sample,
        from: usize,
        mut first: Option<RawFrame>,
        stack: &mut Vec<Frame>,
    ) -> Result<(), Failure> {
        for frame in sample.frames().skip(from) {
            let frame = first.take().unwrap_or(frame);
            if frame.kind == Kind::Frozen {
                stack.push(Frame::new(FrameKind::Failure(Failure::FrozenFrames)));
            } else if let Some(site) = Site::of(&frame) {
                self.add_site(target, site, u16::try_from(frame.offset).ok(), stack)?;
            }
        }
        sample.failure.map_or(Ok(()), Err)
    }

    /// `bci` counts only in an interpreted method.
    fn add_site<M: Memory, N: NativeUnwinder>(
        &mut self,
        target: &Target<M, N>,
        site: Site,
        bci: Option<u16>,
        stack: &mut Vec<Frame>,
    ) -> Result<(), Failure> {
        let frames = self.sites.frames(target, site)?;
        match (site.code, frames.first().map(|frame| frame.kind())) {
            (Code::Method(_), Some(FrameKind::Java { method, tier, .. })) => {
                stack.push(Frame::new(FrameKind::Java { method, bci, tier }));
            }
            _ => stack.extend_from_slice(frames),
        }
        Ok(())
    }
}

/// Whether the walk has read the code that was interrupted, and not what took its place.
fn has_top_code<M: Memory, N>(target: &Target<M, N>, sample: &Sample) -> bool {
    let top = sample.frames().next().filter(|_| target.vm.is_generated(sample.registers.pc));
    top.filter(|frame| frame.kind == Kind::Compiled(Position::Anywhere)).is_none_or(|frame| {
        Code::Blob(frame.address).cookie(target.vm, target.memory) == Some(frame.cookie)
    })
}

/// The rules that lead from the interrupted frame to `goal` in as many `steps` as the walk took.
fn learn<M: Memory, N>(
    target: &Target<M, N>,
    snapshot: &impl Memory,
    sample: &Sample,
    goal: &Cursor,
    steps: usize,
) -> Option<Vec<(u64, Rule)>> {
    let mut at = sample.registers.cursor(target.cpu);
    let mut rules = Vec::new();
    while rules.len() < steps && steps <= MAX_RULES {
        let rule = target.vm.rule(target.memory, at.pc)?;
        rules.push((at.pc, rule));
        at = rule.apply(target.vm, snapshot, &at)?;
        if rule.caller_is_complete() {
            return (rules.len() == steps && at == *goal).then_some(rules);
        }
    }
    None
}

/// Where the walk met the chain.
struct Meeting {
    index: usize,
    frame: RawFrame,
    cursor: Cursor,
}

struct Join<'a, M, N> {
    target: &'a Target<'a, M, N>,
    sample: &'a Sample<'a>,
    sites: &'a mut Sites,
    deferred: Vec<Activation>,
    met: Option<Meeting>,
}

impl<M: Memory, N: NativeUnwinder> Guide for Join<'_, M, N> {
    fn takes_over(&mut self, at: &Cursor, called_java: bool) -> bool {
        let sp = self.sample.registers.cursor(self.target.cpu).sp;
        let is_here = |(_, frame): &(usize, RawFrame)| {
            let place = match frame.kind {
                Kind::Interpreted | Kind::Entry => at.fp,
                Kind::Compiled(Position::Anywhere) | Kind::Frozen => return false,
                Kind::Stub if called_java => return false,
                Kind::Compiled(_) | Kind::Stub => at.sp,
            };
            frame.pc == at.pc as u32 && place.wrapping_sub(sp) == frame.place.into()
        };
        let mut chain = self.sample.frames().enumerate().skip(self.sample.chain);
        let Some((index, mut frame)) = chain.find(is_here) else { return false };
        // The probe may have guessed the frame, but the walk knows what it called.
        if let Kind::Compiled(position) = &mut frame.kind {
            *position = if called_java { Position::JavaCall } else { Position::RuntimeCall };
        }
        if Site::of(&frame).is_some_and(|site| self.sites.frames(self.target, site).is_err()) {
            return false;
        }
        self.met = Some(Meeting { index, frame, cursor: *at });
        true
    }

    fn defer(&mut self, activation: Activation) -> u64 {
        self.deferred.push(activation);
        self.deferred.len() as u64 - 1
    }
}
