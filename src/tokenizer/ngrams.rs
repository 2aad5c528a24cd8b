//! Word n-grams (shingles) and character n-grams, as interned ids.

use std::ops::RangeInclusive;

use super::{
    AnalysisCache, CharClass, ExpansionCache, InlineString, MAX_INLINE_BYTES, STOP_FLAG,
    classify_char,
};

/// Appends words, phrases and n-grams to a list of term ids.
pub(super) struct TermWriter<'a> {
    pub(super) cache: AnalysisCache<'a>,
    pub(super) terms: Vec<u32>,
    /// Short n-grams that are not yet interned, each with the index of its placeholder in `terms`.
    pending: Vec<(InlineString, usize)>,
    /// The character n-grams of each word id.
    char_ngrams: ExpansionCache,
    buffer: String,
}

impl<'a> TermWriter<'a> {
    pub(super) fn new(cache: AnalysisCache<'a>, capacity: usize) -> Self {
        Self {
            cache,
            terms: Vec::with_capacity(capacity),
            pending: Vec::new(),
            char_ngrams: ExpansionCache::default(),
            buffer: String::new(),
        }
    }

    /// Replaces the placeholders that [`push_joined`](Self::push_joined) left in `terms`.
    pub(super) fn flush_pending(&mut self) {
        (self.cache.interner).intern_batch(&mut self.pending, &mut self.terms);
    }

    /// Appends the n-grams that start at `words[0]`.
    pub(super) fn push_word_ngrams(&mut self, words: &[u32], sizes: &RangeInclusive<usize>) {
        for ngram in sizes.clone().map_while(|size| words.get(..size)) {
            self.push_joined(ngram);
        }
    }

    /// Appends the unigram and the bigram that start at `words[0]`, unless they have a stop word.
    pub(super) fn push_phrase_candidates(&mut self, words: &[u32]) {
        let content_words = words.iter().take(2).take_while(|&&id| id < STOP_FLAG);
        self.push_word_ngrams(words, &(1..=content_words.count()));
    }

    /// Appends `words` as one term.
    pub(super) fn push_joined(&mut self, words: &[u32]) {
        if let [word] = words {
            return self.terms.push(word & !STOP_FLAG);
        }
        let (rules, interner) = (self.cache.rules, &mut self.cache.interner);
        let delimiter = rules.get_delimiter();
        self.buffer.clear();
        for word in words {
            self.buffer.push(delimiter);
            self.buffer.push_str(interner.get_str(word & !STOP_FLAG));
        }
        let text = &self.buffer[delimiter.len_utf8()..];
        if text.len() <= MAX_INLINE_BYTES {
            let key = InlineString::from_leading_bytes(text.as_bytes());
            self.pending.push((key, self.terms.len()));
            self.terms.push(0);
        } else {
            self.terms.push(interner.intern(text));
        }
    }

    /// Appends the n-grams of `word` padded with a space at each end, or the whole padded word if
    /// it is shorter than every size.
    pub(super) fn push_char_ngrams(&mut self, word: u32, sizes: &RangeInclusive<usize>) {
        if self.char_ngrams.append_to(word, &mut self.terms) {
            return;
        }
        let (interner, padded) = (&mut self.cache.interner, &mut self.buffer);
        let is_pre_split = self.cache.rules.options.separator.is_some();
        let is_punctuation = |c| !is_pre_split && c != ' ' && classify_char(c) == CharClass::Other;
        let parts = interner.get_str(word).split(is_punctuation);
        padded.clear();
        padded.push(' ');
        padded.extend(parts);
        padded.push(' ');
        let boundaries = || (0..=padded.len()).filter(|&index| padded.is_char_boundary(index));
        let first_index = self.terms.len();
        for size in sizes.clone() {
            let spans = boundaries().zip(boundaries().skip(size));
            let ids = spans.map(|(start, end)| interner.intern(&padded[start..end]));
            self.terms.extend(ids);
        }
        if self.terms.len() == first_index {
            self.terms.push(interner.intern(padded));
        }
        self.char_ngrams.insert(word, &self.terms[first_index..]);
    }
}
