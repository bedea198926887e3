//! The commands that Make prints.

use std::path::PathBuf;

/// The words of each command, with the folder that it runs in.
pub fn split(commands: &str) -> Vec<(PathBuf, Vec<String>)> {
    let (mut folders, mut all) = (vec![PathBuf::new()], Vec::new());
    for line in commands.replace("\\\n", " ").lines() {
        if let Some((_, folder)) = line.split_once(": Entering directory '") {
            folders.push(folder.trim_end_matches('\'').into());
        } else if line.contains(": Leaving directory '") && folders.len() > 1 {
            folders.pop();
        }
        for words in line.split([';', '&', '|']).filter_map(shlex::split) {
            all.push((folders[folders.len() - 1].clone(), words));
        }
    }
    all
}
