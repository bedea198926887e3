//! What several runs say about the figure behind them.
//!
//! Everything is computed on logarithms: a benchmark's noise grows with its figure and has a long
//! side, and the answer that people want is a ratio.

use std::f64::consts::FRAC_PI_2;

/// Runs before a precision may be called met. Fewer agree by chance too often.
pub const LEAST_RUNS: usize = 5;

/// How often an interval may miss, and how often a comparison of equals may find any difference.
const RISK: f64 = 0.05;
/// Stopping at the first narrow interval favours runs that happen to agree. An interval made for
/// this risk makes up for that, as a test shows.
const RISK_WHEN_STOPPING: f64 = 0.02;

/// A geometric mean, or a ratio of two, within its confidence interval.
#[derive(Clone, Copy, Debug)]
pub struct Estimate {
    pub value: f64,
    pub low: f64,
    pub high: f64,
}

impl Estimate {
    /// From two or more positive values. `may_stop` says whether their spread decided their number.
    pub fn mean(values: &[f64], may_stop: bool) -> Estimate {
        let (mean, variance) = log_mean(values);
        let risk = if may_stop { RISK_WHEN_STOPPING } else { RISK };
        Estimate::around(mean, student(values.len() - 1, risk) * variance.sqrt())
    }

    /// Welch's interval for `after` over `before`. It is widened by Bonferroni's rule for being one
    /// of `among`, so that looking at more figures raises no more false alarms.
    pub fn ratio(before: &[f64], after: &[f64], among: usize) -> Estimate {
        let ((old, old_variance), (new, new_variance)) = (log_mean(before), log_mean(after));
        let variance = old_variance + new_variance;
        let part = |variance: f64, values: &[f64]| variance.powi(2) / (values.len() - 1) as f64;
        let freedom = variance.powi(2) / (part(old_variance, before) + part(new_variance, after));
        // Rounding down errs on the side of caution. Without any spread, the quotient is NaN.
        let freedom = ((freedom + 1e-9) as usize).max(1);
        Estimate::around(new - old, student(freedom, RISK / among as f64) * variance.sqrt())
    }

    fn around(logarithm: f64, margin: f64) -> Estimate {
        let [value, low, high] = [0.0, -margin, margin].map(|shift| (logarithm + shift).exp());
        Estimate { value, low, high }
    }

    /// The longer side of the interval, as a share of the value.
    pub fn precision(&self) -> f64 {
        self.high / self.value - 1.0
    }
}

/// The mean of the logarithms, and the variance of that mean.
fn log_mean(values: &[f64]) -> (f64, f64) {
    let count = values.len() as f64;
    let mean = values.iter().map(|value| value.ln()).sum::<f64>() / count;
    let squares: f64 = values.iter().map(|value| (value.ln() - mean).powi(2)).sum();
    (mean, squares / (count - 1.0) / count)
}

/// The distance from zero that Student's t exceeds with this probability.
fn student(freedom: usize, risk: f64) -> f64 {
    let (mut low, mut high) = (0.0, FRAC_PI_2);
    for _ in 0..40 {
        let middle = f64::midpoint(low, high);
        *(if within(freedom, middle) < 1.0 - risk { &mut low } else { &mut high }) = middle;
    }
    (freedom as f64).sqrt() * high.tan()
}

/// The probability that |t| < √freedom × tan(angle), which is a finite series in cos(angle).
fn within(freedom: usize, angle: f64) -> f64 {
    let ((sine, cosine), odd) = (angle.sin_cos(), freedom % 2 == 1);
    let (mut term, mut sum) = (if odd { cosine } else { 1.0 }, 0.0);
    for power in (freedom % 2..freedom - 1).step_by(2) {
        sum += term;
        term *= cosine * cosine * (power + 1) as f64 / (power + 2) as f64;
    }
    if odd { (angle + sine * sum) / FRAC_PI_2 } else { sine * sum }
}

#[cfg(test)]
mod tests {
    use fastrand::Rng;

    use super::*;

    const TRIALS: usize = 2000;

    /// A run of a benchmark whose true figure is 1, with this relative noise.
    fn run(random: &mut Rng, noise: f64) -> f64 {
        let (radius, angle) =
            ((-2.0 * (1.0 - random.f64()).ln()).sqrt(), 4.0 * FRAC_PI_2 * random.f64());
        (noise * radius * angle.cos()).exp()
    }

