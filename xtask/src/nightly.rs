//! Turns a configuration into that of a nightly.

use anyhow::Result;
use xshell::cmd;

use model::Mistake;
use model::nightly::SHORT_COMMIT;
use sys::{Git, process};

use crate::config::Config;

/// Makes the configuration that of the checked-out commit's nightly.
///
/// The date is the commit's and not today's, so that every machine and every retry agrees on it.
pub fn stamp(config: &mut Config) -> Result<()> {
    let git = Git::of(&config.root)?;
    let show = cmd!(
        git,
        "show --no-patch --no-show-signature '--format=%cd %H' --date=format-local:%Y%m%d HEAD --"
    );
    let found = process::read(show.env("TZ", "UTC")).unwrap_or_default();
    let Some((date, commit)) = found.split_once(' ') else {
        return Err(Mistake(
            "a nightly is named after its commit, and there is none; commit the project to git"
                .to_owned(),
        )
        .into());
    };
    let commit = &commit[..SHORT_COMMIT];
    for product in config.products.values_mut() {
        product.version = format!("{}-nightly.{date}.{commit}", product.version);
    }
    config.publish.tag = format!("nightly-{date}-{commit}");
    Ok(())
}
