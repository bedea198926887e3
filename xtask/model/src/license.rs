//! Licences as SPDX expressions, which SBOMs and image labels have to use.

use spdx::{Expression, ParseMode};

const OPERATORS: [&str; 3] = ["AND", "OR", "WITH"];

/// Mends the spelling of an expression: Cargo's old `/` for `OR`, letter case and spacing.
/// Other text stays as it is, as a guess at a licence would be a false claim.
pub fn normalize(text: &str) -> String {
    let spaced = text.replace('/', " OR ").replace('(', " ( ").replace(')', " ) ");
    let words = Vec::from_iter(spaced.split_whitespace().map(spell));
    let expression = words.join(" ").replace("( ", "(").replace(" )", ")");
    if is_expression(&expression) { expression } else { text.trim().to_owned() }
}

pub fn is_expression(text: &str) -> bool {
    // Ids such as `GPL-2.0` and `GPL-2.0+` are out of favour, and still on the list.
    let mode =
        ParseMode { allow_deprecated: true, allow_postfix_plus_on_gpl: true, ..ParseMode::STRICT };
    Expression::parse_mode(text, mode).is_ok()
}

fn spell(word: &str) -> String {
    let (id, plus) = word.strip_suffix('+').map_or((word, ""), |id| (id, "+"));
    let licenses = spdx::identifiers::LICENSES.iter().map(|it| it.name);
    let exceptions = spdx::identifiers::EXCEPTIONS.iter().map(|it| it.name);
    let mut known = OPERATORS.into_iter().chain(licenses).chain(exceptions);
    known.find(|name| name.eq_ignore_ascii_case(id)).unwrap_or(id).to_owned() + plus
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn spellings_are_mended_and_nothing_is_guessed() {
        for (text, expression) in [
            ("MIT/Apache-2.0", "MIT OR Apache-2.0"),
            (" ( mit / apache-2.0 )and\tISC", "(MIT OR Apache-2.0) AND ISC"),
            ("Apache-2.0 with llvm-exception", "Apache-2.0 WITH LLVM-exception"),
            ("GPL-2.0+/LicenseRef-Mine", "GPL-2.0+ OR LicenseRef-Mine"),
        ] {
            assert_eq!(normalize(text), expression);
            assert!(is_expression(expression));
        }
        for words in ["BSD", "Apache 2.0", "see https://example.org/terms", "MIT/", ""] {
            assert_eq!(normalize(words), words);
            assert!(!is_expression(words), "{words}");
        }
    }

    #[test]
    fn any_text_becomes_an_expression_or_stays() {
        let pieces = ["MIT", "gpl-3.0", "/", " ", "(", ")", " or ", " WITH ", "+", "é", "\n"];
        let mut random = fastrand::Rng::with_seed(6);
        for _ in 0..1000 {
            let text: String =
                (0..random.usize(..7)).map(|_| pieces[random.usize(..pieces.len())]).collect();
            let once = normalize(&text);
            assert!(is_expression(&once) || once == text.trim(), "{text:?}");
            assert_eq!(normalize(&once), once);
        }
    }
}
