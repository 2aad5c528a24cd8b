//! Approximate neighbors against the exact ones, on collections that are large enough to prune.

use std::ops::ControlFlow;

use lsi::{Corpus, Error, Index, Lsi, Ranking, Result, Stage, TermDocMatrix, ndarray::Array2};

use crate::common::{run_on_threads, zipf_sampler};

/// Generates short texts that mix two of 200 topics, with some empty ones and many copies.
fn generate_texts() -> Vec<String> {
    let (mut rng, mut sample_word) = (fastrand::Rng::with_seed(1), zipf_sampler(2, 300));
    Vec::from_iter((0..12_000).map(|id| {
        let topics = [rng.usize(..200), rng.usize(..200)];
        let generate_word = |i: usize| format!("w{} ", topics[i % 3 / 2] * 20 + sample_word());
        match id % 50 {
            0 => String::new(),
            1 => "w7 w8 w9".to_owned(),
            _ => (0..rng.usize(3..15)).map(generate_word).collect(),
        }
    }))
}

/// Asserts that `actual` has 95% of the entries of `expected`, given as pairs of lists.
#[track_caller]
fn assert_recall<T: PartialEq>(lists: impl Iterator<Item = (Vec<T>, Vec<T>)>) {
    let (mut found_count, mut expected_count) = (0, 0);
    for (actual, expected) in lists {
        found_count += expected.iter().filter(|hit| actual.contains(hit)).count();
        expected_count += expected.len();
    }
    assert!(
        found_count * 100 >= expected_count * 95,
        "{found_count} of {expected_count}"
    );
}

#[test]
fn model_lists_have_exact_scores_and_target_recall() {
    let model = Lsi::fit(Corpus::for_lsi(generate_texts()).unwrap().matrix(), 24).unwrap();
    let search = || {
        model
            .all_pairs()
            .approximate()
            .nearest(5)
            .collect::<Result<Vec<_>>>()
    };
    let [lists, parallel] = [1, 3].map(|count| run_on_threads(count, search).unwrap());
    assert!(lists == parallel && lists.len() == 12_000 && lists[0].is_empty());
    let sample = lists.into_iter().enumerate().step_by(7);
    assert_recall(sample.map(|(id, list)| {
        for hit in &list {
            assert!(hit.id != id && hit.score == model.cosine(id, hit.id).unwrap());
        }
        (list, model.nearest_documents(id, 5).unwrap())
    }));

    let join = model
        .all_pairs()
        .approximate()
        .on_progress(|progress| match progress.stage {
            Stage::Probing => ControlFlow::Break(()),
            _ => ControlFlow::Continue(()),
        });
    assert!(matches!(
        join.nearest(5).next(),
        Some(Err(Error::Cancelled))
    ));
}

#[test]
fn index_lists_have_exact_scores_and_target_recall() {
    let documents = Vec::from_iter((0..).map(|id: u32| id.to_string()).zip(generate_texts()));
    for ranking in [Ranking::Blended, Ranking::Lexical, Ranking::Latent] {
        let builder = Index::builder().ranking(ranking).rank(24);
        let mut index = builder.build(&documents[..11_500]).unwrap();
        index.insert_all(&documents[11_500..]).unwrap();
        assert_eq!(
            index.remove_all((2..1000).step_by(5).map(|id| id.to_string())),
            200
        );
        let lists = index.all_pairs().approximate().nearest(3);
        let lists = lists.collect::<Result<Vec<_>>>().unwrap();
        assert_eq!(lists.len(), index.len());
        assert_recall(lists.into_iter().step_by(11).map(|(key, hits)| {
            assert!(
                hits.iter()
                    .all(|hit| hit.key != key && index.contains(&hit.key))
            );
            (hits, index.related(&key, 3).unwrap())
        }));
    }
}

