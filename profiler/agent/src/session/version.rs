//! What the action `version` answers.

/// JMH takes an answer that starts with `1.` for async-profiler 1: it then asks for SVG, and
/// refuses a second event. So those versions alone are written as their tags are.
pub(super) fn answer(version: &str) -> String {
    let prefix = if version.starts_with("1.") { "v" } else { "" };
    [prefix, version].concat()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_version_one_gets_a_prefix() {
        let answers = ["0.1.0", "1.0.0", "1.2.3-nightly", "2.1.0", "11.0"].map(answer);
        assert_eq!(answers, ["0.1.0", "v1.0.0", "v1.2.3-nightly", "2.1.0", "11.0"]);
    }
}
