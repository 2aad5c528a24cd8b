//! Checks the scanner, the caches and the fast paths against a reference implementation.

use unicode_segmentation::UnicodeSegmentation;

use super::{
    Language, Tokenizer,
    normalize::{CharClass, classify_char},
    split::{split_window, try_split},
};

/// Returns the terms of `text` without the scanner, windows or caches.
fn tokenize_reference(tokenizer: &Tokenizer, text: &str) -> Vec<String> {
    let (rules, mut terms) = (&tokenizer.rules, Vec::new());
    rules.split_text(text, &mut String::new(), |word| {
        if let (term, false) = rules.analyze_word(word) {
            terms.push(term.into_owned());
        }
    });
    terms
}

fn generate_mixed_text(rng: &mut fastrand::Rng, len: usize) -> String {
    let edge_cases: Vec<char> =
        "aaisIZ19__..,,::;''\"\"   --&+#(<=\n\r\0éßİıΣ’·．，。\u{a0}\u{ad}\u{200d}\u{301}\
        \u{307}\u{338}\u{93f}\u{ff9e}אב״茶バーข\u{e49}ำ٣½²´ـﬁ한\u{1161}🇫🙂🏽𝐀葉、ㄅ"
            .chars()
            .collect();
    let sample_char = |_| match rng.u8(..20) {
        0 => rng.char('\0'..'\u{3400}'),
        _ => *rng.choice(&edge_cases).unwrap(),
    };
    (0..len).map(sample_char).collect()
}

#[test]
fn scanner_matches_reference_on_mixed_text() {
    let tokenizers = [
        Tokenizer::default(),
        Tokenizer::for_language(Language::English).fold_accents(),
        Tokenizer::for_language(Language::Turkish),
        Tokenizer::for_language(Language::French).fold_accents(),
        Tokenizer::default().split_compounds(),
        Tokenizer::for_surface_forms().clone(),
    ]
    .map(|tokenizer| tokenizer.map_options(|options| options.stop_letters.clear()));
    let mut rng = fastrand::Rng::with_seed(2);
    for iteration in 0..30_000 {
        let len = if iteration < 6 {
            50_000
        } else {
            rng.usize(..60)
        };
        let text = generate_mixed_text(&mut rng, len);
        let tokenizer = &tokenizers[iteration % tokenizers.len()];
        let expected = tokenize_reference(tokenizer, &text);
        assert_eq!(tokenizer.tokenize(&text), expected, "{text:?}");
    }
}

#[test]
fn stop_letter_resolution_changes_no_other_term() {
    let mut rng = fastrand::Rng::with_seed(5);
    for language in [Language::English, Language::French, Language::Turkish] {
        let (tokenizer, mut label_count) = (Tokenizer::for_language(language), 0);
        for iteration in 0..3_000 {
            let text = generate_mixed_text(&mut rng, if iteration == 0 { 50_000 } else { 30 });
            let expected = tokenize_reference(&tokenizer, &text);
            let mut terms = [tokenizer.tokenize(&text), expected];
            label_count += terms[0].len() - terms[1].len();
            for terms in &mut terms {
                terms.retain(|term| !tokenizer.rules.options.stop_letters.contains(term));
            }
            assert_eq!(terms[0], terms[1], "{text:?}");
        }
        assert!(label_count > 0 || language == Language::Turkish);
    }
}

#[test]
fn window_splits_preserve_words() {
    let (tokenizer, mut rng) = (Tokenizer::default(), fastrand::Rng::with_seed(4));
    let (mut split_count, mut overlap_count) = (0, 0);
    for _ in 0..50_000 {
        let text = generate_mixed_text(&mut rng, 9);
        let expected = tokenize_reference(&tokenizer, &text);
        let positions = text.char_indices();
        for (a, b) in positions.filter_map(|(offset, c)| try_split(&text, offset, c)) {
            let parts = [a, b].map(|part| tokenize_reference(&tokenizer, part));
            assert_eq!(parts.concat(), expected, "{a:?} {b:?}");
            split_count += 1;
            overlap_count += usize::from(a.len() + b.len() > text.len());
        }
    }
    assert!(split_count > 50_000, "{split_count}");
    assert!(overlap_count > 50, "{overlap_count}");
}

