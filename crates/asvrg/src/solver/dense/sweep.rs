//! Passes over all terms. Each thread takes a fixed share, so the sums repeat bit for bit.

use std::ops::Range;

use super::DenseEngine;
use crate::Result;
use crate::kernel::{norm, vectorized};
use crate::objective::{Batch, FiniteSum};
use crate::parallel::{Team, share};
use crate::random::Key;
use crate::real::{Real, aligned, zeros};
use crate::solver::engine::Exact;
use crate::solver::monitor::Cancel;

/// Terms summed in the objective's own precision before the sum moves to f64.
pub(super) const CHUNK: usize = 512;

/// Σ `mean(chunk)` · chunk length, over `range`.
fn sum_chunks(
    range: Range<usize>,
    terms: &mut Vec<usize>,
    cancel: Cancel,
    mut mean: impl FnMut(&[usize]) -> f64,
) -> f64 {
    let starts = range
        .clone()
        .step_by(CHUNK)
        .take_while(|_| !cancel.is_set());
    starts.fold(0.0, |sum, start| {
        terms.clear();
        terms.extend(start..range.end.min(start + CHUNK));
        sum + mean(terms) * terms.len() as f64
    })
}

/// f(x).
pub(crate) fn mean_value<F: FiniteSum>(
    objective: &F,
    x: &[F::Real],
    scratches: &mut [F::Scratch],
    team: &Team,
    cancel: Cancel,
) -> Result<f64> {
    let (n, threads) = (objective.terms(), scratches.len());
    let sums = team.run(scratches, |thread, scratch| {
        sum_chunks(
            share(n, thread, threads),
            &mut Vec::new(),
            cancel,
            |terms| objective.value(x, Batch { terms, noise: 0 }, scratch),
        )
    })?;
    Ok(sums.iter().sum::<f64>() / n as f64)
}

impl<F: FiniteSum> DenseEngine<'_, F> {
    /// f(x) and ∇f(x).
    pub(super) fn sweep(&mut self, x: &[F::Real], noise: Key, anchor: bool) -> Result<Exact> {
        let (objective, cancel) = (&*self.objective, self.cancel.for_sweep(anchor));
        let (n, threads) = (self.setup.terms, self.desks.len());
        let memo_bytes = n.saturating_mul(objective.memo_len() * size_of::<F::Real>());
        let keep_memo = anchor && memo_bytes <= self.setup.options.cache_bytes;
        let memo_len = if keep_memo { objective.memo_len() } else { 0 };
        if self.anchor.memo.len() < n * memo_len {
            self.anchor.memo = vec![F::Real::of(0.0); n * memo_len];
        }

        let mut memo = &mut self.anchor.memo[..n * memo_len];
        let jobs = self.desks.iter_mut().enumerate().map(|(thread, desk)| {
            let range = share(n, thread, threads);
            let memo = memo
                .split_off_mut(..range.len() * memo_len)
                .unwrap_or_default();
            (&mut **desk, range, memo)
        });
        let values = self.team.run(jobs, |_, (desk, range, mut memo)| {
            desk.sum.clear();
            desk.sum.resize(x.len(), 0.0);
            sum_chunks(range, &mut desk.terms, cancel, |terms| {
                let batch = Batch {
                    terms,
                    noise: noise.0,
                };
                let (gradient, scratch) = (&mut desk.direction[..], &mut desk.scratch);
                let value = match memo.split_off_mut(..terms.len() * memo_len) {
                    Some([]) | None => objective.gradient(x, batch, gradient, scratch),
                    Some(memo) => objective.gradient_with_memo(x, batch, gradient, memo, scratch),
                };
                let weight = terms.len() as f64 / n as f64;
                let pairs = desk.sum.iter_mut().zip(&*gradient);
                vectorized(
                    #[inline(always)]
                    || pairs.for_each(|(sum, g)| *sum += weight * g.wide()),
                );
                value
            })
        })?;

        // Each thread then adds up its own slice of the coordinates.
        let mut gradient = zeros(x.len());
        let sums: Vec<&[f64]> = self.desks.iter().map(|desk| &desk.sum[..]).collect();
        let slice = x.len().div_ceil(threads);
        self.team
            .run(gradient.chunks_mut(slice), |part, gradient| {
                for (g, j) in gradient.iter_mut().zip(part * slice..) {
                    *g = F::Real::of(sums.iter().map(|sum| sum[j]).sum());
                }
            })?;

        let exact = Exact {
            objective: values.iter().sum::<f64>() / n as f64,
            norm: norm(&gradient),
            reported_norm: objective.reported_norm(&gradient),
        };
        if anchor {
            (self.anchor.x, self.anchor.gradient) = (aligned(x), gradient);
        }
        Ok(exact)
    }
}
