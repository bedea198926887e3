use std::fs::{self, File};
use std::io::Read;
use std::process::Command;

use tempfile::TempDir;
use tierone_profile::jfr::{Constants, Event, Kind, Recording};
use tierone_profile::options::Options;
use tierone_profile::{Frame, FrameKind, Method, Methods, Thread};

use crate::support::{Ran, run};

const JFRCONV: &str = env!("CARGO_BIN_EXE_jfrconv");
const SECOND: u64 = 1_000_000_000;

/// Stack N is the one frame `app/Main.stepN`.
#[derive(Default)]
struct Steps(Methods);

impl Constants for Steps {
    fn stack(&mut self, id: u32, frames: &mut Vec<Frame>) -> bool {
        let method = self.0.intern(Method::java("app/Main", &format!("step{id}"), "()V"));
        frames.push(Frame { method, kind: FrameKind::C1, line: 10 + id, bci: 3 });
        false
    }

    fn thread(&mut self, tid: u32) -> Thread {
        Thread { tid: tid.into(), name: "main".into(), java_id: 1 }
    }

    fn class(&mut self, _id: u32) -> String {
        "[I".into()
    }

    fn methods(&self) -> &Methods {
        &self.0
    }
}

pub struct Folder(TempDir);

impl Folder {
    /// `a.jfr` has three chunks of a second, each with a sample and an allocation in its own step.
    pub fn new() -> Self {
        let folder = Self(tempfile::tempdir().unwrap());
        let [first, second, third] = [0, 1, 2].map(|step| {
            let time = u64::from(step) * SECOND + SECOND / 2;
            [Kind::Execution, Kind::Alloc { class: 0, size: 16, tlab_size: 512 }]
                .map(|kind| Event { time, tid: 9, stack: Some(step), kind })
        });
        folder.record("a.jfr", &[&first, &second, &third]);
        folder.write("b.txt", b"main;app/Main.step1 5\r\n");
        folder
    }

    /// Each chunk takes a second.
    pub fn record(&self, name: &str, chunks: &[&[Event]]) {
        let file = File::create(self.0.path().join(name)).unwrap();
        let mut recording =
            Recording::new(file, &Options::parse("chunktime=1s").unwrap(), 0).unwrap();
        let mut steps = Steps::default();
        for (end, events) in (1..).zip(chunks) {
            events.iter().for_each(|event| recording.record(event));
            recording.flush(end * SECOND, &mut steps).unwrap();
        }
    }

    fn write(&self, name: &str, bytes: &[u8]) {
        fs::write(self.0.path().join(name), bytes).unwrap();
    }

    fn read(&self, name: &str) -> Vec<u8> {
        fs::read(self.0.path().join(name)).expect(name)
    }

    /// A shell line, in which `$0` is jfrconv.
    fn shell(&self, line: &str) -> Ran {
        run(Command::new("sh").current_dir(&self.0).args(["-c", line, JFRCONV]))
    }

    pub fn jfrconv(&self, words: &str) -> Ran {
        run(Command::new(JFRCONV).current_dir(&self.0).args(words.split(' ')))
    }
}

#[test]
fn options_select_filter_and_name() {
    let folder = Folder::new();
    for (words, expected) in [
        ("--cpu -I .*step[01] -X .*0 a.jfr -", "app/Main.step1_[1] 1\n"),
        ("-I step1 a.jfr -", ""),
        ("--from 1000 --to -1000 --lines --bci --dot a.jfr -", "app.Main.step1:11@3_[1] 1\n"),
        (
            "--from 2000 --to 9999-01-01T00:00:00.5 -s d -t --simple a.jfr -",
            "[main tid=9];Main.step2_[1] 1\n",
        ),
        ("--to 1500000000000 a.jfr -", ""),
        ("--alloc --total --skip 1 a.jfr a.jfr -", "int[]_[i] 3072\n"),
        ("-Xmx4g -J-ea --to 900 a.jfr -", "app/Main.step0_[1] 1\n"),
        (
            "--classify -t --simple --to 900 a.jfr -",
            "[main tid=9];[c1_comp]_[1];Main.step0_[1] 1\n",
        ),
        ("--grain 3 --alloc --total --simple a.jfr -", "Main.step1_[1];int[]_[i] 512\n"),
        ("b.txt -", "main;app/Main.step1 5\n"),
        ("--diff -I .*1 a.jfr b.txt -", "app/Main.step1 1 0\nmain;app/Main.step1 0 5\n"),
    ] {
        assert_eq!(folder.jfrconv(words).succeeds(), expected, "{words}");
    }
    assert_eq!(folder.shell("cat a.jfr | $0 --to 900 - -").succeeds(), "app/Main.step0_[1] 1\n");
    folder.jfrconv("--lock a.jfr -").ends(0, "it holds: --cpu, --alloc");
}

