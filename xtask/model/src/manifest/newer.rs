//! Keeps what a newer Tierone wrote into a JSON file, when this one reads and rewrites it.
//!
//! It compares three forms of the file: as it was `stored`, as it was `understood`, which is what
//! writing it straight back would give, and as it is to be `written`.

use serde_json::Value;

/// `written`, with the keys and the words that reading lost.
pub fn restore(written: Value, understood: &Value, stored: &Value) -> Value {
    match (written, understood, stored) {
        (Value::Object(mut written), Value::Object(understood), Value::Object(stored)) => {
            for (key, stored) in stored {
                let value = match (written.remove(key), understood.get(key)) {
                    (Some(value), Some(understood)) => restore(value, understood, stored),
                    (Some(value), None) => value,
                    (None, None) => stored.clone(),
                    (None, Some(_)) => continue,
                };
                written.insert(key.clone(), value);
            }
            Value::Object(written)
        }
        // No list of records is reordered or shortened once it is stored.
        (Value::Array(written), Value::Array(understood), Value::Array(stored))
            if written.len() == stored.len() =>
        {
            let forms = written.into_iter().zip(understood).zip(stored);
            forms.map(|((value, understood), stored)| restore(value, understood, stored)).collect()
        }
        (written, ..) if written == *understood => stored.clone(),
        (written, ..) => written,
    }
}

/// The keys that reading lost, as in `checks.retries`, with their values.
pub fn lost_keys<'a>(understood: &Value, stored: &'a Value) -> Vec<(String, &'a Value)> {
    match (understood, stored) {
        (Value::Object(understood), Value::Object(stored)) => {
            let below = |(key, value): (&String, &'a Value)| match understood.get(key) {
                None if says_nothing(value) => Vec::new(),
                None => vec![(key.clone(), value)],
                Some(known) => Vec::from_iter(
                    lost_keys(known, value).into_iter().map(|it| (format!("{key}.{}", it.0), it.1)),
                ),
            };
            stored.iter().flat_map(below).collect()
        }
        (Value::Array(understood), Value::Array(stored)) => {
            understood.iter().zip(stored).flat_map(|(known, it)| lost_keys(known, it)).collect()
        }
        _ => Vec::new(),
    }
}

/// A known key with such a value is not written back either.
fn says_nothing(value: &Value) -> bool {
    value.is_null() || *value == false || value.as_array().is_some_and(Vec::is_empty)
}
