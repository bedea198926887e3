//! Reads from a log which headers, libraries and programs were missed.

use regex_lite::Regex;

use tools::packages::apt::index::Wanted;

/// How compilers, linkers and build systems complain. A name may be any of the kinds listed.
type Complaint = (&'static str, &'static [Kind]);
type Kind = fn(String) -> Wanted;
const COMPLAINTS: [Complaint; 13] = [
    (r"error: '?([\w./+-]+\.h\w*)'?:? (?:No such file|file not found)", &[Wanted::Header]),
    (r"cannot find -l([\w.+-]+)", &[Wanted::Library]),
    (r"unable to find (?:\w+ )*library '([\w.+-]+)'", &[Wanted::Library]),
    (r"[Pp]ackage '([\w.+-]+)'.* (?:not )?found", &[Wanted::PkgConfig]),
    (r"Package ([\w.+-]+) was not found", &[Wanted::PkgConfig]),
    (r#"ERROR: Dependency (?:lookup for )?"?([\w.+-]+)"#, &[Wanted::PkgConfig, Wanted::CMake]),
    (r"ERROR: .* library '([\w.+-]+)' not found", &[Wanted::Library]),
    (
        r#"(?:^  Could NOT find |configuration file provided by ")([\w.+-]+)"#,
        &[Wanted::CMake, |it| Wanted::Program(it.to_lowercase())],
    ),
    (r"ERROR: Program '([\w.+-]+)", &[Wanted::Program]),
    (r"^Unable to find executable: ([\w.+-]+)$", &[Wanted::Program]),
    (
        r"(?:^make\S*|: \d+|line \d+|env): ['‘]?([\w.+-]+)['’]?: (?:not found|command not found|No such file)",
        &[Wanted::Program],
    ),
    (r"^configure: error: .*?([\w./+-]+\.h)\b", &[Wanted::Header]),
    (
        r"^configure: error: (?:.*(?:install|find) (?:the )?([\w.+-]+)|([\w.+-]+) (?:\w+ )?(?:is required|not found|is missing))",
        &[
            |it| Wanted::PkgConfig(it.to_lowercase()),
            |it| Wanted::Program(it.to_lowercase()),
            Wanted::CMake,
        ],
    ),
];

/// What the end of a log says is missing, the last complaint first.
pub fn lacked(lines: &[String]) -> Vec<Vec<Wanted>> {
    let complaints =
        COMPLAINTS.map(|(pattern, kinds)| (Regex::new(pattern).expect("it is ours"), kinds));
    let read = |line: &String| {
        complaints.iter().find_map(|(pattern, kinds)| {
            let name = pattern.captures(line)?.iter().skip(1).flatten().next()?.as_str();
            Some(kinds.iter().map(|kind| kind(name.to_owned())).collect())
        })
    };
    lines.iter().rev().filter_map(read).chain(last_probes(lines)).collect()
}

/// What `configure` did not find just before it gave up, in its own order, and what it then names.
fn last_probes(lines: &[String]) -> Option<Vec<Wanted>> {
    let probe = Regex::new(r"^checking for (?:\S+ in -l([\w.+-]+)|([\w./+-]+\.h))\.\.\. no$")
        .expect("it is ours");
    let end = lines.iter().rposition(|line| line.starts_with("configure: error:"))?;
    let wanted = |line: &String| {
        let found = probe.captures(line)?;
        let library = found.get(1).map(|it| Wanted::Library(it.as_str().to_owned()));
        library.or_else(|| Some(Wanted::Header(found.get(2)?.as_str().to_owned())))
    };
    let mut probes = Vec::from_iter(lines[..end].iter().rev().map_while(wanted));
    probes.reverse();
    let named = Regex::new(r"\blib(\w\w+)").expect("it is ours");
    probes.extend(named.captures_iter(&lines[end]).map(|it| Wanted::Library(it[1].to_owned())));
    (!probes.is_empty()).then_some(probes)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_probes_just_before_an_error_count() {
        let log = "checking for a.h... no\nchecking for b.h... yes\nchecking for f in -lc1... no\n\
            checking for d.h... no\nconfigure: error: not in libc or libmd";
        let found = lacked(&Vec::from_iter(log.lines().map(str::to_owned)));
        assert_eq!(
            found,
            [[
                Wanted::Library("c1".into()),
                Wanted::Header("d.h".into()),
                Wanted::Library("md".into())
            ]]
        );
    }

    #[test]
    fn each_tools_complaint_names_what_is_missing() {
        let (header, library, module, program) =
            (Wanted::Header, Wanted::Library, Wanted::PkgConfig, Wanted::Program);
        let cases: [(&str, Kind, &str); 11] = [
            ("a.c:1:10: fatal error: @: No such file or directory", header, ".h"),
            ("a.c:1:10: fatal error: '@' file not found", header, ".h"),
            ("/x/ld: cannot find -l@: No such file or directory", library, ""),
            ("error: unable to find dynamic system library '@' using strategy", library, ""),
            ("Package '@', required by 'virtual:world', not found", module, ""),
            ("meson.build:3:6: ERROR: Dependency \"@\" not found, tried pkgconfig", module, ""),
            ("  Could NOT find @ (missing: A_LIBRARY)", Wanted::CMake, ""),
            ("make[1]: @: No such file or directory", program, ""),
            ("/bin/sh: 1: @: not found", program, ""),
            ("configure: error: please install @", module, ""),
            ("configure: error: @ is required.  You can get it", module, ""),
        ];
        let mut random = fastrand::Rng::with_seed(19);
        for (line, kind, suffix) in cases.iter().cycle().take(60) {
            let name = format!("{}-{}{suffix}", random.lowercase(), random.u16(..));
            let found = lacked(&["checking for x... no".to_owned(), line.replace('@', &name)]);
            assert_eq!(Vec::from_iter(found.iter().map(|it| &it[0])), [&kind(name)], "{line}");
        }
    }
}
