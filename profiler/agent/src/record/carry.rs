//! A long profile moves to a new store from time to time. A stack that was captured before that,
//! and is counted after it, is copied over.

use super::run::Captured;
use super::slot::Slot;

impl Slot {
    /// `None` for a stack that is in neither this store nor the one before.
    pub(super) fn carry(&mut self, captured: &Captured) -> Option<Captured> {
        let (run, buffer) = self.run_and_buffer();
        if captured.store == run.store.serial {
            return Some(*captured);
        }
        let earlier = run.earlier.as_ref().filter(|it| it.serial == captured.store)?;
        let mut depth = 0;
        for (place, frame) in buffer.iter_mut().zip(earlier.trace(captured.trace)) {
            *place = frame;
            depth += 1;
        }
        let trace = run.store.intern(buffer.get(..depth)?);
        run.store.note_thread(captured.tid, false);
        // A virtual thread's number meant something only in the earlier store.
        Some(Captured { trace, thread: captured.tid, store: run.store.serial, ..*captured })
    }
}

/// For one who keeps a stack for long. Says whether it can still be counted.
pub(crate) fn keep_valid(captured: &mut Captured) -> bool {
    Slot::enter().is_none_or(|mut slot| slot.carry(captured).map(|it| *captured = it).is_some())
}
