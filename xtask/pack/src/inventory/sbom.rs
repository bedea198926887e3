//! A CycloneDX 1.5 document. It has no time in it, so that a rebuild gives the same file.

use serde_json::{Value, json};

use model::{Component, Identity, license};
use sys::digest;

const PRODUCT_ID: &str = "product";

pub fn render(product: Identity, components: &[Component]) -> String {
    let direct: Vec<String> = components.iter().filter(|it| it.direct).map(Component::id).collect();
    let mut dependencies = vec![json!({ "ref": PRODUCT_ID, "dependsOn": direct })];
    dependencies
        .extend(components.iter().map(|it| json!({ "ref": it.id(), "dependsOn": it.needs })));
    let whole = Component {
        name: product.name.to_owned(),
        version: product.version.to_owned(),
        license: product.about.license.clone(),
        repository: product.about.repository.clone(),
        ..Component::default()
    };
    let mut document = json!({
        "bomFormat": "CycloneDX",
        "specVersion": "1.5",
        "version": 1,
        "metadata": {
            "tools": { "components": [{ "type": "application", "name": "tierone", "version": env!("CARGO_PKG_VERSION") }] },
            "component": describe(&whole, "application", PRODUCT_ID),
        },
        "components": components.iter().map(|it| describe(it, "library", &it.id())).collect::<Vec<_>>(),
        "dependencies": dependencies,
    });
    // A UUID of version 8, which may be made from a digest.
    let hex = digest::of_bytes(document.to_string());
    document["serialNumber"] = json!(format!(
        "urn:uuid:{}-{}-8{}-8{}-{}",
        &hex[..8],
        &hex[8..12],
        &hex[12..15],
        &hex[15..18],
        &hex[18..30]
    ));
    format!("{document:#}\n")
}

fn describe(component: &Component, kind: &str, id: &str) -> Value {
    let mut described = json!({ "type": kind, "bom-ref": id, "name": component.name, "version": component.version });
    if let Some(purl) = &component.purl {
        described["purl"] = json!(purl);
    }
    if let Some(text) = &component.license {
        described["licenses"] = match license::is_expression(text) {
            true => json!([{ "expression": text }]),
            false => json!([{ "license": { "name": text } }]),
        };
    }
    if let Some(url) = component.repository.as_deref().and_then(as_url) {
        described["externalReferences"] = json!([{ "type": "vcs", "url": url }]);
    }
    described
}

/// Cargo takes any text for a repository, and CycloneDX only a URL. Git's `USER@HOST:PATH` has one.
fn as_url(repository: &str) -> Option<String> {
    let text = repository.trim();
    let url = match text.split_once(':') {
        Some((_, rest)) if rest.starts_with("//") => text.to_owned(),
        Some((host, path)) if host.contains('@') => {
            format!("ssh://{host}/{}", path.trim_start_matches('/'))
        }
        _ => text.to_owned(),
    };
    let is_allowed = |c: char| c.is_alphanumeric() || "-._~:/?#@!$&'()*+,;=%".contains(c);
    Some(url).filter(|url| !url.is_empty() && url.chars().all(is_allowed))
}
