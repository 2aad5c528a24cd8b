//! Inserting, removing, refitting and saving.

use std::{
    assert_matches,
    ops::ControlFlow,
    sync::{
        Arc,
        atomic::{AtomicUsize, Ordering::Relaxed},
    },
    thread,
};

use fastrand::Rng;
use lsi::{Error, Hits, Index, index::IndexBuilder};

use crate::{
    build_updated_index, collect_answers,
    common::{run_on_threads, to_bytes},
    generate_documents, generate_queries, generate_text, index_texts, index_texts_with, keys,
};

/// Inserts `documents` until one triggers a refit, and returns the number inserted.
fn count_inserts_until_refit(index: &mut Index, documents: &[(String, String)]) -> usize {
    let refit_position = documents.iter().position(|(key, text)| {
        index.insert(key, text).unwrap();
        index.drift() == 0.0
    });
    refit_position.unwrap() + 1
}

#[test]
fn new_word_is_searchable_immediately() {
    for auto_refit in [true, false] {
        let mut index =
            index_texts_with(Index::builder().auto_refit(auto_refit), "ink pen / pen cap");
        index.insert("2", "nib ink").unwrap();
        for (query, key) in [("nib", "2"), ("ink pen", "0"), ("pen cap", "1")] {
            assert_eq!(index.search(query, 1)[0].key, key);
        }
    }
}

#[test]
fn replaced_document_loses_old_words_and_moves_to_end() {
    let mut index = index_texts("ink pen / pen cap");
    index.insert("0", "quill").unwrap();
    assert!(index.keys().eq(["1", "0"]));
    assert_eq!(index.search("ink", 5).unknown_words(), ["ink"]);
    assert_eq!(keys(&index.search("quill", 5)), ["0"]);

    let before = to_bytes(&index);
    assert_eq!(index.insert_all([("1", "Cap, pen!")]).unwrap(), 0);
    assert!(!index.remove("2"));
    assert!(to_bytes(&index) == before);
}

#[test]
fn latent_weights_are_frozen_until_refit() {
    let documents = generate_documents(1, 300);
    let mut index = Index::builder()
        .auto_refit(false)
        .build(&documents[..150])
        .unwrap();
    let score = |index: &Index| index.compare("s0w0 s0w1 common0", "s0w0 s0w2").unwrap();
    let before = score(&index);
    for (key, text) in &documents[150..] {
        let drift = index.drift();
        index.insert(key, text).unwrap();
        assert!(index.drift() > drift);
    }
    documents[..100]
        .iter()
        .for_each(|(key, _)| assert!(index.remove(key)));
    assert!(index.drift() > 1.0);
    assert_eq!(score(&index), before);

    index.refit().unwrap();
    assert_eq!(index.drift(), 0.0);
    assert_ne!(score(&index), before);
}

#[test]
fn auto_refit_triggers_sooner_for_new_topic() {
    let documents = generate_documents(2, 5000);
    let mut index = Index::default();
    assert_eq!(index.rank(), 0);
    index.insert_all(&documents[..40]).unwrap();
    assert!((30..=40).contains(&index.rank()));
    assert_eq!(count_inserts_until_refit(&mut index, &documents[40..]), 5);
    index.insert_all(&documents[45..4000]).unwrap();
    assert_eq!((index.rank(), index.drift()), (96, 0.0));
    assert!(count_inserts_until_refit(&mut index.clone(), &documents[4000..]) > 250);

    let off_topic_document = |id: usize| {
        (
            id.to_string(),
            ["zorb quux", "quux flim", "flim zorb"][id % 3].to_owned(),
        )
    };
    assert!(
        count_inserts_until_refit(
            &mut index,
            &Vec::from_iter((0..500).map(off_topic_document))
        ) < 40
    );

    let refit_position = documents
        .iter()
        .position(|(key, _)| index.remove(key) && index.drift() == 0.0);
    assert!((1330..1350).contains(&refit_position.unwrap()));
}

