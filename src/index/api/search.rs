//! Searching an index, by words or by example.

use std::{fmt, ops::Range, sync::OnceLock};

use super::Index;
use crate::{
    Error, Ranking, Result,
    alloc::unwrap_or_abort,
    cosine::MAX_BATCH_SIZE,
    index::{
        Contribution, DocumentTexts, ExampleDocument, Hit, Hits, IdFilter, QueryModifiers,
        QueryPlan, ScoredId, SegmentReader, Snapshot,
        more_like_this::{remove_near_duplicates, search_similar, select_keywords},
        query::{self, Highlighter, KeyFilter, QueryClause},
    },
    parallel,
};

/// A batched latent scan of fewer queries is slower than separate scans.
const MIN_BATCH_SIZE: usize = 8;

/// A search, from [`Index::query`], or a more-like-this query, from [`Index::like`] or
/// [`Index::like_text`]. Chain its options, then call [`top`](Self::top).
///
/// Every text is valid, and has no syntax unless [`operators`](Self::operators) is set.
///
/// ```
/// let index = lsi::Index::new([
///     ("live/1", "Lifetime elision in functions"),
///     ("live/2", "Lifetime elision in closures"),
///     ("draft/3", "Lifetime elision"),
/// ])?;
/// let query = index.query("lifetime eli").prefix().exclude("closure");
/// assert_eq!(query.count(), 2);
///
/// let hits = query.filter(|key| key.starts_with("live/")).top(10);
/// assert_eq!((hits.len(), hits[0].key.as_str()), (1, "live/1"));
/// # Ok::<(), lsi::Error>(())
/// ```
#[must_use = "a query does nothing until `top` is called"]
pub struct Query<'a> {
    index: &'a Index,
    input: QueryInput,
    modifiers: QueryModifiers,
    ranking: Ranking,
    filter: Option<Box<KeyFilter<'a>>>,
    matches_only: bool,
    distinct: bool,
    offset: usize,
    /// An option that changes the matches resets it.
    snippet_cache: SnippetCache,
}

/// The state that all the snippets of a page share.
#[derive(Default)]
struct SnippetCache {
    /// Kept from the search, so that the query is analyzed once.
    clauses: OnceLock<Vec<QueryClause>>,
    highlighter: OnceLock<Highlighter>,
}

#[derive(Debug)]
enum QueryInput {
    Words(String),
    ExampleText(String),
    ExampleKey(String),
}

impl Index {
    /// The `n` best documents for `query`: shorthand for `self.query(query).top(n)`.
    #[must_use]
    pub fn search(&self, query: &str, n: usize) -> Hits {
        self.query(query).top(n)
    }

    /// The result of [`search`](Self::search) for each query, computed in parallel.
    ///
    /// ```
    /// let index = lsi::Index::new([("a", "tea"), ("b", "bread")])?;
    /// let results = index.search_all(["bread", "tea"], 1);
    /// assert_eq!(results[1], index.search("tea", 1));
    /// # Ok::<(), lsi::Error>(())
    /// ```
    #[must_use]
    pub fn search_all(
        &self,
        queries: impl IntoIterator<Item = impl AsRef<str>>,
        n: usize,
    ) -> Vec<Hits> {
        let queries = Vec::from_iter(queries);
        self.search_batch(&Vec::from_iter(queries.iter().map(AsRef::as_ref)), n)
    }

    fn search_batch(&self, queries: &[&str], n: usize) -> Vec<Hits> {
        let (snapshot, thread_count) = (self.snapshot(), parallel::available_threads());
        let batch_size = queries.len().div_ceil(thread_count).min(MAX_BATCH_SIZE);
        if self.options.ranking != Ranking::Latent || batch_size < MIN_BATCH_SIZE {
            return parallel::map(queries, |query| self.search(query, n));
        }
        let modifiers = QueryModifiers::default();
        let batches = parallel::map(queries.chunks(batch_size), |queries| {
            let build_plan = |text| QueryPlan::new(snapshot, text, &modifiers, None);
            let plans = Vec::from_iter(queries.iter().copied().map(build_plan));
            let lists = query::search_latent_batch(&plans, n).into_iter().zip(plans);
            Vec::from_iter(lists.map(|(hits, plan)| resolve_hits(plan, &hits)))
        });
        batches.into_iter().flatten().collect()
    }

