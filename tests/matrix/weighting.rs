//! Term weighting schemes, checked against their formulas.

use std::assert_matches;

use lsi::{
    Error, TermDocMatrix,
    Weighting::{self, *},
    ndarray::{Array2, array},
};

use crate::common::{WEIGHTINGS, assert_all_close};

fn apply_weighting(counts: &Array2<f64>, weighting: Weighting) -> lsi::Result<Array2<f64>> {
    TermDocMatrix::from_array(counts)?
        .weighted(weighting)?
        .to_array()
}

/// The documented formulas, cell by cell.
fn compute_expected_weights(counts: &Array2<f64>, weighting: Weighting) -> Array2<f64> {
    let document_count = counts.ncols() as f64;
    let mut weights = counts.clone();
    for mut row in weights.rows_mut() {
        let present: Vec<f64> = row.iter().copied().filter(|&tf| tf != 0.0).collect();
        let total: f64 = present.iter().sum();
        let p_ln_p: f64 = present
            .iter()
            .map(|tf| tf / total * (tf / total).ln())
            .sum();
        let idf = 1.0 + ((1.0 + document_count) / (1.0 + present.len() as f64)).ln();
        row.mapv_inplace(|tf| match weighting {
            _ if tf == 0.0 => 0.0,
            Counts => tf,
            Binary => 1.0,
            SublinearTfIdf if tf >= 1.0 => (1.0 + tf.ln()) * idf,
            TfIdf | SublinearTfIdf => tf * idf,
            PowerIdf => {
                let ratio = (document_count + 10.0) / (1.0 + present.len() as f64);
                (1.0 + tf).ln() * ratio.ln().powf(1.25)
            }
            _ => (1.0 + tf).ln() * (1.0 + p_ln_p / (document_count + 1.0).ln()),
        });
    }
    for mut column in weights.columns_mut() {
        let norm = column.dot(&column).sqrt();
        if norm > 0.0 && !matches!(weighting, Counts | Binary) {
            column /= norm;
        }
    }
    weights
}

#[test]
fn every_weighting_matches_its_formula() {
    let mut rng = fastrand::Rng::with_seed(3);
    for shape in [(1, 1), (3, 40), (400, 300)] {
        let choices = [
            0.0, 0.0, 0.0, 1.0, 1.0, 2.0, 0.25, 3.5, 255.0, 256.0, 70_000.0,
        ];
        let counts = Array2::from_shape_simple_fn(shape, || rng.choice(choices).unwrap());
        for weighting in WEIGHTINGS {
            assert_all_close(
                &apply_weighting(&counts, weighting).unwrap(),
                &compute_expected_weights(&counts, weighting),
                1e-12,
            );
        }
    }
}

#[test]
fn term_in_every_document_has_nonzero_weight() {
    let counts = array![[1.0, 1.0], [1.0, 1.0], [0.0, 1.0]];
    for (weighting, cosine) in [(TfIdf, 0.709297), (LogEntropy, 0.462709)] {
        let weights = apply_weighting(&counts, weighting).unwrap();
        assert!((weights.column(0).dot(&weights.column(1)) - cosine).abs() < 1e-6);
    }
}

#[test]
fn extreme_entries_give_unit_columns() {
    let counts = array![[1.0, 4.0], [2.0, 0.0], [0.0, 1.0]];
    for scale in [5e-324, 1e-200, 1e200, 1e300] {
        let scaled = &counts * scale;
        assert_all_close(
            &apply_weighting(&scaled, TfIdf).unwrap(),
            &apply_weighting(&counts, TfIdf).unwrap(),
            1e-12,
        );
        for weighting in [SublinearTfIdf, LogEntropy] {
            let weights = apply_weighting(&scaled, weighting).unwrap();
            assert!(
                weights
                    .columns()
                    .into_iter()
                    .all(|c| (c.dot(&c) - 1.0).abs() < 1e-12)
            );
        }
    }
    let huge = array![[f64::MAX, f64::MAX]];
    assert_eq!(apply_weighting(&huge, TfIdf).unwrap(), array![[1.0, 1.0]]);
    assert_matches!(
        apply_weighting(&huge, LogEntropy),
        Err(Error::Unrepresentable { .. })
    );

    let wide_range = TermDocMatrix::from_array(array![[1e30f32], [1e-30]]).unwrap();
    assert_eq!(wide_range.weighted(TfIdf).unwrap().nonzeros(), 1);
}

#[test]
fn only_logarithmic_weightings_reject_negative_entries() {
    let counts = array![[1.0, -2.0]];
    assert_eq!(
        apply_weighting(&counts, TfIdf).unwrap(),
        array![[1.0, -1.0]]
    );
    for weighting in [SublinearTfIdf, LogEntropy] {
        let message = apply_weighting(&counts, weighting).unwrap_err().to_string();
        assert!(message.contains("-2 (term 0, document 1)"), "{message}");
    }
}
