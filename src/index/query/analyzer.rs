//! Query analysis: turns text into clauses, and decides each clause's boost and whether it
//! generates candidates.

use std::ops::Range;

use foldhash::HashMap;
use icu_properties::props::Script;

use super::{ExpandedTerm, TermExpander};
use crate::{
    index::params,
    tokenizer::{self, TokenRole},
};

/// One distinct word of a query.
#[derive(Default)]
pub(crate) struct QueryClause {
    pub(super) word: String,
    pub(super) term: ExpandedTerm,
    /// The sum of the boosts of its tokens.
    pub(super) boost: f64,
    /// Whether a document that contains it is a match. If not, it only adds to a match's score.
    pub(super) generates_candidates: bool,
    /// Whether it is a word or an identifier of the query, not just a compound or a concatenation.
    pub(super) is_word: bool,
    /// Whether it has completions.
    pub(super) is_prefix: bool,
    /// Whether affix and fuzzy matching have run.
    is_expanded: bool,
    /// `Some` if the word is to be reported as unknown, with its spelling correction if it has one.
    pub(super) correction: Option<Option<String>>,
}

impl QueryClause {
    /// Whether it is a content word, an acronym or a label.
    pub(super) fn is_significant(&self) -> bool {
        !self.is_plain_stop_word() || self.boost >= 1.0
    }

    /// Whether it is a stop word that is neither an acronym nor needed to generate candidates.
    pub(super) fn is_plain_stop_word(&self) -> bool {
        self.term.stem.is_stop_word()
            && !self.generates_candidates
            && !tokenizer::is_short_acronym(&self.word)
    }
}

/// One occurrence of a word. A compound token follows its parts.
pub(super) struct QueryToken {
    span: Range<usize>,
    role: TokenRole,
    clause: usize,
    boost: f64,
    generates_candidates: bool,
    /// Whether it is part of a known compound or of an alphanumeric code.
    is_subsumed: bool,
}

/// Whether `compound` is letters and digits with no delimiter, such as `XR300`.
fn is_alphanumeric_code(compound: &str, parts: &[QueryToken]) -> bool {
    compound.contains(char::is_numeric)
        && compound.chars().all(char::is_alphanumeric)
        && parts.iter().all(|part| part.role == TokenRole::Subword)
}

pub(super) struct QueryAnalyzer<'a> {
    expander: TermExpander<'a>,
    pub(super) clauses: Vec<QueryClause>,
    clause_indices: HashMap<String, usize>,
}

impl<'a> QueryAnalyzer<'a> {
    pub(super) fn new(expander: TermExpander<'a>) -> Self {
        Self {
            expander,
            clauses: Vec::new(),
            clause_indices: HashMap::default(),
        }
    }

    /// Adds the words of `text`, and returns its tokens.
    pub(super) fn add_text(&mut self, text: &str) -> Vec<QueryToken> {
        let (expander, mut tokens) = (self.expander, Vec::new());
        (expander.classifier()).for_each_token(text, &mut |span, role, word| {
            let expand = || expander.expand_word(word, role == TokenRole::Subword);
            let clause = self.get_or_insert_clause(word, expand);
            self.clauses[clause].is_word |= role != TokenRole::Compound;
            let is_stop_word =
                self.clauses[clause].term.stem.is_stop_word() && !tokenizer::is_symbol(word);
            // Stop lists contain letters because of `don't`, but a standalone letter is a label.
            let is_label = word.len() == 1 && !matches!(word, "a" | "i");
            let boost = (is_stop_word && !is_label).then_some(params::STOP_WORD_BOOST);
            // An ideograph beside another is usually half of a word: `電車` must not match `電話`.
            let is_han = |c| tokenizer::get_script(c) == Script::Han;
            let (before, after) = (&text[..span.start], &text[span.end..]);
            let has_neighbor = before.ends_with(is_han) || after.starts_with(is_han);
            let has_adjacent_ideograph = has_neighbor && word.parse().is_ok_and(is_han);
            tokens.push(QueryToken {
                span,
                role,
                clause,
                boost: boost.unwrap_or(1.0),
                generates_candidates: !is_stop_word && !has_adjacent_ideograph,
                is_subsumed: false,
            });
        });

        self.add_synonyms(text);

        // In reverse, so that each compound is processed before its parts.
        let mut remaining = &mut tokens[..];
        while let Some(token) = remaining.split_off_last_mut() {
            let is_compound = token.role == TokenRole::Compound;
            let is_part = |part: &&QueryToken| is_compound && part.span.start >= token.span.start;
            let first_part = remaining.len() - remaining.iter().rev().take_while(is_part).count();
            let parts = &mut remaining[first_part..];
            let is_first_visit = self.expand_term(token, parts);
            if is_compound {
                self.weight_compound_token(token, parts, is_first_visit);
            }
        }

        for token in &tokens {
            self.add_occurrence(token.clause, token.boost, token.generates_candidates);
        }
        self.add_acronyms(text, &tokens);
        self.add_concatenations(&tokens);
        tokens
    }

