//! Query expansion: maps one query word to weighted indexed words.
//!
//! A document is *visible* if it is alive and passes the query's filter. Only the words of visible
//! documents are known, or serve as corrections. Weights come from the whole index.

use std::{
    cmp::Reverse,
    collections::{BTreeMap, BTreeSet},
    iter,
};

use crate::{
    Language,
    index::{
        Snapshot, StemClassifier, StemHash,
        codec::postings::PostingCursor,
        dictionary::{self, strip_subword_marker},
        params,
        segment::bm25f::{compute_idf, compute_term_weight},
    },
    tokenizer::{self, SUBWORD_MARKER, strip_accents},
    util::iter_set_bits,
    vocabulary::TermFrequencies,
};

/// One indexed word of one segment, with the multiplier of its impacts.
#[derive(Debug, Clone, Copy)]
pub(super) struct TermVariant {
    pub(super) segment: usize,
    pub(super) word_id: usize,
    pub(super) weight: f64,
}

/// The variants of one query word. A document scores the maximum over them (disjunction max).
#[derive(Debug, Clone, Default)]
pub(super) struct ExpandedTerm {
    /// The word's stem class, or that of its correction.
    pub(super) stem: StemHash,
    /// The document frequency of that class.
    pub(super) doc_freq: u64,
    /// Whether a visible document contains a word of that class.
    pub(super) is_known: bool,
    /// An upper bound on the weights of the variants.
    pub(super) weight: f64,
    pub(super) variants: Vec<TermVariant>,
}

impl ExpandedTerm {
    /// Whether any document contains the class, whatever the filter.
    pub(super) fn is_indexed(&self) -> bool {
        self.doc_freq > 0
    }

    pub(super) fn variants_in(&self, segment: usize) -> impl Iterator<Item = &TermVariant> {
        self.variants.iter().filter(move |v| v.segment == segment)
    }

    /// Sorts the variants by segment and word id, and keeps the maximum weight of each word.
    pub(super) fn sort_variants(&mut self) {
        (self.variants).sort_by_key(|v| (v.segment, v.word_id, Reverse(v.weight.to_bits())));
        self.variants.dedup_by_key(|v| (v.segment, v.word_id));
    }

    fn push_variant(&mut self, segment: usize, word_id: usize, weight: f64) {
        self.variants.push(TermVariant {
            segment,
            word_id,
            weight,
        });
    }

    /// Adds the variants of `other`, capped at this term's weight and multiplied by `discount`.
    pub(super) fn add_synonym_variants(&mut self, other: &Self, discount: f64) {
        self.add_scaled_variants(other, discount * (self.weight / other.weight).min(1.0));
    }

    /// Adds the variants of `other`, which replaces this term if only it is known.
    pub(super) fn add_alternative(&mut self, mut other: Self, discount: f64) {
        if other.is_known && !self.is_known {
            std::mem::swap(self, &mut other);
        }
        self.add_synonym_variants(&other, discount);
    }

    pub(super) fn add_scaled_variants(&mut self, other: &Self, scale: f64) {
        for variant in &other.variants {
            self.push_variant(variant.segment, variant.word_id, variant.weight * scale);
        }
    }
}

pub(crate) type KeyFilter<'a> = dyn Fn(&str) -> bool + Send + Sync + 'a;

#[derive(Clone, Copy)]
pub(super) struct TermExpander<'a> {
    pub(super) snapshot: &'a Snapshot,
    pub(super) document_count: u64,
    pub(super) filter: Option<&'a KeyFilter<'a>>,
    /// The language of the query.
    pub(super) language: Option<Language>,
    /// Whether a content word also matches where it is a stop word of another language.
    pub(super) matches_foreign_stop_words: bool,
}

impl<'a> TermExpander<'a> {
    pub(super) fn new(snapshot: &'a Snapshot, filter: Option<&'a KeyFilter<'a>>) -> Self {
        Self {
            snapshot,
            document_count: snapshot.alive_count() as u64,
            filter,
            language: None,
            matches_foreign_stop_words: false,
        }
    }