    /// Starts a search for the words of `text`.
    ///
    /// A word matches its inflections, with or without accents and hyphens, and the compounds and
    /// identifiers that contain it. An unknown word matches its spelling corrections. Stop words
    /// have a low weight, and retrieve no documents unless the query has no other words.
    pub fn query(&self, text: &str) -> Query<'_> {
        Query::new(self, QueryInput::Words(text.to_owned()))
    }

    /// Starts a query for the other documents that are similar to the document `key`, by the score
    /// of [`compare`](Self::compare).
    ///
    /// # Errors
    ///
    /// [`UnknownKey`](Error::UnknownKey) if no document has `key`.
    pub fn like(&self, key: &str) -> Result<Query<'_>> {
        self.snapshot().require_id(key)?;
        Ok(Query::new(self, QueryInput::ExampleKey(key.to_owned())))
    }

    /// Starts a query for the documents that are similar to `text`, by the score of
    /// [`compare`](Self::compare). An indexed copy of `text` with no extra fields scores 1.
    ///
    /// ```
    /// let index = lsi::Index::new([("a", "plum jam on toast"), ("b", "rye bread")])?;
    /// let hits = index.like_text("Plum jam on toast!").top(1);
    /// assert_eq!((hits[0].key.as_str(), hits[0].score), ("a", 1.0));
    /// # Ok::<(), lsi::Error>(())
    /// ```
    pub fn like_text(&self, text: &str) -> Query<'_> {
        Query::new(self, QueryInput::ExampleText(text.to_owned()))
    }

    /// The `n` documents most similar to that of `key`: shorthand for `self.like(key)?.top(n)`.
    ///
    /// # Errors
    ///
    /// [`UnknownKey`](Error::UnknownKey) if no document has `key`.
    pub fn related(&self, key: &str, n: usize) -> Result<Vec<Hit>> {
        Ok(self.like(key)?.top(n).into())
    }
}

impl<'a> Query<'a> {
    fn new(index: &'a Index, input: QueryInput) -> Self {
        Self {
            index,
            input,
            modifiers: QueryModifiers::default(),
            ranking: index.options.ranking,
            filter: None,
            matches_only: false,
            distinct: false,
            offset: 0,
            snippet_cache: SnippetCache::default(),
        }
    }

    /// Also matches the last word as a prefix, unless whitespace follows it: search as you type.
    ///
    /// It only adds candidates: every match remains one, and the word as typed keeps its weight.
    /// Completions weigh more the likelier it is that the word is incomplete. A prefix of five
    /// letters or more that starts no word may have one typo.
    pub fn prefix(mut self) -> Self {
        self.modifiers.is_prefix = true;
        self.snippet_cache = SnippetCache::default();
        self
    }

    /// Reads operators in the text of a search: `-word` and `-"some words"` are
    /// [excluded](Self::exclude), and `+word` and `"some words"` are [required](Self::require), in
    /// any order and never as a prefix. No text is an error: an open quotation runs to the end.
    /// Flags such as `-i` and `--force` are plain text.
    pub fn operators(mut self) -> Self {
        if let QueryInput::Words(text) = &mut self.input {
            *text = self.modifiers.extract_operators(text);
        }
        self.snippet_cache = SnippetCache::default();
        self
    }

    /// Keeps only the documents that match every word of a search, except stop words. Unlike a
    /// [required](Self::require) word, each may match by a correction, a completion or a compound.
    pub fn all_words(mut self) -> Self {
        self.modifiers.requires_all_words = true;
        self
    }

    /// Keeps only the documents that contain a variant of `word`, or of each of several words. In a
    /// search, `word` also adds to the score. It is never corrected, or matched inside a longer
    /// word.
    pub fn require(mut self, word: &str) -> Self {
        self.modifiers.required.push(word.to_owned());
        self.snippet_cache = SnippetCache::default();
        self
    }

    /// Excludes the documents that contain a variant of `word`, or of all of several words.
    pub fn exclude(mut self, word: &str) -> Self {
        self.modifiers.excluded.push(word.to_owned());
        self
    }

    /// Excludes the documents that are retrieved only by their latent cosine.
    pub fn matches_only(mut self) -> Self {
        self.matches_only = true;
        self
    }

    /// Keeps only the documents whose key passes `filter` and any earlier filter.
    ///
    /// [Unknown words](Hits::unknown_words), [corrections](Hits::corrections) and completions are
    /// those of the documents that pass, so a word that only others contain is treated as a typo.
    /// Otherwise no score changes: term weights and the latent model are those of the whole index.
    /// Where scores must not depend on another tenant's documents, give each tenant an index.
    pub fn filter(mut self, filter: impl Fn(&str) -> bool + Send + Sync + 'a) -> Self {
        self.filter = Some(match self.filter.take() {
            Some(earlier) => Box::new(move |key| earlier(key) && filter(key)),
            None => Box::new(filter),
        });
        self.snippet_cache = SnippetCache::default();
        self
    }

    /// Excludes each near-duplicate of an earlier hit: the two [compare](Index::compare) at 0.8 or
    /// more under the default ranking. The cost is quadratic in the number of hits, so use it for
    /// result pages: [`Index::all_pairs`] groups a whole collection.
    pub fn distinct(mut self) -> Self {
        self.distinct = true;
        self
    }

