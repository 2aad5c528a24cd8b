//! Checks the memory budgets of streams with a counting allocator.
//!
//! The counters are process-wide, so the tests run serially. `--nocapture` shows the figures.

#[path = "common/allocator.rs"]
mod allocator;
mod common;

use std::{convert::Infallible, sync::MutexGuard};

use allocator::measure_peak_bytes;
use lsi::{
    Corpus, Error, Lsi, SparseVector, TermDocMatrix, Tokenizer, Weighting,
    ndarray::Array2,
    stream::{Documents, Stream},
};

use crate::common::{generate_zipf_texts, read_table, zipf_sampler};

fn lock_and_warm_up() -> MutexGuard<'static, ()> {
    let guard = allocator::lock_counters();
    // faer allocates a buffer per thread on first use. Like OpenBLAS's, it is outside the budget.
    let array = Array2::from_shape_fn((150, 120), |(i, j)| (i * i * j + j) % 101);
    let warm_up = || Lsi::fit(&array, 120).unwrap().rank();
    rayon::broadcast(|_| warm_up());
    warm_up();
    guard
}

/// Asserts that `fit` stays within its budget, at each of `multiples` of the minimum budget.
fn assert_within_budget(
    name: &str,
    k: usize,
    multiples: &[f64],
    fit: impl Fn(Stream) -> lsi::Result<Lsi>,
) {
    let Err(Error::BudgetTooSmall { needed, .. }) = fit(Stream::new(k).memory(0)) else {
        panic!("{name} accepted a budget of 0");
    };
    for multiple in multiples {
        let (budget, mut term_count) = ((needed as f64 * multiple) as usize, 0);
        let peak_bytes =
            measure_peak_bytes(|| term_count = fit(Stream::new(k).memory(budget)).unwrap().terms());
        let [used_mb, budget_mb] = [peak_bytes, budget].map(|bytes| bytes as f64 / 1e6);
        println!("{name}, k = {k}, {term_count} terms: {used_mb:.1} of {budget_mb:.1} MB");
        assert!(peak_bytes <= budget, "{name}");
    }
}

fn generate_texts(
    document_count: usize,
    word_count: usize,
    term_count: usize,
) -> impl Iterator<Item = Result<String, Infallible>> {
    generate_zipf_texts(
        1,
        term_count,
        std::iter::repeat_n(word_count, document_count),
    )
    .map(Ok)
}

fn generate_columns(
    document_count: usize,
    entry_count: usize,
    term_count: usize,
) -> impl Iterator<Item = lsi::Result<SparseVector>> {
    let mut sample_term = zipf_sampler(1, term_count);
    (0..document_count)
        .map(move |_| SparseVector::new((0..entry_count).map(|_| (sample_term(), 1.0))))
}

#[test]
fn columns_of_any_shape_stay_within_budget() {
    let _guard = lock_and_warm_up();
    for (name, document_count, entry_count, term_count) in [
        ("short columns", 30_000, 2, 3000),
        ("long columns", 300, 2000, 8000),
        ("few terms", 40_000, 10, 30),
        ("many terms", 1500, 20, 30_000),
    ] {
        assert_within_budget(name, 5, &[1.0, 1.3, 3.0], |stream| {
            stream.fit_columns(term_count, || {
                Ok(generate_columns(document_count, entry_count, term_count))
            })
        });
    }
}

#[test]
fn texts_stay_within_budget() {
    let _guard = lock_and_warm_up();
    let tf_idf = Corpus::builder().weighting(Weighting::TfIdf);
    let char_ngrams = Tokenizer::default().char_ngrams(2..=5).unwrap();
    for (name, options, document_count, term_count) in [
        ("words", tf_idf.clone(), 12_000, 3000),
        (
            "unbounded vocabulary",
            tf_idf.clone().max_terms(2000),
            12_000,
            1 << 60,
        ),
        (
            "n-grams",
            tf_idf.tokenizer(char_ngrams).max_terms(2000),
            2000,
            1 << 20,
        ),
    ] {
        let open = || Ok(generate_texts(document_count, 20, term_count));
        assert_within_budget(name, 4, &[1.0, 2.0], |stream| {
            Ok(stream.text(options.clone()).fit_texts(open)?.1)
        });
        let options = options.weighting(Weighting::Binary).max_terms(2000);
        assert_within_budget(&format!("{name} in one pass"), 4, &[1.0, 2.0], |stream| {
            Ok(stream
                .text(options.clone())
                .fit_texts_once(generate_texts(document_count, 20, term_count))?
                .1)
        });
    }
}

#[test]
fn refining_merged_sketch_stays_within_budget() {
    let _guard = lock_and_warm_up();
    let (stream, term_count) = (Stream::new(10), 40_000);
    let shard = |entry_count| {
        Documents::columns(term_count, generate_columns(1500, entry_count, term_count))
    };
    let mut sketch = stream.sketch(shard(20)).unwrap();
    sketch.merge(&stream.sketch(shard(30)).unwrap()).unwrap();
    assert_within_budget("refining", 10, &[1.0], |stream| {
        let copy = sketch.clone();
        stream.refine(&copy, shard(20))?;
        copy.into_model()
    });
}

#[test]
fn projection_memory_is_independent_of_document_count() {
    let _guard = lock_and_warm_up();
    let fit = Stream::new(10).fit_texts(|| Ok(generate_texts(500, 20, 500)));
    let (corpus, model) = fit.unwrap();
    let [small_peak, large_peak] = [12_000, 120_000].map(|document_count| {
        let vectors =
            Documents::texts(&corpus, generate_texts(document_count, 10, 500)).project(&model);
        measure_peak_bytes(|| assert_eq!(vectors.flatten().count(), document_count))
    });
    assert!(
        large_peak < 2 * small_peak && large_peak < 8_000_000,
        "{small_peak} and {large_peak} bytes"
    );
}

#[test]
fn update_takes_at_most_three_times_the_term_vectors() {
    let _guard = lock_and_warm_up();
    let (k, term_count) = (48, 40_000);
    let generate_matrix = |document_count, entry_count| {
        let mut sample_term = zipf_sampler(1, term_count);
        let entries =
            (0..document_count * entry_count).map(|i| (sample_term(), i / entry_count, 1));
        TermDocMatrix::from_triplets(term_count, document_count, entries).unwrap()
    };
    let (mut model, added) = (
        Lsi::fit(generate_matrix(1000, 100), k).unwrap(),
        generate_matrix(50, 130),
    );
    // The second update has a backlog.
    for _ in 0..2 {
        let peak_bytes = measure_peak_bytes(|| model.update(&added, 1.0).unwrap());
        let ratio = peak_bytes as f64 / (8 * k * term_count) as f64;
        println!("update: {ratio:.2} times the term vectors");
        assert!(ratio <= 3.0);
    }
}

#[test]
#[ignore = "needs LSI_DATA"]
fn real_text_stays_within_budget() {
    let _guard = lock_and_warm_up();
    let posts = read_table("20news/docs.tsv");
    let posts = || posts.iter().map(|(_, text)| Ok::<_, Infallible>(text));
    for (k, term_count) in [(50, 20_000), (100, 50_000)] {
        let options = Corpus::builder().max_terms(term_count);
        let tf_idf = options.clone().weighting(Weighting::TfIdf);
        assert_within_budget("20news", k, &[1.0, 1.5], |stream| {
            Ok(stream.text(tf_idf.clone()).fit_texts(|| Ok(posts()))?.1)
        });
        assert_within_budget("20news in one pass", k, &[1.0], |stream| {
            Ok(stream.text(options.clone()).fit_texts_once(posts())?.1)
        });
    }
}
