//! An image's configuration and annotations.

use std::collections::BTreeMap;

use serde_json::{Map, Value, json};

use model::oci::{Annotations, Digest, Platform, annotation};
use model::{Arch, Identity};

use super::base::Base;
use super::definition::Definition;

const USUAL_PATH: &str = "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin";

pub fn annotations(
    product: Identity,
    definition: &Definition,
    base: &Base,
    commit: Option<&str>,
    epoch: u64,
) -> Annotations {
    let about = &definition.about;
    let created = jiff::Timestamp::from_second(epoch as i64).unwrap_or_default();
    let standard = [
        ("title", Some(product.name.to_owned())),
        ("version", Some(product.version.to_owned())),
        ("created", Some(created.to_string())),
        ("revision", commit.map(str::to_owned)),
        ("description", about.description.clone()),
        ("licenses", about.license.clone()),
        ("source", about.repository.clone()),
        ("base.name", base.origin.as_ref().map(|(name, _)| name.to_string())),
        ("base.digest", base.origin.as_ref().map(|(_, digest)| digest.to_string())),
    ];
    let standard =
        standard.into_iter().filter_map(|(name, value)| Some((annotation(name), value?)));
    standard.chain(definition.labels.clone()).collect()
}

/// The base's variables, ports, volumes and working folder carry over. Its command and its labels,
/// which describe another image, do not.
pub fn config(
    definition: &Definition,
    base: &Base,
    arch: Arch,
    top_layer: Digest,
    annotations: &Annotations,
) -> Value {
    let inherited = &base.config["config"];
    let mut variables = variables(&base.config);
    let path = variables.get("PATH").map_or(USUAL_PATH, String::as_str);
    variables.insert("PATH".to_owned(), format!("/{}/bin:{path}", definition.prefix.display()));
    variables.extend(definition.env.clone());
    let mut ports: Map<_, _> = inherited["ExposedPorts"].as_object().cloned().unwrap_or_default();
    ports.extend(definition.ports.iter().map(|port| (port.clone(), json!({}))));

    let mut running = json!({
        "User": definition.user,
        "Env": variables.iter().map(|(name, value)| format!("{name}={value}")).collect::<Vec<_>>(),
        "Entrypoint": definition.entrypoint,
        "Cmd": (!definition.cmd.is_empty()).then_some(&definition.cmd),
        "WorkingDir": definition.workdir.as_deref().or(inherited["WorkingDir"].as_str()),
        "ExposedPorts": (!ports.is_empty()).then_some(ports),
        "Volumes": inherited["Volumes"],
        "Labels": annotations,
    });
    if let Value::Object(keys) = &mut running {
        keys.retain(|_, value| !value.is_null());
    }

    let list = |value: &Value| value.as_array().cloned().unwrap_or_default();
    let (mut diff_ids, mut history) =
        (list(&base.config["rootfs"]["diff_ids"]), list(&base.config["history"]));
    // Tools pair the history with the layers, and a base may have none.
    if history.is_empty() {
        history = vec![json!({}); diff_ids.len()];
    }
    let created = &annotations[&annotation("created")];
    diff_ids.push(json!(top_layer));
    history.push(json!({ "created": created, "created_by": "tierone release" }));
    let platform = Platform::of(arch);
    json!({
        "architecture": platform.architecture,
        "os": platform.os,
        "created": created,
        "config": running,
        "rootfs": { "type": "layers", "diff_ids": diff_ids },
        "history": history,
    })
}

/// The environment that an image configuration sets.
pub fn variables(config: &Value) -> BTreeMap<String, String> {
    let settings = config["config"]["Env"].as_array().into_iter().flatten();
    let pairs = settings.filter_map(|setting| setting.as_str()?.split_once('='));
    pairs.map(|(name, value)| (name.to_owned(), value.to_owned())).collect()
}
