//! Makes a large profile smaller by counting in larger units.

use crate::{Profile, Weight};

/// Divides every count by `grain`, and drops the stacks that come to nothing. What rounding takes
/// from one stack goes to its neighbour in the call tree, so callers keep their shares.
///
/// It moves the stacks, so the profile no longer fits its [`Timeline`](crate::Timeline).
pub fn coarsen(profile: &mut Profile, grain: f64) {
    profile.stacks.sort_unstable_keys();
    let (mut exact, mut given) = (0.0, 0);
    profile.stacks.retain(|_, weight| {
        exact += weight.samples as f64;
        let samples = (exact / grain).round() as u64 - given;
        given += samples;
        let total = weight.total as f64 * samples as f64 / weight.samples.max(1) as f64;
        *weight = Weight { samples, total: total.round() as u64 };
        samples > 0
    });
}
