//! Turns the paths that Cargo reports from inside a container into the host's.

use std::path::{Path, PathBuf};

use cargo_metadata::Message;
use cargo_metadata::camino::Utf8PathBuf;

/// The container's folders, each with the host's folder that it shows. None for a build on the host.
pub struct Mounts(pub Vec<(PathBuf, PathBuf)>);

impl Mounts {
    pub fn on_host(&self, path: &Path) -> PathBuf {
        let moved = self
            .0
            .iter()
            .find_map(|(inside, host)| Some(host.join(path.strip_prefix(inside).ok()?)));
        moved.unwrap_or_else(|| path.to_owned())
    }

    pub fn message(&self, mut message: Message) -> Message {
        let paths: Vec<&mut Utf8PathBuf> = match &mut message {
            Message::CompilerArtifact(it) => it
                .filenames
                .iter_mut()
                .chain(&mut it.executable)
                .chain([&mut it.manifest_path])
                .collect(),
            Message::BuildScriptExecuted(script) => vec![&mut script.out_dir],
            _ => Vec::new(),
        };
        for path in paths {
            *path = self.on_host(path.as_std_path()).to_string_lossy().into_owned().into();
        }
        message
    }
}
