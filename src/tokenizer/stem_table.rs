//! A collection's words and their stems, saved so that its terms survive a stemmer upgrade and
//! can be shown as words.

use std::cmp::{Ordering, Reverse};

use crate::{
    Error, Result, alloc,
    format::{Decoder, Encoder, Persist, ensure_valid},
    util::{LazyCache, StringArena},
};

/// Normalized words in byte order, each with its stem and its count. Stop words are excluded.
#[derive(Debug, Clone, Default)]
pub(crate) struct StemTable {
    /// Alternating words and stems.
    strings: StringArena,
    counts: Vec<u64>,
    /// The index of each stem's most frequent word, in byte order of stem.
    spellings: LazyCache<Vec<u32>>,
    /// 0 if every word was recorded; 1 or 2 if some documents came from a format 1 file, which has
    /// no words. It does not affect tokenization, and is kept only to be saved again.
    pub(super) coverage: u8,
}

/// A word, its stem and its count.
type StemEntry<'a> = (&'a str, &'a str, u64);

impl StemTable {
    /// Builds a table from (word, stem, count) `entries` in strictly ascending order of word.
    pub(super) fn from_sorted<'a>(entries: impl Iterator<Item = StemEntry<'a>>) -> Result<Self> {
        let mut table = Self::default();
        for (word, stem, count) in entries {
            for string in [word, stem] {
                table.strings.reserve(string.len())?;
                table.strings.push(string);
            }
            alloc::reserve(&mut table.counts, 1)?;
            table.counts.push(count);
        }
        table.counts.shrink_to_fit();
        table.strings.shrink_to_fit();
        Ok(table)
    }

    pub(super) fn iter(&self) -> impl ExactSizeIterator<Item = StemEntry<'_>> + Clone {
        (0..self.counts.len()).map(|index| self.get_entry(index))
    }

    fn get_entry(&self, index: usize) -> StemEntry<'_> {
        let [word, stem] = [2 * index, 2 * index + 1].map(|index| self.strings.get(index));
        (word, stem, self.counts[index])
    }

    /// Returns the most frequent word that has `stem`, and the shortest on a tie.
    pub(super) fn find_word(&self, stem: &str) -> Result<Option<&str>> {
        let get_stem = |index: &u32| self.get_entry(*index as usize).1;
        let spellings = self.spellings.get_or_try_init(|| {
            let mut indices = alloc::collect(0..self.counts.len() as u32)?;
            indices.sort_unstable_by_key(|&index| {
                let (word, stem, count) = self.get_entry(index as usize);
                (stem, Reverse(count), word.len(), index)
            });
            indices.dedup_by_key(|index| get_stem(index));
            Ok(indices)
        })?;
        let position = spellings.binary_search_by_key(&stem, get_stem).ok();
        Ok(position.map(|position| self.get_entry(spellings[position] as usize).0))
    }

    pub(crate) fn size_in_bytes(&self) -> usize {
        let offset_bytes = self.strings.len() * size_of::<usize>();
        self.strings.byte_count() + offset_bytes + size_of_val(&self.counts[..])
    }

    /// Returns the union, with summed counts. Fails if they map one word to different stems.
    pub(crate) fn merge(&self, other: &Self) -> Result<Self> {
        let (mut left, mut right) = (self.iter().peekable(), other.iter().peekable());
        let mut conflict = None;
        let mut merged = Self::from_sorted(std::iter::from_fn(|| {
            let (Some(&a), Some(&b)) = (left.peek(), right.peek()) else {
                return left.next().or_else(|| right.next());
            };
            match a.0.cmp(b.0) {
                Ordering::Less => left.next(),
                Ordering::Greater => right.next(),
                Ordering::Equal => {
                    conflict = conflict.or((a.1 != b.1).then_some([a, b]));
                    left.next().and(right.next())?;
                    Some((a.0, a.1, a.2.saturating_add(b.2)))
                }
            }
        }))?;
        if let Some(pairs) = conflict {
            let [expected, actual] = pairs.map(|(word, stem, _)| format!("{stem:?} for {word:?}"));
            let remedy = "count every part with the same build, as the stemmer has changed";
            return Err(Error::mismatch("a stem", expected, actual, remedy));
        }
        merged.coverage = self.coverage.max(other.coverage);
        Ok(merged)
    }

    /// Returns the entries whose stem satisfies `predicate`.
    pub(crate) fn filter(&self, predicate: impl Fn(&str) -> bool) -> Result<Self> {
        let mut table = Self::from_sorted(self.iter().filter(|(_, stem, _)| predicate(stem)))?;
        table.coverage = self.coverage;
        Ok(table)
    }
}

impl PartialEq for StemTable {
    fn eq(&self, other: &Self) -> bool {
        self.coverage == other.coverage && self.iter().eq(other.iter())
    }
}

impl Persist for StemTable {
    fn encode(&self, out: &mut Encoder<'_>) {
        out.write_number(self.coverage);
        out.write_strings(self.strings.iter());
        out.write_numbers(&self.counts);
    }

    fn decode(input: &mut Decoder<'_>) -> Result<Self> {
        let coverage = input.read_variant("stem coverage", &[0, 1, 2])?;
        let strings = input.read_strings()?;
        let len = strings.len();
        ensure_valid!(len % 2 == 0, "stem table has an odd string count, {len}");
        let counts = match input.format_version() {
            2 => alloc::zeroed(len / 2)?,
            _ => input.read_numbers(len / 2)?,
        };
        let table = Self {
            strings,
            counts,
            coverage,
            ..Self::default()
        };
        let mut previous = "";
        for (word, stem, _) in table.iter() {
            ensure_valid!(
                previous < word && !stem.is_empty(),
                "stem table entry ({word:?}, {stem:?}) is empty or does not sort after {previous:?}"
            );
            previous = word;
        }
        Ok(table)
    }
}
