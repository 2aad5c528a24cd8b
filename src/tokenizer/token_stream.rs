//! The pipeline from documents to term ids: words, phrases, stop word removal, n-grams. It tells a
//! letter used as a label (`vitamin A`) from the stop word with the same spelling.

use std::{mem, ops::Range};

use unicode_segmentation::UnicodeSegmentation;

use super::{
    AnalysisCache, AnalysisRules, InlineString, LETTER_FLAG, Language, MAX_NGRAM_SIZE, NgramMode,
    STOP_FLAG, ScanMode, Scanner, SplitMode, StemTable, StringInterner, TermWriter, is_resolved,
    split_window,
};
use crate::{Result, util::iter_set_bits};

/// The number of cache lookups that are tested together, one per bit of a `u32`.
const BLOCK_LEN: usize = 32;

/// Receives the next term ids of a document, and their interner. An error stops tokenization.
pub(crate) type TermSink<'a, E> = &'a mut dyn FnMut(&[u32], &StringInterner) -> Result<(), E>;

/// Tokenizes documents into ids of its own interner.
pub(crate) struct TokenStream<'a> {
    scanner: Scanner,
    /// Holds the terms of the current window. Each stage rewrites them.
    writer: TermWriter<'a>,
    /// For each [`TermFilter`], the words carried over to the next window.
    carry: [Vec<u32>; 2],
    /// Maps an interned id to its word id in the phrase trie.
    phrase_word_ids: Vec<u32>,
    /// The pretokens of the current window, and the cache entry of each.
    keys: Vec<InlineString>,
    entries: Vec<u32>,
}

/// A stage that rewrites the terms and may need lookahead.
#[derive(Clone, Copy)]
enum TermFilter {
    Phrases,
    Ngrams,
}

impl<'a> TokenStream<'a> {
    /// `capacity` is the expected number of distinct words.
    pub(super) fn new(rules: &'a AnalysisRules, capacity: usize) -> Self {
        Self {
            scanner: Scanner::default(),
            writer: TermWriter::new(AnalysisCache::new(rules, capacity), capacity),
            carry: Default::default(),
            phrase_word_ids: Vec::new(),
            keys: Vec::new(),
            entries: Vec::new(),
        }
    }

    /// The text of every id. It also contains strings that are not terms, such as pretokens.
    pub(crate) fn interner(&self) -> &StringInterner {
        &self.writer.cache.interner
    }

    /// Starts recording the stem of each word, if stemming is enabled.
    pub(crate) fn record_stems(&mut self) {
        self.writer.cache.record_stems();
    }

    /// Returns the recorded stems. `report` is called periodically, and its error cancels.
    pub(crate) fn build_stem_table(&self, report: &dyn Fn() -> Result<()>) -> Result<StemTable> {
        self.writer.cache.build_stem_table(report)
    }

    /// Passes the terms of `text` to `sink` in order, one window per call.
    pub(crate) fn tokenize<E>(&mut self, text: &str, sink: TermSink<E>) -> Result<(), E> {
        self.tokenize_with(text, &self.writer.cache.rules.options.ngrams, sink)
    }

    /// As [`tokenize`](Self::tokenize), with `ngrams` instead of the configured mode.
    pub(super) fn tokenize_with<E>(
        &mut self,
        text: &str,
        ngrams: &NgramMode,
        sink: TermSink<E>,
    ) -> Result<(), E> {
        let (rules, mut start) = (self.writer.cache.rules, 0);
        self.carry.iter_mut().for_each(Vec::clear);
        loop {
            let (window, rest) = split_window(&text[start..], &rules.options);
            let is_last = rest.is_empty();
            self.writer.terms.clear();
            self.push_words(text, start..start + window.len());
            if !rules.phrases.is_empty() {
                let lookahead = if is_last { 0 } else { rules.phrases.max_depth };
                self.apply_filter(TermFilter::Phrases, lookahead, Self::push_phrase);
            }
            if rules.has_stop_words() && *ngrams != NgramMode::PhraseCandidates {
                self.writer.terms.retain(|&term| term < STOP_FLAG);
            }
            match ngrams {
                NgramMode::None => {}
                NgramMode::Words(sizes) => {
                    let lookahead = if is_last { 0 } else { MAX_NGRAM_SIZE };
                    self.push_ngrams(lookahead, |out, words| out.push_word_ngrams(words, sizes));
                }
                NgramMode::Chars(sizes) => {
                    self.push_ngrams(0, |out, words| out.push_char_ngrams(words[0], sizes));
                }
                NgramMode::PhraseCandidates => {
                    self.push_ngrams(usize::from(!is_last), TermWriter::push_phrase_candidates);
                }
            }
            sink(&self.writer.terms, self.interner())?;
            if is_last {
                return Ok(());
            }
            start = text.len() - rest.len();
        }
    }

