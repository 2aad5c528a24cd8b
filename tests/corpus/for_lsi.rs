//! `Corpus::for_lsi`, spellings and keywords.

use std::{cmp::Reverse, collections::BTreeMap};

use lsi::{Corpus, Error, Language, Lsi, Tokenizer, Weighting, stream::Stream};

use crate::common::{assert_close, generate_zipf_texts, run_on_threads, to_bytes};

fn list_words(corpus: &Corpus) -> Vec<String> {
    Vec::from_iter((0..corpus.vocabulary().len()).map(|id| corpus.word(id).unwrap()))
}

#[test]
fn language_is_detected() {
    let cases = [
        (
            ["The houses of the town", "A house is in the town"],
            "house town",
        ),
        (
            ["Les maisons de la ville", "La maison est dans la ville"],
            "maison ville",
        ),
        (
            ["Дома в городе и the house", "Это не дом, а город"],
            "house город дом это",
        ),
        (["绿茶", "红茶"], "红茶 绿茶"),
        (["Ο δρόμος", "δρόμος"], "δρόμος"),
    ];
    for (texts, expected) in cases {
        assert_eq!(
            list_words(&Corpus::for_lsi(texts).unwrap()).join(" "),
            expected
        );
    }
}

#[test]
fn pruning_never_removes_every_term() {
    let distinct = Vec::from_iter((0..500).map(|i| format!("name{i}")));
    let equal = vec!["green tea".to_owned(); 500];
    let stop_words = vec!["to be or not to be".to_owned(), "it is".to_owned()];
    for (texts, term_count) in [(distinct, 500), (equal, 2), (stop_words, 6)] {
        let corpus = Corpus::for_lsi(&texts).unwrap();
        assert_eq!(corpus.vocabulary().len(), term_count);
        assert_eq!(Lsi::fit(corpus.matrix(), 1).unwrap().rank(), 1);
    }
    assert!(Corpus::for_lsi(["", " "]).unwrap().vocabulary().is_empty());
    assert_eq!(Corpus::for_lsi([""; 0]).unwrap().matrix().documents(), 0);
}

#[test]
fn hapaxes_are_pruned_unless_overridden() {
    let mut texts = Vec::from_iter(generate_zipf_texts(1, 2000, (0..300).map(|_| 20)));
    texts[0] += "zebras zebra zebras okapi";
    let corpus = Corpus::for_lsi(&texts).unwrap();
    assert!(corpus.term_id("okapi").is_err());
    assert_eq!(corpus.keywords(0, 1).unwrap()[0].0, "zebras");
    let keywords = corpus.text_keywords("okapis, okapis and tapirs, a tapir, a gnu, tapirs", 9);
    assert_eq!(
        Vec::from_iter(keywords.iter().map(|entry| &entry.0)),
        ["tapirs", "okapis"]
    );

    let builder = Corpus::builder().for_lsi().min_documents(1);
    assert!(builder.build(&texts).unwrap().term_id("okapi").is_ok());
}

#[test]
fn stop_words_of_a_minority_language_are_dropped() {
    let mut texts = vec!["The dog and the cat are in the kitchen of the old house"; 20];
    texts.extend(["Der Hund und die Katze sind in der Küche und nicht auf dem Dach"; 3]);
    let words = list_words(&Corpus::for_lsi(texts).unwrap());
    assert_eq!(
        words.join(" "),
        "cat dach dog house hund katze kitchen küche old"
    );
}

#[test]
fn options_override_in_any_order() {
    let (texts, tokenizer) = (
        ["The cats", "the dogs"],
        Tokenizer::default().fold_accents(),
    );
    let set_options = |builder: lsi::corpus::CorpusBuilder| {
        builder
            .tokenizer(tokenizer.clone())
            .weighting(Weighting::Binary)
    };
    let before = set_options(Corpus::builder())
        .for_lsi()
        .build(texts)
        .unwrap();
    let after = set_options(Corpus::builder().for_lsi())
        .build(texts)
        .unwrap();
    assert_eq!(list_words(&before), ["cats", "dogs", "the"]);
    assert_eq!(before.matrix(), after.matrix());
}

