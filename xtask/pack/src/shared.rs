//! What all the artifacts of one release share.

use sys::Store;
use tools::Tools;

#[derive(Clone, Copy)]
pub struct Shared<'a> {
    pub tools: &'a Tools,
    pub store: &'a Store,
    /// The time on every file, in seconds since 1970.
    pub epoch: u64,
    pub commit: Option<&'a str>,
    /// A nightly takes the base images of the day, for their fixes.
    pub is_nightly: bool,
}
