//! A jagged array of bytes in its saved layout, which is read in place from a mapped file.

use bytes::Bytes;

use super::BitPackedArray;
use crate::{
    Result, alloc,
    format::{Decoder, Encoder, Persist, ensure_valid},
    limits::MAX_DIMENSION,
};

/// Concatenated byte slices with their end offsets.
#[derive(Default)]
pub(crate) struct ByteSliceArray {
    ends: BitPackedArray,
    data: Bytes,
}

/// Writes consecutive slices of a [`ByteSliceArray`].
#[derive(Default)]
pub(crate) struct ByteSliceWriter {
    pub(super) data: Vec<u8>,
    ends: Vec<usize>,
}

impl ByteSliceWriter {
    /// Reserves capacity for one slice of at most `byte_count` bytes.
    #[inline]
    pub(super) fn reserve(&mut self, byte_count: usize) -> Result<()> {
        alloc::reserve(&mut self.ends, 1)?;
        alloc::reserve(&mut self.data, byte_count)
    }

    #[inline]
    pub(super) fn finish_slice(&mut self) {
        self.ends.push(self.data.len());
    }
}

impl ByteSliceArray {
    pub(crate) fn from_strings(strings: &[&str]) -> Result<Self> {
        let mut writer = ByteSliceWriter::default();
        for string in strings {
            writer.reserve(string.len())?;
            writer.data.extend_from_slice(string.as_bytes());
            writer.finish_slice();
        }
        Self::from_writers(vec![writer])
    }

    /// Concatenates the slices of `writers`, in order.
    pub(crate) fn from_writers(writers: Vec<ByteSliceWriter>) -> Result<Self> {
        let mut data = alloc::with_capacity(writers.iter().map(|w| w.data.len()).sum())?;
        let mut ends = alloc::with_capacity(writers.iter().map(|w| w.ends.len()).sum())?;
        for writer in writers {
            ends.extend(writer.ends.iter().map(|end| (data.len() + end) as u64));
            data.extend_from_slice(&writer.data);
        }
        let (ends, data) = (BitPackedArray::new(ends.iter().copied())?, data.into());
        Ok(Self { ends, data })
    }

    #[inline]
    pub(crate) fn len(&self) -> usize {
        self.ends.len()
    }

    /// The total length of the slices.
    pub(crate) fn byte_count(&self) -> usize {
        self.data.len()
    }

    /// Returns the slice at `index`, or an empty one if `index` is out of bounds.
    #[inline]
    pub(crate) fn get(&self, index: usize) -> &[u8] {
        let start = index.checked_sub(1).map_or(0, |i| self.ends.get(i));
        let range = start as usize..self.ends.get(index) as usize;
        self.data.get(range).unwrap_or_default()
    }

    /// A filter reads the key of every match, and validating a short string takes longer than that.
    #[inline]
    pub(crate) fn get_str(&self, index: usize) -> &str {
        match self.get(index) {
            // SAFETY: ASCII is valid UTF-8.
            bytes if bytes.is_ascii() => unsafe { str::from_utf8_unchecked(bytes) },
            bytes => str::from_utf8(bytes).unwrap_or("\u{fffd}"),
        }
    }
}

impl Persist for ByteSliceArray {
    fn encode(&self, out: &mut Encoder<'_>) {
        self.ends.encode(out);
        out.write_slice(&self.data);
    }

    fn decode(input: &mut Decoder<'_>) -> Result<Self> {
        let (ends, data) = (BitPackedArray::decode(input)?, input.read_bytes()?);
        let (len, byte_count) = (ends.len(), data.len());
        let last_end = len.checked_sub(1).map_or(0, |last| ends.get(last));
        ensure_valid!(
            last_end == byte_count as u64 && len <= MAX_DIMENSION,
            "array of {len} slices ends at offset {last_end} but has {byte_count} bytes"
        );
        ensure_valid!(
            input.mapped_file().is_some() || (0..len).is_sorted_by_key(|index| ends.get(index)),
            "end offsets of an array of {len} slices are not ascending"
        );
        Ok(Self { ends, data })
    }
}
