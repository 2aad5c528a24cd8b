//! Collections with relevance judgments, and ranking metrics.

use std::{
    collections::{BTreeMap, HashMap, HashSet},
    fs::{self, File},
    io::{BufWriter, Write},
    path::Path,
};

use anyhow::{Context, Result, bail, ensure};
use lsi::{Index, Ranking};

use crate::common::InputOptions;

/// The number of hits evaluated per query.
pub const EVALUATION_DEPTH: usize = 1000;

/// One query's `(key, score)` hits, in descending order of score.
pub type RankedHits = Vec<(String, f64)>;

/// Documents, and the queries that have relevance judgments.
pub struct JudgedCollection {
    pub name: String,
    pub documents: Vec<(String, String)>,
    queries: Vec<JudgedQuery>,
}

struct JudgedQuery {
    id: String,
    text: String,
    /// The keys of the relevant documents.
    relevant: HashSet<String>,
}

/// Scores one query from the 1-based ranks of its relevant hits and its relevant document count.
type Metric = fn(&[usize], usize) -> f64;

impl JudgedCollection {
    /// Loads the collections in `directory` and its immediate subdirectories, sorted by path.
    pub fn load_all(directory: &Path, input_options: &InputOptions) -> Result<Vec<Self>> {
        let displayed_path = directory.display();
        let entries = fs::read_dir(directory).with_context(|| {
            format!("cannot open {displayed_path}: give the directory that has qrels.tsv")
        })?;
        let mut directories = vec![directory.to_owned()];
        for entry in entries {
            directories.push(entry?.path());
        }
        let has_file = |directory: &Path, name| directory.join(name).exists();
        directories.retain(|directory| {
            has_file(directory, "qrels.tsv") || has_file(directory, "queries.tsv")
        });
        directories.sort();
        ensure!(
            !directories.is_empty(),
            "no qrels.tsv in {displayed_path} or in a directory of it: see --help for the layout"
        );
        let read = |directory: &_| Self::read(directory, input_options);
        directories.iter().map(AsRef::as_ref).map(read).collect()
    }

    fn read(directory: &Path, input_options: &InputOptions) -> Result<Self> {
        let read_table = |name| {
            Ok::<_, anyhow::Error>(
                input_options
                    .read_collection(&directory.join(name))?
                    .documents,
            )
        };
        let (documents, queries) = (read_table("docs.tsv")?, read_table("queries.tsv")?);
        let path = directory.join("qrels.tsv");
        let queries = read_qrels(
            &path,
            input_options,
            &documents,
            queries.into_iter().collect(),
        )
        .with_context(|| format!("cannot read {}", path.display()))?;
        let name = directory.canonicalize()?;
        let name = name.file_name().unwrap_or_default().to_string_lossy();
        Ok(Self {
            name: name.into_owned(),
            documents,
            queries,
        })
    }

    pub fn queries(&self) -> impl Iterator<Item = &str> {
        self.queries.iter().map(|query| query.text.as_str())
    }

    /// Searches `index` for `rewrite_query` of each query's text.
    pub fn search_all(
        &self,
        index: &Index,
        ranking: Ranking,
        rewrite_query: fn(&str) -> String,
    ) -> Vec<RankedHits> {
        let hits = |query| {
            index
                .query(&rewrite_query(query))
                .ranking(ranking)
                .top(EVALUATION_DEPTH)
                .into_iter()
        };
        self.queries()
            .map(|query| hits(query).map(|hit| (hit.key, hit.score)).collect())
            .collect()
    }

    /// Returns the mean of `metric` over the queries.
    pub fn evaluate(&self, run: &[RankedHits], metric: Metric) -> f64 {
        let score = |(query, hits): (&JudgedQuery, &RankedHits)| {
            let relevant_hits = (1..)
                .zip(hits)
                .filter(|(_, (key, _))| query.relevant.contains(key));
            let ranks: Vec<_> = relevant_hits.map(|(rank, _)| rank).collect();
            metric(&ranks, query.relevant.len())
        };
        let scores: Vec<_> = self.queries.iter().zip(run).map(score).collect();
        mean(&scores)
    }

