//! The flame graph in Chromium.

use std::fmt::Write;
use std::process::Command;

use tierone_profile::*;

use crate::support::{output_of, parse_collapsed, render};

/// Runs each step's script on the page, and compares what it gives with the step's text.
pub fn check(page: Vec<u8>, steps: &[(&str, &str)]) {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("page.html");
    let script: String =
        steps.iter().map(|step| format!("see(({}));", step.0.replace("</", "<\\/"))).collect();
    let script =
        format!("<script>{} report(() => {{ {script} }});</script>", include_str!("user.js"));
    std::fs::write(&path, [page, script.into()].concat()).unwrap();

    let mut chromium = Command::new("chromium");
    chromium.args([
        "--headless",
        "--dump-dom",
        "--window-size=1200,800",
        "--disable-gpu",
        "--disable-quic",
    ]);
    chromium.args([
        "--no-first-run",
        "--disable-background-networking",
        "--disable-component-update",
    ]);
    chromium.args(["--disable-sync", "--host-resolver-rules=MAP * ~NOTFOUND"]);
    // Chromium's sandbox refuses root.
    if std::os::unix::fs::MetadataExt::uid(&path.metadata().unwrap()) == 0 {
        chromium.arg("--no-sandbox");
    }
    chromium.arg(format!("--user-data-dir={}/user", folder.path().display()));
    let Some(dom) = output_of(chromium.arg(format!("file://{}", path.display()))) else {
        return;
    };
    let seen = dom.split("\nSEEN\n").nth(1).expect("the page's script should run");
    let seen = seen.replace("&lt;", "<").replace("&gt;", ">").replace("&amp;", "&");
    assert_eq!(
        seen.lines().collect::<Vec<_>>(),
        steps.iter().map(|step| step.1).collect::<Vec<_>>()
    );
}

fn page(collapsed: &str, options: &str) -> Vec<u8> {
    let mut methods = Methods::default();
    let profile = parse_collapsed(collapsed, &mut methods);
    render(&profile, &methods, options)
}

const PROFILE: &str = "\
A.main_[j];A.a_[j];copy 30
A.main_[j];A.a_[0] 10
A.main_[j];A.b_[j];copy 20
A.main_[j];A.b_[j];fault_[k] 40
";

#[test]
fn it_zooms_searches_reverses_and_shows_a_tree() {
    check(
        page(PROFILE, "flamegraph"),
        &[
            (
                "tipAt(0.1, 2)",
                "A.a / 40 samples, 40.00% / Self: 10 samples, 10.00% / Interpreted 25%, Compiled 75%",
            ),
            ("tipAt(0.35, 3)", "nothing"),
            ("[colourAt(0.1, 2), colourAt(0.1, 3), colourAt(0.9, 3)]", "green,red,orange"),
            (
                "mouse('click', 0.9, 2), tipAt(0.1, 3)",
                "copy / 20 samples, 20.00% (33.33% of the zoom) / Self: 20 samples, 20.00% / Native 100%",
            ),
            ("press('Escape'), tipAt(0.1, 2).split('\\n')[0]", "A.a"),
            ("find('cop|A\\\\.a')", "Matched: 60.00%"),
            ("[colourAt(0.1, 3), colourAt(0.9, 3)]", "magenta,orange"),
            ("find('(')", "Matched: 0.00%"),
            ("press('r'), tipAt(0.1, 1)", "copy / 50 samples, 50.00% / Native 100%"),
            ("tipAt(0.4, 2)", "A.b / 20 samples, 20.00% / Compiled 100%"),
            ("press('i'), tipAt(0.6, 1).split('\\n')[0]", "fault"),
            ("press('r'), press('t'), treeRows()", "all,A.main,A.b,fault,copy,A.a,copy"),
            (
                "document.querySelectorAll('#tree button')[2].click(), treeRows()",
                "all,A.main,A.b,A.a,copy",
            ),
            ("press('d'), getComputedStyle(document.body).backgroundColor", "rgb(21, 24, 29)"),
        ],
    );
}

#[test]
fn names_stay_text() {
    let names = "</script><script>document.title='run'</script>;<!--<script>;<img src=x onerror=alert(1)>;\"\\@names@\u{2028}";
    check(
        page(
            &format!("[t tid=1];{names} 99\n[t tid=1];narrow 1"),
            "tree,reverse,minwidth=2,title=</title><b>@nodes@&",
        ),
        &[
            (
                "[document.title, document.querySelector('h1').textContent]",
                "</title><b>@nodes@&,</title><b>@nodes@&",
            ),
            (
                "treeRows()",
                "all,[t tid=1],\"\\@names@\u{2028},<img src=x onerror=alert(1)>,<!--<script>,</script><script>document.title='run'</script>",
            ),
            (
                "press('t'), tipAt(0.5, 5).split('\\n')[0]",
                "</script><script>document.title='run'</script>",
            ),
            ("document.querySelectorAll('img, h1 b').length", "0"),
        ],
    );
}

#[test]
fn a_difference_is_coloured_by_change() {
    let mut methods = Methods::default();
    let base = parse_collapsed("less 90\nmore 10\ngone 5", &mut methods);
    let current = parse_collapsed("less 30\nmore 40\nnew 30", &mut methods);
    let mut page = Vec::new();
    write_diff(&base, &current, &methods, Format::FlameGraph, &Output::default(), &mut page)
        .unwrap();
    check(
        page,
        &[
            ("[colourAt(0.2, 1), colourAt(0.5, 1), colourAt(0.9, 1)]", "blue,red,yellow"),
            ("tipAt(0.5, 1).split('\\n')[3]", "Before: 10 samples (+300.00%)"),
            ("byId('summary').textContent", "100 samples; before, 105 samples"),
        ],
    );
}

#[test]
fn an_empty_profile_says_so() {
    let steps = [
        ("[byId('empty').hidden, tipAt(0.5, 0)]", "false,nothing"),
        ("press('r'), press('t'), treeRows()", "all"),
    ];
    check(page("", "flamegraph"), &steps);
}

/// What keeps it fluid is that the work of a redraw is bounded by the window, so that is counted.
#[test]
fn a_hundred_thousand_stacks_draw_only_what_is_visible() {
    let mut collapsed = format!("{}leaf 1000\n", "deep;".repeat(5000));
    for n in 0..100_000 {
        writeln!(collapsed, "a{};b{};c{};d{};leaf 1", n / 10_000, n / 1000, n / 100, n % 100)
            .unwrap();
    }
    let boxes = "(() => { let n = 0; const pen = surface.getContext('2d'); pen.fillRect = () => n++; \
                 press('d'); delete pen.fillRect; return n > 100 && n < 10000; })()";
    check(
        page(&collapsed, "flamegraph"),
        &[
            ("byId('summary').textContent", "101,000 samples"),
            (boxes, "true"),
            ("find('^d7$')", "Matched: 0.99%"),
            ("mouse('click', 0.005, 2), tipAt(0.05, 3).split('\\n')[0]", "c0"),
            ("press('r'), tipAt(0.5, 1).split('\\n')[1]", "101,000 samples, 100.00%"),
            (boxes, "true"),
            ("press('t'), document.querySelectorAll('.row').length < 1000", "true"),
        ],
    );
}
