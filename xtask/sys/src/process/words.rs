//! Commands as a shell reads them.

use std::ffi::OsStr;
use std::iter;
use std::process::Command;

/// Quotes one word for a POSIX shell.
pub fn quote(word: impl AsRef<OsStr>) -> String {
    let word = word.as_ref().to_string_lossy();
    if !word.is_empty()
        && word.chars().all(|c| c.is_ascii_alphanumeric() || "_-+=/.,:@".contains(c))
    {
        return word.into_owned();
    }
    shlex::Quoter::new().allow_nul(true).quote(&word).unwrap_or_default().into_owned()
}

pub fn join(words: impl IntoIterator<Item = impl AsRef<OsStr>>) -> String {
    words.into_iter().map(quote).collect::<Vec<_>>().join(" ")
}

/// The command as a person would type it.
pub fn describe(command: &Command) -> String {
    join(iter::once(command.get_program()).chain(command.get_args()))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn any_word_survives_the_shell() {
        let mut random = fastrand::Rng::with_seed(1);
        let letters: Vec<char> = "a /'\"$`\\*;&|<>(){}~#!=\n\té".chars().collect();
        let words: Vec<String> = (0..300)
            .map(|_| {
                (0..random.usize(..8)).map(|_| letters[random.usize(..letters.len())]).collect()
            })
            .collect();
        let script = format!("printf '%s\\0' {}", join(&words));
        let printed = Command::new("sh").args(["-c", &script]).output().unwrap().stdout;
        assert_eq!(String::from_utf8(printed).unwrap(), words.join("\0") + "\0");
    }
}
