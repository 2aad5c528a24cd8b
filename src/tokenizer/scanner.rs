//! SIMD pre-tokenization: finds *pretokens*, substrings that can be tokenized independently.
//!
//! In [`ScanMode::Words`], an ASCII pretoken is exactly one UAX #29 word. A non-ASCII byte counts
//! as both a letter and a digit, so no pretoken boundary falls inside a word.

use std::ops::Range;

use fearless_simd::{Level, dispatch, mask8x64, prelude::*, u8x64};

use super::{InlineString, OPERATOR_BYTES, is_operator_char};

const BLOCK_BYTES: usize = 64;

const PADDING: &str = match str::from_utf8(&[0; BLOCK_BYTES + 1]) {
    Ok(zeros) => zeros,
    Err(_) => unreachable!(),
};

/// The definition of a pretoken.
#[derive(Clone, Copy)]
pub(crate) enum ScanMode {
    /// A word, with the punctuation that UAX #29 keeps inside it.
    Words,
    /// The longest run that may be one compound token.
    Compounds,
    /// The same, with any run of two or more operator characters.
    Symbols,
    /// A run of letters, digits, `+` and `#`.
    Runs,
}

/// Finds the pretokens of successive texts, reusing its buffers.
#[derive(Default)]
pub(crate) struct Scanner {
    /// A zero, the text, then enough zeros to load a block or a key from any byte.
    padded: String,
    /// The alternating start and end offsets of the pretokens in `padded`.
    edges: Vec<usize>,
}

impl Scanner {
    /// Finds the pretokens of `text`. If `lowercase` is set, their ASCII letters are lowercased.
    pub(crate) fn scan(&mut self, text: &str, mode: ScanMode, lowercase: bool) {
        self.padded.clear();
        self.padded.reserve(text.len() + PADDING.len() + 1);
        self.padded.extend(["\0", text, PADDING]);
        self.edges.clear();
        dispatch!(Level::new(), simd => self.find_edges(simd, mode, lowercase));
    }

    #[inline(always)]
    fn find_edges<S: Simd>(&mut self, simd: S, mode: ScanMode, lowercase: bool) {
        let (mut carry, lanes) = (0, u8x64::from_fn(simd, |lane| lane as u8));
        for start in (1..self.padded.len() - BLOCK_BYTES).step_by(BLOCK_BYTES) {
            let bytes = &self.padded.as_bytes()[start - 1..start + BLOCK_BYTES + 1];
            let current = u8x64::from_slice(simd, &bytes[1..=BLOCK_BYTES]);
            let before = u8x64::from_slice(simd, &bytes[..BLOCK_BYTES]);
            let after = u8x64::from_slice(simd, &bytes[2..]);
            let inside = match mode {
                ScanMode::Words => mask_words(before, current, after),
                ScanMode::Compounds => mask_compounds(before, current, after),
                ScanMode::Symbols => {
                    mask_compounds(before, current, after) | mask_operators(bytes, current)
                }
                ScanMode::Runs => mask_alphanumeric(current) | mask_signs(current),
            };
            let edges = inside ^ (inside << 1 | carry);
            carry = inside >> (BLOCK_BYTES - 1);
            // A fixed-size write needs no branch, and half a block nearly always holds every edge.
            let edge_count = edges.count_ones() as usize;
            let edge_mask = mask8x64::from_bitmask(simd, edges);
            let offsets: [u8; BLOCK_BYTES] = lanes.compress(edge_mask).into();
            let len = self.edges.len() + edge_count;
            for half in offsets.as_chunks::<{ BLOCK_BYTES / 2 }>().0 {
                (self.edges).extend(half.iter().map(|&offset| start + usize::from(offset)));
                if edge_count <= BLOCK_BYTES / 2 {
                    break;
                }
            }
            self.edges.truncate(len);
        }
        if lowercase {
            self.padded.make_ascii_lowercase();
        }
    }

    /// Returns the byte range of pretoken `index` in the scanned text.
    pub(crate) fn get_span(&self, index: usize) -> Range<usize> {
        self.edges[2 * index] - 1..self.edges[2 * index + 1] - 1
    }

    pub(super) fn get_str(&self, index: usize) -> &str {
        &self.padded[self.edges[2 * index]..self.edges[2 * index + 1]]
    }

