//! Posting lists: the documents that contain a word, each with an 8-bit impact score.
//!
//! Blocks of 128 document gaps are packed with SIMD-BP128 (Lemire and Boytsov, 2015), and the tail
//! as varints. A skip table holds each block's last document and maximum impact, as in a block-max
//! index (Ding and Suel, 2011).

use std::{iter::zip, ops::Range};

use bitpacking::{BitPacker, BitPacker4x};
use fearless_simd::{prelude::*, u8x16};

use super::{
    ByteSliceWriter,
    varint::{read_varint, write_varint},
};
use crate::{
    Result,
    format::swap_if_big_endian,
    util::{iter_set_bits, partition_point},
};

const BLOCK_LEN: usize = BitPacker4x::BLOCK_LEN;
/// The document of an exhausted cursor.
pub(crate) const TERMINATED: u32 = u32::MAX;

/// The documents of one block.
pub(crate) type DecodeBuffer = [u32; BLOCK_LEN];

/// A block's last document (`u32`), end offset (`u32`) and maximum impact (`u8`).
type SkipEntry = [u8; 9];

/// Writes the list of ascending `documents`. Each impact is the low byte of one of `payloads`.
pub(crate) fn write_postings(
    documents: &[u32],
    payloads: &[u32],
    out: &mut ByteSliceWriter,
) -> Result<()> {
    // An impact, a gap of up to five bytes and part of a skip entry per document, and the header.
    out.reserve(7 * documents.len() + 16)?;
    let to_impact = |&payload: &u32| payload as u8;
    let max_impact = |payloads: &[u32]| payloads.iter().map(to_impact).fold(0, u8::max);
    let data = &mut out.data;
    write_varint(data, documents.len() as u64);
    data.push(max_impact(payloads));

    let ((blocks, tail), skips_start) = (documents.as_chunks::<BLOCK_LEN>(), data.len());
    data.resize(skips_start + blocks.len() * size_of::<SkipEntry>(), 0);
    let (blocks_start, mut previous) = (data.len(), 0);
    for (index, (block, payloads)) in blocks.iter().zip(payloads.chunks(BLOCK_LEN)).enumerate() {
        data.extend(payloads.iter().map(to_impact));
        let (packer, offset) = (BitPacker4x::new(), data.len());
        let bit_width = packer.num_bits_sorted(previous, block);
        data.resize(offset + BitPacker4x::compressed_block_size(bit_width), 0);
        packer.compress_sorted(previous, block, &mut data[offset..], bit_width);
        swap_if_big_endian(&mut data[offset..], size_of::<u32>());
        previous = block[BLOCK_LEN - 1];
        let end = (data.len() - blocks_start) as u32;
        let skip = &mut data[skips_start + index * size_of::<SkipEntry>()..];
        skip[..4].copy_from_slice(&previous.to_le_bytes());
        skip[4..8].copy_from_slice(&end.to_le_bytes());
        skip[8] = max_impact(payloads);
    }
    data.extend(payloads[blocks.len() * BLOCK_LEN..].iter().map(to_impact));
    for &document in tail {
        write_varint(data, (document - previous).into());
        previous = document;
    }
    out.finish_slice();
    Ok(())
}

/// One word's encoded list.
#[derive(Clone, Copy)]
pub(crate) struct PostingList<'a> {
    /// The number of documents, including deleted ones.
    pub(crate) len: usize,
    pub(crate) max_impact: u8,
    skips: &'a [SkipEntry],
    blocks: &'a [u8],
}

impl<'a> PostingList<'a> {
    #[inline]
    pub(crate) fn new(mut bytes: &'a [u8]) -> Self {
        let len = read_varint(&mut bytes).min(bytes.len() as u64) as usize;
        let max_impact = bytes.split_off_first().copied().unwrap_or(0);
        let skips = bytes.split_off(..len / BLOCK_LEN * size_of::<SkipEntry>());
        Self {
            len,
            max_impact,
            skips: skips.unwrap_or_default().as_chunks().0,
            blocks: bytes,
        }
    }

