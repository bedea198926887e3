//! The minisign signature on `SHA256SUMS`. Its trusted comment also vouches for the manifest.

use std::io::Cursor;
use std::path::Path;

use anyhow::{Context, Result, ensure};
use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use fs_err as fs;
use minisign::{PublicKey, SecretKey, SecretKeyBox, SignatureBox};

use model::{Mistake, manifest};
use sys::{digest, env};

use crate::dist;

pub const FILE_NAME: &str = "SHA256SUMS.minisig";
const KEY_VARIABLE: &str = "TIERONE_SIGNING_KEY";
const PASSWORD_VARIABLE: &str = "TIERONE_SIGNING_PASSWORD";
const MANIFEST_LABEL: &str = "manifest:";

pub struct Signer(SecretKey);

impl Signer {
    /// The key in `file`, or else in the environment, if either has one.
    pub fn find(file: Option<&Path>) -> Result<Option<Signer>, Mistake> {
        let (place, text) = match (file, env::text(KEY_VARIABLE)) {
            (Some(file), _) => (file.display().to_string(), read_key_file(file)?),
            (None, Some(text)) => (KEY_VARIABLE.to_owned(), text.to_owned()),
            _ => return Ok(None),
        };
        let key = secret_key(key_line(&text));
        key.map(|key| Some(Signer(key))).map_err(|error| {
            Mistake(format!("cannot use the signing key in {place}: {error}; give a secret key from `minisign -G`, and its password in {PASSWORD_VARIABLE}"))
        })
    }

    /// Signs these contents. A good signature in `dir` stays, as each new one has other bytes.
    pub fn sign(&self, dir: &Path, checksums: &[u8], manifest: &[u8]) -> Result<String> {
        let old = fs::read_to_string(dir.join(FILE_NAME)).unwrap_or_default();
        let public = PublicKey::from_secret_key(&self.0)?;
        if check_texts(&old, &public, checksums, manifest).is_ok() {
            return Ok(old);
        }
        let comment =
            format!("file:{}\t{MANIFEST_LABEL}{}", dist::CHECKSUMS, digest::of_bytes(manifest));
        Ok(minisign::sign(
            Some(&public),
            &self.0,
            checksums,
            Some(&comment),
            Some("signature from tierone"),
        )?
        .into_string())
    }
}

fn secret_key(line: &str) -> Result<SecretKey> {
    // `minisign -W` writes no checksum, which the library's own reader takes for damage.
    let key =
        SecretKey::from_bytes(&BASE64_STANDARD.decode(line).ok().context("it is not Base64")?)?;
    if !key.is_encrypted() {
        return Ok(key);
    }
    let password = env::path(PASSWORD_VARIABLE).unwrap_or_default().display().to_string();
    Ok(SecretKeyBox::from(format!("untrusted comment: \n{line}\n"))
        .into_secret_key(Some(password))?)
}

/// Takes a public key, or the name of its file.
pub fn public_key(given: &str) -> Result<PublicKey, Mistake> {
    PublicKey::from_base64(given.trim()).or_else(|_| {
        PublicKey::from_base64(key_line(&read_key_file(Path::new(given))?))
            .map_err(|error| Mistake(format!("{given} is not a minisign public key: {error}")))
    })
}

pub fn check(dir: &Path, key: &PublicKey) -> Result<()> {
    let text = fs::read_to_string(dir.join(FILE_NAME))
        .with_context(|| format!("cannot read {FILE_NAME}"))?;
    check_texts(
        &text,
        key,
        &fs::read(dir.join(dist::CHECKSUMS))?,
        &fs::read(dir.join(manifest::FILE_NAME))?,
    )
}

fn check_texts(signature: &str, key: &PublicKey, checksums: &[u8], manifest: &[u8]) -> Result<()> {
    let signature =
        SignatureBox::from_string(signature).with_context(|| format!("{FILE_NAME} is damaged"))?;
    minisign::verify(key, &signature, Cursor::new(checksums), true, false, true).with_context(
        || format!("{FILE_NAME} is not that key's signature on {}", dist::CHECKSUMS),
    )?;
    // One that the `minisign` program made says nothing of the manifest.
    if let Some((_, signed)) = signature.trusted_comment()?.split_once(MANIFEST_LABEL) {
        ensure!(
            signed == digest::of_bytes(manifest),
            "{} has changed since it was signed",
            manifest::FILE_NAME
        );
    }
    Ok(())
}

/// Whether the signature in `dir` is on an earlier manifest, as it is after a merge.
pub fn is_stale(dir: &Path) -> bool {
    let text = fs::read_to_string(dir.join(FILE_NAME)).unwrap_or_default();
    let current = digest::of_file(&dir.join(manifest::FILE_NAME)).unwrap_or_default();
    text.contains(MANIFEST_LABEL) && !text.contains(&format!("{MANIFEST_LABEL}{current}"))
}

fn read_key_file(path: &Path) -> Result<String, Mistake> {
    fs::read_to_string(path)
        .map_err(|error| Mistake(format!("cannot read the key {}: {error}", path.display())))
}

/// The key itself, with or without the comment above it.
fn key_line(text: &str) -> &str {
    text.trim_start_matches('\u{feff}').trim().lines().last().unwrap_or_default().trim()
}