    /// Overrides the index's [`Ranking`].
    pub fn ranking(self, ranking: Ranking) -> Self {
        Self { ranking, ..self }
    }

    /// Skips the first `offset` hits, for pagination.
    pub fn offset(self, offset: usize) -> Self {
        Self { offset, ..self }
    }

    /// The `n` best documents, best first. The result is exact, ties are broken by insertion order,
    /// and a shorter list is a prefix of a longer one.
    ///
    /// Scores are above 0 and at most 1. A search normalizes by the query's maximum possible score,
    /// not by the best hit: a document of average length that contains each word once scores about
    /// 0.4. Unknown words lower every score by the same factor. Under [`Ranking::Blended`], every
    /// document that contains a query word ranks above every one that contains none, and those are
    /// returned only if their latent cosine is high. [`Hit::matched`] distinguishes them.
    #[must_use]
    pub fn top(&self, n: usize) -> Hits {
        let (mut plan, limit) = (self.build_plan(), n.saturating_add(self.offset));
        let example = self.load_example(plan.snapshot());
        let search = |n| self.search_ids(&plan, example.as_ref(), n, self.matches_only);
        let hits = match self.distinct {
            true => remove_near_duplicates(plan.snapshot(), limit, search),
            false => search(limit),
        };
        (self.snippet_cache.clauses).get_or_init(|| std::mem::take(&mut plan.clauses));
        resolve_hits(plan, hits.get(self.offset..).unwrap_or_default())
    }

    /// The number of matching documents, under all options except the offset and
    /// [`distinct`](Self::distinct). It visits every match, so it is slower than a first page.
    /// [`top`](Self::top) can also return latent-only hits, which are not counted and which
    /// [`matches_only`](Self::matches_only) excludes.
    #[must_use]
    pub fn count(&self) -> usize {
        let plan = self.build_plan();
        let example = self.load_example(plan.snapshot());
        if example.is_none() && self.ranking != Ranking::Latent {
            return query::count_matches(&plan, |id| self.passes_filter(plan.snapshot(), id));
        }
        (self.search_ids(&plan, example.as_ref(), usize::MAX, true)).len()
    }

    /// Decomposes the score of the document `key` by query word, largest contribution first. The
    /// contributions sum to the score that [`top`](Self::top) gives it, up to rounding.
    ///
    /// A document that the filter, a required or excluded word or
    /// [`matches_only`](Self::matches_only) rules out has none. The offset and
    /// [`distinct`](Self::distinct) are ignored.
    ///
    /// ```
    /// let index = lsi::Index::new([("a", "green tea"), ("b", "black tea"), ("c", "rye bread")])?;
    /// let query = index.query("green tea");
    /// let words = query.explain("a")?;
    /// assert_eq!(words[0].word, "green");
    /// let sum: f64 = words.iter().map(|word| word.lexical + word.latent).sum();
    /// assert!((sum - query.top(1)[0].score).abs() < 1e-12);
    /// # Ok::<(), lsi::Error>(())
    /// ```
    ///
    /// # Errors
    ///
    /// [`UnknownKey`](Error::UnknownKey) if no document has `key`, and
    /// [`InvalidArgument`](Error::InvalidArgument) for a more-like-this query.
    pub fn explain(&self, key: &str) -> Result<Vec<Contribution>> {
        if !matches!(self.input, QueryInput::Words(_)) {
            let (got, expected) = ("a more-like-this query", "a search from Index::query");
            return Err(Error::invalid_argument("the query", got, expected));
        }
        let plan = self.build_plan();
        let id = plan.snapshot().require_id(key)?;
        let is_eligible = self.passes_filter(plan.snapshot(), id)
            && plan.satisfies_constraints(id)
            && (!self.matches_only || plan.is_match(id));
        Ok(match is_eligible {
            true => query::explain_score(&plan, id, self.ranking),
            false => Vec::new(),
        })
    }

    /// The `n` (word, weight) entries that best characterize the query's document or text, best
    /// first: the largest weights of the vector that [`Index::compare`] uses. Each word is spelled
    /// as it most often is there, in folded case. Stop words are omitted, and options are ignored.
    ///
    /// ```
    /// let index = lsi::Index::new([("a", "Green tea and more green tea"), ("b", "Black tea")])?;
    /// assert_eq!(index.like("a")?.keywords(1)[0].0, "green");
    /// assert_eq!(index.like_text("The tea of the mountains").keywords(1)[0].0, "mountains");
    /// # Ok::<(), lsi::Error>(())
    /// ```
    #[must_use]
    pub fn keywords(&self, n: usize) -> Vec<(String, f64)> {
        let snapshot = self.index.snapshot();
        match &self.input {
            QueryInput::Words(text) | QueryInput::ExampleText(text) => {
                select_keywords(&snapshot.model, &self.index_text(text), 0, n)
            }
            QueryInput::ExampleKey(key) => snapshot.find_id(key).map_or_else(Vec::new, |id| {
                let (ordinal, document) = snapshot.locate_id(id);
                select_keywords(&snapshot.model, &snapshot.readers[ordinal], document, n)
            }),
        }
    }

