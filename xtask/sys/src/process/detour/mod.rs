//! Makes `execve` of certain programs start a launcher, for one supervised family alone.

mod binfmt;
mod call;
mod host;
mod listener;
mod order;
mod program;
mod set_up;
mod stub;
mod tracee;

pub use self::order::{Detour, Loader, Machine, Programs, Route};
pub(super) use self::set_up::set_up;
pub(super) use self::stub::elf_header;
pub(super) use self::tracee::WAITING;
