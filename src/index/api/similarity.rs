//! Pairwise similarity of texts, of indexed documents and of terms, and the top terms of a factor.

use std::cmp::Reverse;

use foldhash::HashMap;

use super::Index;
use crate::{
    Error, Neighbor, Result,
    cosine::AllPairs,
    index::{
        DocumentJoin, DocumentTexts, ExampleDocument, Hit, Snapshot,
        dictionary::strip_subword_marker, latent::get_sparse_vector, more_like_this,
        params::COSINE_NOISE_FLOOR, query::estimate_word_vector,
    },
};

impl Index {
    /// The similarity of two texts, which need not be indexed.
    ///
    /// The score is 0.7 s + 0.3 l |l|, where s is the cosine of their weighted words and l their
    /// latent cosine, or one of the two under another [`Ranking`](crate::Ranking). Words that are
    /// not in the index contribute to s, which is the whole score if both texts lie outside the
    /// latent space. Stop words count only in a text that has no other words, but two short texts
    /// score at most 0.75 if they differ by a negation or a label: `vitamin A`, `vitamin D`.
    ///
    /// The score is symmetric, 1 for equal texts that have a word, and near 0 for unrelated ones,
    /// where l can make it slightly negative. [`like`](Self::like), [`like_text`](Self::like_text)
    /// and [`all_pairs`](Self::all_pairs) return the same score.
    ///
    /// ```
    /// let index = lsi::Index::new([("a", "green tea"), ("b", "black tea"), ("c", "rye bread")])?;
    /// assert!(index.compare("tea please", "more tea")? > index.compare("tea please", "bread")?);
    ///
    /// let related = index.related("a", 10)?;
    /// assert_eq!(related[0].key, "b");
    /// assert_eq!(related[0].score, index.compare("green tea", "black tea")?);
    /// # Ok::<(), lsi::Error>(())
    /// ```
    ///
    /// # Errors
    ///
    /// [`TooLarge`](crate::Error::TooLarge) or [`OutOfMemory`](crate::Error::OutOfMemory) if the
    /// texts exceed the crate's limits or the available memory.
    pub fn compare(&self, a: &str, b: &str) -> Result<f64> {
        let (snapshot, documents) = (self.snapshot(), [("a", a), ("b", b)]);
        let (reader, _) = snapshot.index_texts(&DocumentTexts::new(&documents)?, &self.options)?;
        let [a, b] = [0, 1].map(|document| ExampleDocument::new(snapshot, &reader, document));
        Ok(a.compute_similarity(&b, self.options.ranking))
    }

