//! Nightlies: builds of one commit, named after it and its date.

pub const SHORT_COMMIT: usize = 7;

/// A tag of the form `nightly-YYYYMMDD-SHA`.
pub struct Tag<'a> {
    pub date: &'a str,
    commit: &'a str,
}

impl Tag<'_> {
    pub fn parse(tag: &str) -> Option<Tag<'_>> {
        let (date, commit) = tag.strip_prefix("nightly-")?.split_once('-')?;
        let is_date = date.len() == 8 && date.bytes().all(|byte| byte.is_ascii_digit());
        let is_commit =
            commit.len() >= SHORT_COMMIT && commit.bytes().all(|byte| byte.is_ascii_hexdigit());
        (is_date && is_commit).then_some(Tag { date, commit })
    }

    /// Whether none of `tags` is a nightly of a later day.
    pub fn is_newest<'a>(&self, tags: impl IntoIterator<Item = &'a str>) -> bool {
        tags.into_iter().filter_map(Tag::parse).all(|other| other.date <= self.date)
    }

    pub fn is_of_same_commit(&self, other: &Tag) -> bool {
        self.commit.starts_with(other.commit) || other.commit.starts_with(self.commit)
    }
}

/// Of the nightlies other than the one at hand, those that do not fit among the newest `keep`.
pub fn surplus<T, K: Ord>(mut others: Vec<T>, keep: usize, age: impl Fn(&T) -> K) -> Vec<T> {
    others.sort_by_key(age);
    others.truncate(others.len().saturating_sub(keep.saturating_sub(1)));
    others
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_exact_form_is_a_nightly() {
        assert_eq!(Tag::parse("nightly-20260102-0123abc").unwrap().date, "20260102");
        for tag in [
            "nightly",
            "nightly-2026-0123abc",
            "nightly-20260102-0123abc-keep",
            "nightly-20260102-012",
            "v1.0",
        ] {
            assert!(Tag::parse(tag).is_none(), "{tag}");
        }
    }
}
