//! The page of async-profiler 3 and 4: a script with a list of names, then a call for each frame.
//!
//! | Call | The frame is |
//! |---|---|
//! | `f(KEY,DEPTH,LEFT,WEIGHTS)` | at that depth |
//! | `u(KEY,WEIGHTS)` | one deeper than the last |
//! | `n(KEY,WEIGHTS)` | as deep as the last |
//!
//! A key is a name's index times 8, plus a kind. The weights are the whole, then its inlined, C1
//! and interpreted parts. A whole that is left out is the last frame's.

use super::{Bar, Graph, between, main_kind};
use crate::FrameKind;

pub(super) const SIGN: &str = "const cpool = [";

pub(super) fn graph(html: &str) -> Option<Graph<'_>> {
    let (head, script) = html.split_once(SIGN)?;
    let script = &script[..script.rfind("</script>")?];
    let (mut names, mut bars) = (Vec::<String>::new(), Vec::<Bar>::new());
    let (mut path, mut whole) = (Vec::<usize>::new(), 0);
    for line in script.lines() {
        if let Some(quoted) = line.strip_prefix('\'') {
            names.push(name(&quoted[..quoted.rfind('\'')?], names.last())?);
            continue;
        }
        let Some((call @ ("f" | "u" | "n"), numbers)) = line.split_once('(') else { continue };
        let numbers = numbers.strip_suffix(')')?.split(',').map(|text| text.parse().ok());
        let numbers: Vec<i64> = numbers.collect::<Option<_>>()?;
        let (key, depth, weights) = match (call, &numbers[..]) {
            ("f", [key, depth, _left, weights @ ..]) => (key, *depth as usize, weights),
            ("u", [key, weights @ ..]) => (key, path.len(), weights),
            ("n", [key, weights @ ..]) => (key, path.len().saturating_sub(1), weights),
            _ => return None,
        };
        let weight = |index| weights.get(index).map(|&weight: &i64| weight.max(0) as u64);
        whole = weight(0).unwrap_or(whole);
        let [inlined, c1, interpreted] = [1, 2, 3].map(|index| weight(index).unwrap_or(0));
        let rest = [inlined, c1, interpreted].into_iter().fold(whole, u64::saturating_sub);
        let kind = match *FrameKind::ALL.get(*key as usize % 8)? {
            kind if rest == whole => kind,
            _ => main_kind([
                (FrameKind::Inlined, inlined),
                (FrameKind::C1, c1),
                (FrameKind::Interpreted, interpreted),
                (FrameKind::Compiled, rest),
            ])?,
        };
        path.truncate(depth);
        if let Some(&caller) = path.last() {
            bars[caller].own = bars[caller].own.saturating_sub(whole);
        }
        path.push(bars.len());
        bars.push(Bar { depth, name: *key as usize / 8, kind, own: whole });
    }
    let unit = between(head, "const units = '", "'").unwrap_or_default();
    Some(Graph { names, bars, unit })
}

/// Each name but the first starts with a character that says how much it shares with the last.
fn name(escaped: &str, last: Option<&String>) -> Option<String> {
    let mut letters = escaped.chars();
    let mut plain = std::iter::from_fn(|| match letters.next()? {
        '\\' => letters.next(),
        letter => Some(letter),
    });
    let Some(last) = last else { return Some(plain.collect()) };
    let shared = (plain.next()? as usize).checked_sub(' ' as usize)?;
    let shared: Vec<_> = last.encode_utf16().take(shared).collect();
    Some(String::from_utf16_lossy(&shared).chars().chain(plain).collect())
}
