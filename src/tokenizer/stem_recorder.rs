//! Records the stem and the count of each word while a stream is tokenized. A pretoken is analyzed
//! once, so its later occurrences are counted by its id and credited to its words at the end.

use super::{StemTable, StringInterner};
use crate::{Result, alloc, limits::ABSENT_ID};

/// Every id is an interned id.
#[derive(Default)]
pub(super) struct StemRecorder {
    /// The id of each word's stem, or [`ABSENT_ID`].
    stem_ids: Vec<u32>,
    /// The number of times that each word was analyzed.
    analysis_counts: Vec<u64>,
    /// The number of cache hits of each pretoken that has a word.
    hit_counts: Vec<u64>,
    /// (pretoken, word) for each word of a cached pretoken.
    pretoken_words: Vec<(u32, u32)>,
}

impl StemRecorder {
    /// Records one analysis of `word`. `pretoken` is `None` if it is not cached.
    pub(super) fn record_word(
        &mut self,
        pretoken: Option<u32>,
        word: u32,
        stem: u32,
    ) -> Result<()> {
        alloc::extend_to(&mut self.stem_ids, word as usize + 1, ABSENT_ID)?;
        alloc::extend_to(&mut self.analysis_counts, word as usize + 1, 0)?;
        self.stem_ids[word as usize] = stem;
        self.analysis_counts[word as usize] += 1;
        if let Some(pretoken) = pretoken {
            alloc::extend_to(&mut self.hit_counts, pretoken as usize + 1, 0)?;
            alloc::reserve(&mut self.pretoken_words, 1)?;
            self.pretoken_words.push((pretoken, word));
        }
        Ok(())
    }

    #[inline(always)]
    pub(super) fn count_cache_hit(&mut self, pretoken: u32) {
        if let Some(count) = self.hit_counts.get_mut(pretoken as usize) {
            *count += 1;
        }
    }

    pub(super) fn reset_counts(&mut self) {
        self.analysis_counts.fill(0);
    }

    pub(super) fn build_table(
        &self,
        interner: &StringInterner,
        report: &dyn Fn() -> Result<()>,
    ) -> Result<StemTable> {
        let mut counts = alloc::copy(&self.analysis_counts)?;
        for &(pretoken, word) in &self.pretoken_words {
            counts[word as usize] += self.hit_counts[pretoken as usize];
        }
        let words = (0..counts.len() as u32).filter(|&id| self.stem_ids[id as usize] != ABSENT_ID);
        StemTable::from_sorted(interner.sort_ids(words, report)?.into_iter().map(|id| {
            let (stem, count) = (self.stem_ids[id as usize], counts[id as usize]);
            (interner.get_str(id), interner.get_str(stem), count)
        }))
    }
}
