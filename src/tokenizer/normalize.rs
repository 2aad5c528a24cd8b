//! Text normalization, which is NFKC_Casefold and accent folding, and the Unicode character
//! properties behind it, memoized per process.

use std::{
    borrow::Cow,
    sync::atomic::{AtomicU32, Ordering::Relaxed},
};

use icu_casemap::CaseMapper;
use icu_normalizer::{ComposingNormalizer, DecomposingNormalizer};
use icu_properties::{
    CodePointMapData, CodePointSetData,
    props::{
        DefaultIgnorableCodePoint, GeneralCategory, GeneralCategoryGroup, LineBreak, Script,
        WordBreak,
    },
};

/// The limit of UAX #15's Stream-Safe Text Format. Composing more marks takes quadratic time.
const MAX_MARKS: usize = 30;

const DOT_ABOVE: char = '\u{307}';

/// A memoized value that is no character.
const NOT_ONE_CHAR: u32 = char::MAX as u32 + 1;

/// Writes the NFKC_Casefold form of `text` to `out`. `dotless_i` selects the Turkic `I` → `ı`.
pub(crate) fn normalize_text(text: &str, dotless_i: bool, out: &mut String) {
    out.clear();
    if text.is_ascii() && !dotless_i {
        out.push_str(text);
        return out.make_ascii_lowercase();
    }
    let (mut mark_count, mut may_compose, mut copied_len) = (0, false, 0);
    for (offset, c) in text.char_indices() {
        let mut starter = fold_to_starter(c);
        // A run of unchanged characters is copied at once, when it ends.
        if starter == Some(c) {
            continue;
        }
        if copied_len < offset {
            out.push_str(&text[copied_len..offset]);
            mark_count = 0;
        }
        copied_len = offset + c.len_utf8();
        if dotless_i && c == 'I' && !text[offset + 1..].starts_with(is_mark) {
            starter = Some('ı');
        }
        if is_number_boundary(text, offset, c) {
            out.push(' ');
        }
        if let Some(folded) = starter {
            out.push(folded);
            mark_count = 0;
            continue;
        }
        may_compose = true;
        fold_char(c, |c| {
            mark_count = if is_mark(c) { mark_count + 1 } else { 0 };
            // `İ` folds to `i` and a redundant U+0307.
            if mark_count <= MAX_MARKS && !(c == DOT_ABOVE && out.ends_with('i')) {
                out.push(c);
            }
        });
    }
    out.push_str(&text[copied_len..]);
    if may_compose && let Cow::Owned(composed) = ComposingNormalizer::new_nfc().normalize(out) {
        *out = composed;
    }
}

/// Returns the folding of `c` if it is one character that never composes with the preceding one.
/// In the Basic Multilingual Plane only marks and Hangul jamo do.
#[inline(always)]
fn fold_to_starter(c: char) -> Option<char> {
    static MEMO: CharMemo = CharMemo::new();
    let is_starter =
        |&c: &char| !is_mark(c) && !matches!(c, '\u{1100}'..='\u{11ff}' | '\u{10000}'..);
    let compute = |c| {
        fold_to_single_char(c)
            .filter(is_starter)
            .map_or(NOT_ONE_CHAR, u32::from)
    };
    char::from_u32(MEMO.get_or_compute(c, compute))
}

/// Whether `c` is a case-folded letter or digit. Any string of those is one normalized word.
#[inline]
pub(super) fn is_folded_letter(c: char) -> bool {
    static MEMO: CharMemo = CharMemo::new();
    let compute = |c| fold_to_starter(c) == Some(c) && classify_char(c) == CharClass::Joining;
    MEMO.get_or_compute(c, |c| compute(c).into()) != 0
}

/// Returns the folding of `c`, if it is exactly one character.
pub(super) fn fold_to_single_char(c: char) -> Option<char> {
    let (mut folded, mut char_count) = (c, 0);
    fold_char(c, |c| (folded, char_count) = (c, char_count + 1));
    (char_count == 1).then_some(folded)
}

