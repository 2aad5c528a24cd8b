//! Fixed-width bit-packed integers, and searches over sorted ones.

use bytes::Bytes;

use crate::{
    Result, alloc,
    format::{Decoder, Encoder, Persist, ensure_valid},
    limits::MAX_DIMENSION,
    util::partition_point,
};

/// An array of integers, each stored in the bit width of the largest.
#[derive(Clone, Default)]
pub(crate) struct BitPackedArray {
    /// Little-endian, and zero-padded so that a `u64` can be read at any element.
    bytes: Bytes,
    len: usize,
    /// 64, or from 1 to 56, so that one byte-aligned `u64` always covers an element.
    bit_width: u8,
}

impl BitPackedArray {
    pub(crate) fn new(
        values: impl ExactSizeIterator<Item = impl Into<u64>> + Clone,
    ) -> Result<Self> {
        let (len, values) = (values.len(), values.map(Into::into));
        let bit_width = match values.clone().fold(1, |union, value| union | value).ilog2() + 1 {
            width @ ..=56 => width as u8,
            _ => 64,
        };
        let byte_count = Self::byte_count(len, bit_width) as usize;
        let mut bytes = alloc::with_capacity(byte_count + 8)?;
        let (mut pending, mut pending_bit_count) = (0u128, 0);
        for value in values {
            pending |= u128::from(value) << pending_bit_count;
            pending_bit_count += u32::from(bit_width);
            if pending_bit_count >= 64 {
                bytes.extend((pending as u64).to_le_bytes());
                (pending, pending_bit_count) = (pending >> 64, pending_bit_count - 64);
            }
        }
        bytes.extend((pending as u64).to_le_bytes());
        bytes.resize(byte_count, 0);
        Ok(Self {
            bytes: bytes.into(),
            len,
            bit_width,
        })
    }

    fn byte_count(len: usize, bit_width: u8) -> u128 {
        len as u128 * u128::from(bit_width) / 8 + 8
    }

    #[inline]
    pub(crate) fn len(&self) -> usize {
        self.len
    }

    /// Returns the element at `index`, or 0 if `index` is out of bounds.
    #[inline]
    pub(crate) fn get(&self, index: usize) -> u64 {
        let bit = (index as u64).wrapping_mul(self.bit_width.into());
        let bytes = self.bytes.get((bit / 8) as usize..);
        match bytes.and_then(<[u8]>::first_chunk) {
            Some(&word) if index < self.len => {
                u64::from_le_bytes(word) >> (bit % 8) & u64::MAX >> (64 - self.bit_width)
            }
            _ => 0,
        }
    }

    /// Returns the first index whose element is at least `hash`, in an array of ascending hashes.
    pub(crate) fn find_lower_bound(&self, hash: u64) -> usize {
        partition_point(0..self.len, |index| self.get(index) < hash)
    }

    /// Returns the index of `hash` in an array of ascending hashes.
    pub(crate) fn find_hash(&self, hash: u64) -> Option<usize> {
        let index = self.find_lower_bound(hash);
        (index < self.len && self.get(index) == hash).then_some(index)
    }
}

impl Persist for BitPackedArray {
    fn encode(&self, out: &mut Encoder<'_>) {
        out.write_size(self.len);
        out.write_number(self.bit_width);
        out.write_slice(&self.bytes);
    }

    fn decode(input: &mut Decoder<'_>) -> Result<Self> {
        let (len, bit_width) = (input.read_size()?, input.read_number()?);
        let bytes = input.read_bytes()?;
        let is_consistent = matches!(bit_width, 1..=56 | 64)
            && bytes.len() as u128 == Self::byte_count(len, bit_width);
        ensure_valid!(
            len <= MAX_DIMENSION + 1 && (is_consistent || len == 0),
            "bit-packed array has {len} elements of {bit_width} bits in {} bytes",
            bytes.len()
        );
        Ok(Self {
            bytes,
            len,
            bit_width,
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_bit_width_round_trips() {
        let mut rng = fastrand::Rng::with_seed(1);
        for (shift, len) in (0..64).flat_map(|shift| [0, 1, 2, 9, 200].map(|len| (shift, len))) {
            let values = Vec::from_iter((0..len).map(|_| rng.u64(..) >> shift));
            let array = BitPackedArray::new(values.iter().copied()).unwrap();
            let actual = (0..=len).map(|index| array.get(index));
            assert!(actual.eq(values.into_iter().chain([0])));
        }
    }
}
