//! Where the workflows get Tierone. Never from a crate's name alone: anybody may own that name,
//! and the program later holds a token that can write.

use std::path::Path;

use minijinja::{Value, context};

use sys::process;

use super::origin::{self, NAME, Origin};
use crate::config::Config;

const UNKNOWN: &str = "the workflows cannot install Tierone until matrix.toml says where it is: under [github], set install = [\"--git\", \"URL\", \"--rev\", \"COMMIT\", \"tierone\"], or for a release download = { url = \"URL\", sha256 = \"SHA256-OF-INSTALL.SH\" }, and run: tierone workflows";
const UNPINNED: &str = "[github] install follows a branch, so the workflows run whatever is pushed there; add \"--rev\", \"COMMIT\"";

/// The action's inputs as `download`, or else as `install` a script that installs Tierone, or
/// fails and says what to set.
pub fn values(origin: Option<&Origin>) -> Value {
    let install = match origin {
        Some(Origin::Download { url, sha256 }) => {
            return context! { download => context! { url, sha256 } };
        }
        Some(Origin::Install(arguments)) => format!(
            "cargo install --locked --root \"$RUNNER_TEMP/handover\" {}",
            process::join(arguments)
        ),
        None => format!("echo '::error::{UNKNOWN}'; exit 1"),
    };
    context! { download => (), install }
}

/// What the user should change before pushing the workflows.
pub fn warning(config: &Config) -> Option<&'static str> {
    match choose(config) {
        Some(Origin::Download { .. }) => None,
        Some(Origin::Install(arguments)) => {
            let has = |option| value_of(&arguments, option).is_some();
            (has("--git") && !has("--rev") && !has("--tag")).then_some(UNPINNED)
        }
        None => Some(UNKNOWN),
    }
}

pub fn choose(config: &Config) -> Option<Origin> {
    if let Some(given) = &config.github.download {
        let [url, sha256] = [&given.url, &given.sha256].map(|it| it.get_ref().clone());
        return Some(Origin::Download { url, sha256 });
    }
    let given = &config.github.install;
    if !given.is_empty() {
        return names_a_source(given).then(|| Origin::Install(given.clone()));
    }
    let Some(package) = config.workspace.as_ref().and_then(|it| it.package(NAME)) else {
        return origin::own();
    };
    let dir = Path::new(".").join(package.dir.strip_prefix(&config.root).unwrap_or(&package.dir));
    Some(Origin::Install(["--debug", "--path", &dir.to_string_lossy()].map(str::to_owned).into()))
}

fn names_a_source(arguments: &[String]) -> bool {
    ["--git", "--path", "--index", "--registry"]
        .iter()
        .any(|option| value_of(arguments, option).is_some_and(|value| value != "crates-io"))
}

fn value_of<'a>(arguments: &'a [String], option: &str) -> Option<&'a str> {
    arguments.iter().enumerate().find_map(|(index, word)| match word.strip_prefix(option)? {
        "" => arguments.get(index + 1).map(String::as_str),
        rest => rest.strip_prefix('='),
    })
}
