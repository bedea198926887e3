//! OpenTelemetry's `ProfilesData` (`v1development`), which is also the body of an export request.
//! A file has one profile, in which a thread's name becomes an attribute.

mod dictionary;
mod period;

use std::io::{self, Write};

use dictionary::{Dictionary, text};
pub use period::{Loss, MAX_OBSERVATIONS, Observation, Period, Resource, ResourceId, StackId};

use super::protobuf::Message;
use super::{Counter, View};

pub(super) fn write(view: &View, counter: Counter, out: &mut impl Write) -> io::Result<()> {
    let new = Message::default;
    let mut dictionary = Dictionary::new(view);
    let (start, duration) = dictionary.tables.times();
    let mut profile = new().message(1, dictionary.tables.sample_type(counter));
    profile = profile.fixed(3, start).int(4, duration);

    for &(stack, weight) in view.stacks.iter().filter(|stack| counter.of(stack.1) > 0) {
        let (thread, stack) = dictionary.stack(stack);
        let mut sample = new().int(1, stack);
        if let Some(thread) = thread.filter(|thread| !thread.name.is_empty()) {
            sample = sample.packed(2, [dictionary.attribute("thread.name", text(&thread.name))]);
        }
        profile = profile.message(2, sample.packed(4, [counter.of(weight)]));
    }

    let resource = new().message(2, dictionary::scope().message(2, profile));
    out.write_all(&new().message(1, resource).message(2, dictionary.finish()).0)
}
