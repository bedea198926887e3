//! Fills a report's template with a manifest. Whatever a template prints is escaped.

use minijinja::syntax::SyntaxConfig;
use minijinja::value::Serde;
use minijinja::{Environment, UndefinedBehavior, Value, context};

use model::manifest::{CheckRecord, Manifest, Outcome, TestRecord};
use run::grid::{Grid, Square, Standing};
use sys::text;

pub fn render(template: &str, escape: fn(&str) -> String, manifest: &Manifest) -> String {
    fill(template, escape, values(manifest))
}

/// A line of `template` that starts with `%%` is a statement.
pub fn fill(template: &str, escape: fn(&str) -> String, values: Value) -> String {
    let syntax =
        SyntaxConfig::builder().line_statement_prefix("%%").keep_trailing_newline(true).build();
    let mut engine = Environment::new();
    engine.set_syntax(syntax.expect("the delimiters differ"));
    engine.set_undefined_behavior(UndefinedBehavior::Strict);
    engine.set_auto_escape_callback(|_| minijinja::AutoEscape::Html);
    engine.set_formatter(move |out, _, value| {
        // Only a macro's output is safe: its own values have been through here.
        let text = value.to_string();
        Ok(out.write_str(&if value.is_safe() { text } else { escape(&text) })?)
    });
    engine.add_filter("size", text::size);
    engine.add_filter("first_line", |text: &str| text.lines().next().unwrap_or("").to_owned());
    engine.render_str(template, values).expect("the templates use known names")
}

fn values(manifest: &Manifest) -> Value {
    let grid = Grid::of(manifest);
    let rows = grid.rows.iter().map(|(product, squares)| {
        let tarball = squares.values().find_map(|it| it.tarball);
        let squares = grid.columns.iter().map(|column| {
            squares.get(column).map(|it| context! { target => column.to_string(), ..square(it) })
        });
        let version = tarball.map_or("", |it| &it.version);
        context! { product, version, squares => Value::from_iter(squares) }
    });
    let mut squares = grid.rows.values().flat_map(|row| row.values());
    context! {
        rows => Value::from_iter(rows),
        targets => Value::from_iter(grid.columns.iter().map(ToString::to_string)),
        tools => Serde(Vec::from_iter(&manifest.tools)),
        tarballs => manifest.tarballs().count(),
        checks => Value::from_iter(manifest.checks.iter().map(check)),
        count => counts(|outcome| manifest.checks_with(outcome).count()),
        has_failed => manifest.has_failed(),
        all_passed => squares.all(|it| it.standing() == Standing::Passed),
        ..Serde(manifest)
    }
}

fn square(square: &Square) -> Value {
    let tests = || square.checks.iter().flat_map(|check| &check.tests);
    context! {
           standing => match square.standing() {
               Standing::Passed => "passed",
               Standing::Partial => "partial",
               Standing::Failed => "failed",
               Standing::NeverRan => "skipped",
           },
           verdict => square.verdict(),
           required_skips => square.required_skips(),
           runners => square.runners(),
           tests => square.tests(),
           all_tests => counts(|outcome| tests().filter(|it| it.outcome == outcome).count()),
           emulated => square.checks.iter().filter(|it| it.ran() && it.emulated).count(),
           libc => square.libc(),
    extensions => square.extensions(),
           tarball => Serde(square.tarball),
           debug => Serde(square.debug),
           failures => Serde(&square.failures),
           failed_steps => square.failures.len(),
           checks => Value::from_iter(square.checks.iter().copied().map(check)),
           count => counts(|outcome| square.count(outcome)),
       }
}

fn check(check: &CheckRecord) -> Value {
    let reason = check.reason.as_deref().unwrap_or_default();
    let test = |it: &TestRecord| context! { reason => it.reason.as_deref().unwrap_or_default(), ..Serde(it) };
    let tests = Value::from_iter(check.tests.iter().map(test));
    let isa = check.isa.as_deref();
    context! { tests, isa, title => check.title(), place => check.place(), reason, ..Serde(check) }
}

fn counts(count: impl Fn(Outcome) -> usize) -> Value {
    let [passed, failed, skipped, unknown] =
        [Outcome::Passed, Outcome::Failed, Outcome::Skipped, Outcome::Unknown].map(count);
    context! { passed, failed, skipped, unknown }
}
