//! One segment's words, with lookup by spelling, stem class, prefix and suffix.

use std::{iter::zip, ops::Range};

use xxhash_rust::xxh3::xxh3_64;

use super::{LanguageColumn, StemHash, strip_subword_marker};
use crate::{
    Language, Result, alloc,
    format::{Decoder, Encoder, Persist, ensure_valid},
    index::{BitPackedArray, ByteSliceArray},
    parallel,
    tokenizer::{SUBWORD_MARKER, strip_accents},
    util::{gallop, partition_point},
};

/// Word ids are in byte order, and class ids in the order of their stem hashes.
#[derive(Default)]
pub(crate) struct TermDictionary {
    words: ByteSliceArray,
    /// The language of each word. Equal words are in the order of their languages.
    pub(crate) languages: LanguageColumn,
    /// For the words that have a language: the [`hash_prefix`] plus the language's index in
    /// `languages.distinct`. Strictly ascending.
    foreign_prefixes: BitPackedArray,
    /// The class id of each word.
    class_ids: BitPackedArray,
    /// The stem hash of each class, ascending.
    stems: BitPackedArray,
    /// Word ids grouped by class, and the end offset of each group.
    members: BitPackedArray,
    member_ends: BitPackedArray,
    /// Word ids sorted by reversed spelling.
    suffix_order: BitPackedArray,
    /// The ids of accented words, sorted by unaccented spelling.
    unaccented_order: BitPackedArray,
}

/// Returns the first letters of `word` without their accents, which inflection rarely changes.
pub(crate) fn get_unaccented_prefix(word: &str) -> [char; 3] {
    let letters = strip_accents(strip_subword_marker(word));
    let mut letters = letters.chars();
    [(); 3].map(|()| letters.next().unwrap_or_default())
}

/// The low byte of the result is 0.
fn hash_prefix(prefix: [char; 3]) -> u64 {
    xxh3_64(prefix.map(|c| u32::from(c).to_le_bytes()).as_flattened()) << 8
}

impl TermDictionary {
    /// `words` must be ascending. `word_stems` and `languages` have one element for each.
    pub(crate) fn new(
        words: &[&str],
        word_stems: &[StemHash],
        languages: &[Option<Language>],
    ) -> Result<Self> {
        let (classes, (suffix_order, unaccented_order)) = parallel::join(
            || Self::build_classes(word_stems),
            || (sort_by_suffix(words), sort_by_unaccented_spelling(words)),
        );
        let column = LanguageColumn::new(languages)?;
        let mut prefixes = Vec::from_iter(zip(words, languages).filter_map(|(word, &language)| {
            let index = column.distinct.binary_search(&language?).ok()?;
            Some(hash_prefix(get_unaccented_prefix(word)) + index as u64)
        }));
        prefixes.sort_unstable();
        prefixes.dedup();
        Ok(Self {
            words: ByteSliceArray::from_strings(words)?,
            languages: column,
            foreign_prefixes: BitPackedArray::new(prefixes.into_iter())?,
            suffix_order: suffix_order?,
            unaccented_order: unaccented_order?,
            ..classes?
        })
    }

    /// Returns a dictionary in which only the class arrays are set.
    fn build_classes(word_stems: &[StemHash]) -> Result<Self> {
        let entries = word_stems.iter().enumerate();
        let mut members = alloc::collect(entries.map(|(id, stem)| (stem.0, id as u32)))?;
        members.sort_unstable();
        let mut class_ids = alloc::zeroed::<u32>(members.len())?;
        let (mut stems, mut ends) = (Vec::new(), Vec::new());
        alloc::reserve(&mut stems, members.len())?;
        alloc::reserve(&mut ends, members.len())?;
        for class in members.chunk_by(|a, b| a.0 == b.0) {
            for &(_, id) in class {
                class_ids[id as usize] = stems.len() as u32;
            }
            stems.push(class[0].0);
            ends.push(ends.last().unwrap_or(&0u32) + class.len() as u32);
        }
        Ok(Self {
            class_ids: BitPackedArray::new(class_ids.into_iter())?,
            stems: BitPackedArray::new(stems.into_iter())?,
            members: BitPackedArray::new(members.iter().map(|member| member.1))?,
            member_ends: BitPackedArray::new(ends.into_iter())?,
            ..Self::default()
        })
    }

