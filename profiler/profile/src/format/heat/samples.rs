//! Every stack and its times, as the bits that `samples.js` reads.
//!
//! A symbol is a name with a kind, as a method's kind changes over time. The bits hold:
//!
//! 1. for each symbol, its name, its kind and what follows it in stacks, most frequent first;
//! 2. for each stack in order, how many frames of the last one it drops, its further symbols as
//!    places in those lists, and its events.
//!
//! A place takes one bit if it is the one that came after the same callers last time.

use std::cmp::Reverse;

use super::bits::Bits;
use super::{Clock, MILLI};
use crate::format::View;
use crate::timeline::Mark;
use crate::{FrameKind, Map, Set};

/// The root's symbol, which also stands for the end of a stack.
const ROOT: u32 = 0;
const GUESS_BITS: u32 = 20;

pub(super) struct Samples<'a> {
    pub text: Vec<u8>,
    pub names: Vec<&'a str>,
    pub nodes: usize,
    pub events: usize,
}

/// Stacks that read the same are one of these.
struct Stack<'a> {
    nodes: &'a [u32],
    /// How many frames it has in common with the one before.
    shared: usize,
}

/// `kept` has the place in the profile and the nodes of each stack that passed the filter.
pub(super) fn encode<'a>(
    view: &'a View,
    kept: &[(usize, &'a [u32])],
    mut marks: Vec<Mark>,
    clock: Clock,
) -> Samples<'a> {
    let mut bits = Bits::default();
    let (symbol_of, symbols) = symbols(view, kept);
    let stacks = order(kept, &symbol_of, view.profile.stacks.len(), &mut marks);

    let mut pairs: Map<(u32, u32), u32> = Map::default();
    for stack in &stacks {
        steps(stack, &symbol_of, |pair, _| *pairs.entry(pair).or_default() += 1);
    }
    pairs.sort_unstable_by_key(|&(caller, callee), &count| (caller, Reverse(count), callee));
    let names = write_symbols(view, &symbols, &mut pairs, &mut bits);

    let mut guesses = vec![0; 1 << GUESS_BITS];
    let (mut depth, mut nodes, mut later) = (0, 1, &marks[..]);
    for (index, stack) in stacks.iter().enumerate() {
        bits.number((depth - stack.shared) as u64, 3);
        steps(stack, &symbol_of, |pair, context| {
            let (place, guess) = (pairs[&pair], &mut guesses[context]);
            bits.flag(place != *guess);
            if place != *guess {
                bits.number(place.into(), 1);
                *guess = place;
            }
        });
        depth = stack.nodes.len();
        nodes += depth - stack.shared;
        let count = later.iter().take_while(|mark| mark.stack == index as u32).count();
        write_events(later.split_off(..count).unwrap_or_default(), clock, &mut bits);
    }
    Samples { text: bits.finish(), names, nodes, events: marks.len() }
}

/// Each node's symbol, and a node for each symbol after the root's, in the order of their names.
fn symbols(view: &View, kept: &[(usize, &[u32])]) -> (Vec<u32>, Vec<u32>) {
    let mut used = vec![false; view.labels.len()];
    kept.iter().flat_map(|stack| stack.1).for_each(|&node| used[node as usize] = true);
    let key = |&node: &u32| (view.ranks[node as usize], view.label(node).kind);
    let mut nodes: Vec<_> = (0..used.len() as u32).filter(|&node| used[node as usize]).collect();
    nodes.sort_unstable_by_key(key);
    let (mut symbol_of, mut symbols) = (vec![ROOT; used.len()], Vec::new());
    for same in nodes.chunk_by(|a, b| key(a) == key(b)) {
        symbols.push(same[0]);
        same.iter().for_each(|&node| symbol_of[node as usize] = symbols.len() as u32);
    }
    (symbol_of, symbols)
}

