//! `report.html`: one page with no script and nothing to fetch.

use model::manifest::Manifest;

use super::template;

pub fn render(manifest: &Manifest) -> String {
    template::render(include_str!("report.html"), escape, manifest)
}

pub fn escape(text: &str) -> String {
    text.replace('&', "&amp;").replace('<', "&lt;").replace('>', "&gt;").replace('"', "&quot;")
}

#[cfg(test)]
mod tests {
    use model::manifest::sample::STORED;

    use super::*;

    #[test]
    fn users_text_stays_text() {
        let mut json = STORED.to_owned();
        for value in
            ["hello", "version", "qemu-user", "it broke", "0123abc", "1.0", "0.15.2", "build", "ab"]
        {
            json = json.replace(&format!(": \"{value}\""), ": \"<script>\"");
        }
        let html = render(&Manifest::parse(json.as_bytes()).unwrap());
        assert!(html.contains("&lt;script&gt;") && !html.contains("<script"));
    }
}
