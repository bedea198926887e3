//! The libraries, macros and switches that a `configure.ac` asks for.

use tools::packages::apt::index::Wanted;

use crate::system::draft;

/// Macros that the autotools themselves lack, and Debian's packages for them.
const MACROS: [(&str, &[&str]); 5] = [
    ("AM_GNU_GETTEXT", &["autopoint", "gettext"]),
    ("AM_ICONV", &["gettext"]),
    (r"AX_\w+", &["autoconf-archive"]),
    (r"(?:(?:AC_(?:LIB)?)?LTDL|LT_SYS)_\w+", &["libltdl-dev"]),
    ("XORG_MACROS_VERSION", &["xutils-dev"]),
];

/// The packages for the macros of `script` that `own_macros` does not define.
pub fn macro_packages(script: &str, own_macros: &str) -> Vec<&'static str> {
    let is_own =
        |name: &str| [script, own_macros].iter().any(|it| it.contains(&format!("DEFUN([{name}]")));
    // `autoreconf` calls `autopoint` even for a project that has gettext's macros.
    let is_lacked = |name: &str| name == MACROS[0].0 || !is_own(name);
    let is_used = |pattern: &str| {
        draft::pattern(&format!(r"\b{pattern}")).find_iter(script).any(|it| is_lacked(it.as_str()))
    };
    MACROS.iter().filter(|it| is_used(it.0)).flat_map(|it| it.1).copied().collect()
}

/// The flag for tests that are off by default. Help shows `--disable` for what is on.
pub fn test_switch(script: &str, project: &str) -> Option<String> {
    let offered = draft::pattern(r"HELP_STRING\(\[?(--enable-([\w-]+))");
    let mut flags = offered.captures_iter(script);
    flags.find(|it| draft::switches_tests(&it[2], project)).map(|it| it[1].to_owned())
}

/// A check that is not indented is hardly ever under a condition.
pub fn required(script: &str) -> Vec<Wanted> {
    let start = draft::pattern(r"(?m)^(PKG_CHECK_MODULES|AC_CHECK_LIB|AC_CHECK_HEADERS?)\(");
    let mut wanted = Vec::new();
    for call in start.captures_iter(script) {
        let arguments = arguments(&script[call.get(0).map_or(0, |it| it.end())..]);
        let stops_at = |index: usize| {
            arguments.get(index).is_some_and(|it| {
                ["AC_MSG_ERROR", "AC_MSG_FAILURE"].iter().any(|stop| it.contains(stop))
            })
        };
        let (index, kind): (_, fn(String) -> Wanted) = match &call[1] {
            // It stops by itself, unless it is told what else to do.
            "PKG_CHECK_MODULES" if arguments.len() < 4 || stops_at(3) => (1, Wanted::PkgConfig),
            "AC_CHECK_LIB" if stops_at(3) => (0, Wanted::Library),
            "AC_CHECK_HEADER" | "AC_CHECK_HEADERS" if stops_at(2) => (0, Wanted::Header),
            _ => continue,
        };
        let words = arguments
            .get(index)
            .into_iter()
            .flat_map(|it| it.split(|c: char| c.is_whitespace() || "[]<>=\"".contains(c)));
        wanted.extend(
            words.filter(|it| it.starts_with(char::is_alphabetic)).map(|it| kind(it.to_owned())),
        );
    }
    wanted
}

/// Those of a macro whose opening bracket came just before `text`.
fn arguments(text: &str) -> Vec<&str> {
    let (mut all, mut start, mut quotes, mut brackets) = (Vec::new(), 0, 0, 0);
    for (at, letter) in text.char_indices() {
        match letter {
            '[' => quotes += 1,
            ']' => quotes -= 1,
            _ if quotes > 0 => {}
            '(' => brackets += 1,
            ')' if brackets > 0 => brackets -= 1,
            ',' | ')' if brackets == 0 => {
                all.push(&text[start..at]);
                start = at + 1;
                if letter == ')' {
                    break;
                }
            }
            _ => {}
        }
    }
    all
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_macro_takes_a_package_unless_the_project_has_it() {
        let script = "AX_PTHREAD\nAC_LIBLTDL_INSTALLABLE\nMAX_SIZE=1\n";
        assert_eq!(macro_packages(script, ""), ["autoconf-archive", "libltdl-dev"]);
        assert_eq!(macro_packages(script, "AC_DEFUN([AX_PTHREAD], [])"), ["libltdl-dev"]);
    }

    #[test]
    fn a_check_counts_if_its_failure_stops_the_script() {
        let pieces: [(&str, Option<Wanted>); 7] = [
            ("PKG_CHECK_MODULES([A], [a >= 1.2])", Some(Wanted::PkgConfig("a".into()))),
            ("PKG_CHECK_MODULES(N, no, [], [have=no])", None),
            (
                "AC_CHECK_LIB(b, f,,\r\n [AC_CHECK_LIB(no, f,, [AC_MSG_ERROR([b, or :)])])])",
                Some(Wanted::Library("b".into())),
            ),
            ("AC_CHECK_LIB([no], f, AC_MSG_ERROR(too old, sorry))", None),
            (
                "AC_CHECK_HEADERS([c/d.h], , AC_MSG_FAILURE(é))",
                Some(Wanted::Header("c/d.h".into())),
            ),
            ("if x; then\n  AC_CHECK_LIB(no, f,, AC_MSG_ERROR(no))\nfi", None),
            ("AC_CHECK_HEADER(no.h)\nAC_MSG_ERROR(a, b, c)", None),
        ];
        let mut random = fastrand::Rng::with_seed(28);
        for _ in 0..100 {
            let chosen = Vec::from_iter((0..4).map(|_| &pieces[random.usize(..pieces.len())]));
            let script = Vec::from_iter(chosen.iter().map(|it| it.0)).join("\n");
            assert_eq!(
                required(&script),
                Vec::from_iter(chosen.iter().filter_map(|it| it.1.clone())),
                "{script}"
            );
            required(&script[..script.floor_char_boundary(random.usize(..script.len()))]);
        }
    }
}
