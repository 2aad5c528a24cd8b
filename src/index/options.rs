//! The options that an index keeps and saves.

use std::{str::FromStr, sync::Arc};

use crate::{
    Error, ProgressMonitor, Result, Tokenizer,
    format::{Decoder, Encoder, Persist},
    limits, svd,
};

/// The scoring function of an [`Index`](crate::Index). `docs/ranking.md` has the formulas and the
/// retrieval quality of each.
///
/// It parses from its name, case-insensitively.
///
/// ```
/// assert_eq!("lexical".parse::<lsi::Ranking>()?, lsi::Ranking::Lexical);
/// # Ok::<(), lsi::Error>(())
/// ```
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Hash)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
#[cfg_attr(feature = "serde", serde(rename_all = "lowercase"))]
#[non_exhaustive]
pub enum Ranking {
    /// A hybrid of both scores. The best lexical match comes first, and documents on the topic of
    /// the best matches rank higher.
    #[default]
    Blended,
    /// Shared words only: BM25F for a query, and the sparse cosine for two documents.
    Lexical,
    /// The latent cosine only. It is good at broad topics and poor at rare words, and it reads
    /// every document's vector. A text outside the latent space, such as one whose words were added
    /// after the last fit, scores 0 with every text, itself included.
    Latent,
}

/// The ranking of each code in a file.
const RANKINGS: [Ranking; 3] = [Ranking::Blended, Ranking::Lexical, Ranking::Latent];

impl FromStr for Ranking {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        let is_match = |ranking: &Self| format!("{ranking:?}").eq_ignore_ascii_case(text.trim());
        let (got, expected) = (format!("{text:?}"), "blended, lexical or latent");
        let ranking = RANKINGS.into_iter().find(is_match);
        ranking.ok_or_else(|| Error::invalid_argument("the ranking", got, expected))
    }
}

/// The settings behind [`IndexBuilder`](super::IndexBuilder)'s methods of the same names.
#[derive(Debug, Clone)]
pub(super) struct IndexOptions {
    pub(super) tokenizer: Tokenizer,
    pub(super) ranking: Ranking,
    pub(super) rank: Option<usize>,
    pub(super) auto_refit: bool,
    pub(super) field_weights: Vec<f64>,
    pub(super) synonyms: Arc<[Vec<String>]>,
    /// Whether some indexed words may be stems, as all are in a stemmed file of format 1.
    pub(super) has_stems: bool,
    pub(super) monitor: ProgressMonitor,
}

impl Default for IndexOptions {
    fn default() -> Self {
        Self {
            tokenizer: Tokenizer::default(),
            ranking: Ranking::default(),
            rank: None,
            auto_refit: true,
            field_weights: Vec::new(),
            synonyms: Arc::default(),
            has_stems: false,
            monitor: ProgressMonitor::default(),
        }
    }
}

impl IndexOptions {
    pub(super) fn validate(&self) -> Result<()> {
        let is_invalid = |weight: &&f64| !(1e-3..=1e3).contains(*weight);
        if let Some(weight) = self.field_weights.iter().find(is_invalid) {
            let (name, expected) = ("a field's weight", "from 0.001 to 1000");
            return Err(Error::invalid_argument(name, weight, expected));
        }
        if let Some(phrase) = self.synonyms.iter().flatten().find(|s| s.trim().is_empty()) {
            let (got, expected) = (format!("{phrase:?}"), "a word or a phrase");
            return Err(Error::invalid_argument("a synonym", got, expected));
        }
        self.rank
            .map_or(Ok(()), |k| svd::check_rank(k, limits::MAX_RANK))
    }

    pub(super) fn detects_language(&self) -> bool {
        self.tokenizer.language().is_none() && !self.tokenizer.has_custom_terms()
    }

    /// Reads the leading fields, which every format version has.
    pub(super) fn decode_common_fields(input: &mut Decoder<'_>) -> Result<Self> {
        Ok(Self {
            tokenizer: Tokenizer::decode(input)?,
            ranking: input.read_variant("ranking", &RANKINGS)?,
            rank: Some(input.read_size()?).filter(|&k| k > 0),
            auto_refit: input.read_flag()?,
            ..Self::default()
        })
    }
}

impl Persist for IndexOptions {
    fn encode(&self, out: &mut Encoder<'_>) {
        self.tokenizer.encode(out);
        out.write_variant(&RANKINGS, self.ranking);
        out.write_size(self.rank.unwrap_or(0));
        out.write_flag(self.auto_refit);
        out.write_slice(&self.field_weights);
        out.write_flag(self.has_stems);
        out.write_size(self.synonyms.len());
        (self.synonyms.iter()).for_each(|group| out.write_strings(group));
    }

    fn decode(input: &mut Decoder<'_>) -> Result<Self> {
        let mut options = Self::decode_common_fields(input)?;
        (options.field_weights, options.has_stems) = (input.read_slice()?, input.read_flag()?);
        if input.format_version() > 2 {
            let groups = 0..input.read_size()?;
            let read_group = |_| Ok(input.read_strings()?.iter().map(str::to_owned).collect());
            options.synonyms = groups.map(read_group).collect::<Result<_>>()?;
        }
        options.validate()?;
        Ok(options)
    }
}
