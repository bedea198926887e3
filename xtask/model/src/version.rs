//! The order of versions, for those that are not quite semantic too.

use semver::{Prerelease, Version};

/// `v1.2.3` is a tag's way to write `1.2.3`. A word that starts with `v` stays as it is.
pub fn bare(text: &str) -> &str {
    let rest = text.strip_prefix(['v', 'V']);
    rest.filter(|rest| rest.starts_with(|c: char| c.is_ascii_digit())).unwrap_or(text)
}

/// Reads `1.2.3`, `v1.2` or `2.0.0-rc.1`. Build metadata, which follows `_` or `+`, has no order.
pub fn parse(text: &str) -> Option<Version> {
    let text = bare(text).split(['_', '+']).next()?;
    let (numbers, prerelease) = text.split_once('-').unwrap_or((text, ""));
    let numbers: Vec<u64> = numbers.split('.').map(|it| it.parse().ok()).collect::<Option<_>>()?;
    let number = |index| numbers.get(index).copied().unwrap_or(0);
    Some(Version {
        pre: Prerelease::new(prerelease).ok()?,
        ..Version::new(number(0), number(1), number(2))
    })
}

pub fn is_prerelease(text: &str) -> bool {
    parse(text).is_some_and(|version| !version.pre.is_empty())
}

/// Whether `version` should become the latest, as a prerelease or a backport should not.
pub fn is_latest<'a>(version: &str, others: impl IntoIterator<Item = &'a str>) -> bool {
    let Some(version) = parse(version) else {
        return true;
    };
    version.pre.is_empty()
        && !others
            .into_iter()
            .filter_map(parse)
            .any(|other| other.pre.is_empty() && other > version)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_v_before_a_number_is_dropped() {
        assert_eq!(
            ["v1.0", "V2", "1.0v", "vega", "v"].map(bare),
            ["1.0", "2", "1.0v", "vega", "v"]
        );
    }

    #[test]
    fn backports_and_prereleases_are_not_the_latest() {
        assert!(is_latest(
            "1.10",
            ["v1.9.9", "2.0.0-rc.1", "latest", "nightly-20260101-abcdef0", "1.10.0"]
        ));
        assert!(!is_latest("v1.9.1", ["v1.10.0_build5"]));
        assert!(!is_latest("2.0.0-rc.1", []));
    }
}
