//! `fdtransfer`: the link to the `asprof` that opens events for this process.
//!
//! The server takes one connection and ends with it, so the link outlives a restart of the engine.

use std::io;
use std::os::fd::OwnedFd;
use std::sync::Mutex;

use tierone_perf::transfer::{Link, Question};

use crate::sys::lock;

/// With the path of its socket.
static LINK: Mutex<Option<(String, Link)>> = Mutex::new(None);

pub(super) fn connect(path: &str, with_kernel_symbols: bool) -> Result<(), String> {
    if lock(&LINK).as_ref().is_some_and(|(connected, _)| connected == path) {
        return Ok(());
    }
    hang_up();
    let remedy = "start the profile with asprof --fdtransfer, as root";
    if path.is_empty() {
        return Err(format!("fdtransfer needs a server: {remedy}"));
    }
    let mut link = Link::connect(path.as_ref())
        .map_err(|error| format!("No fdtransfer server listens at {path} ({error}): {remedy}"))?;
    if with_kernel_symbols && let Ok(file) = link.ask(&Question::KernelSymbols) {
        tierone_symbols::use_kernel_symbols(file.into());
    }
    *lock(&LINK) = Some((path.into(), link));
    Ok(())
}

pub(super) fn ask(question: &Question) -> io::Result<OwnedFd> {
    lock(&LINK).as_mut().ok_or(io::ErrorKind::NotConnected)?.1.ask(question)
}

/// Lets the server end. It is called while no profile runs.
pub(crate) fn hang_up() {
    if let Some((_, link)) = lock(&LINK).take() {
        link.close();
    }
}
