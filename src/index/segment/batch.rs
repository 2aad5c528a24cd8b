//! The input documents of an index, and batches of them that are tokenized and counted, but not yet
//! encoded as a segment.

use std::{iter, iter::zip};

use crate::{
    CscBuilder, CscMatrix, Language, ProgressMonitor, Result, Tokenizer, Vocabulary, alloc,
    corpus::{CountLevel, count_documents},
    index::{
        IndexOptions, StemClassifier, StemHash,
        codec::forward_index::{BODY_SLOT, ForwardEntry, MAX_EXTRA_FIELD_COUNT, TITLE_SLOT},
        params::{HEAD_WORD_COUNT, LEAD_WORD_COUNT, MAX_LEAD_WORD_BYTES},
    },
    limits, parallel,
    tokenizer::DocumentDetector,
    util::iter_set_bits,
};

/// A `(key, text)` pair or a `(key, title, text)` triple of anything that is `AsRef<str>`, or a
/// reference to one.
///
/// An array, a `Vec` or a map can therefore be passed to an [`Index`](crate::Index) by value or by
/// reference. Implement the trait to pass another type.
///
/// ```
/// struct Post { slug: String, title: String, tags: String, body: String }
///
/// impl lsi::index::Document for Post {
///     fn key(&self) -> &str { &self.slug }
///     fn text(&self) -> &str { &self.body }
///     fn fields(&self) -> Vec<&str> { vec![&self.title, &self.tags] }
/// }
///
/// let [slug, title, tags, body] = ["tea", "Sencha", "drinks", "A green tea"].map(String::from);
/// let posts = [Post { slug, title, tags, body }];
/// let index = lsi::Index::builder().field_weights([3.0, 2.0]).build(&posts)?;
/// assert_eq!(index.search("drink", 1)[0].key, "tea");
/// # Ok::<(), lsi::Error>(())
/// ```
pub trait Document {
    /// The unique identifier that searches return.
    fn key(&self) -> &str;

    /// The body text to index.
    fn text(&self) -> &str;

    /// Up to 32 extra fields to index, the title first. Each may be empty, and its position selects
    /// [its weight](crate::index::IndexBuilder::field_weights).
    fn fields(&self) -> Vec<&str> {
        Vec::new()
    }

    /// The language that selects its stemmer and stop words. With `None`, the default, that is the
    /// [tokenizer's](crate::index::IndexBuilder::tokenizer), or else it is detected. A text that is
    /// too short for detection gets [the collection's](crate::Index::language).
    fn language(&self) -> Option<Language> {
        None
    }
}

impl<K: AsRef<str>, T: AsRef<str>> Document for (K, T) {
    fn key(&self) -> &str {
        self.0.as_ref()
    }

    fn text(&self) -> &str {
        self.1.as_ref()
    }
}

impl<K: AsRef<str>, H: AsRef<str>, T: AsRef<str>> Document for (K, H, T) {
    fn key(&self) -> &str {
        self.0.as_ref()
    }

    fn text(&self) -> &str {
        self.2.as_ref()
    }

    fn fields(&self) -> Vec<&str> {
        vec![self.1.as_ref()]
    }
}

impl<D: Document + ?Sized> Document for &D {
    fn key(&self) -> &str {
        D::key(self)
    }

    fn text(&self) -> &str {
        D::text(self)
    }

    fn fields(&self) -> Vec<&str> {
        D::fields(self)
    }

    fn language(&self) -> Option<Language> {
        D::language(self)
    }
}

/// Documents as borrowed strings, so that indexing is not generic and can run on worker threads.
pub(crate) struct DocumentTexts<'a> {
    pub(crate) keys: Vec<&'a str>,
    /// `field_count` texts per document: the body, then the extra fields.
    texts: Vec<&'a str>,
    pub(super) field_count: usize,
    languages: Vec<Option<Language>>,
}