/// Whether `c`, at byte `offset`, is a fraction, superscript or subscript that follows a digit.
/// Without a separator, `1½` would normalize to `11⁄2` and `10²` to `102`.
#[inline]
pub(super) fn is_number_boundary(text: &str, offset: usize, c: char) -> bool {
    matches!(c, '²' | '³' | '¹' | '¼'..='¾' | '⁰'..='₉' | '⅐'..='⅟')
        && text[..offset].ends_with(|c: char| c.is_ascii_digit())
}

/// Removes the diacritics that writers often omit. Marks that form a distinct letter or syllable,
/// as in й, バ, ข้ or कि, are kept.
pub(crate) fn strip_accents(word: &str) -> Cow<'_, str> {
    if word.is_ascii() {
        return Cow::Borrowed(word);
    }
    let mut stripped = String::with_capacity(word.len());
    let (mut base, mut mark_count) = (' ', 0);
    for c in DecomposingNormalizer::new_nfd().normalize_iter(word.chars()) {
        if is_mark(c) {
            mark_count += 1;
            if mark_count <= MAX_MARKS && !is_accent(base, c) {
                stripped.push(c);
            }
            continue;
        }
        (base, mark_count) = (c, 0);
        match transliterate_letter(c) {
            Some(letters) => stripped.push_str(letters),
            None => stripped.push(c),
        }
    }
    let composed = ComposingNormalizer::new_nfc().normalize(&stripped);
    Cow::Owned(composed.into_owned())
}

pub(super) fn contains_latin(word: &str) -> bool {
    word.chars().any(|c| get_script(c) == Script::Latin)
}

fn is_accent(base: char, mark: char) -> bool {
    match get_script(base) {
        Script::Latin | Script::Greek | Script::Arabic | Script::Hebrew => true,
        // Stress marks, and the dots of ё.
        Script::Cyrillic => match mark {
            '\u{300}' | '\u{301}' => !matches!(base, 'г' | 'к' | 'Г' | 'К'),
            _ => mark == '\u{308}' && matches!(base, 'е' | 'Е'),
        },
        _ => false,
    }
}

/// Returns the ASCII spelling of a Latin letter that has no Unicode decomposition.
fn transliterate_letter(letter: char) -> Option<&'static str> {
    Some(match letter {
        'æ' => "ae",
        'œ' => "oe",
        'ø' => "o",
        'đ' | 'ð' => "d",
        'ħ' => "h",
        'ı' => "i",
        'ł' => "l",
        'þ' => "th",
        // Pre-split tokens are not case-folded.
        'Æ' => "AE",
        'Œ' => "OE",
        'Ø' => "O",
        'Đ' | 'Ð' => "D",
        'Ħ' => "H",
        'Ł' => "L",
        'Þ' => "TH",
        _ => return None,
    })
}

/// The Arabic elongation character, which is purely typographic.
const TATWEEL: char = '\u{640}';

/// A character's role in word segmentation.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum CharClass {
    /// A letter or digit. UAX #29 puts no word boundary between two of these.
    Joining,
    /// A letter of a script that is written without spaces.
    Unspaced,
    /// Any other letter or number.
    Isolated,
    /// A combining mark.
    Mark,
    /// A space, punctuation or a symbol.
    Other,
}

impl CharClass {
    const ALL: [Self; 5] = [
        Self::Joining,
        Self::Unspaced,
        Self::Isolated,
        Self::Mark,
        Self::Other,
    ];

    pub(super) fn is_alphanumeric(self) -> bool {
        !matches!(self, Self::Mark | Self::Other)
    }
}

#[inline]
pub(crate) fn classify_char(c: char) -> CharClass {
    static MEMO: CharMemo = CharMemo::new();
    CharClass::ALL[MEMO.get_or_compute(c, |c| compute_class(c) as u32) as usize]
}

#[inline]
pub(super) fn is_mark(c: char) -> bool {
    classify_char(c) == CharClass::Mark
}

