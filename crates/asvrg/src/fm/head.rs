//! From a pooled record to a score: bias + Σ wⱼaⱼ + ½ Σ_f [(Σ vⱼ_f aⱼ)² − Σ (vⱼ_f aⱼ)²].
//!
//! A record holds each output's factors, and then each output's linear weight. The tail is one more
//! record, with the biases where the linear weights are. With rank 0 this is a linear model.

use crate::data::{Responses, Terms};
use crate::kernel::{lightly_vectorized, record_width};
use crate::loss::Loss;
use crate::objective::Batch;
use crate::real::Real;
use crate::solver::sparse::{Head, Pooled};

pub(crate) struct FactorHead<T> {
    pub responses: Responses<T>,
    pub loss: Loss,
    pub outputs: usize,
    rank: usize,
    intercept: bool,
}

impl<T> FactorHead<T> {
    pub fn new(
        responses: Responses<T>,
        loss: Loss,
        outputs: usize,
        rank: usize,
        intercept: bool,
    ) -> Self {
        Self {
            responses,
            loss,
            outputs,
            rank,
            intercept,
        }
    }
}

/// Output `k`'s score without its bias.
#[inline(always)]
pub(super) fn score<T: Real>(
    sums: &[T],
    squares: &[T],
    (k, outputs): (usize, usize),
    rank: usize,
) -> T {
    let (sum_groups, sum_rest) = sums[k * rank..][..rank].as_chunks::<8>();
    let (square_groups, square_rest) = squares[k * rank..][..rank].as_chunks::<8>();
    let mut lanes = [T::zero(); 8];
    for (sums, squares) in sum_groups.iter().zip(square_groups) {
        (0..8).for_each(|l| lanes[l] += sums[l] * sums[l] - squares[l]);
    }
    let rest: T = sum_rest
        .iter()
        .zip(square_rest)
        .map(|(&sum, &square)| sum * sum - square)
        .sum();
    let pairs = ((lanes[0] + lanes[4]) + (lanes[1] + lanes[5]))
        + ((lanes[2] + lanes[6]) + (lanes[3] + lanes[7]));
    sums[outputs * rank + k] + T::of(0.5) * (pairs + rest)
}

impl<T: Real> Head<T> for FactorHead<T> {
    /// One row's scores.
    type Scratch = Vec<T>;

    fn scratch(&self) -> Vec<T> {
        vec![T::zero(); self.outputs]
    }

    fn responses(&self) -> &Responses<T> {
        &self.responses
    }

    fn width(&self) -> usize {
        record_width(self.outputs * (self.rank + 1))
    }

    fn factor_lanes(&self) -> usize {
        self.outputs * self.rank
    }

    fn typical_curvature(&self) -> f64 {
        self.loss.curvature().0
    }

    fn greatest_curvature(&self) -> Option<f64> {
        self.loss.curvature().1.filter(|_| self.rank == 0)
    }

    fn tail_freedom(&self) -> f32 {
        self.intercept.into()
    }

    fn differentiate(
        &self,
        tail: &[T],
        terms: &Terms,
        batch: Batch,
        pooled: &mut Pooled<T>,
        scores: &mut Vec<T>,
    ) -> f64 {
        lightly_vectorized(
            #[inline(always)]
            || match self.outputs {
                // With one score known, the loops over outputs vanish.
                1 => self.differentiate_with(tail, terms, batch, pooled, &mut [T::zero()]),
                _ => self.differentiate_with(tail, terms, batch, pooled, scores),
            },
        )
    }
}

impl<T: Real> FactorHead<T> {
    #[inline(always)]
    fn differentiate_with(
        &self,
        tail: &[T],
        terms: &Terms,
        batch: Batch,
        pooled: &mut Pooled<T>,
        scores: &mut [T],
    ) -> f64 {
        let (outputs, rank) = (scores.len(), self.rank);
        let (width, linear, mut total) = (self.width(), outputs * rank, 0.0);
        for (i, &term) in batch.terms.iter().enumerate() {
            let sums = &mut pooled.sums[i * width..][..width];
            let squares = &mut pooled.squares[i * width..][..width];
            for (k, z) in scores.iter_mut().enumerate() {
                *z = tail[linear + k]
                    + if rank > 0 {
                        score(sums, squares, (k, outputs), rank)
                    } else {
                        sums[k]
                    };
            }
            let (row, weight) = terms.get(term);
            total += weight
                * self
                    .loss
                    .differentiate(scores, self.responses.get(row), T::of(weight));
            for (k, &slope) in scores.iter().enumerate() {
                sums[linear + k] = slope;
                pooled.tail_gradient[linear + k] += if self.intercept { slope } else { T::zero() };
                if rank > 0 {
                    let (sums, sum_rest) = sums[k * rank..][..rank].as_chunks_mut::<8>();
                    let (groups, rest) = squares[k * rank..][..rank].as_chunks_mut::<8>();
                    for (sums, group) in sums.iter_mut().zip(groups) {
                        sums.iter_mut().for_each(|sum| *sum *= slope);
                        *group = [slope; 8];
                    }
                    sum_rest
                        .iter_mut()
                        .zip(rest)
                        .for_each(|(sum, square)| (*sum, *square) = (*sum * slope, slope));
                    squares[linear + k] = T::zero();
                }
            }
        }
        total
    }
}
