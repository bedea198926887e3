//! Running other programs: short calls, and long ones with a log and a supervisor.

mod capped;
pub mod detour;
mod interrupts;
mod log_file;
mod short;
mod supervised;
pub mod supervisor;
mod trial;
mod words;

pub use self::capped::CappedLog;
pub use self::interrupts::Interrupts;
pub use self::log_file::{first_error, last_lines, log_excerpt, open_log};
pub use self::short::{is_withheld, read, read_bytes, shell, try_out, which};
pub use self::supervised::{
    Supervised, describe_status, output, output_logged, run_capped, run_logged,
};
pub use self::trial::obstacle_to;
pub use self::words::{join, quote};