/// The distinct stacks in order. Leaves only their marks, by index in that order and then by time.
fn order<'a>(
    kept: &[(usize, &'a [u32])],
    symbol_of: &[u32],
    places: usize,
    marks: &mut Vec<Mark>,
) -> Vec<Stack<'a>> {
    let symbol = |node: &u32| symbol_of[*node as usize];
    let shared = |a: &[u32], b: &[u32]| {
        a.iter().zip(b).take_while(|(a, b)| a == b || symbol(a) == symbol(b)).count()
    };
    let mut sorted = kept.to_vec();
    sorted.sort_unstable_by(|(_, a), (_, b)| {
        let at = shared(a, b);
        a.get(at).map(symbol).cmp(&b.get(at).map(symbol))
    });
    let (mut stacks, mut index_of) = (Vec::<Stack>::new(), vec![None; places]);
    for (place, nodes) in sorted {
        let shared = stacks.last().map_or(0, |last| shared(last.nodes, nodes));
        if shared < nodes.len() {
            stacks.push(Stack { nodes, shared });
        }
        index_of[place] = Some(stacks.len() as u32 - 1);
    }
    marks.retain_mut(|mark| index_of[mark.stack as usize].map(|it| mark.stack = it).is_some());
    marks.sort_unstable_by_key(|mark| (mark.stack, mark.time));
    stacks
}

/// Calls `step` with each new pair of caller and callee, and a hash of the last three callers.
fn steps(stack: &Stack, symbol_of: &[u32], mut step: impl FnMut((u32, u32), usize)) {
    let symbol = |depth: usize| stack.nodes.get(depth).map_or(ROOT, |&it| symbol_of[it as usize]);
    for depth in stack.shared..=stack.nodes.len() {
        let callers = [1, 2, 3].map(|back| symbol(depth.wrapping_sub(back)));
        let hash = callers.iter().fold(0u32, |hash, it| (hash ^ it).wrapping_mul(0x9e37_79b1));
        step((callers[0], symbol(depth)), (hash >> (u32::BITS - GUESS_BITS)) as usize);
    }
}

/// Replaces each pair's count with its place among its caller's. Returns the names.
fn write_symbols<'a>(
    view: &'a View,
    symbols: &[u32],
    pairs: &mut Map<(u32, u32), u32>,
    bits: &mut Bits,
) -> Vec<&'a str> {
    let (mut names, mut ranks) = (vec!["all"], Set::default());
    let usual = (symbols.len() + 1).ilog2();
    bits.number(symbols.len() as u64 + 1, 0);
    let mut first = 0;
    for (symbol, node) in (0..).zip([None].into_iter().chain(symbols.iter().copied().map(Some))) {
        let is_new_name = node.is_some_and(|node| ranks.insert(view.ranks[node as usize]));
        names.extend(node.filter(|_| is_new_name).map(|node| view.label(node).name.as_str()));
        bits.flag(is_new_name);
        bits.number(node.map_or(FrameKind::Native, |node| view.label(node).kind) as u64, 2);
        let end = pairs.partition_point(|pair, _| pair.0 <= symbol);
        bits.number((end - first) as u64, 1);
        for (place, (pair, value)) in (0..).zip(&mut pairs[first..end]) {
            bits.number(pair.1.into(), usual);
            *value = place;
        }
        first = end;
    }
    names
}

/// One stack's events: the gaps between them and, unless each is one sample, values and spans.
fn write_events(marks: &[Mark], clock: Clock, bits: &mut Bits) {
    let weighted = marks.iter().any(|mark| mark.value != 1);
    bits.number(marks.len() as u64, 1);
    bits.flag(weighted);
    let usual = (clock.ticks / (marks.len() as u64 + 1)).max(1).ilog2();
    let (mut last_tick, mut last) = (0, (1, 0));
    for mark in marks {
        let tick = clock.tick_of(mark.time);
        bits.number(tick - last_tick, usual);
        last_tick = tick;
        if weighted {
            let end = mark.time.saturating_add_unsigned(u64::from(mark.span_millis) * MILLI);
            let this = (mark.value, clock.tick_of(end) - tick);
            bits.flag(this != last);
            if this != last {
                bits.number(this.0, 4);
                bits.number(this.1, 0);
                last = this;
            }
        }
    }
}
