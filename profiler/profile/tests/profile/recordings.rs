use std::fs::{self, File};
use std::io::Cursor;
use std::time::Duration;

use tierone_profile::jfr::{self, Moment, Query, Recording, Selection, Summary};
use tierone_profile::options::Options;
use tierone_profile::*;

use crate::support::{Program, record, render_text};

fn recording(seconds: u64) -> (Vec<u8>, Vec<usize>) {
    let file = tempfile::NamedTempFile::new().unwrap();
    let sizes = record(file.path(), seconds);
    (fs::read(file.path()).unwrap(), sizes)
}

fn read(bytes: &[u8], query: &Query) -> Result<(String, Summary), ReadError> {
    let (mut methods, mut profile) = (Methods::default(), Profile::new(Measure::Unknown));
    let summary = jfr::read(Cursor::new(bytes), query, &mut methods, &mut profile)?;
    Ok((render_text(&profile, &methods, "collapsed,total,simple"), summary))
}

fn select(selection: Selection) -> Query {
    Query { selection, ..Query::default() }
}

#[test]
fn each_selection_reads_back_what_was_written() {
    let (bytes, _) = recording(5);
    let (java, kernel) = ("Work.main;Work.spin", "Work.main;read;vfs_read_[k]");
    let leaks = |tail| Query { leaks: Some(tail), ..select(Selection::NativeMemory) };
    let (from, to) =
        (Moment::AfterStart(Duration::from_secs(1)), Moment::BeforeEnd(Duration::from_secs(2)));
    for (query, expected) in [
        (Query::default(), format!("{java} 5\n{kernel} 20\n")),
        (select(Selection::Cpu), format!("{java} 5\n")),
        (select(Selection::Wall), format!("{kernel} 20\n")),
        (select(Selection::Alloc), format!("{java};byte[]_[i] 5000\n{java};byte[]_[k] 25000\n")),
        (select(Selection::Live), format!("{java};byte[]_[i] 120\n")),
        (select(Selection::Lock), format!("{java};Object_[i] 20000000\n")),
        (select(Selection::NativeMemory), format!("{kernel} 820\n")),
        (leaks(0.0), format!("{kernel} 500\n")),
        (leaks(0.2), format!("{kernel} 400\n")),
        (Query { states: vec!["STATE_S".into()], ..Query::default() }, format!("{kernel} 20\n")),
        (Query { from: Some(from), to: Some(to), ..select(Selection::Cpu) }, format!("{java} 2\n")),
        (
            Query { threads: true, ..Query::default() },
            format!("[main tid=7];{java} 5\n[tid=8];{kernel} 20\n"),
        ),
    ] {
        let (text, summary) = read(&bytes, &query).unwrap();
        assert_eq!(text, expected, "{query:?}");
        assert_eq!((summary.chunks, summary.truncated_bytes), (3, 0));
    }
}

#[test]
fn a_file_cut_anywhere_gives_its_whole_chunks() {
    let (bytes, sizes) = recording(6);
    let chunk_ends = [sizes[1], sizes[3], sizes[5]];
    let near_ends = chunk_ends.into_iter().flat_map(|end| end - 2..(end + 70).min(bytes.len()));
    for length in (0..bytes.len()).step_by(97).chain(near_ends) {
        let whole = chunk_ends.iter().filter(|&&end| end <= length).count();
        match read(&bytes[..length], &select(Selection::Cpu)) {
            Ok((text, summary)) => {
                assert_eq!(text, format!("Work.main;Work.spin {}\n", 2 * whole));
                assert_eq!(summary.truncated_bytes as usize, length - chunk_ends[whole - 1]);
            }
            Err(error) => assert!(whole == 0 && error.to_string().contains("truncated"), "{error}"),
        }
    }
}

#[test]
fn a_flush_that_never_reached_its_header_is_left_out() {
    let (mut bytes, _) = recording(1);
    let (longer, sizes) = recording(2);
    bytes.extend(&longer[sizes[0]..]);
    let (text, summary) = read(&bytes, &select(Selection::Cpu)).unwrap();
    assert_eq!(text, "Work.main;Work.spin 1\n");
    assert_eq!(summary.truncated_bytes as usize, sizes[1] - sizes[0]);
}

