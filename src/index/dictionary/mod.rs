//! The term dictionary, and the ways of matching a query word against it.
//!
//! An index stores surface forms: words that are folded, but neither stemmed nor dropped. Those
//! with one stem form a *stem class* (conflation class), identified by a [`StemHash`]. Classes are
//! derived from the stored words, so changing the language or the stemmer needs no source text.
//!
//! A word has one entry for each language of the documents that contain it. Throughout the index,
//! the language `None` is that of the collection.

mod affix_match;
mod fuzzy_match;
mod language_column;
mod stem_class;
mod synonyms;
mod term_dictionary;

pub(super) use affix_match::find_affix_matches;
pub(super) use fuzzy_match::{find_by_fuzzy_prefix, find_fuzzy_matches, list_respellings};
pub(super) use language_column::LanguageColumn;
pub(super) use stem_class::{StemClassifier, StemHash, strip_subword_marker};
pub(super) use synonyms::Thesaurus;
pub(super) use term_dictionary::{TermDictionary, get_unaccented_prefix};
