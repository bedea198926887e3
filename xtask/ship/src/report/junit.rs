//! A manifest as JUnit XML, with a suite for each product on each target.

use model::manifest::Manifest;

use super::{html, template};

pub fn render(manifest: &Manifest) -> String {
    template::render(include_str!("junit.xml"), escape, manifest)
}

/// XML cannot hold most control characters, not even as references.
fn escape(text: &str) -> String {
    let is_forbidden =
        |c: char| c.is_control() && c != '\n' || matches!(c, '\u{fffe}' | '\u{ffff}');
    html::escape(&text.replace(is_forbidden, " ")).replace('\n', "&#10;")
}

#[cfg(test)]
mod tests {
    use model::manifest::sample::STORED;

    use super::*;

    #[test]
    fn a_failed_step_is_an_error_and_its_text_stays_text() {
        let stored = STORED.replace("it broke", r#"<a>\u001b\n&"#);
        let xml = render(&Manifest::parse(stored.as_bytes()).unwrap());
        assert!(xml.contains(r#"name="hello.x64-musl" tests="1" failures="0" errors="1""#));
        assert!(xml.contains(r#"name="build"><error message="&lt;a&gt; &#10;&amp;"/>"#));
        assert!(xml.contains(r#"name="version"><system-out>qemu-user (emulated)<"#));
    }
}
