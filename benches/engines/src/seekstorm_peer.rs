//! SeekStorm as an embedded library, with one text field and no n-grams, which serve only phrases.

use std::path::Path;

use anyhow::{Error, Result};
use seekstorm::{INDEX_RUNTIME, prelude::*};

use crate::{SNIPPET_LENGTH, inputs::Documents};

const TEXT_FIELD: &str = "text";
const MAX_COMPLETION_COUNT: usize = 10_000_000;

pub struct SeekStormIndex(IndexArc);

impl SeekStormIndex {
    /// Builds and commits an index. Keystrokes need `has_completions`, which also stores the texts.
    pub fn build(directory: &Path, documents: &Documents, has_completions: bool) -> Result<Self> {
        let config = IndexConfig {
            frequent_words: FrequentwordType::None,
            ngram_indexing: NgramSet::SingleTerm as u8,
            document_compression: DocumentCompression::None,
            access_type: AccessType::Ram,
            parallel_search: ParallelSearch::Adaptive,
            query_completion: has_completions.then_some(QueryCompletion {
                max_completion_entries: MAX_COMPLETION_COUNT,
            }),
            segment_number_bits: 8,
            ..IndexConfig::default()
        };
        let field = SchemaField::new(TEXT_FIELD).field_type(FieldType::Text);
        let schema = vec![
            field
                .store(has_completions)
                .completion_source(has_completions),
        ];
        INDEX_RUNTIME.block_on(async {
            let builder = create_index(directory, config, &schema, &[]).mute(true);
            let index = builder.await.map_err(Error::msg)?;
            let to_document = |(_, text): &(_, String)| {
                Document::from([(TEXT_FIELD.into(), text.as_str().into())])
            };
            let (writer, batch) = (index.clone(), documents.iter().map(to_document).collect());
            // On a worker, since each document would otherwise wake this thread.
            INDEX_RUNTIME
                .spawn(async move { writer.index_documents(batch).await })
                .await?;
            index.commit().await;
            Ok(Self(index))
        })
    }

    /// Returns the positions of the top 10 documents.
    pub fn search(&self, text: &str) -> Vec<usize> {
        let result = self.run_request(text, QueryRewriting::SearchOnly, None);
        result.results.iter().map(|hit| hit.doc_id).collect()
    }

    /// Searches for the most frequent completion of `text`, since there is no prefix query. Returns
    /// the hit count.
    pub fn search_completion(&self, text: &str, has_snippets: bool) -> usize {
        let rewriting = QueryRewriting::SearchRewrite {
            correct: None,
            distance: 0,
            term_length_threshold: None,
            complete: Some(1),
            length: Some(1),
        };
        let snippets = has_snippets.then(|| DocumentOption {
            highlights: vec![Highlight {
                field: TEXT_FIELD.into(),
                fragment_size: SNIPPET_LENGTH,
                ..Highlight::default()
            }],
            ..DocumentOption::default()
        });
        self.run_request(text, rewriting, snippets).count
    }

    fn run_request(
        &self,
        query_string: &str,
        query_rewriting: QueryRewriting,
        return_documents: Option<DocumentOption>,
    ) -> SearchResult {
        INDEX_RUNTIME.block_on(self.0.search(SearchRequest {
            query_string,
            query_rewriting,
            return_documents,
            result_type: ResultType::Topk,
            ..SearchRequest::default()
        }))
    }
}

impl Drop for SeekStormIndex {
    fn drop(&mut self) {
        INDEX_RUNTIME.block_on(self.0.close());
    }
}

/// Replaces punctuation by spaces, because SeekStorm parses some of it as operators.
pub fn strip_operators(queries: &[String]) -> Vec<String> {
    let strip = |query: &String| query.replace(|c: char| !c.is_alphanumeric(), " ");
    queries.iter().map(strip).collect()
}
