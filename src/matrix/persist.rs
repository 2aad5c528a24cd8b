//! Serialization of matrices and term weights.
//!
//! | value | layout |
//! |---|---|
//! | matrix | `row_count` (size), `col_ptr` (`u64` slice), `row_idx` (`u32` slice), values (slice) |
//! | weighting | `u8`: 0 counts, 1 binary, 2 tf-idf, 3 sublinear tf-idf, 4 log-entropy, 5 power idf |
//! | weights | weighting, global weight of unseen terms (`f64`), global weights (`f64` slice) |

use super::{
    CscMatrix, TermDocMatrix, TermWeights, Weighting, csc::TASK_ENTRY_COUNT, weighting::RawCount,
};
use crate::{
    Real, Result,
    format::{Decoder, Encoder, Number, Persist, ensure_valid},
    limits, parallel,
};

impl<T: RawCount + Number> Persist for CscMatrix<T> {
    fn encode(&self, output: &mut Encoder<'_>) {
        output.write_size(self.row_count());
        output.write_slice(self.col_ptr());
        output.write_slice(self.row_idx());
        output.write_slice(self.values());
    }

    /// The file size does not bound `row_count`: validate it before using it to size an allocation.
    fn decode(input: &mut Decoder<'_>) -> Result<Self> {
        let (row_count, col_ptr) = (input.read_size()?, input.read_slice::<u64>()?);
        let (row_idx, values) = (input.read_slice()?, input.read_slice()?);
        let (index_count, value_count) = (row_idx.len(), values.len());
        ensure_valid!(
            index_count == value_count,
            "matrix has {index_count} row indices but {value_count} values"
        );
        let (first, last) = (col_ptr.first(), col_ptr.last());
        ensure_valid!(
            first == Some(&0) && last == Some(&(value_count as u64)) && col_ptr.is_sorted(),
            "matrix column offsets ({first:?} to {last:?}) do not ascend from 0 to {value_count}"
        );
        let matrix = Self::from_unsorted_parts(row_count, (col_ptr, row_idx, values));
        limits::check_shape(row_count, matrix.column_count())?;
        let blocks = matrix.partition_columns(TASK_ENTRY_COUNT);
        let check = |j| check_column(&matrix, j);
        parallel::try_map(blocks, |mut block| block.try_for_each(check))?;
        Ok(matrix)
    }
}

fn check_column<T: RawCount>(matrix: &CscMatrix<T>, j: usize) -> Result<()> {
    let ((_, values), row_count) = (matrix.column(j), matrix.row_count());
    ensure_valid!(
        matrix.has_valid_rows(j),
        "row indices of matrix column {j} are not strictly ascending and below {row_count}"
    );
    let is_valid = |value: f64| (value != 0.0) & value.is_finite();
    ensure_valid!(
        (values.iter()).fold(true, |all, value| all & is_valid(value.as_f64())),
        "matrix column {j} has a zero or non-finite value"
    );
    Ok(())
}

impl<T: Real> Persist for TermDocMatrix<T> {
    fn encode(&self, output: &mut Encoder<'_>) {
        self.by_document().encode(output);
    }

    fn decode(input: &mut Decoder<'_>) -> Result<Self> {
        CscMatrix::decode(input).map(Self::from_csc)
    }
}

/// The weighting of each code.
const WEIGHTINGS: [Weighting; 6] = {
    use Weighting::*;
    [Counts, Binary, TfIdf, SublinearTfIdf, LogEntropy, PowerIdf]
};

impl Persist for TermWeights {
    fn encode(&self, output: &mut Encoder<'_>) {
        output.write_variant(&WEIGHTINGS, self.weighting);
        output.write_number(self.unseen);
        output.write_slice(&self.global);
    }

    fn decode(input: &mut Decoder<'_>) -> Result<Self> {
        let weights = Self {
            weighting: input.read_variant("weighting", &WEIGHTINGS)?,
            unseen: input.read_number()?,
            global: input.read_slice()?,
        };
        let range = weights.weighting.global_weight_range();
        for weight in weights.global.iter().chain([&weights.unseen]) {
            ensure_valid!(
                range.contains(weight),
                "term weight {weight} is outside {range:?}"
            );
        }
        Ok(weights)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{
        format::{self, FileKind},
        matrix::csc::CscParts,
    };

    fn round_trip<T: Persist>(value: &T) -> Result<T> {
        let mut bytes = Vec::new();
        format::write_to(&mut bytes, FileKind::Corpus, value)?;
        format::read_from(&mut &bytes[..], FileKind::Corpus)
    }

    #[test]
    fn decode_checks_each_csc_invariant() {
        let valid = CscMatrix::from_parts(3, (vec![0, 2, 3], vec![0, 2, 1], vec![1.0, -2.0, 3.0]));
        assert_eq!(round_trip(&valid).unwrap(), valid);
        let corruptions: [fn(&mut usize, &mut CscParts<f64>); 10] = [
            |row_count, _| *row_count = 2,
            |row_count, _| *row_count = usize::MAX,
            |_, (col_ptr, ..)| col_ptr.clear(),
            |_, (col_ptr, ..)| col_ptr[0] = 1,
            |_, (col_ptr, ..)| col_ptr[1] = 9,
            |_, (col_ptr, ..)| col_ptr[2] = 2,
            |_, (_, row_idx, _)| row_idx[1] = 0,
            |_, (_, row_idx, _)| row_idx.truncate(2),
            |_, (.., values)| values[2] = 0.0,
            |_, (.., values)| values[2] = f64::NAN,
        ];
        for corrupt in corruptions {
            let (mut row_count, mut parts) = (valid.row_count(), valid.clone().into_parts());
            corrupt(&mut row_count, &mut parts);
            let matrix = CscMatrix::from_unsorted_parts(row_count, parts);
            let message = round_trip(&matrix).unwrap_err().to_string();
            assert!(message.contains("damaged"), "{message}");
        }
    }

    #[test]
    fn weights_round_trip_unless_out_of_range() {
        let counts = CscMatrix::from_parts(3, (vec![0, 2, 3], vec![0, 1, 0], vec![1, 4, 1]));
        for weighting in WEIGHTINGS {
            let mut weights = TermWeights::fit(weighting, &counts).unwrap();
            assert_eq!(round_trip(&weights).unwrap(), weights);
            for weight in [0.0, -1.0, 1e300, f64::NAN] {
                weights.global[0] = weight;
                assert!(round_trip(&weights).is_err());
            }
        }
    }
}
