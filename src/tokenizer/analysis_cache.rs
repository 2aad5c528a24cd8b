//! Memoizes the analysis of pretokens, so that each distinct one is split and stemmed once.

use super::{
    AnalysisRules, InlineString, SplitMode, StemRecorder, StemTable, StringInterner,
    is_folded_letter,
};
use crate::{Result, alloc};

/// Marks the id of a stop word, which is removed only after phrase matching.
pub(super) const STOP_FLAG: u32 = 1 << 30;

/// Marks, with [`STOP_FLAG`], a letter whose context decides whether it is a stop word.
pub(super) const LETTER_FLAG: u32 = 1 << 29;

/// Marks a cache entry that is an offset into [`ExpansionCache::lists`].
const LIST_FLAG: u32 = 1 << 31;

const UNCACHED: u32 = u32::MAX;

/// A longer pretoken is usually a clause in a script without spaces, and is unlikely to recur.
const MAX_CACHED_BYTES: usize = 64;

/// Maps an id to a list of ids.
#[derive(Default)]
pub(super) struct ExpansionCache {
    /// For each id: a single id, an offset marked with [`LIST_FLAG`], or [`UNCACHED`].
    entries: Vec<u32>,
    /// Concatenated length-prefixed lists.
    lists: Vec<u32>,
}

impl ExpansionCache {
    /// Appends the expansion of `id` to `out`. Returns false on a cache miss.
    #[inline(always)]
    pub(super) fn append_to(&self, id: u32, out: &mut Vec<u32>) -> bool {
        match self.entries.get(id as usize) {
            Some(&entry) if entry < LIST_FLAG => out.push(entry),
            None | Some(&UNCACHED) => return false,
            Some(&entry) => {
                let list = &self.lists[(entry - LIST_FLAG) as usize..];
                out.extend_from_slice(&list[1..=list[0] as usize]);
            }
        }
        true
    }

    /// Caches the `expansion` of `id`, unless allocation fails or `lists` is full.
    pub(super) fn insert(&mut self, id: u32, expansion: &[u32]) {
        if alloc::extend_to(&mut self.entries, id as usize + 1, UNCACHED).is_err() {
            return;
        }
        if let [single_id] = expansion {
            self.entries[id as usize] = *single_id;
        } else if self.lists.len() + expansion.len() < STOP_FLAG as usize
            && self.lists.try_reserve(expansion.len() + 1).is_ok()
        {
            self.entries[id as usize] = LIST_FLAG | self.lists.len() as u32;
            self.lists.push(expansion.len() as u32);
            self.lists.extend_from_slice(expansion);
        }
    }
}

/// Interns pretokens and terms, and maps each pretoken to its terms.
pub(super) struct AnalysisCache<'a> {
    pub(super) rules: &'a AnalysisRules,
    pub(super) interner: StringInterner,
    terms: ExpansionCache,
    buffer: String,
    recorder: Option<StemRecorder>,
}

impl<'a> AnalysisCache<'a> {
    pub(super) fn new(rules: &'a AnalysisRules, capacity: usize) -> Self {
        Self {
            rules,
            interner: StringInterner::with_capacity(capacity),
            terms: ExpansionCache::default(),
            buffer: String::new(),
            recorder: None,
        }
    }

    /// Starts recording the stem and count of each word, including the words of `options.phrases`.
    pub(super) fn record_stems(&mut self) {
        if self.rules.stemmer.is_enabled() {
            self.recorder = Some(StemRecorder::default());
            for phrase in &self.rules.options.phrases {
                self.analyze_text(phrase, None, false, &mut Vec::new());
            }
            self.recorder
                .iter_mut()
                .for_each(StemRecorder::reset_counts);
        }
    }

    pub(super) fn build_stem_table(&self, report: &dyn Fn() -> Result<()>) -> Result<StemTable> {
        let build = |recorder: &StemRecorder| recorder.build_table(&self.interner, report);
        self.recorder
            .as_ref()
            .map_or(Ok(StemTable::default()), build)
    }

