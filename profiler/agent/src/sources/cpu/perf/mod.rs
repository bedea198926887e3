//! Perf events: one for each thread, which signals that thread when it overflows.

mod counter;
mod echo;
mod overflow;
mod refusal;
mod ring;
mod settings;
mod symbol;
mod transfer;

pub(super) use counter::Counter;
pub(super) use overflow::{expect_overflows, on_overflow};
pub(super) use settings::Settings;
use tierone_profile::options::Options;
pub(crate) use transfer::hang_up;

/// The names that this process may use, and then the forms of name that this kernel knows.
pub(crate) fn available() -> impl Iterator<Item = &'static str> {
    let works = |name: &&str| Settings::named(name, &Options::default()).is_ok();
    let mut names: Vec<_> = tierone_perf::NAMED.iter().map(|it| it.0).filter(works).collect();
    if !names.is_empty() {
        names.extend(tierone_perf::forms());
    }
    names.into_iter()
}
