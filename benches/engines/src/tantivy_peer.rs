//! tantivy, with a stored key and `TEXT` fields. Its queries skip the parser, and it is not asked
//! for the keys of its hits.

use std::{collections::HashMap, path::Path};

use anyhow::{Context, Result};
use tantivy::{
    DocAddress, Index, IndexWriter, ReloadPolicy, Searcher, TantivyDocument, Term,
    collector::TopDocs,
    query::{BooleanQuery, BoostQuery, FuzzyTermQuery, Query, TermQuery},
    schema::{Field, IndexRecordOption, STORED, STRING, Schema, TEXT, Value},
    snippet::SnippetGenerator,
    tokenizer::TextAnalyzer,
};

use crate::SNIPPET_LENGTH;

const KEY: Field = Field::from_field_id(0);
const TEXT_FIELD: Field = Field::from_field_id(1);
const TITLE: Field = Field::from_field_id(2);

/// The indexing budget in bytes, large enough that a million documents need no segment merge.
const WRITER_MEMORY: usize = 1 << 30;

pub fn build_index<'a>(
    directory: &Path,
    documents: impl Iterator<Item = [&'a str; 3]>,
) -> Result<()> {
    let mut schema = Schema::builder();
    schema.add_text_field("key", STORED);
    schema.add_text_field("text", TEXT);
    schema.add_text_field("title", TEXT);
    let index = Index::create_in_dir(directory, schema.build())?;
    let mut writer: IndexWriter = index.writer_with_num_threads(2, WRITER_MEMORY)?;
    for fields in documents {
        let mut document = TantivyDocument::new();
        for (field, text) in [KEY, TITLE, TEXT_FIELD]
            .into_iter()
            .zip(fields)
            .filter(|field| !field.1.is_empty())
        {
            document.add_text(field, text);
        }
        writer.add_document(document)?;
    }
    writer.commit()?;
    Ok(writer.wait_merging_threads()?)
}

/// An index whose keys are searchable, so that a document can be replaced.
pub struct TantivyWriter(IndexWriter);

impl TantivyWriter {
    pub fn new(directory: &Path, documents: &[(String, String)]) -> Result<Self> {
        let mut schema = Schema::builder();
        schema.add_text_field("key", STRING | STORED);
        schema.add_text_field("text", TEXT);
        let index = Index::create_in_dir(directory, schema.build())?;
        let mut writer: IndexWriter = index.writer_with_num_threads(2, WRITER_MEMORY)?;
        for (key, text) in documents {
            writer.add_document(tantivy::doc!(KEY => key.as_str(), TEXT_FIELD => text.as_str()))?;
        }
        writer.commit()?;
        writer.wait_merging_threads()?;
        // A commit restarts each indexing thread and its arena, so the minimum is the fastest.
        Ok(Self(index.writer_with_num_threads(1, 15_000_000)?))
    }

    pub fn commit_replacement(&mut self, key: &str, text: &str) -> Result<()> {
        self.0.delete_term(Term::from_field_text(KEY, key));
        self.0
            .add_document(tantivy::doc!(KEY => key, TEXT_FIELD => text))?;
        Ok(self.0.commit().map(drop)?)
    }
}

pub struct TantivySearcher {
    searcher: Searcher,
    analyzer: TextAnalyzer,
}

impl TantivySearcher {
    pub fn open(directory: &Path) -> Result<Self> {
        let index = Index::open_in_dir(directory)?;
        let reader = index
            .reader_builder()
            .reload_policy(ReloadPolicy::Manual)
            .try_into()?;
        Ok(Self {
            searcher: reader.searcher(),
            analyzer: index.tokenizer_for_field(TEXT_FIELD)?,
        })
    }

    fn analyze(&mut self, field: Field, text: &str) -> Vec<Term> {
        let mut terms = Vec::new();
        self.analyzer
            .token_stream(text)
            .process(&mut |token| terms.push(Term::from_field_text(field, &token.text)));
        terms
    }

