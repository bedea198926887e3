//! A first `matrix.toml`, from the build system that knows the project.

pub mod ignore;

use std::path::Path;

use anyhow::Result;

use build::system;
use model::Mistake;

/// Editors that know TOML take the schema from this comment.
pub const SCHEMA_LINE: &str = "#:schema ./matrix.schema.json\n";
const HEADER: &str =
    "# What `tierone release` builds, and what must run on each target before it ships.

[matrix]
arch = [\"x64\", \"arm64\", \"riscv64\"]
libc = [\"gnu\", \"musl\"]
";

/// `origin` is the line of `[github]` that installs this Tierone, if that is known.
pub fn matrix(dir: &Path, origin: Option<String>) -> Result<String> {
    let detected = system::ALL.iter().find_map(|system| system.detect(dir).transpose());
    let products = detected.transpose()?.ok_or_else(|| {
        let markers = Vec::from_iter(system::ALL.iter().map(|it| it.marker())).join(", ");
        Mistake(format!(
            "{} has none of {markers}; run `init` in the project's top folder",
            dir.display()
        ))
    })?;
    let github = origin.map_or(String::new(), |line| {
        format!("\n[github]\n{line}  # where the workflows get Tierone\n")
    });
    Ok(format!("{SCHEMA_LINE}{HEADER}{github}{products}"))
}
