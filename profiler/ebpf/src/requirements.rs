//! Says what this machine lacks for the probe.

use std::error::Error;
use std::path::Path;
use std::{fmt, io};

use rustix::io::Errno;
use rustix::thread::{CapabilitySet, capabilities};

const BTF: &str = "/sys/kernel/btf/vmlinux";
/// The oldest that the probe has run on.
const OLDEST_KERNEL: (u32, u32) = (5, 10);

/// Why the probe cannot run here.
#[derive(Debug, PartialEq, Eq)]
pub enum Unavailable {
    NotBuilt,
    Privilege,
    Btf,
    /// With the kernel's release.
    OldKernel(String),
    NoEbpf,
    Refused(String),
}

impl fmt::Display for Unavailable {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let (major, minor) = OLDEST_KERNEL;
        match self {
            Self::NotBuilt => f.write_str("this asprof was built without zig, and so has no probe"),
            Self::Privilege => f.write_str(
                "it needs root, or CAP_BPF and CAP_PERFMON, outside any user namespace, \
                 and a seccomp profile that allows bpf and perf_event_open. Linux 5.10 also needs `ulimit -l unlimited`",
            ),
            Self::Btf => write!(
                f,
                "there is no {BTF}: the kernel needs CONFIG_DEBUG_INFO_BTF, and /sys must be mounted"
            ),
            Self::OldKernel(release) => {
                write!(f, "it needs Linux {major}.{minor} or later, and this is {release}")
            }
            Self::NoEbpf => f.write_str("this kernel or emulator has no eBPF or no perf events"),
            Self::Refused(reason) => write!(f, "the kernel refused the probe: {reason}"),
        }
    }
}

impl Error for Unavailable {}

/// What can be told before the probe is loaded. The kernel's version cannot, as some
/// distributions add newer features to old kernels.
pub(crate) fn check(object: &[u8]) -> Result<(), Unavailable> {
    let is_enough = |held: CapabilitySet| {
        held.contains(CapabilitySet::SYS_ADMIN)
            || held.contains(CapabilitySet::BPF | CapabilitySet::PERFMON)
    };
    if object.is_empty() {
        Err(Unavailable::NotBuilt)
    } else if capabilities(None).is_ok_and(|sets| !is_enough(sets.effective)) {
        Err(Unavailable::Privilege)
    } else if !Path::new(BTF).exists() {
        Err(old_kernel(&release()).unwrap_or(Unavailable::Btf))
    } else {
        Ok(())
    }
}

pub(crate) fn explain(error: anyhow::Error) -> Unavailable {
    explain_on(&release(), &error)
}

fn explain_on(release: &str, error: &anyhow::Error) -> Unavailable {
    /// The verifier's log ends with its reason, and then statistics.
    const LAST_LINES: usize = 8;
    let errno =
        error.chain().find_map(|cause| Errno::from_io_error(cause.downcast_ref::<io::Error>()?));
    match errno {
        Some(Errno::PERM) => Unavailable::Privilege,
        Some(Errno::NOSYS) => Unavailable::NoEbpf,
        _ => old_kernel(release).unwrap_or_else(|| {
            let text = format!("{error:#}");
            let lines: Vec<&str> =
                text.lines().filter(|line| !line.starts_with("subprog ")).collect();
            Unavailable::Refused(lines[lines.len().saturating_sub(LAST_LINES)..].join("\n"))
        }),
    }
}

fn release() -> String {
    rustix::system::uname().release().to_string_lossy().into_owned()
}

fn old_kernel(release: &str) -> Option<Unavailable> {
    let mut numbers = release.split(|letter: char| !letter.is_ascii_digit()).map(str::parse);
    let version: (u32, u32) = (numbers.next()?.ok()?, numbers.next()?.ok()?);
    (version < OLDEST_KERNEL).then(|| Unavailable::OldKernel(release.into()))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn explained(release: &str, errno: Errno) -> Unavailable {
        explain_on(release, &anyhow::Error::from(io::Error::from(errno)).context("cannot load"))
    }

    #[test]
    fn a_failed_load_is_put_down_to_its_cause() {
        let old = "5.4.0-91-generic";
        assert_eq!(explained(old, Errno::INVAL), Unavailable::OldKernel(old.into()));
        assert_eq!(explained(old, Errno::PERM), Unavailable::Privilege);
        assert_eq!(explained("6.12.1", Errno::NOSYS), Unavailable::NoEbpf);
        for release in ["5.10.0", "6.1-rc1", "odd"] {
            let refusal = explained(release, Errno::INVAL).to_string();
            assert!(refusal.contains("refused the probe: cannot load"), "{refusal}");
        }
    }
}
