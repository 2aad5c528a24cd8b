//! Parallel loops over chunks of a tall matrix's rows. Chunk boundaries and the order of reduction
//! depend only on the row count, so results do not depend on the thread count.

use std::{collections::BTreeMap, ops::Range, sync::Mutex};

use ndarray::{ArrayViewMut2, Axis};

use super::block_kernels::PANEL_HEIGHT;
use crate::parallel::{self, lock};

/// The maximum row count of one task. Sums across tasks are accumulated in f64.
const MAX_CHUNK_LEN: usize = 8 * PANEL_HEIGHT;

/// Returns a chunk length in whole panels that divides `row_count` rows about evenly among tasks,
/// of which a short matrix still has several.
pub(crate) fn choose_chunk_len(row_count: usize) -> usize {
    (row_count.div_ceil(16).next_multiple_of(PANEL_HEIGHT)).clamp(MAX_CHUNK_LEN / 4, MAX_CHUNK_LEN)
}

/// Maps the nonempty `tasks` in parallel, and reduces the results in task order.
pub(crate) fn map_reduce<T, R: Send>(
    tasks: impl Iterator<Item = T> + Send,
    map: impl Fn(T) -> R + Sync,
    reduce: impl Fn(R, R) -> R + Sync,
) -> R {
    let state = Mutex::new((None, 0, BTreeMap::new()));
    parallel::for_each(tasks.enumerate(), |(index, task)| {
        let result = map(task);
        let (total, next_index, pending_results) = &mut *lock(&state);
        pending_results.insert(index, result);
        while let Some(result) = pending_results.remove(next_index) {
            *total = total.take().into_iter().chain([result]).reduce(&reduce);
            *next_index += 1;
        }
    });
    lock(&state).0.take().expect("tasks is nonempty")
}

/// [`map_reduce`] over the chunks of `0..row_count`.
pub(crate) fn map_reduce_rows<R: Send>(
    row_count: usize,
    map: impl Fn(Range<usize>) -> R + Sync,
    reduce: impl Fn(R, R) -> R + Sync,
) -> R {
    let chunk_len = choose_chunk_len(row_count);
    if row_count <= chunk_len {
        return map(0..row_count);
    }
    let map_chunk = |start| map(start..row_count.min(start + chunk_len));
    map_reduce((0..row_count).step_by(chunk_len), map_chunk, reduce)
}

/// Calls `process` in parallel with each chunk of `matrix` and the index of its first row.
pub(crate) fn for_each_row_chunk<T: Send + Sync>(
    mut matrix: ArrayViewMut2<T>,
    process: &(impl Fn(usize, ArrayViewMut2<T>) + Sync),
) {
    let chunk_len = choose_chunk_len(matrix.nrows());
    let chunks = matrix.axis_chunks_iter_mut(Axis(0), chunk_len).enumerate();
    parallel::for_each(chunks, |(index, chunk)| process(index * chunk_len, chunk));
}