    fn get_or_insert_clause(&mut self, word: &str, expand: impl FnOnce() -> ExpandedTerm) -> usize {
        if let Some(&index) = self.clause_indices.get(word) {
            return index;
        }
        let index = self.clauses.len();
        self.clause_indices.insert(word.to_owned(), index);
        self.clauses.push(QueryClause {
            word: word.to_owned(),
            term: expand(),
            ..QueryClause::default()
        });
        index
    }

    fn add_occurrence(&mut self, clause: usize, boost: f64, generates_candidates: bool) {
        self.clauses[clause].boost += boost;
        self.clauses[clause].generates_candidates |= generates_candidates;
    }

    /// Makes each phrase of `text` match its synonyms. The longest word of a synonym stands for it,
    /// and its other words only add to the score.
    fn add_synonyms(&mut self, text: &str) {
        let expander = self.expander;
        expander.for_each_synonym(text, |typed, synonym| {
            let mut terms =
                Vec::from_iter(synonym.iter().map(|w| (w, expander.expand_word(w, false))));
            terms.sort_by_key(|(word, term)| (!term.stem.is_stop_word(), word.len()));
            let is_known = terms.iter().all(|(_, term)| term.is_known);
            let Some((_, longest)) = terms.pop().filter(|_| is_known) else {
                return;
            };
            for word in typed {
                let clause = self.get_or_insert_clause(word, || expander.expand_word(word, false));
                self.clauses[clause]
                    .term
                    .add_alternative(longest.clone(), params::SYNONYM_WEIGHT);
            }
            for (word, term) in terms.into_iter().filter(|(word, _)| !typed.contains(word)) {
                let clause = self.get_or_insert_clause(word, || term);
                self.add_occurrence(clause, params::SYNONYM_WEIGHT / synonym.len() as f64, false);
            }
        });
    }

    /// Makes documents that contain the clause `compound` also match the clause `part`.
    fn add_compound_as_synonym(&mut self, part: usize, compound: usize) {
        if let Ok([part, compound]) = self.clauses.get_disjoint_mut([part, compound]) {
            part.term.add_synonym_variants(&compound.term, 1.0);
        }
    }

    /// Adds the completions of the longest token that ends at `end` and has any. It follows
    /// all other analysis and only adds variants, so no match is lost.
    pub(super) fn complete_prefix(&mut self, tokens: &[QueryToken], end: usize) {
        let indexed = self.clauses.iter().filter(|c| c.term.is_indexed());
        let weights = indexed.map(|clause| clause.boost.min(1.0) * clause.term.weight);
        let min_weight = params::MIN_PREFIX_WEIGHT_FRACTION * weights.fold(0.0, f64::max);
        let last_tokens = || tokens.iter().rev().filter(|token| token.span.end == end);
        let exact_attempts = last_tokens().map(|token| (token, false));
        for (token, is_fuzzy) in exact_attempts.chain(last_tokens().map(|token| (token, true))) {
            let (clause, role) = (&mut self.clauses[token.clause], token.role);
            let is_corrected = matches!(clause.correction, Some(Some(_)));
            if is_fuzzy && is_corrected || role == TokenRole::Ngram && !token.generates_candidates {
                return;
            }
            let mut term = (self.expander).expand_prefix(&clause.word, is_fuzzy, min_weight);
            if !self.expander.is_visible(&term.variants) {
                if role == TokenRole::Ngram || clause.term.is_known && !is_corrected {
                    return;
                }
                continue;
            }
            if clause.term.is_indexed() && !is_corrected {
                // The boost is raised to 1 below, so the word's own variants are scaled down.
                term.add_scaled_variants(&clause.term, clause.boost.min(1.0));
                term.weight = term.weight.max(clause.term.weight * clause.boost.min(1.0));
                term.doc_freq = clause.term.doc_freq;
            } else {
                term.add_synonym_variants(&clause.term, 1.0);
            }
            (clause.term, clause.boost) = (term, clause.boost.max(1.0));
            (clause.is_prefix, clause.generates_candidates) = (true, true);
            // The parts of a prefix match its completions, and none is reported as unknown.
            clause.correction = None;
            let parts = tokens.iter().filter(|t| t.span.start >= token.span.start);
            for part in parts.filter(|part| part.role != TokenRole::Ngram) {
                self.clauses[part.clause].correction = None;
                self.add_compound_as_synonym(part.clause, token.clause);
            }
            return;
        }
    }