    /// Visits every document and its impact. `buffer` is scratch space.
    #[inline(always)]
    pub(crate) fn for_each(&self, buffer: &mut DecodeBuffer, mut visit: impl FnMut(usize, u8)) {
        for block in 0..=self.skips.len() {
            let impacts = self.decode_block(block, buffer).unwrap_or_default();
            zip(&*buffer, impacts)
                .for_each(|(&document, &impact)| visit(document as usize, impact));
        }
    }

    /// Returns an impact that at least `count` documents reach, or 0. It reads the impacts of the
    /// first blocks, and only the maximum of each later one.
    pub(crate) fn estimate_top_impact(&self, count: usize) -> u8 {
        const SAMPLED_BLOCK_COUNT: usize = 4;
        let (mut histogram, mut start, mut total) = ([0u32; 256], 0, 0);
        let mut add = |&impact: &u8| histogram[usize::from(impact)] += 1;
        for block in 0..SAMPLED_BLOCK_COUNT.min(self.skips.len() + 1) {
            let len = BLOCK_LEN.min(self.len - block * BLOCK_LEN);
            self.blocks.iter().skip(start).take(len).for_each(&mut add);
            start = self.skips.get(block).map_or(0, |_| self.end_offset(block));
        }
        (self.skips.iter().skip(SAMPLED_BLOCK_COUNT)).for_each(|skip| add(&skip[8]));
        let is_reached = |&impact: &u8| {
            total += histogram[usize::from(impact)] as usize;
            total >= count
        };
        (1..=self.max_impact).rfind(is_reached).unwrap_or(0)
    }

    #[inline]
    fn last_document(&self, block: usize) -> u32 {
        let [a, b, c, d, ..] = self.skips[block];
        u32::from_le_bytes([a, b, c, d])
    }

    #[inline]
    fn end_offset(&self, block: usize) -> usize {
        let [.., a, b, c, d, _] = self.skips[block];
        u32::from_le_bytes([a, b, c, d]) as usize
    }

    /// Decodes the documents of `block` into `out`, and returns their impacts. The tail is the
    /// block after the last full one.
    #[inline]
    fn decode_block(&self, block: usize, out: &mut DecodeBuffer) -> Option<&'a [u8]> {
        let (start, mut previous) = match block.checked_sub(1) {
            Some(preceding) => (self.end_offset(preceding), self.last_document(preceding)),
            None => (0, 0),
        };
        if block < self.skips.len() {
            let bytes = self.blocks.get(start..self.end_offset(block))?;
            let (impacts, packed) = bytes.split_at_checked(BLOCK_LEN)?;
            let bit_width = (packed.len() * 8 / BLOCK_LEN).min(32) as u8;
            // The packer reads words in native byte order.
            #[cfg(target_endian = "big")]
            let packed = &{
                let mut words = packed.to_vec();
                swap_if_big_endian(&mut words, size_of::<u32>());
                words
            };
            BitPacker4x::new().decompress_sorted(previous, packed, out, bit_width);
            return Some(impacts);
        }
        let tail = self.blocks.get(start..)?;
        let (impacts, mut gaps) = tail.split_at_checked(self.len % BLOCK_LEN)?;
        for document in &mut out[..impacts.len()] {
            previous = previous.wrapping_add(read_varint(&mut gaps) as u32);
            *document = previous;
        }
        Some(impacts)
    }
}

/// Visits the index and the value of each of `impacts` that is at least `min_impact`.
#[inline(always)]
pub(crate) fn for_each_impact_at_least(
    simd: impl Simd,
    impacts: &[u8],
    min_impact: u8,
    mut visit: impl FnMut(usize, u8),
) {
    let (chunks, remainder) = impacts.as_chunks::<16>();
    for (index, chunk) in chunks.iter().enumerate() {
        let lanes = u8x16::from_slice(simd, chunk);
        for lane in iter_set_bits(lanes.simd_ge(min_impact).to_bitmask()) {
            visit(16 * index + lane, chunk[lane % 16]);
        }
    }
    for (index, &impact) in (16 * chunks.len()..).zip(remainder) {
        if impact >= min_impact {
            visit(index, impact);
        }
    }
}

