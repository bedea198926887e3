//! Reads collapsed stacks, from this profiler or any other.

use std::io::{BufRead, Read};

use crate::model::Node;
use crate::{Frame, FrameKind, Map, Method, Methods, Profile, ReadError, Thread, Weight};

const MAX_LINE_BYTES: u64 = 16 << 20;

/// Adds the lines of `input` to `profile`, and says whether their frames had `ann` suffixes.
pub fn read_collapsed(
    mut input: impl BufRead,
    methods: &mut Methods,
    profile: &mut Profile,
) -> Result<bool, ReadError> {
    let mut nodes: Map<String, u32> = Map::default();
    let (mut bytes, mut stack) = (Vec::new(), Vec::new());
    let mut annotated = false;
    for number in 1u64.. {
        bytes.clear();
        let invalid = |problem| ReadError::Invalid(format!("line {number} {problem}"));
        match (&mut input).take(MAX_LINE_BYTES).read_until(b'\n', &mut bytes)? as u64 {
            0 => break,
            MAX_LINE_BYTES => return Err(invalid("is longer than 16 MiB")),
            _ => {}
        }
        let line = String::from_utf8_lossy(&bytes);
        let line = line.trim_start_matches('\u{feff}').trim_ascii();
        let (frames, count) = match split_count(line) {
            Some(parts) => parts,
            None if line.is_empty() || line.starts_with('#') => continue,
            None => return Err(invalid("is not a collapsed stack, such as `main;work 12`")),
        };

        // Without `ann`, only an allocated or locked class ends in `_[i]`.
        let (callers, leaf) = frames.rsplit_once(';').unwrap_or(("", frames));
        let object =
            (leaf.strip_suffix("_[i]")).filter(|_| !callers.is_empty() && !has_tier(callers));
        let frames = if object.is_some() { callers } else { frames };
        annotated = annotated || has_tier(frames);
        stack.clear();
        for name in frames.split(';') {
            stack.push(nodes.get(name).copied().unwrap_or_else(|| {
                let node = profile.node(parse_frame(name, methods));
                *nodes.entry(name.into()).or_insert(node)
            }));
        }
        stack.extend(object.map(|class| {
            let (class, outside_tlab) = (class.into(), false);
            profile.node(Node::Object { class, outside_tlab })
        }));
        let (samples, total) = (count, count);
        profile.add_nodes(&stack, Weight { samples, total });
    }
    Ok(annotated)
}

fn split_count(line: &str) -> Option<(&str, u64)> {
    let (frames, count) = line.rsplit_once([' ', '\t'])?;
    Some((frames.trim_ascii_end(), count.parse().ok()?))
}

fn has_tier(frames: &str) -> bool {
    let tier = |rest: &str| ["0]", "1]", "j]", "i]"].iter().any(|end| rest.starts_with(end));
    frames.split("_[").skip(1).any(tier)
}

pub(crate) fn parse_frame(text: &str, methods: &mut Methods) -> Node {
    if let Some(thread) = parse_thread(text) {
        return Node::Thread(thread);
    }
    let suffixed = (FrameKind::ALL.into_iter())
        .filter(|kind| !kind.suffix().is_empty())
        .find_map(|kind| Some((text.strip_suffix(kind.suffix())?, kind)));
    let name = suffixed.map_or(text, |(name, _)| name);
    let (method, guess) = match split_java(name) {
        Some((class, name)) => (Method::java(class, name, ""), FrameKind::Compiled),
        None if name.contains("::") => (Method::native("", name), FrameKind::Cpp),
        None => (Method::native("", name), FrameKind::Native),
    };
    let kind = suffixed.map_or(guess, |(_, kind)| kind);
    Node::Code(Frame::new(methods.intern(method), kind))
}

fn parse_thread(text: &str) -> Option<Thread> {
    let (name, tid) = text.strip_prefix('[')?.strip_suffix(']')?.rsplit_once("tid=")?;
    Some(Thread {
        tid: tid.parse().ok().filter(|&tid| tid != 0)?,
        name: name.strip_suffix(' ').or(name.is_empty().then_some(""))?.into(),
        java_id: 0,
    })
}

/// A class starts with a capital, which tells `app/Main.run` from `libc.so` and `main.cold`.
fn split_java(name: &str) -> Option<(&str, &str)> {
    let dot = name.split('(').next()?.rfind('.')?;
    let (class, method) = (&name[..dot], &name[dot + 1..]);
    let named = crate::naming::split_hidden(class).0.rsplit(['/', '.']).next()?;
    let is_java = named.starts_with(|c: char| c.is_uppercase() || c == '$')
        && !class.starts_with(['/', '['])
        && !class.contains([':', '`', ' ']);
    is_java.then_some((class, method))
}
