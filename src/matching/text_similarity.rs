//! The similarity of two texts, with no collection to learn weights from.

use std::{
    collections::{BTreeMap, BTreeSet},
    sync::LazyLock,
};

use super::{
    hash::{combine_hashes, hash_word},
    params::*,
    tokens::{TokenKind, TokenList},
};
use crate::tokenizer::{Language, Tokenizer, detect_function_words};

/// How alike two texts are, from 0 to 1, with no collection.
///
/// Only equal bags of words score 1, whatever their case, accents and punctuation. A text with no
/// word scores 0. It works in any script, and knows spelling but not meaning.
///
/// The score is a weighted Dice coefficient. A word is the bigrams and trigrams of its stem, which
/// together weigh √(its count). A number counts double and only if it is equal, and a stop word
/// counts a sixteenth: an English one, or one of a language from which the texts have three. With
/// more texts at hand, a [`Matcher`](crate::Matcher) or an
/// [`Index`](crate::Index) also knows which words are rare.
///
/// ```
/// assert_eq!(lsi::compare_texts("Green tea, please", "please: green TEA"), 1.0);
/// assert!(lsi::compare_texts("accommodation", "acommodation") > 0.8);
/// assert!(lsi::compare_texts("The cat is on the mat", "The price is on the rise") < 0.2);
/// ```
#[must_use]
pub fn compare_texts(a: &str, b: &str) -> f64 {
    let mut lists = [TokenList::default(), TokenList::default()];
    for (list, text) in lists.iter_mut().zip([a, b]) {
        list.tokenize(text, usize::MAX);
    }
    let bags = lists.each_ref().map(|list| {
        let mut bag = foldhash::HashMap::default();
        for token in &list.tokens {
            let key = (token.hash, list.get_text(token));
            bag.entry(key).or_insert((token.kind, 0u32)).1 += 1;
        }
        BTreeMap::from_iter(bag)
    });
    // A sum of hashes is independent of the order of the words.
    let [left_words, right_words] = lists.each_ref().map(|list| {
        let hash_token =
            |token| combine_hashes(hash_word(list.get_text(token).as_bytes()), token.hash);
        let hash_tokens = |word| <[_]>::iter(word).map(hash_token).fold(0, combine_hashes);
        let word_hashes = list.iter_words().map(hash_tokens);
        word_hashes.fold(0, u64::wrapping_add)
    });
    if bags.iter().any(BTreeMap::is_empty) {
        return 0.0;
    } else if left_words == right_words {
        return 1.0;
    }
    let words = BTreeSet::from_iter(bags.iter().flat_map(|bag| bag.keys().map(|key| key.1)));
    let is_function_word = detect_function_words(words.into_iter());
    let [left, right] = bags.map(|bag| weigh_features(bag, &is_function_word));
    let get_shared = |(feature, weight): (_, &f64)| Some(weight.min(*right.get(feature)?));
    let shared: f64 = left.iter().filter_map(get_shared).sum();
    let total = left.values().sum::<f64>() + right.values().sum::<f64>();
    // An empty sum is −0.
    (2.0 * shared.abs() / total).min(MAX_UNEQUAL_SIMILARITY)
}

/// From each token's hash and text, with its kind and count, to the weight of each feature.
fn weigh_features(
    bag: BTreeMap<(u64, &str), (TokenKind, u32)>,
    is_function_word: impl Fn(&str) -> bool,
) -> BTreeMap<u64, f64> {
    static ENGLISH: LazyLock<Tokenizer> =
        LazyLock::new(|| Tokenizer::default().for_stem_classes(Some(Language::English)));
    let mut features = BTreeMap::new();
    for ((hash, word), (kind, count)) in bag {
        let mut add = |feature, weight: f64| {
            *features.entry(feature).or_default() += weight * f64::from(count).sqrt()
        };
        match (
            kind,
            ENGLISH
                .stem_content_word(word)
                .filter(|_| !is_function_word(word)),
        ) {
            (TokenKind::Digits, _) => add(hash, NUMBER_WEIGHT),
            (_, None) => add(hash, STOP_WORD_WEIGHT),
            (TokenKind::Letters, Some(stem)) => {
                let letters = Vec::from_iter(format!(" {stem} ").chars().map(u64::from));
                let ngrams = letters.windows(2).chain(letters.windows(3));
                let weight = 1.0 / ngrams.clone().count() as f64;
                ngrams.for_each(|ngram| add(ngram.iter().copied().fold(0, combine_hashes), weight));
            }
            // Half for the character, and half for its bigram.
            (TokenKind::Unspaced, _) => [hash, hash_word(word.as_bytes())]
                .into_iter()
                .for_each(|feature| add(feature, 0.5)),
            _ => add(hash, 1.0),
        }
    }
    features
}
