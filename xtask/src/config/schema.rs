//! The JSON Schema of `matrix.toml`, for editors, derived from the types that read the file.

use schemars::generate::SchemaSettings;
use schemars::transform::RecursiveTransform;
use schemars::{JsonSchema, Schema};
use serde_json::Value;

use build::{Layer, system};
use pack::format;

use super::raw::{self, RawProduct};

pub const FILE_NAME: &str = "matrix.schema.json";

pub fn json() -> String {
    let mut generator =
        SchemaSettings::draft07().with_transform(RecursiveTransform(as_toml)).into_generator();
    let mut others = serde_json::Map::new();
    for system in system::ALL {
        others.insert(system.key().to_owned(), system.schema(&mut generator).into());
    }
    for format in format::OPT_IN {
        others.insert(format.key.to_owned(), (format.schema)(&mut generator).into());
    }
    let layer = <Layer as JsonSchema>::json_schema(&mut generator).to_value();
    others
        .extend(Layer::PRODUCT_KEYS.map(|key| (key.to_owned(), layer["properties"][key].clone())));

    generator.subschema_for::<RawProduct>();
    if let Value::Object(keys) = &mut generator.definitions_mut()["RawProduct"]["properties"] {
        keys.extend(others);
    }
    format!("{:#}\n", generator.into_root_schema_for::<raw::File>().to_value())
}

/// TOML has no null: an optional key is left out.
fn as_toml(schema: &mut Schema) {
    if let Some(Value::Array(types)) = schema.get_mut("type")
        && let [only, _] = &types[..]
        && types[1] == "null"
    {
        let only = only.clone();
        schema.insert("type".to_owned(), only);
    }
    if let Some(Value::Array(choices)) = schema.get_mut("anyOf") {
        choices.retain(|choice| choice["type"] != "null");
    }
    if schema.get("default").is_some_and(Value::is_null) {
        schema.remove("default");
    }
}