    /// Yields the key of each pretoken.
    #[inline(always)]
    pub(crate) fn iter_keys(&self) -> impl Iterator<Item = InlineString> {
        let padded = self.padded.as_bytes();
        self.edges.as_chunks().0.iter().map(move |&[start, end]| {
            let bytes = padded[start..].first_chunk();
            InlineString::from_prefix(bytes.expect("zeros follow the text"), end - start)
        })
    }
}

/// Returns a bit for each byte of `bytes` that is inside a word. `before` and `after` are the same
/// block, shifted by one byte.
#[inline(always)]
fn mask_words<S: Simd>(before: u8x64<S>, bytes: u8x64<S>, after: u8x64<S>) -> u64 {
    let (left, right) = (classify_bytes(before), classify_bytes(after));
    let (period, apostrophe) = (mask_eq(bytes, b'.'), mask_eq(bytes, b'\''));
    let mid_letter = period | apostrophe | mask_eq(bytes, b':');
    let mid_number = period | apostrophe | mask_eq(bytes, b',') | mask_eq(bytes, b';');
    let in_word = mid_letter & left.letter & right.letter | mid_number & left.digit & right.digit;
    // Hebrew allows a quotation mark inside a word, and an apostrophe at its end.
    let in_hebrew = left.non_ascii & (apostrophe | mask_eq(bytes, b'"') & right.non_ascii);
    mask_alphanumeric(bytes) | mask_eq(bytes, b'_') | in_word | in_hebrew
}

/// As [`mask_words`], for the bytes that may be inside a compound token.
#[inline(always)]
fn mask_compounds<S: Simd>(before: u8x64<S>, bytes: u8x64<S>, after: u8x64<S>) -> u64 {
    let (left, right) = (mask_alphanumeric(before), mask_alphanumeric(after));
    let period = mask_eq(bytes, b'.');
    let delimiter = period
        | mask_eq(bytes, b'-')
        | mask_eq(bytes, b'\'')
        | mask_eq(bytes, b'&')
        | mask_eq(bytes, b',');
    let leading_period = period & (before.simd_le(b' ').to_bitmask() | mask_eq(before, b'('));
    let infix = (delimiter & left | leading_period) & right;
    let suffix = mask_signs(bytes) & (left | mask_signs(before));
    mask_alphanumeric(bytes) | mask_eq(bytes, b'_') | infix | suffix
}

/// Returns a bit for each operator character of `bytes` that is adjacent to another. `context` is
/// the same block with one more byte at each end.
#[inline(always)]
fn mask_operators<S: Simd>(context: &[u8], bytes: u8x64<S>) -> u64 {
    let mut mask = 0;
    for range in OPERATOR_BYTES {
        mask |= (bytes - *range.start())
            .simd_le(range.end() - range.start())
            .to_bitmask();
    }
    let get_bit = |index: usize| u64::from(is_operator_char(context[index].into()));
    mask & (mask << 1 | get_bit(0) | mask >> 1 | get_bit(BLOCK_BYTES + 1) << (BLOCK_BYTES - 1))
}

/// One bit per byte of a block. Non-ASCII bytes are also set in `letter` and `digit`.
struct ByteClassMasks {
    letter: u64,
    digit: u64,
    non_ascii: u64,
}

// In an unoptimized build, inlining the functions below exceeds WebAssembly's limit on locals.
#[cfg_attr(not(target_family = "wasm"), inline(always))]
fn classify_bytes<S: Simd>(bytes: u8x64<S>) -> ByteClassMasks {
    let non_ascii = bytes.simd_gt(0x7f).to_bitmask();
    ByteClassMasks {
        letter: non_ascii | ((bytes | 0x20) - b'a').simd_lt(26).to_bitmask(),
        digit: non_ascii | (bytes - b'0').simd_lt(10).to_bitmask(),
        non_ascii,
    }
}

#[cfg_attr(not(target_family = "wasm"), inline(always))]
fn mask_alphanumeric<S: Simd>(bytes: u8x64<S>) -> u64 {
    let masks = classify_bytes(bytes);
    masks.letter | masks.digit
}

#[cfg_attr(not(target_family = "wasm"), inline(always))]
fn mask_signs<S: Simd>(bytes: u8x64<S>) -> u64 {
    mask_eq(bytes, b'+') | mask_eq(bytes, b'#')
}

#[cfg_attr(not(target_family = "wasm"), inline(always))]
fn mask_eq<S: Simd>(bytes: u8x64<S>, byte: u8) -> u64 {
    bytes.simd_eq(byte).to_bitmask()
}
