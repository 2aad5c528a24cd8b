//! Drift detection, which schedules refits.
//!
//! The model lacks any topic added after the fit, and underweights one that has grown. A refit is
//! therefore due when a fraction of the collection or of the newest topic has changed, so refits
//! occur at geometric intervals. A new topic appears as a run of documents with a high
//! out-of-vocabulary rate, which a CUSUM test detects (Page, 1954).
//!
//! No fit learns words that never recur, such as order numbers. While the rate stays high after a
//! refit, the next one is therefore delayed by exponential backoff.

use crate::{
    Result,
    format::{Decoder, Encoder, Persist, ensure_valid},
    index::params::{self, CUSUM_SLACK, REFIT_INSERT_FRACTION, REFIT_TOPIC_GROWTH_FRACTION},
};

/// The stem classes of some documents, counted once per document. Sums of these values are exact,
/// so they do not depend on how the documents are grouped into segments.
#[derive(Debug, Clone, Copy, Default, PartialEq)]
pub(crate) struct Novelty {
    pub(super) entry_count: f64,
    /// The number that are out of vocabulary, less the expected number.
    pub(super) excess_count: f64,
}

/// The latest single inserts, which the CUSUM test takes as one observation. They are part of the
/// saved state, so a loaded index refits at the same inserts as its writer.
#[derive(Debug, Clone, Copy, Default, PartialEq)]
pub(crate) struct PendingInserts {
    pub(crate) count: u32,
    pub(crate) byte_count: u32,
    novelty: Novelty,
}

/// Every count is in documents.
#[derive(Debug, Clone, Copy, Default, PartialEq)]
pub(crate) struct DriftTracker {
    /// The collection size at the last fit.
    fitted_count: u64,
    /// Inserts and deletes since the last fit. A replacement is one of each.
    pub(crate) insert_count: u64,
    pub(crate) delete_count: u64,
    /// The cumulative sum of novelty less the slack.
    cusum: f64,
    /// The inserts that `cusum` does not include yet.
    pub(crate) pending: PendingInserts,
    /// The size of the newest topic at the last fit, or 0.
    topic_size: u64,
    /// The inserts that a refit for a topic must wait for while novelty stays high, or 0.
    backoff_count: u64,
    changes_since_build: u64,
    /// Whether those include a delete, whose words may remain in the segments and the model.
    pub(crate) has_deletes: bool,
}

impl DriftTracker {
    /// 0 after a fit, and 1 when the next is due.
    pub(crate) fn level(self) -> f64 {
        if self.pending.count > 0 {
            return self.flush_pending().level();
        }
        let delete_limit = (params::REFIT_DELETE_FRACTION * self.fitted_count as f64).max(1.0);
        let (size, insert_count) = (self.fitted_count as f64, self.insert_count as f64);
        let insert_limit = (REFIT_INSERT_FRACTION * size)
            .max(params::LARGE_REFIT_INSERT_FRACTION * (size - params::LARGE_COLLECTION_OFFSET));
        let topic_growth = REFIT_TOPIC_GROWTH_FRACTION * self.topic_size as f64;
        let mut topic_level = self.cusum / self.cusum_threshold();
        if self.topic_size > 0 {
            let backoff_count = self.backoff_count * u64::from(self.has_high_novelty());
            topic_level = (topic_level.max(insert_count / self.detection_delay() as f64))
                .min(insert_count / topic_growth.max(backoff_count as f64));
        }
        (insert_count / insert_limit.max(1.0))
            .max(self.delete_count as f64 / delete_limit)
            .max(topic_level)
    }

    fn has_high_novelty(self) -> bool {
        self.cusum > params::BACKOFF_MIN_NOVELTY * self.insert_count as f64
    }

    /// The approximate number of documents that it takes to detect a new topic.
    pub(crate) fn detection_delay(self) -> usize {
        (self.cusum_threshold() / CUSUM_SLACK) as usize
    }

    fn cusum_threshold(self) -> f64 {
        let threshold = params::CUSUM_THRESHOLD_FRACTION * self.fitted_count as f64;
        threshold.max(params::MIN_CUSUM_THRESHOLD)
    }

    fn has_new_topic(self) -> bool {
        self.cusum >= self.cusum_threshold()
    }

    /// Counts the changes. Its inserts are pending, and have `novelty`.
    pub(crate) fn with_changes(
        mut self,
        insert_count: usize,
        delete_count: usize,
        novelty: Novelty,
    ) -> Self {
        let change_count = insert_count.max(delete_count) as u64;
        self.pending.count = self.pending.count.saturating_add(insert_count as u32);
        self.pending.novelty.entry_count += novelty.entry_count;
        self.pending.novelty.excess_count += novelty.excess_count;
        Self {
            insert_count: self.insert_count.wrapping_add(insert_count as u64),
            delete_count: self.delete_count.wrapping_add(delete_count as u64),
            changes_since_build: self.changes_since_build.saturating_add(change_count),
            has_deletes: self.has_deletes || delete_count > 0,
            ..self
        }
    }

