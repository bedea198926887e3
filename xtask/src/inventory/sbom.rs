//! A CycloneDX 1.5 document. It has no time in it, so that a rebuild gives the same file.

use serde_json::{Value, json};

use super::Component;
use crate::config::Product;
use crate::{digest, license};

const PRODUCT_ID: &str = "product";

pub fn render(product: &Product, components: &[Component]) -> String {
    let direct: Vec<String> = components.iter().filter(|it| it.direct).map(Component::id).collect();
    let mut dependencies = vec![json!({ "ref": PRODUCT_ID, "dependsOn": direct })];
    dependencies
        .extend(components.iter().map(|it| json!({ "ref": it.id(), "dependsOn": it.needs })));
    let whole = Component {
        name: product.name.clone(),
        version: product.version.clone(),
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
    if let Some(url) = &component.repository {
        described["externalReferences"] = json!([{ "type": "vcs", "url": url }]);
    }
    described
}
