//! A linear model's scores for dense rows, and its gradient.
// Counted loops over a tile are what the compiler keeps in registers.
#![allow(clippy::needless_range_loop)]

use std::array::from_fn;

use bytemuck::{Zeroable, cast_slice, cast_slice_mut, pod_read_unaligned};
use pulp::{Simd, WithSimd};

use super::{dispatch, prefetch, vectorized};
use crate::real::Real;

/// Rows that share each load of the weights.
const ROWS: usize = 5;
/// Outputs that share each load of a row. A third would leave too few of 16 registers.
const OUTPUTS: usize = 2;

/// Writes each row's product with each row of `weights`. Both are `columns` wide, and the sums
/// are in `T`.
pub(crate) fn dot_rows<E: Copy + Into<f64>, T: Real>(
    rows: &[E],
    weights: &[T],
    columns: usize,
    out: &mut [f64],
) {
    dispatch(DotRows {
        rows,
        weights,
        columns,
        out,
    });
}

/// Adds each of `rows`, times its entry of `factors`, to `sums`.
pub(crate) fn add_rows<T: Real>(sums: &mut [T], factors: &[T], rows: &[T]) {
    const AT_ONCE: usize = 4;
    let columns = sums.len();
    vectorized(
        #[inline(always)]
        || {
            for (rows, given) in rows.chunks(AT_ONCE * columns).zip(factors.chunks(AT_ONCE)) {
                // A short last group repeats its last row, with no weight.
                let row = |i: usize| &rows[i.min(given.len() - 1) * columns..][..columns];
                let rows: [&[T]; AT_ONCE] = from_fn(row);
                let factors: [T; AT_ONCE] = from_fn(|i| given.get(i).copied().unwrap_or(T::zero()));
                let term = |i: usize, j: usize| factors[i] * rows[i][j];
                for j in 0..columns {
                    sums[j] += (term(0, j) + term(1, j)) + (term(2, j) + term(3, j));
                }
            }
        },
    );
}

pub(super) struct DotRows<'a, E, T> {
    pub rows: &'a [E],
    pub weights: &'a [T],
    pub columns: usize,
    pub out: &'a mut [f64],
}

impl<E: Copy + Into<f64>, T: Real> DotRows<'_, E, T> {
    /// `N` outputs from `first`, for the rows with these indices.
    #[inline(always)]
    fn tile<S: Simd, const N: usize>(&mut self, simd: S, indices: [usize; ROWS], first: usize) {
        let (columns, lanes) = (self.columns, size_of::<T::Lanes<S>>() / size_of::<T>());
        let rows: [&[E]; ROWS] = from_fn(|i| &self.rows[indices[i] * columns..][..columns]);
        let weights: [&[T]; N] = from_fn(|k| &self.weights[(first + k) * columns..][..columns]);
        let mut sums = [[T::Lanes::<S>::zeroed(); N]; ROWS];
        let whole = columns / lanes * lanes;
        for at in (0..columns / lanes).map(|register| register * lanes) {
            let mut factors = [T::Lanes::<S>::zeroed(); N];
            for k in 0..N {
                factors[k] = pod_read_unaligned(cast_slice(&weights[k][at..][..lanes]));
            }
            for i in 0..ROWS {
                let (mut values, stored) = ([T::Lanes::<S>::zeroed()], &rows[i][at..][..lanes]);
                for l in 0..lanes {
                    cast_slice_mut::<_, T>(&mut values)[l] = T::of(stored[l].into());
                }
                for k in 0..N {
                    sums[i][k] = T::fused(simd, values[0], factors[k], sums[i][k]);
                }
            }
        }
        let mut totals = [[0.0; N]; ROWS];
        for i in 0..ROWS {
            for k in 0..N {
                totals[i][k] = T::total(simd, sums[i][k]).wide();
            }
        }
        let outputs = self.weights.len() / columns;
        for i in 0..ROWS {
            for k in 0..N {
                for j in whole..columns {
                    totals[i][k] += rows[i][j].into() * weights[k][j].wide();
                }
            }
            self.out[indices[i] * outputs + first..][..N].copy_from_slice(&totals[i]);
        }
    }
}

impl<E: Copy + Into<f64>, T: Real> WithSimd for DotRows<'_, E, T> {
    type Output = ();

    #[inline(always)]
    fn with_simd<S: Simd>(mut self, simd: S) {
        let (columns, all) = (self.columns, self.rows);
        let (rows, outputs) = (all.len() / columns, self.weights.len() / columns);
        let groups = outputs.div_ceil(OUTPUTS);
        for top in (0..rows).step_by(ROWS) {
            // A short last tile repeats its last row.
            let indices = from_fn(|i| (top + i).min(rows - 1));
            for group in 0..groups {
                // Only the first group reads from memory, so the others ask for the next rows.
                if groups > 1 {
                    for next in (top + ROWS + group..rows.min(top + 2 * ROWS)).step_by(groups) {
                        prefetch(&all[next * columns..][..columns]);
                    }
                }
                let first = group * outputs / groups;
                match (group + 1) * outputs / groups - first {
                    1 => self.tile::<S, 1>(simd, indices, first),
                    _ => self.tile::<S, OUTPUTS>(simd, indices, first),
                }
            }
        }
    }
}