#[test]
fn text_without_spaces_is_split_into_windows_unless_it_is_one_word() {
    let tokenizer = Tokenizer::default();
    for (unit, is_one_word) in [
        ("茶葉", false),
        ("ข้าวผัด", false),
        ("ab,", false),
        ("чай，", false),
        ("🙂", false),
        ("é", true),
        ("a.b", true),
    ] {
        let text = unit.repeat(30_000);
        let (window, _) = split_window(&text, &Default::default());
        assert_eq!(window == text, is_one_word, "{unit}");
        let expected = tokenize_reference(&tokenizer, &text);
        assert_eq!(tokenizer.tokenize(&text), expected);
    }
}

#[test]
fn phrases_and_ngrams_span_window_boundaries() {
    let words: Vec<_> = (0..150_000).map(|n| format!("{n:x}")).collect();
    let text = String::from_iter(words.iter().map(|word| format!("{word} the one piece ")));
    let tokenizer = Tokenizer::default()
        .stop_words(["the"])
        .phrases(["one piece"]);
    let terms: Vec<_> = words.iter().flat_map(|word| [word, "one piece"]).collect();
    let pairs: Vec<_> = terms.windows(2).map(|pair| pair.join(" ")).collect();
    assert!(tokenizer.word_ngrams(2..=2).unwrap().tokenize(&text) == pairs);
}

#[test]
fn joining_characters_and_marks_have_no_word_boundary() {
    for c in '\0'..=char::MAX {
        if matches!(classify_char(c), CharClass::Joining | CharClass::Mark) {
            let text = format!("a{c}{c}1{c}א");
            assert_eq!(text.split_word_bounds().count(), 1, "{c:?}");
        }
    }
}

#[test]
fn every_stemmer_returns_nonempty_stems() {
    let mut rng = fastrand::Rng::with_seed(3);
    for &language in Language::ALL {
        let tokenizer = Tokenizer::for_language(language);
        let mut letters = Vec::from_iter(language.stop_words().flat_map(str::chars).take(400));
        letters.extend("aeiy'é茶𝐀աեиаकिाאיىا".chars());
        for _ in 0..2_000 {
            let word_len = rng.usize(1..9);
            let word = String::from_iter((0..word_len).map(|_| rng.choice(&letters).unwrap()));
            let stem = tokenizer.rules.stemmer.stem_word(&word);
            assert!(!stem.is_empty(), "{language:?} {word:?}");
        }
    }
}

#[test]
fn every_language_round_trips() {
    use crate::format::{self, FileKind};

    for &language in Language::ALL {
        let (tokenizer, mut bytes) = (Tokenizer::for_language(language), Vec::new());
        format::write_to(&mut bytes, FileKind::Corpus, &tokenizer).unwrap();
        let loaded: Tokenizer = format::read_from(&mut &bytes[..], FileKind::Corpus).unwrap();
        assert_eq!(loaded, tokenizer);
    }
}

#[test]
fn languages_without_stop_list_match_documentation() {
    let languages = Language::ALL
        .iter()
        .filter(|language| language.stop_words().next().is_none());
    let codes: Vec<_> = languages.map(|language| language.code()).collect();
    assert_eq!(codes.join(" "), "hy cs eo et hi ga lt fa pl sr uk yi");
}

#[test]
fn compound_parts_contain_no_space() {
    let tokenizer = Tokenizer::default().split_compounds();
    let mut rng = fastrand::Rng::with_seed(6);
    assert_eq!(tokenizer.tokenize("10² m²"), ["10", "2", "m", "2", "m2"]);
    let terms = tokenizer.tokenize(&generate_mixed_text(&mut rng, 50_000));
    assert_eq!(terms.iter().find(|term| term.contains(' ')), None);
}

#[test]
fn normalized_text_is_composed_for_every_decomposed_character() {
    use icu_normalizer::{ComposingNormalizer, DecomposingNormalizer};

    let mut normalized = String::new();
    for c in '\u{80}'..='\u{2ffff}' {
        let decomposed =
            String::from_iter(DecomposingNormalizer::new_nfd().normalize_iter([c].into_iter()));
        super::normalize_text(&decomposed, false, &mut normalized);
        assert!(
            ComposingNormalizer::new_nfc().is_normalized(&normalized),
            "{c:?}"
        );
    }
}
