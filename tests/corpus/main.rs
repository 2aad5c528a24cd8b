//! `Corpus` and `Vocabulary`, through their public methods.

#[path = "../common/mod.rs"]
mod common;
mod cosines;
mod counting;
mod files;
mod for_lsi;
mod pruning;

/// Generates `text_count` texts of up to `max_word_count` words, with skewed frequencies and some
/// long or non-ASCII words.
fn generate_texts(seed: u64, text_count: usize, max_word_count: usize) -> Vec<String> {
    let mut rng = fastrand::Rng::with_seed(seed);
    let prefixes = ["w", "W", "é", "twelve_bytes", "longer_than_sixteen_bytes"];
    let mut generate_text = |_| {
        let word_count = rng.usize(..=max_word_count);
        let mut generate_word = |_| {
            let bits = rng.u32(..14);
            format!("{}{} ", rng.choice(prefixes).unwrap(), rng.u32(..1 << bits))
        };
        (0..word_count).map(&mut generate_word).collect()
    };
    (0..text_count).map(&mut generate_text).collect()
}
