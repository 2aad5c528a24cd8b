//! Highlighting and snippet generation. Both stream over the text, in bounded memory.

use std::{collections::VecDeque, ops::Range, sync::Arc};

use foldhash::HashMap;

use super::{KeyFilter, QueryClause, TermExpander};
use crate::{
    index::{Snapshot, StemClassifier, dictionary::strip_subword_marker, params},
    tokenizer::{self, CharClass, TokenRole, classify_char, is_separator},
};

/// Converts clause weights to integers, so that a sliding sum of them is exact.
const FIXED_POINT_SCALE: f64 = 1e6;
/// A longer run without a separator is tokenized in pieces.
const MAX_CHUNK_BYTES: usize = 1 << 12;

pub(crate) struct Highlighter {
    classifier: Arc<StemClassifier>,
    /// The clause of each matching word, except the completions of `prefix`.
    by_spelling: HashMap<String, usize>,
    prefix: Option<(String, usize)>,
    weights: Vec<u64>,
    /// A prefilter: bit `b % 32` of entry `a % 32` is set if a matching word starts with the bytes
    /// `a` and `b`. The remainder ignores ASCII case.
    initial_pairs: [u32; 32],
}

impl Highlighter {
    pub(crate) fn new(
        snapshot: &Snapshot,
        filter: Option<&KeyFilter>,
        clauses: &[QueryClause],
    ) -> Self {
        let expander = TermExpander::new(snapshot, filter);
        let (mut by_spelling, mut prefix, mut weights) = (HashMap::default(), None, Vec::new());
        let clauses = clauses.iter().filter(|clause| clause.is_significant());
        for (index, clause) in clauses.enumerate() {
            weights.push((FIXED_POINT_SCALE * clause.boost * clause.term.weight) as u64);
            prefix = prefix.or(clause.is_prefix.then(|| (clause.word.clone(), index)));
            for variant in &clause.term.variants {
                let dictionary = &snapshot.readers[variant.segment].segment.dictionary;
                let bytes = dictionary.word_bytes(variant.word_id);
                let is_completion = clause.is_prefix && bytes.starts_with(clause.word.as_bytes());
                if !is_completion && expander.is_visible(&[*variant]) {
                    let word = strip_subword_marker(expander.indexed_word(variant));
                    by_spelling.entry(word.to_owned()).or_insert(index);
                }
            }
        }
        // A stem of format 1 can start differently from its word: `die` and `dying`.
        let has_stems = snapshot.classifier.has_stems;
        let mut initial_pairs = [u32::MAX * u32::from(has_stems); 32];
        for word in by_spelling.keys().chain(prefix.iter().map(|p| &p.0)) {
            let mut bytes = word.bytes().map(|byte| usize::from(byte % 32));
            let (first, second) = (bytes.next().unwrap_or(0), bytes.next());
            initial_pairs[first] |= second.map_or(u32::MAX, |bit| 1 << bit);
        }
        Self {
            classifier: snapshot.classifier.clone(),
            by_spelling,
            prefix,
            weights,
            initial_pairs,
        }
    }

    /// Returns the clause that a folded `word` matches. A file of format 1 may have only its stem.
    fn find_clause(&self, word: &str) -> Option<usize> {
        let stem =
            (self.classifier.has_stems).then(|| self.classifier.tokenizer.normalize_term(word));
        let completed = self.prefix.as_ref().filter(|p| word.starts_with(&p.0));
        let index = (self.by_spelling.get(word)).or_else(|| self.by_spelling.get(&stem?));
        index.copied().or(completed.map(|&(_, index)| index))
    }

