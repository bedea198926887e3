//! A profile with its frames named and its stacks filtered, merged and sorted.

use std::cmp::Ordering;

use super::{Filter, Pattern};
use crate::naming::Label;
use crate::{Methods, Profile, Style, Weight};

/// Borrows the profile's stacks, so that a large one is never held twice.
pub(super) struct View<'a> {
    pub profile: &'a Profile,
    /// By node.
    pub labels: Vec<Label>,
    /// By node: its place in the order of names. Nodes that read the same share one.
    pub ranks: Vec<u32>,
    /// Nodes from the root, in the order of their names.
    pub stacks: Vec<(&'a [u32], Weight)>,
}

impl<'a> View<'a> {
    pub fn new(profile: &'a Profile, methods: &Methods, style: Style, filter: &Filter) -> Self {
        let mut view = Self::named(profile, methods, style);
        let weighed = |(place, stack)| (stack, profile.stacks[place]);
        view.stacks = view.kept(filter).into_iter().map(weighed).collect();
        view.stacks.sort_unstable_by(|a, b| compare(&view.ranks, a.0, b.0));
        view
    }

    /// Only the names. It has no stacks.
    pub fn named(profile: &'a Profile, methods: &Methods, style: Style) -> Self {
        let labels: Vec<_> =
            (profile.nodes.iter()).map(|node| style.label(node, methods)).collect();
        Self { profile, ranks: ranks(&labels), labels, stacks: Vec::new() }
    }

    /// What `filter` leaves of the profile's stacks, each with its place there.
    pub fn kept(&self, filter: &Filter) -> Vec<(usize, &'a [u32])> {
        let included = matching(&self.labels, &filter.include);
        let excluded = matching(&self.labels, &filter.exclude);
        let any = |stack: &[u32], hits: &[bool]| stack.iter().any(|&node| hits[node as usize]);
        (self.profile.stacks.keys().enumerate())
            .filter(|(_, stack)| stack.len() > filter.skip)
            .filter(|(_, stack)| filter.include.is_empty() || any(stack, &included))
            .filter(|(_, stack)| filter.exclude.is_empty() || !any(stack, &excluded))
            .map(|(place, stack)| (place, &stack[filter.skip..]))
            .collect()
    }

    pub fn label(&self, node: u32) -> &Label {
        &self.labels[node as usize]
    }

    /// The stacks, with those that read the same summed.
    pub fn merged(&self) -> impl Iterator<Item = (&'a [u32], Weight)> {
        self.stacks.chunk_by(|a, b| compare(&self.ranks, a.0, b.0).is_eq()).map(|same| {
            let mut sum = Weight::default();
            same.iter().for_each(|(_, weight)| sum += *weight);
            (same[0].0, sum)
        })
    }
}

fn matching(labels: &[Label], patterns: &[Pattern]) -> Vec<bool> {
    let hit = |name: &str| patterns.iter().any(|pattern| pattern.matches(name));
    let suffixed = |label: &Label| hit(&[&label.name, label.suffix].concat());
    (labels.iter())
        .map(|label| hit(&label.name) || (!label.suffix.is_empty() && suffixed(label)))
        .collect()
}

fn ranks(labels: &[Label]) -> Vec<u32> {
    let text = |node: &usize| (&labels[*node].name, labels[*node].suffix);
    let mut order: Vec<_> = (0..labels.len()).collect();
    order.sort_unstable_by_key(text);
    let mut ranks = vec![0; labels.len()];
    for (rank, same) in order.chunk_by(|a, b| text(a) == text(b)).enumerate() {
        same.iter().for_each(|&node| ranks[node] = rank as u32);
    }
    ranks
}

fn compare(ranks: &[u32], a: &[u32], b: &[u32]) -> Ordering {
    (a.iter().zip(b))
        .filter(|(a, b)| a != b)
        .map(|(&a, &b)| ranks[a as usize].cmp(&ranks[b as usize]))
        .find(|order| order.is_ne())
        .unwrap_or(a.len().cmp(&b.len()))
}
