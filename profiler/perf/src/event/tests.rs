use super::*;

fn at(symbol: &str, offset: u64) -> Place {
    Place { symbol: Some(symbol.into()).filter(|_| !symbol.is_empty()), offset }
}

fn stop(place: Place, length: Option<u64>, access: Access, argument: Option<u8>) -> Event {
    Event::Breakpoint { place, length, access, argument }
}

#[test]
fn reads_each_kind() {
    use Access::*;
    let file = Site::File { path: "/lib/libstdc++.so.6".into(), offset: 0x10 };
    let cases = [
        ("strcmp", stop(at("strcmp", 0), None, Execute, None)),
        ("read", stop(at("read", 0), None, Execute, Some(3))),
        ("calloc{2}", stop(at("calloc", 0), None, Execute, Some(2))),
        ("malloc+4", stop(at("malloc", 4), None, Execute, None)),
        ("mem::Pool::x", stop(at("mem::Pool::x", 0), None, Execute, None)),
        ("Big::operator+", stop(at("Big::operator+", 0), None, Execute, None)),
        ("mem:4096+0x10", stop(at("", 0x1010), None, ReadWrite, None)),
        ("mem:Heap::top+8/4:w", stop(at("Heap::top", 8), Some(4), Write, None)),
        ("mem:mmap:x", stop(at("mmap", 0), None, Execute, Some(2))),
        ("trace:17", Event::TracepointId(17)),
        ("9p:9p_fid_ref", Event::Tracepoint { group: "9p".into(), name: "9p_fid_ref".into() }),
        ("kprobe:f+0xa", Event::Kprobe { function: "f".into(), offset: 10, on_return: false }),
        ("kretprobe:f", Event::Kprobe { function: "f".into(), offset: 0, on_return: true }),
        ("uprobe:/lib/libstdc++.so.6+0x10", Event::Uprobe { site: file, on_return: false }),
        ("uretprobe:A::b", Event::Uprobe { site: Site::Memory(at("A::b", 0)), on_return: true }),
        ("cpu/event=1:edge/", Event::Pmu { unit: "cpu".into(), terms: "event=1:edge".into() }),
    ];
    for (name, event) in cases {
        assert_eq!(Event::parse(name), Ok(event));
    }
}

#[test]
fn says_what_is_wrong() {
    let cases = [
        ("mem:", "names no function"),
        ("mem:top:wx", "r, w, rw or x"),
        ("mem:top/9", "1 to 8 bytes"),
        ("mem:top{1}", "add :x"),
        ("mem:0xffffffffffffffff+1", "fits 64 bits"),
        ("f+0xg", "hexadecimal"),
        ("f{5}", "{1} to {4}"),
        ("trace:open", "number"),
        ("kprobe:0x10", "function's name"),
        ("uprobe:/lib/libc.so.6", "needs the offset"),
        ("syscalls:../../x", "a tracepoint reads like"),
        ("../x/", "a PMU's event reads like"),
    ];
    for (name, reason) in cases {
        let error = Event::parse(name).unwrap_err();
        assert!(error.contains(name) && error.contains(reason), "{error}");
    }
}

#[test]
fn a_breakpoint_reads_back_as_it_was_written() {
    let mut random = fastrand::Rng::with_seed(1);
    let accesses = [("r", Access::Read), ("w", Access::Write), ("x", Access::Execute)];
    for _ in 0..1000 {
        let symbol = random.choice(["f", "a::w", "V::operator/", "_ZN1A1bEv.cold"]).unwrap();
        let (offset, length) = (random.u64(..), random.u64(1..=8));
        let (letter, access) = random.choice(accesses).unwrap();
        let name = format!("mem:{symbol}+{offset:#x}/{length}:{letter}");
        assert_eq!(Event::parse(&name), Ok(stop(at(symbol, offset), Some(length), access, None)));
    }
}

#[test]
fn no_name_panics_or_leaves_the_kernels_folders() {
    let mut random = fastrand::Rng::with_seed(2);
    let parts = ["mem:", "uprobe:", "kprobe:", ":", "/", "+", "..", "{", "}", "0x", "9", "é", "w"];
    let mut folders = 0;
    for _ in 0..20_000 {
        let name: String = (0..random.usize(..6)).flat_map(|_| random.choice(parts)).collect();
        let words = match Event::parse(&name) {
            Ok(Event::Tracepoint { group, name }) => vec![group, name],
            Ok(Event::Pmu { unit, .. }) => vec![unit],
            _ => continue,
        };
        folders += 1;
        assert!(words.iter().all(|it| !it.contains('/') && it != ".."), "{name}");
    }
    assert!(folders > 10);
}
