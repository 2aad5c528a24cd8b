//! Queries: exactness, order, scores and explanations.

use std::assert_matches;

use lsi::{Error, Hit, Index, Language, Ranking, Tokenizer, index::Query};

use crate::{
    RANKINGS, build_updated_index,
    common::{assert_close, run_on_threads},
    generate_documents, generate_queries, index_texts, keys,
};

/// Returns the sum of the contributions to the score of `key`.
fn sum_contributions(query: &Query, key: &str) -> f64 {
    let words = query.explain(key).unwrap();
    words.iter().map(|word| word.lexical + word.latent).sum()
}

/// Scores every document with `explain`, and returns the positive scores in descending order. Ties,
/// up to the rounding error of the sum, are in insertion order.
fn search_brute_force<'a>(index: &'a Index, query: &Query) -> Vec<(&'a str, f64)> {
    let mut ranked = Vec::from_iter(index.keys().map(|key| (key, sum_contributions(query, key))));
    ranked.retain(|&(_, score)| score > 0.0);
    ranked.sort_by_key(|&(_, score)| (-1e13 * score).round() as i64);
    ranked
}

#[track_caller]
fn assert_ranked_as(hits: &[Hit], expected: &[(&str, f64)]) {
    assert_eq!(
        keys(hits),
        Vec::from_iter(expected.iter().map(|&(key, _)| key))
    );
    for (hit, &(_, score)) in hits.iter().zip(expected) {
        assert_close(hit.score, score, 1e-14);
        assert!(hit.score > 0.0 && hit.score <= 1.0);
    }
}

#[test]
fn unique_word_retrieves_its_document_at_every_index_size() {
    let add_unique_word = |(id, (key, text))| (key, format!("{text} own{id}"));
    let documents: Vec<(String, String)> = generate_documents(1, 260)
        .into_iter()
        .enumerate()
        .map(add_unique_word)
        .collect();
    let mut incremental = Index::default();
    for document_count in 0..documents.len() {
        let is_built =
            document_count < 20 || (98..104).contains(&document_count) || document_count % 64 == 0;
        let built = is_built.then(|| Index::new(&documents[..document_count]).unwrap());
        for index in built.iter().chain([&incremental]) {
            assert_eq!(index.len(), document_count);
            assert!(index.search(&format!("own{document_count}"), 3).is_empty());
            for id in (0..document_count).rev().step_by(document_count / 4 + 1) {
                assert_eq!(
                    index.search(&format!("own{id}"), 3)[0].key,
                    documents[id].0,
                    "{document_count}"
                );
                assert!(index.related(&documents[id].0, 3).unwrap().len() < document_count);
            }
            assert_eq!(index.compare("own0 zorb", "zorb own0").unwrap(), 1.0);
        }
        incremental
            .insert(&documents[document_count].0, &documents[document_count].1)
            .unwrap();
    }
}

#[test]
fn results_equal_brute_force_with_and_without_a_filter() {
    let (mut index, documents) = build_updated_index(2, 400);
    let filter = |key: &str| key.ends_with('7');
    let visible = documents.iter().filter(|(key, _)| filter(key));
    let visible_words = Vec::from_iter(visible.flat_map(|(_, text)| text.split(' ')));
    for ranking in RANKINGS {
        index.set_ranking(ranking);
        for query in generate_queries(3, 10) {
            let expected = search_brute_force(&index, &index.query(&query));
            let expected_filtered = search_brute_force(&index, &index.query(&query).filter(filter));
            // Only a word that the filter hides changes the scores.
            if query.split(' ').all(|word| visible_words.contains(&word)) {
                let passing = expected.iter().filter(|(key, _)| filter(key));
                assert!(passing.eq(&expected_filtered), "{query}");
            }
            for n in [0, 1, 7, 60, usize::MAX] {
                let unfiltered = (index.search(&query, n), &expected);
                for (hits, expected) in [
                    unfiltered,
                    (
                        index.query(&query).filter(filter).top(n),
                        &expected_filtered,
                    ),
                ] {
                    assert_ranked_as(&hits, &expected[..n.min(expected.len())]);
                }
            }
        }
    }
}

#[test]
fn prefix_with_hundreds_of_completions_equals_brute_force() {
    let (index, _) = build_updated_index(4, 700);
    for text in ["s", "ra", "common1 s", "s1w2 rare7 rar", "s3w1-s"] {
        let lexical = || index.query(text).prefix().ranking(Ranking::Lexical);
        for query in [lexical(), lexical().all_words().exclude("common2")] {
            let expected = search_brute_force(&index, &query);
            for n in [3, 40, usize::MAX] {
                assert_ranked_as(&query.top(n), &expected[..n.min(expected.len())]);
            }
        }
    }
}

