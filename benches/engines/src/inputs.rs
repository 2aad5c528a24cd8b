//! Collections, and queries taken from them.

use std::{fs, path::Path};

use anyhow::{Context, Result};

pub type Documents = Vec<(String, String)>;

/// Reads a table of `id TAB text`.
pub fn read_table(path: &Path) -> Result<Documents> {
    let text =
        fs::read_to_string(path).with_context(|| format!("cannot read {}", path.display()))?;
    let rows = text.lines().filter_map(|line| line.split_once('\t'));
    Ok(rows
        .map(|(id, text)| (id.to_owned(), text.to_owned()))
        .collect())
}

/// Replaces each key by its position, because a dictionary's headwords are not unique.
pub fn rekey_by_position(documents: Documents) -> Documents {
    let numbered = documents.into_iter().enumerate();
    numbered
        .map(|(id, (_, text))| (id.to_string(), text))
        .collect()
}

/// Generates `document_count` documents of 362 bytes on average, each a run of words from one of
/// `sources`.
pub fn recombine(sources: &[&Documents], document_count: usize) -> Documents {
    let join = |documents: &&Documents| {
        Vec::from_iter(documents.iter().map(|row| row.1.as_str())).join(" ")
    };
    let (texts, mut rng) = (
        Vec::from_iter(sources.iter().map(join)),
        fastrand::Rng::with_seed(1),
    );
    let document = |id: usize| {
        let text = &texts[id % texts.len()];
        let find_space = |offset: usize| {
            text.as_bytes()[offset..]
                .iter()
                .position(|&b| b == b' ')
                .map_or(text.len(), |distance| offset + distance)
        };
        let start = find_space(rng.usize(..text.len()));
        let end = find_space(text.len().min(start + rng.usize(60..660)));
        (id.to_string(), text[start..end].trim().to_owned())
    };
    (0..document_count).map(document).collect()
}

/// Samples runs of one to six consecutive words from `documents`.
pub fn sample_queries(documents: &Documents, query_count: usize) -> Vec<String> {
    let mut rng = fastrand::Rng::with_seed(2);
    let query = || {
        let words = documents[rng.usize(..documents.len())].1.split_whitespace();
        let words = Vec::from_iter(words.filter(|word| word.contains(char::is_alphanumeric)));
        let runs = words.windows(rng.usize(1..=6));
        rng.choice(runs).map(|run| run.join(" "))
    };
    std::iter::repeat_with(query)
        .flatten()
        .take(query_count)
        .collect()
}

/// Returns the prefix of each query after each letter, as in search-as-you-type.
pub fn expand_keystrokes(queries: &[String]) -> Vec<String> {
    let prefixes = |query: &'_ String| {
        let letters = query.char_indices().filter(|(_, c)| c.is_alphanumeric());
        Vec::from_iter(letters.map(|(offset, c)| query[..offset + c.len_utf8()].to_owned()))
    };
    queries.iter().flat_map(prefixes).collect()
}
