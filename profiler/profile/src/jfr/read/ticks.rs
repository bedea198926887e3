//! When an event happened. A wall clock event stands for several samples, evenly spaced.

/// Times are nanoseconds since the epoch.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Ticks {
    pub first: i64,
    pub last: i64,
    pub count: u64,
}

impl Ticks {
    pub fn new(first: i64, span: i64, count: u64) -> Self {
        let span = if count > 1 { span.max(0) } else { 0 };
        Self { first, last: first.saturating_add(span), count }
    }

    /// Those from `from` to `to`, both included.
    #[inline]
    pub fn within(self, (from, to): (i64, i64)) -> Option<Self> {
        if from <= self.first && self.last <= to {
            return Some(self);
        }
        if self.last < from || to < self.first {
            return None;
        }
        let (start, end) = (self.count_before(from), self.count_before(to.saturating_add(1)));
        (start < end).then(|| Self {
            first: self.time(start),
            last: self.time(end - 1),
            count: end - start,
        })
    }

    fn span(self) -> u128 {
        self.last.abs_diff(self.first).into()
    }

    fn time(self, index: u64) -> i64 {
        let offset = self.span() * u128::from(index) / u128::from(self.count - 1);
        self.first.saturating_add_unsigned(offset as u64)
    }

    fn count_before(self, time: i64) -> u64 {
        if time > self.last {
            return self.count;
        }
        let offset = u128::from(time.max(self.first).abs_diff(self.first));
        (offset * u128::from(self.count - 1)).div_ceil(self.span()) as u64
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_window_keeps_exactly_the_ticks_inside_it() {
        let mut random = fastrand::Rng::with_seed(5);
        for _ in 0..5000 {
            let (first, span, count) = (random.i64(-50..50), random.i64(0..99), random.i64(1..20));
            let window = (random.i64(-60..100), random.i64(-60..160));
            let inside: Vec<_> = (0..count)
                .map(|index| first + span * index / (count - 1).max(1))
                .filter(|time| (window.0..=window.1).contains(time))
                .collect();
            let expected = (inside.first().zip(inside.last())).map(|(&first, &last)| Ticks {
                first,
                last,
                count: inside.len() as u64,
            });
            assert_eq!(Ticks::new(first, span, count as u64).within(window), expected);
        }
    }
}
