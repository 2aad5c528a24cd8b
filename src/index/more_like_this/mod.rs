//! Query by example: the nearest neighbors of a document.
//!
//! `similarity` defines the score. `term_at_a_time` finds the neighbors of one document, and
//! `batch_scan` those of many. `join` chooses between the two for all pairs. `posting_scan`
//! serves the first few searches of a segment, before its sparse vectors are worth building.
//! `score_at_a_time` is the approximate search of a join.

mod batch_scan;
mod join;
mod keywords;
mod posting_scan;
mod score_at_a_time;
mod similarity;
mod term_at_a_time;

pub(super) use join::DocumentJoin;
pub(super) use keywords::select_keywords;
pub(super) use similarity::ExampleDocument;
pub(super) use term_at_a_time::{annotate_shared_terms, remove_near_duplicates, search_similar};
