//! The second derivatives of a linear model's mean loss.
//!
//! The variables are in order of output, and within one the columns and then the bias.

use nalgebra::DMatrix;

use super::sum::{Head, Scratch};
use super::{Linear, Pooled};
use crate::data::Row;
use crate::kernel::{Block, Mode, View, ViewMut, lightly_vectorized, padded, product};
use crate::objective::Batch;
use crate::parallel::Team;
use crate::real::{Aligned, Real, zeros};
use crate::solver::monitor::Cancel;
use crate::{Loss, Result};

/// A term whose loss bends less than this, over n, has been settled. If it is a gross outlier it
/// would still outweigh all the others, and hold its column to steps that gain nothing.
const NEGLIGIBLE: f64 = 1e-14;
/// Terms taken at once.
const TILE: usize = 96;
/// The rows of a block that one matrix product sums. Less of its lower triangle is then wasted.
const PANEL: usize = 24;
/// A matrix product's multiplications in the time that one takes with look-ups by index.
const PRODUCT_SPEED: f64 = 20.0;

/// Roughly the time for a term's share of the Hessian, in multiplications with look-ups, and
/// whether matrix products are the faster way.
pub(crate) fn cost_per_term<T: Real>(sum: &Linear<T>) -> (f64, bool) {
    let (columns, row_len) = sum.shape();
    let sparse = blocks(sum).count() as f64 * (10.0 + (row_len + 1.0).powi(2) / 2.0);
    match dense_cost(sum, columns) {
        dense if dense < sparse || sum.design.keeps_zeros() => (dense, true),
        _ => (sparse, false),
    }
}

/// That time by matrix products, for so many `columns`.
pub(super) fn dense_cost<T: Real>(sum: &Linear<T>, columns: usize) -> f64 {
    let sides = (columns + 1) as f64;
    let product = sides * (sides + PANEL as f64) / 2.0 / PRODUCT_SPEED;
    blocks(sum).count() as f64 * (10.0 + product + sides / 4.0)
}

/// The pairs of outputs k ≤ l whose block is not zero.
fn blocks<T: Real>(sum: &Linear<T>) -> impl Iterator<Item = (usize, usize)> + use<T> {
    let (outputs, coupled) = (sum.head.outputs, sum.head.loss.couples_outputs());
    (0..outputs).flat_map(move |k| (k..if coupled { outputs } else { k + 1 }).map(move |l| (k, l)))
}

/// The Hessian at x.
pub(crate) fn hessian<T: Real>(
    sum: &Linear<T>,
    x: &[T],
    team: &Team,
    cancel: Cancel,
) -> Result<DMatrix<f64>> {
    let (n, sides, width) = (sum.terms.len(), sum.design.columns + 1, sum.head.width());
    let by_products = cost_per_term(sum).1;
    let parts = team.split(n, |part| {
        let mut sums: Vec<Triangle> = blocks(sum).map(|_| Triangle::new(sides)).collect();
        let mut scratch = Scratch::new(sum.head);
        let mut tiles = [(); 2].map(|()| Block::zeros(TILE + 1, sides));
        for first in part.clone().step_by(TILE).take_while(|_| !cancel.is_set()) {
            let terms: Vec<usize> = (first..part.end.min(first + TILE)).collect();
            let batch = Batch {
                terms: &terms,
                noise: 0,
            };
            // A square bends alike everywhere, and never asks for its slope.
            if sum.head.loss != Loss::Squared {
                scratch.differentiate(sum.rows(), sum.head, x, batch);
            }
            let Pooled {
                sums: slopes,
                buffer,
                ..
            } = &mut scratch.pooled;
            let bend = |i: usize, outputs| {
                let (index, weight) = sum.terms.get(terms[i]);
                let slope = |k: usize| slopes[i * width + k].wide() / weight;
                let target = sum.head.responses.get(index);
                let bend = weight * sum.head.loss.second_derivative(target, outputs, slope);
                if bend.abs() < NEGLIGIBLE * n as f64 {
                    0.0
                } else {
                    bend
                }
            };
            let rows = terms.iter().map(|&term| sum.terms.get(term).0);
            if let Some(reader) = sum.design.reader().filter(|_| by_products) {
                reader.fill(&mut tiles[0], rows);
            } else {
                for (i, row) in rows.enumerate() {
                    let row = sum.design.row(row, buffer);
                    if by_products {
                        spread(row, tiles[0].row_mut(i));
                    } else {
                        for (triangle, outputs) in sums.iter_mut().zip(blocks(sum)) {
                            triangle.add_row(row, bend(i, outputs));
                        }
                    }
                }
            }
            if by_products {
                for (triangle, outputs) in sums.iter_mut().zip(blocks(sum)) {
                    let bends: Vec<f64> = (0..terms.len()).map(|i| bend(i, outputs)).collect();
                    triangle.add_tile(&mut tiles, &bends);
                }
            }
        }
        sums
    })?;
    let size = sides * sum.head.outputs;
    let mut hessian = DMatrix::zeros(size, size);
    for (block, (k, l)) in blocks(sum).enumerate() {
        for (i, j) in (0..sides).flat_map(|i| (i..sides).map(move |j| (i, j))) {
            let entry = parts.iter().map(|part| part[block].get(i, j)).sum::<f64>() / n as f64;
            for (p, q) in [
                (k * sides + i, l * sides + j),
                (k * sides + j, l * sides + i),
            ] {
                (hessian[(p, q)], hessian[(q, p)]) = (entry, entry);
            }
        }
    }
    Ok(hessian)
}