    /// Writes the cache entry of each of `pretokens`, which is its term if [`is_resolved`]. One that
    /// `probe_batch` misses gets the entry of the empty string, which is not resolved.
    #[inline(never)]
    pub(super) fn look_up_batch(&mut self, pretokens: &[InlineString], entries: &mut [u32]) {
        self.interner.probe_batch(pretokens, entries);
        let get_entry = |id: u32| *self.terms.entries.get(id as usize).unwrap_or(&UNCACHED);
        if let Some(recorder) = &mut self.recorder {
            // `push_interned` counts the others.
            for &id in entries.iter().filter(|&&id| is_resolved(get_entry(id))) {
                recorder.count_cache_hit(id);
            }
        }
        entries
            .iter_mut()
            .for_each(|entry| *entry = get_entry(*entry));
    }

    /// Appends the terms of `pretoken` to `out`.
    #[inline(never)]
    pub(super) fn push_terms(&mut self, pretoken: &str, out: &mut Vec<u32>) {
        if pretoken.len() > MAX_CACHED_BYTES {
            self.analyze_pretoken(pretoken, None, out);
        } else {
            let id = self.interner.intern(pretoken);
            self.push_interned(id, || pretoken, out);
        }
    }

    /// Appends the terms of the pretoken interned as `id`. Calls `get_text` only on a cache miss.
    #[inline(always)]
    pub(super) fn push_interned<'p>(
        &mut self,
        id: u32,
        get_text: impl FnOnce() -> &'p str,
        out: &mut Vec<u32>,
    ) {
        if !self.terms.append_to(id, out) {
            self.analyze_pretoken(get_text(), Some(id), out);
        } else if let Some(recorder) = &mut self.recorder {
            recorder.count_cache_hit(id);
        }
    }

    #[inline(never)]
    fn analyze_pretoken(&mut self, pretoken: &str, id: Option<u32>, out: &mut Vec<u32>) {
        let start = out.len();
        let is_word = match self.rules.options.split_mode {
            _ if self.rules.options.separator.is_some() => false,
            SplitMode::Words => is_normalized_word(pretoken),
            _ => pretoken.bytes().all(|byte| byte.is_ascii_lowercase()),
        };
        self.analyze_text(pretoken, id, is_word, out);
        if let Some(id) = id {
            self.terms.insert(id, &out[start..]);
        }
    }

    /// Appends the terms of `text`. `id` is its interned id, if any, and `is_word` means that it
    /// needs neither normalization nor splitting.
    #[inline(always)]
    fn analyze_text(&mut self, text: &str, id: Option<u32>, is_word: bool, out: &mut Vec<u32>) {
        if self.rules.preserves_words {
            return match is_word {
                true => out.push(id.unwrap_or_else(|| self.interner.intern(text))),
                false => (self.rules).split_text(text, &mut self.buffer, |word| {
                    out.push(self.interner.intern(word))
                }),
            };
        }
        let mut push_word = |word: &str| {
            let (term, is_stop_word) = self.rules.analyze_word(word);
            let mut intern = |string: &str| match id {
                Some(id) if string == text => id,
                _ => self.interner.intern(string),
            };
            if let Some(recorder) = self.recorder.as_mut().filter(|_| !is_stop_word) {
                let (word_id, stem_id) = (intern(word), intern(&term));
                let result = recorder.record_word(id, word_id, stem_id);
                self.interner.is_out_of_memory |= result.is_err();
                return out.push(stem_id);
            }
            let flags = match is_stop_word {
                true if self.rules.options.stop_letters.contains(word) => STOP_FLAG | LETTER_FLAG,
                true => STOP_FLAG,
                false => 0,
            };
            out.push(intern(&term) | flags);
        };
        if is_word {
            push_word(text);
        } else {
            self.rules.split_text(text, &mut self.buffer, push_word);
        }
    }
}

/// Whether a cache `entry` is a single term id that does not depend on context.
pub(super) fn is_resolved(entry: u32) -> bool {
    entry & (LIST_FLAG | LETTER_FLAG) == 0
}

/// Whether a pretoken of `ScanMode::Words` is already one normalized word.
fn is_normalized_word(text: &str) -> bool {
    // The loop has no early exit, so it is vectorized.
    let check_byte = |all, byte: u8| all & byte.is_ascii() & !byte.is_ascii_uppercase();
    text.bytes().fold(true, check_byte) && !text.starts_with('_') && !text.ends_with('_')
        || text.chars().all(is_folded_letter)
}