/// Emits the NFKC_Casefold mapping of `c`, which is empty for a default-ignorable code point.
#[inline]
pub(super) fn fold_char(c: char, mut emit: impl FnMut(char)) {
    static MEMO: CharMemo = CharMemo::new();
    let compute = |c| (compute_folding(c).parse::<char>()).map_or(NOT_ONE_CHAR, u32::from);
    match char::from_u32(MEMO.get_or_compute(c, compute)) {
        Some(folded) => emit(folded),
        None => compute_folding(c).chars().for_each(emit),
    }
}

/// Whether `c` extends the preceding character (UAX #29 rule WB4), like a mark or a skin tone.
pub(super) fn is_word_extender(c: char) -> bool {
    let word_break = CodePointMapData::<WordBreak>::new().get(c);
    is_mark(c) || [WordBreak::Extend, WordBreak::Format, WordBreak::ZWJ].contains(&word_break)
}

pub(crate) fn get_script(c: char) -> Script {
    CodePointMapData::<Script>::new().get(c)
}

fn compute_class(c: char) -> CharClass {
    let category = CodePointMapData::<GeneralCategory>::new().get(c);
    let is_letter = GeneralCategoryGroup::Letter.contains(category);
    if GeneralCategoryGroup::Mark.contains(category) {
        return CharClass::Mark;
    }
    if !is_letter && !GeneralCategoryGroup::Number.contains(category) {
        return CharClass::Other;
    }
    let word_break = CodePointMapData::<WordBreak>::new().get(c);
    // The prolonged sound mark ー belongs to no script, but breaks as katakana.
    let is_unspaced = word_break == WordBreak::Katakana
        || [Script::Han, Script::Hiragana, Script::Bopomofo, Script::Yi].contains(&get_script(c))
        || is_letter && CodePointMapData::<LineBreak>::new().get(c) == LineBreak::ComplexContext;
    match word_break {
        _ if is_unspaced => CharClass::Unspaced,
        WordBreak::ALetter | WordBreak::HebrewLetter | WordBreak::Numeric => CharClass::Joining,
        _ => CharClass::Isolated,
    }
}

/// NFKC_Casefold, except that apostrophes map to `'` and tatweel is removed.
#[cold]
fn compute_folding(c: char) -> String {
    match c {
        // NFKC would append `tm` or `sm` to the preceding word.
        '™' | '℠' => return " ".to_owned(),
        '‘' | '’' | '‛' | 'ʼ' | '´' => return "'".to_owned(),
        _ => {}
    }
    let ignorable = CodePointSetData::new::<DefaultIgnorableCodePoint>();
    let decomposed = DecomposingNormalizer::new_nfkd().normalize_iter([c].into_iter());
    let visible: String = decomposed
        .filter(|&c| !ignorable.contains(c) && c != TATWEEL)
        .collect();
    let folded = CaseMapper::new().fold_string(&visible);
    ComposingNormalizer::new_nfkc()
        .normalize(&folded)
        .replace('ʼ', "'")
}

/// Memoizes a function over the Basic Multilingual Plane. A slot holds the value plus 1, or 0 if
/// it is not yet computed, so untouched pages use no physical memory.
pub(super) struct CharMemo([AtomicU32; 1 << 16]);

impl CharMemo {
    pub(super) const fn new() -> Self {
        Self([const { AtomicU32::new(0) }; 1 << 16])
    }

    #[inline(always)]
    pub(super) fn get_or_compute(&self, c: char, compute: impl Fn(char) -> u32) -> u32 {
        let value = (self.0.get(c as usize)).and_then(|slot| slot.load(Relaxed).checked_sub(1));
        value.unwrap_or_else(|| self.insert(c, &compute))
    }

    #[cold]
    fn insert(&self, c: char, compute: &dyn Fn(char) -> u32) -> u32 {
        let value = compute(c);
        if let Some(slot) = self.0.get(c as usize) {
            slot.store(value + 1, Relaxed);
        }
        value
    }
}
