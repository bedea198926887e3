//! What a build system's files say of a project, and the product that follows from it.

use std::path::Path;

use anyhow::Result;

use super::needs::Needs;
use super::text::{key, list, string};
use super::version;
use crate::source;

const GCC: &str = "target.gnu.builder = \"debian\"  # Debian 13's GCC; without this line zig builds, for older glibcs too\n";

/// What `init` is asked for.
#[derive(Clone, Copy)]
pub struct Request<'a> {
    /// The project's folder, and the one in which to look for a build system's top file.
    pub top: &'a Path,
    pub dir: &'a Path,
    /// Whether the project is only to be tested, and on glibc alone.
    pub ci_only: bool,
}

impl Request<'_> {
    pub fn at(top: &Path, ci_only: bool) -> Request<'_> {
        Request { top, dir: top, ci_only }
    }
}

/// The products of a first `matrix.toml`, as one build system would have them.
pub struct Draft {
    pub text: String,
    pub rank: Rank,
}

#[derive(PartialEq)]
pub enum Rank {
    Final,
    /// It has no tests of its own, and another system that builds the same may have some.
    Untested,
}

#[derive(Default)]
pub struct Guess {
    pub name: Option<String>,
    pub version: Option<String>,
    /// The `options` of the build system's table.
    pub options: Vec<String>,
    /// Its other keys, each with its value.
    pub keys: Vec<String>,
    pub has_suite: bool,
    /// Whether its files only call another build system.
    pub is_wrapper: bool,
    pub has_nothing_to_install: bool,
    /// Whether Debian's GCC would be a large download for nothing.
    pub keeps_zig: bool,
    pub needs: Needs,
    /// What the reader has to know, or to decide.
    pub remarks: Vec<String>,
    /// Tables below the product's own, which say what it ships and how that is checked.
    pub shipping: Option<String>,
}

impl Guess {
    pub fn key(&self, dir: &Path) -> String {
        let folder = version::name_of_folder(dir);
        // Build files often name the library, and people the project.
        let is_library = |name: &&String| name.strip_prefix("lib") == Some(&folder.to_lowercase());
        key(self.name.as_ref().filter(|it| !is_library(it)).unwrap_or(&folder))
    }

    /// Turns off the option `name`, for which `off` is the word, rather than bring the tool that it asks for.
    pub fn leave_out_documents(&mut self, name: &str, off: &str) {
        let option = format!("-D{name}={off}");
        if !self.options.contains(&option) {
            self.options.push(option);
            self.remarks.push(format!(
                "{name} is off, as the documents take tools that the programs do not."
            ));
        }
    }

    /// `system` is the key of the build system's table.
    pub fn product(
        mut self,
        Request { top, dir, ci_only }: Request,
        system: &str,
    ) -> Result<String> {
        let (key, only_tests) = (self.key(top), ci_only && self.has_suite);
        if dir != top {
            self.keys.insert(0, format!("dir = {}", string(&source::relative(dir, top))));
        }
        if !self.options.is_empty() {
            self.keys.push(format!("options = {}", list(&self.options)));
        }
        if only_tests || self.has_nothing_to_install {
            self.keys.push("install = false".to_owned());
        }
        let table = if self.keys.is_empty() {
            "{}".to_owned()
        } else {
            format!("{{ {} }}", self.keys.join(", "))
        };
        let version = version::value(top, &key, self.version.as_deref())?;
        let mut text = format!("\n[product.{key}]\nversion = {version}\n{system} = {table}\n");
        text.extend(
            self.remarks.iter().map(|it| format!("# {}\n", it.replace(char::is_control, " "))),
        );
        text += &self.needs.lines(!ci_only).0;
        text += if self.keeps_zig { "" } else { GCC };
        if self.has_suite {
            text += "suite = true  # the project's own tests run on each target\n";
        }
        Ok(match self.shipping.filter(|_| !only_tests) {
            Some(tables) => text + &tables,
            None if self.has_suite => text,
            None => format!(
                "{text}# No tests were found, so nothing runs yet. Name their command in `suite.run`, or add a\n\
                 # [[product.{key}.check]] with, for example, run = [\"bin/{key}\", \"--version\"].\n"
            ),
        })
    }

    /// The lines of a Cargo product for `needs`. Debian's libraries go best with Debian's linker.
    pub fn of_crate(needs: &Needs, request: Request) -> String {
        let (text, has_packages) = needs.lines(!request.ci_only);
        text + if has_packages { GCC } else { "" }
    }
}