impl<'a> DocumentTexts<'a> {
    pub(crate) fn new(documents: &'a [impl Document]) -> Result<Self> {
        let extra_counts = documents.iter().map(|document| document.fields().len());
        let extra_count = extra_counts.max().unwrap_or(0);
        let remedy = "join those of equal weight";
        limits::check_limit("fields", extra_count as u128, MAX_EXTRA_FIELD_COUNT, remedy)?;
        let mut texts = alloc::with_capacity(documents.len().saturating_mul(1 + extra_count))?;
        for document in documents {
            texts.push(document.text());
            let padded_fields = document.fields().into_iter().chain(iter::repeat(""));
            texts.extend(padded_fields.take(extra_count));
        }
        Ok(Self {
            keys: alloc::collect(documents.iter().map(Document::key))?,
            texts,
            field_count: 1 + extra_count,
            languages: alloc::collect(documents.iter().map(Document::language))?,
        })
    }

    /// Collects `documents` and passes their texts to `callback`.
    pub(crate) fn with_collected<R>(
        documents: impl IntoIterator<Item = impl Document>,
        callback: impl FnOnce(DocumentTexts) -> Result<R>,
    ) -> Result<R> {
        let collected = alloc::collect_documents(documents)?;
        parallel::ensure_stack(|| callback(DocumentTexts::new(&collected)?))
    }

    /// Returns the documents at `indices`.
    pub(crate) fn select_documents(&self, indices: &[usize]) -> Self {
        let get_texts =
            |&index: &usize| &self.texts[index * self.field_count..][..self.field_count];
        Self {
            keys: indices.iter().map(|&index| self.keys[index]).collect(),
            texts: indices.iter().flat_map(get_texts).copied().collect(),
            field_count: self.field_count,
            languages: indices.iter().map(|&index| self.languages[index]).collect(),
        }
    }
}

const DOCUMENTS_PER_TASK: usize = 2048;

#[derive(Clone, Copy, Default)]
pub(crate) struct DocumentLanguage {
    /// The value of [`Document::language`].
    pub(crate) given: Option<Language>,
    /// The language that it is indexed in, unless that is the collection's.
    pub(super) foreign: Option<Language>,
}

pub(crate) struct DocumentBatch<'a> {
    pub(crate) keys: Vec<&'a str>,
    pub(crate) languages: Vec<DocumentLanguage>,
    /// Strictly ascending, until they are split by language. Each occurs in some document.
    pub(crate) words: Vec<&'a str>,
    /// The class of each word in the collection's language, or empty if none is classified yet.
    pub(crate) word_stems: Vec<StemHash>,
    pub(crate) slot_count: usize,
    /// Raw counts: one row per word, and `slot_count` columns per document.
    pub(crate) counts: CscMatrix<u32>,
}

impl<'a> DocumentBatch<'a> {
    /// Tokenizes and counts `documents`. `vocabulary` receives the words that the batch borrows.
    pub(crate) fn from_texts(
        documents: &DocumentTexts<'a>,
        mut tokenizer: &Tokenizer,
        monitor: &ProgressMonitor,
        vocabulary: &'a mut Vocabulary,
    ) -> Result<Self> {
        let slot_count = BODY_SLOT + documents.field_count;
        let mut texts = alloc::with_capacity(documents.keys.len().saturating_mul(slot_count))?;
        for fields in documents.texts.chunks(documents.field_count) {
            texts.extend([""; BODY_SLOT].iter().chain(fields));
        }
        if !tokenizer.has_custom_terms() {
            tokenizer = Tokenizer::for_surface_forms();
            parallel::for_each(texts.chunks_mut(DOCUMENTS_PER_TASK * slot_count), |texts| {
                texts.chunks_mut(slot_count).for_each(split_off_lead);
            });
        }
        let monitor = monitor.with_unit_size(slot_count as u64);
        let counts;
        (*vocabulary, _, counts) =
            count_documents(tokenizer, &texts, &monitor, CountLevel::Counts)?;
        let to_language = |&given| DocumentLanguage {
            given,
            foreign: None,
        };
        Ok(Self {
            keys: alloc::copy(&documents.keys)?,
            languages: alloc::collect(documents.languages.iter().map(to_language))?,
            words: alloc::collect(vocabulary.iter())?,
            word_stems: Vec::new(),
            slot_count,
            counts,
        })
    }