#[test]
fn filter_applies_before_top_k_selection() {
    let index = index_texts("tea / tea tea / tea tea tea / tea with rye bread and jam / jam");
    assert!(!keys(&index.search("tea", 3)).contains(&"3"));
    assert_eq!(
        keys(&index.query("tea").filter(|key| key == "3").top(1)),
        ["3"]
    );
    assert!(index.query("tea").filter(|_| false).top(5).is_empty());
}

#[test]
fn batch_equals_single_searches_for_any_thread_count() {
    let (mut index, documents) = build_updated_index(4, 3000);
    let mut queries = generate_queries(5, 150);
    queries.extend(["", "zorb", "?!"].map(String::from));
    queries.rotate_right(70);
    index.refit().unwrap();
    index.remove(&documents[5].0);
    for ranking in RANKINGS {
        index.set_ranking(ranking);
        let single: Vec<_> = queries.iter().map(|query| index.search(query, 8)).collect();
        for thread_count in [1, 3] {
            assert!(run_on_threads(thread_count, || index.search_all(&queries, 8)) == single);
        }
    }
    assert!(index.search_all([""; 0], 8).is_empty());
}

#[test]
fn ties_break_by_insertion_order() {
    let duplicates = ["f", "c", "e", "a", "d", "b"].map(|key| (key, "blue door"));
    for (thread_count, ranking) in [1, 4].into_iter().flat_map(|n| RANKINGS.map(|r| (n, r))) {
        run_on_threads(thread_count, || {
            let mut index = Index::builder()
                .ranking(ranking)
                .auto_refit(false)
                .build(duplicates)
                .unwrap();
            assert_eq!(keys(&index.search("blue door", 3)), ["f", "c", "e"]);
            assert_eq!(keys(&index.related("c", 3).unwrap()), ["f", "e", "a"]);

            // A folded-in duplicate ties with the fitted ones.
            index.remove("f");
            index.insert("f", "door blue").unwrap();
            let hits = index.search("door", 10);
            assert_eq!(keys(&hits), ["c", "e", "a", "d", "b", "f"]);
            assert_eq!(hits[0].score, hits[5].score);
        });
    }
}

#[test]
fn weak_top_hit_has_low_score() {
    let mut documents = generate_documents(6, 300);
    documents.push(("kite".into(), "red kite nest s0w0 s0w1 s0w2 s0w3".into()));
    let mut index = Index::new(documents).unwrap();
    for ranking in [Ranking::Blended, Ranking::Lexical] {
        index.set_ranking(ranking);
        let top_score = |query| index.search(query, 1)[0].score;
        assert!(top_score("red kite nest") > 0.4 && top_score("s0w0 s0w1 s0w2") > 0.35);
        // The top score is the known word's impact times its fraction of the query weight, where
        // each unknown word has the weight of df = 0 (`docs/ranking.md`). That is 0.77 × 0.213 =
        // 0.165 for `kite` and 0.85 × 0.115 = 0.097 for `common0`, so bounds of 0.15 and 0.06
        // would contradict the formula.
        assert!(top_score("kite zorb quux flim") < 0.25);
        assert!(top_score("common0 zorb quux flim") < 0.1);
    }
}

#[test]
fn latent_ranking_retrieves_document_without_query_terms() {
    let texts = [
        "car engine",
        "auto engine",
        "car auto wheel",
        "rye bread",
        "bread jam",
        "rye jam",
    ];
    let mut index = Index::builder()
        .rank(2)
        .build(texts.map(|t| (t, t)))
        .unwrap();
    let hits = index.search("car", 10);
    assert_eq!(keys(&hits), ["car engine", "car auto wheel", "auto engine"]);
    index.set_ranking(Ranking::Lexical);
    assert_eq!(keys(&index.search("car", 10)), keys(&hits)[..2]);
}

#[test]
fn unknown_words_are_reported_and_match_nothing() {
    let mut index = index_texts("tea / bread");
    for ranking in RANKINGS {
        index.set_ranking(ranking);
        let hits = index.search("Zorb quux zorb", 5);
        assert!(hits.is_empty());
        assert_eq!(hits.unknown_words(), ["zorb", "quux"]);
        let hits = index.search("tea zorb quux flim", 5);
        assert_eq!(keys(&hits), ["0"]);
        assert_eq!(hits.unknown_words(), ["zorb", "quux", "flim"]);
    }
    let english = Index::builder().tokenizer(Tokenizer::for_language(Language::English));
    let index = english.build([("a", "kettles")]).unwrap();
    assert_eq!(
        index.search("the kettle was boiling", 1).unknown_words(),
        ["boiling"]
    );
}

