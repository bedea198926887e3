//! The distribution of some transactions' latencies, in nanoseconds.

use super::histogram::Histogram;

#[derive(Clone, Debug, Default)]
pub struct Latency {
    count: u64,
    min: u64,
    max: u64,
    sum: u128,
    sum_of_squares: u128,
    histogram: Option<Histogram>,
}

/// All zero when nothing was recorded.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Figures {
    pub min: u64,
    pub max: u64,
    pub mean: u64,
    pub deviation: u64,
    pub percentiles: Box<[u64]>,
}

impl Latency {
    pub fn new(histogram: Option<Histogram>) -> Latency {
        Latency { histogram, min: u64::MAX, ..Latency::default() }
    }

    #[inline]
    pub fn record(&mut self, latency: u64) {
        self.count += 1;
        self.min = self.min.min(latency);
        self.max = self.max.max(latency);
        self.sum += u128::from(latency);
        self.sum_of_squares += u128::from(latency).pow(2);
        if let Some(histogram) = &mut self.histogram {
            histogram.record(latency);
        }
    }

    /// Counts requests that were still waiting when the test ended, at their wait so far. That is
    /// less than their latency would have been, so it says something only if it is above `usual`.
    pub fn record_unfinished(&mut self, wait: u64, count: u64, usual: u64) {
        if wait <= usual || count == 0 {
            return;
        }
        self.count += count;
        self.min = self.min.min(wait);
        self.max = self.max.max(wait);
        self.sum += u128::from(wait) * u128::from(count);
        self.sum_of_squares += u128::from(wait).pow(2) * u128::from(count);
        self.histogram.iter_mut().for_each(|histogram| histogram.record_many(wait, count));
    }

    pub fn mean(&self) -> u64 {
        (self.sum / u128::from(self.count.max(1))) as u64
    }

    pub fn merge(&mut self, other: &Latency) {
        self.count += other.count;
        self.min = self.min.min(other.min);
        self.max = self.max.max(other.max);
        self.sum += other.sum;
        self.sum_of_squares += other.sum_of_squares;
        if let Some(histogram) = &other.histogram {
            self.histogram.get_or_insert_default().merge(histogram);
        }
    }

    pub fn clear(&mut self) {
        self.histogram.iter_mut().for_each(Histogram::clear);
        *self = Latency::new(self.histogram.take());
    }

    pub fn figures(&self, percentiles: &[f64]) -> Figures {
        if self.count == 0 {
            return Figures {
                percentiles: vec![0; percentiles.len()].into(),
                ..Figures::default()
            };
        }
        let mean = self.sum as f64 / self.count as f64;
        let variance = self.sum_of_squares as f64 / self.count as f64 - mean * mean;
        Figures {
            min: self.min,
            max: self.max,
            mean: mean.round() as u64,
            deviation: variance.max(0.0).sqrt().round() as u64,
            percentiles: percentiles.iter().map(|&percent| self.percentile(percent)).collect(),
        }
    }

    fn percentile(&self, percent: f64) -> u64 {
        // In whole numbers, since 99.9% of 1000 is just over 999 in floating point.
        let billionths = (percent * 1e7).round() as u128;
        match (billionths * u128::from(self.count)).div_ceil(1_000_000_000) as u64 {
            rank if rank >= self.count => self.max,
            0 => self.min,
            rank => {
                let value = self.histogram.as_ref().and_then(|histogram| histogram.value_at(rank));
                value.unwrap_or(self.max).clamp(self.min, self.max)
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn of(values: &[u64]) -> Latency {
        let mut latency = Latency::new(Some(Histogram::default()));
        values.iter().for_each(|&value| latency.record(value));
        latency
    }

    #[test]
    fn none_and_one_have_plain_figures() {
        assert_eq!(
            of(&[]).figures(&[50.0]),
            Figures { percentiles: [0].into(), ..Figures::default() }
        );
        let one = Figures {
            min: 77_001,
            max: 77_001,
            mean: 77_001,
            deviation: 0,
            percentiles: [77_001; 3].into(),
        };
        assert_eq!(of(&[77_001]).figures(&[0.0, 50.0, 100.0]), one);
    }

    #[test]
    fn merged_figures_match_the_sorted_values() {
        let mut random = fastrand::Rng::with_seed(5);
        for _ in 0..50 {
            let mut values: Vec<_> =
                (0..1000).map(|_| random.u64(1000..1 << 36) >> random.u32(..20)).collect();
            let (left, right) = values.split_at(random.usize(..=1000));
            let mut latency = of(left);
            latency.merge(&of(right));
            let figures = latency.figures(&[50.0, 99.9, 100.0]);
            values.sort_unstable();
            assert_eq!(
                (figures.min, figures.max, figures.percentiles[2]),
                (values[0], values[999], values[999])
            );
            for (found, exact) in figures.percentiles.iter().zip([values[499], values[998]]) {
                assert!((exact - 9..=exact + exact / 64).contains(found), "{found} for {exact}");
            }
            let mean = values.iter().sum::<u64>() as f64 / 1000.0;
            let variance =
                values.iter().map(|&value| (value as f64 - mean).powi(2)).sum::<f64>() / 1000.0;
            assert!(
                (figures.mean as f64 - mean).abs() <= 1.0
                    && (figures.deviation as f64 - variance.sqrt()).abs() <= 1.0
            );
        }
    }

    #[test]
    fn counts_pass_32_bits() {
        let mut latency = of(&[1000, 1000, 1000, 3000]);
        for _ in 0..33 {
            latency.merge(&latency.clone());
        }
        assert_eq!(latency.count, 1 << 35);
        let figures = latency.figures(&[75.0, 76.0]);
        assert_eq!((figures.mean, &*figures.percentiles), (1500, &[1000, 3000][..]));
    }
}
