//! Whether `make install` stays below `DESTDIR`, by the commands of a dry run.

use std::path::Path;

use anyhow::{Result, bail, ensure};

use super::printed;
use crate::system::tree::PREFIX;

/// Its names. Some Makefiles join two of them, so they are tried one at a time.
const VARIABLES: [&str; 3] = ["DESTDIR", "DSTROOT", "INSTALL_ROOT"];
const REFUSAL: &str = "the Makefile has no `install` goal that obeys DESTDIR";
const REMEDY: &str = "say what to ship, as in `files = { \"bin/tool\" = \"out/tool\" }`";
/// These write to their last operand, unless a flag says otherwise.
const COPIERS: [&str; 5] = ["install", "cp", "ln", "mv", "rsync"];
/// These write to every operand.
const CHANGERS: [&str; 7] = ["mkdir", "rm", "rmdir", "touch", "chmod", "chown", "tee"];

/// The arguments with which Make installs below `staging` and nowhere else. `dry_run` gives the
/// commands for such arguments.
pub fn find(
    staging: &Path,
    scratch: &Path,
    dry_run: impl Fn(&[String]) -> Result<String>,
) -> Result<Result<Vec<String>>> {
    let mut refusals = Vec::new();
    // A Makefile that knows none of them may still follow its prefix.
    let by_prefix = arguments_with(None, &format!("{}{PREFIX}", staging.display()));
    for words in VARIABLES.map(|it| arguments(it, staging)).into_iter().chain([by_prefix]) {
        match check(&dry_run(&words)?, staging, scratch) {
            Ok(()) => return Ok(Ok(words)),
            Err(refusal) => refusals.push(refusal),
        }
    }
    Ok(Err(refusals.remove(0)))
}

pub fn arguments(variable: &str, staging: &Path) -> Vec<String> {
    arguments_with(Some(format!("{variable}={}", staging.display())), PREFIX)
}

fn arguments_with(staging: Option<String>, prefix: &str) -> Vec<String> {
    let rest = [format!("PREFIX={prefix}"), format!("prefix={prefix}"), "install".to_owned()];
    staging.into_iter().chain(rest).collect()
}

/// `scratch` holds the copy of the source, in which any goal may write.
fn check(commands: &str, staging: &Path, scratch: &Path) -> Result<()> {
    let staging = staging.to_string_lossy();
    ensure!(commands.contains(&*staging), "{REFUSAL}; {REMEDY}");
    // Few Makefiles quote their paths, so these two may stand in several words.
    let commands =
        commands.replace(&*staging, "staging").replace(&*scratch.to_string_lossy(), "scratch");
    let is_of_host = |path: &&str| {
        path.starts_with('/') && !["/dev/", "/tmp/"].iter().any(|it| path.starts_with(it))
    };
    for (_, words) in printed::split(&commands) {
        if let Some(path) = written(&words).into_iter().find(is_of_host) {
            bail!("{REFUSAL}, as it would write to {path}; {REMEDY}");
        }
    }
    Ok(())
}

/// The paths that one command writes to.
fn written(words: &[String]) -> Vec<&str> {
    let is_preface = |word: &&str| {
        ["do", "then", "else", "if", "{", "(", "sudo", "env"].contains(word) || word.contains('=')
    };
    let mut words = words.iter().map(String::as_str).skip_while(is_preface);
    let program = words.next().and_then(|it| it.rsplit(['/', '(']).next()).unwrap_or_default();
    let (mut paths, mut flags, mut operands) = (Vec::new(), String::new(), Vec::new());
    while let Some(word) = words.next() {
        match word
            .trim_start_matches(['1', '2'])
            .strip_prefix('>')
            .map(|it| it.trim_start_matches('>'))
        {
            Some("") => paths.extend(words.next()),
            Some(path) => paths.push(path),
            None if word.starts_with("--") => {}
            None if word.starts_with('-') => flags += word,
            None => operands.push(word),
        }
    }
    if CHANGERS.contains(&program) || program == "install" && flags.contains('d') {
        paths.extend(operands);
    } else if COPIERS.contains(&program) {
        // Modes and owners are operands here too, and the folder of `-t` comes before the files.
        let folder = operands.iter().find(|it| it.contains('/')).filter(|_| flags.contains('t'));
        paths.extend(folder.or(operands.last()));
    }
    paths
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn one_command_that_leaves_the_staging_folder_is_enough() {
        let harmless = [
            "/usr/bin/install -c -m 644 /usr/share/a /s t/usr/local/a",
            "install -m 644 -Dt /s t/usr/local/lib a /usr/share/b",
            "ln -sf /usr/local/lib/a.so.1 '/s t/usr/local/lib/a.so'",
            "sed 's|@P@|/usr/local|' a.in > /work/a.pc 2>/dev/null",
            "echo install a /usr/local/bin",
            "cp -d /usr/lib/a out",
        ];
        let strays = [
            "install -d /s t/bin /usr/local/x",
            "for f in a b; do cp $f /usr/local/x; done",
            "test -d x || (mkdir -p /usr/local/x )",
            "install -Dt /usr/local/x a b",
            "LC_ALL=C gzip -c a >/usr/local/x",
            "cat a \\\n >> /usr/local/x",
        ];
        let mut random = fastrand::Rng::with_seed(27);
        let verdict =
            |lines: &[&str]| check(&lines.join("\n"), Path::new("/s t"), Path::new("/work"));
        for stray in strays.iter().cycle().take(60) {
            let mut lines = harmless.to_vec();
            random.shuffle(&mut lines);
            verdict(&lines).unwrap();
            lines.insert(random.usize(..=lines.len()), stray);
            assert!(
                verdict(&lines).unwrap_err().to_string().contains("to /usr/local/x;"),
                "{stray}"
            );
        }
    }
}
