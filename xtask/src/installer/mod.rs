//! `install.sh`, which carries the checksums of its own release.

pub mod address;

use crate::manifest::Manifest;
use crate::process::quote;
use crate::target::Arch;

pub const FILE_NAME: &str = "install.sh";

pub fn render(manifest: &Manifest) -> String {
    let tarballs = manifest.tarballs().map(|it| {
        let floor = it.linkage.glibc_floor.map_or("-".to_owned(), |floor| floor.to_string());
        let name = it
            .name
            .rsplit_once(&format!("-{}-linux-", it.version))
            .map_or(&*it.product, |(name, _)| name);
        format!(
            "\n{} {name} {} {} {floor} {} {}",
            it.product, it.target.arch, it.target.libc, it.sha256, it.name
        )
    });
    let machines =
        Arch::ALL.map(|arch| format!("{}={arch} {}={arch}", arch.row().machine, arch.row().oci));
    let url = manifest.download_url.as_ref().map(|url| format!("{url}/{}", manifest.tag));
    let facts = format!(
        "release={}\nrelease_url={}\nmachines={}\ntarballs={}",
        quote(&manifest.tag),
        quote(url.unwrap_or_default()),
        quote(machines.join(" ")),
        quote(tarballs.collect::<String>())
    );
    include_str!("install.sh").replacen("# FACTS", &facts, 1)
}
