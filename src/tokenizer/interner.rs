//! String interning: assigns consecutive `u32` ids to distinct strings. Its keys have 16 bytes, so
//! a short string is hashed and compared as one `u128`.

use std::{hash::BuildHasher, hint::select_unpredictable};

use foldhash::fast::RandomState;

use crate::{
    Error, Result, alloc, limits,
    util::{StringArena, prefetch},
};

/// The maximum number of strings sorted between two cancellation checks.
const MAX_SORT_LEN: usize = 1 << 18;

/// Ids follow insertion order. The empty string has id 0.
pub(crate) struct StringInterner {
    /// A hash table of ids with linear probing, at most half full. An empty slot is 0. Strings are
    /// always inserted in id order, so frequent ones are nearly always in their first slot.
    slots: Vec<u32>,
    keys: Vec<InlineString>,
    /// The strings that are too long to be inline.
    arena: StringArena,
    hasher: RandomState,
    /// Set when an allocation fails. A string that could not be stored gets id 0.
    pub(super) is_out_of_memory: bool,
}

impl StringInterner {
    pub(super) fn with_capacity(string_count: usize) -> Self {
        let mut keys = Vec::with_capacity(string_count + 1);
        keys.push(InlineString::from_leading_bytes(b""));
        Self {
            slots: vec![0; 2 * string_count.max(2).next_power_of_two()],
            keys,
            arena: StringArena::default(),
            hasher: RandomState::default(),
            is_out_of_memory: false,
        }
    }

    /// Fails if an allocation failed or the term limit was exceeded, so that some ids are invalid.
    pub(crate) fn check_overflow(&self) -> Result<()> {
        if self.is_out_of_memory {
            let bytes = 2 * (size_of_val(&self.keys[..]) + self.arena.byte_count());
            return Err(Error::OutOfMemory { bytes });
        }
        limits::check_shape(self.len(), 0)
    }

    pub(crate) fn len(&self) -> usize {
        self.keys.len()
    }

    #[inline]
    pub(crate) fn get_bytes(&self, id: u32) -> &[u8] {
        self.keys[id as usize].get_bytes(&self.arena)
    }

    #[inline]
    pub(crate) fn get_str(&self, id: u32) -> &str {
        debug_assert!(str::from_utf8(self.get_bytes(id)).is_ok());
        // SAFETY: an interned string is a whole `str`, or a pretoken of one. `Scanner` puts every
        // non-ASCII byte inside a pretoken, so pretokens end on character boundaries.
        unsafe { str::from_utf8_unchecked(self.get_bytes(id)) }
    }

    /// Returns the id of `text`, inserting it if it is new.
    #[inline(always)]
    pub(super) fn intern(&mut self, text: &str) -> u32 {
        match text.len() <= MAX_INLINE_BYTES {
            true => self.intern_inline(InlineString::from_leading_bytes(text.as_bytes())),
            false => self.intern_long(text),
        }
    }

    /// As [`intern`](Self::intern). `key` must be inline and valid UTF-8, which `get_str` relies on.
    #[inline(always)]
    pub(super) fn intern_inline(&mut self, key: InlineString) -> u32 {
        self.probe(key, |other| other.to_bits() == key.to_bits())
            .unwrap_or_else(|slot| self.insert(slot, key))
    }

    fn intern_long(&mut self, text: &str) -> u32 {
        let hash = self.hasher.hash_one(text.as_bytes());
        let key = InlineString::from_arena_index(self.arena.len(), hash);
        let is_match = |other: &InlineString| {
            other.to_hashed_bits() == key.to_hashed_bits()
                && other.get_bytes(&self.arena) == text.as_bytes()
        };
        self.probe(key, is_match).unwrap_or_else(|slot| {
            if self.arena.reserve(text.len()).is_err() {
                self.is_out_of_memory = true;
                return 0;
            }
            self.arena.push(text);
            self.insert(slot, key)
        })
    }

