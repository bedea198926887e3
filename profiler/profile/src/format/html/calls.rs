//! The call tree as numbers, children before their parent. `calls.js` reads it.

use std::io::{self, Write};

use crate::format::{Counter, Output, View};
use crate::{FrameKind, Set, Weight};

/// Stands in a node's kind when weights for several kinds follow.
const MIXED_KINDS: u64 = 7;

/// A tree node whose last stack has not been seen yet.
#[derive(Default)]
struct Open {
    node: u32,
    children: u64,
    /// Includes what children too narrow to keep had.
    own: Weight,
    whole: Weight,
    by_kind: [u64; FrameKind::ALL.len()],
}

/// Turns sorted stacks into tree nodes, holding only one path at a time.
pub(super) struct Tree<'a> {
    view: &'a View<'a>,
    counter: Counter,
    diff: bool,
    narrowest: u64,
    /// Starts with the root, `all`.
    path: Vec<Open>,
    /// The ranks of the names in use. A name's number in the page is its place here, plus one.
    ranks: Set<u32>,
    names: Vec<&'a str>,
    digits: Vec<u8>,
}

impl<'a> Tree<'a> {
    pub fn new(view: &'a View, output: &Output, diff: bool) -> Self {
        let counter = if diff { Counter::Total } else { output.counter };
        let whole: f64 = view.stacks.iter().map(|s| counter.of(s.1) as f64).sum();
        // Narrow calls can add up to a wide leaf, so a reversed graph is trimmed by the page.
        let share = if output.flame_graph.reverse { 0.0 } else { output.flame_graph.min_width };
        Self {
            view,
            counter,
            diff,
            narrowest: (whole * share / 100.0).ceil() as u64,
            path: vec![Open::default()],
            ranks: Set::default(),
            names: vec!["all"],
            digits: Vec::new(),
        }
    }

    /// Returns the names that the nodes refer to.
    pub fn write(mut self, out: &mut impl Write) -> io::Result<Vec<&'a str>> {
        let view = self.view;
        for &(stack, weight) in &view.stacks {
            if !self.diff && self.counter.of(weight) == 0 {
                continue;
            }
            let rank = |node: u32| view.ranks[node as usize];
            let pairs = self.path[1..].iter().zip(stack);
            let shared = pairs.take_while(|(open, node)| rank(open.node) == rank(**node)).count();
            self.close_to(shared + 1);
            self.add(stack, weight);
            out.write_all(&self.digits)?;
            self.digits.clear();
        }
        self.close_to(1);
        let root = self.path.remove(0);
        self.emit(&root, 0, FrameKind::Native);
        out.write_all(&self.digits)?;
        Ok(self.names)
    }

    fn add(&mut self, stack: &[u32], weight: Weight) {
        let new = stack[self.path.len() - 1..].iter();
        self.path.extend(new.map(|&node| Open { node, ..Open::default() }));
        for (open, &node) in self.path[1..].iter_mut().zip(stack) {
            let sum = &mut open.by_kind[self.view.label(node).kind as usize];
            *sum = sum.saturating_add(self.counter.of(weight));
        }
        let leaf = &mut self.path[stack.len()];
        leaf.own += weight;
        leaf.whole += weight;
    }

    fn close_to(&mut self, length: usize) {
        for depth in (length..self.path.len()).rev() {
            let open = self.path.remove(depth);
            let parent = &mut self.path[depth - 1];
            parent.whole += open.whole;
            if self.counter.of(open.whole) < self.narrowest {
                parent.own += open.whole;
                continue;
            }
            parent.children += 1;
            let label = self.view.label(open.node);
            let (name, is_new) = self.ranks.insert_full(self.view.ranks[open.node as usize]);
            self.names.extend(is_new.then_some(label.name.as_str()));
            self.emit(&open, name as u64 + 1, label.kind);
        }
    }

    fn emit(&mut self, open: &Open, name: u64, first_kind: FrameKind) {
        self.number(name);
        self.number(open.children);
        self.number(self.counter.of(open.own));
        if self.diff {
            self.number(open.own.samples);
        }
        if open.by_kind.iter().filter(|&&weight| weight > 0).count() > 1 {
            self.number(MIXED_KINDS);
            open.by_kind.iter().for_each(|&weight| self.number(weight));
        } else {
            let only = open.by_kind.iter().position(|&weight| weight > 0);
            self.number(only.unwrap_or(first_kind as usize) as u64);
        }
    }

    /// Five bits to a character, lowest first. None of `?` to `~` can end the element.
    fn number(&mut self, mut value: u64) {
        const MORE: u8 = 32;
        while value >= 32 {
            self.digits.push(b'?' + MORE + (value % 32) as u8);
            value /= 32;
        }
        self.digits.push(b'?' + value as u8);
    }
}
