//! Flame graphs as input.

use std::fmt::Write;

use tierone_profile::*;

use crate::support::{parse_collapsed, render_text};

fn read(html: &str) -> Result<(String, Page), ReadError> {
    let (mut methods, mut profile) = (Methods::default(), Profile::new(Measure::Unknown));
    let page = read_page(html, &mut methods, &mut profile)?;
    Ok((render_text(&profile, &methods, "collapsed,ann"), page))
}

/// Its stacks as they are collapsed, and its page.
fn random_profile(random: &mut fastrand::Rng) -> (String, String) {
    let names = ["a/B.c_[j]", "B.<init>_[0]", "os::é", "\"\\u0041", "</script>", "read_[k]"];
    let mut collapsed = String::new();
    for _ in 0..random.usize(..30) {
        let stack: Vec<_> = (0..random.usize(1..6)).map(|_| names[random.usize(..6)]).collect();
        writeln!(collapsed, "[t tid=1];{} {}", stack.join(";"), random.u64(1..1 << 40)).unwrap();
    }
    let mut methods = Methods::default();
    let profile = parse_collapsed(&collapsed, &mut methods);
    let [stacks, page] = ["collapsed,ann", "flamegraph,reverse,title=<b>&"]
        .map(|options| render_text(&profile, &methods, options));
    (stacks, page)
}

#[test]
fn our_page_reads_back_as_it_was_written() {
    let mut random = fastrand::Rng::with_seed(6);
    for _ in 0..40 {
        let (stacks, html) = random_profile(&mut random);
        let (text, page) = read(&html).unwrap();
        assert_eq!((text, page.title.as_str()), (stacks, "<b>&"));
    }
}

const THEIRS: &str = r"<!DOCTYPE html>
<h1 style='x'>Waits</h1>
<script>
	const units = 'ns';
const cpool = [
'all',
' app/Main.run',
')it\'s',
' write'
];

f(3,0,0,100)
u(9,90,0,0,80)
u(17,30)
d=4
n(27)
f(29,1,60,10)
</script>";

#[test]
fn a_page_of_async_profiler_gives_each_frame_what_its_callees_leave() {
    let (text, page) = read(THEIRS).unwrap();
    let run = "app/Main.run_[0]";
    assert_eq!(
        text,
        format!("{run} 30\n{run};app/Main.it's_[j] 30\n{run};write 30\nwrite_[k] 10\n")
    );
    assert_eq!((page.title.as_str(), page.measure), ("Waits", Some(Measure::Lock)));
}

#[test]
fn a_damaged_page_never_panics_and_a_cut_one_is_refused() {
    let mut random = fastrand::Rng::with_seed(7);
    let ours = random_profile(&mut random).1;
    let ours = &ours[ours.find("<script id").unwrap()..ours.rfind("<script>").unwrap()];
    for html in [ours, THEIRS] {
        let mut refused = 0;
        for _ in 0..300 {
            let mut bytes = html.as_bytes().to_vec();
            bytes[random.usize(..html.len())] = random.u8(..);
            refused += usize::from(read(&String::from_utf8_lossy(&bytes)).is_err());
        }
        assert!(refused > 50, "only {refused} were refused");
        assert!(read(&html[..html.len() - 20]).is_err());
    }
}