#[test]
fn damage_to_the_structure_is_an_error() {
    let (bytes, sizes) = recording(4);
    let first_record = 68;
    for (at, patch, cause) in [
        (0, &b"X"[..], "not a JFR recording"),
        (5, &[9], "version 9.0"),
        (16, &[0x7f], "header is impossible"),
        (first_record, &[0xff, 0xff, 0xff, 0x7f], "impossible size"),
        (sizes[0], &[0], "impossible size"),
        (sizes[0] + 1, &[77], "not in the metadata"),
        (sizes[1], b"X", "a chunk should start here"),
    ] {
        let mut damaged = bytes.clone();
        damaged[at..][..patch.len()].copy_from_slice(patch);
        let error = read(&damaged, &Query::default()).unwrap_err().to_string();
        assert!(error.contains(cause), "byte {at}: {error}");
    }
}

#[test]
fn random_damage_never_panics() {
    let (bytes, _) = recording(2);
    let everything = Query {
        threads: true,
        lines: true,
        from: Some(Moment::BeforeEnd(Duration::MAX)),
        ..Query::default()
    };
    let leaks = Query { leaks: Some(0.1), ..select(Selection::NativeMemory) };
    let queries = [everything, leaks, select(Selection::Lock)];
    let mut random = fastrand::Rng::with_seed(3);
    let mut refused = 0;
    for round in 0..1500 {
        let mut damaged = bytes.clone();
        // The header and the data get as many blows as the much larger metadata.
        let places = [0..68, 68..bytes.len() - 900, bytes.len() - 900..bytes.len()];
        let at = random.usize(places[round / 3 % 3].clone());
        let fill = random.choice([Some(0), Some(0xff), None]).unwrap();
        for byte in damaged.iter_mut().skip(at).take(random.usize(1..10)) {
            *byte = fill.unwrap_or_else(|| random.u8(..));
        }
        refused += usize::from(read(&damaged, &queries[round % 3]).is_err());
        if round % 4 == 0 {
            drop(read(&damaged, &Query { tag: Some("a".into()), ..Query::default() }));
        }
    }
    assert!(refused > 200, "only {refused} were refused");
}

#[test]
fn a_full_disk_is_an_error_and_the_events_wait() {
    let full = File::options().write(true).open("/dev/full").unwrap();
    let mut recording = Recording::new(full, &Options::parse("chunksize=100").unwrap(), 0).unwrap();
    let event = jfr::Event { time: 1, tid: 7, stack: Some(0), kind: jfr::Kind::Execution };
    (0..50).for_each(|_| recording.record(&event));
    let error = recording.flush(2, &mut Program::new()).unwrap_err();
    assert_eq!(error.kind(), std::io::ErrorKind::StorageFull);
    assert!(recording.is_due(2));
}

#[test]
fn totals_are_what_the_samples_stand_for() {
    let (file, options) =
        (tempfile::NamedTempFile::new().unwrap(), Options::parse("start,all,file=x.jfr").unwrap());
    let mut recording = Recording::new(file.reopen().unwrap(), &options, 0).unwrap();
    for kind in [
        jfr::Kind::Monitor { class: 1, duration: 3, address: 8 },
        jfr::Kind::Park { class: 1, duration: 4, timeout: 0, address: 8 },
        jfr::Kind::Live { class: 0, size: 24, allocated: 0 },
        jfr::Kind::Malloc { address: 16, size: 64 },
    ] {
        recording.record_sample(&jfr::Event { time: 1, tid: 7, stack: Some(0), kind }, 1000);
    }
    recording.flush(2, &mut Program::new()).unwrap();
    let leaks = Query { leaks: Some(0.0), ..select(Selection::NativeMemory) };
    let queries = [Selection::Lock, Selection::Live, Selection::NativeMemory].map(select);
    for (query, total) in
        queries.iter().chain([&leaks]).zip([" 2000\n", " 1000\n", " 1000\n", " 1000\n"])
    {
        let (text, _) = read(&fs::read(file.path()).unwrap(), query).unwrap();
        assert!(text.ends_with(total), "{text}");
    }
}