    /// Writes the id of each of `keys` that is in its first slot, and 0 for the others. The loops
    /// have no unpredictable branch, so their cache misses overlap.
    pub(super) fn probe_batch(&self, keys: &[InlineString], ids: &mut [u32]) {
        for (id, key) in ids.iter_mut().zip(keys) {
            *id = self.slots[self.get_first_slot(key.to_bits())];
        }
        for (id, key) in ids.iter_mut().zip(keys) {
            let is_match = self.keys[*id as usize].to_bits() == key.to_bits();
            *id = select_unpredictable(is_match, *id, 0);
        }
    }

    /// Drains the (key, index) pairs of `batch`, and writes each key's id to `ids[index]`.
    pub(super) fn intern_batch(&mut self, batch: &mut Vec<(InlineString, usize)>, ids: &mut [u32]) {
        // Most n-gram lookups miss the CPU cache. Separate loops let the misses overlap.
        for &(key, index) in &*batch {
            ids[index] = self.slots[self.get_first_slot(key.to_bits())];
        }
        for &(_, index) in &*batch {
            prefetch(&self.keys, ids[index] as usize, 1);
        }
        for (key, index) in batch.drain(..) {
            ids[index] = self.intern_inline(key);
        }
    }

    #[inline(always)]
    fn get_first_slot(&self, bits: u128) -> usize {
        // Fibonacci hashing (Knuth, 1973): linear probing needs more mixing than `hasher` does.
        let hash = (self.hasher.hash_one(bits)).wrapping_mul(0x9e37_79b9_7f4a_7c15);
        (hash >> 32) as usize & (self.slots.len() - 1)
    }

    /// Returns the id whose key satisfies `is_match`, or else the empty slot for `key`. There is
    /// always an empty slot, because `insert` adds nothing after `grow_table` fails.
    #[inline(always)]
    fn probe(
        &self,
        key: InlineString,
        is_match: impl Fn(&InlineString) -> bool,
    ) -> Result<u32, usize> {
        let mut slot = self.get_first_slot(key.to_hashed_bits());
        loop {
            match self.slots[slot] {
                id if is_match(&self.keys[id as usize]) => return Ok(id),
                0 => return Err(slot),
                _ => slot = (slot + 1) & (self.slots.len() - 1),
            }
        }
    }

    /// Inserts a new `key` at the empty `slot`.
    #[inline(never)]
    fn insert(&mut self, slot: usize, key: InlineString) -> u32 {
        let id = self.keys.len();
        if self.is_out_of_memory || alloc::extend_to(&mut self.keys, id + 1, key).is_err() {
            self.is_out_of_memory = true;
            return 0;
        }
        self.slots[slot] = id as u32;
        if 2 * id >= self.slots.len() {
            self.is_out_of_memory = self.grow_table().is_err();
        }
        id as u32
    }

    #[cold]
    fn grow_table(&mut self) -> Result<()> {
        self.slots = alloc::filled(0, 2 * self.slots.len())?;
        for (id, key) in (0..).zip(&self.keys).skip(1) {
            let slot = self.probe(*key, |_| false).expect_err("no key matches");
            self.slots[slot] = id;
        }
        Ok(())
    }

    /// Sorts `ids` by their strings' bytes. `report` is called periodically, and its error cancels.
    pub(crate) fn sort_ids(
        &self,
        ids: impl Iterator<Item = u32>,
        report: &dyn Fn() -> Result<()>,
    ) -> Result<Vec<u32>> {
        // Sort on a 12-byte prefix packed above the id, then break ties on the full string.
        let pack_entry = |id: u32| {
            let prefix = match self.keys[id as usize] {
                key if key.is_inline() => key,
                _ => InlineString::from_leading_bytes(self.get_bytes(id)),
            };
            prefix.to_sort_key() >> 32 << 32 | u128::from(id)
        };
        let mut entries = alloc::with_capacity(self.len())?;
        entries.extend(ids.map(pack_entry));
        sort_cancellably(&mut entries, &|&entry| entry, report)?;
        let groups = entries.chunk_by_mut(|a, b| a >> 32 == b >> 32);
        for ties in groups.filter(|group| group.len() > 1) {
            sort_cancellably(ties, &|&entry| self.get_bytes(entry as u32), report)?;
        }
        alloc::collect(entries.iter().map(|&entry| entry as u32))
    }
}

