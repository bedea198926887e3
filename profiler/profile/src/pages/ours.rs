//! The page that `format::html` writes.

use super::{Bar, Graph, between, main_kind};
use crate::FrameKind;

pub(super) const SIGN: &str = r#"<script id="nodes" type="text/plain">"#;
pub(super) const HEAT_MAP: &str = r#"<section id="timeline""#;

pub(super) fn graph(html: &str) -> Option<Graph<'_>> {
    let json = |id| between(html, &format!(r#"id="{id}" type="application/json">"#), "</script>");
    let (names, settings) =
        (json("names")?.strip_prefix('[')?.strip_suffix(']')?, json("settings")?);
    let is_diff = settings.contains(r#""diff":true"#);

    let mut digits = between(html, SIGN, "</script>")?.bytes();
    let mut nodes = Vec::new();
    while digits.len() > 0 {
        let mut next = || number(&mut digits);
        let (name, children, own) = (next()? as usize, next()?, next()?);
        if is_diff {
            next()?;
        }
        let kind = match FrameKind::ALL.get(next()? as usize) {
            Some(&kind) => kind,
            None => main_kind(FrameKind::ALL.map(|kind| (kind, next().unwrap_or(0))))?,
        };
        nodes.push((children, Bar { depth: 0, name, kind, own }));
    }

    // The page has children before their parent. These are the children that each level still awaits.
    let mut awaited: Vec<u64> = Vec::new();
    let mut bars = Vec::new();
    for (children, bar) in nodes.into_iter().rev() {
        while awaited.pop_if(|left| *left == 0).is_some() {}
        bars.push(Bar { depth: awaited.len(), ..bar });
        if let Some(left) = awaited.last_mut() {
            *left -= 1;
        }
        awaited.push(children);
    }
    Some(Graph {
        names: names.split_terminator('\n').map(name).collect::<Option<_>>()?,
        bars: awaited.iter().all(|&left| left == 0).then_some(bars)?,
        unit: between(settings, r#""unit":""#, "\"")?,
    })
}

fn number(digits: &mut impl Iterator<Item = u8>) -> Option<u64> {
    let mut value = 0;
    for shift in (0..u64::BITS).step_by(5) {
        let digit = digits.next()?.checked_sub(b'?')?;
        value |= u64::from(digit & 31) << shift;
        if digit < 32 {
            return Some(value);
        }
    }
    None
}

/// The only escapes that we write are `\uXXXX`.
fn name(line: &str) -> Option<String> {
    let quoted = line.trim_end_matches('\r').trim_start_matches(',');
    let mut parts = quoted.strip_prefix('"')?.strip_suffix('"')?.split("\\u");
    let mut name = parts.next()?.to_owned();
    for part in parts {
        let (code, rest) = part.split_at_checked(4)?;
        name.push(char::from_u32(u32::from_str_radix(code, 16).ok()?)?);
        name.push_str(rest);
    }
    Some(name)
}
