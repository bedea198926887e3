//! A real project's build and suite in a Debian root for riscv64, where the compilers are emulated too.

use std::path::Path;
use std::process::Command;

use anyhow::{Context, Result};

use model::Arch;
use tools::Tools;
use tools::packages::root::PackageRoot;

const PACKAGES: &str = "bash bzip2 cmake coreutils dash diffutils file findutils g++ grep gzip libc-bin \
                        make mawk meson ninja-build perl pkgconf sed tar util-linux";
const MAKE: &str =
    "make -j$JOBS && make $CHECK_JOBS $(make -n check >/dev/null 2>&1 && echo check || echo test)";

/// What a maintainer would type in a container. `$@` has the product's options.
fn commands(system: &str) -> Option<String> {
    Some(match system {
        "cmake" => "cmake -GNinja -B out -DCMAKE_BUILD_TYPE=Release \"$@\" && ninja -C out && ctest --test-dir out -j$JOBS".to_owned(),
        "meson" => "meson setup out -Dbuildtype=plain -Doptimization=3 \"$@\" && ninja -C out && meson test -C out -t 10".to_owned(),
        "autotools" => format!("CHECK_JOBS=-j$JOBS; ./configure --disable-dependency-tracking \"$@\" && {MAKE}"),
        "make" => MAKE.to_owned(),
        _ => return None,
    })
}

/// For `project` as `init` has described it. The command builds in that folder.
pub fn command(project: &Path) -> Result<Command> {
    let matrix: toml::Table = std::fs::read_to_string(project.join("matrix.toml"))?.parse()?;
    let product = matrix["product"].as_table().and_then(|all| all.values().next()?.as_table());
    let product = product.context("`init` wrote no product")?;
    let found = product.iter().find_map(|(key, table)| Some((commands(key)?, table)));
    let (commands, table) = found.context("only C and C++ projects are compared")?;
    let words = |list: Option<&toml::Value>| -> Vec<String> {
        list.and_then(|it| it.clone().try_into().ok()).unwrap_or_default()
    };
    let named = [words(product.get("packages")), words(product.get("host-packages"))].concat();
    let packages = PACKAGES.split_whitespace().map(str::to_owned).chain(named);

    let tools = Tools::new(project)?;
    let root = PackageRoot::new("emulated", Arch::RISCV64, packages, |_| false);
    let root = root.get(&tools.shelf, |_, _| Ok("Debian 13".to_owned()))?.path;
    let mut command = Command::new("unshare");
    command.args(["-Urm", "sh", "-ec", include_str!("emulated.sh"), "emulated"]);
    command.args([&root, &tools.qemu_user(Arch::RISCV64)?, project]);
    command.arg(commands).arg("build").args(words(table.get("options")));
    Ok(command)
}
