//! Pieces of the first `matrix.toml` that `init` writes.

pub fn smoke_check(key: &str, program: Option<&String>, flag: &str) -> String {
    match program {
        Some(name) => format!(
            "\n[[product.{key}.check]]  # runs on each target, in the unpacked tarball, and must exit 0\nrun = [{}, \"{flag}\"]\n",
            string(&format!("bin/{name}"))
        ),
        None => format!(
            "# Nothing that never ran is published: add a [[product.{key}.check]] whose `program` loads the library.\n"
        ),
    }
}

/// A name that is both a bare TOML key and part of a file name.
pub fn key(name: &str) -> String {
    let key: String = name
        .chars()
        .take(64)
        .map(|c| if c.is_ascii_alphanumeric() || c == '_' { c } else { '-' })
        .collect();
    Some(key.trim_matches(['-', '_'])).filter(|key| !key.is_empty()).unwrap_or("program").to_owned()
}

pub fn string(text: &str) -> String {
    toml::Value::from(text).to_string()
}