    /// The byte ranges of the matching words of `text`, ascending and disjoint. `text` need not be
    /// indexed, but only words that occur in some document can match. In a more-like-this query,
    /// only the required words match.
    ///
    /// ```
    /// let text = "Crème brûlée: see BAKING.md";
    /// let index = lsi::Index::new([("a", text)])?;
    /// let query = index.query("bake the brulee");
    /// let words: Vec<_> = query.highlights(text).into_iter().map(|range| &text[range]).collect();
    /// assert_eq!(words, ["brûlée", "BAKING"]);
    /// assert_eq!(&text[query.passage(text, 21)], "brûlée: see BAKING.md");
    /// # Ok::<(), lsi::Error>(())
    /// ```
    #[must_use]
    pub fn highlights(&self, text: &str) -> Vec<Range<usize>> {
        self.get_highlighter().find_highlights(text)
    }

    /// The byte range of the best snippet of `text` with at most `length` characters: the one with
    /// the greatest weight of query words, or else the start of `text`. It starts at a sentence
    /// where one fits, and never cuts a run of letters, so it is empty if none fits.
    #[must_use]
    pub fn passage(&self, text: &str, length: usize) -> Range<usize> {
        let window = self.get_highlighter().find_best_window(text, length);
        query::pad_passage(text, window, length)
    }

    fn get_highlighter(&self) -> &Highlighter {
        let cache = &self.snippet_cache;
        cache.highlighter.get_or_init(|| {
            let clauses = cache.clauses.get_or_init(|| self.build_plan().clauses);
            Highlighter::new(self.index.snapshot(), self.filter.as_deref(), clauses)
        })
    }

    fn build_plan(&self) -> QueryPlan<'_> {
        let text = match &self.input {
            QueryInput::Words(text) => text,
            _ => "",
        };
        let (snapshot, filter) = (self.index.snapshot(), self.filter.as_deref());
        QueryPlan::new(snapshot, text, &self.modifiers, filter)
    }

    fn load_example(&self, snapshot: &Snapshot) -> Option<ExampleDocument> {
        match &self.input {
            QueryInput::Words(_) => None,
            QueryInput::ExampleText(text) => {
                Some(ExampleDocument::new(snapshot, &self.index_text(text), 0))
            }
            QueryInput::ExampleKey(key) => {
                Some(ExampleDocument::from_id(snapshot, snapshot.find_id(key)?))
            }
        }
    }

    /// Returns a segment whose only document is `text`.
    fn index_text(&self, text: &str) -> SegmentReader {
        let (snapshot, documents) = (self.index.snapshot(), [("", text)]);
        let texts = unwrap_or_abort(DocumentTexts::new(&documents));
        unwrap_or_abort(snapshot.index_texts(&texts, &self.index.options)).0
    }

    fn passes_filter(&self, snapshot: &Snapshot, id: usize) -> bool {
        let filter = self.filter.as_ref();
        filter.is_none_or(|filter| filter(snapshot.key(id)))
    }

    fn search_ids(
        &self,
        plan: &QueryPlan,
        example: Option<&ExampleDocument>,
        n: usize,
        matches_only: bool,
    ) -> Vec<ScoredId> {
        let (snapshot, ranking) = (plan.snapshot(), self.ranking);
        let filter: IdFilter = &|id| self.passes_filter(snapshot, id);
        match (example, ranking) {
            (Some(example), _) => {
                let filter = |id| filter(id) && plan.satisfies_constraints(id);
                let hits = search_similar(snapshot, example, ranking, n, &filter, matches_only);
                unwrap_or_abort(hits)
            }
            (None, Ranking::Blended) => query::search_hybrid(plan, n, filter, matches_only),
            (None, Ranking::Lexical) => query::search_lexical(plan, n, filter),
            (None, Ranking::Latent) => query::search_latent(plan, n, filter, matches_only),
        }
    }
}

fn resolve_hits(plan: QueryPlan, hits: &[ScoredId]) -> Hits {
    Hits {
        hits: hits.iter().map(|hit| hit.to_hit(plan.snapshot())).collect(),
        unknown_words: plan.unknown_words,
        corrections: plan.corrections,
    }
}

impl fmt::Debug for Query<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Query")
            .field("input", &self.input)
            .field("modifiers", &self.modifiers)
            .field("ranking", &self.ranking)
            .finish_non_exhaustive()
    }
}
