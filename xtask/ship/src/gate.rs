//! Refuses a release that should not reach users, unless each reason is overridden.

use std::path::Path;

use anyhow::{Result, ensure};
use log::warn;

use model::manifest::Manifest;

use crate::verify::{self, Concern};

pub fn admit(dir: &Path, manifest: &Manifest, allowed: &[Concern]) -> Result<()> {
    for remark in verify::remarks(manifest) {
        warn!("{remark}");
    }
    let mut refusals = String::new();
    for finding in verify::findings(dir, manifest) {
        if allowed.contains(&finding.concern) {
            warn!("{}", finding.text);
        } else {
            refusals += &format!("\n  {} ({} overrides this)", finding.text, flag(finding.concern));
        }
    }
    ensure!(
        refusals.is_empty(),
        "{} is not fit to publish; mend this and run `release` again:{refusals}",
        dir.display()
    );
    Ok(())
}

fn flag(concern: Concern) -> &'static str {
    match concern {
        Concern::ChangedFile => "--allow-changed",
        Concern::Failed => "--allow-failed",
        Concern::NeverRan => "--allow-untested",
        Concern::Skipped => "--allow-skipped",
        Concern::Unknown => "--allow-unknown",
        Concern::Emulated => "--allow-emulated",
        Concern::Partial => "--allow-partial",
        Concern::Dirty => "--allow-dirty",
    }
}
