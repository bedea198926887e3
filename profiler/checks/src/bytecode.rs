//! Reads the output of `javap -c -l -p`.

use std::collections::{HashMap, HashSet};

/// All the methods of one name in one class.
#[derive(Default)]
pub struct Method {
    pub is_static: bool,
    pub is_native: bool,
    pub lines: HashSet<u32>,
    /// The line of each invocation, and the name that it invokes.
    pub calls: HashSet<(u32, String)>,
}

/// By `Class.name`.
pub fn parse(listing: &str) -> HashMap<String, Method> {
    let mut methods: HashMap<String, Method> = HashMap::new();
    let (mut class, mut lines) = ("", listing.lines().peekable());
    while let Some(head) = lines.next() {
        if !head.starts_with(' ') {
            let words = head.split([' ', '<']);
            class = words
                .skip_while(|word| !["class", "interface"].contains(word))
                .nth(1)
                .unwrap_or(class);
            continue;
        }
        let body = Vec::from_iter(std::iter::from_fn(|| lines.next_if(|it| it.starts_with("   "))));
        let name = match head.split_once('(').and_then(|(start, _)| start.rsplit(' ').next()) {
            Some(name) if name == class => "<init>",
            Some(name) => name,
            None if head.ends_with("{};") => "<clinit>",
            None => continue,
        };
        let method = methods.entry(format!("{}.{name}", class.replace('.', "/"))).or_default();
        method.is_static = head.contains(" static ");
        method.is_native = head.contains(" native ");
        let starts = Vec::from_iter(body.iter().filter_map(|it| line_start(it)));
        method.lines.extend(starts.iter().map(|&(_, line)| line));
        for (bci, invoked) in body.iter().filter_map(|it| invocation(it)) {
            let line = starts.iter().filter(|&&(start, _)| start <= bci).max();
            method.calls.extend(line.map(|&(_, line)| (line, invoked)));
        }
    }
    methods
}

/// `line 12: 4` gives the bytecode index and the line.
fn line_start(text: &str) -> Option<(u32, u32)> {
    let (line, bci) = text.trim().strip_prefix("line ")?.split_once(": ")?;
    Some((bci.parse().ok()?, line.parse().ok()?))
}

/// `3: invokestatic #7 // Method a/B.jump:()V` gives the bytecode index and `jump`.
fn invocation(text: &str) -> Option<(u32, String)> {
    let (bci, rest) = text.trim().split_once(": invoke")?;
    let name = rest.split_once("Method ")?.1.split(':').next()?.rsplit('.').next()?;
    Some((bci.parse().ok()?, name.replace('"', "")))
}
