//! A query that is ready to score. A document's *raw score* is the sum over the clauses of the
//! maximum weighted impact of their variants.

use super::{ExpandedTerm, KeyFilter, QueryAnalyzer, QueryClause, TermExpander, TermVariant};
use crate::{
    index::{Snapshot, codec::postings::PostingCursor, params, segment::bm25f::MAX_IMPACT},
    tokenizer::{is_operator_char, is_short_acronym},
};

/// Clause weights are scaled to integers with this sum, so a raw score fits in 32 bits and does not
/// depend on the order of summation.
const TOTAL_WEIGHT: f64 = (1 << 23) as f64;

/// The cost of one seek in a posting list, in bytes of a decoded forward-index record.
const SEEK_COST: usize = 16;

/// Returns `raw_score` as a fraction of the maximum that the query could score.
pub(super) fn normalize_score(raw_score: f64) -> f64 {
    (raw_score / (TOTAL_WEIGHT * MAX_IMPACT)).min(1.0)
}

#[derive(Debug, Clone, Default)]
pub(crate) struct QueryModifiers {
    /// Whether the last word may be incomplete.
    pub(crate) is_prefix: bool,
    pub(crate) requires_all_words: bool,
    pub(crate) required: Vec<String>,
    pub(crate) excluded: Vec<String>,
}

impl QueryModifiers {
    /// Moves each `-word`, `+word` and quotation of `text` to its list, and returns the remainder.
    pub(crate) fn extract_operators(&mut self, mut text: &str) -> String {
        const QUOTES: [char; 4] = ['"', '“', '”', '„'];
        let mut remainder = String::new();
        while !text.is_empty() {
            let is_operator = |s: &str| {
                let rest = s.trim_start_matches(is_operator_char);
                rest.len() < s.len() && rest.chars().next().is_none_or(char::is_whitespace)
            };
            // `--force` and `->>` are words.
            let is_word = |s: &&str| !s.starts_with(['-', '+']) && !is_operator(s);
            let operand = text.strip_prefix(['-', '+']).filter(is_word);
            // `-i` is a command's flag.
            let is_flag =
                |s: &&str| text.starts_with('-') && s.split(' ').next().map(str::len) == Some(1);
            let operand = operand.filter(|operand| !is_flag(operand));
            let item = operand.unwrap_or(text);
            let (words, rest) = match item.strip_prefix(QUOTES) {
                Some(quoted) => quoted.split_once(QUOTES).unwrap_or((quoted, "")),
                None => item.split_once(char::is_whitespace).unwrap_or((item, "")),
            };
            match operand {
                Some(_) if text.starts_with('-') => self.excluded.push(words.to_owned()),
                None if !text.starts_with(QUOTES) => remainder += &text[..text.len() - rest.len()],
                _ => self.required.push(words.to_owned()),
            }
            text = rest;
        }
        remainder
    }
}

pub(crate) struct QueryPlan<'a> {
    pub(super) expander: TermExpander<'a>,
    pub(crate) clauses: Vec<QueryClause>,
    pub(super) constraints: Vec<TermConstraint>,
    /// Converts boost × weight to an integer weight.
    weight_scale: f64,
    pub(crate) unknown_words: Vec<String>,
    pub(crate) corrections: Vec<(String, String)>,
}

impl<'a> QueryPlan<'a> {
    pub(crate) fn new(
        snapshot: &'a Snapshot,
        text: &str,
        modifiers: &QueryModifiers,
        filter: Option<&'a KeyFilter<'a>>,
    ) -> Self {
        let mut expander = TermExpander::new(snapshot, filter);
        expander.matches_foreign_stop_words = text.split_whitespace().nth(1).is_none();
        expander.language = expander.detect_language(text);
        let mut analyzer = QueryAnalyzer::new(expander);
        let tokens = analyzer.add_text(text);
        // A word that is corrected to two words stands for the second, so the first is added.
        let spellings = analyzer.clauses.iter().flat_map(|c| c.correction.clone());
        for spelling in Vec::from_iter(spellings.flatten()) {
            analyzer.add_text(spelling.split_once(' ').unwrap_or_default().0);
        }
        let text_clause_count = analyzer.clauses.len();
        for word in &modifiers.required {
            analyzer.add_text(word);
        }
        // A query such as `the who` has only stop words.
        if !analyzer.clauses.iter().any(|c| c.generates_candidates) {
            (analyzer.clauses.iter_mut()).for_each(|clause| clause.generates_candidates = true);
        }
        // Decided first, since completing a stop word must not make it required.
        let is_required = |c: &QueryClause| {
            // A last `O` may be a prefix, and not the label.
            let may_be_prefix =
                modifiers.is_prefix && is_short_acronym(&c.word) && text.ends_with(&c.word);
            modifiers.requires_all_words && c.is_word && c.is_significant() && !may_be_prefix
        };
        let required_flags = Vec::from_iter(analyzer.clauses.iter().map(is_required));
        if modifiers.is_prefix && !text.ends_with(char::is_whitespace) {
            analyzer.complete_prefix(&tokens, text.len());
        }
        let mut clauses = analyzer.clauses;

        let (mut unknown_words, mut corrections) = (Vec::new(), Vec::new());
        for (index, clause) in clauses.iter_mut().enumerate() {
            clause.term.sort_variants();
            match clause.correction.take() {
                // A required word is never corrected.
                Some(_) if index >= text_clause_count => unknown_words.push(clause.word.clone()),
                // A word that has affix matches but no correction is not reported.
                Some(spelling)
                    if spelling.is_some() || !expander.is_visible(&clause.term.variants) =>
                {
                    unknown_words.push(clause.word.clone());
                    corrections.extend(spelling.map(|s| (clause.word.clone(), s)));
                }
                _ => {}
            }
        }
        let words = clauses.iter().zip(required_flags).filter(|word| word.1);
        let terms = Vec::from_iter(words.map(|(clause, _)| clause.term.clone()));
        let all_words = TermConstraint {
            terms,
            is_required: true,
        };
        // The most frequent stop words have the longest lists and a negligible effect on scores.
        let cutoff = expander.document_count / params::STOP_WORD_CUTOFF_DIVISOR;
        let cutoff = cutoff.max(params::MIN_STOP_WORD_CUTOFF);
        clauses.retain(|c| c.boost > 0.0 && !(c.is_plain_stop_word() && c.term.doc_freq > cutoff));
        let total_weight: f64 = clauses.iter().map(|c| c.boost * c.term.weight).sum();
        clauses.retain(|clause| !clause.term.variants.is_empty());

        let build = |is_required| move |t: &String| TermConstraint::new(expander, t, is_required);
        let constraints = (modifiers.required.iter().map(build(true)))
            .chain(modifiers.excluded.iter().map(build(false)))
            .chain([all_words])
            .filter(|constraint| !constraint.terms.is_empty());
        Self {
            expander,
            clauses,
            constraints: constraints.collect(),
            weight_scale: TOTAL_WEIGHT / total_weight,
            unknown_words,
            corrections,
        }
    }

