//! Finds the synonyms of the words and phrases of a query.

use std::{
    collections::BTreeSet,
    ops::Range,
    sync::{Arc, OnceLock},
};

use foldhash::HashMap;

use super::{StemClassifier, StemHash};
use crate::{Language, tokenizer};

/// The groups of [`IndexBuilder::synonyms`](crate::index::IndexBuilder::synonyms).
pub(crate) struct Thesaurus {
    groups: Arc<[Vec<String>]>,
    /// The groups as stemmed in each language, then in the collection's. Built on first use.
    tables: Vec<OnceLock<SynonymTable>>,
}

#[derive(Clone, Default)]
struct SynonymTable {
    /// The words of each phrase of each group.
    groups: Vec<Vec<Vec<String>>>,
    /// The group and the stem classes of each phrase, by its first class.
    phrases: HashMap<StemHash, BTreeSet<(usize, Vec<StemHash>)>>,
}

impl Thesaurus {
    pub(crate) fn new(groups: Arc<[Vec<String>]>) -> Self {
        let table_count = usize::from(!groups.is_empty()) * (Language::ALL.len() + 1);
        let tables = vec![OnceLock::new(); table_count];
        Self { groups, tables }
    }

    /// Visits the words of each distinct phrase of `text` that is in a group, with the words of
    /// each other phrase of that group.
    pub(crate) fn for_each_synonym(
        &self,
        classifier: &StemClassifier,
        language: Option<Language>,
        text: &str,
        mut visit: impl FnMut(&[String], &[String]),
    ) {
        let index = language.map_or(Language::ALL.len(), |l| l as usize);
        let Some(table) = self.tables.get(index) else {
            return;
        };
        let split = |text: &str| list_words(classifier, language, text);
        let classify = |words: &[String]| {
            Vec::from_iter(words.iter().map(|w| classifier.classify_word(w, language)))
        };
        let table = table.get_or_init(|| {
            let mut table = SynonymTable::default();
            for (index, group) in self.groups.iter().enumerate() {
                let phrases = group.iter().map(|phrase| split(phrase));
                let phrases = Vec::from_iter(phrases.filter(|words| !words.is_empty()));
                for stems in phrases.iter().map(|words| classify(words)) {
                    let entries = table.phrases.entry(stems[0]).or_default();
                    entries.insert((index, stems));
                }
                table.groups.push(phrases);
            }
            table
        });
        let (words, mut visited) = (split(text), BTreeSet::new());
        let stems = classify(&words);
        for start in 0..words.len() {
            let phrases = table.phrases.get(&stems[start]).into_iter().flatten();
            for (group, phrase) in phrases.filter(|entry| stems[start..].starts_with(&entry.1)) {
                let typed = &words[start..start + phrase.len()];
                if visited.insert((group, typed)) {
                    let others = table.groups[*group].iter();
                    let others = others.filter(|words| classify(words) != *phrase);
                    others.for_each(|synonym| visit(typed, synonym));
                }
            }
        }
    }
}

/// Returns the folded words of `text`. An acronym that folds to a stop word keeps its case.
fn list_words(classifier: &StemClassifier, language: Option<Language>, text: &str) -> Vec<String> {
    let restore_case = |(span, word): (Range<usize>, String)| {
        let is_acronym = tokenizer::is_short_acronym(&text[span.clone()])
            && span.len() > 1
            && classifier.classify_word(&word, language).is_stop_word();
        if is_acronym { text[span].into() } else { word }
    };
    Vec::from_iter(classifier.split_phrase(text, |_| true).map(restore_case))
}
