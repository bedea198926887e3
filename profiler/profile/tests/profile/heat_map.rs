//! The heat map in Chromium.

use std::fs::File;
use std::time::Duration;

use tierone_profile::jfr::{
    self, Constants, Event, Kind, Moment, Query, Recording, Selection, ThreadState,
};
use tierone_profile::options::Options;
use tierone_profile::*;

use crate::browser::check;
use crate::support::{SECOND, render_text};

const MILLI: u64 = SECOND / 1000;

/// Its stacks are root first.
struct Program(Methods, Vec<Vec<Frame>>);

impl Constants for Program {
    fn stack(&mut self, id: u32, frames: &mut Vec<Frame>) -> bool {
        frames.extend(self.1[id as usize].iter().rev());
        false
    }

    fn thread(&mut self, tid: u32) -> Thread {
        Thread { tid: tid.into(), name: "<b>".into(), java_id: 1 }
    }

    fn class(&mut self, _id: u32) -> String {
        "[B".into()
    }

    fn methods(&self) -> &Methods {
        &self.0
    }
}

/// A name that ends in `0` is that of an interpreted frame. Events have a time in milliseconds and a stack.
fn record(stacks: &[String], seconds: u64, events: &[(u64, u32, Kind)]) -> File {
    let mut methods = Methods::default();
    let mut frame = |name: &str| {
        let kind = if name.ends_with('0') { FrameKind::Interpreted } else { FrameKind::Compiled };
        Frame::new(methods.intern(Method::java("", name.trim_end_matches('0'), "()V")), kind)
    };
    let stacks = stacks.iter().map(|stack| stack.split(';').map(&mut frame).collect()).collect();
    let file = tempfile::tempfile().unwrap();
    let mut recording = Recording::new(file.try_clone().unwrap(), &Options::default(), 0).unwrap();
    for &(millis, stack, kind) in events {
        recording.record(&Event { time: millis * MILLI, tid: 7, stack: Some(stack), kind });
    }
    recording.flush(seconds * SECOND, &mut Program(methods, stacks)).unwrap();
    file
}

fn page(file: &File, query: &Query, options: &str) -> Vec<u8> {
    let output = Options::parse(options).unwrap().output;
    let (mut methods, mut profile) = (Methods::default(), Profile::new(Measure::Unknown));
    let (mut timeline, mut page) = (Timeline::new(output.counter), Vec::new());
    jfr::read_timed(file, query, &mut methods, &mut profile, Some(&mut timeline)).unwrap();
    write_heat_map(&profile, timeline, &methods, &output, false, &mut page).unwrap();
    page
}

/// An hour of one sample a second, interpreted for the first minute, and a burst at 30:00.
fn hour() -> Vec<u8> {
    let stacks = ["main;serve0", "main;serve", "main;compact;copy"].map(String::from);
    let steady = (0..3600).map(|second| (second * 1000 + 5, u32::from(second >= 60)));
    let burst = (0..300).map(|index| (1_800_000 + index * 100 + 15, 2));
    let events: Vec<_> = steady.chain(burst).map(|it| (it.0, it.1, Kind::Execution)).collect();
    page(&record(&stacks, 3600, &events), &Query::default(), "")
}

/// The hour opens in cells of a second, 30 to a column.
#[test]
fn a_mouse_selects_searches_and_compares() {
    check(
        hour(),
        &[
            ("shown()", "All of 1 h: 3,900 samples"),
            ("cellTip(1801)", "30:01 – 30:02 (1 s) / 11 samples"),
            ("[cellColour(100), cellColour(1801)]", "pale,strong"),
            ("drag(10, 39), shown()", "0:10 – 0:40 (30 s): 30 samples"),
            ("tipAt(0.5, 2).split('\\n')[3]", "Interpreted 100%"),
            ("drag(89, 30), tipAt(0.5, 2).split('\\n')[3]", "Interpreted 50%, Compiled 50%"),
            ("drag(1829, 1800), shown()", "30:00 – 30:30 (30 s): 330 samples"),
            (
                "mouse('click', 0.1, 2), drag(1800, 1800), tipAt(0.99, 3).split(',')[0]",
                "copy / 10 samples",
            ),
            ("drag(1809, 1809, { shiftKey: true }), shown()", "30:00 – 30:10 (10 s): 110 samples"),
            ("press('Escape'), find('copy')", "Matched: 90.91%"),
            ("[cellColour(100), cellColour(1820)]", "grey,magenta"),
            ("cellTip(1820)", "30:20 – 30:21 (1 s) / 11 samples; matching, 10 samples"),
            ("byId('only').click(), shown()", "30:00 – 30:10 (10 s): 100 samples"),
            ("find('serve'), shown()", "30:00 – 30:10 (10 s): 10 samples"),
            ("find('none'), byId('empty').hidden", "false"),
            (
                "find(''), drag(600, 659, { ctrlKey: true }), shown()",
                "30:00 – 30:10 (10 s): 110 samples; scaled baseline, 10 samples",
            ),
            ("byId('baseline').textContent", "Baseline 10:00 – 11:00 (1 min)"),
            ("[colourAt(0.5, 1), colourAt(0.5, 2)]", "red,yellow"),
            ("tipAt(0.99, 2).split('\\n')[3]", "Scaled baseline: 10 samples (+0.00%)"),
            (
                "byId('swap').click(), [shown(), colourAt(0.5, 1)]",
                "10:00 – 11:00 (1 min): 60 samples; scaled baseline, 660 samples,blue",
            ),
            (
                "byId('everything').click(), [shown(), colourAt(0.5, 1)]",
                "All of 1 h: 3,900 samples,green",
            ),
            ("onMap('dblclick', 1800), byId('scale').textContent", "6 samples per 500 ms"),
        ],
    );
}

