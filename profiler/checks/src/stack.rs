//! Collapsed stacks, as `jfrconv --threads --lines` writes them.

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    Java,
    Inlined,
    /// C code, a stub or the kernel.
    Native,
    /// Such as `[break_compiled]`.
    Mark,
}

#[derive(Clone, Copy, Debug)]
pub struct Frame<'a> {
    pub name: &'a str,
    pub line: Option<u32>,
    pub kind: Kind,
}

#[derive(Clone, Debug)]
pub struct Stack<'a> {
    pub thread: &'a str,
    /// The outermost first.
    pub frames: Vec<Frame<'a>>,
    pub count: u64,
}

impl<'a> Frame<'a> {
    pub fn parse(text: &'a str) -> Frame<'a> {
        let (text, kind) = match text.rsplit_once("_[") {
            Some((text, "0]" | "1]" | "j]")) => (text, Kind::Java),
            Some((text, "i]")) => (text, Kind::Inlined),
            _ if text == "[vdso]" || text.ends_with("_[k]") => (text, Kind::Native),
            _ if text.starts_with('[') => (text, Kind::Mark),
            _ => (text, Kind::Native),
        };
        let placed =
            text.rsplit_once(':').and_then(|(name, line)| Some((name, line.parse().ok()?)));
        Frame { name: placed.map_or(text, |it| it.0), line: placed.map(|it| it.1), kind }
    }

    pub fn is_java(&self) -> bool {
        matches!(self.kind, Kind::Java | Kind::Inlined)
    }
}

pub fn parse(collapsed: &str) -> impl Iterator<Item = Stack<'_>> {
    collapsed.lines().filter_map(|line| {
        let (stack, count) = line.rsplit_once(' ')?;
        let mut parts = stack.split(';');
        Some(Stack {
            thread: parts.next()?,
            frames: parts.map(Frame::parse).collect(),
            count: count.parse().ok()?,
        })
    })
}

pub fn spell(frames: &[Frame]) -> String {
    let spell = |frame: &Frame| {
        frame.line.map_or(frame.name.into(), |line| format!("{}:{line}", frame.name))
    };
    Vec::from_iter(frames.iter().map(spell)).join(";")
}
