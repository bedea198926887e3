//! Names methods: `CLASS.METHOD`, and perhaps a descriptor. `*` stands for any text in each part.

use std::str::FromStr;

/// The parts are in modified UTF-8, like the names that they are held against.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Pattern {
    class: Vec<u8>,
    name: Vec<u8>,
    descriptor: Vec<u8>,
}

impl FromStr for Pattern {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let (path, descriptor) = text.split_at(text.find('(').unwrap_or(text.len()));
        let parts =
            path.rsplit_once('.').filter(|(class, name)| !class.is_empty() && !name.is_empty());
        let (class, name) = parts.ok_or("expected CLASS.METHOD, as in java.util.HashMap.resize")?;
        if !descriptor.is_empty() && !descriptor.contains('*') && !is_descriptor(descriptor) {
            return Err("expected the JVM's form of a signature, as in (ILjava/lang/String;)V");
        }
        let any_result = if descriptor.is_empty() || descriptor.ends_with(')') { "*" } else { "" };
        Ok(Self {
            class: encode(class),
            name: encode(name),
            descriptor: encode(&format!("{descriptor}{any_result}")),
        })
    }
}

impl Pattern {
    /// `class` is such as `java/util/HashMap`.
    pub fn matches_class(&self, class: &[u8]) -> bool {
        matches(&self.class, class)
    }

    pub fn matches_member(&self, name: &[u8], descriptor: &[u8]) -> bool {
        matches(&self.name, name) && matches(&self.descriptor, descriptor)
    }

    /// Whether it names one method of one class, with or without its overloads.
    pub fn is_exact(&self) -> bool {
        !self.class.contains(&b'*') && !self.name.contains(&b'*')
    }
}

/// Loosely: it is meant to catch a signature written as in Java.
fn is_descriptor(text: &str) -> bool {
    let mut rest = text;
    while let Some((before, class)) = rest.split_once('L') {
        match class.split_once(';') {
            Some((_, after)) if is_primitives(before) => rest = after,
            _ => return false,
        }
    }
    is_primitives(rest) && text.contains(')')
}

fn is_primitives(text: &str) -> bool {
    text.chars().all(|it| "()[BCDFIJSVZ".contains(it))
}

/// Each UTF-16 unit is encoded by itself, and dots become slashes.
fn encode(text: &str) -> Vec<u8> {
    let mut bytes = Vec::new();
    for unit in text.replace('.', "/").encode_utf16() {
        let tail = |shift: u16| 0x80 | (unit >> shift & 0x3f) as u8;
        match unit {
            1..0x80 => bytes.push(unit as u8),
            0 | 0x80..0x800 => bytes.extend([0xc0 | (unit >> 6) as u8, tail(0)]),
            _ => bytes.extend([0xe0 | (unit >> 12) as u8, tail(6), tail(0)]),
        }
    }
    bytes
}

fn matches(pattern: &[u8], text: &[u8]) -> bool {
    let mut parts = pattern.split(|it| *it == b'*');
    let Some(mut rest) = parts.next().and_then(|first| text.strip_prefix(first)) else {
        return false;
    };
    let Some(last) = parts.next_back() else { return rest.is_empty() };
    for part in parts.filter(|it| !it.is_empty()) {
        match rest.windows(part.len()).position(|it| it == part) {
            Some(at) => rest = &rest[at + part.len()..],
            None => return false,
        }
    }
    rest.ends_with(last)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_part_matches_by_itself() {
        let accepts = |text: &str| {
            let pattern: Pattern = text.parse().unwrap();
            pattern.matches_class(b"a/b/Cd") && pattern.matches_member(b"<init>", b"(ILa/L;)V")
        };
        let wanted = "*.* a.b.Cd.<init> a/b/Cd.* a.*.<in* *C*.*i*i* a.b.Cd.*(ILa.L;) *.*(I*)V";
        assert_eq!(wanted.split(' ').find(|it| !accepts(it)), None);
        let unwanted = "a.b.C.* b.Cd.* a.b.* *.init *.*() *.*(ILa/L;)I a.b.Cd*d.*";
        assert_eq!(unwanted.split(' ').find(|it| accepts(it)), None);
    }

    #[test]
    fn what_names_no_method_is_refused() {
        for text in ["", "run", "a.", ".b", "(a.b)", "a.b(", "a.b(int)", "a.b(Ljava/lang/String)V"]
        {
            assert!(text.parse::<Pattern>().is_err(), "{text}");
        }
    }

    #[test]
    fn names_are_encoded_as_in_a_class_file() {
        assert_eq!(encode("a😀é\0"), b"a\xed\xa0\xbd\xed\xb8\x80\xc3\xa9\xc0\x80");
    }

    #[test]
    fn wildcards_agree_with_trying_every_split() {
        fn slowly(pattern: &[u8], text: &[u8]) -> bool {
            match pattern {
                [] => text.is_empty(),
                [b'*', rest @ ..] => (0..=text.len()).any(|at| slowly(rest, &text[at..])),
                [first, rest @ ..] => text.first() == Some(first) && slowly(rest, &text[1..]),
            }
        }
        let mut random = fastrand::Rng::with_seed(1);
        let mut word = |letters: &[u8]| -> Vec<u8> {
            (0..random.u8(..7)).map(|_| letters[random.usize(..letters.len())]).collect()
        };
        for _ in 0..20_000 {
            let (pattern, text) = (word(b"ab*"), word(b"ab"));
            assert_eq!(matches(&pattern, &text), slowly(&pattern, &text), "{pattern:?} {text:?}");
        }
    }
}