    /// Appends the words of `text[window]`. The rest of `text` is context for stop letters.
    #[inline(never)]
    fn push_words(&mut self, text: &str, window: Range<usize>) {
        let (scanner, keys, entries) = (&mut self.scanner, &mut self.keys, &mut self.entries);
        let TermWriter { cache, terms, .. } = &mut self.writer;
        let (rules, offset, window) = (cache.rules, window.start, &text[window]);
        if let Some(separator) = rules.options.separator {
            for token in window.split(separator) {
                cache.push_terms(token, terms);
            }
            return;
        }
        match rules.options.split_mode {
            SplitMode::Words => scanner.scan(window, ScanMode::Words, !rules.has_dotless_i()),
            SplitMode::Compounds => scanner.scan(window, ScanMode::Compounds, false),
            SplitMode::SurfaceForms => scanner.scan(window, ScanMode::Symbols, false),
        }
        keys.clear();
        keys.extend(scanner.iter_keys());
        entries.resize(keys.len(), 0);
        cache.look_up_batch(keys, entries);
        entries.resize(keys.len().next_multiple_of(BLOCK_LEN), 0);
        let mut next_index = 0;
        for index in find_unresolved(entries) {
            terms.extend_from_slice(&entries[mem::replace(&mut next_index, index + 1)..index]);
            let first_term = terms.len();
            if keys[index].is_inline() {
                let id = cache.interner.intern_inline(keys[index]);
                cache.push_interned(id, || scanner.get_str(index), terms);
            } else {
                cache.push_terms(scanner.get_str(index), terms);
            }
            let new_terms = &mut terms[first_term..];
            if new_terms.iter().any(|term| term & LETTER_FLAG != 0) {
                let span = scanner.get_span(index);
                let span = offset + span.start..offset + span.end;
                resolve_stop_letters(cache, text, span, new_terms);
            }
        }
        terms.extend_from_slice(&entries[next_index..keys.len()]);
    }

    /// Rewrites the terms, carrying the last `lookahead` over to the next window. `push` receives
    /// the remaining input, and returns the number of words that it consumed.
    fn apply_filter(
        &mut self,
        filter: TermFilter,
        lookahead: usize,
        push: impl Fn(&mut Self, &[u32]) -> usize,
    ) {
        let mut input = mem::take(&mut self.carry[filter as usize]);
        input.append(&mut self.writer.terms);
        let mut position = 0;
        while position + lookahead < input.len() {
            position += push(self, &input[position..]);
        }
        self.writer.flush_pending();
        input.drain(..position);
        self.carry[filter as usize] = input;
    }

