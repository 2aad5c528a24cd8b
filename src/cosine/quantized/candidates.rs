//! Selection of the rows whose estimated distance is within a margin of the n-th lowest.

/// A row and its estimated distance, ordered by distance and then by row.
#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Candidate(u64);

impl Candidate {
    #[inline(always)]
    pub(super) fn new(row: u32, distance: f32) -> Self {
        // Nonnegative floats are ordered as their bits are. Only rounding makes a distance negative.
        Self(u64::from(distance.abs().to_bits()) << 32 | u64::from(row))
    }

    #[inline(always)]
    pub(super) fn row(self) -> u32 {
        self.0 as u32
    }

    #[inline(always)]
    pub(super) fn distance(self) -> f32 {
        f32::from_bits((self.0 >> 32) as u32)
    }
}

/// Widens a distance d to `factor` · d + `root_factor` · √d + `offset`.
#[derive(Clone, Copy)]
pub(super) struct Margin {
    pub(super) factor: f32,
    pub(super) root_factor: f32,
    pub(super) offset: f32,
}

impl Margin {
    pub(super) fn widen(self, distance: f32) -> f32 {
        self.factor * distance + self.root_factor * distance.sqrt() + self.offset
    }
}

/// Collects the candidates within `margin` of the `count`-th nearest.
pub(super) struct CandidateSet {
    count: usize,
    pub(super) margin: Margin,
    limit: f32,
    /// The length of `entries` that triggers the next pruning.
    max_len: usize,
    pub(super) entries: Vec<Candidate>,
}

impl CandidateSet {
    pub(super) fn new(count: usize, margin: Margin) -> Self {
        let entries = Vec::with_capacity(2 * count + 64);
        Self {
            count,
            margin,
            limit: f32::MAX,
            max_len: count,
            entries,
        }
    }

    /// The maximum distance that can still be accepted.
    #[inline(always)]
    pub(super) fn limit(&self) -> f32 {
        self.limit
    }

    #[inline(always)]
    pub(super) fn extend(&mut self, candidates: impl Iterator<Item = Candidate>) {
        candidates.for_each(|candidate| self.entries.push(candidate));
        if self.entries.len() >= self.max_len {
            self.prune();
        }
    }

    /// Updates the limit, drops the entries beyond it, and moves the nearest `count` to the front.
    pub(super) fn prune(&mut self) {
        if self.entries.len() >= self.count {
            let (_, last, _) = self.entries.select_nth_unstable(self.count - 1);
            self.limit = self.margin.widen(last.distance());
            self.entries.retain(|entry| entry.distance() <= self.limit);
            self.max_len = 2 * self.entries.len();
        }
    }
}
