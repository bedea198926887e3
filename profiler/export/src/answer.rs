//! What a collector's answer means, by the rules of OTLP/HTTP.

use std::time::Duration;

/// Of the collector's own words in a message.
const MAX_REASON_LETTERS: usize = 200;

#[derive(Debug)]
pub(crate) struct Answer {
    status: u16,
    retry_after: Option<Duration>,
    body: Vec<u8>,
    /// Whether no more of it is to come. Without a length, only hanging up says so.
    pub is_whole: bool,
}

#[derive(Debug, PartialEq, Eq)]
pub(crate) enum Verdict {
    Accepted,
    /// Another try may succeed, though not before this time.
    Later(String, Duration),
    Refused(String),
}

impl Answer {
    /// `None` until the head is there, and for what is not HTTP.
    pub fn parse(mut bytes: &[u8]) -> Option<Self> {
        let (status, head, body) = loop {
            let (head, body) = split(bytes, b"\r\n\r\n")?;
            let head = String::from_utf8_lossy(head).to_ascii_lowercase();
            match head.strip_prefix("http/1.")?.split_whitespace().nth(1)?.parse().ok()? {
                100..200 => bytes = body,
                status => break (status, head, body),
            }
        };
        let header = |name: &str| {
            head.lines().find_map(|line| Some(line.strip_prefix(name)?.strip_prefix(':')?.trim()))
        };
        let number = |name| header(name)?.parse::<u64>().ok();
        let (body, is_whole) = match header("transfer-encoding") {
            Some("chunked") => join_chunks(body),
            _ => (body.into(), number("content-length").is_some_and(|it| body.len() as u64 >= it)),
        };
        let retry_after = number("retry-after").map(Duration::from_secs);
        Some(Self { status, retry_after, body, is_whole })
    }

    pub fn verdict(&self) -> Verdict {
        // Both `Status` and `ExportProfilesPartialSuccess` have their words in field 2.
        let says = |message: &[u8]| field(message, 2).map_or(String::new(), |it| quoted(it.1));
        let problem = format!("it answered with status {}{}", self.status, says(&self.body));
        match self.status {
            200..300 => match field(&self.body, 1).map(|it| it.1) {
                Some(partial) if field(partial, 1).is_some_and(|rejected| rejected.0 > 0) => {
                    Verdict::Refused(format!("it rejected samples{}", says(partial)))
                }
                _ => Verdict::Accepted,
            },
            429 | 502..=504 => Verdict::Later(problem, self.retry_after.unwrap_or_default()),
            404 => Verdict::Refused(format!(
                "{problem}. A collector needs a pipeline for profiles, and \
                 --feature-gates=service.profilesSupport"
            )),
            _ => Verdict::Refused(problem),
        }
    }
}

fn split<'a>(bytes: &'a [u8], mark: &[u8]) -> Option<(&'a [u8], &'a [u8])> {
    let at = bytes.windows(mark.len()).position(|it| it == mark)?;
    Some((&bytes[..at], &bytes[at + mark.len()..]))
}

/// Also says whether the last chunk has come.
fn join_chunks(mut bytes: &[u8]) -> (Vec<u8>, bool) {
    let mut next = || {
        let (size, rest) = split(bytes, b"\r\n")?;
        let size = usize::from_str_radix(str::from_utf8(size).ok()?, 16).ok()?;
        let (chunk, rest) = rest.split_at_checked(size)?;
        bytes = rest.strip_prefix(b"\r\n")?;
        Some(chunk)
    };
    let mut body = Vec::new();
    loop {
        match next() {
            Some([]) => return (body, true),
            Some(chunk) => body.extend(chunk),
            None => return (body, false),
        }
    }
}

/// A protobuf field's number or its bytes, in a message that has no other kinds.
fn field(mut message: &[u8], wanted: u64) -> Option<(u64, &[u8])> {
    loop {
        let (key, value) = (varint(&mut message)?, varint(&mut message)?);
        let bytes = match key & 7 {
            0 => &[],
            2 => message.split_off(..usize::try_from(value).ok()?)?,
            _ => return None,
        };
        if key >> 3 == wanted {
            return Some((value, bytes));
        }
    }
}

fn varint(bytes: &mut &[u8]) -> Option<u64> {
    let last = bytes.iter().take(10).position(|byte| *byte < 0x80)?;
    Some(bytes.split_off(..=last)?.iter().rfold(0, |all, byte| all << 7 | u64::from(byte & 0x7f)))
}

/// The words go into a log, where they must not start a line of their own.
fn quoted(words: &[u8]) -> String {
    let words = String::from_utf8_lossy(words);
    format!(" ({:?})", String::from_iter(words.chars().take(MAX_REASON_LETTERS)))
}

#[cfg(test)]
mod tests {
    use super::*;

    const ANSWERS: [&[u8]; 5] = [
        b"HTTP/1.1 200 OK\r\nContent-Length: 2\r\n\r\n\x0a\x00",
        b"HTTP/1.1 100 Continue\r\n\r\nHTTP/1.0 202\r\ncontent-length:0\r\n\r\n",
        b"HTTP/1.1 503 No\r\nRetry-After: 7\r\nContent-Length: 7\r\n\r\n\x08\x0e\x12\x03a\nb",
        b"HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\n3\r\n\x0a\x05\x08\r\n4\r\n\x01\x12\x01x\r\n0\r\n\r\n",
        b"HTTP/1.1 301 Moved\r\nContent-Length: 6\r\n\r\n<html>",
    ];

    #[test]
    fn each_answer_has_its_verdict_and_is_whole_only_at_its_end() {
        let verdicts = [
            Verdict::Accepted,
            Verdict::Accepted,
            Verdict::Later(
                r#"it answered with status 503 ("a\nb")"#.into(),
                Duration::from_secs(7),
            ),
            Verdict::Refused(r#"it rejected samples ("x")"#.into()),
            Verdict::Refused("it answered with status 301".into()),
        ];
        for (bytes, verdict) in ANSWERS.into_iter().zip(verdicts) {
            let is_whole =
                |end: &usize| Answer::parse(&bytes[..*end]).is_some_and(|it| it.is_whole);
            assert_eq!((0..=bytes.len()).find(is_whole), Some(bytes.len()));
            assert_eq!(Answer::parse(bytes).unwrap().verdict(), verdict);
        }
    }

    #[test]
    fn a_damaged_answer_gives_one_line_or_nothing() {
        let (mut random, mut parsed) = (fastrand::Rng::with_seed(5), 0);
        for _ in 0..20_000 {
            let mut bytes = ANSWERS[random.usize(..ANSWERS.len())].to_vec();
            for _ in 0..random.usize(1..4) {
                let at = random.usize(..bytes.len());
                bytes[at] = random.u8(..);
            }
            if let Some(Verdict::Later(text, _) | Verdict::Refused(text)) =
                Answer::parse(&bytes).map(|it| it.verdict())
            {
                assert!(!text.contains(char::is_control), "{text:?}");
                parsed += 1;
            }
        }
        assert!(parsed > 1000);
    }
}