#[test]
fn empty_documents_and_queries_score_zero() {
    for (texts, expected_count) in [("pear tart / / ?!", 1), (" / ?! / ", 0)] {
        for ranking in RANKINGS {
            let mut index = index_texts(texts);
            index.set_ranking(ranking);
            assert!(index.keys().eq(["0", "1", "2"]));
            assert_eq!(index.search("pear", 5).len(), expected_count);
            assert_eq!(index.search("", 5), index.search("?!", 5));
            assert!(index.search("", 5).is_empty());
            assert_eq!(sum_contributions(&index.query("pear"), "1"), 0.0);
            assert_eq!(sum_contributions(&index.query(""), "0"), 0.0);
            assert_eq!(index.compare("", "").unwrap(), 0.0);
            assert!(index.related("1", 5).unwrap().is_empty());
            assert_eq!(index.all_pairs().above(0.01).count(), 0);
        }
    }
}

#[test]
fn large_term_frequency_scores_within_range() {
    let long = "acme ".repeat(70_000);
    let mut index = index_texts(&format!("{long} / acme ltd / zenith ltd"));
    for ranking in RANKINGS {
        index.set_ranking(ranking);
        let top_hit = &index.search(&long, 1)[0];
        assert!(
            top_hit.key == "0" && top_hit.score > 0.9 && top_hit.score <= 1.0,
            "{top_hit:?}"
        );
    }
}

#[test]
fn text_without_spaces_is_searched() {
    let index = index_texts("我喜欢绿茶 / 绿茶很好喝 / 火车晚点了");
    assert_eq!(keys(&index.search("绿茶", 5)).len(), 2);
    assert_eq!(keys(&index.related("0", 5).unwrap()), ["1"]);
}

#[test]
fn explanation_sums_to_score() {
    let (mut index, documents) = build_updated_index(7, 200);
    for ranking in RANKINGS {
        index.set_ranking(ranking);
        for query in generate_queries(8, 40) {
            for hit in index.search(&query, 30) {
                let words = index.query(&query).explain(&hit.key).unwrap();
                assert_close(
                    words.iter().map(|w| w.lexical + w.latent).sum(),
                    hit.score,
                    1e-12,
                );

                assert!(words.is_sorted_by_key(|w| -(w.lexical + w.latent)));
                assert!(ranking != Ranking::Lexical || words.iter().all(|w| w.latent == 0.0));

                let (_, text) = documents.iter().find(|(key, _)| *key == hit.key).unwrap();
                for contribution in &words {
                    let has_word = text.split(' ').any(|word| word == contribution.word);
                    if query.split(' ').any(|word| word == contribution.word) {
                        assert_eq!(
                            contribution.lexical > 0.0,
                            has_word && ranking != Ranking::Latent
                        );
                    }
                }
            }
        }
    }
}

#[test]
fn explanation_honors_query_options() {
    let (index, _) = build_updated_index(7, 120);
    for ranking in RANKINGS {
        let query = |text| index.query(text).ranking(ranking);
        for query in [
            query("s0w0 s1w").prefix(),
            query("s0w0").require("s0w1"),
            query("s0w0 s1w0").exclude("s0w1"),
            query("s0w0").exclude("s0w0"),
            query("s0w0").matches_only(),
            query("s0w0").filter(|key| key.ends_with('7')),
        ] {
            assert_ranked_as(&query.top(usize::MAX), &search_brute_force(&index, &query));
        }
    }
}

#[test]
fn excluded_document_has_no_contributions() {
    let index = index_texts("green tea / black tea");
    let query = || index.query("tea");
    assert_eq!(query().explain("0").unwrap().len(), 1);
    for query in [
        query().filter(|_| false),
        query().require("black"),
        query().exclude("green"),
    ] {
        assert_eq!(query.explain("0").unwrap(), []);
    }
}

#[test]
fn more_like_this_query_cannot_be_explained() {
    let index = index_texts("green tea / black tea");
    for query in [index.like("0").unwrap(), index.like_text("tea")] {
        assert_matches!(query.explain("1"), Err(Error::InvalidArgument { .. }));
    }
}

#[test]
fn unknown_key_error_contains_key() {
    let index = index_texts("tea");
    for error in [
        index.query("tea").explain("x").unwrap_err(),
        index.related("x", 1).unwrap_err(),
    ] {
        assert_matches!(error, Error::UnknownKey { key } if key == "x");
    }
}