    /// Replaces the terms with the n-grams that `push` appends at each word position.
    fn push_ngrams(&mut self, lookahead: usize, push: impl Fn(&mut TermWriter<'a>, &[u32])) {
        self.apply_filter(TermFilter::Ngrams, lookahead, |stream, words| {
            push(&mut stream.writer, words);
            1
        });
    }

    /// Appends the longest phrase that starts `words`, or else `words[0]`. Returns its word count.
    fn push_phrase(&mut self, words: &[u32]) -> usize {
        const UNCACHED: u32 = u32::MAX;
        let (cache, word_ids) = (&self.writer.cache, &mut self.phrase_word_ids);
        let phrases = &cache.rules.phrases;
        word_ids.resize(cache.interner.len(), UNCACHED);
        let match_len = phrases.find_longest_match(words.iter().map(|&id| {
            let word_id = &mut word_ids[(id & !STOP_FLAG) as usize];
            if *word_id == UNCACHED {
                *word_id = phrases.get_word_id(cache.interner.get_str(id & !STOP_FLAG));
            }
            *word_id
        }));
        match match_len {
            0 => self.writer.terms.push(words[0]),
            _ => self.writer.push_joined(&words[..match_len]),
        }
        match_len.max(1)
    }
}

/// Yields the indices of the `entries` that are not resolved, using one bit mask per block.
fn find_unresolved(entries: &[u32]) -> impl Iterator<Item = usize> {
    let blocks = entries.as_chunks::<BLOCK_LEN>().0.iter();
    blocks.enumerate().flat_map(|(block_index, block)| {
        let to_bit = |(&entry, bit)| u32::from(!is_resolved(entry)) << bit;
        let mask = (block.iter().zip(0..).map(to_bit)).fold(0u32, |mask, bit| mask | bit);
        iter_set_bits(mask.into()).map(move |bit| BLOCK_LEN * block_index + bit)
    })
}

/// The number of characters examined on each side of a letter. Every stop word is shorter.
const CONTEXT_LEN: usize = 32;

/// Clears [`LETTER_FLAG`] in the `terms` of the pretoken `text[span]`, and [`STOP_FLAG`] on labels.
#[inline(never)]
fn resolve_stop_letters(cache: &AnalysisCache, text: &str, span: Range<usize>, terms: &mut [u32]) {
    let words = text[span.clone()].split_word_bound_indices();
    let mut single_chars = words.filter(|(_, word)| word.chars().count() == 1);
    for term in terms.iter_mut().filter(|term| **term & LETTER_FLAG != 0) {
        *term &= !LETTER_FLAG;
        let letter = cache.interner.get_str(*term & !STOP_FLAG);
        if let Some((offset, word)) = single_chars.find(|(_, word)| {
            word.eq_ignore_ascii_case(letter)
                || cache.rules.fold_accents(&word.to_lowercase()) == letter
        }) {
            let (before, rest) = text.split_at(span.start + offset);
            if is_label(cache.rules, before, word, &rest[word.len()..]) {
                *term &= !STOP_FLAG;
            }
        }
    }
}

fn is_label(rules: &AnalysisRules, before: &str, letter: &str, after: &str) -> bool {
    let is_english = rules.options.language == Some(Language::English);
    let is_uppercase = letter.starts_with(char::is_uppercase) && !(is_english && letter == "I");
    let mut lookahead = after.chars().take(CONTEXT_LEN);
    let next = lookahead.find(|c| !c.is_whitespace());
    // The other letters in the English stop list are there only as suffixes of contractions.
    if is_english && !matches!(letter, "a" | "A" | "i" | "I") {
        return match find_previous_word(before) {
            Some((_, '\'' | '’' | '`' | '(')) => false,
            Some((word, ' ')) if !is_uppercase => {
                let contraction = format!("{word}'{letter}").to_lowercase();
                contraction != "can't" && !rules.options.stop_words.contains(&contraction)
            }
            _ => true,
        };
    }
    // An article or preposition never ends a clause, and is uppercase only at the start of one.
    let follows_content_word = || match find_previous_word(before) {
        Some((word, ' ' | '\u{a0}' | '-' | '‐' | '‑')) => {
            !rules.is_stop_word(&word.to_lowercase())
        }
        _ => false,
    };
    if is_uppercase {
        next.is_none_or(|c| ".,;:!?)]/".contains(c)) || follows_content_word()
    } else {
        let is_end = |c| ".!?".contains(c) && lookahead.next().is_none_or(char::is_whitespace);
        next.is_none_or(is_end) && follows_content_word()
    }
}

/// Returns the word that directly precedes the last character of `text`, and that character.
fn find_previous_word(text: &str) -> Option<(&str, char)> {
    let mut chars = text.char_indices().rev();
    let (end, separator) = chars.next()?;
    let is_word_char = |&(_, c): &(usize, char)| c.is_alphanumeric() || c == '\'';
    let (start, _) = chars.take(CONTEXT_LEN).take_while(is_word_char).last()?;
    Some((&text[start..end], separator))
}
