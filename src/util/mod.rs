//! Data structures and runtime support that are independent of text and matrices.

pub(crate) mod alloc;
mod bits;
mod cpu_affinity;
mod disjoint_sets;
mod jagged_array;
mod lazy_cache;
mod memory_hints;
pub(crate) mod parallel;
mod quantizer;
mod random;
mod search;
mod sparse_accumulator;
mod string_arena;
mod top_k;

pub(crate) use bits::iter_set_bits;
pub(crate) use disjoint_sets::DisjointSets;
pub(crate) use jagged_array::{CountingSort, JaggedArray};
pub(crate) use lazy_cache::LazyCache;
pub(crate) use memory_hints::{advise_huge_pages, prefetch};
pub(crate) use quantizer::ScalarQuantizer;
pub(crate) use random::{SplitMix64, splitmix64};
pub(crate) use search::{gallop, partition_point};
pub(crate) use sparse_accumulator::SparseAccumulator;
pub(crate) use string_arena::StringArena;
pub use top_k::Neighbor;
pub(crate) use top_k::{ExcludedIds, TopK};
