//! Real classes are verified by real JVMs, in the agent's tests. These are damaged ones.

use tierone_classfile::{Class, Error, Probes, Receiver, helper};

const RECEIVER: Receiver = Receiver { class: "Probe", session: 7 };
const BOTH: Probes = Probes { counts: true, threshold: Some(5) };

fn rewrite(bytes: &[u8], probes: Probes) -> Result<Option<Vec<u8>>, Error> {
    Ok(Class::parse(bytes)?.rewrite(RECEIVER, |_| probes).bytes)
}

/// Its own probes give it handlers and full frames.
fn sample() -> Vec<u8> {
    let once = |bytes: Vec<u8>, _| rewrite(&bytes, BOTH).unwrap().unwrap();
    (0..3).fold(helper::receiver("Sample").unwrap(), once)
}

#[test]
fn a_class_without_wanted_methods_stays() {
    assert_eq!(rewrite(&sample(), Probes::default()), Ok(None));
}

#[test]
fn a_class_that_ends_early_is_refused() {
    let bytes = sample();
    // The last two bytes count the class's attributes, which are passed on unread.
    for length in 0..bytes.len() - 2 {
        assert_eq!(rewrite(&bytes[..length], BOTH), Err(Error::Malformed), "{length}");
    }
}

#[test]
fn damage_never_panics_and_what_is_written_can_be_read() {
    let (original, mut random, mut written) = (sample(), fastrand::Rng::with_seed(1), 0);
    for _ in 0..5000 {
        let mut bytes = original.clone();
        for _ in 0..random.u8(1..4) {
            let choices = [0, 0xff, random.u8(..), random.u8(153..202)];
            bytes[random.usize(..original.len())] = choices[random.usize(..choices.len())];
        }
        if let Ok(Some(rewritten)) = rewrite(&bytes, BOTH) {
            assert!(Class::parse(&rewritten).is_ok(), "{bytes:?}");
            written += 1;
        }
    }
    assert!((500..4500).contains(&written), "{written}");
}

#[test]
fn a_full_pool_leaves_the_methods_alone() {
    let mut bytes = helper::receiver("Sample").unwrap();
    let count = u16::from_be_bytes([bytes[8], bytes[9]]);
    // The class's flags follow the last constant.
    let end = bytes.windows(19).position(|it| it.starts_with(b"java/lang/Object")).unwrap() + 19;
    bytes.splice(end..end, [3, 0, 0, 0, 0].repeat((u16::MAX - count).into()));
    bytes[8..10].fill(0xff);
    let class = Class::parse(&bytes).unwrap();
    let rewritten = class.rewrite(RECEIVER, |_| BOTH);
    let left: Vec<_> = rewritten.left_alone.iter().map(|it| (it.0.to_string(), it.1)).collect();
    assert_eq!(left, [("Sample.ends(JJI)V".into(), Error::PoolFull)]);
    assert_eq!(rewritten.bytes, None);
}
