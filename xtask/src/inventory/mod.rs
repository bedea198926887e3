//! What a product is made of, written as an SBOM and as the licences that its tarballs carry.

mod crates;
mod notices;
mod sbom;

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::sync::Mutex;

use anyhow::Result;

use crate::config::{Builder, Product, Recipe};
use crate::extras::Extra;
use crate::files;
use crate::project::Project;
use crate::target::Libc;
use crate::tools::Tool;

/// The place of the licences in a tarball.
pub const NOTICES: &str = "THIRD-PARTY-LICENSES.txt";

/// The same for every target of a product, so that each part of a split run agrees on it.
pub struct Inventory {
    pub sbom: Extra,
    dir: PathBuf,
}

#[derive(Default)]
struct Component {
    name: String,
    version: String,
    /// An SPDX expression, or else its author's words.
    license: Option<String>,
    purl: Option<String>,
    repository: Option<String>,
    /// Whether it is a package of the project itself.
    own: bool,
    /// Whether the product needs it directly.
    direct: bool,
    /// The libc whose builds alone hold it.
    only_on: Option<Libc>,
    /// The licence files' contents.
    texts: Vec<String>,
    /// The ids of its dependencies.
    needs: BTreeSet<String>,
}

impl Inventory {
    pub fn of(project: &Project, product: &Product) -> Result<Inventory> {
        // All of a product's targets share one slot.
        static TAKING: Mutex<()> = Mutex::new(());
        let _turn = TAKING.lock();
        let slot = project.store.slot(format!("inventory/{}", product.key));
        let runtime = runtime(project, product)?;
        let ids: Vec<String> = runtime.iter().map(Component::id).collect();
        let settings = product.targets.iter().map(|&target| product.settings(target));
        let features: BTreeSet<&String> = settings.flat_map(|it| &it.features).collect();
        let key = (
            &features,
            &product.name,
            &product.version,
            &product.about,
            &product.targets,
            &product.recipe,
            ids,
            crates::inputs(project),
        );
        let sbom = slot.reuse_or(&key, |out| {
            let mut components = match &product.recipe {
                Recipe::Cargo(recipe) => {
                    crates::linked(project, recipe, &features, &product.targets)?
                }
                Recipe::Make(_) => Vec::new(),
            };
            components.extend(runtime);
            for libc in Libc::ALL {
                files::write(&out.join(libc.id()), notices::render(product, &components, libc))?;
            }
            let (name, sbom) = (product.sbom_name(), sbom::render(product, &components));
            files::write(&out.join(&name), &sbom)?;
            Ok(Extra::of(&name, sbom.as_bytes()))
        })?;
        Ok(Inventory { sbom, dir: slot.dir() })
    }

    pub fn sbom_file(&self) -> PathBuf {
        self.dir.join(&self.sbom.name)
    }

    pub fn notices_file(&self, libc: Libc) -> PathBuf {
        self.dir.join(libc.id())
    }
}

impl Product {
    pub fn sbom_name(&self) -> String {
        format!("{}-{}.cdx.json", self.name, self.version)
    }
}

impl Component {
    fn id(&self) -> String {
        format!("{} {}", self.name, self.version)
    }
}

/// What the compilers link into every program.
fn runtime(project: &Project, product: &Product) -> Result<Vec<Component>> {
    let component = |name: &str, version: &str, license: &str, text: Option<String>| Component {
        name: name.to_owned(),
        version: version.to_owned(),
        license: Some(license.to_owned()),
        direct: true,
        texts: text.into_iter().collect(),
        ..Component::default()
    };
    let is_cargo = matches!(product.recipe, Recipe::Cargo(_));
    let mut components = Vec::new();
    let built_by =
        |builder| product.targets.iter().any(|&target| product.settings(target).builder == builder);
    if built_by(Builder::Zig) {
        let zig = project.tools.get(Tool::Zig)?;
        // One from `PATH` may be a link, or lie in `bin/` as distributions have it.
        let program = zig.path.canonicalize()?;
        let of_zig = |path: &str| {
            let packaged = match path.strip_prefix("lib/") {
                Some(rest) => format!("../lib/zig/{rest}"),
                None => format!("../share/licenses/zig/{path}"),
            };
            [path, &packaged].into_iter().find_map(|it| read_text(&program.with_file_name(it)))
        };
        let bundled = format!("zig-{}", zig.version);
        components.push(component("zig-compiler-rt", &zig.version, "MIT", of_zig("LICENSE")));
        if product.targets.iter().any(|target| target.libc == Libc::Musl) {
            // Scanners match advisories by musl's own version.
            let header = of_zig("lib/libc/musl/src/internal/version.h").unwrap_or_default();
            let musl = component(
                "musl",
                header.split('"').nth(1).unwrap_or(&bundled),
                "MIT",
                of_zig("lib/libc/musl/COPYRIGHT"),
            );
            components.push(Component { only_on: Some(Libc::Musl), ..musl });
        }
        if is_cargo {
            components.push(component(
                "llvm-libunwind",
                &bundled,
                "Apache-2.0 WITH LLVM-exception",
                of_zig("lib/libunwind/LICENSE.TXT"),
            ));
        }
    }
    if built_by(Builder::Gcc) || built_by(Builder::Cross) {
        let libgcc = component("libgcc", "system", "GPL-3.0-or-later WITH GCC-exception-3.1", None);
        components.push(Component { only_on: Some(Libc::Gnu), ..libgcc });
    }
    let has_musl_from_cross = product.targets.iter().any(|&target| {
        target.libc == Libc::Musl && product.settings(target).builder == Builder::Cross
    });
    if has_musl_from_cross {
        components.push(Component {
            only_on: Some(Libc::Musl),
            ..component("musl", "system", "MIT", None)
        });
    }
    if is_cargo {
        // Not every way to install Rust brings its licence files, and the tarball must not differ.
        let terms = include_str!("rust-license.txt").trim_end().to_owned();
        components.push(component(
            "rust-std",
            &project.tools.get(Tool::Rust)?.version,
            "MIT OR Apache-2.0",
            Some(terms),
        ));
    }
    Ok(components)
}

fn read_text(path: &Path) -> Option<String> {
    let bytes = std::fs::read(path).ok()?;
    Some(
        String::from_utf8_lossy(&bytes)
            .replace("\r\n", "\n")
            .trim_start_matches('\u{feff}')
            .trim_matches('\n')
            .to_owned(),
    )
}
