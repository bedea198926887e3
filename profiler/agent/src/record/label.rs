//! What the `Custom` frames of a stored stack stand for.

use tierone_hotspot::{Frame, FrameKind};
use tierone_symbols::CodeId;

const TAG_SHIFT: u32 = 56;
const VALUE: u64 = (1 << TAG_SHIFT) - 1;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Label {
    Code(CodeId),
    /// The only frame of a stack that did not fit.
    Overflow,
    Cpu(u32),
    Policy(u32),
    Address(u64),
    /// By [`class_id`](super::class_id).
    Receiver(u32),
    /// The frame above it is the method being compiled, which belongs among the compiler's frames.
    CompileTask,
}

impl Label {
    #[inline]
    pub fn frame(self) -> Frame {
        let (tag, value) = match self {
            Self::Code(code) => (0, code.to_bits()),
            Self::Overflow => (1, 0),
            Self::Cpu(cpu) => (2, cpu.into()),
            Self::Policy(policy) => (3, policy.into()),
            Self::Address(pc) => (4, pc),
            Self::Receiver(class) => (5, class.into()),
            Self::CompileTask => (6, 0),
        };
        Frame::new(FrameKind::Custom(tag << TAG_SHIFT | value & VALUE))
    }

    pub fn of(payload: u64) -> Self {
        let value = payload & VALUE;
        match payload >> TAG_SHIFT {
            0 => Self::Code(CodeId::from_bits(value)),
            2 => Self::Cpu(value as u32),
            3 => Self::Policy(value as u32),
            4 => Self::Address(value),
            5 => Self::Receiver(value as u32),
            6 => Self::CompileTask,
            _ => Self::Overflow,
        }
    }
}

pub(crate) fn overflow_frame() -> u64 {
    Label::Overflow.frame().to_bits()
}

#[cfg(test)]
mod tests {
    use super::Label::*;
    use super::*;

    #[test]
    fn labels_survive_packing() {
        let code = Code(CodeId::from_bits(VALUE));
        for label in
            [code, Overflow, Cpu(4095), Policy(5), Address(VALUE), Receiver(9), CompileTask]
        {
            let FrameKind::Custom(payload) = label.frame().kind() else { panic!("{label:?}") };
            assert_eq!(Label::of(payload), label);
        }
    }
}