    /// Adds the affix matches of `token` and, if it is unknown, its spelling correction. Returns
    /// false if its clause was already expanded.
    fn expand_term(&mut self, token: &QueryToken, parts: &[QueryToken]) -> bool {
        let clause = &mut self.clauses[token.clause];
        let was_expanded = std::mem::replace(&mut clause.is_expanded, true);
        if was_expanded || clause.term.stem.is_stop_word() {
            return !was_expanded;
        }
        let is_unknown = !clause.term.is_known && !token.is_subsumed;
        let is_compound = token.role == TokenRole::Compound;
        let is_gram = |token: &QueryToken| token.role == TokenRole::Ngram;
        let has_grams = is_gram(token) || parts.iter().any(is_gram);
        let (expander, term, word) = (self.expander, &mut clause.term, &clause.word);
        let is_plain = !is_compound && !token.is_subsumed;
        if !has_grams && (is_unknown || is_plain) {
            expander.add_affix_matches(term, word);
        }
        let is_rare = term.is_known && term.doc_freq < params::MIN_TRUSTED_DOC_FREQ && is_plain;
        let may_be_typo = is_rare && word.chars().count() >= params::MIN_INDEXED_TYPO_LENGTH;
        let is_correctable = !has_grams && (is_unknown || may_be_typo);
        let correction = is_correctable
            .then(|| expander.add_correction(term, word))
            .flatten();
        let is_reported = !is_compound || correction.is_some() || is_alphanumeric_code(word, parts);
        clause.correction = (is_unknown && is_reported).then_some(correction);
        true
    }

    /// Sets the boosts of `compound` and its `parts`, and which of them generate candidates.
    ///
    /// Of the subwords of a known identifier, only the rarest does: `E0382` does not retrieve
    /// every `E`. An unknown code retrieves only its parts as separate words: `XR300` may match
    /// `XR 300`, but not `XR200`.
    fn weight_compound_token(
        &mut self,
        compound: &mut QueryToken,
        parts: &mut [QueryToken],
        is_first_visit: bool,
    ) {
        let is_subword = |part: &QueryToken| part.role == TokenRole::Subword;
        let clause = &self.clauses[compound.clause];
        let is_known = clause.term.is_known;
        let has_variants = is_known || self.expander.is_visible(&clause.term.variants);
        let is_code = is_alphanumeric_code(&clause.word, parts);
        compound.boost *= match parts.iter().all(is_subword) {
            _ if !has_variants => 0.0,
            true if is_known => params::IDENTIFIER_BOOST,
            _ if tokenizer::is_symbol(&clause.word) => params::IDENTIFIER_BOOST,
            _ => params::COMPOUND_BOOST,
        };
        compound.generates_candidates &= has_variants || is_code;
        self.clauses[compound.clause].is_word |= is_known && parts.iter().all(is_subword);

        let subwords = parts.iter().filter(|part| is_subword(part));
        let mut terms = subwords.map(|part| &self.clauses[part.clause].term);
        let get_doc_freq = |term: &ExpandedTerm| term.is_known.then_some(term.doc_freq);
        let min_doc_freq = terms.clone().filter_map(get_doc_freq).min();
        let may_generate = is_known || terms.all(|t| self.expander.has_standalone_variant(t));
        let part_count = parts.len();
        for part in parts {
            let (clause, is_gram) = (&self.clauses[part.clause], part.role == TokenRole::Ngram);
            part.generates_candidates &=
                part_count == 1 || is_gram || clause.word.chars().count() > 1;
            if (is_known || is_code) && is_subword(part) && !part.is_subsumed {
                part.boost /= part_count as f64;
                part.generates_candidates &= may_generate
                    && min_doc_freq.is_some()
                    && get_doc_freq(&clause.term) == min_doc_freq;
            }
            part.is_subsumed |= is_known || is_code;
            if is_known && is_first_visit && !is_gram {
                self.add_compound_as_synonym(part.clause, compound.clause);
            }
        }
    }

    /// Adds a clause for each acronym that folds to a stop word: `IT`, or the `A` of `vitamin A`.
    fn add_acronyms(&mut self, text: &str, tokens: &[QueryToken]) {
        for (index, token) in tokens.iter().enumerate() {
            let (expander, word) = (self.expander, &text[token.span.clone()]);
            let is_article = word == "A" && index == 0 && tokens.len() > 1;
            let is_stop_word = self.clauses[token.clause].is_plain_stop_word();
            if is_stop_word && tokenizer::is_short_acronym(word) && !is_article {
                let clause = self.get_or_insert_clause(word, || expander.expand_word(word, false));
                if self.clauses[clause].term.is_known {
                    self.clauses[clause].is_word |= !token.is_subsumed;
                    self.add_occurrence(clause, 1.0, word.len() > 1 && !token.is_subsumed);
                }
            }
        }
    }

    /// Adds a clause for each indexed concatenation of adjacent tokens: `buf reader`, `e mail`.
    fn add_concatenations(&mut self, tokens: &[QueryToken]) {
        let is_plain = |token: &QueryToken| {
            token.role == TokenRole::Standalone && token.boost == 1.0 && !token.is_subsumed
        };
        for pair in tokens.windows(2).filter(|pair| pair.iter().all(is_plain)) {
            let [a, b] = [0, 1].map(|i| self.clauses[pair[i].clause].word.as_str());
            if a.ends_with(char::is_numeric) && b.starts_with(char::is_numeric) {
                continue;
            }
            let word = [a, b].concat();
            let term = self.expander.expand_stems(&word, false, true);
            let is_content = term.doc_freq > 0 && !term.stem.is_stop_word();
            if is_content && !self.clause_indices.contains_key(&word) {
                let clause = self.get_or_insert_clause(&word, || term);
                self.add_occurrence(clause, params::CONCATENATION_BOOST, true);
            }
        }
    }
}