    fn runs(random: &mut Rng, count: usize, noise: f64) -> Vec<f64> {
        (0..count).map(|_| run(random, noise)).collect()
    }

    /// As `--precision` takes them.
    fn runs_until(random: &mut Rng, noise: f64, precision: f64, may_stop: bool) -> Vec<f64> {
        let mut values = runs(random, LEAST_RUNS, noise);
        while values.len() < 30 && Estimate::mean(&values, may_stop).precision() > precision {
            values.push(run(random, noise));
        }
        values
    }

    fn share(mut trial: impl FnMut(&mut Rng) -> bool) -> f64 {
        let mut random = Rng::with_seed(7);
        (0..TRIALS).filter(|_| trial(&mut random)).count() as f64 / TRIALS as f64
    }

    fn excludes_one(estimate: Estimate) -> bool {
        !(estimate.low..=estimate.high).contains(&1.0)
    }

    #[test]
    fn quantiles_match_the_printed_tables() {
        for (freedom, risk, expected) in [
            (1, 0.05, 12.706),
            (2, 0.05, 4.303),
            (3, 0.01, 5.841),
            (4, 0.02, 3.747),
            (9, 0.05, 2.262),
            (30, 0.001, 3.646),
            (1000, 0.05, 1.962),
        ] {
            assert!((student(freedom, risk) - expected).abs() < 1e-3, "{freedom} {risk}");
        }
    }

    #[test]
    fn an_interval_misses_one_time_in_twenty() {
        for count in [2, 5, 20] {
            let missed =
                share(|random| excludes_one(Estimate::mean(&runs(random, count, 0.1), false)));
            assert!((0.035..0.065).contains(&missed), "{count}: {missed}");
        }
    }

    #[test]
    fn stopping_early_is_paid_for() {
        let missed = |noise, may_stop| {
            share(|random| {
                excludes_one(Estimate::mean(&runs_until(random, noise, 0.02, may_stop), may_stop))
            })
        };
        for noise in [0.01, 0.02, 0.03, 0.05] {
            assert!(missed(noise, true) < 0.05, "{noise}: {}", missed(noise, true));
        }
        assert!(missed(0.03, false) > 0.06, "the plain interval is not enough");
    }

    #[test]
    fn equal_results_raise_few_false_alarms() {
        type Source = fn(&mut Rng) -> Vec<f64>;
        let disturbed: Source = |random| {
            let slowed = |random: &mut Rng| if random.u8(..10) == 0 { 0.6 } else { 1.0 };
            (0..10).map(|_| run(random, 0.02) * slowed(random)).collect()
        };
        let stopped: Source = |random| runs_until(random, 0.015, 0.02, true);
        let pairs: [(Source, Source); 5] = [
            (|random| runs(random, 3, 0.05), |random| runs(random, 3, 0.05)),
            (|random| runs(random, 10, 0.05), |random| runs(random, 10, 0.05)),
            (|random| runs(random, 4, 0.2), |random| runs(random, 25, 0.01)),
            (disturbed, disturbed),
            (stopped, stopped),
        ];
        for (case, (before, after)) in pairs.into_iter().enumerate() {
            let alarms =
                share(|random| excludes_one(Estimate::ratio(&before(random), &after(random), 1)));
            // Two standard errors of these trials above 5%.
            assert!(alarms < 0.06, "case {case}: {alarms}");
        }
        let any_of_five = share(|random| {
            (0..5).any(|_| {
                excludes_one(Estimate::ratio(&runs(random, 8, 0.05), &runs(random, 8, 0.05), 5))
            })
        });
        assert!(any_of_five < 0.06, "{any_of_five}");
    }

    #[test]
    fn a_real_difference_is_found() {
        for (count, among, least) in [(5, 1, 0.85), (10, 4, 0.98)] {
            let found = share(|random| {
                let faster: Vec<_> = runs(random, count, 0.02).iter().map(|it| it * 1.05).collect();
                Estimate::ratio(&runs(random, count, 0.02), &faster, among).low > 1.0
            });
            assert!(found > least, "{count} runs: {found}");
        }
    }

    #[test]
    fn values_without_spread_give_a_point() {
        let ratio = Estimate::ratio(&[2.0; 4], &[3.0; 4], 1);
        assert!((ratio.low - 1.5).abs() < 1e-9 && (ratio.high - 1.5).abs() < 1e-9);
    }
}