    /// Builds a batch from the `(slot, word, count)` entries of each document, in any order.
    pub(crate) fn from_words(
        keys: Vec<&'a str>,
        languages: Vec<DocumentLanguage>,
        documents: &[Vec<(usize, &'a str, u32)>],
    ) -> Result<Self> {
        let mut words = Vec::from_iter(documents.iter().flatten().map(|entry| entry.1));
        words.sort_unstable();
        words.dedup();
        let slots = documents.iter().flatten().map(|entry| entry.0);
        let slot_count = slots.fold(BODY_SLOT, usize::max) + 1;
        let mut counts = CscBuilder::new(words.len());
        for entries in documents {
            let mut columns = vec![Vec::new(); slot_count];
            for &(slot, word, count) in entries {
                columns[slot].push((words.partition_point(|&other| other < word) as u32, count));
            }
            counts.reserve(entries.len())?;
            for mut column in columns {
                sum_duplicate_counts(&mut column);
                counts.push_column(column);
            }
        }
        Ok(Self {
            keys,
            languages,
            words,
            word_stems: Vec::new(),
            slot_count,
            counts: counts.build(),
        })
    }

    /// Sets the foreign language of each document: the given one, or else the detected one.
    pub(crate) fn assign_languages(
        &mut self,
        classifier: &StemClassifier,
        options: &IndexOptions,
    ) -> Result<()> {
        if classifier.is_literal() {
            return Ok(());
        }
        let detector = options
            .detects_language()
            .then(|| DocumentDetector::new(&self.words, &classifier.languages));
        let (detector, counts, slot_count) = (detector.transpose()?, &self.counts, self.slot_count);
        let tasks = self.languages.chunks_mut(DOCUMENTS_PER_TASK).enumerate();
        parallel::for_each(tasks, |(task, languages)| {
            for (i, language) in (task * DOCUMENTS_PER_TASK..).zip(languages) {
                let range = counts.entry_range(i * slot_count..(i + 1) * slot_count);
                let (word_ids, counts) =
                    (&counts.row_idx()[range.clone()], &counts.values()[range]);
                let found = (language.given)
                    .or_else(|| detector.as_ref()?.detect_language(word_ids, counts));
                language.foreign = found.filter(|l| !classifier.languages.supported.contains(l));
            }
        });
        Ok(())
    }

    /// Repeats each word for every language of the documents that contain it. Returns the language
    /// of each resulting word, or an empty list if no document is foreign.
    pub(super) fn split_words_by_language(&mut self) -> Result<Vec<Option<Language>>> {
        if self.languages.iter().all(|l| l.foreign.is_none()) {
            return Ok(Vec::new());
        }
        // Bit 0 of a mask is the collection's language.
        let to_bit = |l: &DocumentLanguage| l.foreign.map_or(1, |l| 2u64 << l as u32);
        let get_bit = |column: usize| to_bit(&self.languages[column / self.slot_count]);
        let mut masks = alloc::zeroed::<u64>(self.words.len())?;
        for (column, (word_ids, _)) in self.counts.columns().enumerate() {
            let bit = get_bit(column);
            word_ids.iter().for_each(|&id| masks[id as usize] |= bit);
        }
        let count = masks.iter().map(|mask| mask.count_ones() as usize).sum();
        limits::check_shape(count, 0)?;
        let mut first_ids = alloc::with_capacity(masks.len())?;
        let mut languages = alloc::with_capacity(count)?;
        let (mut words, mut word_stems) = (alloc::with_capacity(count)?, Vec::new());
        for (id, &mask) in masks.iter().enumerate() {
            first_ids.push(words.len() as u32);
            for bit in iter_set_bits(mask) {
                languages.push(bit.checked_sub(1).map(|index| Language::ALL[index]));
                words.push(self.words[id]);
                word_stems.extend(self.word_stems.get(id));
            }
        }
        let bits = alloc::collect((0..self.counts.column_count()).map(get_bit))?;
        self.counts.retain_entries(count, |column, id, _| {
            *id = first_ids[*id as usize] + (masks[*id as usize] & (bits[column] - 1)).count_ones();
            true
        });
        (self.words, self.word_stems) = (words, word_stems);
        Ok(languages)
    }

    /// Drops the words that occur in no document, and the classes of the others.
    pub(super) fn drop_unused_words(&mut self) -> Result<()> {
        let mut new_ids = alloc::filled(limits::ABSENT_ID, self.words.len())?;
        (self.counts.row_idx().iter()).for_each(|&id| new_ids[id as usize] = 0);
        let mut words = alloc::with_capacity(self.words.len())?;
        for (id, &word) in zip(&mut new_ids, &self.words).filter(|entry| *entry.0 == 0) {
            *id = words.len() as u32;
            words.push(word);
        }
        self.counts.retain_entries(words.len(), |_, id, _| {
            *id = new_ids[*id as usize];
            true
        });
        (self.words, self.word_stems) = (words, Vec::new());
        Ok(())
    }

    /// Drops the trailing fields that are empty in every document.
    pub(crate) fn drop_unused_fields(&mut self) -> Result<()> {
        let documents = 0..self.keys.len();
        let is_empty = |document, slot| self.slot_column(document, slot).0.is_empty();
        let is_used = |&slot: &usize| !documents.clone().all(|i| is_empty(i, slot));
        let last_slot = (TITLE_SLOT..self.slot_count).rfind(is_used);
        let slot_count = last_slot.unwrap_or(BODY_SLOT) + 1;
        if slot_count < self.slot_count {
            let mut counts = CscBuilder::new(self.words.len());
            for start in documents.map(|document| document * self.slot_count) {
                counts.append_columns(&self.counts, start..start + slot_count)?;
            }
            (self.counts, self.slot_count) = (counts.build(), slot_count);
        }
        Ok(())
    }

    /// The word ids and counts in one `slot` of `document`.
    #[inline]
    pub(super) fn slot_column(&self, document: usize, slot: usize) -> (&[u32], &[u32]) {
        self.counts.column(document * self.slot_count + slot)
    }

    /// The number of words in each slot of `document`.
    pub(super) fn slot_lengths(&self, document: usize) -> impl Iterator<Item = u64> {
        let counts = (0..self.slot_count).map(move |slot| self.slot_column(document, slot).1);
        counts.map(|counts| counts.iter().copied().map(u64::from).sum())
    }

    /// The entries of `document`, in the order of the forward index.
    pub(crate) fn entries(&self, document: usize) -> impl Iterator<Item = ForwardEntry> {
        (0..self.slot_count).flat_map(move |slot| {
            let (word_ids, counts) = self.slot_column(document, slot);
            zip(word_ids, counts).map(move |(&word_id, &count)| ForwardEntry {
                slot,
                word_id: word_id as usize,
                count,
            })
        })
    }

    /// Returns each word with its total number of occurrences.
    pub(crate) fn count_occurrences(&self) -> Result<impl Iterator<Item = (&str, u64)>> {
        let mut totals = alloc::zeroed::<u64>(self.words.len())?;
        for (&word_id, &count) in self.counts.row_idx().iter().zip(self.counts.values()) {
            totals[word_id as usize] += u64::from(count);
        }
        Ok(self.words.iter().copied().zip(totals))
    }
}

/// Moves the lead of an untitled document from its body slot to the two lead slots.
fn split_off_lead(slots: &mut [&str]) {
    let title = slots.get(TITLE_SLOT).unwrap_or(&"");
    if !title.trim().is_empty() {
        return;
    }
    let is_word_byte = |byte: &u8| byte.is_ascii_alphanumeric() || !byte.is_ascii();
    for (slot, max_word_count) in [(0, HEAD_WORD_COUNT), (1, LEAD_WORD_COUNT - HEAD_WORD_COUNT)] {
        let body = slots[BODY_SLOT];
        let (mut start, mut end, mut word_count) = (0, 0, 0);
        while word_count < max_word_count && start < body.len() {
            let word = &body[start..body.ceil_char_boundary(start + MAX_LEAD_WORD_BYTES + 1)];
            let len = word.find(char::is_whitespace).unwrap_or(word.len());
            if len > MAX_LEAD_WORD_BYTES {
                break;
            }
            end = start + len;
            word_count += usize::from(body.as_bytes()[start..end].iter().any(is_word_byte));
            start = body.ceil_char_boundary(end + 1);
        }
        (slots[slot], slots[BODY_SLOT]) = body.split_at(end);
    }
}

/// Sorts `(id, count)` entries by id, and merges those with equal ids by saturating addition.
pub(crate) fn sum_duplicate_counts(entries: &mut Vec<(u32, u32)>) {
    entries.sort_unstable_by_key(|entry| entry.0);
    entries.dedup_by(|next, kept| {
        let is_duplicate = next.0 == kept.0;
        kept.1 = kept.1.saturating_add(if is_duplicate { next.1 } else { 0 });
        is_duplicate
    });
}
