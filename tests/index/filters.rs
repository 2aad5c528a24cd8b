//! A filter is a boundary: what a query reports depends only on the documents that pass it.

use lsi::Index;

use crate::keys;

const VISIBLE: [(&str, &str); 5] = [
    ("ana/1", "the garden needs water"),
    ("ana/2", "a grant for the school"),
    ("ana/3", "the grant was late"),
    ("ana/4", "a grand piano"),
    ("ana/5", "notes on leukemia"),
];

const HIDDEN: [&str; 6] = [
    "lymphoma and leukemic cells",
    "grand hotel, grand tour",
    "grand prix",
    "grand canyon gardening",
    "don't tell O'Brien about zorb-quux or secret_token",
    "waterproof XR200 microscope, zip tie, colour",
];

fn build_shared_index() -> Index {
    let mut index = Index::new(VISIBLE).unwrap();
    for (id, text) in HIDDEN.iter().enumerate() {
        index.insert(format!("ben/{id}"), text).unwrap();
    }
    index
}

#[test]
fn filtered_query_reports_what_a_separate_index_would() {
    let (mut shared, separate) = (build_shared_index(), Index::new(VISIBLE).unwrap());
    let texts = "lymphona lymphoma lymph leukemic granx grand dont obrien zorb-quux secret_token \
                 secret_to proof waterproof XR200 mikrosc ziptie color gardening hotl";
    for _ in 0..2 {
        for (text, is_prefix) in texts.split(' ').flat_map(|t| [(t, false), (t, true)]) {
            let [actual, expected] = [&shared, &separate].map(|index| {
                let query = index.query(text).filter(|key| key.starts_with("ana/"));
                let query = if is_prefix { query.prefix() } else { query };
                query.matches_only().top(10)
            });
            assert_eq!(actual.corrections(), expected.corrections(), "{text}");
            assert_eq!(actual.unknown_words(), expected.unknown_words(), "{text}");
            assert_eq!(keys(&actual).len(), keys(&expected).len(), "{text}");
        }
        shared.refit().unwrap();
    }
}

#[test]
fn excluded_word_is_neither_a_correction_nor_highlighted() {
    let index = build_shared_index();
    assert_eq!(index.search("lymphona", 1).corrections()[0].1, "lymphoma");
    let query = index
        .query("lymphona")
        .filter(|key| key.starts_with("ana/"));
    assert!(query.top(1).is_empty() && query.top(1).corrections().is_empty());
    assert!(query.highlights("lymphoma").is_empty());

    let required = index.query("").require("lymphoma");
    let hits = required.filter(|key| key.starts_with("ana/")).top(1);
    assert_eq!(hits.unknown_words(), ["lymphoma"]);
}

#[test]
fn explanation_and_respelling_ignore_excluded_words() {
    let mut index = build_shared_index();
    index.insert("ana/6", "flavors of tea").unwrap();
    index.insert("ben/9", "flavor").unwrap();
    let query = |text| index.query(text).filter(|key| key.starts_with("ana/"));
    let contributions = query("garden lymphoma").explain("ana/1").unwrap();
    assert!(contributions.iter().map(|c| &c.word).eq(["garden"]));
    let hits = query("flavour").top(1);
    index.remove("ben/9");
    index.refit().unwrap();
    let query = index.query("flavour").filter(|key| key.starts_with("ana/"));
    assert_eq!(hits.unknown_words(), query.top(1).unknown_words());
}

#[test]
fn prefix_does_not_make_a_stop_word_required() {
    let index = Index::new([("a", "green tea"), ("b", "theory")]).unwrap();
    let hits = index.query("green the").all_words().prefix().top(5);
    assert_eq!(keys(&hits), ["a"]);
}

#[test]
fn identifier_that_only_excluded_documents_contain_is_split_as_an_unknown_one() {
    let visible = [("ana/1", "a secret"), ("ana/2", "a token, XR and 200")];
    let separate = Index::new(visible).unwrap();
    let mut shared = separate.clone();
    let hidden = [("ben/1", "secret_token XR200 garden"), ("ben/2", "token")];
    shared.insert_all(hidden).unwrap();
    for text in ["secret_token", "secretToken", "XR200", "XR300", "garden200"] {
        let [actual, expected] = [&shared, &separate].map(|index| {
            let query = index.query(text).filter(|key| key.starts_with("ana/"));
            query.count()
        });
        assert_eq!(actual, expected, "{text}");
    }
}
