//! Fills the output folder. `manifest.json` comes last, so a folder that has it is whole.

use std::collections::BTreeMap;
use std::path::PathBuf;

use anyhow::Result;

use model::manifest::{self, Extra, Manifest};
use pack::format::image::index;
use pack::installer;
use sys::{Digests, files};

use crate::checksums;
use crate::dist::{self, Dist};
use crate::report::html;
use crate::signature::{self, Signer};

/// `sources` has each file of the release, by its path in the output folder. What spans several
/// targets is made here: the images' indexes, the installer and the checksums.
pub fn run(
    dist: &mut Dist,
    manifest: &Manifest,
    sources: &BTreeMap<String, PathBuf>,
    digests: &Digests,
    signer: Option<&Signer>,
) -> Result<()> {
    let mut manifest = manifest.clone();
    let mut own = index::assemble(&mut manifest, sources)?;
    let script = installer::render(&manifest);
    manifest.extras.push(Extra::of(installer::FILE_NAME, script.as_bytes()));
    own.insert(dist::REPORT.to_owned(), report(&mut manifest).into());
    let (sums, json) = (checksums::render(&manifest), manifest.to_json()?);
    if let Some(signer) = signer {
        let signature = signer.sign(dist.dir(), sums.as_bytes(), json.as_bytes())?;
        own.insert(signature::FILE_NAME.to_owned(), signature.into());
    }
    own.insert(dist::CHECKSUMS.to_owned(), sums.into());

    let last = [installer::FILE_NAME, manifest::FILE_NAME].map(str::to_owned);
    dist.claim_only(sources.keys().chain(own.keys()).cloned().chain(last).collect())?;
    for (name, source) in sources {
        let place = dist.dir().join(name);
        if digests.file(&place).ok() != Some(digests.file(source)?) {
            files::copy(source, &place)?;
        }
    }
    for (name, content) in own {
        files::write(&dist.dir().join(name), content)?;
    }
    files::write_script(&dist.dir().join(installer::FILE_NAME), &script)?;
    files::write(&dist.dir().join(manifest::FILE_NAME), json)
}

/// Returns `report.html`, and records its digest in the manifest.
pub fn report(manifest: &mut Manifest) -> String {
    let html = html::render(manifest);
    manifest.report = Some(Extra::of(dist::REPORT, html.as_bytes()));
    html
}
