//! The templates beside this file. `<% … %>` prints a value, as `{{` is GitHub's, and a line that
//! starts with `#%` is a statement. A user's text goes through the filter `quoted`.

use anyhow::Result;
use minijinja::syntax::SyntaxConfig;
use minijinja::{Environment, Error, UndefinedBehavior, Value};

const TEMPLATES: [(&str, &str); 12] = [
    ("bench", include_str!("bench.yml")),
    ("benchmarks", include_str!("benchmarks.yml")),
    ("targets", include_str!("targets.yml")),
    ("action", include_str!("action.yml")),
    ("ci", include_str!("ci.yml")),
    ("release", include_str!("release.yml")),
    ("nightly", include_str!("nightly.yml")),
    ("build", include_str!("build.yml")),
    ("prepare", include_str!("prepare.yml")),
    ("test", include_str!("test.yml")),
    ("script", include_str!("script.yml")),
    ("publish", include_str!("publish.yml")),
];

/// Each of GitHub's actions with its commit and the release that this commit is.
const ACTIONS: [(&str, &str, &str); 5] = [
    ("attest-build-provenance", "a2bbfa25375fe432b6a289bc6b6cd05ecd0c4c32", "v4.1.0"),
    ("cache", "27d5ce7f107fe9357f9df03efb73ab90386fccae", "v5.0.5"),
    ("checkout", "3d3c42e5aac5ba805825da76410c181273ba90b1", "v7.0.1"),
    ("download-artifact", "3e5f45b2cfb9172054b4087a40e8e0b5a5461e7c", "v8.0.1"),
    ("upload-artifact", "bbbca2ddaa5d8feaa63e36b76fdaad77386f024f", "v7.0.0"),
];

pub fn render(name: &str, values: Value) -> String {
    let text = engine().and_then(|engine| engine.get_template(name)?.render(values));
    text.expect("the templates use known names")
}

fn engine() -> Result<Environment<'static>, Error> {
    let mut syntax = SyntaxConfig::builder();
    syntax.variable_delimiters("<%", "%>").line_statement_prefix("#%").keep_trailing_newline(true);
    let mut engine = Environment::new();
    engine.set_syntax(syntax.build()?);
    engine.set_undefined_behavior(UndefinedBehavior::Strict);
    engine.add_filter("quoted", quoted);
    engine.add_function("action", action);
    TEMPLATES.into_iter().try_for_each(|(name, text)| engine.add_template(name, text))?;
    Ok(engine)
}

fn action(name: &str) -> Value {
    ACTIONS.iter().find(|it| it.0 == name).map_or(Value::UNDEFINED, |(_, commit, release)| {
        format!("actions/{name}@{commit} # {release}").into()
    })
}

/// A user's text as a YAML string in which GitHub finds no expression.
fn quoted(text: &str) -> String {
    let text = text.replace("${{", "${{ '${{' }}");
    if text.contains(char::is_control) {
        serde_json::Value::from(text).to_string()
    } else {
        format!("'{}'", text.replace('\'', "''"))
    }
}
