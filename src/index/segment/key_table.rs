//! The two-way mapping between a segment's documents and their keys.

use xxhash_rust::xxh3::xxh3_64;

use crate::{
    Error, Result, alloc,
    format::{Decoder, Encoder, Persist, ensure_valid},
    index::{BitPackedArray, ByteSliceArray},
};

pub(crate) struct KeyTable {
    keys: ByteSliceArray,
    /// For each key, its hash (high 32 bits) and its document (low 32 bits), ascending.
    entries: BitPackedArray,
}

fn hash_key(key: &str) -> u64 {
    xxh3_64(key.as_bytes()) >> 32
}

impl KeyTable {
    /// Returns [`Error::DuplicateKey`] if two of `keys` are equal.
    pub(crate) fn new(keys: &[&str]) -> Result<Self> {
        let to_entry = |document: usize| hash_key(keys[document]) << 32 | document as u64;
        let mut entries = alloc::collect((0..keys.len()).map(to_entry))?;
        entries.sort_unstable();
        let buckets = entries.chunk_by(|a, b| a >> 32 == b >> 32);
        for bucket in buckets.filter(|bucket| bucket.len() > 1) {
            let mut colliding = Vec::from_iter(bucket.iter().map(|&e| keys[e as u32 as usize]));
            colliding.sort_unstable();
            if let Some(pair) = colliding.windows(2).find(|pair| pair[0] == pair[1]) {
                let key = pair[0].to_owned();
                return Err(Error::DuplicateKey { key });
            }
        }
        Ok(Self {
            keys: ByteSliceArray::from_strings(keys)?,
            entries: BitPackedArray::new(entries.into_iter())?,
        })
    }

    pub(crate) fn len(&self) -> usize {
        self.keys.len()
    }

    #[inline]
    pub(crate) fn get(&self, document: usize) -> &str {
        self.keys.get_str(document)
    }

    pub(crate) fn find_document(&self, key: &str) -> Option<usize> {
        let hash = hash_key(key);
        (self.entries.find_lower_bound(hash << 32)..self.entries.len())
            .map(|index| self.entries.get(index))
            .take_while(|entry| entry >> 32 == hash)
            .map(|entry| entry as u32 as usize)
            .find(|&document| document < self.len() && self.keys.get(document) == key.as_bytes())
    }
}

impl Persist for KeyTable {
    fn encode(&self, out: &mut Encoder<'_>) {
        self.keys.encode(out);
        self.entries.encode(out);
    }

    fn decode(input: &mut Decoder<'_>) -> Result<Self> {
        let keys = ByteSliceArray::decode(input)?;
        let entries = BitPackedArray::decode(input)?;
        let (key_count, entry_count) = (keys.len(), entries.len());
        ensure_valid!(
            key_count == entry_count,
            "key table has {key_count} keys but {entry_count} hash entries"
        );
        Ok(Self { keys, entries })
    }
}
