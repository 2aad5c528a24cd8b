//! Exporting document vectors as NumPy's `.npy` format or as CSV.

use std::path::Path;

use anyhow::Result;
use lsi::ndarray::Array2;
use ndarray_npy::WriteNpyExt;

use crate::{
    Analysis,
    common::{escape_csv_cell, has_extension},
};

/// Encodes `vectors` in the format of `path`'s extension. A CSV row starts with the document's key
/// and its cluster, which is numbered from 1 as in the report. A blank line of a list has a zero
/// row with no key or cluster, so that rows align with lines.
pub fn format_vectors(path: &Path, analysis: &Analysis, vectors: &Array2<f64>) -> Result<Vec<u8>> {
    let mut documents = Vec::new();
    for document in 0..vectors.nrows() {
        if let Some(&line_index) = analysis.line_indices.get(document) {
            documents.resize(line_index, None);
        }
        documents.push(Some(document));
    }
    let get_value =
        |(row, column): (usize, usize)| documents[row].map_or(0.0, |id| vectors[[id, column]]);
    let vectors = Array2::from_shape_fn((documents.len(), vectors.ncols()), get_value);

    let mut bytes = Vec::new();
    if has_extension(path, "npy") {
        vectors.write_npy(&mut bytes)?;
        return Ok(bytes);
    }
    let mut writer = csv::Writer::from_writer(bytes);
    let factors = (1..=vectors.ncols()).map(|number| format!("factor_{number}"));
    writer.write_record(["key".into(), "cluster".into()].into_iter().chain(factors))?;
    for (document, vector) in documents.iter().zip(vectors.outer_iter()) {
        let key = document.map(|id| escape_csv_cell(analysis.get_key(id)));
        let cluster = document.map(|id| (analysis.clusters.assignments()[id] + 1).to_string());
        writer.write_field(key.unwrap_or_default())?;
        writer.write_field(cluster.unwrap_or_default())?;
        writer.write_record(vector.iter().map(|value| format!("{value:.6}")))?;
    }
    Ok(writer.into_inner()?)
}
