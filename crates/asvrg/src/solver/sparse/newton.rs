//! Full whitening for linear models with few weights.
//!
//! No diagonal preconditioner helps with columns that are nearly collinear or classes that are
//! nearly separable, and business tables have both. With few weights the exact Hessian is cheap,
//! and with it the full gradient alone makes the step: a damped proximal Newton method.

use nalgebra::{DMatrix, DVector};

use super::quadratic::Quadratic;
use super::sum::{Head, Scratch, SparseSum, mean_loss};
use crate::Result;
use crate::data::{Row, RowBuffer};
use crate::fm::FactorHead;
use crate::kernel::lightly_vectorized;
use crate::objective::Batch;
use crate::parallel::Team;
use crate::real::Real;
use crate::solver::monitor::Cancel;

/// The most weights that a Hessian is formed for.
pub(crate) const MOST_WEIGHTS: usize = 2500;
/// Multiplications that take no time worth saving.
const TRIFLE: f64 = 1e8;

pub(crate) struct Newton {
    /// The dual passes after which it takes over.
    pub from_pass: f64,
    /// Added to the Hessian's diagonal, in units of each column's typical curvature.
    pub damping: f64,
}

type Linear<'a, T> = SparseSum<'a, T, FactorHead<T>>;

impl Newton {
    /// It begins at once where a step is cheap and the budget has room for several, and otherwise
    /// when the dual passes have cost as much as it would.
    pub fn new<T: Real>(sum: &Linear<T>, pass_limit: f64) -> Self {
        let ((columns, row_len), outputs, n) =
            (sum.shape(), sum.head.outputs as f64, sum.terms.len() as f64);
        let (weights, in_row) = ((columns + 1) as f64 * outputs, (row_len + 1.0) * outputs);
        let (step, pass) = (
            n * in_row * in_row / 2.0 + weights.powi(3) / 3.0,
            n * (100.0 + 6.0 * in_row),
        );
        let from_pass = match step <= TRIFLE.max(4.0 * pass) && pass_limit >= 30.0 {
            _ if weights > MOST_WEIGHTS as f64 => f64::INFINITY,
            true => 0.0,
            false => (10.0 * step / pass).clamp(30.0, (pass_limit / 2.0).max(30.0)),
        };
        Self {
            from_pass,
            damping: 1e-3,
        }
    }

    /// Improves x with at most `passes` passes. Returns those that it took, and the objective.
    pub fn advance<T: Real>(
        &mut self,
        sum: &Linear<T>,
        x: &mut [T],
        passes: u64,
        team: &Team,
        cancel: Cancel,
    ) -> Result<(u64, f64)> {
        let objective = |x: &[T]| {
            Ok(mean_loss(sum.rows(), sum.head, x, None, team, cancel)? + sum.penalty.value(x))
        };
        let expand = |x: &[T]| expand(sum, x, team, cancel);
        self.advance_with(sum, x, passes, cancel, (expand, objective))
    }

    /// The same for an objective of the shape of `sum`, known by its expansions and its values.
    pub fn advance_with<T: Real>(
        &mut self,
        sum: &Linear<T>,
        x: &mut [T],
        passes: u64,
        cancel: Cancel,
        (expand, value): (
            impl Fn(&[T]) -> Result<(f64, Quadratic)>,
            impl Fn(&[T]) -> Result<f64>,
        ),
    ) -> Result<(u64, f64)> {
        let (mut used, mut objective, mut trial) = (0, f64::NAN, x.to_vec());
        while used == 0 || (used + 2 <= passes && !cancel.is_set()) {
            let model;
            (objective, model) = expand(x)?;
            used += 1;
            while used < passes && !cancel.is_set() {
                let Some((weights, promised)) = model.minimise(self.damping) else {
                    self.damping *= 100.0;
                    if self.damping.is_finite() {
                        continue;
                    } else {
                        return Ok((used, objective));
                    }
                };
                if promised <= f64::EPSILON * objective.abs() && self.damping <= 1e-9 {
                    return Ok((used, objective));
                }
                places(sum)
                    .zip(&weights)
                    .for_each(|(at, &weight)| trial[at] = T::of(weight));
                let reached = value(&trial)?;
                used += 1;
                // Where rounding hides the gain, the model is the better judge.
                let slack = 8.0 * T::epsilon().wide() * objective.abs();
                let gain = objective - reached + slack;
                if gain > 0.0 && !cancel.is_set() {
                    self.damping =
                        (self.damping * if gain > 0.5 * promised { 0.05 } else { 1.0 }).max(1e-14);
                    x.copy_from_slice(&trial);
                    objective = reached;
                    break;
                }
                self.damping = (self.damping * 8.0).min(1e30);
            }
        }
        Ok((used, objective))
    }
}

/// Where in x each of the model's variables lies: output by output, the columns and then the bias.
fn places<T: Real>(sum: &Linear<T>) -> impl Iterator<Item = usize> {
    let (sides, width) = (sum.design.columns + 1, sum.head.width());
    (0..sum.head.outputs).flat_map(move |k| (0..sides).map(move |j| j * width + k))
}

