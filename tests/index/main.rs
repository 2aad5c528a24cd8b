//! `Index`: search, similarity and updates, checked against the formulas and brute force.

#[path = "../common/allocator.rs"]
mod allocator;
#[path = "../common/mod.rs"]
mod common;

mod commits;
mod ergonomics;
mod files;
mod filters;
mod formulas;
mod hard_cases;
mod keywords;
mod languages;
mod memory;
mod options;
mod quality;
mod query_analysis;
mod read_isolation;
mod resumption;
mod search;
mod similar;
mod snippets;
mod symbols;
mod synonyms;
mod updates;

use fastrand::Rng;
use lsi::{Hit, Index, Ranking, index::IndexBuilder};

const RANKINGS: [Ranking; 3] = [Ranking::Blended, Ranking::Lexical, Ranking::Latent];

/// Generates up to `max_word_count` words, mainly from one of eight topics, with some frequent and
/// some rare ones.
fn generate_text(rng: &mut Rng, max_word_count: usize) -> String {
    let topic = rng.usize(..8);
    let words = (0..rng.usize(..=max_word_count)).map(|_| match rng.usize(..10) {
        0 => format!("rare{}", rng.usize(..2000)),
        1 | 2 => format!("common{}", rng.usize(..6)),
        _ => format!("s{topic}w{}", rng.usize(..30).min(rng.usize(..30))),
    });
    words.collect::<Vec<_>>().join(" ")
}

/// Generates `(key, text)` pairs, including empty and duplicate texts. Keys are in random order.
fn generate_documents(seed: u64, document_count: usize) -> Vec<(String, String)> {
    let (mut rng, mut documents) = (Rng::with_seed(seed), Vec::<(String, String)>::new());
    for id in 0..document_count {
        let text = match rng.usize(..12) {
            0 if id > 0 => documents[rng.usize(..id)].1.clone(),
            _ => generate_text(&mut rng, 20),
        };
        documents.push((format!("{}-{id}", rng.lowercase()), text));
    }
    documents
}

fn generate_queries(seed: u64, query_count: usize) -> Vec<String> {
    let mut rng = Rng::with_seed(seed);
    (0..query_count)
        .map(|_| generate_text(&mut rng, 5))
        .collect()
}

/// Builds an index with fitted, folded-in, replaced and removed documents. Also returns its live
/// documents, in insertion order.
fn build_updated_index(seed: u64, document_count: usize) -> (Index, Vec<(String, String)>) {
    let mut documents = generate_documents(seed, document_count);
    let (fitted, folded) = documents.split_at(document_count * 3 / 4);
    let mut index = Index::builder()
        .rank(12)
        .auto_refit(false)
        .build(fitted)
        .unwrap();
    index.insert_all(folded).unwrap();
    let mut rng = Rng::with_seed(seed);
    for step in 0..document_count / 8 {
        let (key, _) = documents.remove(rng.usize(..documents.len()));
        if step % 2 == 0 {
            assert!(index.remove(key));
        } else {
            let text = format!("{} new{step}", generate_text(&mut rng, 20));
            index.insert(&key, &text).unwrap();
            documents.push((key, text));
        }
    }
    (index, documents)
}

/// Applies one random write to an index whose keys are numbers below `key_count`.
fn apply_random_write(index: &mut Index, rng: &mut Rng, key_count: usize) {
    let (key, text) = (rng.usize(..key_count).to_string(), generate_text(rng, 20));
    match rng.usize(..40) {
        0 => index.set_ranking(RANKINGS[rng.usize(..3)]),
        1 | 2 => {
            _ = index
                .insert_all([(key, generate_text(rng, 3), text)])
                .unwrap()
        }
        3..8 => _ = index.remove(key),
        _ => index.insert(key, text).unwrap(),
    }
}

/// Builds an index of `document_count` documents, keyed by position.
fn build_numbered_index(builder: IndexBuilder, rng: &mut Rng, document_count: usize) -> Index {
    let documents = (0..document_count).map(|id| (id.to_string(), generate_text(rng, 20)));
    builder.build(documents).unwrap()
}

/// Returns the keys, the drift, and the results of searches and comparisons.
fn collect_answers(index: &Index) -> (Vec<String>, f64, Vec<Vec<Hit>>) {
    let queries = generate_queries(1, 6).into_iter();
    let searches = queries.map(|query| index.search(&query, 20).into_iter().collect());
    let related = index
        .keys()
        .last()
        .map(|key| index.related(key, 10).unwrap().into_iter().collect());
    (
        index.keys().map(str::to_owned).collect(),
        index.drift(),
        searches.chain(related).collect(),
    )
}

/// Indexes the `/`-separated `texts`, keyed by position.
fn index_texts(texts: &str) -> Index {
    index_texts_with(Index::builder(), texts)
}

fn index_texts_with(builder: IndexBuilder, texts: &str) -> Index {
    let texts = texts.split('/').enumerate();
    builder
        .build(texts.map(|(id, text)| (id.to_string(), text)))
        .unwrap()
}

fn keys(hits: &[Hit]) -> Vec<&str> {
    hits.iter().map(|hit| hit.key.as_str()).collect()
}
