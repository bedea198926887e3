//! Latencies in the original's buckets, so that percentiles compare: ticks of 10 ns, exact below
//! 128 ticks, then 64 buckets for each power of two.

const TICK: u64 = 10;
const PAGE: usize = 64;
/// Enough pages for 45 seconds.
const USUAL_PAGES: usize = 27;

/// A page is one power of two, and exists once a value has fallen in it. One flow's latencies
/// touch only a few, which keeps ten thousand histograms small.
#[derive(Clone, Debug, Default)]
pub struct Histogram {
    pages: Vec<Option<Box<[u64; PAGE]>>>,
}

impl Histogram {
    /// One that will not allocate while a test runs.
    pub fn preallocated() -> Histogram {
        Histogram { pages: vec![Some(Box::new([0; PAGE])); USUAL_PAGES] }
    }

    #[inline]
    pub fn record(&mut self, nanoseconds: u64) {
        let bucket = bucket_of(nanoseconds / TICK);
        match self.pages.get_mut(bucket / PAGE) {
            Some(Some(page)) => page[bucket % PAGE] += 1,
            _ => self.add(bucket, 1),
        }
    }

    pub fn record_many(&mut self, nanoseconds: u64, count: u64) {
        self.add(bucket_of(nanoseconds / TICK), count);
    }

    #[cold]
    fn add(&mut self, bucket: usize, count: u64) {
        if self.pages.len() <= bucket / PAGE {
            self.pages.resize(bucket / PAGE + 1, None);
        }
        self.pages[bucket / PAGE].get_or_insert_with(|| Box::new([0; PAGE]))[bucket % PAGE] +=
            count;
    }

    pub fn merge(&mut self, other: &Histogram) {
        for (bucket, count) in other.buckets() {
            self.add(bucket, count);
        }
    }

    pub fn clear(&mut self) {
        self.pages.iter_mut().flatten().for_each(|page| page.fill(0));
    }

    /// The top of the bucket that holds the value of this rank, counted from 1.
    pub fn value_at(&self, rank: u64) -> Option<u64> {
        let mut seen = 0;
        let (bucket, _) = self.buckets().find(|(_, count)| {
            seen += count;
            seen >= rank
        })?;
        Some(top_of(bucket).saturating_mul(TICK))
    }

    fn buckets(&self) -> impl Iterator<Item = (usize, u64)> {
        let pages = self
            .pages
            .iter()
            .enumerate()
            .filter_map(|(number, page)| Some((number * PAGE, page.as_ref()?)));
        pages
            .flat_map(|(first, page)| (first..).zip(page.iter().copied()))
            .filter(|&(_, count)| count > 0)
    }
}

#[inline]
fn bucket_of(ticks: u64) -> usize {
    let shift = (ticks | PAGE as u64).ilog2() - PAGE.ilog2();
    shift as usize * PAGE + (ticks >> shift) as usize
}

fn top_of(bucket: usize) -> u64 {
    let shift = (bucket / PAGE).saturating_sub(1);
    (((bucket - shift * PAGE) as u64 + 1) << shift) - 1
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn buckets_are_the_originals() {
        // The last three are percentiles that the C program printed.
        for top in [0, 1, 127, 129, 7743, 10879, 356_351] {
            assert_eq!(top_of(bucket_of(top)), top);
            assert_eq!(bucket_of(top + 1), bucket_of(top) + 1);
        }
    }

    #[test]
    fn a_bucket_tops_its_values_by_at_most_a_sixty_fourth() {
        let mut random = fastrand::Rng::with_seed(4);
        for _ in 0..10_000 {
            let ticks = (random.u64(..) / TICK) >> random.u32(..60);
            assert!((ticks..=ticks + ticks / 64).contains(&top_of(bucket_of(ticks))), "{ticks}");
        }
    }
}