/// The objective at x, and its expansion there.
pub(crate) fn expand<T: Real>(
    sum: &Linear<T>,
    x: &[T],
    team: &Team,
    cancel: Cancel,
) -> Result<(f64, Quadratic)> {
    let (n, columns, outputs, penalty) = (
        sum.terms.len(),
        sum.design.columns,
        sum.head.outputs,
        &sum.penalty,
    );
    let (sides, width) = (columns + 1, sum.head.width());
    let size = sides * outputs;
    let parts = team.split(n, |part| {
        let (mut loss, mut gradient, mut hessian) =
            (0.0, DVector::zeros(size), DMatrix::zeros(size, size));
        let (mut scratch, mut buffer, mut values) =
            (Scratch::new(sum.head), RowBuffer::default(), Vec::new());
        for first in part.clone().step_by(64).take_while(|_| !cancel.is_set()) {
            let terms: Vec<usize> = (first..part.end.min(first + 64)).collect();
            loss += scratch.differentiate(
                sum.rows(),
                sum.head,
                x,
                Batch {
                    terms: &terms,
                    noise: 0,
                },
            );
            for (&term, slopes) in terms.iter().zip(scratch.pooled.sums.chunks_exact(width)) {
                let (index, weight) = sum.terms.get(term);
                let (row, target) = (
                    sum.design.row(index, &mut buffer),
                    sum.head.responses.get(index),
                );
                values.clear();
                values.extend(row.values.iter().map(|&a| f64::from(a)));
                for k in 0..outputs {
                    row.iter().chain([(columns, 1.0)]).for_each(|(j, a)| {
                        gradient[k * sides + j] += f64::from(a) * slopes[k].wide()
                    });
                    for l in k..outputs {
                        let bend = weight
                            * sum
                                .head
                                .loss
                                .second_derivative(target, (k, l), |k| slopes[k].wide() / weight);
                        if bend != 0.0 {
                            let block = &mut hessian.as_mut_slice()[k * sides * size + l * sides..];
                            add_outer(block, size, (row, &values, columns), bend);
                        }
                    }
                }
            }
        }
        (loss, gradient, hessian)
    })?;
    let total = parts
        .into_iter()
        .reduce(|a, b| (a.0 + b.0, a.1 + b.1, a.2 + b.2));
    let (loss, mut gradient, half) =
        total.unwrap_or_else(|| (0.0, DVector::zeros(size), DMatrix::zeros(size, size)));
    // Only each block's lower triangle, in the lower blocks, was summed.
    let mut hessian = DMatrix::from_fn(size, size, |p, q| {
        let ((k, j), (l, i)) = ((p / sides, p % sides), (q / sides, q % sides));
        half[(k.max(l) * sides + j.max(i), k.min(l) * sides + j.min(i))] / n as f64
    });
    gradient /= n as f64;

    let weights = DVector::from_iterator(size, places(sum).map(|at| x[at].wide()));
    let (mut scales, mut kinks) = (DVector::zeros(size), Vec::with_capacity(size));
    for p in 0..size {
        let (l2, l1, square, held) = match p % sides {
            j if j < columns => {
                let unit = penalty.units[j].wide();
                (
                    penalty.l2[0].wide() * unit * unit,
                    penalty.l1.wide() * unit,
                    sum.mean_square(j),
                    penalty.non_negative,
                )
            }
            _ => (penalty.tail[0].wide(), penalty.tail_l1.wide(), 1.0, false),
        };
        gradient[p] += l2 * weights[p];
        hessian[(p, p)] += l2;
        scales[p] = if square > 0.0 {
            sum.head.typical_curvature() * square
        } else {
            1.0
        };
        let frozen = p % sides == columns && sum.head.tail_freedom() == 0.0;
        kinks.push((!frozen).then_some((if held { f64::NEG_INFINITY } else { -l1 }, l1)));
    }
    Ok((
        loss / n as f64 + penalty.value(x),
        Quadratic {
            weights,
            gradient,
            hessian,
            scales,
            kinks,
        },
    ))
}

/// Adds the lower triangle of bend·aaᵀ to a block whose columns are `stride` apart. a is the row,
/// whose `values` are given in f64 too, and then a 1 at index `columns`.
fn add_outer(
    block: &mut [f64],
    stride: usize,
    (row, values, columns): (Row, &[f64], usize),
    bend: f64,
) {
    lightly_vectorized(
        #[inline(always)]
        || {
            for (i, (&j, &a)) in row.indices.iter().zip(values).enumerate() {
                let (column, factor) = (&mut block[j as usize * stride..][..=columns], bend * a);
                if values.len() == columns {
                    column[i..]
                        .iter_mut()
                        .zip(&values[i..])
                        .for_each(|(h, b)| *h += factor * b);
                } else {
                    row.indices[i..]
                        .iter()
                        .zip(&values[i..])
                        .for_each(|(&j, b)| column[j as usize] += factor * b);
                }
                column[columns] += factor;
            }
            block[columns * stride + columns] += bend;
        },
    );
}
