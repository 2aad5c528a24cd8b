//! Sentence segmentation: Unicode's rules (UAX #29), corrected for abbreviations, ordinals, line
//! wrapping, and text without punctuation.

use std::mem;

use lsi::Tokenizer;
use unicode_segmentation::UnicodeSegmentation;

/// The wrap width in characters is assumed to be in this range. Longer lines are paragraphs.
const MIN_WRAP_WIDTH: usize = 40;
const MAX_WRAP_WIDTH: usize = 160;
/// A sentence of more characters is split at spaces, which is how Thai separates sentences.
const MAX_SENTENCE_LEN: usize = 1000;
const MAX_UNPUNCTUATED_LEN: usize = 300;
/// The minimum number of characters in each fragment of such a sentence, except the last.
const MIN_FRAGMENT_LEN: usize = 120;
/// These precede a name, so they never end a sentence.
const TITLES: &[&str] = &["Dr", "Mr", "Mrs", "Ms", "Prof", "Sra", "Mme"];
/// Frequent abbreviations that have no distinctive form.
const ABBREVIATIONS: &[&str] = &[
    "al", "approx", "ca", "Capt", "Co", "Corp", "etc", "evtl", "Gen", "Gov", "Inc", "inkl", "Mio",
    "Rep", "Rev", "Sen", "Sept", "sog", "usw",
];

/// Returns the sentences of `text`, with single spaces. `tokenizer` has its language's stop words.
pub fn split_sentences(text: &str, tokenizer: &Tokenizer) -> Vec<String> {
    let mut sentences = Vec::new();
    for paragraph in unwrap_lines(text) {
        let (mut segments, mut sentence) =
            (paragraph.split_sentence_bounds().peekable(), String::new());
        while let Some(segment) = segments.next() {
            sentence += segment;
            if (segments.peek()).is_none_or(|next| is_boundary(&sentence, next, tokenizer)) {
                sentences.extend(split_long_sentence(mem::take(&mut sentence).trim_end()));
            }
        }
    }
    sentences.retain(|sentence| sentence.contains(char::is_alphanumeric));
    sentences
}

/// Joins wrapped lines into paragraphs. A heading or a list item is a paragraph of its own.
fn unwrap_lines(text: &str) -> Vec<String> {
    let normalize_spaces = |line: &str| Vec::from_iter(line.split_whitespace()).join(" ");
    let lines = Vec::from_iter(text.lines().map(normalize_spaces));
    let mut widths = Vec::from_iter(lines.iter().map(|line| line.chars().count()));
    widths.retain(|&width| width > 0);
    widths.sort_unstable();
    // The upper quartile ignores both headings and a few lines that cannot be wrapped.
    let wrap_width =
        (widths.get(widths.len() * 3 / 4)).map_or(0, |&width| width.max(MIN_WRAP_WIDTH));

    let (mut paragraphs, mut paragraph) = (Vec::new(), String::new());
    for (index, line) in lines.iter().enumerate() {
        paragraph += line;
        if (lines.get(index + 1)).is_some_and(|next| is_wrapped(line, next, wrap_width)) {
            paragraph.push(' ');
        } else {
            paragraphs.push(mem::take(&mut paragraph));
        }
    }
    paragraphs
}

/// Whether `next` continues `line`: it starts in lowercase, or its first word would not have fitted.
fn is_wrapped(line: &str, next: &str, wrap_width: usize) -> bool {
    let (width, next_word) = (line.chars().count(), next.split(' ').next().unwrap_or(next));
    let is_markup = line.starts_with("# ")
        || line.starts_with("##")
        || next_word.chars().all(|c| "#*-=•".contains(c));
    // In a script without spaces, a line can break before any character.
    let next_width = (next_word.split_word_bounds().next()).map_or(0, |word| word.chars().count());
    let is_full = wrap_width <= MAX_WRAP_WIDTH && 5 * (width + 1 + next_width) > 4 * wrap_width;
    (1..=MAX_WRAP_WIDTH).contains(&width)
        && !next.is_empty()
        && !is_markup
        && (is_full || next.starts_with(char::is_lowercase))
}

/// Whether Unicode's boundary between `sentence` and `next` ends a sentence. After an abbreviation
/// or an ordinal, it does only if a stop word follows, as that is not capitalized otherwise.
fn is_boundary(sentence: &str, next: &str, tokenizer: &Tokenizer) -> bool {
    let Some(sentence) = sentence.trim_end().strip_suffix('.') else {
        return true;
    };
    let mut words = sentence.rsplit([' ', '(', '[', '"', '“', '„', '«']);
    let (word, previous_word) = (words.next().unwrap_or_default(), words.next());
    let next_word = next.split([' ', ',']).next().unwrap_or_default();
    let is_stop_word = |word: &str| {
        word.chars().all(char::is_alphabetic) && tokenizer.tokenize(&word.to_lowercase()).is_empty()
    };

    let is_number = (1..=3).contains(&word.len()) && word.bytes().all(|b| b.is_ascii_digit());
    let is_list_marker = is_number && previous_word.is_none();
    let is_ordinal =
        is_number && previous_word.is_some_and(|word| word.ends_with(',') || is_stop_word(word));
    // As in "Jan. 5" and "Fig. 3".
    let is_number_prefix = word.chars().count() <= 3
        && word.starts_with(char::is_uppercase)
        && next_word.starts_with(char::is_numeric);
    let is_ambiguous = is_ordinal || is_number_prefix || is_abbreviation(word);
    !is_list_marker && !TITLES.contains(&word) && (!is_ambiguous || is_stop_word(next_word))
}

/// Whether `word`, without its final period, is listed, consists of initials, or has no vowel.
fn is_abbreviation(word: &str) -> bool {
    let is_initial = |part: &str| {
        part.parse()
            .is_ok_and(|c: char| c.is_lowercase() || c.is_uppercase())
    };
    let is_consonant = |c: char| c.is_ascii_alphabetic() && !"aeiouyAEIOUY".contains(c);
    ABBREVIATIONS.contains(&word)
        || word.split('.').all(is_initial)
        || word.chars().all(is_consonant) && word.ends_with(char::is_lowercase)
}

/// Returns `sentence`, or its fragments if it exceeds the maximum length.
fn split_long_sentence(sentence: &str) -> Vec<String> {
    let last_token = sentence.split_word_bounds().next_back().unwrap_or_default();
    let max_len = match last_token.contains(char::is_alphanumeric) {
        true => MAX_UNPUNCTUATED_LEN,
        false => MAX_SENTENCE_LEN,
    };
    if sentence.chars().count() <= max_len {
        return vec![sentence.to_owned()];
    }
    let (mut fragments, mut fragment, mut len) = (Vec::new(), String::new(), 0);
    for token in sentence.split_word_bounds() {
        if len >= MAX_UNPUNCTUATED_LEN || len >= MIN_FRAGMENT_LEN && token == " " {
            fragments.push(mem::take(&mut fragment));
            len = 0;
        }
        if len > 0 || token != " " {
            fragment += token;
            len += token.chars().count();
        }
    }
    fragments.push(fragment);
    fragments
}
