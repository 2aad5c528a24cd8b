//! The language of each document or word of a segment.

use std::{collections::BTreeSet, sync::OnceLock};

use crate::{
    Language, Result,
    format::{Decoder, Encoder, Persist, ensure_valid},
    index::BitPackedArray,
};

/// A dictionary-encoded sequence of `Option<Language>`. It is empty if all are `None`.
#[derive(Default)]
pub(crate) struct LanguageColumn {
    pub(crate) distinct: Vec<Language>,
    /// 1 plus the index in `distinct`, or 0 for `None`.
    ids: BitPackedArray,
    /// The number of items in each of `Language::ALL`. Counted on first use.
    counts: OnceLock<Vec<usize>>,
}

impl LanguageColumn {
    pub(crate) fn new(languages: &[Option<Language>]) -> Result<Self> {
        let mut distinct = BTreeSet::<Language>::new();
        distinct.extend(languages.iter().flatten());
        let distinct = Vec::from_iter(distinct);
        let len = languages.len() * usize::from(!distinct.is_empty());
        let to_id = |&language: &_| distinct.partition_point(|&l| Some(l) <= language) as u64;
        let ids = BitPackedArray::new(languages[..len].iter().map(to_id))?;
        Ok(Self {
            distinct,
            ids,
            ..Self::default()
        })
    }

    pub(crate) fn count_items(&self, language: Language) -> usize {
        let counts = self.counts.get_or_init(|| {
            let mut counts = vec![0; Language::ALL.len()];
            let languages = (0..self.ids.len()).filter_map(|index| self.get(index));
            languages.for_each(|language| counts[language as usize] += 1);
            counts
        });
        counts[language as usize]
    }

    #[inline]
    pub(crate) fn get(&self, index: usize) -> Option<Language> {
        let id = (self.ids.get(index) as usize).checked_sub(1)?;
        self.distinct.get(id).copied()
    }
}

impl Persist for LanguageColumn {
    fn encode(&self, out: &mut Encoder<'_>) {
        self.distinct.encode(out);
        self.ids.encode(out);
    }

    fn decode(input: &mut Decoder<'_>) -> Result<Self> {
        if input.format_version() < 3 {
            return Ok(Self::default());
        }
        let (distinct, ids) = (Persist::decode(input)?, Persist::decode(input)?);
        Ok(Self {
            distinct,
            ids,
            ..Self::default()
        })
    }
}

impl Persist for Vec<Language> {
    fn encode(&self, out: &mut Encoder<'_>) {
        out.write_strings(self.iter().map(|language| language.code()));
    }

    fn decode(input: &mut Decoder<'_>) -> Result<Self> {
        const MAX_COUNT: usize = 64;
        let codes = input.read_strings()?;
        let count = codes.len();
        ensure_valid!(
            count <= MAX_COUNT,
            "language count {count} exceeds {MAX_COUNT}"
        );
        codes.iter().map(str::parse).collect()
    }
}
