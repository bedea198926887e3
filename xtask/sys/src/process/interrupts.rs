//! Leaves Ctrl-C to a program that a person is working with.

const SIGNALS: [libc::c_int; 2] = [libc::SIGINT, libc::SIGQUIT];

/// Until it is dropped, this process lives through the keys that end the programs at its terminal.
pub struct Interrupts([libc::sighandler_t; 2]);

impl Interrupts {
    pub fn outlast() -> Interrupts {
        // Unlike an ignored signal, a handler does not pass to the programs that we start.
        extern "C" fn nothing(_: libc::c_int) {}
        let handler = nothing as *const () as libc::sighandler_t;
        // SAFETY: the handler does nothing, so it is safe at any moment.
        Interrupts(SIGNALS.map(|signal| unsafe { libc::signal(signal, handler) }))
    }
}

impl Drop for Interrupts {
    fn drop(&mut self) {
        for (signal, earlier) in SIGNALS.into_iter().zip(self.0) {
            // SAFETY: `signal` itself gave us this value for this signal.
            unsafe { libc::signal(signal, earlier) };
        }
    }
}
