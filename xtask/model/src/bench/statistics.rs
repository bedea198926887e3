//! The median of repeated measurements, and where the true one lies.

/// With fewer, even the least and the greatest enclose the median less than 95% of the time.
pub const FEWEST_REPEATS: u32 = 6;

/// Made of order statistics, so it assumes no distribution and outliers do not widen it.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Interval {
    pub low: f64,
    pub median: f64,
    pub high: f64,
}

impl Interval {
    /// At least 95%. There are from 1 to 1,000 `samples`.
    pub fn of(samples: &[f64]) -> Interval {
        let mut sorted = samples.to_vec();
        sorted.sort_by(f64::total_cmp);
        let count = sorted.len();
        // How many samples lie below the true median is binomial.
        let (mut left_out, mut exactly) = (0, 0.5f64.powi(count as i32));
        let mut at_most = exactly;
        loop {
            exactly *= (count - left_out) as f64 / (left_out + 1) as f64;
            at_most += exactly;
            if at_most > 0.025 {
                break;
            }
            left_out += 1;
        }
        let median = f64::midpoint(sorted[(count - 1) / 2], sorted[count / 2]);
        Interval { low: sorted[left_out], median, high: sorted[count - 1 - left_out] }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn it_encloses_the_median_of_a_skewed_distribution_as_often_as_it_says() {
        let mut random = fastrand::Rng::with_seed(1);
        for count in [FEWEST_REPEATS, 10, 31, 200] {
            let encloses = |_: &u32| {
                let it = Interval::of(&Vec::from_iter((0..count).map(|_| -random.f64().ln())));
                (it.low..=it.high).contains(&2f64.ln())
            };
            let hits = (0..1000).filter(encloses).count();
            assert!((940..=990).contains(&hits), "{count} samples: {hits}");
        }
        assert_eq!(Interval::of(&[3.0, 1.0]), Interval { low: 1.0, median: 2.0, high: 3.0 });
    }
}
