//! Splits a long text into windows that can be tokenized independently, even if it has no spaces,
//! and windows into `compounds` or words. Words end at the boundaries of UAX #29 (Unicode Text
//! Segmentation), and are overlapping character bigrams in scripts without spaces.

mod compounds;

pub(super) use compounds::{OPERATOR_BYTES, split_compounds};
pub(crate) use compounds::{
    SUBWORD_MARKER, TokenRole, is_operator_char, is_separator, is_short_acronym, is_symbol,
};
use unicode_segmentation::UnicodeSegmentation;

use super::{
    CharClass, SplitMode, TokenizerOptions, classify_char, fold_to_single_char, is_mark,
    is_word_extender,
};

/// A window's buffers stay in the CPU cache, and cancellation is checked between windows.
const MIN_WINDOW_BYTES: usize = 1 << 14;

/// Returns the first window of `text` and the rest. Their words, concatenated, are those of `text`.
pub(crate) fn split_window<'a>(text: &'a str, options: &TokenizerOptions) -> (&'a str, &'a str) {
    let mut min_len = MIN_WINDOW_BYTES;
    while min_len < text.len() {
        let start = text.floor_char_boundary(min_len);
        let (tail, split_at) = (&text[start..], |offset| text.split_at(start + offset));
        if let Some(separator) = options.separator {
            return split_at(tail.find(separator).unwrap_or(tail.len()));
        }
        if options.split_mode != SplitMode::Words {
            return split_at(tail.find(is_separator).unwrap_or(tail.len()));
        }
        let mut candidates = tail.char_indices().take(min_len / 64);
        if let Some(parts) = candidates.find_map(|(offset, c)| try_split(text, start + offset, c)) {
            return parts;
        }
        // Doubling the offset skips a very long word without examining all of it.
        min_len = min_len.saturating_mul(2);
    }
    (text, "")
}

/// Splits `text` before the character `c` at byte `offset`, unless that would change a word.
pub(crate) fn try_split(text: &str, offset: usize, c: char) -> Option<(&str, &str)> {
    let (before, after) = text.split_at(offset);
    if c.is_ascii() && !c.is_ascii_alphanumeric() && !"_.,:;'\"".contains(c) {
        return Some((before, after));
    }
    // Bigrams overlap, so both windows include the last letter.
    if fold_to_single_char(c).map(classify_char) == Some(CharClass::Unspaced)
        && let Some(last) = find_trailing_unspaced(before)
    {
        return find_trailing_unspaced(&before[..last]).map(|_| (before, &text[last..]));
    }
    // Two characters on each side determine a UAX #29 boundary, if none of them is an extender.
    let (mut left, mut right) = (before.chars().rev(), after.chars());
    let fold_base = |c: Option<char>| fold_to_single_char(c?).filter(|&c| !is_word_extender(c));
    let (last, next) = (fold_base(left.next())?, fold_base(right.next())?);
    let class = classify_char(last);
    if class == classify_char(next) && matches!(class, CharClass::Joining | CharClass::Unspaced) {
        return None;
    }
    let first = fold_base(left.next())?;
    let context = String::from_iter([first, last, next, fold_base(right.next())?]);
    let middle = first.len_utf8() + last.len_utf8();
    let mut words = context.split_word_bound_indices();
    (words.any(|(start, _)| start == middle)).then_some((before, after))
}

/// Returns the offset of the last letter of `text`, if it is `Unspaced` and at most 7 marks follow.
fn find_trailing_unspaced(text: &str) -> Option<usize> {
    let classify = |(offset, c)| (offset, fold_to_single_char(c).map(classify_char));
    let mut classes = text.char_indices().rev().take(8).map(classify);
    let (offset, class) = classes.find(|&(_, class)| class != Some(CharClass::Mark))?;
    (class? == CharClass::Unspaced).then_some(offset)
}

/// Emits the words of `text` in order.
pub(crate) fn split_words(mut text: &str, mut emit: impl FnMut(&str)) {
    while !text.is_empty() {
        let spaced_len = text.find(|c| classify_char(c) == CharClass::Unspaced);
        let (spaced, rest) = text.split_at(spaced_len.unwrap_or(text.len()));
        emit_uax29_words(spaced, &mut emit);
        text = emit_bigrams(rest, &mut emit);
    }
}

/// Emits the segments that contain a letter or number, trimming underscores used for emphasis.
fn emit_uax29_words(text: &str, emit: &mut impl FnMut(&str)) {
    let is_word = |text: &&str| text.chars().any(|c| classify_char(c).is_alphanumeric());
    let mut classes = text.chars().map(classify_char);
    if classes.next() == Some(CharClass::Joining)
        && classes.all(|class| matches!(class, CharClass::Joining | CharClass::Mark))
    {
        emit(text);
    } else if is_word(&text) {
        for word in text.split_word_bounds().filter(is_word) {
            let word = word.trim_start_matches(|c| c == '_' || is_mark(c));
            emit(word.trim_end_matches('_'));
        }
    }
}

/// Emits each pair of adjacent letters with their marks, or the only letter, of the unspaced run
/// that starts `text`. Returns the text after the run.
fn emit_bigrams<'a>(text: &'a str, emit: &mut impl FnMut(&str)) -> &'a str {
    let (mut first, mut second, mut end) = (0, 0, text.len());
    for (third, c) in text.char_indices() {
        match classify_char(c) {
            CharClass::Mark => {}
            CharClass::Unspaced => {
                if first < second {
                    emit(&text[first..third]);
                }
                (first, second) = (second, third);
            }
            _ => {
                end = third;
                break;
            }
        }
    }
    if end > 0 {
        emit(&text[first..end]);
    }
    &text[end..]
}
