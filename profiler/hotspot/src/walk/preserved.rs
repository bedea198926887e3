//! Recovers the registers that a stub expects its call into C to preserve.
//!
//! On arm64 and riscv64, the stub that forwards an exception keeps its return address in one.

use tierone_unwind::{Cursor, Machine, Memory, NativeUnwinder};

use super::Progress;
use crate::outside::Guide;

/// Each register costs a search of the tables in each frame, and such calls are shallow.
const MAX_NATIVE_FRAMES: usize = 8;

impl<M: Memory, N: NativeUnwinder, G: Guide> Progress<'_, M, N, G> {
    /// Tells `machine` what those registers held in the frame at `caller`, if only native frames
    /// lie between that and the interrupted one.
    #[cold]
    #[inline(never)]
    pub(super) fn restore_preserved(
        &self,
        machine: &mut Machine<M>,
        caller: &Cursor,
    ) -> Option<()> {
        let (cpu, native, registers) = (self.walker.cpu, self.walker.native, self.interrupted?);
        let mut values = registers.general.map(Some);
        let mut callee = registers.cursor(cpu);
        for _ in 0..MAX_NATIVE_FRAMES {
            let next = native.step(self.memory, &callee).filter(|next| !next.interrupted)?;
            for (register, value) in (0..).zip(&mut values) {
                let is_wanted =
                    cpu.preserves(register) && register != cpu.sp() && register != cpu.fp();
                *value = is_wanted
                    .then(|| native.restore(self.memory, &callee, register, *value))
                    .flatten();
            }
            if next == *caller {
                for (register, value) in (0..).zip(values).filter(|(_, value)| value.is_some()) {
                    machine.set(register, value);
                }
                return Some(());
            }
            callee = next;
        }
        None
    }
}