    /// Returns the next run of `text` from `start`, between separators, that may contain a match.
    fn find_chunk(&self, text: &str, start: usize) -> Option<Range<usize>> {
        let (bytes, is_literal) = (text.as_bytes(), self.classifier.is_literal());
        let offset = (start..text.len()).find(|&i| {
            let (first, second) = (bytes[i], bytes.get(i + 1).unwrap_or(&0));
            let is_initial = self.initial_pairs[usize::from(first % 32)] >> (second % 32) & 1 == 1;
            // No token starts between two lowercase letters.
            let is_inside = || i > 0 && bytes[i - 1..=i].iter().all(u8::is_ascii_lowercase);
            is_literal || !first.is_ascii() || is_initial && !is_inside()
        })?;
        let start = start.max(text.ceil_char_boundary(offset.saturating_sub(MAX_CHUNK_BYTES)));
        let [next, end] = [1, MAX_CHUNK_BYTES].map(|len| text.ceil_char_boundary(offset + len));
        let end = text[next..end].find(is_separator).map_or(end, |i| next + i);
        Some(start + text[start..next].rfind(is_separator).unwrap_or(0)..end)
    }

    /// Visits the span and the clause of each matching token of `text`, by ascending start.
    fn for_each_match(&self, text: &str, mut visit: impl FnMut(Range<usize>, usize)) {
        let find_literal_clause = |token: &str| {
            let terms = self.classifier.tokenizer.tokenize(token);
            terms.iter().find_map(|term| self.find_clause(term))
        };
        let (mut start, mut matches) = (0, Vec::new());
        if let Some(separator) = self.classifier.tokenizer.separator() {
            for token in text.split(separator) {
                find_literal_clause(token).inspect(|&i| visit(start..start + token.len(), i));
                start += token.len() + separator.len_utf8();
            }
            return;
        }
        while let Some(chunk) = self.find_chunk(text, start) {
            tokenizer::for_each_word(&text[chunk.clone()], &mut |span, role, folded| {
                let (start, end) = (chunk.start + span.start, chunk.start + span.end);
                let token = &text[start..end];
                let clause = if self.classifier.is_literal() {
                    find_literal_clause(token).filter(|_| role != TokenRole::Subword)
                } else {
                    let acronym = Some(token).filter(|token| tokenizer::is_short_acronym(token));
                    (self.find_clause(folded)).or_else(|| self.find_clause(acronym?))
                };
                matches.extend(clause.map(|clause| (start, end, clause)));
            });
            matches.sort_unstable();
            (matches.drain(..)).for_each(|(start, end, clause)| visit(start..end, clause));
            start = chunk.end;
        }
    }

    /// Returns the ascending byte ranges of the matching tokens. Ranges that touch are merged.
    pub(crate) fn find_highlights(&self, text: &str) -> Vec<Range<usize>> {
        let mut spans = Vec::<Range<usize>>::new();
        self.for_each_match(text, |span, _| match spans.last_mut() {
            Some(last) if span.start <= last.end => last.end = last.end.max(span.end),
            _ => spans.push(span),
        });
        spans
    }

    /// Returns the byte range of the sliding window of matches, at most `max_len` characters long,
    /// with the greatest total weight of distinct clauses. Ties go to the one with more matches,
    /// then to the first. With no match, it is empty and precedes the first word.
    pub(crate) fn find_best_window(&self, text: &str, max_len: usize) -> Range<usize> {
        let (mut window, mut counts) = (VecDeque::new(), vec![0usize; self.weights.len()]);
        // `position` is the number of characters before the byte offset `start`.
        let (mut start, mut position, mut total_weight) = (0, 0, 0);
        let text_start = text.len() - text.trim_start().len();
        let (mut best_key, mut best) = ((0, 0), text_start..text_start);
        self.for_each_match(text, |span, clause| {
            position += text[start..span.start].chars().count();
            start = span.start;
            window.push_back((start, position, clause));
            total_weight += self.weights[clause] * u64::from(counts[clause] == 0);
            counts[clause] += 1;
            let end_position = position + text[span.clone()].chars().count();
            while let Some((.., clause)) = window.pop_front_if(|m| end_position - m.1 > max_len) {
                counts[clause] -= 1;
                total_weight -= self.weights[clause] * u64::from(counts[clause] == 0);
            }
            if (total_weight, window.len()) > best_key {
                (best_key, best) = ((total_weight, window.len()), window[0].0..span.end);
            }
        });
        best
    }
}