    pub(crate) fn word_count(&self) -> usize {
        self.words.len()
    }

    pub(crate) fn class_count(&self) -> usize {
        self.stems.len()
    }

    #[inline]
    pub(crate) fn word_bytes(&self, word_id: usize) -> &[u8] {
        self.words.get(word_id)
    }

    pub(crate) fn word(&self, word_id: usize) -> &str {
        self.words.get_str(word_id)
    }

    /// Below [`class_count`](Self::class_count) if that is positive, even for a corrupt file.
    #[inline]
    pub(crate) fn class_id(&self, word_id: usize) -> usize {
        (self.class_ids.get(word_id) as usize).min(self.class_count().saturating_sub(1))
    }

    pub(crate) fn class_stem(&self, class_id: usize) -> StemHash {
        StemHash(self.stems.get(class_id))
    }

    pub(crate) fn word_stem(&self, word_id: usize) -> StemHash {
        self.class_stem(self.class_id(word_id))
    }

    /// The ids of the words in a class.
    pub(crate) fn class_members(&self, class_id: usize) -> impl Iterator<Item = usize> {
        let end = |class_id| (self.member_ends.get(class_id) as usize).min(self.word_count());
        let range = class_id.checked_sub(1).map_or(0, end)..end(class_id);
        range.map(|index| self.members.get(index) as usize)
    }

    pub(crate) fn find_class(&self, stem: StemHash) -> Option<usize> {
        self.stems.find_hash(stem.0)
    }

    /// Returns the ids of `word`, one for each of its languages.
    pub(crate) fn find_word(&self, word: &str) -> Range<usize> {
        let is_before = |id| self.word_bytes(id) < word.as_bytes();
        let is_match = |id| self.word_bytes(id) == word.as_bytes();
        find_equal_range(self.word_count(), is_before, is_match)
    }

    /// Returns a bit for each language of the foreign words, or of those that may have this
    /// [`get_unaccented_prefix`].
    pub(crate) fn find_languages(&self, prefix: Option<[char; 3]>) -> u64 {
        let add_bit = |mask: u64, language: &Language| mask | 1 << *language as u32;
        let (languages, entries) = (&self.languages.distinct, &self.foreign_prefixes);
        let Some(hash) = prefix.map(hash_prefix) else {
            return languages.iter().fold(0, add_bit);
        };
        let indices = entries.find_lower_bound(hash)..entries.len();
        let found =
            indices.map_while(|i| languages.get(usize::try_from(entries.get(i) ^ hash).ok()?));
        found.fold(0, add_bit)
    }

    /// Returns the ids of the words that start with `prefix`.
    pub(crate) fn find_by_prefix(&self, prefix: &str) -> Range<usize> {
        let is_before = |id| self.word_bytes(id) < prefix.as_bytes();
        let is_match = |id| self.word_bytes(id).starts_with(prefix.as_bytes());
        find_equal_range(self.word_count(), is_before, is_match)
    }

    /// Returns the ids of the accented words whose unaccented spelling starts with `prefix`.
    pub(crate) fn find_by_unaccented_prefix(&self, prefix: &str) -> impl Iterator<Item = usize> {
        let word_id = |index| self.unaccented_order.get(index) as usize;
        let unaccented = move |index| strip_accents(self.word(word_id(index)));
        let is_before = |index| *unaccented(index) < *prefix;
        let is_match = |index| unaccented(index).starts_with(prefix);
        find_equal_range(self.unaccented_order.len(), is_before, is_match).map(word_id)
    }

