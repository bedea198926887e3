//! A manifest as JUnit XML, with a suite for each product on each target.

use super::grid::{Grid, Square};
use super::html;
use crate::manifest::{Manifest, Outcome};

pub fn render(manifest: &Manifest) -> String {
    let mut xml =
        "<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n<testsuites name=\"tierone\">\n".to_owned();
    for (product, squares) in &Grid::of(manifest).rows {
        for (target, square) in squares {
            xml += &suite(&escape(&format!("{product}.{target}")), square);
        }
    }
    xml + "</testsuites>\n"
}

fn suite(name: &str, square: &Square) -> String {
    let case = |title: &str, body: String| {
        format!("    <testcase classname=\"{name}\" name=\"{}\">{body}</testcase>\n", escape(title))
    };
    let element = |tag: &str, message: &str| format!("<{tag} message=\"{}\"/>", escape(message));
    let mut xml = format!(
        "  <testsuite name=\"{name}\" tests=\"{}\" failures=\"{}\" errors=\"{}\" skipped=\"{}\">\n",
        square.checks.len() + square.failures.len(),
        square.count(Outcome::Failed),
        square.failures.len() + square.count(Outcome::Unknown),
        square.count(Outcome::Skipped),
    );
    for failure in &square.failures {
        xml += &case(&failure.step, element("error", &failure.reason));
    }
    for check in &square.checks {
        let reason = check.reason.as_deref().unwrap_or_default();
        let verdict = match check.outcome {
            Outcome::Passed => String::new(),
            Outcome::Failed => element("failure", reason),
            Outcome::Skipped => element("skipped", reason),
            Outcome::Unknown => element("error", "only a newer Tierone knows this outcome"),
        };
        xml += &case(
            &check.name,
            format!("{verdict}<system-out>{}</system-out>", escape(&check.place())),
        );
    }
    xml + "  </testsuite>\n"
}

/// XML cannot hold most control characters, not even as references.
fn escape(text: &str) -> String {
    let is_forbidden =
        |c: char| c.is_control() && c != '\n' || matches!(c, '\u{fffe}' | '\u{ffff}');
    html::escape(&text.replace(is_forbidden, " ")).replace('\n', "&#10;")
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::manifest::tests::STORED;

    #[test]
    fn a_failed_step_is_an_error_and_its_text_stays_text() {
        let stored = STORED.replace("it broke", r#"<a>\u001b\n&"#);
        let xml = render(&Manifest::parse(stored.as_bytes()).unwrap());
        assert!(xml.contains(r#"name="hello.x64-musl" tests="1" failures="0" errors="1""#));
        assert!(xml.contains(r#"name="build"><error message="&lt;a&gt; &#10;&amp;"/>"#));
        assert!(xml.contains(r#"name="version"><system-out>qemu-user (emulated)<"#));
    }
}
