//! What a walk records: one word for each frame.

/// A method whose names [`Vm::method`](crate::Vm::method) gives for as long as the `Vm` lives.
/// Methods with the same names and lines have the same id.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct MethodId(pub(crate) u32);

/// How a Java method was running.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Tier {
    Interpreted,
    C1,
    C2,
    Inlined,
    /// The compiled wrapper of a `native` method.
    Native,
}

/// Why frames of a stack are missing. All but the last end a walk.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Failure {
    /// The stack is deeper than the buffer.
    Truncated,
    /// Native code has no unwind table, and neither its instructions nor its fp lead on.
    BreakNative,
    BreakInterpreted,
    BreakCompiled,
    BreakStub,
    /// The record of a call from the JVM into Java is damaged.
    BreakEntry,
    /// A virtual thread's carrier was not found.
    BreakContinuation,
    /// The thread is running Java code, but no Java frame was found.
    UnknownJava,
    /// There is no room left for the names of new methods.
    MethodTableFull,
    /// Frames of a virtual thread lie in the heap, and could not be read. Its carrier's follow.
    FrozenFrames,
}

impl Failure {
    /// In order, so that `failure as usize` indexes it.
    pub const ALL: [Failure; 10] = [
        Failure::Truncated,
        Failure::BreakNative,
        Failure::BreakInterpreted,
        Failure::BreakCompiled,
        Failure::BreakStub,
        Failure::BreakEntry,
        Failure::BreakContinuation,
        Failure::UnknownJava,
        Failure::MethodTableFull,
        Failure::FrozenFrames,
    ];

    /// The name of its frame, without the brackets.
    pub const fn name(self) -> &'static str {
        match self {
            Failure::Truncated => "truncated",
            Failure::BreakNative => "break_native",
            Failure::BreakInterpreted => "break_interpreted",
            Failure::BreakCompiled => "break_compiled",
            Failure::BreakStub => "break_stub",
            Failure::BreakEntry => "break_entry_frame",
            Failure::BreakContinuation => "break_continuation",
            Failure::UnknownJava => "unknown_Java",
            Failure::MethodTableFull => "method_table_full",
            Failure::FrozenFrames => "frozen_frames",
        }
    }
}

/// A [`Frame`], unpacked.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum FrameKind {
    Java {
        method: MethodId,
        bci: Option<u16>,
        tier: Tier,
    },
    /// `pc` lies within the instruction being executed, which for a caller is its call.
    Native {
        pc: u64,
    },
    /// Code that the JVM generated, but not from a method.
    Stub {
        pc: u64,
    },
    Kernel {
        pc: u64,
    },
    Failure(Failure),
    /// 60 bits whose meaning is the caller's. A walk gives one only through a guide.
    Custom(u64),
}

/// One frame of a stack. Equal frames have equal bits.
#[derive(Clone, Copy, Default, PartialEq, Eq, Hash)]
#[repr(transparent)]
pub struct Frame(u64);

const TAG_SHIFT: u32 = 60;
const PAYLOAD: u64 = (1 << TAG_SHIFT) - 1;
const TIERS: [Tier; 5] = [Tier::Interpreted, Tier::C1, Tier::C2, Tier::Inlined, Tier::Native];
const FIRST_TIER_TAG: u64 = 5;

impl Frame {
    #[inline]
    pub fn new(kind: FrameKind) -> Frame {
        let (tag, payload) = match kind {
            FrameKind::Native { pc } => (0, pc),
            FrameKind::Stub { pc } => (1, pc),
            FrameKind::Kernel { pc } => (2, pc),
            FrameKind::Failure(failure) => (3, failure as u64),
            FrameKind::Custom(value) => (4, value),
            FrameKind::Java { method, bci, tier } => {
                let bci = bci.map_or(0, |bci| u64::from(bci) + 1);
                (FIRST_TIER_TAG + tier as u64, bci << 32 | u64::from(method.0))
            }
        };
        Frame(tag << TAG_SHIFT | payload & PAYLOAD)
    }

    #[inline]
    pub fn kind(self) -> FrameKind {
        let payload = self.0 & PAYLOAD;
        // Kernel addresses have their top bits set.
        let pc = ((self.0 << 4) as i64 >> 4) as u64;
        let known = match self.0 >> TAG_SHIFT {
            0 => Some(FrameKind::Native { pc }),
            1 => Some(FrameKind::Stub { pc }),
            2 => Some(FrameKind::Kernel { pc }),
            3 => Failure::ALL.get(payload as usize).copied().map(FrameKind::Failure),
            4 => None,
            tag => TIERS.get((tag - FIRST_TIER_TAG) as usize).map(|&tier| FrameKind::Java {
                method: MethodId(payload as u32),
                bci: (payload >> 32).checked_sub(1).map(|bci| bci as u16),
                tier,
            }),
        };
        known.unwrap_or(FrameKind::Custom(payload))
    }

    /// The same frame, at no particular place if it is a Java method's.
    #[inline]
    pub fn without_bci(self) -> Frame {
        let is_java = self.0 >> TAG_SHIFT >= FIRST_TIER_TAG;
        if is_java { Frame(self.0 & (!PAYLOAD | u64::from(u32::MAX))) } else { self }
    }

    pub const fn to_bits(self) -> u64 {
        self.0
    }

    pub const fn from_bits(bits: u64) -> Frame {
        Frame(bits)
    }
}

impl std::fmt::Debug for Frame {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        self.kind().fmt(formatter)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_kind_survives_packing() {
        let mut kinds = vec![
            FrameKind::Native { pc: 0x7fff_1234_5678 },
            FrameKind::Stub { pc: 2 },
            FrameKind::Kernel { pc: 0xffff_ffff_8100_0000 },
            FrameKind::Custom((1 << 56) - 1),
        ];
        kinds.extend(Failure::ALL.map(FrameKind::Failure));
        for bci in [None, Some(0), Some(u16::MAX)] {
            kinds.extend(TIERS.map(|tier| FrameKind::Java {
                method: MethodId(u32::MAX),
                bci,
                tier,
            }));
        }
        for kind in kinds {
            assert_eq!(Frame::new(kind).kind(), kind);
            let placeless = match kind {
                FrameKind::Java { method, tier, .. } => FrameKind::Java { method, bci: None, tier },
                other => other,
            };
            assert_eq!(Frame::new(kind).without_bci().kind(), placeless);
        }
    }
}
