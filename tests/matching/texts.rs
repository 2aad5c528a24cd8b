//! `compare_texts`.

use lsi::compare_texts;

use crate::generate_words;

#[test]
fn only_equal_bags_of_words_score_one() {
    assert_eq!(compare_texts("Crème, the tea", "TEA the creme!"), 1.0);
    for [a, b] in [
        ["tea", "teas"],
        ["tea tea", "tea"],
        ["safe", "not safe"],
        ["vitamin A", "vitamin D"],
        ["C++", "C"],
    ] {
        assert!((0.1..1.0).contains(&compare_texts(a, b)), "{a}");
    }
    assert_eq!([compare_texts("", ""), compare_texts("?", "tea")], [0.0; 2]);
}

#[test]
fn spelling_counts_in_any_script() {
    for [text, near, far] in [
        ["accommodation", "acommodation", "transportation"],
        [
            "The cat is on the mat",
            "A cat sat on a mat",
            "The price is on the rise",
        ],
        [
            "Москва большой город",
            "Москва — большие города",
            "Сегодня идёт дождь",
        ],
        ["我喜欢喝绿茶", "我很喜欢绿茶", "明天可能下雨"],
    ] {
        assert!(
            compare_texts(text, near) > 0.6 && compare_texts(text, far) < 0.35,
            "{text}"
        );
    }
}

#[test]
fn score_is_symmetric() {
    let rng = &mut fastrand::Rng::with_seed(1);
    for word_count in 1..60 {
        let [a, b] = [word_count, 20].map(|count| generate_words(rng, count).join(" "));
        assert_eq!(compare_texts(&a, &b), compare_texts(&b, &a));
    }
}

#[test]
fn stop_words_of_other_languages_are_discounted() {
    for (a, b) in [
        ("der Hund und die Katze", "der Preis und die Steuer"),
        ("le chien et la souris", "le prix et la taxe"),
    ] {
        assert!(lsi::compare_texts(a, b) < 0.25, "{a}");
    }
}