#[test]
fn stream_needs_a_tokenizer() {
    let read_texts = || ["cats", "dogs"].map(Ok::<_, std::io::Error>);
    let options = Corpus::builder().for_lsi();
    let result = Stream::new(1).text(options.clone()).count(read_texts());
    assert!(matches!(result, Err(Error::InvalidArgument { .. })));
    let options = options.tokenizer(Tokenizer::for_language(Language::English));
    let counts = Stream::new(1).text(options).count(read_texts()).unwrap();
    assert!(counts.vocabulary().iter().eq(["cat", "dog"]));
}

#[test]
fn weights_match_power_idf_formula() {
    let corpus = Corpus::for_lsi(["tea tea bread", "tea"]).unwrap();
    let bread = 2f64.ln() * 6f64.ln().powf(1.25);
    let tea = 3f64.ln() * 4f64.ln().powf(1.25);
    let keywords = corpus.keywords(0, 5).unwrap();
    assert_eq!([&keywords[0].0, &keywords[1].0], ["tea", "bread"]);
    assert_close(keywords[0].1, tea / tea.hypot(bread), 1e-12);
    assert_eq!(
        corpus.text_keywords("Bread, tea and teas, zorb", 5),
        keywords
    );
    assert!(matches!(
        corpus.keywords(2, 5),
        Err(Error::OutOfRange { .. })
    ));
}

#[test]
fn keywords_of_counts_discount_frequent_words() {
    let corpus = Corpus::new((0..50).map(|i| format!("the word{i} and the rest"))).unwrap();
    assert_eq!(corpus.keywords(7, 1).unwrap()[0].0, "word7");
}

#[test]
fn word_is_most_frequent_spelling_for_any_thread_count() {
    let mut rng = fastrand::Rng::with_seed(1);
    let stems = ["walk", "Jump", "telecommunicationsconnect", "é-paint"];
    let mut generate_word = |_| {
        let (stem, suffix) = (rng.choice(stems), rng.choice(["", "s", "ed", "ing"]));
        let separator = rng.choice([" ", ", ", "—"]);
        [stem, suffix, separator].map(Option::unwrap).concat()
    };
    for text_count in [1, 3, 10, 30, 3000] {
        let generate_text = |_| String::from_iter((0..20).map(&mut generate_word));
        let texts = Vec::from_iter((0..text_count).map(generate_text));
        let tokenizer = Tokenizer::for_language(Language::English);
        let builder = Corpus::builder().tokenizer(tokenizer.clone());
        let [corpus, parallel] =
            [1, 3].map(|n| run_on_threads(n, || builder.build(&texts).unwrap()));
        let bytes = to_bytes(&corpus);
        assert_eq!(bytes, to_bytes(&parallel));

        let mut counts = BTreeMap::<String, usize>::new();
        for word in Tokenizer::default().tokenize(&texts.join(" ")) {
            *counts.entry(word).or_default() += 1;
        }
        let expected = Vec::from_iter(corpus.vocabulary().iter().map(|term| {
            let words = counts
                .iter()
                .filter(|(word, _)| tokenizer.tokenize(word) == [term]);
            words
                .min_by_key(|&(word, count)| (Reverse(count), word.len()))
                .unwrap()
                .0
                .clone()
        }));
        assert_eq!(
            list_words(&Corpus::read_from(&bytes[..]).unwrap()),
            expected
        );
        assert_eq!(corpus.word(expected.len()), None);
    }
}

#[test]
fn phrase_is_spelled_word_by_word() {
    let tokenizer = Tokenizer::for_language(Language::English).phrases(["will of the people"]);
    let builder = Corpus::builder().tokenizer(tokenizer);
    let corpus = builder.build(["Will of the peoples, willing"]).unwrap();
    assert_eq!(list_words(&corpus), ["willing", "will of the peoples"]);
}