#[test]
fn refit_intervals_grow_geometrically_for_words_that_never_recur() {
    let base = Index::builder()
        .rank(8)
        .build(generate_documents(2, 20_000))
        .unwrap();
    let generators: [fn(&mut Rng) -> String; 2] = [
        |rng| {
            format!(
                "Order {} customer {} tracking {}",
                rng.u32(..),
                rng.u32(..),
                rng.u32(..)
            )
        },
        |rng| {
            format!(
                "s0w0 s0w1 {}",
                String::from_iter((0..12).map(|_| rng.lowercase()))
            )
        },
    ];
    for generate in generators {
        let (mut index, mut rng, mut refit_count) = (base.clone(), Rng::with_seed(1), 0);
        for id in 0..2000 {
            index.insert(id.to_string(), generate(&mut rng)).unwrap();
            refit_count += usize::from(index.drift() == 0.0);
        }
        assert!((1..=4).contains(&refit_count), "{refit_count}");
    }
}

#[test]
fn insert_keeps_stored_title() {
    let mut rng = Rng::with_seed(3);
    let documents = generate_documents(3, 400).into_iter();
    let mut documents =
        Vec::from_iter(documents.map(|(key, text)| (key, generate_text(&mut rng, 3), text)));
    documents[0].1 = "BufReader e-mail IT Café".into();
    let mut index = Index::builder().rank(8).build(&documents).unwrap();
    let mut expected = index.clone();
    for (key, title, _) in &documents[..40] {
        let text = format!("IT BufReader {} café", generate_text(&mut rng, 20));
        index.insert(key, &text).unwrap();
        expected.insert_all([(key, title, &text)]).unwrap();
        assert!(collect_answers(&index) == collect_answers(&expected));
        assert_eq!(index.insert_all([(key, title, &text)]).unwrap(), 0);
    }
    assert!(to_bytes(&index) == to_bytes(&expected));
    assert_eq!(
        keys(&index.query("mail").matches_only().top(5)),
        [&documents[0].0]
    );
    index.insert_all([(&documents[0].0, "untitled")]).unwrap();
    assert_eq!(index.query("mail").count(), 0);
}

#[test]
fn remove_all_counts_each_existing_key_once() {
    let documents = generate_documents(3, 600);
    for removed_count in [0, 10, 400, 600] {
        let mut index = Index::builder().rank(8).build(&documents).unwrap();
        let (removed, remaining) = documents.split_at(removed_count);
        let keys = removed.iter().chain(removed).map(|(key, _)| key.as_str());
        assert_eq!(index.remove_all(keys.chain(["absent"])), removed_count);
        assert!(index.keys().eq(remaining.iter().map(|(key, _)| key)));
        assert!(to_bytes(&index) == to_bytes(&Index::builder().rank(8).build(remaining).unwrap()));
    }
}

#[test]
fn sync_adds_replaces_and_removes_in_one_call() {
    let documents = generate_documents(3, 600);
    let mut index = Index::new(&documents[..500]).unwrap();
    let mut target = documents[20..510].to_vec();
    target[0].1.push_str(" zorb");
    assert_eq!(index.sync(&target).unwrap(), 20 + 10 + 1);
    assert_eq!(index.sync(&target).unwrap(), 0);
    assert!(index.len() == target.len() && target.iter().all(|(key, _)| index.contains(key)));
    assert_eq!(keys(&index.search("zorb", 5)), [&target[0].0]);
    assert_eq!(index.sync(&documents[..0]).unwrap(), target.len());
    assert!(to_bytes(&index) == to_bytes(&Index::default()));
}

#[test]
fn duplicate_key_is_reported_and_leaves_index_unchanged() {
    let batch = [("a", "tea"), ("b", "jam"), ("a", "rye")];
    let mut index = index_texts("ink pen");
    let before = to_bytes(&index);
    for error in [
        Index::new(batch).unwrap_err(),
        index.insert_all(batch).unwrap_err(),
    ] {
        assert!(error.to_string().contains("\"a\""));
        assert_matches!(error, Error::DuplicateKey { key } if key == "a");
    }
    assert!(to_bytes(&index) == before);
}

