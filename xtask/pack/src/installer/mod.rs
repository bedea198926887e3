//! `install.sh`, which carries the checksums of its own release.

use model::manifest::{Artifact, Manifest};
use model::{Arch, Cpu};
use sys::digest;
use sys::process::quote;

pub const FILE_NAME: &str = "install.sh";
const TEMPLATE: &str = include_str!("install.sh");

pub fn render(manifest: &Manifest) -> String {
    let profile = |it: &Artifact| it.profile.as_ref().and_then(|name| name.parse::<Cpu>().ok());
    let mut tarballs = Vec::from_iter(manifest.tarballs());
    tarballs.sort_by_key(|it| profile(it));
    let tarballs = tarballs.into_iter().map(|it| {
        let (product, needs) = match profile(it) {
            None => (&*it.product, String::new()),
            Some(cpu) => (
                it.product.strip_suffix(&format!("-{cpu}")).unwrap_or(&it.product),
                format!(" {cpu} {}", Vec::from_iter(cpu.features()).join(",")),
            ),
        };
        let floor = it.linkage.glibc_floor.map_or("-".to_owned(), |floor| floor.to_string());
        let name = it
            .name
            .rsplit_once(&format!("-{}-linux-", it.version))
            .map_or(product, |(name, _)| name);
        format!(
            "\n{product} {name} {} {} {floor} {} {}{needs}",
            it.target.arch, it.target.libc, it.sha256, it.name
        )
    });
    let machines = Vec::from_iter(
        Arch::all().map(|arch| format!("{}={arch} {}={arch}", arch.row().machine, arch.row().oci)),
    );
    let url = manifest.download_url.as_ref().map(|url| format!("{url}/{}", manifest.tag));
    fill(&manifest.tag, &url.unwrap_or_default(), &machines.join(" "), &String::from_iter(tarballs))
}

/// The script with these values, which it also writes into its receipts.
pub fn fill(release: &str, release_url: &str, machines: &str, tarballs: &str) -> String {
    let facts = format!(
        "template={}\nrelease={}\nrelease_url={}\nmachines={}\ntarballs={}",
        template_digest(),
        quote(release),
        quote(release_url),
        quote(machines),
        quote(tarballs)
    );
    TEMPLATE.replacen("# FACTS", &facts, 1)
}

pub fn template_digest() -> String {
    digest::of_bytes(TEMPLATE)
}