    pub(super) fn classifier(self) -> &'a StemClassifier {
        &self.snapshot.classifier
    }

    pub(super) fn indexed_word(self, variant: &TermVariant) -> &'a str {
        let segment = &self.snapshot.readers[variant.segment].segment;
        segment.dictionary.word(variant.word_id)
    }

    /// Yields the visible documents of `segment` that contain the word `id`.
    fn iter_documents(self, segment: usize, id: usize) -> impl Iterator<Item = usize> {
        let reader = &self.snapshot.readers[segment];
        let mut cursor = PostingCursor::new(reader.segment.postings(id));
        let passes = move |i| self.filter.is_none_or(|f| f(reader.segment.keys.get(i)));
        iter::from_fn(move || cursor.next_document())
            .filter(move |&i| reader.is_alive(i) && passes(i))
    }

    /// Whether a visible document contains one of `variants`.
    pub(super) fn is_visible(self, variants: &[TermVariant]) -> bool {
        (variants.iter()).any(|variant| self.is_word_visible(variant.segment, variant.word_id))
    }

    /// The word `id` must occur in an alive document.
    fn is_word_visible(self, segment: usize, id: usize) -> bool {
        self.filter.is_none() || self.iter_documents(segment, id).next().is_some()
    }

    /// Whether a visible document has a variant of `term` outside an identifier.
    pub(super) fn has_standalone_variant(self, term: &ExpandedTerm) -> bool {
        let is_standalone = |v| !self.indexed_word(v).ends_with(SUBWORD_MARKER);
        (term.variants.iter()).any(|v| is_standalone(v) && self.is_visible(&[*v]))
    }

    /// Returns the language whose visible documents have the most words of `text`. Ties go to the
    /// collection's.
    pub(super) fn detect_language(self, text: &str) -> Option<Language> {
        self.list_foreign_languages(None).next()?;
        let (mut words, mut counts) = (BTreeSet::new(), [0; Language::ALL.len() + 1]);
        tokenizer::for_each_word(text, &mut |_, _, word| _ = words.insert(word.to_owned()));
        let mut prefixes = words
            .iter()
            .map(|word| dictionary::get_unaccented_prefix(word));
        prefixes.find_map(|prefix| self.list_foreign_languages(Some(prefix)).next())?;
        for word in &words {
            // Bit 0 is the collection's language.
            let mut mask = 0;
            for (segment, reader) in self.snapshot.readers.iter().enumerate() {
                let dictionary = &reader.segment.dictionary;
                for id in dictionary.find_word(word) {
                    if reader.has_word(id) && self.is_word_visible(segment, id) {
                        mask |= dictionary.languages.get(id).map_or(1, |l| 2 << l as u32);
                    }
                }
            }
            iter_set_bits(mask).for_each(|bit| counts[bit] += 1usize);
        }
        let best = (0..counts.len()).min_by_key(|&bit| Reverse(counts[bit]))?;
        Some(Language::ALL[best.checked_sub(1)?])
    }

    /// Yields the languages other than the collection's that have a word, or one with this
    /// unaccented `prefix`. The words of deleted documents count.
    fn list_foreign_languages(self, prefix: Option<[char; 3]>) -> impl Iterator<Item = Language> {
        let dictionaries = self.snapshot.readers.iter().map(|r| &r.segment.dictionary);
        let mask = dictionaries.fold(0, |mask, words| mask | words.find_languages(prefix));
        iter_set_bits(mask).map(|bit| Language::ALL[bit])
    }

    /// Expands `word` to its stem class in each language of the index. The term is the class in the
    /// query's language if that is known, and otherwise the most frequent known one.
    ///
    /// `is_guess` is set for a word that was not typed, and so is rarely indexed.
    pub(super) fn expand_stems(self, word: &str, is_subword: bool, is_guess: bool) -> ExpandedTerm {
        let expand = |language| {
            let stem = self.classifier().classify_word(word, language);
            self.expand_class(stem, language, word, is_subword)
        };
        let mut term = expand(self.language);
        if self.list_foreign_languages(None).next().is_none() {
            return term;
        }
        // A known native word or a guess needs a foreign word with its prefix, so few stemmers run.
        let is_native = term.is_known && self.language.is_none();
        let prefix = dictionary::get_unaccented_prefix(word);
        let foreign = self.list_foreign_languages((is_native || is_guess).then_some(prefix));
        let languages = foreign.map(Some).chain([None]);
        let mut others = Vec::from_iter(languages.filter(|&l| l != self.language).map(expand));
        others.sort_by_key(|other| (!other.is_known, Reverse(other.doc_freq)));
        for mut other in others {
            let has_prefix =
                |v: &_| dictionary::get_unaccented_prefix(self.indexed_word(v)) == prefix;
            other.variants.retain(|v| !is_native || has_prefix(v));
            // The words that selected this stemmer may all be hidden.
            let is_evidence =
                |v: &TermVariant| has_prefix(v) && self.is_word_visible(v.segment, v.word_id);
            if is_guess && !is_native && !other.variants.iter().any(is_evidence) {
                continue;
            }
            // Among other words, a content word does not match a stop word such as German `war`.
            if !term.is_known || term.stem.is_stop_word() || !other.stem.is_stop_word() {
                term.add_alternative(other, 1.0);
            } else if self.matches_foreign_stop_words {
                term.add_synonym_variants(&other, params::STOP_WORD_BOOST);
            }
        }
        term
    }

    /// Visits the words of each phrase of `text` that has synonyms, with the words of each synonym.
    pub(super) fn for_each_synonym(self, text: &str, visit: impl FnMut(&[String], &[String])) {
        (self.snapshot.thesaurus).for_each_synonym(self.classifier(), self.language, text, visit);
    }

    /// Expands `word` to its stem class. `is_subword` is set if it was typed inside an identifier.
    pub(super) fn expand_word(self, word: &str, is_subword: bool) -> ExpandedTerm {
        let classifier = &self.snapshot.classifier;
        let mut term = self.expand_stems(word, is_subword, false);
        // Spellings under which the word may be indexed in another class.
        let mut spellings = dictionary::list_respellings(word);
        spellings.retain(|_| !classifier.is_literal());
        if classifier.has_stems {
            // Format 1 stemmed words without stripping their accents.
            spellings.push(classifier.tokenizer.normalize_term(word));
        }
        let mut indexed_words = term.variants.iter().map(|v| self.indexed_word(v));
        if !indexed_words.any(|indexed| strip_subword_marker(indexed) == word) {
            // The index may have been built with another stemmer.
            spellings.extend([word.to_owned(), format!("{word}{SUBWORD_MARKER}")]);
        }
        if !term.is_known && !is_subword {
            // `dont` and `youre` lack an apostrophe.
            let splits = (word.char_indices().rev()).take(params::MAX_CONTRACTION_SUFFIX_LENGTH);
            spellings.extend(splits.map(|(i, _)| format!("{}'{}", &word[..i], &word[i..])));
        }
        for spelling in &spellings {
            for (stem, language) in self.snapshot.find_indexed_stems(spelling) {
                if stem == term.stem || stem == classifier.classify_word(word, language) {
                    continue;
                }
                let other = self.expand_class(stem, language, word, is_subword);
                let is_spelling = |v: &&TermVariant| self.indexed_word(v) == spelling;
                let variants = Vec::from_iter(other.variants.iter().filter(is_spelling).copied());
                if self.filter.is_none() || self.is_visible(&variants) {
                    term.add_alternative(other, params::CORRECTION_WEIGHT);
                }
            }
        }
        term
    }

    /// Returns the words of the class `stem` in `language`, weighted by their similarity to `word`.
    fn expand_class(
        self,
        stem: StemHash,
        language: Option<Language>,
        word: &str,
        is_subword: bool,
    ) -> ExpandedTerm {
        let mut term = ExpandedTerm::default();
        let push_variant = |segment: usize, word_id| {
            let dictionary = &self.snapshot.readers[segment].segment.dictionary;
            if dictionary.languages.get(word_id) == language {
                term.push_variant(segment, word_id, 0.0);
            }
        };
        let mut frequencies = self.snapshot.for_each_class_member(stem, push_variant);
        if term.variants.is_empty() {
            frequencies = Default::default();
        }
        (term.stem, term.weight) = (stem, compute_term_weight(frequencies, self.document_count));
        if let Some(language) = language.filter(|_| language == self.language)
            && frequencies.doc_freq > 0
        {
            term.weight = self.compute_foreign_weight(&term, frequencies, language);
        }
        let has_accents = strip_accents(word) != word;
        for variant in &mut term.variants {
            let indexed = self.indexed_word(variant);
            let similarity = match strip_subword_marker(indexed) {
                s if s == word => 1.0,
                s if has_accents && self.classifier().differs_by_marks(word, s) => 0.0,
                s if has_accents && strip_accents(s) == s => params::UNACCENTED_VARIANT_WEIGHT,
                _ => params::STEM_VARIANT_WEIGHT,
            };
            variant.weight = term.weight * similarity;
            if indexed.ends_with(SUBWORD_MARKER) && !is_subword {
                variant.weight *= params::SUBWORD_VARIANT_WEIGHT;
            }
        }
        term.variants.retain(|variant| variant.weight > 0.0);
        (term.doc_freq, term.is_known) = (frequencies.doc_freq, self.is_visible(&term.variants));
        term
    }

    /// Returns the weight of `term` among the documents in `language`, whose frequent words are
    /// rare in the whole index. It is scaled so that a word in one document keeps its weight.
    fn compute_foreign_weight(
        self,
        term: &ExpandedTerm,
        mut class: TermFrequencies,
        language: Language,
    ) -> f64 {
        let readers = &self.snapshot.readers;
        let get_doc_freq = |v: &TermVariant| readers[v.segment].doc_freq(v.word_id) as u64;
        let doc_freq = (class.doc_freq).min(term.variants.iter().map(get_doc_freq).sum());
        class.total_count = class.total_count.saturating_mul(doc_freq) / class.doc_freq;
        class.doc_freq = doc_freq;
        let counts = readers.iter().map(|r| r.count_foreign_documents(language));
        let count = counts.sum::<usize>() as u64;
        let scale = compute_idf(1, self.document_count) / compute_idf(1, count);
        scale * compute_term_weight(class, count)
    }

    pub(super) fn add_affix_matches(self, term: &mut ExpandedTerm, word: &str) {
        let is_english = self
            .classifier()
            .is_stemming_sufficient(word, self.language);
        let is_partial = !term.is_known || !is_english;
        for (segment, reader) in self.snapshot.readers.iter().enumerate() {
            let words = &reader.segment.dictionary;
            for id in dictionary::find_affix_matches(words, word, is_partial, is_english) {
                let stem = words.word_stem(id);
                if stem != term.stem && !stem.is_stop_word() && reader.has_word(id) {
                    term.push_variant(segment, id, params::AFFIX_MATCH_WEIGHT * term.weight);
                }
            }
        }
    }

    /// Returns the words that start with `prefix`, with or without their accents, or with
    /// `is_fuzzy` within one edit. They weigh as one word with the sum of their document
    /// frequencies, or `min_weight`, times the probability that `prefix` is incomplete.
    pub(super) fn expand_prefix(
        self,
        prefix: &str,
        is_fuzzy: bool,
        min_weight: f64,
    ) -> ExpandedTerm {
        let (mut term, mut doc_freqs) = (ExpandedTerm::default(), [0, 0]);
        term.stem = self.classifier().classify_word(prefix, self.language);
        for (segment, reader) in self.snapshot.readers.iter().enumerate() {
            let words = &reader.segment.dictionary;
            let word_ids = match is_fuzzy {
                true => dictionary::find_by_fuzzy_prefix(words, prefix),
                false => Vec::from_iter(
                    words
                        .find_by_prefix(prefix)
                        .chain(words.find_by_unaccented_prefix(prefix)),
                ),
            };
            let own_class = words.find_class(term.stem);
            term.variants.reserve(word_ids.len());
            for id in word_ids.into_iter().filter(|&id| reader.has_word(id)) {
                let is_other_class = usize::from(Some(words.class_id(id)) != own_class);
                doc_freqs[is_other_class] += reader.doc_freq(id) as u64;
                term.push_variant(segment, id, 0.0);
            }
        }
        let doc_freq = doc_freqs[0] + doc_freqs[1];
        let probability = doc_freqs[1].max(1) as f64 / doc_freq.max(1) as f64;
        term.weight = probability * compute_idf(doc_freq, self.document_count).max(min_weight);
        (term.variants.iter_mut()).for_each(|variant| variant.weight = term.weight);
        term
    }

    /// Adds the stem class of the most frequent word at the least edit distance from `word`, and
    /// returns that word. A known `word` gains only a transposition that is not rare.
    pub(super) fn add_correction(self, term: &mut ExpandedTerm, word: &str) -> Option<String> {
        let mut doc_freqs = BTreeMap::<_, usize>::new();
        for (segment, reader) in self.snapshot.readers.iter().enumerate() {
            let words = &reader.segment.dictionary;
            for (id, distance) in dictionary::find_fuzzy_matches(words, word, term.is_known) {
                let list = |_| self.iter_documents(segment, id).count();
                let key = (distance, strip_subword_marker(words.word(id)));
                *doc_freqs.entry(key).or_default() += self.filter.map_or(reader.doc_freq(id), list);
            }
        }
        doc_freqs.retain(|_, doc_freq| *doc_freq > 0);
        let best = (doc_freqs.iter()).min_by_key(|&(key, df)| (key.0, Reverse(df)));
        let spelling = match best {
            Some((&(_, spelling), _)) => spelling.to_owned(),
            None if term.is_known => return None,
            None => self.split_word(word)?,
        };
        let class = self.expand_word(spelling.rsplit(' ').next()?, false);
        if !term.is_known {
            let variants = Vec::new();
            let original = std::mem::replace(term, ExpandedTerm { variants, ..class });
            term.add_synonym_variants(&original, params::CORRECTION_WEIGHT);
        } else if class.doc_freq < params::MIN_TRUSTED_DOC_FREQ {
            return None;
        }
        term.add_synonym_variants(&class, params::CORRECTION_WEIGHT);
        Some(spelling)
    }

    /// Returns `word` with a space inserted, if a visible document contains both halves.
    fn split_word(self, word: &str) -> Option<String> {
        let min_len = params::MIN_COMPOUND_REMAINDER_LENGTH;
        let max_offset = word.floor_char_boundary(4 * params::MAX_EXPANDED_WORD_LENGTH);
        let offsets = min_len..=word.len().saturating_sub(min_len).min(max_offset);
        let mut splits = offsets.filter_map(|offset| word.split_at_checked(offset));
        let (head, tail) = splits.find(|&(head, tail)| {
            (self.snapshot.readers.iter().enumerate()).any(|(segment, reader)| {
                let words = &reader.segment.dictionary;
                let is_content = |&id: &usize| !words.word_stem(id).is_stop_word();
                let find = |half| words.find_word(half).filter(is_content);
                let list = |id| Vec::from_iter(self.iter_documents(segment, id));
                let mut pairs = find(head).flat_map(|a| find(tail).map(move |b| [a, b].map(list)));
                pairs.any(|[a, b]| a.iter().any(|i| b.binary_search(i).is_ok()))
            })
        })?;
        (!word.contains(char::is_numeric)).then(|| format!("{head} {tail}"))
    }
}
