//! Document-to-document and term-to-term similarity.

use std::{assert_matches, ops::ControlFlow};

use lsi::{Error, Index, Ranking};

use crate::{
    RANKINGS, build_updated_index,
    common::{assert_close, run_on_threads},
    generate_documents, generate_queries, index_texts, keys,
};

#[test]
fn compare_related_and_all_pairs_give_one_symmetric_score() {
    let (mut index, documents) = build_updated_index(1, 70);
    for ranking in RANKINGS {
        index.set_ranking(ranking);
        let row = |a: &str| {
            documents
                .iter()
                .map(|(_, b)| index.compare(a, b).unwrap())
                .collect()
        };
        let scores: Vec<Vec<f64>> = documents.iter().map(|(_, a)| row(a)).collect();
        let position = |key: &str| documents.iter().position(|(k, _)| k == key).unwrap();

        let lists: Vec<_> = index.all_pairs().nearest(5).map(Result::unwrap).collect();
        assert!(lists.iter().map(|(key, _)| key).eq(index.keys()));
        for (a, (key, list)) in lists.iter().enumerate() {
            assert!((0..documents.len()).all(|b| scores[a][b] == scores[b][a]));
            let related = index.related(key, 5).unwrap();
            assert_eq!(keys(&related), keys(list));

            let mut expected = scores[a].clone();
            expected.remove(a);
            expected.retain(|&score| score > 0.0);
            expected.sort_by(|a, b| b.total_cmp(a));
            assert_eq!(related.len(), expected.len().min(5));
            for ((hit, listed), expected) in related.iter().zip(list).zip(expected) {
                for score in [listed.score, scores[a][position(&hit.key)], expected] {
                    assert_close(hit.score, score, 1e-12);
                }
            }
        }

        for threshold in [0.05, 0.4, 1.0] {
            let pairs =
                (0..documents.len()).flat_map(|a| (a + 1..documents.len()).map(move |b| (a, b)));
            let expected: Vec<_> = pairs.filter(|&(a, b)| scores[a][b] >= threshold).collect();
            let actual = index.all_pairs().above(threshold).map(|pair| {
                let pair = pair.unwrap();
                let (a, b) = (position(&pair.a), position(&pair.b));
                assert_close(pair.score, scores[a][b], 1e-12);
                (a, b)
            });
            assert!(!expected.is_empty());
            assert_eq!(
                actual.collect::<Vec<_>>(),
                expected,
                "{ranking:?} {threshold}"
            );
        }
    }
}

#[test]
fn unindexed_texts_compare_within_range() {
    let (index, _) = build_updated_index(2, 200);
    let texts = generate_queries(3, 30);
    for (a, b) in texts.iter().flat_map(|a| texts.iter().map(move |b| (a, b))) {
        let score = index.compare(a, b).unwrap();
        assert_eq!(score, index.compare(b, a).unwrap());
        assert!((-0.3..=1.0).contains(&score));
        assert!(
            a != b || score == f64::from(!a.is_empty()),
            "{a:?}: {score}"
        );
    }
    assert_close(index.compare("zorb quux", "zorb flim").unwrap(), 0.5, 1e-12);
    assert!(index.compare("common", "common zorb quux").unwrap() < 0.5);
}

#[test]
fn like_text_and_related_return_same_scores() {
    let (index, documents) = build_updated_index(7, 3000);
    for (key, text) in documents
        .iter()
        .step_by(97)
        .filter(|(_, text)| !text.is_empty())
    {
        let (hits, related) = (index.like_text(text).top(6), index.related(key, 5).unwrap());
        assert!(hits[0].score == 1.0 && hits[0].matched);
        assert!(
            hits.iter()
                .filter(|hit| hit.key != *key)
                .take(5)
                .eq(&related)
        );
        assert!(
            related
                .iter()
                .eq(index.related(key, usize::MAX).unwrap().iter().take(5))
        );
    }
    for (key, list) in index.all_pairs().nearest(3).map(Result::unwrap).step_by(11) {
        assert_eq!(list, index.related(&key, 3).unwrap());
    }
    let score = index_texts("plum jam / plum jam toast")
        .compare("plum jam", "plum jam toast")
        .unwrap();
    assert!((0.55..0.9).contains(&score), "{score}");
}