/// The kind of a position at which a passage can start or end, worst first.
#[derive(Clone, Copy, PartialEq, PartialOrd)]
enum Boundary {
    Punctuation,
    /// An end of a run of whitespace, or any position in a script that is written without spaces.
    Word,
    Sentence,
}

/// Classifies the position before byte `offset` of `text`. Returns `None` inside a word.
fn classify_boundary(text: &str, offset: usize) -> Option<Boundary> {
    let (before, after) = text.split_at_checked(offset)?;
    let (Some(left), Some(right)) = (before.chars().next_back(), after.chars().next()) else {
        return Some(Boundary::Sentence);
    };
    if left.is_whitespace() != right.is_whitespace() {
        let (before, after) = (before.trim_end(), after.trim_start());
        let gap = &text[before.len()..text.len() - after.len()];
        let is_paragraph = gap.matches('\n').count() > 1;
        let unquoted = before.trim_end_matches(['"', '\'', ')', '”', '’']);
        let has_terminator = unquoted.ends_with(['.', '!', '?', '।', '؟']);
        let is_sentence = is_paragraph || has_terminator && !after.starts_with(char::is_lowercase);
        return Some([Boundary::Word, Boundary::Sentence][usize::from(is_sentence)]);
    }
    match [left, right].map(classify_char) {
        [_, CharClass::Mark] => None,
        _ if matches!(left, '。' | '！' | '？') => Some(Boundary::Sentence),
        [CharClass::Unspaced, _] | [_, CharClass::Unspaced] => Some(Boundary::Word),
        [CharClass::Other, _] | [_, CharClass::Other] => Some(Boundary::Punctuation),
        _ => None,
    }
}

/// Adds context to the byte range `window`, up to `max_len` characters between two boundaries.
pub(crate) fn pad_passage(text: &str, window: Range<usize>, max_len: usize) -> Range<usize> {
    let is_at = |kind| move |&offset: &usize| classify_boundary(text, offset) >= Some(kind);
    // The earliest start of a passage that includes the word at `offset`, or that of the window.
    let find_min_start = |offset: usize| {
        let end = (offset..text.len()).find(is_at(Boundary::Word));
        let chars = text[..end.unwrap_or(text.len())].char_indices().rev();
        (chars.take(max_len)).fold(window.start, |start, (offset, _)| start.min(offset))
    };
    let min_start = find_min_start(window.end);
    // Near the end of the text, the unused length goes before the window.
    let max_start = find_min_start(text.len());
    let context_len = (window.start - min_start) / params::PASSAGE_LEADING_CONTEXT_DIVISOR;
    let search_from = |start| (start..=window.start).chain((min_start..start).rev());
    let start = (search_from(max_start).find(is_at(Boundary::Sentence)))
        .or_else(|| {
            search_from(max_start.min(window.start - context_len)).find(is_at(Boundary::Word))
        })
        .or_else(|| (find_min_start(window.start + 1)..min_start).rfind(is_at(Boundary::Word)))
        .or_else(|| (0..=window.start).rfind(is_at(Boundary::Punctuation)))
        .unwrap_or(0);

    let lengths = text[start..].chars().take(max_len).map(char::len_utf8);
    let max_end = start + lengths.sum::<usize>();
    let find_end = |min_end: usize, kind| (min_end..=max_end).rfind(is_at(kind));
    let end = find_end(start.midpoint(max_end).max(window.end), Boundary::Sentence)
        .or_else(|| find_end(window.start + 1, Boundary::Word))
        .or_else(|| find_end(start, Boundary::Punctuation));
    let passage = text[start..end.unwrap_or(start)].trim_end();
    start + passage.len() - passage.trim_start().len()..start + passage.len()
}
