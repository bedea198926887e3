//! Which branches of a build file's conditions count on Linux. `None` stands for "cannot tell".

const OTHER_SYSTEMS: [&str; 16] = [
    "windows",
    "win32",
    "msvc",
    "mingw",
    "cygwin",
    "darwin",
    "apple",
    "ios",
    "android",
    "bsd",
    "sunos",
    "solaris",
    "haiku",
    "aix",
    "emscripten",
    "wasi",
];

pub fn names_another_system(word: &str) -> bool {
    let word = word.to_lowercase();
    let mut parts = word.split(|c: char| !c.is_ascii_alphanumeric());
    !word.contains("linux") && parts.any(|it| OTHER_SYSTEMS.contains(&it) || it.ends_with("bsd"))
}

/// `term` judges the words between `and`, `or` and `not`. Brackets are words of their own.
pub fn holds(words: &[&str], term: &dyn Fn(&[&str]) -> Option<bool>) -> Option<bool> {
    // Each level of the recursion takes a word.
    if words.len() > 200 {
        return None;
    }
    for (operator, decisive) in [("or", true), ("and", false)] {
        let mut depth = 0;
        let parts = Vec::from_iter(words.split(|word| {
            depth += i32::from(*word == "(") - i32::from(*word == ")");
            depth == 0 && word.eq_ignore_ascii_case(operator)
        }));
        if parts.len() > 1 {
            let values = Vec::from_iter(parts.iter().map(|part| holds(part, term)));
            let is_decided = values.contains(&Some(decisive));
            return (is_decided || !values.contains(&None)).then_some(is_decided == decisive);
        }
    }
    match words {
        [not, rest @ ..] if not.eq_ignore_ascii_case("not") => holds(rest, term).map(|it| !it),
        ["(", inside @ .., ")"] => holds(inside, term),
        _ => term(words),
    }
}

#[derive(Default)]
pub struct Branches(Vec<Branch>);

struct Branch {
    counts: Option<bool>,
    /// Whether this branch or one before it does.
    is_settled: Option<bool>,
    /// The conditions so far.
    words: Vec<String>,
}

impl Branches {
    pub fn open(&mut self, counts: Option<bool>, words: &[&str]) {
        self.0.push(Branch { counts: Some(false), is_settled: Some(false), words: Vec::new() });
        self.next(counts, words);
    }

    /// For `else` the condition is true.
    pub fn next(&mut self, counts: Option<bool>, words: &[&str]) {
        let Some(last) = self.0.last_mut() else { return };
        last.words.extend(words.iter().map(ToString::to_string));
        (last.counts, last.is_settled) = match (last.is_settled, counts) {
            (Some(true), _) | (None, Some(false)) => (Some(false), last.is_settled),
            (Some(false), _) => (counts, counts),
            (None, _) => (None, counts),
        };
    }

    pub fn close(&mut self) {
        self.0.pop();
    }

    pub fn count(&self) -> Option<bool> {
        let has = |value| self.0.iter().any(|it| it.counts == value);
        if has(Some(false)) { Some(false) } else { (!has(None)).then_some(true) }
    }

    /// The words of the conditions that lead here, from the innermost one.
    pub fn words(&self) -> impl Iterator<Item = &[String]> {
        self.0.iter().rev().map(|it| it.words.as_slice())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// A condition and its value, if every `maybe` is `maybe`.
    fn any(random: &mut fastrand::Rng, depth: u8, maybe: bool) -> (String, bool) {
        if depth == 0 {
            let (word, value) = [("yes", true), ("no", false), ("maybe", maybe)][random.usize(..3)];
            return (word.to_owned(), value);
        }
        let ((a, left), (b, right)) =
            (any(random, depth - 1, maybe), any(random, depth / 2, maybe));
        match random.u8(..3) {
            0 => (format!("( {a} ) AND ( {b} )"), left && right),
            1 => (format!("{a} or {b}"), left || right),
            _ => (format!("NOT ( {a} )"), !left),
        }
    }

    #[test]
    fn an_answer_is_right_whatever_the_unknown_terms_are() {
        let term = |words: &[&str]| (words != ["maybe"]).then(|| words == ["yes"]);
        for seed in 0..400 {
            let (text, value) = any(&mut fastrand::Rng::with_seed(seed), 3, seed % 2 == 0);
            let answer = holds(&Vec::from_iter(text.split(' ')), &term);
            assert!(answer == Some(value) || answer.is_none() && text.contains("maybe"), "{text}");
        }
    }
}
