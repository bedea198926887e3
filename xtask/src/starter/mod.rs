//! A first `matrix.toml`, from the build system that knows the project.

pub mod ignore;

use anyhow::Result;

use build::system::{self, Request};

/// Editors that know TOML take the schema from this comment.
pub const SCHEMA_LINE: &str = "#:schema ./matrix.schema.json\n";
const HEADER: &str =
    "# What `tierone release` builds, and what must run on each target before it ships.

[matrix]
arch = [\"x64\", \"arm64\", \"riscv64\"]
libc = [\"gnu\", \"musl\"]
";

const CI_HEADER: &str = "# What `tierone test` builds and runs on each target.

[matrix]
arch = [\"x64\", \"arm64\", \"riscv64\"]
libc = [\"gnu\"]
";

/// `origin` is the line of `[github]` that installs this Tierone, if that is known.
pub fn matrix(request: Request, origin: Option<String>) -> Result<String> {
    let products = system::first_products(system::ALL, request)?;
    let origin = origin.map_or(String::new(), |it| it + "  # where the workflows get Tierone\n");
    Ok(match request.ci_only {
        true => format!("{CI_HEADER}\n[github]\nci-only = true\n{origin}{products}"),
        false if origin.is_empty() => format!("{SCHEMA_LINE}{HEADER}{products}"),
        false => format!("{SCHEMA_LINE}{HEADER}\n[github]\n{origin}{products}"),
    })
}