/// A forward-only cursor over a [`PostingList`].
pub(crate) struct PostingCursor<'a> {
    pub(crate) list: PostingList<'a>,
    /// The first block that has been neither decoded nor skipped.
    next_block: usize,
    /// The current block. Its unread entries are `position..impacts.len()`.
    documents: DecodeBuffer,
    impacts: &'a [u8],
    position: usize,
}

impl<'a> PostingCursor<'a> {
    pub(crate) fn new(list: PostingList<'a>) -> Self {
        Self {
            list,
            next_block: 0,
            documents: [0; _],
            impacts: &[],
            position: 0,
        }
    }

    /// Makes `block` the current block. Returns false if it is past the end of the list.
    #[inline]
    fn load_block(&mut self, block: usize) -> bool {
        let exists = block <= self.list.skips.len();
        let impacts = exists.then(|| self.list.decode_block(block, &mut self.documents));
        (self.impacts, self.position) = (impacts.flatten().unwrap_or_default(), 0);
        self.next_block = block + usize::from(exists);
        exists
    }

    /// Returns the next document, or [`TERMINATED`]. May skip blocks that are below `min_impact`.
    #[inline(always)]
    fn peek_document(&mut self, min_impact: u8) -> u32 {
        while self.position == self.impacts.len() {
            let skips = self.list.skips.get(self.next_block..).unwrap_or_default();
            let skipped_count = skips.iter().take_while(|skip| skip[8] < min_impact).count();
            if !self.load_block(self.next_block + skipped_count) {
                return TERMINATED;
            }
        }
        self.documents[self.position]
    }

    /// Advances past `range`, visiting its documents whose impact is at least `min_impact`.
    /// Returns the next document.
    #[inline(always)]
    pub(crate) fn drain_range(
        &mut self,
        simd: impl Simd,
        range: Range<u32>,
        min_impact: u8,
        mut visit: impl FnMut(u32, u8),
    ) -> u32 {
        self.advance_to(range.start, min_impact);
        loop {
            let next = self.peek_document(min_impact);
            if next >= range.end {
                return next;
            }
            let documents = &self.documents[self.position..self.impacts.len()];
            let impacts = &self.impacts[self.position..];
            let count = match documents.last() {
                Some(&last) if last < range.end => documents.len(),
                _ => documents.partition_point(|&other| other < range.end).max(1),
            };
            let visit = |index: usize, impact| visit(documents[index], impact);
            for_each_impact_at_least(simd, &impacts[..count], min_impact, visit);
            self.position += count;
        }
    }

    /// Advances to the first document at or after `target`. May skip blocks below `min_impact`.
    #[inline(always)]
    fn advance_to(&mut self, target: u32, min_impact: u8) {
        let current_block = &self.documents[..self.impacts.len()];
        if current_block.last().is_none_or(|&last| last < target) {
            let (list, first) = (self.list, self.next_block);
            let is_before = |block| list.last_document(block) < target;
            if first < list.skips.len() && is_before(first) {
                self.next_block = partition_point(first + 1..list.skips.len(), is_before);
            }
            self.position = self.impacts.len();
            self.peek_document(min_impact);
        }
        let unread = &self.documents[self.position..self.impacts.len()];
        if unread.first().is_some_and(|&next| next < target) {
            self.position += unread.partition_point(|&document| document < target);
        }
    }

    /// Advances past the next document and returns it.
    #[inline]
    pub(crate) fn next_document(&mut self) -> Option<usize> {
        let document = Some(self.peek_document(0)).filter(|&next| next != TERMINATED)?;
        self.position += 1;
        Some(document as usize)
    }

    /// Advances to `target` and returns its impact, or 0 if it is not in the list.
    #[inline(always)]
    pub(crate) fn seek_impact(&mut self, target: u32) -> u8 {
        self.advance_to(target, 0);
        match self.impacts.get(self.position) {
            Some(&impact) => impact * u8::from(self.documents[self.position] == target),
            None => 0,
        }
    }
}