    /// Compares every document with every other, by the score of [`compare`](Self::compare).
    ///
    /// Pairs and groups have keys, in insertion order. An item of [`nearest`](AllPairs::nearest) is
    /// a key with its [`related`](Self::related) hits. For `n` up to 32 it may keep a partial list
    /// in memory for every document, so that most pairs are compared once.
    ///
    /// ```
    /// let index = lsi::Index::new([("a", "Acme Ltd"), ("b", "Zenith Ltd"), ("c", "ACME, Ltd.")])?;
    /// for pair in index.all_pairs().above(0.9) {
    ///     let pair = pair?;
    ///     assert_eq!((pair.a.as_str(), pair.b.as_str(), pair.score), ("a", "c", 1.0));
    /// }
    /// for list in index.all_pairs().nearest(5) {
    ///     let (key, related) = list?;
    ///     assert_eq!(related, index.related(&key, 5)?);
    /// }
    /// assert_eq!(index.all_pairs().groups(0.9)?, [["a", "c"]]);
    /// # Ok::<(), lsi::Error>(())
    /// ```
    pub fn all_pairs(&self) -> AllPairs<'_, String, (String, Vec<Hit>)> {
        let snapshot = self.snapshot();
        let get_key = move |id| snapshot.key(id).to_owned();
        let resolve_list = move |id, neighbors| {
            let (ordinal, document) = snapshot.locate_id(id);
            let reader = &snapshot.readers[ordinal];
            reader.is_alive(document).then(|| {
                let terms = get_sparse_vector(&snapshot.model, reader, document);
                let hits = more_like_this::annotate_shared_terms(snapshot, &terms, neighbors);
                (
                    get_key(id),
                    hits.iter().map(|hit| hit.to_hit(snapshot)).collect(),
                )
            })
        };
        let join = DocumentJoin::new(snapshot, self.options.ranking);
        AllPairs::with_resolvers(join, get_key, resolve_list)
    }

    /// The `n` words nearest to `word` by latent cosine, best first. Each is the most frequent
    /// spelling of its stem class, folded.
    ///
    /// `word` can be any indexed word. The results are terms of the last fit: the 32,768 most
    /// frequent, without stop words, and, unless the collection is small, without words that occur
    /// in one document. After a removal it refits a copy, as [`save`](Self::save) does, which may
    /// lower the rank of a small index.
    ///
    /// ```
    /// let index = lsi::Index::new([("a", "green tea"), ("b", "rye bread")])?;
    /// assert_eq!(index.nearest_terms("Tea", 1)?[0].id, "green");
    /// assert_eq!(index.topic(0, 2)?.len(), 2);
    /// # Ok::<(), lsi::Error>(())
    /// ```
    ///
    /// # Errors
    ///
    /// [`UnknownTerm`](crate::Error::UnknownTerm) unless `word` is one word that occurs in some
    /// document, and those of [`refit`](Self::refit).
    pub fn nearest_terms(&self, word: &str, n: usize) -> Result<Vec<Neighbor<String>>> {
        find_nearest_terms(self.writer.purge_deleted(&self.options)?, word, n)
    }

    /// The `n` (word, weight) entries of one of the [`rank`](Self::rank) latent factors, by
    /// descending magnitude. The first weight is positive, and negative ones mark the opposite pole
    /// of the factor. After a removal it refits a copy, as [`save`](Self::save) does.
    ///
    /// # Errors
    ///
    /// [`OutOfRange`](crate::Error::OutOfRange) unless `topic` is below the rank, and those of
    /// [`refit`](Self::refit).
    pub fn topic(&self, topic: usize, n: usize) -> Result<Vec<(String, f64)>> {
        find_topic_terms(self.writer.purge_deleted(&self.options)?, topic, n)
    }
}

/// Returns the spelling of the model's `term` that has the highest document frequency.
fn find_spelling(snapshot: &Snapshot, term: usize) -> String {
    let mut doc_freqs = HashMap::<&str, usize>::default();
    snapshot.for_each_class_member(snapshot.model.term_stem(term), |ordinal, word_id| {
        let reader = &snapshot.readers[ordinal];
        let spelling = strip_subword_marker(reader.segment.dictionary.word(word_id));
        *doc_freqs.entry(spelling).or_default() += reader.doc_freq(word_id);
    });
    let spellings = doc_freqs.into_iter();
    let best = spellings.min_by_key(|&(word, doc_freq)| (Reverse(doc_freq), word));
    best.map_or("", |(word, _)| word).to_owned()
}

fn find_nearest_terms(snapshot: &Snapshot, word: &str, n: usize) -> Result<Vec<Neighbor<String>>> {
    let (stem, vector) = estimate_word_vector(snapshot, word)
        .ok_or_else(|| Error::UnknownTerm { word: word.into() })?;
    let space = snapshot.model.space()?;
    let mut neighbors = match snapshot.model.find_term(stem) {
        Some(term) => space.find_nearest_terms(term, n)?,
        None => space.search_terms(&vector, n)?,
    };
    neighbors.retain(|neighbor| neighbor.score >= COSINE_NOISE_FLOOR);
    let to_word = |Neighbor { id, score }| {
        let id = find_spelling(snapshot, id);
        Neighbor { id, score }
    };
    Ok(neighbors.into_iter().map(to_word).collect())
}

/// The signs are chosen so that the first weight is positive.
fn find_topic_terms(snapshot: &Snapshot, topic: usize, n: usize) -> Result<Vec<(String, f64)>> {
    let terms = snapshot.model.space()?.get_top_terms(topic, n)?;
    let sign = terms.first().map_or(1.0, |first| first.1.signum());
    let to_entry = |(term, weight): (usize, f64)| (find_spelling(snapshot, term), sign * weight);
    Ok(terms.into_iter().map(to_entry).collect())
}