/// Writes the row with its zeros, and then a 1 for the bias.
fn spread(row: Row, dense: &mut [f64]) {
    dense.fill(0.0);
    row.iter().for_each(|(j, a)| dense[j] = a.into());
    dense[dense.len() - 1] = 1.0;
}

/// The upper triangle of Σ bend·aaᵀ, where a is a row followed by a 1.
struct Triangle {
    sides: usize,
    stride: usize,
    /// With a spare row, so that a view may begin in mid-row.
    sums: Aligned<f64>,
}

impl Triangle {
    fn new(sides: usize) -> Self {
        let stride = padded::<f64>(sides);
        Self {
            sides,
            stride,
            sums: zeros((sides + 1) * stride),
        }
    }

    fn get(&self, i: usize, j: usize) -> f64 {
        self.sums[i * self.stride + j]
    }

    fn add_row(&mut self, row: Row, bend: f64) {
        let bias = self.sides - 1;
        for (i, (j, a)) in row.iter().enumerate() {
            let (sums, factor) = (
                &mut self.sums[j * self.stride..][..=bias],
                bend * f64::from(a),
            );
            let (indices, last_indices) = row.indices[i..].as_chunks::<4>();
            let (values, last_values) = row.values[i..].as_chunks::<4>();
            for (indices, values) in indices.iter().zip(values) {
                let terms = values.map(|b| factor * f64::from(b));
                (0..4).for_each(|l| sums[indices[l] as usize] += terms[l]);
            }
            for (&j, &b) in last_indices.iter().zip(last_values) {
                sums[j as usize] += factor * f64::from(b);
            }
            sums[bias] += factor;
        }
        self.sums[bias * self.stride + bias] += bend;
    }

    /// Adds the first of `rows`, one for each of `bends`. `bent` is room to work in.
    fn add_tile(&mut self, [rows, bent]: &mut [Block<f64>; 2], bends: &[f64]) {
        let are_ones = bends.iter().all(|&bend| bend == 1.0);
        lightly_vectorized(
            #[inline(always)]
            || {
                for (i, bend) in bends.iter().enumerate().filter(|_| !are_ones) {
                    let pairs = bent.row_mut(i).iter_mut().zip(rows.row(i));
                    pairs.for_each(|(bent, a)| *bent = bend * a);
                }
            },
        );
        let (rows, bent) = (&*rows, if are_ones { &*rows } else { &*bent });
        let (stride, count) = (self.stride, bends.len());
        for top in (0..self.sides).step_by(PANEL) {
            let height = PANEL.min(self.sides - top);
            let [left, right] =
                [(rows, height), (bent, self.sides - top)].map(|(tile, columns)| {
                    View::new(
                        &tile.flat(count + 1)[top..][..count * stride],
                        columns,
                        stride,
                    )
                });
            let sums = ViewMut::new(
                &mut self.sums[top * stride + top..][..height * stride],
                stride,
            );
            product(sums, left.transposed(), right, Mode::Add);
        }
    }
}