    fn search_top_10(&self, query: &dyn Query) -> Vec<(f32, DocAddress)> {
        self.searcher
            .search(query, &TopDocs::with_limit(10).order_by_score())
            .expect("searching a valid index cannot fail")
    }

    fn build_query(&mut self, text: &str) -> BooleanQuery {
        let terms = self.analyze(TEXT_FIELD, text).into_iter();
        BooleanQuery::union(terms.map(build_term_query).collect())
    }

    pub fn search(&mut self, text: &str) -> usize {
        let query = self.build_query(text);
        self.search_top_10(&query).len()
    }

    fn build_prefix_query(&mut self, text: &str) -> BooleanQuery {
        let mut terms = self.analyze(TEXT_FIELD, text);
        let prefix = terms
            .pop()
            .map(|last| Box::new(FuzzyTermQuery::new_prefix(last, 0, false)) as Box<dyn Query>);
        BooleanQuery::union(
            terms
                .into_iter()
                .map(build_term_query)
                .chain(prefix)
                .collect(),
        )
    }

    /// Searches with the last word as a prefix, and returns the hit count.
    pub fn search_prefix(&mut self, text: &str) -> usize {
        let query = self.build_prefix_query(text);
        self.search_top_10(&query).len()
    }

    /// Returns the text of every document by segment, so that snippets need no stored field.
    pub fn list_texts<'a>(&self, texts: &HashMap<&str, &'a str>) -> Result<Vec<Vec<&'a str>>> {
        let list_segment = |reader: &tantivy::SegmentReader| {
            let store = reader.get_store_reader(1)?;
            let find_text = |document: tantivy::Result<TantivyDocument>| {
                let document = document?;
                let key = document.get_first(KEY).and_then(|key| key.as_str());
                Ok(texts[key.context("no key")?])
            };
            store.iter(None).map(find_text).collect::<Result<Vec<_>>>()
        };
        self.searcher
            .segment_readers()
            .iter()
            .map(list_segment)
            .collect()
    }

    /// A prefix search with a snippet of each hit. Returns their total length.
    pub fn search_snippets(&mut self, text: &str, texts: &[Vec<&str>]) -> usize {
        let query = self.build_prefix_query(text);
        let mut generator = SnippetGenerator::create(&self.searcher, &query, TEXT_FIELD)
            .expect("the field is indexed");
        generator.set_max_num_chars(SNIPPET_LENGTH);
        let hits = self.search_top_10(&query).into_iter();
        let pages = hits.map(|(_, hit)| texts[hit.segment_ord as usize][hit.doc_id as usize]);
        pages
            .map(|page| generator.snippet(page).fragment().len())
            .sum()
    }

    /// Returns the key of the top hit over the title and text fields.
    pub fn find_top_key(&mut self, text: &str, title_boost: f32) -> Result<Option<String>> {
        let boosted =
            |term| Box::new(BoostQuery::new(build_term_query(term), title_boost)) as Box<dyn Query>;
        let titles = self.analyze(TITLE, text).into_iter().map(boosted);
        let query = BooleanQuery::union(
            titles
                .chain(
                    self.analyze(TEXT_FIELD, text)
                        .into_iter()
                        .map(build_term_query),
                )
                .collect(),
        );
        Ok(self.find_keys(&query)?.into_iter().next())
    }

    /// Returns the keys of the top 10.
    pub fn search_keys(&mut self, text: &str) -> Result<Vec<String>> {
        let query = self.build_query(text);
        self.find_keys(&query)
    }

    fn find_keys(&self, query: &dyn Query) -> Result<Vec<String>> {
        let read_key = |(_, address)| {
            let document: TantivyDocument = self.searcher.doc(address)?;
            let key = document.get_first(KEY).and_then(|key| key.as_str());
            Ok(key.context("no key")?.to_owned())
        };
        self.search_top_10(query)
            .into_iter()
            .map(read_key)
            .collect()
    }
}

fn build_term_query(term: Term) -> Box<dyn Query> {
    Box::new(TermQuery::new(term, IndexRecordOption::WithFreqs))
}