/// Across several rounds, short neighbor lists are seeded by earlier documents, and long ones are
/// not.
#[test]
fn all_pairs_nearest_equals_related_on_large_index() {
    let (mut index, documents) = build_updated_index(8, 2300);
    let ties = (0..300).map(|id| (format!("tie{id}"), format!("s1w0 stranger{id}")));
    let isolated = (0..60).map(|id| (format!("out{id}"), format!("zorb{} quux{id}", id / 3)));
    let duplicates = (0..40).map(|id| (format!("copy{id}"), documents[id % 4 * 500].1.clone()));
    for (key, text) in ties.chain(isolated).chain(duplicates) {
        index.insert(&key, &text).unwrap();
    }
    for ranking in RANKINGS {
        index.set_ranking(ranking);
        let related = Vec::from_iter(index.keys().map(|key| index.related(key, 40).unwrap()));
        for n in [0, 1, 6, 40] {
            let lists = run_on_threads(2, || Vec::from_iter(index.all_pairs().nearest(n)));
            assert_eq!(lists.len(), related.len());
            for (list, related) in lists.into_iter().zip(&related) {
                let (key, list) = list.unwrap();
                assert!(
                    list.iter().eq(related.iter().take(n)),
                    "{ranking:?} {n} {key}"
                );
            }
        }
    }
}

#[test]
fn threshold_pruning_loses_no_pair() {
    let (mut index, _) = build_updated_index(9, 2500);
    for ranking in [Ranking::Blended, Ranking::Lexical] {
        index.set_ranking(ranking);
        let pairs = |threshold| index.all_pairs().above(threshold).map(Result::unwrap);
        let all_pairs = Vec::from_iter(pairs(-1.0).filter(|pair| pair.score >= 0.25));
        for threshold in [0.25, 0.5, 0.8] {
            let expected = all_pairs.iter().filter(|pair| pair.score >= threshold);
            assert!(expected.clone().count() > 0);
            assert!(
                pairs(threshold).eq(expected.cloned()),
                "{ranking:?} {threshold}"
            );
        }
    }
}

#[test]
fn duplicates_count_once_in_group_linkage() {
    let mut documents = generate_documents(10, 400);
    let texts = ["ash oak elm yew", "ash oak elm fir", "elm fir box bay"];
    documents.extend(
        ["a", "b", "c"]
            .map(str::to_owned)
            .into_iter()
            .zip(texts.map(str::to_owned)),
    );
    let mut index = Index::builder()
        .ranking(Ranking::Lexical)
        .auto_refit(false)
        .build(documents)
        .unwrap();
    let score = |a: usize, b: usize| index.compare(texts[a], texts[b]).unwrap();
    // Just above the average linkage of `c`, unless `b` is counted twice.
    let threshold = (score(0, 2) + score(1, 2)) / 2.0 + 0.01;
    assert!((score(0, 2) + 2.0 * score(1, 2)) / 3.0 > threshold);
    index.insert("copy", texts[1]).unwrap();
    let groups = index.all_pairs().groups(threshold).unwrap();
    assert_eq!(groups.last().unwrap(), &["a", "b", "copy"]);
}

#[test]
fn many_empty_documents_produce_no_pairs() {
    let index = Index::new((0..100_000).map(|id| (id.to_string(), ""))).unwrap();
    assert_eq!(index.all_pairs().above(0.9).count(), 0);
}

#[test]
fn rounding_error_produces_no_spurious_pairs() {
    let documents = (0..60usize).map(|id| {
        (
            id.to_string(),
            format!(
                "{0}x {0}{1}",
                &"bcfgh"[id % 5..][..1],
                &"jkmp"[id % 4..][..1]
            ),
        )
    });
    let mut index = Index::new(documents).unwrap();
    for ranking in RANKINGS {
        index.set_ranking(ranking);
        let topic = |key: &str| key.parse::<u32>().unwrap() % 5;
        let pairs = index.all_pairs().above(-1.0).map(Result::unwrap);
        let pairs = pairs.inspect(|pair| assert_eq!(topic(&pair.a), topic(&pair.b)));
        assert_eq!(pairs.count(), 5 * (12 * 11 / 2));
    }
}

#[test]
fn equal_documents_score_exactly_one() {
    let mut index = index_texts("ash oak elm / ash yew / elm oak ash");
    for ranking in RANKINGS {
        index.set_ranking(ranking);
        let pairs = index.all_pairs().above(1.0).map(Result::unwrap);
        let pairs: Vec<_> = pairs.map(|pair| (pair.a, pair.b, pair.score)).collect();
        assert_eq!(pairs, [("0".into(), "2".into(), 1.0)]);
    }
}

