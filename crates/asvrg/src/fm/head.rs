//! From a pooled record to a score: bias + Σ wⱼaⱼ + ½ Σ_f [(Σ vⱼ_f aⱼ)² − Σ (vⱼ_f aⱼ)²].
//!
//! A record holds each output's factors, and then each output's linear weight. The tail is one more
//! record, with the biases where the linear weights are. With rank 0 this is a linear model.

use crate::data::{Responses, Terms};
use crate::kernel::{Lanes, record_width, with_lanes};
use crate::loss::Loss;
use crate::objective::Batch;
use crate::real::Real;
use crate::solver::sparse::{Factors, Head, Pooled};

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
    simd: Lanes,
    sums: &[T],
    squares: T,
    (k, outputs): (usize, usize),
    rank: usize,
) -> T {
    let (groups, rest) = sums[k * rank..][..rank].as_chunks::<8>();
    let mut lanes = [T::zero(); 8];
    for &sums in groups {
        lanes = simd.mul_add(sums, sums, lanes);
    }
    let rest: T = rest.iter().map(|&sum| sum * sum).sum();
    sums[outputs * rank + k] + T::of(0.5) * (simd.total(lanes) + rest - squares)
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

    fn factors(&self) -> Factors {
        Factors {
            outputs: self.outputs,
            rank: self.rank,
        }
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
        with_lanes(
            #[inline(always)]
            |simd| {
                self.factors().specialised(
                    self.width(),
                    #[inline(always)]
                    |factors, width| {
                        let given = (simd, tail, factors.rank, width);
                        match (factors.outputs, self.outputs) {
                            // With one score known, the loops over outputs vanish.
                            (1, _) | (0, 1) => self.differentiate_with(
                                given,
                                terms,
                                batch,
                                pooled,
                                &mut [T::zero()],
                            ),
                            _ => self.differentiate_with(given, terms, batch, pooled, scores),
                        }
                    },
                )
            },
        )
    }
}

impl<T: Real> FactorHead<T> {
    #[inline(always)]
    fn differentiate_with(
        &self,
        (simd, tail, rank, width): (Lanes, &[T], usize, usize),
        terms: &Terms,
        batch: Batch,
        pooled: &mut Pooled<T>,
        scores: &mut [T],
    ) -> f64 {
        let (outputs, linear, mut total) = (scores.len(), scores.len() * rank, 0.0);
        for (i, &term) in batch.terms.iter().enumerate() {
            let sums = &mut pooled.sums[i * width..][..width];
            for (k, z) in scores.iter_mut().enumerate() {
                *z = tail[linear + k]
                    + if rank > 0 {
                        score(
                            simd,
                            sums,
                            pooled.squares[i * outputs + k],
                            (k, outputs),
                            rank,
                        )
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
                    let (groups, rest) = sums[k * rank..][..rank].as_chunks_mut::<8>();
                    groups
                        .iter_mut()
                        .for_each(|group| *group = simd.mul(*group, [slope; 8]));
                    rest.iter_mut().for_each(|sum| *sum *= slope);
                    pooled.squares[i * outputs + k] = slope;
                }
            }
        }
        total
    }
}