    /// Adds the pending inserts to the CUSUM.
    pub(crate) fn flush_pending(mut self) -> Self {
        let PendingInserts { count, novelty, .. } = std::mem::take(&mut self.pending);
        let rate = novelty.excess_count / novelty.entry_count.max(1.0);
        self.cusum = (self.cusum + (rate - CUSUM_SLACK) * f64::from(count)).max(0.0);
        self
    }

    /// Whether a refit is due before the pending inserts, or after them and `insert_count` more,
    /// whatever their novelty.
    pub(crate) fn is_due_within(mut self, insert_count: usize) -> bool {
        let count = std::mem::take(&mut self.pending).count as usize;
        self.insert_count = self.insert_count.wrapping_sub(count as u64);
        let later = self.with_changes(count.saturating_add(insert_count), 0, Novelty::default());
        self.level().max(later.level()) >= 1.0
    }

    pub(crate) fn with_fit(self, document_count: usize) -> Self {
        let max_new_size = params::MAX_NEW_TOPIC_DELAY_MULTIPLE * self.detection_delay() as u64;
        let topic_size = match self.topic_size {
            0 if self.has_new_topic() => self.insert_count.min(max_new_size),
            0 => 0,
            size => size.saturating_add(self.insert_count),
        };
        // A topic that is a large part of the collection needs no separate schedule.
        let is_minor = REFIT_TOPIC_GROWTH_FRACTION * (topic_size as f64)
            < REFIT_INSERT_FRACTION * document_count as f64;
        let backoff_factor = params::BACKOFF_FACTOR * u64::from(self.has_high_novelty());
        Self {
            topic_size: if is_minor { topic_size } else { 0 },
            backoff_count: self.insert_count.saturating_mul(backoff_factor),
            fitted_count: document_count as u64,
            insert_count: 0,
            delete_count: 0,
            cusum: 0.0,
            ..self
        }
    }

    /// The state after a bulk build that replaces a refit. It keeps the newest topic's schedule.
    pub(crate) fn with_rebuild(self, document_count: usize) -> Self {
        Self {
            changes_since_build: 0,
            has_deletes: false,
            ..self.with_fit(document_count)
        }
    }

    /// Whether a refit should also detect the languages again and purge deleted documents.
    pub(crate) fn needs_rebuild(self, document_count: usize) -> bool {
        document_count <= params::REBUILD_MAX_DOCUMENT_COUNT
            || self.has_new_topic() && self.topic_size == 0
            || self.delete_count >= document_count as u64 / params::REBUILD_DELETE_DIVISOR
            || self.changes_since_build >= document_count as u64 / params::REBUILD_CHANGE_DIVISOR
    }
}

impl Persist for DriftTracker {
    fn encode(&self, out: &mut Encoder<'_>) {
        out.write_numbers(&[self.fitted_count, self.insert_count]);
        out.write_numbers(&[self.changes_since_build, self.topic_size]);
        out.write_number(self.cusum);
        out.write_numbers(&[self.delete_count, self.backoff_count]);
        out.write_flag(self.has_deletes);
        let novelty = self.pending.novelty;
        out.write_numbers(&[self.pending.count, self.pending.byte_count]);
        out.write_numbers(&[novelty.entry_count, novelty.excess_count]);
    }

    fn decode(input: &mut Decoder<'_>) -> Result<Self> {
        let mut drift = Self {
            fitted_count: input.read_number()?,
            insert_count: input.read_number()?,
            changes_since_build: input.read_number()?,
            topic_size: input.read_number()?,
            cusum: input.read_number()?,
            ..Self::default()
        };
        if input.format_version() > 2 {
            (drift.delete_count, drift.backoff_count) =
                (input.read_number()?, input.read_number()?);
            drift.has_deletes = input.read_flag()?;
            let pending = &mut drift.pending;
            (pending.count, pending.byte_count) = (input.read_number()?, input.read_number()?);
            let novelty = &mut pending.novelty;
            novelty.entry_count = input.read_number()?;
            novelty.excess_count = input.read_number()?;
            ensure_valid!(
                novelty.excess_count.abs() <= novelty.entry_count && novelty.entry_count <= 1e18,
                "pending {novelty:?} is out of range"
            );
        }
        let is_valid = (0.0..=1e18).contains(&drift.cusum);
        ensure_valid!(is_valid, "drift CUSUM {} is not in 0..=1e18", drift.cusum);
        Ok(drift)
    }
}