#[test]
fn a_keyboard_does_the_same() {
    check(
        hour(),
        &[
            ("type('ArrowDown'), shown()", "0:00 – 0:01 (1 s): 1 sample"),
            (
                "type('ArrowRight', 'ArrowDown', 'Shift ArrowRight'), shown()",
                "0:31 – 1:02 (31 s): 31 samples",
            ),
            ("type('End', 'ArrowRight'), shown()", "59:59 – 1:00:00 (1 s): 1 sample"),
            ("type('b'), byId('range').textContent", "Select a range to compare with"),
            ("type('Home'), shown()", "0:00 – 0:01 (1 s): 1 sample; baseline, 1 sample"),
            (
                "type('/'), find('compact'), type('Enter', 'n'), shown()",
                "30:01 – 30:02 (1 s): 11 samples; baseline, 1 sample",
            ),
            ("type('Escape', 'Escape'), shown()", "30:01 – 30:02 (1 s): 11 samples"),
            (
                "type(...'++++++++'), [byId('finer').disabled, shown()]",
                "true,30:01 – 30:02 (1 s): 11 samples",
            ),
            ("type('ArrowDown'), shown()", "30:01.01 – 30:01.02 (10 ms): 1 sample"),
            ("type('t'), treeRows()", "all,main,compact,copy"),
            ("type('r'), treeRows()", "all,copy,compact,main"),
            ("type('ArrowDown'), [treeRows(), byId('empty').hidden]", "all,false"),
            ("type(...'--------------------', 'Home'), shown()", "0:00 – 0:10 (10 s): 10 samples"),
            ("type('Escape'), shown()", "All of 1 h: 3,900 samples"),
        ],
    );
}

/// Each stack as `main;work 12`, whatever the kinds of its frames.
fn stacks_between(file: &File, query: &Query, options: &str, from: u64, to: u64) -> String {
    let at = |nanos| Some(Moment::AfterStart(Duration::from_nanos(nanos)));
    let query = Query { from: at(from * SECOND), to: at(to * SECOND - 1), ..query.clone() };
    let (mut methods, mut profile) = (Methods::default(), Profile::new(Measure::Unknown));
    jfr::read(file, &query, &mut methods, &mut profile).unwrap();
    let text = render_text(&profile, &methods, &format!("collapsed,dot,{options}"));
    let mut lines: Vec<_> = text.lines().collect();
    lines.sort_unstable();
    lines.join(",")
}

#[test]
fn any_range_has_the_stacks_that_from_and_to_give() {
    // Few events open in longer cells than a second.
    const FIRST: &str = "type(...'--------+++'), cellsAddUp()";
    let mut random = fastrand::Rng::with_seed(8);
    let names = ["a", "a0", "b", "b0", "c", "d", "e"];
    let mut stack =
        |_| (0..random.usize(1..9)).map(|_| names[random.usize(..7)]).collect::<Vec<_>>().join(";");
    let stacks: Vec<_> = (0..300).map(&mut stack).collect();
    let mut event = |index| {
        let (samples, step) = (random.u32(1..200), random.u64(1..50) * 10 * MILLI);
        let span = u64::from(samples - 1) * step;
        let kind = match index % 3 {
            0 => Kind::Execution,
            1 => Kind::Wall { state: ThreadState::Sleeping, samples, span },
            _ => Kind::Alloc { class: 0, size: 1, tlab_size: 1 << random.u32(..40) },
        };
        (random.u64(..350_000) * 10 + 5, random.u32(..300), kind)
    };
    let file = record(&stacks, 3600, &(0..1500).map(&mut event).collect::<Vec<_>>());
    let threads = Query { threads: true, ..Query::default() };
    let alloc = Query { selection: Selection::Alloc, ..Query::default() };
    for (query, options) in [(threads, ""), (alloc, "total,exclude=e")] {
        let ranges = (0..6).map(|_| (random.u64(..3000), random.u64(1..600))).chain([(0, 3600)]);
        let mut steps = vec![(FIRST.to_owned(), "true".to_owned())];
        steps.extend(ranges.map(|(from, length)| {
            let script = format!("drag({from}, {}), stacks()", from + length - 1);
            (script, stacks_between(&file, &query, options, from, from + length))
        }));
        assert!(steps.iter().filter(|step| step.1.len() > 50).count() > 4);
        let steps: Vec<_> = steps.iter().map(|step| (step.0.as_str(), step.1.as_str())).collect();
        check(page(&file, &query, options), &steps);
    }
}

#[test]
fn names_stay_text_and_an_empty_map_says_so() {
    let names = "</script><img src=x onerror=alert(1)>;<!--@section@";
    let file = record(&[names.into()], 1, &[(5, 0, Kind::Execution)]);
    let query = Query { threads: true, ..Query::default() };
    check(
        page(&file, &query, "title=</title><b>@nodes@"),
        &[
            ("document.querySelector('h1').textContent", "</title><b>@nodes@"),
            (
                "type('Home', 't'), treeRows().replaceAll(',', ';')",
                &format!("all;[<b> tid=7];{names}"),
            ),
            ("document.querySelectorAll('img, h1 b, #tree b').length", "0"),
        ],
    );
    let steps = [(
        "type('End', '+', 'n', 'b'), [byId('empty').hidden, byId('summary').textContent]",
        "false,0 samples; baseline, 0 samples",
    )];
    check(page(&file, &query, "include=none"), &steps);
}