#[test]
fn outputs_are_named_after_their_inputs() {
    let folder = Folder::new();
    assert!(folder.jfrconv("a.jfr").succeeds().starts_with("Converting a.jfr -> ./a.html # "));
    folder.jfrconv("--diff b.txt a.jfr").succeeds();
    folder.jfrconv("-o otlp a.jfr b.txt .").succeeds();
    for (name, part) in [
        ("a.html", "<title>CPU profile"),
        ("a.diff.html", "\"diff\":true"),
        ("a.otlp", "thread.name"),
        ("b.otlp", "step1"),
    ] {
        assert!(String::from_utf8_lossy(&folder.read(name)).contains(part), "{name}");
    }
    folder.shell("$0 a.jfr a.pprof && $0 a.jfr a.PB.GZ").succeeds();
    let mut unpacked = Vec::new();
    flate2::read::GzDecoder::new(&*folder.read("a.PB.GZ")).read_to_end(&mut unpacked).unwrap();
    assert_eq!(unpacked, folder.read("a.pprof"));
}

#[test]
fn a_page_is_an_input_that_keeps_its_title_and_unit() {
    let folder = Folder::new();
    folder.shell("$0 --alloc --total --title Heap a.jfr a.html && $0 -r a.html b.html").succeeds();
    let page = String::from_utf8(folder.read("b.html")).unwrap();
    assert!(page.contains("<title>Heap<") && page.contains(r#""unit":"bytes""#));
    let stacks = folder.jfrconv("--simple -I .*2 b.html -").succeeds();
    assert_eq!(stacks, "Main.step2_[1];int[]_[i] 512\n");
}

#[test]
fn a_heat_map_has_the_events_that_the_options_choose() {
    let folder = Folder::new();
    folder.jfrconv("-o heatmap --alloc --classify --from 1000 -X .*2 a.jfr").succeeds();
    let page = String::from_utf8(folder.read("a.html")).unwrap();
    for part in ["<title>Allocation", "[c1_comp]", "step1", r#""ticks":200,"nodes":4,"events":1,"#]
    {
        assert!(page.contains(part), "{part}");
    }
    folder.jfrconv("a.html -").ends(1, "it is a heat map");
}

#[test]
fn a_truncated_recording_gives_its_whole_chunks_and_a_warning() {
    let folder = Folder::new();
    let bytes = folder.read("a.jfr");
    folder.write("cut.jfr", &bytes[..bytes.len() - 10]);
    let text =
        folder.jfrconv("--simple cut.jfr -").ends(0, "cut.jfr is truncated: read 2 whole chunks");
    assert_eq!(text, "Main.step0_[1] 1\nMain.step1_[1] 1\n");
}

#[test]
fn an_error_names_its_cause_and_loses_nothing() {
    let folder = Folder::new();
    let mut bytes = folder.read("a.jfr");
    bytes[68..80].fill(0xff);
    folder.write("bad.jfr", &bytes);
    folder.write("empty.jfr", b"");
    folder.write("out.html", b"<!DOCTYPE html>");
    let listing = folder.shell("ls -A; cksum *").succeeds();
    for (words, cause) in [
        ("bad.jfr out.html", "Cannot read bad.jfr: the recording is corrupt near byte"),
        ("empty.jfr out.html", "it is empty"),
        ("none.jfr out.html", "Cannot read none.jfr: No such file"),
        ("out.html b.txt", "it is HTML, but no flame graph"),
        ("a.jfr none/out.html", "Cannot write none/out.html"),
        ("-o collapsed a.jfr /dev/full", "No space left"),
        ("b.txt ./b.txt", "is an input"),
        ("-o html bad.jfr a.jfr", "or a recording"),
        ("a.jfr a.jfr .", "both be written"),
        ("a.jfr out.pdf", "Unknown output format 'pdf'"),
        ("-o heatmap b.txt", "it has no events"),
        ("-o heatmap --diff a.jfr a.jfr", "compares ranges of one recording"),
        ("-o heatmap --grain 2 a.jfr", "Leave out --grain"),
        ("--classify b.txt", "needs to know how frames ran"),
        ("--latency 5 a.jfr", "no traced calls or spans"),
        ("--tag x b.txt", "it has no events"),
        ("--latency 5min a.jfr", "--latency: '5min'"),
        ("--trace-id 4bf9 a.jfr", "not 32 hexadecimal digits"),
        ("--trace-id 4bf92f3577b34da6a3ce929d0e0e4736 a.jfr", "have no trace ids"),
        ("--grain -2 a.jfr", "--grain: '-2'"),
        ("--cpu --alloc a.jfr", "one kind of event"),
        ("--diff a.jfr", "two inputs"),
        ("--diff a.jfr a.jfr x.pprof", "html or collapsed"),
        ("-I a)(b a.jfr", "not a regular expression"),
        ("--from noon a.jfr", "--from: 'noon'"),
        ("-s busy a.jfr", "'busy' is not"),
    ] {
        folder.jfrconv(words).ends(1, cause);
    }
    assert_eq!(folder.shell("ls -A; cksum *").succeeds(), listing);
}