    pub(crate) fn snapshot(&self) -> &'a Snapshot {
        self.expander.snapshot
    }

    pub(super) fn integer_weight(&self, clause: &QueryClause, variant: &TermVariant) -> u32 {
        ((clause.boost * variant.weight * self.weight_scale) as u32).clamp(1, TOTAL_WEIGHT as u32)
    }

    /// Yields the variants of `term` in the segment of `id`, each with its impact on `id`.
    fn read_impacts<'t>(
        &self,
        term: &'t ExpandedTerm,
        id: usize,
    ) -> impl Iterator<Item = (&'t TermVariant, u32)> {
        let (ordinal, document) = self.snapshot().locate_id(id);
        let segment = &self.snapshot().readers[ordinal].segment;
        term.variants_in(ordinal).map(move |variant| {
            let mut cursor = PostingCursor::new(segment.postings(variant.word_id));
            (variant, cursor.seek_impact(document as u32).into())
        })
    }

    /// Returns the contribution of `clause` to the raw score of `id`.
    pub(super) fn score_clause(&self, clause: &QueryClause, id: usize) -> u32 {
        let impacts = self.read_impacts(&clause.term, id);
        let scores = impacts.map(|(variant, impact)| self.integer_weight(clause, variant) * impact);
        scores.max().unwrap_or(0)
    }

    /// Whether `id` contains a variant of `term`, in time bounded by the document's length.
    fn contains_term(&self, term: &ExpandedTerm, id: usize) -> bool {
        let (ordinal, document) = self.snapshot().locate_id(id);
        let (segment, mut is_found) = (&self.snapshot().readers[ordinal].segment, false);
        if term.variants.len() * SEEK_COST <= segment.max_entry_count(document) {
            return self.read_impacts(term, id).any(|(_, impact)| impact > 0);
        }
        let get_key = |variant: &TermVariant| (variant.segment, variant.word_id);
        let find = |word_id| (term.variants).binary_search_by_key(&(ordinal, word_id), get_key);
        segment.for_each_entry(document, |entry| is_found |= find(entry.word_id).is_ok());
        is_found
    }

    /// Whether `id` contains a clause that generates candidates.
    pub(crate) fn is_match(&self, id: usize) -> bool {
        let mut clauses = self.clauses.iter();
        clauses.any(|clause| clause.generates_candidates && self.contains_term(&clause.term, id))
    }

    pub(crate) fn satisfies_constraints(&self, id: usize) -> bool {
        let has_term = |term| self.contains_term(term, id);
        let mut constraints = self.constraints.iter();
        constraints.all(|c| c.terms.iter().all(has_term) == c.is_required)
    }
}

/// A conjunction of `terms` that a document must, or must not, satisfy.
pub(super) struct TermConstraint {
    pub(super) terms: Vec<ExpandedTerm>,
    pub(super) is_required: bool,
}

impl TermConstraint {
    fn new(mut expander: TermExpander, text: &str, is_required: bool) -> Self {
        expander.matches_foreign_stop_words = true;
        let expand = |word: &str| {
            let mut term = expander.expand_word(word, false);
            expander.for_each_synonym(word, |typed, synonym| {
                if let ([_], [synonym]) = (typed, synonym) {
                    let other = expander.expand_word(synonym, false);
                    term.add_alternative(other, params::SYNONYM_WEIGHT);
                }
            });
            term.sort_variants();
            term
        };
        let words = (expander.classifier()).split_phrase(text, |word| expand(word).is_known);
        let terms = words.map(|(_, word)| expand(&word)).collect();
        Self { terms, is_required }
    }
}