#[test]
fn out_of_range_rank_is_rejected() {
    for k in [0, usize::MAX] {
        let built = Index::builder().rank(k).build([("a", "tea")]);
        assert_matches!(built, Err(Error::InvalidRank { .. }));
    }
}

#[test]
fn update_cancelled_at_any_point_leaves_index_unchanged() {
    let remaining_reports = Arc::new(AtomicUsize::new(usize::MAX));
    let shared_remaining = remaining_reports.clone();
    let callback =
        move |_| match shared_remaining.try_update(Relaxed, Relaxed, |n| n.checked_sub(1)) {
            Ok(_) => ControlFlow::Continue(()),
            Err(_) => ControlFlow::Break(()),
        };
    let documents = generate_documents(4, 500);
    let mut index = Index::builder()
        .rank(5)
        .on_progress(callback)
        .build(&documents[..300])
        .unwrap();
    index.remove(&documents[1].0);

    type Update<'a> = &'a dyn Fn(&mut Index) -> lsi::Result<()>;
    let updates: [Update; 3] = [
        &|index| index.insert(&documents[0].0, "zorb s0w0"),
        &|index| index.insert_all(&documents[300..]).map(drop),
        &Index::refit,
    ];
    for update in updates {
        let state = |index: &Index| (to_bytes(&index.clone()), index.search("zorb s0w0 s1w0", 20));
        let before = state(&index);
        for report_count in 0.. {
            remaining_reports.store(report_count, Relaxed);
            let Err(error) = update(&mut index) else {
                assert!(report_count > 0);
                break;
            };
            assert_matches!(error, Error::Cancelled);
            assert!(state(&index) == before);
        }
    }
    assert_eq!(index.len(), 499);
}

#[test]
fn concurrent_searches_equal_sequential_search() {
    fn assert_send_sync<T: Send + Sync + 'static>() {}
    assert_send_sync::<(Index, IndexBuilder, Hits)>();

    let ((index, documents), queries) = (build_updated_index(5, 300), generate_queries(6, 50));
    let run_queries = |index: &Index| {
        let terms = index.nearest_terms("s0w0", 5).unwrap();
        let hits: Vec<_> = queries.iter().map(|query| index.search(query, 5)).collect();
        (terms, hits, index.related(&documents[0].0, 5).unwrap())
    };
    let expected = run_queries(&index.clone());
    thread::scope(|scope| {
        for _ in 0..8 {
            scope.spawn(|| assert!(run_queries(&index) == expected));
        }
    });
}

#[test]
fn equal_updates_give_equal_bytes_for_any_thread_count() {
    let build_bytes = || to_bytes(&build_updated_index(10, 3000).0);
    assert!(run_on_threads(1, build_bytes) == run_on_threads(3, build_bytes));
}

#[test]
fn pairs_keep_their_keys_when_save_renumbers_documents() {
    let documents = [
        ("a", "ink"),
        ("b", "pen"),
        ("c", "nib cap"),
        ("d", "nib cap"),
    ];
    let mut index = Index::builder().auto_refit(false).build(documents).unwrap();
    index.remove("a");
    let pairs = index.all_pairs();
    index.write_to(std::io::sink()).unwrap();
    assert_eq!(pairs.groups(0.9).unwrap(), [["c", "d"]]);
}

#[test]
fn removing_most_documents_equals_building_the_rest() {
    let (mut index, documents) = (Index::default(), generate_documents(9, 1200));
    index.insert_all(&documents[..1100]).unwrap();
    index.insert_all(&documents[1100..]).unwrap();
    index.remove(&documents[1].0);
    let rest = Vec::from_iter(documents.iter().step_by(4));
    let removed = documents.iter().filter(|document| !rest.contains(document));
    assert_eq!(index.remove_all(removed.map(|(key, _)| key)), 899);
    let [actual, expected] = [index, Index::new(rest).unwrap()].map(|index| {
        let mut bytes = Vec::new();
        index.write_to(&mut bytes).map(|()| bytes).unwrap()
    });
    assert!(actual == expected);
}