#[test]
fn documents_outside_latent_space_are_related_lexically() {
    let mut documents = generate_documents(4, 200);
    let isolated = [
        ("z", "zebra quartz"),
        ("v", "violin tundra"),
        ("q", "quartz zebra"),
    ];
    documents.extend(isolated.map(|(key, text)| (key.to_owned(), text.to_owned())));
    let mut index = Index::builder().rank(4).build(documents).unwrap();
    let related = index.related("z", 10).unwrap();
    assert_eq!((keys(&related), related[0].score), (vec!["q"], 1.0));
    assert!(index.related("v", 10).unwrap().is_empty());
    assert_eq!(keys(&index.search("zebra", 10)), ["z", "q"]);
    assert!(index.nearest_terms("zebra", 10).unwrap().is_empty());

    index.set_ranking(Ranking::Latent);
    assert!(index.related("z", 10).unwrap().is_empty() && index.search("zebra", 10).is_empty());
}

#[test]
fn all_pairs_is_independent_of_thread_count() {
    let (index, _) = build_updated_index(5, 700);
    let lists = || {
        index
            .all_pairs()
            .nearest(3)
            .map(Result::unwrap)
            .collect::<Vec<_>>()
    };
    assert!(run_on_threads(1, lists) == run_on_threads(3, lists));
}

#[test]
fn many_duplicates_each_list_first_five_keys() {
    let index = Index::new((0..70_000).map(|id| (id.to_string(), "acme ltd"))).unwrap();
    let mut list_count = 0;
    for list in index.all_pairs().nearest(5).skip(5) {
        let (_, list) = list.unwrap();
        assert_eq!(keys(&list), ["0", "1", "2", "3", "4"]);
        assert_eq!(list[4].score, 1.0);
        list_count += 1;
    }
    assert_eq!(list_count, 69_995);
    assert_eq!(keys(&index.search("acme", 2)), ["0", "1"]);
}

#[test]
fn all_pairs_can_be_cancelled_and_rejects_invalid_threshold() {
    let index = index_texts("tea / tea / bread");
    let mut lists = index
        .all_pairs()
        .on_progress(|_| ControlFlow::Break(()))
        .nearest(1);
    assert_matches!(lists.next(), Some(Err(Error::Cancelled)));
    assert!(lists.next().is_none());
    let first = index.all_pairs().above(f64::NAN).next();
    assert_matches!(first, Some(Err(Error::InvalidArgument { .. })));
    assert_eq!(Index::default().all_pairs().nearest(1).count(), 0);
}

#[test]
fn nearest_terms_share_topic_and_exclude_removed_terms() {
    let documents = generate_documents(6, 400);
    let mut index = Index::builder()
        .rank(9)
        .auto_refit(false)
        .build(&documents)
        .unwrap();
    index.insert("new", "newword s3w0 s3w1 s3w2").unwrap();
    let check_nearest_terms = |index: &Index, word: &str| {
        let terms = index.nearest_terms(word, 5).unwrap();
        assert!(terms.is_sorted_by_key(|hit| -hit.score) && terms[0].score <= 1.0);
        let terms: Vec<_> = terms.into_iter().map(|hit| hit.id).collect();
        assert!(
            terms.iter().filter(|term| term.starts_with("s3")).count() >= 3,
            "{terms:?}"
        );
        terms
    };
    check_nearest_terms(&index, "newword");
    let terms = check_nearest_terms(&index, "S3W0");
    assert!(!terms.contains(&"s3w0".to_owned()));

    let removed_term = terms.last().unwrap();
    for (key, _) in documents
        .iter()
        .filter(|(_, text)| text.split(' ').any(|w| w == removed_term))
    {
        index.remove(key);
    }
    assert!(!check_nearest_terms(&index, "s3w0").contains(removed_term));
    for unknown in [removed_term, "zorb", "", "s3w0 s3w1"] {
        let error = index.nearest_terms(unknown, 5).unwrap_err();
        assert_matches!(error, Error::UnknownTerm { word } if word == unknown);
    }
}

#[test]
fn first_search_equals_one_with_the_sparse_vectors_built() {
    let build_index = || {
        let (mut index, documents) = build_updated_index(5, 900);
        let stop_words = [("stop/1", "to be or not to be"), ("stop/2", "or to be")];
        index.insert_all(stop_words).unwrap();
        (index, documents)
    };
    let (warm, documents) = build_index();
    warm.all_pairs().above(1.0).for_each(drop);
    let keys = documents.iter().step_by(30).map(|(key, _)| key.as_str());
    for (step, key) in keys.chain(["stop/1"]).enumerate() {
        let (cold, _) = build_index();
        for ranking in RANKINGS {
            let [actual, expected] = [&cold, &warm].map(|index| {
                let query = index.like(key).unwrap().ranking(ranking);
                match step % 3 {
                    0 => query.top(4),
                    1 => query.matches_only().top(4),
                    _ => query.filter(|key| key < "m").top(4),
                }
            });
            assert_eq!(actual, expected, "{key} {ranking:?}");
        }
    }
}
