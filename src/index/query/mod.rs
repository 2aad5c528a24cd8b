//! Query evaluation. `docs/ranking.md` has the formulas.
//!
//! `analyzer` splits a query into clauses, `expansion` finds the indexed words of each, and `plan`
//! weights them. `max_score` retrieves the lexical matches, and `hybrid` reranks them by their
//! latent cosine with the query's embedding after `rocchio` feedback.

mod analyzer;
mod expansion;
mod explain;
mod highlight;
mod hits;
mod hybrid;
mod latent_search;
mod max_score;
mod plan;
mod rocchio;

use analyzer::QueryAnalyzer;
pub(super) use analyzer::QueryClause;
pub(super) use expansion::KeyFilter;
use expansion::{ExpandedTerm, TermExpander, TermVariant};
pub use explain::Contribution;
pub(super) use explain::explain_score;
pub(super) use highlight::{Highlighter, pad_passage};
pub use hits::{Hit, Hits};
pub(super) use hits::{IdFilter, ScoredId};
use hybrid::HybridScorer;
pub(super) use hybrid::search_hybrid;
use latent_search::{QueryEmbedding, build_latent_query, scan_latent_vectors};
pub(super) use latent_search::{search_latent, search_latent_batch};
pub(super) use max_score::{count_matches, search_lexical};
use max_score::{find_top_matches, for_each_match};
use plan::normalize_score;
pub(super) use plan::{QueryModifiers, QueryPlan};
pub(super) use rocchio::estimate_word_vector;
use rocchio::{add_document_vectors, apply_rocchio_feedback, compute_feedback_weights};
