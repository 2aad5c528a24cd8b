//! The HTML report: `report.html` with its script and data inlined.

use std::path::Path;

use anyhow::Result;
use serde_json::{Value, json};

use crate::{Analysis, common::strip_controls, layout::Point};

/// The maximum number of characters of a document that are shown on hover.
const EXCERPT_LEN: usize = 160;
const CENTRAL_DOCUMENT_COUNT: usize = 3;
const TOPIC_TERM_COUNT: usize = 8;

pub fn format_html(source: &Path, analysis: &Analysis, points: &[Point]) -> Result<String> {
    let model = analysis.model;
    let describe_cluster = |(cluster, size)| {
        let central = (analysis.clusters).central_documents(cluster, CENTRAL_DOCUMENT_COUNT)?;
        let central = Vec::from_iter(central.iter().map(|x| describe_document(analysis, x.id)));
        let words = analysis.get_cluster_words(cluster)?;
        Ok(json!({ "size": size, "words": words, "central": central }))
    };
    let describe_topic = |topic| {
        let terms = model.topic(topic, TOPIC_TERM_COUNT)?.into_iter();
        Ok(terms
            .map(|(id, x)| json!([analysis.get_word(id), round(x)]))
            .collect())
    };
    let describe_point = |point: &Point| {
        let [x, y] = point.position.map(|x| round(x.into()));
        json!([
            x,
            y,
            point.cluster,
            describe_document(analysis, point.document)
        ])
    };
    let clusters = analysis.count_members().into_iter().enumerate();
    let data = json!({
        "title": source.file_name().unwrap_or(source.as_os_str()).to_string_lossy(),
        "summary": analysis.format_summary(),
        "documentCount": model.documents(),
        "clusters": clusters.map(describe_cluster).collect::<Result<Value>>()?,
        "topics": (0..model.rank()).map(describe_topic).collect::<Result<Vec<Value>>>()?,
        "singularValues": model.singular_values().to_vec(),
        "energy": model.energy().to_vec(),
        "points": Value::from_iter(points.iter().map(describe_point)),
    });
    // Without `<`, no text can end the script element. The script inserts text only as text nodes.
    let data = data.to_string().replace('<', "\\u003c");
    let template = include_str!("report.html").replace("{{script}}", include_str!("report.js"));
    Ok(template.replace("{{data}}", &data))
}

/// Returns the key of `document` and the start of its text.
fn describe_document(analysis: &Analysis, document: usize) -> [String; 2] {
    let (key, text) = &analysis.documents[document];
    let words = Vec::from_iter(text.split_whitespace().take(EXCERPT_LEN));
    let mut excerpt = words.join(" ");
    if let Some((end, _)) = excerpt.char_indices().nth(EXCERPT_LEN) {
        excerpt.replace_range(end.., "…");
    }
    [key, &excerpt].map(|text| strip_controls(text))
}

fn round(value: f64) -> f64 {
    (value * 1000.0).round() / 1000.0
}