#[test]
fn recall_holds_if_few_documents_have_a_neighbor() {
    let texts = generate_texts();
    let get_text = |id: usize| match id % 20 {
        0 => texts[2 + id / 20].clone(),
        _ => format!("{}", 1_000_000 + id),
    };
    let documents = (0..30_000).map(|id| (id.to_string(), get_text(id)));
    let builder = Index::builder().ranking(Ranking::Lexical).rank(8);
    let index = builder.build(documents).unwrap();
    let lists = index.all_pairs().approximate().nearest(1);
    assert_recall(
        (lists.map(Result::unwrap)).map(|(key, hits)| (hits, index.related(&key, 1).unwrap())),
    );
}

#[test]
fn small_collection_stays_exact() {
    let model = Lsi::fit(Corpus::new(&generate_texts()[..300]).unwrap().matrix(), 8).unwrap();
    let (exact, approximate) = (model.all_pairs(), model.all_pairs().approximate());
    assert!(
        exact
            .nearest(4)
            .map(Result::unwrap)
            .eq(approximate.nearest(4).map(Result::unwrap))
    );
}

#[test]
fn document_of_a_small_segment_is_found() {
    let texts = generate_texts();
    let documents = (0..).map(|id: u32| id.to_string()).zip(&texts);
    let mut index = Index::builder()
        .ranking(Ranking::Lexical)
        .rank(8)
        .build(documents)
        .unwrap();
    index.insert("copy", &texts[7]).unwrap();
    let (_, hits) = index
        .all_pairs()
        .approximate()
        .nearest(10)
        .nth(7)
        .unwrap()
        .unwrap();
    assert_eq!(hits[0].key, "copy");
}

#[test]
fn copies_do_not_lower_the_recall_of_other_documents() {
    let mut texts = generate_texts();
    texts.resize(60_000, "w7 w8 w9".to_owned());
    let model = Lsi::fit(Corpus::for_lsi(texts).unwrap().matrix(), 24).unwrap();
    let lists = model
        .all_pairs()
        .approximate()
        .nearest(5)
        .take(12_000)
        .enumerate()
        .step_by(11);
    assert_recall(lists.map(|(id, list)| (list.unwrap(), model.nearest_documents(id, 5).unwrap())));
}

#[test]
fn recall_holds_without_clusters_and_within_clusters_that_quantize_alike() {
    let mut rng = fastrand::Rng::with_seed(3);
    let centers = Array2::from_shape_simple_fn((32, 40), || rng.f64() - 0.5);
    for (noise, n) in [(1e3, 1), (1e-4, 5), (1e-1, 40)] {
        // A fifth of the documents share the first center.
        let values = Array2::from_shape_fn((32, 10_500), |(term, id)| {
            centers[[term, (id % 50).saturating_sub(10)]] + noise * (rng.f64() - 0.5)
        });
        let model = Lsi::fit(&TermDocMatrix::from_array(&values).unwrap(), 30).unwrap();
        let lists = model.all_pairs().approximate().nearest(n);
        let sample = lists.enumerate().step_by(7);
        assert_recall(
            sample.map(|(id, list)| (list.unwrap(), model.nearest_documents(id, n).unwrap())),
        );
    }
}

#[test]
fn documents_of_small_isolated_clusters_have_full_lists() {
    let mut rng = fastrand::Rng::with_seed(3);
    let centers = Array2::from_shape_simple_fn((32, 200), || rng.f64() - 0.5);
    // The first 200 documents are in clusters of four.
    let values = Array2::from_shape_fn((32, 10_500), |(term, id)| match id {
        0..200 => centers[[term, 100 + id / 4]] + 0.02 * (rng.f64() - 0.5),
        _ => centers[[term, id % 100]] + 0.2 * (rng.f64() - 0.5),
    });
    let model = Lsi::fit(&TermDocMatrix::from_array(&values).unwrap(), 30).unwrap();
    for (id, list) in model.all_pairs().approximate().nearest(10).enumerate() {
        assert_eq!(list.unwrap().len(), 10, "document {id}");
    }
}
