//! Terms as readable words, and the keywords of a document.

use std::vec;

use super::{Corpus, CountLevel, count_documents, with_str_slice};
use crate::{Neighbor, ProgressMonitor, Result, alloc, matrix::compute_power_idf, util::TopK};

impl Corpus {
    /// Term `id` as it is most often written: each stem is replaced by its most frequent word, in
    /// folded case. Ties, and files saved in format 2, give the shortest word.
    ///
    /// ```
    /// let corpus = lsi::Corpus::for_lsi(["The companies met in January", "companies", "company"])?;
    /// assert!(corpus.vocabulary().iter().eq(["compani", "januari", "met"]));
    /// assert_eq!(corpus.word(0).unwrap(), "companies");
    /// # Ok::<(), lsi::Error>(())
    /// ```
    pub fn word(&self, id: usize) -> Option<String> {
        let (term, stems) = (self.vocabulary().term(id)?, &self.vectorizer.stems);
        Some(alloc::unwrap_or_abort(
            self.tokenizer().spell_term(term, stems),
        ))
    }

    /// The `n` (word, weight) entries that best characterize `document`, best first. Words are
    /// spelled as by [`word`](Self::word).
    ///
    /// The weights are the document's column. Under `Counts` and `Binary`, which do not discount
    /// frequent terms, they are those of [`PowerIdf`](crate::Weighting::PowerIdf), unnormalized.
    ///
    /// ```
    /// let corpus = lsi::Corpus::for_lsi(["Green tea, and more green tea", "Black tea", "Bread"])?;
    /// assert_eq!(corpus.keywords(0, 1)?[0].0, "green");
    /// assert_eq!(corpus.text_keywords("Some tea with bread", 1)[0].0, "bread");
    /// # Ok::<(), lsi::Error>(())
    /// ```
    ///
    /// # Errors
    /// [`OutOfRange`](crate::Error::OutOfRange) if `document` is not a document id.
    pub fn keywords(&self, document: usize, n: usize) -> Result<Vec<(String, f64)>> {
        let entries = self.matrix.column(document)?;
        let keywords = self.select_keywords(entries.iter(), n);
        Ok(Vec::from_iter(keywords.filter_map(|term| {
            Some((self.word(term.id)?, term.score))
        })))
    }

    /// As [`keywords`](Self::keywords), for a new `text`. An unknown word is listed only if `text`
    /// repeats it, as the others are mostly typos and identifiers.
    pub fn text_keywords(&self, text: &str, n: usize) -> Vec<(String, f64)> {
        alloc::unwrap_or_abort(with_str_slice([text], |texts| {
            self.find_text_keywords(texts, n)
        }))
    }

    fn find_text_keywords(&self, text: &[&str], n: usize) -> Result<Vec<(String, f64)>> {
        let (tokenizer, pruned) = (self.tokenizer(), &self.vectorizer.pruned_terms);
        let (terms, stems, counts) =
            count_documents(tokenizer, text, &ProgressMonitor::NONE, CountLevel::Stems)?;
        // An unknown term gets an id beyond the vocabulary, whose weight is that of unseen terms.
        let (mut ids, mut weights, term_count) = (Vec::new(), Vec::new(), self.vocabulary().len());
        for (index, (term, &count)) in terms.iter().zip(counts.values()).enumerate() {
            let is_new = || {
                count > 1
                    && pruned
                        .id(term)
                        .is_none_or(|id| pruned.frequency(id) == Some(1))
            };
            if let Some(id) = self
                .vocabulary()
                .id(term)
                .or_else(|| is_new().then_some(term_count + index))
            {
                ids.push(id as u32);
                weights.push(f64::from(count));
            }
        }
        self.vectorizer.weights.apply_to_column(&ids, &mut weights);
        let keywords = self.select_keywords(ids.iter().map(|&id| id as usize).zip(weights), n);
        let spell = |id: usize| match self.word(id) {
            Some(word) => Ok(word),
            None => tokenizer.spell_term(terms.term(id - term_count).unwrap_or_default(), &stems),
        };
        keywords
            .map(|term| Ok((spell(term.id)?, term.score)))
            .collect()
    }

    /// Returns the best `n` of a column's (term, weight) `entries`.
    fn select_keywords(
        &self,
        entries: impl Iterator<Item = (usize, f64)>,
        n: usize,
    ) -> vec::IntoIter<Neighbor> {
        let (vocabulary, mut top) = (self.vocabulary(), TopK::new(n));
        for (term, mut weight) in entries {
            if !self.vectorizer.weights.weighting().needs_statistics() {
                let doc_freq = vocabulary.document_frequency(term).unwrap_or(0);
                weight = weight.ln_1p() * compute_power_idf(doc_freq, vocabulary.document_count());
            }
            top.push(term, weight);
        }
        top.into_sorted_vec().into_iter()
    }
}