/// Sorts `entries`, partitioning long slices at the median and calling `report` before each split.
fn sort_cancellably<K: Ord>(
    entries: &mut [u128],
    get_key: &impl Fn(&u128) -> K,
    report: &dyn Fn() -> Result<()>,
) -> Result<()> {
    if entries.len() <= MAX_SORT_LEN {
        entries.sort_unstable_by_key(get_key);
        return Ok(());
    }
    report()?;
    let (low, _, high) = entries.select_nth_unstable_by_key(entries.len() / 2, get_key);
    sort_cancellably(low, get_key, report)?;
    sort_cancellably(high, get_key, report)
}

pub(super) const MAX_INLINE_BYTES: usize = 15;

/// A zero-padded short string, with its length in the last byte. For a longer string it is an
/// index into the interner's arena, then the string's hash, with `0xff` in the last byte.
#[derive(Clone, Copy, PartialEq, Eq)]
#[repr(align(16))]
pub(crate) struct InlineString([u8; 16]);

impl InlineString {
    /// The key of `bytes[..len]`. If `len` exceeds 15, it matches no interned string.
    #[inline(always)]
    pub(super) fn from_prefix(bytes: &[u8; 16], len: usize) -> Self {
        const MASKS: [u128; MAX_INLINE_BYTES + 2] = {
            let mut masks = [0; MAX_INLINE_BYTES + 2];
            let mut len = 0;
            while len <= MAX_INLINE_BYTES {
                masks[len] = (1 << (8 * len)) - 1;
                len += 1;
            }
            masks
        };
        let len = len.min(MAX_INLINE_BYTES + 1);
        Self((u128::from_le_bytes(*bytes) & MASKS[len] | (len as u128) << 120).to_le_bytes())
    }

    /// The first 15 bytes of `text`, then `min(text.len(), 16)`.
    #[inline(always)]
    pub(crate) fn from_leading_bytes(text: &[u8]) -> Self {
        // Two overlapping loads. A copy through memory would stall the load of the whole key.
        let (len, tag) = (
            text.len().min(MAX_INLINE_BYTES),
            text.len().min(MAX_INLINE_BYTES + 1),
        );
        let text = &text[..len];
        let bits = if let (Some(&head), Some(&tail)) = (text.first_chunk(), text.last_chunk()) {
            let [head, tail] = [head, tail].map(|bytes| u128::from(u64::from_le_bytes(bytes)));
            head | tail << (8 * (len - 8))
        } else if let (Some(&head), Some(&tail)) = (text.first_chunk(), text.last_chunk()) {
            let [head, tail] = [head, tail].map(|bytes| u64::from(u32::from_le_bytes(bytes)));
            (head | tail << (8 * (len - 4))).into()
        } else {
            text.iter()
                .rev()
                .fold(0, |bits, &byte| bits << 8 | u128::from(byte))
        };
        Self((bits | (tag as u128) << 120).to_le_bytes())
    }

    fn from_arena_index(index: usize, hash: u64) -> Self {
        Self((index as u128 | u128::from(hash) << 64 | 0xff << 120).to_le_bytes())
    }

    /// Returns the bits without the arena index, which are the same for equal strings.
    #[inline(always)]
    fn to_hashed_bits(self) -> u128 {
        match self.is_inline() {
            true => self.to_bits(),
            false => self.to_bits() >> 64 << 64,
        }
    }

    #[inline(always)]
    pub(crate) fn to_bits(self) -> u128 {
        u128::from_le_bytes(self.0)
    }

    #[inline(always)]
    pub(crate) fn is_inline(&self) -> bool {
        (self.to_bits() >> 120) as usize <= MAX_INLINE_BYTES
    }

    #[inline]
    pub(super) fn get_bytes<'a>(&'a self, arena: &'a StringArena) -> &'a [u8] {
        if self.is_inline() {
            return &self.0[..usize::from(self.0[MAX_INLINE_BYTES])];
        }
        arena.get(self.to_bits() as usize).as_bytes()
    }

    /// Returns an integer whose order is the byte order of inline strings.
    fn to_sort_key(self) -> u128 {
        u128::from_be_bytes(self.0)
    }
}