    /// Mean average precision.
    pub fn measure_map(&self, index: &Index, ranking: Ranking) -> f64 {
        self.evaluate(
            &self.search_all(index, ranking, str::to_owned),
            average_precision,
        )
    }

    pub fn write_run(&self, path: &Path, run: &[RankedHits]) -> Result<()> {
        let keys = self.documents.iter().map(|(key, _)| key);
        let mut ids = keys.chain(self.queries.iter().map(|query| &query.id));
        if let Some(id) = ids.find(|id| id.contains(char::is_whitespace)) {
            bail!("TREC's format has no room for the space in the id {id:?}: remove it");
        }
        path.parent().map_or(Ok(()), fs::create_dir_all)?;
        let mut file = BufWriter::new(File::create(path)?);
        for (JudgedQuery { id, .. }, hits) in self.queries.iter().zip(run) {
            for (rank, (key, score)) in (1..).zip(hits) {
                writeln!(file, "{id} Q0 {key} {rank} {score} lsi")?;
            }
        }
        Ok(file.flush()?)
    }
}

/// Reads the judgments at `path`, and returns the queries of `texts` that have any.
fn read_qrels(
    path: &Path,
    input_options: &InputOptions,
    documents: &[(String, String)],
    texts: HashMap<String, String>,
) -> Result<Vec<JudgedQuery>> {
    let keys: HashSet<_> = documents.iter().map(|(key, _)| key).collect();
    let mut qrels = BTreeMap::<_, HashSet<_>>::new();
    for row in input_options.open_table(path, &[])?.into_rows() {
        let mut row = row?;
        row.cells.retain(|cell| !cell.is_empty());
        let (line, cells) = (row.number, row.cells);
        let Ok([query, key]) = <[String; 2]>::try_from(cells) else {
            bail!(
                "line {line} is not query id TAB document id: list relevant pairs, with no grades"
            );
        };
        ensure!(
            texts.contains_key(&query),
            "line {line} has the query {query:?}, which queries.tsv lacks: add it there, or pass \
             --header if each table starts with its columns' names"
        );
        ensure!(
            keys.contains(&key),
            "line {line} has the document {key:?}, which docs.tsv lacks: add it there"
        );
        qrels.entry(query).or_default().insert(key);
    }
    ensure!(!qrels.is_empty(), "it is empty: list the relevant pairs");
    let query = |(id, relevant)| JudgedQuery {
        text: texts[&id].clone(),
        id,
        relevant,
    };
    Ok(qrels.into_iter().map(query).collect())
}

pub fn average_precision(ranks: &[usize], relevant_count: usize) -> f64 {
    let precision = |(hit_count, &rank)| f64::from(hit_count) / rank as f64;
    let precisions = (1..).zip(ranks).map(precision);
    precisions.fold(0.0, |sum, precision| sum + precision) / relevant_count as f64
}

pub fn ndcg_at_10(ranks: &[usize], relevant_count: usize) -> f64 {
    let add_gain = |sum, rank: usize| sum + 1.0 / (rank as f64 + 1.0).log2();
    let top_ranks = ranks.iter().copied().filter(|&rank| rank <= 10);
    top_ranks.fold(0.0, add_gain) / (1..=relevant_count.min(10)).fold(0.0, add_gain)
}

pub fn mean(values: &[f64]) -> f64 {
    values.iter().sum::<f64>() / values.len() as f64
}

/// `a / b`, with 0 / 0 defined as 1.
pub fn ratio(a: f64, b: f64) -> f64 {
    if a == b { 1.0 } else { a / b }
}

/// Transposes the two middle letters of the longest word.
pub fn inject_typo(query: &str) -> String {
    let words = query.split(|c: char| !c.is_alphanumeric() && c != '_');
    let word = words.max_by_key(|word| word.chars().count()).unwrap_or("");
    let mut letters: Vec<char> = word.chars().collect();
    if let middle @ 1.. = letters.len() / 2 {
        letters.swap(middle - 1, middle);
    }
    query.replacen(word, &String::from_iter(letters), 1)
}
