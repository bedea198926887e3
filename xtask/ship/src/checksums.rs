//! `SHA256SUMS`, as `sha256sum` writes and reads it.
//!
//! It lists neither the manifest nor the report, so that everyone who rebuilds a release gets the same file.
//! The manifest has the report's digest.

use std::collections::BTreeMap;

use anyhow::{Context, Result, ensure};

use model::manifest::Manifest;

pub fn render(manifest: &Manifest) -> String {
    let sorted: BTreeMap<_, _> =
        manifest.summed_files().map(|(name, sha256, _)| (name, sha256)).collect();
    sorted.iter().map(|(name, digest)| format!("{digest}  {name}\n")).collect()
}

/// Returns the digests by file name.
pub fn parse(text: &str) -> Result<BTreeMap<String, String>> {
    let mut digests = BTreeMap::new();
    for (index, line) in
        text.trim_start_matches('\u{feff}').lines().enumerate().filter(|it| !it.1.trim().is_empty())
    {
        let is_digest =
            |text: &str| text.len() == 64 && text.bytes().all(|byte| byte.is_ascii_hexdigit());
        let (digest, name) = line
            .split_once(' ')
            .filter(|(digest, _)| is_digest(digest))
            .with_context(|| format!("line {} is not a digest and a name", index + 1))?;
        let name = name.strip_prefix([' ', '*']).unwrap_or(name);
        ensure!(
            digests.insert(name.to_owned(), digest.to_lowercase()).is_none(),
            "{name} is listed twice"
        );
    }
    Ok(digests)
}

#[cfg(test)]
mod tests {
    use sys::digest;

    use super::*;

    #[test]
    fn every_spelling_of_a_list_reads_the_same() {
        let mut random = fastrand::Rng::with_seed(7);
        for _ in 0..200 {
            let expected: BTreeMap<String, String> = (0..random.usize(..5))
                .map(|n| (format!("f{n}.tar.gz"), digest::of_bytes([random.u8(..)])))
                .collect();
            let mut text = ["", "\u{feff}"][random.usize(..2)].to_owned();
            for (name, digest) in &expected {
                text += &if random.bool() { digest.to_uppercase() } else { digest.clone() };
                text += &format!(
                    "{}{name}{}",
                    ["  ", " *"][random.usize(..2)],
                    ["\n", "\r\n", "\n\n"][random.usize(..3)]
                );
            }
            assert_eq!(parse(&text).unwrap(), expected);
        }
        assert!(parse("abc  file\n").unwrap_err().to_string().contains("line 1"));
    }
}