    /// Returns the ids of the words whose spelling ends with `suffix`.
    pub(crate) fn find_by_suffix(&self, suffix: &str) -> impl Iterator<Item = usize> {
        let word_id = |index| self.suffix_order.get(index) as usize;
        let spelling = move |index| {
            let bytes = self.word_bytes(word_id(index));
            bytes.strip_suffix(&[SUBWORD_MARKER as u8]).unwrap_or(bytes)
        };
        let suffix = suffix.as_bytes();
        let is_before = |index| spelling(index).iter().rev().lt(suffix.iter().rev());
        let is_match = |index| spelling(index).ends_with(suffix);
        find_equal_range(self.suffix_order.len(), is_before, is_match).map(word_id)
    }
}

/// Returns the run of matches in `0..len` that follows the indices that satisfy `is_before`. Runs
/// are short, so the end is found by galloping search.
fn find_equal_range(
    len: usize,
    is_before: impl Fn(usize) -> bool,
    is_match: impl Fn(usize) -> bool,
) -> Range<usize> {
    let start = partition_point(0..len, is_before);
    start..gallop(start..len, is_match)
}

fn sort_by_suffix(words: &[&str]) -> Result<BitPackedArray> {
    let reversed = |id: u32| strip_subword_marker(words[id as usize]).bytes().rev();
    // The sort key is the last 12 bytes above the 32-bit id. Ties compare the whole word.
    let sort_key = |id: u32| {
        let mut key = u128::from(id).to_be_bytes();
        zip(&mut key[..12], reversed(id)).for_each(|(target, byte)| *target = byte);
        u128::from_be_bytes(key)
    };
    let mut keys = alloc::collect((0..words.len() as u32).map(sort_key))?;
    keys.sort_unstable();
    for ties in keys.chunk_by_mut(|a, b| a >> 32 == b >> 32) {
        ties.sort_by(|&a, &b| reversed(a as u32).cmp(reversed(b as u32)));
    }
    BitPackedArray::new(keys.iter().map(|&key| key as u32))
}

fn sort_by_unaccented_spelling(words: &[&str]) -> Result<BitPackedArray> {
    let entries = words.iter().map(|word| strip_accents(word)).zip(0u32..);
    let mut accented = Vec::from_iter(entries.filter(|(word, id)| word != words[*id as usize]));
    accented.sort_unstable();
    BitPackedArray::new(accented.iter().map(|entry| entry.1))
}

impl Persist for TermDictionary {
    fn encode(&self, out: &mut Encoder<'_>) {
        self.words.encode(out);
        self.languages.encode(out);
        self.class_ids.encode(out);
        self.stems.encode(out);
        self.members.encode(out);
        self.member_ends.encode(out);
        self.suffix_order.encode(out);
        self.unaccented_order.encode(out);
        if !self.languages.distinct.is_empty() {
            self.foreign_prefixes.encode(out);
        }
    }

    fn decode(input: &mut Decoder<'_>) -> Result<Self> {
        let mut decoded = Self {
            words: Persist::decode(input)?,
            languages: Persist::decode(input)?,
            class_ids: Persist::decode(input)?,
            stems: Persist::decode(input)?,
            members: Persist::decode(input)?,
            member_ends: Persist::decode(input)?,
            suffix_order: Persist::decode(input)?,
            unaccented_order: Persist::decode(input)?,
            ..Self::default()
        };
        if !decoded.languages.distinct.is_empty() {
            decoded.foreign_prefixes = Persist::decode(input)?;
        }
        let (word_count, class_count) = (decoded.word_count(), decoded.class_count());
        ensure_valid!(
            (word_count.min(1)..=word_count).contains(&class_count),
            "dictionary has {word_count} words but {class_count} stem classes"
        );
        for (name, len, expected) in [
            ("class ids", decoded.class_ids.len(), word_count),
            ("class members", decoded.members.len(), word_count),
            ("class offsets", decoded.member_ends.len(), class_count),
            ("suffix entries", decoded.suffix_order.len(), word_count),
        ] {
            ensure_valid!(
                len == expected,
                "dictionary has {len} {name}, expected {expected}"
            );
        }
        Ok(decoded)
    }
}
