//! `--fdtransfer`: starts a process that opens perf events for the JVM, which may not.

mod server;
mod threads;

use std::fs::{self, File};
use std::io::{self, PipeWriter};
use std::os::fd::{AsRawFd, OwnedFd};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, anyhow};
use rustix::fs::OFlags;
use server::Server;
use tierone_perf::{Event, transfer};
use tierone_profile::options::{Action, CpuEvent, Options};

use crate::jvm::{Jvm, TempFile};

/// Once this is dropped, a server to which the JVM has not connected ends.
pub struct Offer<'a> {
    socket: TempFile<'a>,
    _standing: PipeWriter,
}

impl<'a> Offer<'a> {
    /// `None` unless the options start a perf event with `fdtransfer`.
    pub fn make(jvm: &'a Jvm, options: &Options) -> Result<Option<Self>> {
        let starts = matches!(options.action, Some(Action::Start | Action::Resume));
        let event = match &options.events.cpu {
            _ if !starts || options.fd_transfer.is_none() => return Ok(None),
            Some(CpuEvent::Cpu) => Event::CPU_CLOCK,
            Some(CpuEvent::Perf(name)) => Event::parse(name).map_err(|error| anyhow!(error))?,
            _ => {
                say!("[WARN] --fdtransfer is not needed, as this profile has no perf event");
                return Ok(None);
            }
        };
        let (socket, listener) = listen(jvm)?;
        let (standing, _standing) = io::pipe()?;
        let server = Server::new(&jvm.process, event, options.all_user);
        // SAFETY: asprof has no other thread at this point, so the child may do anything.
        match unsafe { libc::fork() } {
            -1 => Err(io::Error::last_os_error()).context("Cannot start the fdtransfer server"),
            0 => {
                drop(_standing);
                let served = detach().and_then(|()| server.run(listener, standing));
                // SAFETY: it only ends the process. The parent's files must not be dropped here.
                unsafe { libc::_exit(served.is_err().into()) }
            }
            _ => Ok(Some(Self { socket, _standing })),
        }
    }

    /// The agent's option that names the server.
    pub fn item(&self) -> String {
        format!("fdtransfer={}", self.socket.path())
    }
}

/// A socket in the JVM's `/tmp` is within its reach, whatever its namespaces.
fn listen(jvm: &Jvm) -> Result<(TempFile<'_>, OwnedFd)> {
    let socket = TempFile::create(jvm, "socket")?;
    let folder = jvm.root.open(Path::new("/tmp"), OFlags::PATH | OFlags::DIRECTORY)?;
    let name = socket.path().replacen("/tmp", "", 1);
    let path = PathBuf::from(format!("/proc/self/fd/{}{name}", folder.as_raw_fd()));
    let listener =
        jvm.as_owner(|| fs::remove_file(&path).and_then(|()| transfer::listen(&path)))?;
    let failure = || format!("Cannot listen at the JVM's {}", socket.path());
    let listener = listener.with_context(failure)?;
    Ok((socket, listener))
}

/// The server outlives `asprof start`, so it must not hold its terminal, its pipes or its folder.
fn detach() -> io::Result<()> {
    rustix::process::setsid()?;
    std::env::set_current_dir("/")?;
    let nothing = File::options().read(true).write(true).open("/dev/null")?;
    rustix::stdio::dup2_stdin(&nothing)?;
    rustix::stdio::dup2_stdout(&nothing)?;
    rustix::stdio::dup2_stderr(&nothing)?;
    for signal in [libc::SIGINT, libc::SIGTERM, libc::SIGHUP] {
        // SAFETY: the default action runs no code of ours.
        unsafe { libc::signal(signal, libc::SIG_DFL) };
    }
    Ok(())
}
